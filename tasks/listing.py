"""Commented code as source sentences with their code, and the translator's demonstrations in that form."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..support import InputError
from ..tables.text import check_file, read_text
from .task import Task

# The parts of a problem in the order they are shown. Rules come first, so that questions about one
# document share a prefix that servers can cache.
PART_HEADINGS = {"document": "Rules:", "scenario": "Facts:", "history": "History:", "question": "Question:"}
_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Block:
    """One whole-line comment without its `#`, and the lines of code up to the next one."""

    sentence: str
    code: str = ""


def split_blocks(listing: str) -> list[Block]:
    """Code ahead of the first comment gets an empty sentence. Blank lines are dropped."""
    found = [("", list[str]())]
    for line in filter(str.strip, listing.splitlines()):
        if line.lstrip().startswith("#"):
            found.append((line.strip()[1:].strip(), []))
        else:
            found[-1][1].append(line.rstrip())
    return [Block(sentence, "\n".join(lines)) for sentence, lines in (found if found[0][1] else found[1:])]


def join_blocks(blocks: Iterable[Block]) -> str:
    """The listing that `split_blocks` would take apart into these blocks."""
    lines = (line for block in blocks for line in (block.sentence and f"# {block.sentence}", block.code))
    return "\n".join(line for line in lines if line)


def translation_demonstrations(task: Task) -> tuple[str, ...]:
    """The task's own, or else those of its dialect."""
    return task.translations or _read_bundled(Path(__file__).parent / "data" / f"{task.dialect}.txt")


def read_translations(path: str | Path) -> tuple[str, ...]:
    """Read your own demonstrations for the translator.

    Args:
        path: A text file of whole problems as commented code, each opening with `# Rules:`.
    """
    check_file(Path(path), _MOST_BYTES)
    text = "\n".join(line.rstrip() for line in read_text(Path(path)).split("\n"))
    for heading in PART_HEADINGS.values():
        text = re.sub(rf"(?im)^[ \t]*#[ \t]*{heading}$", f"# {heading}", text)
    opening = f"# {PART_HEADINGS['document']}"
    before, *rest = re.split(rf"(?m)^{opening}$", text)
    if not rest or any(block.code for block in split_blocks(before)):
        raise InputError(f"Each demonstration in {path} must open with the line `{opening}`. Add it.")
    listings = tuple((opening + listing).strip() for listing in rest)
    for number, listing in enumerate(listings, 1):
        blocks = split_blocks(listing)
        if not blocks[-1].code or PART_HEADINGS["question"] not in (block.sentence for block in blocks):
            ending = "`# Question:`, the question as a comment, and a line `question = ...`"
            raise InputError(f"Demonstration {number} in {path} must end with {ending}. Add them.")
    return listings


_read_bundled = cache(read_translations)
