"""The interview in a terminal: asks for a case's missing facts one at a time, and prints the decision."""

import sys
from collections.abc import Iterator, Sequence

import click

from ..policies import Decision, FactError, Verdict
from ..policies.ending import Ending
from ..policies.interview import Interview, Missing
from ..policies.language import phrase
from .terminal import plain, wrap

Turns = list[Interview]  # The case at the start and after each answer, so that "back" can drop the last.
_MOST_CHARACTERS, _QUESTIONS_SHOWN = 10_000, 10
_OPENING = phrase('Type an answer, "?" if you don\'t know, or "back" to change the last one.')
_WORDS = (phrase("back"), phrase("today"), "none", "yes", "no")


def hold_interview(turns: Turns, to_stderr: bool) -> bool:
    """Add to `turns` until no answer could help. Gives False if the input ends while facts are missing."""
    opening, decision = [turns[-1].language.say(_OPENING)], turns[-1].decide()
    while (asked := turns[-1].next_question(decision)) or decision.presumed:
        case = turns[-1]
        lines = _question_lines(case, asked) if asked else _checking_lines(case, decision)
        text, opening = _line_after([*opening, "", *lines], to_stderr), []
        if text is None:
            return not asked
        try:
            later = _turns_after(turns, text, asked, decision.presumed)
            # This too may refuse the answer, for a rule across facts.
            decision, turns[:] = later[-1].decide(), later
        except FactError as error:
            click.echo(wrap(case.problem_with(error)), err=to_stderr)
    return True


def _line_after(lines: list[str], to_stderr: bool) -> str | None:
    click.echo("\n".join([*lines, "> "]), err=to_stderr, nl=False)
    line = sys.stdin.readline(_MOST_CHARACTERS)
    if not line or not sys.stdin.isatty():
        click.echo(err=to_stderr)
    return line.encode(errors="replace").decode().strip() if line else None


def _turns_after(turns: Turns, text: str, asked: Missing | None, presumed: Sequence[str]) -> Turns:
    case, say = turns[-1], turns[-1].language.say
    if asked and (option := _options_by_spelling(asked).get(text.casefold())):
        return [*turns, case.answered(asked.fact, option)]
    word = {say(word): word for word in _WORDS}.get(text.casefold(), text)
    if word.casefold() != "back":
        return [*turns, case.answered(asked.fact, word) if asked else case.checked(presumed, word)]
    if len(turns) == 1:
        raise FactError("", say("There is no earlier answer."))
    return turns[:-1]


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
    options = [wrap(label, f"  {at}. ") for at, label in enumerate(asked.labels, 1)] if is_numbered else []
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
                quoted = [f'"{reason.rule}"'] if reason.rule else []
                first, *others = *quoted, *reason.found, *reason.notes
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
