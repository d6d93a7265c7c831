"""Everything that one run found."""

from ._figures import Chart, Table
from ._scores import Comparison, Trial, Usage
from ._studies import Curve, Memory, Reproduction


class Results(Comparison):
    """The results of a run. `to_json()` gives what `--json` prints and `results.json` holds.

    `means` is there when `score` was given several seeds of a program: it holds each program's mean, and
    `programs` holds each file. `tolerance` says in words how far a right number or date may be from the
    gold one.

    >>> results = read_run("runs/compare-example-565ce744").results
    >>> results.programs["code"].score, results.differences[0].verdict
    """

    command: str = ""
    task: str = ""
    model: str | None = None
    tolerance: str = ""
    means: Comparison | None = None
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
    def has_failed_calls(self) -> bool:
        return bool(self.failed_calls) or any("failed" in score.status for score in self.programs.values())
