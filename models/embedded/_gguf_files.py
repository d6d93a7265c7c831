"""Choose among the GGUF files of a repository or a folder, by llama.cpp's rules for their names."""

import re
from collections.abc import Iterable
from pathlib import Path

from .._errors import ModelError

# The best that still runs well on a CPU comes first.
_USUAL_TAGS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "f16")
# Vision encoders, calibration data, and the small drafts that only speed up another model.
_NOT_A_MODEL = re.compile(r"mmproj|imatrix|mtp-|eagle3-|dflash-|dspark-", re.IGNORECASE)
_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)")


def choose_gguf(files: Iterable[str], tag: str = "") -> list[str]:
    """The file with `tag`, such as Q4_K_M, or else with the best usual one. Empty if there is no model.

    For a model in parts, this gives every part in order, whether or not it is among `files`.
    """
    models = sorted(f for f in files if f.endswith(".gguf") and not _NOT_A_MODEL.search(Path(f).name))
    tags = [tag] if tag else _USUAL_TAGS
    tagged = (f for wanted in tags for f in models if re.search(rf"(?i)(?<![a-z]){re.escape(wanted)}[.-]", f))
    chosen = next(tagged, None if tag or not models else models[0])
    if chosen is None:
        return []
    part = _PART.search(chosen)
    numbers = range(1, int(part[2]) + 1) if part else ()
    return [_PART.sub(rf"-{number:05}-of-\2", chosen) for number in numbers] or [chosen]


def require_tag(repository: str, files: Iterable[str], tag: str) -> None:
    if tag and not choose_gguf(files, tag):
        names = ", ".join(Path(file).name for file in files if file.endswith(".gguf")) or "no GGUF file"
        raise ModelError(
            f"{repository} has no file for the tag {tag}. It has {names}. Change or drop the tag."
        )
