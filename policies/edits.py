"""Changes to the text of a policy that touch only the lines which they name."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..support import InputError


@dataclass(frozen=True)
class Edit:
    """Lines that stand once in a policy, and the lines to put in their place."""

    old: tuple[str, ...]
    new: tuple[str, ...]


def edited(source: str, edits: Iterable[Edit]) -> str:
    """`source` with each edit made in turn. Raises an `InputError` if an edit has no one place in it."""
    lines = source.split("\n")
    for edit in edits:
        start = _place_of(edit.old, lines)
        lines[start : start + len(edit.old)] = edit.new
    return "\n".join(lines)


def _place_of(wanted: tuple[str, ...], lines: list[str]) -> int:
    sought, present = ([line.rstrip() for line in side] for side in (wanted, lines))
    places = [at for at in range(len(present)) if present[at : at + len(sought)] == sought]
    if len(places) != 1:
        where = "more than once" if places else "nowhere"
        raise InputError("\n".join([f"These lines stand {where} in the policy:", *sought]))
    return places[0]
