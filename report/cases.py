"""A run's cases, packed for the page. templates/cases.js reads them.

Each distinct line and text is stored once, since questions share documents and cases share code.
A record is `[new lines, new texts, case]`, where a text is a list of line numbers.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl

from ..pages import Pack, pack_records

# With more replies than this, the page would be slow to open.
_MOST_REPLIES = 60_000
_PROBLEM_TEXTS = ("id", "question", "scenario", "history", "document")
_REPLY_VALUES = ("answer", "correct", "status", "check", "model_answer", "credit")
_REPLY_TEXTS = ("reply", "code", "reason", "sources", "missing")
# Any other column, such as the facts that a program extracted, is shown under its name.
_USUAL_COLUMNS = {"program", "row", "group", "gold", "cot", *_PROBLEM_TEXTS, *_REPLY_VALUES, *_REPLY_TEXTS}
_KINDS = pl.Enum(["disagree", "wrong", "right", "unscored"])


class PackedCases(NamedTuple):
    pack: Pack
    programs: list[str]
    total: int


def pack_cases(predictions: pl.DataFrame) -> PackedCases | None:
    """Disagreements come first, so it is the agreed cases that a very large run leaves out."""
    if predictions.is_empty():
        return None
    programs = predictions["program"].unique(maintain_order=True).to_list()
    further = [name for name in predictions.columns if name not in _USUAL_COLUMNS]
    table = _in_order(_with_keys(_with_case_numbers(_as_shown(predictions))))
    return PackedCases(pack_records(_records(table, programs, further)), programs, table["_case"].n_unique())


def _as_shown(table: pl.DataFrame) -> pl.DataFrame:
    """Blank the reasons and sources that would mislead, and show reasoning where there is no reply."""
    check = pl.col("check")
    # Version 0.1 stored this as its reason for changing some answers.
    contradicts = (check == "changed") & pl.col("reason").str.ends_with("the check cannot judge.")
    return table.with_columns(
        reason=pl.when(~contradicts.fill_null(False)).then("reason"),
        # A check that could not judge has no grounds to cite.
        sources=pl.when(check.ne_missing("undecided")).then("sources"),
        # A user's module may give its reasoning, but no raw reply.
        reply=pl.coalesce("reply", "cot"),
    )


def _with_case_numbers(table: pl.DataFrame) -> pl.DataFrame:
    """Rows are matched by their problem, as programs may answer different samples. A repeat stays apart."""
    place = pl.int_range(pl.len())
    return (
        table.with_columns(_problem=pl.struct(*_PROBLEM_TEXTS, "gold").hash(), _place=place)
        .with_columns(_repeat=place.over("program", "_problem"))
        .with_columns(_case=pl.col("_place").min().over("_problem", "_repeat"))
    )


def _with_keys(table: pl.DataFrame) -> pl.DataFrame:
    """The page's address names a case by its id, or by its number if ids are missing or repeated."""
    ids = table.unique("_case")["id"].fill_null("")
    by_id = ids.is_unique().all() and (ids != "").all()
    return table.with_columns(_key=pl.col("id" if by_id else "_case").cast(pl.String))


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    correct = pl.col("correct")
    # Answers that differ can all be right, as spans can, or amounts within a tolerance.
    kind = (
        pl.when(correct.count() == 0)
        .then(pl.lit("unscored"))
        .when(correct.all())
        .then(pl.lit("right"))
        .when(correct.any() | (pl.col("answer").filter(correct.is_not_null()).n_unique() > 1))
        .then(pl.lit("disagree"))
        .otherwise(pl.lit("wrong"))
    )
    kinds = table.group_by("_case").agg(_kind=kind.cast(_KINDS), _none_right=~correct.any())
    joined = table.join(kinds, on="_case", maintain_order="left")
    return joined.sort("_kind", "_none_right", "_case", maintain_order=True)


def _records(table: pl.DataFrame, programs: list[str], further: Sequence[str]) -> Iterator[object]:
    texts, count = _Texts(), 0
    for _, group in groupby(table.iter_rows(named=True), key=lambda row: row["_case"]):
        rows = list(group)
        replies = [
            [
                programs.index(row["program"]),
                *(row[name] for name in _REPLY_VALUES),
                *(texts.number(row[name]) for name in _REPLY_TEXTS),
                [_output(name, row[name], texts) for name in further if row[name] is not None],
            ]
            for row in rows
        ]
        first = rows[0]
        problem = [texts.number(first[name]) for name in _PROBLEM_TEXTS]
        yield [*texts.take_new(), [first["_kind"], first["_key"], first["gold"], *problem, replies]]
        count += len(rows)
        if count >= _MOST_REPLIES:
            return


def _output(name: str, value: object, texts: "_Texts") -> tuple[str, int, str]:
    """A further output as its title, its text and its form. A table's cells are parted by tabs."""
    title = name.replace("_", " ").capitalize()
    if not isinstance(value, list):
        return title, texts.number(str(value)), "text"
    rows = [list(record) for record in value[:1]] + [record.values() for record in value]
    return title, texts.number(["\t".join(map(_cell, row)) for row in rows]), "table"


def _cell(value: object) -> str:
    return "–" if value is None else " ".join(str(value).split())


class _Texts:
    """Numbers texts and their lines in the order met. Text 0 is the empty one."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}
        self._texts: dict[str, int] = {"": 0}
        self._new: tuple[list[str], list[list[int]]] = ([], [])

    def number(self, value: str | list[str] | None) -> int:
        """A list is stored with one item on each line."""
        text = "\n".join(v.replace("\n", " ") for v in value) if isinstance(value, list) else value or ""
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
