"""One case put to a policy: its gaps are filled with presumptions or unknowns, and its outcomes evaluated."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any

from .cells import BLANK, UNKNOWN, Between
from .checking.book import Book
from .decision import Open
from .errors import FactError
from .evaluation.comparisons import look_up, truth
from .evaluation.interpreter import Interpreter
from .evaluation.shortcuts import GIVES_UP, Shortcuts
from .evaluation.tracing import Tracer
from .evaluation.values import NUMBERS, OutOfSteps, Stop, Term, Unknown, Variable, describe, leaves, on_scale
from .language import phrase
from .limits import MAX_STEPS
from .nodes import Function
from .types import ANY, BOOL, Field, Outcome, Type

MISSING = Open("missing", phrase("It depends on facts that are not known."))
_LARGEST_OUTCOME = 10**300
_CLASSES = {"bool": {bool}, "int": {int, bool}, "float": NUMBERS, "str": {str}, "date": {date}}
_CLASSES |= {"list": {tuple}, "tuple": {tuple}, "record": {dict}}


class CaseRun:
    """The state of one case while its outcomes are worked out.

    Args:
        facts: The record that the reader gave.
        may_presume: Says whether a fact, by its dotted path, may take its presumed value.

    Attributes:
        presumed: The paths of the facts that took their presumed values.
        steps: How many each outcome may take.
        ran_out: Whether some outcome has used them all.
    """

    def __init__(
        self,
        book: Book,
        facts: dict[str, Any],
        may_presume: Callable[[str], bool] = lambda path: False,
        run: Interpreter | None = None,
        shortcuts: Shortcuts | None = None,
    ) -> None:
        self.book, self.run, self.presumed = book, run or Interpreter(), []
        self._shortcuts, self._may_presume = shortcuts, may_presume
        self.steps, self.ran_out = MAX_STEPS, False
        self.case = self._filled(book.case, facts, "")

    def _filled(self, type: Type, value: Any, path: str) -> Any:
        if value is BLANK and type.kind == "record" and not type.optional:
            value = {}
        if value is BLANK or value is UNKNOWN:
            return self.run.unknown_of(type, self.run.fact, path)
        if isinstance(value, Between):
            return self._within(value, type.present, path)
        if isinstance(value, tuple) and type.item:
            return tuple([self._filled(type.item, item, f"{path}.{at}") for at, item in enumerate(value)])
        if not isinstance(value, dict):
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
        run.allow(self.steps)
        if self._shortcuts is not None:
            try:
                value = self._shortcuts[function]({function.parameters[0]: self.case}, run)
                if not run.stops and not run.facts_of(value):
                    return as_declared(run, function, value)
            except GIVES_UP:
                pass
            run.stops, run.quick_results = {}, {}
            run.allow(self.steps)
        try:
            return run.apply(
                partial(as_declared, run, function), run.conclude(run.call, function, [self.case])
            )
        except RecursionError:
            return Stop("The calls are nested too deeply. Name some of their parts.", function.span.line)
        except OutOfSteps:
            self.steps, self.ran_out = (
                MAX_STEPS // 50,
                True,
            )  # So that many outcomes do not multiply the wait.
            run.allow(self.steps)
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

    def paths_behind(self, results: Iterable[Any]) -> set[str]:
        """The unknown facts that some results depend on, and the records that hold them."""
        facts = (fact.split(".") for result in results for fact in self.run.facts_of(result))
        return {".".join(steps[: end + 1]) for steps in facts for end in range(len(steps))}

    def broken_rule(self) -> Stop | None:
        """The first rule across facts that the case is sure to break."""
        results = [self.result(check) for check in self.book.checks]
        self.run.facts_used.clear()  # These rules settle no outcome, so they do not order the questions.
        self.run.limits.clear()
        return next((stop for stop in results if type(stop) is Stop and stop.kind == "invalid"), None)


def as_declared(run: Interpreter, function: Function, value: Any) -> Any:
    if function.type == BOOL:
        return truth(run, value)
    run.weigh(value)
    _check(value, function.declared, function)
    return int(value) if type(value) is bool and function.declared.kind in ("int", "float") else value


def _check(value: Any, declared: Type, function: Function) -> None:
    if isinstance(value, Unknown | Stop) or (value is None and (declared.optional or function.may_end)):
        return
    if isinstance(value, int | Fraction) and abs(value) > _LARGEST_OUTCOME:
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
