"""What every folder needs: the errors that users see, safe ways to write, and progress."""

from ._errors import CodePromptingError, InputError
from ._files import cache_directory, replacing, require_writable as require_writable, write_text
from ._parsing import parse_python as parse_python
from ._progress import report_progress, watching_progress
from ._user_code import call_with as call_with, load_object as load_object

__all__ = [
    "CodePromptingError",
    "InputError",
    "cache_directory",
    "replacing",
    "report_progress",
    "watching_progress",
    "write_text",
]
