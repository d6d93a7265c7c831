"""One prompt of a program."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import dspy

from ..signatures import PlainAdapter, signature_of

# The key under which a saved program says what it is: its kind, task, options and models.
FORMAT_KEY = "code_prompting"

# A predictor or a program in DSPy's JSON.
State = dict[str, Any]


class Stage(dspy.Predict):
    """A predictor that has an adapter of its own, and that keeps its model through DSPy's optimizers.

    Args:
        signature: What the stage takes and gives.
        adapter: Writes its prompts and reads its replies.
        written: Demonstrations that are shown whenever it has no others, since optimizers clear `demos`.
        translates: Whether it writes code, and so uses the translator's model if there is one.
        config: Options for each call, such as `max_tokens`.
    """

    signature: type[dspy.Signature]  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(
        self,
        signature: type[dspy.Signature],
        adapter: PlainAdapter,
        written: Sequence[dict[str, str]] = (),
        *,
        translates: bool = False,
        **config: Any,
    ) -> None:
        self.lm: Any = None
        super().__init__(signature, **config)
        self.adapter = adapter
        self.written = list(written)
        self.translates = translates
        self.demos: list[Any] = list(written)
        # DSPy saves only the predictors of a module inside another, so one stage saves what its program is.
        self.describe_program: Callable[[], State] | None = None
        self.restore_program: Callable[[State], None] | None = None

    def reset(self) -> None:
        lm = self.lm
        super().reset()
        self.lm = lm

    def model(self) -> Any:
        return self.lm or dspy.settings.lm

    def system(self) -> str:
        """The system message as it is sent."""
        return self.adapter.system(self.signature)

    def turns(self) -> list[tuple[str, str]]:
        """The demonstrations as they are sent: what the model is shown, and what it replies."""
        return self.adapter.turns(self.signature, self._shown_demos())

    def forward(self, **kwargs: Any) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter):
            return super().forward(**{"demos": self._shown_demos(), **kwargs})

    async def aforward(self, **kwargs: Any) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter):
            return await super().aforward(**{"demos": self._shown_demos(), **kwargs})

    def dump_state(self, json_mode: bool = True) -> State:
        about = {FORMAT_KEY: self.describe_program()} if self.describe_program else {}
        return about | prompt_state(self, json_mode)

    def load_state(self, state: State, *, allow_unsafe_lm_state: bool = False) -> "Stage":
        if self.restore_program and FORMAT_KEY in state:
            self.restore_program(state[FORMAT_KEY])
        load_prompt(self, state)
        return self

    def _shown_demos(self) -> list[Any]:
        return (
            self.demos if not self.written or self.adapter.turns(self.signature, self.demos) else self.written
        )


def prompt_state(predictor: dspy.Predict, json_mode: bool = True) -> State:
    """DSPy's state without the model, for which it would write an address and headers."""
    unbound = copy.copy(predictor)
    unbound.lm = None
    return dspy.Predict.dump_state(unbound, json_mode)


def load_prompt(predictor: dspy.Predict, state: State) -> None:
    """Take the saved instructions and demonstrations, and keep the model."""
    saved: Any = state["signature"]
    if len(saved["fields"]) != len(signature_of(predictor).fields):
        # DSPy would give the saved descriptions to other fields, by their position.
        saved = saved | {"fields": []}
    lm = predictor.lm
    dspy.Predict.load_state(predictor, {"demos": state["demos"], "signature": saved, "lm": None})
    predictor.lm = lm
