"""Findings that need no document: marked readings, unused and unreachable code, and gaps in tables."""

import ast
from collections.abc import Iterable, Iterator, Set

from .._examples import Example
from .._rules import Outline, called, code_in, lines_of
from ._finding import Finding


def marked_readings(outline: Outline) -> Iterator[Finding]:
    for comment in outline.policy.comments:
        if comment.kind != "quote":
            yield Finding(comment.kind, comment.line, f"{comment.kind.capitalize()}: {comment.text}")
    for node in code_in(outline.policy.tree):
        if isinstance(node, ast.Call) and called(node) == "undecided":
            reason = " ".join(str(getattr(part, "value", ast.unparse(part))) for part in node.args)
            yield Finding("undecided", node.lineno, f"Left undecided: {reason}")


def unused_names(outline: Outline) -> Iterator[Finding]:
    policy = outline.policy
    used = outline.with_what_they_use(_outcome_lines(outline))
    read = {n.attr for line in used for n in outline.nodes_at.get(line, ()) if isinstance(n, ast.Attribute)}
    waiting, seen = list(policy.facts), set()
    for field in waiting:
        if field.line not in seen and field.name not in read:
            message = f"No rule uses the fact {field.name} (“{field.question}”). A rule may be missing."
            yield Finding("unused", field.line, message)
        elif field.line not in seen:
            type = field.type
            while type.item:
                type = type.item
            waiting += type.fields
        seen.add(field.line)
    for name, definition in outline.definitions.items():
        if definition.lineno not in used:
            yield Finding("unused", definition.lineno, f"No outcome uses {name}. A rule may be missing.")
        elif isinstance(definition, ast.FunctionDef):
            names = [node for node in code_in(definition) if isinstance(node, ast.Name)]
            loaded = {node.id for node in names if isinstance(node.ctx, ast.Load)}
            for step in ast.walk(definition):
                for target in step.targets if isinstance(step, ast.Assign) else ():
                    if isinstance(target, ast.Name) and target.id not in loaded:
                        yield Finding(
                            "unused", target.lineno, f"{target.id} is worked out and then never used."
                        )


def _outcome_lines(outline: Outline) -> list[int]:
    functions = (outline.definitions[outcome.name] for outcome in outline.policy.outcomes)
    return [line for node in functions for line in lines_of(node)]


def first_lines_missed(outline: Outline, reached: Set[int]) -> Iterator[int]:
    """In each block that starts or is entered, the first statement that is not among the `reached` lines."""

    def missed(block: list[ast.stmt]) -> Iterator[int]:
        for statement in (s for s in block if not isinstance(s, ast.Expr | ast.Pass)):
            if statement.lineno not in reached:
                yield statement.lineno
                return
            if isinstance(statement, ast.If):
                yield from missed(statement.body)
                yield from missed(statement.orelse)

    used = outline.with_what_they_use(_outcome_lines(outline))
    for node in outline.policy.tree.body:
        if isinstance(node, ast.FunctionDef) and node.lineno in used:
            yield from missed(node.body)


def unreachable_code(outline: Outline, examples: Iterable[Example]) -> Iterator[Finding]:
    reached = set(outline.policy.reachable_lines())
    if any(first_lines_missed(outline, reached)):
        traces = (how for example in examples for how in example.decision.explanations.values())
        reached.update(line for how in traces for line in how.lines)
    for line in first_lines_missed(outline, reached):
        rule = outline.rule_at(line)
        # A last `undecided` after every option has been dealt with is a precaution, not a mistake.
        if not rule.code.removeprefix("else: ").startswith("return undecided("):
            cause = "Its condition cannot hold, or an earlier rule always decides."
            yield Finding("unreachable", line, f"No case can reach `{rule.code}`. {cause}")


def table_gaps(outline: Outline, examples: Iterable[Example]) -> Iterator[Finding]:
    """A gap counts only if some case runs into it, since an earlier rule often deals with the missing key."""
    lookups = [node for node in code_in(outline.policy.tree) if isinstance(node, ast.Subscript)]
    tables = {name for name, value in outline.policy.constants.items() if isinstance(value, dict | tuple)}
    has_dict = any(isinstance(node, ast.Dict | ast.DictComp) for node in code_in(outline.policy.tree))
    # A made-up list of facts may be too short, which is no fault of the policy. Its own lists count.
    listing = {node.lineno for node in lookups if ast.unparse(node).partition("[")[0] in tables}
    if not listing and not (lookups and has_dict):
        return
    failures = (why for e in examples for why in e.decision.open.values() if why.kind == "error")
    for why in dict.fromkeys(failures):
        if why.line and ("table has no" in why.reason or ("has no" in why.reason and why.line in listing)):
            yield Finding("table_gap", why.line, f"{why.reason} A case that needs it gets no outcome.")
