"""The interview in a terminal: asks for a case's missing facts one at a time, and prints the decision."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import click

from ..policies import Decision, FactError, Verdict
from ..policies.cells import BLANK, UNKNOWN
from ..policies.ending import Ending
from ..policies.facts import merged_facts
from ..policies.interview import Interview, Missing, is_counted
from ..policies.language import phrase
from .terminal import plain, wrap

_MOST_CHARACTERS, _QUESTIONS_SHOWN = 10_000, 10
_OPENING = phrase('Type an answer, "?" if you don\'t know, or "back" to change the last one.')
_WORDS = (phrase("back"), phrase("today"), "none", "yes", "no")


class Turn(NamedTuple):
    """The case after a line of input, with the facts asked so far, and the presumptions that were checked."""

    case: Interview
    asked: tuple[str, ...] = ()
    confirmed: tuple[str, ...] = ()
    doubted: tuple[str, ...] = ()


class Conversation:
    """The facts of `start` are fixed. Each that was `read` in a scenario is a turn, and can be taken back."""

    def __init__(self, start: Interview, read: Mapping[str, Any], to_stderr: bool) -> None:
        firsts = (dict(list(read.items())[:count]) for count in range(len(read) + 1))
        self.turns = [Turn(replace(start, facts=merged_facts(facts, start.facts))) for facts in firsts]
        self._say, self._to_stderr = start.language.say, to_stderr

    def hold(self) -> bool:
        """Ask until no answer could help. Gives False if the input ends while facts are missing."""
        opening, decision = [self._say(_OPENING)], self.turns[-1].case.decide()
        while True:
            turn = self.turns[-1]
            paths = [path for path in turn.doubted if path not in turn.asked]
            paths += (question.fact for question in decision.missing)
            if not (paths or decision.presumed):
                return True
            asked = turn.case.ask(paths[0]) if paths else None
            lines = _question_lines(turn.case, asked) if asked else _checking_lines(turn.case, decision)
            text, opening = self._line_after([*opening, "", *lines]), []
            if text is None:
                return not asked
            try:
                turns = self._turns_after(text, asked, decision.presumed)
                # This too may refuse the answer, for a rule across facts.
                decision, self.turns = turns[-1].case.decide(), turns
            except FactError as error:
                click.echo(wrap(turn.case.problem_with(error)), err=self._to_stderr)

    def _line_after(self, lines: list[str]) -> str | None:
        click.echo("\n".join([*lines, "> "]), err=self._to_stderr, nl=False)
        line = sys.stdin.readline(_MOST_CHARACTERS)
        if not line or not sys.stdin.isatty():
            click.echo(err=self._to_stderr)
        return line.encode(errors="replace").decode().strip() if line else None

    def _turns_after(self, text: str, asked: Missing | None, presumed: Sequence[str]) -> list[Turn]:
        options, last = _options_by_spelling(asked) if asked else {}, self.turns[-1]
        word = {self._say(word): word for word in _WORDS}.get(text.casefold(), text)
        if word.casefold() != "back" or text.casefold() in options:
            text = options.get(text.casefold(), word)
            turn = _answered(last, asked.fact, text) if asked else _checked(last, presumed, text)
            return [*self.turns, turn]
        if len(self.turns) == 1:
            raise FactError("", self._say("There is no earlier answer."))
        return self.turns[:-1]


def _answered(turn: Turn, path: str, text: str) -> Turn:
    case, names = turn.case, [name.strip() for name in text.split(",")]
    if is_counted(case.policy.field(path).type) and len(names) > 1 and all(n[:1].isalpha() for n in names):
        case = case.with_answers({path: [BLANK] * len(names)})
        case.names = {**case.names, **{f"{path}.{at}": name for at, name in enumerate(names)}}
    else:
        case = case.with_answers({path: case.read_answer(path, text)})
    return turn._replace(case=case, asked=(*turn.asked, path))


def _checked(turn: Turn, presumed: Sequence[str], text: str) -> Turn:
    """`text` has the numbers of the presumptions that are not true, or is "?" if none is known."""
    case, numbered = turn.case, {str(place): path for place, path in enumerate(presumed, 1)}
    doubted = tuple(numbered.get(number, "") for number in re.findall(r"[^\s,]+", text) if text != "?")
    if "" in doubted:
        raise FactError("", case.language.say("Give a number from {0} to {1}.", 1, len(presumed)))
    kept = (path for path in presumed if path not in doubted)
    true = {path: UNKNOWN if text == "?" else case.policy.field(path).presumed for path in kept}
    return Turn(case.with_answers(true), turn.asked, (*turn.confirmed, *true), turn.doubted + doubted)


def _options_by_spelling(asked: Missing) -> dict[str, str]:
    """Each option by its own word, by its label, and by its number if it is shown with one."""
    options = [str(option) for option in asked.options or ()]
    numbers = map(str, range(1, len(options) + 1)) if _is_numbered(asked) else options
    every = (zip(spellings, options, strict=True) for spellings in (options, asked.labels, numbers))
    return {spelling.casefold(): option for pairs in every for spelling, option in pairs}


def _is_numbered(asked: Missing) -> bool:
    """Numbers beside options that are numbers themselves would be ambiguous."""
    return bool(asked.options and not asked.items) and not any(label.isdecimal() for label in asked.labels)


def _question_lines(case: Interview, asked: Missing) -> list[str]:
    say, is_numbered = case.language.say, _is_numbered(asked)
    how = [] if is_numbered else [case.wanted(asked.fact)]
    how += [say("Or type something else.")] if is_numbered and asked.type == "str" else []
    how += [say('Or type "none".')] if asked.optional and asked.type != "record" else []
    options = (wrap(label, f"  {place}. ") for place, label in enumerate(asked.labels * is_numbered, 1))
    return [wrap(_in_words(asked)), *options, *filter(None, [wrap(" ".join(how), "  ")])]


def _checking_lines(case: Interview, decision: Decision) -> list[str]:
    numbered = (wrap(_presumption(case, path), f"  {at}. ") for at, path in enumerate(decision.presumed, 1))
    how = case.language.say("Press Enter if all are true, or type the numbers of those that are not.")
    return [case.language.say("Last, check what we have presumed") + ":", *numbered, wrap(how)]


def _in_words(asked: Missing | Verdict) -> str:
    """A question, after the person or thing that it is about."""
    return f"{asked.about}: {asked.question}" if asked.about else asked.question


def _presumption(case: Interview, path: str) -> str:
    fact = case.policy.field(path)
    return f"{_in_words(case.ask(path))} {case.said(fact.presumed, fact.type)}"


def decision_lines(
    case: Interview, verdicts: Sequence[Verdict], ending: Ending, presumed: Sequence[str]
) -> Iterator[str]:
    say, above = case.language.say, set()
    for section in ending.sections:
        if section.heading:
            above = set()
            yield from (plain(section.heading), "-" * len(section.heading))
        for place in section.verdicts:
            verdict = verdicts[place]
            yield from (wrap(_in_words(verdict)), wrap(verdict.answer, say("Answer") + ": "))
            if is_repeat := verdict.reasons and above.issuperset(verdict.reasons):
                yield "- " + say("For the reasons above.")
            for reason in () if is_repeat else verdict.reasons:
                first, *others = [f'"{reason.rule}"'] * bool(reason.rule) + [*reason.found, *reason.notes]
                yield from (wrap(first, "- "), *(wrap(other, "  ") for other in others))
            above = set(verdict.reasons)
            yield from (wrap(c.sentence, say("Nearly") + ": ") for c in ending.changes if c.verdict == place)
            yield ""
    needed = [f"{asked.fact}: {asked.question}" for asked in ending.needed[:_QUESTIONS_SHOWN]]
    if (rest := len(ending.needed) - _QUESTIONS_SHOWN) > 0:
        needed.append(say("And {0} more.", rest))
    if needed:
        yield from (*listed(say("Still needed, with --fact NAME=VALUE or --interactive:"), needed), "")
    if taken := [f"{path}: {_presumption(case, path)}" for path in presumed]:
        yield from (*listed(say("Presumed, since nothing was said:"), taken), "")
    yield from (plain(ending.dated), plain(say("Policy {0}", case.policy.digest[:12])))


def listed(heading: str, items: Sequence[str]) -> list[str]:
    return [plain(heading), *(wrap(item, "- ") for item in items)] if items else []
