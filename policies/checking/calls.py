"""Checks calls of the built-in functions."""

import ast
from collections.abc import Sequence
from contextlib import suppress

from .. import nodes
from ..evaluation.functions import BUILTINS, make_date
from ..evaluation.values import Stop
from ..nodes import Constant, Expression
from ..types import ANY, BOOL, DATE, INT, Type, container, item_type, join, related, row_type
from .expressions import Expressions, Scope
from .syntax import Mistake, shown, suggestion

_ORDERING = {"min": "default", "max": "default", "sorted": "reverse"}
_NAMES = sorted([*(name for name, builtin in BUILTINS.items() if builtin.takes), *_ORDERING, "either", "zip"])
_INSTEAD = {
    "int": "Use `floor`, `ceil` or `round`.",
    "float": "Numbers need no converting. Use None where there is no limit.",
    "bool": "Write a comparison, such as `x > 0`.",
    "list": "Write a comprehension, as in `[x for x in items]`.",
    "tuple": "Write a comprehension, as in `[x for x in items]`.",
    "set": "Write `{x for x in items}`.",
    "reversed": "Write `items[::-1]`.",
    "next": "Write `[x for x in items if ...][0]`, or use `min` or `max` with `default=`.",
    "timedelta": "Use add_days, add_months or add_years.",
    "pow": "Write `x ** n`.",
    "fact": "It stands only after a field, as in `age: int = fact(min=0)`.",
}
_METHODS = {
    "get": "Write `TABLE[key] if key in TABLE else default`.",
    "items": "Write `(key, TABLE[key]) for key in TABLE`, or make the table a list of tuples.",
    "values": "Write `TABLE[key] for key in TABLE`.",
    "keys": "Use the table itself, as in `key in TABLE`.",
    "today": "Make today's date a fact: add `today: date` to `Case`.",
    "ceil": "Write `ceil(x)`.",
    "floor": "Write `floor(x)`.",
    "append": "Build the list with a comprehension, or with `+`.",
    "count": "Write `sum(1 for x in items if ...)`.",
    "lower": "Declare the fact as a Literal, which is read in any letter case.",
}


def bind(
    call: ast.Call, names: Sequence[str], required: int, positional: int | None = None
) -> dict[str, ast.expr]:
    """The argument for each parameter, in their order. Those after `positional` must be given by name."""
    given = dict(zip(names[:positional], call.args, strict=False))
    given.update((keyword.arg or "", keyword.value) for keyword in call.keywords)
    are_all_used = len(given) == len(call.args) + len(call.keywords) and given.keys() <= set(names)
    if not are_all_used or not given.keys() >= set(names[:required]) or _has_star(call):
        called = ast.unparse(call.func)
        advice = f"Call it as `{called}({', '.join(names)})`."
        raise Mistake(f"These arguments do not fit `{called}`. {advice}", call)
    return {name: given[name] for name in names if name in given}


def _has_star(call: ast.Call) -> bool:
    return any(isinstance(argument, ast.Starred) for argument in call.args)


