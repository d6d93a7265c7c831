"""Errors whose message is written for the user, and says what to do next."""


class CodePromptingError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""


class InputError(CodePromptingError, ValueError):
    """A file, argument or setting that cannot be used as given."""
