"""llama.cpp's server, run inside this process, and the weights that it runs, downloaded once."""

import contextvars
import json
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
from filelock import FileLock

from ..support import report_progress
from .cache import cache_key
from .calls import ModelError
from .endpoints import Endpoint

_DEFAULT_CONTEXT, _MOST_METADATA_BYTES = 8192, 64 << 20
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
# The best that still runs well on a CPU comes first.
_USUAL_TAGS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "f16")
# Vision encoders, calibration data, and the small drafts that only speed up another model.
_NOT_A_MODEL = re.compile(r"mmproj|imatrix|mtp-|eagle3-|dflash-|dspark-", re.IGNORECASE)
_PART = re.compile(r"-\d{5}-of-(\d{5})(?=\.\w+$)")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?(?<!\.gguf)")


def start_server(weights: Path, endpoint: Endpoint) -> object:
    """Serve the weights while the returned object lives, and give `endpoint` the address and a random key."""
    settings = server_settings(weights, endpoint.concurrency, endpoint.context_tokens or _DEFAULT_CONTEXT)
    endpoint.key = secrets.token_hex(16)
    settings.api_keys = [endpoint.key]
    # The gguf package would take 15 seconds to find this key, since it parses the whole vocabulary.
    with weights.open("rb") as file:
        endpoint.base_model |= b"tokenizer.chat_template" not in file.read(_MOST_METADATA_BYTES)
    try:
        server = _llama().Server(settings)
    except RuntimeError as error:
        raise ModelError(
            f"llama.cpp could not load {weights}. Either it is not a whole GGUF file, or there is too "
            "little free memory. Download it again, or name another."
        ) from error
    endpoint.address = f"{server.listening_address}/v1"
    return server


def server_settings(weights: Path, slots: int, context_tokens: int) -> Any:
    """`benchmarks/embedded_speed.py` times these settings against others."""
    settings = _llama().CommonParams()
    settings.model.path = str(weights)
    settings.n_parallel = slots
    settings.n_ctx = slots * context_tokens
    settings.verbosity = -1
    settings.warmup = settings.ui = False
    return settings


def _llama() -> Any:
    # Threads that spin while they wait make decoding ten times slower on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    return xllamacpp


def identify_weights(name: str) -> str:
    """Changes when a file on disk does, so that a replaced model never gets the old one's replies."""
    path = Path(name).expanduser()
    if not path.exists():
        return name
    files = sorted([*path.glob("*.gguf"), *path.glob("*.safetensors")]) if path.is_dir() else [path]
    return cache_key([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime) for file in files])


def find_weights(name: str, cache_dir: Path) -> Path:
    """`name` is a GGUF file, a model's folder, or OWNER/REPOSITORY[:TAG] on the Hugging Face hub."""
    from huggingface_hub.errors import HFValidationError

    path = Path(name).expanduser()
    stem = f"{path.name.partition(':')[0]}-{cache_key(identify_weights(name))[:8]}"
    converted = cache_dir / "models" / f"{stem}.gguf"
    if path.is_file():
        return path
    if not path.is_dir() and not _HUB_ID.fullmatch(name):
        raise ModelError(f"There is no model at {name}. Name a GGUF file, a folder, or local/OWNER/NAME.")
    try:
        with FileLock(converted.with_suffix(".lock")):
            if converted.exists():
                return converted
            if path.is_dir():
                files = _files_to_run(name, _files_in(path, "*"))
                first = path / files[0]
            else:
                first = _download(name)
            if first.suffix == ".gguf":
                return first
            from .conversion import convert_to_gguf

            convert_to_gguf(first.parent, converted)
            return converted
    except (OSError, HFValidationError, httpx2.HTTPError) as error:
        raise ModelError(
            f"Could not download {name}, or read its files ({type(error).__name__}). Check the name, your "
            "connection and your free space, or name a file on disk: --model local/PATH."
        ) from error


def _files_in(folder: Path, pattern: str) -> list[str]:
    return [str(file.relative_to(folder)) for file in folder.glob(pattern)]


def _files_to_run(name: str, files: Sequence[str], tag: str = "") -> list[str]:
    """The GGUF file with the `tag` or else the best usual one, or failing those the files to convert.

    For a model in parts, this gives every part in order, whether or not it is among `files`.
    """
    models = sorted(f for f in files if f.endswith(".gguf") and not _NOT_A_MODEL.search(Path(f).name))
    tags = [re.escape(tag)] if tag else _USUAL_TAGS
    usable = [file for wanted in tags for file in models if re.search(rf"(?i)(?<![a-z]){wanted}[.-]", file)]
    if tag and not usable:
        raise ModelError(
            f"{name} has no file for the tag {tag}. It has {', '.join(models) or 'no GGUF file'}."
        )
    weights = sorted(f for f in files if re.fullmatch(r"[^/]*\.safetensors", f) and "config.json" in files)
    if not (chosen := next(iter(usable + models + weights), None)):
        raise ModelError(
            f"{name} holds neither a GGUF file nor safetensors with a config.json. Name another."
        )
    part = _PART.search(chosen)
    parts = [_PART.sub(rf"-{n + 1:05}-of-\1", chosen) for n in range(int(part[1]))] if part else [chosen]
    return parts if models else [*_DESCRIPTIONS, *sorted({*parts, *weights})]


def _download(name: str) -> Path:
    """The first of the repository's files to run, once the hub's cache holds them all."""
    import huggingface_hub as hub  # Slow to import.
    from huggingface_hub.utils.tqdm import tqdm

    from .conversion import require_convertible

    # The hub may report from threads of its own, which know nothing of our listener.
    context = contextvars.copy_context()

    class Progress(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if total := int(self.total or 0) // 10**6:
                context.copy().run(report_progress, "Downloading the model, MB", int(self.n) // 10**6, total)

    repository, _, tag = name.partition(":")
    # The hub is not asked about files that its cache already holds.
    with suppress(OSError, ModelError):
        folder = Path(hub.snapshot_download(repository, local_files_only=True, allow_patterns=[]))
        wanted = _files_to_run(repository, _files_in(folder, "**/*"), tag)
        if all((folder / file).is_file() for file in wanted):
            return folder / wanted[0]
    paths = []
    for file in _files_to_run(repository, hub.list_repo_files(repository), tag):
        paths.append(Path(hub.hf_hub_download(repository, file, tqdm_class=Progress)))
        if file == "config.json":
            require_convertible(json.loads(paths[0].read_bytes()), repository)
    return paths[0]
