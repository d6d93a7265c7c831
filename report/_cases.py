"""A run's cases, packed for the page. `templates/cases.js` unpacks them.

Each distinct line and text is stored once, since questions share documents and programs share code.
The pack is gzipped JSON Lines, each `[new lines, new texts, case]`; a text is a list of line numbers.
"""

import base64
import gzip
import io
import json
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

# The first keeps the page small enough to mail, and the others keep it quick to open.
_MOST_PACKED_BYTES = 6_000_000
_MOST_UNPACKED_BYTES = 24_000_000
_MOST_REPLIES = 60_000
_PROBLEM_TEXTS = ("id", "question", "scenario", "history", "document")
_REPLY_TEXTS = ("reply", "code", "reason", "sources", "missing")
_REPLY_VALUES = ("answer", "correct", "status", "check", "model_answer")
_KINDS = pl.Enum(["disagree", "wrong", "right", "unscored"])


@dataclass(frozen=True)
class Cases:
    pack: str
    programs: list[str]
    shown: int
    total: int


def pack_cases(path: Path) -> Cases | None:
    """Disagreements come first, so it is the agreed cases that a very large run leaves out."""
    table = pl.read_parquet(path.read_bytes())
    if table.is_empty():
        return None
    programs = table["program"].unique(maintain_order=True).to_list()
    table = _number_cases(table)
    texts, packed = _Texts(), io.BytesIO()
    shown = replies = 0
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as pack:
        for _, group in groupby(_in_order(table).iter_rows(named=True), key=lambda row: row["case"]):
            rows = list(group)
            case = _case(rows, programs, texts)
            line = json.dumps([*texts.take_new(), case], ensure_ascii=False, separators=(",", ":"))
            pack.write(f"{line}\n".encode())
            shown, replies = shown + 1, replies + len(rows)
            if (
                packed.tell() > _MOST_PACKED_BYTES
                or pack.tell() > _MOST_UNPACKED_BYTES
                or replies >= _MOST_REPLIES
            ):
                break
    return Cases(base64.b64encode(packed.getvalue()).decode(), programs, shown, table["case"].n_unique())


def _number_cases(table: pl.DataFrame) -> pl.DataFrame:
    """`row` cannot join programs that answered different samples. A repeated problem stays two cases."""
    place = pl.int_range(pl.len())
    return (
        table.with_columns(problem=pl.struct(*_PROBLEM_TEXTS, "gold").hash(), place=place)
        .with_columns(repeat=place.over("program", "problem"))
        .with_columns(case=pl.col("place").min().over("problem", "repeat"))
    )


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    correct = pl.col("correct")
    # Spans can be worded differently and all be right.
    kind = (
        pl.when(correct.count() == 0)
        .then(pl.lit("unscored"))
        .when(correct.all())
        .then(pl.lit("right"))
        .when(pl.col("answer").filter(correct.is_not_null()).n_unique() > 1)
        .then(pl.lit("disagree"))
        .otherwise(pl.lit("wrong"))
    )
    kinds = table.group_by("case").agg(kind=kind.cast(_KINDS), none_right=~correct.any())
    joined = table.join(kinds, on="case", maintain_order="left")
    return joined.sort("kind", "none_right", "case", maintain_order=True)


def _case(rows: list[dict[str, Any]], programs: list[str], texts: "_Texts") -> list[Any]:
    first = rows[0]
    replies = [
        [
            programs.index(row["program"]),
            *(row[name] for name in _REPLY_VALUES),
            *(texts.number(row[name]) for name in _REPLY_TEXTS),
        ]
        for row in rows
    ]
    return [first["kind"], first["gold"], *(texts.number(first[name]) for name in _PROBLEM_TEXTS), replies]


class _Texts:
    """Numbers texts and their lines in the order met. Text 0 is the empty one."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}
        self._texts: dict[str, int] = {"": 0}
        self._new: tuple[list[str], list[list[int]]] = ([], [])

    def number(self, value: str | list[str] | None) -> int:
        text = "\n".join(value) if isinstance(value, list) else value or ""
        if text not in self._texts:
            self._texts[text] = len(self._texts)
            self._new[1].append([self._line_number(line) for line in text.strip("\n").splitlines()])
        return self._texts[text]

    def take_new(self) -> tuple[list[str], list[list[int]]]:
        new, self._new = self._new, ([], [])
        return new

    def _line_number(self, line: str) -> int:
        if line not in self._lines:
            self._lines[line] = len(self._lines)
            self._new[0].append(line)
        return self._lines[line]
