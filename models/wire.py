"""Write the request that a server wants for a call, and learn from its responses."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from httpx2 import Response

from .calls import TOKENS_AROUND_PROMPT, ModelCall, Reply, estimate_tokens
from .endpoints import Endpoint
from .responses import Fault, read_completion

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
            reply, thought = read_completion(response, call)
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
            part = {
                "type": "text",
                "text": shared["content"],
                "prompt_cache_breakpoint": {"mode": "explicit"},
            }
            body["messages"] = [*earlier, shared | {"content": [part]}, problem]
            body["prompt_cache_options"] = {"mode": "explicit"}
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
