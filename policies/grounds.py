"""Picks out of a traced case the steps that an outcome rests on."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from . import nodes
from .deciding import MISSING, CaseRun
from .evaluation.operators import COMPARISONS
from .evaluation.tracing import Step
from .evaluation.values import NUMBERS, Maybe, Stop, Unknown
from .questions import deciding_facts
from .source import QuotedRule
from .types import ANY, Type

_MOST_GROUNDS = 1000
_NO_RULE = QuotedRule("", 0)
# The operands of these are in the unit of the result.
_KEEPING_UNIT = ("+", "-", "list", "sum", "min", "max", "abs", "round", "round_half_even", "floor", "ceil")


class Ground(NamedTuple):
    """A step, with what it takes from the steps around it.

    Attributes:
        kind: `test`, `fact`, `amount` or `needed`, or `rule` for one that is cited with nothing found.
        unit: What an amount is in.
        about: The path of the item of a list that the step is about.
        is_detail: Whether the step only explains a value that some test compared.
    """

    step: Step
    rule: QuotedRule = _NO_RULE
    kind: str = "rule"
    unit: str = ""
    about: str = ""
    is_detail: bool = False


def grounds_of(case: CaseRun, name: str, member: int | None = None) -> list[Ground]:
    """What an outcome, or its value for one member, rests on. For an open one, where it needs more facts."""
    search, step, type = _Search(case, member), case.steps[name], case.book.functions[name].type
    results = case.results[name] if member is None else [case.results[name][member]]
    unknown = [result for result in results if case.why_open(result) is MISSING]
    needed = {fact for result in unknown for fact in deciding_facts(case.run, result)}
    with suppress(RecursionError):
        if unknown:
            search.gaps(step, Ground(step), needed)
        else:
            search.visit(step, Ground(step, unit=(type.item or type).unit))
    return search.found


class _Search:
    def __init__(self, case: CaseRun, member: int | None) -> None:
        self.found: list[Ground] = []
        self._run, self._rules, self._member, self._seen = case.run, case.book.rules, member, set[Step]()

    def _is_new(self, step: Step) -> bool:
        is_new = step not in self._seen and len(self.found) < _MOST_GROUNDS
        self._seen.add(step)
        return is_new

    def _at(self, step: Step, outer: Ground) -> Ground:
        """The step under its own rule, or else under that of whatever uses it."""
        rules = (self._rules.get(around.node.span.line) for around in (step, *_ancestors(step)))
        return outer._replace(step=step, rule=next(filter(None, rules), outer.rule))

    def _add(self, kind: str, here: Ground, **changes: Any) -> None:
        ground = here._replace(kind=kind, **changes)
        unquoted = QuotedRule(ground.step.node.span.file, ground.step.node.span.line)
        self.found.append(ground._replace(rule=unquoted) if ground.rule is _NO_RULE else ground)

    def gaps(self, step: Step, outer: Ground, needed: set[str]) -> None:
        """Find the places at which an open outcome turns on the `needed` facts."""
        is_settled = needed.isdisjoint(self._run.facts_of(step.value))
        if (is_settled and isinstance(step.node, nodes.Expression)) or not self._is_new(step):
            return
        here = self._at(step, outer)
        values = step.value if type(step.value) is tuple else [step.value]
        if step.path and any(isinstance(value, Unknown) for value in values):
            self._add("needed", here)
        for part in [step.origin] if step.origin else step.parts:
            if step.origin or not isinstance(part.node, nodes.Assign) or _is_in_doubt(part):
                self.gaps(part, here, needed)

    def visit(self, step: Step, outer: Ground, is_stated: bool = False) -> None:
        """Find what a value rests on. `is_stated` says that some sentence already gives the value itself."""
        node, value = step.node, step.value
        if (isinstance(value, Unknown) and self._member is None) or not self._is_new(step):
            return
        here = self._at(step, outer)._replace(unit=type_of(step).unit or outer.unit)
        is_amount = _is_amount(value) and not is_stated
        match node:
            case nodes.Function():
                self._function(here)
            case nodes.Attribute() if step.path:
                if not is_stated and not isinstance(value, dict | Unknown):
                    self._add("fact", here)
            case nodes.Global(definition=definition):
                self._add("rule", here, rule=self._rules.get(definition.span.line, _NO_RULE))
            case nodes.Name() if step.origin and self._is_new(step.origin):
                named, here = step.origin.parts[0], self._at(step.origin, here)
                is_amount = is_amount and not named.path
                self._add("amount" if is_amount else "rule", here, step=step)
                self.visit(named, here, is_stated or is_amount)
                self._guards(here)
            case nodes.Call() if step.parts and isinstance(step.parts[-1].node, nodes.Function):
                *arguments, function = step.parts
                here = here._replace(about=next(filter(None, map(_item_path, arguments)), here.about))
                if is_amount and function not in self._seen:
                    self._add("amount", self._at(function, here), step=step)
                self.visit(function, here)
                self._all((argument for argument in arguments if not argument.path), here._replace(unit=""))
            case nodes.Logic(word=word):
                known = [part for part in step.parts if not isinstance(part.value, Unknown)]
                is_cut_short = isinstance(value, Stop) or _holds(value) is (word == "or")
                self._all(known[-1:] if is_cut_short else known, here)
            case nodes.Operation(name=name) if name in (*COMPARISONS, "is", "is not"):
                if type(value) is bool:
                    self._add("test", here)
                unit = next(filter(None, (type_of(part).unit for part in step.parts)), "")
                self._all(step.parts, here._replace(unit=unit, is_detail=True), is_stated=True)
            case nodes.Operation(name="any" | "all" as name):
                self._all(_deciding_items(step, ends_at=name == "any"), here)
            case nodes.Comprehension() | nodes.Operation() if loop := _loop_of(step):
                self._items(loop, here)
            case nodes.Operation(name=name):
                if name == "index" and is_amount and (table := table_of(step)):
                    self._add("amount", here, rule=self._rules.get(table.span.line, here.rule))
                # A fact that adds nothing to a sum is not worth a line.
                parts = (p for p in step.parts if not (name in "+-" and p.path and _holds(p.value) is False))
                inner = here if name in _KEEPING_UNIT else here._replace(unit="")
                self._all(parts, inner, is_stated and name == "len")
            case nodes.Choose() if step.parts[1:] and not isinstance(step.parts[0].value, Unknown):
                self.visit(step.parts[0], here._replace(unit=""))
                self.visit(step.parts[1], here, is_stated)
            case _:
                self._all(step.parts, here)

    def _all(self, steps: Iterable[Step], outer: Ground, is_stated: bool = False) -> None:
        for step in steps:
            self.visit(step, outer, is_stated)

    def _function(self, here: Ground) -> None:
        """A yes starts with the rules that were passed, and a no with what failed."""
        statements, result = list(_statements(here.step)), here.step.value
        returns = [step for step in statements if isinstance(step.node, nodes.Return)]
        certain = [step for step in returns if not _is_in_doubt(step)]
        ends = certain or returns or [step for step in statements if isinstance(step.value, Stop)][-1:]
        # A rule that was passed matters to a yes or no only if it would have given the other answer.
        forks = statements if type(result) is bool else []
        passed = [step.parts[0] for step in forks if _would_differ(step, result)]
        self._all(passed if result is True else (), here)
        for end in (self._at(step, here) for step in ends):
            if type(result) is not bool:
                self._guards(end)
            self._all(end.step.parts[:1], end)
            self._guards(end)
            self._add("rule", end)
        self._all(passed, here)

    def _guards(self, here: Ground) -> None:
        """The tests that led into the arms of `if` that a statement is in, innermost first."""
        for inner, branch in pairwise([here.step, *_ancestors(here.step)]):
            if isinstance(branch.node, nodes.If):
                is_else = inner.node in branch.node.otherwise and not isinstance(inner.node, nodes.If)
                if is_else or _holds(branch.parts[0].value):
                    self.visit(branch.parts[0], here._replace(unit=""))

    def _items(self, loop: nodes.Comprehension, here: Ground) -> None:
        """Itemise a list. Where it only counts, the tests that its items passed are what was found."""
        shown = _tests_of(loop) if isinstance(loop.element, nodes.Constant) else [loop.element]
        elements = [part for part in here.step.parts if part.node in shown]
        if loop.is_separate and self._member is not None and loop.element in shown:
            elements = elements[self._member : self._member + 1]
        for element in (element for element in elements if element.value is not False or loop.is_separate):
            inner = here._replace(about=element.item or here.about)
            is_computed = isinstance(element.node, nodes.Operation | nodes.Choose) and not loop.is_separate
            if is_computed and inner.about != here.about and _is_amount(element.value):
                self._add("amount", inner, step=element)
            self.visit(element, inner)
        for items in (part for part in here.step.parts if any(part.node is c.items for c in loop.clauses)):
            if elements:  # Then there is no need to say how many items there are.
                self._seen.update(part for part in (items, *items.parts) if part.path)
            self.visit(items, here)


def type_of(step: Step) -> Type:
    return step.node.type if isinstance(step.node, nodes.Expression) else ANY


def table_of(step: Step) -> nodes.Definition | None:
    """The policy's own table in which a step looks something up."""
    while isinstance(step.node, nodes.Operation) and step.node.name == "index":
        step = step.parts[0]
    return step.node.definition if isinstance(step.node, nodes.Global) else None


