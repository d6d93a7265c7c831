"""One DSPy language model for every endpoint, with its cache and its spending ledger."""

from .calls import BatchPending, BudgetExceeded, CallFailed, ModelError, estimate_tokens
from .endpoints import DEFAULT_MODEL, Price, known_price
from .ledger import Ledger
from .model import Model

__all__ = [
    "DEFAULT_MODEL",
    "BatchPending",
    "BudgetExceeded",
    "CallFailed",
    "Ledger",
    "Model",
    "ModelError",
    "Price",
    "estimate_tokens",
    "known_price",
]
