"""Writes what a person has agreed to into the policy's file: a repair, a reading or a finding's reason."""

from collections.abc import Collection
from pathlib import Path

from ..policies import Policy, edited, load_policy
from ..support import InputError, replacing
from .alternatives import Reading, with_other_reading
from .findings import with_acceptances
from .repair import Repair
from .review import Review


def accept_repair(repair: Repair, path: str | Path) -> Policy:
    """Make a repair's edits in the file as it is now, and leave every other line alone.

    Args:
        repair: One of `propose_repairs`.
        path: The policy's file, or a book's folder. It may have been edited since the repair was proposed.

    Raises:
        InputError: If the lines to change have changed, or the result is not sound. Nothing is written.
    """
    saved = load_policy(path)
    try:
        changed = Policy(edited(saved.source, repair.edits), str(path))
    except InputError as error:
        advice = "Ask for a new one with --repair."
        raise InputError(f"The repair no longer fits {path}, and is not made. {advice}\n{error}") from None
    return _save(saved, changed, path)


def choose_reading(reading: Reading, path: str | Path) -> Policy:
    """Take the other reading of an `either`. The present one stays in the file as the alternative.

    Args:
        reading: One of a review's `readings`.
        path: The policy's file, or a book's folder.

    Raises:
        InputError: If that `either` has changed since the review. Nothing is written.
    """
    saved = load_policy(path)
    return _save(saved, Policy(with_other_reading(saved, reading.id), str(path)), path)


def accept_findings(review: Review, ids: Collection[str], reason: str, path: str | Path) -> Policy:
    """Note in the file that findings are accepted. Each is then quiet until its code or sentence changes.

    Args:
        review: From `review_policy`.
        ids: The `id` of each finding, or "all".
        reason: Why they need no change, for those who read the file later.
        path: The policy's file, or a book's folder.

    Raises:
        InputError: If an id is not that of a finding, or there is no reason. Nothing is written.
    """
    findings = {finding.id: finding for finding in review.findings}
    ids = list(findings) if "all" in ids else ids
    if unknown := [name for name in ids if name not in findings]:
        raise InputError(
            f"No finding or reading has the id {unknown[0]}, so nothing is written. Use an id that the same "
            "review shows. Add --repair if it is a repair's."
        )
    if not reason.strip():
        raise InputError('A finding is accepted with a reason. Add one, as in --reason "It states no rule".')
    saved = load_policy(path)
    source = with_acceptances(saved, [findings[name] for name in dict.fromkeys(ids)], reason)
    return _save(saved, Policy(source, str(path)), path)


def _save(saved: Policy, changed: Policy, path: str | Path) -> Policy:
    """Write the files that differ, each with the line ends and the byte order mark that it had."""
    place = Path(path).expanduser()
    if changed.files.keys() != saved.files.keys():
        raise InputError(f"The change adds or removes a file of {path}, and is not made. Make it by hand.")
    for name, text in changed.files.items():
        if text == saved.files[name]:
            continue
        file = place / name if place.is_dir() else place.with_name(name or place.name)
        held = file.read_bytes()
        encoding = "utf-8-sig" if held.startswith("\ufeff".encode()) else "utf-8"
        with replacing(file) as scratch:
            scratch.write_text(text, encoding, newline="\r\n" if b"\r\n" in held else "\n")
    return changed
