"""From the facts of a case to its decision: fills the gaps with presumptions or unknowns, and evaluates."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from .cells import BLANK, UNKNOWN, Between, FactError, plain_value
from .checking.book import Book
from .decision import Decision, Open, Question
from .evaluation.interpreter import Interpreter, call_key
from .evaluation.reasoning import MAX_STEPS
from .evaluation.shortcuts import GIVES_UP
from .evaluation.tracing import Step, Tracer
from .evaluation.values import NUMBERS, OutOfSteps, Stop, Term, Unknown, Variable, describe, leaves, on_scale
from .language import phrase
from .nodes import Function
from .questions import deciding_facts, in_order_of_asking, is_within, question_for, with_holders
from .types import ANY, BOOL, Field, Outcome, Type

Facts = Mapping[str, Any]
ShouldStop = Callable[[], bool] | None
MISSING = Open("missing", phrase("It depends on facts that are not known."))
MAX_STEPS_FOR_PRESUMED = 30_000  # To find the presumptions that matter. Past it, more of them are listed.
_LARGEST_OUTCOME = 10**300
_CLASSES = {"bool": {bool}, "int": {int, bool}, "float": NUMBERS, "str": {str}, "date": {date}}
_CLASSES |= {"list": {tuple}, "tuple": {tuple}, "record": {dict}}


class Terms(NamedTuple):
    """How to decide a case, as in `Policy.decide`. If it `is_traced`, every step is recorded."""

    book: Book
    outcomes: Sequence[Outcome]
    is_traced: bool = False
    skipped: Collection[str] = ()
    order: Sequence[str] = ()
    presume: bool = True
    should_stop: ShouldStop = None


def quick_outcomes(facts: dict[str, Any], terms: Terms) -> dict[str, Any] | None:
    """The usual row of a table, which gives every fact. It is None unless every outcome has a value."""
    run, values, shortcuts = Interpreter(terms.should_stop), {}, terms.book.shortcuts
    try:
        for check in terms.book.checks:
            shortcuts[check](run, facts)
        for outcome in terms.outcomes:
            function = terms.book.functions[outcome.name]
            value = shortcuts[function](run, facts)
            is_ready = type(value) is bool and outcome.type.kind == "bool"
            values[outcome.name] = value if is_ready else plain_value(_as_declared(run, function, value))
    except GIVES_UP:
        return None
    return values


def decide_case(facts: dict[str, Any], terms: Terms) -> "CaseRun":
    """Decide facts that have been read. Raises a `FactError` if they break a rule across facts."""
    case = CaseRun(facts, terms, lambda path: terms.presume and not is_within(path, terms.skipped))
    if case.broken_rule():  # What a person says outranks a presumption against it.
        stated = CaseRun(facts, terms, lambda path: False)
        involved = stated.paths_behind(map(stated.result, terms.book.checks))
        case = CaseRun(facts, terms, (set(case.presumed) - involved).__contains__)
        if stop := case.broken_rule():
            raise FactError("", stop.reason)
    case.decide()
    return case


class CaseRun:
    """One case while it is evaluated. `may_presume` says which facts may take their presumed values.

    Attributes:
        case: The facts, with a presumed or an unknown value in each gap.
        presumed: The paths of all the facts that took their presumed values.
        results: Each outcome's `result`, or one for each member if it has them.
        decision: The decision, without its presumptions and explanations.
    """

    results: dict[str, list[Any]]
    decision: Decision

    def __init__(self, facts: dict[str, Any], terms: Terms, may_presume: Callable[[str], bool]) -> None:
        self.facts, self.terms, self.book, self._may_presume = facts, terms, terms.book, may_presume
        self.run = (Tracer if terms.is_traced else Interpreter)(terms.should_stop)
        self.presumed: list[str] = []
        self._presumed_if: dict[str, list[str]] = {}  # The unknown facts that settle whether each is.
        self._most_steps, self._ran_out = MAX_STEPS, False
        self.case = self._filled(self.book.case, facts, "")

    def _filled(self, type: Type, value: Any, path: str) -> Any:
        if value is BLANK and type.kind == "record" and not type.optional:
            value = {}
        if value is BLANK or value is UNKNOWN:
            return self.run.unknown_of(type, self.run.fact, path)
        if isinstance(value, Between):
            return _within(value, self.run.unknown_of(type.present, self.run.fact, path))
        if isinstance(value, tuple | list) and type.item:
            return tuple([self._filled(type.item, item, f"{path}.{at}") for at, item in enumerate(value)])
        if not isinstance(value, dict):
            return value
        record: dict[str, Any] = {}
        for field in type.fields:
            part = value.get(field.name, BLANK)
            inner = f"{path}.{field.name}" if path else field.name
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
        holds = self.run.truth(self.run.conclude(self.run.evaluate, field.presumed_if, earlier))
        self._presumed_if[path] = sorted(filter(self._may_presume, self.run.facts_of(holds)))
        return holds is True

    def result(self, function: Function) -> Any:
        """A value, a `Stop`, or something unknown."""
        run, line = self.run, function.span.line
        run.allow(self._most_steps)
        if not self.terms.is_traced:
            try:
                value = self.book.shortcuts[function](run, self.case)
                if not run.stops and not run.facts_of(value):
                    return _as_declared(run, function, value)
            except GIVES_UP:
                pass
            run.stops, run.quick_results = {}, {}
            run.allow(self._most_steps)
        try:
            value = run.conclude(run.call, function, [self.case])
            return run.apply(partial(_as_declared, run, function), value)
        except RecursionError:
            return Stop("The calls are nested too deeply. Name some of their parts.", line)
        except OutOfSteps:  # The outcomes after this get fewer, so that they do not multiply the wait.
            self._most_steps, self._ran_out = MAX_STEPS // 50, True
            run.allow(self._most_steps)
        if run.facts_used:  # With these known, the work may well be less.
            unknown = Variable((len(run.ranks), line), frozenset(run.facts_used), ANY)
            return Term(((unknown, 1),))
        return Stop(f"The case takes more than {MAX_STEPS:,} steps. Use shorter lists, or fewer loops.", line)

    def _results(self, outcome: Outcome) -> list[Any]:
        whole = self.result(self.book.functions[outcome.name])
        if not self.has_members(outcome):
            return [whole]
        places = range(len(self.case[outcome.each]))
        return [self.run.apply(self.run.look_up, whole, place) for place in places]

    def has_members(self, outcome: Outcome) -> bool:
        """Whether the outcome is for each member of a list, and their number is known."""
        return type(self.case.get(outcome.each)) is tuple

    def broken_rule(self) -> Stop | None:
        """The first rule across facts that the case is sure to break."""
        results = [self.result(check) for check in self.book.checks]
        self.run.facts_used.clear()  # These rules settle no outcome, so they do not order the questions.
        self.run.limits.clear()
        return next((stop for stop in results if type(stop) is Stop and stop.kind == "invalid"), None)

    def decide(self) -> None:
        self.results = {outcome.name: self._results(outcome) for outcome in self.terms.outcomes}
        values, opened, needed = {}, {}, Counter[str]()
        for outcome in self.terms.outcomes:
            given = []
            for result in self.results[outcome.name]:
                if why := self.why_open(result):
                    opened.setdefault(outcome.name, why)
                    needed.update(deciding_facts(self.run, result, self.terms.skipped))
                given.append(None if why else plain_value(result))
            values[outcome.name] = given if self.has_members(outcome) else given[0]
        paths = in_order_of_asking(needed, self.run, self.terms.order, self._presumed_if)
        missing = tuple(question_for(self.book.case, path) for path in paths)
        self.decision = Decision(values, opened, missing, {}, self.book.source.digest)

    def why_open(self, result: Any) -> Open | None:
        """Why a result is no value, if it is none. It raises a `FactError` if the facts broke an `assert`."""
        if type(result) is not Stop and not self.run.facts_of(result):
            return None
        if any(type(value) is not Stop for value in leaves(result)):
            return MISSING
        if (stop := next(leaves(result))) is result and stop.kind == "invalid":
            raise FactError("", stop.reason)
        file, line = self.book.source.place(stop.line or 1)
        place = f"{file}, line {line}" if file else f"Line {line}"
        return Open("undecided" if stop.kind == "undecided" else "error", stop.reason, stop.line, place)

    def presumptions(self) -> tuple[Question, ...]:
        """The presumed facts on which an outcome would turn, if none of them were presumed."""
        if not (questions := tuple(question_for(self.book.case, path) for path in self.presumed)):
            return ()
        # Unknown lists are the costliest to reason about. A second try keeps them presumed, and lists them.
        lists = {question.fact for question in questions if question.type.item}
        for kept in [set(), lists] if lists else [set()]:
            case = CaseRun(self.facts, self.terms._replace(is_traced=False), kept.__contains__)
            case._most_steps = MAX_STEPS_FOR_PRESUMED
            turning = kept | case.paths_behind(r for each in self.terms.outcomes for r in case._results(each))
            if not case._ran_out:
                return tuple(question for question in questions if question.fact in turning)
        return questions

    def paths_behind(self, results: Iterable[Any]) -> set[str]:
        """The unknown facts that some results depend on, and the records that hold them."""
        facts = {fact for result in results for fact in self.run.facts_of(result)}
        return {path for fact in facts for path in with_holders(fact)}

    @property
    def steps(self) -> dict[str, Step]:
        """The recorded evaluation of each outcome's function."""
        assert isinstance(self.run, Tracer)
        keys = {name: call_key(self.book.functions[name], [self.case]) for name in self.results}
        return {name: self.run.functions[key] for name, key in keys.items()}


