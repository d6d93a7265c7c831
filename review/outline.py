"""A policy as rules: each stretch of code under the sentences that it quotes, and each cell of its tables."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cached_property
from typing import Any

from ..policies import Comment, Policy
from ..policies.deciding import CaseRun
from ..policies.evaluation.tracing import Step
from ..policies.evaluation.values import Unknown
from ..policies.grounds import grounds_of
from ..policies.nodes import (
    Call,
    Constant,
    Definition,
    Function,
    Global,
    If,
    Node,
    Operation,
    Statement,
)
from .document import Figure, values_in

_LONGEST_QUOTE = 240


@dataclass(frozen=True)
class Rule:
    """The line of a policy that decided something, with its code and the sentence quoted over it, if any.

    In a book, `path` names its file. `at` counts the lines of the policy's whole `source`.
    """

    line: int
    code: str
    quote: str
    path: str = ""
    at: int = field(default=0, repr=False)

    def __str__(self) -> str:
        text = textwrap.shorten(self.quote or self.code, _LONGEST_QUOTE, placeholder=" …")
        return f"{where(self.line, self.path)}, " + (f"“{text}”" if self.quote else f"`{text}`")


class Outline:
    """Which comments govern each line of a policy. Lines are those of its whole `source`."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.lines = policy, policy.source.split("\n")
        # An outcome for each member is run in a form of its own, which stands for the written one.
        by_place = {node.span: node for node in (*policy.book.definitions, *policy.book.functions.values())}
        self.definitions = [by_place[span] for span in sorted(by_place, key=lambda span: span.line)]
        self.nodes = list(dict.fromkeys(node for whole in self.definitions for node in whole.walk()))
        self.comments_over: dict[int, list[Comment]] = {}
        for comment in policy.comments:
            self.comments_over.setdefault(comment.code_line, []).append(comment)
        self._quoted = {comment.code_line for comment in policy.comments if comment.kind == "quote"}
        self._quoting = {node for node in self.definitions if not self._quoted.isdisjoint(lines_of(node))}
        # For each line, the line over which its quotations stand, or 0.
        self.heads: dict[int, int] = {}
        for definition in self.definitions:
            self._govern([definition], 0)
        self.nodes_at: dict[int, list[Node]] = {}
        self.nodes_under: dict[int, list[Node]] = {}
        for node in self.nodes:
            self.nodes_at.setdefault(node.span.line, []).append(node)
            self.nodes_under.setdefault(self.heads.get(node.span.line, 0), []).append(node)

    def _govern(self, block: Sequence[Node], outer: int) -> None:
        """A quotation governs its statement, and those after it that carry it on."""
        head = outer
        for statement in block:
            start = statement.span.line
            if start in self._quoted:
                head = start
            elif head != outer and not self._carries_on(statement, head):
                head = outer
            inner = head
            for line in lines_of(statement):
                inner = self.heads[line] = line if line in self._quoted else inner
            for part in ("body", "otherwise"):
                self._govern(getattr(statement, part, ()), head)

    def _carries_on(self, statement: Node, head: int) -> bool:
        """Whether it uses a value that the rule named, or has a figure that the rule's words state."""
        if (rule := self.policy.rules.get(statement.span.line)) and rule.line == head:
            return True
        stated = values_in(" ".join(quote.text for quote in self.quotes_at(head)))
        code = statement.test if isinstance(statement, If) else statement
        return any(figure_of(node) in stated - {0, 1} for node in code.walk())

    def quotes_at(self, line: int) -> list[Comment]:
        return [c for c in self.comments_over.get(self.heads.get(line, 0), ()) if c.kind == "quote"]

    @cached_property
    def in_use(self) -> set[Node]:
        """The nodes that an outcome, or a rule across facts, may come to."""
        names = {outcome.name for outcome in self.policy.outcomes}
        functions = (node for node in self.definitions if isinstance(node, Function))
        return with_what_they_use(f for f in functions if f.name in names or f.type.kind == "none")

    def content_at(self, line: int) -> list[str]:
        """The code at a line, or under the comment there, with its function and its quotations."""
        start = next((c.code_line for c in self.policy.comments if c.line == line), line)
        end = max(
            (n.span.end_line for n in self.nodes_at.get(start, ()) if isinstance(n, Statement)), default=start
        )
        code = (" ".join(text.split()) for text in self.lines[start - 1 : end] if is_code(text))
        owner = next((node.name for node in self.definitions if start in lines_of(node)), "")
        return [owner, *code, *(quote.text for quote in self.quotes_at(start))]

    def statement_line(self, node: Node) -> int:
        """The line on which the statement or the constant that holds an expression starts."""
        starts = (whole.span.line for whole in self.nodes if isinstance(whole, Statement | Definition))
        return max(line for line in starts if line <= node.span.line)

    def rule_at(self, line: int) -> Rule:
        """The rule on a line. What follows straight on an `if` is named together with that `if`."""
        code, above = self.lines[line - 1].strip(), self.lines[line - 2].strip()
        follows = above.startswith(("if ", "elif ", "else")) and above[-1] == ":"
        at, code = (line - 1, f"{above} {code}") if follows else (line, code)
        path, number = self.policy.place(at)
        return Rule(number, code, " ".join(quote.text for quote in self.quotes_at(line)), path, at)

    def deciding_rule(self, trace: CaseRun, outcome: str) -> Rule | None:
        """The rule that gave an outcome: its `return`, or the last test if that one only passes it on."""
        why, returned = trace.decision.open.get(outcome), trace.steps[outcome].last_return()
        if why or not returned:
            return self.rule_at(why.line) if why and why.line else None
        rule = self.rule_at(returned.span.line)
        calls = (node for node in self.nodes_at.get(rule.at, ()) if isinstance(node, Call))
        is_own = rule.quote and not any(call.function in self._quoting for call in calls)
        if is_own or not isinstance(returned.value, Constant):
            return rule
        tests = [g for g in grounds_of(trace, outcome) if g.kind in ("test", "fact")]
        last = tests[-1].step.node.span.line if tests else 0
        return self.rule_at(last) if self.quotes_at(last) else rule

    def with_node(self, node: Node, other: Node) -> Policy:
        """The policy with one node replaced. Naming all that stays the same saves most of the time."""
        above, waiting = {node}, [node]
        while waiting:
            new = self._holders.get(waiting.pop(), set()) - above
            above |= new
            waiting += new
        beside = {part for holder in above for part in _leads_to(holder)}.union(self.definitions) - above
        return self.policy.with_nodes({kept: kept for kept in beside} | {node: other})

    @cached_property
    def _holders(self) -> dict[Node, set[Node]]:
        found: dict[Node, set[Node]] = {}
        for node in with_what_they_use(self.definitions):
            for part in _leads_to(node):
                found.setdefault(part, set()).add(node)
        return found

    @cached_property
    def cells(self) -> dict[Node, str]:
        """Each cell of a table at the top level, with a name such as `FEES[Cuba][First]`."""

        def within(node: Node, name: str) -> Iterator[tuple[Node, str]]:
            if not (entries := entries_of(node)):
                yield node, name
            for place, (key, cell) in enumerate(entries):
                yield from within(cell, f"{name}[{self.policy.code(key) if key else place}]")

        tables = (node for node in self.definitions if isinstance(node, Definition))
        return dict(cell for t in tables if entries_of(t.expression) for cell in within(t.expression, t.name))

    def first_missed(self, is_reached: Callable[[Statement], bool]) -> Iterator[Statement]:
        """In each block that starts or is entered, the first statement for which `is_reached` is false."""

        def missed(block: Sequence[Statement]) -> Iterator[Statement]:
            for statement in block:
                if not is_reached(statement):
                    yield statement
                    return
                if isinstance(statement, If) and statement.body:
                    yield from missed(statement.body)
                    yield from missed(statement.otherwise)

        for node in self.definitions:
            if isinstance(node, Function) and node in self.in_use and node.type.kind != "none":
                yield from missed(node.body)


