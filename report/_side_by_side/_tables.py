"""The tables and charts of several runs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import mean

from .._figures import Chart, Mark, Name, Number, Series, Subject, Table, Value
from .._one_run import difference_cell, difference_mark, score_cell
from ._pairing import SideBySide


def models_by_tasks(side: SideBySide, links: Mapping[Path, str]) -> Table:
    """`links` gives the address of each run's own report, by its folder."""
    metrics = {entry.task: entry.run.metric for entry in side.placed}
    scores: dict[tuple[str, str], dict[str, Number]] = {}
    names: dict[tuple[str, str], Name] = {}
    gains: dict[tuple[str, str], list[float]] = {}
    for entry in side.placed:
        programs = entry.run.results.programs
        best = max(score.score for score in programs.values())
        for program, score in programs.items():
            row, gain = (entry.model, entry.run.label(program).text), entry.gains.get(program)
            names.setdefault(row, entry.run.label(program))
            scores.setdefault(row, {})[entry.task] = Number(
                score.score,
                bold=len(programs) > 1 and score.score == best,
                mark="†" if gain and gain.is_clear else "",
                unchecked=score.unchecked.score if score.unchecked else None,
                link=links.get(entry.run.saved.folder, ""),
            )
            gains.setdefault(row, []).extend([gain.delta] if gain else [])
    rows = [
        [
            row[0],
            names[row],
            *map(by_task.get, metrics),
            Number(mean(gains[row]), "+.1f") if gains[row] else None,
        ]
        for row, by_task in scores.items()
    ]
    note = (
        "Bold is a run's highest. † marks a detectable difference from the baseline, a run's first "
        "program. The gain over it is averaged across tasks."
    )
    if len(side.subject.metrics) > 1:
        note = f"Scores are {', '.join(f'{metric} for {task}' for task, metric in metrics.items())}. {note}"
    columns = ["model", "program", *metrics, "mean gain"]
    return Table("models-by-tasks", "Models by tasks", side.subject, columns, rows, note)


def between_runs(side: SideBySide) -> tuple[Table, Chart]:
    rows, marks = [], []
    models = {f"{pair.ours.model} minus {pair.theirs.model}" for pair in side.pairs}
    for pair in side.pairs:
        found = pair.difference
        program, baseline = pair.ours.run.label(found.program), pair.theirs.run.label(found.baseline)
        name = Name(
            program.text if program.text == baseline.text else f"{program} vs {baseline}", program.colour
        )
        figures = [difference_cell(found), found.rows, found.verdict]
        rows.append([pair.ours.task, name, pair.ours.model, pair.theirs.model, *figures])
        whose = f", {pair.ours.model} minus {pair.theirs.model}" if len(models) > 1 else ""
        marks.append(difference_mark(f"{side.task_prefix(pair)}{name}{whose}", found, name.colour))
    paired = [entry.run.subject for pair in side.pairs for entry in (pair.theirs, pair.ours)]
    about = replace(Subject.of_all(paired), sizes=[pair.difference.rows or 0 for pair in side.pairs])
    title = "Differences between runs"
    columns = ["task", "program", "model", "against", "points", "problems", "verdict"]
    note = "Paired on the problems that both runs scored. A 95% interval that spans 0 decides nothing."
    across = f"{models.pop() if len(models) == 1 else 'difference'} (points)"
    return (
        Table("between-runs", title, about, columns, rows, note),
        Chart("between-runs", title, about, "difference", "program", across, [Series("", marks)]),
    )


def scores(side: SideBySide) -> Table:
    """Every score with its interval, and its difference from its run's first program."""
    rows: list[list[Value]] = []
    for entry in side.placed:
        for program, score in entry.run.results.programs.items():
            gain = entry.gains.get(program)
            unchecked = score.unchecked.score if score.unchecked else None
            figures = [score_cell(score), unchecked, gain and difference_cell(gain), entry.run.results.rows]
            rows.append([entry.model, entry.task, entry.run.label(program), *figures])
    columns = ["model", "task", "program", "score", "unchecked", "gain", "problems"]
    return Table("scores", "Scores and gains", side.subject, columns, rows, "With 95% intervals.").trimmed()


def gains(side: SideBySide) -> Chart:
    marks: dict[tuple[str, str], list[Mark]] = {}
    for entry in side.placed:
        row = f"{entry.task}, {entry.model}" if len({e.model for e in side.placed}) > 1 else entry.task
        for program, gain in entry.gains.items():
            name = entry.run.label(program)
            pair = f"{name} vs {entry.run.label(gain.baseline)}"
            marks.setdefault((pair, name.colour), []).append(difference_mark(row, gain, name.colour))
    series = [Series(pair, its_marks, colour) for (pair, colour), its_marks in marks.items()]
    title = f"Gain of {series[0].name}" if len(series) == 1 else "Gain over the baseline"
    across = "difference (points)"
    return Chart("gains", title, side.subject, "difference", "run", across, series, "With 95% intervals.")
