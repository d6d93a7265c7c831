"""What the memory probe, the curve and a reproduction find."""

from ._record import Record
from ._scores import Bounded, Comparison, Difference, Score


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
