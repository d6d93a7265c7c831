"""The HTTP routes, their description in OpenAPI, and who may call them."""

import asyncio
import re
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from hmac import compare_digest
from pathlib import Path
from typing import Any

from babel import Locale
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic_core import from_json, to_json
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from .. import __version__
from ..pages import render_page
from ..policies import Policy
from ..policies.catalogues import our_phrases
from ..policies.interview import MOST_ITEMS_ASKED
from ..policies.wording import capitalised
from ..support import InputError
from . import messages
from .mcp_tools import mcp_server
from .messages import MAX_BODY_BYTES, REPLY, SHAPE, TOO_LARGE, Refused, Schema
from .service import Service

TOKEN_VARIABLE = "CODE_PROMPTING_TOKEN"
# This machine, as an address to listen on, a `Host` header or an origin.
LOOPBACK = re.compile(r"::1|(https?://)?(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_ORIGIN = re.compile(r"(https?)://([^\s/*?#]+)(/[^*]*)?")
_JSON = "application/json"
_PAGE = Path(__file__).with_name("templates") / "interview.html"
_ROUTES = "The routes are POST /decide, POST /solve, POST /mcp, GET /health, GET /openapi.json and GET /."
_STOPPING = "The server is stopping. Try again."
_LOCAL_ONLY = f"Only loopback names are served. To use a proxy, set {TOKEN_VARIABLE} or give --no-token."
# Generated clients name their classes after these schemas, so the names must not change.
_OPERATIONS = {
    "decide": ("Decide one case, or say what to ask next", "Request", "Reply"),
    "solve": ("Find a case that meets a condition", "Sought", "Solved"),
}
_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is absent or wrong.",
    403: "The request came from another site's page, or under another host's name.",
    413: TOO_LARGE,
    422: "A fact or a key cannot be read. `field` names it.",
    429: "The model's budget is spent, or too many scenarios are waiting for it.",
    502: "The model failed.",
    503: f"The case took over {messages.MAX_SECONDS} seconds, too many wait, or the server is stopping.",
}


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
    schema, page = _openapi(served, needs_token=bool(token)), _page(served)
    app.openapi, health = lambda: schema, to_json(messages.Health("ok", served.digest))

    async def decide(request: Request) -> Response:
        accepted = request.headers.get("accept-language", "")
        reply = await served.decide(await _body_of(request), request.is_disconnected, accepted)
        return Response(REPLY.dump_json(reply), media_type=_JSON)

    async def solve(request: Request) -> Response:
        solved = await served.solve(await _body_of(request), request.is_disconnected)
        return Response(to_json(solved), media_type=_JSON)

    async def refuse(_: Request, error: Any) -> Response:
        if not isinstance(error, Refused):
            error.detail += f". {_ROUTES}"
        return _refusal(served, error)

    # Plain routes, because a body is read by the policy's types and needs none of FastAPI's injection.
    app.add_route("/decide", decide, methods=["POST"])
    app.add_route("/solve", solve, methods=["POST"])
    app.add_route("/mcp", StreamableHTTPASGIApp(tools))  # pyright: ignore[reportArgumentType]
    app.add_route("/health", lambda _: Response(health, media_type=_JSON))
    app.add_route("/", lambda _: HTMLResponse(page, headers={"Cache-Control": "no-cache"}))
    app.add_exception_handler(HTTPException, refuse)
    named = [read_origin(origin) for origin in origins]
    app.add_middleware(_Gate, served, token, local_only and not token, named)
    if named:  # This goes outside the gate, since a browser's preflight carries no token.
        app.add_middleware(CORSMiddleware, named, ["GET", "POST"], ["*"], allow_private_network=True)
    return app


def _refusal(service: Service, error: HTTPException) -> Response:
    return Response(to_json(service.refusal(error)), error.status_code, error.headers, _JSON)


