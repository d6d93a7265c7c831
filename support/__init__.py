"""What every folder needs: the errors that users see, safe ways to write, and progress."""

from .errors import CodePromptingError, InputError
from .files import cache_directory, replacing, write_text
from .work import report_progress, watching_progress

__all__ = [
    "CodePromptingError",
    "InputError",
    "cache_directory",
    "replacing",
    "report_progress",
    "watching_progress",
    "write_text",
]
