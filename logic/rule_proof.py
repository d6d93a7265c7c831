"""Prove the question twice, strictly and generously, and say what the result rests on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from .english import party_name
from .listing import Listing
from .rule_matching import Evidence, Matcher
from .rule_program import UNNAMED_PARTY, LogicRule, RuleProgram, Statement
from .verdict import CannotJudge, Check, Truth, verdict

MAX_STEPS = 100_000


@dataclass(eq=False)
class Use:
    """A rule with parties in place of its variables."""

    rule: LogicRule
    sure: bool
    needs: "list[SignedGoal]"


@dataclass(eq=False)
class Goal:
    """A statement about particular parties, with the facts and rules that speak for or against it."""

    statement: Statement
    terms: tuple[str, ...]
    evidence: list[Evidence] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)


# A goal, with True to prove it or False to prove its opposite.
SignedGoal = tuple[Goal, bool]
# What holds in one reading, each with its first justification.
Held = dict[SignedGoal, Evidence | Use]


class Proof:
    """The strict reading (`sure`) and the generous one (`possible`) of a program.

    A goal holds if a fact says so. Otherwise it holds if no fact denies it, a rule for it applies, and
    each rule that applies against it is weaker than one that applies for it. A cycle proves nothing.

    A sure conclusion must beat every possible objection, and a possible one only the sure objections.
    So the two readings are computed in turn until neither changes.
    """

    def __init__(self, program: RuleProgram, question: Statement) -> None:
        self.program = program
        self.root = Goal(question, question.terms)
        self._steps = 0
        self._goals = self._expand_goals()
        self.sure: Held = {}
        while True:
            self.possible = self._derive(self.sure, strict=False)
            known, self.sure = len(self.sure), self._derive(self.possible, strict=True)
            if len(self.sure) == known:
                break

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise CannotJudge(f"The rules take more than {MAX_STEPS:,} steps to evaluate.")

    def _expand_goals(self) -> list[Goal]:
        matcher = Matcher(self.program)
        goals = [self.root]
        seen: dict[tuple[Statement, tuple[str, ...]], Goal] = {}
        for goal in goals:
            self._spend(1 + len(self.program.facts) // 10 + len(self.program.rules) // 10)
            goal.evidence = matcher.evidence(goal.statement, goal.terms)
            for rule, bound, sure in matcher.rules(goal.statement, goal.terms):
                for binding in self._bindings(rule, bound):
                    needs: list[SignedGoal] = []
                    for condition in rule.conditions:
                        key = condition, tuple(binding.get(term, term) for term in condition.terms)
                        if key not in seen:
                            seen[key] = Goal(*key)
                            goals.append(seen[key])
                        needs.append((seen[key], condition.positive))
                    goal.uses.append(Use(rule, sure, needs))
        return [goal for goal in reversed(goals) if goal.evidence or goal.uses]

    def _bindings(self, rule: LogicRule, bound: dict[str, str]) -> Iterator[dict[str, str]]:
        variables = {term for needed in rule.conditions for term in needed.terms if term[0] == "?"}
        free = sorted(variables - set(bound))
        for parties in product([UNNAMED_PARTY, *sorted(self.program.parties)], repeat=len(free)):
            self._spend(len(rule.conditions))
            yield bound | dict(zip(free, parties, strict=True))

    def _derive(self, opposed: Held, strict: bool) -> Held:
        held: Held = {
            (goal, evidence.positive): evidence
            for goal in self._goals
            for evidence in goal.evidence
            if evidence.sure or not strict
        }
        preferences = self.program.preferences
        undecided = [
            (goal, sign)
            for goal in self._goals
            for sign in dict.fromkeys(use.rule.conclusion.positive for use in goal.uses)
            if not any(found.positive != sign and (found.sure or strict) for found in goal.evidence)
        ]
        while True:
            known = len(held)
            for goal, sign in undecided:
                self._spend(len(goal.uses))
                if (goal, sign) in held or not (backing := _applicable(goal, sign, held, strict)):
                    continue
                objections = _applicable(goal, not sign, opposed, not strict)
                stronger, weaker = ({use.rule.name for use in uses} for uses in (backing, objections))
                beaten = {
                    theirs for mine, theirs in product(stronger, weaker) if (mine, theirs) in preferences
                }
                if weaker <= beaten:
                    held[goal, sign] = backing[0]
            if len(held) == known:
                return held


def _applicable(goal: Goal, sign: bool, held: Held, strict: bool) -> list[Use]:
    uses = [use for use in goal.uses if use.rule.conclusion.positive == sign and (use.sure or not strict)]
    return [use for use in uses if all(need in held for need in use.needs)]


def check_rules(listing: Listing, claimed: Truth | None) -> Check:
    """What the facts and rules allow. Where they rule out the `claimed` answer, the reason says why."""
    program = RuleProgram(listing)
    if not program.questions:
        raise CannotJudge("The code has no readable question.")
    question = program.questions[0]
    if question.clause is None and question.sentence.endswith("?"):
        raise CannotJudge("The question's code has nothing in common with its sentence.")
    if program.unreadable:
        raise CannotJudge(f"A line cannot be read: {program.unreadable[0][:80]}")
    return _judge(Proof(program, question), claimed)


def _judge(proof: Proof, claimed: Truth | None) -> Check:
    asked = proof.root.statement.positive
    signs: dict[Truth, bool] = {"true": asked, "false": not asked}
    proved: list[Truth] = [answer for answer, sign in signs.items() if (proof.root, sign) in proof.sure]
    if len(proved) == 2:
        raise CannotJudge("The facts contradict each other.")
    if proved:
        sources = _sources(proof, [(proof.root, signs[proved[0]])], strict=True)
        return verdict(claimed, set(proved), f"The facts and rules make it {proved[0]}.", sources, ())
    possible: list[Truth] = [answer for answer, sign in signs.items() if (proof.root, sign) in proof.possible]
    gaps = list(_gaps(proof))
    missing = [_spell_goal(goal, proof) for goal, _ in gaps if goal]
    leads = [(proof.root, signs[answer]) for answer in possible]
    sources = list(_sources(proof, leads, strict=False))
    # The rules that were tried and failed are the grounds for withdrawing an answer.
    tried = [use.rule.conclusion.sentence for _, use in gaps if use]
    if possible and claimed in (*possible, "unknown", None):
        reason = "It depends on wording that the check cannot judge."
    elif not possible and _applicable(proof.root, asked, proof.sure, strict=True):
        reason, sources = "Rules conflict, and none is preferred.", tried
    elif possible:
        reason = f"No reading of the rules makes it {claimed}, and nothing proves it {possible[0]}."
        sources = tried + sources
    else:
        reason, sources = "No chain of rules leads from the facts to an answer.", tried
    return verdict(claimed, {*possible, "unknown"}, reason, sources, missing)


def _spell_goal(goal: Goal, proof: Proof) -> str:
    """Write a missing fact in its sentence's words, or else as code, with its variables filled in."""
    statement = goal.statement
    bound = dict(zip(statement.terms, goal.terms, strict=True))
    clause = statement.clause
    plain = len(goal.terms) == 1 or (clause and statement.terms[1:] == (clause.target,))
    if clause is None or not plain or goal is proof.root:
        return re.sub(r"\w+", lambda name: bound.get(f"?{party_name(name[0])}", name[0]), str(statement.atom))
    text = "\n".join(proof.program.listing.sentences)
    mention = re.search(rf"\b((?:the )?{re.escape(goal.terms[0])})\b", text, re.I)
    is_named = goal.terms[0] != UNNAMED_PARTY
    subject = re.sub("^The ", "the ", mention[1]) if mention and is_named else goal.terms[0]
    capitals = {word.lower(): word for word in re.findall(r"(?<=[a-z] )[A-Z]\w*", statement.sentence)}
    words = (capitals.get(word, word) for word in clause.words if word != "also")
    return " ".join([subject, *words]).replace(" s ", "'s ")


