"""Code whose names say nothing, under the same comments."""

from ...logic import anonymize
from ._ablation import Ablation

ANONYMOUS = Ablation(name="anonymous", change=lambda case: anonymize(case.code))
