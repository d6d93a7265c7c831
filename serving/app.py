"""The HTTP routes, and who may call them."""

import asyncio
import hmac
import ipaddress
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from babel import Locale
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ..pages import render_page
from ..policies import Policy
from ..policies.catalogues import our_phrases
from ..policies.interview import MOST_ITEMS_ASKED
from ..policies.language import Language
from ..policies.wording import capitalised
from ..support import InputError
from .mcp_tools import mcp_server
from .messages import (
    MAX_BODY_BYTES,
    MAX_SCENARIO_CHARACTERS,
    REPLY,
    Asked,
    Health,
    Refusal,
    Refused,
    Sought,
    parse_body,
    read_request,
    too_large,
)
from .schemas import openapi
from .service import Service

TOKEN_VARIABLE = "CODE_PROMPTING_TOKEN"
_JSON = "application/json"
_PAGE = Path(__file__).with_name("templates") / "interview.html"
_ROUTES = "The routes are POST /decide, POST /solve, POST /mcp, GET /health, GET /openapi.json and GET /."
# A load balancer has no token, and the page holds nothing of the policy until it is given one.
_OPEN_PATHS = ("/", "/health")
_LOCAL_ONLY = (
    f"This server answers only at its own loopback address. To put it behind a proxy, set {TOKEN_VARIABLE} "
    "or give --no-token."
)


def create_app(
    service: Service | Policy,
    *,
    token: str | None = None,
    local_only: bool = False,
    origins: Collection[str] = (),
) -> FastAPI:
    """The server as an ASGI application, to run or to mount as you like.

    Args:
        service: A policy, or a `Service`.
        token: What callers must send as `Authorization: Bearer TOKEN`. The page and `/health` need none.
        local_only: With no token, whether to refuse other sites' pages and names that are not loopback.
        origins: Other sites whose pages may call it, such as `https://benefits.example`.

    Example:
        >>> from code_prompting import load_policy
        >>> app = create_app(load_policy("examples/relocation/relocation.policy"))
        >>> "/decide" in app.openapi()["paths"]
        True
    """
    served = Service(service) if isinstance(service, Policy) else service
    tools = StreamableHTTPSessionManager(
        mcp_server(served), json_response=True, stateless=True, max_request_body_size=MAX_BODY_BYTES
    )
    app = FastAPI(docs_url=None, redoc_url=None, lifespan=lambda _: tools.run())
    schema, page = openapi(served, needs_token=bool(token)), _page(served)
    app.openapi = lambda: schema

    def refuse(refused: Refused) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if refused.status == 401 else None
        body = to_json(Refusal(str(refused), refused.field, served.digest))
        return Response(body, refused.status, headers, _JSON)

    async def decide(request: Request) -> Response:
        asked = read_request(await _body_of(request), Asked)
        if not asked.language and len(served.languages) > 1:
            asked.language = served.preferred_language(request.headers.get("accept-language", ""))
        return Response(
            REPLY.dump_json(await served.decide(asked, request.is_disconnected)), media_type=_JSON
        )

    async def solve(request: Request) -> Response:
        sought = read_request(await _body_of(request), Sought)
        return Response(to_json(await served.solve(sought, request.is_disconnected)), media_type=_JSON)

    # Plain routes, because a body is read by the policy's types and needs none of FastAPI's injection.
    app.add_route("/solve", solve, methods=["POST"])
    app.add_route("/decide", decide, methods=["POST"])
    app.add_route("/mcp", StreamableHTTPASGIApp(tools))  # pyright: ignore[reportArgumentType]

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Health:
        return Health("ok", served.digest)

    @app.api_route("/", methods=["GET", "HEAD"])
    async def interview() -> HTMLResponse:
        return HTMLResponse(page, headers={"Cache-Control": "no-cache"})

    @app.exception_handler(Refused)
    async def refused(_: Request, error: Refused) -> Response:
        return refuse(error)

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        response = refuse(Refused(error.status_code, f"{error.detail}. {_ROUTES}"))
        response.headers.update(error.headers or {})
        return response

    named = [read_origin(origin) for origin in origins]
    app.add_middleware(_Gate, token=token, local_only=local_only, origins=named, refuse=refuse)
    if named:
        # This goes outside the gate, since a browser's preflight carries no token.
        app.add_middleware(
            CORSMiddleware, named, ["GET", "POST"], allow_headers=["*"], allow_private_network=True
        )
    return app


def _page(service: Service) -> str:
    settings = {
        "takes": service.takes,
        "asksQuestion": not (service.policy or service.question),
        "mostItems": MOST_ITEMS_ASKED,
        "mostCharacters": MAX_SCENARIO_CHARACTERS,
        "languages": [_for_the_page(language) for language in service.languages.values()],
    }
    return render_page(_PAGE, scripts=["controls.js", "interview.js"], calls_server=True, settings=settings)


def _for_the_page(language: Language) -> dict[str, Any]:
    """It has only our own phrases, since the page is given to callers who have no token."""
    locale = Locale.parse(language.code, sep="-")
    phrases = {text: said for text in our_phrases() if (said := language.say(text)) != text}
    name = capitalised(locale.get_display_name() or language.code)
    return {"code": language.code, "name": name, "direction": locale.text_direction, "phrases": phrases}


async def _body_of(request: Request) -> Any:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise too_large()
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large()
    except ClientDisconnect:
        raise Refused(400, "The body was cut short. Send it again.") from None
    return parse_body(bytes(body))


@dataclass
class _Gate:
    """ASGI middleware that refuses those who may not call, and those still waiting when the server stops."""

    app: ASGIApp
    token: str | None
    local_only: bool
    origins: Collection[str]
    refuse: Callable[[Refused], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        has_replied = False

        def reply(message: Any) -> Awaitable[None]:
            nonlocal has_replied
            has_replied = True
            return send(message)

        try:
            refused = self._fault(scope)
            await (self.refuse(refused) if refused else self.app)(scope, receive, reply)
        except asyncio.CancelledError:
            if not has_replied:
                await self.refuse(Refused(503, "The server is stopping. Try again."))(scope, receive, send)

    def _fault(self, scope: Scope) -> Refused | None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if path in _OPEN_PATHS:
            return None
        headers = dict(scope["headers"])
        if self.token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self.token.encode()):
                return Refused(401, "Send the server's token, in the header `Authorization: Bearer TOKEN`.")
        # Any web page can make a browser call a loopback address, and under a name of its own choosing.
        is_private = self.local_only and not self.token
        if is_private and not _is_local(b"//" + headers.get(b"host", b"")):
            return Refused(403, _LOCAL_ONLY)
        origin = headers.get(b"origin")
        is_foreign = origin and not _is_local(origin) and origin.decode("latin-1") not in self.origins
        if is_foreign and (is_private or path == "/mcp"):
            return Refused(403, "Pages of that site may not call this server. Name it with --allow-origin.")
        return None


def read_origin(origin: str) -> str:
    """An origin as browsers send it: in small letters, and with no path or default port."""
    try:
        address = urlsplit(origin.strip().lower())
        if address.scheme in ("http", "https") and address.hostname and "*" not in origin:
            host = address.netloc.removesuffix(":80" if address.scheme == "http" else ":443")
            return f"{address.scheme}://{host}"
    except ValueError:
        pass
    raise InputError(f"{origin!r} is not one site's origin. Write it as https://benefits.example.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=64)
def _is_local(address: bytes) -> bool:
    try:
        return is_loopback(urlsplit(address.decode("latin-1")).hostname or "")
    except ValueError:
        return False
