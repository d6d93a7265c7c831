"""The tables, charts and prompts of one run. Each function gives nothing where there is nothing to show."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..optimize.pool import SHORTEST
from ..programs import load_program
from ..programs.loading import read_program
from ..programs.modules import stages_of, translates
from ..programs.stage import FORMAT_KEY, messages_of
from ..results import Chart, Comparison, Point, Quantity, Results, SavedRun, Score, Table, Trial
from ..results.figures import (
    POLICY_SHARE,
    Cell,
    Subject,
    chart,
    cost_charts,
    differences_table,
    point,
    score_cells,
    table,
    table_of,
    token_cells,
)
from ..results.scores import metric_name

_TRANSLATION_NOTE = (
    "Translations and gaps are counts, unset names and lines of code are means, and the rest are percentages."
)
# Given in place of the saved models, which may not be usable where the report is rebuilt.
_NO_MODEL = object()


def headlines(results: Results) -> list[tuple[Table, Chart]]:
    """The scores and the differences. Where a run has several seeds, these are their means."""
    found = results.overall
    names = ("mean-scores", "mean-differences") if results.means else ("scores", "differences")
    titles = [name.replace("-", " ").capitalize() + " over seeds" * bool(results.means) for name in names]
    differences = differences_table(found, names[1], titles[1])
    points = [
        point(str(row[0]), d.delta, d, program=found.label(d.program))
        for row, d in zip(differences.cells, found.differences, strict=True)
    ]
    axes = ("pair", f"difference in {found.measure} (points)")
    shown = [
        _scores(found, names[0], titles[0]),
        (differences, chart(names[1], titles[1], "difference", axes, {"": points})),
    ]
    return [pair for pair in shown if pair[0].cells]


def _scores(found: Comparison, name: str, title: str) -> tuple[Table, Chart]:
    rows, points = [], []
    plain_scores = [score.score for score in found.programs.values() if not score.unchecked]
    for program, score in found.programs.items():
        label = found.label(program)
        rows.append({"program": label, **score_cells(score, found.measure), "no answer": score.unanswered})
        # Another program may have given the very replies that were checked, and then it has the point.
        if (own := score.unchecked) and own.score not in plain_scores:
            before = f"{label.removesuffix(' (checked)')}, before the check"
            points.append(point(before, own.score, own, program=label, hollow=True))
        points.append(point(label, score.score, score, program=label))
    note = "With 95% intervals. A reply with no answer counts as wrong."
    if any(score.unchecked for score in found.programs.values()):
        note += " The unchecked score is that of the same replies before the check."
    axes = ("program", f"{found.measure} (%)")
    return table_of(name, title, rows, note=note), chart(name, title, "score", axes, {"": points})


def costs(results: Results) -> list[Table | Chart]:
    rows = [
        {"program": results.label(name), "calls": Quantity(value=cost.calls, decimals=2), **token_cells(cost)}
        | {"US dollars": None if cost.usd is None else Quantity(value=cost.usd, decimals=6 * bool(cost.usd))}
        | {POLICY_SHARE: score.decided_by_policy}
        for name, score in results.programs.items()
        if (cost := score.cost)
    ]
    note = "Without the cache. A shared translation is counted once."
    if any(row["US dollars"] is None for row in rows):
        note += " The price is unknown."
    charts = cost_charts([results]) if results.command == "compare" else []
    return [table_of("cost", "Cost per question", rows, note=note), *charts] if rows else []


def confusions(results: Results) -> dict[str, Table]:
    """By program, where answers are labels. The last column holds the replies that gave no answer."""
    return {
        name: table(
            f"confusion-{results.label(name)}",
            f"Answers of {results.label(name)}",
            ["expected", *next(iter(counts.values()))],
            [[expected, *given.values()] for expected, given in counts.items()],
            note="Rows are the expected answers, and columns those given.",
        )
        for name, score in results.programs.items()
        if (counts := score.confusion)
    }


def checks(results: Results) -> list[Table]:
    note = "Counts of answers. Those put right and put wrong are among the changed."
    return _by_program(results, "check", "What the check did", note, lambda s: dict(s.check or {}))


def details(results: Results) -> list[Table]:
    """Every metric, how the replies ended, and how good the translations are."""
    translations = _by_program(
        results, "translation", "Translations", _TRANSLATION_NOTE, lambda s: s.translation or {}
    )
    return [
        *_by_program(results, "metrics", "Every metric", "In percent.", _metrics),
        *_by_program(results, "status", "Replies by status", "", lambda score: score.status, missing=0),
        *map(_with_programs_as_columns, translations),
    ]


def _metrics(score: Score) -> dict[str, float]:
    return score.metrics | (
        {} if score.decided_by_policy is None else {POLICY_SHARE: score.decided_by_policy}
    )


def _with_programs_as_columns(wide: Table) -> Table:
    """Many measures side by side would shrink to nothing on a printed page."""
    programs, *rows = zip(wide.columns, *wide.cells, strict=True)
    return table(wide.name, wide.title, ["measure", *map(str, programs[1:])], rows, note=wide.note)


def _by_program(
    results: Results,
    name: str,
    title: str,
    note: str,
    figures_of: Callable[[Score], Mapping[str, float]],
    missing: int | None = None,
) -> list[Table]:
    found = {program: figures_of(score) for program, score in results.programs.items()}
    keys = list(dict.fromkeys(key for figures in found.values() for key in figures))
    rows = [
        [results.label(program), *(figures.get(key, missing) for key in keys)]
        for program, figures in found.items()
        if figures
    ]
    columns = ["program", *(metric_name(key).replace("_", " ") for key in keys)]
    return [table(name, title, columns, rows, note=note)] if rows else []


def trials(results: Results, subject: Subject) -> list[Table | Chart]:
    """The chart, the table of the chosen trials, and the table of all of them."""
    searches = {results.label(name): tried for name, tried in results.trials.items()}
    every = [(name, trial) for name, tried in searches.items() for trial in tried]
    if not every:
        return []
    # Trials are scored on the dev problems, and not on the run's held-out ones.
    about, score = subject.replace(sizes=[max(trial.rows for _, trial in every)]), f"dev {results.measure}"
    # Earlier versions stored only the length of a trial's instructions and demonstrations.
    is_cost = any(trial.completion_tokens is not None for _, trial in every)
    heading, across = ("tokens in", "prompt tokens") if is_cost else ("prompt length",) * 2
    columns = ["program", "setting", score, heading, "trial", "problems", "outcome"]
    chosen = [_trial_row(name, trial)[:4] for name, trial in every if trial.chosen]
    series = {name: _trial_points(tried) for name, tried in searches.items()}
    note = "Each mark is a trial. Hollow ones were dropped early, on fewer problems."
    caution = "They were chosen for these scores, so new problems will usually score lower."
    return [
        chart(
            "trials",
            "Score against tokens",
            "scatter",
            (across, f"{score} (%)"),
            series,
            note=note,
            subject=about,
        ),
        table("chosen", "Chosen trials", columns[:4], chosen, note=caution, subject=about),
        table("trials", "Every trial", columns, (_trial_row(*pair) for pair in every), subject=about),
    ]


def _trial_row(program: str, trial: Trial) -> list[Cell]:
    setting = ", ".join(
        f"{name.replace('_', ' ')} {'shortest' if value == SHORTEST else value}"
        for name, value in trial.params.items()
    )
    tokens = None if trial.prompt_tokens is None else Quantity(value=trial.prompt_tokens, decimals=0)
    outcome = "chosen" if trial.chosen else trial.state
    return [program, setting, trial.score, tokens, trial.number + 1, trial.rows, outcome]


def _trial_points(tried: list[Trial]) -> list[Point]:
    return [
        Point(
            x=trial.prompt_tokens,
            y=trial.score,
            hollow=trial.state != "complete",
            label="chosen" * trial.chosen,
        )
        for trial in tried
        if trial.score is not None and trial.prompt_tokens is not None
    ]


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    is_code: bool = False


@dataclass(frozen=True)
class Prompt:
    """One predictor's prompt. Each demonstration is a row of parts."""

    stage: str
    instruction: str
    demonstrations: tuple[tuple[Part, ...], ...]
    as_sent: bool
    programs: list[str] = field(default_factory=list, compare=False)


