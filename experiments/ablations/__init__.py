"""The ablations of sections 5.2 and 5.3 of the paper. To add one, write a file here and list it below."""

from . import _anonymous, _atomic, _backtranslated, _no_comments, _random
from ._ablation import Ablation, Case

ABLATIONS = {
    ablation.name: ablation
    for ablation in (
        _atomic.ATOMIC,
        _backtranslated.BACKTRANSLATED,
        _anonymous.ANONYMOUS,
        _random.RANDOM,
        _no_comments.NO_COMMENTS,
    )
}

__all__ = ["ABLATIONS", "Ablation", "Case"]
