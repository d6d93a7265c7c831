"""Ollama never refuses a long prompt: it drops the demonstrations, and says nothing. So we refuse it."""

import dspy

from ._reply import Call, estimate_tokens

_OLLAMA_DEFAULT_CONTEXT = 4096


def ollama_context(given: int | None, reported: int | None) -> int:
    """The user's figure can lower the server's, but cannot raise it."""
    return min(filter(None, (given, reported)), default=_OLLAMA_DEFAULT_CONTEXT)


def require_room(call: Call, context: int) -> None:
    # The reply's room covers a small error in the estimate, but not a table whose every digit is a token.
    digits = sum(text.count(digit) for text in call.texts for digit in "0123456789")
    if estimate_tokens(*call.texts) + max(call.max_tokens, digits) > context:
        raise dspy.ContextWindowExceededError(message="The prompt does not fit OLLAMA_CONTEXT_LENGTH.")
