"""The code language: parse it, evaluate it and perturb it. Nothing here calls a model or runs the code."""

from ..tasks.listing import PART_HEADINGS, Block, join_blocks, split_blocks
from ._check import Check, Dialect as Dialect, check_code
from ._finding import Truth
from ._listing import is_code_name as is_code_name
from ._perturb import anonymize, fact_assignments, randomize_code, remove_comments
from ._quality import translation_quality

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
