"""The HTTP routes: the decision, its schema, the MCP tool, the page and the server's health."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..pages import render_page
from ..policies import MOST_ITEMS_ASKED, Policy
from ._access import Access
from ._mcp import mcp_server
from ._messages import (
    MAX_BODY_BYTES,
    MAX_SCENARIO_CHARACTERS,
    REPLY,
    Health,
    Refusal,
    Refused,
    is_large,
    parse_body,
    read_request,
    too_large,
)
from ._schemas import openapi
from ._service import Service

_JSON = "application/json"
_PAGE = Path(__file__).with_name("templates") / "interview.html"
_ROUTES = "The routes are POST /decide, POST /mcp, GET /health, GET /openapi.json and GET /."


def create_app(service: Service | Policy, *, token: str | None = None, local_only: bool = False) -> FastAPI:
    """The server as an ASGI application, to run or to mount as you like.

    Args:
        service: A policy, or a `Service`.
        token: What callers must send as `Authorization: Bearer TOKEN`. The page and `/health` need none.
        local_only: With no token, whether to refuse other sites' pages and names that are not loopback.

    Example:
        >>> uvicorn.run(create_app(load_policy("examples/relocation/relocation.policy")), port=8000)
    """
    served = Service(service) if isinstance(service, Policy) else service
    tools = StreamableHTTPSessionManager(
        mcp_server(served), json_response=True, stateless=True, max_request_body_size=MAX_BODY_BYTES
    )
    app = FastAPI(docs_url=None, redoc_url=None, lifespan=lambda _: tools.run())
    schema = openapi(served, needs_token=bool(token))
    app.openapi = lambda: schema
    page = render_page(
        _PAGE,
        scripts=["controls.js", "interview.js"],
        calls_server=True,
        settings={
            "takes": served.takes,
            "asksQuestion": not (served.policy or served.question),
            "mostItems": MOST_ITEMS_ASKED,
            "mostCharacters": MAX_SCENARIO_CHARACTERS,
        },
    )

    def refuse(refused: Refused) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if refused.status == 401 else None
        body = to_json(Refusal(str(refused), refused.field, served.digest))
        return Response(body, refused.status, headers, _JSON)

    async def decide(request: Request) -> Response:
        try:
            body = await _body_of(request)
            reply = await served.decide(read_request(parse_body(body)), is_large=is_large(len(body)))
        except Refused as refused:
            return refuse(refused)
        return Response(REPLY.dump_json(reply), media_type=_JSON)

    # A plain route, because the body is read by the policy's types and needs none of FastAPI's injection.
    app.add_route("/decide", decide, methods=["POST"])
    app.add_route("/mcp", StreamableHTTPASGIApp(tools))  # pyright: ignore[reportArgumentType]

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Health:
        return Health("ok", served.digest)

    @app.api_route("/", methods=["GET", "HEAD"])
    async def interview() -> HTMLResponse:
        return HTMLResponse(page, headers={"Cache-Control": "no-cache"})

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        response = refuse(Refused(error.status_code, f"{error.detail}. {_ROUTES}"))
        response.headers.update(error.headers or {})
        return response

    app.add_middleware(Access, token=token, local_only=local_only, refuse=refuse)
    return app


async def _body_of(request: Request) -> bytes:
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
    return bytes(body)
