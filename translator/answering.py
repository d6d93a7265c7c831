"""Turn a policy's decision on one problem into an answer, or into code for a model to answer from."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

from ..policies import Decision, FactError, Policy, flat_facts
from ..support import InputError
from ..tasks.listing import PART_HEADINGS
from .quotations import Text
from .reading import QuotedFact, Reading, read_case, written_value
from .writing import Call, Draft, parsed_policy

# What gave an answer: the policy, even if it says "unknown", or the model that answers where it cannot.
DecidedBy = Literal["policy", "model"]

_LEAST_SHARE_QUOTED = 0.5


def read_problem(
    policy: Policy | None, scenario: str, question: str, record: Mapping[str, Any] | None, call: Call
) -> Reading:
    """The facts in a problem's `record` if that has the policy's fields, or else as a model reads them."""
    if policy is None:
        return Reading()
    if record and (outcome := policy.outcome_for(question)):
        with suppress(FactError):
            facts = policy.read_facts(record)
            filled = {name.partition(".")[0] for name, value in record.items() if value != ""}
            decision = policy.decide(facts, outcomes=[outcome.name], explain=False, presume=False)
            # Fields under other names may hold the facts that are lacking.
            if not decision.missing or len(facts) >= len(filled):
                known = flat_facts(facts).items()
                listed = [QuotedFact(fact=path, value=written_value(v), quotation="") for path, v in known]
                return Reading(facts, listed, outcome=outcome)
    return read_case(policy, scenario, question, call)


def settle(
    draft: Draft, reading: Reading, normalise: Callable[[object], Any], unknown: object
) -> dict[str, Any]:
    """The fields of a prediction. If they hold no `answer`, a model is to give it, and `reason` says why.

    `normalise` makes an outcome an answer of the task, or None. If that makes an answer of the label
    `unknown`, nothing is presumed.
    """
    policy, outcome, unknown = draft.policy, reading.outcome, normalise(unknown)
    outputs: dict[str, Any] = {
        "code": draft.source,
        "translation_status": draft.status,
        "decided_by": "model",
    }
    outputs |= {"facts": reading.quotations, "refused": reading.refused, "sources": [], "missing": []}
    outputs |= {"presumed": [], "follow_up": ""}
    if policy is None:
        return outputs | {"reason": f"The document could not be made a sound policy. {draft.faults[0]}"}
    if reading.status != "ok":
        outputs |= {"answer": None, "cot": "", "reply": reading.reply, "status": reading.status}
        return outputs | {"decided_by": None, "reason": "The facts could not be read from the reply."}
    if outcome is None:
        return outputs | {"reason": "The policy has no outcome for this question."}
    try:
        decision = policy.decide(reading.facts, outcomes=[outcome.name], presume=unknown is None)
    except FactError as error:
        return outputs | {"reason": f"The policy refuses these facts. {error}"}

    outputs |= _account(decision, outcome.name)
    opened = decision.open.get(outcome.name)
    answer = unknown if opened else normalise(decision.outcomes[outcome.name])
    if opened and opened.kind != "missing":
        return outputs
    if answer is None and not opened:
        return outputs | {"reason": f"{outputs['reason']} That is not an answer of this task."}
    stated = [f"{fact['fact']} is {fact['value']}." for fact in reading.quotations]
    cot = "\n".join([*outputs["sources"], *stated, *reading.refused, outputs["reason"]])
    status = "open" if answer is None else "ok"
    return outputs | {
        "answer": answer,
        "cot": cot,
        "reply": reading.reply,
        "status": status,
        "decided_by": "policy",
    }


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
        "presumed": list(decision.presumed),
        "follow_up": decision.missing[0].question if missing else "",
        "reason": reason,
    }


def as_code(draft: Draft, reading: Reading, document: str, scenario: str, question: str) -> str:
    """What a model answers from: the policy, or else the document as comments, and then the case."""

    def commented(heading: str, text: str) -> str:
        lines = [f"# {line.strip()}" for line in text.splitlines() if line.strip()]
        return "\n".join([f"# {PART_HEADINGS[heading]}", *lines]) if lines else ""

    in_python = {"true": "True", "false": "False", "null": "None"}
    facts = [f"{fact['fact']} = {in_python.get(fact['value'], fact['value'])}" for fact in reading.quotations]
    rules = draft.source if draft.policy else commented("document", document)
    return "\n".join(
        filter(None, [rules, commented("scenario", scenario), *facts, commented("question", question)])
    )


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
