"""What is sent to a model, what comes back, and the ways in which a call can fail."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

import dspy

from ..support import CodePromptingError

# What a chat template adds around a message, at the most.
TOKENS_AROUND_MESSAGE = 8
# It may add a system prompt of its own, too.
TOKENS_AROUND_PROMPT = 64
_THINKING_TAG = re.compile(r"[<\[◁]\|?/?(\w+:)?think(ing)?\|?[>\]▷]|<\|channel\|?>(analysis|thought)", re.I)
# With thinking turned off, some templates still write its tags.
_NO_THOUGHT = re.compile(r"\A\s*(<think>\s*)?</think>")

Finish = Literal["stop", "length", "content_filter"]


@dataclass(frozen=True)
class ModelCall:
    """`options` and `response_format` are as OpenAI takes them. Any `choices` are the only replies wanted."""

    messages: list[dict[str, str]]
    max_tokens: int
    options: dict[str, Any] = field(default_factory=dict)
    choices: tuple[str, ...] = ()
    response_format: dict[str, Any] | None = None

    @property
    def schema(self) -> dict[str, Any] | None:
        return (self.response_format or {}).get("json_schema", {}).get("schema")

    @property
    def texts(self) -> list[str]:
        """All that a server may count as the prompt. Some show the model the schema."""
        schema = [json.dumps(self.response_format)] if self.response_format else []
        return [*schema, *(message["content"] for message in self.messages)]


@dataclass(frozen=True)
class Reply:
    """What a model wrote, why it stopped, and what that cost. The cache stores these fields."""

    text: str
    finish: Finish
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0

    @property
    def shows_thinking(self) -> bool:
        return bool(_THINKING_TAG.search(_NO_THOUGHT.sub("", self.text)))

    @property
    def tokens_after_thinking(self) -> int:
        """About how many of the tokens went to the reply itself."""
        text = _NO_THOUGHT.sub("", self.text)
        if tags := list(_THINKING_TAG.finditer(text)):
            text = text[tags[-1].end() :] if "/" in tags[-1][0] else ""
        return len(text.encode()) // 3

    @property
    def was_cut_while_thinking(self) -> bool:
        return self.finish == "length" and self.tokens_after_thinking < self.completion_tokens / 2


def estimate_tokens(*messages: str, bytes_per_token: float = 3) -> int:
    """A count that needs no tokenizer. The default errs high on prose and code; at 1 it is a bound.

    Args:
        messages: The text of each message of a prompt.
        bytes_per_token: How many bytes of UTF-8 are taken to make one token.
    """
    return sum(int(len(text.encode()) / bytes_per_token) + TOKENS_AROUND_MESSAGE for text in messages)


# The failures are DSPy's errors too, so that DSPy passes them on unwrapped.
class ModelError(CodePromptingError, dspy.LMError):
    """No call to this model can succeed until the user changes something."""


class CallFailed(CodePromptingError, dspy.LMError):
    """One call failed after its retries. Others may still succeed."""


class Unanswered(CallFailed):
    """The server was busy, broken or silent, and did not object to the call itself."""

    # The seconds that the server asked us to wait, if it said.
    retry_after: float | None = None


class RateLimited(Unanswered):
    """The server wants fewer calls."""


class Unreachable(Unanswered):
    """No connection could be made, so the server has not seen the call."""


class ReplyLost(Unanswered):
    """No whole reply came, though the server may have done the work and may charge for it."""


class BudgetExceeded(CodePromptingError, dspy.LMError):
    """The next call could pass the cap, so it was not sent."""


class BatchPending(CodePromptingError):
    """Calls were written to a file for `vllm run-batch`. The work can go on once that has been run."""
