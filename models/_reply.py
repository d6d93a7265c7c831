"""What is sent to a model and what comes back, in plain values."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

# What a chat template adds around a message, at the most.
TOKENS_AROUND_MESSAGE = 8
# It may add a system prompt of its own, too.
TOKENS_AROUND_PROMPT = 64

Finish = Literal["stop", "length", "content_filter"]


@dataclass(frozen=True)
class Call:
    """One request. `options` and `response_format` are as OpenAI takes them.

    `choices`, if any, are the only replies wanted.
    """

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


def estimate_tokens(*messages: str, bytes_per_token: float = 3) -> int:
    """A count that needs no tokenizer. The default errs high on prose and code; at 1 it is a bound.

    Args:
        messages: The text of each message of a prompt.
        bytes_per_token: How many bytes of UTF-8 are taken to make one token.
    """
    return sum(int(len(text.encode()) / bytes_per_token) + TOKENS_AROUND_MESSAGE for text in messages)
