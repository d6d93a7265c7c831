"""The parameters of the functions that a policy may call, and matching a call's arguments to them."""

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class Signature:
    names: tuple[str, ...]
    required: int
    positional: int  # The parameters after these can only be given by name.

    def bind(self, call: ast.Call) -> dict[str, ast.expr] | None:
        """The argument given for each parameter, in the order written, or None if the call does not fit."""
        given = dict(zip(self.names[: self.positional], call.args, strict=False))
        given.update((keyword.arg or "", keyword.value) for keyword in call.keywords)
        all_used = len(given) == len(call.args) + len(call.keywords) and given.keys() <= set(self.names)
        return given if all_used and given.keys() >= set(self.names[: self.required]) else None


SIGNATURES = {
    **dict.fromkeys(("abs", "ceil", "floor"), Signature(("number",), 1, 1)),
    **dict.fromkeys(("all", "any", "len"), Signature(("iterable",), 1, 1)),
    **dict.fromkeys(("days_between", "months_between", "years_between"), Signature(("start", "end"), 2, 2)),
    **dict.fromkeys(("max", "min"), Signature(("iterable", "key", "default"), 1, 1)),
    "date": Signature(("year", "month", "day"), 3, 3),
    "enumerate": Signature(("iterable", "start"), 1, 2),
    "round": Signature(("number", "ndigits"), 1, 2),
    "sorted": Signature(("iterable", "key", "reverse"), 1, 1),
    "sum": Signature(("iterable", "start"), 1, 2),
    "undecided": Signature(("reason",), 1, 1),
    "zip": Signature(("iterables", "strict"), 1, 1),
}


def bind_builtin(name: str, call: ast.Call) -> dict[str, ast.expr] | None:
    """As `Signature.bind`. The several arguments of `min`, `max` and `zip` become one tuple."""
    if name == "zip" or (name in ("min", "max") and len(call.args) > 1):
        together = ast.copy_location(ast.Tuple(call.args, ast.Load()), call)
        call = ast.Call(call.func, [together], call.keywords)
    return SIGNATURES[name].bind(call)


def bind_helper(function: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr] | None:
    """As `Signature.bind`, for a function of the policy's own."""
    names = tuple(parameter.arg for parameter in function.args.args)
    return Signature(names, len(names) - len(function.args.defaults), len(names)).bind(call)


def defaults_of(function: ast.FunctionDef) -> dict[str, ast.expr]:
    names = [parameter.arg for parameter in function.args.args]
    return dict(zip(reversed(names), reversed(function.args.defaults), strict=False))


def key_as_lambda(key: ast.expr) -> ast.Lambda:
    """The `key=` of `min`, `max` or `sorted`. The name of a function becomes a lambda that calls it."""
    if isinstance(key, ast.Lambda):
        return key
    call = ast.Call(key, [ast.Name("item", ast.Load())], [])
    made = ast.Lambda(ast.arguments([], [ast.arg("item")], None, [], [], None, []), call)
    return ast.fix_missing_locations(ast.copy_location(made, key))
