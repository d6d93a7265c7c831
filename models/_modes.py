"""Switches that change how models answer, for a dry run or for a server."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import dspy

from ._reply import Call, Reply

if TYPE_CHECKING:
    from ._model import Model

StandIn = Callable[["Model", Call, Reply | None], Reply]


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


def assuming_the_worst(worst: bool) -> AbstractContextManager[None]:
    """A context in which each choice that would depend on replies goes the way that costs most."""
    return dspy.context(code_prompting_worst_case=worst)


def is_worst_case() -> bool:
    return bool(dspy.settings.get("code_prompting_worst_case"))