def _openapi(service: Service, needs_token: bool) -> Schema:
    def holding(name: str, description: str = "The answer.") -> Schema:
        content = {_JSON: {"schema": {"$ref": f"#/components/schemas/{name}"}}}
        return {"description": description, "content": content}

    schemas = {kind.__name__: messages.record_schema(kind) for kind in (messages.Refusal, messages.Health)}
    refusals = {str(status): holding("Refusal", why) for status, why in _REFUSALS.items()}
    health = {"operationId": "health", "summary": "Whether the server is up, and which policy it holds"}
    paths: Schema = {"/health": {"get": health | {"responses": {"200": holding("Health")}}}}
    operations = messages.operation_schemas(service.policy, service.takes, service.question)
    for name, (takes, gives) in operations.items():
        summary, request, reply = _OPERATIONS[name]
        schemas[request], schemas[reply] = takes, gives
        if "facts" in (keys := takes["properties"]):
            schemas["Case"], keys["facts"] = keys["facts"], {"$ref": "#/components/schemas/Case"}
        operation = {
            "operationId": name,
            "summary": summary,
            "requestBody": holding(request, takes["description"]) | {"required": True},
            "responses": {"200": holding(reply), **refusals},
            "security": [{"token": []}] if needs_token else [],
        }
        paths[f"/{name}"] = {"post": operation}
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "code-prompting", "version": f"{__version__}+{service.digest[:12]}"},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": token}},
    }


def _page(service: Service) -> str:
    """It has only our own phrases, and nothing of the policy, since callers with no token are given it."""
    languages = []
    for code, language in service.languages.items():
        locale = Locale.parse(code, sep="-")
        phrases = {text: language.say(text) for text in our_phrases()}
        name = capitalised(locale.get_display_name() or code)
        languages.append({"code": code, "name": name, "direction": locale.text_direction, "phrases": phrases})
    settings = {
        "takes": service.takes,
        "asksQuestion": not (service.policy or service.question),
        "mostItems": MOST_ITEMS_ASKED,
        "mostCharacters": messages.MAX_SCENARIO_CHARACTERS,
        "languages": languages,
    }
    return render_page(_PAGE, scripts=["controls.js", "interview.js"], calls_server=True, settings=settings)


async def _body_of(request: Request) -> Any:
    declared, body = request.headers.get("content-length", ""), bytearray()
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise Refused(413, TOO_LARGE)
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise Refused(413, TOO_LARGE)
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except (ValueError, ClientDisconnect) as error:
        if "recursion limit" in str(error):
            raise Refused(413, TOO_LARGE) from None
        raise Refused(400, f"The body is not JSON in UTF-8: {error}. {SHAPE}") from None


@dataclass
class _Gate:
    """ASGI middleware that refuses those who may not call, and those still waiting when the server stops."""

    app: ASGIApp
    service: Service
    token: str | None
    is_private: bool
    origins: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        has_replied = False

        def reply(message: Any) -> Awaitable[None]:
            nonlocal has_replied
            has_replied = True
            return send(message)

        refused = self._fault(scope["path"].removeprefix(scope.get("root_path", "")), Headers(scope=scope))
        try:
            await (_refusal(self.service, refused) if refused else self.app)(scope, receive, reply)
        except asyncio.CancelledError:
            if not has_replied:
                await _refusal(self.service, Refused(503, _STOPPING))(scope, receive, send)

    def _fault(self, path: str, headers: Headers) -> Refused | None:
        # A load balancer has no token, and nor has a page until it is given one.
        if path in ("/", "/health"):
            return None
        scheme, _, given = headers.get("authorization", "").encode("latin-1").partition(b" ")
        has_token = scheme.lower() == b"bearer" and compare_digest(given.strip(), (self.token or "").encode())
        if self.token and not has_token:
            return Refused(401, "Send the server's token, in the header `Authorization: Bearer TOKEN`.")
        # Any web page can make a browser call a loopback address, and under a name of its own choosing.
        host, origin = headers.get("host", ""), headers.get("origin", "")
        if self.is_private and not LOOPBACK.fullmatch(host):
            return Refused(403, _LOCAL_ONLY)
        is_foreign = origin and not LOOPBACK.fullmatch(origin) and origin not in self.origins
        if is_foreign and (self.is_private or path == "/mcp"):
            return Refused(403, "Pages of that site may not call this server. Name it with --allow-origin.")
        return None


def read_origin(origin: str) -> str:
    """An origin as browsers send it: in small letters, and with no path or default port."""
    if not (site := _ORIGIN.fullmatch(origin.strip().lower())):
        raise InputError(f"{origin!r} is not one site's origin. Write it as https://benefits.example.")
    return f"{site[1]}://{site[2].removesuffix(':80' if site[1] == 'http' else ':443')}"
