"""Sample a task's problems, and divide them so that nothing held out was seen before."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..support import InputError
from ..support.work import grouped
from .answers import answer_class
from .task import Problem, Task, TaskData, case_key, document_key, fingerprint

_Sides = dict[str, list[Problem]]
_Key = Callable[[Problem], str]

_DOCUMENTS_PER_SIDE = 3


def sample_problems(
    problems: Iterable[Problem], size: int | None, seed: int = 0, *, task: Task | None = None
) -> list[Problem]:
    """Draw `size` problems, or order them all if it is None.

    The sample opens with one problem of each class and then follows the classes' proportions. A smaller
    sample is a prefix of a larger one, so a run that is extended reuses its cached calls.

    Args:
        problems: What to draw from.
        size: The most problems to draw.
        seed: Decides the order.
        task: Give it if the answers may be numbers or dates, so that each value is not taken for a class.
    """
    if size is not None and size < 0:
        raise InputError(f"The sample size must be 0 or more, not {size}.")
    class_of = task.answer_class if task else answer_class
    shuffled = sorted(problems, key=lambda p: fingerprint(f"sample {seed} {case_key(p)} {p.id}"))
    by_class = grouped(shuffled, lambda problem: class_of(problem.answer))
    placed = [
        ((rank + 0.5) / len(members) if rank else 0.0, -len(members), name, problem)
        for name, members in by_class.items()
        for rank, problem in enumerate(members)
    ]
    placed.sort(key=lambda entry: entry[:3])
    return [problem for *_, problem in placed[:size]]


@dataclass(frozen=True)
class Splits:
    """The problems of one run. `notes` tell the user how they were chosen."""

    train: list[Problem]
    dev: list[Problem]
    test: list[Problem]
    notes: tuple[str, ...] = ()


def split_task(
    data: TaskData,
    *,
    train_size: int | None = None,
    dev_size: int | None = None,
    test_size: int | None = None,
    seed: int = 0,
) -> Splits:
    """Sample train, dev and test from the labelled problems; a size of None takes all there are.

    A side that the source lacks is divided off another, by the data alone, and a smaller
    sample of a side is a prefix of a larger one. The one exception: where dev and test come from one
    pool, either may grow past its half into what the other does not need.

    Args:
        data: What `load_task` gives.
        train_size, dev_size, test_size: The most problems on each side.
        seed: Decides the train and dev samples. The test sample is the same for every seed.
    """
    sizes = {"train": train_size, "dev": dev_size, "test": test_size}
    for name, size in sizes.items():
        if size is not None and size < 0:
            raise InputError(f"--{name}-size must be 0 or more, not {size}.")
    sides, notes = _distinct_parts(data)

    source, shares = _plan_division(sides)
    key: _Key = case_key
    if shares:
        pool = sides.pop(source)
        divided, key = _divide(pool, shares, data.task)
        sides |= divided
        if test_size != 0 or set(shares) != {"dev", "test"}:
            notes += _describe_division(source, pool, list(shares), key)
    sides = {name: sample_problems(sides.get(name, []), None, task=data.task) for name in sizes}

    if "test" in shares and test_size != 0:
        notes += _move_boundary(sides, sizes, key, "dev", "test")
        notes += _move_boundary(sides, sizes, key, "test", "dev")
    if seed:
        sides |= {name: sample_problems(sides[name], None, seed, task=data.task) for name in ("train", "dev")}
    if "test" in shares and test_size == 0:
        # The usual dev half comes first, so a small sample leaves the usual test half unseen.
        sides["dev"] += sides.pop("test")

    for name, size in sizes.items():
        available = len(sides.setdefault(name, []))
        if size is not None and size > available:
            notes.append(f"--{name}-size is {size:,}, but {name} has only {available:,} problems.")
        elif size is None and not available:
            notes.append(f"No labelled problems are left for {name}.")
    return Splits(**{name: sides[name][:size] for name, size in sizes.items()}, notes=tuple(notes))


def _distinct_parts(data: TaskData) -> tuple[_Sides, list[str]]:
    """The labelled problems. A case that is in several parts stays in the most held-out one."""
    parts: _Sides = {}
    notes: list[str] = []
    seen: set[str] = set()
    for name in ("test", "dev", "train", "all"):
        keyed = [(case_key(p), p) for p in data.parts.get(name, []) if p.answer is not None]
        kept = [problem for key, problem in keyed if key not in seen]
        if repeats := len(keyed) - len(kept):
            notes.append(f"Left out of {name}: {repeats:,} that repeat a case in {' or '.join(parts)}.")
        if kept:
            parts[name] = kept
        seen.update(key for key, _ in keyed)
    return parts, notes


def _plan_division(parts: _Sides) -> tuple[str, dict[str, float]]:
    """Which part to divide, and each new side's share of it."""
    if len(parts) == 1 and "test" not in parts:
        # Train only supplies demonstrations, so it needs the least.
        return next(iter(parts)), {"train": 2 / 8, "dev": 3 / 8, "test": 3 / 8}
    if "dev" in parts and "test" not in parts:
        return "dev", {"dev": 1 / 2, "test": 1 / 2}
    for present, absent in (("train", "dev"), ("dev", "train")):
        if present in parts and absent not in parts:
            return present, {"train": 2 / 5, "dev": 3 / 5}
    return "", {}


