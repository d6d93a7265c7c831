"""The interview in a terminal: asks for a case's missing facts one at a time, and prints the decision."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import click

from ..policies import FactError, Question
from ..policies.cells import BLANK
from ..policies.facts import merged_facts
from ..policies.interview import is_counted, read_answer
from ..policies.language import phrase
from ..serving.interview import Interview, Missing, as_typed, in_language, wanted
from .terminal import plain, wrap

_MOST_CHARACTERS, _QUESTIONS_SHOWN = 10_000, 10


@dataclass
class _Step:
    """What one line of input gave. `BLANK` is "I don't know", and `doubted` are presumptions to ask for."""

    answers: dict[str, Any]
    names: dict[str, str] = field(default_factory=dict)
    doubted: list[str] = field(default_factory=list)
    is_confirmation: bool = False


class Conversation:
    """The facts of `start` are fixed. Those that were `read` in a scenario can be taken back."""

    def __init__(self, start: Interview, read: Mapping[str, Any], to_stderr: bool) -> None:
        self._start, self._read, self._to_stderr = start, dict(read), to_stderr
        self._say = start.language.say
        self._steps: list[_Step] = []

    @property
    def asked(self) -> list[str]:
        return [path for step in self._steps if not step.is_confirmation for path in step.answers]

    @property
    def confirmed(self) -> list[str]:
        return [path for step in self._steps if step.is_confirmation for path in step.answers]

    def case(self) -> Interview:
        answers = {path: value for step in self._steps for path, value in step.answers.items()}
        known = {path: value for path, value in answers.items() if value is not BLANK}
        return replace(
            self._start,
            facts=merged_facts(self._read, self._start.facts, known),
            skipped=[path for path in answers if path not in known],
            names={path: name for step in self._steps for path, name in step.names.items()},
        )

    def hold(self) -> bool:
        """Ask until no answer could help. Gives False if the input ends while facts are missing."""
        opening = [self._say('Type an answer, "?" if you don\'t know, or "back" to change the last one.')]
        case = self.case()
        while True:
            doubted = [path for step in self._steps for path in step.doubted if path not in self.asked]
            paths = doubted or [question.fact for question in case.decision.missing[:1]]
            if not (paths or case.decision.presumptions):
                return True
            lines = self._question_lines(case.ask(paths[0])) if paths else self._presumption_lines(case)
            text, opening = self._line_after([*opening, "", *lines]), []
            if text is None:
                return not paths
            steps = list(self._steps)
            try:
                self._take(case, paths[0] if paths else "", text)
                case = self.case()  # This too may refuse the answer, for a rule across facts.
            except FactError as error:
                self._steps = steps
                click.echo(wrap(in_language(error, case.policy, case.language).problem), err=self._to_stderr)

    def _line_after(self, lines: list[str]) -> str | None:
        click.echo("\n".join([*lines, "> "]), err=self._to_stderr, nl=False)
        line = sys.stdin.readline(_MOST_CHARACTERS)
        if not line or not sys.stdin.isatty():
            click.echo(err=self._to_stderr)
        return line.encode(errors="replace").decode().strip() if line else None

    def _take(self, case: Interview, path: str, text: str) -> None:
        say = self._say
        words = {say(word): word for word in (phrase("back"), phrase("today"), "none", "yes", "no")}
        if path:
            asked = case.ask(path)
            options = [str(option) for option in asked.options or ()]
            words |= {label.casefold(): option for label, option in zip(asked.labels, options, strict=True)}
            if _is_numbered(asked):
                words |= {str(place): option for place, option in enumerate(options, 1)}
        else:
            options = []
        text = words.get(text.casefold(), text)
        if text.casefold() == "back" and "back" not in map(str.casefold, options):
            if not (self._steps or self._read):
                raise FactError("", say("There is no earlier answer."))
            self._steps.pop() if self._steps else self._read.popitem()
        else:
            self._steps.append(_answered(case, path, text) if path else _checked(case, text))

    def _question_lines(self, asked: Missing) -> list[str]:
        say, text = self._say, _in_words(asked)
        none = [say('Or type "none".')] if asked.optional and asked.type != "record" else []
        if _is_numbered(asked):
            other = [say("Or type something else.")] if asked.type == "str" else []
            options = (wrap(label, f"  {place}. ") for place, label in enumerate(asked.labels, 1))
            return [wrap(text), *options, *(f"  {line}" for line in (*other, *none))]
        type = self._start.policy.field(asked.fact).type
        return [wrap(text), wrap(" ".join([wanted(type, self._start.language), *none]), "  ")]

    def _presumption_lines(self, case: Interview) -> list[str]:
        numbered = [wrap(line, f"  {place}. ") for place, line in enumerate(_presumptions(case), 1)]
        how = self._say("Press Enter if all are true, or type the numbers of those that are not.")
        return [self._say("Last, check what we have presumed") + ":", *numbered, wrap(how)]


def _answered(case: Interview, path: str, text: str) -> _Step:
    fact, names = case.policy.field(path), [name.strip() for name in text.split(",")]
    if is_counted(fact.type) and len(names) > 1 and all(name[:1].isalpha() for name in names):
        return _Step({path: [BLANK] * len(names)}, {f"{path}.{at}": name for at, name in enumerate(names)})
    try:
        return _Step(
            {path: read_answer(Question(path, fact.question, fact.type), as_typed(text, case.language))}
        )
    except FactError as error:
        raise FactError(path, error.problem) from None


def _checked(case: Interview, text: str) -> _Step:
    presumed = {str(place): question.fact for place, question in enumerate(case.decision.presumptions, 1)}
    numbers = re.findall(r"[^\s,]+", text)
    if text == "?":
        return _Step(dict.fromkeys(presumed.values(), BLANK), is_confirmation=True)
    if not set(numbers).issubset(presumed):
        raise FactError("", case.language.say("Give a number from {0} to {1}.", 1, len(presumed)))
    true = {
        path: case.policy.field(path).presumed for place, path in presumed.items() if place not in numbers
    }
    return _Step(true, doubted=[presumed[number] for number in numbers], is_confirmation=True)


def _is_numbered(asked: Missing) -> bool:
    """Numbers beside options that are numbers themselves would be ambiguous."""
    return bool(asked.options and not asked.items) and not any(label.isdecimal() for label in asked.labels)


def _in_words(asked: Any) -> str:
    """A question or a verdict's question, after the person or thing that it is about."""
    return f"{asked.about}: {asked.question}" if asked.about else asked.question


