"""A decision as a person reads it: each answer, with the rules that it rests on and what was found."""

import ast
import math
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from ._decision import Condition, Decision, Explanation, Question, Value, path_in_words
from ._policy import Facts, Policy
from ._types import Outcome, Type
from .cells import BLANK, write_value
from .facts import field_at, flat_facts, with_fact

_MOST_FAILURES, _MOST_FINDINGS = 8, 12
_BETWEEN = re.compile(r"\b(days|months|years)_between\(([\w.]+|date\([^()]*\)), ([\w.]+|date\([^()]*\))\)")
_NAME = re.compile(r"\b[^\W\d][\w.]*")


@dataclass(frozen=True)
class Reason:
    """A rule that an answer rests on.

    Attributes:
        rule: The document's own words. It is empty where the policy quotes none.
        found: The person's values beside the rule's limits, and the amounts that it gave.
        notes: How the policy reads the rule, where the document leaves that open.
        line: The rule's line in the policy.
    """

    rule: str
    found: tuple[str, ...]
    notes: tuple[str, ...]
    line: int


@dataclass(frozen=True)
class Verdict:
    """One outcome in words.

    Attributes:
        outcome: Its name.
        question: The question that it answers.
        status: `decided`, or why it is open: `missing`, `undecided` or `error`.
        answer: The value, or a sentence on why there is none.
        reasons: The rules that it rests on. For a refusal, these are the rules that failed.
    """

    outcome: str
    question: str
    status: str
    answer: str
    reasons: tuple[Reason, ...]


def verdicts_for(
    policy: Policy, facts: Facts, outcomes: Collection[str] | None = None
) -> tuple[Verdict, ...]:
    """Decide a case, and put each outcome in words for the person whose case it is.

    Args:
        policy: The policy that decides.
        facts: What is known, as for `Policy.decide`.
        outcomes: The names of the outcomes, if not all of them.

    Example:
        >>> (verdict,) = verdicts_for(policy, {"distance_km": 45}, ["eligible"])
        >>> verdict.answer, verdict.reasons[0].found
        ('No', ('Distance km is 45, which is less than 80.',))
    """
    decision = policy.decide(facts, outcomes=outcomes)
    verdicts: list[Verdict] = []
    for outcome in (outcome for outcome in policy.outcomes if outcome.name in decision.outcomes):
        verdict = _verdict(policy, facts, decision, outcome)
        # An amount that rests on eligibility shares its reasons, so that a reader can be shown them once.
        earlier = {reason.line: reason for other in verdicts for reason in other.reasons}
        reasons = tuple(r if r.found else earlier.get(r.line, r) for r in verdict.reasons)
        verdicts.append(replace(verdict, reasons=reasons))
    return tuple(verdicts)


def _verdict(policy: Policy, facts: Facts, decision: Decision, outcome: Outcome) -> Verdict:
    value, why = decision.outcomes[outcome.name], decision.open.get(outcome.name)
    explanations = [decision.explanations[outcome.name]]
    if value is False:
        explanations += _further_failures(policy, facts, outcome.name, explanations[0])
    is_refusal = not value and any(how.conditions for how in explanations)
    reasons = () if why and why.kind == "missing" else _reasons(policy, explanations, is_refusal)
    if why is None:
        answer = write_value(value).capitalize() if type(value) is bool else write_value(value)
    else:
        answer = f"The policy fails at line {why.line}. {why.reason}" if why.kind == "error" else why.reason
    question = path_in_words(outcome.question) if outcome.question.isidentifier() else outcome.question
    return Verdict(outcome.name, _capitalised(question), why.kind if why else "decided", answer, reasons)


def _further_failures(policy: Policy, facts: Facts, name: str, how: Explanation) -> Iterable[Explanation]:
    """The other reasons for a refusal, which evaluation misses because it stops at the first.

    Each is found by making the facts behind the last reason unknown, and deciding the case again.
    """
    known = policy.read_facts(facts)
    for _ in range(_MOST_FAILURES):
        paths = flat_facts(known)
        used = [v.name for c in how.conditions for v in c.values if paths.get(v.name, BLANK) is not BLANK]
        for path in used:
            known = with_fact(known, path, BLANK)
        if not used or (again := policy.decide(known, outcomes=[name])).outcomes[name] is not False:
            return
        how = again.explanations[name]
        yield how


