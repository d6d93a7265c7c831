"""A checked policy, ready to decide cases."""

import ast
import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ..support import InputError
from ._comments import Comment, read_comments
from ._decision import Decision, Open, Question
from ._errors import FactError
from ._explaining import explanation_of
from ._limits import MAX_SOURCE_CHARACTERS
from ._loading import load
from ._questions import questions_for
from ._thresholds import find_thresholds
from ._tracing import Trace
from ._types import Field, Outcome
from .cells import name_key, plain_value
from .evaluation import Run, Stop, deciding_facts, leaves
from .facts import Notes, field_at, place_of

Facts = Mapping[str, Any]


class Policy:
    """Rules in the policy language, checked once and then applied to any number of cases.

    Args:
        source: The text of the policy.
        name: What error messages call it, such as the name of its file.

    Attributes:
        source: The text, with Unix line ends.
        digest: The SHA-256 of that text, which names this version of the policy.
        outcomes: What the policy decides.
        facts: The fields of `Case`.
        tree: The checked syntax tree.
        constants: The value of each constant and table.

    Raises:
        PolicyError: If the text has a mistake, or is outside the language.

    Example:
        >>> policy = Policy("class Case:\\n  age: int\\ndef adult(c: Case) -> bool:\\n  return c.age >= 18")
        >>> policy.decide({"age": 20}).outcomes
        {'adult': True}
        >>> policy.decide({}).missing[0].question
        'What is the age?'
    """

    def __init__(self, source: str, name: str = "The policy") -> None:
        self.source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.name = name
        self._loaded = load(self.source, name)
        self.digest = hashlib.sha256(self.source.encode()).hexdigest()
        self.outcomes: tuple[Outcome, ...] = self._loaded.outcomes
        self.case = self._loaded.case
        self.facts: tuple[Field, ...] = self._loaded.case.fields
        self.tree: ast.Module = self._loaded.tree
        self.constants: Mapping[str, Any] = self._loaded.constants

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.name)

    def __repr__(self) -> str:
        return f"<Policy {self.digest[:12]}: {', '.join(outcome.name for outcome in self.outcomes)}>"

    @cached_property
    def comments(self) -> tuple[Comment, ...]:
        """The quotations, assumptions and fitted changes, in the order of the file."""
        return read_comments(self.source)

    def field(self, path: str) -> Field:
        """The field at a dotted path, such as `bikes.0.price`. Raises a `FactError` if there is none."""
        found = field_at(self._loaded.case, path)
        if found is None:
            raise FactError(
                path, f"There is no such fact. Use one of {', '.join(f.name for f in self.facts)}."
            )
        return found

    def outcome_for(self, question: str) -> Outcome | None:
        """The outcome that has this question or this name, whatever its capitals and punctuation."""
        wanted = name_key(question)
        return next((o for o in self.outcomes if wanted in (name_key(o.question), name_key(o.name))), None)

    def has_fact(self, path: str) -> bool:
        """Whether a key or a column with this name is read as a fact."""
        return place_of(self._loaded.case, path) is not None

    def holds_values(self, path: str) -> bool:
        """Whether a key or a column with this name is read as a number or a date."""
        place = place_of(self._loaded.case, path)
        field = place and field_at(self._loaded.case, ".".join(filter(None, place)))
        return field is not None and field.type.kind in ("int", "float", "date")

    def decide(
        self,
        facts: Facts,
        *,
        outcomes: Collection[str] | None = None,
        explain: bool = True,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
    ) -> Decision:
        """Decide one case. An outcome is given only if no value of the unknown facts would change it.

        Args:
            facts: What is known, as nested records or by dotted paths. Text is read by the field's type.
                A fact that is absent or empty is unknown, and other keys are ignored.
            outcomes: The names of the outcomes to decide, if not all of them.
            explain: Whether to record how each outcome was reached. It is quicker not to.
            skipped: The dotted paths of facts that the person does not know, which are not asked again.
            order: The facts to ask for first, as from `learn_order`.

        Raises:
            FactError: If a fact cannot be read as its type.
        """
        run, case = self._loaded.start(facts)
        values, why_open, explanations, needed = {}, {}, {}, set()
        paths = dict(_record_paths(case, "")) if explain else {}
        for outcome in self.outcomes if outcomes is None else self._named(outcomes):
            run.trace = Trace(paths) if explain else None
            result = self._loaded.result(outcome, run, case)
            why = _why_open(run, result)
            values[outcome.name] = None if why else plain_value(result)
            if why:
                why_open[outcome.name] = why
                unanswerable = frozenset(fact for fact in run.ranks if _is_within(fact, skipped))
                needed |= deciding_facts(run, result, unanswerable)
            if run.trace:
                line = why.line if why else run.trace.returned_at
                explanations[outcome.name] = explanation_of(run.trace, self._comments_by_line, line)
        missing = questions_for(self._loaded.case, needed, run, order) if needed else ()
        return Decision(values, why_open, missing, explanations, self.digest)

    def outcomes_for(self, facts: Facts) -> dict[str, Any]:
        """Only the outcomes of `decide`, which is the quickest way to decide many cases."""
        run, case = self._loaded.start(facts)
        values = {}
        for outcome in self.outcomes:
            result = self._loaded.result(outcome, run, case)
            values[outcome.name] = (
                result if type(result) is bool else None if _why_open(run, result) else plain_value(result)
            )
        return values

    def next_question(
        self,
        facts: Facts,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        outcomes: Collection[str] | None = None,
    ) -> Question | None:
        """The best question to ask next, or None if no answer could help. See `decide` for the arguments."""
        decision = self.decide(facts, outcomes=outcomes, explain=False, skipped=skipped, order=order)
        return decision.missing[0] if decision.missing else None

    def read_facts(self, facts: Facts) -> dict[str, Any]:
        """The known facts as nested, exact values. Raises a `FactError` for the first that is bad."""
        read, faults = self.sift_facts(facts)
        if faults:
            raise faults[0]
        return read

    def sift_facts(self, facts: Facts) -> tuple[dict[str, Any], list[FactError]]:
        """As `read_facts`, but a bad fact is left unknown, and its error is listed."""
        notes: Notes = []
        return self._loaded.read(facts, "", notes) or {}, list(filter(None, notes))

    def unknown_facts(self, facts: Facts) -> list[str]:
        """The dotted path of each fact that is not known, whether or not it matters. Nothing is evaluated."""
        return list(self._loaded.start(facts)[0].ranks)

    def thresholds(self, facts: Facts | None = None) -> dict[str, tuple[Any, ...]]:
        """For each number or date among the facts, the values at which some comparison turns.

        Args:
            facts: A case. Each of its facts is varied in turn, with the others as they are. That finds the
                limits which depend on other facts, such as the last birth date of an adult.
        """
        return find_thresholds(self._loaded, self.read_facts(facts or {}))

    def reachable_lines(self) -> frozenset[int]:
        """The lines of the statements that some facts could reach, and any that are in doubt."""
        reached: set[int] = set()
        for outcome in self.outcomes:
            run, case = self._loaded.start({})
            run.trace = Trace({}, reached)
            self._loaded.result(outcome, run, case)
        return frozenset(reached)

    @cached_property
    def _comments_by_line(self) -> dict[int, list[Comment]]:
        by_line: dict[int, list[Comment]] = {}
        for comment in self.comments:
            by_line.setdefault(comment.code_line, []).append(comment)
        return by_line

    def _named(self, names: Collection[str]) -> Sequence[Outcome]:
        known = [outcome.name for outcome in self.outcomes]
        for name in set(names).difference(known):
            raise InputError(f"{self.name} has no outcome {name!r}. Choose from {', '.join(known)}.")
        return [outcome for outcome in self.outcomes if outcome.name in names]


