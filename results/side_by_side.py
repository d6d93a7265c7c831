"""Several runs side by side: means over seeds, paired differences between runs, and their tables."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean

from .figures import (
    POLICY_SHARE,
    Cell,
    Chart,
    Point,
    Quantity,
    Subject,
    Table,
    chart,
    cost_charts,
    point,
    score_cells,
    table,
    table_of,
    token_cells,
)
from .records import Results
from .runs import SavedRun, refusing_damage
from .scores import (
    NO_VERDICT,
    USUAL_PROGRAMS,
    Comparison,
    Difference,
    highest,
    mean_difference,
    over_seeds,
    scope,
    verdict_of,
)

_NO_MODEL = "recorded replies"
_SEED = re.compile(r"[._ -]?(?<![a-z])seed[._= -]?\d+", re.IGNORECASE)
# With more differences than this, the verdict only counts them, and leaves their sizes to the table.
_MOST_SPELT_OUT = 3


@dataclass(frozen=True)
class Entry:
    """One model on one task. `scores` are by the programs' labels, and are means if there are several seeds.

    `sources` gives, for each label, the run and the stored name of each of its seeds.
    """

    scores: Comparison
    sources: dict[str, list[tuple[SavedRun, str]]]
    runs: list[SavedRun]

    @property
    def gains(self) -> dict[str, Difference]:
        """Each program's difference from the first."""
        first = next(iter(self.scores.programs))
        return {d.program: d for d in self.scores.differences if d.baseline == first}

    def against(self, other: "Entry") -> list[Difference]:
        """The paired differences, if the two were scored alike on the same problems."""
        differences = []
        for program, baseline in _counterparts(self.scores, other.scores):
            ours, theirs = self.sources[program], other.sources[baseline]
            seeds = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
            found = [d for (run, a), (base, b) in seeds for d in paired_runs(run, base, [(a, b)])]
            if found:
                differences.append(mean_difference(found).replace(program=program, baseline=baseline))
        return differences


