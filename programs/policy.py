"""The policy program: translate a document once, translate each case to its facts, and evaluate."""

import json
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import dspy

from ..models import estimate_tokens
from ..policies import Decision, FactError, Policy, load_policy
from ..policies.facts import flat_facts
from ..policies.source import FACTS_FILE
from ..signatures import Answer, PlainAdapter
from ..signatures.policy import EXTRACTION_FORMAT, POLICY_FORMAT, Extract, WritePolicy
from ..support import InputError
from ..tasks import Problem, Task, TaskData, sample_problems
from ..tasks.listing import PART_HEADINGS
from ..tasks.task import fingerprint
from ..translator.reading import CaseReading, Text, quoted, read_case
from ..translator.writing import Brief, Draft, Translator, brief_from_rows, parsed_policy
from .modules import instances_in
from .program import Program
from .stage import Stage

_MOST_QUESTIONS, _RECORDS_KEPT, _SCENARIOS_DRAWN = 12, 20, 12
_FORM_AND_REPLY_TOKENS = 768
_LEAST_SHARE_QUOTED = 0.5
ANY_DOCUMENT = ""  # The key of the questions that are asked about every document.
_OUTCOME_TYPES = {"number": "a number", "date": "a date", "span": "a bool, or words of the document"}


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
        reading = _read_problem(draft, case, question, facts, partial(self.extract, **further))
        outputs = _settle(draft, reading, self.task)
        if "answer" not in outputs:
            outputs |= self.answer(code=_as_code(draft, reading, document, case, question), **problem)
        return dspy.Prediction(**outputs)

    def draft_for(self, document: str, question: str = "") -> Draft:
        """The document's `policy` and its `source`: pinned, or translated once and then cached."""
        if self.options["pinned"]:
            return pinned_draft(self.options["pinned"], document, question)
        known = self.options["questions"]
        questions = known.get(fingerprint(document)) or known[ANY_DOCUMENT]
        notes = [_outcome_type(self.task) if questions else "", *self.options["notes"]]
        brief = Brief(questions, self.options["cases"], list(filter(None, notes)), self.options["records"])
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


def _read_problem(
    draft: Draft, case: str, question: str, record: Mapping[str, Any] | None, extract: Callable[..., Any]
) -> CaseReading:
    """The facts in a problem's `record` if that has the policy's fields, or else as a model reads them."""
    if not (policy := draft.policy):
        return CaseReading()
    if record and (outcome := policy.outcome_for(question)):
        with suppress(FactError):
            facts = policy.read_facts(record)
            filled = {name.partition(".")[0] for name, value in record.items() if value != ""}
            decision = policy.decide(facts, outcomes=[outcome.name], explain=False, presume=False)
            # Fields under other names may hold the facts that are lacking.
            if not decision.missing or len(facts) >= len(filled):
                listed = [quoted(path, value) for path, value in flat_facts(facts).items()]
                return CaseReading(facts, listed, outcome=outcome)
    return read_case(policy, case, question, extract)


def _settle(draft: Draft, reading: CaseReading, task: Task) -> dict[str, Any]:
    """The fields of a prediction. If they hold no `answer`, a model is to give it, and `reason` says why."""
    outputs: dict[str, Any] = {"code": draft.source, "translation_status": draft.status}
    outputs |= {"facts": reading.quotations, "refused": reading.refused, "reply": reading.reply}
    outputs |= {"sources": [], "missing": [], "presumed": [], "follow_up": "", "decided_by": "model"}
    if draft.policy is None:
        return outputs | {"reason": f"The document could not be made a sound policy. {draft.faults[0]}"}
    if reading.status != "ok":
        outputs |= {"answer": None, "cot": "", "status": reading.status, "decided_by": None}
        return outputs | {"reason": "The facts could not be read from the reply."}
    if reading.outcome is None:
        return outputs | {"reason": "The policy has no outcome for this question."}

    name, unknown = reading.outcome.name, task.normalise(task.truth.get("unknown"))
    try:
        decision = draft.policy.decide(reading.facts, outcomes=[name], presume=unknown is None)
    except FactError as error:
        return outputs | {"reason": f"The policy refuses these facts. {error}"}
    outputs |= _account(decision, name)
    answer = unknown if decision.open else task.normalise(decision.outcomes[name])
    if answer is None and not decision.open:
        return outputs | {"reason": f"{outputs['reason']} That is not an answer of this task."}
    if decision.status in ("undecided", "error"):
        return outputs
    stated = [f"{fact['fact']} is {fact['value']}." for fact in reading.quotations]
    outputs["cot"] = "\n".join([*outputs["sources"], *stated, *reading.refused, outputs["reason"]])
    return outputs | {"answer": answer, "status": "open" if answer is None else "ok", "decided_by": "policy"}


