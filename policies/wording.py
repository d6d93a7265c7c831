"""Puts the grounds of an outcome into sentences. This is the one place where a step becomes words."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from ..support.units import currency_symbol
from . import nodes
from .checking.book import Book
from .evaluation.comparisons import OPPOSITES
from .evaluation.functions import BUILTINS
from .evaluation.tracing import Step
from .evaluation.values import NUMBERS, Stop, Unknown
from .facts import field_at
from .grounds import Ground
from .language import ENGLISH, Language, phrase
from .types import ANY, Type

_MOST_DEPTH = 3  # Of operations that are spelt out in a name.
_DENIED = OPPOSITES | {second: first for first, second in OPPOSITES.items()}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "in": "has", "not in": "lacks"}
_SENTENCES = {
    "<": phrase("{0} is {1}, which is less than {2}."),
    "<=": phrase("{0} is {1}, which is at most {2}."),
    ">": phrase("{0} is {1}, which is more than {2}."),
    ">=": phrase("{0} is {1}, which is at least {2}."),
    "==": phrase("{0} is {1}."),
    "!=": phrase("{0} is {1}, not {2}."),
    "in": phrase("{0} is {1}."),
    "not in": phrase("{0} is {1}, which is none of {2}."),
    "has": phrase("{2} is among {0}."),
    "lacks": phrase("{2} is not among {0}."),
}
_DATE_SENTENCES = _SENTENCES | {
    "<": phrase("{0} is {1}, which is before {2}."),
    "<=": phrase("{0} is {1}, which is on or before {2}."),
    ">": phrase("{0} is {1}, which is after {2}."),
    ">=": phrase("{0} is {1}, which is on or after {2}."),
}
_BINDING = {"+": 0, "-": 0, "*": 1, "/": 1, "//": 1, "%": 1, "**": 2}
_WORD_BREAK = re.compile(r"_+|(?<=[a-z])(?=[A-Z\d])")


def in_words(name: str, unit: str = "") -> str:
    """A name in the code as words, without a unit at its end that is shown with the value.

    >>> in_words("distance_km", "km"), in_words("_line14"), in_words("sick_days", "days")
    ('distance', 'line 14', 'sick days')
    """
    *first, last = _WORD_BREAK.sub(" ", name).lower().split() or [""]
    is_measure = last == unit.partition("/")[0].lower() and (not last.endswith("s") or first == ["age"])
    is_shown = is_measure or (currency_symbol(unit) and currency_symbol(last))
    return " ".join(first if first and is_shown and first[-1] not in ("per", "in") else [*first, last])


def about(case: Type, path: str, names: Mapping[str, str] | None = None, language: Language = ENGLISH) -> str:
    """The record or item at a path: its name if `names` has one, or else such as "partner" or "bag 2"."""
    if names and path in names:
        return names[path]
    outer, _, last = path.rpartition(".")
    field = field_at(case, path)
    if not field:
        return ""
    if last.isdecimal():  # People count from one.
        said = f"{language.say(in_words(field.type.name or field.name))} {int(last) + 1}"
        outer = outer.rpartition(".")[0]
    else:
        said = language.say(in_words(field.name))
    return language.say(phrase("{0} of {1}"), said, about(case, outer, names, language)) if outer else said


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


class Wording:
    """`names` gives people's names by their paths, and `presumed` the facts that were not stated."""

    def __init__(
        self,
        book: Book,
        presumed: Collection[str],
        language: Language = ENGLISH,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._case, self._book, self._presumed, self._names = book.case, book, set(presumed), names
        self._language, self._say = language, language.say

    def sentence(self, ground: Ground) -> str:
        """What was found. It is empty where that cannot be said without code."""
        step, context = ground.step, ground.context
        if ground.kind == "test":
            said = self._test(step, context.about)
        elif ground.kind == "fact":
            said = self._fact(step)
        elif ground.kind == "needed":
            said = self._say(phrase("Still needed: {0}"), self._question(step.path or ""))
        elif ground.kind == "amount" and not self._is_counter(step):
            said = self._amount(step, context.unit, context.about)
        else:
            return ""
        if said and any(part.path in self._presumed for part in (step, *step.parts)):
            said = self._say(phrase("{0} That is presumed."), said)
        return capitalised(said)

    def _about(self, path: str) -> str:
        return about(self._case, path, self._names, self._language)

    def _question(self, path: str) -> str:
        field, owner = field_at(self._case, path), self._about(path.rpartition(".")[0])
        question = self._say(field.question) if field else ""
        return f"{capitalised(owner)}: {question}" if owner else question

    def _fact(self, step: Step) -> str:
        value, type = step.value, _type_of(step)
        if type.kind == "record":
            template = phrase("There is no {0}.") if value is None else phrase("The {0} is given.")
            return self._say(template, self._about(step.path or ""))
        if value is None or isinstance(value, bool):
            return f"{self._question(step.path or '')} {capitalised(self._language.value(value))}."
        name = self._name(step, "")
        if isinstance(value, tuple) and not can_show(value):
            name, value, type = self._say(BUILTINS["len"].words, name), len(value), ANY
        return self._say(phrase("{0}: {1}."), name, self._language.value(value, type))

    def _amount(self, step: Step, unit: str, item: str) -> str:
        if isinstance(step.node, nodes.Name | nodes.Call):
            name = self._name(step, item, unit)
        elif isinstance(step.node, nodes.Operation) and step.node.name == "index":
            table = next(part.node for part in step.walk() if isinstance(part.node, nodes.Global))
            name = self._of(self._say(in_words(table.definition.name)), item)
        else:
            name = self._about(item)
        return name and self._say(
            phrase("{0}: {1}."), name, self._language.value(step.value, Type("float", unit=unit))
        )

    def _test(self, step: Step, item: str) -> str:
        assert isinstance(step.node, nodes.Operation)
        sign, (left, right) = step.node.name if step.value else _DENIED[step.node.name], step.parts
        if self._is_counter(left) or self._is_counter(right):
            return ""
        if _is_fixed(left):
            sign, left, right = _MIRRORED.get(sign, sign), right, left
        left = _named_fact(left)
        if left.path and (right.value is None or type(left.value) is bool):
            return "" if isinstance(left.value, Unknown) else self._fact(left)
        unit = _type_of(left).unit or _type_of(right).unit
        name, sign = self._name(left, item, unit), {"is": "==", "is not": "!="}.get(sign, sign)
        limit = tuple(right.value) if type(right.value) is dict else right.value
        if not name or not can_show(left.value) or not can_show(limit):
            return ""
        found, limit = self._apart(left.value, unit, limit, _type_of(right).unit or unit)
        if not _is_fixed(right) and (other := self._name(right, item, unit)) and sign not in ("in", "not in"):
            limit = f"{other} ({limit})"
        sentences = _DATE_SENTENCES if type(left.value) is date else _SENTENCES
        return self._say(sentences[sign], name, found, limit)

    def _apart(self, first: Any, unit: str, second: Any, other_unit: str) -> tuple[str, str]:
        """Two values in their units, with as many places as it takes to tell them apart."""
        say = self._language.value
        type, other_type = (Type("float", unit=u, item=Type("float", unit=u)) for u in (unit, other_unit))
        enough = (n for n in (None, 6) if first == second or say(first, type, n) != say(second, type, n))
        places = next(enough, 12)
        return say(first, type, places), say(second, other_type, places)

    def _of(self, name: str, path: str) -> str:
        owner = self._about(path) if name and path else ""
        return self._say(phrase("{0} of {1}"), name, owner) if owner else name

    def _name(self, step: Step, item: str, unit: str = "", depth: int = 0) -> str:
        """What the step's value is called. It is empty if it has no name that a reader would follow."""
        node, step = step.node, _named_fact(step)
        if step.path is not None and isinstance(step.node, nodes.Attribute):
            label = self._say(in_words(step.node.name, unit or step.node.type.unit))
            return self._of(label, step.path.rpartition(".")[0])
        if depth and _is_fixed(step):
            return self._language.value(step.value, _type_of(step)) if can_show(step.value) else ""
        match node:
            case nodes.Name(name=name) if len(name) < 3:
                return self._name(step.origin.parts[0], item, unit, depth) if step.origin else ""
            case nodes.Name(name=name) | nodes.Call(function=nodes.Function(name=name)):
                return self._of(self._say(in_words(name, unit)), item)
            case nodes.Attribute(name=name):
                owner = self._name(step.parts[0], item, depth=depth + 1)
                return (
                    self._say(phrase("{0} of {1}"), self._say(in_words(name)), owner)
                    if owner
                    else self._say(in_words(name))
                )
            case nodes.Either():
                return self._name(step.parts[0], item, unit, depth)
            case nodes.Operation(name=name) if BUILTINS[name].words and depth < _MOST_DEPTH:
                operands = self._operand_names(step, node, item, unit, depth + 1)
                if operands and all(operands):
                    return self._say(BUILTINS[name].words, *operands)
            case nodes.Operation(name="list") if depth and len(step.parts) == 2:
                first, second = (self._name(part, item, unit, depth) for part in step.parts)
                return first and second and self._say(phrase("{0} and {1}"), first, second)
        return (
            ""
            if depth or type(step.value) not in NUMBERS or _is_fixed(step)
            else self._of(self._say(phrase("the amount")), item)
        )

    def _operand_names(
        self, step: Step, node: nodes.Operation, item: str, unit: str, depth: int
    ) -> list[str]:
        loop = node.operands[0]
        if not isinstance(loop, nodes.Comprehension):
            names = (self._name(part, item, unit if node.name in "+-" else "", depth) for part in step.parts)
            return [
                f"({name})" if name and _needs_brackets(node, part, place) else name
                for place, (name, part) in enumerate(zip(names, step.parts, strict=True))
            ]
        first = step.parts[0]
        items = self._name(first.parts[0] if first.node is loop else first, item, depth=depth)
        is_count = (
            node.name == "count"
            or isinstance(loop.element, nodes.Constant)
            or loop.element.type.kind == "bool"
        )
        if items and (is_count or loop.clauses[0].tests):
            items = self._say(phrase("{0} that count"), items)
        if is_count or not items or not isinstance(loop.element, nodes.Attribute | nodes.Call):
            return [items]
        name = loop.element.name if isinstance(loop.element, nodes.Attribute) else loop.element.function.name
        return [self._say(phrase("{0} over {1}"), self._say(in_words(name, unit)), items)]

    def _is_counter(self, step: Step) -> bool:
        return isinstance(step.node, nodes.Expression) and self._book.flow.is_counter(step.node)


def _type_of(step: Step) -> Type:
    return step.node.type if isinstance(step.node, nodes.Expression) else ANY


def _needs_brackets(outer: nodes.Operation, operand: Step, place: int) -> bool:
    while operand.origin and isinstance(operand.node, nodes.Name) and len(operand.node.name) < 3:
        operand = operand.origin.parts[0]  # So short a name is spelt out.
    if (
        not isinstance(operand.node, nodes.Operation)
        or _is_fixed(operand)
        or operand.node.name not in _BINDING
    ):
        return False
    return _BINDING[operand.node.name] < _BINDING.get(outer.name, 3) + bool(place)


def _named_fact(step: Step) -> Step:
    """The fact, if the step is only another name for one."""
    return step.origin.parts[0] if step.origin and step.origin.parts[0].path else step


def _is_fixed(step: Step) -> bool:
    """Whether the value comes from the policy's own figures, though the facts may choose among them."""
    match step.node:
        case nodes.Operation(name="index"):
            return _is_fixed(step.parts[0])
        case nodes.Operation() | nodes.Either():
            return all(map(_is_fixed, step.parts))
    return isinstance(step.node, nodes.Constant | nodes.Global)


def can_show(value: Any) -> bool:
    if type(value) is tuple:
        return all(type(item) is not tuple and can_show(item) for item in value)
    return not isinstance(value, Unknown | Stop | dict) and (
        type(value) not in NUMBERS or abs(value) < 10**100
    )
