"""Which types go together."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from .._types import ANY, FLOAT, INT, STR, Type

NONE = Type("none")
NEVER = Type("never")  # The type of `undecided(...)`, and of the items of an empty list.
_FAMILIES = {
    "bool": "number",
    "int": "number",
    "float": "number",
    "str": "text",
    "tuple": "list",
    "never": "any",
}
_LARGEST_TYPE = 200


def family(type: Type) -> str:
    """The broad kind of a type, such as `number` or `text`. Only values of one family can be compared."""
    if type.kind == "literal":
        families = {"text" if isinstance(option, str) else "number" for option in type.options}
        return families.pop() if len(families) == 1 else "any"
    return _FAMILIES.get(type.kind, type.kind)


def related(first: Type, second: Type) -> bool:
    return "any" in (family(first), family(second)) or family(first) == family(second)


def fits(actual: Type, wanted: Type) -> bool:
    """Whether a value may stand where `wanted` is declared. All numbers are exact, so they mix."""
    if "any" in (family(actual), family(wanted)):
        return True
    if actual.kind == "none" or (actual.optional and not wanted.optional):
        return wanted.optional or wanted.kind == "none"
    if wanted.kind in ("bool", "record"):
        return (actual.kind, actual.name) == (wanted.kind, wanted.name)
    return related(actual, wanted) and fits((actual.item or ANY).present, wanted.item or ANY)


def join(types: Iterable[Type]) -> Type:
    """The type of a value that may have any of these types."""
    joined = NEVER
    for type in types:
        joined = _join(joined, type)
    return joined


def _join(first: Type, second: Type) -> Type:
    if first is second or second.kind == "never":
        return first
    if first.kind == "never":
        return second
    if "none" in (first.kind, second.kind):
        other = second if first.kind == "none" else first
        return other if other.kind in ("none", "any") else replace(other, optional=True)
    if family(first) != family(second) or family(first) == "any" or first.name != second.name:
        return ANY
    if first.kind == second.kind == "literal" and len(first.options) + len(second.options) < _LARGEST_TYPE:
        joined = replace(first, options=tuple(dict.fromkeys(first.options + second.options)))
    elif first.item and second.item:
        same_shape = first.kind == second.kind and len(first.parts) == len(second.parts)
        parts = tuple(map(_join, first.parts, second.parts)) if same_shape else ()
        joined = Type(first.kind if same_shape else "list", item=_join(first.item, second.item), parts=parts)
    elif first.kind == second.kind != "literal":
        joined = first
    else:
        joined = STR if family(first) == "text" else number_type(first, second)
    return replace(joined, optional=first.optional or second.optional)


def number_type(*operands: Type) -> Type:
    return FLOAT if any(operand.kind in ("float", "any") for operand in operands) else INT


def container(kind: str, item: Type, parts: Iterable[Type] = ()) -> Type:
    """A list, tuple or dict. The contents of a very intricate one are left unchecked."""
    made = Type(kind, item=item, parts=tuple(parts))
    waiting, size = [made], 0
    while waiting and size < _LARGEST_TYPE:
        type = waiting.pop()
        waiting += [*type.parts, *([type.item] if type.item else [])]
        size += 1
    if not waiting:
        return made
    return Type("dict", item=ANY, parts=(ANY,)) if kind == "dict" else Type("list", item=ANY)


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    close = get_close_matches(name[:100], list(known), n=1, cutoff=0.65)
    return f"Did you mean `{close[0]}`?" if close else otherwise


def shown(node: ast.AST) -> str:
    """A piece of code, short enough for a message."""
    code = ast.unparse(node)
    return f"`{code}`" if len(code) <= 50 else f"`{code[:47]}...`"
