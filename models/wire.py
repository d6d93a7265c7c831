"""Write the request that a server wants for a call, and learn from its responses."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .calls import TOKENS_AROUND_PROMPT, Call, Reply, ReplyLost, Unanswered, estimate_tokens
from .endpoints import Endpoint
from .responses import Completion, Fault, explain, read_completion, read_fault

_NEXT_TURN = "\n\nUser:"
_MOST_STOPS = 4
# Thinking counts against a reply's cap. OpenAI advises leaving it 25,000 tokens, which few short tasks use.
_LEAST_ROOM, _LEAST_LONG_ROOM = 4096, 25_000
# Some of these begin to think with no opening tag, so a reply that is cut short would not show it.
_THINKERS = re.compile(r"gpt-oss|qwq|magistral|thinking|reason(er|ing)|(?<![a-z0-9])r1(?![a-z0-9])", re.I)
_SAMPLING_FIELDS = ("temperature", "top_p", "stop", "seed", "reasoning_effort", "chat_template_kwargs")
_OPTIONAL_FIELDS = (*_SAMPLING_FIELDS, "structured_outputs", "grammar", "json_schema")
_CAPS = ("max_tokens", "max_completion_tokens")
_NO_SYSTEM = re.compile(r"roles must alternate|system (role|message)s? (is |are )?not|support '?system", re.I)
_NO_CHAT = re.compile(r"chat template|not a chat model", re.I)
_UNKNOWN = re.compile(
    r"unsupported|not support|unrecogni[sz]ed|unknown (param|field|name)|unexpected|deprecated"
    r"|not (permitted|allowed)",
    re.I,
)
_BAD_SCHEMA = re.compile(r"response_format|schema|structured output|compiled grammar|too many states", re.I)
_MUST_THINK = re.compile(
    r"\b(low|none|mandatory)\b|cannot be (disabled|turned off)|only works in think", re.I
)
_OUTPUT_LIMIT = re.compile(
    r"at most (\d+) (?:completion|output) tokens|> (\d+), which is the maximum allowed"
)
_BAD_VALUE = re.compile(r"invalid|should be|must be|only \S+ is allowed|cannot both", re.I)


@dataclass(frozen=True)
class Request:
    """A call as it is posted. `cap` is the call's own, plus any room for thinking."""

    call: Call
    path: str
    body: dict[str, Any]
    cap: int

    @property
    def most_prompt_tokens(self) -> int:
        return estimate_tokens(*self.call.texts, bytes_per_token=1) + TOKENS_AROUND_PROMPT


