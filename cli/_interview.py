"""Asks for a case's missing facts in the terminal, one at a time."""

import sys
from collections.abc import Collection, Sequence
from typing import Any

import click

from ..policies import (
    BLANK,
    FactError,
    Policy,
    Question,
    Type,
    is_counted,
    merged_facts,
    read_answer,
)
from ._terminal import wrap

_OPENING = 'Type an answer, "?" if you don\'t know, or "back" to change the last one.'
_HINTS = {
    "bool": "yes or no",
    "record": "yes if there is one, or no",
    "int": "a whole number",
    "float": "a number",
    "date": "a date, such as 2024-01-31",
    "str": "text",
}
_MOST_CHARACTERS = 10_000


class Interview:
    """The answers so far, by their dotted paths. `BLANK` is "I don't know".

    The `given` facts are fixed. The first `answers` were read from a scenario, and can be taken back.
    """

    def __init__(self, policy: Policy, given: dict[str, Any], answers: dict[str, Any]) -> None:
        self.policy, self.given, self.answers = policy, given, dict(answers)
        self.asked: list[str] = []

    @property
    def facts(self) -> dict[str, Any]:
        read = {path: value for path, value in self.answers.items() if path not in self.asked}
        typed = {path: self.answers[path] for path in self.asked if self.answers[path] is not BLANK}
        return merged_facts(read, self.given, typed)

    @property
    def skipped(self) -> list[str]:
        return [path for path in self.asked if self.answers[path] is BLANK]

    def run(self, outcomes: Collection[str] | None, order: Sequence[str], to_stderr: bool) -> bool:
        """Ask until no answer could help. Gives False if the input ends first."""

        def say(text: str, nl: bool = True) -> None:
            click.echo(text, err=to_stderr, nl=nl)

        opening = _OPENING
        while question := self.policy.next_question(self.facts, self.skipped, order, outcomes):
            say("\n".join([*filter(None, [opening]), "", *_question_lines(question), "> "]), nl=False)
            opening, line = "", sys.stdin.readline(_MOST_CHARACTERS)
            if not line or not sys.stdin.isatty():
                say("")
            if not line:
                return False
            try:
                self._take(question, line.encode(errors="replace").decode().strip())
            except FactError as error:
                say(wrap(error.problem))
        return True

    def _take(self, question: Question, text: str) -> None:
        options = question.type.options
        if text.casefold() == "back" and "back" not in (str(option).casefold() for option in options):
            if not self.answers:
                raise FactError("", "There is no earlier answer.")
            self.answers.popitem()
            del self.asked[-1:]
            return
        numbered = {str(place): str(option) for place, option in enumerate(options, 1)}
        value = read_answer(question, numbered.get(text, text) if _is_numbered(question.type) else text)
        self.answers.pop(question.fact, None)
        self.answers[question.fact] = value
        self.asked.append(question.fact)


def _is_numbered(type: Type) -> bool:
    """Numbers beside options that are numbers themselves would be ambiguous."""
    return bool(type.options) and not any(str(option).isdecimal() for option in type.options)


def _question_lines(question: Question) -> list[str]:
    type = question.type
    text = f"{question.about.capitalize()}: {question.question}" if question.about else question.question
    none = ', or "none"' if (type.optional or type.item) and type.kind != "record" else ""
    if _is_numbered(type):
        options = [wrap(str(option), f"  {place}. ") for place, option in enumerate(type.options, 1)]
        return [wrap(text + ' (or "none")' * type.optional), *options]
    return [wrap(f"{text} ({_hint(type)}{none})")]


def _hint(type: Type) -> str:
    if is_counted(type):
        return "say how many"
    if type.item:
        return f"with commas between them, each {_hint(type.item)}"
    return f"one of {', '.join(map(str, type.options))}" if type.options else _HINTS[type.kind]
