"""Answer the question of policy code, by handing its facts and rules to the evaluator of policy files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import product
from math import prod
from typing import Any

from ..policies.evaluation.functions import BUILTINS
from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.values import OutOfSteps, Stop, Unknown, leaves
from ..policies.types import ANY
from ..support.spellings import read_date, read_number
from .listing import Listing
from .policy_code import TOO_COMPLEX, Assignment, PolicyCode, is_quantity
from .policy_gaps import Gaps
from .terms import COMPARISONS, FALSE, NONE, CodeTerm
from .verdict import CannotJudge, Check, Truth, verdict

MAX_STEPS = 20_000
MAX_RULES_FOR_ONE_NAME = 100
# A little past this the evaluator approximates, and its "unknown" would be no ground to withdraw an answer.
MAX_SPLITS_FOR_ONE_STEP = 3_000

# "30.000" may be thirty or thirty thousand, and "30days" has a unit that the other side may not share.
_AMOUNT = re.compile(r"[$£€]?(?![1-9]\d{0,2}\.\d\d0\b)-?\d[\d,_]*(\.\d+)?([kKM]|bn|e\d)?")
_REASONS = {
    ("true",): "The rules and facts make the answer true.",
    ("false",): "The rules and facts make the answer false.",
    ("unknown",): "The facts given do not settle the rules.",
    ("true", "unknown"): "No rule makes the answer false.",
    ("false", "unknown"): "No rule makes the answer true.",
    ("false", "true"): "It depends on what holds where no rule applies.",
    ("false", "true", "unknown"): "It depends on code or wording that the check cannot judge.",
}


def check_policy(listing: Listing, claimed: Truth | None) -> Check:
    """What the rules and facts say about the question, in whatever order they are written."""
    policy = PolicyCode(listing)
    subject, rules = policy.spellings[policy.subject], policy.rules.get(policy.subject, [])
    # A bare `may_borrow = True` is most often a rule that lost its `if`.
    if not any(rule.reads for rule in rules):
        raise CannotJudge(f"No rule makes {subject} depend on a fact.")
    if any(is_quantity(rule.value) for rule in rules):
        raise CannotJudge(f"{subject} is not a yes or a no.")
    # If no rule for a name applies, "no" and "unknown" are both fair, so the code is read both ways.
    gaps = Gaps(policy)
    closed, open_ended = (_Evaluation(policy, gaps, silence_means_no) for silence_means_no in (True, False))
    try:
        allowed = closed.answers() | open_ended.answers()
    except (Stop, OutOfSteps):
        raise CannotJudge(TOO_COMPLEX) from None
    reason = _REASONS[tuple(sorted(allowed))]
    sources = (listing.sentences[at] for at in sorted(closed.cited) if listing.parts[at] != "question")
    return verdict(claimed, allowed, reason, sources, closed.missing or open_ended.missing)


class _Evaluation:
    """Works back from the question, finding each name's value once.

    Missing facts and doubts about the code are both unknowns to the evaluator. An answer that is open for
    want of facts is "unknown". One that a doubt could change is left to the model.
    """

    def __init__(self, policy: PolicyCode, gaps: Gaps, silence_means_no: bool) -> None:
        self.policy, self.gaps, self.silence_means_no = policy, gaps, silence_means_no
        self.run = Interpreter()
        self.cited: list[int] = []  # The sentences that the values so far rest on.
        self.missing: list[str] = []
        self.known: dict[str, tuple[Any, set[int]]] = {}
        self.doubts: set[str] = set()
        self.steps = 0
        rules = [rule for group in policy.rules.values() for rule in group if rule.reads]
        terms = {term for rule in rules for term in (*rule.guards, rule.value)}
        self.in_rules = {_literal(text) for term in terms for text in term.texts("literal")}

    def answers(self) -> set[Truth]:
        answer = self.truth(self.variable(self.policy.resolve(self.policy.question)))
        answer = reduce(self.apply, self.gaps.lost_rules(), answer)
        self.spend(0)
        if not isinstance(answer, Unknown):
            return {"true" if answer else "false"}
        if answer.facts & self.doubts:
            return {"true", "false", "unknown"}
        wanted = {label.removesuffix(" is None") for label in answer.facts} - self.policy.asked
        self.missing = [spelling for name, spelling in self.policy.spellings.items() if name in wanted]
        return {"unknown"}

    def unknown(self, name: str) -> Any:
        return self.run.unknown_of(ANY, self.run.fact, name)

    def doubt(self) -> Any:
        self.doubts.add(label := f"doubt {len(self.doubts)}")
        return self.unknown(label)

    def either_one(self, one: Any, other: Any) -> Any:
        """A value that may be either. It is in doubt only where they differ."""
        return self.run.choose(self.truth(self.doubt()), one, other)

    def truth(self, value: Any) -> Any:
        # `employed = "retired"` is true in Python, but it is not a yes.
        is_text = any(isinstance(option, str | tuple) for option in leaves(value))
        return self.run.truth(self.doubt() if is_text else value)

    def value(self, term: CodeTerm) -> Any:
        self.spend(1)
        match term.operator, term.operands, term.text:
            case ("literal", _, text) if _literal(text) is not None:
                return self.doubt() if self.policy.listing.may_be_version(text) else _literal(text)
            case ("literal" | "doubt", _, _):
                return self.doubt()
            case ("name", _, name):
                return self.variable(self.policy.resolve(name))
            case ("and" | "or" as word, terms, _) | ("call", [("list", terms, _)], "all" | "any" as word):
                return self.connect(terms, decisive=word in ("or", "any"))
            case ("not" | "else", [operand], _):
                return self.run.negate(self.truth(self.value(operand)))
            case ("if", [then, condition, otherwise], _):
                return self.choose(self.truth(self.value(condition)), then, self.value(otherwise))
            case ("==", [operand, right], _) if right == NONE:  # A missing fact may yet have a value.
                labels = sorted(self.run.facts_of(self.value(operand)))
                is_doubted = self.doubts.intersection(labels)
                return self.doubt() if is_doubted else bool(labels) and self.unknown(f"{labels[0]} is None")
        return self.operate(term)

    def connect(self, terms: Iterable[CodeTerm], *, decisive: bool) -> Any:
        """`or` if True is decisive, `and` if False is. A decisive operand is the result's only ground."""
        result, start = not decisive, len(self.cited)
        for term in terms:
            end = len(self.cited)
            if (held := self.truth(self.value(term))) is decisive:
                del self.cited[start:end]
                return held
            result = (self.run.either if decisive else self.run.both)(result, held)
        return result

    def choose(self, condition: Any, then: CodeTerm, otherwise: Any, name: str = "") -> Any:
        if condition is False:
            return otherwise
        value = self.unknown(name) if name and then == NONE else self.value(then)
        return value if condition is True else self.run.choose(condition, value, otherwise)

    def apply(self, otherwise: Any, assignment: Assignment) -> Any:
        self.cited += assignment.blocks
        condition = self.connect(assignment.guards, decisive=False)
        return self.choose(condition, assignment.value, otherwise, assignment.name)

    def operate(self, term: CodeTerm) -> Any:
        operator, values = term.text or term.operator, list(map(self.value, term.operands))
        options = [list(leaves(value)) for value in values]
        if operator == "list":
            is_nested = any(isinstance(option, tuple) for item in options for option in item)
            return self.doubt() if is_nested else tuple(values)
        self.spend(prod(map(len, options)))
        if operator in COMPARISONS and not self.is_plain(term, options):
            return self.doubt()
        if operator in ("min", "max") and values[1:]:
            values = [tuple(values)]
        builtin = BUILTINS[operator]
        misfits = builtin.takes and not builtin.required <= len(values) <= len(builtin.takes)
        if misfits or operator in ("all", "any"):
            return self.doubt()
        try:
            values[0] = self.run.items_of(values[0], 0) if builtin.folds else values[0]
            value = self.run.conclude(self.run.operate, operator, values, 0)
        except Stop:
            return self.doubt()
        return self.doubt() if Stop in map(type, leaves(value)) else value

    def is_plain(self, comparison: CodeTerm, options: list[list[Any]]) -> bool:
        """Whether a comparison needs no common sense, given the values that each side may have."""
        operator, right = comparison.operator, comparison.operands[1]
        items = right.operands if right.operator == "list" else [right]
        if operator in ("==", "in") and any(map(self.gaps.may_be_text, items)):
            return False
        return all(_are_comparable(operator, one, other, self.in_rules) for one, other in product(*options))

    def variable(self, name: str) -> Any:
        if name not in self.known:
            self.known[name] = self.doubt(), set()  # For a fact that is defined by itself.
            outer, self.cited = self.cited, []
            self.known[name] = self.work_out(name), set(self.cited)
            self.cited = outer
        value, blocks = self.known[name]
        self.cited += blocks
        return value

    def work_out(self, name: str) -> Any:
        rules = self.policy.rules.get(name, [])
        if len(rules) > MAX_RULES_FOR_ONE_NAME:
            raise CannotJudge(TOO_COMPLEX)
        self.spend(len(rules) ** 2 // 10 + len(self.policy.listing.lines) // 50)
        if facts := self.policy.facts.get(name):
            # The user's word stands, unless a rule that applies contradicts it.
            stated = reduce(self.either_one, [self.apply(None, fact) for fact in facts])
            ruled = self.apply_all(name, [rule for rule in rules if rule.reads], stated)
            return stated if isinstance(ruled, Unknown) else self.either_one(stated, ruled)
        if name in self.policy.garbled or self.gaps.is_unclear(name):
            return self.doubt()
        default = self.default(name, rules)
        readings = [self.apply_all(name, order, default) for order in _orders(rules)]
        if readings[1:] and self.gaps.has_joint_requirements(name):
            return reduce(self.run.both, map(self.truth, readings))
        return reduce(self.either_one, readings)

    def default(self, name: str, rules: list[Assignment]) -> Any:
        """The value of a name when none of its rules applies."""
        may_be_stated = name not in self.policy.asked and self.gaps.may_be_stated(name)
        if may_be_stated or any(is_quantity(rule.value) for rule in rules):
            return self.doubt()
        if rules and self.silence_means_no:  # Where the rules only refuse, silence is a yes.
            return all(rule.value == FALSE for rule in rules)
        return self.unknown(name)

    def apply_all(self, name: str, assignments: list[Assignment], value: Any) -> Any:
        rule = None
        for assignment in assignments:
            if assignment.rule != rule:  # All branches of one `if` see the name's value from before it.
                rule, self.known[name] = assignment.rule, (value, set())
            value = self.apply(value, assignment)
        return value

    def spend(self, steps: int) -> None:
        """Count steps against the limit. Each case that the evaluator splits an unknown into is one."""
        splits, self.run.splits = self.run.splits, 0
        self.steps += steps + splits
        if self.steps > MAX_STEPS or splits > MAX_SPLITS_FOR_ONE_STEP:
            raise CannotJudge(TOO_COMPLEX)


@lru_cache(maxsize=4096)
def _literal(written: str) -> Any:
    """A truth value, a number, a date, or a text in a standard form. None if it has no one meaning."""
    if written in ("True", "False"):
        return written == "True"
    text = written[1:-1].replace("\\", "") if written[0] in "'\"" else written
    if _AMOUNT.fullmatch(text) and (number := read_number(text.replace("_", ""))) is not None:
        return int(number) if number.denominator == 1 else number
    words = " ".join(text.casefold().replace("_", " ").split())
    return read_date(text) or (None if text == written else words)


def _are_comparable(operator: str, left: Any, right: Any, in_rules: set[Any]) -> bool:
    match operator, left, right:
        case (_, Unknown(), _) | (_, _, Unknown()):
            return True
        case "==", str(), str():
            # A text that no rule mentions needs common sense: a "drill" may well be a "power tool".
            return left == right or {left, right} <= in_rules
        case "in", str(), str():
            return f" {left} " in f" {right} "
        case "in", _, tuple():
            items = [item for item in right if not isinstance(item, Unknown)]
            return left in items or not any(_may_be_same(left, item, in_rules) for item in items)
    return {type(left), type(right)} in ({bool}, {date}, {int}, {Fraction}, {int, Fraction})


def _may_be_same(one: Any, other: Any, in_rules: set[Any]) -> bool:
    if not (isinstance(one, str) and isinstance(other, str)):
        return not _are_comparable("==", one, other, in_rules)
    overlap = one in other or other in one or bool(set(one.split()) & set(other.split()))
    # Texts with digits, such as "18-65" or "March 2024", may be ranges or other spellings of one thing.
    return (overlap or any(map(str.isdigit, one + other))) and not {one, other} <= in_rules


def _orders(rules: list[Assignment]) -> Iterator[list[Assignment]]:
    """Yield each reasonable order of one name's rules. Within an order, the last that applies wins.

    Run as written, a later `if ... else` would erase every earlier rule, which no author means. So its
    `else` is moved to the front, as the default. Two such complete rules may be alternatives or joint
    requirements, so each gets an order of its own.
    """
    guarded = {each.guards for each in rules}
    general = {each.rule: each for each in rules if _is_catch_all(each, guarded)}
    if len(general) > 1 and rules[0].is_constant:  # An opening `x = False` is only a default.
        rules = rules[1:]
        general = {rule: each for rule, each in general.items() if rule >= rules[0].rule}
    for catch_all in general.values() or [None]:
        rivals = general.keys() - {catch_all and catch_all.rule}
        written = [each for each in rules if each is not catch_all and each.rule not in rivals]
        start = [replace(catch_all, guards=())] if catch_all else []
        exceptions = [each for each in written if _is_early_exception(each, written)]
        yield start + [each for each in written if each not in exceptions] + exceptions
        # A refusal before a complete rule is an exception to it. Otherwise a later grant may override it.
        if exceptions and not (catch_all and catch_all.rule > exceptions[-1].rule):
            yield start + written


def _is_catch_all(assignment: Assignment, guarded: set[tuple]) -> bool:
    """An unconditional assignment, or the `else` of an `if` whose other branches all set the name too."""
    return assignment.name not in assignment.reads and all(
        guard.operator == "else" and (*assignment.guards[:index], *guard.operands) in guarded
        for index, guard in enumerate(assignment.guards)
    )


def _is_early_exception(refusal: Assignment, rules: list[Assignment]) -> bool:
    """Whether this sets False before other rules set True, and none of those tests its conditions."""
    if refusal.value != FALSE or any(guard.operator == "else" for guard in refusal.guards[-1:]):
        return False
    grants = [other for other in rules if other.rule > refusal.rule and other.value != FALSE]
    return bool(grants) and not any(refusal.reads <= grant.reads for grant in grants)