@dataclass(eq=False)
class Wire:
    """Writes the requests of one endpoint, and reads its responses. It sends nothing itself.

    It remembers what the server has refused, and whether the model thinks, and writes later requests to suit.

    Args:
        endpoint: The server and the model.
        listed: The model's entry in the catalogue, if it has one.
        base_model: Whether to send a plain transcript in place of chat messages.
        context: Gives the size of the model's context, which limits the room for thinking.
    """

    endpoint: Endpoint
    listed: dict[str, Any]
    base_model: bool
    context: Callable[[], int | None] = lambda: None

    def __post_init__(self) -> None:
        endpoint, listed = self.endpoint, self.listed
        self._refused: set[str] = {"chat"} if self.base_model else set()
        self._refused_formats: set[str] = set()
        self._output_limit: int | None = listed.get("max_output_tokens")
        always_reasons = listed.get("supports_reasoning") and not listed.get("supports_none_reasoning_effort")
        self._thinks = bool(always_reasons or _THINKERS.search(endpoint.name))
        self._thinks_long = self._slow_to_choose = False
        is_openai = endpoint.provider in ("openai", "azure")
        if is_openai and listed.get("supports_reasoning"):
            self._refused.add("stop")
        if (is_openai and always_reasons) or listed.get("supports_sampling_params") is False:
            self._refused |= {"temperature", "top_p"}
        if "gpt-oss" in endpoint.name.lower():
            self._refused.add("no_thinking")

    def request(self, call: Call) -> Request:
        cap = self._cap(call)
        path, body = self._plain(call, cap) if "chat" in self._refused else self._chat(call, cap)
        kept = {k: v for k, v in body.items() if k not in _OPTIONAL_FIELDS or k not in self._refused}
        return Request(call, path, {"model": self.endpoint.name} | kept, cap)

    def most_reply_tokens(self, max_tokens: int) -> int:
        """The most that a call with this cap can be charged for, over all its tries."""
        # Any hosted model that is not listed may turn out to think.
        may_think = self._thinks or (self.endpoint.hosted and not self.listed)
        rooms = _rooms_to_think(max_tokens) if may_think else (0,)
        return sum(self._within_limit(max_tokens + room) for room in rooms)

    def read(
        self, request: Request, status: int, content: bytes, paid: Callable[[Reply], None]
    ) -> Reply | None:
        """The reply, or None if the call must be sent again in the form that `request()` now gives.

        `paid` is called with whatever the server will charge for, even a reply that is of no use.
        """
        succeeded = 200 <= status < 300
        found = read_completion(content, request.call) if succeeded else read_fault(status, content)
        if isinstance(found, Fault) and found.is_cut_short:
            found = Completion(Reply("", "length", estimate_tokens(*request.call.texts), request.cap), True)
        if isinstance(found, Completion):
            paid(found.reply)
            return None if self._needs_more_room(found, request) else found.reply
        if found.is_filter:
            return Reply("", "content_filter", 0, 0)
        if self._learn(found, request):
            return None
        error = explain(found, self.endpoint, self.listed)
        if succeeded and type(error) is Unanswered:
            raise ReplyLost(str(error).replace(f"answered {found.status}", "failed", 1))
        raise error

    def _needs_more_room(self, found: Completion, request: Request) -> bool:
        """Whether the reply was cut short by thinking, for which the call would now get more room."""
        reply, call = found.reply, request.call
        is_cut = reply.finish == "length"
        self._thinks |= found.thought
        self._slow_to_choose |= _cut_before_choosing(reply, call)
        had_its_room = request.cap >= self._cap(call)
        if is_cut and found.thought and had_its_room and reply.tokens_after_thinking < call.max_tokens:
            self._thinks_long = True
        return is_cut and self._cap(call) > request.cap

    def _learn(self, fault: Fault, request: Request) -> bool:
        """Whether the call would now be sent in another form."""
        if limit := _OUTPUT_LIMIT.search(fault.message):
            self._output_limit = int(limit[1] or limit[2])
            return self._cap(request.call) < request.cap
        refused = _objections(fault, request.body)
        if "response_format" in refused:
            # A server may refuse one schema and take another.
            self._refused_formats.add(json.dumps(request.body["response_format"]))
        self._refused |= refused
        # The models that take no temperature are those that think.
        self._thinks |= bool(refused & {"temperature", "no_thinking"})
        return bool(refused) and self.request(request.call) != request

    def _cap(self, call: Call) -> int:
        cap = call.max_tokens
        if self._thinks or (call.choices and self._slow_to_choose):
            usual_room, long_room = _rooms_to_think(cap)
            cap += long_room if self._thinks_long else usual_room
            if context := self.context():
                left = context - estimate_tokens(*call.texts) - TOKENS_AROUND_PROMPT
                cap = max(call.max_tokens, min(cap, left))
        return self._within_limit(cap)

    def _within_limit(self, cap: int) -> int:
        return min(cap, self._output_limit or cap)

    def _chat(self, call: Call, cap: int) -> tuple[str, dict[str, Any]]:
        refused = self._refused
        prefers_newer = self.endpoint.provider in ("openai", "azure") or "max_tokens" in refused
        is_newer = prefers_newer and "max_completion_tokens" not in refused
        body = {
            **call.options,
            **self._least_thinking(call),
            **self._constraint(call),
            "max_completion_tokens" if is_newer else "max_tokens": cap,
            "messages": _without_system(call.messages) if "system" in refused else call.messages,
        }
        if self.listed.get("supports_prompt_cache_breakpoint") and "prompt_cache" not in refused:
            body |= _with_cache_breakpoint(body["messages"])
        return "/chat/completions", body

    def _plain(self, call: Call, cap: int) -> tuple[str, dict[str, Any]]:
        prompt = _transcript(call.messages)
        options = call.options | {"stop": [_NEXT_TURN, *call.options.get("stop", ())][:_MOST_STOPS]}
        if self.endpoint.provider == "ollama":
            # Ollama puts even /v1/completions through a template.
            raw = {"prompt": prompt, "raw": True, "stream": False, "options": options | {"num_predict": cap}}
            return "/api/generate", raw | ({"format": call.schema} if call.schema else {})
        body = options | self._constraint(call) | {"prompt": prompt, "max_tokens": cap}
        if call.schema and self.endpoint.provider in ("local", "vllm"):
            # At this path llama.cpp reads the schema from a field of its own.
            body["json_schema"] = call.schema
        return "/completions", body

    def _least_thinking(self, call: Call) -> dict[str, Any]:
        """Our prompts ask for reasoning in the reply, so thinking is off unless the call asks for it."""
        provider = self.endpoint.provider
        can_turn_off = "no_thinking" not in self._refused and (
            provider in ("local", "vllm", "ollama", "openrouter")
            or self.listed.get("supports_none_reasoning_effort")
        )
        if "reasoning_effort" in call.options:
            return {}
        if not can_turn_off:
            return {"reasoning_effort": "low"} if self._thinks else {}
        if provider == "local" and "chat_template_kwargs" not in call.options:
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return {"reasoning_effort": "none"}

    def _constraint(self, call: Call) -> dict[str, Any]:
        """The fields that hold the reply to the call's schema or choices."""
        open_server = self.endpoint.provider in ("local", "vllm")
        formats = [call.response_format] if call.response_format else []
        if call.schema and open_server:
            formats.append({"type": "json_object", "schema": call.schema})  # As llama-cpp-python wants it.
        for wanted in formats:
            if json.dumps(wanted) not in self._refused_formats:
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


