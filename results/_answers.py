"""Score a run's stored answers again: against another run's, or as they were before the check."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from ..metrics import Tally, mean_tally, metric_names, tally, tally_difference, tally_interval
from ._results import Results
from ._scores import Difference, Unchecked
from ._verdict import difference

_PROBLEM = ("document", "scenario", "history", "question", "gold")


@dataclass(frozen=True)
class StoredAnswers:
    table: pl.DataFrame
    results: Results
    seed: int

    def against(self, other: Self, program: str, baseline: str) -> Difference | None:
        """The paired difference, or None if the runs share no problem or were scored differently."""
        ours, theirs, key = self._scored(program), other._scored(baseline), [*_PROBLEM, "repeat"]
        ours = ours.join(theirs, on=key, how="semi", maintain_order="left")
        theirs = ours.select(key).join(theirs, on=key, maintain_order="left")
        if ours.is_empty() or self.results.metric != other.results.metric:
            return None
        if not (tallies := self._tallies(ours, theirs)):
            return None
        interval = tally_difference(*tallies, groups=_groups(ours), seed=self.seed)
        usable = self.results.programs[program].is_usable and other.results.programs[baseline].is_usable
        return difference(program, baseline, interval, usable=usable).replace(rows=ours.height)

    def unchecked(self, program: str) -> Unchecked:
        shared = pl.col("correct").is_not_null().all().over("row")
        own = pl.when(pl.col("check").is_null()).then("answer").otherwise("model_answer")
        rows = self.table.filter(shared).filter(program=program).with_columns(answer=own, credit=None)
        score, low, high = tally_interval(*self._tallies(rows), groups=_groups(rows), seed=self.seed)
        return Unchecked(score=score, low=low, high=high)

    def _scored(self, program: str) -> pl.DataFrame:
        """`repeat` keeps apart the copies of a problem that the data holds more than once."""
        rows = self.table.filter(pl.col("correct").is_not_null(), program=program)
        return rows.with_columns(repeat=pl.int_range(pl.len()).over(_PROBLEM))

    def _tallies(self, *sides: pl.DataFrame) -> list[Tally]:
        """One for each side, or none if the stored columns cannot give the run's metric."""
        if all(side["credit"].count() for side in sides):
            credits = (side.with_row_index().select("index", "credit").drop_nulls() for side in sides)
            return [mean_tally(dict(by_row.iter_rows())) for by_row in credits]
        columns: list[list[Any]] = [sides[0]["gold"].to_list(), *(side["answer"].to_list() for side in sides)]
        labels, metric = (
            sorted({answer for column in columns for answer in column} - {None}),
            self.results.metric,
        )
        if metric not in metric_names(labels):
            columns, labels = [list(map(_spans, column)) for column in columns], []
        gold, *answers = columns
        return [tally(gold, given, labels, metric) for given in answers if metric in metric_names(labels)]


def _groups(rows: pl.DataFrame) -> list[str]:
    return rows["group"].fill_null(rows["document"]).to_list()


def _spans(written: str | None) -> tuple[str, ...] | None:
    return None if written is None else () if written == "unanswerable" else tuple(written.split(" | "))
