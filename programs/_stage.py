"""One prompt of a program."""

from collections.abc import Sequence
from typing import Any

import dspy

from ..models import Model
from ..signatures import PlainAdapter


class Stage(dspy.Predict):
    """A predictor that always uses the plain format, and that survives DSPy's optimizers.

    They clear a predictor's model and demonstrations. A stage keeps its model, and shows its `written`
    demonstrations whenever it has no others.
    """

    signature: type[dspy.Signature]  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(
        self,
        signature: type[dspy.Signature],
        adapter: PlainAdapter,
        written: Sequence[dict[str, str]] = (),
        **config: Any,
    ) -> None:
        self.lm: Any = None
        super().__init__(signature, **config)
        self.adapter = adapter
        self.written = list(written)
        self.demos: list[Any] = list(written)

    def reset(self) -> None:
        lm = self.lm
        super().reset()
        self.lm = lm

    def model(self) -> Any:
        return self.lm or dspy.settings.lm

    def turns(self) -> list[tuple[str, str]]:
        """The demonstrations as they are sent: what the model is shown, and what it replies."""
        return self.adapter.turns(self.signature, self._shown_demos())

    def forward(self, **kwargs: Any) -> dspy.Prediction:
        with dspy.context(adapter=self.adapter):
            return super().forward(**{"demos": self._shown_demos(), **kwargs})

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        # DSPy would write an address and headers here. The program records its models without secrets.
        unbound = self.deepcopy()
        unbound.lm = None
        return dspy.Predict.dump_state(unbound, json_mode)

    def load_state(self, state: dict[str, Any], *, allow_unsafe_lm_state: bool = False) -> "Stage":
        lm = self.lm
        super().load_state({name: state[name] for name in ("demos", "signature")} | {"lm": None})
        self.lm = lm
        return self

    def describe_model(self) -> dict[str, Any] | None:
        model = self.model()
        return model.describe() if isinstance(model, Model) else None

    def _shown_demos(self) -> list[Any]:
        return (
            self.demos if not self.written or self.adapter.turns(self.signature, self.demos) else self.written
        )
