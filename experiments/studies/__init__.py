"""The paper's experiments."""

from ._ablate import ablate as ablate, choose_ablations as choose_ablations
from ._ablated import applies_to as applies_to
from ._curve import curve as curve, curve_plan as curve_plan, curve_pool_size as curve_pool_size
from ._shared import TEXT_AND_CODE as TEXT_AND_CODE, dev_splits as dev_splits
from .memory import probe as probe
from .reproduction import reproduce as reproduce
