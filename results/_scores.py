"""What is measured of one program, and of a pair of them."""

from ._record import Record

LOST_REPLIES = ("truncated", "unreadable", "overflow", "filtered", "empty")
_METRIC_NAMES = {
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "f1": "F1",
    "em": "exact match",
    "yes_no_f1": "yes/no F1",
    "micro_accuracy": "micro accuracy",
    "macro_accuracy": "macro accuracy",
    "bleu_1": "BLEU-1",
    "bleu_4": "BLEU-4",
}


def metric_name(key: str) -> str:
    return _METRIC_NAMES.get(key, key)


class Bounded(Record):
    """The ends of a 95% interval."""

    low: float
    high: float


class Unchecked(Bounded):
    """What a checked program scores on the model's own answers."""

    score: float


class Cost(Record):
    """For each question, as it would be without the cache. `usd` is None where a price is unknown."""

    calls: float
    prompt_tokens: float
    completion_tokens: float
    translation_completion_tokens: float
    usd: float | None


class CheckCounts(Record):
    """What the check did with the answers, and how many of its changes were for the better or worse."""

    confirmed: int
    changed: int
    undecided: int
    put_right: int
    put_wrong: int


class Score(Bounded):
    """One program's score on its task's metric, in percent, with what else its predictions show.

    A mean over seeds has each seed's `scores` and their standard `deviation`. `rows` is given only where
    the program answered fewer problems than the others.
    """

    score: float
    metrics: dict[str, float] = {}
    status: dict[str, int] = {}
    unanswered: int | None = None
    confusion: dict[str, dict[str, int]] | None = None
    cost: Cost | None = None
    translation: dict[str, int | float] | None = None
    translation_status: dict[str, int] = {}
    check: CheckCounts | None = None
    unchecked: Unchecked | None = None
    ids: dict[str, list[str]] = {}
    rows: int | None = None
    scores: list[float] = []
    deviation: float | None = None

    @property
    def is_usable(self) -> bool:
        """False if most replies were cut off or gave no answer. The score then means little."""
        lost = sum(self.status.get(status, 0) for status in LOST_REPLIES)
        return 2 * lost <= lost + self.status.get("ok", 0)


class Difference(Bounded):
    """`program` minus `baseline`, in points, on the same problems."""

    program: str
    baseline: str
    delta: float
    verdict: str
    rows: int | None = None
    per_class: int | None = None
    measure: str | None = None

    @property
    def is_clear(self) -> bool:
        return self.verdict in ("better", "worse", "more errors", "fewer errors")


class Comparison(Record):
    """Programs that answered the same `rows`. Where it is `inconclusive`, the `verdict` says why."""

    metric: str = "score"
    rows: int | None = None
    documents: int | None = None
    verdict: str = ""
    inconclusive: bool = False
    programs: dict[str, Score] = {}
    differences: list[Difference] = []
    warnings: list[str] = []
    split: str | None = None

    def label(self, program: str, shown_as: str = "") -> str:
        """A program's name for readers, which always says so if its answers were checked."""
        score, name = self.programs.get(program), shown_as or program
        is_checked = score is not None and (score.check or score.unchecked)
        return f"{name} (checked)" if is_checked and "checked" not in name else name


class Trial(Record):
    """A candidate of a search, and its dev `score` on the `rows` that it reached."""

    number: int
    params: dict[str, int | float | str]
    score: float | None
    rows: int
    prompt_tokens: float | None
    state: str
    chosen: bool


class Usage(Record):
    """What a run sent, not counting what the cache answered."""

    calls: int
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cached_share: float
    usd: float | None
