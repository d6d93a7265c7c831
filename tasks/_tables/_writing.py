"""Write a table whole or not at all, with no cell that a spreadsheet would run as a formula."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...support import InputError, replacing, require_writable

if TYPE_CHECKING:
    import polars as pl

_FORMULA_START = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_EXACT_INTEGER = 10**15


def write_table(frame: "pl.DataFrame", path: str | Path) -> None:
    """Write `frame` in the format that the suffix names.

    In CSV and TSV, text that starts like a formula gets a leading apostrophe. In Excel it is stored as
    text, unchanged.
    """
    from polars.exceptions import PolarsError

    path = Path(path).expanduser()
    check_table_path(path, frame)
    try:
        with replacing(path) as scratch:
            _WRITERS[path.suffix.lower()](frame, scratch)
    except PolarsError as error:
        raise InputError(f"Cannot write {path} ({error}). Write .jsonl instead.") from error
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error}. Close it if it is open, or choose another."
        ) from error


def check_table_path(path: str | Path, frame: "pl.DataFrame | None" = None) -> None:
    """Refuse, before any work is done, a path that `write_table` could not write `frame` to."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell which format to write {path} in. End it with {', '.join(_WRITERS)}.")
    require_writable(path)
    if frame is None or path.suffix.lower() != ".xlsx":
        return
    for number, row in enumerate(frame.iter_rows(), 2):
        for title, value in zip(frame.columns, row, strict=True):
            if value is not None and len(_as_text(value)) > _EXCEL_CELL_CHARACTERS:
                raise InputError(
                    f"{path}, row {number}, column {title!r}: an Excel cell holds at most "
                    f"{_EXCEL_CELL_CHARACTERS:,} characters. Write .csv or .parquet instead."
                )


def _as_text(value: Any) -> str:
    return (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    )


def _defused(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = _as_text(value)
    return f"'{text}" if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _write_delimited(frame: "pl.DataFrame", path: Path, *, delimiter: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # Quoting all text keeps "a;=1" in one cell for a spreadsheet that expects another separator.
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_defused, frame.columns))
        writer.writerows(map(_defused, row) for row in frame.iter_rows())


def _write_workbook(frame: "pl.DataFrame", path: Path) -> None:
    # polars' own writer goes through xlsxwriter's guessing, which makes "{=1}" a formula under any setting.
    from xlsxwriter import Workbook

    with path.open("wb") as file, Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for index, row in enumerate([frame.columns, *frame.iter_rows()]):
            for position, value in enumerate(row):
                if _is_excel_value(value):
                    sheet.write(index, position, value)
                else:
                    sheet.write_string(index, position, _as_text(value))


def _is_excel_value(value: Any) -> bool:
    """Whether Excel has a type, other than text, that holds this exactly."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < _EXCEL_EXACT_INTEGER
    return value is None or (isinstance(value, date) and not isinstance(value, datetime))


def _json_records(frame: "pl.DataFrame") -> Iterator[str]:
    # polars' own JSON writers panic on a column of bytes.
    return map(_as_text, frame.fill_nan(None).iter_rows(named=True))


def _write_json(frame: "pl.DataFrame", path: Path) -> None:
    path.write_text("[\n" + ",\n".join(_json_records(frame)) + "\n]\n", encoding="utf-8")


def _write_json_lines(frame: "pl.DataFrame", path: Path) -> None:
    path.write_text("".join(f"{record}\n" for record in _json_records(frame)), encoding="utf-8")


_WRITERS: dict[str, Callable[["pl.DataFrame", Path], None]] = {
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".xlsx": _write_workbook,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": lambda frame, path: frame.write_parquet(path),
}
