"""JSON schemas made from a policy's types, for OpenAPI and for the MCP tool."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from .. import __version__
from ..policies import Field, Outcome, Policy, Type
from ..policies.cells import BLANK, json_value
from .messages import (
    MAX_BODY_BYTES,
    MAX_DEPTH,
    MAX_SECONDS,
    Asked,
    DecisionReply,
    Health,
    Refusal,
    Solved,
    Sought,
)
from .service import Service

Schema = dict[str, Any]
_SCALARS: dict[str, Schema] = {
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "str": {"type": "string"},
    "date": {"type": "string", "format": "date"},
}
_RANGE_KEYS = {"list": ("minItems", "maxItems"), "date": ("formatMinimum", "formatMaximum")}
_FACTS = (
    "What is known. Leave out a fact that is not known. Null says that there is none, where the fact allows "
    'that. Text is read by the fact\'s type, as in "$1,250". The reply lists other keys as `ignored`.'
)
_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is absent or wrong.",
    403: "The request came from another site's page, or under another host's name.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes or {MAX_DEPTH} levels deep, or the case is too large.",
    422: "A fact or a key cannot be read. `field` names it.",
    429: "The model's budget is spent, or too many scenarios are waiting for it.",
    502: "The model failed.",
    503: f"The case took over {MAX_SECONDS} seconds, too many are waiting, or the server is stopping.",
}


def schema_of(type: Type) -> Schema:
    """No field of a record is required, since any fact may be unknown."""
    if type.optional:
        return {"anyOf": [schema_of(type.present), {"type": "null"}]}
    if type.kind == "record":
        fields = {field.name: _field_schema(field) for field in type.fields}
        return {"type": "object", "title": type.name, "properties": fields}
    if type.kind == "literal":
        is_text = all(isinstance(option, str) for option in type.options)
        return {**(_SCALARS["str"] if is_text else {}), "enum": list(type.options)}
    schema = {"type": "array", "items": schema_of(type.item)} if type.kind == "list" and type.item else {}
    least, most = _RANGE_KEYS.get(type.kind, ("minimum", "maximum"))
    more = {least: type.min, most: type.max, "x-unit": type.unit or None, "examples": type.options or None}
    given = {key: json_value(value) for key, value in more.items() if value is not None}
    return schema | _SCALARS.get(type.kind, {}) | given


def _field_schema(field: Field) -> Schema:
    """A presumed value is not given as the `default`, since clients would send it as if it had been said."""
    presumed = {} if field.presumed == BLANK else {"x-presumed": json_value(field.presumed)}
    return schema_of(field.type) | {"description": _with_unit(field.question, field.type)} | presumed


def _outcome_schema(outcome: Outcome) -> Schema:
    type = outcome.type
    if outcome.each and type.item:
        type = replace(type, item=replace(type.item, optional=True))
    return schema_of(replace(type, optional=True)) | {"description": _with_unit(outcome.question, type)}


def _with_unit(question: str, type: Type) -> str:
    unit = (type.item or type).unit
    return f"{question} In {unit}." if unit else question


def request_schema(service: Service) -> Schema:
    schema = Asked.model_json_schema()
    keys = schema["properties"] = {key: schema["properties"][key] for key in service.takes}
    if policy := service.policy:
        keys["facts"] = schema_of(policy.case) | {"description": _FACTS}
        keys["outcomes"]["items"]["enum"] = [outcome.name for outcome in policy.outcomes]
    elif not service.question:
        schema["required"] = ["question"]
    return schema


def reply_schema(service: Service) -> Schema:
    schema = _standalone(DecisionReply)
    outcomes = service.policy.outcomes if service.policy else ()
    schema["properties"]["outcomes"]["properties"] = {each.name: _outcome_schema(each) for each in outcomes}
    return schema


def solve_schemas(policy: Policy) -> tuple[Schema, Schema]:
    """Those of the request and of the reply."""
    request = Sought.model_json_schema()
    request["properties"]["facts"] = schema_of(policy.case) | {"description": "The facts that stay fixed."}
    return request, _standalone(Solved)


def openapi(service: Service, needs_token: bool) -> Schema:
    def operation(name: str, summary: str, request: str, reply: str) -> Schema:
        refusals = {
            str(s): {"description": why, "content": _content("Refusal")} for s, why in _REFUSALS.items()
        }
        return {
            "operationId": name,
            "summary": summary,
            "requestBody": {"required": True, "content": _content(request)},
            "responses": {"200": {"description": "The answer.", "content": _content(reply)}, **refusals},
            "security": [{"token": []}] if needs_token else [],
        }

    schemas = {"Request": request_schema(service), "Reply": reply_schema(service)}
    schemas |= {"Refusal": _standalone(Refusal), "Health": _standalone(Health)}
    posts = {"/decide": operation("decide", "Decide one case, or say what to ask next", "Request", "Reply")}
    if service.policy:
        schemas["Sought"], schemas["Solved"] = solve_schemas(service.policy)
        posts["/solve"] = operation("solve", "Find a case that meets a condition", "Sought", "Solved")
        schemas["Case"] = schemas["Request"]["properties"]["facts"]
        for name in ("Request", "Sought"):
            schemas[name]["properties"]["facts"] = _reference("Case")
    health = {
        "operationId": "health",
        "summary": "Whether the server is up, and which policy it holds",
        "responses": {"200": {"description": "It is up.", "content": _content("Health")}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "code-prompting", "version": f"{__version__}+{service.digest[:12]}"},
        "paths": {path: {"post": post} for path, post in posts.items()} | {"/health": {"get": health}},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(name: str) -> Schema:
    return {"application/json": {"schema": _reference(name)}}


def _standalone(record: type) -> Schema:
    """A schema with no references, so that it can stand anywhere in OpenAPI or MCP."""
    schema = TypeAdapter(record).json_schema()
    definitions = schema.pop("$defs", {})

    def resolved(part: Any) -> Any:
        if isinstance(part, dict) and "$ref" in part:
            return resolved(definitions[part["$ref"].rpartition("/")[2]])
        if isinstance(part, dict):
            return {key: resolved(value) for key, value in part.items()}
        return [resolved(item) for item in part] if isinstance(part, list) else part

    return resolved(schema)
