"""Words and orders the questions for the facts that are missing."""

from collections.abc import Collection, Sequence

from ._decision import Question
from ._types import Type
from .evaluation import Run
from .facts import field_at


def questions_for(
    case: Type, needed: Collection[str], run: Run, order: Sequence[str]
) -> tuple[Question, ...]:
    """The facts of `order` come first, and the rest as the policy first used them.

    Among the rest, a number that is held to several limits goes first, since more of its answers decide.
    """
    in_turn = dict.fromkeys(_outermost(fact, run) for fact in (*run.facts_used, *run.ranks) if fact in needed)
    places = {path: place for place, path in enumerate(order)}
    facts = sorted(in_turn, key=lambda f: (places.get(f, len(places)), len(run.limits.get(f, ())) < 2))
    return tuple(_question(case, fact) for fact in facts)


def _outermost(fact: str, run: Run) -> str:
    """Whether there is a record at all is asked before anything in it."""
    steps = fact.split(".")
    return next(path for end in range(len(steps)) if (path := ".".join(steps[: end + 1])) in run.ranks)


def _question(case: Type, fact: str) -> Question:
    field = field_at(case, fact)
    assert field
    return Question(fact, field.question, field.type)
