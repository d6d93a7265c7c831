"""Call a stage's model, with the engine's own requests but without its cache and ledger."""

from functools import cached_property
from typing import Any

import dspy

from ....models import Call, Client, ollama_context, resolve_endpoint
from ....support import InputError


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
        address = base_url or model.get("base_url")
        self._model = model
        self._client = Client(
            resolve_endpoint(model["name"], address, trusted=bool(base_url)),
            model.get("listed", {}),
            base_model=bool(model.get("base_model")),
            timeout=timeout,
            context=lambda: self._context(model.get("context_tokens")),
        )

    def complete(self, call: Call) -> tuple[str, str]:
        """The reply and its finish reason, which is "overflow" if the prompt does not fit."""
        try:
            reply = self._client.send(call)
        except dspy.ContextWindowExceededError:
            return "", "overflow"
        return reply.text, reply.finish

    @cached_property
    def context_tokens(self) -> int | None:
        """How many tokens a request and its reply may hold, if that is known."""
        saved = self._model.get("context_tokens")
        if self._model["name"].startswith("ollama/"):
            return ollama_context(saved, self._client.reported_context)
        return saved or self._client.reported_context or self._model.get("listed", {}).get("max_input_tokens")

    def _context(self, saved: int | None) -> int | None:
        return min(filter(None, (saved, self._client.reported_context)), default=None)
