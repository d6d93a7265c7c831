"""Samples that keep the classes in proportion, and grow without changing their start."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ..support import InputError
from ._answers import answer_class
from ._problem import Problem
from ._task import Task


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
    check_size(size, "The sample size")
    class_of = task.answer_class if task else answer_class
    by_class: dict[str, list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda p: fingerprint(f"sample {seed} {case_key(p)} {p.id}")):
        by_class[class_of(problem.answer)].append(problem)
    placed = [
        ((rank + 0.5) / len(members) if rank else 0.0, -len(members), name, problem)
        for name, members in by_class.items()
        for rank, problem in enumerate(members)
    ]
    placed.sort(key=lambda entry: entry[:3])
    return [problem for *_, problem in placed[:size]]


def check_size(size: int | None, name: str) -> None:
    if size is not None and size < 0:
        raise InputError(f"{name} must be 0 or more, not {size}.")


def fingerprint(text: str) -> str:
    """A hash that ignores case and spacing, and is the same on every machine."""
    return hashlib.sha256(" ".join(text.casefold().split()).encode(errors="replace")).hexdigest()


# Many rows share one long document, which is worth hashing only once.
_document_fingerprint = lru_cache(maxsize=1024)(fingerprint)


def document_key(problem: Problem) -> str:
    """Equal for problems that ask about the same rules, and so are not independent."""
    return _document_fingerprint(problem.origin or problem.document)


def case_key(problem: Problem) -> str:
    """Equal for problems that show a program the same thing."""
    parts = (_document_fingerprint(problem.document), problem.scenario, problem.history, problem.question)
    return fingerprint(" \0 ".join(parts))
