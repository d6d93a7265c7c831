"""Read the body of a successful response."""

import json
from dataclasses import dataclass
from typing import Any

from .._reply import Call, Finish, Reply, estimate_tokens
from ._faults import Fault, fault_in, read_fault
from ._thinking import holds_thinking

# Any other reason means that the server gave up, and that the text may end anywhere.
_REASONS: dict[Finish, str] = {
    "stop": "stop stopped eos eos_token end end_turn stop_sequence complete completed finished normal "
    "tool_calls tool_use function_call",
    "length": "length max_tokens max_output_tokens max_length model_length token_limit repetition "
    "model_context_window_exceeded",
    "content_filter": "content_filter content_filtered refusal safety sensitive recitation blocklist "
    "prohibited_content spii guardrail_intervened",
}
_FINISHES: dict[str, Finish] = {word: finish for finish, words in _REASONS.items() for word in words.split()}
_BAD_GATEWAY = 502


@dataclass(frozen=True)
class Completion:
    """A reply, and whether the model thought before it."""

    reply: Reply
    thought: bool


def read_completion(content: bytes, call: Call) -> Completion | Fault:
    """A `Fault` if the body holds an error, is no completion, or is one that the server gave up on."""
    try:
        return _read(json.loads(content), call)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        said = read_fault(_BAD_GATEWAY, content).message
        return Fault(_BAD_GATEWAY, f"the body is not a completion. {said}")


def _read(body: Any, call: Call) -> Completion | Fault:
    if body.get("error"):
        return fault_in(200, body)
    if "response" in body:
        body = _from_ollama(body)
    choice, usage = body["choices"][0], body.get("usage") or {}
    if choice.get("error"):
        return fault_in(200, {"error": choice["error"]})
    message = choice.get("message") or {}
    content = message.get("content") or choice.get("text") or ""
    parts = content if isinstance(content, list) else [{"text": content}]
    kinds = {part.get("type", "text") for part in parts}
    text = "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))

    # Some servers give no reason for a reply that ended well.
    reason = str(choice.get("finish_reason") or ("stop" if text else "none given"))
    refused = message.get("refusal") or "refusal" in kinds
    finish = "content_filter" if refused else _FINISHES.get(reason.lower().partition(":")[0])
    if finish is None:
        return Fault(_BAD_GATEWAY, f"the reply was broken off (finish reason: {reason})")

    # A server that counts nothing must not make a budget endless.
    prompt_tokens = int(usage.get("prompt_tokens") or estimate_tokens(*call.texts))
    shown_tokens = int(usage.get("completion_tokens") or min(len(text) // 3, call.max_tokens))
    # Gemini counts its thinking only in the total.
    completion_tokens = max(shown_tokens, int(usage.get("total_tokens") or 0) - prompt_tokens)
    cached_tokens = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    # A reply cut inside a character can hold half of it, which no later request could carry.
    encoded = text.encode(errors="replace")
    thought = (
        any(str(message.get(name) or "").strip() for name in ("reasoning", "reasoning_content", "thinking"))
        or bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        or bool(kinds & {"thinking", "reasoning"})
        or holds_thinking(text)
        # More tokens were spent than the text has bytes, so some are hidden.
        or (finish == "length" and completion_tokens > len(encoded) + 1)
    )
    return Completion(
        Reply(encoded.decode(), finish, prompt_tokens, completion_tokens, cached_tokens), thought
    )


def _from_ollama(body: dict[str, Any]) -> dict[str, Any]:
    """A body from Ollama's own interface, in OpenAI's shape."""
    reason = "not done" if body.get("done") is False else body.get("done_reason")
    message = {"content": body["response"], "thinking": body.get("thinking")}
    usage = {"prompt_tokens": body.get("prompt_eval_count"), "completion_tokens": body.get("eval_count")}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
