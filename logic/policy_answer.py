"""Answer the question of policy code, by handing its facts and rules to the evaluator of policy files."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from fractions import Fraction
from itertools import product
from math import prod
from typing import Any, NamedTuple

from ..policies.evaluation.comparisons import truth
from ..policies.evaluation.functions import BUILTINS
from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.lists import items_of
from ..policies.evaluation.values import OutOfSteps, Stop, Unknown, leaves
from ..policies.types import ANY
from .finding import PastLimit, Ruling, Truth
from .listing import may_be_versions
from .policy_names import Names, orders_of
from .policy_syntax import TOO_COMPLEX, Assignment, CodeTerm, constant, read_policy_code

MAX_STEPS = 20_000
MAX_RULES_FOR_ONE_NAME = 100
# A little past this the evaluator approximates, and its "unknown" would be no ground to withdraw an answer.
MAX_SPLITS_FOR_ONE_STEP = 3_000
_SHORT_DECIMAL = re.compile(r"(?<![\w.$£€])\d{1,4}\.\d\d?(?![\w.])")


def evaluate_policy(code: str) -> Ruling:
    """What the rules and facts say about the question, in whatever order they are written.

    A fact that is never set, or set to None, leaves unknown whatever depends on it. If the answer depends
    on code that may be lost, misnamed or misread, every answer stays possible.
    """
    try:
        policy = read_policy_code(code)
        if not policy.question:
            return Ruling(reason="The code has no question variable.")
        names = Names(policy)
        subject, rules = policy.spellings[names.subject], names.rules.get(names.subject, [])
        # A bare `may_borrow = True` is most often a rule that lost its `if`.
        if not any(rule.reads for rule in rules):
            return Ruling(reason=f"No rule makes {subject} depend on a fact.")
        if any(rule.value.is_quantity for rule in rules):
            return Ruling(reason=f"{subject} is not a yes or a no.")
        # If no rule for a name applies, "no" and "unknown" are both fair, so the code is read both ways.
        findings = [_Reading(names, silence_means_no).finding() for silence_means_no in (True, False)]
    except (RecursionError, Stop, OutOfSteps):
        raise PastLimit(TOO_COMPLEX) from None
    possible = findings[0].possible | findings[1].possible
    missing = findings[0].missing or findings[1].missing
    return Ruling(possible, findings[0].sources, missing, _reason(possible))


def _reason(possible: frozenset[Truth]) -> str:
    if possible == {"unknown"}:
        return "The facts given do not settle the rules."
    if len(possible) == 1:
        return f"The rules and facts make the answer {min(possible)}."
    if len(possible) == 2:
        return f"No rule makes the answer {'false' if 'true' in possible else 'true'}."
    return "It depends on code or wording that the check cannot judge."


class _Result(NamedTuple):
    """A value of the evaluator's, and the indexes of the sentences that it rests on."""

    value: Any
    blocks: frozenset[int] = frozenset()


def _resting_on(value: Any, *grounds: _Result) -> _Result:
    return _Result(value, frozenset[int]().union(*(ground.blocks for ground in grounds)))


class _Evaluator(Interpreter):
    """The policy language's operations, on values whose types are not declared."""

    def unknown(self, name: str) -> Any:
        return self.unknown_of(ANY, self.fact, name)

    def result(self, operator: str, values: list[Any]) -> Any:
        """Raises a `Stop` if the operation fails for any values of the unknowns."""
        builtin = BUILTINS[operator]
        if operator in ("min", "max") and len(values) > 1:
            values = [tuple(values)]
        if not values or (builtin.takes and not builtin.required <= len(values) <= len(builtin.takes)):
            raise Stop("The arguments do not fit.")
        if builtin.folds:
            values = [items_of(self, values[0], 0), *values[1:]]
        value = self.conclude(self.operate, operator, values, 0)
        for stop in (leaf for leaf in leaves(value) if type(leaf) is Stop):
            raise stop
        return value


