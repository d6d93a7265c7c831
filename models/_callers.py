"""What the engine must know of a call, but DSPy's request does not carry."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any

import dspy

if TYPE_CHECKING:
    from ._model import Model


@dataclass(frozen=True)
class Caller:
    """The model that was called, and its rollout id. `samples` numbers the replies of a call with `n`."""

    model: Model
    rollout_id: Any
    samples: Iterator[int] = field(default_factory=count)


_caller: ContextVar[Caller] = ContextVar("caller")
current_caller = _caller.get


@contextmanager
def calling(model: Model, options: dict[str, Any]) -> Iterator[None]:
    rollout_id = options.get("rollout_id")
    if rollout_id is None:
        rollout_id = model.kwargs.get("rollout_id")
    token = _caller.set(Caller(model, None if options.get("cache") is False else rollout_id))
    try:
        yield
    finally:
        _caller.reset(token)


def note_call(model: Model, request: Any, response: Any) -> None:
    """Tell the function in DSPy's `on_model_call` setting, if there is one, of a call that has ended.

    A DSPy callback would do the same, but slows every module's call by inspecting its arguments.
    """
    if listener := dspy.settings.get("on_model_call"):
        listener(model, request, response)
