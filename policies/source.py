"""The text of a policy: its files, its comments, and how a mistake in it is shown.

A rule book's files are held as one text, each under a line that names it. So a book is saved, hashed and
edited as one file is, and a line's number means one place in it.
"""

import hashlib
import io
import re
import tokenize
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..support import InputError
from .nodes import Assign, Function, If, Name, Node, Span, Statement, names_in

FACTS_FILE = "facts.policy"
MAX_SOURCE_CHARACTERS = 200_000  # In one file.
_MOST_FILES, _WIDEST_EXCERPT = 200, 100
_HEADING = re.compile(r"^#=== (file|imported file): (.+\.policy)\n", re.MULTILINE)
_IMPORT = re.compile(r"^from\s+(\w+)\s+import\b", re.MULTILINE)
_DECLARES_CASE = re.compile(r"^class\s+Case\b", re.MULTILINE)
_MARK = re.compile(r"(assumed|fitted|note|accepted)\s*:\s*", re.IGNORECASE)
_VERSION = re.compile(r"policy\s+\d+", re.IGNORECASE)
_LAYOUT = (tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_WRAPPED_WIDTH = 76  # A line as long as this, with no full stop, is taken to go on below.


class PolicyError(InputError):
    """A mistake in a policy. The message shows its line, a caret, and what to write instead.

    Attributes:
        problem: What is wrong, and what to write instead.
        line: The line of the mistake in the policy's source, counted from 1.
        column: The place in that line, counted from 1.
        others: The mistakes found in other functions of the same policy.
    """

    def __init__(
        self,
        problem: str,
        line: int = 1,
        column: int = 1,
        code: str = "",
        place: str = "The policy",
        others: Sequence["PolicyError"] = (),
    ) -> None:
        self.problem, self.line, self.column, self.others = problem, line, column, tuple(others)
        start = max(0, column - _WIDEST_EXCERPT + 20) if len(code) > _WIDEST_EXCERPT else 0
        excerpt = "".join(c if c.isprintable() else " " for c in code[start : start + _WIDEST_EXCERPT])
        pointer = f"\n    {excerpt}\n    {' ' * (column - 1 - start)}^" if excerpt.strip() else ""
        super().__init__("\n".join([f"{place}: {problem}{pointer}", *map(str, others)]))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problem,), {**self.__dict__, "args": self.args}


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


class SourceFile(NamedTuple):
    """The outcomes of a file that `is_imported` are not the policy's."""

    name: str
    text: str
    first_line: int = 1
    is_imported: bool = False


class Source:
    """`files` has one file with no name, unless the text is that of several."""

    def __init__(self, text: str) -> None:
        self.text = _with_unix_ends(text)
        self.digest = hashlib.sha256(self.text.encode(errors="replace")).hexdigest()
        self.lines = self.text.split("\n")
        self.files = [SourceFile("", self.text)]
        if _HEADING.match(self.text):
            _, *parts = _HEADING.split(self.text)
            self.files, line = [], 2
            for kind, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                self.files.append(SourceFile(name, body.removesuffix("\n"), line, kind != "file"))
                line += body.count("\n") + 1

    def place(self, line: int) -> tuple[str, int]:
        """The file that a line is in, and its number there."""
        file = self.files[max(0, bisect_right(self.files, line, key=lambda file: file.first_line) - 1)]
        return file.name, line - file.first_line + 1

    def code(self, span: Span) -> str:
        lines = self.lines[span.line - 1 : span.end_line]
        lines[-1] = lines[-1][: span.end_column]
        return "\n".join(lines)[span.column :]


def joined(files: Mapping[str, str], imported: Collection[str] = ()) -> str:
    """The text of a book, from that of each of its files by name."""
    texts = {name: _with_unix_ends(files[name]) for name in sorted(files, key=lambda n: (n != FACTS_FILE, n))}
    for name in (name for name, text in texts.items() if _HEADING.search(f"{text}\n")):
        raise InputError(f"{name} has a line that starts with `#===`, which marks a book's files. Delete it.")
    kinds = {name: "imported file" if name in imported else "file" for name in texts}
    return "".join(f"#=== {kinds[name]}: {name}\n{text}\n" for name, text in texts.items())


def read_source(path: Path) -> str:
    """The text of a folder's policy files, or of one file with those beside it that it needs."""
    if path.is_dir():
        paths = [file for file in path.glob("*.policy") if not file.name.startswith(".")]
        if path / FACTS_FILE not in paths:
            raise InputError(
                f"{path} has no {FACTS_FILE}, which declares a rule book's `Case`. Add it, or name one file."
            )
        if len(paths) > _MOST_FILES:
            raise InputError(f"{path} has more than {_MOST_FILES} policy files. Split it into several books.")
        return joined({file.name: _read(file) for file in paths})
    files = {path.name: _read(path)}
    wanted = [] if _DECLARES_CASE.search(files[path.name]) else [FACTS_FILE]
    wanted += (f"{module}.policy" for module in _IMPORT.findall(files[path.name]))
    for name in wanted:
        if name not in files and len(files) < _MOST_FILES and (path.parent / name).is_file():
            files[name] = _read(path.parent / name)
            wanted += (f"{module}.policy" for module in _IMPORT.findall(files[name]))
    if len(files) == 1 or _HEADING.match(files[path.name]):
        return files[path.name]
    own = f"{path.stem}.policy"
    files[own] = files.pop(path.name)
    return joined(files, imported=files.keys() - {own})


class Edit(NamedTuple):
    """Lines that stand once in a policy, and the lines to put in their place."""

    old: tuple[str, ...]
    new: tuple[str, ...]


def edited(source: str, edits: Iterable[Edit]) -> str:
    """`source` with each edit made in turn. Raises an `InputError` if an edit has no one place in it."""
    lines = source.split("\n")
    for old, new in edits:
        sought = [line.rstrip() for line in old]
        present = [line.rstrip() for line in lines]
        places = [at for at in range(len(lines)) if present[at : at + len(old)] == sought]
        if len(places) != 1:
            where = "more than once" if places else "nowhere"
            raise InputError("\n".join([f"These lines stand {where} in the policy:", *sought]))
        lines[places[0] : places[0] + len(old)] = new
    return "\n".join(lines)


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_SOURCE_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a policy file.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, and try again.") from error


def _with_unix_ends(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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
    rules: dict[int, QuotedRule] = {}
    for comment in comments:
        line = comment.code_line
        earlier = rules[line].comments if line in rules else ()
        rules[line] = QuotedRule(source.place(line)[0], line, (*earlier, comment))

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
