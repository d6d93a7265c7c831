"""Evaluate code written as logic rules, and say what the result rests on."""

import re
from collections.abc import Iterable, Iterator

from .._finding import Finding, Truth
from ._match import RuleEvidence
from ._program import UNNAMED_PARTY, read_rule_program
from ._proof import RuleGoal, RuleProof, RuleUse, SignedGoal, applicable_uses
from ._syntax import RuleLimitExceeded
from ._words import party_name


def evaluate_rules(code: str, claimed: Truth | None) -> Finding:
    """What the facts and rules allow. Where they rule out the `claimed` answer, the finding says why."""
    try:
        program = read_rule_program(code)
        if program.question is None:
            return Finding(reason="The code has no readable question.")
        if program.question.clause is None and program.question.sentence.endswith("?"):
            return Finding(reason="The question's code has nothing in common with its sentence.")
        if program.unreadable:
            return Finding(reason=f"A line cannot be read: {program.unreadable[0][:80]}")
        return _explain_proof(RuleProof(program, program.question), claimed, code)
    except RuleLimitExceeded as limit:
        return Finding(reason=str(limit))


def _explain_proof(proof: RuleProof, claimed: Truth | None, code: str) -> Finding:
    asked = proof.root.statement.positive
    signs: dict[Truth, bool] = {"true": asked, "false": not asked}
    proved: list[Truth] = [answer for answer, sign in signs.items() if (proof.root, sign) in proof.sure]
    if len(proved) == 2:
        return Finding(reason="The facts contradict each other.")
    if proved:
        sources = _distinct_texts(_proof_sources(proof, [(proof.root, signs[proved[0]])], strict=True))
        return Finding(frozenset(proved), sources, reason=f"The facts and rules make it {proved[0]}.")
    possible: list[Truth] = [answer for answer, sign in signs.items() if (proof.root, sign) in proof.possible]
    gaps = list(_proof_gaps(proof))
    missing = _distinct_texts(_spell_goal(goal, proof, code) for goal, _ in gaps if goal)
    leads = [(proof.root, signs[answer]) for answer in possible]
    sources = list(_proof_sources(proof, leads, strict=False))
    # The rules that were tried and failed are the grounds for withdrawing an answer.
    tried = [use.rule.conclusion.sentence for _, use in gaps if use]
    if possible and claimed in (*possible, "unknown", None):
        reason = "It depends on wording that the check cannot judge."
    elif not possible and applicable_uses(proof.root, asked, proof.sure, strict=True):
        reason, sources = "Rules conflict, and none is preferred.", tried
    elif possible:
        reason = f"No reading of the rules makes it {claimed}, and nothing proves it {possible[0]}."
        sources = tried + sources
    else:
        reason, sources = "No chain of rules leads from the facts to an answer.", tried
    return Finding(frozenset({*possible, "unknown"}), _distinct_texts(sources), missing, reason)


def _spell_goal(goal: RuleGoal, proof: RuleProof, code: str) -> str:
    """Write a missing fact in its sentence's words, or else as code, with its variables filled in."""
    statement = goal.statement
    parties = {
        term[1:]: party for term, party in zip(statement.terms, goal.terms, strict=True) if term[0] == "?"
    }
    clause = statement.clause
    plain = len(goal.terms) == 1 or (clause and statement.terms[1:] == (clause.target,))
    if clause is None or not plain or goal is proof.root:
        return re.sub(r"\w+", lambda name: parties.get(party_name(name[0]), name[0]), str(statement.atom))
    mention = re.search(rf"^[ \t]*#.*?\b((?:the )?{re.escape(goal.terms[0])})\b", code, re.I | re.M)
    subject = (
        re.sub("^The ", "the ", mention[1]) if mention and goal.terms[0] != UNNAMED_PARTY else goal.terms[0]
    )
    capitals = {word.lower(): word for word in re.findall(r"(?<=[a-z] )[A-Z]\w*", statement.sentence)}
    return " ".join([subject, *(capitals.get(word, word) for word in clause.words if word != "also")])


def _distinct_texts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _proof_sources(proof: RuleProof, start: list[SignedGoal], strict: bool) -> Iterator[str]:
    """The sentences of the facts, rules and preferences that lead to these goals."""
    held = proof.sure if strict else proof.possible
    queue, seen = list(start), set(start)
    for goal, sign in queue:
        justification = held[goal, sign]
        if isinstance(justification, RuleEvidence):
            # A rule that applies explains more than a fact that only might say the same.
            backing = [] if justification.sure else applicable_uses(goal, sign, held, strict)
            if not backing:
                yield from (fact.sentence for fact in justification.facts)
                continue
            justification = backing[0]
        yield justification.rule.conclusion.sentence
        queue += [need for need in justification.needs if need not in seen]
        seen.update(justification.needs)
        for objection in applicable_uses(goal, not sign, proof.possible, strict=False):
            for use in applicable_uses(goal, sign, held, strict):
                if preference := proof.program.preferences.get((use.rule.name, objection.rule.name)):
                    yield from (use.rule.conclusion.sentence, objection.rule.conclusion.sentence, preference)


def _proof_gaps(proof: RuleProof) -> Iterator[tuple[RuleGoal | None, RuleUse | None]]:
    """Walk back from the question, yielding each rule tried and each condition that no rule concludes."""
    queue: list[tuple[RuleGoal, bool | None]] = [(proof.root, None)]
    seen = set(proof.sure)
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
                queue += [need for need in use.needs if need not in seen]
                seen.update(use.needs)
