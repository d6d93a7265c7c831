"""Puts the grounds of an outcome into sentences. This is the one place where a step becomes words."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from ..support.units import currency_symbol
from . import nodes
from .checking.book import Book
from .evaluation.functions import BUILTINS
from .evaluation.operators import OPPOSITES
from .evaluation.tracing import Step
from .evaluation.values import NUMBERS, Stop, Unknown
from .facts import field_at
from .grounds import Ground, table_of, type_of
from .language import Language, phrase
from .types import Outcome, Type

SHORTEST_NAME = 3  # A shorter one, such as `x`, tells a reader nothing.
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


def question_of(outcome: Outcome) -> str:
    return in_words(outcome.question) if outcome.question.isidentifier() else outcome.question


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass
class Wording:
    """`names` gives people's names by their paths, and `presumed` the facts that were not stated."""

    book: Book
    language: Language
    names: Mapping[str, str]
    presumed: Collection[str] = ()

    def sentence(self, ground: Ground) -> str:
        """What was found. It is empty where that cannot be said without code."""
        step, say, said = ground.step, self.language.say, ""
        if ground.kind == "test" and not any(map(self._is_counter, step.parts)):
            said = self._test(step, ground.about)
        elif ground.kind == "fact":
            said = self._fact(step)
        elif ground.kind == "needed":
            said = say("Still needed: {0}", self.question(step.path or ""))
        elif ground.kind == "amount" and not self._is_counter(step):
            said = self._amount(ground)
        is_presumed = said and any(part.path in self.presumed for part in (step, *step.parts))
        return capitalised(say("{0} That is presumed.", said) if is_presumed else said)

    def about(self, path: str) -> str:
        """The record or item at a path: its name if it has one, or else such as "partner" or "bag 2"."""
        if path in self.names or not (field := field_at(self.book.case, path)):
            return self.names.get(path, "")
        outer, _, last = path.rpartition(".")
        if not last.isdecimal():
            return self._of(self._label(field.name), outer)
        item = f"{self._label(field.type.name or field.name)} {int(last) + 1}"  # People count from one.
        return self._of(item, outer.rpartition(".")[0])

    def question(self, path: str) -> str:
        """A fact's question, after the person or thing that it is about."""
        field, owner = field_at(self.book.case, path), self.about(path.rpartition(".")[0])
        question = self.language.say(field.question) if field else ""
        return f"{capitalised(owner)}: {question}" if owner else question

    def _label(self, name: str, unit: str = "") -> str:
        return self.language.say(in_words(name, unit))

    def _of(self, name: str, path: str) -> str:
        return self.language.say("{0} of {1}", name, owner) if (owner := self.about(path)) else name

    def _is_counter(self, step: Step) -> bool:
        return isinstance(step.node, nodes.Expression) and self.book.flow.is_counter(step.node)

    def _fact(self, step: Step) -> str:
        value, say, path = step.value, self.language.say, step.path or ""
        if type_of(step).kind == "record":
            words = phrase("There is no {0}.") if value is None else phrase("The {0} is given.")
            return say(words, self.about(path))
        if value is None or isinstance(value, bool):
            return f"{self.question(path)} {capitalised(self.language.value(value))}."
        if isinstance(value, tuple) and not can_show(value):
            return say("{0}: {1}.", say(BUILTINS["len"].words, self._name(step, "")), len(value))
        return say("{0}: {1}.", self._name(step, ""), self.language.value(value, type_of(step)))

    def _amount(self, ground: Ground) -> str:
        if table := table_of(ground.step):
            name = self._of(self._label(table.name), ground.about)
        elif isinstance(ground.step.node, nodes.Name | nodes.Call):
            name = self._name(ground.step, ground.about, ground.unit)
        else:
            name = self.about(ground.about)
        amount = self.language.value(ground.step.value, Type("float", unit=ground.unit))
        return name and self.language.say("{0}: {1}.", name, amount)

    def _test(self, step: Step, item: str) -> str:
        """A comparison as it turned out, with the person's value before the limit."""
        assert isinstance(step.node, nodes.Operation)
        sign, (left, right) = step.node.name if step.value else _DENIED[step.node.name], step.parts
        if _is_fixed(left):
            sign, left, right = _MIRRORED.get(sign, sign), right, left
        if (fact := _meant(left)).path and (right.value is None or type(left.value) is bool):
            return "" if isinstance(left.value, Unknown) else self._fact(fact)
        unit, limit = type_of(fact).unit or type_of(right).unit, right.value
        name, limit = self._name(left, item, unit), tuple(limit) if type(limit) is dict else limit
        if not (name and can_show(left.value) and can_show(limit)):
            return ""
        say = self.language.value
        types = [Type("float", unit=u) for u in (unit, type_of(right).unit or unit)]
        # Values that differ get as many places as it takes to tell them apart.
        enough = (n for n in (None, 6) if say(left.value, types[0], n) != say(limit, types[0], n))
        places = None if left.value == limit else next(enough, 12)
        found, limit = say(left.value, types[0], places), say(limit, types[1], places)
        if not _is_fixed(right) and (other := self._name(right, item, unit)) and sign not in ("in", "not in"):
            limit = f"{other} ({limit})"
        sentences = _DATE_SENTENCES if type(left.value) is date else _SENTENCES
        return self.language.say(sentences[{"is": "==", "is not": "!="}.get(sign, sign)], name, found, limit)

    def _name(self, step: Step, item: str, unit: str = "", depth: int = 0) -> str:
        """What the step's value is called. It is empty if it has no name that a reader would follow."""
        step, say = _meant(step), self.language.say
        if _is_fixed(step):
            return self.language.value(step.value, type_of(step)) if depth and can_show(step.value) else ""
        match step.node:
            case nodes.Attribute(name=name) if step.path is not None:
                return self._of(self._label(name, unit or type_of(step).unit), step.path.rpartition(".")[0])
            case nodes.Attribute(name=name):
                owner = self._name(step.parts[0], item, depth=depth + 1)
                return say("{0} of {1}", self._label(name), owner) if owner else self._label(name)
            case nodes.Name(name=name) if len(name) < SHORTEST_NAME:
                return ""
            case nodes.Name(name=name) | nodes.Call(function=nodes.Function(name=name)):
                return self._of(self._label(name, unit), item)
            case nodes.Operation(name="list") if depth and len(step.parts) == 2:
                first, second = (self._name(part, item, unit, depth) for part in step.parts)
                return first and second and say("{0} and {1}", first, second)
            case nodes.Operation(name=name) as node if depth < _MOST_DEPTH:
                words = BUILTINS[name].words
                if words and all(names := self._operand_names(step, node, item, unit, depth + 1)):
                    return say(words, *names)
        return self._of(say("the amount"), item) if type(step.value) in NUMBERS and not depth else ""

    def _operand_names(
        self, step: Step, node: nodes.Operation, item: str, unit: str, depth: int
    ) -> list[str]:
        loop, first, say = node.operands[0], step.parts[0], self.language.say
        if not isinstance(loop, nodes.Comprehension):
            names = [self._name(part, item, unit if node.name in "+-" else "", depth) for part in step.parts]
            needs = (_needs_brackets(node, part, place) for place, part in enumerate(step.parts))
            return [f"({name})" if need and name else name for name, need in zip(names, needs, strict=True)]
        items = self._name(first.parts[0] if first.node is loop else first, item, depth=depth)
        element = loop.element
        is_count = node.name == "count" or isinstance(element, nodes.Constant) or element.type.kind == "bool"
        if items and (is_count or loop.clauses[0].tests):
            items = say("{0} that count", items)
        if items and not is_count and isinstance(element, nodes.Attribute | nodes.Call):
            name = element.name if isinstance(element, nodes.Attribute) else element.function.name
            return [say("{0} over {1}", self._label(name, unit), items)]
        return [items]


