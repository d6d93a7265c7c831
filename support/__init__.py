"""What every folder needs: the errors that users see, safe ways to write, and progress."""

from .errors import CodePromptingError, InputError
from .files import cache_directory, replacing, require_writable as require_writable, write_text
from .progress import report_progress, watching_progress
from .python_code import call_with as call_with, load_object as load_object, parse_python as parse_python

__all__ = [
    "CodePromptingError",
    "InputError",
    "cache_directory",
    "replacing",
    "report_progress",
    "watching_progress",
    "write_text",
]
