"""What the command prints of several runs, and what heads their page."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...results import NO_VERDICT, Cell, Difference, Results, Table, scope
from .._figures import Number
from ._pairing import SideBySide
from ._tables import models_by_tasks

# With more differences than this, the verdict only counts them, and leaves their sizes to the table.
_MOST_SPELT_OUT = 3


def summary(side: SideBySide) -> Results:
    grid = models_by_tasks(side, links={})
    cells: list[list[Cell]] = [
        [cell.value if isinstance(cell, Number) else cell and str(cell) for cell in row] for row in grid.cells
    ]
    tasks = dict.fromkeys(part.results.task for run in side.runs for part in run.saved.by_task())
    between, within = _verdict_between(side), _verdict_within(side)
    # Differences that are spelt out fill the headline, so the gains within the runs become a note.
    spelt_out = 0 < len(side.pairs) <= _MOST_SPELT_OUT
    verdict = between if spelt_out else f"{between} {within}".strip()
    return Results(
        task=", ".join(tasks),
        verdict=verdict
        or f"These {len(side.runs)} runs stand side by side, with no scores that can be paired.",
        differences=[
            pair.named.replace(program=side.task_prefix(pair) + pair.named.program) for pair in side.pairs
        ],
        tables=[Table(name=grid.name, title=grid.title, columns=list(grid.columns), cells=cells)],
        notes=[*([within] if spelt_out and within else []), *_notes(side)],
        warnings=list(_warnings(side)),
    )


def _verdict_between(side: SideBySide) -> str:
    if len(side.pairs) > _MOST_SPELT_OUT:
        tally = _tally([pair.difference for pair in side.pairs])
        return f"Against the first run on the same problems, a gain {tally}."
    clauses: dict[str, list[str]] = {}
    for pair in side.pairs:
        opening = side.task_prefix(pair) + scope(pair.ours.run.results.metric, pair.difference.rows)
        clauses.setdefault(opening, []).append(_clause(pair.named))
    return " ".join(f"{opening}, {'; '.join(found)}." for opening, found in clauses.items())


def _verdict_within(side: SideBySide) -> str:
    found = [(entry, gain) for entry in side.placed for gain in entry.gains.values()]
    baselines = {entry.run.label(gain.baseline).text for entry, gain in found}
    baseline = baselines.pop() if len(baselines) == 1 else "the baseline"
    tally = _tally([gain for _, gain in found])
    programs = {entry.run.label(gain.program).text for entry, gain in found}
    whose = f" for {programs.pop()}" if len(programs) == 1 else ""
    return f"Across {len(side.runs)} runs{whose}, a gain over {baseline} {tally}." if found else ""


def _notes(side: SideBySide) -> Iterator[str]:
    repeated = {entry.run.model for entry in side.placed if entry.model != entry.run.model}
    for entry in side.placed:
        if entry.run.model in repeated:
            yield f"{entry.model} on {entry.task} is the run in {entry.run.saved.folder}."
        yield from (f"On {entry.task} with {entry.model}, {s}" for s in entry.run.unchecked_sentences())


def _warnings(side: SideBySide) -> Iterator[str]:
    samples = {(e.task, e.run.saved.manifest.data_hash, e.run.results.rows) for e in side.placed}
    for task, count in sorted(Counter(task for task, *_ in samples).items()):
        if count > 1:
            yield (
                f"The runs on {task} may not have used the same problems. Compare scores only within a "
                "run, or by a paired difference."
            )
    for run in side.runs:
        yield from (f"{run.results.title}: {warning}" for warning in run.results.warnings)


def _clause(found: Difference) -> str:
    size = f"{found.delta:+.1f} points, {found.low:+.1f} to {found.high:+.1f}"
    if found.is_clear:
        return f"{found.program} is {found.verdict} than {found.baseline} ({size})"
    return f"there is {found.verdict} between {found.program} and {found.baseline} ({size})"


def _tally(found: Sequence[Difference]) -> str:
    counts = Counter(difference.verdict for difference in found)
    unjudged = counts[NO_VERDICT]
    unclear = len(found) - counts["better"] - counts["worse"] - unjudged
    return (
        f"shows in {counts['better']} of {len(found)} comparisons, a loss in {counts['worse']}, and no "
        f"detectable difference in {unclear}"
        + f"; {unjudged} had too few answers for a verdict"
        * bool(unjudged)
    )
