"""Checks calls of the built-in functions."""

import ast

from .._signatures import SIGNATURES, bind_builtin, key_as_lambda
from .._types import BOOL, DATE, INT, Type
from ._expressions import Expressions, Scope
from ._rules import NEVER, container, family, join, number_type, related, shown, suggestion
from ._syntax import Mistake

_INSTEAD = {
    "int": "Use `floor`, `ceil` or `round`.",
    "float": "Numbers need no converting. Use None where there is no limit.",
    "bool": "Write a comparison, such as `x > 0`.",
    "list": "Write a comprehension, as in `[x for x in items]`.",
    "tuple": "Write a comprehension, as in `[x for x in items]`.",
    "set": "Write `{x for x in items}`.",
    "range": "Use `enumerate(items)`, or write the numbers in a list.",
    "reversed": "Write `items[::-1]`.",
    "next": "Write `[x for x in items if ...][0]`, or use `min` or `max` with `default=`.",
    "timedelta": "Use days_between, months_between or years_between.",
    "pow": "Write the product, as in `x * x`.",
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


class Calls(Expressions):
    def _Call(self, node: ast.Call, scope: Scope) -> Type:
        if isinstance(node.func, ast.Attribute):
            advice = _METHODS.get(node.func.attr, "Use the built-in functions, or a function of this file.")
            raise Mistake(f"Methods such as `.{node.func.attr}()` are not allowed. {advice}", node)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in SIGNATURES:
            listed = f"Define it, or use one of: {', '.join(sorted(SIGNATURES))}."
            advice = _INSTEAD.get(name) or suggestion(name, [*self.functions, *SIGNATURES], listed)
            if name in self.declared.types:
                advice = "Records come only from the facts. Use a tuple for values of your own."
            raise Mistake(f"There is no function {shown(node.func)}. {advice}", node)
        given = bind_builtin(name, node)
        if given is None or ast.Starred in map(type, node.args):
            names = ", ".join(SIGNATURES[name].names)
            raise Mistake(f"These arguments do not fit `{name}`. Call it as `{name}({names})`.", node)
        return self._builtin(name, given, scope)

    def _builtin(self, name: str, given: dict[str, ast.expr], scope: Scope) -> Type:
        if name == "undecided":
            self.present(given["reason"], scope, "text")
            return NEVER
        if name.endswith("_between"):
            for argument in given.values():
                self.present(argument, scope, "date")
            return INT
        if name in ("abs", "ceil", "floor", "round", "date"):
            types = [self.present(argument, scope, "number") for argument in given.values()]
            keeps_fraction = name == "abs" or "ndigits" in given
            return DATE if name == "date" else number_type(*types) if keeps_fraction else INT
        if name == "len":
            self.present(given["iterable"], scope, "list", "dict", "text")
            return INT
        if name == "zip":
            self._optional(given.get("strict"), scope)
            parts = [self.item_of(items, scope) for items in getattr(given["iterables"], "elts", [])]
            return container("list", container("tuple", join(parts), parts))
        return self._over_items(name, given, scope)

    def _over_items(self, name: str, given: dict[str, ast.expr], scope: Scope) -> Type:
        items = given["iterable"]
        item = self.item_of(items, scope)
        start = self.present(given["start"], scope, "number") if "start" in given else INT
        if name in ("any", "all"):
            return BOOL
        if name == "enumerate":
            return container("list", container("tuple", join([INT, item]), [INT, item]))
        if name == "sum":
            if family(item) not in ("number", "any") or item.optional:
                problem = f"`sum` adds numbers, and these are of type {item}."
                raise Mistake(f"{problem} Write it as in `sum(b.price for b in c.bikes)`.", items)
            return number_type(item, start)
        key = self._key(given["key"], item, scope) if "key" in given else item
        if key.optional or family(key) in ("record", "dict"):
            advice = (
                "Leave out None with `if x is not None`." if key.optional else "Add `key=lambda x: x.field`."
            )
            raise Mistake(f"`{name}` cannot order values of type {key}. {advice}", items)
        if family(item) == "any" and "key" not in given and isinstance(items, ast.Tuple):
            self._check_alike(name, items, scope)
        self._optional(given.get("reverse"), scope)
        if name == "sorted":
            return container("list", item)
        return join([item, self._optional(given.get("default"), scope)])

    def _check_alike(self, name: str, items: ast.Tuple, scope: Scope) -> None:
        simple = [item for item in items.elts if isinstance(item, ast.Name | ast.Constant | ast.Attribute)]
        types = [self.type_of(item, scope) for item in simple]
        for item, found in zip(simple, types, strict=True):
            if not related(types[0], found):
                raise Mistake(f"`{name}` compares {types[0]} with {found}. Give it values of one type.", item)

    def _optional(self, node: ast.expr | None, scope: Scope) -> Type:
        return self.type_of(node, scope) if node else NEVER

    def _key(self, node: ast.expr, item: Type, scope: Scope) -> Type:
        if isinstance(node, ast.Constant) and node.value is None:
            return item
        function = key_as_lambda(node)
        if len(function.args.args) != 1 or len(list(ast.iter_child_nodes(function.args))) != 1:
            raise Mistake("A key takes one item, as in `key=lambda b: b.price`.", node)
        return self.type_of(function.body, {**scope, function.args.args[0].arg: item})
