"""What a run stores: its manifest, its results and its cases."""

from collections.abc import Iterable

import polars as pl
from pydantic import JsonValue

from .figures import Chart, Table
from .scores import Bounded, Comparison, Difference, Record, Score, Usage, verdict_of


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


class ScoredPoint(Score):
    program: str
    per_class: int
    state: str


class UnscoredPoint(Record):
    """`state` says why there is no score."""

    program: str
    per_class: int
    state: str
    score: None


class Curve(Record):
    seeds: list[int]
    points: list[ScoredPoint | UnscoredPoint]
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
        return (
            self.replace(programs=self.means.programs, differences=self.means.differences)
            if self.means
            else self
        )

    @property
    def headline(self) -> str:
        """The verdict in today's words, even if an earlier version stored it."""
        is_about_scores = self.command in ("compare", "score") and self.programs and not self.inconclusive
        return verdict_of(self.overall) if is_about_scores else self.verdict

    @property
    def has_failed_calls(self) -> bool:
        return bool(self.failed_calls) or any("failed" in score.status for score in self.programs.values())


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
