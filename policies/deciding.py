"""One case put to a policy: its gaps are filled with presumptions or unknowns, and its outcomes evaluated."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import Any

from .cells import BLANK, UNKNOWN, Between, plain_value, refusal
from .checking.book import Book
from .decision import Decision, Open
from .errors import FactError
from .evaluation.comparisons import look_up, truth
from .evaluation.interpreter import Interpreter, call_key
from .evaluation.shortcuts import GIVES_UP, Shortcuts
from .evaluation.tracing import Step, Tracer
from .evaluation.values import NUMBERS, OutOfSteps, Stop, Term, Unknown, Variable, describe, leaves, on_scale
from .facts import Notes, Reader
from .language import phrase
from .limits import MAX_STEPS
from .nodes import Function
from .questions import deciding_facts, is_within, question_for, questions_for
from .types import ANY, BOOL, Field, Outcome, Type

Facts = Mapping[str, Any]
ShouldStop = Callable[[], bool] | None
MISSING = Open("missing", phrase("It depends on facts that are not known."))
_LARGEST_OUTCOME = 10**300
_CLASSES = {"bool": {bool}, "int": {int, bool}, "float": NUMBERS, "str": {str}, "date": {date}}
_CLASSES |= {"list": {tuple}, "tuple": {tuple}, "record": {dict}}


class Evaluation:
    """The state of one case while its outcomes are worked out.

    Args:
        facts: The record that the reader gave.
        may_presume: Says whether a fact, by its dotted path, may take its presumed value.

    Attributes:
        presumed: The paths of the facts that took their presumed values.
    """

    def __init__(
        self,
        book: Book,
        shortcuts: Shortcuts | None,
        run: Interpreter,
        facts: dict[str, Any],
        may_presume: Callable[[str], bool],
    ) -> None:
        self.book, self.run, self.presumed = book, run, []
        self._shortcuts, self._steps, self._may_presume = shortcuts, MAX_STEPS, may_presume
        self.case = self._filled(book.case, facts, "")

    def _filled(self, type: Type, value: Any, path: str) -> Any:
        if value is BLANK and type.kind == "record" and not type.optional:
            value = {}
        if value is BLANK or value is UNKNOWN:
            return self.run.unknown_of(type, self.run.fact, path)
        if value.__class__ is Between:
            return self._within(value, type.present, path)
        if value.__class__ is tuple and type.item:
            return tuple([self._filled(type.item, item, f"{path}.{at}") for at, item in enumerate(value)])
        if value.__class__ is not dict:
            return value
        record: dict[str, Any] = {}
        for field in type.fields:
            part, inner = value.get(field.name, BLANK), f"{path}.{field.name}" if path else field.name
            if part is BLANK and self._is_presumed(field, inner, record):
                part = field.presumed
                self.presumed.append(inner)
            record[field.name] = self._filled(field.type, part, inner)
        if isinstance(self.run, Tracer):
            self.run.paths[id(record)] = path
        return record

    def _is_presumed(self, field: Field, path: str, earlier: dict[str, Any]) -> bool:
        if field.presumed == BLANK or not self._may_presume(path):
            return False
        if field.presumed_if is None:
            return True
        holds = truth(self.run, self.run.conclude(self.run.evaluate, field.presumed_if, earlier))
        self.run.asked_before[path] = frozenset(filter(self._may_presume, self.run.facts_of(holds)))
        return holds is True

    def _within(self, bounds: Between, type: Type, path: str) -> Any:
        term = self.run.unknown_of(type, self.run.fact, path)
        ((variable, _),), low, high = term.parts, on_scale(bounds.low), on_scale(bounds.high)
        if variable.is_whole:
            low = low if low is None else math.floor(low) + 1 if bounds.low_open else math.ceil(low)
            high = high if high is None else math.ceil(high) - 1 if bounds.high_open else math.floor(high)
        else:
            variable.excluded = (low,) * bounds.low_open + (high,) * bounds.high_open
        variable.low = max((end for end in (low, variable.low) if end is not None), default=None)
        variable.high = min((end for end in (high, variable.high) if end is not None), default=None)
        variable.excluded = tuple(end for end in variable.excluded if end in (variable.low, variable.high))
        if variable.low is None or variable.low != variable.high:
            return term
        return date.fromordinal(int(variable.low)) if type.kind == "date" else variable.low

    def results(self, outcome: Outcome) -> list[Any]:
        """The outcome's `result`, or one for each member if it has them and their number is known."""
        whole = self.result(self.book.functions[outcome.name])
        members = self.case[outcome.each] if outcome.each else None
        if type(members) is not tuple:
            return [whole]
        return [self.run.apply(partial(look_up, self.run), whole, place) for place in range(len(members))]

    def result(self, function: Function) -> Any:
        """A value, a `Stop`, or something unknown."""
        run = self.run
        run.allow(self._steps)
        if self._shortcuts:
            try:
                value = self._shortcuts.body(function)({function.parameters[0]: self.case}, run)
                if not run.stops and not run.facts_of(value):
                    return _as_declared(run, function, value)
            except GIVES_UP:
                pass
            run.stops, run.quick_results = {}, {}
            run.allow(self._steps)
        try:
            return run.apply(
                partial(_as_declared, run, function), run.conclude(run.call, function, [self.case])
            )
        except RecursionError:
            return Stop("The calls are nested too deeply. Name some of their parts.", function.span.line)
        except OutOfSteps:
            self._steps = MAX_STEPS // 20  # So that many outcomes do not multiply the wait.
            run.allow(self._steps)
        if run.facts_used:  # With these known, the work may well be less.
            return Term(
                ((Variable((len(run.ranks), function.span.line), frozenset(run.facts_used), ANY), 1),)
            )
        problem = f"The case takes more than {MAX_STEPS:,} steps. Use shorter lists, or fewer loops."
        return Stop(problem, function.span.line)

    def why_open(self, result: Any) -> Open | None:
        """Why a result is no value, if it is none. It raises a `FactError` if the facts broke an `assert`."""
        if type(result) is not Stop and not self.run.facts_of(result):
            return None
        values = leaves(result)
        if type(stop := next(values)) is not Stop or any(type(value) is not Stop for value in values):
            return MISSING
        if stop is result and stop.kind == "invalid":
            raise FactError("", stop.reason)
        file, line = self.book.source.place(stop.line or 1)
        place = f"{file}, line {line}" if file else f"Line {line}"
        return Open("undecided" if stop.kind == "undecided" else "error", stop.reason, stop.line, place)

    def broken_rule(self) -> Stop | None:
        """The first rule across facts that the case is sure to break."""
        results = [self.result(check) for check in self.book.checks]
        self.run.facts_used.clear()  # These rules settle no outcome, so they do not order the questions.
        self.run.limits.clear()
        return next((stop for stop in results if type(stop) is Stop and stop.kind == "invalid"), None)