class SideBySide:
    """`entries` are in the order of their models. `pairs` set each against the first on the same problems."""

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        self.runs = [part for run in runs for part in run.parts()]
        self.entries = _told_apart(_with_seeds_averaged([e for run in self.runs for e in _entries_of(run)]))
        self.pairs = list(_paired(self.entries))
        self.subject = Subject.of([entry.scores for entry in self.entries])

    def results(self) -> Results:
        """What heads the page, and what is printed. Its table is that of models by tasks."""
        grid, every = self.models_by_tasks(links={}), [entry.scores for entry in self.entries]
        values = ([cell.value if isinstance(cell, Quantity) else cell for cell in row] for row in grid.cells)
        has_seeds = any(score.scores for found in every for score in found.programs.values())
        results = Results(
            task=", ".join(dict.fromkeys(found.task for found in every or [r.results for r in self.runs])),
            verdict=self._verdict(),
            inconclusive=any(found.inconclusive for found in every),
            differences=[self._named(*pair) for pair in self.pairs],
            comparisons=every,
            tables=[
                table(grid.name, grid.title, grid.columns, values, groups=1),
                *[self.scores()] * has_seeds,
            ],
            charts=cost_charts(every),
            notes=list(self._notes()),
            warnings=list(dict.fromkeys(self._warnings())),
        )
        # Runs that are only the seeds of one comparison read as that comparison does.
        return (
            results.replace(**every[0].given(), means=every[0]) if has_seeds and len(every) == 1 else results
        )

    def scores(self) -> Table:
        """Every score with its interval and deviation, its gain over the first program, and its tokens."""
        rows: list[dict[str, Cell]] = []
        for entry in self.entries:
            found = entry.scores
            for name, score in found.programs.items():
                gain = entry.gains.get(name)
                rows.append(
                    {"model": found.model, "task": found.task, "program": name, **score_cells(score)}
                    | {
                        "gain": gain and Quantity.of(gain, marked=True),
                        **token_cells(score.cost),
                        "problems": found.rows,
                    }
                )
        note = (
            f"{self._metrics_sentence()}With 95% intervals. A gain is over the first program, paired by "
            "problem, and † marks a detectable one. A deviation is over seeds. Tokens are for each question."
        )
        return table_of("scores", "Scores and gains", rows, note=note, groups=2)

    def models_by_tasks(self, links: Mapping[Path, str]) -> Table:
        """As Table 1 of the paper. `links` gives the address of each run's own report, by its folder."""
        cells: dict[tuple[str | None, str], dict[str, Quantity]] = {}
        gains: dict[tuple[str | None, str], list[float]] = {}
        for entry in self.entries:
            found = entry.scores
            for name, score in found.programs.items():
                row, gain = (found.model, name), entry.gains.get(name)
                cells.setdefault(row, {})[found.task] = Quantity(
                    value=score.score,
                    bold=len(found.programs) > 1 and name in found.best,
                    mark="†" if gain and gain.is_clear else "",
                    unchecked=score.unchecked.score if score.unchecked else None,
                    link=links.get(entry.runs[0].folder, ""),
                )
                if gain:
                    gains.setdefault(row, []).append(gain.delta)
                if (share := score.decided_by_policy) is not None:
                    cells.setdefault((found.model, f"{name}: {POLICY_SHARE}"), {})[found.task] = Quantity(
                        value=share
                    )
        means = {row: Quantity(value=fmean(deltas), signed=True) for row, deltas in gains.items()}
        tasks = self.subject.tasks
        rows = ([*row, *map(by_task.get, tasks), means.get(row)] for row, by_task in cells.items())
        note = (
            f"{self._metrics_sentence()}Bold is a run's highest. † marks a detectable difference from the "
            "baseline, a run's first program. The gain over it is averaged across tasks."
        )
        columns = ["model", "program", *tasks, "mean gain"]
        return table("models-by-tasks", "Models by tasks", columns, rows, note=note, groups=1)

    def between_runs(self) -> tuple[Table, Chart]:
        rows, points = [], []
        models = {f"{ours.model} minus {theirs.model}" for ours, theirs, _ in self.pairs}
        for ours, theirs, found in self.pairs:
            name = " vs ".join(dict.fromkeys((found.program, found.baseline)))
            rows.append(
                [ours.task, name, ours.model, theirs.model, Quantity.of(found), found.rows, found.verdict]
            )
            whose = f", {ours.model} minus {theirs.model}" if len(models) > 1 else ""
            points.append(
                point(f"{self._prefix(ours)}{name}{whose}", found.delta, found, program=found.program)
            )
        about = Subject.of(
            [side.replace(rows=d.rows) for ours, theirs, d in self.pairs for side in (theirs, ours)]
        )
        name, title = "between-runs", "Differences between runs"
        columns = ["task", "program", "model", "against", "points", "problems", "verdict"]
        note = "Paired on the problems that both runs scored. A 95% interval that spans 0 decides nothing."
        axes = ("program", f"{models.pop() if len(models) == 1 else 'difference'} (points)")
        return (
            table(name, title, columns, rows, note=note, subject=about, groups=1),
            chart(name, title, "difference", axes, {"": points}, subject=about),
        )

    def gains(self) -> Chart:
        series: dict[str, list[Point]] = {}
        for entry in self.entries:
            row = entry.scores.task + f", {entry.scores.model}" * (len(self.subject.models) > 1)
            for name, gain in entry.gains.items():
                series.setdefault(f"{name} vs {gain.baseline}", []).append(
                    point(row, gain.delta, gain, program=name)
                )
        title = f"Gain of {next(iter(series))}" if len(series) == 1 else "Gain over the baseline"
        return chart(
            "gains", title, "difference", ("run", "difference (points)"), series, note="With 95% intervals."
        )

    @staticmethod
    def findings_of(run: SavedRun) -> list[Table | Chart]:
        """The figures that a study brings with it, each with its own run as its subject."""
        subject = Subject.of(by_task(run.results))
        return [figure.replace(subject=subject) for figure in (*run.results.charts, *run.results.tables)]

    def _metrics_sentence(self) -> str:
        metrics = dict.fromkeys(f"{entry.scores.measure} for {entry.scores.task}" for entry in self.entries)
        return f"Scores are {', '.join(metrics)}. " if len(self.subject.metrics) > 1 else ""

    def _prefix(self, found: Comparison) -> str:
        """Names a pair's task, if the pairs are on more than one."""
        return f"{found.task}: " if len({ours.task for ours, *_ in self.pairs}) > 1 else ""

    def _named(self, ours: Comparison, theirs: Comparison, found: Difference) -> Difference:
        program = f"{self._prefix(ours)}{found.program} with {ours.model}"
        return found.replace(program=program, baseline=f"{found.baseline} with {theirs.model}")

    def _verdict(self) -> str:
        sentences = []
        for task in self.subject.tasks:
            scores = {
                name + f" with {entry.scores.model}" * (len(self.subject.models) > 1): score
                for entry in self.entries
                for name, score in entry.scores.programs.items()
                if entry.scores.task == task and score.is_usable
            }
            if len(scores) > 1:
                sentences.append(f"On {task}, {highest(scores)}")
        if 0 < len(self.pairs) <= _MOST_SPELT_OUT:
            clauses: dict[str, list[str]] = {}
            for ours, theirs, found in self.pairs:
                clauses.setdefault(scope(ours.metric, found.rows), []).append(
                    _clause(self._named(ours, theirs, found))
                )
            sentences += [f"{opening}, {'; '.join(found)}." for opening, found in clauses.items()]
        elif gains := [gain for entry in self.entries for gain in entry.gains.values()]:
            programs, baselines = {gain.program for gain in gains}, {gain.baseline for gain in gains}
            whose = f"For {programs.pop()}" if len(programs) == 1 else "In all"
            baseline = baselines.pop() if len(baselines) == 1 else "the baseline"
            sentences.append(f"{whose}, a gain over {baseline} {_tally(gains)}.")
        elif self.pairs:
            tally = _tally([found for *_, found in self.pairs])
            sentences.append(f"Against the first run on the same problems, a gain {tally}.")
        return " ".join(sentences) or f"These {len(self.runs)} runs have no scores that can be paired."

    def _notes(self) -> Iterator[str]:
        repeated = {e.scores.model.rpartition(" (")[0] for e in self.entries if e.scores.model}
        for entry in self.entries:
            found, folders = entry.scores, ", ".join(str(run.folder) for run in entry.runs)
            if (found.model or "").partition(" (")[0] in repeated:
                yield f"{found.model} on {found.task} is the run in {folders}."
        counts = {len(entry.runs) for entry in self.entries} - {1}
        if counts:
            seeds = " or ".join(map(str, sorted(counts)))
            yield f"Runs that differ only in their seed are averaged, {seeds} at a time."

    def _warnings(self) -> Iterator[str]:
        samples = {
            (entry.scores.task, entry.scores.rows, run.answers and run.answers.problems())
            for entry in self.entries
            for run in entry.runs
        }
        for task, count in sorted(Counter(task for task, *_ in samples).items()):
            if count > 1:
                yield (
                    f"The runs on {task} may not have used the same problems. Compare scores only within a "
                    "run, or by a paired difference. Runs that share few problems are not paired."
                )
        for run in self.runs:
            refusal = [run.results.verdict] * run.results.inconclusive
            for warning in refusal + run.results.warnings:
                is_common = all(warning in other.results.warnings for other in self.runs)
                yield warning if is_common else f"{run.results.title}: {warning}"