def load_policy(path: str | Path) -> Policy:
    """Read and check a policy file.

    Args:
        path: A file in the policy language, saved as UTF-8.

    Raises:
        InputError: If the file cannot be read.
        PolicyError: If it has a mistake.

    Example:
        >>> load_policy("examples/relocation/relocation.policy").decide({"contract": "agency"}).outcomes
        {'eligible': False, 'allowance': 0}
    """
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            return Policy(file.read(MAX_SOURCE_CHARACTERS + 1), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a policy file.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, and try again.") from error


def _why_open(run: Run, result: Any) -> Open | None:
    if type(result) is bool or (type(result) is not Stop and not run.facts_of(result)):
        return None
    values = leaves(result)
    stop = next(values)
    if type(stop) is not Stop or any(type(value) is not Stop for value in values):
        return Open("missing", "It depends on facts that are not known.")
    return Open("undecided" if stop.kind == "undecided" else "error", stop.reason, stop.line)


def _is_within(fact: str, paths: Collection[str]) -> bool:
    return any(fact == path or fact.startswith(f"{path}.") for path in paths)


def _record_paths(value: Any, prefix: str) -> Iterator[tuple[int, str]]:
    if type(value) is dict:
        yield id(value), prefix
    for name, part in value.items() if type(value) is dict else enumerate(value):
        if type(part) is dict or type(part) is tuple:
            yield from _record_paths(part, f"{prefix}{name}.")