def _within(bounds: Between, unknown: Term) -> Any:
    """An unknown fact, held to the bounds that were given for it. If they leave one value, it is that."""
    ((variable, _),), low, high = unknown.parts, on_scale(bounds.low), on_scale(bounds.high)
    if variable.is_whole:
        low = low if low is None else math.floor(low) + 1 if bounds.low_open else math.ceil(low)
        high = high if high is None else math.ceil(high) - 1 if bounds.high_open else math.floor(high)
    variable.low = max((end for end in (low, variable.low) if end is not None), default=None)
    variable.high = min((end for end in (high, variable.high) if end is not None), default=None)
    open_ends = () if variable.is_whole else (low,) * bounds.low_open + (high,) * bounds.high_open
    ends = (end for end in (variable.low, variable.high) if end is not None)
    variable.excluded = tuple(end for end in ends if end in open_ends)
    if variable.low is None or variable.low != variable.high:
        return unknown
    return date.fromordinal(int(variable.low)) if unknown.type.kind == "date" else variable.low


def _as_declared(run: Interpreter, function: Function, value: Any) -> Any:
    if function.type == BOOL:
        return run.truth(value)
    run.weigh(value)
    _require_type(value, function.declared, function)
    return int(value) if type(value) is bool and function.declared.kind in ("int", "float") else value


def _require_type(value: Any, declared: Type, function: Function) -> None:
    if isinstance(value, Unknown | Stop) or (value is None and (declared.optional or function.may_end)):
        return
    if isinstance(value, int | Fraction) and abs(value) > _LARGEST_OUTCOME:
        raise Stop("The outcome is too large a number to write.", function.span.line)
    is_no_option = declared.kind == "literal" and value not in declared.options
    if is_no_option or type(value) not in _CLASSES.get(declared.kind, [type(value)]):
        sort = "a fraction" if type(value) is Fraction and declared.kind == "int" else describe(value)
        found = repr(value[:60]) if type(value) is str else sort
        problem = f"`{function.name}` gives {found}, but is declared as {function.declared}."
        raise Stop(problem, function.span.line)
    for part in value.values() if isinstance(value, dict) else value if type(value) is tuple else ():
        if part is not None or declared.kind != "tuple":  # The item type of a tuple leaves None out.
            _require_type(part, declared.item or ANY, function)
