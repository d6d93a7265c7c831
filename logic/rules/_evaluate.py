"""Evaluate code written as logic rules, and say what the result rests on."""

import re
from collections.abc import Iterator

from .._finding import Finding, Truth
from ._match import RuleEvidence
from ._program import UNNAMED_PARTY, read_rule_program
from ._proof import RuleGoal, RuleProof, RuleUse, SignedGoal, applicable_uses
from ._syntax import RuleLimitExceeded
from ._words import party_name


def evaluate_rules(code: str) -> Finding:
    try:
        program = read_rule_program(code)
        if program.question is None:
            return Finding(reason="The code has no readable question.")
        if program.question.clause is None and program.question.sentence.endswith("?"):
            return Finding(reason="The question's code has nothing in common with its sentence.")
        if program.unreadable:
            return Finding(reason=f"A line cannot be read: {program.unreadable[0][:80]}")
        return _explain_proof(RuleProof(program, program.question), code)
    except RuleLimitExceeded as limit:
        return Finding(reason=str(limit))


def _explain_proof(proof: RuleProof, code: str) -> Finding:
    asked = proof.root.statement.positive
    answers: dict[Truth, SignedGoal] = {"true": (proof.root, asked), "false": (proof.root, not asked)}
    possible: set[Truth] = {answer for answer, goal in answers.items() if goal in proof.possible}
    proved: list[Truth] = [answer for answer, goal in answers.items() if goal in proof.sure]
    if len(proved) == 2:
        return Finding(reason="The facts contradict each other.")
    if proved:
        sources = _distinct_texts(_proof_sources(proof, [answers[proved[0]]], strict=True))
        return Finding(frozenset(proved), sources, reason=f"The facts and rules make it {proved[0]}.")
    gaps = list(_proof_gaps(proof))
    missing = _distinct_texts(_spell_goal(goal, proof, code) for goal, _ in gaps if goal)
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


def _spell_goal(goal: RuleGoal, proof: RuleProof, code: str) -> str:
    """In the words of its sentence where it has one, with parties in place of the variables."""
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


def _distinct_texts(texts: Iterator[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _proof_sources(proof: RuleProof, start: list[SignedGoal], strict: bool) -> Iterator[str]:
    """The sentences of the facts, rules and preferences that lead to these goals."""
    held = proof.sure if strict else proof.possible
    queue, seen = list(start), set(start)
    for goal, sign in queue:
        justification = held[goal, sign]
        if isinstance(justification, RuleEvidence):
            yield from (fact.sentence for fact in justification.facts)
            continue
        yield justification.rule.conclusion.sentence
        queue += [need for need in justification.needs if need not in seen]
        seen.update(justification.needs)
        for objection in applicable_uses(goal, not sign, proof.possible, strict=False):
            for use in applicable_uses(goal, sign, held, strict):
                if preference := proof.program.preferences.get((use.rule.name, objection.rule.name)):
                    yield from (use.rule.conclusion.sentence, preference)


def _proof_gaps(proof: RuleProof) -> Iterator[tuple[RuleGoal | None, RuleUse | None]]:
    """The rules on the way to the question, and their conditions that nothing settles."""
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
