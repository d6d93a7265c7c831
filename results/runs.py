"""What a run stores (its manifest, its results and its cases), and how its folder is read back."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import polars as pl
from pydantic import JsonValue

from ..metrics import Tally, tally_difference, tally_interval
from ..metrics.scores import mean_tally, metric_names, tally
from ..support import InputError
from ..support.old_formats import upgrade_results
from . import scores
from .figures import Chart, Table, difference_table, score_table, table
from .scores import Bounded, Comparison, Cost, Difference, Record, Score, Unchecked, Usage

if TYPE_CHECKING:
    import dspy

RUN_VERSION = 1
MANIFEST, RESULTS, REPORT = "manifest.json", "results.json", "report.html"
PREDICTIONS, STUDY = "predictions.parquet", "study.db"
_PROBLEM = ("document", "scenario", "history", "question", "gold")
# Runs are paired if they share this many problems, or half of the smaller one's. Fewer are a chance overlap.
_ENOUGH_SHARED = 100
_FOLLOW_UP_METRICS = ("micro_accuracy", "macro_accuracy", "bleu_1", "bleu_4")


class Manifest(Record):
    """Which run a folder holds. `id` is a hash of the command, task, data, models and settings."""

    version: int
    id: str
    files: list[str]
    command: str = ""
    task: str = ""
    data_hash: str = ""
    models: list[dict[str, JsonValue]] = []
    settings: dict[str, JsonValue] = {}
    command_line: str = ""
    versions: dict[str, str] = {}


class Trial(Record):
    """A candidate of a search, with its dev `score` on the `rows` it reached, and its tokens for each."""

    number: int
    params: dict[str, int | float | str]
    score: float | None
    rows: int
    prompt_tokens: float | None
    completion_tokens: float | None = None
    state: str
    chosen: bool


class Rate(Bounded):
    """The percentage of `probes` that got a wrong reply."""

    rate: float
    probes: int


class StepRates(Record):
    step: int
    stated: Rate | None
    balanced: Rate | None


class MemoryRates(Record):
    """One program's memory errors. A rate is None where no probe of its kind had a readable reply."""

    stated: Rate | None
    negated: Rate | None
    unstated: Rate | None
    balanced: Rate | None
    right_answers: Rate | None
    wrong_answers: Rate | None
    by_step: list[StepRates]
    said_yes: float | None
    problems: int
    probes: int
    unreadable: int
    status: dict[str, int]


class Memory(Record):
    programs: dict[str, MemoryRates]
    differences: list[Difference]


class CurvePoint(Record):
    """Unless `state` says why there is no `score`, it has the other fields of a mean `Score` too."""

    program: str
    per_class: int
    state: str
    score: float | None = None
    cost: Cost | None = None


class Curve(Record):
    seeds: list[int]
    points: list[CurvePoint]
    differences: list[Difference]


class Published(Record):
    """A row of the paper's Table 1."""

    model: str
    program: str
    test: float
    dev: float
    deviation: float


class Reproduction(Record):
    """One task: the mean of the seeds on `dev`, and each program's better seed on the `final` split."""

    metric: str
    dev: Comparison
    best_seed: dict[str, int]
    final: Comparison
    published: list[Published]


