"""Who may send a request: whoever has the token, or else only programs and pages on this machine."""

import hmac
import ipaddress
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ._messages import Refused

TOKEN_VARIABLE = "CODE_PROMPTING_TOKEN"
# A load balancer has no token, and the page holds nothing of the policy until it is given one.
_OPEN_PATHS = ("/", "/health")
_LOCAL_ONLY = (
    f"This server answers only at its own loopback address. To put it behind a proxy, set {TOKEN_VARIABLE} "
    "or give --no-token."
)


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """ASGI middleware. `refuse` makes the response for a request that may not pass."""

    def __init__(
        self, app: ASGIApp, token: str | None, local_only: bool, refuse: Callable[[Refused], Response]
    ) -> None:
        self._app, self._local_only, self._refuse = app, local_only, refuse
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = self._fault(scope) if scope["type"] == "http" else None
        await (self._refuse(refused) if refused else self._app)(scope, receive, send)

    def _fault(self, scope: Scope) -> Refused | None:
        if scope["path"].removeprefix(scope.get("root_path", "")) in _OPEN_PATHS:
            return None
        headers = dict(scope["headers"])
        if self._token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                return Refused(401, "Send the server's token, in the header `Authorization: Bearer TOKEN`.")
        elif self._local_only and not _is_local(headers.get(b"host", b""), headers.get(b"origin")):
            return Refused(403, _LOCAL_ONLY)
        return None


@lru_cache(maxsize=64)
def _is_local(host: bytes, origin: bytes | None) -> bool:
    """Whether both headers name this machine. Any web page can make a browser call a loopback address."""
    origins = [f"//{host.decode('latin-1')}", *([origin.decode("latin-1")] if origin else [])]
    try:
        return all(is_loopback(urlsplit(address).hostname or "") for address in origins)
    except ValueError:
        return False
