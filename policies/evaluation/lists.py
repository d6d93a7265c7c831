"""Going through, adding up and ordering lists whose items, or whose very length, may be unknown."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from ..types import ANY, FLOAT, Type
from .operators import Operators, exact
from .reasoning import FAILED
from .values import NUMBERS, Choice, Maybe, Stop, Term, as_maybe, bounds, describe, family_of, key_of, leaves

LIST = Type("list")
_MOST_ITEMS_IN_DOUBT = 200
_MOST_UNKNOWNS_TO_SORT = 12


class Lists(Operators):
    """A stream of items has a `Maybe` for each that is in the list only for some values of the facts."""

    def items_of(self, value: Any, line: int) -> Any:
        """The stream of a list's items."""
        if type(value) in (tuple, dict, str):
            return value
        if type(value) is Term:
            # One item of which nothing is known behaves in every way that any of the real ones could.
            has_items = self.truth(value)
            if has_items is True:  # How many there are is still not known, and the result must say so.
                has_items = self.unknown_truth("has items", value)
            return [Maybe(has_items, self.item_of(value, "any", self.loop_depth), many=True)]
        if type(value) is not Choice:
            raise Stop(f"It goes through {describe(value)} as if it were a list.", line)
        found = []
        for leaf in leaves(value):
            condition = self.marked(value, lambda other, leaf=leaf: key_of(other) == key_of(leaf))
            found += self.only_if(Maybe(condition, leaf), lambda items: self.items_of(items, line))
            if len(found) > _MOST_ITEMS_IN_DOUBT:
                return self.items_of(self.opaque("blurred", (value,)), line)
        return found

    def for_each(self, items: Iterable[Any], produce: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
        """The stream of all that `produce` gives for each item."""
        for item in items:
            yield from self.only_if(item, produce) if type(item) is Maybe else produce(item)

    def only_if(self, item: Maybe, produce: Callable[[Any], Iterable[Any]]) -> list[Maybe]:
        """What `produce` gives for an item in doubt, each marked as being there only if that item is."""

        def listed() -> list[Maybe]:
            return list(map(as_maybe, produce(item.value)))

        made = self.assuming(item.condition, lambda: self._for_any_item(listed) if item.many else listed())
        marked = (
            Maybe(self.both(item.condition, part.condition), part.value, item.many or part.many)
            for part in ([] if made is FAILED else made)
        )
        return [part for part in marked if part.condition is not False]

    def _for_any_item(self, produce: Callable[[], list[Maybe]]) -> list[Maybe]:
        """Other loops use the same stand-in for an item, so no condition on it may stay among the stops."""
        self.loop_depth += 1
        try:
            items, stops = self.isolated(produce)
        finally:
            self.loop_depth -= 1
        for condition, stop in stops.values():
            self.stop_if(self.unknown_truth("any", condition), stop)
        if isinstance(items, Stop):
            raise items
        return items

    def collect(self, items: Iterable[Any], line: int) -> Any:
        """A stream as a list, or as a `Choice` between the lists that it may make."""
        items = tuple(items)
        if Maybe not in map(type, items):
            return items
        maybes = list(map(as_maybe, items))
        if any(item.many for item in maybes):
            return self.settle(self.opaque(None, [(m.condition, m.value) for m in maybes], LIST), line)
        made = ()
        for item in maybes:
            made = self.choose(item.condition, self._plus(made, (item.value,)), made)
        return self.settle(made, line)

    def _plus(self, total: Any, more: Any) -> Any:
        return self.apply(self.calculate, total, "+", more)

    def add_up(self, items: Iterable[Any], total: Any = 0) -> Any:
        items = tuple(items)
        self.spend(len(items))
        if type(total) is int and set(map(type, items)) <= {int, bool}:
            return exact(sum(items, total))
        for item in map(as_maybe, items):
            if not item.many:
                total = self.choose(item.condition, self._plus(total, item.value), total)
            elif bounds(total) == (None, None) and type(total) is not Term:
                total = self.opaque(None, (total, item.condition, item.value))
            else:  # Any number of such items add up to something of the same sign.
                low, high = bounds(item.value, 0)
                ends = (0 if low == 0 else None, 0 if high == 0 else None)
                total = self._plus(total, self.opaque(None, (item.condition, item.value), FLOAT, *ends))
        return total

    def any_is(self, wanted: bool, items: Iterable[Any]) -> Any:
        """Whether the truth of some item is `wanted`. As in Python, it looks no further than it must."""
        found, remaining = False, map(as_maybe, items)
        while found is not True:
            if (item := self.assuming(self.negate(found), next, remaining, FAILED)) is FAILED:
                break
            holds = self.truth(item.value)
            holds = self.both(item.condition, holds if wanted else self.negate(holds))
            if item.many and type(holds) is Choice:
                holds = self.unknown_truth("any", holds)
            found = self.either(found, holds)
        return found

    def take_slice(self, items: Any, *limits: Any) -> Any:
        if Term in map(type, (items, *limits)):
            is_list = type(items) is Term and items.type.kind == "list"
            result = Type("list", item=items.type.item) if is_list else ANY
            return self.opaque("slice", (items, *limits), result)
        self.spend(self.length(items))
        try:
            return items[slice(*limits)]
        except (TypeError, ValueError, KeyError):
            raise Stop("A slice takes a list, whole numbers, and a step that is not 0.") from None

    def without_repeats(self, items: Any) -> Any:
        """A set, as a list in the order of first appearance."""
        if type(items) is Term:
            return self.opaque("set", (items,), LIST)
        self.weigh(items)
        try:
            return tuple(dict.fromkeys(items))
        except TypeError:
            kept = ()
        for item in items:
            kept = self.choose(self.compare(item, "in", kept), kept, self._plus(kept, (item,)))
        return kept

    def _pairs(self, items: Any, has_keys: bool) -> list[tuple[Any, Any]]:
        """The (sort key, item) pairs."""
        self.spend(self.length(items))
        pairs = [item if has_keys else (item, item) for item in items]
        for key, _ in pairs:
            self.weigh(key)
        return pairs

    def extreme(self, items: Any, *default: Any, best: Callable[..., Any], has_keys: bool = False) -> Any:
        """The least item if `best` is `min`, or else the greatest."""
        if type(items) is Term:
            return self.opaque(best, (items, has_keys, *default))
        if type(items) is tuple and 0 < len(items) < 10 and NUMBERS.issuperset(map(type, items)):
            return best(items)
        if not (pairs := self._pairs(items, has_keys)):
            if not default:
                raise Stop(f"It takes the `{best.__name__}` of an empty list, with no `default`.")
            return default[0]
        try:
            return best(pairs, key=itemgetter(0))[1]
        except TypeError:
            best_key, found = pairs[0]
        for key, item in pairs[1:]:
            is_better = self.compare(key, "<" if best is min else ">", best_key)
            best_key = self.choose(is_better, key, best_key)
            found = self.choose(is_better, item, found) if has_keys else best_key
        return found

    def in_order(self, items: Any, reverse: Any = False, has_keys: bool = False) -> Any:
        if type(items) is Term or type(reverse) is Term:
            return self.opaque("sorted", (items, has_keys, reverse), LIST)
        pairs = self._pairs(items, has_keys)
        try:
            return tuple(item for _, item in sorted(pairs, key=itemgetter(0), reverse=bool(reverse)))
        except TypeError:
            if not self.facts_of(items):
                raise Stop("It sorts values that cannot be compared.") from None
        if len(pairs) > _MOST_UNKNOWNS_TO_SORT:
            item_type = FLOAT if all(family_of(item) == "number" for _, item in pairs) else None
            return self.opaque("sorted", (items, has_keys, reverse), Type("list", item=item_type))
        # An insertion sort swaps only neighbours, so items with equal keys keep their order, as in Python.
        for end in range(1, len(pairs)):
            for place in range(end, 0, -1):
                first, second = pairs[place - 1 : place + 1]
                swap = self.compare(second[0], ">" if reverse else "<", first[0])
                pairs[place - 1] = tuple(map(partial(self.choose, swap), second, first))
                pairs[place] = tuple(map(partial(self.choose, swap), first, second))
        # A comparison that fails in some branches must fail the whole list there.
        return tuple(self.settle(item, 0) for _, item in pairs)
