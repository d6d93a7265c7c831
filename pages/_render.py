"""Render a page as one file, with its styles and scripts inside it."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

_SHARED = Path(__file__).with_name("templates")
# templates/page.html has this near its start.
_SIGNATURE = b'<meta name="generator" content="code-prompting">'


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


@cache
def _environment(folder: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader([folder, _SHARED])
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
