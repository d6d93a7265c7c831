"""Read a server's answer, in whatever shape it comes: a reply, or an error with its remedy."""

import json
import re
from typing import Any

import dspy

from ._endpoints import Endpoint
from ._errors import CallFailed, ModelError, Unanswered
from ._objections import OVERFLOW
from ._reply import Call, Finish, Reply, estimate_tokens

_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "repetition": "length",
    "content_filter": "content_filter",
}
_CHARACTERS_QUOTED = 300
_NO_SUCH_MODEL = re.compile(r"model_not_found|\bmodel (\S+ )?not found")
_FILTERED = re.compile(r'"code":\s*"content_filter"')


def read_completion(answer: bytes, call: Call) -> Reply | None:
    """None if this is not a completion, or is one that the server gave up on."""
    try:
        payload = json.loads(answer)
        if "response" in payload:
            text, finish = payload["response"], payload.get("done_reason")
            usage = {
                "prompt_tokens": payload.get("prompt_eval_count"),
                "completion_tokens": payload.get("eval_count"),
            }
        else:
            choice, usage = payload["choices"][0], payload.get("usage") or {}
            message = choice.get("message") or {}
            text = message.get("content") or choice.get("text") or ""
            finish = "content_filter" if message.get("refusal") else choice.get("finish_reason")
        if finish in ("abort", "error"):
            return None
        return Reply(
            # A reply cut inside a character can hold half of it, which no later request could carry.
            text.encode(errors="replace").decode(),
            _FINISHES.get(finish, "stop"),
            # A server that counts nothing must not make a budget endless.
            int(usage.get("prompt_tokens") or estimate_tokens(*call.texts)),
            int(usage.get("completion_tokens") or min(len(text) // 3, call.max_tokens)),
            int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        )
    except (LookupError, TypeError, AttributeError, ValueError):
        return None


def filtered_prompt(said: str) -> Reply | None:
    """Azure refuses a filtered prompt with an error, though asking again would change nothing."""
    return Reply("", "content_filter", 0, 0) if _FILTERED.search(said) else None


def explain_refusal(endpoint: Endpoint, listed: dict[str, Any], status: int, said: str) -> Exception:
    address = endpoint.address
    if OVERFLOW.search(said):
        return dspy.ContextWindowExceededError(message="The prompt does not fit the model's context.")
    if status == 402 or "insufficient_quota" in said:
        return ModelError(
            f"The quota at {address} is used up. Add credit or raise the spending limit, and run again."
        )
    if status in (404, 410) or _NO_SUCH_MODEL.search(said):
        successor = f" (its successor is {listed['successor_model']})" if "successor_model" in listed else ""
        return ModelError(
            f"{address} does not serve the model {endpoint.name!r}, which may be misspelt or "
            f"retired{successor}. Check --model and --base-url."
        )
    if status in (401, 403):
        # The server's own words are left out, because they may quote part of the key.
        sent = (
            "refused the key in"
            if endpoint.key
            else "wants a key. Give its address in --base-url or --translator-base-url, and set"
        )
        return ModelError(f"{address} {sent} {endpoint.key_variable}. Check it, and run again.")
    if status < 400:
        return ModelError(f"{address} redirects elsewhere. Give the server's final address in --base-url.")
    quoted = " ".join(endpoint.hide_key(said).split())[:_CHARACTERS_QUOTED]
    failure = Unanswered if status in (408, 429) or status >= 500 else CallFailed
    return failure(f"{address} answered {status}: {quoted}")