def _sources(proof: Proof, start: list[SignedGoal], strict: bool) -> Iterator[str]:
    """The sentences of the facts, rules and preferences that lead to these goals."""
    held = proof.sure if strict else proof.possible
    queue, seen = list(start), set(start)
    for goal, sign in queue:
        justification = held[goal, sign]
        if isinstance(justification, Evidence):
            # A rule that applies explains more than a fact that only might say the same.
            backing = [] if justification.sure else _applicable(goal, sign, held, strict)
            if not backing:
                yield from (fact.sentence for fact in justification.facts)
                continue
            justification = backing[0]
        yield justification.rule.conclusion.sentence
        queue += [need for need in justification.needs if need not in seen]
        seen.update(justification.needs)
        for objection in _applicable(goal, not sign, proof.possible, strict=False):
            for use in _applicable(goal, sign, held, strict):
                if preference := proof.program.preferences.get((use.rule.name, objection.rule.name)):
                    yield from (use.rule.conclusion.sentence, objection.rule.conclusion.sentence, preference)


def _gaps(proof: Proof) -> Iterator[tuple[Goal | None, Use | None]]:
    """Walk back from the question, yielding each rule tried and each condition that no rule concludes."""
    queue: list[tuple[Goal, bool | None]] = [(proof.root, None)]
    seen = set(proof.sure)
    for goal, sign in queue:
        nearest: dict[object, Use] = {}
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
