"""Prove the question twice: strictly, from exact matches, and generously, from loose ones too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import TypeAlias

from ._match import RuleEvidence, RuleMatcher
from ._program import UNNAMED_PARTY, DefeasibleRule, RuleProgram
from ._statements import RuleStatement
from ._syntax import RuleLimitExceeded

MAX_PROOF_STEPS = 100_000

# A goal, with True to prove it or False to prove its opposite.
SignedGoal: TypeAlias = "tuple[RuleGoal, bool]"


@dataclass(eq=False)
class RuleUse:
    """A rule with parties in place of its variables."""

    rule: DefeasibleRule
    sure: bool
    needs: list[SignedGoal]


@dataclass(eq=False)
class RuleGoal:
    """A statement about particular parties, with the facts and rules that speak for or against it."""

    statement: RuleStatement
    terms: tuple[str, ...]
    evidence: list[RuleEvidence] = field(default_factory=list)
    uses: list[RuleUse] = field(default_factory=list)


class RuleProof:
    """The strict reading (`sure`) and the generous one (`possible`) of a program.

    A goal holds if a fact says so. Otherwise it holds if no fact denies it, a rule for it applies, and
    each rule that applies against it is weaker than one that applies for it. A cycle proves nothing.

    A sure conclusion must beat every possible objection, and a possible one only the sure objections.
    So the two readings are computed in turn until neither changes.
    """

    def __init__(self, program: RuleProgram, question: RuleStatement) -> None:
        self.program = program
        self.root = RuleGoal(question, question.terms)
        self._steps = 0
        self._goals = self._expand_goals()
        self.sure: dict[SignedGoal, RuleEvidence | RuleUse] = {}
        while True:
            self.possible = self._derive(self.sure, strict=False)
            known, self.sure = len(self.sure), self._derive(self.possible, strict=True)
            if len(self.sure) == known:
                break

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_PROOF_STEPS:
            raise RuleLimitExceeded(f"The rules take more than {MAX_PROOF_STEPS:,} steps to evaluate.")

    def _expand_goals(self) -> list[RuleGoal]:
        matcher = RuleMatcher(self.program)
        goals = [self.root]
        seen: dict[tuple[RuleStatement, tuple[str, ...]], RuleGoal] = {}
        for goal in goals:
            self._spend(1 + len(self.program.facts) // 10 + len(self.program.rules) // 10)
            goal.evidence = matcher.evidence(goal.statement, goal.terms)
            for rule, bound, sure in matcher.rules(goal.statement, goal.terms):
                for binding in self._bindings(rule, bound):
                    needs: list[SignedGoal] = []
                    for condition in rule.conditions:
                        key = condition, tuple(binding.get(term, term) for term in condition.terms)
                        if key not in seen:
                            seen[key] = RuleGoal(*key)
                            goals.append(seen[key])
                        needs.append((seen[key], condition.positive))
                    goal.uses.append(RuleUse(rule, sure, needs))
        return [goal for goal in reversed(goals) if goal.evidence or goal.uses]

    def _bindings(self, rule: DefeasibleRule, bound: dict[str, str]) -> Iterator[dict[str, str]]:
        free = sorted(
            {term for needed in rule.conditions for term in needed.terms if term[0] == "?"} - set(bound)
        )
        for parties in product([UNNAMED_PARTY, *sorted(self.program.parties.everyone)], repeat=len(free)):
            self._spend(len(rule.conditions))
            yield bound | dict(zip(free, parties, strict=True))

    def _derive(
        self, opposed: dict[SignedGoal, RuleEvidence | RuleUse], strict: bool
    ) -> dict[SignedGoal, RuleEvidence | RuleUse]:
        """Everything that follows in one reading, each with its first justification."""
        held: dict[SignedGoal, RuleEvidence | RuleUse] = {
            (goal, evidence.positive): evidence
            for goal in self._goals
            for evidence in goal.evidence
            if evidence.sure or not strict
        }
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
                if (goal, sign) in held or not (backing := applicable_uses(goal, sign, held, strict)):
                    continue
                objections = applicable_uses(goal, not sign, opposed, not strict)
                stronger, weaker = ({use.rule.name for use in uses} for uses in (backing, objections))
                if all(
                    any((mine, theirs) in self.program.preferences for mine in stronger) for theirs in weaker
                ):
                    held[goal, sign] = backing[0]
            if len(held) == known:
                return held


def applicable_uses(
    goal: RuleGoal, sign: bool, held: dict[SignedGoal, RuleEvidence | RuleUse], strict: bool
) -> list[RuleUse]:
    return [
        use
        for use in goal.uses
        if use.rule.conclusion.positive == sign
        and (use.sure or not strict)
        and all(map(held.__contains__, use.needs))
    ]
