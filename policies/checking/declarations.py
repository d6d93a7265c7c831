"""Reads a policy's classes and type annotations, with the unit, range and presumption of each fact."""

import ast
from dataclasses import replace
from datetime import date
from typing import Any

from ...support import InputError
from ...support.units import check_unit
from ..cells import BLANK, UNKNOWN, FactError
from ..evaluation.interpreter import Names
from ..evaluation.values import NUMBERS, OutOfSteps, Stop
from ..facts import read_value
from ..nodes import Choose, Expression, Node
from ..types import ANY, BOOL, DATE, FLOAT, INT, NONE, STR, Field, Type, container, fits, join
from .calls import Calls, bind
from .expressions import Scope, check_option
from .syntax import Mistake, shown, suggestion, text_of

MAX_FACTS, MAX_TYPE_DEPTH = 2_000, 12  # The fields of a record count with those of the records in it.
_LITERAL = 'A Literal lists one or more texts or whole numbers, as in `Literal["new", "used"]`.'
_SIMPLE = {"bool": BOOL, "int": INT, "float": FLOAT, "str": STR, "date": DATE}
_LIMITS = {"date": ([date], "`date(2000, 1, 1)`"), "list": ([int], "the number of items")}
_LIMITS |= dict.fromkeys(("int", "float"), (NUMBERS, "a number"))
_TYPES = "Use bool, int, float, str, date, Literal[...], a class of this file, list[T] or T | None."


def is_type_alias(node: ast.stmt | None) -> bool:
    """Whether the statement is like `Cabin = Literal["first", "economy"]`."""
    match node:
        case ast.Assign([ast.Name()], ast.Subscript(generic) | ast.BinOp(ast.Subscript(generic))):
            return getattr(generic, "id", "") in ("Literal", "list", "Optional", "Annotated")
    return False


def default_question(name: str, type: Type) -> str:
    words = name.replace("_", " ").strip()
    return f"{words[:1].upper()}{words[1:]}?" if type.kind == "bool" else f"What is the {words}?"


class Declarations(Calls):
    def computed(self, node: Node, names: Names, place: ast.AST) -> Any:
        """The value of what uses no facts."""
        try:
            return self.shared.run.evaluate(node, names)
        except (Stop, OutOfSteps) as stop:
            raise Mistake(f"This constant has no value. {stop.reason} Write its value.", place) from None

    def annotation(self, node: ast.expr | None, *, of_fact: bool = False) -> Type:
        """The type that an annotation names. Helpers may also take and give tuples and dicts."""
        match node:
            case None:
                return ANY
            case ast.Constant(None) if not of_fact:
                return NONE
            case ast.Name(name) | ast.Constant(str(name)):
                return self._named_type(name, node, of_fact)
            case ast.BinOp(left, ast.BitOr(), right):
                is_none = [getattr(side, "value", side) is None for side in (left, right)]
                sides = zip((left, right), is_none, strict=True)
                union = join(NONE if none else self.annotation(side, of_fact=of_fact) for side, none in sides)
                if of_fact and union.kind in ("any", "none"):
                    raise Mistake("A fact has one type, or `T | None`. Split this into two facts.", node)
                return union
            case ast.Subscript(ast.Name(name), inside):
                parts = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                if made := self._generic(name.lower(), parts, node, of_fact):
                    return made
        raise Mistake(f"{shown(node)} is not a type that can be used here. {_TYPES}", node)

    def _generic(self, name: str, inside: list[ast.expr], node: ast.expr, of_fact: bool) -> Type | None:
        match name, inside:
            case "literal", _:
                return _literal(node, inside)
            case "list", [item]:
                return Type("list", item=self.annotation(item, of_fact=of_fact))
            case "optional", [present]:
                return join([self.annotation(present, of_fact=of_fact), NONE])
            case "annotated", [number, unit]:
                return _with_unit(self.annotation(number, of_fact=of_fact), unit)
            case "dict", [key, value] if not of_fact:
                return container("dict", self.annotation(value), [self.annotation(key)])
            case "tuple", _ if not of_fact:
                parts = [self.annotation(part) for part in inside if getattr(part, "value", None) is not ...]
                is_fixed = len(parts) == len(inside)
                return container("tuple" if is_fixed else "list", join(parts), parts if is_fixed else ())
        return None

    def _named_type(self, name: str, node: ast.expr, of_fact: bool) -> Type:
        is_function = isinstance(self.written.get(name), ast.FunctionDef)
        if not is_function and isinstance(declared := self.meaning(name, node), Type):
            return declared
        if name in _SIMPLE:
            return _SIMPLE[name]
        if name in ("list", "tuple", "dict") and not of_fact:
            return container("dict", ANY, [ANY]) if name == "dict" else container("list", ANY)
        advice = "Say what it holds, as in `list[int]`." if name == "list" else _TYPES
        advice = suggestion(name, self.written.keys() - {name}, advice)
        raise Mistake(f"There is no type {shown(node)}. {advice}", node)

    def fitted(self, node: ast.expr, scope: Scope, wanted: Type, what: str) -> Expression:
        """A value that must be of a declared type. `what` starts a sentence that the type ends."""
        made = self.expression(node, scope)
        _check_fit(node, made, wanted, what)
        return made

    def record(self, node: ast.ClassDef) -> Type:
        if extras := [*node.decorator_list, *node.bases, *node.keywords]:
            raise Mistake(f"A class has no decorator or base. Write only `class {node.name}:`.", extras[0])
        fields: dict[str, Field] = {}
        for line, following in zip(node.body, [*node.body[1:], None], strict=True):
            if text_of(line) is not None or isinstance(line, ast.Pass):
                continue
            if not isinstance(line, ast.AnnAssign) or not isinstance(line.target, ast.Name):
                advice = "Write `name: type`, and put functions at the top level."
                raise Mistake(f"A class holds only fields and their questions. {advice}", line)
            name, type = line.target.id, self.annotation(line.annotation, of_fact=True)
            if name in fields or name.startswith("__"):
                raise Mistake(f"`{name}` is already in use. Give this field another name.", line)
            field = Field(name, type, text_of(following) or default_question(name, type), line.lineno)
            earlier = {other.name: other.type for other in fields.values()}
            fields[name] = self._with_meaning(field, line.value, earlier) if line.value else field
        return Type("record", name=node.name, fields=tuple(fields.values()))

    def _with_meaning(self, field: Field, written: ast.expr, earlier: Scope) -> Field:
        """The field with what its `fact(...)` or its plain default declares."""
        given, type = {"presumed": written}, field.type
        if isinstance(written, ast.Call) and getattr(written.func, "id", "") == "fact":
            given = bind(written, ("unit", "min", "max", "presumed", "presumed_if"), 0, 0)
        if "unit" in given:
            type = _with_unit(type, given["unit"])
        type = replace(type, **{end: self._limit(given[end], type) for end in ("min", "max") if end in given})
        if type.min is not None and type.max is not None and type.min > type.max:
            raise Mistake("`min` is more than `max`. Swap them.", written)
        if "presumed" not in given:
            if "presumed_if" in given:
                raise Mistake("`presumed_if` needs the value to presume. Add `presumed=`.", written)
            return replace(field, type=type)
        value = self.fitted(given["presumed"], {}, type, f"`{field.name}` is")
        try:
            presumed = read_value(type, self.computed(value, {}, written))
        except FactError as error:
            raise Mistake(f"This cannot be presumed. {error.problem}", given["presumed"]) from None
        if presumed is BLANK or presumed is UNKNOWN:
            raise Mistake("An empty text cannot be presumed. Declare `str | None = None`.", given["presumed"])
        condition = self.expression(given["presumed_if"], earlier) if "presumed_if" in given else None
        return replace(field, type=type, presumed=presumed, presumed_if=condition)

    def _limit(self, node: ast.expr, limited: Type) -> Any:
        if limited.kind not in _LIMITS:
            raise Mistake("Only a number, a date or a list has `min` and `max`. Delete this.", node)
        value = self.computed(self.expression(node, {}), {}, node)
        classes, wanted = _LIMITS[limited.kind]
        if value is not None and type(value) not in classes:
            raise Mistake(f"This is no limit for a {limited.kind}. Write {wanted}.", node)
        return value


