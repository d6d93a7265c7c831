"""Turns comprehensions, and calls of the built-in functions, into closures."""

import ast
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import Any

from .._signatures import SIGNATURES, bind_builtin, key_as_lambda
from ._arithmetic import describe
from ._comparisons import look_up
from ._expressions import Evaluate, Expressions, Names, unsupported
from ._functions import (
    FUNCTIONS,
    NO_DEFAULT,
    days_between,
    make_table,
    months_between,
    take_slice,
    without_repeats,
    years_between,
)
from ._lists import add_up, any_is, collect, for_each, items_of, only_if
from ._run import Run
from ._values import Maybe, Stop, Term

Produce = Callable[[Names, Run], Iterable[Any]]
Bind = Callable[[Names, Run, Any], None]
Comprehension = ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
_SPANS = {count.__name__: count for count in (days_between, months_between, years_between)}


def size_of(node: ast.AST) -> int:
    """The steps that one evaluation of `node` is charged."""
    return sum(isinstance(part, ast.expr | ast.stmt) for part in ast.walk(node))


class Calls(Expressions):
    def binder(self, target: ast.expr) -> Bind:
        """A closure that gives a value to a name, or unpacks it into several."""
        if isinstance(target, ast.Name):
            name = target.id

            def bind(names: Names, run: Run, value: Any) -> None:
                names[name] = value

            return bind
        if not isinstance(target, ast.Tuple | ast.List):
            raise unsupported(target)
        star = next((at for at, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
        parts = [self.binder(part.value if isinstance(part, ast.Starred) else part) for part in target.elts]

        def unpack(names: Names, run: Run, value: Any) -> None:
            if star is None and type(value) is tuple and len(value) == len(parts):
                for part, item in zip(parts, value, strict=True):
                    part(names, run, item)
                return
            for at, part in enumerate(parts):
                item = run.apply(partial(_unpacked, run, len(parts), star, at), value)
                part(names, run, run.settle(item, target.lineno))

        return unpack

    def items(self, node: ast.expr) -> Produce:
        """The items of a list. Those of a generator are computed one at a time, as in Python."""
        if isinstance(node, ast.GeneratorExp):
            return self._comprehension(node)
        if isinstance(node, ast.ListComp):
            produce = self._comprehension(node)
            return lambda names, run: list(produce(names, run))
        value, line = self.expression(node), node.lineno

        def produce_items(names: Names, run: Run) -> Iterable[Any]:
            items: Any = items_of(run, value(names, run), line)
            run.spend(len(items))
            return items

        return produce_items

    def _comprehension(self, node: Comprehension) -> Produce:
        if isinstance(node, ast.DictComp):
            element = self.expression(ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node))
        else:
            element = self.expression(node.elt)
        produce: Produce = lambda names, run: (element(names, run),)  # noqa: E731
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                produce = _filtered(self.expression(test), produce)
            produce = _looped(self.items(clause.iter), self.binder(clause.target), produce, size_of(node))
        return produce

    def _ListComp(self, node: Comprehension) -> Evaluate:
        produce, line = self._comprehension(node), node.lineno
        return lambda names, run: run.settle(collect(run, produce(names, run)), line)

    _GeneratorExp = _ListComp

    def _SetComp(self, node: ast.SetComp) -> Evaluate:
        return self.operation(node, without_repeats, self._ListComp(node))

    def _DictComp(self, node: ast.DictComp) -> Evaluate:
        return self.operation(node, make_table, self._ListComp(node))

    def _Call(self, node: ast.Call) -> Evaluate:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        given = bind_builtin(name, node) if name in SIGNATURES else None
        if given is None:
            raise unsupported(node)
        if name in ("any", "all", "sum") or (name == "len" and isinstance(given["iterable"], ast.ListComp)):
            return self._fold(name, given, node.lineno)
        if name == "zip":
            lists, strict = self.expression(given["iterables"]), self.optional(given.get("strict"), False)
            return self.operation(
                node, lambda run, s, all: run.apply(partial(FUNCTIONS[name], run), s, *all), strict, lists
            )
        if name in ("min", "max", "sorted"):
            key = given.get("key")
            has_keys = key is not None and not isinstance(key, ast.Constant)
            items = (
                self._keyed(given["iterable"], key)
                if key and has_keys
                else self.expression(given["iterable"])
            )
            last = self.optional(
                given.get("reverse") or given.get("default"), name != "sorted" and NO_DEFAULT
            )
            return self.operation(node, FUNCTIONS[name], items, self.optional(None, has_keys), last)
        default = 0 if name == "enumerate" else None
        operands = [self.optional(given.get(parameter), default) for parameter in SIGNATURES[name].names]
        if name in _SPANS:
            return _span(name, operands[0], operands[1], node.lineno)
        return self.operation(node, FUNCTIONS[name], *operands)

    def _fold(self, name: str, given: dict[str, ast.expr], line: int) -> Evaluate:
        """Reduce the items as they come, which spares listing every list that unknown filters could make."""
        items, start = self.items(given["iterable"]), self.optional(given.get("start"), 0)
        if name == "any":
            return lambda names, run: any_is(run, True, items(names, run))
        if name == "all":
            return lambda names, run: run.negate(any_is(run, False, items(names, run)))
        if name == "len":
            return lambda names, run: run.settle(add_up(run, map(_counted, items(names, run))), line)
        return lambda names, run: run.settle(add_up(run, items(names, run), start(names, run)), line)

    def _keyed(self, iterable: ast.expr, key: ast.expr) -> Evaluate:
        """A closure that gives a list of (sort key, item) pairs."""
        function = key_as_lambda(key)
        if len(function.args.args) != 1:
            raise unsupported(key)
        parameter = function.args.args[0].arg
        self.local_names.add(parameter)
        body, bind = self.expression(function.body), self.binder(ast.Name(parameter, ast.Store()))
        pairs = _looped(
            self.items(iterable), bind, lambda n, run: [(body(n, run), n[parameter])], size_of(function)
        )
        return lambda names, run: run.settle(collect(run, pairs(names, run)), key.lineno)


def _span(name: str, start: Evaluate, end: Evaluate, line: int) -> Evaluate:
    count, general = _SPANS[name], FUNCTIONS[name]

    def span(names: Names, run: Run) -> Any:
        first, last = start(names, run), end(names, run)
        if type(first) is date and type(last) is date:
            return count(first, last)
        return run.settle(run.apply(partial(general, run), first, last), line)

    return span


def _looped(items: Produce, bind: Bind, produce: Produce, steps: int) -> Produce:
    def loop(names: Names, run: Run) -> Iterable[Any]:
        inner = dict(names)
        run.spend(len(inner) // 20)

        def each(item: Any) -> Iterable[Any]:
            run.spend(steps)
            bind(inner, run, item)
            return produce(inner, run)

        return for_each(run, items(names, run), each)

    return loop


def _filtered(test: Evaluate, produce: Produce) -> Produce:
    def keep(names: Names, run: Run) -> Iterable[Any]:
        condition = run.truth(test(names, run))
        if type(condition) is bool:
            return produce(names, run) if condition else ()
        return only_if(run, condition, produce, names, run)

    return keep


def _counted(item: Any) -> Any:
    return Maybe(item.condition, 1, item.many) if type(item) is Maybe else 1


def _unpacked(run: Run, count: int, star: int | None, place: int, value: Any) -> Any:
    """What the name at `place` gets when `value` is unpacked into `count` names."""
    if type(value) is not Term:
        if type(value) is not tuple:
            raise Stop(f"It unpacks {describe(value)} as if it were a list.")
        if len(value) != count if star is None else len(value) < count - 1:
            raise Stop(f"It unpacks a list of {len(value)} into {count} names.")
    if place == star:
        return take_slice(run, value, place, place + 1 - count or None, None)
    return look_up(run, value, place if star is None or place < star else place - count)
