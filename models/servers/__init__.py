"""What each kind of server takes and gives. Exported programs carry a copy of this code."""

from ._client import Client as Client, Response as Response, open_client as open_client
from ._endpoints import (
    DEFAULT_MODEL as DEFAULT_MODEL,
    SECONDS_TO_CONNECT as SECONDS_TO_CONNECT,
    Endpoint as Endpoint,
    can_batch as can_batch,
    resolve_endpoint as resolve_endpoint,
    same_kind as same_kind,
)
from ._faults import explain as explain, read_fault as read_fault
from ._ollama import ollama_context as ollama_context
from ._thinking import always_thinks as always_thinks
from ._wire import Request as Request, Wire as Wire
