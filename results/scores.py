"""What is measured of programs that answered the same problems, and what can be said of them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ..metrics import Interval

NO_VERDICT = "no verdict"
# A fault in a smaller share of a program's answers is counted, but brings no warning.
SHARE_WORTH_A_WARNING = 0.05
# These names are recognised within a file's name, and keep their colours from one report to the next.
USUAL_PROGRAMS = ("text", "code", "checked", "policy")
LOST_REPLIES = ("truncated", "unreadable", "overflow", "filtered", "empty")
# The fields of a comparison that say what was measured.
SETTING = {"task", "model", "tolerance", "metric", "rows"}
# A dot parts the words of a file's name, unless it is a decimal point, as in gpt-4.1.
_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")
# A verdict gives the sizes of this many differences, and leaves the rest to the table.
_MOST_SPELT_OUT = 3
_AVERAGED = {"score", "low", "high", "metrics", "cost", "translation", "unchecked", "decided_by_policy"}


def metric_name(key: str) -> str:
    """A metric's name for readers."""
    named = {"em": "exact match", "yes_no_f1": "yes/no F1"}.get(key, key)
    return named.replace("f1", "F1").replace("bleu_", "BLEU-").replace("_", " ")


class Record(BaseModel):
    """A frozen record whose JSON holds the fields that were given. Keys from later versions are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed. The new values are not validated."""
        return self.model_copy(update=changes)

    def given(self) -> dict[str, Any]:
        """The fields that were given, with nested records left as they are."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Bounded(Record):
    """The ends of a 95% interval."""

    low: float
    high: float


class Unchecked(Bounded):
    """What a checked program scores on the model's own answers."""

    score: float


class Cost(Record):
    """Calls, tokens and dollars. `usd` is None where a price is unknown. Costs can be added and multiplied.

    A program's cost is for each question, as it would be without the cache.
    """

    calls: int | float = 0
    prompt_tokens: int | float = 0
    completion_tokens: int | float = 0
    translation_completion_tokens: float = 0
    usd: float | None = 0.0

    def __add__(self, other: "Cost") -> Self:
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in self.given() | other.given()}
        return self.replace(**{name: None if None in pair else sum(pair) for name, pair in pairs.items()})

    def __mul__(self, times: float) -> Self:
        return self.replace(**{name: amount and amount * times for name, amount in self.given().items()})


class Usage(Cost):
    """What a run sent, not counting what the cache answered."""

    cached_tokens: int = 0
    cached_share: float = 0.0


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
    the program answered fewer problems than the others. `decided_by_policy` is the percentage of a policy
    program's problems that its policy decided, and not a model.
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
    decided_by_policy: float | None = None
    ids: dict[str, list[str]] = {}
    rows: int | None = None
    scores: list[float] = []
    deviation: float | None = None

    @property
    def is_usable(self) -> bool:
        """False if most replies were cut off or gave no answer. The score then means little."""
        lost = sum(self.status.get(status, 0) for status in LOST_REPLIES)
        return lost <= self.status.get("ok", 0)

    @property
    def is_left_to_model(self) -> bool:
        """Whether a policy program's score owes much to answers that its policy did not give."""
        share = self.decided_by_policy
        return share is not None and 100 - share >= 100 * SHARE_WORTH_A_WARNING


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

    def finding(self, label: Callable[[str], str] = str) -> str:
        """As in "code is better than text by 4.5". `label` gives a program's name for readers."""
        ours, theirs = label(self.program), label(self.baseline)
        if not self.is_clear:
            return f"there is {self.verdict} between {ours} and {theirs}"
        verb = "makes" if self.measure else "is"
        where = "" if self.per_class is None else f" with {self.per_class} per class"
        return f"{ours} {verb} {self.verdict} than {theirs} by {abs(self.delta):.1f}{where}"


class Comparison(Record):
    """Programs that answered the same `rows`. Where it is `inconclusive`, the `verdict` says why.

    `tolerance` says in words how far a right number or date may be from the gold one.
    """

    task: str = ""
    model: str | None = None
    tolerance: str = ""
    metric: str = "score"
    rows: int | None = None
    documents: int | None = None
    verdict: str = ""
    inconclusive: bool = False
    programs: dict[str, Score] = {}
    differences: list[Difference] = []
    warnings: list[str] = []
    split: str | None = None

    @property
    def measure(self) -> str:
        """The metric's name for readers."""
        within = f" within {self.tolerance}" if self.tolerance and self.metric == "accuracy" else ""
        return metric_name(self.metric) + within

    @property
    def scope(self) -> str:
        """How a verdict opens."""
        return f"In {metric_name(self.metric)} on {self.rows:,} problem{'s' * (self.rows != 1)}"

    @property
    def has_seeds(self) -> bool:
        return any(len(score.scores) > 1 for score in self.programs.values())

    def concluding(self, verdict: str, refusal: str | None) -> Self:
        """With this verdict, unless there is a `refusal`, which says why there can be none."""
        return self.replace(verdict=refusal or verdict, inconclusive=bool(refusal))

    def label(self, program: str) -> str:
        """A program's name for readers, which always says so if its answers were checked."""
        score, name = self.programs.get(program), self.split_names()[1].get(program, program)
        is_checked = score is not None and (score.check or score.unchecked)
        return f"{name} (checked)" if is_checked and "checked" not in name else name

    def split_names(self) -> tuple[list[str], dict[str, str]]:
        """For names like sharc.dev.gpt-4.code: the words that all share, and what is left of each."""
        task = re.compile(rf"^{re.escape(self.task)}[._-]((dev|test|train)[._-])?(?=.)")
        words = {name: _DOT.split(task.sub("", name)) for name in self.programs}
        first = [word for word in next(iter(words.values()), ()) if word not in USUAL_PROGRAMS]
        shared = [word for word in first if all(word in each for each in words.values())]
        own = {name: ".".join(word for word in each if word not in shared) for name, each in words.items()}
        are_told_apart = len(set(own.values()) - {""}) == len(own)
        return (shared, own) if are_told_apart else ([], {})


