"""What the python export has in place of the names that its source takes from DSPy."""


class LMError(Exception):
    """A model gave no reply."""


class ContextWindowExceededError(LMError):
    def __init__(self, message: str) -> None:
        super().__init__(message)
