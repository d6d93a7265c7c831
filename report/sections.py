"""The tables, charts and prompts of a page. Each function gives nothing where there is nothing to show."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..optimize.pool import SHORTEST
from ..programs import load_program
from ..programs.loading import read_program
from ..programs.modules import stages_of, translates
from ..programs.stage import FORMAT_KEY, messages_of
from ..results import Chart, Comparison, Quantity, Results, SavedRun, Table, figures
from ..results.figures import POLICY_SHARE, Figure, Subject, chart, table
from ..results.runs import RESULTS
from ..results.scores import metric_name

_DETAILS = {"metrics": "metrics (%)", "status": "replies", "check": "check", "translation": "translations"}


def scores(found: Comparison) -> tuple[Table, Chart]:
    shown, points = figures.score_table(found, tokens=False), []
    plain_scores = [score.score for score in found.programs.values() if not score.unchecked]
    for name, score in found.programs.items():
        label = found.label(name)
        # Another program may have given the very replies that were checked, and then it has the point.
        if (own := score.unchecked) and own.score not in plain_scores:
            before = f"{label.removesuffix(' (checked)')}, before the check"
            points.append({"program": label, "row": before, "score": Quantity.of(own), "hollow": True})
        points.append({"program": label, "row": label, "score": Quantity.of(score)})
    axes = {"x_label": "program", "y_label": f"{found.measure} (%)"}
    return shown, chart(shown.name, shown.title, "score", points, "row", "score", **axes)


def differences(found: Comparison, *named: str) -> tuple[Table, Chart]:
    """`named` may give another name and title. Each difference has the colour of its program."""
    shown = figures.difference_table(found, *named)
    points = [
        {"program": found.label(d.program), "pair": pair, "points": Quantity.of(d)}
        for d, (pair, *_) in zip(found.differences, shown.cells, strict=True)
    ]
    axis = f"difference in {found.measure} (points)"
    return shown, chart(shown.name, shown.title, "difference", points, "pair", "points", y_label=axis)


def costs(results: Results) -> list[Figure]:
    rows = [
        {
            "program": results.label(name),
            "calls": Quantity(value=cost.calls, decimals=2),
            "tokens in": round(cost.prompt_tokens),
            "tokens out": round(cost.completion_tokens),
            "US dollars": cost.usd and Quantity(value=cost.usd, decimals=6),
            POLICY_SHARE: score.decided_by_policy,
        }
        for name, score in results.programs.items()
        if (cost := score.cost)
    ]
    note = "Without the cache. A shared translation is counted once. Dollars need a known price."
    drawn = figures.cost_chart([results], "Score against cost") if results.command == "compare" else None
    return [table("cost", "Cost per question", rows, note=note), *filter(None, [drawn])] if rows else []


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


def details(results: Results) -> Table:
    """Every measure of every program. They run down the page, since across it they would not fit in print."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for field, group in _DETAILS.items():
        for name, score in results.programs.items():
            for key, value in dict(getattr(score, field) or {}).items():
                row = rows.setdefault((group, key), {"about": group, "measure": metric_name(key)})
                row[results.label(name)] = value
    shares = {results.label(name): score.decided_by_policy for name, score in results.programs.items()}
    if any(share is not None for share in shares.values()):
        rows["policy", "share"] = {"about": "policy", "measure": POLICY_SHARE, **shares}
    note = (
        "Answers put right and put wrong are among the changed. Translations and gaps are counts; unset "
        "names and lines of code, means; the other measures of translations, percentages."
    )
    return table("details", "Every measure", list(rows.values()), note=note, groups=1)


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
