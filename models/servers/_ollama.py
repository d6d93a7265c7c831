"""Ollama silently drops demonstrations from a prompt that is too long, so we check the length first."""

from typing import Any

import dspy

from .._reply import Call, estimate_tokens
from ._endpoints import Endpoint

_OLLAMA_DEFAULT_CONTEXT = 4096


def ask_ollama_context(endpoint: Endpoint, client: Any) -> int:
    name, root = endpoint.name, endpoint.root
    if name.endswith((":cloud", "-cloud")):
        # A cloud model is never loaded here, and always has its full context.
        about = client.post(f"{root}/api/show", cast_to=object, body={"model": name})["model_info"]
        return next(int(size) for field, size in about.items() if field.endswith(".context_length"))
    # Only a loaded model has a context length, and a request with no prompt loads it.
    client.post(f"{root}/api/generate", cast_to=object, body={"model": name, "stream": False})
    loaded = client.get(f"{root}/api/ps", cast_to=object)["models"]
    return next(int(m["context_length"]) for m in loaded if m["name"] in (name, f"{name}:latest"))


def ollama_context(given: int | None, reported: int | None) -> int:
    """The user's figure can lower the server's, but cannot raise it."""
    return min(filter(None, (given, reported)), default=_OLLAMA_DEFAULT_CONTEXT)


def require_room(call: Call, context: int) -> None:
    # The reply's room covers a small error in the estimate, but not a table whose every digit is a token.
    digits = sum(text.count(digit) for text in call.texts for digit in "0123456789")
    if estimate_tokens(*call.texts) + max(call.max_tokens, digits) > context:
        raise dspy.ContextWindowExceededError(message="The prompt does not fit OLLAMA_CONTEXT_LENGTH.")
