"""Chain the stages, from a problem to its answer."""

from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, ClassVar

from ...models import Call, same_kind
from ...signatures import build_messages, read_answer, reply_status
from .._checking import check_label
from .._layout import lay_out_text, problem_parts
from .._translation import translate_problem
from ._standalone_model import StageModel

_REPLIES_REMEMBERED = 1024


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

    saved: ClassVar[dict[str, Any]]

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        translator_model: str | None = None,
        translator_base_url: str | None = None,
        timeout: float = 600,
    ) -> None:
        self._answerer = (model, base_url)
        self._translator = (translator_model, translator_base_url)
        self._timeout = timeout
        self._model_of = cache(self._connect)
        self._send_once = lru_cache(_REPLIES_REMEMBERED)(self._send)

    def __call__(
        self, *, document: str, question: str, scenario: str = "", history: str = ""
    ) -> dict[str, Any]:
        """The `answer`, None if there is none; the reasoning, `cot`; the raw `reply`; and its `status`."""
        return self.solve(problem_parts(document, scenario, history, question), document)

    def solve(self, parts: dict[str, list[str]], document: str) -> dict[str, Any]:
        raise NotImplementedError

    def complete(self, stage: str, messages: list[dict[str, str]], max_tokens: int) -> tuple[str, str]:
        """The reply and its finish reason. Override this to call the model through a client of your own."""
        call = Call(messages, max_tokens, self.saved["stages"][stage]["sampling"])
        return self._model_of(stage).complete(call)

    def _ask(self, stage: str, text: str, max_tokens: int) -> tuple[str, str]:
        sampling = self.saved["stages"][stage]["sampling"]
        wants_fresh_sample = sampling["temperature"] and "seed" not in sampling
        return (self._send if wants_fresh_sample else self._send_once)(stage, text, max_tokens)

    def _send(self, stage: str, text: str, max_tokens: int) -> tuple[str, str]:
        prompt = self.saved["stages"][stage]
        messages = build_messages(prompt["instruction"], prompt["demonstrations"], text)
        reply, finish = self.complete(stage, messages, max_tokens)
        return reply, reply_status(reply, finish)

    def _answer(self, shown: str, status: str = "ok") -> dict[str, Any]:
        if not shown:
            return {"cot": "", "answer": None, "status": status, "reply": ""}
        reply, status = self._ask("answer", shown, self.saved["stages"]["answer"]["max_tokens"])
        form: Any = SimpleNamespace(**self.saved)
        return read_answer(shown, reply, status, form) | {"reply": reply}

    def _connect(self, stage: str) -> StageModel:
        main, own = (self.saved["stages"][name]["model"] for name in ("answer", stage))
        (name, base_url), (other, other_url) = self._answerer, self._translator
        if stage == "answer":
            return StageModel(main, name, base_url, self._timeout)
        if not other and own == main:
            # A translator that is not a model of its own follows the main one.
            return StageModel(main, name, other_url, self._timeout) if other_url else self._model_of("answer")
        names = (other or (own["name"] if own else ""), name or (main["name"] if main else ""))
        # This file reaches a local/ model through a server of the vllm/ kind.
        shares_server = same_kind(*(each.replace("local/", "vllm/", 1) for each in names)) and (
            other or (main and own and own["base_url"] == main["base_url"])
        )
        return StageModel(own, other, other_url or (base_url if shares_server else None), self._timeout)


class TextPipeline(Pipeline):
    """Answers from the problem's own words."""

    def solve(self, parts: dict[str, list[str]], document: str) -> dict[str, Any]:
        return self._answer(lay_out_text(parts))


class CodePipeline(Pipeline):
    """Translates the problem, and answers from the code. Adds `code`, `gaps` and `translation_status`."""

    def solve(self, parts: dict[str, list[str]], document: str) -> dict[str, Any]:
        options = self.saved["options"]
        made = translate_problem(parts, document, options["style"], options["by_document"], self._translate)
        details = {"code": made.code, "gaps": made.gaps, "translation_status": made.status}
        return self._answer(made.code, made.status) | details

    def _translate(self, stage: str, text: str, cap: int) -> tuple[str, str]:
        return self._ask(stage, text, max(cap, self.saved["options"]["max_tokens"] or 0))


class CheckedPipeline(CodePipeline):
    """Holds the answer against the code. Adds `model_answer`, `check`, `reason`, `sources` and `missing`."""

    def solve(self, parts: dict[str, list[str]], document: str) -> dict[str, Any]:
        made = super().solve(parts, document)
        checked = check_label(made["code"], made["answer"], self.saved["truth"], self.saved["dialect"])
        return made | checked | {"model_answer": made["answer"]}
