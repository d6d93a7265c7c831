"""One DSPy language model for every endpoint, with its cache and its spending ledger."""

from ._catalogue import Price, catalogue_entry as catalogue_entry, known_price
from ._errors import BatchPending, BudgetExceeded, CallFailed, ModelError
from ._ledger import Ledger
from ._model import Model
from ._modes import (
    answering_with as answering_with,
    assuming_the_worst as assuming_the_worst,
    is_worst_case as is_worst_case,
    keeping_nothing as keeping_nothing,
)
from ._reply import (
    TOKENS_AROUND_MESSAGE as TOKENS_AROUND_MESSAGE,
    TOKENS_AROUND_PROMPT as TOKENS_AROUND_PROMPT,
    Call as Call,
    Reply as Reply,
    estimate_tokens,
)
from .batches import current_item as current_item, in_passes as in_passes
from .servers import (
    DEFAULT_MODEL,
    Client as Client,
    Endpoint as Endpoint,
    Wire as Wire,
    can_batch as can_batch,
    ollama_context as ollama_context,
    resolve_endpoint as resolve_endpoint,
    same_kind as same_kind,
)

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
