"""Commented code as a list of source sentences, each with the code that translates it."""

from collections.abc import Iterable
from dataclasses import dataclass

# The parts of a problem in the order they are shown. Rules come first, so that questions about one
# document share a prefix that servers can cache.
PART_HEADINGS = {"document": "Rules:", "scenario": "Facts:", "history": "History:", "question": "Question:"}


@dataclass(frozen=True)
class Block:
    """One whole-line comment without its `#`, and the lines of code up to the next one."""

    sentence: str
    code: str = ""


def split_blocks(listing: str) -> list[Block]:
    """Code ahead of the first comment gets an empty sentence. Blank lines are dropped."""
    found: list[tuple[str, list[str]]] = []
    for line in listing.splitlines():
        if line.lstrip().startswith("#"):
            found.append((line.strip()[1:].strip(), []))
        elif line.strip():
            if not found:
                found.append(("", []))
            found[-1][1].append(line.rstrip())
    return [Block(sentence, "\n".join(lines)) for sentence, lines in found]


def join_blocks(blocks: Iterable[Block]) -> str:
    """The listing that `split_blocks` would take apart into these blocks."""
    lines = (line for block in blocks for line in (block.sentence and f"# {block.sentence}", block.code))
    return "\n".join(line for line in lines if line)