def difference(program: str, baseline: str, interval: Interval, *, usable: bool) -> Difference:
    """Where a side mostly gave no answer, it is not `usable`."""
    delta, low, high = interval
    judged = "better" if low > 0 else "worse" if high < 0 else "no detectable difference"
    verdict = judged if usable else NO_VERDICT
    return Difference(program=program, baseline=baseline, delta=delta, low=low, high=high, verdict=verdict)


def verdict_of(comparison: Comparison) -> str:
    """What the scores show, in a few sentences that start with the best program."""
    programs = {comparison.label(name): score for name, score in comparison.programs.items()}
    opening = f"{comparison.scope}, as means over seeds" if comparison.has_seeds else comparison.scope
    if comparison.differences:
        sentences = [highest(programs), f"{opening}, {findings(comparison)}."]
    else:
        sentences = [f"{opening}, {highest(programs)}"]
    for name, score in programs.items():
        # The program called "checked" has its unchecked twin, "code", beside it.
        if score.unchecked and not (name == "checked" and "code" in programs):
            unchecked = f"{name.removesuffix(' (checked)')} scores {score.unchecked.score:.1f}"
            sentences.append(f"Without the check, {unchecked}.")
        if score.is_left_to_model:
            sentences.append(
                f"For {name}, the policy decided {score.decided_by_policy:.0f}% of the problems."
            )
    return " ".join(sentences)


def highest(scores: Mapping[str, Score]) -> str:
    """A sentence that names the best of some programs, with its interval."""
    top = max(scores.values(), key=lambda score: score.score)
    *tied, best = (name for name, score in scores.items() if score.score == top.score)
    interval = f"{top.score:.1f} (95% interval {top.low:.1f} to {top.high:.1f})"
    if tied:
        return f"{', '.join(tied)} and {best} score highest: {interval}."
    return f"{best} scores highest: {interval}." if len(scores) > 1 else f"{best} scores {interval}."


def findings(comparison: Comparison) -> str:
    """The clear differences, largest first, and a word on the rest."""
    differences, label = comparison.differences, comparison.label
    clear = sorted((d for d in differences if d.is_clear), key=lambda d: -abs(d.delta))
    if len(differences) == 1:
        return differences[0].finding(label)
    if not clear:
        return f"there is no detectable difference in any of the {len(differences)} comparisons"
    clauses = [found.finding(label) for found in clear[:_MOST_SPELT_OUT]]
    if len(clear) > _MOST_SPELT_OUT:
        clauses.append(f"in all, {len(clear)} of the {len(differences)} comparisons show a difference")
    elif len(clear) < len(differences):
        clauses.append("elsewhere there is no detectable difference")
    return "; ".join(clauses)


def policy_warnings(comparison: Comparison) -> list[str]:
    return [
        f"The policy decided only {score.decided_by_policy:.0f}% of {comparison.label(name)}'s problems, and "
        "the rest were left to the model or got no answer, so the score is not the policy's. Read the cases' "
        "reasons in the report, and give a reviewed policy with --policy."
        for name, score in comparison.programs.items()
        if score.is_left_to_model
    ]


def mean_score(seeds: Sequence[Score]) -> Score:
    """One program over several seeds.

    An interval's ends are the means of the seeds' own. The error of a mean is at most the mean of the errors,
    so this errs wide. It allows for the choice of problems; `deviation` shows what the seed does.
    """
    scores, unanswered = [seed.score for seed in seeds], [seed.unanswered for seed in seeds]
    return Score(
        **_mean([seed.model_dump(include=_AVERAGED, exclude_unset=True) for seed in seeds]),
        scores=scores,
        deviation=stdev(scores) if len(scores) > 1 else None,
        status=sum((Counter(seed.status) for seed in seeds), Counter[str]()),
        unanswered=None if None in unanswered else sum(filter(None, unanswered)),
    )


def mean_difference(seeds: Sequence[Difference]) -> Difference:
    first, usable = seeds[0], all(seed.verdict != NO_VERDICT for seed in seeds)
    interval = Interval(*(fmean(getattr(seed, end) for seed in seeds) for end in ("delta", "low", "high")))
    return first.replace(**difference(first.program, first.baseline, interval, usable=usable).given())


def over_seeds(runs: Sequence[Comparison]) -> Comparison:
    """The means of runs that differ only in the seed that drew their demonstrations."""
    return Comparison(
        **runs[0].model_dump(include=SETTING, exclude_unset=True),
        programs={name: mean_score([run.programs[name] for run in runs]) for name in runs[0].programs},
        differences=list(map(mean_difference, zip(*(run.differences for run in runs), strict=True))),
    )


def _mean(figures: Sequence[Any]) -> Any:
    """The mean of numbers, or of dicts by the keys that they share. It is None where any is unknown."""
    if None in figures:
        return None
    if not isinstance(figures[0], dict):
        return fmean(figures)
    shared = [key for key in figures[0] if all(key in figure for figure in figures)]
    return {key: _mean([figure[key] for figure in figures]) for key in shared}
