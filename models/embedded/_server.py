"""llama.cpp's server, run inside this process on the loopback address."""

import os
import secrets
from pathlib import Path
from typing import Any

from .._errors import ModelError

_DEFAULT_CONTEXT = 8192
_MOST_METADATA_BYTES = 64 << 20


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
