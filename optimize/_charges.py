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
    """Collects the `charges` of the calls that it is told of, by a `Model` or as a DSPy callback."""

    def __init__(self) -> None:
        self.charges: list[Charge] = []
        self._open: dict[str, tuple[Any, Any]] = {}

    def note(self, model: Any, request: Any, response: Any) -> None:
        if not (isinstance(request, lm15.Request) and (usage := getattr(response, "usage", None))):
            return
        texts = (getattr(part, "text", "") for message in request.messages for part in message.parts)
        caller: Any = (dspy.settings.caller_modules or [None])[-1]
        tokens, price = (usage.input_tokens or 0, usage.output_tokens or 0), getattr(model, "price", None)
        identity = hash((str(request.system), *texts))
        self.charges.append(Charge(identity, translates(caller), *tokens, price and price.of(*tokens)))

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        self._open[call_id] = instance, inputs.get("prompt")

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        self.note(*self._open.pop(call_id), outputs)
