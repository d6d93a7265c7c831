"""Going through, adding up and ordering lists whose items, or whose very length, may be unknown."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from ..types import FLOAT, Type
from .arithmetic import calculate, exact
from .comparisons import compare, item_of, truth
from .run import FAILED, Reasoner
from .values import NUMBERS, Choice, Maybe, Stop, Term, bounds, describe, is_number, key_of, leaves

_END = object()
LIST = Type("list")
_MOST_UNKNOWNS_TO_SORT = 12


def items_of(run: Reasoner, value: Any, line: int) -> Iterable[Any]:
    """The items of a list, with a `Maybe` for each that it holds only for some values of the facts."""
    if type(value) in (tuple, dict, str):
        return value
    if type(value) is Term:
        # One item of which nothing is known behaves in every way that any of the real ones could.
        has_items = truth(run, value)
        if has_items is True:  # How many there are is still not known, and the result must say so.
            has_items = run.unknown_truth("has items", value)
        return [Maybe(has_items, item_of(run, value, ("any", run.loop_depth)), many=True)]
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
    run: Reasoner, condition: Any, produce: Callable[..., Iterable[Any]], *arguments: Any, many: bool = False
) -> list[Maybe]:
    """The items that `produce` gives, each marked as being there only if `condition` holds."""
    items = run.assuming(
        condition, lambda: _for_any_item(run, produce, arguments) if many else list(produce(*arguments))
    )
    marked = [
        Maybe(run.both(condition, item.condition), item.value, many or item.many)
        if type(item) is Maybe
        else Maybe(condition, item, many)
        for item in ([] if items is FAILED else items)
    ]
    return [item for item in marked if item.condition is not False]


def _for_any_item(
    run: Reasoner, produce: Callable[..., Iterable[Any]], arguments: tuple[Any, ...]
) -> list[Any]:
    """Other loops use the same stand-in for an item, so no condition on it may be left among the stops."""
    run.loop_depth += 1
    try:
        items, stops = run.isolated(lambda: list(produce(*arguments)))
    finally:
        run.loop_depth -= 1
    for condition, stop in stops.values():
        run.stop_if(run.unknown_truth("any", condition), stop)
    if isinstance(items, Stop):
        raise items
    return items


def for_each(run: Reasoner, items: Iterable[Any], produce: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
    for item in items:
        if type(item) is Maybe:
            yield from only_if(run, item.condition, produce, item.value, many=item.many)
        else:
            yield from produce(item)


def collect(run: Reasoner, items: Iterable[Any]) -> Any:
    """The items as a list, or as a `Choice` between the lists that they may make."""
    items = tuple(items)
    if Maybe not in map(type, items):
        return items
    if any(type(item) is Maybe and item.many for item in items):
        return run.opaque(None, _ingredients(items), LIST)
    made: Any = ()
    for item in items:
        condition, value = (item.condition, item.value) if type(item) is Maybe else (True, item)
        made = run.choose(condition, run.apply(partial(calculate, run, "+"), made, (value,)), made)
    return made


def add_up(run: Reasoner, items: Iterable[Any], total: Any = 0) -> Any:
    items = tuple(items)
    run.spend(len(items))
    if type(total) is int and set(map(type, items)) <= {int, bool}:
        return exact(sum(items, total))
    add = partial(calculate, run, "+")
    for item in items:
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


def any_is(run: Reasoner, wanted: bool, items: Iterable[Any]) -> Any:
    """Whether the truth of some item is `wanted`. As in Python, it looks no further than it must."""
    found: Any = False
    remaining = iter(items)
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
        holds = truth(run, value)
        holds = run.both(condition, holds if wanted else run.negate(holds))
        if type(item) is Maybe and item.many and type(holds) is Choice:
            holds = run.unknown_truth("any", holds)
        found = run.either(found, holds)
    return found


def _ingredients(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple((item.condition, item.value) if type(item) is Maybe else item for item in items)


def sequence(run: Reasoner, items: Any) -> tuple[Any, ...]:
    """The items of a list whose length is known."""
    if type(items) not in (tuple, dict, str):
        raise Stop(f"It uses {describe(items)} as a list.")
    run.spend(len(items))
    return tuple(items)


def take_slice(run: Reasoner, items: Any, *limits: Any) -> Any:
    if Term in map(type, (items, *limits)):
        whole = items.parts[0][0].type if type(items) is Term and items.kind == "list" else None
        return run.opaque("slice", (items, *limits), Type("list", item=whole.item) if whole else Type("any"))
    if type(items) not in (tuple, str):
        raise Stop(f"It takes a slice of {describe(items)}.")
    run.spend(len(items))
    try:
        return items[slice(*limits)]
    except (TypeError, ValueError):
        raise Stop("A slice takes whole numbers, and a step that is not 0.") from None


def without_repeats(run: Reasoner, items: Any) -> Any:
    """A set, as a list in the order of first appearance."""
    if type(items) is Term:
        return run.opaque("set", (items,), LIST)
    run.weigh(items)
    kept: Any = ()
    try:
        return tuple(dict.fromkeys(items))
    except TypeError:
        for item in items:
            longer = run.apply(partial(calculate, run, "+"), kept, (item,))
            kept = run.choose(compare(run, "in", item, kept), kept, longer)
        return kept


def _pairs(run: Reasoner, items: Any, has_keys: bool) -> list[tuple[Any, Any]]:
    """The (sort key, item) pairs."""
    pairs = [item if has_keys else (item, item) for item in sequence(run, items)]
    for key, _ in pairs:
        run.weigh(key)
    return pairs


def extreme(sign: str, has_keys: bool, run: Reasoner, items: Any, *default: Any) -> Any:
    """The least item if `sign` is `<`, or else the greatest."""
    if type(items) is Term:
        return run.opaque(sign, (items, has_keys, *default))
    if type(items) is tuple and 0 < len(items) < 10 and NUMBERS.issuperset(map(type, items)):
        return min(items) if sign == "<" else max(items)
    pairs = _pairs(run, items, has_keys)
    if not pairs:
        if not default:
            name = "min" if sign == "<" else "max"
            raise Stop(f"It takes the `{name}` of an empty list, with no `default`.")
        return default[0]
    try:
        return (min if sign == "<" else max)(pairs, key=itemgetter(0))[1]
    except TypeError:
        best_key, best = pairs[0]
    for key, item in pairs[1:]:
        is_better = compare(run, sign, key, best_key)
        best_key = run.choose(is_better, key, best_key)
        best = run.choose(is_better, item, best) if has_keys else best_key
    return best


def in_order(has_keys: bool, run: Reasoner, items: Any, reverse: Any = False) -> Any:
    if type(items) is Term or type(reverse) is Term:
        return run.opaque("sorted", (items, has_keys, reverse), LIST)
    pairs = _pairs(run, items, has_keys)
    try:
        return tuple(item for _, item in sorted(pairs, key=itemgetter(0), reverse=bool(reverse)))
    except TypeError:
        if not run.facts_of(items):
            raise Stop("It sorts values that cannot be compared.") from None
    if len(pairs) > _MOST_UNKNOWNS_TO_SORT:
        item_type = FLOAT if all(is_number(item) for _, item in pairs) else None
        return run.opaque("sorted", (items, has_keys, reverse), Type("list", item=item_type))
    # An insertion sort swaps only neighbours, so items with equal keys keep their order, as in Python.
    for end in range(1, len(pairs)):
        for place in range(end, 0, -1):
            first, second = pairs[place - 1 : place + 1]
            swap = compare(run, ">" if reverse else "<", second[0], first[0])
            if type(swap) is Stop:
                raise swap
            pairs[place - 1] = (run.choose(swap, second[0], first[0]), run.choose(swap, second[1], first[1]))
            pairs[place] = (run.choose(swap, first[0], second[0]), run.choose(swap, first[1], second[1]))
    # A comparison that fails in some branches must fail the whole list there.
    return tuple(run.settle(item, 0) for _, item in pairs)
