"""Picks out of a trace the steps that an outcome rests on."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from . import nodes
from .case_run import MISSING
from .comments import Rule
from .deciding import Trace
from .evaluation.comparisons import COMPARISONS
from .evaluation.interpreter import GOES_ON, MayReturn
from .evaluation.run import Reasoner
from .evaluation.tracing import Step
from .evaluation.values import NUMBERS, Stop, Unknown
from .questions import deciding_facts

_MOST_GROUNDS = 1000
# The operands of these are in the unit of the result.
_KEEPING_UNIT = ("+", "-", "list", "sum", "min", "max", "abs", "round", "round_half_even", "floor", "ceil")


class Context(NamedTuple):
    """What a step takes from the steps around it.

    Attributes:
        unit: What an amount is in, if the step's own type does not say.
        about: The path of the item of a list that the step is about.
        is_detail: Whether the step only explains a value that some test compared.
    """

    rule: Rule | None = None
    unit: str = ""
    about: str = ""
    is_detail: bool = False


class Ground(NamedTuple):
    """`kind` is `test`, `fact`, `amount` or `needed`, or `rule` for one that is cited with nothing found."""

    kind: str
    step: Step
    rule: Rule
    context: Context


def grounds_of(trace: Trace, name: str, member: int | None = None) -> list[Ground]:
    """What an outcome, or its value for one member, rests on. For an open one, where it needs more facts."""
    evaluation, step = trace.evaluation, trace.steps[name]
    search, type = _Search(evaluation.book.rules, member), evaluation.book.functions[name].type
    results = trace.results[name] if member is None else [trace.results[name][member]]
    if unknown := [result for result in results if evaluation.why_open(result) is MISSING]:
        needed = {fact for result in unknown for fact in deciding_facts(evaluation.run, result)}
        return search.of_gaps(step, evaluation.run, needed)
    return search.of_value(step, (type.item or type).unit)


class _Search:
    """`rules` gives the rule that starts, or is carried on, at each line."""

    def __init__(self, rules: Mapping[int, Rule], member: int | None) -> None:
        self._rules, self._member = rules, member
        self._found: list[Ground] = []
        self._seen: set[Step] = set()

    def of_value(self, function: Step, unit: str) -> list[Ground]:
        """For a no, what failed comes first."""
        with suppress(RecursionError):
            self._visit(function, Context(unit=unit))
        return self._found

    def of_gaps(self, function: Step, run: Reasoner, needed: Collection[str]) -> list[Ground]:
        """The places at which an open outcome turns on the `needed` facts."""
        waiting = [(function, Context())]
        while waiting and len(self._found) < _MOST_GROUNDS:
            step, context = waiting.pop()
            is_expression = isinstance(step.node, nodes.Expression)
            if step in self._seen or (is_expression and run.facts_of(step.value).isdisjoint(needed)):
                continue
            self._seen.add(step)
            context = self._at(step, context)
            values = step.value if type(step.value) is tuple else [step.value]
            if step.path and any(isinstance(value, Unknown) for value in values):
                self._add("needed", step, context)
            inner = [
                part for part in step.parts if not isinstance(part.node, nodes.Assign) or _is_in_doubt(part)
            ]
            waiting += ((part, context) for part in reversed([step.origin] if step.origin else inner))
        return self._found

    def _at(self, step: Step, context: Context) -> Context:
        """The context with the rule that the step is under, which is else that of whatever uses it."""
        for around in (step, *_ancestors(step)):
            if rule := self._rules.get(around.node.span.line):
                return context._replace(rule=rule)
        return context

    def _add(self, kind: str, step: Step, context: Context) -> None:
        rule = context.rule or Rule(step.node.span.file, step.node.span.line)
        self._found.append(Ground(kind, step, rule, context))

    def _visit(self, step: Step, context: Context, is_stated: bool = False) -> None:
        """`is_stated` says that the sentence for a test already gives this step's value."""
        node, value = step.node, step.value
        is_open = isinstance(value, Unknown) and self._member is None
        if step in self._seen or is_open or len(self._found) >= _MOST_GROUNDS:
            return
        self._seen.add(step)
        context = self._at(step, context)
        if isinstance(node, nodes.Expression) and node.type.unit:
            context = context._replace(unit=node.type.unit)
        is_amount = type(value) in NUMBERS and type(value) is not bool and not is_stated
        match node:
            case nodes.Function():
                self._function(step, context)
            case nodes.Attribute() if step.path:
                if not is_stated and type(value) is not dict and not isinstance(value, Unknown):
                    self._add("fact", step, context)
            case nodes.Global(definition=definition):
                self._add("rule", step, context._replace(rule=self._rules.get(definition.span.line)))
            case nodes.Name() if step.origin and step.origin not in self._seen:
                self._seen.add(step.origin)
                context = self._at(step.origin, context)
                named = step.origin.parts[0]
                is_fact = bool(named.path)
                self._add("amount" if is_amount and not is_fact else "rule", step, context)
                self._visit(named, context, is_stated or (is_amount and not is_fact))
                self._guards(step.origin, context)
            case nodes.Call() if step.parts and isinstance(step.parts[-1].node, nodes.Function):
                *arguments, function = step.parts
                context = context._replace(about=_item_in(arguments) or context.about)
                if is_amount and function not in self._seen:
                    self._add("amount", step, self._at(function, context))
                self._visit(function, context)
                self._all(
                    [argument for argument in arguments if not argument.path], context._replace(unit="")
                )
            case nodes.Logic(word=word):
                known = [part for part in step.parts if not isinstance(part.value, Unknown)]
                is_cut_short = isinstance(value, Stop) or _holds(value) is (word == "or")
                self._all(known[-1:] if is_cut_short else known, context)
            case nodes.Operation(name=name) if name in (*COMPARISONS, "is", "is not"):
                if type(value) is bool:
                    self._add("test", step, context)
                types = (operand.type for operand in node.operands)
                unit = next((type.unit for type in types if type.unit), "")
                for part in step.parts:
                    self._visit(part, context._replace(unit=unit, is_detail=True), is_stated=True)
            case nodes.Operation(name="any" | "all"):
                self._all(_deciding_items(step, node), context)
            case nodes.Comprehension() | nodes.Operation(operands=[nodes.Comprehension(), *_]) if _loop_of(
                step
            ):
                self._items(step, context)
            case nodes.Operation(name="len") if is_stated:
                self._visit(step.parts[0], context, is_stated)
            case nodes.Operation(name=name):
                if name == "index" and is_amount and (table := _table_of(step)):
                    self._add(
                        "amount", step, context._replace(rule=self._rules.get(table.span.line, context.rule))
                    )
                is_sum = name in ("+", "-")
                parts = [
                    part for part in step.parts if not (is_sum and part.path and _holds(part.value) is False)
                ]
                self._all(parts, context if name in _KEEPING_UNIT else context._replace(unit=""))
            case nodes.Choose() if step.parts[1:] and not isinstance(step.parts[0].value, Unknown):
                self._visit(step.parts[0], context._replace(unit=""))
                self._visit(step.parts[1], context, is_stated)
            case _:
                self._all(step.parts, context)

    def _all(self, steps: list[Step], context: Context) -> None:
        for step in steps:
            self._visit(step, context)

    def _function(self, function: Step, context: Context) -> None:
        statements = list(_statements(function))
        returns = [step for step in statements if isinstance(step.node, nodes.Return)]
        certain = [step for step in returns if not _is_in_doubt(step)]
        ends = certain or returns or [step for step in statements if isinstance(step.value, Stop)][-1:]
        # A rule that was passed matters to a yes or no only if it would have given the other answer.
        is_truth = type(function.value) is bool
        passed = [step for step in statements if is_truth and _would_differ(step, function.value)]
        for step in passed if function.value is True else ():
            self._visit(step.parts[0], self._at(step, context))
        for step in ends:
            if not is_truth:
                self._guards(step, context)
            self._all(step.parts[:1], self._at(step, context))
            self._guards(step, context)
            self._add("rule", step, self._at(step, context))
        for step in passed:
            self._visit(step.parts[0], self._at(step, context))

    def _guards(self, statement: Step, context: Context) -> None:
        """The tests that led into the arms of `if` that the statement is in, innermost first."""
        for branch in _ancestors(statement):
            if isinstance(branch.node, nodes.If):
                test = branch.parts[0]
                is_else = statement.node in branch.node.otherwise and not isinstance(statement.node, nodes.If)
                if _holds(test.value) or is_else:
                    self._visit(test, self._at(branch, context._replace(unit="")))
            statement = branch

    def _items(self, step: Step, context: Context) -> None:
        """Itemise a list. Where it only counts, the tests that its items passed are what was found."""
        loop = _loop_of(step)
        assert loop
        elements = [part for part in step.parts if part.node is loop.element]
        if loop.is_separate and self._member is not None:
            elements = elements[self._member : self._member + 1]
        if isinstance(loop.element, nodes.Constant):
            tests = {test for clause in loop.clauses for test in clause.tests}
            elements = [part for part in step.parts if part.node in tests]
        for element in elements:
            if element.value is False and not loop.is_separate:
                continue
            inner = context._replace(about=element.item or context.about)
            is_computed = isinstance(element.node, nodes.Operation | nodes.Choose) and not loop.is_separate
            if is_computed and inner.about != context.about and type(element.value) in NUMBERS - {bool}:
                self._add("amount", element, inner)
            self._visit(element, inner)
        lists = {clause.items for clause in loop.clauses}
        for items in (part for part in step.parts if part.node in lists):
            if elements:  # Then there is no need to say how many items there are.
                self._seen.update(part for part in (items, *items.parts) if part.path)
            self._visit(items, context)


