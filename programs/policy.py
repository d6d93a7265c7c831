"""The policy program: translate a document once, translate each case to its facts, and evaluate."""

import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import dspy

from ..models import estimate_tokens
from ..policies import Policy, load_policy
from ..policies.source import FACTS_FILE
from ..signatures import Answer, PlainAdapter
from ..signatures.policy import EXTRACTION_FORMAT, POLICY_FORMAT, Extract, WritePolicy
from ..support import InputError
from ..tasks import Problem, Task, TaskData, sample_problems
from ..tasks.task import fingerprint
from ..translator.answering import as_code, pinned_draft, read_problem, settle
from ..translator.brief import ANY_DOCUMENT, brief_from_options, brief_from_rows
from ..translator.reading import read_case
from ..translator.writing import Draft, Translator
from .modules import instances_in
from .program import Program
from .stage import Stage

_MOST_QUESTIONS, _RECORDS_KEPT, _SCENARIOS_DRAWN = 12, 20, 12
_FORM_AND_REPLY_TOKENS = 768


class PolicyProgram(Program):
    """`Translate(document -> policy)` once for each document, `Extract(scenario -> facts)`, then evaluation.

    A fact counts only with a quotation that the scenario holds. If facts are missing, the answer is the
    task's label for unknown. A task with no such label takes the policy's presumptions, and after those
    gives None with the status "open". Where the policy itself leaves a case open, or the document will not
    formalize, `Answer(code -> cot, answer)` answers instead.

    Predictions also hold the policy as `code`; the `facts` with their quotations, and the readings that were
    `refused`; the `sources`, sentences that the answer rests on; the `presumed` and `missing` facts, and the
    `follow_up` question; `decided_by`, which is "policy", "model" or None; and the `reason`.

    Args:
        task: What the answers look like.
        policy: A reviewed `Policy`, file or book to use instead of a translation, or a folder of policies.
        questions: What will be asked, so that the translator writes an outcome for each.
        notes: What the translator should know that the document does not say.
        reasoning: Whether the model reasons, when it has to answer.
        max_tokens: The cap on such an answer, and the least cap on other replies.

    Example:
        >>> program = PolicyProgram(policy="examples/example-task/van.policy")
        >>> made = program(facts={"licence_years": 3}, question="Can I hire a van?")
        >>> made.answer, made.follow_up
        ('unknown', 'How old are you?')
    """

    name = "policy"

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
        super().__init__(task, reasoning=reasoning, max_tokens=max_tokens, pinned={}, cases="", records=[])
        self.options |= {"questions": {ANY_DOCUMENT: list(questions)}, "notes": list(notes)}
        self.translate = writing_stage(max_tokens=max_tokens)
        adapter = PlainAdapter(self.task, reply_format=EXTRACTION_FORMAT, sections=True)
        self.extract = Stage(Extract, adapter, _demonstrations("cases"), max_tokens=max_tokens)
        self.answer = self.answering_stage(Answer)
        if policy is not None:
            self.pin(policy)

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
        problem = self.problem(document, scenario, history, question, further)
        case = "\n".join(filter(None, (scenario, history)))

        draft = self.draft_for(document, question)
        reading = read_problem(draft, case, question, facts, partial(self.extract, **further))
        outputs = settle(draft, reading, self.task)
        if "answer" not in outputs:
            outputs |= self.answer(code=as_code(draft, reading, document, case, question), **problem)
        return dspy.Prediction(**outputs)

    def draft_for(self, document: str, question: str = "") -> Draft:
        """The document's `policy` and its `source`: pinned, or translated once and then cached."""
        if self.options["pinned"]:
            return pinned_draft(self.options["pinned"], document, question)
        brief = brief_from_options(document, self.options, self.task)
        return Translator(self.translate, brief).write(document)

    def read_facts(self, policy: Policy, scenario: str) -> dspy.Prediction:
        """The `facts` that `scenario` states, their `quotations`, what was `refused`, and a `status`."""
        return dspy.Prediction(**vars(read_case(policy, scenario, "", self.extract)))

    @classmethod
    def for_data(cls, data: TaskData, *, style: str = "aligned", **options: Any) -> Self:
        """The translator is told each document's questions, and what cases look like. It sees no answer."""
        program = cls(data.task, **options)
        problems = [problem for part in data.parts.values() for problem in part]
        program.expect(problems)
        if not program.options["pinned"]:
            examples = data.parts.get("train") or problems
            drawn = sample_problems(examples, min(_SCENARIOS_DRAWN, len(examples)))
            prose = [{"scenario": f"{problem.scenario} {problem.history}"} for problem in drawn]
            records = [problem.facts for problem in examples if problem.facts]
            has_unknown = data.task.normalise(data.task.truth.get("unknown")) is not None
            program.options["cases"] = brief_from_rows(records or prose, presume=not has_unknown).cases
            program.options["records"] = json.loads(json.dumps(records[:_RECORDS_KEPT], default=str))
        return program

    @classmethod
    def from_options(cls, task: Task, options: Mapping[str, Any]) -> Self:
        program = cls(task, reasoning=options["reasoning"], max_tokens=options["max_tokens"])
        program.options |= options
        if program.options["pinned"]:
            del program.translate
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
        self.options |= {"questions": {ANY_DOCUMENT: []}, "cases": "", "notes": [], "records": []}
        self.options["pinned"] = read_pinned(policy)
        vars(self).pop("translate", None)

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        """Only extraction must fit, since a long document is translated in parts."""
        case_tokens = estimate_tokens(problem.scenario, problem.history)
        return [(self.extract, 2 * case_tokens + _FORM_AND_REPLY_TOKENS)]


def writing_stage(**config: Any) -> Stage:
    adapter = PlainAdapter(reply_format=POLICY_FORMAT, sections=True)
    return Stage(WritePolicy, adapter, _demonstrations("documents"), translates=True, **config)


def _demonstrations(kind: str) -> list[dict[str, Any]]:
    """Those that a stage starts with. Compiling adds others after them."""
    file = files("code_prompting.translator") / "data" / "demonstrations.toml"
    return tomllib.loads(file.read_text("utf-8"))[kind]


def read_pinned(given: Policy | str | Path) -> dict[str, str]:
    """The source of a policy or a book, or of each policy in another folder, by its name."""
    if isinstance(given, Policy):
        return {Path(given.name).name: given.source}
    path = Path(given).expanduser()
    is_one = not path.is_dir() or (path / FACTS_FILE).exists()
    paths = [path] if is_one else sorted(f for f in path.iterdir() if f.suffix.lower() == ".policy")
    if not paths:
        raise InputError(f"{given} holds no .policy file. Name a policy, or a folder of them.")
    return {file.name: load_policy(file).source for file in paths}


def expect_problems(module: dspy.Module, problems: Sequence[Problem]) -> None:
    """Tell each policy program in `module` which questions are coming."""
    for program in instances_in(module, PolicyProgram):
        program.expect(problems)


def pin_policy(modules: Iterable[dspy.Module], policy: str | Path) -> None:
    programs = [program for module in modules for program in instances_in(module, PolicyProgram)]
    if not programs:
        raise InputError("Only the policy program takes a policy. Choose it, or leave out --policy.")
    for program in programs:
        program.pin(policy)
