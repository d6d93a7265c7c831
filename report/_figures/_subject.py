"""What a figure is about, so that its file can be understood away from the report."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_MOST_NAME_CHARACTERS = 50


@dataclass(frozen=True)
class Subject:
    tasks: Sequence[str]
    models: Sequence[str]
    metrics: Sequence[str]
    sizes: Sequence[int]

    @classmethod
    def of_all(cls, subjects: Sequence["Subject"]) -> "Subject":
        return cls(
            _distinct(task for each in subjects for task in each.tasks),
            _distinct(model for each in subjects for model in each.models),
            _distinct(metric for each in subjects for metric in each.metrics),
            sorted({size for each in subjects for size in each.sizes}),
        )

    @property
    def sentence(self) -> str:
        size = " to ".join(f"{size:,}" for size in self._size_range)
        parts = {"Task": self.tasks, "Model": self.models, "Metric": self.metrics}
        named = [
            f"{kind}{'s' * (len(names) > 1)}: {', '.join(names)}." for kind, names in parts.items() if names
        ]
        return " ".join([*named, f"Sample: {size} problem{'s' * (size != '1')}."] if size else named)

    def file_stem(self, name: str) -> str:
        """As in `scores_sharc_gpt-4.1_macro-f1_n500`. A model's provider is left out, for length."""
        models = [model.rpartition("/")[2] for model in self.models]
        size = "-".join(map(str, self._size_range))
        parts = ([name], self.tasks, models, self.metrics, [size and f"n{size}"])
        return "_".join(filter(None, map(_slug, parts))) or "figure"

    @property
    def _size_range(self) -> list[int]:
        return sorted({min(self.sizes), max(self.sizes)}) if self.sizes else []


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _slug(names: Sequence[str]) -> str:
    """Safe in a file's name on any system, and in a LaTeX label. Names that do not fit are counted."""
    slugs = [
        re.sub(r"[^a-z0-9.]+", "-", name.lower().replace("%", "pct"))[:_MOST_NAME_CHARACTERS].strip("-.")
        for name in names
    ]
    if len("+".join(slugs)) > _MOST_NAME_CHARACTERS:
        return f"{slugs[0]}+{len(slugs) - 1}-more"
    return "+".join(slugs)
