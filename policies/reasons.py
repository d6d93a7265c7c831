"""Why a case came out as it did: verdicts for people, and explanations for programs."""

from collections.abc import Iterator, Mapping
from itertools import islice

from . import nodes
from .cells import UNKNOWN, plain_value
from .deciding import CaseRun, decide_case
from .decision import Condition, Explanation, Reason, Value, Verdict
from .evaluation.tracing import Step
from .facts import flat_facts, with_fact
from .grounds import Ground, grounds_of
from .language import ENGLISH, Language, phrase
from .source import QuotedRule, Source
from .types import Outcome
from .wording import Wording, can_show, capitalised, question_of

_MOST_FAILURES, _MOST_FINDINGS, _MOST_EXPLAINED = 8, 12, 200
_NOTES = {"assumed": phrase("Assumed: {0}"), "fitted": phrase("Fitted: {0}")}
_FAILS = phrase("The policy fails on this case. {0}: {1}")


def verdicts_of(case: CaseRun, language: Language, names: Mapping[str, str]) -> Iterator[Verdict]:
    """The verdicts of a traced case. An item of a list is called by its `name`, unless `names` has one."""
    facts = ((*path.rpartition("."), value) for path, value in flat_facts(case.facts).items())
    own = {item: value for item, _, fact, value in facts if fact == "name" and isinstance(value, str)}
    wording = Wording(case.book, language, {**own, **names}, set(case.presumed))
    for outcome in case.terms.outcomes:
        question = capitalised(language.say(question_of(outcome)))
        has_members = case.has_members(outcome)
        for place, result in enumerate(case.results[outcome.name]):
            grounds = grounds_of(case, outcome.name, place if has_members else None)
            if result is False and not has_members:
                grounds += _further_failures(case, outcome, grounds)
            if why := case.why_open(result):
                parts = (_FAILS, why.place, why.reason) if why.kind == "error" else (why.reason,)
                status, value, answer = why.kind, None, language.say(*parts)
            else:
                type = outcome.type.item if has_members else outcome.type
                said = language.value(result, type or outcome.type)
                status, value = "decided", plain_value(result)
                answer = capitalised(said) if isinstance(result, bool) else said
            member = capitalised(wording.about(f"{outcome.each}.{place}")) if has_members else ""
            reasons = tuple(_reasons(grounds, wording))
            yield Verdict(outcome.name, question, status, answer, reasons, value, member)


def _further_failures(case: CaseRun, outcome: Outcome, grounds: list[Ground]) -> list[Ground]:
    """The other reasons for a refusal, which evaluation misses because it stops at the first.

    Each is found by making the facts behind the last reason unknown, and deciding the case again.
    """
    facts, terms = case.facts, case.terms._replace(outcomes=[outcome], presume=False)
    further, hidden = [], set[str]()
    for _ in range(_MOST_FAILURES):
        steps = (part for ground in grounds if ground.rule == grounds[0].rule for part in ground.step.walk())
        used = {step.path for step in steps if step.path and not isinstance(step.value, dict)} - hidden
        hidden |= used
        for path in sorted(used, reverse=True):
            facts = with_fact(facts, path, UNKNOWN)
        if not used or (case := decide_case(facts, terms)).results[outcome.name][0] is not False:
            break
        further += (grounds := grounds_of(case, outcome.name))
    return further


def _reasons(grounds: list[Ground], wording: Wording) -> Iterator[Reason]:
    say, by_rule = wording.language.say, dict[QuotedRule, list[Ground]]()
    for ground in grounds:
        by_rule.setdefault(ground.rule, []).append(ground)
    for rule, under in by_rule.items():
        found = list(filter(None, dict.fromkeys(map(wording.sentence, under))))
        if (rest := len(found) - _MOST_FINDINGS) > 1:
            found[_MOST_FINDINGS:] = [say("And {0} more.", rest)]
        *first, last = [say(comment.text) for comment in rule.comments if comment.kind == "quote"] or [""]
        # The items of a list in the document have no full stops to part them.
        quotation = " ".join([*(f"{text};" if text[-1:].isalnum() else text for text in first), last])
        notes = (say(_NOTES[note.kind], say(note.text)) for note in rule.comments if note.kind in _NOTES)
        if found or rule.comments:
            yield Reason(quotation, tuple(found), tuple(notes), rule.line, rule.file)


def explanations_of(case: CaseRun) -> dict[str, Explanation]:
    wording = Wording(case.book, ENGLISH, {}, set(case.presumed))
    return {name: _explanation(case, name, function, wording) for name, function in case.steps.items()}


def _explanation(case: CaseRun, name: str, function: Step, wording: Wording) -> Explanation:
    rules, source, why = case.book.rules, case.book.source, case.decision.open.get(name)
    grounds, steps, returned = grounds_of(case, name), list(function.walk()), function.last_return()
    used = (step.node.definition if isinstance(step.node, nodes.Global) else step.node for step in steps)
    lines = tuple(dict.fromkeys(node.span.line for node in used))
    sources = [comment for ground in grounds for comment in ground.rule.comments]
    if not why:  # An assumption that was only passed through may still have changed the outcome.
        passed = (comment for line in lines if line in rules for comment in rules[line].comments)
        sources += (comment for comment in passed if comment.kind in _NOTES)
    values = {repr(value): value for step in steps if (value := _named_value(step, source))}
    stated = (ground for ground in grounds if ground.kind in ("test", "fact") and not ground.is_detail)
    tests = (ground for ground in stated if type(ground.step.value) is bool)
    found = {wording.sentence(ground): ground.step for ground in islice(tests, _MOST_EXPLAINED)}
    return Explanation(
        sources=tuple(dict.fromkeys(sources)),
        lines=lines,
        line=why.line if why else returned.span.line if returned else None,
        values=tuple(values.values())[-_MOST_EXPLAINED:],
        conditions=tuple(_condition(step, sentence, source) for sentence, step in found.items() if sentence),
    )


def _condition(step: Step, sentence: str, source: Source) -> Condition:
    line = step.node.span.line
    parts = [part for part in step.parts if not isinstance(part.node, nodes.Constant)]
    parts += (part for part in islice(step.walk(), 50) if part.path)
    shown = {part.path or source.code(part.node.span): part.value for part in parts if can_show(part.value)}
    values = tuple(Value(name, plain_value(value), line) for name, value in shown.items())
    return Condition(line, source.code(step.node.span), step.value, values, sentence)


def _named_value(step: Step, source: Source) -> Value | None:
    match step.node:
        case nodes.Assign(targets=[str(name), *_]) if step.parts and can_show(step.parts[0].value):
            return Value(name, plain_value(step.parts[0].value), step.node.span.line)
        case nodes.Call() if can_show(step.value):
            return Value(source.code(step.node.span), plain_value(step.value), step.node.span.line)
    return None
