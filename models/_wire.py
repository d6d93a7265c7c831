"""One call on the wire: the body that each server wants, adjusted by what it has refused."""

import json
from typing import Any

from ._catalogue import REASONING_ROOM, always_reasons
from ._endpoints import Endpoint
from ._errors import CallFailed, Unanswered
from ._objections import OPTIONAL_FIELDS, objection
from ._reply import Call, Reply
from ._responses import explain_refusal, filtered_prompt, read_completion

_NEXT_TURN = "\n\nUser:"
_MOST_STOPS = 4


class Wire:
    """Sends calls to one endpoint, and remembers what it refuses so that it is not offered again."""

    def __init__(self, endpoint: Endpoint, client: Any, listed: dict[str, Any], *, base_model: bool) -> None:
        self._endpoint = endpoint
        self._client = client
        self._listed = listed
        self._refused: set[str] = {"chat"} if base_model else set()
        if listed.get("supports_reasoning"):
            self._refused.add("stop")
        if always_reasons(listed):
            self._refused |= {"temperature", "top_p", "reasoning_effort"}

    def reply_cap(self, call: Call) -> int:
        # Only a model that reasons refuses a temperature.
        return call.max_tokens + (REASONING_ROOM if "temperature" in self._refused else 0)

    def send(self, call: Call, cap: int) -> Reply | None:
        """None means that the request does not suit the server, and that the next will be shaped to."""
        import openai

        refused = frozenset(self._refused)
        if cap != self.reply_cap(call):
            return None
        path, body = self._request(call, cap, refused)
        try:
            # The client's typed methods cost several times the processor time of this plain one.
            answer = self._client.post(path, body=body, cast_to=bytes)
        except openai.APIStatusError as error:
            said = error.response.text
            if (lesson := objection(said, body)) and lesson not in refused:
                self._refused.add(lesson)
                return None
            if reply := filtered_prompt(said):
                return reply
            raise explain_refusal(self._endpoint, self._listed, error.status_code, said) from None
        except openai.APIError as error:
            kind = "timed out" if isinstance(error, openai.APITimeoutError) else "could not be reached"
            raise Unanswered(f"{self._endpoint.address} {kind}") from None
        if reply := read_completion(answer, call):
            return reply
        raise CallFailed(f"{self._endpoint.address} sent no whole completion")

    def next_body(self, call: Call) -> dict[str, Any]:
        """What `send` would now post."""
        return self._request(call, self.reply_cap(call), frozenset(self._refused))[1]

    def _request(self, call: Call, cap: int, refused: frozenset[str]) -> tuple[str, dict[str, Any]]:
        path, body = self._plain(call, cap) if "chat" in refused else self._chat(call, cap, refused)
        left_out = refused.intersection(OPTIONAL_FIELDS)
        return path, {"model": self._endpoint.name} | {k: v for k, v in body.items() if k not in left_out}

    def _chat(self, call: Call, cap: int, refused: frozenset[str]) -> tuple[str, dict[str, Any]]:
        newer = self._endpoint.provider in ("openai", "azure") or "max_tokens" in refused
        body = {
            **call.options,
            **self._constraint(call, refused),
            "max_completion_tokens"
            if newer and "max_completion_tokens" not in refused
            else "max_tokens": cap,
            "messages": _without_system(call.messages) if "system" in refused else call.messages,
        }
        if self._listed.get("supports_none_reasoning_effort"):
            body.setdefault("reasoning_effort", "none")
        if self._listed.get("supports_prompt_cache_breakpoint") and "prompt_cache" not in refused:
            body |= _with_cache_breakpoint(body["messages"])
        return "/chat/completions", body

    def _plain(self, call: Call, cap: int) -> tuple[str, dict[str, Any]]:
        prompt = _transcript(call.messages)
        options = call.options | {"stop": [_NEXT_TURN, *call.options.get("stop", ())][:_MOST_STOPS]}
        if self._endpoint.provider == "ollama":
            # Ollama puts even /v1/completions through a template.
            raw = {"prompt": prompt, "raw": True, "stream": False, "options": options | {"num_predict": cap}}
            return f"{self._endpoint.root}/api/generate", raw
        return "/completions", {
            **options,
            **self._constraint(call, frozenset(self._refused)),
            "prompt": prompt,
            "max_tokens": cap,
        }

    def _constraint(self, call: Call, refused: frozenset[str]) -> dict[str, Any]:
        if call.response_format and "response_format" not in refused:
            return {"response_format": call.response_format}
        choices = call.choices
        if not choices or self._endpoint.provider not in ("local", "vllm"):
            return {}
        # vllm/ may be llama.cpp's server too. Each ignores the other's field.
        grammar = "root ::= " + " | ".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
        return {"grammar": grammar, "structured_outputs": {"choice": list(choices)}}


def _without_system(messages: list[dict[str, str]]) -> list[dict[str, str]]:
    if messages[0]["role"] != "system":
        return messages
    system, first, *rest = messages
    return [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]


def _with_cache_breakpoint(messages: list[dict[str, str]]) -> dict[str, Any]:
    """Cache up to the last demonstration. Left alone, the server would charge to cache each problem too."""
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
