"""Code prompting: translate the problem into pseudo-code, and answer from that."""

from collections.abc import Sequence

import dspy

from ..signatures import Answer, Translate, case_instruction, translation_instruction
from ..support import InputError
from ..tasks import Task, translation_demonstrations
from ._checking import check_answer
from ._layout import problem_parts
from ._program import Charge, Program, Shown
from ._stage import Stage
from ._translation import translate_problem
from ._translator_demos import translator_demos

DEFAULT_TRANSLATOR_DEMOS = 3


class CodeProgram(Program):
    """`Translate(nl -> code)`, then `Answer(code -> cot, answer)`.

    Predictions also hold the `code`, the `translation_status`, and the `gaps`: sentences left without code
    because their line was missing or garbled.

    Args:
        style: In "aligned" the model writes only code for numbered sentences, and we put the comments in.
            In "rewrite", the paper's, it writes both.
        by_document: Translate the document by itself, so that many questions share its translation. This is
            the default for policies in the aligned style.
        reasoning: Whether the model reasons before it answers.
        max_tokens: The cap on an answering reply, and the least cap on a translation.
    """

    name = "code"
    _signature = Answer

    def __init__(
        self,
        task: Task | None = None,
        *,
        style: str = "aligned",
        by_document: bool = True,
        reasoning: bool = True,
        max_tokens: int | None = None,
    ) -> None:
        super().__init__(task, reasoning=reasoning, max_tokens=max_tokens)
        if style not in ("aligned", "rewrite"):
            raise InputError(f"The style must be aligned or rewrite, not {style!r}.")
        by_document = by_document and style == "aligned" and self.task.dialect == "policy"
        self.options |= {"style": style, "by_document": by_document}
        signature = Translate.with_instructions(translation_instruction(self.task, style))
        demos = self._demos_by_stage(translation_demonstrations(self.task)[:DEFAULT_TRANSLATOR_DEMOS])
        if by_document:
            self.translate_document = Stage(signature, self.answer.adapter, demos["translate_document"])
            signature = Translate.with_instructions(case_instruction())
        self.translate = Stage(signature, self.answer.adapter, demos["translate"])

    def set_translations(self, listings: Sequence[str]) -> None:
        """Show the translator these problems, each written as commented code."""
        for name, demos in self._demos_by_stage(listings).items():
            self.stages()[name].demos = demos

    def show(self, *, document: str, question: str, scenario: str = "", history: str = "") -> Shown:
        charges: list[Charge] = []

        def call(stage: str, text: str, cap: int) -> tuple[str, str]:
            cap = max(cap, self.options["max_tokens"] or 0)
            result = self.stages()[stage](nl=text, config={"max_tokens": cap})
            charges.append(Charge(stage, hash(text), *result.tokens))
            return result.code, result.status

        parts = problem_parts(document, scenario, history, question)
        made = translate_problem(parts, document, self.options["style"], self.options["by_document"], call)
        details = {"code": made.code, "gaps": made.gaps, "translation_status": made.status}
        return Shown(made.code, made.status, tuple(charges), details)

    def _demos_by_stage(self, listings: Sequence[str]) -> dict[str, list[dict[str, str]]]:
        by_stage: dict[str, list[dict[str, str]]] = {}
        for listing in listings:
            for name, demo in translator_demos(
                listing, self.options["style"], self.options["by_document"]
            ).items():
                by_stage.setdefault(name, []).append(demo)
        return by_stage


class CheckedProgram(CodeProgram):
    """The code program, with its answer held against the logic of its code, at no further call.

    Predictions also hold the `model_answer`; the `check`: confirmed, changed or undecided; its `reason`; the
    `sources`, sentences that it rests on; and for an unknown, the `missing` facts that would settle it.
    """

    name = "checked"

    def respond(self, shown: Shown) -> dspy.Prediction:
        return self.check(super().respond(shown))

    def check(self, prediction: dspy.Prediction) -> dspy.Prediction:
        """Check a prediction of the code program."""
        checked = check_answer(prediction.code, prediction.answer, self.task)
        return dspy.Prediction(**{**prediction, **checked, "model_answer": prediction.answer})
