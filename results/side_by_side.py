"""Several runs side by side: means over seeds, paired differences between runs, and their tables."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from . import figures
from .figures import POLICY_SHARE, Cell, Quantity, Row, Subject, Table, table
from .runs import Results, SavedRun, refusing_damage
from .scores import (
    NO_VERDICT,
    USUAL_PROGRAMS,
    Comparison,
    Difference,
    Score,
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


class Entry(NamedTuple):
    """One model on one task. `scores` are by the programs' labels, and are means if there are several seeds.

    `sources` gives, for each label, the run and the stored name of each of its seeds.
    """

    scores: Comparison
    sources: dict[str, list[tuple[SavedRun, str]]]
    runs: list[SavedRun]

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


class Pair(NamedTuple):
    """A program of one entry, set against a program of another."""

    ours: Comparison
    theirs: Comparison
    difference: Difference


class SideBySide:
    """`entries` are in the order of their models. `pairs` set each against the first on the same problems."""

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        self.runs = [part for run in runs for part in run.parts()]
        entries = [entry for run in self.runs for entry in _entries_of(run)]
        self.entries = _told_apart([_averaged(seeds) for seeds in _by_seed(entries)])
        self.pairs = list(_paired(self.entries))
        self.subject = Subject.of([entry.scores for entry in self.entries])

    def results(self) -> Results:
        """What heads the page, and what is printed. Its table is that of models by tasks."""
        grid, every = self.models_by_tasks(links={}), [entry.scores for entry in self.entries]
        values: list[list[Cell]] = [
            [cell.value if isinstance(cell, Quantity) else cell for cell in row] for row in grid.cells
        ]
        bare = Table(name=grid.name, title=grid.title, columns=grid.columns, cells=values, groups=1)
        has_seeds = any(score.scores for found in every for score in found.programs.values())
        results = Results(
            task=", ".join(self.subject.tasks or dict.fromkeys(run.results.task for run in self.runs)),
            verdict=" ".join(self._verdict())
            or f"These {len(self.runs)} runs have no scores that can be paired.",
            inconclusive=any(found.inconclusive for found in every),
            differences=list(map(self.named, self.pairs)),
            comparisons=every,
            tables=[bare, self.scores()] if has_seeds else [bare],
            charts=figures.cost_charts(every),
            notes=list(self._notes()),
            warnings=list(dict.fromkeys(self._warnings())),
        )
        if has_seeds and len(every) == 1:  # The seeds of one comparison read as that comparison does.
            return results.replace(**every[0].given(), means=every[0])
        return results

    def named(self, pair: Pair) -> Difference:
        """A pair's difference, with its models, and its task if the pairs are on more than one."""
        ours, theirs, found = pair
        task = f"{ours.task}: " if any(other.ours.task != ours.task for other in self.pairs) else ""
        program, baseline = (
            f"{task}{found.program} with {ours.model}",
            f"{found.baseline} with {theirs.model}",
        )
        return found.replace(program=program, baseline=baseline)

    def scores(self) -> Table:
        """Every score with its interval and deviation, its gain over the first program, and its tokens."""
        rows = [
            {"model": found.model, "task": found.task, "program": name, **figures.score_cells(score)}
            | {"gain": gain and Quantity.of(gain, marked=True)}
            | {**figures.token_cells(score.cost), "problems": found.rows}
            for (found, *_), name, score, gain in self._programs()
        ]
        note = (
            f"{self._metrics_sentence()}With 95% intervals. A gain is over the first program, paired by "
            "problem, and † marks a detectable one. A deviation is over seeds. Tokens are for each question."
        )
        return table("scores", "Scores and gains", figures.without_empty_columns(rows), note=note, groups=2)

    def models_by_tasks(self, links: Mapping[Path, str]) -> Table:
        """As Table 1 of the paper. `links` gives the address of each run's own report, by its folder."""
        cells: dict[tuple[str | None, str], Row] = defaultdict(lambda: dict.fromkeys(self.subject.tasks))
        gains: dict[tuple[str | None, str], list[float]] = defaultdict(list)
        for (found, _, runs), name, score, gain in self._programs():
            cells[found.model, name][found.task] = Quantity(
                value=score.score,
                bold=len(found.programs) > 1 and name in found.best,
                mark="†" if gain and gain.is_clear else "",
                unchecked=score.unchecked.score if score.unchecked else None,
                link=links.get(runs[0].folder, ""),
            )
            if gain:
                gains[found.model, name].append(gain.delta)
            if score.decided_by_policy is not None:
                cells[found.model, f"{name}: {POLICY_SHARE}"][found.task] = score.decided_by_policy
        means = {row: Quantity(value=fmean(deltas), signed=True) for row, deltas in gains.items()}
        columns = ["model", "program", *self.subject.tasks, "mean gain"]
        rows = [[*row, *by_task.values(), means.get(row)] for row, by_task in cells.items()]
        note = (
            f"{self._metrics_sentence()}Bold is a run's highest. † marks a detectable difference from the "
            "baseline, a run's first program. The gain over it is averaged across tasks."
        )
        return Table(
            name="models-by-tasks", title="Models by tasks", columns=columns, cells=rows, note=note, groups=1
        )

    def between_runs(self) -> tuple[Table, figures.Chart]:
        rows = [
            {"task": ours.task, "program": " vs ".join(dict.fromkeys((d.program, d.baseline)))}
            | {"model": ours.model, "against": theirs.model}
            | {"points": Quantity.of(d), "problems": d.rows, "verdict": d.verdict}
            for ours, theirs, d in self.pairs
        ]
        points = [
            figures.point(figures.pair_name(named), named.delta, named, program=pair.difference.program)
            for pair, named in zip(self.pairs, map(self.named, self.pairs), strict=True)
        ]
        sides = [side.replace(rows=d.rows) for ours, theirs, d in self.pairs for side in (theirs, ours)]
        name, title, subject = "between-runs", "Differences between runs", Subject.of(sides)
        note = "Paired on the problems that both runs scored. A 95% interval that spans 0 decides nothing."
        return (
            table(name, title, rows, note=note, subject=subject, groups=1),
            figures.chart(
                name, title, "difference", ("pair", "difference (points)"), {"": points}, subject=subject
            ),
        )

    @staticmethod
    def findings_of(run: SavedRun) -> list[figures.Figure]:
        """The figures that a study brings with it, each with its own run as its subject."""
        subject = Subject.of(by_task(run.results))
        return [figure.replace(subject=subject) for figure in (*run.results.charts, *run.results.tables)]

    def _programs(self) -> Iterator[tuple[Entry, str, Score, Difference | None]]:
        """Each program of each entry, with its gain over that entry's first program."""
        for entry in self.entries:
            first = next(iter(entry.scores.programs))
            gains = {d.program: d for d in entry.scores.differences if d.baseline == first}
            for name, score in entry.scores.programs.items():
                yield entry, name, score, gains.get(name)

    def _metrics_sentence(self) -> str:
        metrics = dict.fromkeys(f"{entry.scores.measure} for {entry.scores.task}" for entry in self.entries)
        return f"Scores are {', '.join(metrics)}. " if len(self.subject.metrics) > 1 else ""

    def _verdict(self) -> Iterator[str]:
        for task in self.subject.tasks:
            scores = {
                name + f" with {found.model}" * (len(self.subject.models) > 1): score
                for (found, *_), name, score, _ in self._programs()
                if found.task == task and score.is_usable
            }
            if len(scores) > 1:
                yield f"On {task}, {highest(scores)}"
        if 0 < len(self.pairs) <= _MOST_SPELT_OUT:
            for opening, pairs in groupby(self.pairs, lambda p: scope(p.ours.metric, p.difference.rows)):
                clauses = (
                    f"{d.clause()} ({d.delta:+.1f} points, {d.low:+.1f} to {d.high:+.1f})"
                    for d in map(self.named, pairs)
                )
                yield f"{opening}, {'; '.join(clauses)}."
        elif gains := [gain for *_, gain in self._programs() if gain]:
            programs, baselines = {gain.program for gain in gains}, {gain.baseline for gain in gains}
            whose = f"For {programs.pop()}" if len(programs) == 1 else "In all"
            baseline = baselines.pop() if len(baselines) == 1 else "the baseline"
            yield f"{whose}, a gain over {baseline} {_counted(gains)}."
        elif differences := [pair.difference for pair in self.pairs]:
            yield f"Against the first run on the same problems, a gain {_counted(differences)}."

    def _notes(self) -> Iterator[str]:
        numbered = {str(entry.scores.model).rpartition(" (")[0] for entry in self.entries}
        for found, _, runs in self.entries:
            if str(found.model).partition(" (")[0] in numbered:
                folders = ", ".join(str(run.folder) for run in runs)
                yield f"{found.model} on {found.task} is the run in {folders}."
        if counts := sorted({len(entry.runs) for entry in self.entries} - {1}):
            seeds = " or ".join(map(str, counts))
            yield f"Runs that differ only in their seed are averaged, {seeds} at a time."

    def _warnings(self) -> Iterator[str]:
        samples = {
            (found.task, found.rows, run.answers and run.answers.problems())
            for found, _, runs in self.entries
            for run in runs
        }
        for task, count in sorted(Counter(task for task, *_ in samples).items()):
            if count > 1:
                yield (
                    f"The runs on {task} may not have used the same problems. Compare scores only within a "
                    "run, or by a paired difference. Runs that share few problems are not paired."
                )
        for results in (run.results for run in self.runs):
            for warning in [results.verdict] * results.inconclusive + results.warnings:
                is_common = all(warning in other.results.warnings for other in self.runs)
                yield warning if is_common else f"{results.title}: {warning}"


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


