"""The comments of a policy, and the rules into which they divide its code."""

import io
import re
import tokenize
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from .nodes import Assign, Function, If, Name, Node, Statement, names_in
from .source import Source

_MARK = re.compile(r"(assumed|fitted|note|accepted)\s*:\s*", re.IGNORECASE)
_VERSION = re.compile(r"policy\s+\d+", re.IGNORECASE)
_LAYOUT = (tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_WRAPPED_WIDTH = 76  # A line as long as this, with no full stop, is taken to go on below.


@dataclass(frozen=True)
class Comment:
    """A sentence that a policy quotes, or a remark on how the document was read.

    Attributes:
        kind: `quote`, `assumed` or `fitted`.
        text: The words, without `#` or the kind, and with wrapped lines joined.
        line: The line on which the comment starts.
        code_line: The line of code that it stands over, or beside.
    """

    kind: str
    text: str
    line: int
    code_line: int


@dataclass(frozen=True)
class QuotedRule:
    """The code that starts at `line`, under these comments."""

    file: str
    line: int
    comments: tuple[Comment, ...] = ()


def read_comments(source: str, first_line: int = 1) -> tuple[Comment, ...]:
    """The comments of one file, without those marked `note` or `accepted`, which no decision cites."""
    placed: list[Comment] = []
    waiting: list[Comment] = []
    code_line, wrapping_line, is_long = 0, 0, False
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        line = token.start[0] + first_line - 1
        if token.type != tokenize.COMMENT:
            if token.type not in _LAYOUT:
                placed += [replace(comment, code_line=line) for comment in waiting]
                waiting, code_line = [], token.end[0] + first_line - 1
            continue
        text = token.string.lstrip("#").strip()
        if not any(map(str.isalnum, text)) or (line == first_line and _VERSION.fullmatch(text)):
            continue
        mark = _MARK.match(text)
        if waiting and line == wrapping_line + 1 and not mark and (is_long or text[0].islower()):
            waiting[-1] = replace(waiting[-1], text=f"{waiting[-1].text} {text}")
        else:
            kind, words = (mark[1].lower(), text[mark.end() :]) if mark else ("quote", text)
            (placed if line == code_line else waiting).append(Comment(kind, words, line, line))
        is_whole = text.rstrip("\"')”").endswith((".", "!", "?")) or (mark and mark[1].lower() == "accepted")
        wrapping_line = 0 if is_whole else line
        is_long = token.end[1] >= _WRAPPED_WIDTH or text.endswith(",")
    return tuple(comment for comment in (*placed, *waiting) if comment.kind not in ("note", "accepted"))


def rules_by_line(source: Source, comments: Iterable[Comment], code: Iterable[Node]) -> dict[int, QuotedRule]:
    """The rule at each line of code that has comments, or that carries on the rule before it.

    A rule may first name a value and then test it. A statement with no comment carries it on if it uses the
    values that the rule named, and none that another rule named.
    """
    code_line = attrgetter("code_line")
    by_line = groupby(sorted(comments, key=code_line), code_line)
    rules = {line: QuotedRule(source.place(line)[0], line, tuple(over)) for line, over in by_line}

    def visit(statements: Sequence[Statement], named_under: dict[str, QuotedRule]) -> None:
        before = None
        for statement in statements:
            value = statement.test if isinstance(statement, If) else statement.value
            used = {named_under.get(node.name) for node in value.walk() if isinstance(node, Name)}
            if before and used - {None} == {before}:
                rules.setdefault(statement.span.line, before)
            before = rules.get(statement.span.line) if isinstance(statement, Assign) else None
            if before and isinstance(statement, Assign):
                named_under |= {name: before for target in statement.targets for name in names_in(target)}
            elif isinstance(statement, If):
                visit(statement.body, named_under)
                visit(statement.otherwise, named_under)

    for node in code:
        visit(node.body if isinstance(node, Function) else (), {})
    return rules
