"""One program's answer to one problem: a row of `predictions.parquet`."""

from collections.abc import Iterable

import polars as pl

from ._record import Record


class QuotedFact(Record):
    """A fact that was read from the scenario, and the words there that state it."""

    fact: str
    value: str | None = None
    quotation: str | None = None


class Case(Record):
    """A problem, and what one program made of it. Answers are written as a reply would give them.

    Whatever else the module returned is kept as text, in `model_extra` and in a column of its own.

    Attributes:
        row: The problem's place in its sample.
        group: Equal for problems about the same rules. Intervals resample whole groups.
        model_answer: The answer before a check, where there was one.
        correct: None where there was no reply to score.
        credit: From 0 to 1, where the metric is a mean over problems.
        sources: The sentences of the rules that decided the answer.
        missing: The facts that would be needed to decide it, and `follow_up` a question that asks for one.
        decided_by: What gave the answer, where a program has more than one way to reach it.
    """

    program: str
    row: int
    id: str = ""
    group: str | None = None
    document: str = ""
    scenario: str = ""
    history: str = ""
    question: str = ""
    gold: str | None = None
    answer: str | None = None
    model_answer: str | None = None
    correct: bool | None = None
    credit: float | None = None
    status: str = "ok"
    cot: str | None = None
    reply: str | None = None
    code: str | None = None
    check: str | None = None
    reason: str | None = None
    sources: list[str] | None = None
    missing: list[str] | None = None
    facts: list[QuotedFact] | None = None
    follow_up: str | None = None
    decided_by: str | None = None


_SCHEMA = pl.Schema(
    dict.fromkeys(Case.model_fields, pl.String)
    | {
        "row": pl.Int64,
        "correct": pl.Boolean,
        "credit": pl.Float64,
        "sources": pl.List(pl.String),
        "missing": pl.List(pl.String),
        "facts": pl.List(pl.Struct(dict.fromkeys(QuotedFact.model_fields, pl.String))),
    }
)


def case_table(cases: Iterable[Case]) -> pl.DataFrame:
    rows = [case.model_dump() for case in cases]
    further = {name: pl.String for row in rows for name in row if name not in _SCHEMA}
    return pl.DataFrame(rows, schema={**_SCHEMA, **further})


def with_every_column(table: pl.DataFrame) -> pl.DataFrame:
    """Columns that an earlier version did not write are null."""
    lacking = {name: pl.lit(None, kind) for name, kind in _SCHEMA.items() if name not in table.columns}
    return table.with_columns(**lacking)
