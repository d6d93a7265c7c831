"""The code language: parse it, evaluate it and perturb it. Nothing here calls a model or runs the code."""

from ..tasks.listing import PART_HEADINGS, Block, join_blocks, split_blocks
from .check import check_code
from .studies import anonymize, fact_assignments, randomize_code, remove_comments, translation_quality
from .verdict import Check, Truth

__all__ = [
    "PART_HEADINGS",
    "Block",
    "Check",
    "Truth",
    "anonymize",
    "check_code",
    "fact_assignments",
    "join_blocks",
    "randomize_code",
    "remove_comments",
    "split_blocks",
    "translation_quality",
]
