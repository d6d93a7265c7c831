"""Answers the question of a translated policy from its code, without running it."""

from collections.abc import Iterable

from .._finding import Finding, Truth
from ._names import PolicyNames
from ._order import policy_readings
from ._parse import PolicyClause, PolicyTooComplex, parse_policy
from ._terms import PolicyTerm, constant_term
from ._values import (
    ANY_POLICY_VALUE,
    PolicyValue,
    agreed_options,
    chosen_value,
    connected_value,
    derived_value,
    either_value,
    listed_value,
    negated_value,
    operated_value,
    truth_of_value,
)

MAX_POLICY_STEPS = 20_000
MAX_POLICY_CASE_STEPS = 3_000
MAX_RULES_FOR_ONE_NAME = 100

_POLICY_TRUTHS: dict[bool | None, Truth] = {True: "true", False: "false", None: "unknown"}
_DOUBTFUL_VALUE = PolicyValue(frozenset({ANY_POLICY_VALUE, None}))


def evaluate_policy(code: str) -> Finding:
    """What the rules and facts say about the question, in whatever order they are written.

    A fact that is never set, or set to None, leaves unknown whatever depends on it. Where the code may
    have lost or misnamed something, every answer that it could then give stays possible.
    """
    try:
        policy = parse_policy(code)
        if not policy.question:
            return Finding(reason="The code has no question variable.")
        names = PolicyNames(policy)
        if obstacle := _policy_obstacle(names):
            return Finding(reason=obstacle)
        answer = _answer_over_cases(names)
    except (PolicyTooComplex, RecursionError):
        return Finding(reason="The code is too long or too deeply nested to judge.")
    possible = frozenset[Truth](_POLICY_TRUTHS[option] for option in answer.options)
    listing = policy.listing
    sentences = (listing.sentences[b] for b in sorted(answer.blocks) if listing.parts[b] != "question")
    missing = tuple(spelling for name, spelling in policy.spellings.items() if name in answer.missing)
    return Finding(possible, tuple(dict.fromkeys(filter(None, sentences))), missing, _policy_reason(possible))


def _policy_obstacle(names: PolicyNames) -> str:
    """Why the question cannot be judged at all, if that is so."""
    subject, rules = names.policy.spellings[names.subject], names.rules.get(names.subject, [])
    # A bare `may_borrow = True` is most often a rule that lost its `if`.
    if not any(rule.reads for rule in rules):
        return f"No rule makes {subject} depend on a fact."
    if any(rule.value.is_quantity for rule in rules):
        return f"{subject} is not a yes or a no."
    return ""


def _policy_reason(possible: frozenset[Truth]) -> str:
    if possible == {"unknown"}:
        return "The facts given do not settle the rules."
    if len(possible) == 1:
        return f"The rules and facts make the answer {min(possible)}."
    return f"The code can be read as {' or '.join(sorted(possible))}."


def _answer_over_cases(names: PolicyNames) -> PolicyValue:
    """Settle an unknown if every way to decide the open conditions gives one answer, as in `a or not a`.

    The search stops at the first disagreement, or when its steps run out; the answer then stays unknown.
    """
    evaluator = _PolicyEvaluator(names)
    answer = evaluator.answer({})
    if answer.undecided is None:
        return answer
    limit = evaluator.steps + MAX_POLICY_CASE_STEPS
    cases = [{answer.undecided: truth} for truth in (False, True)]
    agreed, grounds = None, [answer]
    while cases:
        if agreed == {None} or evaluator.steps > limit:
            return answer
        case = cases.pop()
        found = evaluator.answer(case)
        if found.undecided:
            cases += [{**case, found.undecided: truth} for truth in (False, True)]
        else:
            agreed = found.options if agreed is None else agreed_options(agreed, found.options)
            grounds.append(found)
    return derived_value(agreed or answer.options, *grounds)


