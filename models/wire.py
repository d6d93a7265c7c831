"""Write the request that a server wants for a call, and read its reply or error, in any shape."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import dspy
from httpx2 import Response

from . import calls
from .calls import TOKENS_AROUND_PROMPT, Finish, ModelCall, ModelError, Reply, estimate_tokens
from .endpoints import Endpoint

_SPEAKERS = {"user": "User:\n", "assistant": "Assistant:\n"}
_NEXT_TURN = "\n\nUser:"
_MOST_STOPS = 4
# Thinking counts against a reply's cap. OpenAI advises leaving it 25,000 tokens, which few short tasks use.
_LEAST_ROOM, _LEAST_LONG_ROOM = 4096, 25_000
# Some of these begin to think with no opening tag, so a reply that is cut short would not show it.
_THINKERS = re.compile(r"gpt-oss|qwq|magistral|thinking|reason(er|ing)|(?<![a-z0-9])r1(?![a-z0-9])", re.I)
_TURN_THINKING_OFF = ("local", "vllm", "ollama", "openrouter")
_SAMPLING_FIELDS = ("temperature", "top_p", "stop", "seed", "reasoning_effort", "chat_template_kwargs")
_OPTIONAL_FIELDS = (*_SAMPLING_FIELDS, "structured_outputs", "grammar", "json_schema")
_CAPS = ("max_tokens", "max_completion_tokens")

# How servers say that they cannot take part of a request.
_NO_SYSTEM = re.compile(r"roles must alternate|system (role|message)s? (is |are )?not|support '?system", re.I)
_NO_CHAT = re.compile(r"chat template|not a chat model", re.I)
_UNKNOWN = re.compile(
    r"(?i)unsupported|not support|unrecogni[sz]ed|unknown (param|field|name)|unexpected|deprecated"
    r"|not (permitted|allowed)"
)
_BAD_SCHEMA = re.compile(r"response_format|schema|structured output|compiled grammar|too many states", re.I)
_MUST_THINK = re.compile(r"(?i)\b(low|none|mandatory)\b|cannot be (disabled|turned off)|only works in think")
_OUTPUT_LIMIT = re.compile(
    r"at most (\d+) (?:completion|output) tokens|> (\d+), which is the maximum allowed"
)
_BAD_VALUE = re.compile(r"invalid|should be|must be|only \S+ is allowed|cannot both", re.I)

# How they say why a call failed, or why a reply ended.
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


@dataclass(frozen=True)
class Request:
    """A call as it is posted. `cap` is the call's own, plus any room for thinking."""

    call: ModelCall
    path: str
    body: dict[str, Any]
    cap: int

    @property
    def most_prompt_tokens(self) -> int:
        return estimate_tokens(*self.call.texts, bytes_per_token=1) + TOKENS_AROUND_PROMPT