def paired_runs(run: SavedRun, baseline: SavedRun, pairs: Sequence[tuple[str, str]] = ()) -> list[Difference]:
    """The paired differences between two runs, on the problems that both of them scored.

    The list is empty if the runs were scored differently, or share fewer than 100 problems and also fewer
    than half of the smaller run's.

    Args:
        run: The run whose gain is wanted.
        baseline: The run that it is set against.
        pairs: Names of a program in each. By default, programs of the same name are paired. The rest are
            paired with each other, or if only one run has any, with the other's best program.
    """
    with refusing_damage(run.folder, baseline.folder):
        if not (run.answers and baseline.answers):
            return []
        pairs = pairs or _counterparts(run.results, baseline.results)
        return [found for pair in pairs if (found := run.answers.against(baseline.answers, *pair))]


def without_seed(name: str) -> str:
    return _SEED.sub("", name)


def model_of(found: Comparison) -> str:
    """Recorded replies name no model, but what their files' names have in common usually does."""
    shared = list(filter(without_seed, found.split_names()[0]))
    if found.model or not shared:
        return found.model or _NO_MODEL
    return f"{_NO_MODEL} ({' '.join(shared)})" if set(shared) & set(USUAL_PROGRAMS) else " ".join(shared)


def by_task(results: Results) -> list[Comparison]:
    """A reproduction's final scores on each of its tasks. Any other run has one task."""
    parts = [
        results.replace(**found.final.given()).replace(task=task) for task, found in results.tasks.items()
    ]
    return [part.replace(model=model_of(part)) for part in parts or [results.overall]]