class _Reading:
    """Works back from the question, finding each name's value once.

    Missing facts and doubts about the code are both unknowns to the evaluator. An answer that is open for
    want of facts is "unknown". One that a doubt could change is left to the model.
    """

    def __init__(self, names: Names, silence_means_no: bool) -> None:
        self.names = names
        self.silence_means_no = silence_means_no
        self.evaluator = _Evaluator()
        self.comparisons = _Comparisons(names)
        self.known: dict[str, _Result] = {}
        self.doubts: set[str] = set()
        self.steps = 0

    def finding(self) -> Ruling:
        policy = self.names.policy
        answer = self.truth(CodeTerm("name", value=policy.question))
        for rule in self.names.lost_rules():
            answer = self.apply(rule, answer)
        self.spend(0)
        told = (b for b in sorted(answer.blocks) if policy.listing.parts[b] != "question")
        sources = tuple(dict.fromkeys(filter(None, (policy.listing.sentences[block] for block in told))))
        if not isinstance(answer.value, Unknown):
            return Ruling(frozenset({"true" if answer.value else "false"}), sources)
        if answer.value.facts & self.doubts:
            return Ruling(sources=sources)
        wanted = {label.removesuffix(" is None") for label in answer.value.facts} - self.names.asked
        missing = tuple(spelling for name, spelling in policy.spellings.items() if name in wanted)
        return Ruling(frozenset({"unknown"}), sources, missing)

    def doubt(self, *grounds: _Result) -> _Result:
        self.doubts.add(label := f"doubt {len(self.doubts)}")
        return _resting_on(self.evaluator.unknown(label), *grounds)

    def one_of(self, results: list[_Result]) -> _Result:
        """A value that may be any of these. It is in doubt only where they differ."""
        value = results[0].value
        for other in results[1:]:
            value = self.evaluator.choose(truth(self.evaluator, self.doubt().value), other.value, value)
        return _resting_on(value, *results)

    def truth(self, term: CodeTerm) -> _Result:
        return self.as_truth(self.value(term))

    def as_truth(self, result: _Result) -> _Result:
        # `employed = "retired"` is true in Python, but it is not a yes.
        if any(isinstance(option, str | tuple) for option in leaves(result.value)):
            result = self.doubt(result)
        return result._replace(value=truth(self.evaluator, result.value))

    def value(self, term: CodeTerm) -> _Result:
        self.spend(1)
        match term.operator, term.operands, term.value:
            case ("constant", _, None) | ("doubt", _, _):
                return self.doubt()
            case ("constant", _, value):
                return _Result(value)
            case ("name", _, name):
                return self.variable(self.names.resolve(name))
            case ("and" | "or", operands, _):
                return self.connect(map(self.truth, operands), decisive=term.operator == "or")
            case ("not" | "else", [operand], _):
                held = self.truth(operand)
                return held._replace(value=self.evaluator.negate(held.value))
            case ("if", [condition, then, otherwise], _):
                return self.choose(self.truth(condition), then, self.value(otherwise))
        return self.operate(term)

    def connect(self, truths: Iterable[_Result], *, decisive: bool) -> _Result:
        """`or` if True is decisive, `and` if False is. A decisive operand is the result's only ground."""
        join = self.evaluator.either if decisive else self.evaluator.both
        result = _Result(not decisive)
        for held in truths:
            if held.value is decisive:
                return held
            result = _resting_on(join(result.value, held.value), result, held)
        return result

    def choose(self, condition: _Result, term: CodeTerm, otherwise: _Result, name: str = "") -> _Result:
        if condition.value is False:
            return _resting_on(otherwise.value, condition, otherwise)
        then = _Result(self.evaluator.unknown(name)) if name and term == constant(None) else self.value(term)
        if condition.value is True:
            return _resting_on(then.value, condition, then)
        value = self.evaluator.choose(condition.value, then.value, otherwise.value)
        return _resting_on(value, condition, then, otherwise)

    def apply(self, clause: Assignment, otherwise: _Result) -> _Result:
        condition = self.connect(map(self.truth, clause.guards), decisive=False)
        cited = condition._replace(blocks=condition.blocks | clause.blocks)
        return self.choose(cited, clause.value, otherwise, clause.name)

    def operate(self, term: CodeTerm) -> _Result:
        operands = [self.value(operand) for operand in term.operands]
        values = [operand.value for operand in operands]
        options = [list(leaves(value)) for value in values]
        if term.operator == "list":
            is_nested = any(isinstance(option, tuple) for item in options for option in item)
            return self.doubt(*operands) if is_nested else _resting_on(tuple(values), *operands)
        if term.operator == "absent":  # A fact that was not given may yet have a value.
            labels = sorted(values[0].facts) if isinstance(values[0], Unknown) else []
            if self.doubts.intersection(labels):
                return self.doubt(*operands)
            return _resting_on(bool(labels) and self.evaluator.unknown(f"{labels[0]} is None"), *operands)
        self.spend(prod(map(len, options)))
        if term.operator in ("<", "==", "in") and not self.comparisons.is_plain(term, options):
            return self.doubt(*operands)
        try:
            return _resting_on(self.evaluator.result(term.operator, values), *operands)
        except Stop:
            return self.doubt(*operands)

    def variable(self, name: str) -> _Result:
        if name not in self.known:
            self.known[name] = self.doubt()  # For a fact that is defined by itself.
            self.known[name] = self.work_out(name)
        return self.known[name]

    def work_out(self, name: str) -> _Result:
        names, rules = self.names, self.names.rules.get(name, [])
        if len(rules) > MAX_RULES_FOR_ONE_NAME:
            raise PastLimit(TOO_COMPLEX)
        self.spend(len(rules) ** 2 // 10 + len(names.policy.listing.lines) // 50)
        if facts := names.facts.get(name):
            # The user's word stands, unless a rule that applies contradicts it.
            stated = self.one_of([self.apply(fact, _Result(None)) for fact in facts])
            ruled = self.apply_all(name, [rule for rule in rules if rule.reads], stated)
            return stated if isinstance(ruled.value, Unknown) else self.one_of([stated, ruled])
        if name in names.policy.garbled or names.is_unclear(name):
            return self.doubt()
        default = self.default(name, rules)
        readings = [self.apply_all(name, order, default) for order in orders_of(rules)]
        if not (readings[1:] and names.has_joint_requirements(name)):
            return self.one_of(readings)
        return self.connect(map(self.as_truth, readings), decisive=False)

    def default(self, name: str, rules: list[Assignment]) -> _Result:
        """The value of a name when none of its rules applies."""
        if name not in self.names.asked and self.names.may_be_stated(name):
            return self.doubt()
        if any(rule.value.is_quantity for rule in rules):
            return self.doubt()
        if rules and self.silence_means_no:  # Where the rules only refuse, silence is a yes.
            return _Result(all(rule.value == constant(False) for rule in rules))
        return _Result(self.evaluator.unknown(name))

    def apply_all(self, name: str, clauses: list[Assignment], result: _Result) -> _Result:
        rule = None
        for clause in clauses:
            if clause.rule != rule:  # All branches of one `if` see the name's value from before it.
                rule, self.known[name] = clause.rule, result
            result = self.apply(clause, result)
        return result

    def spend(self, steps: int) -> None:
        """Count steps against the limit. Each case that the evaluator splits an unknown into is one."""
        splits, self.evaluator.splits = self.evaluator.splits, 0
        self.steps += steps + splits
        if self.steps > MAX_STEPS or splits > MAX_SPLITS_FOR_ONE_STEP:
            raise PastLimit(TOO_COMPLEX)


class _Comparisons:
    """Tells the comparisons that Python's meaning settles from those that need common sense."""

    def __init__(self, names: Names) -> None:
        self._names = names
        rules = (rule for rules in names.rules.values() for rule in rules if rule.reads)
        terms = (term for rule in rules for root in (*rule.guards, rule.value) for term in root.walk())
        self._in_rules = {term.value for term in terms if term.operator == "constant"}
        self._spellings: dict[Fraction, set[str]] = defaultdict(set)
        for written in _SHORT_DECIMAL.findall("\n".join(line.text for line in names.policy.listing.lines)):
            self._spellings[Fraction(written)].add(written)

    def is_plain(self, term: CodeTerm, options: list[list[Any]]) -> bool:
        """Whether a `<`, `==` or `in` means what it says, given the values that each side may have."""
        right = term.operands[1]
        items = right.operands if right.operator == "list" else [right]
        if term.operator != "<" and any(map(self._names.may_be_text, items)):
            return False
        return all(
            self._fit(term.operator, *pair) and not self._are_versions(*pair) for pair in product(*options)
        )

    def _are_versions(self, left: Any, right: Any) -> bool:
        items = right if isinstance(right, tuple) else [right]
        others = [text for item in items if isinstance(item, Fraction) for text in self._spellings[item]]
        return isinstance(left, Fraction) and any(
            may_be_versions(*pair) for pair in product(self._spellings[left], others)
        )

    def _fit(self, operator: str, left: Any, right: Any) -> bool:
        match operator, left, right:
            case (_, Unknown(), _) | (_, _, Unknown()):
                return True
            case "==", str(), str():
                # A text that no rule mentions needs common sense: a "drill" may well be a "power tool".
                return left == right or {left, right} <= self._in_rules
            case "in", str(), str():
                return f" {left} " in f" {right} "
            case "in", _, tuple():
                items = [item for item in right if not isinstance(item, Unknown)]
                return left in items or not any(self._may_be_same(left, item) for item in items)
        return _kind(left) == _kind(right) and _kind(left) in (bool, Fraction, date)

    def _may_be_same(self, one: Any, other: Any) -> bool:
        if not (isinstance(one, str) and isinstance(other, str)):
            return _kind(one) != _kind(other)
        overlap = one in other or other in one or bool(set(one.split()) & set(other.split()))
        # Texts with digits, such as "18-65" or "March 2024", may be ranges or other spellings of one thing.
        return (overlap or any(map(str.isdigit, one + other))) and not {one, other} <= self._in_rules


def _kind(value: Any) -> type:
    return Fraction if type(value) is int else type(value)