def _check_fit(written: ast.expr, made: Expression, wanted: Type, what: str) -> None:
    if isinstance(written, ast.IfExp) and isinstance(made, Choose):
        _check_fit(written.body, made.yes, wanted, what)
        _check_fit(written.orelse, made.no, wanted, what)
        return
    check_option(written, wanted)
    if not fits(made.type, wanted):
        advice = "Change the value, or the declared type."
        if made.type.kind == "none":
            advice = 'Write `undecided("reason")` where the document does not say, or declare `T | None`.'
        elif fits(made.type.present, wanted):
            advice = "Test that it `is not None` first."
        raise Mistake(f"{shown(written)} is of type {made.type}, but {what} {wanted}. {advice}", written)


def check_size(type: Type, name: str, place: ast.AST) -> Type:
    """Refuse a type with too many facts."""
    if type.size > MAX_FACTS or type.depth > MAX_TYPE_DEPTH:
        limits = f"{MAX_FACTS:,} facts, nested at most {MAX_TYPE_DEPTH} deep"
        raise Mistake(f"`{name}` is too large. A type can hold {limits}. Use fewer.", place)
    return type


def _with_unit(type: Type, unit: ast.expr) -> Type:
    if type.kind == "list" and type.item:
        return replace(type, item=_with_unit(type.item, unit))
    if type.kind not in ("int", "float"):
        raise Mistake("Only a number has a unit. Delete this.", unit)
    if not isinstance(unit, ast.Constant) or not isinstance(unit.value, str):
        raise Mistake('Write the unit in quotes, as in "km" or "USD/year".', unit)
    try:
        check_unit(unit.value)
    except InputError as error:
        raise Mistake(str(error), unit) from None
    return replace(type, unit=unit.value)


def _literal(node: ast.expr, inside: list[ast.expr]) -> Type:
    options = []
    for option in inside:
        match option:
            case ast.Constant(str() | int() | None as value) if value != "":
                options.append(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                options.append(-value)
            case _:
                raise Mistake(_LITERAL, option)
    made = Type("literal", options=tuple(dict.fromkeys(option for option in options if option is not None)))
    if not made.options:
        raise Mistake(_LITERAL, node)
    return replace(made, optional=None in options)
