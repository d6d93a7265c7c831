"""What can be said of programs' scores: each difference's verdict, and the sentence for a whole run."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from ..metrics import Interval
from ._scores import Comparison, Cost, Difference, Score, Unchecked, metric_name

NO_VERDICT = "no verdict"


def judge(low: float, high: float, above: str = "better", below: str = "worse") -> str:
    return above if low > 0 else below if high < 0 else "no detectable difference"


def difference(program: str, baseline: str, interval: Interval, *, usable: bool = True) -> Difference:
    """A difference that is not `usable` has a side whose replies mostly gave no answer."""
    delta, low, high = interval
    verdict = judge(low, high) if usable else NO_VERDICT
    return Difference(program=program, baseline=baseline, delta=delta, low=low, high=high, verdict=verdict)


def scope(metric: str, rows: int | None) -> str:
    """How a verdict opens."""
    return f"In {metric_name(metric)} on {rows:,} problem{'' if rows == 1 else 's'}"


def verdict_of(comparison: Comparison) -> str:
    """What the scores show, in a sentence or two."""
    seeds = any(len(score.scores) > 1 for score in comparison.programs.values())
    opening = scope(comparison.metric, comparison.rows) + (", as means over seeds" if seeds else "")
    # The program called "checked" has its unchecked twin, "code", beside it.
    unchecked = [
        f"{name} scores {score.unchecked.score:.1f}"
        for name, score in comparison.programs.items()
        if score.unchecked and not (name == "checked" and "code" in comparison.programs)
    ]
    ending = f" Without the check, {', '.join(unchecked)}." if unchecked else ""
    return f"{opening}, {_findings(comparison)}.{ending}"


def _findings(comparison: Comparison) -> str:
    label, programs = comparison.label, comparison.programs
    if not comparison.differences:
        return ", ".join(
            f"{label(name)} scores {s.score:.1f} ({s.low:.1f} to {s.high:.1f})"
            for name, s in programs.items()
        )
    clauses = [
        f"{label(d.program)} is {d.verdict} than {label(d.baseline)} by {abs(d.delta):.1f}"
        for d in comparison.differences
        if d.is_clear
    ]
    unclear = [
        f"{label(d.program)} and {label(d.baseline)}" for d in comparison.differences if not d.is_clear
    ]
    if len(unclear) == math.comb(len(programs), 2) > 1:
        *others, last = map(label, programs)
        unclear = [f"{', '.join(others)} and {last}"]
    if unclear:
        clauses.append(f"there is no detectable difference between {', nor between '.join(unclear)}")
    return "; ".join(clauses)


def mean_score(seeds: Sequence[Score]) -> Score:
    """One program over several seeds.

    An interval's ends are the means of the seeds' own. The error of a mean is at most the mean of the errors,
    so this errs wide. It allows for the choice of problems; `deviation` shows what the seed does.
    """
    scores = [seed.score for seed in seeds]
    mean = Score(
        score=fmean(scores),
        low=fmean(seed.low for seed in seeds),
        high=fmean(seed.high for seed in seeds),
        scores=scores,
        deviation=stdev(scores) if len(scores) > 1 else None,
        status=dict(sum((Counter(seed.status) for seed in seeds), Counter[str]())),
        metrics=_means([seed.metrics for seed in seeds]),
    )
    if all(translations := [seed.translation or {} for seed in seeds]):
        mean = mean.replace(translation=_means(translations))
    for name, kind in (("cost", Cost), ("unchecked", Unchecked)):
        if all(parts := [getattr(seed, name) for seed in seeds]):
            mean = mean.replace(**{name: kind(**_means([part.given() for part in parts]))})
    return mean


def mean_difference(seeds: Sequence[Difference]) -> Difference:
    interval = Interval(*(fmean(getattr(seed, end) for seed in seeds) for end in ("delta", "low", "high")))
    usable = all(seed.verdict != NO_VERDICT for seed in seeds)
    return difference(seeds[0].program, seeds[0].baseline, interval, usable=usable)


def over_seeds(runs: Sequence[Comparison]) -> Comparison:
    """The means of runs that differ only in the seed that drew their demonstrations."""
    return Comparison(
        programs={name: mean_score([run.programs[name] for run in runs]) for name in runs[0].programs},
        differences=list(map(mean_difference, zip(*(run.differences for run in runs), strict=True))),
    )


def _means(figures: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A mean is None where any of its figures is unknown."""
    columns: dict[str, list[Any]] = {name: [entry.get(name) for entry in figures] for name in figures[0]}
    return {name: None if None in values else fmean(values) for name, values in columns.items()}
