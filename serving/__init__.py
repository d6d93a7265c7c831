"""Serve a policy's decisions over HTTP, as an MCP tool, and on a page for the person asking."""

from ._app import create_app
from ._listening import serve
from ._mcp import serve_stdio
from ._service import Service

__all__ = ["Service", "create_app", "serve", "serve_stdio"]
