"""What a policy gives for one case."""

from dataclasses import asdict, dataclass
from typing import Any

from .cells import json_value
from .source import Comment
from .types import Type


@dataclass(frozen=True)
class Question:
    """A missing fact: its dotted path, the question that asks for it, and the type of the answer."""

    fact: str
    question: str
    type: Type


@dataclass(frozen=True)
class Open:
    """Why an outcome has no value.

    Attributes:
        kind: `missing` if facts are needed, `undecided` if the policy says so, or `error` if it fails on
            this case, as when it divides by zero.
        reason: The same in words.
        line: The line that says `undecided`, or that fails.
        place: That line for a person, which in a rule book names the file.
    """

    kind: str
    reason: str
    line: int | None = None
    place: str = ""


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
        sentence: What was found, such as "Age is 17, which is less than 18.".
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
        presumptions: The facts of which nothing was said, and whose presumed values could change an outcome.
    """

    outcomes: dict[str, Any]
    open: dict[str, Open]
    missing: tuple[Question, ...]
    explanations: dict[str, Explanation]
    policy: str
    presumptions: tuple[Question, ...] = ()

    @property
    def presumed(self) -> tuple[str, ...]:
        """The dotted paths of the `presumptions`."""
        return tuple(question.fact for question in self.presumptions)

    @property
    def status(self) -> str:
        """`decided`, `presumed` if that rests on a presumption, or else the kind of an open outcome."""
        if not self.open:
            return "presumed" if self.presumptions else "decided"
        return min((why.kind for why in self.open.values()), key=("error", "missing", "undecided").index)

    @property
    def note(self) -> str:
        """Why the status is not `decided`, in words. It is empty otherwise."""
        notes = [f"{why.place}: {why.reason}" for why in self.open.values() if why.kind != "missing"]
        for verb, questions in (("Needs", self.missing), ("Presumes", self.presumptions)):
            if questions:
                notes.append(f"{verb} {', '.join(question.fact for question in questions)}.")
        return " ".join(dict.fromkeys(notes))

    @property
    def sources(self) -> tuple[Comment, ...]:
        """The comments that any outcome rests on."""
        return tuple(dict.fromkeys(source for how in self.explanations.values() for source in how.sources))

    def to_json(self) -> dict[str, Any]:
        """The decision in plain values, ready for `json.dumps`."""
        return {
            "outcomes": json_value(self.outcomes),
            "missing": [{"fact": asked.fact, "question": asked.question} for asked in self.missing],
            "presumed": list(self.presumed),
            "open": {
                name: {"kind": why.kind, "reason": why.reason, "line": why.line}
                for name, why in self.open.items()
            },
            "explanations": {name: json_value(asdict(how)) for name, how in self.explanations.items()},
            "policy": self.policy,
        }


@dataclass(frozen=True)
class Reason:
    """A rule that an answer rests on.

    Attributes:
        rule: The document's own words. It is empty where the policy quotes none.
        found: The person's values beside the rule's limits, and the amounts that it gave.
        notes: How the policy reads the rule, where the document leaves that open.
        line: The rule's line in the policy's source.
        file: In a rule book, the file that the rule is in.
    """

    rule: str
    found: tuple[str, ...]
    notes: tuple[str, ...]
    line: int
    file: str = ""


@dataclass(frozen=True)
class Verdict:
    """One outcome in words. An outcome for each member of a list has a verdict for each.

    Attributes:
        outcome: Its name.
        question: The question that it answers.
        status: `decided`, or why it is open: `missing`, `undecided` or `error`.
        answer: The value, or a sentence on why there is none.
        reasons: The rules that it rests on. Those of a refusal start with what failed, and those of an open
            outcome are the rules that need more facts.
        value: The value itself, or None.
        about: The member that it is for, if any.
    """

    outcome: str
    question: str
    status: str
    answer: str
    reasons: tuple[Reason, ...]
    value: Any = None
    about: str = ""
