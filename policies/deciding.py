"""From the facts of a case to its decision."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .case_run import CaseRun, as_declared
from .cells import plain_value, refusal
from .checking.book import Book
from .decision import Decision
from .errors import FactError
from .evaluation.interpreter import Interpreter, call_key
from .evaluation.shortcuts import GIVES_UP, Shortcuts
from .evaluation.tracing import Step, Tracer
from .facts import Notes, Reader
from .limits import MAX_STEPS_FOR_PRESUMED
from .questions import deciding_facts, is_within, question_for, questions_for
from .types import Outcome

Facts = Mapping[str, Any]
ShouldStop = Callable[[], bool] | None


class Terms(NamedTuple):
    """How a case is to be decided. These are mostly the arguments of `Policy.decide`."""

    outcomes: Sequence[Outcome]
    skipped: Collection[str] = ()
    order: Sequence[str] = ()
    presume: bool = True
    should_stop: ShouldStop = None
    lists_presumed: bool = True  # It is quicker not to find `Decision.presumed`.


@dataclass(frozen=True)
class Trace:
    """A decision with no explanations, and all that was done to reach it.

    Attributes:
        steps: The evaluation of each outcome's function.
        results: Each outcome's `CaseRun.results`.
    """

    decision: Decision
    steps: dict[str, Step]
    results: dict[str, list[Any]]
    evaluation: CaseRun


class Decider:
    def __init__(self, book: Book, read: Reader) -> None:
        self.book, self.read, self._shortcuts = book, read, Shortcuts()

    def decide(self, facts: Facts, terms: Terms) -> Decision:
        record, is_whole = self._record(facts)
        if is_whole and (values := self._quick_outcomes(record, terms)):
            return Decision(values, {}, (), {}, self.book.source.digest)
        case = self._start(record, terms, Interpreter)
        decision = _decision(case, {outcome.name: case.results(outcome) for outcome in terms.outcomes}, terms)
        return self._with_presumptions(decision, case.presumed, record, terms)

    def trace(self, facts: Facts, terms: Terms) -> Trace:
        record, _ = self._record(facts)
        case = self._start(record, terms, Tracer)
        results = {outcome.name: case.results(outcome) for outcome in terms.outcomes}
        assert isinstance(case.run, Tracer)
        steps = {
            name: case.run.functions[call_key(self.book.functions[name], [case.case])] for name in results
        }
        decision = self._with_presumptions(_decision(case, results, terms), case.presumed, record, terms)
        return Trace(decision, steps, results, case)

    def _record(self, facts: Facts) -> tuple[dict[str, Any], bool]:
        """The facts as read, and whether all of them are given."""
        notes: Notes = []
        record = self.read(facts, "", notes)
        if notes and not isinstance(facts, Mapping):
            raise refusal(facts, 'the facts as a record, such as {"age": 30}')
        for fault in filter(None, notes):
            raise fault
        return record, not notes

    def _quick_outcomes(self, case: dict[str, Any], terms: Terms) -> dict[str, Any] | None:
        """The usual row of a table: every fact is given, and every outcome has a value. Or else None."""
        run, functions, bodies = Interpreter(terms.should_stop), self.book.functions, self._shortcuts
        results, values = run.quick_results, {}
        try:
            for check in self.book.checks:
                bodies[check]({check.parameters[0]: case}, run)
            for outcome in terms.outcomes:
                if (value := results.get(function := functions[outcome.name])) is None:
                    value = results[function] = bodies[function]({function.parameters[0]: case}, run)
                if type(value) is not bool or outcome.type.kind != "bool":
                    value = plain_value(as_declared(run, function, value))
                values[outcome.name] = value
        except GIVES_UP:
            return None
        return values

    def _start(self, record: dict[str, Any], terms: Terms, kind: type[Interpreter]) -> CaseRun:
        """A run of facts that break no rule. What a person says outranks a presumption against it."""

        def start(may_presume: Callable[[str], bool]) -> CaseRun:
            shortcuts = None if kind is Tracer else self._shortcuts
            return CaseRun(self.book, record, may_presume, kind(terms.should_stop), shortcuts)

        case = start(lambda path: terms.presume and not is_within(path, terms.skipped))
        if case.broken_rule():
            unpresumed = start(lambda path: False)
            involved = unpresumed.paths_behind(map(unpresumed.result, self.book.checks))
            case = start((set(case.presumed) - involved).__contains__)
            if stop := case.broken_rule():
                raise FactError("", stop.reason)
        return case

    def _with_presumptions(
        self, decision: Decision, presumed: list[str], record: Any, terms: Terms
    ) -> Decision:
        """Add the presumed facts on which an outcome would turn, if none of them were presumed."""
        if not presumed or not terms.lists_presumed:
            return decision
        # Unknown lists are the costliest to reason about. Where they are too costly, they are simply listed.
        lists = {path for path in presumed if question_for(self.book.case, path).type.item}
        paths = set(presumed)
        for kept in [set(), lists] if lists else [lists]:
            case = CaseRun(
                self.book, record, kept.__contains__, Interpreter(terms.should_stop), self._shortcuts
            )
            case.steps = MAX_STEPS_FOR_PRESUMED
            turning = case.paths_behind(
                result for outcome in terms.outcomes for result in case.results(outcome)
            )
            if not case.ran_out:
                paths = kept | turning
                break
        questions = (question_for(self.book.case, path) for path in presumed if path in paths)
        return replace(decision, presumptions=tuple(questions))


def _decision(case: CaseRun, results: dict[str, list[Any]], terms: Terms) -> Decision:
    values, why_open, needed = {}, {}, Counter[str]()
    for outcome in terms.outcomes:
        given = []
        for result in results[outcome.name]:
            why = case.why_open(result)
            given.append(None if why else plain_value(result))
            if why:
                why_open.setdefault(outcome.name, why)
                needed.update(deciding_facts(case.run, result, terms.skipped))
        has_members = outcome.each and type(case.case[outcome.each]) is tuple
        values[outcome.name] = given if has_members else given[0]
    missing = questions_for(case.book.case, needed, case.run, terms.order) if needed else ()
    return Decision(values, why_open, missing, {}, case.book.source.digest)
