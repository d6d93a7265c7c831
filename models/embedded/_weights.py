"""Find a local model's GGUF file, downloading and converting it once if need be."""

import json
import re
from pathlib import Path

from filelock import FileLock

from ...support import report_progress
from .._cache import cache_key
from .._errors import ModelError
from ._gguf_files import choose_gguf, require_tag

_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")


def identify_weights(name: str) -> str:
    """Changes when a file on disk does, so that a replaced model never gets the old one's replies."""
    path = Path(name).expanduser()
    if not path.exists():
        return name
    files = sorted([*path.glob("*.gguf"), *path.glob("*.safetensors")]) if path.is_dir() else [path]
    return cache_key([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime) for file in files])


def find_weights(name: str, cache_dir: Path) -> Path:
    """`name` is a GGUF file, a model's folder, or OWNER/REPOSITORY[:TAG] on the Hugging Face hub."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if chosen := choose_gguf(map(str, path.glob("*.gguf"))):
        return Path(chosen[0])
    if not path.is_dir() and (
        name.endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", name)
    ):
        raise ModelError(
            f"There is no model at {name}. Name a GGUF file, a folder, or a hub id: local/OWNER/NAME."
        )
    if path.is_dir() and not ((path / "config.json").is_file() and any(path.glob("*.safetensors"))):
        raise ModelError(
            f"{name} holds neither a GGUF file nor safetensors with a config.json. Name another."
        )

    target = (
        cache_dir / "models" / f"{path.name.partition(':')[0]}-{cache_key(identify_weights(name))[:8]}.gguf"
    )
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


def _download(name: str) -> Path:
    """The repository's GGUF file if it has one, or else its folder of safetensors."""
    from ._convert import require_convertible
    from ._hub import already_downloaded, download_file, list_files

    repository, _, tag = name.partition(":")
    if folder := already_downloaded(repository):
        chosen = choose_gguf((str(file.relative_to(folder)) for file in folder.rglob("*.gguf")), tag)
        if chosen and all((folder / part).is_file() for part in chosen):
            return folder / chosen[0]
        if not tag and all((folder / file).is_file() for file in (*_DESCRIPTIONS, *_weight_files(folder))):
            return folder
    files = list_files(repository)
    require_tag(repository, files, tag)
    if chosen := choose_gguf(files, tag):
        parts = [download_file(repository, part) for part in chosen]
        return parts[0]
    weights = [name for name in files if name.endswith(".safetensors") and "/" not in name]
    if not weights or not {*_DESCRIPTIONS} <= {*files}:
        raise ModelError(
            f"{repository} holds neither a GGUF file nor safetensors that can be converted. Name another."
        )
    config = download_file(repository, "config.json")
    require_convertible(json.loads(config.read_bytes()), repository)
    for file in (*_DESCRIPTIONS, *weights):
        download_file(repository, file)
    return config.parent


def _weight_files(folder: Path) -> list[str]:
    """A large model comes in several files, of which a broken download may have left only some."""
    counts = re.findall(r"-of-(\d+)", " ".join(file.name for file in folder.glob("*.safetensors")))
    shards = [f"model-{n + 1:05}-of-{count}.safetensors" for count in counts[:1] for n in range(int(count))]
    return shards or ["model.safetensors"]
