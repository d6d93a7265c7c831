"""All the cases that some versions of a policy may be given, as one case whose facts are variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ..policies import Field, Policy, Type
from ..policies.cells import BLANK, UNKNOWN, Between, plain_value
from ..policies.evaluation.values import Maybe, Stop
from ..policies.facts import field_at, with_fact
from ..policies.flow import Flow
from ..policies.nodes import Comprehension, Constant, Expression, Global, Node, Operation
from ..policies.types import BOOL, INT
from .encoding import Encoder
from .formulas import (
    Coded,
    UnknownList,
    Unsupported,
    date_at,
    is_real_date,
    is_whole,
    shape_of,
    shapes_of,
    z3,
)

_SHORTEST_BOUND = 3


@dataclass(frozen=True)
class FactVariable:
    """One unknown of a case.

    Attributes:
        role: It is a fact's `value`, a list's `length`, the `presence` of an optional fact, or whether a
            fact is left `unsaid`.
        is_given: The condition under which the case has this fact at all.
        like: What it was in the facts that were given, or else its presumed value, or else None.
    """

    path: str
    role: str
    type: Type
    term: Any
    is_given: Any
    like: Any


class AnyCase:
    """A case whose facts are z3 variables. The versions share the variables, and each reads them its own way.

    Args:
        longest: The most items that a list is given.
        given: Facts that stay as they are, unless their path `is_free`.

    Attributes:
        variables: By their names, with each record or list before its parts.
        domain: What the variables must obey for at least one version to read them.
        accepted: For each version, the condition under which it does not call the case invalid.
    """

    def __init__(
        self, run: Encoder, policies: Sequence[Policy], longest: int, given: Any, is_free: Callable[..., bool]
    ) -> None:
        self.run, self._policies, self._longest = run, policies, longest
        self._given, self._is_free = given, is_free
        self.variables: dict[str, FactVariable] = {}
        self.domain, self.values, self.accepted = [], {}, {}
        for policy in policies:
            self._needs = []
            case = self.values[policy] = self._record(policy.case, given, "", True)
            for check in policy.book.checks:
                self._needs.append(run.negate(self.stops(run.conclude(run.call, check, [case]), "invalid")))
            self.accepted[policy] = run.all_of(self._needs)

    def _declared(self, path: str) -> list[Field]:
        return [field for policy in self._policies if (field := field_at(policy.case, path))]

    def _record(self, type: Type, given: Any, prefix: str, is_given: Any) -> dict[str, Any]:
        run, record = self.run, {}
        for field in type.fields:
            path, is_unsaid = prefix + field.name, False
            first, *others = self._declared(path)
            # To say nothing is a case of its own only where the versions may presume differently.
            if any(o.presumed != first.presumed or o.presumed_if or first.presumed_if for o in others):
                is_unsaid = self._variable(path, "unsaid", BOOL, False, False)
            part = given.get(field.name, BLANK) if isinstance(given, dict) else BLANK
            value = self._value(field.type, part, path, run.both(is_given, run.negate(is_unsaid)))
            if is_unsaid is not False and field.presumed != BLANK:
                applies = field.presumed_if is None or run.truth(run.evaluate(field.presumed_if, record))
                value = run.choose(run.both(is_unsaid, applies), field.presumed, value)
            record[field.name] = value
        return record

    def _value(self, type: Type, given: Any, path: str, is_given: Any) -> Any:
        run, fields = self.run, self._declared(path)
        types = [field.type for field in fields]
        families = {(other.family, other.kind == "bool") for other in types}
        if len(families) > 1 or len({other.unit for other in types} - {""}) > 1:
            raise Unsupported("a fact whose type or unit has changed")
        bounds = given if isinstance(given, Between) and not self._is_free(path) else None
        is_stated = given not in (BLANK, UNKNOWN) and not isinstance(given, Between)
        if is_stated and not self._is_free(path):
            if type.item and isinstance(given, tuple):
                return tuple(
                    self._value(type.item, item, f"{path}.{at}", True) for at, item in enumerate(given)
                )
            return self._record(type, given, f"{path}.", True) if isinstance(given, dict) else given
        like, is_there = given if is_stated else fields[0].presumed, True
        if any(other.optional for other in types) and not bounds:
            was_there = None if like == BLANK else like is not None
            is_there = self._variable(path, "presence", BOOL, is_given, was_there)
            self._needs.append(run.implies(is_given, type.optional or is_there))
        is_given, like = run.both(is_given, is_there), None if like == BLANK else like
        if type.kind == "record":
            value = self._record(type, given, f"{path}.", is_given)
        elif type.item:
            value = self._list(type, types, given if is_stated else (), path, is_given, like)
        else:
            value = self._scalar(type, types, path, is_given, like)
        if bounds:
            self.domain.append(bounds.low is None or run.is_below(bounds.low, value, not bounds.low_open))
            self.domain.append(bounds.high is None or run.is_below(value, bounds.high, not bounds.high_open))
        return run.choose(is_there, value, None)

    def _list(self, type: Type, types: list[Type], given: Any, path: str, is_given: Any, like: Any) -> Any:
        # A list inside an item, such as a bag's three sizes, is of little use if it is very short.
        is_inner = any(map(str.isdecimal, path.split(".")))
        most = max(self._longest, _SHORTEST_BOUND * is_inner, *(other.min or 0 for other in types))
        lengths = [
            replace(INT, min=t.min or 0, max=most if t.max is None else min(most, t.max)) for t in types
        ]
        lengths.sort(key=lambda length: -length.max)
        own = replace(INT, min=type.min, max=type.max)
        length = self._scalar(own, lengths, path, is_given, like if like is None else len(like), "length")
        items = []
        for at in range(lengths[0].max):
            part, is_there = given[at % len(given)] if given else BLANK, length > at
            item = self._value(type.item or type, part, f"{path}.{at}", self.run.both(is_given, is_there))
            items.append(Maybe(is_there, item))
        return UnknownList(items, length)

    def _scalar(
        self, type: Type, types: list[Type], path: str, is_given: Any, like: Any, role: str = "value"
    ) -> Any:
        """`type` is that of the version which is reading the case, and `types` are those of all."""
        if type.family == "any":
            raise Unsupported("a Literal of both texts and numbers")
        term = self._variable(path, role, max(types, key=lambda other: other.kind == "float"), is_given, like)
        value = Coded(type.family, term) if type.family in ("text", "date") else term
        self.domain.append(type.kind != "date" or is_real_date(term))
        self.domain.append(self.run.any_of(self._is_allowed(other, value) for other in types))
        self._needs.append(len(set(types)) == 1 or self.run.implies(is_given, self._is_allowed(type, value)))
        return value

    def _variable(self, path: str, role: str, type: Type, is_given: Any, like: Any) -> Any:
        name = f"{role} of {path!a}"
        term = {"bool": z3.Bool, "float": z3.Real}.get(type.kind, z3.Int)(name)
        return self.variables.setdefault(name, FactVariable(path, role, type, term, is_given, like)).term

    def _is_allowed(self, type: Type, value: Any) -> Any:
        run = self.run
        if type.kind == "literal":
            return run.any_of(run.equal(value, option) for option in type.options)
        is_of_kind = type.kind != "int" or shape_of(value) != "number" or is_whole(value)
        is_above = type.min is None or run.is_below(type.min, value, True)
        return run.all_of([is_of_kind, is_above, type.max is None or run.is_below(value, type.max, True)])

    def outcome(self, policy: Policy, name: str) -> Any:
        """An outcome's value, with a `Stop` among its shapes wherever it has none."""
        run, function = self.run, policy.book.functions[name]

        def as_declared(value: Any) -> Any:
            if function.type == BOOL:
                return run.truth(value)
            may_be_none = function.may_end or function.declared.kind == "any"
            is_allowed = may_be_none if value is None else self._is_allowed(function.declared, value)
            run.stop_if(run.negate(is_allowed), Stop("It is not of its declared type.", function.span.line))
            return value

        return run.conclude(lambda: run.each_way(as_declared, [run.call(function, [self.values[policy]])], 0))

    def stops(self, value: Any, *kinds: str) -> Any:
        """The condition under which a value is a `Stop` of one of these kinds."""
        shapes = shapes_of(value)
        return self.run.any_of(shapes["stop", kind].condition for kind in kinds if ("stop", kind) in shapes)

    def facts(self, value_of: Callable[[Any], Any]) -> dict[str, Any]:
        """The plain facts of one case, from the value of each term."""
        words = {code: word for word, code in self.run.codes.items()}
        facts = {name: value for name, value in self._given.items() if not self._is_free(name)}
        for variable in (variable for variable in self.variables.values() if value_of(variable.is_given)):
            value = value_of(variable.term)
            if variable.role == "length":
                value = [{}] * value
            elif variable.role != "value":
                value = {} if value else None
            elif variable.type.family == "text":
                value = words.get(value, f"other {value}")
            elif variable.type.kind == "date":
                value = date_at(value)
            facts = with_fact(facts, variable.path, value)
        return plain_value(facts)


