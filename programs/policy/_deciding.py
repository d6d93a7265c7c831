"""The steps from a scenario to a policy's decision, around the call that extracts its facts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...policies import Decision, FactError, Outcome, Policy
from ._evidence import Findings, parse_form, read_findings
from ._form import OUTCOME_KEY, Schema, blanks_of, form_request, form_schema

# Given a request, a cap on the reply's tokens and its schema, returns the reply and its status.
CallExtractor = Callable[[str, int, Schema], tuple[str, str]]

_SPARE_REPLY_TOKENS, _TOKENS_A_BLANK, _TOKENS_A_BYTE, _MOST_REPLY_TOKENS = 64, 48, 2, 4096


@dataclass(frozen=True)
class Extraction:
    """What a scenario says. `outcome` is the one that the question asks for, if the policy has it."""

    findings: Findings
    outcome: Outcome | None
    reply: str = ""
    status: str = "ok"


def extract_facts(policy: Policy, scenario: str, question: str, call: CallExtractor) -> Extraction:
    """Have a model read a scenario's facts, and choose the outcome that `question` asks for, if any."""
    outcome, blanks = policy.outcome_for(question), list(blanks_of(policy.facts))
    choices: Sequence[Outcome] = policy.outcomes if question and not outcome else ()
    if not (choices or (blanks and scenario.strip())):
        return Extraction(Findings(), outcome)
    said = f"{scenario}\nQuestion: {question}" if choices else scenario
    request = form_request(blanks, choices, said)
    cap = _SPARE_REPLY_TOKENS + _TOKENS_A_BLANK * len(blanks) + _TOKENS_A_BYTE * len(said.encode())
    reply, status = call(request, min(cap, _MOST_REPLY_TOKENS), form_schema(blanks, choices))
    form = parse_form(reply) if status == "ok" else None
    if form is None:
        return Extraction(Findings(), outcome, reply, "unreadable" if status == "ok" else status)
    if choices:
        chosen = form.get(OUTCOME_KEY) or (choices[0].name if len(choices) == 1 else None)
        outcome = next((choice for choice in choices if choice.name == chosen), None)
    low, high = (read_findings(form, blanks, said, end) for end in (min, max))
    # A month is 28 to 31 days. Such an amount counts only where both of its ends give the same outcomes.
    if low.facts != high.facts and policy.outcomes_for(low.facts) != policy.outcomes_for(high.facts):
        low = read_findings(form, blanks, said, lambda _: None)
    return Extraction(low, outcome, reply)


def decide_record(policy: Policy, record: Mapping[str, object], outcome: Outcome) -> Decision | None:
    """Decide from a record, or give None if a model should read it, as when it uses other names."""
    try:
        decision = policy.decide(record, outcomes=[outcome.name])
    except FactError:
        return None
    return None if decision.missing and len(policy.read_facts(record)) < _filled(record) else decision


def _filled(record: Mapping[str, object]) -> int:
    return len({name.partition(".")[0] for name, value in record.items() if value != ""})
