"""Going through lists whose items, or whose very length, may be unknown."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from .._types import FLOAT, Type
from ._arithmetic import calculate, describe, exact
from ._comparisons import item_of
from ._run import FAILED, Run
from ._values import Choice, Maybe, Stop, Term, bounds, key_of, leaves

_END = object()


def items_of(run: Run, value: Any, line: int) -> Iterable[Any]:
    """The items of a list, with a `Maybe` for each that it holds only for some values of the facts."""
    if type(value) in (tuple, dict, str):
        return value
    if type(value) is Term:
        # One item of which nothing is known behaves in every way that any of the real ones could.
        return [Maybe(run.truth(value), item_of(run, value, (run.opaque(None, ()),)), many=True)]
    if type(value) is not Choice:
        raise Stop(f"It goes through {describe(value)} as if it were a list.", line)
    found = []
    for leaf in leaves(value):
        condition = run.marked(value, lambda other, leaf=leaf: key_of(other) == key_of(leaf))
        found += only_if(run, condition, items_of, run, leaf, line)
        if len(found) > 200:
            return items_of(run, run.opaque("blurred", (value,)), line)
    return found


def only_if(
    run: Run, condition: Any, produce: Callable[..., Iterable[Any]], *arguments: Any, many: bool = False
) -> list[Maybe]:
    """The items that `produce` gives, each marked as being there only if `condition` holds."""
    items = run.assuming(condition, lambda: list(produce(*arguments)))
    marked = [
        Maybe(run.both(condition, item.condition), item.value, many or item.many)
        if type(item) is Maybe
        else Maybe(condition, item, many)
        for item in ([] if items is FAILED else items)
    ]
    return [item for item in marked if item.condition is not False]


def for_each(run: Run, items: Iterable[Any], produce: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
    for item in items:
        if type(item) is Maybe:
            yield from only_if(run, item.condition, produce, item.value, many=item.many)
        else:
            yield from produce(item)


def collect(run: Run, items: Iterable[Any]) -> Any:
    """The items as a list, or as a `Choice` between the lists that they may make."""
    items = tuple(items)
    if Maybe not in map(type, items):
        return items
    if any(type(item) is Maybe and item.many for item in items):
        return run.opaque(None, _ingredients(items), Type("list"))
    made: Any = ()
    for item in run.within_budget(items):
        condition, value = (item.condition, item.value) if type(item) is Maybe else (True, item)
        made = run.choose(condition, run.apply(partial(calculate, run, "+"), made, (value,)), made)
    return made


def add_up(run: Run, items: Iterable[Any], total: Any = 0) -> Any:
    items = tuple(items)
    run.spend(len(items))
    if type(total) is int and set(map(type, items)) <= {int, bool}:
        return exact(sum(items, total))
    add = partial(calculate, run, "+")
    for item in run.within_budget(items):
        if type(item) is not Maybe:
            total = run.apply(add, total, item)
        elif not item.many:
            total = run.choose(item.condition, run.apply(add, total, item.value), total)
        elif bounds(total) == (None, None) and type(total) is not Term:
            total = run.opaque(None, (total, item.condition, item.value))
        else:
            variable = run.derived(None, (item.condition, item.value), FLOAT)
            low, high = bounds(item.value)
            variable.low = 0 if low is not None and low >= 0 else None
            variable.high = 0 if high is not None and high <= 0 else None
            total = run.apply(add, total, Term(((variable, 1),)))
    return total


def any_is(run: Run, wanted: bool, items: Iterable[Any]) -> Any:
    """Whether the truth of some item is `wanted`. As in Python, it looks no further than it must."""
    found: Any = False
    remaining = run.within_budget(items)
    while found is not True:
        item = (
            next(remaining, _END)
            if found is False
            else run.assuming(run.negate(found), next, remaining, _END)
        )
        if item is _END or item is FAILED:
            break
        if type(item) is bool and found is False:
            found = item is wanted
            continue
        condition, value = (item.condition, item.value) if type(item) is Maybe else (True, item)
        found = run.either(found, run.both(condition, value if wanted else run.negate(value)))
    return found


def _ingredients(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple((item.condition, item.value) if type(item) is Maybe else item for item in items)
