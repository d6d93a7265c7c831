"""What a caller sends, what it gets back, and the limits on a request."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from ..policies import Open, Verdict
from ..policies.ending import Ending
from ..policies.interview import Missing

MAX_BODY_BYTES, MAX_DEPTH, MAX_SECONDS, MAX_SCENARIO_CHARACTERS = 256 * 1024, 32, 20, 20_000
TOO_LARGE = f"The body is over {MAX_BODY_BYTES:,} bytes or {MAX_DEPTH} levels deep. Send one case's facts."
SHAPE = 'Send an object such as {"facts": {"age": 30}}.'
_Name = Annotated[str, Field(max_length=200)]
_Prose = Annotated[str, Field(max_length=MAX_SCENARIO_CHARACTERS)]
_Paths = Annotated[list[str], Field(max_length=500)]
_Names = Annotated[dict[str, _Name], Field(max_length=500)]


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
class DecisionReply:
    """A decision. An outcome is null where it is `open`, and `missing` has the best question first.

    `presumed` has the path of each fact that was presumed and could change it, and `presumptions` asks about
    them. `ignored` has the keys that name no fact. `read` has each `fact` that a model read, with its `value`
    and `quotation`, and `unread` says what it read that could not be used.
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
    read: list[dict[str, Any]] | None = None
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


REPLY = TypeAdapter(DecisionReply)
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
