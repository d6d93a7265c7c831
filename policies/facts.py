"""Reads the facts of a case, from nested records or from the flat cells of a table's row."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from math import inf
from typing import Any

from ..support.spellings import Spelled
from .cells import BLANK, UNKNOWN, Between, absence, cell_reader, name_key, refusal
from .errors import FactError
from .limits import MAX_LIST_ITEMS
from .types import ANY, Field, Type

# A reader takes a cell, its dotted path, and a list. It adds None to the list for each fact that is
# unsaid, UNKNOWN or a Between, and a FactError for each that is bad, which it reads as UNKNOWN.
Notes = list[FactError | None]
Reader = Callable[[Any, str, Notes], Any]
_FIRST_STEP = re.compile(r"\[?([^.\[\]]*)\]?\.?(.*)", re.DOTALL)
_MOST_REMEMBERED = 2000
_READY = {"bool": bool, "int": int, "float": int}  # A cell of this class needs no reading.
_A_LIST = "a list, such as [1, 2]"
_GIVEN_TWICE = "It is given twice, with different values. Keep one."
_ONE_NUMBER_OR_SEVERAL = re.compile(r"[\d.]+(?:[, ][\d.]+)+|.*\d,\d{3},\d.*")


def reader_for(type: Type, name: str = "", question: str = "") -> Reader:
    """The fact's `name` and `question` may say what unit it is in, if its type does not."""
    if type.kind == "record":
        return _container_reader(type, _record_reader(type), dict, 'a record, such as {"name": value}')
    if type.kind in ("list", "tuple"):
        return _container_reader(
            type, _list_reader(type, reader_for(type.item or ANY, name, question)), list, _A_LIST
        )
    read_cell = cell_reader(type, name, question)

    def read(cell: Any, path: str, notes: Notes) -> Any:
        try:
            value = read_cell(cell)
        except FactError as error:
            return _refused(FactError(path, error.problem), notes)
        if value is BLANK or value is UNKNOWN or value.__class__ is Between:
            notes.append(None)
        return value

    return read


def read_value(type: Type, cell: Any, path: str = "", question: str = "") -> Any:
    """Read one answer or cell as `type`. An empty one gives `BLANK`. `question` may name the unit.

    Raises:
        FactError: If it cannot be read. The message starts with `path`.
    """
    notes: Notes = []
    value = reader_for(type, re.sub(r"\.\d+$", "", path).rpartition(".")[2], question)(cell, path, notes)
    for fault in filter(None, notes):
        raise fault
    return value


def _refused(error: FactError, notes: Notes) -> Any:
    notes.append(error)
    return UNKNOWN


def _container_reader(type: Type, read_parts: Reader, usual: Any, wanted: str) -> Reader:
    def read(cell: Any, path: str, notes: Notes) -> Any:
        if cell.__class__ is usual:
            return read_parts(cell, path, notes)
        if (said := absence(cell)) is None and type.optional:
            return None
        if said is None or said is BLANK or said is UNKNOWN:
            notes.append(None)
            return said or BLANK
        parts = _from_text(cell, type.item) if isinstance(cell, str) else cell
        if isinstance(parts, Mapping) or (usual is list and isinstance(parts, list | tuple)):
            return read_parts(parts, path, notes)
        return _refused(refusal(cell, wanted, path), notes)

    return read


def _from_text(text: str, item: Type | None) -> Any:
    """JSON, or the items of a list such as `1; 2; 3`. None if it is neither."""
    if text.lstrip().startswith(("{", "[")):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return None
    if not item or item.kind in ("record", "list"):
        return None
    if isinstance(text, Spelled) and item.kind in ("int", "float", "date"):
        return [text] if text.doubt else _from_text(text.meaning, item)  # The item's reader states a doubt.
    if ";" in text:
        return text.split(";")
    # A comma before a digit may be inside a number, so 120,150 may be one item or two.
    is_unclear = item.kind in ("int", "float") and _ONE_NUMBER_OR_SEVERAL.fullmatch(text.strip())
    return None if is_unclear else re.split(r",(?!\d)", text)


def _record_reader(type: Type) -> Reader:
    fields = [(f.name, *_ready(f.type), {}, reader_for(f.type, f.name, f.question)) for f in type.fields]
    names = {field.name for field in type.fields}
    path_of = lru_cache(_MOST_REMEMBERED)(partial(fact_path, type))

    def read(cells: Mapping[Any, Any], path: str, notes: Notes) -> dict[str, Any]:
        prefix = path and f"{path}."
        if not names.issuperset(cells) and any(path_of(key) for key in cells if key not in names):
            cells = _regrouped(((path_of(key), cells[key]) for key in cells if path_of(key)), prefix, notes)
        record = {}
        for name, ready, limits, remembered, read_field in fields:
            cell = cells.get(name, BLANK)
            if cell.__class__ is ready and (limits is None or limits[0] <= cell <= limits[1]):
                record[name] = cell
            elif cell.__class__ is str and cell in remembered:
                record[name] = remembered[cell]
            elif (value := read_field(cell, prefix + name, notes)) is not BLANK:
                record[name] = value
                # Columns repeat their values, and reading a spelling takes far longer than remembering it.
                is_short_text = cell.__class__ is str and len(cell) < 50
                needs_no_note = (
                    is_short_text and value is not UNKNOWN and not isinstance(value, (dict, tuple, Between))
                )
                if needs_no_note and len(remembered) < _MOST_REMEMBERED:
                    remembered[cell] = value
        return record

    return read