class Wire:
    """Writes the requests of one endpoint, and reads its responses. It sends nothing itself.

    It remembers what the server has refused, and whether the model thinks, and writes later requests to suit.
    `context` gives the size of the model's context, which limits the room for thinking.
    """

    def __init__(self, endpoint: Endpoint, context: Callable[[], int | None] = lambda: None) -> None:
        self._endpoint, self._context, listed = endpoint, context, endpoint.listed
        # The names of fields, schemas as JSON, and any of "system", "chat", "prompt_cache" and "no_thinking".
        self._refused = {"no_thinking"} if "gpt-oss" in endpoint.name.lower() else set()
        self._output_limit: int | None = listed.get("max_output_tokens")
        always_reasons = listed.get("supports_reasoning") and not listed.get("supports_none_reasoning_effort")
        self._thinks = bool(always_reasons or _THINKERS.search(endpoint.name))
        self._thinks_long = self._slow_to_choose = False
        self._is_openai = endpoint.provider in ("openai", "azure")
        if self._is_openai and listed.get("supports_reasoning"):
            self._refused.add("stop")
        if (self._is_openai and always_reasons) or listed.get("supports_sampling_params") is False:
            self._refused |= {"temperature", "top_p"}

    def request(self, call: ModelCall) -> Request:
        cap, is_plain = self._cap(call), self._endpoint.base_model or "chat" in self._refused
        path, body = self._plain(call, cap) if is_plain else self._chat(call, cap)
        kept = {k: v for k, v in body.items() if k not in _OPTIONAL_FIELDS or k not in self._refused}
        return Request(call, path, {"model": self._endpoint.name} | kept, cap)

    def most_reply_tokens(self, max_tokens: int) -> int:
        """The most that a call with this cap can be charged for, over all its tries."""
        # Any hosted model that is not listed may turn out to think.
        may_think = self._thinks or (self._endpoint.hosted and not self._endpoint.listed)
        caps = [max_tokens + room for room in _rooms_to_think(max_tokens)] if may_think else [max_tokens]
        return sum(min(cap, self._output_limit or cap) for cap in caps)

    def read(self, request: Request, response: Response, paid: Callable[[Reply], None]) -> Reply | None:
        """The reply, or None if the call must be sent again in the form that `request()` now gives.

        `paid` is called with whatever the server will charge for, even a reply that is of no use.
        """
        call = request.call
        try:
            reply, thought = _read_completion(response, call)
        except Fault as fault:
            if not fault.is_cut_short:
                return self._read_fault(fault, request)
            reply, thought = Reply("", "length", estimate_tokens(*call.texts), request.cap), True
        paid(reply)
        self._thinks |= thought
        if reply.finish != "length":
            return reply
        if call.choices and not re.match(rf"(?i)\W*({'|'.join(map(re.escape, call.choices))})\b", reply.text):
            self._slow_to_choose = True
        if thought and request.cap >= self._cap(call) and reply.tokens_after_thinking < call.max_tokens:
            self._thinks_long = True  # It had its room, and thinking used that up.
        return None if self._cap(call) > request.cap else reply

    def _read_fault(self, fault: Fault, request: Request) -> Reply | None:
        if fault.is_filter:
            return Reply("", "content_filter", 0, 0)
        if limit := _OUTPUT_LIMIT.search(fault.message):
            self._output_limit = int(limit[1] or limit[2])
        refused = set() if limit else _objections(fault, request.body)
        self._refused |= refused
        # The models that take no temperature are those that think.
        self._thinks |= bool(refused & {"temperature", "no_thinking"})
        if not (limit or refused) or self.request(request.call) == request:
            raise fault.explained(self._endpoint) from None
        return None

    def _cap(self, call: ModelCall) -> int:
        cap = call.max_tokens
        if self._thinks or (call.choices and self._slow_to_choose):
            usual_room, long_room = _rooms_to_think(cap)
            cap += long_room if self._thinks_long else usual_room
            if context := self._context():
                left = context - estimate_tokens(*call.texts) - TOKENS_AROUND_PROMPT
                cap = max(call.max_tokens, min(cap, left))
        return min(cap, self._output_limit or cap)

    def _chat(self, call: ModelCall, cap: int) -> tuple[str, dict[str, Any]]:
        refused, messages = self._refused, call.messages
        if "system" in refused and messages[0]["role"] == "system":
            system, first, *rest = messages
            messages = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        is_newer = (self._is_openai or "max_tokens" in refused) and "max_completion_tokens" not in refused
        body = call.options | self._least_thinking(call) | self._constraint(call)
        body |= {"max_completion_tokens" if is_newer else "max_tokens": cap, "messages": messages}
        can_mark = self._endpoint.listed.get("supports_prompt_cache_breakpoint") and len(messages) > 1
        if can_mark and "prompt_cache" not in refused:
            # The prompt is cached up to the last demonstration, since caching each problem would cost extra.
            *earlier, shared, problem = messages
            explicit = {"mode": "explicit"}
            part = {"type": "text", "text": shared["content"], "prompt_cache_breakpoint": explicit}
            body["messages"] = [*earlier, shared | {"content": [part]}, problem]
            body["prompt_cache_options"] = explicit
        return "/chat/completions", body

    def _plain(self, call: ModelCall, cap: int) -> tuple[str, dict[str, Any]]:
        """A base model has no chat template, and is sent a transcript."""
        turns = [_SPEAKERS.get(message["role"], "") + message["content"] for message in call.messages]
        prompt = "\n\n".join([*turns, _SPEAKERS["assistant"]])
        options = call.options | {"stop": [_NEXT_TURN, *call.options.get("stop", ())][:_MOST_STOPS]}
        if self._endpoint.provider == "ollama":
            # Ollama puts even /v1/completions through a template.
            raw = {"prompt": prompt, "raw": True, "stream": False, "options": options | {"num_predict": cap}}
            return "/api/generate", raw | ({"format": call.schema} if call.schema else {})
        body = options | self._constraint(call) | {"prompt": prompt, "max_tokens": cap}
        if call.schema and self._endpoint.provider in ("local", "vllm"):
            # At this path llama.cpp reads the schema from a field of its own.
            body["json_schema"] = call.schema
        return "/completions", body

    def _least_thinking(self, call: ModelCall) -> dict[str, Any]:
        """Our prompts ask for reasoning in the reply, so thinking is off unless the call asks for it."""
        provider, listed = self._endpoint.provider, self._endpoint.listed
        can_turn_off = provider in _TURN_THINKING_OFF or listed.get("supports_none_reasoning_effort")
        if "reasoning_effort" in call.options:
            return {}
        if not can_turn_off or "no_thinking" in self._refused:
            return {"reasoning_effort": "low"} if self._thinks else {}
        if provider == "local" and "chat_template_kwargs" not in call.options:
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return {"reasoning_effort": "none"}

    def _constraint(self, call: ModelCall) -> dict[str, Any]:
        """The fields that hold the reply to the call's schema or choices."""
        open_server = self._endpoint.provider in ("local", "vllm")
        # llama-cpp-python wants a schema in this other form.
        other = {"type": "json_object", "schema": call.schema} if call.schema and open_server else None
        for wanted in (call.response_format, other):
            if wanted and json.dumps(wanted) not in self._refused:
                return {"response_format": wanted}
        if not (call.choices and open_server):
            return {}
        # vllm/ may be llama.cpp's server too. Each ignores the other's field.
        grammar = "root ::= " + " | ".join(json.dumps(choice, ensure_ascii=False) for choice in call.choices)
        return {"grammar": grammar, "structured_outputs": {"choice": list(call.choices)}}