@dataclass(frozen=True)
class Trace:
    """A decision with no explanations, and all that was done to reach it.

    Attributes:
        steps: The evaluation of each outcome's function.
        results: Each outcome's `Evaluation.results`.
    """

    decision: Decision
    steps: dict[str, Step]
    results: dict[str, list[Any]]
    evaluation: Evaluation


def never(path: str) -> bool:
    return False


class Decider:
    """Decides cases by one policy. The arguments of its methods are those of `Policy.decide`."""

    def __init__(self, book: Book, read: Reader) -> None:
        self.book, self.read, self._shortcuts = book, read, Shortcuts()

    def decide(
        self,
        facts: Facts,
        outcomes: Sequence[Outcome],
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        presume: bool = True,
        should_stop: ShouldStop = None,
        lists_presumed: bool = True,
    ) -> Decision:
        record, is_whole = self._record(facts)
        if is_whole and (values := self._quick_outcomes(record, outcomes, Interpreter(should_stop))):
            return Decision(values, {}, (), {}, self.book.source.digest)
        start = partial(self._start, record, should_stop)
        evaluation = self._consistent(partial(start, Interpreter), skipped, presume)
        decision = self._decision(
            evaluation, {o.name: evaluation.results(o) for o in outcomes}, skipped, order
        )
        return self._with_presumptions(decision, evaluation, start) if lists_presumed else decision

    def trace(
        self,
        facts: Facts,
        outcomes: Sequence[Outcome],
        skipped: Collection[str],
        order: Sequence[str],
        presume: bool,
        should_stop: ShouldStop,
    ) -> Trace:
        start = partial(self._start, self._record(facts)[0], should_stop)
        evaluation = self._consistent(partial(start, Tracer), skipped, presume)
        results = {outcome.name: evaluation.results(outcome) for outcome in outcomes}
        decision = self._with_presumptions(
            self._decision(evaluation, results, skipped, order), evaluation, start
        )
        assert isinstance(evaluation.run, Tracer)
        keys = {name: call_key(self.book.functions[name], [evaluation.case]) for name in results}
        return Trace(
            decision, {name: evaluation.run.functions[key] for name, key in keys.items()}, results, evaluation
        )

    def _record(self, facts: Facts) -> tuple[dict[str, Any], bool]:
        """The facts as read, and whether all of them are given."""
        notes: Notes = []
        record = self.read(facts, "", notes)
        if notes and not isinstance(facts, Mapping):
            raise refusal(facts, 'the facts as a record, such as {"age": 30}')
        for fault in filter(None, notes):
            raise fault
        return record, not notes

    @cached_property
    def _compiled(self) -> dict[str, tuple[Any, ...]]:
        """What `_quick_outcomes` needs of each outcome, so that it is not looked up for every case."""
        functions = [(outcome, self.book.functions[outcome.name]) for outcome in self.book.outcomes]
        body = self._shortcuts.body
        return {o.name: (f, body(f), f.parameters[0], o.type.kind == "bool") for o, f in functions}

    def _quick_outcomes(
        self, case: Any, outcomes: Sequence[Outcome], run: Interpreter
    ) -> dict[str, Any] | None:
        """The usual row of a table: every fact is given, and every outcome has a value. Or else None."""
        body, results, values = self._shortcuts.body, run.quick_results, {}
        try:
            for check in self.book.checks:
                body(check)({check.parameters[0]: case}, run)
            for outcome in outcomes:
                function, closure, parameter, is_bool = self._compiled[outcome.name]
                if (value := results.get(function)) is None:
                    value = results[function] = closure({parameter: case}, run)
                if not is_bool or type(value) is not bool:
                    value = plain_value(_as_declared(run, function, value))
                values[outcome.name] = value
        except GIVES_UP:
            return None
        return values

    def _start(
        self,
        record: dict[str, Any],
        should_stop: ShouldStop,
        kind: type[Interpreter],
        may_presume: Callable[[str], bool],
    ) -> Evaluation:
        shortcuts = None if kind is Tracer else self._shortcuts
        return Evaluation(self.book, shortcuts, kind(should_stop), record, may_presume)

    def _consistent(
        self, start: Callable[..., Evaluation], skipped: Collection[str], presume: bool
    ) -> Evaluation:
        """An evaluation of facts that break no rule. What a person says outranks a presumption against it."""
        evaluation = start(lambda path: presume and not is_within(path, skipped))
        if evaluation.broken_rule():
            unpresumed = start(never)
            involved = _deciding_paths(unpresumed, map(unpresumed.result, self.book.checks))
            evaluation = start((set(evaluation.presumed) - involved).__contains__)
            if stop := evaluation.broken_rule():
                raise FactError("", stop.reason)
        return evaluation

    def _decision(
        self,
        evaluation: Evaluation,
        results: dict[str, list[Any]],
        skipped: Collection[str],
        order: Sequence[str],
    ) -> Decision:
        values, why_open, needed = {}, {}, Counter[str]()
        for outcome in (outcome for outcome in self.book.outcomes if outcome.name in results):
            given = []
            for result in results[outcome.name]:
                why = evaluation.why_open(result)
                given.append(None if why else plain_value(result))
                if why:
                    why_open.setdefault(outcome.name, why)
                    needed.update(deciding_facts(evaluation.run, result, skipped))
            has_members = outcome.each and type(evaluation.case[outcome.each]) is tuple
            values[outcome.name] = given if has_members else given[0]
        missing = questions_for(self.book.case, needed, evaluation.run, order) if needed else ()
        return Decision(values, why_open, missing, {}, self.book.source.digest)

    def _with_presumptions(
        self, decision: Decision, presuming: Evaluation, start: Callable[..., Evaluation]
    ) -> Decision:
        """Add the presumed facts on which an outcome would turn, if none of them were presumed."""
        if not presuming.presumed:
            return decision
        unpresumed = start(Interpreter, never)
        outcomes = (outcome for outcome in self.book.outcomes if outcome.name in decision.outcomes)
        paths = _deciding_paths(unpresumed, (result for o in outcomes for result in unpresumed.results(o)))
        questions = (question_for(self.book.case, path) for path in presuming.presumed if path in paths)
        return replace(decision, presumptions=tuple(questions))


