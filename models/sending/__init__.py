"""Send many calls at once, within a budget."""

from ._health import Health as Health
from ._sender import Sender as Sender
