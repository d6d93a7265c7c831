"""Memory-error rates from a table of probes, with their intervals, tables and charts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ..metrics import rate_difference, rate_interval
from ..results import Chart, Difference, Results, Table
from ..results.figures import Row, chart, difference_cells, interval_cell, point, table
from ..results.runs import Memory, MemoryRates, Rate, StepRates
from ..results.scores import NO_VERDICT, difference
from ..tasks import document_key
from .paper import MEMORY_ERRORS, paper_task
from .planning import Plan

_YES_SHARE_WORTH_A_WARNING = 90
# Few reasonings are longer, so later steps are counted with this one.
LAST_STEP = 8
MEASURES = ("stated", "negated", "unstated", "balanced")


class _Rates:
    """Rates over readable probes. Those of one problem go together, so whole documents are resampled."""

    def __init__(self, plan: Plan) -> None:
        self._documents, self._seed = list(map(document_key, plan.splits.dev)), plan.settings.seed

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
        interval = rate_difference(*counts, **self._method(rows))
        found = difference(program, baseline, interval, words=("more errors", "fewer errors"))
        return found.replace(measure=measure, rows=len(rows))

    def _method(self, rows: Sequence[int]) -> dict[str, Any]:
        return {"groups": [self._documents[row] for row in rows], "seed": self._seed}


def with_memory(answers: Results, probes: pl.DataFrame, plan: Plan) -> Results:
    """The results of the programs' answers, with those of the probes added."""
    rates, (first, *others) = _Rates(plan), answers.programs
    asked = {name: probes.filter(program=name) for name in answers.programs}
    readable = {name: rows.drop_nulls("error") for name, rows in asked.items()}
    programs = {name: _program_rates(asked[name], readable[name], rates) for name in asked}
    differences = [rates.between(readable, name, first, m) for name in others for m in ("stated", "balanced")]
    # Probes are cut from the reasoning, so they mean little if either kind of reply was mostly lost.
    refusal = answers.verdict if answers.inconclusive else _unreadable_probes(programs)
    differences = [d.replace(verdict=NO_VERDICT) if refusal else d for d in differences if d]
    memory = Memory(programs=programs, differences=differences)
    problems = len(plan.splits.dev)
    notes = [
        f"{name} was probed on {found.problems} of {problems} problems: the others had no fact or no reply."
        for name, found in programs.items()
        if found.problems < problems
    ]
    return answers.concluding(_verdict(memory), refusal).replace(
        memory=memory,
        tables=_tables(memory, MEMORY_ERRORS.get(paper_task(plan.data), {})),
        charts=_charts(memory) if any(found.stated for found in programs.values()) else [],
        failed_calls=sum(found.status.get("failed", 0) for found in programs.values()),
        notes=notes,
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
    # Where a program has both differences, the balanced one comes last and is the one to trust.
    trusted = {d.program: d for d in memory.differences}.values()
    findings = (f"In the {d.measure} rate, {d.finding()}{' points' * d.is_clear}." for d in trusted)
    return " ".join([f"Memory errors on stated facts: {', '.join(rates)}.", *findings])


def _tables(memory: Memory, published: Mapping[str, tuple[float, float]]) -> list[Table]:
    stated, controls, steps = [], [], []
    for name, found in memory.programs.items():
        if found.stated:
            rates = _cells(right=found.right_answers, wrong=found.wrong_answers, all=found.stated)
            stated.append({"program": name} | rates | interval_cell(found.stated))
        counts = {"said yes": found.said_yes, "probes": found.probes, "unreadable": found.unreadable}
        controls.append({"program": name} | _cells(**_by_measure(found)) | counts)
        for step in found.by_step:
            steps.append(
                {"program": name, "step": step.step} | _cells(stated=step.stated, balanced=step.balanced)
            )
    for kind, (right, wrong) in published.items():
        stated.append({"program": f"paper: GPT-3.5 {kind}", "right": right, "wrong": wrong})
    differences = [
        {"difference": f"{d.program} - {d.baseline}", "rate": d.measure} | difference_cells(d)
        for d in memory.differences
    ]
    tables = [
        table(
            "memory_errors",
            "Memory errors on stated facts (%), by whether the problem was answered right",
            stated,
        ),
        table(
            "memory_controls",
            "Errors beside the controls (%); balanced is half stated, half controls",
            controls,
        ),
        table("memory_differences", "Differences in memory errors", differences),
        table(
            "memory_by_step", f"Memory errors by step (%); step {LAST_STEP} includes those after it", steps
        ),
    ]
    return [made for made in tables if made.cells]


def _charts(memory: Memory) -> list[Chart]:
    by_kind, by_step = {}, {}
    for name, found in memory.programs.items():
        by_kind[name] = [point(kind, rate.rate, rate) for kind, rate in _by_measure(found).items() if rate]
        by_step[name] = [point(step.step, rate.rate, rate) for step in found.by_step if (rate := step.stated)]
    return [
        chart("memory_controls", "Memory errors by kind of probe", "bar", ("probe", "errors (%)"), by_kind),
        chart("memory_by_step", "Memory errors on stated facts", "line", ("step", "errors (%)"), by_step),
    ]


def _by_measure(found: MemoryRates) -> dict[str, Rate | None]:
    return {measure: getattr(found, measure) for measure in MEASURES}


def _cells(**rates: Rate | None) -> Row:
    return {column: rate and rate.rate for column, rate in rates.items()}
