"""Serve a policy's decisions over HTTP, as MCP tools, and on a page for the person asking."""

from .app import create_app
from .listening import serve
from .mcp_tools import serve_stdio
from .service import Service

__all__ = ["Service", "create_app", "serve", "serve_stdio"]
