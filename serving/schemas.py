"""JSON schemas made from a policy's types, for OpenAPI and for the MCP tool."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from .. import __version__
from ..policies import Type
from ..policies.cells import BLANK, json_value
from .messages import MAX_SECONDS, TOO_LARGE, Asked, DecisionReply, Refusal, Solved, Sought
from .service import Service

Schema = dict[str, Any]
REPLIES = {"decide": DecisionReply, "solve": Solved}
_PLACE = "#/components/schemas/"
_JSON_TYPES = {"bool": "boolean", "int": "integer", "float": "number", "str": "string", "date": "string"}
_RANGE_KEYS = {"list": ("minItems", "maxItems"), "date": ("formatMinimum", "formatMaximum")}
_FACTS = (
    "What is known. Leave out a fact that is not known. Null says that there is none, where the fact allows "
    'that. Text is read by the fact\'s type, as in "$1,250". The reply lists other keys as `ignored`.'
)
_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is absent or wrong.",
    403: "The request came from another site's page, or under another host's name.",
    413: TOO_LARGE,
    422: "A fact or a key cannot be read. `field` names it.",
    429: "The model's budget is spent, or too many scenarios are waiting for it.",
    502: "The model failed.",
    503: f"The case took over {MAX_SECONDS} seconds, too many are waiting, or the server is stopping.",
}


def _schema_of(type: Type, question: str = "", presumed: Any = BLANK) -> Schema:
    """No field of a record is required, since any fact may be unknown."""
    unit, (least, most) = (type.item or type).unit, _RANGE_KEYS.get(type.kind, ("minimum", "maximum"))
    schema: Schema = {"description": f"{question} In {unit}." if unit else question} if question else {}
    if presumed != BLANK:  # It is not the `default`, which clients would send as if it had been said.
        schema["x-presumed"] = json_value(presumed)
    if type.optional:
        return schema | {"anyOf": [_schema_of(type.present), {"type": "null"}]}
    if type.kind == "record":
        fields = {field.name: _schema_of(field.type, field.question, field.presumed) for field in type.fields}
        return schema | {"type": "object", "title": type.name, "properties": fields}
    if type.kind == "list" and type.item:
        schema |= {"type": "array", "items": _schema_of(type.item)}
    json_type = _JSON_TYPES.get("str" if type.family == "text" else type.kind)
    more = {"type": json_type, least: type.min, most: type.max}
    more |= {"format": "date" if type.kind == "date" else None, "x-unit": type.unit or None}
    more |= {"enum" if type.kind == "literal" else "examples": type.options or None}
    return schema | {key: json_value(value) for key, value in more.items() if value is not None}


def request_schemas(service: Service) -> dict[str, Schema]:
    """What `decide` takes and, if there is a policy, `solve`."""
    asked, sought = Asked.model_json_schema(), Sought.model_json_schema()
    keys = asked["properties"] = {key: asked["properties"][key] for key in service.takes}
    if not service.policy:
        return {"decide": asked | {"required": [] if service.question else ["question"]}}
    keys["facts"] = sought["properties"]["facts"] = _schema_of(service.policy.case, _FACTS)
    keys["outcomes"]["items"]["enum"] = [outcome.name for outcome in service.policy.outcomes]
    return {"decide": asked, "solve": sought}


def _outcomes_schema(service: Service) -> Schema:
    """Any outcome may be null, and so may its value for any one member."""
    schemas = {}
    for outcome in service.policy.outcomes if service.policy else ():
        item = outcome.type.item
        item = replace(item, optional=True) if outcome.each and item else item
        schemas[outcome.name] = _schema_of(replace(outcome.type, optional=True, item=item), outcome.question)
    return {"type": "object", "properties": schemas}


def openapi(service: Service, needs_token: bool) -> Schema:
    def holding(name: str, description: str = "The answer.") -> Schema:
        content = {"application/json": {"schema": {"$ref": _PLACE + name}}}
        return {"description": description, "content": content}

    replies = TypeAdapter(DecisionReply | Solved | Refusal).json_schema(ref_template=_PLACE + "{model}")
    schemas = replies["$defs"] | {"Health": {"type": "object", "required": ["status", "policy"]}}
    schemas["DecisionReply"]["properties"]["outcomes"] = _outcomes_schema(service)
    refusals = {str(status): holding("Refusal", why) for status, why in _REFUSALS.items()}
    health = {"operationId": "health", "responses": {"200": holding("Health", "It is up, with this policy.")}}
    paths: Schema = {"/health": {"get": health}}
    for name, request in request_schemas(service).items():
        schemas[request["title"]] = request
        if keys := service.policy and request["properties"]:
            schemas["Case"], keys["facts"] = keys["facts"], {"$ref": _PLACE + "Case"}
        operation = {
            "operationId": name,
            "requestBody": holding(request["title"], request["description"]) | {"required": True},
            "responses": {"200": holding(REPLIES[name].__name__), **refusals},
            "security": [{"token": []}] if needs_token else [],
        }
        paths[f"/{name}"] = {"post": operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "code-prompting", "version": f"{__version__}+{service.digest[:12]}"},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