def _ready(type: Type) -> tuple[Any, tuple[Any, Any] | None]:
    """The class of the cells that need no reading, and the range that they must be in, if there is one."""
    limits = (-inf if type.min is None else type.min, inf if type.max is None else type.max)
    return _READY.get(type.kind), None if limits == (-inf, inf) else limits


def _list_reader(type: Type, read_item: Reader) -> Reader:
    def read(cells: Any, path: str, notes: Notes) -> Any:
        if isinstance(cells, Mapping):  # From columns such as `bags.0.weight`.
            numbered = _regrouped(cells.items(), f"{path}.", notes)
            if not cells or not all(step.isdecimal() and len(step) < 5 for step in numbered):
                return _refused(refusal(dict(cells), _A_LIST, path), notes)
            places = {int(step): cell for step, cell in numbered.items()}
            cells = [places.get(place, BLANK) for place in range(max(places, default=-1) + 1)]
        if len(cells) > MAX_LIST_ITEMS or len(notes) > 10 * MAX_LIST_ITEMS:
            problem = f"The list is too long. Give at most {MAX_LIST_ITEMS:,} items."
        elif len(cells) < (type.min or 0) or (type.max is not None and len(cells) > type.max):
            problem = f"The list has {len(cells)}. Give {Between(type.min, type.max)}."
        else:
            return tuple([read_item(cell, f"{path}.{place}", notes) for place, cell in enumerate(cells)])
        return _refused(FactError(path, problem), notes)

    return read


def _regrouped(cells: Iterable[tuple[Any, Any]], prefix: str, notes: Notes) -> dict[str, Any]:
    """One cell for each field or item, from cells by dotted paths that hold the whole of it or a part."""
    wholes: dict[str, Any] = {}
    parts: dict[str, dict[str, Any]] = {}
    for path, cell in cells:
        name, rest = _first_step(path)
        if absence(cell) is not BLANK:
            found, key = (parts.setdefault(name, {}), rest) if rest else (wholes, name)
            if found.setdefault(key, cell) != cell:
                found[key] = _refused(FactError(f"{prefix}{path}", _GIVEN_TWICE), notes)
    for name, inside in parts.items():
        if all(cell is None for cell in inside.values()):
            continue  # A flat table has nulls in these columns when the record itself is absent.
        if name in wholes and wholes[name] is not None and absence(wholes[name]) is None:
            problem = "It is given as none, and yet parts of it are given. Keep one or the other."
            wholes[name] = _refused(FactError(f"{prefix}{name}", problem), notes)
            continue
        whole = _from_text(wholes[name], None) if isinstance(wholes.get(name), str) else wholes.get(name)
        known = dict(enumerate(whole)) if isinstance(whole, list | tuple) else whole
        known = known if isinstance(known, Mapping) else {}
        wholes[name] = {str(key): cell for key, cell in known.items()} | inside
    return wholes


def _first_step(key: Any) -> tuple[str, str]:
    """`bikes.0.price` and `bikes[0].price` as their first name and the rest."""
    step = _FIRST_STEP.match(str(key))
    assert step
    return step[1], step[2]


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


def flat_facts(facts: Any, path: str = "") -> dict[str, Any]:
    """Nested facts by their dotted paths. An empty record or list is kept as a value.

    >>> flat_facts({"bikes": [{"price": 90}], "partner": {}})
    {'bikes.0.price': 90, 'partner': {}}
    """
    if not isinstance(facts, Mapping | list | tuple) or (path and not facts):
        return {path: facts}
    parts = facts.items() if isinstance(facts, Mapping) else enumerate(facts)
    inner = (flat_facts(part, f"{path}.{name}" if path else str(name)) for name, part in parts)
    return {key: value for flat in inner for key, value in flat.items()}


def merged_facts(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested facts from several sets, each nested or by dotted paths. A later set outranks an earlier one.

    >>> merged_facts({"partner.age": 31, "age": 30}, {"partner": {}, "age": 32})
    {'partner': {'age': 31}, 'age': 32}
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        for path, value in layer.items():
            step, rest = _first_step(path)
            inner, old = {rest: value} if rest else value, merged.get(step)
            if isinstance(inner, Mapping) and not isinstance(old, list | tuple):
                merged[step] = merged_facts(old if isinstance(old, Mapping) else {}, inner)
            else:
                merged = with_fact(merged, path, value)
    return merged


def with_fact(facts: Any, path: str, value: Any) -> Any:
    """A copy of nested facts with `value` at a dotted path. `BLANK` takes the fact back.

    >>> with_fact({"age": 30}, "partner.age", 31)
    {'age': 30, 'partner': {'age': 31}}
    """
    if not path:
        return value
    step, rest = _first_step(path)
    if isinstance(facts, list | tuple) and step.isdecimal() and int(step) < len(facts):
        return [with_fact(item, rest, value) if at == int(step) else item for at, item in enumerate(facts)]
    record = facts if isinstance(facts, Mapping) else {}
    return {**record, step: with_fact(record.get(step), rest, value)}
