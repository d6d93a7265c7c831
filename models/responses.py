"""Read a server's reply or error, in whatever shape it comes, and say what an error means for the user."""

import json
import re
from dataclasses import dataclass
from typing import Any

import dspy

from .calls import Call, CallFailed, Finish, ModelError, RateLimited, Reply, Unanswered, estimate_tokens
from .endpoints import Endpoint

_CHARACTERS_READ = 4000
_CHARACTERS_QUOTED = 300
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model|prompt) length"
    r"|(prompt|input)( \w+)? (is )?too (long|large)|too large for model|context( the)? overflows"
    r"|(exceeds?|greater than|longer than|larger than)( [\w']+){0,4} context"
    r"|input token count.{0,40}exceeds|exceeded model token limit|max_new_tokens` must be <=",
    re.I,
)
_FILTERED = re.compile(
    r"\b(content_filter|content_policy_violation|invalid_prompt|data_inspection_failed)\b"
    r"|(input|prompt) was flagged"
)
_CUT_SHORT = re.compile(r"could not finish the message because max_tokens", re.I)
# Anthropic and Gemini send these two with the status 400.
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|(reached|exceeded) your .{0,30}usage limit", re.I)
_BAD_KEY = re.compile(r"api.key.(is )?(not valid|invalid|expired)|(invalid|pass a valid).(x-)?api.key", re.I)
_RESPONSES_ONLY = re.compile(r"v1/responses|responses (api|endpoint)", re.I)
_NO_SUCH_MODEL = re.compile(r"model_not_found|\bmodel (\S+ )?not found")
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
class Fault:
    """An error from a server. `param` is the request's field that it blames, if it names one."""

    status: int
    message: str
    code: str = ""
    param: str = ""

    @property
    def words(self) -> str:
        return f"{self.message} {self.code}"

    @property
    def is_overflow(self) -> bool:
        return self.status != 429 and bool(_OVERFLOW.search(self.words))

    @property
    def is_filter(self) -> bool:
        return self.status != 429 and bool(_FILTERED.search(self.words))

    @property
    def is_cut_short(self) -> bool:
        """Azure sends an error, and no reply, when a model's thinking uses up the cap."""
        return bool(_CUT_SHORT.search(self.words))


def read_fault(status: int, content: bytes) -> Fault:
    text = content.decode(errors="replace")
    try:
        return _fault_in(status, json.loads(text))
    except (ValueError, RecursionError):
        return Fault(status, text[:_CHARACTERS_READ])


def _fault_in(status: int, body: Any) -> Fault:
    """The error in a JSON body. One that came with the status 200 has its real status as its code."""
    error = body[0] if isinstance(body, list) and body else body
    while isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    if not isinstance(error, dict):
        error = {"message": error}
    code, metadata = str(error.get("code") or ""), error.get("metadata")
    if status == 200:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    said = [error.get(name) for name in ("error", "message", "detail")]
    if isinstance(metadata, dict):
        # OpenRouter puts the provider's own error here, and a moderator's reasons.
        said.append(metadata.get("raw"))
        code += " content_filter" if "flagged_input" in metadata else ""
    message = " ".join(part if isinstance(part, str) else json.dumps(part) for part in said if part)
    kinds = f"{code} {error.get('type') or ''}".strip()
    return Fault(status, message[:_CHARACTERS_READ], kinds, str(error.get("param") or ""))


def explain(fault: Fault, endpoint: Endpoint, listed: dict[str, Any]) -> Exception:
    """The exception to raise. It quotes the server, and names the remedy where there is one."""
    address, status, successor = endpoint.address, fault.status, listed.get("successor_model")
    reason = " ".join(endpoint.hide_key(fault.message or fault.code).split())[:_CHARACTERS_QUOTED]

    def stop(advice: str) -> ModelError:
        return ModelError(f"{advice} It answered {status}: {reason}" if reason else advice)

    if fault.is_overflow:
        return dspy.ContextWindowExceededError(message=f"The prompt does not fit the context. {reason}")
    if status == 402 or _NO_CREDIT.search(fault.words):
        return stop(f"The quota at {address} is used up. Add credit or raise the limit, and run again.")
    if (status in (401, 403) and not _NO_SUCH_MODEL.search(fault.words)) or _BAD_KEY.search(fault.words):
        if endpoint.key:
            return stop(f"{address} refused the key in {endpoint.key_variable}. Check it, and run again.")
        return stop(
            f"{address} wants a key. Give its address in --base-url or --translator-base-url, and set "
            f"{endpoint.key_variable}."
        )
    if status in (400, 404) and (listed.get("mode") == "responses" or _RESPONSES_ONLY.search(fault.words)):
        return stop(
            f"{endpoint.name} is served only by the Responses API, and we call Chat Completions. Choose "
            "another --model, or in Python use dspy.LM."
        )
    if status in (404, 410) or _NO_SUCH_MODEL.search(fault.words):
        return stop(
            f"{address} does not serve the model {endpoint.name!r}, which may be misspelt or retired"
            f"{f' (its successor is {successor})' if successor else ''}. Check --model and --base-url."
        )
    if status < 400:
        return ModelError(f"{address} redirects elsewhere. Give the server's final address in --base-url.")
    if endpoint.api_version and "only for api versions" in fault.message:
        return stop(f"{address} needs a newer OPENAI_API_VERSION. Change or unset it, and run again.")
    temporary = status in (408, 409) or status >= 500
    failure = RateLimited if status == 429 else Unanswered if temporary else CallFailed
    return failure(f"{address} answered {status}: {reason or 'it gave no reason'}")


@dataclass(frozen=True)
class Completion:
    """A reply, and whether the model thought before it."""

    reply: Reply
    thought: bool


def read_completion(content: bytes, call: Call) -> Completion | Fault:
    """A `Fault` if the body holds an error, is no completion, or is one that the server gave up on."""
    try:
        return _completion_in(json.loads(content), call)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        said = read_fault(_BAD_GATEWAY, content).message
        return Fault(_BAD_GATEWAY, f"the body is not a completion. {said}")


def _completion_in(body: Any, call: Call) -> Completion | Fault:
    if body.get("error"):
        return _fault_in(200, body)
    if "response" in body:
        body = _from_ollama(body)
    choice, usage = body["choices"][0], body.get("usage") or {}
    if choice.get("error"):
        return _fault_in(200, {"error": choice["error"]})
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
    reply = Reply(encoded.decode(), finish, prompt_tokens, completion_tokens, cached_tokens)
    thought = (
        any(str(message.get(name) or "").strip() for name in ("reasoning", "reasoning_content", "thinking"))
        or bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        or bool(kinds & {"thinking", "reasoning"})
        or reply.shows_thinking
        # More tokens were spent than the text has bytes, so some are hidden.
        or (finish == "length" and completion_tokens > len(encoded) + 1)
    )
    return Completion(reply, thought)


def _from_ollama(body: dict[str, Any]) -> dict[str, Any]:
    """A body from Ollama's own interface, in OpenAI's shape."""
    reason = "not done" if body.get("done") is False else body.get("done_reason")
    message = {"content": body["response"], "thinking": body.get("thinking")}
    usage = {"prompt_tokens": body.get("prompt_eval_count"), "completion_tokens": body.get("eval_count")}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
