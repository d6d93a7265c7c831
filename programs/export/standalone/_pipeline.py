"""What the exported programs share: calling a stage, and reading its reply."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, ClassVar

from ....models import Call, same_kind
from ....signatures import build_messages, find_lines, read_answer, reply_status, write_lines
from ._model import StageModel

# Inputs or outputs, by name.
Values = dict[str, Any]

_REPLIES_REMEMBERED = 1024
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# The types that a further output can have. Each reader raises an error on text of another type.
OUTPUT_READERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda text: _BOOLEANS[text.casefold()],
}


class Pipeline:
    """Call it with a problem. Keep one, and share it between threads: it remembers its latest replies,
    so a document is translated once.

    Args:
        model: `openai/NAME`, `azure/DEPLOYMENT`, `vllm/NAME` or `ollama/NAME`, in place of the saved model.
        base_url: The server's address. Giving it also allows the key in the environment to go there.
        translator_model: Likewise, for the model that writes the code.
        translator_base_url: Its address. The default is `base_url`, if the two share a server.
        timeout: Seconds to wait for a reply.
    """

    saved: ClassVar[Values]
    own_inputs: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        translator_model: str | None = None,
        translator_base_url: str | None = None,
        timeout: float = 600,
    ) -> None:
        self.task: Any = SimpleNamespace(**self.saved["task"])
        *_, self._answering_stage = self.saved["stages"]
        self._answerer = (model, base_url)
        self._translator = (translator_model, translator_base_url)
        self._timeout = timeout
        self._model_of = cache(self._connect)
        self._send_once = lru_cache(_REPLIES_REMEMBERED)(self._send)

    def __call__(
        self, *, question: str, document: str = "", scenario: str = "", history: str = "", **further: Any
    ) -> Values:
        """The `answer`, None if there is none; the reasoning, `cot`; the raw `reply`; and its `status`.

        `further` inputs go to the stages whose signatures named them.
        """
        named = {name for stage in self.saved["stages"].values() for name in stage["further_inputs"]}
        if unknown := further.keys() - {*named, *self.own_inputs}:
            raise TypeError(f"This program has no input {min(unknown)!r}.")
        problem = {"document": document, "question": question, "scenario": scenario, "history": history}
        return self.solve(problem, further)

    def solve(self, problem: dict[str, str], further: Values) -> Values:
        raise NotImplementedError

    def complete(
        self, stage: str, messages: list[dict[str, str]], max_tokens: int, response_format: Any = None
    ) -> tuple[str, str]:
        """The reply and its finish reason. Override this to call the model through a client of your own.

        Only a stage that wants JSON passes a `response_format`, which is in OpenAI's form.
        """
        sampling = self.saved["stages"][stage]["sampling"]
        return self._model_of(stage).complete(Call(messages, max_tokens, sampling, (), response_format))

    def _caller(self, inputs: Values) -> Callable[..., tuple[str, str]]:
        """A function that calls a stage before the last, and gives its main output and its status."""

        def call(stage: str, text: str, cap: int, response_format: Any = None) -> tuple[str, str]:
            cap = max(cap, self.saved["options"]["max_tokens"] or 0)
            reply, status = self._ask(stage, text, inputs, cap, response_format)
            return find_lines(self.saved["stages"][stage]["further_outputs"], reply)[1], status

        return call

    def _answer(self, shown: str, inputs: Values, status: str = "ok") -> Values:
        if not shown:
            return {"cot": "", "answer": None, "status": status, "reply": ""}
        stage = self.saved["stages"][self._answering_stage]
        reply, status = self._ask(self._answering_stage, shown, inputs, stage["max_tokens"])
        lines, rest = find_lines(stage["further_outputs"], reply)
        further = {name: _output(lines.get(name), kind) for name, kind in stage["further_outputs"].items()}
        return {**further, **read_answer(shown, rest, status, self.task), "reply": reply}

    def _ask(self, stage: str, text: str, inputs: Values, cap: int, schema: Any = None) -> tuple[str, str]:
        prompt = self.saved["stages"][stage]
        text = "\n".join([text, *write_lines(prompt["further_inputs"], inputs)])
        wants_fresh_sample = prompt["sampling"]["temperature"] and "seed" not in prompt["sampling"]
        return (self._send if wants_fresh_sample else self._send_once)(stage, text, cap, json.dumps(schema))

    def _send(self, stage: str, text: str, max_tokens: int, schema: str) -> tuple[str, str]:
        """The `schema` is JSON text, so that the arguments can be a key among the remembered replies."""
        prompt, response_format = self.saved["stages"][stage], json.loads(schema)
        messages = build_messages(prompt["instruction"], prompt["demonstrations"], text)
        wanted = {"response_format": response_format} if response_format else {}
        reply, finish = self.complete(stage, messages, max_tokens, **wanted)
        return reply, reply_status(reply, finish)

    def _connect(self, stage: str) -> StageModel:
        main, own = (self.saved["stages"][name]["model"] for name in (self._answering_stage, stage))
        name, base_url = self._answerer
        other, other_url = self._translator if self.saved["stages"][stage]["translates"] else (None, None)
        if stage == self._answering_stage:
            return StageModel(main, name, base_url, self._timeout)
        if not other and own == main:
            # A stage with no model of its own follows the main one.
            if other_url:
                return StageModel(main, name, other_url, self._timeout)
            return self._model_of(self._answering_stage)
        names = (other or (own["name"] if own else ""), name or (main["name"] if main else ""))
        # This file reaches a local/ model through a server of the vllm/ kind.
        shares_server = same_kind(*(each.replace("local/", "vllm/", 1) for each in names)) and (
            other or (main and own and own["base_url"] == main["base_url"])
        )
        return StageModel(own, other, other_url or (base_url if shares_server else None), self._timeout)


def _output(text: str | None, kind: str) -> object:
    """None if the line is missing, or holds another type."""
    try:
        return None if text is None else OUTPUT_READERS[kind](text)
    except (KeyError, ValueError):
        return None