def _presumptions(case: Interview) -> Iterator[str]:
    for asked in case.ask_all(case.decision.presumptions):
        fact = case.policy.field(asked.fact)
        yield f"{_in_words(asked)} {case.said(fact.presumed, fact.type)}"


def decision_lines(case: Interview) -> Iterator[str]:
    say, ending, above = case.language.say, case.ending(), set()
    for section in ending.sections:
        if section.heading:
            above = set()
            yield from (plain(section.heading), "-" * len(section.heading))
        for place in section.verdicts:
            verdict = case.verdicts[place]
            yield from (wrap(_in_words(verdict)), wrap(verdict.answer, say("Answer") + ": "))
            is_repeat = bool(verdict.reasons) and above.issuperset(verdict.reasons)
            for reason in () if is_repeat else verdict.reasons:
                first, *others = [f'"{reason.rule}"'] * bool(reason.rule) + [*reason.found, *reason.notes]
                yield wrap(first, "- ")
                yield from (f"  {line}" for other in others for line in wrap(other, width=78).splitlines())
            if is_repeat:
                yield "- " + say("For the reasons above.")
            above = set(verdict.reasons)
            changes = (change.sentence for change in ending.changes if change.verdict == place)
            yield from (wrap(sentence, say("Nearly") + ": ") for sentence in changes)
            yield ""
    needed = [f"{asked.fact}: {asked.question}" for asked in ending.needed[:_QUESTIONS_SHOWN]]
    if (rest := len(ending.needed) - _QUESTIONS_SHOWN) > 0:
        needed.append(say("And {0} more.", rest))
    presumed = zip(case.decision.presumptions, _presumptions(case), strict=True)
    lists = {
        say("Still needed, with --fact NAME=VALUE or --interactive:"): needed,
        say("Presumed, since nothing was said:"): [f"{asked.fact}: {line}" for asked, line in presumed],
    }
    for heading in filter(lists.get, lists):
        yield from (heading, *(wrap(line, "- ") for line in lists[heading]), "")
    yield from (plain(ending.dated), plain(say("Policy {0}", case.policy.digest[:12])))
