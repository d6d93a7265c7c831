"""Call a stage's model, with the engine's own requests but without its cache and ledger."""

from functools import cached_property
from typing import Any

import dspy

from ...models import Call, Wire, ask_context, ollama_context, open_client, require_room, resolve_endpoint
from ...support import InputError


class StageModel:
    """The `saved` model, unless the caller gives a `name` or a `base_url`.

    An address that only `saved` gives is sent no key, because whoever wrote the file chose it.
    """

    def __init__(
        self, saved: dict[str, Any] | None, name: str | None, base_url: str | None, timeout: float
    ) -> None:
        model: dict[str, Any] = dict(saved or {})
        if name and name != model.get("name"):
            model = {"name": name}
        if not model:
            raise InputError("This program names no model. Give one, such as --model openai/NAME.")
        if model["name"].startswith("local/"):
            if not base_url:
                raise InputError(
                    f"{model['name']} runs only inside code-prompting. Serve it, as with llama-server or "
                    "vLLM, and give its address in --base-url, or name another model with --model."
                )
            model["name"] = model["name"].replace("local", "vllm", 1)
        self._model = model
        address = base_url or model.get("base_url")
        self._endpoint = resolve_endpoint(model["name"], address, trusted=bool(base_url))
        self._client = open_client(self._endpoint, timeout)
        self._wire = Wire(
            self._endpoint, self._client, model.get("listed", {}), base_model=bool(model.get("base_model"))
        )

    def complete(self, call: Call) -> tuple[str, str]:
        """The reply and its finish reason, which is "overflow" if the prompt does not fit."""
        reply = None
        try:
            if self._endpoint.provider == "ollama":
                require_room(call, self._ollama_context)
            while reply is None:
                reply = self._wire.send(call, self._wire.reply_cap(call))
        except dspy.ContextWindowExceededError:
            return "", "overflow"
        return reply.text, reply.finish

    @cached_property
    def _ollama_context(self) -> int:
        return ollama_context(self._model.get("context_tokens"), ask_context(self._endpoint, self._client))
