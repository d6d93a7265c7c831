"""A checked policy, ready to decide cases."""

import ast
import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

from ..support import InputError
from ._cells import BLANK, plain_value, refusal
from ._comments import Comment, read_comments
from ._decision import Decision, Open, Question
from ._errors import FactError
from ._explaining import explain
from ._facts import Notes, field_at, flat_facts, place_of, reader_for, with_fact
from ._limits import MAX_SOURCE_CHARACTERS
from ._loading import load, with_unknowns
from ._questions import questions_for
from ._tracing import Trace, TracingCompiler
from ._types import Field, Outcome, Type
from .evaluation import Compiler, Run, Stop, deciding_facts, leaves

Facts = Mapping[str, Any]
_LARGEST_OUTCOME = 10**300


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
        self._read = reader_for(self._loaded.case)
        self.digest = hashlib.sha256(self.source.encode()).hexdigest()
        self.outcomes: tuple[Outcome, ...] = self._loaded.outcomes
        self.facts: tuple[Field, ...] = self._loaded.case.fields
        self.tree: ast.Module = self._loaded.tree
        self.constants: Mapping[str, Any] = self._loaded.compiler.constants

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

    def has_fact(self, path: str) -> bool:
        """Whether a key or a column with this name is read as a fact."""
        return place_of(self._loaded.case, path) is not None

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
            order: The facts to ask for first, as from `learn_order`. The rest follow the policy's order.

        Raises:
            FactError: If a fact cannot be read as its type.
        """
        run, case = self._start(facts)
        decision = Decision({}, {}, (), {}, self.digest)
        unanswerable = (
            frozenset(fact for fact in run.ranks if _is_within(fact, skipped)) if skipped else frozenset()
        )
        paths = dict(_record_paths(case, "")) if explain else {}
        needed: set[str] = set()
        for outcome in self._named(outcomes):
            run.trace = Trace(paths) if explain else None
            result = self._result(self._tracer if explain else self._loaded.compiler, outcome, run, case)
            why = _why_open(run, result)
            decision.outcomes[outcome.name] = None if why else plain_value(result)
            if why:
                decision.open[outcome.name] = why
                needed |= deciding_facts(run, result, unanswerable)
            if explain:
                decision.explanations[outcome.name] = self._explanation(run.trace, why)
        if not needed:
            return decision
        missing = questions_for(self._loaded.case, needed, run, order)
        return Decision(decision.outcomes, decision.open, missing, decision.explanations, self.digest)

    def outcomes_for(self, facts: Facts) -> dict[str, Any]:
        """Only the outcomes of `decide`, which is the quickest way to decide many cases."""
        run, case = self._start(facts)
        results = {o.name: self._result(self._loaded.compiler, o, run, case) for o in self.outcomes}
        return {
            name: None if _why_open(run, result) else plain_value(result) for name, result in results.items()
        }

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
        return self._read(facts, "", notes) or {}, list(filter(None, notes))

    def thresholds(self, facts: Facts | None = None) -> dict[str, tuple[Any, ...]]:
        """For each number or date among the facts, the values at which some comparison turns.

        Args:
            facts: A case. Each of its facts is varied in turn, with the others as they are. That finds the
                limits which depend on other facts, such as the last birth date of an adult.
        """
        known = self.read_facts(facts or {})
        varied = [path for path, value in flat_facts(known).items() if type(value) in (int, Fraction, date)]
        found: dict[str, set[Any]] = {}
        for trial in (
            _one_of_each(self._loaded.case),
            known,
            *(with_fact(known, path, BLANK) for path in varied),
        ):
            run, case = self._start(trial)
            for outcome in self.outcomes:
                self._result(self._loaded.compiler, outcome, run, case)
            for path, limits in run.limits.items():
                if self.field(path).type.kind == "date":
                    limits = {
                        date.fromordinal(int(day)) for day in limits if 1 <= day <= date.max.toordinal()
                    }
                found.setdefault(path, set()).update(limits)
        return {path: tuple(sorted(limits)) for path, limits in found.items()}

    def reachable_lines(self) -> frozenset[int]:
        """The lines of the statements that some facts could reach, and any that are in doubt."""
        reached: set[int] = set()
        for outcome in self.outcomes:
            run, case = self._start({})
            run.trace = Trace({}, reached)
            self._result(self._tracer, outcome, run, case)
        return frozenset(reached)

    @cached_property
    def _tracer(self) -> Compiler:
        tracer = TracingCompiler(self.tree, self._loaded.compiler.constants)
        for outcome in self.outcomes:
            tracer.function(outcome.name)
        return tracer

    @cached_property
    def _comments_by_line(self) -> dict[int, list[Comment]]:
        by_line: dict[int, list[Comment]] = {}
        for comment in self.comments:
            by_line.setdefault(comment.code_line, []).append(comment)
        return by_line

    def _named(self, names: Collection[str] | None) -> Sequence[Outcome]:
        known = [outcome.name for outcome in self.outcomes]
        for name in set(names or ()).difference(known):
            raise InputError(f"{self.name} has no outcome {name!r}. Choose from {', '.join(known)}.")
        return [outcome for outcome in self.outcomes if names is None or outcome.name in names]

    def _explanation(self, trace: Trace, why: Open | None) -> Any:
        return explain(trace, self._comments_by_line, why.line if why else trace.returned_at)

    def _start(self, facts: Facts) -> tuple[Run, Any]:
        notes: Notes = []
        run, case = Run(), self._read(facts, "", notes)
        if not notes:
            return run, case
        if not isinstance(facts, Mapping):
            raise refusal(facts, 'the facts as a record, such as {"age": 30}')
        for fault in filter(None, notes):
            raise fault
        return run, with_unknowns(run, self._loaded.case, case, "")

    def _result(self, compiler: Compiler, outcome: Outcome, run: Run, case: Any) -> Any:
        def evaluate() -> Any:
            value = compiler.function(outcome.name)(self._loaded.arguments(outcome.name, case), run)
            if type(value) is not bool and outcome.type.kind == "bool" and not outcome.type.optional:
                return run.truth(value)
            if type(value) is not bool:
                run.weigh(value)
                _check_size(value, outcome.line)
            return value

        return run.conclude(evaluate)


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


def _check_size(value: Any, line: int) -> None:
    if type(value) in (int, Fraction) and abs(value) > _LARGEST_OUTCOME:
        raise Stop("The outcome is too large a number to write.", line)
    if type(value) in (tuple, dict):
        for item in value.values() if type(value) is dict else value:
            _check_size(item, line)


def _why_open(run: Run, result: Any) -> Open | None:
    if type(result) is not Stop and not run.facts_of(result):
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


def _one_of_each(type: Type) -> Any:
    """Facts in which nothing is known, but that every record is present and every list has one item."""
    if type.kind == "record":
        return {field.name: _one_of_each(field.type) for field in type.fields}
    return [_one_of_each(type.item)] if type.item else BLANK
