"""Write the request that a server wants for a call, and learn from its responses."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._catalogue import REASONING_ROOM, always_reasons
from .._errors import ReplyLost, Unanswered
from .._reply import TOKENS_AROUND_PROMPT, Call, Reply, estimate_tokens
from ._endpoints import Endpoint
from ._faults import Fault, explain, read_fault
from ._objections import OPTIONAL_FIELDS, objections
from ._responses import Completion, read_completion
from ._thinking import always_thinks

_NEXT_TURN = "\n\nUser:"
_MOST_STOPS = 4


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


class Wire:
    """Writes the requests of one endpoint, and reads its responses. It sends nothing itself.

    It remembers what the server has refused, and whether the model thinks, and writes later requests to suit.

    Args:
        endpoint: The server and the model.
        listed: The model's entry in the catalogue, if it has one.
        base_model: Whether to send a plain transcript in place of chat messages.
        context: Gives the size of the model's context, which limits the room for thinking.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        listed: dict[str, Any],
        *,
        base_model: bool,
        context: Callable[[], int | None] = lambda: None,
    ) -> None:
        self._endpoint, self._listed, self._context = endpoint, listed, context
        self._refused: set[str] = {"chat"} if base_model else set()
        self._refused_formats: set[str] = set()
        self._thinks = always_reasons(listed) or always_thinks(endpoint.name)
        self._slow_to_choose = False
        if listed.get("supports_reasoning"):
            self._refused.add("stop")
        if always_reasons(listed):
            self._refused |= {"temperature", "top_p", "reasoning_effort"}
        if "gpt-oss" in endpoint.name.lower():
            self._refused.add("no_thinking")

    def request(self, call: Call) -> Request:
        cap = self._cap(call)
        path, body = self._plain(call, cap) if "chat" in self._refused else self._chat(call, cap)
        kept = {k: v for k, v in body.items() if k not in OPTIONAL_FIELDS or k not in self._refused}
        return Request(call, path, {"model": self._endpoint.name} | kept, cap)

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
            self._thinks |= found.thought
            self._slow_to_choose |= _cut_before_choosing(found.reply, request.call)
            needs_room = found.reply.finish == "length" and self._cap(request.call) > request.cap
            return None if needs_room else found.reply
        if found.is_filter:
            return Reply("", "content_filter", 0, 0)
        if self._learn(objections(found, request.body), request):
            return None
        error = explain(found, self._endpoint, self._listed.get("successor_model"))
        if succeeded and type(error) is Unanswered:
            raise ReplyLost(str(error).replace(f"answered {found.status}", "failed", 1))
        raise error

    def _learn(self, refused: set[str], request: Request) -> bool:
        """Whether the call would now be sent in another form."""
        if "response_format" in refused:
            # A server may refuse one schema and take another.
            self._refused_formats.add(json.dumps(request.body["response_format"]))
        self._refused |= refused
        # The models that take no temperature are those that think.
        self._thinks |= "temperature" in refused
        return bool(refused) and self.request(request.call) != request

    def _cap(self, call: Call) -> int:
        if not (self._thinks or (call.choices and self._slow_to_choose)):
            return call.max_tokens
        cap = call.max_tokens + REASONING_ROOM
        if context := self._context():
            cap = min(cap, context - estimate_tokens(*call.texts) - TOKENS_AROUND_PROMPT)
        return max(cap, call.max_tokens)

    def _chat(self, call: Call, cap: int) -> tuple[str, dict[str, Any]]:
        refused = self._refused
        newer = self._endpoint.provider in ("openai", "azure") or "max_tokens" in refused
        cap_name = (
            "max_completion_tokens" if newer and "max_completion_tokens" not in refused else "max_tokens"
        )
        body = {
            **call.options,
            **self._least_thinking(call),
            **self._constraint(call),
            cap_name: cap,
            "messages": _without_system(call.messages) if "system" in refused else call.messages,
        }
        if self._listed.get("supports_prompt_cache_breakpoint") and "prompt_cache" not in refused:
            body |= _with_cache_breakpoint(body["messages"])
        return "/chat/completions", body

    def _plain(self, call: Call, cap: int) -> tuple[str, dict[str, Any]]:
        prompt = _transcript(call.messages)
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

    def _least_thinking(self, call: Call) -> dict[str, Any]:
        """Our prompts ask for reasoning in the reply, so thinking is off unless the call asks for it."""
        provider = self._endpoint.provider
        can_turn_off = provider not in ("openai", "azure") or self._listed.get(
            "supports_none_reasoning_effort"
        )
        if "reasoning_effort" in call.options or not can_turn_off:
            return {}
        if "no_thinking" in self._refused:
            return {"reasoning_effort": "low"}
        if provider == "local" and "chat_template_kwargs" not in call.options:
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return {"reasoning_effort": "none"}

    def _constraint(self, call: Call) -> dict[str, Any]:
        """The fields that hold the reply to the call's schema or choices."""
        open_server = self._endpoint.provider in ("local", "vllm")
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
    return "\n\n".join(
        [*(speakers.get(m["role"], "") + m["content"] for m in messages), speakers["assistant"]]
    )
