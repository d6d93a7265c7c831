"""The `code-prompting` command. Heavy libraries are imported inside commands, so that help is instant."""

from ._main import main

__all__ = ["main"]
