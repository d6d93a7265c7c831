"""One prompt of a program."""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import dspy
from dspy.adapters.base import prompt_to_openai_messages

from ..models import Model, estimate_tokens
from ..signatures.adapter import PlainAdapter
from ..signatures.prompt import Fields, build_messages, rules_in

# The key under which a saved program says what it is: its kind, task, options and models.
FORMAT_KEY = "code_prompting"

# A predictor or a program in DSPy's JSON.
State = dict[str, Any]

# For each language model that has no cache of ours: its predictions, and a lock for each, by request.
_remembered: WeakKeyDictionary[Any, tuple[dict[str, Any], dict[str, threading.Lock]]] = WeakKeyDictionary()


class Stage(dspy.Predict):
    """A predictor that has an adapter of its own, and that keeps its model through DSPy's optimizers.

    It ignores inputs that its signature lacks, so a program can offer each stage the whole problem. A call
    may give `reply_tokens`, the room that its reply needs. The cap is then that or `max_tokens`, if higher.

    Args:
        signature: What the stage takes and gives.
        adapter: Writes its prompts and reads its replies, unless the user has configured another.
        written: Demonstrations that are shown whenever it has no others, since optimizers clear `demos`.
        translates: Whether it writes code, and so uses the translator's model if there is one.
        config: Options for each call, such as `max_tokens`, and the `lm` if it has one of its own.
    """

    signature: type[dspy.Signature]  # pyright: ignore[reportIncompatibleVariableOverride]
    # DSPy saves only the predictors of a module inside another, so one stage saves what its program is.
    describe_program: Callable[[], State] | None = None
    load_program: Callable[[State], None] | None = None

    def __init__(
        self,
        signature: type[dspy.Signature],
        adapter: PlainAdapter,
        written: Sequence[dict[str, Any]] = (),
        translates: bool = False,
        **config: Any,
    ) -> None:
        self.lm: Any = config.pop("lm", None)
        super().__init__(signature, **{name: value for name, value in config.items() if value is not None})
        self.adapter, self.translates = adapter, translates
        self.written, self.demos = list(written), list[Any](written)

    def forward(self, **kwargs: Any) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter.through(dspy.settings.adapter)):
            return super().forward(**self._arguments(**kwargs))

    async def aforward(self, **kwargs: Any) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter.through(dspy.settings.adapter)):
            return await super().aforward(**self._arguments(**kwargs))

    def once(self, **kwargs: Any) -> dspy.Prediction:
        """As a call, but a request that comes again is not sent again, whatever the language model."""
        model = self.model()
        if model is None or isinstance(model, Model):
            # Many problems rest on this reply, so one that is cut off while thinking is a failed call.
            return self(**kwargs, config={"must_finish_thinking": True})
        request = repr((self.system(), self._arguments(**kwargs)))
        made, locks = _remembered.setdefault(model, ({}, defaultdict(threading.Lock)))
        with locks[request]:
            if request not in made:
                made[request] = self(**kwargs)
        return made[request]

    def reset(self) -> None:
        lm = self.lm
        super().reset()
        self.lm = lm

    def model(self) -> Any:
        return self.lm or dspy.settings.lm

    def room(self) -> int | None:
        """The tokens that the instruction and the demonstrations leave of the context, if that is known."""
        context = self.model().context_tokens() if isinstance(self.model(), Model) else None
        return context and context - estimate_tokens(*(message["content"] for message in messages_of(self)))

    def longest_reply(self) -> int | None:
        """The model's own limit on the tokens of a reply, if that is known."""
        return self.model().max_output_tokens() if isinstance(self.model(), Model) else None

    def system(self) -> str:
        """The system message of a plain prompt."""
        return self.adapter.system(self.signature)

    def turns(self) -> list[tuple[str, str]]:
        """The demonstrations of a plain prompt: what the model is shown, and what it replies."""
        return self.adapter.turns(self.signature, self._shown_demos())

    @property
    def places(self) -> Fields:
        """Where the signature's fields stand in the prompt."""
        return Fields.of(self.signature)

    @property
    def sends_document_once(self) -> bool:
        return self.places.has_answer and not self.adapter.repeat_document

    def shared_rules(self) -> str:
        """The rules that all the demonstrations are about, if a prompt holds those only once."""
        rules = {rules_in(shown) for shown, _ in self.turns()}
        return rules.pop() if self.sends_document_once and len(rules) == 1 else ""

    def dump_state(self, json_mode: bool = True) -> State:
        about = {FORMAT_KEY: self.describe_program()} if self.describe_program else {}
        return about | prompt_state(self, json_mode)

    def load_state(self, state: State, *, allow_unsafe_lm_state: bool = False) -> "Stage":
        if self.load_program and state.get(FORMAT_KEY):
            self.load_program(state)
        else:
            load_prompt(self, state)
        return self

    def _arguments(self, reply_tokens: int = 0, **given: Any) -> dict[str, Any]:
        if reply_tokens:
            cap = max(reply_tokens, self.config.get("max_tokens", 0))
            given["config"] = {"max_tokens": cap, **given.get("config", {})}
        taken = (*self.signature.input_fields, "signature", "demos", "config", "lm")
        return {"demos": self._shown_demos()} | {name: given[name] for name in taken if name in given}

    def _shown_demos(self) -> list[Any]:
        has_others = not self.written or self.adapter.turns(self.signature, self.demos)
        return self.demos if has_others else self.written


def messages_of(predictor: Any) -> list[dict[str, str]]:
    """The system message and the demonstrations that open each of a predictor's requests."""
    if isinstance(predictor, Stage):
        return build_messages(predictor.system(), predictor.turns(), "")[:-1]
    adapter = dspy.settings.adapter or dspy.XMLAdapter()
    inputs = dict.fromkeys(predictor.signature.input_fields, "")
    return prompt_to_openai_messages(adapter.format(predictor.signature, predictor.demos, inputs))[:-1]


def prompt_state(predictor: dspy.Predict, json_mode: bool = True) -> State:
    """DSPy's state without the model, for which it would write an address and headers."""
    unbound = copy.copy(predictor)
    unbound.lm = None
    return dspy.Predict.dump_state(unbound, json_mode)


def load_prompt(predictor: Any, state: State) -> None:
    """Take the saved instructions and demonstrations, and keep the model."""
    saved = dict(state["signature"])
    if saved["instructions"] == "":
        saved["instructions"] = predictor.signature.instructions
    if len(saved["fields"]) != len(predictor.signature.fields):
        saved["fields"] = []  # DSPy would give the saved descriptions to other fields, by their position.
    predictor.signature, predictor.demos = predictor.signature.load_state(saved), state["demos"]
