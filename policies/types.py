"""The types of values, what a policy declares with them, and which of them go together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

_FAMILIES = {
    **dict.fromkeys(("bool", "int", "float"), "number"),
    **{"str": "text", "tuple": "list", "never": "any"},
}
FAMILY_WORDS = {
    "number": "a number",
    "text": "text",
    "date": "a date",
    "list": "a list",
    "dict": "a table",
    "dated": "a dated table",
    "none": "None",
}
_LARGEST_TYPE = 200


@dataclass(frozen=True)
class Type:
    """The type of a fact or of an outcome. `str()` gives it as a policy writes it.

    Attributes:
        kind: `bool`, `int`, `float`, `str`, `date`, `literal`, `record` or `list`. A value computed in a
            policy may also be a `tuple`, a `dict`, a `dated` table, or `any` if its type is not fixed.
        optional: Whether the value may be None.
        options: The values of a `literal`, or the words that the policy compares a `str` with.
        item: The type of the items of a `list` or a `tuple`, or of the values of a table.
        name: The name of a `record`.
        fields: The fields of a `record`.
        parts: The type at each place of a `tuple`, or the one type of a table's keys.
        unit: What a number counts, such as `km` or `USD/year`.
        min: The least that a number, a date or the length of a list may be.
        max: The most that it may be.
    """

    kind: str
    optional: bool = False
    options: tuple[str | int | bool, ...] = ()
    item: Type | None = None
    name: str = ""
    fields: tuple[Field, ...] = ()
    parts: tuple[Type, ...] = ()
    unit: str = ""
    min: Any = None
    max: Any = None

    @property
    def present(self) -> Type:
        """The same type without None."""
        return replace(self, optional=False) if self.optional else self

    @property
    def family(self) -> str:
        """The broad kind, such as `number` or `text`. Only values of one family can be compared."""
        if self.kind == "literal":
            families = {"text" if isinstance(option, str) else "number" for option in self.options}
            return families.pop() if len(families) == 1 else "any"
        return _FAMILIES.get(self.kind, self.kind)

    @property
    def _inner(self) -> list[Type]:
        return [*self.parts, *filter(None, [self.item]), *(field.type for field in self.fields)]

    @cached_property
    def size(self) -> int:
        """How many plain values it describes. It is kept, since types can hold each other many times."""
        return sum(inner.size for inner in self._inner) or 1

    @cached_property
    def depth(self) -> int:
        return 1 + max((inner.depth for inner in self._inner), default=0)

    def walk(self) -> Iterator[Type]:
        """This type, and those of its items and fields at any depth."""
        yield self
        for inner in [self.item] if self.item else (field.type for field in self.fields):
            yield from inner.walk()

    def field(self, name: str) -> Field | None:
        """The field of a record that has this name, if there is one."""
        return next((field for field in self.fields if field.name == name), None)

    def __str__(self) -> str:
        if self.kind == "literal":
            written = f"Literal[{', '.join(map(repr, self.options))}]"
        elif self.kind == "list":
            written = f"list[{self.item}]"
        else:
            written = "None" if self.kind == "none" else self.name or self.kind
        return f"{written} | None" if self.optional else written


@dataclass(frozen=True)
class Field:
    """A fact that a policy declares, with the question that asks for it.

    Attributes:
        presumed: The value that is taken when nothing is said. It is an empty text if there is none.
        presumed_if: A condition on the record's other fields, without which nothing is presumed.
    """

    name: str
    type: Type
    question: str
    line: int
    presumed: Any = ""
    presumed_if: Any = None


@dataclass(frozen=True)
class Outcome:
    """Something that a policy decides, with the question that it answers.

    Attributes:
        each: The list of facts, such as `members`, if there is a value for each of its items.
    """

    name: str
    question: str
    type: Type
    line: int
    each: str = ""


ANY, BOOL, INT, FLOAT, STR, DATE, NONE = map(Type, ("any", "bool", "int", "float", "str", "date", "none"))
NEVER = Type("never")  # The type of `undecided(...)`, and of the items of an empty list.


def related(first: Type, second: Type) -> bool:
    return "any" in (first.family, second.family) or first.family == second.family


def fits(actual: Type, wanted: Type) -> bool:
    """Whether a value may stand where `wanted` is declared. All numbers are exact, so they mix."""
    if "any" in (actual.family, wanted.family):
        return True
    if actual.kind == "none" or (actual.optional and not wanted.optional):
        return wanted.optional or wanted.kind == "none"
    if wanted.kind in ("bool", "record"):
        return (actual.kind, actual.name) == (wanted.kind, wanted.name)
    are_tables = {actual.kind, wanted.kind} == {"dated", "dict"}
    return (are_tables or related(actual, wanted)) and fits((actual.item or ANY).present, wanted.item or ANY)


def join(types: Iterable[Type]) -> Type:
    """The type of a value that may have any of these types."""
    joined = NEVER
    for type in types:
        joined = _join(joined, type)
    return joined


def _join(first: Type, second: Type) -> Type:
    if first is second or second.kind == "never":
        return first
    if first.kind == "never":
        return second
    if "none" in (first.kind, second.kind):
        other = second if first.kind == "none" else first
        return other if other.kind in ("none", "any") else replace(other, optional=True)
    if first.family != second.family or first.family == "any" or first.name != second.name:
        return ANY
    if first.kind == second.kind == "literal" and len(first.options) + len(second.options) < _LARGEST_TYPE:
        joined = replace(first, options=tuple(dict.fromkeys(first.options + second.options)))
    elif first.item and second.item:
        same_shape = first.kind == second.kind and len(first.parts) == len(second.parts)
        parts = tuple(map(_join, first.parts, second.parts)) if same_shape else ()
        joined = Type(first.kind if same_shape else "list", item=_join(first.item, second.item), parts=parts)
    elif first.kind == second.kind != "literal":
        joined = replace(first, unit=first.unit or second.unit, min=None, max=None)
    else:
        joined = STR if first.family == "text" else number_type(first, second)
    return replace(joined, optional=first.optional or second.optional)


def number_type(*operands: Type) -> Type:
    """The type of the sum of such numbers."""
    kind = "float" if any(operand.kind in ("float", "any") for operand in operands) else "int"
    return Type(kind, unit=next((operand.unit for operand in operands if operand.unit), ""))


def container(kind: str, item: Type, parts: Iterable[Type] = ()) -> Type:
    """A list, tuple or table. The contents of a very intricate one are left unchecked."""
    made = Type(kind, item=item, parts=tuple(parts))
    waiting, size = [made], 0
    while waiting and size < _LARGEST_TYPE:
        type = waiting.pop()
        waiting += [*type.parts, *([type.item] if type.item else [])]
        size += 1
    if not waiting:
        return made
    return Type("list", item=ANY) if made.family == "list" else Type(kind, item=ANY, parts=(ANY,))


def item_type(items: Type) -> Type:
    """What a loop through a list or a table gives."""
    return items.parts[0] if items.kind == "dict" else items.item or ANY


def row_type(*parts: Type) -> Type:
    return container("tuple", join(parts), parts)
