"""What our web pages share. Each is rendered as one file, with its styles, scripts and data inside it."""

import base64
import gzip
import hashlib
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_SHARED = Path(__file__).with_name("templates")
# templates/page.html has this near its start.
_SIGNATURE = b'<meta name="generator" content="code-prompting">'
# The first limit keeps a page small enough to mail, and the second keeps it quick to open.
_MOST_PACKED_BYTES = 6_000_000
_MOST_UNPACKED_BYTES = 24_000_000


def render_page(
    template: Path, /, *, scripts: Sequence[str] = (), calls_server: bool = False, **content: object
) -> str:
    """Render a Jinja template that extends "page.html". Every value is escaped.

    Args:
        template: Its path. It can include the files beside it, and the shared ones.
        scripts: The names of JavaScript files beside it. They run after parts.js, and no other script can.
        calls_server: Whether the scripts may send requests to the server that the page came from.
        content: The template's variables.
    """
    paths = [_SHARED / "parts.js", *(template.with_name(name) for name in scripts)]
    script = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    if calls_server:
        allowed += "; connect-src 'self'"
    page = _environment(template.parent).get_template(template.name)
    return page.render(content, script=Markup(script), security_policy=Markup(allowed))


def is_our_page(path: Path) -> bool:
    """Whether `render_page` wrote this file, so that replacing it loses nothing of the user's."""
    if not path.is_file():
        return False
    with path.open("rb") as page:
        return _SIGNATURE in page.read(1000)


@dataclass(frozen=True)
class Pack:
    """`count` records as gzipped JSON Lines in base64. `unpack` in templates/parts.js reads them."""

    text: str
    count: int


class Numbering(dict[Any, int]):
    """Numbers values in the order met, so that what many records share is packed once, with the first."""

    def __init__(self) -> None:
        self._new: list[Any] = []

    def __missing__(self, value: Any) -> int:
        self._new.append(value)
        return self.setdefault(value, len(self))

    def take_new(self) -> list[Any]:
        new, self._new = self._new, []
        return new


def pack_records(records: Iterable[object]) -> Pack:
    """Take records in order until the pack is full, so give the most useful ones first."""
    packed, count = io.BytesIO(), 0
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as lines:
        for record in records:
            line = json.dumps(record, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
            lines.write(f"{line}\n".encode(errors="replace"))
            count += 1
            if packed.tell() > _MOST_PACKED_BYTES or lines.tell() > _MOST_UNPACKED_BYTES:
                break
    return Pack(base64.b64encode(packed.getvalue()).decode(), count)


@cache
def _environment(folder: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader([folder, _SHARED])
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
