"""The words in which servers object to a request."""

import re
from typing import Any

OPTIONAL_FIELDS = (
    "temperature",
    "top_p",
    "stop",
    "seed",
    "reasoning_effort",
    "structured_outputs",
    "grammar",
    "response_format",
)
OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|exceeds the context|maximum (context|model) length"
)
_NO_SYSTEM = re.compile(r"roles must alternate|system (role|message)s? (is |are )?not|support '?system", re.I)
_NO_CHAT = re.compile(r"chat template|not a chat model", re.I)
_UNSUPPORTED = re.compile(r"unsupported|not support|unrecognized|unknown (param|field)|not permitted", re.I)


def objection(said: str, body: dict[str, Any]) -> str | None:
    """What the server objects to, where it is something that a request can do without."""
    if OVERFLOW.search(said):
        return None
    if _NO_SYSTEM.search(said):
        return "system"
    if _NO_CHAT.search(said):
        return "chat"
    if "prompt_cache_options" in body and re.search(r"prompt_cache_(options|breakpoint)", said):
        return "prompt_cache"
    if "response_format" in body and re.search(r"response_format|json_schema", said):
        return "response_format"
    if _UNSUPPORTED.search(said):
        named = (*OPTIONAL_FIELDS, "max_tokens", "max_completion_tokens")
        return next((name for name in named if name in body and re.search(rf"\b{name}\b", said)), None)
    return None


def give_up_if_lasting(response: Any) -> None:
    """The client retries every 429 and 500, but waiting refills no account and changes no chat template."""
    if response.is_error:
        response.read()
        said = response.text
        if "insufficient_quota" in said or any(
            kind.search(said) for kind in (_NO_SYSTEM, _NO_CHAT, OVERFLOW)
        ):
            response.headers["x-should-retry"] = "false"