class Calls(Expressions):
    def _Call(self, node: ast.Call, scope: Scope) -> Expression:
        if isinstance(node.func, ast.Attribute):
            advice = _METHODS.get(node.func.attr, "Use the built-in functions, or a function of this file.")
            raise Mistake(f"Methods such as `.{node.func.attr}()` are not allowed. {advice}", node)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in _NAMES:
            listed = f"Define it, or use one of: {', '.join(_NAMES)}."
            advice = _INSTEAD.get(name) or suggestion(name, {*self.written, *_NAMES} - {name}, listed)
            if isinstance(self.written.get(name), ast.ClassDef):
                advice = "Records come only from the facts. Use a tuple for values of your own."
            raise Mistake(f"There is no function {shown(node.func)}. {advice}", node)
        if name in _ORDERING:
            return self._ordering(name, node, scope)
        return {"either": self._either, "zip": self._zip}.get(name, self._builtin)(name, node, scope)

    def _builtin(self, name: str, node: ast.Call, scope: Scope) -> Expression:
        builtin = BUILTINS[name]
        given = bind(node, list(builtin.takes), builtin.required)
        operands = [self.present(argument, scope, *builtin.takes[key]) for key, argument in given.items()]
        types = [operand.type for operand in operands]
        item = item_type(types[0])
        if name == "sum" and (item.family not in ("number", "any") or item.optional):
            problem = f"`sum` adds numbers, and these are of type {item}."
            raise Mistake(f"{problem} Write it as in `sum(b.price for b in c.bikes)`.", given["iterable"])
        if name == "len" and isinstance(operands[0], nodes.Comprehension):
            return self.operation(node, INT, "count", *operands)
        parts = [part.value for part in operands if isinstance(part, Constant) and type(part.value) is int]
        if name == "date" and len(parts) == 3:
            with suppress(Stop):
                return Constant(self.span(node), DATE, make_date(*parts))
        result = builtin.gives(*types) if callable(builtin.gives) else builtin.gives
        return self.operation(node, result, name, *operands)

    def _either(self, name: str, node: ast.Call, scope: Scope) -> Expression:
        chosen, other = (self.expression(part, scope) for part in bind(node, ("chosen", "other"), 2).values())
        first, second = chosen.type, other.type
        if not related(first, second) and "none" not in (first.kind, second.kind):
            raise Mistake(f"The readings are of types {first} and {second}. Give them one type.", node)
        return nodes.Either(self.span(node), join([first, second]), chosen, other)

    def _zip(self, name: str, node: ast.Call, scope: Scope) -> Expression:
        given = bind(ast.copy_location(ast.Call(node.func, [], node.keywords), node), ["strict"], 0)
        strict = self.expression(given["strict"], scope) if given else Constant(self.span(node), BOOL, False)
        lists = [self.present(items, scope, "list", "dict") for items in node.args]
        type = container("list", row_type(*(item_type(items.type) for items in lists)))
        return self.operation(node, type, name, strict, *lists)

    def _ordering(self, name: str, node: ast.Call, scope: Scope) -> Expression:
        if name != "sorted" and len(node.args) > 1 and not _has_star(node):
            together = ast.copy_location(ast.Tuple(node.args), node)
            node = ast.copy_location(ast.Call(node.func, [together], node.keywords), node)
        given = bind(node, ("iterable", "key", _ORDERING[name]), 1, 1)
        items = self.present(given["iterable"], scope, "list", "dict")
        key = item = item_type(items.type)
        last = [self.expression(given[_ORDERING[name]], scope)] if _ORDERING[name] in given else []
        type = container("list", item) if name == "sorted" else join([item, *(value.type for value in last)])
        if has_key := "key" in given and ast.unparse(given["key"]) != "None":
            items, key = self._keyed(items, given["key"], scope)
        problem = f"`{name}` cannot order values of type {key}."
        if key.optional:
            raise Mistake(f"{problem} Leave out None with `if x is not None`.", given["iterable"])
        if key.family in ("record", "dict"):
            raise Mistake(f"{problem} Add `key=lambda x: x.field`.", given["iterable"])
        for part in items.type.parts if items.type.kind == "tuple" else ():
            if not related(first := items.type.parts[0], part):
                raise Mistake(f"`{name}` compares {first} with {part}. Give it values of one type.", node)
        return self.operation(node, type, f"{name}_by" if has_key else name, items, *last)

    def _keyed(self, items: Expression, key: ast.expr, scope: Scope) -> tuple[Expression, Type]:
        """The list of (sort key, item) pairs, and the type of the keys."""
        name, body = "_", ast.copy_location(ast.Call(key, [ast.copy_location(ast.Name("_"), key)], []), key)
        if isinstance(key, ast.Lambda):
            if len(key.args.args) != 1 or len(list(ast.iter_child_nodes(key.args))) != 1:
                raise Mistake("A key takes one item, as in `key=lambda b: b.price`.", key)
            name, body = key.args.args[0].arg, key.body
        span, type = self.span(key), item_type(items.type)
        found = self.expression(body, {**scope, name: type})
        pair = self.operation(key, ANY, "list", found, nodes.Name(span, type, name))
        clause = nodes.Clause(span, name, items)
        return nodes.Comprehension(span, container("list", ANY), (clause,), pair), found.type
