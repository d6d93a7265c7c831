"""The tokens of each call that a module makes, whether or not a cache answered it."""

from typing import Any, NamedTuple

import dspy
from dspy import lm15
from dspy.utils.callback import BaseCallback

from ..programs import translates


class Charge(NamedTuple):
    """What one call costs without the cache. Equal charges are one request, which is paid for once.

    `usd` is None for a model with no known price.
    """

    request: int
    is_translation: bool
    prompt_tokens: int
    completion_tokens: int
    usd: float | None


class Meter(BaseCallback):
    """A DSPy callback that collects the `charges` of the calls that it sees."""

    def __init__(self) -> None:
        self.charges: list[Charge] = []
        self._open: dict[str, tuple[int, bool, Any]] = {}

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        caller: Any = (dspy.settings.caller_modules or [None])[-1]
        request, identity = inputs.get("prompt"), call_id
        if isinstance(request, lm15.Request):
            texts = (getattr(part, "text", "") for message in request.messages for part in message.parts)
            identity = (str(request.system), *texts)
        self._open[call_id] = hash(identity), translates(caller), getattr(instance, "price", None)

    def on_lm_end(self, call_id: str, outputs: Any, exception: Exception | None = None) -> None:
        request, is_translation, price = self._open.pop(call_id)
        if usage := getattr(outputs, "usage", None):
            tokens = usage.input_tokens or 0, usage.output_tokens or 0
            self.charges.append(Charge(request, is_translation, *tokens, price and price.of(*tokens)))
