"""Give each run its place in the table, and pair the runs that answered the same problems."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...results import Difference, paired_runs
from .._figures import Subject
from .._runs import ShownRun


@dataclass(frozen=True)
class Placed:
    """A run on one task, with the names of its rows and its column."""

    run: ShownRun
    model: str
    task: str

    @property
    def gains(self) -> dict[str, Difference]:
        """Each program's difference from the run's first one."""
        first = next(iter(self.run.results.programs))
        return {d.program: d for d in self.run.results.differences if d.baseline == first}

    def name(self, program: str) -> str:
        return f"{self.run.label(program)} with {self.model}"


@dataclass(frozen=True)
class Paired:
    """A difference between programs of two runs."""

    ours: Placed
    theirs: Placed
    difference: Difference

    @property
    def named(self) -> Difference:
        found = self.difference
        return found.replace(program=self.ours.name(found.program), baseline=self.theirs.name(found.baseline))


class SideBySide:
    def __init__(self, runs: Sequence[ShownRun]) -> None:
        self.runs = runs
        self.placed = _place(runs)
        self.pairs = _pair(self.placed)
        self.subject = Subject.of_all([entry.run.subject for entry in self.placed])

    def task_prefix(self, pair: Paired) -> str:
        """Names a pair's task, if the pairs are on more than one."""
        return f"{pair.ours.task}: " if len({each.ours.task for each in self.pairs}) > 1 else ""


def _place(runs: Sequence[ShownRun]) -> list[Placed]:
    """A model's further runs on a task are numbered, and never averaged, since their settings may differ."""
    parts = [ShownRun(part) for run in runs for part in run.saved.by_task() if part.results.programs]
    taken: set[tuple[str, str, str]] = set()
    placed = []
    for run in parts:
        task, model, number = run.results.task, run.model, 1
        if any(other.results.task == task and other.metric != run.metric for other in parts):
            task = f"{task} ({run.metric})"
        while (cells := {(model, task, run.label(name).text) for name in run.results.programs}) & taken:
            number += 1
            model = f"{run.model} ({number})"
        taken |= cells
        placed.append(Placed(run, model, task))
    models = [entry.model for entry in placed]
    return sorted(placed, key=lambda entry: models.index(entry.model))


def _pair(placed: Sequence[Placed]) -> list[Paired]:
    """Each run is set against the first one that answered the same problems."""
    baselines: list[Placed] = []
    pairs = []
    for entry in placed:
        for baseline in baselines:
            apart = entry.run.saved.folder != baseline.run.saved.folder
            if apart and (
                found := paired_runs(entry.run.saved, baseline.run.saved, _namesakes(entry.run, baseline.run))
            ):
                pairs += [Paired(entry, baseline, difference) for difference in found]
                break
        else:
            baselines.append(entry)
    return pairs


def _namesakes(ours: ShownRun, theirs: ShownRun) -> list[tuple[str, str]]:
    """Pair programs by their labels, so that sharc.gpt-4.code meets sharc.mistral.code."""
    by_label = {theirs.label(name).text: name for name in theirs.results.programs}
    return [
        (name, by_label[label])
        for name in ours.results.programs
        if (label := ours.label(name).text) in by_label
    ]
