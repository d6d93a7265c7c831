"""Find what a server objects to in a request, where the request can do without it."""

import re
from typing import Any

from ._faults import Fault

OPTIONAL_FIELDS = (
    "temperature",
    "top_p",
    "stop",
    "seed",
    "reasoning_effort",
    "chat_template_kwargs",
    "structured_outputs",
    "grammar",
    "json_schema",
)
_CAPS = ("max_tokens", "max_completion_tokens")
_NO_SYSTEM = re.compile(r"roles must alternate|system (role|message)s? (is |are )?not|support '?system", re.I)
_NO_CHAT = re.compile(r"chat template|not a chat model", re.I)
_UNKNOWN = re.compile(
    r"unsupported|not support|unrecogni[sz]ed|unknown (param|field|name)|unexpected|deprecated"
    r"|not (permitted|allowed)",
    re.I,
)
_BAD_VALUE = re.compile(r"invalid|should be|must be|only \S+ is allowed|cannot both", re.I)


def objections(fault: Fault, body: dict[str, Any]) -> set[str]:
    """The names of the fields refused, or one of "system", "chat", "prompt_cache" and "no_thinking"."""
    said = f"{fault.message} {fault.param}"
    if fault.is_overflow or fault.status in (401, 403, 429):
        return set()
    if _NO_SYSTEM.search(said):
        return {"system"}
    if _NO_CHAT.search(said):
        return {"chat"}
    if "prompt_cache_options" in body and re.search(r"prompt_cache_(options|breakpoint)", said):
        return {"prompt_cache"}
    if "response_format" in body and re.search(r"response_format|json_schema|structured output", said, re.I):
        return {"response_format"}
    # A cap that is too high is the user's to mend, so only a cap under the wrong name counts.
    fields = (
        OPTIONAL_FIELDS + _CAPS
        if _UNKNOWN.search(said)
        else OPTIONAL_FIELDS
        if _BAD_VALUE.search(said)
        else ()
    )
    named = {name for name in fields if name in body and re.search(rf"\b{name}\b", said)}
    if fault.param in named:
        named = {fault.param}
    if (
        not named
        and fault.status < 500
        and "reasoning_effort" in body
        and re.search(r"(?i)reasoning|think", said)
    ):
        named = {"reasoning_effort"}
    if named == {"reasoning_effort"} and body["reasoning_effort"] == "none" and re.search(r"\blow\b", said):
        return {"no_thinking"}
    return named
