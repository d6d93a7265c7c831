"""One DSPy language model for every endpoint, with its cache and its spending ledger."""

from .batches import current_item as current_item, in_passes as in_passes
from .calls import (
    TOKENS_AROUND_MESSAGE as TOKENS_AROUND_MESSAGE,
    TOKENS_AROUND_PROMPT as TOKENS_AROUND_PROMPT,
    Call as Call,
    Reply as Reply,
    estimate_tokens,
)
from .catalogue import Price, catalogue_entry as catalogue_entry, known_price
from .client import Client as Client, ollama_context as ollama_context
from .endpoints import (
    DEFAULT_MODEL,
    Endpoint as Endpoint,
    can_batch as can_batch,
    resolve_endpoint as resolve_endpoint,
    same_kind as same_kind,
)
from .engine import (
    answering_with as answering_with,
    keeping_nothing as keeping_nothing,
)
from .errors import BatchPending, BudgetExceeded, CallFailed, ModelError
from .ledger import Ledger
from .model import Model
from .wire import Wire as Wire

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
