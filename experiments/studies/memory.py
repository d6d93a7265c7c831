"""Memory-error rates from a table of probes, with their intervals, tables and charts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ...metrics import rate_difference, rate_interval
from ...results import Chart, Difference, Quantity, Results, Table
from ...results.figures import chart, difference_cells, point, table
from ...results.records import Memory, MemoryRates, Rate, StepRates
from ...results.scores import NO_VERDICT, judge
from ...tasks import Problem, document_key
from .shared import MEMORY_ERRORS

_YES_SHARE_WORTH_A_WARNING = 90
# Few reasonings are longer, so later steps are counted with this one.
LAST_STEP = 8
MEASURES = ("stated", "negated", "unstated", "balanced")


class _Rates:
    """Rates over readable probes. Those of one problem go together, so whole documents are resampled."""

    def __init__(self, problems: Sequence[Problem], seed: int) -> None:
        self._documents, self._seed = [document_key(problem) for problem in problems], seed

    def of(self, probes: pl.DataFrame, measure: str) -> Rate | None:
        if (counted := _measured(probes, measure)) is None:
            return None
        rows = sorted(set(counted["row"]))
        rate, low, high = rate_interval(_counts(counted, rows), **self._method(rows))
        return Rate(rate=rate, low=low, high=high, probes=counted.height)

    def between(
        self, probes: Mapping[str, pl.DataFrame], program: str, baseline: str, measure: str
    ) -> Difference | None:
        ours, theirs = probes[program], probes[baseline]
        rows = sorted(set(ours["row"]) & set(theirs["row"]))
        sides = (_measured(side.filter(pl.col("row").is_in(rows)), measure) for side in (ours, theirs))
        counts = [_counts(side, rows) for side in sides if side is not None]
        if len(counts) < 2:
            return None
        delta, low, high = rate_difference(*counts, **self._method(rows))
        verdict = judge(low, high, "more errors", "fewer errors")
        return Difference(
            program=program,
            baseline=baseline,
            measure=measure,
            delta=delta,
            low=low,
            high=high,
            verdict=verdict,
            rows=len(rows),
        )

    def _method(self, rows: Sequence[int]) -> dict[str, Any]:
        return {"groups": [self._documents[row] for row in rows], "seed": self._seed}


def with_memory(
    answers: Results, probes: pl.DataFrame, problems: Sequence[Problem], paper_task: str, seed: int
) -> Results:
    """The results of the programs' answers, with those of the probes added."""
    rates, (first, *others) = _Rates(problems, seed), answers.programs
    asked = {name: probes.filter(program=name) for name in answers.programs}
    readable = {name: rows.drop_nulls("error") for name, rows in asked.items()}
    programs = {name: _program_rates(asked[name], readable[name], rates) for name in asked}
    differences = [rates.between(readable, name, first, m) for name in others for m in ("stated", "balanced")]
    # Probes are cut from the reasoning, so they mean little if either kind of reply was mostly lost.
    refusal = answers.verdict if answers.inconclusive else _unreadable_probes(programs)
    differences = [d.replace(verdict=NO_VERDICT) if refusal else d for d in differences if d]
    memory = Memory(programs=programs, differences=differences)
    notes = [
        f"{name} was probed on {found.problems} of {len(problems)} problems: the others had no fact "
        "or no reply."
        for name, found in programs.items()
        if found.problems < len(problems)
    ]
    return answers.replace(
        verdict=refusal or _verdict(memory),
        inconclusive=bool(refusal),
        memory=memory,
        tables=memory_tables(memory, paper_task),
        charts=memory_charts(memory),
        failed_calls=sum(found.status.get("failed", 0) for found in programs.values()),
        notes=[*answers.notes, *notes],
        warnings=[*answers.warnings, *(line for item in programs.items() for line in _warnings(*item))],
    )


def _measured(probes: pl.DataFrame, measure: str) -> pl.DataFrame | None:
    """The probes that a measure counts, if there are any of each kind that it needs.

    The balanced rate weighs stated facts and controls equally, so that always yes is as bad as always no.
    """
    if measure == "balanced":
        probes = probes.with_columns(pl.col("kind").replace({"negated": "control", "unstated": "control"}))
        return probes if probes["kind"].n_unique() == 2 else None
    probes = probes.filter(pl.col("kind") == measure)
    return probes if probes.height else None


def _counts(probes: pl.DataFrame, rows: Sequence[int]) -> list[list[tuple[int, int]]]:
    totals = probes.group_by("row", "kind").agg(pl.col("error").sum(), pl.len())
    found = {(row, kind): (errors, trials) for row, kind, errors, trials in totals.iter_rows()}
    kinds = sorted({kind for _, kind in found})
    return [[found.get((row, kind), (0, 0)) for kind in kinds] for row in rows]


