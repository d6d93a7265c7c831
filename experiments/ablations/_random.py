"""The same comments, over code that belongs to other problems."""

from ...logic import randomize_code
from ._ablation import Ablation

RANDOM = Ablation(
    name="random", change=lambda case: randomize_code(case.code, case.others, case.rng), borrows_code=True
)
