"""What a caller sends and gets back, the limits on that, and its JSON schemas for OpenAPI and MCP."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from ..policies import Open, Policy, Type, Verdict
from ..policies.cells import BLANK, json_value
from ..policies.ending import Ending
from ..policies.interview import Missing

Schema = dict[str, Any]
MAX_BODY_BYTES, MAX_DEPTH, MAX_SECONDS, MAX_SCENARIO_CHARACTERS = 256 * 1024, 32, 20, 20_000
TOO_LARGE = f"The body is over {MAX_BODY_BYTES:,} bytes or {MAX_DEPTH} levels deep. Send one case's facts."
SHAPE = 'Send an object such as {"facts": {"age": 30}}.'
_Name = Annotated[str, Field(max_length=200)]
_Prose = Annotated[str, Field(max_length=MAX_SCENARIO_CHARACTERS)]
_Paths = Annotated[list[str], Field(max_length=500)]
_Names = Annotated[dict[str, _Name], Field(max_length=500)]
_JSON_TYPES = {"bool": "boolean", "int": "integer", "float": "number", "str": "string", "date": "string"}
_RANGE_KEYS = {"list": ("minItems", "maxItems"), "date": ("formatMinimum", "formatMaximum")}
_FACTS = (
    "What is known. Leave out a fact that is not known. Null says that there is none, where the fact allows "
    'that. Text is read by the fact\'s type, as in "$1,250". The reply lists other keys as `ignored`.'
)


class Refused(HTTPException):
    """A request that gets no decision, with its HTTP status. `field` is the part at fault."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(status, message, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        self.field = field


class Asked(BaseModel, extra="forbid", strict=True):
    """One case. The server remembers nothing, so send all that is known each time."""

    facts: dict[str, Any] = {}
    skipped: _Paths = Field([], description="The paths of facts that the person does not know.")
    outcomes: _Paths = Field([], description="The outcomes to decide, if not all.")
    explain: bool = Field(False, description="Add `verdicts`: each outcome in words, with its reasons.")
    scenario: _Prose = Field("", description="The case in prose, for a model to read.")
    question: _Prose = Field("", description="What is asked about the case.")
    id: _Name | int | None = Field(None, description="Your own name for the case, for the reply and the log.")
    language: _Name = Field("", description="The language of the questions and reasons, such as `es`.")
    names: _Names = Field({}, description='What to call the items of lists, as in {"members.1": "Ana"}.')
    interview: bool = Field(False, description="Add `title`, `answers` and, last, `verdicts` and `ending`.")


class Sought(BaseModel, extra="forbid", strict=True):
    """A question about the rules: whether some case meets a condition, the nearest that does, or a limit."""

    where: str = Field(max_length=2_000, description="Python over `c`, as in `an_outcome(c) and c.age > 60`.")
    facts: dict[str, Any] = {}
    vary: list[str] = Field([], max_length=50, description="Facts that may change, each as little as it can.")
    most: _Name | None = Field(None, description="A number or a date to make as great as it can be.")
    least: _Name | None = Field(None, description="A number or a date to make as small as it can be.")


@dataclass
class Solved:
    """The `facts` of a case that was found, with its `outcomes`, the `changes` made, and the `limit` sought.

    `bounds` are the limits within which `impossible`, or the least change, is proved.
    """

    result: Literal["found", "impossible", "unknown"]
    facts: dict[str, Any] | None
    bounds: str
    outcomes: dict[str, Any]
    changes: list[dict[str, Any]]
    limit: Any
    policy: str
    ignored: list[str]


@dataclass
class Read:
    """A fact that a model read in the scenario, with the words that bear it out."""

    fact: str
    value: Any
    quotation: str
    asked: Missing


@dataclass
class Reply:
    """A decision. An outcome is null where it is `open`, and `missing` has the best question first.

    `presumed` has the path of each fact that was presumed and could change it, and `presumptions` asks about
    them. `ignored` has the keys that name no fact. `unread` says what a model read that could not be used.
    """

    outcomes: dict[str, Any]
    missing: list[Missing]
    open: dict[str, Open]
    policy: str
    id: str | int | None = None
    presumed: tuple[str, ...] = ()
    presumptions: list[Missing] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    verdicts: tuple[Verdict, ...] | None = None
    read: list[Read] | None = None
    unread: list[str] | None = None
    title: str | None = None
    answers: dict[str, Missing] | None = None
    ending: Ending | None = None


@dataclass
class Refusal:
    """Why there is no decision, and what to send instead. `field` is the dotted path of the part at fault."""

    error: str
    field: str | None
    policy: str


@dataclass
class Health:
    """That the server is up, and which policy it holds."""

    status: Literal["ok"]
    policy: str


REPLY = TypeAdapter(Reply)
Request = TypeVar("Request", Asked, Sought)


def read_request(sent: Any, kind: type[Request]) -> Request:
    level = [sent] if isinstance(sent, dict) else []
    for _ in range(MAX_DEPTH):
        parts = (part for whole in level for part in (whole.values() if type(whole) is dict else whole))
        if not (level := [part for part in parts if type(part) is dict or type(part) is list]):
            break
    else:
        raise Refused(413, TOO_LARGE)
    try:
        return kind.model_validate(sent)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        key = ".".join(map(str, fault["loc"]))[:100]
        problem = "There is no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise Refused(422, f"{key}: {problem}. {SHAPE}" if key else SHAPE, key or None) from None


def operation_schemas(policy: Policy | None, takes: Sequence[str], question: str) -> dict[str, list[Schema]]:
    """The request and the reply of `decide` and, if there is a policy, of `solve`."""
    asked, sought, reply = Asked.model_json_schema(), Sought.model_json_schema(), record_schema(Reply)
    keys = asked["properties"] = {key: asked["properties"][key] for key in takes}
    outcomes = reply["properties"]["outcomes"]["properties"] = {}
    if not policy:
        return {"decide": [asked | {"required": [] if question else ["question"]}, reply]}
    for outcome in policy.outcomes:  # Any may be null, and so may its value for any one member.
        item = outcome.type.item
        item = replace(item, optional=True) if outcome.each and item else item
        outcomes[outcome.name] = _schema_of(replace(outcome.type, optional=True, item=item), outcome.question)
    keys["facts"] = sought["properties"]["facts"] = _schema_of(policy.case, _FACTS)
    keys["outcomes"]["items"]["enum"] = list(outcomes)
    return {"decide": [asked, reply], "solve": [sought, record_schema(Solved)]}


def record_schema(record: type) -> Schema:
    """A schema with no references, which not every MCP client follows."""
    schema = TypeAdapter(record).json_schema()
    definitions = schema.pop("$defs", {})

    def resolved(part: Any) -> Any:
        if isinstance(part, dict) and "$ref" in part:
            return resolved(definitions[part["$ref"].rpartition("/")[2]])
        if isinstance(part, dict):
            return {key: resolved(value) for key, value in part.items()}
        return [resolved(item) for item in part] if isinstance(part, list) else part

    return resolved(schema)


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
