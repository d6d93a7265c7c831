"""The paper's experiments."""

from ._ablate import ablate as ablate
from ._curve import curve as curve
from .memory import probe as probe
from .reproduction import reproduce as reproduce
