"""The tables, charts and prompts of a page. Each function gives nothing where there is nothing to show."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..optimize.pool import SHORTEST
from ..programs import load_program
from ..programs.loading import read_program
from ..programs.modules import stages_of, translates
from ..programs.stage import FORMAT_KEY, messages_of
from ..results import Chart, Quantity, Results, SavedRun, Score, Table, figures
from ..results.figures import POLICY_SHARE, Figure, Row, Subject, chart, table
from ..results.runs import RESULTS
from ..results.scores import metric_name
from ..results.side_by_side import SideBySide, by_task

_PAIRED = "Paired on the problems that both answered. A 95% interval that spans 0 decides nothing."


def scores(results: Results) -> tuple[Table, Chart]:
    """Where a run has several seeds, these are their means."""
    named = ("mean-scores", "Mean scores over seeds") if results.means else ("scores", "Scores")
    rows = figures.score_rows(results.overall, results.measure, tokens=False)
    note = "In percent, with 95% intervals. A reply with no answer counts as wrong."
    if any(row["unchecked"] for row in rows):
        note += " The unchecked score is that of the same replies before the check."
    points, found = [], results.overall
    plain_scores = [score.score for score in found.programs.values() if not score.unchecked]
    for label, score in ((found.label(name), score) for name, score in found.programs.items()):
        # Another program may have given the very replies that were checked, and then it has the point.
        if (own := score.unchecked) and own.score not in plain_scores:
            before = f"{label.removesuffix(' (checked)')}, before the check"
            points.append({"program": label, "answers": before, "score": Quantity.of(own), "hollow": True})
        points.append({"program": label, "answers": label, "score": Quantity.of(score)})
    drawn = chart(*named, "score", points, "answers", "score", y_label=f"{results.measure} (%)")
    return table(*named, rows, note=note), drawn


def differences(results: Results) -> tuple[Table, Chart]:
    named = ("mean-differences", "Mean differences") if results.means else ("differences", "Differences")
    found = results.overall
    rows, colours = figures.difference_rows(found), [found.label(d.program) for d in found.differences]
    return table(*named, rows, note=_PAIRED), _difference_chart(named, rows, colours)


def between_runs(side: SideBySide) -> tuple[Table, Chart]:
    rows = [
        {"task": ours.task, "program": " vs ".join(dict.fromkeys((found.program, found.baseline)))}
        | {"model": ours.model, "against": theirs.model}
        | {"points": Quantity.of(found), "problems": found.rows, "verdict": found.verdict}
        for ours, theirs, found in side.pairs
    ]
    subject = Subject.of([each.replace(rows=d.rows) for *both, d in side.pairs for each in reversed(both)])
    named, colours = ("between-runs", "Differences between runs"), [d.program for *_, d in side.pairs]
    drawn = _difference_chart(named, figures.difference_rows(side.between()), colours)
    return table(*named, rows, note=_PAIRED, subject=subject, groups=1), drawn.replace(subject=subject)


def _difference_chart(named: tuple[str, str], rows: list[Row], programs: list[str]) -> Chart:
    """Each difference has the colour of its program."""
    points = [{**row, "program": program} for row, program in zip(rows, programs, strict=True)]
    return chart(*named, "difference", points, "pair", "points", y_label="difference (points)")


def costs(results: Results) -> list[Figure]:
    def cells(score: Score) -> dict[str, Any]:
        if not (cost := score.cost):
            return {}
        return {
            "calls": Quantity(value=cost.calls, decimals=2),
            "tokens in": round(cost.prompt_tokens),
            "tokens out": round(cost.completion_tokens),
            "US dollars": cost.usd and Quantity(value=cost.usd, decimals=6),
        }

    note = "Without the cache. A shared translation is counted once. Dollars need a known price."
    drawn = figures.cost_chart([results], "Score against cost") if results.command == "compare" else None
    return [*_by_program(results, "cost", "Cost per question", cells, note), *filter(None, [drawn])]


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
    return _by_program(results, "check", "What the check did", lambda score: dict(score.check or {}), note)


def details(results: Results) -> list[Table]:
    """Every metric, how the replies ended, and how good the translations are."""
    # These measures run down the page. Side by side, they would shrink to nothing in print.
    measures: dict[str, dict[str, Any]] = {}
    for name, score in results.programs.items():
        for key, value in (score.translation or {}).items():
            measures.setdefault(key, {"measure": metric_name(key)})[results.label(name)] = value
    note = "Translations and gaps are counts; unset names and lines of code, means; the rest, percentages."
    no_replies = {status: 0 for score in results.programs.values() for status in score.status}
    return [
        *_by_program(results, "metrics", "Every metric (%)", lambda score: score.metrics),
        *_by_program(results, "status", "Replies by status", lambda score: no_replies | score.status),
        *([table("translation", "Translations", list(measures.values()), note=note)] if measures else []),
    ]


def _by_program(
    results: Results, name: str, title: str, cells: Callable[[Score], Mapping[str, Any]], note: str = ""
) -> list[Table]:
    rows = [
        {"program": results.label(program)}
        | {metric_name(key): value for key, value in found.items()}
        | {POLICY_SHARE: score.decided_by_policy}
        for program, score in results.programs.items()
        if (found := cells(score))
    ]
    return [table(name, title, rows, note=note)] if rows else []


def trials(results: Results, subject: Subject) -> list[Figure]:
    every = [(results.label(name), trial) for name, tried in results.trials.items() for trial in tried]
    if not every:
        return []
    # Trials are scored on the dev problems, and not on the run's held-out ones.
    about, score = subject.replace(sizes=[max(trial.rows for _, trial in every)]), f"dev {results.measure}"
    # Earlier versions stored only the length of a trial's instructions and demonstrations.
    tokens = "prompt tokens" if any(trial.completion_tokens for _, trial in every) else "prompt length"
    rows, points = [], []
    for name, trial in every:
        params = {key: "shortest" if value == SHORTEST else value for key, value in trial.params.items()}
        row = {"program": name, "setting": ", ".join(f"{metric_name(key)} {params[key]}" for key in params)}
        row |= {score: trial.score, tokens: trial.prompt_tokens and round(trial.prompt_tokens)}
        rows.append(row | {"problems": trial.rows, "outcome": "chosen" if trial.chosen else trial.state})
        points.append(row | {"hollow": trial.state != "complete", "label": "chosen" if trial.chosen else ""})
    legend = "Each mark is a trial. Hollow ones were dropped early, on fewer problems."
    caution = "The best were chosen for these scores, so new problems will usually score lower."
    looks = {"y_label": f"{score} (%)", "note": legend, "subject": about}
    return [
        chart("trials", "Score against tokens", "scatter", points, tokens, score, **looks),
        table("trials", "Every trial", rows, note=caution, subject=about),
    ]


def findings(results: Results) -> list[Figure]:
    """The figures that a study brings with it, each with its own run as its subject."""
    subject = Subject.of(list(by_task(results)))
    return [figure.replace(subject=subject) for figure in (*results.charts, *results.tables)]


class Prompt(NamedTuple):
    """One predictor's prompt. A demonstration's parts are each a title, a text, and whether that is code."""

    stage: str
    instruction: str
    demonstrations: tuple[tuple[tuple[str, str, bool], ...], ...]
    as_sent: bool


def prompts_of(run: SavedRun) -> dict[Prompt, list[str]]:
    """Each prompt, with the programs that share it."""
    prompts: dict[Prompt, list[str]] = {}
    # The manifest lists files by name, so the programs that were scored give the order.
    names = dict.fromkeys([*(f"{program}.json" for program in run.results.programs), *run.manifest.files])
    for path in (run.folder / Path(name).name for name in names if name in run.manifest.files):
        if path.suffix == ".json" and path.name != RESULTS:
            for prompt in _as_saved(path) if "class" in read_program(path)[FORMAT_KEY] else _as_sent(path):
                prompts.setdefault(prompt, []).append(path.stem)
    return prompts


def _as_sent(path: Path) -> Iterator[Prompt]:
    no_model = object()  # The saved models may not be usable where the report is rebuilt.
    for name, stage in stages_of(load_program(path, model=no_model, translator=no_model)).items():
        system, *turns = (message["content"] for message in messages_of(stage))
        reads_code = "code" in getattr(stage.signature, "input_fields", ())
        demonstrations = tuple(
            (("Shown", shown, reads_code), ("Reply", reply, translates(stage)))
            for shown, reply in zip(turns[::2], turns[1::2], strict=False)
        )
        yield Prompt(name, system, demonstrations, as_sent=True)


def _as_saved(path: Path) -> Iterator[Prompt]:
    """A user's class is not imported to make a report, so its prompts are read from DSPy's JSON."""
    for name, state in read_program(path).items():
        if "signature" in state:
            demonstrations = tuple(
                tuple((key, str(value), False) for key, value in demo.items() if value and key != "augmented")
                for demo in state["demos"]
            )
            yield Prompt(name, state["signature"]["instructions"], demonstrations, as_sent=False)
