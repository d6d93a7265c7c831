"""Turn a policy's decision on one problem into an answer, or into code for a model to answer from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...policies import Decision, Policy, flat_facts
from ..layout import lay_out_code, problem_parts
from ._deciding import CallExtractor, decide_record, extract_facts
from ._evidence import QuotedFact, written_value
from ._writing import Draft

BY_POLICY, BY_MODEL = "policy", "model"


@dataclass(frozen=True)
class Settled:
    """`outputs` become fields of the prediction. With no `answer` among them, a model answers from `code`."""

    code: str
    outputs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class AnswerForm:
    """`normalise` makes an outcome an answer of the task, or None. `unknown` is its label, if it has one."""

    normalise: Callable[[object], Any]
    unknown: Any


def settle(
    draft: Draft,
    problem: Mapping[str, str],
    record: Mapping[str, object] | None,
    form: AnswerForm,
    call: CallExtractor,
) -> Settled:
    """Decide a problem by a draft's policy, or give the code that a model should answer from.

    `problem` has a document, a scenario, a history and a question. A `record` of facts spares the extraction.
    """
    policy, question = draft.policy, problem["question"]
    outputs: dict[str, Any] = {"code": draft.source, "translation_status": draft.status, "facts": []}
    outputs |= {"sources": [], "missing": [], "follow_up": "", "decided_by": BY_MODEL}
    if policy is None:
        reason = f"The document could not be made a sound policy. {draft.faults[0]}"
        return Settled(_as_code(None, problem, []), outputs | {"reason": reason})

    outcome, reply = policy.outcome_for(question), ""
    if record and outcome and (decision := decide_record(policy, record, outcome)):
        known = flat_facts(policy.read_facts(record)).items()
        outputs["facts"] = [QuotedFact(fact=path, value=written_value(v), quotation="") for path, v in known]
    else:
        scenario = "\n".join(filter(None, (problem["scenario"], problem["history"])))
        made = extract_facts(policy, scenario, question, call)
        outcome, reply, outputs["facts"] = made.outcome, made.reply, made.findings.quoted
        if made.status != "ok":
            failure = {"answer": None, "cot": "", "reply": reply, "status": made.status, "decided_by": ""}
            return Settled("", outputs | failure | {"reason": "The facts could not be read from the reply."})
        decision = outcome and policy.decide(made.findings.facts, outcomes=[outcome.name])

    code = _as_code(policy, problem, outputs["facts"])
    if outcome is None or decision is None:
        return Settled(code, outputs | {"reason": "The policy has no outcome for this question."})
    outputs |= _account(decision, outcome.name)
    opened = decision.open.get(outcome.name)
    answer = form.unknown if opened else form.normalise(decision.outcomes[outcome.name])
    if opened and opened.kind != "missing":
        return Settled(code, outputs)
    if answer is None and not opened:
        return Settled(code, outputs | {"reason": f"{outputs['reason']} That is not an answer of this task."})
    steps = [*outputs["sources"], *(f"{fact['fact']} is {fact['value']}." for fact in outputs["facts"])]
    decided = {"answer": answer, "cot": "\n".join([*steps, outputs["reason"]]), "reply": reply}
    return Settled(
        code, outputs | decided | {"status": "open" if answer is None else "ok", "decided_by": BY_POLICY}
    )


def _account(decision: Decision, name: str) -> dict[str, Any]:
    explanation, opened = decision.explanations[name], decision.open.get(name)
    missing = [asked.fact for asked in decision.missing]
    if opened is None:
        conditions = "".join(f" {condition.sentence}." for condition in explanation.conditions)
        reason = f"The policy gives {name} = {written_value(decision.outcomes[name])}.{conditions}"
    elif opened.kind == "missing":
        reason = f"The answer depends on {', '.join(missing)}, which the case does not give."
    else:
        reason = f"The policy leaves this case open at line {opened.line}: {opened.reason}"
    return {
        "sources": [source.text for source in explanation.sources],
        "missing": missing,
        "follow_up": decision.missing[0].question if missing else "",
        "reason": reason,
    }


def _as_code(policy: Policy | None, problem: Mapping[str, str], facts: list[QuotedFact]) -> str:
    """The policy, or else the document as comments, and then the case's sentences over the facts in them."""
    document = "" if policy else problem["document"]
    parts = problem_parts(document, problem["scenario"], problem["history"], problem["question"])
    sentences = [sentence.casefold() for part in parts.values() for sentence in part]
    lines: list[list[str]] = [[] for _ in sentences]
    for fact in facts:
        place = next((n for n, said in enumerate(sentences) if fact["quotation"].casefold()[:30] in said), 0)
        value = {"true": "True", "false": "False", "null": "None"}.get(fact["value"], fact["value"])
        lines[place].append(f"{fact['fact'].replace('.', '_')} = {value}")
    case = lay_out_code(parts, list(map("\n".join, lines)))
    return f"{policy.source.rstrip()}\n\n{case}" if policy else case
