"""What the engine must know of a call, but DSPy's request does not carry."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any

import dspy

from ._reply import Call, Reply

if TYPE_CHECKING:
    from ._model import Model

StandIn = Callable[["Model", Call, Reply | None], Reply]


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


def answering_with(stand_in: StandIn) -> AbstractContextManager[None]:
    """A context in which `stand_in(model, call, cached)` answers every `Model`'s calls, as a dry run needs.

    `cached` is the cache's reply to the call, or None. Nothing is sent, stored or counted.
    """
    # DSPy hands its settings on to its optimizers' threads, which a context variable would not reach.
    return dspy.context(code_prompting_stand_in=stand_in)


def current_stand_in() -> StandIn | None:
    return dspy.settings.get("code_prompting_stand_in")


def keeping_nothing() -> AbstractContextManager[None]:
    """A context in which no reply is cached or kept in DSPy's history, as a server needs."""
    return dspy.context(code_prompting_keeps_nothing=True, disable_history=True, trace=None)


def keeps_nothing() -> bool:
    return bool(dspy.settings.get("code_prompting_keeps_nothing"))


def note_call(model: Model, request: Any, response: Any) -> None:
    """Tell the function in DSPy's `on_model_call` setting, if there is one, of a call that has ended.

    A DSPy callback would do the same, but slows every module's call by inspecting its arguments.
    """
    if listener := dspy.settings.get("on_model_call"):
        listener(model, request, response)