def _reasons(policy: Policy, explanations: list[Explanation], is_refusal: bool) -> tuple[Reason, ...]:
    """A finding belongs to the nearest comment above it in the same function."""
    starts = sorted({c.code_line for c in policy.comments} | {node.lineno for node in policy.tree.body})
    sources = dict.fromkeys(comment for how in explanations for comment in how.sources)
    found: dict[int, dict[str, None]] = {} if is_refusal else {comment.code_line: {} for comment in sources}
    for how in explanations:
        tests = (c for c in how.conditions if is_refusal or not any(map(_is_counter, c.values)))
        for line, finding in [(c.line, _as_answer(policy, c) or _finding(policy, c)) for c in tests]:
            found.setdefault(starts[bisect_right(starts, line) - 1], {})[_capitalised(finding)] = None
        for value in () if is_refusal else filter(_is_amount, how.values):
            if (start := starts[bisect_right(starts, value.line) - 1]) in found:
                amount = f"{path_in_words(value.name)} is {write_value(value.value)}."
                found[start][_capitalised(amount)] = None
        if how.line in starts:
            found.setdefault(how.line, {})
    if not is_refusal and found.keys() - (passed_over := _passed_over(policy, starts, explanations[0].lines)):
        found = {start: findings for start, findings in found.items() if start not in passed_over}
    reasons = []
    for start, findings in found.items():
        comments = [comment for comment in policy.comments if comment.code_line == start]
        rule = " ".join(comment.text for comment in comments if comment.kind == "quote")
        notes = tuple(f"{c.kind.capitalize()}: {c.text}" for c in comments if c.kind != "quote")
        if rule or notes or findings:
            reasons.append(Reason(rule, _shortened(list(findings)), notes, start))
    return tuple(reasons)


def _passed_over(policy: Policy, starts: list[int], lines: Collection[int]) -> set[int]:
    """The `if` lines of an amount's function whose bodies did not run. They are about other cases."""
    functions = (node for node in policy.tree.body if isinstance(node, ast.FunctionDef))
    amounts = (
        function for function in functions if function.returns and ast.unparse(function.returns) != "bool"
    )
    branches = (node for function in amounts for node in ast.walk(function) if isinstance(node, ast.If))
    ends = dict(zip(starts, [*starts[1:], math.inf], strict=True))
    return {
        node.lineno
        for node in branches
        if node.lineno in ends
        and not any(
            node.body[0].lineno <= line < max(ends[node.lineno], node.body[0].lineno + 1) for line in lines
        )
    }


def _is_counter(value: Value) -> bool:
    return value.name in ("i", "j", "k")


def _is_amount(value: Value) -> bool:
    return value.name.isidentifier() and type(value.value) in (int, float)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _shortened(findings: list[str]) -> tuple[str, ...]:
    rest = len(findings) - _MOST_FINDINGS
    return (*findings[:_MOST_FINDINGS], f"And {rest} more.") if rest > 1 else tuple(findings)


def _as_answer(policy: Policy, condition: Condition) -> str | None:
    """A fact that was found to be yes, no or none, as its question and the answer, or as an absent record."""
    for fact in (value for value in condition.values if isinstance(value.value, bool | None)):
        field, answer = field_at(Type("record", fields=policy.facts), fact.name), write_value(fact.value)
        # A named value may share a fact's name, but only the fact is read as an attribute.
        if field and f".{field.name}" in condition.code and condition.sentence == f"{fact.name} is {answer}":
            about = Question(fact.name, field.question, field.type).about
            if field.type.kind == "record":
                said = f"There is no {path_in_words(field.name)}."
            elif field.question.endswith("?"):
                said = f"{field.question} {answer.capitalize()}."
            else:
                return None
            return f"{about}: {said}" if about else said
    return None


def _finding(policy: Policy, condition: Condition) -> str:
    """The condition's sentence, with words for the names in it. The values stay as they are."""
    names = sorted((value.name for value in condition.values), key=len, reverse=True)
    pattern = "|".join(rf"(?<![\w.]){re.escape(name)}(?= is | \()" for name in names)

    def in_words(name: re.Match[str]) -> str:
        # A name such as `c.age` or `person.age` starts with a parameter, which means nothing to a reader.
        return path_in_words(name[0] if policy.has_fact(name[0]) else name[0].split(".", 1)[-1])

    def code_in_words(code: re.Match[str]) -> str:
        spans = _BETWEEN.sub(r"the number of \1 from \2 to \3", code[0])
        return _NAME.sub(in_words, spans).replace(" * ", " × ")

    return f"{re.sub(pattern, code_in_words, condition.sentence) if names else condition.sentence}."