def _rooms_to_think(max_tokens: int) -> tuple[int, int]:
    """The tokens added to a cap at first, and once those prove too few. A longer job takes more thought."""
    usual = min(max(8 * max_tokens, _LEAST_ROOM), _LEAST_LONG_ROOM)
    return usual, max(4 * usual, _LEAST_LONG_ROOM)


def _objections(fault: Fault, body: dict[str, Any]) -> set[str]:
    """What the server refuses in this body."""
    said = f"{fault.message} {fault.param}"
    if fault.is_overflow or fault.status in (401, 403, 429):
        return set()
    if _NO_SYSTEM.search(said):
        return {"system"}
    if _NO_CHAT.search(said) and "responses" not in said.lower():
        return {"chat"}
    if "prompt_cache_options" in body and re.search(r"prompt_cache_(options|breakpoint)", said):
        return {"prompt_cache"}
    if "response_format" in body and _BAD_SCHEMA.search(said):
        return {json.dumps(body["response_format"])}  # It may refuse one schema and take another.
    named = {name for name in _OPTIONAL_FIELDS + _CAPS if name in body and re.search(rf"\b{name}\b", said)}
    if not _UNKNOWN.search(said):  # Of a cap, only the name can be done without.
        named = named - set(_CAPS) if _BAD_VALUE.search(said) else set()
    if fault.param in named:
        named = {fault.param}
    if not named and fault.status < 500 and re.search(r"(?i)reasoning|think", said):
        named = {"reasoning_effort"} & body.keys()
    if named == {"reasoning_effort"} and body["reasoning_effort"] == "none" and _MUST_THINK.search(said):
        return {"no_thinking"}
    return named


def _read_completion(response: Response, call: ModelCall) -> tuple[Reply, bool]:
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
    thought = (
        any(str(message.get(name) or "").strip() for name in ("reasoning", "reasoning_content", "thinking"))
        or bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        or bool(kinds & {"thinking", "reasoning"})
        or reply.shows_thinking
        # More tokens were spent than the text has bytes, so some are hidden.
        or (finish == "length" and completion_tokens > len(encoded) + 1)
    )
    return reply, thought


def _from_ollama(body: dict[str, Any]) -> dict[str, Any]:
    """A body from Ollama's own interface, in OpenAI's shape."""
    reason = "not done" if body.get("done") is False else body.get("done_reason")
    message = {"content": body["response"], "thinking": body.get("thinking")}
    usage = {"prompt_tokens": body.get("prompt_eval_count"), "completion_tokens": body.get("eval_count")}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