def _divide(pool: list[Problem], shares: dict[str, float], task: Task) -> tuple[_Sides, _Key]:
    """Divide by document if that leaves every side a fair part of the pool, and otherwise by case."""
    by_case = _deal(pool, shares, case_key, task)
    if len({document_key(problem) for problem in pool}) >= _DOCUMENTS_PER_SIDE * len(shares):
        by_document = _deal(pool, shares, document_key, task)
        if all(_is_fair(by_document[name], by_case[name], task) for name in shares):
            return by_document, document_key
    return by_case, case_key


def _is_fair(side: list[Problem], ideal: list[Problem], task: Task) -> bool:
    """Whether `side` has half the ideal size and its classes. A stray label does not count."""
    needed = {label for label, count in _classes(ideal, task).items() if count > 1}
    return 2 * len(side) >= len(ideal) and needed <= _classes(side, task).keys()


def _deal(pool: list[Problem], shares: dict[str, float], key: _Key, task: Task) -> _Sides:
    """Give each group, in the order of its hash, to the side that most lacks the group's classes."""
    groups = grouped(pool, key)
    totals = _classes(pool, task)
    sides: _Sides = {name: [] for name in shares}
    held = {name: Counter[str]() for name in shares}
    for group_key in sorted(groups, key=lambda group_key: fingerprint(f"divide 0 {group_key}")):
        classes = _classes(groups[group_key], task)
        fullness = {
            name: sum(count * held[name][label] / totals[label] for label, count in classes.items()) / share
            for name, share in shares.items()
        }
        emptiest = min(shares, key=lambda name: round(fullness[name], 12))
        sides[emptiest] += groups[group_key]
        held[emptiest] += classes
    return sides


def _move_boundary(
    sides: _Sides, sizes: dict[str, int | None], key: _Key, taker: str, giver: str
) -> list[str]:
    """Let `taker` grow to its size with whole groups from the end of `giver`, if both sizes fit."""
    wanted, reserved = sizes[taker], sizes[giver]
    lacking = (wanted or 0) - len(sides[taker])
    spare = len(sides[giver]) - (1 if reserved is None else reserved)
    if not 0 < lacking <= spare:
        return []
    moved: set[str] = set()
    for group_key, group in reversed(grouped(sides[giver], key).items()):
        if lacking > 0 and len(group) <= spare:
            moved.add(group_key)
            lacking, spare = lacking - len(group), spare - len(group)
    taken = [problem for problem in sides[giver] if key(problem) in moved]
    sides[giver] = [problem for problem in sides[giver] if key(problem) not in moved]
    sides[taker] += taken
    note = f"To meet --{taker}-size, {len(taken):,} problems moved from {giver} to {taker}."
    return [note] if taken else []


def _describe_division(source: str, pool: list[Problem], names: list[str], key: _Key) -> list[str]:
    into = f"{', '.join(names[:-1])} and {names[-1]}"
    if source == "all":
        notes = [f"The data has no split column, so its {len(pool):,} problems were divided into {into}."]
    else:
        missing = " or ".join(name for name in names if name != source)
        notes = [f"There is no labelled {missing} split, so {source} was divided into {into}."]
    documents = len({document_key(problem) for problem in pool})
    if documents == len({case_key(problem) for problem in pool}):
        return notes
    if key is document_key:
        return [*notes, f"The questions on each of the {documents:,} documents stay on one side."]
    cause = f"Too few documents ({documents:,}) to keep each on one side with every label represented"
    return [*notes, f"{cause}: scores describe new cases under these documents, not new documents."]


def _classes(problems: list[Problem], task: Task) -> Counter[str]:
    return Counter(task.answer_class(problem.answer) for problem in problems)
