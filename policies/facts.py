"""Reads the facts of a case, from nested records or from the flat cells of a table's row."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from math import inf
from typing import Any

from ..support.spellings import Spelled, meaning_of
from .cells import BLANK, UNKNOWN, Between, CellReader, FactError, Notes, absence, name_key, refusal, refused
from .types import ANY, Field, Type

Reader = Callable[[Any, str, Notes], Any]  # It takes a cell and its dotted path.

_FIRST_STEP = re.compile(r"\[?([^.\[\]]*)\]?\.?(.*)", re.DOTALL)
_READY = {"bool": bool, "int": int, "float": int}  # A cell of this class needs no reading.
MAX_LIST_ITEMS, _MOST_REMEMBERED = 10_000, 2000
_A_LIST = "a list, such as [1, 2]"
_ONE_NUMBER_OR_SEVERAL = re.compile(r"[\d.]+(?:[, ][\d.]+)+|.*\d,\d{3},\d.*")


def reader_for(type: Type, name: str = "", question: str = "") -> Reader:
    """The fact's `name` and `question` may say what unit it is in, if its type does not."""
    kind = _PartsReader if type.kind in ("record", "list", "tuple") else CellReader
    return kind(type, name, question).read


def read_value(type: Type, cell: Any, path: str = "", question: str = "") -> Any:
    """Read one answer or cell as `type`. An empty one gives `BLANK`. `question` may name the unit.

    Raises:
        FactError: If it cannot be read. The message starts with `path`.
    """
    notes: Notes = []
    value = reader_for(type, re.sub(r"\.\d+$", "", path).rpartition(".")[2], question)(cell, path, notes)
    if fault := next(filter(None, notes), None):
        raise fault
    return value


class _PartsReader:
    """Reads a record or a list."""

    def __init__(self, type: Type, name: str, question: str) -> None:
        self._type, self._is_record = type, type.kind == "record"
        self._read_item = reader_for(type.item or ANY, name, question)
        self._fields = [
            (field.name, *_ready(field.type), {}, reader_for(field.type, field.name, field.question))
            for field in type.fields
        ]
        self._names = {field.name for field in type.fields}
        self._path_of = lru_cache(_MOST_REMEMBERED)(partial(fact_path, type))

    def read(self, cell: Any, path: str, notes: Notes) -> Any:
        parts = cell
        if cell.__class__ is not (dict if self._is_record else list):
            if (said := absence(cell)) is None and self._type.optional:
                return None
            if said is None or said is BLANK or said is UNKNOWN:
                notes.append(None)
                return said or BLANK
            parts = _from_text(cell, self._type.item) if isinstance(cell, str) else cell
            if not isinstance(parts, Mapping if self._is_record else Mapping | list | tuple):
                wanted = 'a record, such as {"name": value}' if self._is_record else _A_LIST
                return refused(refusal(cell, wanted, path), notes)
        return self._record(parts, path, notes) if self._is_record else self._list(parts, path, notes)

    def _record(self, cells: Any, path: str, notes: Notes) -> dict[str, Any]:
        prefix, record, path_of = path and f"{path}.", {}, self._path_of
        if not self._names.issuperset(cells) and any(map(path_of, cells.keys() - self._names)):
            cells = _regrouped(((path_of(key), cells[key]) for key in cells if path_of(key)), prefix, notes)
        for name, ready, limits, remembered, read in self._fields:
            cell = cells.get(name, BLANK)
            if cell.__class__ is ready and (limits is None or limits[0] <= cell <= limits[1]):
                record[name] = cell
            elif cell.__class__ is str and cell in remembered:
                record[name] = remembered[cell]
            elif (value := read(cell, prefix + name, notes)) is not BLANK:
                record[name] = value
                # Columns repeat their values, and reading a spelling takes far longer than remembering it.
                may_keep = cell.__class__ is str and len(cell) < 50 and len(remembered) < _MOST_REMEMBERED
                if may_keep and value is not UNKNOWN and not isinstance(value, (dict, tuple, Between)):
                    remembered[cell] = value
        return record

    def _list(self, cells: Any, path: str, notes: Notes) -> Any:
        if not isinstance(cells, (list, tuple)):  # From columns such as `bags.0.weight`.
            numbered = _regrouped(cells.items(), f"{path}.", notes)
            if not cells or not all(step.isdecimal() and len(step) < 5 for step in numbered):
                return refused(refusal(dict(cells), _A_LIST, path), notes)
            places = {int(step): cell for step, cell in numbered.items()}
            cells = [places.get(place, BLANK) for place in range(max(places, default=-1) + 1)]
        least, most = self._type.min, self._type.max
        if len(cells) > MAX_LIST_ITEMS or len(notes) > 10 * MAX_LIST_ITEMS:
            problem = f"The list is too long. Give at most {MAX_LIST_ITEMS:,} items."
        elif len(cells) < (least or 0) or (most is not None and len(cells) > most):
            problem = f"The list has {len(cells)}. Give {Between(least, most)}."
        else:
            return tuple([self._read_item(cell, f"{path}.{at}", notes) for at, cell in enumerate(cells)])
        return refused(FactError(path, problem), notes)


def _ready(type: Type) -> tuple[Any, tuple[Any, Any] | None]:
    """The class of the cells that need no reading, and the range that they must be in, if there is one."""
    limits = (-inf if type.min is None else type.min, inf if type.max is None else type.max)
    return _READY.get(type.kind), None if limits == (-inf, inf) else limits


