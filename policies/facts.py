"""Reads the facts of a case, from nested records or from the flat cells of a table's row."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from math import ceil, floor
from typing import Any

from ..support.spellings import Spelled
from .cells import (
    BLANK,
    LARGEST_NUMBER,
    UNKNOWN,
    Between,
    cell_reader,
    is_blank,
    name_key,
    refusal,
    says_none,
    says_unknown,
)
from .errors import FactError
from .limits import MAX_LIST_ITEMS
from .types import Field, Type

# A reader takes a cell, its dotted path, and a list. It adds None to the list for each fact that is
# unsaid, UNKNOWN or a Between, and a FactError for each that is bad, which it reads as UNKNOWN.
Notes = list[FactError | None]
Reader = Callable[[Any, str, Notes], Any]
_FIRST_STEP = re.compile(r"\[?([^.\[\]]*)\]?\.?(.*)", re.DOTALL)
_MOST_REMEMBERED = 2000
_READY = {"bool": bool, "int": int, "float": int}  # A cell of this class needs no reading.
_ONE_NUMBER_OR_SEVERAL = re.compile(r"[\d.]+(?:[, ][\d.]+)+|.*\d,\d{3},\d.*")


def reader_for(type: Type, name: str = "", question: str = "") -> Reader:
    """The fact's `name` and `question` may say what unit it is in, if its type does not."""
    if type.kind == "record":
        return _container_reader(type, _record_reader(type), "{", 'a record, such as {"name": value}')
    if type.kind in ("list", "tuple"):
        return _container_reader(type, _list_reader(type, name, question), "[", "a list, such as [1, 2]")
    read_cell = cell_reader(type if type.kind != "dict" else Type("any"), name, question)
    ready, limits = _ready(type)

    def read(cell: Any, path: str, notes: Notes) -> Any:
        if cell.__class__ is ready and (limits is None or limits[0] <= cell <= limits[1]):
            return cell
        try:
            value = read_cell(cell)
        except FactError as error:
            notes.append(FactError(path, error.problem))
            return UNKNOWN
        if value is BLANK or value is UNKNOWN or value.__class__ is Between:
            notes.append(None)
        return value

    return read


def _ready(type: Type) -> tuple[Any, tuple[int, int] | None]:
    """The class of the cells that need no reading, and the range that they must be in, if there is one."""
    if type.kind not in _READY or (type.min is None and type.max is None):
        return _READY.get(type.kind), None
    least, most = (
        -LARGEST_NUMBER if type.min is None else type.min,
        LARGEST_NUMBER if type.max is None else type.max,
    )
    return int, (ceil(least), floor(most))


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


def _container_reader(type: Type, read_parts: Reader, bracket: str, wanted: str) -> Reader:
    ready = dict if type.kind == "record" else list

    def read(cell: Any, path: str, notes: Notes) -> Any:
        if cell.__class__ is ready:
            return read_parts(cell, path, notes)
        if says_none(cell) and type.optional:
            return None
        if says_none(cell) or is_blank(cell) or says_unknown(cell):
            notes.append(None)
            return UNKNOWN if says_unknown(cell) else BLANK
        parts = _from_text(cell, bracket, type) if isinstance(cell, str) else cell
        if isinstance(parts, Mapping) or (ready is list and isinstance(parts, list | tuple)):
            return read_parts(parts, path, notes)
        notes.append(refusal(cell, wanted, path))
        return UNKNOWN

    return read


def _from_text(text: str, bracket: str, type: Type) -> Any:
    if text.lstrip().startswith(bracket):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return None
    if type.item and type.item.kind not in ("record", "list"):
        if isinstance(text, Spelled) and type.item.kind in ("int", "float", "date"):
            if text.doubt:
                return [text]  # The item's reader says why.
            text = text.meaning
        if ";" in text:
            return text.split(";")
        # A comma before a digit may be inside a number, so 120,150 may be one item or two.
        is_unclear = type.item.kind in ("int", "float") and _ONE_NUMBER_OR_SEVERAL.fullmatch(text.strip())
        return None if is_unclear else re.split(r",(?!\d)", text)
    return None


def _record_reader(type: Type) -> Reader:
    fields = [(f.name, *_ready(f.type), {}, reader_for(f.type, f.name, f.question)) for f in type.fields]
    names = {field.name for field in type.fields}

    @lru_cache(maxsize=64)
    def respelt(keys: tuple[Any, ...]) -> list[tuple[Any, str, str]] | None:
        """Each key with its field and the rest of its path, or None if all keys can be used as they are."""
        found = [(key, *place) for key in keys if (place := place_of(type, key))]
        return None if all(key in names for key, _, _ in found) else found

    def read(cells: Mapping[Any, Any], path: str, notes: Notes) -> dict[str, Any]:
        prefix = path and f"{path}."
        if not names.issuperset(cells) and (places := respelt(tuple(cells)[:MAX_LIST_ITEMS])):
            cells = _regrouped(((name, rest, cells[key]) for key, name, rest in places), prefix, notes)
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
                needs_no_note = value is not UNKNOWN and not isinstance(value, (dict, tuple, Between))
                if is_short_text and needs_no_note and len(remembered) < _MOST_REMEMBERED:
                    remembered[cell] = value
        return record

    return read


