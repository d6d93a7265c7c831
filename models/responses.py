"""Read a server's reply or error, in whatever shape it comes, and say what an error means for the user."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import dspy
from httpx2 import Response

from . import calls
from .calls import Finish, ModelCall, ModelError, Reply, estimate_tokens
from .endpoints import Endpoint

_CHARACTERS_READ, _CHARACTERS_QUOTED = 4000, 300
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
# Azure sends this error, and no reply, when a model's thinking uses up the cap.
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


class Fault(Exception):
    """The `error` in a response, which by default is its whole body. `param` is the field that it blames."""

    def __init__(self, response: Response, error: Any = None) -> None:
        self._response, self.status = response, response.status_code
        with suppress(ValueError, RecursionError):
            error = error or json.loads(response.text)
        error = error[0] if isinstance(error, list) and error else error
        while isinstance(error, dict) and isinstance(error.get("error"), dict):
            error = error["error"]
        if not isinstance(error, dict):
            error = {"message": error or response.text}
        code, metadata = str(error.get("code") or ""), error.get("metadata")
        if response.is_success:  # The real status is then the error's code.
            self.status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        said = [error.get(name) for name in ("error", "message", "detail")]
        if isinstance(metadata, dict):
            # OpenRouter puts the provider's own error here, and a moderator's reasons.
            said.append(metadata.get("raw"))
            code += " content_filter" if "flagged_input" in metadata else ""
        message = " ".join(part if isinstance(part, str) else json.dumps(part) for part in said if part)
        self.message, self.param = message[:_CHARACTERS_READ], str(error.get("param") or "")
        self.words = f"{self.message} {code} {error.get('type') or ''}"
        self.is_temporary = self.status in (408, 409, 429) or self.status >= 500
        self.is_overflow = self.status != 429 and bool(_OVERFLOW.search(self.words))
        self.is_filter = self.status != 429 and bool(_FILTERED.search(self.words))
        self.is_cut_short = bool(_CUT_SHORT.search(self.words))

    def explained(self, endpoint: Endpoint) -> Exception:
        """The exception to raise. It quotes the server, and names the remedy where there is one."""
        reason = " ".join(endpoint.hide_key(self.message or self.words).split())[:_CHARACTERS_QUOTED]
        answered = f"answered {self._response.status_code}: {reason or 'it gave no reason'}"
        if self.is_overflow:
            return dspy.ContextWindowExceededError(message=f"The prompt does not fit the context. {reason}")
        if remedy := self._remedy(endpoint):
            return ModelError(f"{endpoint.address} {remedy} It {answered}")
        if not self.is_temporary:
            return calls.CallFailed(f"{endpoint.address} {answered}")
        kind = calls.ReplyLost if self._response.is_success else calls.Unanswered
        failure = (calls.RateLimited if self.status == 429 else kind)(f"{endpoint.address} {answered}")
        failure.retry_after = self._wait_asked()
        return failure

    def _remedy(self, endpoint: Endpoint) -> str:
        """What the user must change before any call can succeed, if anything."""
        status, words, listed = self.status, self.words, endpoint.listed
        if status == 402 or _NO_CREDIT.search(words):
            return "says that the quota is used up. Add credit or raise the limit, and run again."
        if (status in (401, 403) and not _NO_SUCH_MODEL.search(words)) or _BAD_KEY.search(words):
            if endpoint.key:
                return f"refused the key in {endpoint.key_variable}. Check it, and run again."
            flags = "--base-url or --translator-base-url"
            return f"wants a key. Give its address in {flags}, and set {endpoint.key_variable}."
        if status in (400, 404) and (listed.get("mode") == "responses" or _RESPONSES_ONLY.search(words)):
            return f"serves {endpoint.name} only by the Responses API. Choose another --model, or a dspy.LM."
        if status in (404, 410) or _NO_SUCH_MODEL.search(words):
            successor = listed.get("successor_model")
            return (
                f"does not serve the model {endpoint.name!r}, which may be misspelt or retired"
                f"{f' (its successor is {successor})' if successor else ''}. Check --model and --base-url."
            )
        if endpoint.api_version and "only for api versions" in words:
            return "needs a newer OPENAI_API_VERSION. Change or unset it, and run again."
        return "redirects elsewhere. Give the server's final address in --base-url." if status < 400 else ""

    def _wait_asked(self) -> float | None:
        """In seconds. A server may give it in milliseconds, in seconds or as a date."""
        headers = self._response.headers
        with suppress(KeyError, ValueError):
            return float(headers["retry-after-ms"]) / 1000
        with suppress(KeyError, ValueError):
            return float(headers["retry-after"])
        with suppress(KeyError, ValueError):
            return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        return None


def read_completion(response: Response, call: ModelCall) -> tuple[Reply, bool]:
    """The reply, and whether the model thought before it. Anything but a whole completion is a `Fault`."""
    if not response.is_success:
        raise Fault(response)
    try:
        return _completion_in(response, call)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise Fault(response, f"the body is not a completion. {Fault(response).message}") from None


def _completion_in(response: Response, call: ModelCall) -> tuple[Reply, bool]:
    body = response.json()
    if body.get("error"):
        raise Fault(response)
    if "response" in body:
        body = _from_ollama(body)
    choice, usage = body["choices"][0], body.get("usage") or {}
    if choice.get("error"):
        raise Fault(response, choice["error"])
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
        raise Fault(response, f"the reply was broken off (finish reason: {reason})")

    # A server that counts nothing must not make a budget endless.
    prompt_tokens = int(usage.get("prompt_tokens") or estimate_tokens(*call.texts))
    shown_tokens = int(usage.get("completion_tokens") or min(len(text) // 3, call.max_tokens))
    # Gemini counts its thinking only in the total.
    completion_tokens = max(shown_tokens, int(usage.get("total_tokens") or 0) - prompt_tokens)
    cached_tokens = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    # A reply cut inside a character can hold half of it, which no later request could carry.
    encoded = text.encode(errors="replace")
    reply = Reply(encoded.decode(), finish, prompt_tokens, completion_tokens, cached_tokens)
    return reply, (
        any(str(message.get(name) or "").strip() for name in ("reasoning", "reasoning_content", "thinking"))
        or bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        or bool(kinds & {"thinking", "reasoning"})
        or reply.shows_thinking
        # More tokens were spent than the text has bytes, so some are hidden.
        or (finish == "length" and completion_tokens > len(encoded) + 1)
    )


def _from_ollama(body: dict[str, Any]) -> dict[str, Any]:
    """A body from Ollama's own interface, in OpenAI's shape."""
    reason = "not done" if body.get("done") is False else body.get("done_reason")
    message = {"content": body["response"], "thinking": body.get("thinking")}
    usage = {"prompt_tokens": body.get("prompt_eval_count"), "completion_tokens": body.get("eval_count")}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