def with_what_they_use(start: Iterable[Node]) -> set[Node]:
    """These nodes, those inside them, and those of the constants and helpers that they name."""
    found, waiting = set(), list(start)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += _leads_to(node)
    return found


def _leads_to(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Call):
        return (*node.parts, node.function)
    return (node.definition,) if isinstance(node, Global) else node.parts


def nodes_used(outcome: Step) -> set[Node]:
    """The code that an outcome ran. Of a table, that is the cells that were looked up, or else all."""
    steps = set(outcome.walk())
    # With facts missing, both arms of a test are followed, and nothing rests on either.
    tests = [step for step in steps if type(step.node) is If and isinstance(step.parts[0].value, Unknown)]
    steps = steps.difference(tests, *(arm.walk() for test in tests for arm in test.parts[1:]))
    used, looked_up = {step.node for step in steps}, {}
    for step in steps:
        if type(step.node) is Operation and step.node.name == "index" and len(step.parts) == 2:
            looked_up.setdefault(id(step.parts[0].value), []).append(step.parts[1].value)

    def cells(node: Node, table: Any) -> Iterator[Node]:
        if not (entries := entries_of(node)):
            yield from (part for part in with_what_they_use([node]) if isinstance(part, Constant))
        elif type(table) not in (dict, tuple) or len(table) != len(entries):
            yield from (cell for _, entry in entries for cell in cells(entry, None))
        else:
            keys = table if type(table) is dict else range(len(table))
            for (_, entry), key in zip(entries, keys, strict=True):
                yield from cells(entry, table[key]) if key in looked_up.get(id(table), [key]) else ()

    constants = {node.definition for node in used if isinstance(node, Global)}
    used |= {constant.expression for constant in constants if id(constant.value) not in looked_up}
    return used.union(*(cells(constant.expression, constant.value) for constant in constants))


def entries_of(node: Node) -> list[tuple[Node | None, Node]]:
    """The keys and cells of a table that is written out. The items of a list have no keys."""
    match node:
        case Operation(name="dated", operands=[table]):
            return entries_of(table)
        case Operation(name="table", operands=[Operation(name="list", operands=pairs)]):
            return [(pair.parts[0], pair.parts[1]) for pair in pairs]
        case Operation(name="list", operands=items):
            return [(None, item) for item in items]
    return []


def figure_of(node: Node) -> Figure | None:
    """The number or date that a node writes out, or names as a constant."""
    value = node.definition.value if isinstance(node, Global) else getattr(node, "value", None)
    if type(value) in (int, Fraction):
        return Fraction(value)  # type: ignore[arg-type]
    return value if isinstance(value, date) else None


def lines_of(node: Node) -> range:
    return range(node.span.line, node.span.end_line + 1)


def is_code(line: str) -> bool:
    return line.strip()[:1] not in "#"


def where(line: int, path: str = "") -> str:
    return f"{path}, line {line}" if path else f"line {line}"


def capitalised(place: str) -> str:
    """A place at the start of a sentence. The name of a file stays as it is."""
    return place[0].upper() + place[1:] if place.startswith(("line ", "document, ")) else place
