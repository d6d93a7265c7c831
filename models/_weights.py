"""Find a local model's GGUF file, downloading and converting it once if need be."""

import json
import re
from pathlib import Path

from filelock import FileLock

from ..support import report_progress
from ._cache import cache_key
from ._errors import ModelError

# The best that still runs well on a CPU comes first.
_QUANTIZATIONS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "f16")
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")


def identify_weights(name: str) -> str:
    """Changes when a file on disk does, so that a replaced model never gets the old one's replies."""
    path = Path(name).expanduser()
    if not path.exists():
        return name
    files = sorted([*path.glob("*.gguf"), *path.glob("*.safetensors")]) if path.is_dir() else [path]
    return cache_key([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime) for file in files])


def find_weights(name: str, cache_dir: Path) -> Path:
    """`name` is a GGUF file, a model's folder, or a repository on the Hugging Face hub."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if chosen := _choose_gguf([str(file) for file in path.glob("*.gguf")]):
        return Path(chosen)
    if not path.is_dir() and (name.endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)):
        raise ModelError(
            f"There is no model at {name}. Name a GGUF file, a folder, or a hub id: local/OWNER/NAME."
        )
    if path.is_dir() and not ((path / "config.json").is_file() and any(path.glob("*.safetensors"))):
        raise ModelError(
            f"{name} holds neither a GGUF file nor safetensors with a config.json. Name another."
        )

    target = cache_dir / "models" / f"{path.name}-{cache_key(identify_weights(name))[:8]}.gguf"
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if target.exists():
            return target
        source = path if path.is_dir() else _download(name)
        if source.is_file():
            return source
        from ._convert import convert_to_gguf

        report_progress("Converting the model, once", 0, 1)
        convert_to_gguf(source, target)
        report_progress("Converting the model, once", 1, 1)
    return target


def _download(repository: str) -> Path:
    """The repository's GGUF file if it has one, or else its folder of safetensors."""
    from ._convert import require_convertible
    from ._hub import already_downloaded, download_file, list_files

    if folder := already_downloaded(repository):
        if chosen := _choose_gguf([str(file) for file in folder.rglob("*.gguf")]):
            return Path(chosen)
        if all((folder / name).is_file() for name in (*_DESCRIPTIONS, *_weight_files(folder))):
            return folder
    files = list_files(repository)
    if chosen := _choose_gguf(files):
        return download_file(repository, chosen)
    weights = [name for name in files if name.endswith(".safetensors") and "/" not in name]
    if not weights or not {*_DESCRIPTIONS} <= {*files}:
        raise ModelError(
            f"{repository} holds neither a GGUF file nor safetensors that can be converted. Name another."
        )
    config = download_file(repository, "config.json")
    require_convertible(json.loads(config.read_bytes()), repository)
    for name in (*_DESCRIPTIONS, *weights):
        download_file(repository, name)
    return config.parent


def _weight_files(folder: Path) -> list[str]:
    """A large model comes in several files, of which a broken download may have left only some."""
    counts = re.findall(r"-of-(\d+)", " ".join(file.name for file in folder.glob("*.safetensors")))
    shards = [f"model-{n + 1:05}-of-{count}.safetensors" for count in counts[:1] for n in range(int(count))]
    return shards or ["model.safetensors"]


def _choose_gguf(files: list[str]) -> str | None:
    whole = sorted(f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|-\d+-of-\d+", f))
    preferred = (file for kind in _QUANTIZATIONS for file in whole if kind in Path(file).name.lower())
    return next(preferred, whole[0] if whole else None)
