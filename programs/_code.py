"""Code prompting: translate the problem into pseudo-code, and answer from that."""

from collections.abc import Sequence
from typing import Any, Self

import dspy

from ..models import estimate_tokens
from ..signatures import CASE_FORMAT, Answer, PlainAdapter, Translate, translation_format
from ..support import InputError
from ..tasks import Problem, Task, TaskData, document_key, split_sections, translation_demonstrations
from ._checking import check_answer
from ._layout import lay_out_numbered, problem_parts
from ._program import Program, Shown, further_inputs
from ._stage import Stage
from ._translation import CASE_STAGE, DOCUMENT_STAGE, translate_problem, translation_cap
from ._translator_demos import translator_demos

DEFAULT_TRANSLATOR_DEMOS = 3
# Code with its comments is about this much longer than its source, at the most.
_CODE_GROWTH = 2
# GEPA tells two stages' calls apart by their signatures, so these must differ.
_TranslateCase = Translate.with_updated_fields(
    "nl",
    desc="the rules' variables, then facts and a question",  # pyright: ignore[reportArgumentType]
)


class CodeProgram(Program):
    """`Translate(nl -> code)`, then `Answer(code -> cot, answer)`.

    Predictions also hold the `code`, the `translation_status`, and the `gaps`: sentences left without code
    because their line was missing or garbled.

    Args:
        task: What the answers look like, and which dialect of code to write.
        style: In "aligned" the model writes only code for numbered sentences, and we put the comments in.
            In "rewrite", the paper's, it writes both.
        by_document: Translate the document by itself, so that many questions share its translation. This is
            the default for policies in the aligned style.
        reasoning: Whether the model reasons before it answers.
        max_tokens: The cap on an answering reply, and the least cap on a translation.

    Example:
        >>> program = CodeProgram()
        >>> made = program(document="Over-60s swim free.", scenario="I am 64.", question="Do I swim free?")
        >>> print(made.code, made.answer)
    """

    name = "code"
    _kinds = ("code", "checked")
    _signature = Answer
    translate: Stage
    translate_document: Stage

    def __init__(
        self,
        task: Task | None = None,
        *,
        style: str = "aligned",
        by_document: bool = True,
        reasoning: bool = True,
        max_tokens: int | None = None,
    ) -> None:
        super().__init__(
            task, reasoning=reasoning, max_tokens=max_tokens, style=style, by_document=by_document
        )

    @classmethod
    def for_data(cls, data: TaskData, *, style: str = "aligned", **options: Any) -> Self:
        """Documents are translated by themselves if any is shared by two problems, or has sections."""
        problems = [problem for part in data.parts.values() for problem in part]
        shared = len(set(map(document_key, problems))) < len(problems)
        apart = shared or any(len(split_sections(problem.document)) > 1 for problem in problems)
        return cls(data.task, **{"style": style, "by_document": apart} | options)

    def set_translations(self, listings: Sequence[str]) -> None:
        """Show the translator these problems, each written as commented code."""
        for name, demos in self._demos_by_stage(listings).items():
            getattr(self, name).demos = demos

    def show(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> Shown:
        def call(name: str, text: str, cap: int) -> tuple[str, str]:
            stage, config = getattr(self, name), {"max_tokens": max(cap, self.options["max_tokens"] or 0)}
            result = stage(nl=text, config=config, **further_inputs(stage, further))
            return result.code, result.status

        parts = problem_parts(document, scenario, history, question)
        made = translate_problem(parts, document, self.options["style"], self.options["by_document"], call)
        details = {"code": made.code, "gaps": made.gaps, "translation_status": made.status}
        return Shown(made.code, made.status, details=details)

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        whole = lay_out_numbered(problem_parts(**problem.inputs()))
        texts = [(self.translate, whole)]
        if self.options["by_document"]:
            section = max(map("\n".join, split_sections(problem.document)), key=len, default="")
            case = lay_out_numbered(problem_parts(**problem.inputs() | {"document": ""}))
            texts = [(self.translate_document, section), (self.translate, case)]
        return [
            *((stage, estimate_tokens(t) + translation_cap(t, self.options["style"])) for stage, t in texts),
            (self.answer, estimate_tokens(whole) * _CODE_GROWTH + self.answer.config["max_tokens"]),
        ]

    def _configure(
        self, task: Task, *, style: str = "aligned", by_document: bool = True, **options: Any
    ) -> None:
        if style not in ("aligned", "rewrite"):
            raise InputError(f"The style must be aligned or rewrite, not {style!r}.")
        super()._configure(task, **options)
        by_document = by_document and style == "aligned" and task.dialect == "policy"
        self.options |= {"style": style, "by_document": by_document}
        whole = (Translate, translation_format(task, style))
        prompts = {DOCUMENT_STAGE: whole, CASE_STAGE: (_TranslateCase, CASE_FORMAT)}
        if not by_document:
            vars(self).pop(DOCUMENT_STAGE, None)
            prompts = {CASE_STAGE: whole}
        demos = self._demos_by_stage(translation_demonstrations(task)[:DEFAULT_TRANSLATOR_DEMOS])
        for name, (signature, reply_format) in prompts.items():
            adapter = PlainAdapter(task, reply_format=reply_format)
            self._set_stage(name, Stage(signature, adapter, demos[name], translates=True))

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

    It takes the arguments of `CodeProgram`. Predictions also hold the `model_answer`; the `check`: confirmed,
    changed or undecided; its `reason`; the `sources`, sentences that it rests on; and for an unknown, the
    `missing` facts that would settle it.

    Example:
        >>> made = CheckedProgram()(document="Over-60s swim free.", question="Do I swim free?")
        >>> made.answer, made.missing
        ('unknown', ['age'])
    """

    name = "checked"

    def respond(self, shown: Shown) -> dspy.Prediction:
        return self.check(super().respond(shown))

    def check(self, prediction: dspy.Prediction) -> dspy.Prediction:
        """Check a prediction of the code program."""
        checked = check_answer(prediction.code, prediction.answer, self.task)
        return dspy.Prediction(**{**prediction, **checked, "model_answer": prediction.answer})
