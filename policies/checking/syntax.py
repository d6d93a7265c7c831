"""Parses a policy, and refuses the parts of Python that are not in the language."""

import ast
import re
from collections.abc import Iterable
from difflib import get_close_matches
from inspect import cleandoc

from ...support.python_code import parse_python
from ..evaluation.operators import MAX_DIGITS
from ..source import MAX_SOURCE_CHARACTERS

MAX_NESTING = 100  # Expressions and statements inside one another. Each `elif` is one level.
_LOOP = (
    "Loops are not allowed. Use a generator, as in `sum(b.price for b in c.bikes)`, `any(...)` or `all(...)`."
)
NO_MODULES = (
    "A policy takes names only from a policy file in its own folder, as in `from poverty import LIMIT`. "
    "Delete this line: `Literal`, `date`, `ceil` and `floor` are built in."
)
_BITS = "Operators on bits are not allowed. Use `and`, `or` and `not`."
_REFUSALS: dict[type, str] = {
    **dict.fromkeys((ast.For, ast.While, ast.AsyncFor, ast.Break, ast.Continue), _LOOP),
    **dict.fromkeys((ast.BitAnd, ast.BitXor, ast.LShift, ast.RShift, ast.Invert), _BITS),
    ast.Import: NO_MODULES,
    ast.Raise: 'Write `return undecided("reason")` where there is no answer, or `assert` what must hold.',
    ast.AugAssign: "A value cannot be changed in place. Name the new value, as in `total = total + fee`.",
    ast.NamedExpr: "`:=` is not allowed. Name the value on a line of its own.",
    ast.JoinedStr: "Formatted strings are not allowed. Write plain text in quotes.",
    ast.Match: "`match` is not allowed. Use `if`, `elif` and `else`, or a table.",
    ast.Try: "`try` is not allowed. Test the condition with `if`.",
}
_ALLOWED = (
    *(ast.Module, ast.ClassDef, ast.FunctionDef, ast.arguments, ast.arg, ast.keyword, ast.comprehension),
    *(ast.If, ast.Return, ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.Load, ast.Store),
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Starred, ast.Call, ast.Lambda),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.boolop, ast.cmpop, ast.BitOr),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.Not, ast.USub, ast.UAdd),
    *(ast.Assert, ast.ImportFrom, ast.alias),
)
_TOO_DEEP = f"This is nested more than {MAX_NESTING} deep. Name some of its parts, or use a table."


class Mistake(Exception):
    """A problem at a place in the source. `offset` counts bytes of UTF-8, as `ast` does."""

    def __init__(self, problem: str, node: ast.AST | None = None, line: int = 1, offset: int = 0) -> None:
        super().__init__(problem)
        self.problem = problem
        self.line, self.offset = getattr(node, "lineno", line), getattr(node, "col_offset", offset)


def version_of(source: str) -> int:
    found = re.match(r"#\s*policy\s+(\d[\d.]*)\s*(\n|$)", source, re.IGNORECASE)
    if found and found[1] not in ("1", "2"):
        raise Mistake("This program reads up to `# policy 2`. Upgrade code-prompting, or correct this line.")
    return int(found[1]) if found else 1


def parse(source: str, first_line: int = 1) -> ast.Module:
    """The syntax tree of one file, whose lines are counted from `first_line`."""
    try:
        return ast.increment_lineno(_parse(source), first_line - 1)
    except Mistake as mistake:
        mistake.line += first_line - 1
        raise


def _parse(source: str) -> ast.Module:
    if len(source) > MAX_SOURCE_CHARACTERS:
        raise Mistake(f"A file can have at most {MAX_SOURCE_CHARACTERS:,} characters. Split it into several.")
    version_of(source)
    if strange := re.search("[\0\ud800-\udfff]", source):
        line = source.count("\n", 0, strange.start()) + 1
        raise Mistake("This line holds a character that is not text. Save the file as UTF-8.", line=line)
    try:
        tree = parse_python(source)
    except SyntaxError as error:
        raise _syntax_mistake(error, source.split("\n")) from None
    except (RecursionError, MemoryError):
        lines = source.split("\n")
        raise Mistake(_TOO_DEEP, line=lines.index(max(lines, key=len)) + 1) from None
    _refuse_other_python(tree)
    return tree


def _syntax_mistake(error: SyntaxError, lines: list[str]) -> Mistake:
    line = min(max(error.lineno or 1, 1), len(lines))
    code = lines[line - 1]
    advice = "Write it as in Python."
    if code.lstrip().startswith("```"):
        advice = "Delete the Markdown fence."
    elif re.search("[“”‘’]", error.msg):
        advice = "Use straight quotes."
    elif re.search(r"[$£€]\s*\d|\d%(\s*$|\s*[:,)])", code):
        advice = "Write amounts as plain numbers, such as 1250 or 0.4."
    problem = error.msg[:120].rstrip(".") + ("" if error.msg.endswith("?") else ".")
    offset = len(code[: max((error.offset or 1) - 1, 0)].encode())
    return Mistake(f"This cannot be read: {problem} {advice}", line=line, offset=offset)


def _refuse_other_python(tree: ast.Module) -> None:
    waiting: list[tuple[ast.AST, ast.AST, int]] = [(tree, tree, 0)]
    while waiting:
        node, place, depth = waiting.pop()
        place = node if hasattr(node, "lineno") else place
        if depth > MAX_NESTING:
            raise Mistake(_TOO_DEEP, place)
        is_special_form = getattr(node, "is_async", False) or getattr(node, "type_params", ())
        if is_special_form or not isinstance(node, _ALLOWED):
            fallback = "This is not in the policy language. Use `if`, `return`, and naming a value."
            raise Mistake(_REFUSALS.get(type(node), fallback), place)
        if isinstance(node, ast.Constant):
            _check_constant(node)
        waiting.extend((child, place, depth + 1) for child in reversed(list(ast.iter_child_nodes(node))))


def _check_constant(node: ast.Constant) -> None:
    if isinstance(node.value, bytes | complex):
        raise Mistake("This kind of value is not allowed. Write a plain number, or text in quotes.", node)
    if isinstance(node.value, int | float) and node.value >= 10**MAX_DIGITS:
        raise Mistake("This number is too large. Use None where there is no limit.", node)
    if isinstance(node.value, str) and re.search("[\ud800-\udfff]", node.value):
        raise Mistake("This text holds half of a character. Write the character itself.", node)


def text_of(node: ast.stmt | None) -> str | None:
    """The words of a statement that is only a string."""
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return " ".join(cleandoc(text).split())
    return None


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    close = get_close_matches(name[:100], list(known), n=1, cutoff=0.65)
    return f"Did you mean `{close[0]}`?" if close else otherwise


def shown(node: ast.AST) -> str:
    """A piece of code, short enough for a message."""
    code = ast.unparse(node)
    return f"`{code}`" if len(code) <= 50 else f"`{code[:47]}...`"