def _holds(value: Any) -> bool | None:
    return None if isinstance(value, Unknown | Stop) else bool(value)


def _is_amount(value: Any) -> bool:
    return type(value) in NUMBERS and type(value) is not bool


def _item_path(step: Step) -> str:
    """The step's path, if its value is a record in a list."""
    path = step.path or ""
    return path if type(step.value) is dict and path.split(".")[-1].isdecimal() else ""


def _ancestors(step: Step) -> Iterator[Step]:
    """The steps around this one, up to its function."""
    while step.parent and not isinstance(step.node, nodes.Function):
        yield (step := step.parent)


def _statements(step: Step) -> Iterator[Step]:
    for part in step.parts:
        if isinstance(part.node, nodes.Statement):
            yield part
            yield from _statements(part)


def _is_in_doubt(statement: Step) -> bool:
    """Whether it is in an arm of an `if` whose test is unknown."""
    branches = (step for step in _ancestors(statement) if isinstance(step.node, nodes.If))
    return any(isinstance(branch.parts[0].value, Unknown) for branch in branches)


def _would_differ(step: Step, result: bool) -> bool:
    """Whether this is an `if` that did not return, and whose other arm could have returned something else."""
    if not isinstance(step.node, nodes.If) or (holds := _holds(step.parts[0].value)) is None:
        return False
    if holds and not isinstance(step.value, Maybe):
        return False
    other_arm = (node for part in (step.node.otherwise if holds else step.node.body) for node in part.walk())
    values = (node.value for node in other_arm if isinstance(node, nodes.Return))
    return any(not isinstance(value, nodes.Constant) or value.value is not result for value in values)


