"""The policy program: translate a document once, extract each case's facts, and evaluate."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import dspy

from ...models import estimate_tokens
from ...policies import Policy
from ...signatures import EXTRACTION_FORMAT, Answer, Extract, PlainAdapter
from ...support import InputError
from ...tasks import Problem, Task, TaskData, fingerprint, sample_problems
from ..program import Program
from ..stage import Stage
from ._answering import AnswerForm, settle
from ._brief import ANY_DOCUMENT, brief_for
from ._deciding import CallExtractor, extract_facts
from ._extractor_demos import extractor_demos
from ._form import Schema
from ._pinned import pinned_for, read_pinned
from ._samples import describe_records, describe_scenarios
from ._writer import draft_with, writing_stage
from ._writing import Draft

_MOST_QUESTIONS, _RECORDS_KEPT, _SCENARIOS_DRAWN = 12, 20, 12
_FORM_AND_REPLY_TOKENS = 768


class PolicyProgram(Program):
    """`Translate(document -> policy)` once for each document, `Extract(scenario -> facts)`, then evaluation.

    A fact counts only with a quotation that the scenario holds. If facts are missing, the answer is the
    task's label for unknown, or else None with the status "open". Where the policy itself leaves a case open,
    or the document will not formalize, `Answer(code -> cot, answer)` answers instead.

    Predictions also hold the policy as `code`; the `facts` with their quotations; the `sources`, sentences
    that the answer rests on; the `missing` facts and the `follow_up` question; `decided_by`, which is
    "policy" or "model"; and the `reason`.

    Args:
        task: What the answers look like.
        policy: A reviewed `Policy` or file to use instead of a translation, or a folder of them.
        questions: What will be asked, so that the translator writes an outcome for each.
        notes: What the translator should know that the document does not say.
        reasoning: Whether the model reasons, when it has to answer.
        max_tokens: The cap on such an answer, and the least cap on other replies.

    Example:
        >>> program = PolicyProgram(questions=["Do I swim free?"])
        >>> made = program(document="Over-60s swim free.", question="Do I swim free?")
        >>> made.answer, made.follow_up
        ('unknown', 'How old are you?')
    """

    name = "policy"
    translate: Stage
    extract: Stage

    def __init__(
        self,
        task: Task | None = None,
        *,
        policy: Policy | str | Path | None = None,
        questions: Sequence[str] = (),
        notes: Sequence[str] = (),
        reasoning: bool = True,
        max_tokens: int | None = None,
    ) -> None:
        super().__init__(
            task,
            reasoning=reasoning,
            max_tokens=max_tokens,
            pinned={} if policy is None else read_pinned(policy),
            questions={ANY_DOCUMENT: list(questions)},
            notes=list(notes),
            records=[],
        )
        adapter = PlainAdapter(self.task, reply_format=EXTRACTION_FORMAT)
        self.extract = Stage(Extract, adapter, extractor_demos())
        if policy is None:
            self.translate = writing_stage()
        self.answer = self.answering_stage(Answer)

    @classmethod
    def from_options(cls, task: Task, options: Mapping[str, Any]) -> Self:
        program = cls(task, reasoning=options["reasoning"], max_tokens=options["max_tokens"])
        program.options |= options
        if options["pinned"]:
            del program.translate
        return program

    @classmethod
    def for_data(cls, data: TaskData, *, style: str = "aligned", **options: Any) -> Self:
        """The translator is told each document's questions, and what cases look like. It sees no answer."""
        program = cls(data.task, **options)
        problems = [problem for part in data.parts.values() for problem in part]
        program.expect(problems)
        if not program.options["pinned"]:
            examples = data.parts.get("train") or problems
            records = [problem.facts for problem in examples if problem.facts]
            drawn = sample_problems(examples, min(_SCENARIOS_DRAWN, len(examples)))
            has_unknown = data.task.normalise(data.task.truth.get("unknown")) is not None
            prose = describe_scenarios(
                [f"{problem.scenario} {problem.history}".strip() for problem in drawn],
                are_complete=not has_unknown and len({problem.document for problem in problems}) == 1,
            )
            program.options["notes"].insert(0, describe_records(records) or prose)
            program.options["records"] = json.loads(json.dumps(records[:_RECORDS_KEPT], default=str))
        return program

    def expect(self, problems: Sequence[Problem]) -> None:
        """Note the questions that will be asked about documents that are new to the program."""
        asked: dict[str, set[str]] = {}
        for problem in problems:
            asked.setdefault(problem.document, set()).add(problem.question)
        for document, questions in asked.items():
            if self.options["pinned"]:
                # A document with no policy is refused before any call.
                self.draft_for(document, min(questions))
            elif len(questions) <= _MOST_QUESTIONS and not self.options["questions"][ANY_DOCUMENT]:
                self.options["questions"].setdefault(fingerprint(document), sorted(questions))

    def pin(self, policy: Policy | str | Path) -> None:
        """Use a reviewed policy, or a folder of them, from now on."""
        self.options |= {
            "questions": {ANY_DOCUMENT: []},
            "notes": [],
            "records": [],
            "pinned": read_pinned(policy),
        }
        vars(self).pop("translate", None)

    def draft_for(self, document: str, question: str = "") -> Draft:
        """The document's `policy` and its `source`: pinned, or translated once and then cached."""
        if pinned := self.options["pinned"]:
            policy = pinned_for(pinned, document, question)
            return Draft(policy.source, policy, ())
        brief = brief_for(document, self.options, self.task)
        return draft_with(self.translate, document, brief, self.options["max_tokens"])

    def read_facts(self, policy: Policy, scenario: str) -> dspy.Prediction:
        """The `facts` that `scenario` states, for `policy.decide`; their `quotations`; and a `status`."""
        made = extract_facts(policy, scenario, "", self._extractor({}))
        return dspy.Prediction(facts=made.findings.facts, quotations=made.findings.quoted, status=made.status)

    def forward(
        self,
        *,
        document: str = "",
        question: str,
        scenario: str = "",
        history: str = "",
        facts: Mapping[str, Any] | None = None,
        **further: Any,
    ) -> dspy.Prediction:
        """`facts` is a record of the case. If it has the policy's fields, no model reads the scenario."""
        problem = {"document": document, "question": question, "scenario": scenario, "history": history}
        unknown = self.task.normalise(self.task.truth.get("unknown"))
        form = AnswerForm(self.task.normalise, unknown)
        made = settle(self.draft_for(document, question), problem, facts, form, self._extractor(further))
        if "answer" in made.outputs:
            return dspy.Prediction(**made.outputs)
        return dspy.Prediction(**made.outputs | dict(self.answer(code=made.code, **problem, **further)))

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        """Only extraction must fit, since a long document is translated in parts."""
        return [
            (self.extract, 2 * estimate_tokens(problem.scenario, problem.history) + _FORM_AND_REPLY_TOKENS)
        ]

    def _extractor(self, further: Mapping[str, Any]) -> CallExtractor:
        def call(request: str, cap: int, schema: Schema) -> tuple[str, str]:
            config = {"max_tokens": max(cap, self.options["max_tokens"] or 0), "response_format": schema}
            result = self.extract(scenario=request, config=config, **further)
            return result.facts, result.status

        return call


def expect_problems(module: dspy.Module, problems: Sequence[Problem]) -> None:
    """Tell each policy program in `module` which questions are coming."""
    for program in _policy_programs(module):
        program.expect(problems)


def pin_policy(modules: Iterable[dspy.Module], policy: str | Path) -> None:
    programs = [program for module in modules for program in _policy_programs(module)]
    if not programs:
        raise InputError(
            "Only the policy program takes a policy. Choose that program, or leave out --policy."
        )
    for program in programs:
        program.pin(policy)


def _policy_programs(module: dspy.Module) -> list[Any]:
    return [program for _, program in module.named_sub_modules(PolicyProgram)]