def _model_of(found: Comparison) -> str:
    """Recorded replies name no model, but what their files' names have in common usually does."""
    shared = list(filter(without_seed, found.split_names()[0]))
    if found.model or not shared:
        return found.model or _NO_MODEL
    return f"{_NO_MODEL} ({' '.join(shared)})" if set(shared) & set(USUAL_PROGRAMS) else " ".join(shared)


def by_task(results: Results) -> list[Comparison]:
    """A reproduction's final scores on each of its tasks. Any other run has one task."""
    parts = [results.replace(**r.final.given() | {"task": task}) for task, r in results.tasks.items()]
    return [part.replace(model=_model_of(part)) for part in parts or [results.overall]]


def _entries_of(run: SavedRun) -> Iterator[Entry]:
    for found in filter(lambda found: found.programs, by_task(run.results)):
        label, scored = found.label, replace(run, results=run.results.replace(metric=found.metric))
        sources = {label(p): [(scored, file) for file in _files_of(p, run.results)] for p in found.programs}
        scores = Comparison(
            **found.model_dump(include={"task", "model", "tolerance", "metric", "rows", "inconclusive"}),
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


def _by_seed(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Groups of entries that differ only in their seed."""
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
    return [list(group.values()) for group in groups.values()]


def _averaged(seeds: Sequence[Entry]) -> Entry:
    if len(seeds) == 1:
        return seeds[0]
    means = seeds[0].scores.replace(**over_seeds([seed.scores for seed in seeds]).given())
    refusal = next((seed.runs[0].results.verdict for seed in seeds if seed.scores.inconclusive), None)
    return Entry(
        means.concluding(verdict_of(means), refusal),
        {name: [source for seed in seeds for source in seed.sources[name]] for name in means.programs},
        [seed.runs[0] for seed in seeds],
    )


def _told_apart(entries: Sequence[Entry]) -> list[Entry]:
    """A model's further runs on a task are numbered, and a task that has two metrics is named with each."""
    by_model: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in entries:
        found = entry.scores
        task, model, number = found.task, found.model, 1
        if any(other.scores.task == task and other.scores.measure != found.measure for other in entries):
            task = f"{task} ({found.measure})"
        while any(e.scores.task == task and e.sources.keys() & entry.sources for e in by_model[model]):
            number += 1
            model = f"{found.model} ({number})"
        by_model[model].append(entry._replace(scores=found.replace(task=task, model=model)))
    return [entry for same_model in by_model.values() for entry in same_model]


def _paired(entries: Sequence[Entry]) -> Iterator[Pair]:
    baselines: list[Entry] = []
    for entry in entries:
        for baseline in baselines:
            if entry.runs[0].folder != baseline.runs[0].folder and (found := entry.against(baseline)):
                yield from (Pair(entry.scores, baseline.scores, difference) for difference in found)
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


def _counted(found: Sequence[Difference]) -> str:
    counts = Counter(difference.verdict for difference in found)
    unjudged = f"; {counts[NO_VERDICT]} had too few answers for a verdict" if counts[NO_VERDICT] else ""
    return (
        f"shows in {counts['better']} of {len(found)} comparisons, a loss in {counts['worse']}, and no "
        f"detectable difference in {counts['no detectable difference']}{unjudged}"
    )
