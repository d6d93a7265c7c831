"""Read a server's error, in whatever shape it comes, and say what it means for the user."""

import json
import re
from dataclasses import dataclass
from typing import Any

import dspy

from .._errors import CallFailed, ModelError, RateLimited, Unanswered
from ._endpoints import Endpoint

_CHARACTERS_READ = 4000
_CHARACTERS_QUOTED = 300
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model|prompt) length"
    r"|(prompt|input)( \w+)? (is )?too (long|large)|too large for model|context( the)? overflows"
    r"|(exceeds?|greater than|longer than|larger than)( [\w']+){0,4} context"
    r"|input token count.{0,40}exceeds|exceeded model token limit|max_new_tokens` must be <=",
    re.I,
)
_FILTERED = re.compile(
    r"\b(content_filter|content_policy_violation|invalid_prompt|data_inspection_failed)\b"
    r"|(input|prompt) was flagged"
)
_CUT_SHORT = re.compile(r"could not finish the message because max_tokens", re.I)
_NO_SUCH_MODEL = re.compile(r"model_not_found|\bmodel (\S+ )?not found")


@dataclass(frozen=True)
class Fault:
    """An error from a server. `param` is the request's field that it blames, if it names one."""

    status: int
    message: str
    code: str = ""
    param: str = ""

    @property
    def words(self) -> str:
        return f"{self.message} {self.code}"

    @property
    def is_overflow(self) -> bool:
        return self.status != 429 and bool(_OVERFLOW.search(self.words))

    @property
    def is_filter(self) -> bool:
        return self.status != 429 and bool(_FILTERED.search(self.words))

    @property
    def is_cut_short(self) -> bool:
        """Azure sends an error, and no reply, when a model's thinking uses up the cap."""
        return bool(_CUT_SHORT.search(self.words))


def read_fault(status: int, content: bytes) -> Fault:
    text = content.decode(errors="replace")
    try:
        return fault_in(status, json.loads(text))
    except (ValueError, RecursionError):
        return Fault(status, text[:_CHARACTERS_READ])


def fault_in(status: int, body: Any) -> Fault:
    """The error in a JSON body. One that came with the status 200 has its real status as its code."""
    error = body[0] if isinstance(body, list) and body else body
    while isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    if not isinstance(error, dict):
        error = {"message": error}
    code, metadata = str(error.get("code") or ""), error.get("metadata")
    if status == 200:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    said = [error.get(name) for name in ("error", "message", "detail")]
    if isinstance(metadata, dict):
        # OpenRouter puts the provider's own error here, and a moderator's reasons.
        said.append(metadata.get("raw"))
        code += " content_filter" if "flagged_input" in metadata else ""
    message = " ".join(part if isinstance(part, str) else json.dumps(part) for part in said if part)
    kinds = f"{code} {error.get('type') or ''}".strip()
    return Fault(status, message[:_CHARACTERS_READ], kinds, str(error.get("param") or ""))


def explain(fault: Fault, endpoint: Endpoint, successor: str | None = None) -> Exception:
    """The exception to raise. It quotes the server, and names the remedy where there is one."""
    address, status = endpoint.address, fault.status
    reason = " ".join(endpoint.hide_key(fault.message or fault.code).split())[:_CHARACTERS_QUOTED]

    def stop(advice: str) -> ModelError:
        return ModelError(f"{advice} It answered {status}: {reason}" if reason else advice)

    if fault.is_overflow:
        return dspy.ContextWindowExceededError(message="The prompt does not fit the model's context.")
    if status == 402 or "insufficient_quota" in fault.words:
        return stop(f"The quota at {address} is used up. Add credit or raise the limit, and run again.")
    if status in (404, 410) or _NO_SUCH_MODEL.search(fault.words):
        return stop(
            f"{address} does not serve the model {endpoint.name!r}, which may be misspelt or retired"
            f"{f' (its successor is {successor})' if successor else ''}. Check --model and --base-url."
        )
    if status in (401, 403) and not endpoint.key:
        return stop(
            f"{address} wants a key. Give its address in --base-url or --translator-base-url, and set "
            f"{endpoint.key_variable}."
        )
    if status in (401, 403):
        return stop(f"{address} refused the key in {endpoint.key_variable}. Check it, and run again.")
    if status < 400:
        return ModelError(f"{address} redirects elsewhere. Give the server's final address in --base-url.")
    if endpoint.api_version and "only for api versions" in fault.message:
        return stop(f"{address} needs a newer OPENAI_API_VERSION. Change or unset it, and run again.")
    temporary = status in (408, 409) or status >= 500
    failure = RateLimited if status == 429 else Unanswered if temporary else CallFailed
    return failure(f"{address} answered {status}: {reason or 'it gave no reason'}")
