"""A proposed change to a policy, and how it is written once a person accepts it."""

import difflib
import hashlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...policies import Edit, Policy, edited, load_policy
from ...support import InputError, replacing
from .._words import counted

_ROWS_NAMED = 4


@dataclass(frozen=True)
class Repair:
    """What a model proposes for one problem. Rows are counted from 0.

    Attributes:
        problem: The disagreements, or the differences from the document, that it is for.
        reason: The model's account of what is wrong.
        question: What the owner of the rules should be asked, or "" if the document settles the matter.
        edits: The change. It is empty if the model proposes none, or none that is sound.
        diff: The change as a unified diff.
        fitted: Whether the document does not confirm it. Its code is then marked `# fitted:`.
        faults: What is still wrong with the model's reply.
        shown: The rows that the model saw.
        tested: How many other rows it was tried on.
        put_right: Those of them that now agree, and did not before.
        put_wrong: Those that agreed before in some outcome, and no longer do.
        left: How many of the disagreements that it is for are not put right.
        places: Where a person finds each of those rows in the file, such as "row 7".
    """

    problem: str
    reason: str
    question: str
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    diff: str = ""
    fitted: bool = False
    faults: tuple[str, ...] = ()
    shown: tuple[int, ...] = ()
    tested: int = 0
    put_right: tuple[int, ...] = ()
    put_wrong: tuple[int, ...] = ()
    left: int = 0
    places: Mapping[int, str] = field(default_factory=dict, repr=False)

    @property
    def id(self) -> str | None:
        """Names the change by its content, so that `--accept` can never take one that was not read."""
        lines = [(edit.old, edit.new) for edit in self.edits]
        return hashlib.sha256(ascii(lines).encode()).hexdigest()[:8] if lines else None

    @property
    def title(self) -> str:
        return f"{f'Repair {self.id}' if self.id else 'No repair'} for {self.problem}"

    def account(self) -> list[str]:
        """The reason, the support and the effects, as sentences for a reader."""
        sentences = [f"The model says: {self.reason}"] * bool(self.reason)
        if self.fitted:
            sentences.append("The document does not confirm this change, so it is marked `fitted`.")
        if self.edits and self.tested:
            sentences.append(
                f"Of {counted(self.tested, 'row')} that the model did not see, it puts "
                f"{len(self.put_right):,} right{_some(self.places, self.put_right)} and "
                f"{len(self.put_wrong):,} wrong{_some(self.places, self.put_wrong)}."
            )
        if self.left:
            sentences.append(f"It leaves {self.left:,} of these disagreements unexplained.")
        return [*sentences, *self.faults]

    def to_json(self) -> dict[str, Any]:
        """The repair in plain values, as `review --repair --json` prints it."""
        left_out = ("edits", "places")
        return {"id": self.id} | {name: value for name, value in asdict(self).items() if name not in left_out}


def _some(places: Mapping[int, str], rows: Sequence[int]) -> str:
    more = ", …" * (len(rows) > _ROWS_NAMED)
    return f" ({', '.join(places[row] for row in rows[:_ROWS_NAMED])}{more})" if rows else ""


def diff_of(before: Policy, after: Policy) -> str:
    old, new = (policy.source.removesuffix("\n").split("\n") for policy in (before, after))
    name = Path(before.name).name
    return "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))


def accept_repair(repair: Repair, path: str | Path) -> Policy:
    """Make a repair's edits in the file as it is now, and leave every other line alone.

    Args:
        repair: One of `propose_repairs`.
        path: The policy's file. It may have been edited since the repair was proposed.

    Raises:
        InputError: If the lines to change have changed, or the result is not sound. Nothing is written.

    Example:
        >>> accept_repair(repairs[0], "grant.policy").decide({"price": 900}).outcomes
        {'grant': 350}
    """
    source, file = load_policy(path).source, Path(path).expanduser().resolve()
    try:
        policy = Policy(edited(source, repair.edits), str(path))
    except InputError as error:
        advice = "Ask for a new one with --repair."
        raise InputError(f"The repair no longer fits {path}, and is not made. {advice}\n{error}") from None
    saved = file.read_bytes()
    encoding = "utf-8-sig" if saved.startswith("\ufeff".encode()) else "utf-8"
    with replacing(file) as scratch:
        scratch.write_text(policy.source, encoding, newline="\r\n" if b"\r\n" in saved else "\n")
        shutil.copymode(file, scratch)
    return policy
