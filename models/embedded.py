"""llama.cpp's server, run inside this process, and the weights that it runs, downloaded once."""

import contextvars
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..support import report_progress
from .cache import cache_key
from .calls import ModelError

_DEFAULT_CONTEXT = 8192
_MOST_METADATA_BYTES = 64 << 20
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
# The best that still runs well on a CPU comes first.
_USUAL_TAGS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "f16")
# Vision encoders, calibration data, and the small drafts that only speed up another model.
_NOT_A_MODEL = re.compile(r"mmproj|imatrix|mtp-|eagle3-|dflash-|dspark-", re.IGNORECASE)
_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)")
_MEGABYTE = 10**6


class LocalServer:
    """Serves for as long as this object lives, to callers that hold its random key."""

    def __init__(self, weights: Path, slots: int, context_tokens: int | None) -> None:
        # The gguf package would take 15 seconds to find this key, since it parses the whole vocabulary.
        with weights.open("rb") as file:
            self.has_chat_template = b"tokenizer.chat_template" in file.read(_MOST_METADATA_BYTES)
        self.key = secrets.token_hex(16)
        settings = server_settings(weights, slots, context_tokens or _DEFAULT_CONTEXT)
        settings.api_keys = [self.key]
        try:
            self._server = _llama().Server(settings)
        except RuntimeError as error:
            raise ModelError(
                f"llama.cpp could not load {weights}. Either it is not a whole GGUF file, or there is too "
                "little free memory. Download it again, or name another."
            ) from error
        self.address = f"{self._server.listening_address}/v1"


def server_settings(weights: Path, slots: int, context_tokens: int) -> Any:
    """`benchmarks/embedded_speed.py` times these settings against others."""
    llama = _llama()
    settings = llama.CommonParams()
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
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if chosen := _choose_gguf(map(str, path.glob("*.gguf"))):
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
        with _explaining(name):
            source = path if path.is_dir() else _download(name)
        if source.is_file():
            return source
        from .conversion import convert_to_gguf

        convert_to_gguf(source, target)
    return target


def _download(name: str) -> Path:
    """The repository's GGUF file if it has one, or else its folder of safetensors."""
    import huggingface_hub as hub  # Slow to import.

    from .conversion import require_convertible

    repository, _, tag = name.partition(":")
    # The hub is not asked about files that its cache already holds.
    with suppress(OSError):
        folder = Path(hub.snapshot_download(repository, local_files_only=True, allow_patterns=[]))
        chosen = _choose_gguf((str(file.relative_to(folder)) for file in folder.rglob("*.gguf")), tag)
        if chosen and all((folder / part).is_file() for part in chosen):
            return folder / chosen[0]
        if not tag and all((folder / file).is_file() for file in (*_DESCRIPTIONS, *_weight_files(folder))):
            return folder
    files = hub.list_repo_files(repository)
    if chosen := _choose_gguf(files, tag):
        parts = [_download_file(repository, part) for part in chosen]
        return parts[0]
    if tag:
        names = ", ".join(Path(file).name for file in files if file.endswith(".gguf")) or "no GGUF file"
        raise ModelError(
            f"{repository} has no file for the tag {tag}. It has {names}. Change or drop the tag."
        )
    weights = [name for name in files if name.endswith(".safetensors") and "/" not in name]
    if not weights or not {*_DESCRIPTIONS} <= {*files}:
        raise ModelError(
            f"{repository} holds neither a GGUF file nor safetensors that can be converted. Name another."
        )
    config = _download_file(repository, "config.json")
    require_convertible(json.loads(config.read_bytes()), repository)
    for file in (*_DESCRIPTIONS, *weights):
        _download_file(repository, file)
    return config.parent


def _weight_files(folder: Path) -> list[str]:
    """A large model comes in several files, of which a broken download may have left only some."""
    counts = re.findall(r"-of-(\d+)", " ".join(file.name for file in folder.glob("*.safetensors")))
    shards = [f"model-{n + 1:05}-of-{count}.safetensors" for count in counts[:1] for n in range(int(count))]
    return shards or ["model.safetensors"]


def _choose_gguf(files: Iterable[str], tag: str = "") -> list[str]:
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


def _download_file(repository: str, name: str) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import tqdm

    # The hub may report from threads of its own, which know nothing of our listener.
    context = contextvars.copy_context()

    class Progress(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)
            self.update(0)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if total := int(self.total or 0) // _MEGABYTE:
                context.copy().run(
                    report_progress, "Downloading the model, MB", int(self.n) // _MEGABYTE, total
                )

    return Path(hub.hf_hub_download(repository, name, tqdm_class=Progress))


@contextmanager
def _explaining(repository: str) -> Iterator[None]:
    import httpx2
    from huggingface_hub.errors import HFValidationError

    try:
        yield
    except (OSError, HFValidationError, httpx2.HTTPError) as error:
        raise ModelError(
            f"Could not download {repository} from the Hugging Face hub ({type(error).__name__}). Check the "
            "name, your connection and your free space, or name a file on disk: --model local/PATH."
        ) from error
