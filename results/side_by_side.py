"""Several runs side by side: means over seeds, paired differences between runs, and their tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from . import scores
from .figures import POLICY_SHARE, Cell, Quantity, Subject, Table, cost_chart, score_cells, table
from .runs import Results, SavedRun, StoredAnswers, refusing_damage
from .scores import Comparison, Difference, Score

_SEED = re.compile(r"[._ -]?(?<![a-z])seed[._= -]?\d+", re.IGNORECASE)


class Entry(NamedTuple):
    """One model on one task. Programs go by their labels, and each has `answers` for each of its seeds."""

    found: Comparison
    answers: dict[str, list[StoredAnswers]]
    runs: list[SavedRun]

    def against(self, other: "Entry") -> Iterator[Difference]:
        """The paired differences, if the two were scored alike on the same problems. They name the models."""
        for program, baseline in _counterparts(self.found, other.found):
            ours, theirs = self.answers[program], other.answers[baseline]
            seeds = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
            if paired := [found for one, base in seeds if (found := one.against(base))]:
                yield scores.mean_difference(paired).replace(
                    program=f"{program} with {self.found.model}",
                    baseline=f"{baseline} with {other.found.model}",
                )


class SideBySide:
    """`entries` are in the order of their models. Each is set against the first on the same problems."""

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        self.runs = [part for run in runs for part in run.parts()]
        entries = [entry for run in self.runs for entry in _entries_of(run)]
        self.entries = _told_apart(list(map(_averaged, _by_seed(entries))))
        self.subject = Subject.of([entry.found for entry in self.entries])
        self.between = Comparison(differences=list(self._paired()))

    def results(self) -> Results:
        """What heads the page, and what is printed. Its table is that of models by tasks."""
        every, tasks = [entry.found for entry in self.entries], self.subject.tasks
        grid = self.models_by_tasks(links={})
        numbers = [[getattr(cell, "value", cell) for cell in row] for row in grid.cells]
        grid = grid.replace(cells=numbers, rows=numbers, note="")
        has_seeds = any(found.has_seeds for found in every)
        charts = (cost_chart([f for f in every if f.task == t], f"Score against cost on {t}") for t in tasks)
        results = Results(
            task=", ".join(tasks or dict.fromkeys(run.results.task for run in self.runs)),
            verdict=" ".join(self._verdict()) or "These runs have no scores that can be paired.",
            inconclusive=any(found.inconclusive for found in every),
            differences=self.between.differences,
            comparisons=every,
            tables=[grid, self.scores()] if has_seeds else [grid],
            charts=list(filter(None, charts)),
            notes=list(self._notes()),
            warnings=list(dict.fromkeys(self._warnings())),
        )
        if has_seeds and len(every) == 1:  # The seeds of one comparison read as that comparison does.
            return results.replace(**every[0].given(), means=every[0])
        return results

    def scores(self) -> Table:
        rows = [
            {"model": found.model, "task": found.task, "program": name, **score_cells(score)}
            | {"gain": gain and Quantity.of(gain).replace(mark=_mark(gain)), "problems": found.rows}
            for (found, *_), name, score, gain in self._programs()
        ]
        note = (
            f"{self._metrics_sentence()}With 95% intervals. A gain is over the first program, paired by "
            "problem, and † marks a detectable one. A deviation is over seeds. Tokens are for each question."
        )
        return table("scores", "Scores and gains", rows, note=note, groups=2)

    def models_by_tasks(self, links: Mapping[Path, str]) -> Table:
        """As Table 1 of the paper. `links` gives the address of each run's own report, by its folder."""
        cells: dict[tuple[str | None, str], dict[str, Cell]] = defaultdict(dict)
        gains: dict[tuple[str | None, str], list[float]] = defaultdict(list)
        for (found, _, runs), name, score, gain in self._programs():
            cells[found.model, name][found.task] = Quantity(
                value=score.score,
                bold=len(found.programs) > 1 and score.score == found.programs[_best(found)].score,
                mark=_mark(gain),
                unchecked=score.unchecked.score if score.unchecked else None,
                link=links.get(runs[0].folder, ""),
            )
            if gain:
                gains[found.model, name].append(gain.delta)
            if score.decided_by_policy is not None:
                cells[found.model, f"{name}: {POLICY_SHARE}"][found.task] = score.decided_by_policy
        means = {row: Quantity(value=fmean(deltas), signed=True) for row, deltas in gains.items()}
        return Table(
            name="models-by-tasks",
            title="Models by tasks",
            columns=["model", "program", *self.subject.tasks, "mean gain"],
            cells=[[*row, *map(cells[row].get, self.subject.tasks), means.get(row)] for row in cells],
            note=f"{self._metrics_sentence()}Bold is a run's highest. † marks a detectable difference from "
            "the baseline, a run's first program. The gain over it is averaged across tasks.",
            groups=1,
        )

    def _paired(self) -> Iterator[Difference]:
        """An entry that can be paired with no earlier baseline becomes one."""
        baselines: list[Entry] = []
        for entry in self.entries:
            others = (base for base in baselines if base.runs[0] is not entry.runs[0])
            differences = next(filter(None, (list(entry.against(base)) for base in others)), [])
            if not differences:
                baselines.append(entry)
            task = f"{entry.found.task}: " if len(self.subject.tasks) > 1 else ""
            yield from (found.replace(program=task + found.program) for found in differences)

    def _programs(self) -> Iterator[tuple[Entry, str, Score, Difference | None]]:
        """Each program of each entry, with its gain over that entry's first program."""
        for entry in self.entries:
            first = next(iter(entry.found.programs))
            gains = {d.program: d for d in entry.found.differences if d.baseline == first}
            for name, score in entry.found.programs.items():
                yield entry, name, score, gains.get(name)

    def _metrics_sentence(self) -> str:
        metrics = dict.fromkeys(f"{entry.found.measure} for {entry.found.task}" for entry in self.entries)
        return f"Scores are {', '.join(metrics)}. " if len(self.subject.metrics) > 1 else ""

    def _verdict(self) -> Iterator[str]:
        for task in self.subject.tasks:
            usable = {
                name + (f" with {found.model}" if len(self.subject.models) > 1 else ""): score
                for (found, *_), name, score, _ in self._programs()
                if found.task == task and score.is_usable
            }
            if usable:
                yield f"On {task}, {scores.highest(usable)}"
        if judged := [found for found in self.between.differences if found.verdict != scores.NO_VERDICT]:
            yield f"Between runs, {scores.findings(Comparison(differences=judged))}."
        if gains := [gain for *_, gain in self._programs() if gain and gain.verdict != scores.NO_VERDICT]:
            baselines = " or ".join(dict.fromkeys(gain.baseline for gain in gains))
            counts = Counter(gain.verdict for gain in gains)
            yield (
                f"Within runs, a gain over {baselines} shows in {counts['better']} of {len(gains)} "
                f"comparisons, and a loss in {counts['worse']}."
            )

    def _notes(self) -> Iterator[str]:
        for found, _, runs in self.entries:
            if len(runs) > 1:
                yield "Runs that differ only in their seed are averaged."
            if re.search(r" \(\d+\)$", str(found.model)):
                yield f"{found.model} on {found.task} is the run in {', '.join(str(r.folder) for r in runs)}."

    def _warnings(self) -> Iterator[str]:
        samples: dict[str, set[object]] = defaultdict(set)
        for found, answers, _ in self.entries:
            samples[found.task] |= {(found.rows, seed.problems()) for seed in next(iter(answers.values()))}
            if len(samples[found.task]) > 1:
                yield (
                    f"The runs on {found.task} may not have used the same problems. Compare scores only "
                    "within a run, or by a paired difference. Runs that share few problems are not paired."
                )
        for results in (run.results for run in self.runs):
            for warning in ([results.verdict] if results.inconclusive else []) + results.warnings:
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
    pairs = pairs or _counterparts(run.results, baseline.results)
    known = [(a, b) for a, b in pairs if a in run.results.programs and b in baseline.results.programs]
    with refusing_damage(run.folder, baseline.folder):
        return [found for a, b in known if (found := run.answers(a).against(baseline.answers(b)))]