class _PolicyEvaluator:
    """Works back from the question. Each name is worked out once for each set of assumed conditions."""

    def __init__(self, names: PolicyNames) -> None:
        self.names = names
        self.steps = 0
        self.assumed: dict[PolicyTerm, bool] = {}
        self.known: dict[tuple[str, bool], PolicyValue] = {}
        self.so_far: dict[str, PolicyValue] = {}
        self.readings: dict[str, list[list[PolicyClause]]] = {}
        self.unset: dict[str, PolicyValue] = {}

    def answer(self, assumed: dict[PolicyTerm, bool]) -> PolicyValue:
        self.assumed, self.known = assumed, {}
        answer = self.evaluate(PolicyTerm("name", value=self.names.policy.question), as_truth=True)
        for rule in self.names.lost_rules:
            answer = self.apply(rule, answer, as_truth=True)
        return answer

    def evaluate(self, term: PolicyTerm, *, as_truth: bool) -> PolicyValue:
        self.spend(1)
        sign, operands = term.operator, term.operands
        if sign in ("and", "or"):
            return self.connect(operands, decisive=sign == "or")
        if sign in ("not", "else"):
            return negated_value(self.evaluate(operands[0], as_truth=True))
        if sign == "if":
            then, otherwise = (self.evaluate(operand, as_truth=as_truth) for operand in operands[1:])
            return chosen_value(self.evaluate(operands[0], as_truth=True), then, otherwise)
        if sign == "constant":
            value = PolicyValue(frozenset({term.value}))
        elif sign == "doubt":
            value = _DOUBTFUL_VALUE
        elif sign == "name":
            term = PolicyTerm("name", value=self.names.resolve(term.value))
            value = self.variable(term.value, as_truth)
        else:
            values = [self.evaluate(operand, as_truth=False) for operand in operands]
            value = (
                listed_value(values)
                if sign == "list"
                else operated_value(sign, values, self.names.vocabulary)
            )
        return self.condition(term, truth_of_value(value)) if as_truth else value

    def connect(self, terms: Iterable[PolicyTerm], *, decisive: bool) -> PolicyValue:
        return connected_value((self.evaluate(term, as_truth=True) for term in terms), decisive=decisive)

    def condition(self, term: PolicyTerm, truth: PolicyValue) -> PolicyValue:
        """Mark a condition that a missing fact leaves open, or give it the value that this case assumes."""
        if not (truth.is_surely(None) and truth.missing) or truth.undecided:
            return truth
        if term in self.assumed:
            return derived_value([self.assumed[term]], truth)
        return truth._replace(undecided=term)

    def variable(self, name: str, as_truth: bool) -> PolicyValue:
        if name in self.so_far:  # A rule that updates its own name, or a cycle.
            return self.so_far[name]
        if (name, as_truth) not in self.known:
            self.so_far[name] = _DOUBTFUL_VALUE
            self.known[name, as_truth] = self.work_out(name, as_truth)
            del self.so_far[name]
        return self.known[name, as_truth]

    def work_out(self, name: str, as_truth: bool) -> PolicyValue:
        names = self.names
        facts = [self.apply(fact, _DOUBTFUL_VALUE, as_truth=as_truth) for fact in names.facts.get(name, ())]
        rules = names.rules.get(name, [])
        if facts:  # The user's word stands, unless a rule that applies contradicts it.
            stated = either_value(facts)
            ruled = self.fold(name, [rule for rule in rules if rule.reads], stated, as_truth)
            contradicted = None not in ruled.options and ruled.options != stated.options
            return either_value([stated, ruled]) if contradicted else stated
        if name in names.policy.garbled or self.is_bare_requirement(name, rules):
            return _DOUBTFUL_VALUE
        if name not in self.unset:
            self.unset[name], self.readings[name] = self.prepare(name, rules)
        value = either_value(
            [self.fold(name, order, self.unset[name], as_truth) for order in self.readings[name]]
        )
        if None in value.options and not value.missing and name not in names.asked:
            return value._replace(missing=frozenset({name}))
        return value

    def is_bare_requirement(self, name: str, rules: list[PolicyClause]) -> bool:
        """Models turn "you must be a member" into `is_member = True`, which says nothing about the user."""
        parts = self.names.policy.listing.parts
        return (
            bool(rules)
            and name not in self.names.asked
            and all(rule.is_constant and isinstance(rule.value.value, bool) for rule in rules)
            and parts[min(rules[0].blocks)] == "document"
        )

    def prepare(self, name: str, rules: list[PolicyClause]) -> tuple[PolicyValue, list[list[PolicyClause]]]:
        """The value of a name when no rule applies, and the orders in which to try its rules."""
        if len(rules) > MAX_RULES_FOR_ONE_NAME:
            raise PolicyTooComplex
        self.spend(len(rules) ** 2 // 10 + len(self.names.policy.listing.lines) // 50)
        readings = list(policy_readings(rules))
        if name not in self.names.asked and self.names.may_be_stated(name):
            return _DOUBTFUL_VALUE, readings
        if not rules:
            return PolicyValue(frozenset({None})), readings
        if any(rule.value.is_quantity for rule in rules):
            return _DOUBTFUL_VALUE, readings
        # When every way to a yes fails, "no" is as reasonable as "unknown", and the other way round.
        only_refusals = all(rule.value == constant_term(False) for rule in rules)
        return PolicyValue(frozenset({only_refusals, None})), readings

    def fold(self, name: str, clauses: list[PolicyClause], value: PolicyValue, as_truth: bool) -> PolicyValue:
        value = truth_of_value(value) if as_truth else value
        rule = None
        for clause in clauses:
            if clause.rule != rule:  # All branches of one `if` see the value from before it.
                rule, self.so_far[name] = clause.rule, value
            value = self.apply(clause, value, as_truth=as_truth)
        return value

    def apply(self, clause: PolicyClause, otherwise: PolicyValue, *, as_truth: bool) -> PolicyValue:
        condition = self.connect(clause.guards, decisive=False)
        then = otherwise if condition.is_surely(False) else self.evaluate(clause.value, as_truth=as_truth)
        return chosen_value(condition._replace(blocks=condition.blocks | clause.blocks), then, otherwise)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_POLICY_STEPS:
            raise PolicyTooComplex
