"""All the cases that some versions of a policy may be given, as one case whose facts are variables."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from functools import reduce
from typing import Any

from ..policies import nodes
from ..policies.cells import BLANK, UNKNOWN, Between
from ..policies.evaluation.values import Maybe, Stop
from ..policies.policy import Policy
from ..policies.questions import is_within
from ..policies.types import BOOL, INT, Field, Type
from . import dates
from .encoding import Encoder
from .formulas import Day, Mixture, UnknownList, UnknownText, Unsupported, real, shapes_of, z3
from .lengths import SHORTEST_BOUND

_PRESUMED_APART = object()  # In place of a presumed value, where the versions presume differently.


@dataclass(frozen=True)
class FactVariable:
    """One unknown fact. For a list it is the length, and for an optional fact whether there is one."""

    path: str
    type: Type
    value: Any
    role: str = "value"


class AnyCase:
    """A case whose facts are z3 variables.

    Args:
        longest: The most items that a list is given.
        fixed: Facts that are not variables, apart from those in `free`.

    Attributes:
        domain: What the variables must obey for at least one version to read them.
    """

    def __init__(
        self,
        run: Encoder,
        policies: Sequence[Policy],
        longest: int,
        fixed: Any = BLANK,
        free: Collection[str] = (),
    ) -> None:
        self.run, self._longest, self._free = run, longest, free
        self.variables: list[FactVariable] = []
        self.domain: list[Any] = []
        self._unsaid: dict[str, tuple[Any, Any]] = {}
        self._type = reduce(_either_type, (_comparable(policy.case, policy) for policy in policies))
        self.value = self._value(self._type, fixed, "")

    def _value(self, type: Type, given: Any, path: str) -> Any:
        run = self.run
        if given is UNKNOWN or is_within(path, self._free):
            given = BLANK
        is_open = given is BLANK or isinstance(given, Between)
        if not is_open and not isinstance(given, dict | tuple):
            return given
        if type.optional and given is BLANK:
            is_there = self._variable(path, BOOL, z3.Bool(f"{path}/is there"), "presence")
            return run.choose(is_there, self._value(type.present, given, path), None)
        if type.kind == "record":
            return {
                field.name: self._field(field, given if isinstance(given, dict) else {}, path)
                for field in type.fields
            }
        if type.item and isinstance(given, tuple):
            return tuple(self._value(type.item, item, f"{path}.{at}") for at, item in enumerate(given))
        if type.item:
            # A list inside an item, such as a bag's three sizes, is of little use if it is very short.
            most = max(
                self._longest, type.min or 0, SHORTEST_BOUND * any(map(str.isdecimal, path.split(".")))
            )
            most = most if type.max is None else min(most, type.max)
            length = self._variable(
                path, replace(INT, min=type.min or 0, max=most), z3.Int(f"{path}/length"), "length"
            )
            items = [Maybe(length > at, self._value(type.item, BLANK, f"{path}.{at}")) for at in range(most)]
            run.places_in_facts.update(id(item.condition) for item in items)
            return UnknownList(items, length, is_fact=True)
        makers = {"bool": z3.Bool, "float": z3.Real, "date": dates.unknown_day}
        value = UnknownText(z3.Int(path)) if type.family == "text" else makers.get(type.kind, z3.Int)(path)
        if type.family == "any":
            raise Unsupported("a Literal of both texts and numbers")
        if isinstance(given, Between):
            self.domain.append(given.low is None or run.is_below(given.low, value, not given.low_open))
            self.domain.append(given.high is None or run.is_below(value, given.high, not given.high_open))
        return self._variable(path, type.present, value)

    def _field(self, field: Field, given: Mapping[str, Any], outer: str) -> Any:
        path = f"{outer}.{field.name}" if outer else field.name
        if field.presumed is _PRESUMED_APART:
            is_unsaid = self._variable(path, BOOL, z3.Bool(f"{path}/unsaid"), "unsaid")
            self._unsaid[path] = is_unsaid, self._value(field.type, BLANK, f"{path}/unknown")
        return self._value(field.type, given.get(field.name, BLANK), path)

    def _variable(self, path: str, type: Type, value: Any, role: str = "value") -> Any:
        self.variables.append(FactVariable(path, type, value, role))
        self.domain += [dates.exists(value)] if isinstance(value, Day) else []
        self.domain.append(self._is_allowed(type, value))
        return value

    def _is_allowed(self, type: Type, value: Any) -> Any:
        run = self.run
        if type.kind == "literal":
            return run.any_of(run.equal(value, option) for option in type.options)
        is_whole = type.kind != "int" or not z3.is_real(value) or z3.IsInt(value)
        is_above = type.min is None or run.is_below(type.min, value, True)
        return run.all_of([is_whole, is_above, type.max is None or run.is_below(value, type.max, True)])

    def as_read_by(self, policy: Policy) -> tuple[Any, Any]:
        """The case with this version's presumptions, and the condition under which the version accepts it."""
        run = self.run
        case, accepted = self._read(policy.case, self.value, "")
        for check in policy.book.checks:
            broken = shapes_of(run.conclude(run.call, check, [case])).get(("stop", "invalid"))
            accepted = run.both(accepted, not broken or run.negate(broken.condition))
        return case, accepted

    def _read(self, type: Type, value: Any, path: str) -> tuple[Any, Any]:
        run = self.run
        if isinstance(value, Mixture):
            (there,) = (way for shape, way in value.shapes.items() if shape is not None)
            inner, accepted = self._read(type.present, there.value, path)
            return run.choose(there.condition, inner, None), run.choose(
                there.condition, accepted, type.optional
            )
        if isinstance(value, UnknownList) and type.item:
            read = [self._read(type.item, item.value, f"{path}.{at}") for at, item in enumerate(value.items)]
            pairs = list(zip(value.items, read, strict=True))
            accepted = run.all_of(run.either(run.negate(item.condition), holds) for item, (_, holds) in pairs)
            items = [Maybe(item.condition, inner) for item, (inner, _) in pairs]
            is_long_enough = self._is_allowed(replace(INT, min=type.min, max=type.max), value.length)
            return replace(value, items=items), run.both(accepted, is_long_enough)
        if not isinstance(value, dict):
            return value, value is None or isinstance(value, tuple) or self._is_allowed(type, value)
        record, accepted = {}, True
        for field in type.fields:
            inner = f"{path}.{field.name}" if path else field.name
            part, holds = self._read(field.type, value[field.name], inner)
            if inner in self._unsaid:
                is_unsaid, unknown = self._unsaid[inner]
                applies = field.presumed_if is None or run.truth(run.evaluate(field.presumed_if, record))
                part = run.choose(
                    is_unsaid, run.choose(field.presumed != BLANK and applies, field.presumed, unknown), part
                )
            record[field.name], accepted = part, run.both(accepted, holds)
        return record, accepted

    def outcome(self, function: nodes.Function, case: Any) -> Any:
        """An outcome's value, with a `Stop` among its shapes wherever it has none."""
        run, declared = self.run, function.declared

        def as_declared(value: Any) -> Any:
            if function.type == BOOL:
                return run.truth(value)
            if value is None:
                is_allowed = function.may_end or declared.kind == "any"
            elif declared.kind == "int" and isinstance(value, Fraction | z3.ArithRef):
                is_allowed = z3.IsInt(real(value))
            else:
                is_allowed = declared.kind != "literal" or self._is_allowed(declared, value)
            run.stop_if(run.negate(is_allowed), Stop("It is not of its declared type.", function.span.line))
            return value

        return run.conclude(lambda: run.each_way(as_declared, [run.call(function, [case])], 0))

    def facts(self, model: Any, moved: Sequence[tuple[Any, Any]] = ()) -> dict[str, Any]:
        """The exact facts in a model. `moved` pairs some variables with the terms to read in their place."""
        words, others = {code: word for word, code in self.run.codes.items()}, {}

        def known(term: Any) -> Any:
            return value_in(model, z3.substitute(term, *moved) if moved and z3.is_expr(term) else term)

        def read(value: Any, path: str) -> Any:
            match value:
                case Mixture():
                    return next(
                        read(way.value, path) for way in value.shapes.values() if known(way.condition)
                    )
                case UnknownList() | tuple():
                    items = (
                        value
                        if isinstance(value, tuple)
                        else [item.value for item in value.items[: known(value.length)]]
                    )
                    return tuple(read(item, f"{path}.{at}") for at, item in enumerate(items))
                case dict():
                    paths = {name: f"{path}.{name}" if path else name for name in value}
                    said = (name for name in value if not known(self._unsaid.get(paths[name], [False])[0]))
                    return {name: read(value[name], paths[name]) for name in said}
                case Day():
                    return date(known(value.year), known(value.month), known(value.day))
                case UnknownText():
                    code = known(value.code)
                    return (
                        words[code] if code in words else others.setdefault(code, f"other {len(others) + 1}")
                    )
            return known(value)

        return read(self.value, "")