def _loop_of(step: Step) -> nodes.Comprehension | None:
    """The comprehension whose turns are the step's parts, as they are for `sum` and its like."""
    node = next(iter(step.node.parts), None) if isinstance(step.node, nodes.Operation) else step.node
    is_own_step = any(part.node is node for part in step.parts)
    return node if isinstance(node, nodes.Comprehension) and not is_own_step else None


def _tests_of(loop: nodes.Comprehension | None) -> list[nodes.Node]:
    return [test for clause in loop.clauses for test in clause.tests] if loop else []


def _deciding_items(step: Step, ends_at: bool) -> list[Step]:
    """For `any` or `all`, the item that decided, with the tests that it passed. Or else all the items."""
    if not (loop := _loop_of(step)):
        is_listed = isinstance(given := step.node.parts[0], nodes.Operation) and given.name == "list"
        items = step.parts[0].parts if is_listed else []
        return [item for item in items if _holds(item.value) is ends_at][:1] or step.parts
    tests = _tests_of(loop)
    turns = [part for part in step.parts if part.node is loop.element or part.node in tests]
    for place, part in enumerate(turns):
        if part.node is loop.element and _holds(part.value) is ends_at:
            return turns[max(place - len(tests), 0) : place + 1]
    return [part for part in turns if part.node is loop.element or not _holds(part.value)] or step.parts