def _deciding_paths(evaluation: Evaluation, results: Iterable[Any]) -> set[str]:
    """The unknown facts that the results depend on, and the records that hold them."""
    facts = (fact.split(".") for result in results for fact in evaluation.run.facts_of(result))
    return {".".join(steps[: end + 1]) for steps in facts for end in range(len(steps))}


def _as_declared(run: Interpreter, function: Function, value: Any) -> Any:
    if function.type == BOOL:
        return truth(run, value)
    run.weigh(value)
    _check(value, function.declared, function)
    return value


def _check(value: Any, declared: Type, function: Function) -> None:
    if isinstance(value, Unknown | Stop) or (value is None and (declared.optional or function.may_end)):
        return
    if type(value) in NUMBERS and abs(value) > _LARGEST_OUTCOME:
        raise Stop("The outcome is too large a number to write.", function.span.line)
    is_literal = declared.kind == "literal" and not isinstance(value, tuple | dict)
    if (
        value not in declared.options
        if is_literal
        else type(value) not in _CLASSES.get(declared.kind, [type(value)])
    ):
        found = (
            repr(value[:60])
            if type(value) is str
            else "a fraction"
            if declared.kind == "int"
            else describe(value)
        )
        raise Stop(
            f"`{function.name}` gives {found}, but is declared as {function.declared}.", function.span.line
        )
    if isinstance(value, tuple | dict):
        item = (
            replace(declared.item, optional=True)
            if declared.kind == "tuple" and declared.item
            else declared.item
        )
        for part in value.values() if isinstance(value, dict) else value:
            _check(part, item or ANY, function)
