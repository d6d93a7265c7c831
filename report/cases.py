"""A run's cases, packed for the page. templates/cases.js reads them.

Each distinct line and text is stored once, since questions share documents and cases share code.
A record is `[new lines, new texts, case]`, where a text is a list of line numbers.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import polars as pl

from ..pages import Numbering, pack_records

# With more replies than this, the page would be slow to open.
_MOST_REPLIES = 60_000
_PROBLEM_TEXTS = ("id", "question", "scenario", "history", "document")
_REPLY_VALUES = ("answer", "correct", "status", "check", "model_answer", "credit")
_REPLY_TEXTS = ("reply", "code", "reason", "sources", "missing")
# Any other column, such as the facts that a program extracted, is shown under its name.
_USUAL_COLUMNS = {"program", "row", "group", "gold", "cot", *_PROBLEM_TEXTS, *_REPLY_VALUES, *_REPLY_TEXTS}
_KINDS = pl.Enum(["disagree", "wrong", "right", "unscored"])


def pack_cases(predictions: pl.DataFrame, programs: list[str]) -> dict[str, Any]:
    """The `pack`, and the `total` of cases. Disagreements come first, so a very large run keeps those."""
    further = [name for name in predictions.columns if name not in _USUAL_COLUMNS]
    correct, check = pl.col("correct"), pl.col("check")
    # Rows are matched by their problem, as programs may answer different samples. A repeat stays apart.
    table = predictions.with_columns(_problem=pl.struct(*_PROBLEM_TEXTS, "gold").hash(), _row=pl.row_index())
    table = table.with_columns(_repeat=pl.row_index().over("program", "_problem"))
    table = table.with_columns(_case=pl.col("_row").min().over("_problem", "_repeat"))
    # The page's address names a case by its id, or by its number if ids are missing or repeated.
    ids = table.unique("_case")["id"].fill_null("")
    key = pl.col("id" if ids.is_unique().all() and (ids != "").all() else "_case").cast(pl.String)
    # Answers that differ can all be right, as spans can, or amounts within a tolerance.
    disagree = correct.any() | (pl.col("answer").filter(correct.is_not_null()).n_unique() > 1)
    kind = pl.when(correct.count() == 0).then(pl.lit("unscored")).when(correct.all()).then(pl.lit("right"))
    kind = kind.when(disagree).then(pl.lit("disagree")).otherwise(pl.lit("wrong"))
    table = table.with_columns(
        _key=key,
        _kind=kind.over("_case").cast(_KINDS),
        # A check that could not judge has no grounds to cite.
        sources=pl.when(check.ne_missing("undecided")).then("sources"),
        # A user's module may give its reasoning, but no raw reply.
        reply=pl.coalesce("reply", "cot"),
    ).sort("_kind", ~correct.any().over("_case"), "_case", maintain_order=True)
    return {"pack": pack_records(_records(table, programs, further)), "total": len(ids)}


def _records(table: pl.DataFrame, programs: list[str], further: list[str]) -> Iterator[object]:
    texts, lines, count = Numbering(), Numbering(), 0
    texts[""]  # The page takes text 0 for the empty one.
    for _, group in groupby(table.iter_rows(named=True), key=lambda row: row["_case"]):
        rows = list(group)
        replies = [
            [
                programs.index(row["program"]),
                *(row[name] for name in _REPLY_VALUES),
                *(texts[_as_text(row[name])] for name in _REPLY_TEXTS),
                [
                    (name.replace("_", " ").capitalize(), texts[_as_text(value)], isinstance(value, list))
                    for name in further
                    if (value := row[name])
                ],
            ]
            for row in rows
        ]
        problem = [texts[_as_text(rows[0][name])] for name in _PROBLEM_TEXTS]
        case = [rows[0]["_kind"], rows[0]["_key"], rows[0]["gold"], *problem, replies]
        new_texts = [[lines[line] for line in text.strip("\n").splitlines()] for text in texts.take_new()]
        yield [lines.take_new(), new_texts, case]
        if (count := count + len(rows)) >= _MOST_REPLIES:
            return


def _as_text(value: Any) -> str:
    """A list has one item on each line. A list of records is a table, whose cells are parted by tabs."""
    if not (value and isinstance(value, list)):
        return str(value or "")
    rows = [value[0], *map(dict.values, value)] if isinstance(value[0], dict) else zip(value)
    return "\n".join("\t".join(" ".join((cell or "–").split()) for cell in row) for row in rows)