def without_seed(name: str) -> str:
    return _SEED.sub("", name)


def by_task(results: Results) -> Iterator[Comparison]:
    """A reproduction's final scores on each of its tasks. Any other run has one task."""
    parts = [results.replace(**r.final.given() | {"task": task}) for task, r in results.tasks.items()]
    for part in parts or [results.overall]:
        # Recorded replies name no model, but what their files' names have in common usually does.
        shared = " ".join(filter(without_seed, part.split_names()[0]))
        yield part.replace(model=part.model or shared or "recorded replies")


def _entries_of(run: SavedRun) -> Iterator[Entry]:
    for found in filter(lambda found: found.programs, by_task(run.results)):
        label = found.label
        labelled = Comparison(
            **found.model_dump(include={*scores.SETTING, "inconclusive"}),
            programs={label(name): score for name, score in found.programs.items()},
            differences=[
                d.replace(program=label(d.program), baseline=label(d.baseline)) for d in found.differences
            ],
        )
        seeds = {label(name): _seeds_of(name, run.results) for name in found.programs}
        answers = {name: [run.answers(seed, found.metric) for seed in seeds[name]] for name in seeds}
        yield Entry(labelled, answers, [run])


def _seeds_of(name: str, results: Results) -> list[str]:
    """The stored names of a program's seeds. Scores tell apart files of one name in two folders."""
    if not results.means:
        return [name]
    seeds, stem = results.means.programs[name].scores, name.partition(" (")[0]
    return [
        file
        for file, score in results.programs.items()
        if without_seed(file.partition(" (")[0]).lstrip("._ -") in (stem, "") and score.score in seeds
    ]


