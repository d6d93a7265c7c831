"""Fingerprints that tell one version of a user's code from another."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import dspy

from ...programs import program_state
from ..folder import digest

_OUR_PACKAGE = __name__.partition(".")[0]


def own_code(things: Mapping[str, Any], **more: Any) -> dict[str, dict[str, str]]:
    """Fingerprints for the manifest, so that a run with edited code does not replace the earlier one."""
    found = {
        name: _fingerprint(thing)
        for name, thing in {**things, **more}.items()
        if thing is not None and not isinstance(thing, str)
    }
    return {"own_code": found} if found else {}


def _fingerprint(thing: Any) -> str:
    definition = thing if inspect.isclass(thing) or inspect.isfunction(thing) else type(thing)
    parts: list[Any] = [definition.__qualname__]
    if not definition.__module__.startswith((_OUR_PACKAGE, "dspy")):
        with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
            parts.append(inspect.getsource(definition))
    if isinstance(thing, dspy.Module):
        parts.append(program_state(thing))
    elif definition is not thing:
        settings = getattr(thing, "keywords", None) or getattr(thing, "__dict__", {})
        parts.append({key: value for key, value in settings.items() if isinstance(value, int | float | str)})
    return f"{definition.__name__} {digest(parts)[:12]}"