def _account(decision: Decision, name: str) -> dict[str, Any]:
    explanation = decision.explanations[name]
    found = "".join(f" {condition.sentence}" for condition in explanation.conditions)
    given = f"The policy gives {name} = {quoted(name, decision.outcomes[name])['value']}.{found}"
    return {
        "sources": [source.text for source in explanation.sources],
        "missing": [asked.fact for asked in decision.missing],
        "presumed": list(decision.presumed),
        "follow_up": decision.missing[0].question if decision.missing else "",
        "reason": f"The policy leaves this case open. {decision.note}" if decision.open else given,
    }


def _as_code(draft: Draft, reading: CaseReading, document: str, scenario: str, question: str) -> str:
    """What a model answers from: the policy, or else the document as comments, and then the case."""

    def commented(heading: str, text: str) -> str:
        lines = [f"# {line.strip()}" for line in text.splitlines() if line.strip()]
        return "\n".join([f"# {PART_HEADINGS[heading]}", *lines]) if lines else ""

    in_python = {"true": "True", "false": "False", "null": "None"}
    facts = [f"{fact['fact']} = {in_python.get(fact['value'], fact['value'])}" for fact in reading.quotations]
    rules = draft.source if draft.policy else commented("document", document)
    case = [commented("scenario", scenario), *facts, commented("question", question)]
    return "\n".join(filter(None, [rules, *case]))


def pinned_draft(pinned: Mapping[str, str], document: str, question: str) -> Draft:
    """The only policy, or else the one that quotes `document`, or else the only one that asks `question`."""
    names = list(pinned)
    if len(names) > 1:
        shares = {name: _share_quoted(source, document) for name, source in pinned.items()}
        most = max(share or 0 for share in shares.values())
        wanted = most if most >= _LEAST_SHARE_QUOTED else None
        names = [name for name, share in shares.items() if share == wanted]
        if len(names) > 1 or wanted is None:
            names = [name for name in names if parsed_policy(pinned[name]).outcome_for(question)]
    if len(names) == 1:
        return Draft(pinned[names[0]], parsed_policy(pinned[names[0]]))
    opening = " ".join(document.split())[:60]
    which = f"Several policies ({', '.join(names)}) could be" if names else "No pinned policy is"
    raise InputError(
        f'{which} for the document that begins "{opening}". A policy is matched by the sentences that its '
        "comments quote. Give each document one policy that quotes it."
    )


@lru_cache(4096)
def _share_quoted(source: str, document: str) -> float | None:
    """How much of what the policy quotes is in the document, or None if it quotes nothing."""
    text = Text(document)
    quotes = [comment.text for comment in parsed_policy(source).comments if comment.kind == "quote"]
    return sum(map(len, filter(text.find, quotes))) / sum(map(len, quotes)) if quotes else None


def _outcome_type(task: Task) -> str:
    if task.answers != "label":
        unit = f", in {task.unit}" if task.unit else ""
        return f"Each outcome gives {_OUTCOME_TYPES[task.answers]}{unit}."
    if set(task.labels) <= set(task.truth.values()):
        return "Each outcome gives a bool: True for yes."
    labels = [label for label in task.labels if label != task.truth.get("unknown")]
    return f"Each outcome gives one of {json.dumps(labels, ensure_ascii=False)}."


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
