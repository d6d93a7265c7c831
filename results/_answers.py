"""Score a run's stored answers again: against another run's, or as they were before the check."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from ..metrics import paired_difference, score_interval
from ._results import Results
from ._scores import Difference, Unchecked
from ._verdict import difference

_PROBLEM = ("document", "scenario", "history", "question", "gold")
_SPAN_METRICS = ("f1", "em", "yes_no_f1")


@dataclass(frozen=True)
class StoredAnswers:
    table: pl.DataFrame
    results: Results
    seed: int

    def against(self, other: Self, program: str, baseline: str) -> Difference | None:
        """None if the two share no problem, or have different metrics."""
        theirs = other._scored(baseline).select(*_PROBLEM, "repeat", baseline="answer")
        rows = self._scored(program).join(theirs, on=[*_PROBLEM, "repeat"], maintain_order="left")
        if rows.is_empty() or self.results.metric != other.results.metric:
            return None
        columns, method = self._read(rows, "gold", "answer", "baseline")
        usable = self.results.programs[program].is_usable and other.results.programs[baseline].is_usable
        found = difference(program, baseline, paired_difference(*columns, **method), usable=usable)
        return found.replace(rows=rows.height)

    def unchecked(self, program: str) -> Unchecked:
        shared = pl.col("correct").is_not_null().all().over("row")
        rows = self.table.filter(shared).filter(program=program)
        own = pl.when(pl.col("check").is_null()).then("answer").otherwise("model_answer")
        columns, method = self._read(rows.with_columns(answer=own), "gold", "answer")
        score, low, high = score_interval(*columns, **method)
        return Unchecked(score=score, low=low, high=high)

    def _scored(self, program: str) -> pl.DataFrame:
        """`repeat` keeps apart the copies of a problem that the data holds more than once."""
        rows = self.table.filter(pl.col("correct").is_not_null(), program=program)
        return rows.with_columns(repeat=pl.int_range(pl.len()).over(_PROBLEM))

    def _read(self, rows: pl.DataFrame, *names: str) -> tuple[list[list[Any]], dict[str, Any]]:
        columns = [rows[name].to_list() for name in names]
        labels = sorted({answer for column in columns for answer in column} - {None})
        if self.results.metric in _SPAN_METRICS:
            columns, labels = [list(map(_spans, column)) for column in columns], []
        groups = rows["group"].fill_null(rows["document"]).to_list()
        return columns, {"labels": labels, "metric": self.results.metric, "groups": groups, "seed": self.seed}


def _spans(written: str | None) -> tuple[str, ...] | None:
    return None if written is None else () if written == "unanswerable" else tuple(written.split(" | "))
