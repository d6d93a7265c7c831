"""The MCP tools: an assistant holds the conversation, and the policy decides."""

import asyncio
import json
from dataclasses import asdict, replace
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from pydantic_core import to_json

from .. import __version__
from ..policies import Policy
from .messages import MAX_BODY_BYTES, REPLY, TOO_LARGE, Refused, Reply, operation_schemas
from .service import Service

_WHEN_TO_SOLVE = (
    "Answers what would have to change for a yes (give `facts` and `vary`), the limit of a fact (give "
    "`most` or `least`), or whether any case meets a condition. `where` may use these outcomes:"
)
_HOW_TO_INTERVIEW = (
    "Send every fact that the person has stated so far, and never guess one. If `missing` is not empty, ask "
    "the person its first question, and call again with the answer added at its dotted path. If they do not "
    "know, add that path to `skipped`. For a record, {} says that there is one and null that there is none. "
    "When `missing` is empty, check all the `presumptions` with the person at once, and send any that is "
    "wrong as a fact. Then give them the `verdicts` with their reasons, in the order of the `ending`. Do not "
    "work out an outcome yourself: one that is null is still open. Leave out `explain`."
)


def mcp_server(service: Service) -> Server:
    tools = [
        types.Tool(
            name=name,
            description=_description(service, name),
            input_schema=takes,
            output_schema=gives,
            annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
        )
        for name, (takes, gives) in operation_schemas(service.policy, service.takes, service.question).items()
    ]

    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        sent = params.arguments or {}
        has_hung_up = getattr(context.request, "is_disconnected", None)
        try:
            if len(json.dumps(sent, ensure_ascii=False)) > MAX_BODY_BYTES:  # Standard input has no limit.
                raise Refused(413, TOO_LARGE)
            if params.name == "decide":
                asked = {"interview": sent.get("explain") is not False} | sent
                return _turn(await service.decide(asked, has_hung_up), is_whole=bool(sent.get("explain")))
            if params.name == "solve":
                solved = asdict(await service.solve(sent, has_hung_up))
                return _result(solved, structured_content=solved)
            raise Refused(404, f"There is no such tool. Use {' or '.join(tool.name for tool in tools)}.")
        except Refused as refused:
            return _result(asdict(service.refusal(refused)), is_error=True)

    return Server("code-prompting", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def _description(service: Service, tool: str) -> str:
    if service.policy is None:
        return f"Answers a question about a case from a document of rules. {service.question}".strip()
    if tool == "solve":
        return f"{_WHEN_TO_SOLVE} {', '.join(f'{outcome.name}(c)' for outcome in service.policy.outcomes)}."
    questions = " ".join(outcome.question for outcome in service.policy.outcomes)
    return f"Decides a case by a policy, which answers: {questions} {_HOW_TO_INTERVIEW}"


def _turn(reply: Reply, is_whole: bool) -> types.CallToolResult:
    """An assistant pays for every turn again at each later one, so a turn has only the next question."""
    reply = replace(reply, title=None, answers=None)
    if is_asking := reply.missing and not reply.verdicts:
        stopped = {name: why for name, why in reply.open.items() if why.kind != "missing"}
        question = replace(reply.missing[0], labels=(), hint="")
        reply = replace(reply, missing=[question], open=stopped, presumed=(), presumptions=[])
    content = REPLY.dump_python(reply, mode="json", exclude_defaults=not is_whole)
    content["presumed"] = list(reply.presumed)
    brief = {key: part for key, part in content.items() if part and key not in ("outcomes", "policy")}
    return _result(brief if is_asking else content, structured_content=content)


def _result(value: object, **more: Any) -> types.CallToolResult:
    text = types.TextContent(type="text", text=to_json(value).decode())
    return types.CallToolResult(content=[text], **more)


def serve_stdio(service: Service | Policy) -> None:
    """Offer the MCP tools on standard input and output, until the input ends.

    Args:
        service: A policy, or a `Service`.

    Example:
        >>> serve_stdio(load_policy("examples/relocation/relocation.policy"))  # doctest: +SKIP
    """
    server = mcp_server(Service(service) if isinstance(service, Policy) else service)

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(run())
