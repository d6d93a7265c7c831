"""The record of how an outcome was reached, for programs. `reasons` gives the same for people."""

from itertools import islice

from . import nodes
from .cells import plain_value
from .deciding import Trace
from .decision import Condition, Explanation, Value
from .evaluation.tracing import Step
from .grounds import Ground, grounds_of
from .source import Source
from .wording import Wording, can_show

_MOST_SHOWN = 200


def explanation_of(trace: Trace, name: str, wording: Wording) -> Explanation:
    book, why = trace.evaluation.book, trace.decision.open.get(name)
    grounds, steps = grounds_of(trace, name), list(trace.steps[name].walk())
    found = ((ground, wording.sentence(ground)) for ground in grounds if _is_condition(ground))
    tests = {sentence: ground.step for ground, sentence in islice(found, _MOST_SHOWN) if sentence}
    used = (step.node.definition if isinstance(step.node, nodes.Global) else step.node for step in steps)
    lines = tuple(dict.fromkeys(node.span.line for node in used))
    sources = [comment for ground in grounds for comment in ground.rule.comments]
    if not why:  # A reading that was only passed through may still have changed the outcome.
        passed = (book.rules[line] for line in lines if line in book.rules)
        sources += (comment for rule in passed for comment in rule.comments if comment.kind != "quote")
    named = filter(None, (_named_value(step, book.source) for step in steps))
    values = {(value.name, value.line, repr(value.value)): value for value in named}
    returned = trace.steps[name].last_return()
    return Explanation(
        tuple(dict.fromkeys(sources)),
        lines,
        why.line if why else returned.span.line if returned else None,
        tuple(values.values())[-_MOST_SHOWN:],
        tuple(_condition(step, sentence, book.source) for sentence, step in tests.items()),
    )


def _condition(step: Step, sentence: str, source: Source) -> Condition:
    line = step.node.span.line
    parts = [part for part in step.parts if not isinstance(part.node, nodes.Constant)]
    parts += (part for part in islice(step.walk(), 50) if part.path)
    shown = {part.path or source.code(part.node.span): part.value for part in parts if can_show(part.value)}
    values = tuple(Value(name, plain_value(value), line) for name, value in shown.items())
    return Condition(line, source.code(step.node.span), bool(step.value), values, sentence)


def _named_value(step: Step, source: Source) -> Value | None:
    match step.node:
        case nodes.Assign(targets=[str(name), *_]) if step.parts and can_show(step.parts[0].value):
            return Value(name, plain_value(step.parts[0].value), step.node.span.line)
        case nodes.Call() if can_show(step.value):
            return Value(source.code(step.node.span), plain_value(step.value), step.node.span.line)
    return None


def _is_condition(ground: Ground) -> bool:
    is_test = ground.kind == "test" or (ground.kind == "fact" and type(ground.step.value) is bool)
    return is_test and not ground.context.is_detail
