"""The tables and charts of one run. Each function gives nothing where the run has nothing to show."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ..optimize import SHORTEST
from ..results import Cell, Difference, Quantity, Score, Trial, Unchecked, metric_name
from ._figures import Chart, Mark, Name, Number, Series, Table, Value
from ._runs import ShownRun, colours_of

_TRANSLATION_NOTE = (
    "Translations and gaps are counts, unset names and lines of code are means, and the rest are percentages."
)


def score_cell(score: Score | Unchecked) -> Number:
    return Number(score.score, ".1f", (score.low, score.high))


def difference_cell(difference: Difference) -> Number:
    return Number(difference.delta, "+.1f", (difference.low, difference.high))


def difference_mark(name: str, difference: Difference, colour: str) -> Mark:
    return Mark(name, difference.delta, difference.low, difference.high, colour)


def headlines(run: ShownRun) -> list[tuple[Table, Chart]]:
    """The scores and the differences. Means over seeds come first, where the run has them."""
    shown = [_scores(run, "scores", "Scores"), _differences(run, "differences", "Differences")]
    if means := run.results.means:
        results = run.results.replace(programs=means.programs, differences=means.differences)
        mean = ShownRun(replace(run.saved, results=results))
        shown[:0] = [
            _scores(mean, "mean-scores", "Mean scores over seeds"),
            _differences(mean, "mean-differences", "Mean differences over seeds"),
        ]
    return [(table, chart) for table, chart in shown if table.rows]


def _scores(run: ShownRun, name: str, title: str) -> tuple[Table, Chart]:
    rows, marks = [], []
    plain_scores = [score.score for score in run.results.programs.values() if not score.unchecked]
    for program, score in run.results.programs.items():
        label = run.label(program)
        rows.append([label, score_cell(score), score.unchecked and score.unchecked.score, score.unanswered])
        # Another program may have given the very replies that were checked, and then it has the mark.
        if (own := score.unchecked) and own.score not in plain_scores:
            before = f"{label.text.removesuffix(' (checked)')}, before the check"
            marks.append(Mark(before, own.score, own.low, own.high, label.colour, hollow=True))
        marks.append(Mark(label.text, score.score, score.low, score.high, label.colour))
    note = "With 95% intervals. A reply with no answer counts as wrong."
    if run.unchecked_sentences():
        note += " The unchecked score is that of the same replies before the check."
    return (
        Table(
            name, title, run.subject, ["program", run.metric, "unchecked", "no answer"], rows, note
        ).trimmed(),
        Chart(name, title, run.subject, "score", "program", f"{run.metric} (%)", [Series("", marks)]),
    )


def _differences(run: ShownRun, name: str, title: str) -> tuple[Table, Chart]:
    pairs = [(f"{run.label(d.program)} vs {run.label(d.baseline)}", d) for d in run.results.differences]
    rows = [[pair, difference_cell(d), d.verdict] for pair, d in pairs]
    marks = [difference_mark(pair, d, run.label(d.program).colour) for pair, d in pairs]
    note = " ".join(
        ["Paired by problem. A 95% interval that spans 0 decides nothing.", *run.unchecked_sentences()]
    )
    across = f"difference in {run.metric} (points)"
    return (
        Table(name, title, run.subject, ["pair", "points", "verdict"], rows, note),
        Chart(name, title, run.subject, "difference", "pair", across, [Series("", marks)]),
    )


def costs(run: ShownRun) -> list[Table]:
    rows = [
        [
            run.label(name),
            Number(cost.calls, ".2f"),
            Number(cost.prompt_tokens, ",.0f"),
            Number(cost.completion_tokens, ",.0f"),
            None if cost.usd is None else Number(cost.usd, ".6f" if cost.usd else ".0f"),
        ]
        for name, score in run.results.programs.items()
        if (cost := score.cost)
    ]
    note = "Without the cache. A shared translation is counted once."
    if any(row[-1] is None for row in rows):
        note += " The price is unknown."
    columns = ["program", "calls", "tokens in", "tokens out", "US dollars"]
    return [Table("cost", "Cost per question", run.subject, columns, rows, note)] if rows else []


def confusions(run: ShownRun) -> dict[str, Table]:
    """By program, where answers are labels. The last column holds the replies that gave no answer."""
    return {
        name: Table(
            f"confusion-{run.label(name)}",
            f"Answers of {run.label(name)}",
            run.subject,
            ["expected", *next(iter(counts.values()))],
            [[expected, *given.values()] for expected, given in counts.items()],
            "Rows are the expected answers, and columns those given.",
        )
        for name, score in run.results.programs.items()
        if (counts := score.confusion)
    }


def checks(run: ShownRun) -> list[Table]:
    note = "Counts of answers. Those put right and put wrong are among the changed."
    return _by_program(run, "check", "What the check did", note, lambda s: dict(s.check or {}))


def details(run: ShownRun) -> list[Table]:
    """Every metric, how the replies ended, and how good the translations are."""
    translations = _by_program(
        run, "translation", "Translations", _TRANSLATION_NOTE, lambda s: s.translation or {}
    )
    return [
        *_by_program(run, "metrics", "Every metric", "In percent.", lambda score: score.metrics),
        *_by_program(run, "status", "Replies by status", "", lambda score: score.status, missing=0),
        *map(_with_programs_as_columns, translations),
    ]


def _with_programs_as_columns(table: Table) -> Table:
    """Many measures side by side would shrink to nothing on a printed page."""
    programs, *rows = zip(table.columns, *table.rows, strict=True)
    return replace(table, columns=["measure", *map(str, programs[1:])], rows=rows)


def _by_program(
    run: ShownRun,
    name: str,
    title: str,
    note: str,
    figures_of: Callable[[Score], Mapping[str, float]],
    missing: int | None = None,
) -> list[Table]:
    found = {program: figures_of(score) for program, score in run.results.programs.items()}
    keys = list(dict.fromkeys(key for figures in found.values() for key in figures))
    rows = [
        [run.label(program), *(figures.get(key, missing) for key in keys)]
        for program, figures in found.items()
        if figures
    ]
    columns = ["program", *(metric_name(key).replace("_", " ") for key in keys)]
    return [Table(name, title, run.subject, columns, rows, note)] if rows else []


def trials(run: ShownRun) -> list[Table | Chart]:
    """The chart, the table of the chosen trials, and the table of all of them."""
    searches = [(run.label(name), tried) for name, tried in run.results.trials.items()]
    every = [(name, trial) for name, tried in searches for trial in tried]
    if not every:
        return []
    series = [Series(name.text, _trial_marks(tried), name.colour) for name, tried in searches]
    # Trials are scored on the dev problems, and not on the run's held-out ones.
    subject = replace(run.subject, sizes=[max(trial.rows for _, trial in every)])
    score = f"dev {run.metric}"
    columns = ["program", "setting", score, "tokens in", "trial", "problems", "outcome"]
    chosen = [_trial_row(name, trial)[:4] for name, trial in every if trial.chosen]
    note = "Each mark is a trial. Hollow ones were dropped early, on fewer problems."
    caution = "They were chosen for these scores, so new problems will usually score lower."
    return [
        Chart(
            "trials",
            "Score against tokens",
            subject,
            "scatter",
            "prompt tokens",
            f"{score} (%)",
            series,
            note,
        ),
        Table("chosen", "Chosen trials", subject, columns[:4], chosen, caution),
        Table("trials", "Every trial", subject, columns, [_trial_row(name, trial) for name, trial in every]),
    ]


def _trial_row(program: Name, trial: Trial) -> list[Value]:
    setting = ", ".join(
        f"{name.replace('_', ' ')} {'shortest' if value == SHORTEST else value}"
        for name, value in trial.params.items()
    )
    tokens = None if trial.prompt_tokens is None else Number(trial.prompt_tokens, ",.0f")
    outcome = "chosen" if trial.chosen else trial.state
    return [program, setting, trial.score, tokens, trial.number + 1, trial.rows, outcome]


def _trial_marks(tried: list[Trial]) -> list[Mark]:
    return [
        Mark(
            trial.prompt_tokens, trial.score, hollow=trial.state != "complete", label="chosen" * trial.chosen
        )
        for trial in tried
        if trial.score is not None and trial.prompt_tokens is not None
    ]


def findings(run: ShownRun) -> list[Table | Chart]:
    """The figures that a probe, ablation, curve or reproduction brings with it."""
    figures: list[Table | Chart] = []
    for chart in run.results.charts:
        colours = colours_of([series.name for series in chart.series])
        series = [
            Series(each.name, [Mark(p.x, p.y, p.low, p.high) for p in each.points], colours[each.name])
            for each in chart.series
        ]
        figures.append(
            Chart(chart.name, chart.title, run.subject, chart.kind, chart.x_label, chart.y_label, series)
        )
    for table in run.results.tables:
        rows = [[_shown(cell) for cell in row] for row in table.cells]
        figures.append(Table(table.name, table.title, run.subject, table.columns, rows))
    return figures


def _shown(cell: Cell) -> Value:
    if isinstance(cell, Quantity):
        return Number(cell.value, "+.1f" if cell.signed else ".1f", cell.bounds)
    return cell