def _program_rates(asked: pl.DataFrame, readable: pl.DataFrame, rates: _Rates) -> MemoryRates:
    steps = readable.with_columns(pl.col("step").clip(upper_bound=LAST_STEP))
    return MemoryRates(
        **{measure: rates.of(readable, measure) for measure in MEASURES},
        right_answers=rates.of(readable.filter("answered_right"), "stated"),
        wrong_answers=rates.of(readable.filter(~pl.col("answered_right")), "stated"),
        by_step=[
            StepRates(step=step, stated=rates.of(rows, "stated"), balanced=rates.of(rows, "balanced"))
            for (step,), rows in sorted(steps.partition_by("step", as_dict=True).items())
        ],
        said_yes=100 * readable.filter(value="yes").height / readable.height if readable.height else None,
        problems=asked["row"].n_unique(),
        probes=asked.height,
        unreadable=asked.filter(pl.col("status") != "failed")["error"].null_count(),
        status=dict(asked["status"].value_counts().sort("status").iter_rows()),
    )


def _unreadable_probes(programs: Mapping[str, MemoryRates]) -> str | None:
    lost = {name: found for name, found in programs.items() if 2 * found.unreadable > found.probes}
    if not lost:
        return None
    return (
        f"No verdict: {sum(found.unreadable for found in lost.values()):,} of the "
        f"{sum(found.probes for found in lost.values()):,} probes of {', '.join(lost)} got no readable "
        "reply. Read a few in probes.parquet, then try another model, or one with a larger context."
    )


def _warnings(name: str, found: MemoryRates) -> Iterator[str]:
    if found.balanced and (found.said_yes or 0) >= _YES_SHARE_WORTH_A_WARNING:
        yield (
            f"{name} said yes to {found.said_yes:.0f}% of all probes, the controls among them, so its "
            "rate on stated facts says nothing of its memory."
        )
    if overflowed := found.status.get("overflow"):
        yield f"{overflowed} of {name}'s probes did not fit the context."
    if found.unreadable:
        yield f"The rates leave out {found.unreadable} of {name}'s probes, for lack of a readable reply."


def _verdict(memory: Memory) -> str:
    rates = [
        f"{name} {found.stated.rate:.1f}%"
        + (f" ({found.balanced.rate:.1f}% balanced with the controls)" if found.balanced else "")
        for name, found in memory.programs.items()
        if found.stated
    ]
    if not rates:
        return "No probe got a readable reply, so there is no memory-error rate."
    sentences = [f"Memory errors on stated facts: {', '.join(rates)}."]
    # Where a program has both differences, the balanced one comes last and is the one to trust.
    for d in {d.program: d for d in memory.differences}.values():
        outcome = (
            f"{d.program} makes {d.verdict} than {d.baseline} by {abs(d.delta):.1f} points"
            if d.is_clear
            else f"there is no detectable difference between {d.program} and {d.baseline}"
        )
        sentences.append(f"In the {d.measure} rate, {outcome}.")
    return " ".join(sentences)


def memory_tables(memory: Memory, paper_task: str) -> list[Table]:
    programs = memory.programs.items()
    stated = [
        [
            name,
            *_rates(found.right_answers, found.wrong_answers, found.stated),
            Quantity.interval(found.stated),
        ]
        for name, found in programs
        if found.stated
    ]
    published = [
        [f"paper: GPT-3.5 {kind}", *rates, None, None]
        for kind, rates in MEMORY_ERRORS.get(paper_task, {}).items()
    ]
    tables = [
        table(
            "memory_errors",
            "Memory errors on stated facts (%), by whether the problem was answered right",
            ["program", "right", "wrong", "all", "95% interval"],
            [*stated, *published],
        ),
        table(
            "memory_controls",
            "Errors beside the controls (%); balanced is half stated, half controls",
            ["program", *MEASURES, "said yes", "probes", "unreadable"],
            (
                [name, *_rates(*_by_measure(found).values()), found.said_yes, found.probes, found.unreadable]
                for name, found in programs
            ),
        ),
        table(
            "memory_differences",
            "Differences in memory errors",
            ["difference", "rate", "points", "95% interval", "verdict"],
            ([f"{d.program} - {d.baseline}", d.measure, *difference_cells(d)] for d in memory.differences),
        ),
        table(
            "memory_by_step",
            f"Memory errors by step (%); step {LAST_STEP} includes those after it",
            ["program", "step", "stated", "balanced"],
            (
                [name, s.step, *_rates(s.stated, s.balanced)]
                for name, found in programs
                for s in found.by_step
            ),
        ),
    ]
    return [made for made in tables if made.cells]


def memory_charts(memory: Memory) -> list[Chart]:
    if not any(found.stated for found in memory.programs.values()):
        return []
    by_kind = {
        name: [point(measure, rate.rate, rate) for measure, rate in _by_measure(found).items() if rate]
        for name, found in memory.programs.items()
    }
    by_step = {
        name: [point(step.step, step.stated.rate, step.stated) for step in found.by_step if step.stated]
        for name, found in memory.programs.items()
    }
    return [
        chart("memory_controls", "Memory errors by kind of probe", "bar", ("probe", "errors (%)"), by_kind),
        chart("memory_by_step", "Memory errors on stated facts", "line", ("step", "errors (%)"), by_step),
    ]


def _by_measure(found: MemoryRates) -> dict[str, Rate | None]:
    return {measure: getattr(found, measure) for measure in MEASURES}


def _rates(*found: Rate | None) -> list[float | None]:
    return [rate and rate.rate for rate in found]