def _list_reader(type: Type, name: str, question: str) -> Reader:
    read_item = reader_for(type.item or Type("any"), name, question)

    def read(cells: Any, path: str, notes: Notes) -> Any:
        if isinstance(cells, Mapping):
            steps = [(*_first_step(key), cell) for key, cell in cells.items()]
            if not steps or not all(step.isdecimal() and len(step) < 5 for step, _, _ in steps):
                notes.append(refusal(dict(cells), "a list, such as [1, 2]", path))
                return UNKNOWN
            numbered = _regrouped(((int(step), rest, cell) for step, rest, cell in steps), f"{path}.", notes)
            cells = [numbered.get(place, BLANK) for place in range(max(numbered, default=-1) + 1)]
        if len(cells) > MAX_LIST_ITEMS or len(notes) > 10 * MAX_LIST_ITEMS:
            notes.append(FactError(path, f"The list is too long. Give at most {MAX_LIST_ITEMS:,} items."))
            return UNKNOWN
        if len(cells) < (type.min or 0) or (type.max is not None and len(cells) > type.max):
            notes.append(FactError(path, f"The list has {len(cells)}. Give {Between(type.min, type.max)}."))
            return UNKNOWN
        return tuple([read_item(cell, f"{path}.{place}", notes) for place, cell in enumerate(cells)])

    return read


def _first_step(key: Any) -> tuple[str, str]:
    """`bikes.0.price` and `bikes[0].price` as their first name and the rest."""
    step = _FIRST_STEP.match(str(key))
    assert step
    return step[1], step[2]


def _field_named(type: Type, name: str) -> Field | None:
    return type.field(name) or next((f for f in type.fields if name_key(f.name) == name_key(name)), None)


def place_of(type: Type, key: Any) -> tuple[str, str] | None:
    """The field of a record that a key belongs to, and the rest of the key's path."""
    step, rest = _first_step(key)
    field = _field_named(type, step)
    if field and (not rest or field_at(type, str(key))):
        return field.name, rest
    return (field.name, "") if (field := _field_named(type, str(key))) else None


def fact_path(type: Type, key: Any) -> str:
    """The dotted path that a key or a title names, spelt as the policy spells it, or else an empty text."""
    if not (place := place_of(type, key)):
        return ""
    path, rest = place
    while rest:
        step, rest = _first_step(rest)
        field = field_at(type, f"{path}.{step}")
        path += f".{field.name if field and not step.isdecimal() else step}"
    return path


def fact_paths(type: Type, prefix: str = "") -> Iterator[str]:
    """The path of each field of a record, and of the records within it."""
    for field in type.fields:
        yield prefix + field.name
        yield from fact_paths(field.type, f"{prefix}{field.name}.")


def field_at(type: Type, path: str) -> Field | None:
    """The field that a dotted path names. An item of a list has the list's question."""
    field = None
    while path:
        step, path = _first_step(path)
        if type.item and field and (step.isdecimal() or step == "*"):
            field = Field(field.name, type.item, field.question, field.line)
        elif not (field := _field_named(type, step)):
            return None
        type = field.type
    return field


def _regrouped(cells: Iterable[tuple[Any, str, Any]], prefix: str, notes: Notes) -> dict[Any, Any]:
    """One cell for each field or item, from cells that hold the whole of it or a part."""
    wholes: dict[Any, Any] = {}
    parts: dict[Any, dict[str, Any]] = {}
    for name, rest, cell in cells:
        if is_blank(cell):
            continue
        if rest:
            parts.setdefault(name, {})[rest] = cell
        elif wholes.setdefault(name, cell) != cell:
            notes.append(FactError(f"{prefix}{name}", "It is given twice, with different values. Keep one."))
            wholes[name] = UNKNOWN
    for name, inside in parts.items():
        if all(cell is None for cell in inside.values()):
            continue  # A flat table has nulls in these columns when the record itself is absent.
        whole = wholes.get(name)
        if isinstance(whole, str):
            whole = _from_text(whole, whole.lstrip()[:1], Type("any"))
        known = dict(enumerate(whole)) if isinstance(whole, list | tuple) else whole
        wholes[name] = (
            {**{str(key): cell for key, cell in known.items()}, **inside}
            if isinstance(known, Mapping)
            else inside
        )
    return wholes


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
