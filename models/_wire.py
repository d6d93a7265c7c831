"""One call on the wire: the body that each server wants, and the reply in whatever shape it comes."""

import json
import re
from typing import Any

import dspy

from ._cache import cache_key
from ._endpoints import Endpoint
from ._errors import CallFailed, ModelError
from ._reply import Call, Reply, estimate_tokens

# Hidden reasoning counts against the cap on a reply, so models that cannot turn it off get this much more.
_REASONING_ROOM = 4096
_NEXT_TURN = "\n\nUser:"
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|maximum model length"
)
_OPTIONAL = (
    "temperature",
    "top_p",
    "stop",
    "seed",
    "reasoning_effort",
    "prompt_cache_key",
    "structured_outputs",
)


def most_reasoning_tokens(endpoint: Endpoint, listed: dict[str, Any]) -> int:
    """How far past its cap a reply may be allowed to run. Any hosted model that is not listed may reason."""
    always = listed.get("supports_reasoning") and not listed.get("supports_none_reasoning_effort")
    return _REASONING_ROOM if always or (endpoint.hosted and not listed) else 0


class Wire:
    """Sends calls to one endpoint, and remembers what it refuses so that it is not offered again."""

    def __init__(self, endpoint: Endpoint, client: Any, listed: dict[str, Any], *, base_model: bool) -> None:
        self._endpoint = endpoint
        self._client = client
        self._listed = listed
        self._refused: set[str] = {"chat"} if base_model else set()
        if listed.get("supports_reasoning"):
            self._refused.add("stop")
            if not listed.get("supports_none_reasoning_effort"):
                self._refused |= {"temperature", "top_p", "reasoning_effort"}

    def reply_cap(self, call: Call) -> int:
        return call.max_tokens + (_REASONING_ROOM if "temperature" in self._refused else 0)

    def send(self, call: Call, cap: int) -> Reply | None:
        """None means that the request was refused, and that the next attempt will be shaped to suit."""
        import openai

        refused = frozenset(self._refused)
        path, body = self._request(call, cap, refused)
        try:
            # The client's typed methods cost several times the processor time of this plain one.
            return _read_reply(self._client.post(path, body=body, cast_to=object), call)
        except openai.APIStatusError as error:
            said = self._endpoint.hide_key(error.response.text)
            if (
                error.status_code in (400, 422, 500)
                and (lesson := _lesson(said, body))
                and lesson not in refused
            ):
                self._refused.add(lesson)
                return None
            if re.search(r'"code":\s*"content_filter"', said):
                return Reply("", "content_filter", 0, 0)
            raise self._explain(error.status_code, said) from None
        except openai.APIError as error:
            kind = "timed out" if isinstance(error, openai.APITimeoutError) else "could not be reached"
            raise CallFailed(f"{self._endpoint.address} {kind}") from None
        except (LookupError, TypeError, AttributeError, ValueError):
            raise CallFailed(f"{self._endpoint.address} sent something other than a completion") from None

    def _request(self, call: Call, cap: int, refused: frozenset[str]) -> tuple[str, dict[str, Any]]:
        endpoint = self._endpoint
        body: dict[str, Any] = {"model": endpoint.name, **call.options, **self._constraint(call.choices)}
        if "chat" in refused:
            prompt, stop = _transcript(call.messages), [_NEXT_TURN, *body.get("stop", ())][:4]
            if endpoint.provider == "ollama":
                # Ollama puts even /v1/completions through a template.
                options = {**call.options, "stop": stop, "num_predict": cap}
                body = {
                    "model": endpoint.name,
                    "prompt": prompt,
                    "raw": True,
                    "stream": False,
                    "options": options,
                }
                return endpoint.address.removesuffix("/v1") + "/api/generate", body
            path, body = "/completions", body | {"prompt": prompt, "stop": stop, "max_tokens": cap}
        else:
            newer = endpoint.provider in ("openai", "azure") or "max_tokens" in refused
            body[
                "max_completion_tokens" if newer and "max_completion_tokens" not in refused else "max_tokens"
            ] = cap
            body["messages"] = _without_system(call.messages) if "system" in refused else call.messages
            if self._listed.get("supports_none_reasoning_effort"):
                body.setdefault("reasoning_effort", "none")
            if endpoint.provider == "openai" and endpoint.hosted:
                body["prompt_cache_key"] = cache_key(call.messages[:-1])[:32]
            if self._listed.get("supports_prompt_cache_breakpoint") and "prompt_cache" not in refused:
                body |= _with_cache_breakpoint(body["messages"])
            path = "/chat/completions"
        return path, {name: value for name, value in body.items() if name not in refused}

    def _constraint(self, choices: tuple[str, ...]) -> dict[str, Any]:
        if not choices or self._endpoint.provider not in ("local", "vllm"):
            return {}
        # vllm/ may be llama.cpp's server too. Each ignores the other's field.
        grammar = "root ::= " + " | ".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
        return {"grammar": grammar, "structured_outputs": {"choice": list(choices)}}

    def _explain(self, status: int, said: str) -> Exception:
        endpoint = self._endpoint
        if _OVERFLOW.search(said):
            return dspy.ContextWindowExceededError(message="The prompt does not fit the model's context.")
        if status in (401, 403):
            # The server's own words are left out, because they may quote part of the key.
            sent = (
                "refused the key in"
                if endpoint.key
                else "wants a key. Give its address in --base-url, and set"
            )
            return ModelError(f"{endpoint.address} {sent} {endpoint.key_variable}. Check it, and run again.")
        if status == 402 or "insufficient_quota" in said:
            return ModelError(
                f"The quota at {endpoint.address} is used up. Add credit or raise the spending limit, then run "
                "the same command again: every reply so far is cached."
            )
        if status in (404, 410) or "model_not_found" in said:
            successor = self._listed.get("successor_model")
            return ModelError(
                f"{endpoint.address} does not serve the model {endpoint.name!r}, which may be misspelt or "
                f"retired{f' (its successor is {successor})' if successor else ''}. Check --model and --base-url."
            )
        return CallFailed(f"{endpoint.address} answered {status}: {' '.join(said.split())[:300]}")


def _lesson(said: str, body: dict[str, Any]) -> str | None:
    """What the server objects to, where it is something that a request can leave out."""
    if _OVERFLOW.search(said):
        return None
    if re.search(r"roles must alternate|system (role|message)s? (is |are )?not|support '?system", said, re.I):
        return "system"
    if re.search(r"chat template|not a chat model", said, re.I):
        return "chat"
    if "prompt_cache_options" in body and re.search(r"prompt_cache_(options|breakpoint)", said):
        return "prompt_cache"
    if re.search(r"unsupported|not support|unrecognized|unknown (param|field)|not permitted", said, re.I):
        named = (*_OPTIONAL, "grammar", "max_tokens", "max_completion_tokens")
        return next((name for name in named if name in body and re.search(rf"\b{name}\b", said)), None)
    return None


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


def _read_reply(payload: Any, call: Call) -> Reply:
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
        raise CallFailed("the server gave up on the reply")
    # A reply cut inside a character can hold half of it, which no later request could carry.
    text = text.encode(errors="replace").decode()
    return Reply(
        text,
        "length"
        if finish in ("length", "repetition")
        else "content_filter"
        if finish == "content_filter"
        else "stop",
        # A server that counts nothing must not make a budget endless.
        usage.get("prompt_tokens") or estimate_tokens(*(message["content"] for message in call.messages)),
        usage.get("completion_tokens") or min(len(text) // 3, call.max_tokens),
        (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
    )
