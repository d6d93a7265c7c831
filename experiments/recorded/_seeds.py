"""Average the files of replies that differ only in their seed."""

import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from ...optimize import Evaluation
from ...results import Comparison, mean_difference, mean_score, verdict_of
from ..summary import summarize

_SEED = re.compile(r"[._ -]?(?<![a-z])seed[._= -]?\d+", re.IGNORECASE)


def mean_of_seeds(
    paths: Mapping[str, Path], evaluations: Mapping[str, Evaluation], seed: int
) -> Comparison | None:
    """Each program's mean against the first's, or None if no two paths differ only in a part like "seed0"."""
    groups = _by_program(paths)
    if len(groups) == len(paths):
        return None
    first, *others = groups
    # Every seed of one program meets every seed of the other, so their numbers need not match.
    pairs = {name: list(product(groups[name], groups[first])) for name in others}
    files = summarize(evaluations, pairs=[pair for name in others for pair in pairs[name]], seed=seed)
    found = {(entry.program, entry.baseline): entry for entry in files.differences}
    means = Comparison(
        metric=files.metric,
        rows=files.rows,
        programs={
            name: mean_score([files.programs[file] for file in group]) for name, group in groups.items()
        },
        differences=[
            mean_difference([found[pair] for pair in pairs[name]]).replace(program=name, baseline=first)
            for name in others
        ],
    )
    return means.replace(verdict=verdict_of(means))


def _by_program(paths: Mapping[str, Path]) -> dict[str, list[str]]:
    by_path: dict[Path | str, list[str]] = {}
    for name, path in paths.items():
        unseeded = Path(*(_SEED.sub("", part) for part in path.absolute().with_suffix("").parts))
        by_path.setdefault(unseeded if _SEED.search(str(path)) else name, []).append(name)
    groups: dict[str, list[str]] = {}
    for number, (key, files) in enumerate(by_path.items(), 1):
        name = key.name.lstrip("._ -") if isinstance(key, Path) else key
        groups[f"{name} ({number})" if name in groups else name] = files
    return groups