def _cut_before_choosing(reply: Reply, call: Call) -> bool:
    """Whether a reply that should be one of the call's choices ran to its cap with something else."""
    if not call.choices or reply.finish != "length":
        return False
    return not re.match(rf"\W*({'|'.join(map(re.escape, call.choices))})\b", reply.text, re.I)


def _without_system(messages: list[dict[str, str]]) -> list[dict[str, str]]:
    if messages[0]["role"] != "system":
        return messages
    system, first, *rest = messages
    return [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]


def _with_cache_breakpoint(messages: list[dict[str, str]]) -> dict[str, Any]:
    """Have the prompt cached up to the last demonstration, since caching each problem would cost extra."""
    if len(messages) < 2:
        return {}
    *earlier, shared, problem = messages
    part = {"type": "text", "text": shared["content"], "prompt_cache_breakpoint": {"mode": "explicit"}}
    return {
        "messages": [*earlier, shared | {"content": [part]}, problem],
        "prompt_cache_options": {"mode": "explicit"},
    }


def _transcript(messages: list[dict[str, str]]) -> str:
    speakers = {"user": "User:\n", "assistant": "Assistant:\n"}
    turns = [speakers.get(message["role"], "") + message["content"] for message in messages]
    return "\n\n".join([*turns, speakers["assistant"]])


def _objections(fault: Fault, body: dict[str, Any]) -> set[str]:
    """The names of the fields refused, or one of "system", "chat", "prompt_cache" and "no_thinking"."""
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
        return {"response_format"}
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
