"""Turn a policy's decision on one problem into an answer, or into code for a model to answer from."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..policies import Decision, FactError
from ..policies.facts import flat_facts
from ..support import InputError
from ..tasks import Task
from ..tasks.listing import PART_HEADINGS
from .reading import CaseReading, Text, quoted, read_case
from .writing import Draft, parsed_policy

_LEAST_SHARE_QUOTED = 0.5


def read_problem(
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


def settle(draft: Draft, reading: CaseReading, task: Task) -> dict[str, Any]:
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


def as_code(draft: Draft, reading: CaseReading, document: str, scenario: str, question: str) -> str:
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
