"""The JSON lines of a batch's input and output files."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

# The status given to a request that was never run, so that it is sent again.
_NOT_RUN = 503


class OutputLine(NamedTuple):
    """What the server would have answered to the request whose `custom_id` is `key`."""

    key: str
    status: int
    content: bytes


def input_line(key: str, url: str, body: dict[str, Any]) -> bytes:
    return json.dumps({"custom_id": key, "method": "POST", "url": url, "body": body}).encode() + b"\n"


def output_lines(content: bytes) -> Iterator[OutputLine]:
    """A line that cannot be read, such as the last one after a crash, is passed over."""
    for text in content.splitlines():
        try:
            line = json.loads(text)
            response, error = line.get("response") or {}, line.get("error")
            status = int(response.get("status_code") or _NOT_RUN)
            body = {"error": error} if error else response.get("body")
            yield OutputLine(str(line["custom_id"]), status, json.dumps(body).encode())
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
