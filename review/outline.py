"""A policy as rules: each stretch of code under the sentences that it quotes, and each cell of its tables."""

import textwrap
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from ..policies import Comment, Policy
from ..policies.nodes import Call, Definition, Function, Global, If, Node, Operation, Statement
from ..support.work import grouped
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


class TableCell(NamedTuple):
    """`name` is such as `FEES["Cuba"]["First"]`, and `steps` has the table and the key at each depth."""

    node: Node
    name: str
    steps: tuple[tuple[Any, Any], ...] = ()


class Outline:
    """Which comments govern each line of a policy. Lines are those of its whole `source`.

    Attributes:
        heads: For each line, the line over which its quotations stand, or 0.
        nodes_under: The code that each of those heads governs.
        in_use: The nodes that an outcome, or a rule across facts, may come to.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy, self.lines = policy, policy.source.split("\n")
        by_place = {node.span: node for node in (*policy.book.definitions, *policy.book.functions.values())}
        self.definitions = sorted(by_place.values(), key=lambda node: node.span.line)
        self.nodes = list(dict.fromkeys(node for whole in self.definitions for node in whole.walk()))
        self.in_use = with_what_they_use([*policy.book.functions.values(), *policy.book.checks])
        self._quotes = grouped((c for c in policy.comments if c.kind == "quote"), lambda c: c.code_line)
        self.heads: dict[int, int] = {}
        for definition in self.definitions:
            self._govern([definition], 0)
        self.nodes_at = grouped(self.nodes, lambda node: node.span.line)
        self.nodes_under = grouped(self.nodes, lambda node: self.heads.get(node.span.line, 0))

    def _govern(self, block: Sequence[Node], outer: int) -> None:
        """A quotation governs its statement, and those after it that carry it on."""
        head = outer
        for statement in block:
            if statement.span.line in self._quotes:
                head = statement.span.line
            elif head != outer and not self._carries_on(statement, head):
                head = outer
            inner = head
            for line in lines_of(statement):
                inner = self.heads[line] = line if line in self._quotes else inner
            for part in ("body", "otherwise"):
                self._govern(getattr(statement, part, ()), head)

    def _carries_on(self, statement: Node, head: int) -> bool:
        """Whether it uses a value that the rule named, or has a figure that the rule's words state."""
        if (rule := self.policy.book.rules.get(statement.span.line)) and rule.line == head:
            return True
        stated = values_in(" ".join(quote.text for quote in self.quotes_at(head))) - {0, 1}
        code = statement.test if isinstance(statement, If) else statement
        return any(figure_of(node) in stated for node in code.walk())

    def quotes_at(self, line: int) -> list[Comment]:
        return self._quotes.get(self.heads.get(line, 0), [])

    def has_quotes(self, function: Function) -> bool:
        return not self._quotes.keys().isdisjoint(lines_of(function))

    @cached_property
    def comment_at(self) -> dict[int, Comment]:
        """The comment on each line that has one, or a part of one that is wrapped."""
        found = {comment.line: comment for comment in self.policy.comments}
        for at, text in enumerate(self.lines, 1):
            if at - 1 in found and text.lstrip().startswith("#") and text.strip("# ") in found[at - 1].text:
                found.setdefault(at, found[at - 1])
        return found

    def content_at(self, line: int) -> list[str]:
        """The code at a line, or under the comment there, with its function and its quotations."""
        start = next((c.code_line for c in self.policy.comments if c.line == line), line)
        end = max([start, *(n.span.end_line for n in self.nodes_at[start] if isinstance(n, Statement))])
        code = (" ".join(text.split()) for text in self.lines[start - 1 : end] if is_code(text))
        owner = next((node.name for node in self.definitions if start in lines_of(node)), "")
        return [owner, *code, *(quote.text for quote in self.quotes_at(start))]

    def rule_at(self, line: int) -> Rule:
        """The rule on a line. What follows straight on an `if` is named together with that `if`."""
        code, above = self.lines[line - 1].strip(), self.lines[line - 2].strip()
        follows = above.startswith(("if ", "elif ", "else")) and above[-1] == ":"
        at, code = (line - 1, f"{above} {code}") if follows else (line, code)
        path, number = self.policy.place(at)
        return Rule(number, code, " ".join(quote.text for quote in self.quotes_at(line)), path, at)

    @cached_property
    def cells(self) -> dict[Definition, list[TableCell]]:
        """The cells of each constant. One that is not a table written out is its own cell."""

        def within(cell: TableCell, value: Any) -> Iterator[TableCell]:
            entries = _entries_of(cell.node)
            if not entries:
                yield cell
            # A dated table is looked up by any day, so its keys do not tell which cell was used.
            is_plain = type(value) in (dict, tuple) and len(value) == len(entries)
            for place, (written, node) in enumerate(entries):
                key = list(value)[place] if is_plain and type(value) is dict else place
                name = f"{cell.name}[{self.policy.code(written) if written else place}]"
                steps = (*cell.steps, (value, key)) if is_plain else cell.steps
                yield from within(TableCell(node, name, steps), value[key] if is_plain else None)

        constants = (node for node in self.definitions if isinstance(node, Definition))
        return {node: list(within(TableCell(node.expression, node.name), node.value)) for node in constants}

    @cached_property
    def cell_names(self) -> dict[Node, str]:
        return {cell.node: cell.name for cells in self.cells.values() for cell in cells if "[" in cell.name}

    def first_among(self, missed: Container[Node]) -> Iterator[Statement]:
        """In each block that starts or is entered, the first statement that is `missed`."""

        def first_in(block: Sequence[Statement]) -> Iterator[Statement]:
            for statement in block:
                if statement in missed:
                    yield statement
                    return
                if isinstance(statement, If) and statement.body:
                    yield from (*first_in(statement.body), *first_in(statement.otherwise))

        for node in self.definitions:
            if isinstance(node, Function) and node in self.in_use and node.type.kind != "none":
                yield from first_in(node.body)


def _entries_of(node: Node) -> list[tuple[Node | None, Node]]:
    """The keys and cells of a table that is written out. The items of a list have no keys."""
    match node:
        case Operation(name="dated", operands=[table]):
            return _entries_of(table)
        case Operation(name="table", operands=[Operation(name="list", operands=pairs)]):
            return [(pair.parts[0], pair.parts[1]) for pair in pairs]
        case Operation(name="list", operands=items):
            return [(None, item) for item in items]
    return []


def with_what_they_use(start: Iterable[Node]) -> set[Node]:
    """These nodes, those inside them, and those of the constants and helpers that they name."""
    found, waiting = set(), list(start)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += [node.definition] if isinstance(node, Global) else node.parts
            waiting += [node.function] if isinstance(node, Call) else []
    return found


def figure_of(node: Node) -> Figure | None:
    """The number or date that a node writes out, or names as a constant."""
    value: Any = node.definition.value if isinstance(node, Global) else getattr(node, "value", None)
    if type(value) in (int, Fraction):
        return Fraction(value)
    return value if isinstance(value, date) else None


def lines_of(node: Node) -> range:
    return range(node.span.line, node.span.end_line + 1)


def is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())


def where(line: int, path: str = "") -> str:
    return f"{path}, line {line}" if path else f"line {line}"


def capitalised(place: str) -> str:
    """A place at the start of a sentence. The name of a file stays as it is."""
    return place[0].upper() + place[1:] if place.startswith(("line ", "document, ")) else place
