"""What a caller sends, what it gets back, and the limits on a request."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from ..policies import Open, Verdict
from ..support import CodePromptingError
from .interview import Ending, GivenAnswer, Missing

MAX_BODY_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_SECONDS = 20
MAX_SCENARIO_CHARACTERS = 20_000
# Reasoning about unknown items takes time and memory that grow with the square of their number.
MAX_UNKNOWN_IN_LISTS = 200
_MAX_NAMES = 500
_Name = Annotated[str, Field(max_length=200)]
_SHAPE = 'Send an object such as {"facts": {"age": 30}}.'


class Refused(CodePromptingError):
    """A request that gets no decision. `status` is its HTTP status, and `field` the part at fault."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


class Asked(BaseModel):
    """One case. The server remembers nothing, so send all that is known each time."""

    model_config = ConfigDict(extra="forbid", strict=True)

    facts: dict[str, Any] = Field(default_factory=dict)
    skipped: list[str] = Field(
        default_factory=list,
        max_length=_MAX_NAMES,
        description="The dotted paths of facts that the person does not know. They are not asked again.",
    )
    outcomes: list[str] = Field(
        default_factory=list, max_length=_MAX_NAMES, description="The outcomes to decide, if not all."
    )
    explain: bool = Field(False, description="Add `verdicts`: each outcome in words, with its reasons.")
    scenario: str = Field(
        "", max_length=MAX_SCENARIO_CHARACTERS, description="The case in prose, for a model to read."
    )
    question: str = Field("", max_length=MAX_SCENARIO_CHARACTERS, description="What is asked about the case.")
    id: _Name | int | None = Field(None, description="Your own name for the case, for the reply and the log.")
    language: _Name = Field("", description="The language of the questions and reasons, such as `es`.")
    names: dict[str, _Name] = Field(
        default_factory=dict,
        max_length=_MAX_NAMES,
        description='What to call the items of lists, as in {"members.1": "Ana"}.',
    )
    interview: bool = Field(
        False, description="Add `title`, `answers` and, if nothing is left to ask, `verdicts` and `ending`."
    )


class Sought(BaseModel):
    """A question about the rules: whether some case meets a condition, the nearest that does, or a limit."""

    model_config = ConfigDict(extra="forbid", strict=True)

    where: str = Field(
        max_length=2_000,
        description="A condition in Python syntax over `c`, as in `an_outcome(c) and c.age > 60`.",
    )
    facts: dict[str, Any] = Field(default_factory=dict)
    vary: list[str] = Field(
        default_factory=list, max_length=50, description="Facts that may change, each as little as it can."
    )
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
class DecisionReply:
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
    answers: dict[str, GivenAnswer] | None = None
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


REPLY = TypeAdapter(DecisionReply)
Request = TypeVar("Request", Asked, Sought)


def parse_body(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep() from None
        raise Refused(400, f"The body is not JSON in UTF-8: {error}. {_SHAPE}") from None


def read_request(sent: Any, kind: type[Request]) -> Request:
    level = [sent] if isinstance(sent, dict) else []
    for _ in range(MAX_DEPTH):
        parts = (part for whole in level for part in (whole.values() if type(whole) is dict else whole))
        if not (level := [part for part in parts if type(part) is dict or type(part) is list]):
            break
    else:
        raise _too_deep()
    try:
        return kind.model_validate(sent)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        key = ".".join(map(str, fault["loc"]))[:100]
        problem = "There is no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise Refused(422, f"{key}: {problem}. {_SHAPE}" if key else _SHAPE, key or None) from None


def too_large() -> Refused:
    return Refused(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send one case, and only its facts.")


def _too_deep() -> Refused:
    return Refused(413, f"The body is nested more than {MAX_DEPTH} levels deep. Send only the facts.")
