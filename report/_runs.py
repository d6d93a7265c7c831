"""A finished run, with the names and colours that the report gives to its model and programs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from pathlib import Path

from ..programs import PROGRAMS
from ..results import Results, Run, SavedRun, metric_name, read_run
from ..support import InputError
from ._figures import Name, Subject, colours_for

RunSource = Run | str | Path
_NO_MODEL = "recorded replies"
# A dot parts the words of a file's name, unless it is a decimal point, as in gpt-4.1.
_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")
_SEED = re.compile(r"seed\d+")


@dataclass(frozen=True)
class ShownRun:
    saved: SavedRun

    @property
    def results(self) -> Results:
        return self.saved.results

    @property
    def metric(self) -> str:
        within = f" within {self.results.tolerance}" if self.results.tolerance else ""
        return metric_name(self.results.metric) + within * (self.results.metric == "accuracy")

    @property
    def model(self) -> str:
        """Recorded replies name no model, but what their files' names have in common usually does."""
        shared = self._name_parts[0]
        if self.results.model or not shared:
            return self.results.model or _NO_MODEL
        names_a_model = not any(word in PROGRAMS for word in shared) and not _SEED.fullmatch(shared[0])
        return " ".join(shared) if names_a_model else f"{_NO_MODEL} ({' '.join(shared)})"

    @property
    def subject(self) -> Subject:
        parts = [ShownRun(part) for part in self.saved.by_task()]
        metrics = dict.fromkeys(part.metric for part in parts if "metric" in part.results.given())
        sizes = [part.results.rows for part in parts if part.results.rows]
        return Subject([self.results.task], [self.model], list(metrics), sizes)

    def label(self, program: str) -> Name:
        """A program's name without the words that all of them share. It says so if it was checked."""
        text = self._labels.get(program, program)
        return Name(text, self._colours.get(text) or colours_of([text])[text])

    def unchecked_sentences(self) -> list[str]:
        return [
            f"{self.label(name)} scores {score.score:.1f} after the check, and {score.unchecked.score:.1f} "
            "unchecked."
            for name, score in self.results.programs.items()
            if score.unchecked
        ]

    @cached_property
    def _colours(self) -> dict[str, str]:
        return colours_of(list(self._labels.values()))

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {name: self.results.label(name, own) for name, own in self._name_parts[1].items()}

    @cached_property
    def _name_parts(self) -> tuple[list[str], dict[str, str]]:
        """For names like sharc.dev.gpt-4.code: the words that all share, and what is left of each."""
        task = re.compile(rf"^{re.escape(self.results.task)}[._-]((dev|test|train)[._-])?(?=.)")
        words = {name: _DOT.split(task.sub("", name)) for name in self.results.programs}
        if not words:
            return [], {}
        first = next(iter(words.values()))
        if len(words) == 1:
            known = [word for word in first if word in PROGRAMS]
            return [word for word in first if known and word not in known], dict.fromkeys(
                words, ".".join(known or first)
            )
        start = min(len(commonprefix(list(words.values()))), min(map(len, words.values())) - 1)
        end = len(commonprefix([each[:start:-1] for each in words.values()]))
        own = {name: ".".join(each[start : len(each) - end]) for name, each in words.items()}
        if len(set(own.values())) < len(own):
            return [], {name: name for name in words}
        return first[:start] + first[len(first) - end :], own


def colours_of(names: Sequence[str]) -> dict[str, str]:
    return colours_for(names, usual=list(PROGRAMS))


def read_runs(sources: Sequence[RunSource]) -> list[ShownRun]:
    """A folder that is named twice counts once."""
    if not sources:
        raise InputError("Name at least one run folder.")
    folders = {folder.resolve(): folder for folder in map(_folder_of, sources)}
    return [ShownRun(read_run(folder)) for folder in folders.values()]


def _folder_of(source: RunSource) -> Path:
    folder = source.folder if isinstance(source, Run) else source
    if folder is None:
        raise InputError("This run wrote no folder to report on. Run it with Settings(out=...).")
    return Path(folder).expanduser()