def _by_seed(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Groups of entries that differ only in their seed."""
    groups: dict[str, dict[str, Entry]] = {}
    for number, entry in enumerate(entries):
        manifest, found = entry.runs[0].manifest, entry.found
        settings: dict[str, object] = {**manifest.settings}
        seed, files = str(settings.pop("seed", "")), settings.pop("files", None)
        if isinstance(files, dict):  # Recorded replies have their seed in their files' paths.
            seed, settings["files"] = str(list(map(_SEED.findall, files))), [*map(without_seed, files)]
        about = [manifest.command, manifest.models, settings, found.task, found.model, found.measure]
        key = str([*about, list(found.programs), [d.program for d in found.differences]])
        stands_alone = seed in groups.get(key, {}) or entry.runs[0].results.means
        groups.setdefault(str(number) if stands_alone else key, {})[seed] = entry
    return [list(group.values()) for group in groups.values()]


def _averaged(seeds: Sequence[Entry]) -> Entry:
    if len(seeds) == 1:
        return seeds[0]
    means, runs = scores.over_seeds([seed.found for seed in seeds]), [seed.runs[0] for seed in seeds]
    refusal = next((seed.runs[0].results.verdict for seed in seeds if seed.found.inconclusive), None)
    answers = {name: [one for seed in seeds for one in seed.answers[name]] for name in means.programs}
    return Entry(means.concluding(scores.verdict_of(means), refusal), answers, runs)


def _told_apart(entries: Sequence[Entry]) -> list[Entry]:
    """A model's further runs on a task are numbered, and a task that has two metrics is named with each."""
    by_model: dict[str | None, list[Entry]] = defaultdict(list)
    for found, answers, runs in entries:
        task, model, number = found.task, found.model, 1
        if any(other.task == task and other.measure != found.measure for other, *_ in entries):
            task = f"{task} ({found.measure})"
        while any(e.found.task == task and e.answers.keys() & answers for e in by_model[model]):
            number += 1
            model = f"{found.model} ({number})"
        by_model[model].append(Entry(found.replace(task=task, model=model), answers, runs))
    return [entry for same_model in by_model.values() for entry in same_model]


def _mark(gain: Difference | None) -> str:
    return "†" if gain and gain.is_clear else ""


def _counterparts(ours: Comparison, theirs: Comparison) -> list[tuple[str, str]]:
    """Namesakes are paired, and then the rest, so that no program is left out of the comparison."""
    pairs = [(name, name) for name in ours.programs if name in theirs.programs]
    rest = [name for name in ours.programs if name not in theirs.programs]
    their_rest = [name for name in theirs.programs if name not in ours.programs]
    if (rest or their_rest) and ours.programs and theirs.programs:
        pairs += product(rest or [_best(ours)], their_rest or [_best(theirs)])
    return pairs


def _best(found: Comparison) -> str:
    return max(found.programs, key=lambda name: found.programs[name].score)
