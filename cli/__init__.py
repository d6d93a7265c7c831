"""The `code-prompting` command. Heavy libraries are imported inside commands, so that help is instant."""

from .commands import main

__all__ = ["main"]