def _entries_of(run: SavedRun) -> Iterator[Entry]:
    for found in filter(lambda found: found.programs, by_task(run.results)):
        label, sources = found.label, {}
        scored = replace(run, results=run.results.replace(metric=found.metric))
        for name in found.programs:
            sources[label(name)] = [(scored, file) for file in _files_of(name, run.results)]
        scores = Comparison(
            **{
                key: getattr(found, key)
                for key in ("task", "model", "tolerance", "metric", "rows", "inconclusive")
            },
            programs={label(name): score for name, score in found.programs.items()},
            differences=[
                d.replace(program=label(d.program), baseline=label(d.baseline)) for d in found.differences
            ],
        )
        yield Entry(scores, sources, [run])


def _files_of(name: str, results: Results) -> list[str]:
    """The stored names of a program's seeds. Scores tell apart files of one name in two folders."""
    if not results.means:
        return [name]
    seeds, stem = results.means.programs[name].scores, name.partition(" (")[0]
    return [
        file
        for file, score in results.programs.items()
        if without_seed(file.partition(" (")[0]).lstrip("._ -") == stem and score.score in seeds
    ]


def _with_seeds_averaged(entries: Sequence[Entry]) -> Iterator[Entry]:
    groups: dict[str, dict[str, Entry]] = {}
    for number, entry in enumerate(entries):
        manifest, found = entry.runs[0].manifest, entry.scores
        settings: dict[str, object] = {**manifest.settings}
        seed, files = str(settings.pop("seed", "")), settings.pop("files", None)
        if isinstance(files, dict):  # Recorded replies have their seed in their files' paths.
            seed, settings["files"] = str(list(map(_SEED.findall, files))), [*map(without_seed, files)]
        about = [manifest.command, manifest.models, settings, found.task, found.model, found.measure]
        key = json.dumps([*about, list(found.programs), [d.program for d in found.differences]])
        is_repeat = seed in groups.get(key, {}) or any(len(seeds) > 1 for seeds in entry.sources.values())
        groups.setdefault(str(number) if is_repeat else key, {})[seed] = entry
    for group in groups.values():
        first, *others = seeds = list(group.values())
        if not others:
            yield first
            continue
        means = first.scores.replace(**over_seeds([seed.scores for seed in seeds]).given())
        refusals = [run.results.verdict for seed in seeds for run in seed.runs if seed.scores.inconclusive]
        means = means.replace(
            verdict=refusals[0] if refusals else verdict_of(means), inconclusive=bool(refusals)
        )
        sources = {
            name: [source for seed in seeds for source in seed.sources[name]] for name in first.sources
        }
        yield Entry(means, sources, [seed.runs[0] for seed in seeds])


def _told_apart(entries: Iterator[Entry]) -> list[Entry]:
    """A model's further runs on a task are numbered, and a task that has two metrics is named with each."""
    given, named = list(entries), []
    taken: set[tuple[str | None, str, str]] = set()
    for entry in given:
        found = entry.scores
        task, model, number = found.task, found.model, 1
        if any(other.scores.task == task and other.scores.measure != found.measure for other in given):
            task = f"{task} ({found.measure})"
        while (cells := {(model, task, name) for name in found.programs}) & taken:
            number += 1
            model = f"{found.model} ({number})"
        taken |= cells
        named.append(replace(entry, scores=found.replace(task=task, model=model)))
    models = [entry.scores.model for entry in named]
    return sorted(named, key=lambda entry: models.index(entry.scores.model))


def _paired(entries: Sequence[Entry]) -> Iterator[tuple[Comparison, Comparison, Difference]]:
    baselines: list[Entry] = []
    for entry in entries:
        for baseline in baselines:
            if entry.runs[0].folder != baseline.runs[0].folder and (found := entry.against(baseline)):
                yield from ((entry.scores, baseline.scores, difference) for difference in found)
                break
        else:
            baselines.append(entry)


def _counterparts(ours: Comparison, theirs: Comparison) -> list[tuple[str, str]]:
    """Namesakes are paired, and then the rest, so that no program is left out of the comparison."""
    pairs = [(name, name) for name in ours.programs if name in theirs.programs]
    rest = [name for name in ours.programs if name not in theirs.programs]
    their_rest = [name for name in theirs.programs if name not in ours.programs]
    if (rest or their_rest) and ours.programs and theirs.programs:
        pairs += product(rest or ours.best[:1], their_rest or theirs.best[:1])
    return pairs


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
        f"{f'; {unjudged} had too few answers for a verdict' if unjudged else ''}"
    )