def value_in(model: Any, term: Any) -> Any:
    """The exact value of a truth or a number."""
    if not z3.is_expr(term):
        return term
    value = model.eval(term, model_completion=True)
    if z3.is_bool(value):
        return z3.is_true(value)
    exact = Fraction((value.approx(20) if z3.is_algebraic_value(value) else value).as_string())
    return exact.numerator if exact.denominator == 1 else exact


def _comparable(type: Type, policy: Policy) -> Type:
    """The type with each condition for a presumption as its code, which two versions may share."""
    fields = [
        replace(f, type=_comparable(f.type, policy), presumed_if=f.presumed_if and policy.code(f.presumed_if))
        for f in type.fields
    ]
    return replace(type, fields=tuple(fields), item=type.item and _comparable(type.item, policy))


def _either_type(first: Type, second: Type) -> Type:
    """The type of the values that either type takes."""
    if (
        first.family != second.family
        or (first.kind == "bool") != (second.kind == "bool")
        or first.unit != second.unit != "" != first.unit
    ):
        raise Unsupported("a fact whose type or unit has changed")
    fields = {field.name: field for field in second.fields}
    for field in first.fields:
        other = fields.get(field.name, field)
        is_alike = (field.presumed, field.presumed_if) == (other.presumed, other.presumed_if)
        presumed = field.presumed if is_alike else _PRESUMED_APART
        fields[field.name] = replace(field, type=_either_type(field.type, other.type), presumed=presumed)
    return replace(
        first,
        kind=min(first.kind, second.kind, key=lambda kind: (kind != "float", kind == "literal")),
        optional=first.optional or second.optional,
        options=tuple(dict.fromkeys(first.options + second.options)),
        item=first.item and second.item and _either_type(first.item, second.item),
        fields=tuple(fields.values()),
        min=None if None in (first.min, second.min) else min(first.min, second.min),
        max=None if None in (first.max, second.max) else max(first.max, second.max),
    )


def usual_range(variable: FactVariable) -> tuple[Any, Any]:
    """The least and the most that a real person's fact is likely to be, where the policy does not say."""
    type, words = variable.type, re.split(r"[_.\d]+", variable.path.rpartition(".")[2].lower())
    if type.kind == "date":
        return date(1920, 1, 1), date(2060, 1, 1)
    if variable.role == "length":
        return 1, None
    if type.kind == "int" and "year" in (words[0], words[-1]) and "per" not in words:
        return 1920, 2060
    return 0 if type.min is None else type.min, 100 if "age" in words else None
