"""What a policy gives for one case."""

from dataclasses import asdict, dataclass
from typing import Any

from ._comments import Comment
from ._types import Type
from .cells import json_value


@dataclass(frozen=True)
class Question:
    """A missing fact: its dotted path, the question that asks for it, and the type of the answer."""

    fact: str
    question: str
    type: Type

    @property
    def about(self) -> str:
        """The record or item that the question is about, such as "co signer". It is empty for `Case`."""
        is_item = self.fact.rpartition(".")[2].isdecimal()
        return path_in_words(self.fact if is_item else self.fact.rpartition(".")[0])


def path_in_words(path: str) -> str:
    """`bikes.0.list_price` as "bikes 1 list price". People count from one."""
    steps = (str(int(step) + 1) if step.isdecimal() else step for step in path.split("."))
    return " ".join(" ".join(steps).replace("_", " ").lower().split())


@dataclass(frozen=True)
class Open:
    """Why an outcome has no value.

    Attributes:
        kind: `missing` if facts are needed, `undecided` if the policy says so, or `error` if it fails on
            this case, as when it divides by zero.
        reason: The same in words.
        line: The line that says `undecided`, or that fails.
    """

    kind: str
    reason: str
    line: int | None = None


@dataclass(frozen=True)
class Value:
    """A fact, or a value computed on the way, with the line on which it was used or named."""

    name: str
    value: Any
    line: int


@dataclass(frozen=True)
class Condition:
    """A test that helped to decide an outcome.

    Attributes:
        line: The line of the test.
        code: The test as code.
        holds: Whether it was true.
        values: The values that it compared, and the facts that they came from.
        sentence: What was found, such as "age is 17, which is less than 18".
    """

    line: int
    code: str
    holds: bool
    values: tuple[Value, ...]
    sentence: str


@dataclass(frozen=True)
class Explanation:
    """How one outcome was reached.

    Attributes:
        sources: The comments over the code that it rests on.
        lines: The lines that were run, in the order first reached.
        line: The `return` that gave the value, or the line that stopped. It is None if facts are missing.
        values: The values that were named, and the results of helpers.
        conditions: The tests that decided it. For a refusal, these are the conditions that failed.
    """

    sources: tuple[Comment, ...]
    lines: tuple[int, ...]
    line: int | None
    values: tuple[Value, ...]
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Decision:
    """The outcomes of one case, with their reasons.

    Attributes:
        outcomes: The value of each outcome, or None where it is open.
        open: Why each open outcome is open.
        missing: The unknown facts that could change an outcome, with the best question first.
        explanations: How each outcome was reached.
        policy: The digest of the policy that decided.
    """

    outcomes: dict[str, Any]
    open: dict[str, Open]
    missing: tuple[Question, ...]
    explanations: dict[str, Explanation]
    policy: str

    @property
    def sources(self) -> tuple[Comment, ...]:
        """The comments that any outcome rests on."""
        return tuple(
            dict.fromkeys(c for explanation in self.explanations.values() for c in explanation.sources)
        )

    def to_json(self) -> dict[str, Any]:
        """The decision in plain values, ready for `json.dumps`."""
        return {
            "outcomes": json_value(self.outcomes),
            "missing": [{"fact": asked.fact, "question": asked.question} for asked in self.missing],
            "open": {name: asdict(why) for name, why in self.open.items()},
            "explanations": {name: json_value(asdict(how)) for name, how in self.explanations.items()},
            "policy": self.policy,
        }
