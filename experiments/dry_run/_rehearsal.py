"""Run a job while a stand-in answers for every model, and add up the calls."""

import string
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import dspy
from dspy.utils.callback import BaseCallback

from ...models import (
    TOKENS_AROUND_MESSAGE,
    TOKENS_AROUND_PROMPT,
    Call,
    Model,
    Price,
    Reply,
    answering_with,
    assuming_the_worst,
    current_item,
    known_price,
)
from ...support import InputError, watching_progress
from ._cost import Cost
from ._replies import FILLER_TOKEN, USUAL_BYTES_PER_TOKEN, write_reply

_USUAL_TOKENS_AROUND_MESSAGE = 4
_FEWEST_LETTERS_PER_TOKEN = 3
_LETTERS_AND_SPACE = f"{string.ascii_letters} ".encode()


class _Charge(NamedTuple):
    """One call's tokens. Its `opening` is every message but the last: the instructions and demonstrations."""

    stage: Hashable
    opening: Hashable
    opening_tokens: float
    input_tokens: float
    reply_tokens: float
    price: Price | None


def rehearse(job: Callable[[], object], *, worst: bool = False, uses_cache: bool = True) -> Cost:
    """The cost of the calls that `job` makes, in the usual case or the `worst`."""
    stand_in = _StandIn(worst, uses_cache)
    own_settings = {
        "lm": with_our_models(dspy.settings.lm),
        "disable_history": True,
        "callbacks": [*dspy.settings.callbacks, _OtherModelGuard()],
    }
    try:
        with (
            dspy.context(**own_settings),
            answering_with(stand_in),
            assuming_the_worst(worst),
            # The job's progress bars would look as if calls were being paid for.
            watching_progress(lambda *_: None),
        ):
            job()
    except _WouldBeSent as stop:
        raise InputError(
            f"A dry run cannot stand in for {stop}, which the program calls by itself. Make it a "
            "code_prompting.Model, or set it as a predictor's `lm`."
        ) from None
    charges = list(stand_in.charges.values())
    return sum(map(_cost, charges if worst else _with_average_openings(charges)), Cost())


def with_our_models(value: Any) -> Any:
    """A copy of a job's argument in which each `dspy.LM` is a `Model`, since only those take a stand-in."""
    if isinstance(value, dspy.BaseLM) and not isinstance(value, Model):
        sampling = {
            name: value.kwargs[name] for name in ("temperature", "max_tokens") if value.kwargs.get(name)
        }
        return Model("vllm/stand-in", price=known_price(value.model)).copy(**sampling)
    if isinstance(value, dspy.Module):
        value = value.deepcopy()
        predictors: Any = value.named_sub_modules(dspy.Predict)
        for _, predictor in predictors:
            predictor.lm = with_our_models(predictor.lm)
    elif type(value) is dict:
        value = {name: with_our_models(item) for name, item in value.items()}
    elif type(value) is list:
        value = list(map(with_our_models, value))
    elif type(value) is tuple:
        value = tuple(map(with_our_models, value))
    return value


class _StandIn:
    """Answers from the cache where it can. Otherwise it makes a reply up, and charges for the call."""

    def __init__(self, worst: bool, uses_cache: bool) -> None:
        self._worst, self._uses_cache = worst, uses_cache
        self._count = _most_tokens if worst else _usual_tokens
        self.charges: dict[Hashable, _Charge] = {}

    def __call__(self, model: Model, call: Call, cached: Reply | None) -> Reply:
        if cached and self._uses_cache:
            return cached
        text = write_reply(call, worst=self._worst)
        # Other servers hold a reply to its schema without showing that to the model.
        pays_for_schema = self._worst or model.model.startswith(("openai/", "azure/"))
        *opening, shown = call.texts if pays_for_schema else [m["content"] for m in call.messages]
        charge = _Charge(
            stage=(model.model, call.messages[0]["content"], _caller_fields(), len(call.messages) > 2),
            opening=hash(tuple(opening)),
            opening_tokens=sum(map(self._count, opening)),
            input_tokens=self._count(shown),
            reply_tokens=min(call.max_tokens, len(text.encode()) / USUAL_BYTES_PER_TOKEN + 1),
            price=model.batch_price if model.batch and current_item() else model.price,
        )
        if self._worst:
            charge = charge._replace(
                input_tokens=charge.input_tokens + TOKENS_AROUND_PROMPT,
                reply_tokens=call.max_tokens + model.most_reasoning_tokens,
            )
        # The cache would answer a repeated request, unless it asks for a fresh sample.
        is_sample = call.options.get("temperature") and "seed" not in call.options
        request = hash((str(model.describe()), charge.opening, shown, call.max_tokens, str(call.options)))
        self.charges[object() if is_sample else request] = charge
        return Reply(text, "stop", int(charge.opening_tokens + charge.input_tokens), int(charge.reply_tokens))


class _WouldBeSent(BaseException):
    """Not an `Exception`, because DSPy ignores those that a callback raises."""


class _OtherModelGuard(BaseCallback):
    """Stops the rehearsal before a model that takes no stand-in is really called."""

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        if not isinstance(instance, Model):
            raise _WouldBeSent(instance.model)


def _caller_fields() -> tuple[str, ...]:
    caller = (dspy.settings.caller_modules or [None])[-1]
    signature: Any = caller.signature if isinstance(caller, dspy.Predict) else None
    return tuple(signature.fields) if signature else ()


def _with_average_openings(charges: Iterable[_Charge]) -> Iterator[_Charge]:
    """Charge each call for its stage's average opening, since luck decides a rehearsed search's winner."""
    by_stage: dict[Hashable, list[_Charge]] = defaultdict(list)
    for charge in charges:
        by_stage[charge.stage].append(charge)
    for calls in by_stage.values():
        average = fmean({charge.opening: charge.opening_tokens for charge in calls}.values())
        yield from (charge._replace(opening_tokens=average) for charge in calls)


def _cost(charge: _Charge) -> Cost:
    sent = charge.opening_tokens + charge.input_tokens
    return Cost(1, sent, charge.reply_tokens, charge.price and charge.price.of(sent, charge.reply_tokens))


def _usual_tokens(message: str) -> float:
    return len(message.encode()) / USUAL_BYTES_PER_TOKEN + _USUAL_TOKENS_AROUND_MESSAGE


def _most_tokens(message: str) -> float:
    """Digits, signs and other scripts can take a token for each byte. Words do not."""
    rest = message.replace(FILLER_TOKEN, "").encode()
    others = len(rest.translate(None, _LETTERS_AND_SPACE))
    words = (len(rest) - others) / _FEWEST_LETTERS_PER_TOKEN
    return message.count(FILLER_TOKEN) + words + others + TOKENS_AROUND_MESSAGE
