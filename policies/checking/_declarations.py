"""Reads a policy's classes and type annotations."""

import ast
from dataclasses import replace
from inspect import cleandoc

from .._limits import MAX_FACTS, MAX_TYPE_DEPTH
from .._types import ANY, BOOL, DATE, FLOAT, INT, STR, Field, Type
from ._rules import NONE, container, join, shown, suggestion
from ._syntax import Mistake

_SIMPLE = {"bool": BOOL, "int": INT, "float": FLOAT, "str": STR, "date": DATE}
_TYPES = "Use bool, int, float, str, date, Literal[...], a class of this file, list[T] or T | None."


def is_type_alias(node: ast.stmt) -> bool:
    """Whether the statement is like `Cabin = Literal["first", "economy"]`."""
    if not isinstance(node, ast.Assign) or len(node.targets) > 1 or not isinstance(node.targets[0], ast.Name):
        return False
    value = node.value.left if isinstance(node.value, ast.BinOp) else node.value
    return isinstance(value, ast.Subscript) and getattr(value.value, "id", "") in (
        "Literal",
        "list",
        "Optional",
    )


def text_of(node: ast.stmt | None) -> str | None:
    """The words of a statement that is only a string."""
    if (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    ):
        return " ".join(cleandoc(node.value.value).split())
    return None


def default_question(name: str, type: Type) -> str:
    words = name.replace("_", " ").strip()
    return f"{words[:1].upper()}{words[1:]}?" if type.kind == "bool" else f"What is the {words}?"


class Declarations:
    def __init__(self, tree: ast.Module) -> None:
        self.written: dict[str, ast.ClassDef | ast.expr] = {}
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                self.written[node.name] = node
            elif isinstance(node, ast.Assign) and is_type_alias(node):
                self.written[ast.unparse(node.targets[0])] = node.value
        self.types: dict[str, Type] = {}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._reading: list[str] = []
        for name, node in self.written.items():
            self._named(name, node)
        self.field_names = {field.name for type in self.types.values() for field in type.fields}

    def annotation(self, node: ast.expr | None, *, of_fact: bool = False) -> Type:
        """The type that an annotation names. Helpers may also take and give tuples and dicts."""
        if node is None:
            return ANY
        if isinstance(node, ast.Constant) and node.value is None and not of_fact:
            return NONE
        if isinstance(node, ast.Name) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            return self._simple(node.id if isinstance(node, ast.Name) else str(node.value), node, of_fact)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            sides = [side for side in (node.left, node.right) if getattr(side, "value", side) is not None]
            union = join(
                [self.annotation(side, of_fact=of_fact) for side in sides] + [NONE] * (2 - len(sides))
            )
            if of_fact and union.kind in ("any", "none"):
                raise Mistake("A fact has one type, or `T | None`. Split this into two facts.", node)
            return union
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            name = node.value.id.lower()
            inside = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            if name == "literal":
                return _literal(node, inside)
            if name in ("list", "optional") and len(inside) == 1:
                item = self.annotation(inside[0], of_fact=of_fact)
                return Type("list", item=item) if name == "list" else join([item, NONE])
            if name == "dict" and len(inside) == 2 and not of_fact:
                return container("dict", self.annotation(inside[1]), [self.annotation(inside[0])])
            if name == "tuple" and not of_fact:
                parts = [self.annotation(part) for part in inside if getattr(part, "value", None) is not ...]
                is_fixed = len(parts) == len(inside)
                return container("tuple" if is_fixed else "list", join(parts), parts if is_fixed else ())
        raise Mistake(f"{shown(node)} is not a type that can be used here. {_TYPES}", node)

    def _simple(self, name: str, node: ast.expr, of_fact: bool) -> Type:
        if name in self.written:
            return self._named(name, node)
        if name in _SIMPLE:
            return _SIMPLE[name]
        if name in ("list", "tuple", "dict") and not of_fact:
            return container("dict", ANY, [ANY]) if name == "dict" else container("list", ANY)
        advice = "Say what it holds, as in `list[int]`." if name == "list" else _TYPES
        raise Mistake(f"There is no type {shown(node)}. {suggestion(name, self.written, advice)}", node)

    def _named(self, name: str, place: ast.AST) -> Type:
        if name in self._reading:
            raise Mistake(f"`{name}` contains itself. Give the inner one a class of its own.", place)
        if name not in self.types:
            self._reading.append(name)
            node = self.written[name]
            if len(self._reading) <= MAX_TYPE_DEPTH:
                is_class = isinstance(node, ast.ClassDef)
                self.types[name] = self._record(node) if is_class else self.annotation(node, of_fact=True)
            count, depth = self._size(self.types[name]) if name in self.types else (0, MAX_TYPE_DEPTH + 1)
            if count > MAX_FACTS or depth > MAX_TYPE_DEPTH:
                limits = f"{MAX_FACTS:,} facts, nested at most {MAX_TYPE_DEPTH} deep"
                raise Mistake(f"`{name}` is too large. A type can hold {limits}. Use fewer.", node)
            self._reading.pop()
        return self.types[name]

    def _size(self, type: Type) -> tuple[int, int]:
        """How many facts a type holds, and how deeply they are nested."""
        if type.name in self._sizes:
            return self._sizes[type.name]
        inner = [self._size(part) for part in ([type.item] if type.item else [f.type for f in type.fields])]
        size = sum(count for count, _ in inner) or 1, 1 + max((depth for _, depth in inner), default=0)
        return self._sizes.setdefault(type.name, size) if type.name else size

    def _record(self, node: ast.ClassDef) -> Type:
        if extras := [*node.decorator_list, *node.bases, *node.keywords]:
            raise Mistake(f"A class has no decorator or base. Write only `class {node.name}:`.", extras[0])
        fields: dict[str, Field] = {}
        for line, following in zip(node.body, [*node.body[1:], None], strict=True):
            if text_of(line) is not None or isinstance(line, ast.Pass):
                continue
            if not isinstance(line, ast.AnnAssign) or not isinstance(line.target, ast.Name):
                advice = "Write `name: type`, and put functions at the top level."
                raise Mistake(f"A class holds only fields and their questions. {advice}", line)
            name = line.target.id
            if line.value:
                raise Mistake(
                    "A fact has no default: one that is not given is unknown. Delete it.", line.value
                )
            if name in fields or name.startswith("__"):
                raise Mistake(f"`{name}` is already in use. Give this field another name.", line)
            type = self.annotation(line.annotation, of_fact=True)
            fields[name] = Field(name, type, text_of(following) or default_question(name, type), line.lineno)
        return Type("record", name=node.name, fields=tuple(fields.values()))


def _literal(node: ast.expr, inside: list[ast.expr]) -> Type:
    options = []
    for option in inside:
        is_negative = isinstance(option, ast.UnaryOp) and isinstance(option.op, ast.USub)
        written = option.operand if isinstance(option, ast.UnaryOp) and is_negative else option
        value = written.value if isinstance(written, ast.Constant) else ...
        if not isinstance(value, int if is_negative else str | int | None) or value == "":
            raise Mistake('A Literal lists texts or whole numbers, as in `Literal["new", "used"]`.', option)
        options.append(-value if is_negative and isinstance(value, int) else value)
    made = Type("literal", options=tuple(dict.fromkeys(option for option in options if option is not None)))
    if not made.options:
        raise Mistake('A Literal needs a value, as in `Literal["new", "used"]`.', node)
    return replace(made, optional=None in options)
