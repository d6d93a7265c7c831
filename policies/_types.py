"""The types of facts, and what a policy declares with them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Type:
    """The type of a fact or of an outcome. `str()` gives it as a policy writes it.

    Attributes:
        kind: `bool`, `int`, `float`, `str`, `date`, `literal`, `record` or `list`. A value computed in a
            policy may also be a `tuple`, a `dict`, or `any` if its type is not fixed.
        optional: Whether the value may be None.
        options: The values of a `literal`, or the words that the policy compares a `str` with.
        item: The type of the items of a `list` or a `tuple`, or of the values of a `dict`.
        name: The name of a `record`.
        fields: The fields of a `record`.
        parts: The type at each place of a `tuple`, or the one type of a `dict`'s keys.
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

    `presumed` is the value that is taken when nothing is said. It is an empty text if there is none.
    """

    name: str
    type: Type
    question: str
    line: int
    presumed: Any = ""


@dataclass(frozen=True)
class Outcome:
    """Something that a policy decides, with the question that it answers."""

    name: str
    question: str
    type: Type
    line: int


ANY, BOOL, INT, FLOAT, STR, DATE = map(Type, ("any", "bool", "int", "float", "str", "date"))
