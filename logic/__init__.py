"""The code language: parse it, evaluate it and perturb it. Nothing here calls a model or runs the code."""

from ._check import Check, check_code
from ._finding import Truth
from ._listing import PART_HEADINGS, Block, join_blocks, split_blocks

__all__ = ["PART_HEADINGS", "Block", "Check", "Truth", "check_code", "join_blocks", "split_blocks"]