def _from_text(text: str, item: Type | None) -> Any:
    """JSON, or the items of a list such as `1; 2; 3`. None if it is neither."""
    if text.lstrip().startswith(("{", "[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return None
    if not item or item.kind in ("record", "list"):
        return None
    if item.kind in ("int", "float", "date"):
        if isinstance(text, Spelled) and text.doubt:
            return [text]  # The item's reader states the doubt.
        text = meaning_of(text)
    if ";" in text:
        return text.split(";")
    # A comma before a digit may be inside a number, so 120,150 may be one item or two.
    is_unclear = item.kind in ("int", "float") and _ONE_NUMBER_OR_SEVERAL.fullmatch(text.strip())
    return None if is_unclear else re.split(r",(?!\d)", text)


def _regrouped(cells: Iterable[tuple[Any, Any]], prefix: str, notes: Notes) -> dict[str, Any]:
    """One cell for each field or item, from cells by dotted paths that hold the whole of it or a part."""
    wholes, parts = dict[str, Any](), dict[str, dict[str, Any]]()
    for path, cell in cells:
        name, rest = _first_step(path)
        if absence(cell) is not BLANK:
            found, key = (parts.setdefault(name, {}), rest) if rest else (wholes, name)
            if found.setdefault(key, cell) != cell:
                problem = "It is given twice, with different values. Keep one."
                found[key] = refused(FactError(f"{prefix}{path}", problem), notes)
    for name, inside in parts.items():
        if all(cell is None for cell in inside.values()):
            continue  # A flat table has nulls in these columns when the record itself is absent.
        if isinstance(whole := wholes.get(name), str) and absence(whole) is None:
            problem = "It is given as none, and yet parts of it are given. Keep one or the other."
            wholes[name] = refused(FactError(f"{prefix}{name}", problem), notes)
        else:
            whole = _from_text(whole, None) if isinstance(whole, str) else whole
            wholes[name] = {str(key): cell for key, cell in _parts_of(whole)} | inside
    return wholes


def _parts_of(value: Any) -> Collection[tuple[Any, Any]]:
    """The fields of a record, or the items of a list by their places. Anything else has none."""
    if isinstance(value, Mapping):
        return value.items()
    return list(enumerate(value)) if isinstance(value, list | tuple) else ()


def _first_step(key: Any) -> tuple[str, str]:
    """`bikes.0.price` and `bikes[0].price` as their first name and the rest."""
    return _FIRST_STEP.findall(str(key))[0]


def _field_named(type: Type, name: str) -> Field | None:
    return type.field(name) or next((f for f in type.fields if name_key(f.name) == name_key(name)), None)


def _locate(record: Type, key: Any) -> tuple[str, Field | None]:
    steps, field, type, rest = [], None, record, str(key)
    while rest:
        step, rest = _first_step(rest)
        if type.item and field and (step.isdecimal() or step == "*"):
            field = Field(field.name, type.item, field.question, field.line)
        elif field := _field_named(type, step):
            step = field.name
        else:
            field = _field_named(record, str(key))  # A title may have a full stop in it.
            return field.name if field else "", field
        steps.append(step)
        type = field.type
    return ".".join(steps), field


def fact_path(type: Type, key: Any) -> str:
    """The dotted path that a key or a title names, spelt as the policy spells it, or else an empty text."""
    return _locate(type, key)[0]


def field_at(type: Type, path: str) -> Field | None:
    """The field that a dotted path names. An item of a list has the list's question."""
    return _locate(type, path)[1]


def fact_paths(type: Type, prefix: str = "") -> Iterator[str]:
    """The path of each field of a record, and of the records within it."""
    for field in type.fields:
        yield prefix + field.name
        yield from fact_paths(field.type, f"{prefix}{field.name}.")


def walk_facts(facts: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each record, list and value within nested facts, with its dotted path."""
    for name, part in _parts_of(facts):
        yield f"{prefix}{name}", part
        yield from walk_facts(part, f"{prefix}{name}.")


def flat_facts(facts: Any) -> dict[str, Any]:
    """Nested facts by their dotted paths. An empty record or list is kept as a value.

    >>> flat_facts({"bikes": [{"price": 90}], "partner": {}})
    {'bikes.0.price': 90, 'partner': {}}
    """
    return {path: part for path, part in walk_facts(facts) if not _parts_of(part)}


def merged_facts(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested facts from several sets, each nested or by dotted paths. A later set outranks an earlier one.

    >>> merged_facts({"partner.age": 31, "age": 30}, {"partner": {}, "age": 32})
    {'partner': {'age': 31}, 'age': 32}
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        for path, value in layer.items():
            merged = with_fact(merged, path, value)
    return merged


def with_fact(facts: Any, path: str, value: Any) -> Any:
    """A copy of nested facts with `value` at a dotted path. `BLANK` takes the fact back. Records are merged.

    >>> with_fact({"age": 30}, "partner.age", 31)
    {'age': 30, 'partner': {'age': 31}}
    """
    record, (step, rest) = facts if isinstance(facts, Mapping) else {}, _first_step(path)
    if not path:
        return merged_facts(record, value) if isinstance(value, Mapping) else value
    if isinstance(facts, list | tuple) and step.isdecimal() and int(step) < len(facts):
        return [with_fact(item, rest, value) if at == int(step) else item for at, item in enumerate(facts)]
    return {**record, step: with_fact(record.get(step), rest, value)}
