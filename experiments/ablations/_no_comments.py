"""The code alone."""

from ...logic import remove_comments
from ._ablation import Ablation

NO_COMMENTS = Ablation(name="nocomments", change=lambda case: remove_comments(case.code), keeps_wording=False)
