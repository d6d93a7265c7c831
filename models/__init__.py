"""One DSPy language model for every endpoint, with its cache and its spending ledger."""

from ._catalogue import Price, known_price
from ._endpoints import DEFAULT_MODEL
from ._errors import BudgetExceeded, CallFailed, ModelError
from ._ledger import Ledger
from ._model import Model
from ._reply import estimate_tokens

__all__ = [
    "DEFAULT_MODEL",
    "BudgetExceeded",
    "CallFailed",
    "Ledger",
    "Model",
    "ModelError",
    "Price",
    "estimate_tokens",
    "known_price",
]
