"""Serve a policy's decisions over HTTP, as MCP tools, and on a page for the person asking."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .app import create_app
    from .listening import serve
    from .mcp_tools import serve_stdio
    from .service import Service

__all__ = ["Service", "create_app", "serve", "serve_stdio"]
_MODULES = {"Service": "service", "create_app": "app", "serve": "listening", "serve_stdio": "mcp_tools"}


def __getattr__(name: str) -> Any:
    """Import on first use, because an interview in the terminal should not wait for the web framework."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