def _meant(step: Step) -> Step:
    """What a step stands for, if it is another name for a fact, a name too short to show, or an `either`."""
    match step.node:
        case nodes.Either():
            return _meant(step.parts[0])
        case nodes.Name(name=name) if step.origin and (named := step.origin.parts[0]).value is step.value:
            return _meant(named) if named.path or len(name) < SHORTEST_NAME else step
    return step


def _needs_brackets(outer: nodes.Operation, operand: Step, place: int) -> bool:
    inner = _meant(operand)
    if not isinstance(inner.node, nodes.Operation) or inner.node.name not in _BINDING or _is_fixed(inner):
        return False
    return _BINDING[inner.node.name] < _BINDING.get(outer.name, 3) + bool(place)


def _is_fixed(step: Step) -> bool:
    """Whether the value comes from the policy's own figures, though the facts may choose among them."""
    if isinstance(step.node, nodes.Operation | nodes.Either):
        is_look_up = isinstance(step.node, nodes.Operation) and step.node.name == "index"
        return all(map(_is_fixed, step.parts[:1] if is_look_up else step.parts))
    return isinstance(step.node, nodes.Constant | nodes.Global)


def can_show(value: Any) -> bool:
    if type(value) is tuple:
        return all(type(item) is not tuple and can_show(item) for item in value)
    return abs(value) < 10**100 if type(value) in NUMBERS else not isinstance(value, Unknown | Stop | dict)