def prompts_of(run: SavedRun) -> list[Prompt]:
    """A prompt that several programs share is given once."""
    order = {name: place for place, name in enumerate(run.results.programs)}
    prompts: dict[Prompt, Prompt] = {}
    for path in sorted(run.files(".json"), key=lambda path: order.get(path.stem, len(order))):
        is_users_class = "class" in read_program(path)[FORMAT_KEY]
        for prompt in _as_saved(path) if is_users_class else _as_sent(path):
            prompts.setdefault(prompt, prompt).programs.append(path.stem)
    return list(prompts)


def _as_sent(path: Path) -> Iterator[Prompt]:
    for name, stage in stages_of(load_program(path, model=_NO_MODEL, translator=_NO_MODEL)).items():
        system, *turns = (message["content"] for message in messages_of(stage))
        reads_code = "code" in getattr(stage.signature, "input_fields", ())
        demonstrations = tuple(
            (Part("Shown", shown, reads_code), Part("Reply", reply, translates(stage)))
            for shown, reply in zip(turns[::2], turns[1::2], strict=False)
        )
        yield Prompt(name, system, demonstrations, as_sent=True)


def _as_saved(path: Path) -> Iterator[Prompt]:
    """A user's class is not imported to make a report, so its prompts are read from DSPy's JSON."""
    for name, state in read_program(path).items():
        if "signature" in state:
            demonstrations = tuple(
                tuple(Part(key, str(value)) for key, value in demo.items() if value and key != "augmented")
                for demo in state["demos"]
            )
            yield Prompt(name, state["signature"]["instructions"], demonstrations, as_sent=False)