def _holds(value: Any) -> bool | None:
    return None if isinstance(value, Unknown | Stop) else bool(value)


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
    """Whether this is an `if` whose other arm could have returned something else."""
    if not isinstance(step.node, nodes.If) or (holds := _holds(step.parts[0].value)) is None:
        return False
    if holds and step.value is not GOES_ON and not isinstance(step.value, MayReturn):
        return False
    other_arm = (node for part in (step.node.otherwise if holds else step.node.body) for node in part.walk())
    values = (node.value for node in other_arm if isinstance(node, nodes.Return))
    return any(not isinstance(value, nodes.Constant) or value.value is not result for value in values)


def _loop_of(step: Step) -> nodes.Comprehension | None:
    """The comprehension whose turns are the step's parts, as they are for `sum` and its like."""
    node = step.node.operands[0] if isinstance(step.node, nodes.Operation) else step.node
    is_own = isinstance(node, nodes.Comprehension) and not any(part.node is node for part in step.parts)
    return node if is_own and isinstance(node, nodes.Comprehension) else None


def _deciding_items(step: Step, node: nodes.Operation) -> list[Step]:
    """For `any` or `all`, the item that decided, with the tests that it passed. Or else all the items."""
    ends_at, loop = node.name == "any", _loop_of(step)
    if not loop:
        is_listed = isinstance(node.operands[0], nodes.Operation) and node.operands[0].name == "list"
        items = step.parts[0].parts if is_listed else step.parts
        return [item for item in items if _holds(item.value) is ends_at and is_listed][:1] or items
    tests, passed, items = {test for clause in loop.clauses for test in clause.tests}, [], []
    for part in step.parts:
        if part.node in tests:
            passed = [*passed, part] if _holds(part.value) else []
            items += [] if passed else [part]
        elif part.node is loop.element:
            if _holds(part.value) is ends_at:
                return [*passed, part]
            passed = []
            items.append(part)
    return items or step.parts


def _item_in(steps: list[Step]) -> str:
    """The path of the first record among the steps that is an item of a list."""
    paths = (step.path for step in steps if step.path and type(step.value) is dict)
    return next((path for path in paths if path.rpartition(".")[2].isdecimal()), "")


def _table_of(step: Step) -> nodes.Definition | None:
    while isinstance(step.node, nodes.Operation) and step.node.name == "index":
        step = step.parts[0]
    return step.node.definition if isinstance(step.node, nodes.Global) else None
