"""The tables, charts and prompts of one run. Each function gives nothing where there is nothing to show."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..optimize.pool import SHORTEST
from ..programs import load_program
from ..programs.loading import read_program
from ..programs.modules import stages_of, translates
from ..programs.stage import FORMAT_KEY, messages_of
from ..results import Chart, Point, Quantity, Results, SavedRun, Score, Table, Trial, figures
from ..results.figures import POLICY_SHARE, Figure, Row, Subject, chart, point, table
from ..results.scores import metric_name

# Given in place of the saved models, which may not be usable where the report is rebuilt.
_NO_MODEL = object()


def headlines(results: Results) -> Iterator[tuple[Table, Chart]]:
    """The scores and the differences. Where a run has several seeds, these are their means."""
    found, label = results.overall, results.overall.label

    def named(name: str) -> tuple[str, str]:
        return (f"mean-{name}", f"Mean {name} over seeds") if results.means else (name, name.capitalize())

    if found.programs:
        note, points = "With 95% intervals. A reply with no answer counts as wrong.", []
        if any(score.unchecked for score in found.programs.values()):
            note += " The unchecked score is that of the same replies before the check."
        plain_scores = [score.score for score in found.programs.values() if not score.unchecked]
        for name, score in found.programs.items():
            # Another program may have given the very replies that were checked, and then it has the point.
            if (own := score.unchecked) and own.score not in plain_scores:
                before = f"{label(name).removesuffix(' (checked)')}, before the check"
                points.append(point(before, own.score, own, program=label(name), hollow=True))
            points.append(point(label(name), score.score, score, program=label(name)))
        yield (
            table(*named("scores"), figures.score_rows(found, found.measure), note=note),
            chart(*named("scores"), "score", ("program", f"{found.measure} (%)"), {"": points}),
        )
    if found.differences:
        note = "Paired by problem. A 95% interval that spans 0 decides nothing."
        points = [
            point(figures.pair_name(d, label), d.delta, d, program=label(d.program))
            for d in found.differences
        ]
        axes = ("pair", f"difference in {found.measure} (points)")
        yield (
            table(*named("differences"), figures.difference_rows(found), note=note),
            chart(*named("differences"), "difference", axes, {"": points}),
        )


def costs(results: Results) -> list[Figure]:
    rows = [
        {"program": results.label(name), "calls": Quantity(value=cost.calls, decimals=2)}
        | figures.token_cells(cost)
        | {"US dollars": None if cost.usd is None else Quantity(value=cost.usd, decimals=6 * bool(cost.usd))}
        | {POLICY_SHARE: score.decided_by_policy}
        for name, score in results.programs.items()
        if (cost := score.cost)
    ]
    note = "Without the cache. A shared translation is counted once."
    if any(row["US dollars"] is None for row in rows):
        note += " The price is unknown."
    shown = table("cost", "Cost per question", figures.without_empty_columns(rows), note=note)
    return [shown, *figures.cost_charts([results] if results.command == "compare" else [])] if rows else []


def confusions(results: Results) -> dict[str, Table]:
    """By program, where answers are labels. The last column holds the replies that gave no answer."""
    return {
        name: Table(
            name=f"confusion-{results.label(name)}",
            title=f"Answers of {results.label(name)}",
            columns=["expected", *next(iter(counts.values()))],
            cells=[[expected, *given.values()] for expected, given in counts.items()],
            note="Rows are the expected answers, and columns those given.",
        )
        for name, score in results.programs.items()
        if (counts := score.confusion)
    }


def checks(results: Results) -> list[Table]:
    note = "Counts of answers. Those put right and put wrong are among the changed."
    rows = _by_program(results, lambda score: dict(score.check or {}))
    return [table("check", "What the check did", rows, note=note)] if rows else []


def details(results: Results) -> list[Table]:
    """Every metric, how the replies ended, and how good the translations are."""
    metrics = _by_program(results, lambda score: score.metrics | {POLICY_SHARE: score.decided_by_policy})
    no_replies = {status: 0 for score in results.programs.values() for status in score.status}
    # These measures run down the page. Side by side, they would shrink to nothing in print.
    translations = {
        results.label(name): s.translation for name, s in results.programs.items() if s.translation
    }
    measures = [
        {"measure": key.replace("_", " ")} | {name: found.get(key) for name, found in translations.items()}
        for key in dict.fromkeys(key for found in translations.values() for key in found)
    ]
    note = "Translations and gaps are counts; unset names and lines of code, means; the rest, percentages."
    tables = [
        table("metrics", "Every metric", figures.without_empty_columns(metrics), note="In percent."),
        table("status", "Replies by status", _by_program(results, lambda score: no_replies | score.status)),
        table("translation", "Translations", measures, note=note),
    ]
    return [shown for shown in tables if shown.cells]


def _by_program(results: Results, figures_of: Callable[[Score], Mapping[str, float | None]]) -> list[Row]:
    return [
        {"program": results.label(name), **{metric_name(key).replace("_", " "): found[key] for key in found}}
        for name, score in results.programs.items()
        if (found := figures_of(score))
    ]


def trials(results: Results, subject: Subject) -> list[Figure]:
    """The chart, the table of the chosen trials, and the table of all of them."""
    every = [(results.label(name), trial) for name, tried in results.trials.items() for trial in tried]
    if not every:
        return []
    # Trials are scored on the dev problems, and not on the run's held-out ones.
    about, score = subject.replace(sizes=[max(trial.rows for _, trial in every)]), f"dev {results.measure}"
    # Earlier versions stored only the length of a trial's instructions and demonstrations.
    is_cost = any(trial.completion_tokens is not None for _, trial in every)
    heading, across = ("tokens in", "prompt tokens") if is_cost else ("prompt length",) * 2
    rows, chosen, series = [], [], {name: [] for name, _ in every}
    for name, trial in every:
        tokens = None if trial.prompt_tokens is None else Quantity(value=trial.prompt_tokens, decimals=0)
        row = {"program": name, "setting": _setting(trial), score: trial.score, heading: tokens}
        outcome = "chosen" if trial.chosen else trial.state
        rows.append(row | {"trial": trial.number + 1, "problems": trial.rows, "outcome": outcome})
        chosen += [row] * trial.chosen
        if trial.score is not None and trial.prompt_tokens is not None:
            hollow, label = trial.state != "complete", "chosen" * trial.chosen
            series[name].append(Point(x=trial.prompt_tokens, y=trial.score, hollow=hollow, label=label))
    axes, note = (
        (across, f"{score} (%)"),
        "Each mark is a trial. Hollow ones were dropped early, on fewer problems.",
    )
    caution = "They were chosen for these scores, so new problems will usually score lower."
    return [
        chart("trials", "Score against tokens", "scatter", axes, series, note=note, subject=about),
        table("chosen", "Chosen trials", chosen, note=caution, subject=about),
        table("trials", "Every trial", rows, subject=about),
    ]


def _setting(trial: Trial) -> str:
    shown = {name: "shortest" if value == SHORTEST else value for name, value in trial.params.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())


class Part(NamedTuple):
    title: str
    text: str
    is_code: bool = False


class Prompt(NamedTuple):
    """One predictor's prompt. Each demonstration is a row of parts."""

    stage: str
    instruction: str
    demonstrations: tuple[tuple[Part, ...], ...]
    as_sent: bool


def prompts_of(run: SavedRun) -> dict[Prompt, list[str]]:
    """Each prompt, with the programs that share it."""
    order = {name: place for place, name in enumerate(run.results.programs)}
    prompts: dict[Prompt, list[str]] = {}
    for path in sorted(run.files(".json"), key=lambda path: order.get(path.stem, len(order))):
        is_users_class = "class" in read_program(path)[FORMAT_KEY]
        for prompt in _as_saved(path) if is_users_class else _as_sent(path):
            prompts.setdefault(prompt, []).append(path.stem)
    return prompts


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
