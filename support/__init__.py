"""What every folder needs: the errors that users see, and safe places and ways to write."""

from ._errors import CodePromptingError, InputError
from ._files import cache_directory, replacing, write_text

__all__ = ["CodePromptingError", "InputError", "cache_directory", "replacing", "write_text"]
