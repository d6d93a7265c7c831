"""llama.cpp's server, run inside this process on the loopback address."""

import os
import secrets
from pathlib import Path
from typing import Any

from .._errors import ModelError

_DEFAULT_CONTEXT = 8192


class LocalServer:
    """Serves for as long as this object lives, to callers that hold its random key."""

    def __init__(self, weights: Path, slots: int, context_tokens: int | None) -> None:
        # Threads that spin while they wait make decoding ten times slower on a busy machine.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        import gguf
        import xllamacpp

        try:
            self.has_chat_template = "tokenizer.chat_template" in gguf.GGUFReader(weights).fields
        except (ValueError, IndexError) as error:
            raise ModelError(
                f"{weights} is not a whole GGUF file. Download it again, or name another."
            ) from error
        llama: Any = xllamacpp
        self.key = secrets.token_hex(16)
        params = llama.CommonParams()
        params.model.path = str(weights)
        params.api_keys = [self.key]
        params.n_parallel = slots
        params.n_ctx = slots * (context_tokens or _DEFAULT_CONTEXT)
        params.verbosity = -1
        params.warmup = params.ui = False
        # Replies copy much of their prompt, so guessing the next tokens from it pays.
        params.speculative.types = [llama.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        params.speculative.ngram_simple.size_n = params.speculative.ngram_simple.size_m = 3
        try:
            self._server = llama.Server(params)
        except RuntimeError as error:
            raise ModelError(
                f"llama.cpp could not load {weights}. Check the file and your free memory."
            ) from error
        self.address = f"{self._server.listening_address}/v1"
