"""Code prompting: translate the problem into pseudo-code, and answer from that."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, Self

import dspy

from ..models import estimate_tokens
from ..signatures.adapter import PlainAdapter
from ..signatures.answering import TRANSLATION_FORMATS, Answer, TranslateCase, translation_signature
from ..support import InputError
from ..tasks import Problem, Task, TaskData, document_key, split_sections, translation_demonstrations
from . import translation
from .layout import Parts, lay_out_numbered, problem_parts, sentences_in
from .program import Program
from .stage import Stage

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
        whole = translation_signature(self.task)
        rules, cases = self._demos(translation_demonstrations(self.task)[:DEFAULT_TRANSLATOR_DEMOS])
        translator = partial(Stage, translates=True, max_tokens=max_tokens)
        if by_document:
            self.translate_document = translator(whole, adapter, rules)
        self.translate = translator(TranslateCase if by_document else whole, adapter, cases)
        self.answer = self.answering_stage(Answer)

    def forward(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> dspy.Prediction:
        problem = self.problem(document, scenario, history, question, further)
        parts = problem_parts(document, scenario, history, question)
        translated = partial(self._piece, problem)

        if self.options["by_document"]:
            sections = translation.document_sections(document)
            pieces = _side_by_side(partial(translated, self.translate_document), sections)
            rule_codes = [code for piece in pieces for code in piece.codes]
            pieces.append(translated(self.translate, translation.case_of(parts), rule_codes))
        else:
            pieces = [translated(self.translate, parts)]

        found = translation.assembled(parts, self.options["style"], pieces)
        if not found["code"]:
            return dspy.Prediction(answer=None, cot="", reply="", status=found["translation_status"], **found)
        return self.answer(code=found["code"], **problem).copy(**found)

    def _piece(
        self, problem: dict[str, Any], stage: Stage, parts: Parts, rule_codes: list[str | None] | None = None
    ) -> dspy.Prediction:
        """One call of a translator. In the aligned style, the prediction's `codes` are each sentence's."""
        style = self.options["style"]
        nl = translation.lay_out_source(parts, style, rule_codes)
        made = stage(nl=nl, reply_tokens=translation.translation_cap(nl, style), **problem)
        sentences = tuple(sentences_in(parts)) if style == "aligned" else ()
        return made.copy(codes=translation.read_numbered_code(made.code, sentences, made.status))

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
        parts, style = problem_parts(**problem.inputs()), self.options["style"]
        whole = lay_out_numbered(parts)
        texts = [(self.translate, whole)]
        if self.options["by_document"]:
            sections = ["\n".join(sentences_in(s)) for s in translation.document_sections(problem.document)]
            case = lay_out_numbered(translation.case_of(parts))
            texts = [(self.translate_document, max(sections, key=len, default="")), (self.translate, case)]
        needs = [(stage, estimate_tokens(t) + translation.translation_cap(t, style)) for stage, t in texts]
        code_tokens = estimate_tokens(whole) * _CODE_GROWTH
        return [*needs, (self.answer, code_tokens + self.answer.config["max_tokens"])]

    def _demos(self, listings: Sequence[str]) -> tuple[list[Any], list[Any]]:
        """The demonstrations for `translate_document`, and those for `translate`."""
        style, by_document = self.options["style"], self.options["by_document"]
        pairs = [translation.translator_demos(listing, style, by_document) for listing in listings]
        return [rules for rules, _ in pairs], [case for _, case in pairs]


def _side_by_side(translate: Callable[[Parts], dspy.Prediction], texts: list[Parts]) -> list[dspy.Prediction]:
    if len(texts) < 2:
        return list(map(translate, texts))
    with ThreadPoolExecutor(_MOST_SECTIONS_AT_ONCE) as threads:
        # Each thread gets the caller's context, which holds DSPy's settings.
        futures = [threads.submit(copy_context().run, translate, text) for text in texts]
    return [future.result() for future in futures]
