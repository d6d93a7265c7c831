"""Code prompting: translate the problem into pseudo-code, and answer from that."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Self

import dspy

from ..models import estimate_tokens
from ..signatures.adapter import PlainAdapter
from ..signatures.answering import (
    TRANSLATION_FORMATS,
    Answer,
    Translate,
    TranslateCase,
    translation_instruction,
)
from ..support import InputError
from ..tasks import Problem, Task, TaskData, document_key, split_sections, translation_demonstrations
from .layout import lay_out_numbered, problem_parts
from .program import Program
from .stage import Stage
from .translation import Translation, document_sections, translation_cap, translator_demos

DEFAULT_TRANSLATOR_DEMOS = 3
# Code with its comments is about this much longer than its source, at the most.
_CODE_GROWTH = 2
_MOST_SECTIONS_AT_ONCE = 32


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
        repeat_document: Send a document again with each demonstration that shares it with the problem.

    Example:
        >>> replies = [{"code": "1. free = age > 60\\n2. age = 64\\n3. question = free"}, {"answer": "yes"}]
        >>> program = CodeProgram(by_document=False)
        >>> program.set_models(dspy.utils.DummyLM(replies))
        >>> made = program(document="Over-60s swim free.", scenario="I am 64.", question="Do I swim free?")
        >>> made.code.splitlines()[:3], made.answer
        (['# Rules:', '# Over-60s swim free.', 'free = age > 60'], 'yes')
    """

    name = "code"
    _also_loads = ("checked",)

    def __init__(
        self,
        task: Task | None = None,
        *,
        style: str = "aligned",
        by_document: bool = True,
        reasoning: bool = True,
        max_tokens: int | None = None,
        repeat_document: bool = False,
    ) -> None:
        if style not in TRANSLATION_FORMATS:
            raise InputError(f"The style must be aligned or rewrite, not {style!r}.")
        super().__init__(task, reasoning=reasoning, max_tokens=max_tokens, repeat_document=repeat_document)
        by_document = by_document and style == "aligned" and self.task.dialect == "policy"
        self.options |= {"style": style, "by_document": by_document}

        adapter = PlainAdapter(self.task, reply_format=TRANSLATION_FORMATS[style])
        translate = Translate.with_instructions(translation_instruction(self.task))
        rules, cases = self._demos(translation_demonstrations(self.task)[:DEFAULT_TRANSLATOR_DEMOS])
        if by_document:
            self.translate_document = Stage(translate, adapter, rules, translates=True)
        self.translate = Stage(TranslateCase if by_document else translate, adapter, cases, translates=True)
        self.answer = self.answering_stage(Answer)

    def forward(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> dspy.Prediction:
        problem = self.problem(document, scenario, history, question, further)
        translation = Translation(problem_parts(document, scenario, history, question), self.options["style"])

        def translate_section(nl: str) -> dspy.Prediction:
            return self.translate_document(nl=nl, config=self._cap(nl), **problem)

        if self.options["by_document"]:
            translation.add_rules(_side_by_side(translate_section, translation.sections_of(document)))
        nl = translation.remainder()
        translation.finish(self.translate(nl=nl, config=self._cap(nl), **problem))

        found = {"code": translation.code, "gaps": translation.gaps, "translation_status": translation.status}
        if not translation.code:
            return dspy.Prediction(answer=None, cot="", reply="", status=translation.status, **found)
        return self.answer(code=translation.code, **problem).copy(**found)

    @classmethod
    def for_data(cls, data: TaskData, *, style: str = "aligned", **options: Any) -> Self:
        """Documents are translated by themselves if any is shared by two problems, or has sections."""
        problems = [problem for part in data.parts.values() for problem in part]
        shared = len(set(map(document_key, problems))) < len(problems)
        apart = shared or any(len(split_sections(problem.document)) > 1 for problem in problems)
        return cls(data.task, **{"style": style, "by_document": apart} | options)

    def set_translations(self, listings: Sequence[str]) -> None:
        """Show the translator these problems, each written as commented code."""
        rules, self.translate.demos = self._demos(listings)
        if self.options["by_document"]:
            self.translate_document.demos = rules

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        whole = lay_out_numbered(problem_parts(**problem.inputs()))
        texts = [(self.translate, whole)]
        if self.options["by_document"]:
            section = max(map("\n".join, document_sections(problem.document)), key=len, default="")
            case = lay_out_numbered(problem_parts(**problem.inputs() | {"document": ""}))
            texts = [(self.translate_document, section), (self.translate, case)]
        return [
            *((stage, estimate_tokens(t) + translation_cap(t, self.options["style"])) for stage, t in texts),
            (self.answer, estimate_tokens(whole) * _CODE_GROWTH + self.answer.config["max_tokens"]),
        ]

    def _cap(self, nl: str) -> dict[str, int]:
        return {
            "max_tokens": max(translation_cap(nl, self.options["style"]), self.options["max_tokens"] or 0)
        }

    def _demos(self, listings: Sequence[str]) -> tuple[list[Any], list[Any]]:
        """The demonstrations for `translate_document`, and those for `translate`."""
        pairs = [
            translator_demos(each, self.options["style"], self.options["by_document"]) for each in listings
        ]
        return [rules for rules, _ in pairs], [case for _, case in pairs]


def _side_by_side(translate: Callable[[str], dspy.Prediction], texts: list[str]) -> list[dspy.Prediction]:
    if len(texts) < 2:
        return list(map(translate, texts))
    with ThreadPoolExecutor(_MOST_SECTIONS_AT_ONCE) as threads:
        # Each thread gets the caller's context, which holds DSPy's settings.
        futures = [threads.submit(copy_context().run, translate, text) for text in texts]
    return [future.result() for future in futures]