class Results(Comparison):
    """The results of a run. `to_json()` gives what `--json` prints and `results.json` holds.

    `means` holds each program's mean, where the run is of several seeds. If it is of several tasks, models or
    seeds, `comparisons` holds the means for each task and model, and `folders` names the runs inside it.
    """

    command: str = ""
    means: Comparison | None = None
    comparisons: list[Comparison] = []
    folders: list[str] = []
    sizes: dict[str, int] = {}
    trials: dict[str, list[Trial]] = {}
    memory: Memory | None = None
    curve: Curve | None = None
    tasks: dict[str, Reproduction] = {}
    tables: list[Table] = []
    charts: list[Chart] = []
    failed_calls: int = 0
    notes: list[str] = []
    usage: Usage | None = None
    out: str | None = None

    @property
    def title(self) -> str:
        return " with ".join(filter(None, (self.task, self.model)))

    @property
    def overall(self) -> Comparison:
        """The scores to judge the programs by. Those of single seeds differ by chance."""
        means = self.means or self
        return self.replace(programs=means.programs, differences=means.differences)

    def summary_tables(self) -> list[Table]:
        """What a terminal shows. A table may be empty."""
        if self.comparisons:
            return [*self.tables, difference_table(self)]
        overall = self.overall
        follow_ups = [
            {"program": overall.label(name)} | {scores.metric_name(key): score.metrics[key] for key in keys}
            for name, score in overall.programs.items()
            if (keys := [key for key in _FOLLOW_UP_METRICS if key in score.metrics])
        ]
        asked_back = table("follow-up", "With follow-up questions", follow_ups)
        return [score_table(overall), difference_table(overall), asked_back, *self.tables]

    def showing(self, tables: Iterable[Table], charts: Iterable[Chart]) -> Self:
        """With those of these figures that are not empty."""
        return self.replace(tables=[t for t in tables if t.cells], charts=[c for c in charts if c.series])

    @property
    def lost_calls(self) -> int:
        """The calls that failed, in a search or for the final scores."""
        return self.failed_calls + sum(score.status.get("failed", 0) for score in self.programs.values())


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


@dataclass(frozen=True)
class Run:
    """What an experiment returns.

    Attributes:
        results: What `--json` prints. `record` holds the same as typed records.
        folder: Where the run is saved, if anywhere.
        programs: Those that were compiled or used, by name.
    """

    results: dict[str, Any]
    folder: Path | None = None
    programs: dict[str, dspy.Module] = field(default_factory=dict)

    @cached_property
    def record(self) -> Results:
        return Results.model_validate(self.results)


@dataclass(frozen=True)
class SavedRun:
    """A finished run, as `read_run` gives it."""

    folder: Path
    manifest: Manifest
    results: Results

    def parts(self) -> list[SavedRun]:
        """The runs inside a comparison of several tasks, models or seeds. Any other run is its only part."""
        return [read_run(self.folder / Path(name).name) for name in self.results.folders] or [self]

    def predictions(self) -> pl.DataFrame:
        """A row for each program and problem, with a column for each field of `Case`.

        For a run that has parts, the column `run` names each row's folder.
        """
        if self.results.folders:
            parts = (part.predictions().with_columns(run=pl.lit(part.folder.name)) for part in self.parts())
            return pl.concat(parts, how="diagonal")
        stored = pl.read_parquet((self.folder / PREDICTIONS).read_bytes())
        # Columns that an earlier version did not write are null.
        return pl.concat([_SCHEMA.to_frame(), stored], how="diagonal_relaxed")

    def cases(self) -> Iterator[Case]:
        """The rows of `predictions` as records."""
        return map(Case.model_validate, self.predictions().iter_rows(named=True))

    @cached_property
    def table(self) -> pl.DataFrame:
        """The run's own `predictions`. It is empty if the file has been removed."""
        return self.predictions() if (self.folder / PREDICTIONS).is_file() else _SCHEMA.to_frame()

    def answers(self, program: str, metric: str = "") -> StoredAnswers:
        """`metric` is needed only where the run's tasks differ in theirs."""
        rows = self.table.filter(pl.col("correct").is_not_null(), program=program)
        rows = rows.with_columns(group=pl.coalesce("group", "document"), repeat=pl.row_index().over(_PROBLEM))
        seed: Any = self.manifest.settings.get("seed", 0)
        return StoredAnswers(
            program, self.results.programs[program], rows, metric or self.results.metric, seed
        )


