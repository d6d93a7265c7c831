"""A policy as a reader sees it: rules, each a stretch of code under the sentences that it quotes."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from itertools import groupby

from ..policies import Comment, Explanation, Policy

Figure = Fraction | date


@dataclass(frozen=True)
class Rule:
    """The line of a policy that decided something, with its code and the sentence quoted over it, if any."""

    line: int
    code: str
    quote: str

    def __str__(self) -> str:
        return f"line {self.line}, “{self.quote}”" if self.quote else f"line {self.line}, `{self.code}`"


class Outline:
    """Which comments govern each line of a policy, and which definitions each line uses."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.lines = policy.source.split("\n")
        self.definitions = {name: node for node in policy.tree.body for name in _names_of(node)}
        self.nodes_at: dict[int, list[ast.expr]] = {}
        for definition in policy.tree.body:
            for node in code_in(definition):
                self.nodes_at.setdefault(node.lineno, []).append(node)
        self.comments_over: dict[int, list[Comment]] = {}
        for line, comments in groupby(sorted(policy.comments, key=_code_line), _code_line):
            self.comments_over[line] = list(comments)
        self._quoted = {c.code_line for c in policy.comments if c.kind == "quote"}
        self._quoting = {
            name for name, node in self.definitions.items() if not self._quoted.isdisjoint(lines_of(node))
        }
        # For each line, the line over which its quotations stand.
        self.heads: dict[int, int] = {}
        for definition in policy.tree.body:
            self._govern([definition], 0)
        self._rules: dict[int, Rule] = {}

    def _govern(self, block: list[ast.stmt], head: int) -> None:
        """A quotation governs its statement and those that follow in the block, up to the next quotation.

        It stops short of code that rests on other quotations: a test that calls a function which has its
        own, or a `return` that brings together the values named under several.
        """
        outer, named_under = head, {}
        for statement in block:
            used = list(code_in(getattr(statement, "test", statement)))
            sources = {named_under.get(node.id) for node in used if isinstance(node, ast.Name)}
            gathers = isinstance(statement, ast.Return) and len(sources - {None, outer}) > 1
            if gathers or (isinstance(statement, ast.If) and self._quoting & set(map(called, used))):
                head = outer
            head = statement.lineno if statement.lineno in self._quoted else head
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                named_under |= dict.fromkeys(_names_of(statement), head)
            body, otherwise = getattr(statement, "body", []), getattr(statement, "orelse", [])
            inner = head
            for line in lines_of(statement):
                inner = line if line in self._quoted else inner
                self.heads[line] = inner
            self._govern(body, head)
            self._govern(otherwise, head)

    def quotes_at(self, line: int) -> list[Comment]:
        return [c for c in self.comments_over.get(self.heads.get(line, 0), ()) if c.kind == "quote"]

    def lines_under(self, head: int) -> list[int]:
        return [line for line, its_head in self.heads.items() if its_head == head]

    def with_what_they_use(self, lines: list[int]) -> set[int]:
        """These lines, and those of the constants and helpers that they name, however indirectly."""
        found, waiting = set(lines), list(lines)
        while waiting:
            for node in self.nodes_at.get(waiting.pop(), ()):
                used = self.definitions.get(node.id) if isinstance(node, ast.Name) else None
                new = set(lines_of(used)) - found if used else set()
                found |= new
                waiting += new
        return found

    def rule_at(self, line: int) -> Rule:
        """The rule on a line. What follows straight on an `if` is named together with that `if`."""
        if line not in self._rules:
            code, above = self.lines[line - 1].strip(), self.lines[line - 2].strip()
            follows = above.startswith(("if ", "elif ", "else")) and above[-1] == ":"
            quote = " ".join(quote.text for quote in self.quotes_at(line))
            self._rules[line] = (
                Rule(line - 1, f"{above} {code}", quote) if follows else Rule(line, code, quote)
            )
        return self._rules[line]

    def deciding_rule(self, how: Explanation) -> Rule | None:
        """The rule that gave an outcome: its `return`, or the last test if that one only passes it on."""
        if how.line is None:
            return None
        rule = self.rule_at(how.line)
        asks_a_helper = self._quoting & set(map(called, self.nodes_at.get(rule.line, ())))
        if (asks_a_helper or not rule.quote) and how.conditions and self.quotes_at(how.conditions[-1].line):
            is_fixed = all(isinstance(node, ast.Constant) for node in self.nodes_at.get(how.line, ()))
            return self.rule_at(how.conditions[-1].line) if is_fixed else rule
        return rule

    def figure_of(self, node: ast.expr) -> Figure | None:
        """The number or date that an expression writes out, or names as a constant."""
        value = self.policy.constants.get(node.id) if isinstance(node, ast.Name) else written_figure(node)
        if type(value) in (int, Fraction):
            return Fraction(value)  # type: ignore[arg-type]
        return value if isinstance(value, date) else None


def written_figure(node: ast.AST) -> Figure | None:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float, Fraction):
        return Fraction(str(node.value))
    if isinstance(node, ast.Call) and called(node) == "date":
        try:
            return date(*(ast.literal_eval(part) for part in node.args))
        except (ValueError, TypeError, OverflowError):
            return None
    return None


def lines_of(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or 0) + 1)


def called(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def code_in(node: ast.AST) -> Iterator[ast.expr]:
    """The expressions under a node, without annotations, questions and the parts of a written date."""
    if isinstance(node, ast.ClassDef | ast.arguments | ast.Expr):
        return
    if isinstance(node, ast.expr):
        yield node
        if written_figure(node) is not None:
            return
    for name, part in ast.iter_fields(node):
        for child in part if isinstance(part, list) else [part]:
            if isinstance(child, ast.AST) and name not in ("annotation", "returns"):
                yield from code_in(child)


def _names_of(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef):
        return [node.name]
    return [n.id for n in code_in(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _code_line(comment: Comment) -> int:
    return comment.code_line
