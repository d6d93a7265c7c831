"""Evaluate code written as logic rules, and say what the result rests on."""

import re
from collections.abc import Iterator

from ._finding import Finding, Truth
from ._rule_match import RuleEvidence
from ._rule_program import read_rule_program
from ._rule_proof import RuleGoal, RuleProof, RuleUse, SignedGoal, applicable_uses
from ._rule_syntax import RuleLimitExceeded

_RULE_CODE = re.compile(r"^[^#\"'\n]*=>|^[ \t]*(?:rule_?\d+ ?[(=:]|question ?= ?(?:not )?\w+\()", re.M | re.I)
_POLICY_BRANCH = re.compile(r"^[ \t]*if\b.*:", re.M)


def is_rule_code(code: str) -> bool:
    return bool(_RULE_CODE.search(code)) and ("=>" in code or not _POLICY_BRANCH.search(code))


def evaluate_rules(code: str) -> Finding:
    try:
        program = read_rule_program(code)
        if program.question is None:
            return Finding(reason="The code has no readable question.")
        if program.unreadable:
            return Finding(reason=f"A line cannot be read: {program.unreadable[0][:80]}")
        return _explain_proof(RuleProof(program, program.question))
    except RuleLimitExceeded as limit:
        return Finding(reason=str(limit))


def _explain_proof(proof: RuleProof) -> Finding:
    asked = proof.root.statement.positive
    answers: dict[Truth, SignedGoal] = {"true": (proof.root, asked), "false": (proof.root, not asked)}
    possible: set[Truth] = {answer for answer, goal in answers.items() if goal in proof.possible}
    proved = [answer for answer, goal in answers.items() if goal in proof.sure]
    if len(proved) == 2:
        return Finding(reason="The facts contradict each other.")
    if proved:
        sources = _distinct_texts(_proof_sources(proof, [answers[proved[0]]], strict=True))
        return Finding(frozenset(proved), sources, reason=f"The facts and rules make it {proved[0]}.")
    gaps = list(_proof_gaps(proof))
    missing = _distinct_texts(goal.statement.spell(goal.terms) for goal, _ in gaps if goal)
    leads = [answers[answer] for answer in sorted(possible)]
    tried = (use.rule.conclusion.sentence for _, use in gaps if use)
    sources = _distinct_texts(_proof_sources(proof, leads, strict=False) if leads else tried)
    if possible:
        reason = "It depends on wording that the check cannot judge."
    elif applicable_uses(proof.root, asked, proof.sure, strict=True):
        reason = "Rules conflict, and none is preferred."
    else:
        reason = "No chain of rules leads from the facts to an answer."
    return Finding(frozenset({*possible, "unknown"}), sources, missing, reason)


def _distinct_texts(texts: Iterator[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _proof_sources(proof: RuleProof, start: list[SignedGoal], strict: bool) -> Iterator[str]:
    """The sentences of the facts, rules and preferences that lead to these goals."""
    held = proof.sure if strict else proof.possible
    queue = list(start)
    for goal, sign in queue:
        justification = held[goal, sign]
        if isinstance(justification, RuleEvidence):
            yield from (fact.sentence for fact in justification.facts)
            continue
        yield justification.rule.conclusion.sentence
        queue += [need for need in justification.needs if need not in queue]
        for objection in applicable_uses(goal, not sign, proof.possible, strict=False):
            for use in applicable_uses(goal, sign, held, strict):
                if preference := proof.program.preferences.get((use.rule.name, objection.rule.name)):
                    yield from (use.rule.conclusion.sentence, preference)


def _proof_gaps(proof: RuleProof) -> Iterator[tuple[RuleGoal | None, RuleUse | None]]:
    """The rules on the way to the question, and their conditions that nothing settles."""
    queue: list[tuple[RuleGoal, bool | None]] = [(proof.root, None)]
    for goal, sign in queue:
        nearest: dict[object, RuleUse] = {}
        for use in sorted(goal.uses, key=lambda use: sum(need not in proof.sure for need in use.needs)):
            if sign in (None, use.rule.conclusion.positive):
                nearest.setdefault(use.rule, use)
        if not nearest:
            yield goal, None
        for use in nearest.values():
            yield None, use
            if not any((needed, not wanted) in proof.sure for needed, wanted in use.needs):
                queue += [need for need in use.needs if need not in proof.sure and need not in queue]
