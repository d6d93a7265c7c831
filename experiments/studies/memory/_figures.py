"""The tables and charts of a probe."""

from ....results import Chart, Memory, MemoryRates, Quantity, Rate, Table
from .._figures import chart, difference_cells, point, table
from .._published import MEMORY_ERRORS

# Few reasonings are longer, so later steps are counted with this one.
LAST_STEP = 8
MEASURES = ("stated", "negated", "unstated", "balanced")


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