class StoredAnswers(NamedTuple):
    """One program's answers, to score again. The column `repeat` tells apart the copies of one problem."""

    program: str
    score: Score
    rows: pl.DataFrame
    metric: str
    seed: int

    def against(self, other: StoredAnswers) -> Difference | None:
        """The paired difference, or None if the two share too few problems or were scored differently."""
        key = [*_PROBLEM, "repeat"]
        ours = self.rows.join(other.rows, on=key, how="semi", maintain_order="left")
        theirs = ours.select(key).join(other.rows, on=key, maintain_order="left")
        enough = max(1, min(_ENOUGH_SHARED, self.rows.height / 2, other.rows.height / 2))
        if ours.height < enough or self.metric != other.metric or not (both := self._tallies(ours, theirs)):
            return None
        interval = tally_difference(*both, groups=ours["group"].to_list(), seed=self.seed)
        usable = self.score.is_usable and other.score.is_usable
        found = scores.difference(self.program, other.program, interval, usable=usable)
        return found.replace(rows=ours.height)

    def unchecked(self, left_out: Sequence[int]) -> Unchecked:
        """The score of the model's own answers, in all rows but some."""
        own = pl.when(pl.col("check").is_null()).then("answer").otherwise("model_answer")
        rows = self.rows.remove(pl.col("row").is_in(left_out)).with_columns(answer=own, credit=None)
        score, low, high = tally_interval(
            *self._tallies(rows), groups=rows["group"].to_list(), seed=self.seed
        )
        return Unchecked(score=score, low=low, high=high)

    def problems(self) -> frozenset[int]:
        return frozenset(self.rows.select(_PROBLEM).hash_rows())

    def _tallies(self, *sides: pl.DataFrame) -> list[Tally]:
        """One for each side, or none if the stored columns cannot give the metric."""
        if all(side["credit"].count() for side in sides):
            credits = (side.select(pl.row_index(), "credit").drop_nulls() for side in sides)
            return [mean_tally(dict(by_row.iter_rows())) for by_row in credits]
        columns: list[list[Any]] = [sides[0]["gold"].to_list(), *(side["answer"].to_list() for side in sides)]
        metric, labels = self.metric, sorted(set().union(*columns) - {None})
        if metric not in metric_names(labels):
            columns, labels = [list(map(_spans, column)) for column in columns], []
        gold, *answers = columns
        return [tally(gold, given, labels, metric) for given in answers if metric in metric_names(labels)]


def _spans(written: str | None) -> tuple[str, ...] | None:
    return None if written is None else () if written == "unanswerable" else tuple(written.split(" | "))


def read_run(folder: str | Path) -> SavedRun:
    """Open the folder that a run wrote, in this version or an earlier one. No model is needed."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    if not (folder / RESULTS).is_file():
        raise InputError(f"The run in {folder} is unfinished. Run its command again to finish it.")
    with refusing_damage(folder):
        results = Results.model_validate(upgrade_results(json.loads((folder / RESULTS).read_bytes())))
        if not (results.task and results.verdict):
            raise ValueError("the task or the verdict is missing")
        return _with_later_figures(SavedRun(folder, manifest, results))


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["version"] <= RUN_VERSION:
            return Manifest.model_validate(stored)
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{folder} has no readable {MANIFEST}. Name the folder that a run wrote.") from None
    raise InputError(f"{folder} was written by a newer code-prompting. Upgrade it to open the run.")


def report_folders(page: Path) -> dict[str, Path]:
    return {kind: page.with_name(f"{page.stem}_{kind}") for kind in ("tables", "charts")}


def remove_report(page: Path) -> None:
    """A report must not outlive the results that it shows."""
    page.unlink(missing_ok=True)
    for folder in report_folders(page).values():
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def refusing_damage(*folders: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"The run in {' or '.join(map(str, folders))} is damaged. Run its command again to rewrite it: "
            "the cache holds its replies."
        ) from error


def _with_later_figures(run: SavedRun) -> SavedRun:
    """Work out what earlier versions did not store: the scores before the check, and a policy's share."""
    results = run.results
    for name, score in run.results.programs.items():
        if score.check and not score.unchecked and run.table.height:
            unanswered = run.table.filter(pl.col("correct").is_null())["row"].to_list()
            score = score.replace(unchecked=run.answers(name).unchecked(unanswered))
        deciders = run.answers(name).rows["decided_by"]
        if score.decided_by_policy is None and deciders.is_in(["policy", "model"]).any():
            score = score.replace(decided_by_policy=100 * (deciders == "policy").sum() / len(deciders))
        results = results.replace(programs=results.programs | {name: score})
    warnings = dict.fromkeys([*results.warnings, *scores.policy_warnings(results)])
    results = results.replace(warnings=list(warnings))
    is_checked = any(results.label(name).endswith("(checked)") for name in results.programs)
    if is_checked and results.command in ("compare", "score") and not results.inconclusive:
        # The stored verdict may not say that a score is checked.
        results = results.replace(verdict=scores.verdict_of(results.overall))
    return replace(run, results=results)