def longest_list(policies: Sequence[Policy], *others: Node) -> int:
    """A length past every figure that is held against a count. It is 0 if the facts have no list."""
    lists = [type for policy in policies for type in policy.case.walk() if type.item]
    figures = [0]
    if len({policy.case for policy in policies}) > 1:  # The versions may allow different lengths.
        figures += (limit for type in lists for limit in (type.min, type.max) if limit)
    for policy in policies:
        for node in (node for whole in (*policy.book.definitions, *others) for node in whole.walk()):
            figures += _lengths_at(node, policy.book.flow) if isinstance(node, Operation) else ()
    return max(_SHORTEST_BOUND, max(figures) + 2) if lists else 0


def _lengths_at(node: Operation, flow: Flow) -> list[int]:
    """The lengths of list that an operation may tell apart."""
    origins = [origin for operand in node.operands for origin in flow.origins(operand)]
    fixed = _fixed_among(origins)
    factors = [factor for origin in origins for factor in _for_each_item(origin, flow)]
    match node.name, node.operands:
        case "zip", lists:
            written = [len(part.operands) for part in lists if isinstance(part, Operation)]
            return written + [len(value) for value in fixed if isinstance(value, tuple)]
        case "index" | "slice", [items, *places] if items.type.kind == "list" and type(items) is not Global:
            fixed, factors = _fixed_among(places), [1]
        case name, _ if name in ("*", "/", "**") or not factors:
            return []
        case "+" | "-", _ if 1 not in factors:  # A fixed sum beside an amount for each item is no limit.
            return []
        case "index", _:
            fixed = [len(value) if isinstance(value, tuple) else value for value in fixed]
    items = (item for value in fixed for item in (value if isinstance(value, tuple | dict) else [value]))
    return [size // min(factors) for size in _sizes(items)]


def _for_each_item(node: Expression, flow: Flow, depth: int = 0) -> list[Any]:
    """If the value is a count, or a fixed amount for each item, what each item may add to it."""
    match node:
        case Operation(name="len" | "count" | "enumerate"):
            return [1]
        case Operation(name="sum", operands=[Comprehension(element=element), *_]):
            origins = flow.origins(element)
            amounts = _fixed_among(origins)
            return [1] if element.type.kind == "bool" else _sizes(amounts) * (len(amounts) == len(origins))
        case Operation(name="*", operands=sides) if depth < 2:
            origins = [origin for side in sides for origin in flow.origins(side)]
            counts = [factor for origin in origins for factor in _for_each_item(origin, flow, depth + 1)]
            return [rate * count for rate in _sizes(_fixed_among(sides)) for count in counts]
    return []


def _fixed_among(origins: Sequence[Expression]) -> list[Any]:
    constants = [origin.value for origin in origins if isinstance(origin, Constant)]
    return constants + [origin.definition.value for origin in origins if isinstance(origin, Global)]


def _sizes(values: Any) -> list[Any]:
    return [abs(value) for value in values if isinstance(value, int | Fraction) and value]
