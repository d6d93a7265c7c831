"""Failures of a model call. They are DSPy errors too, so that DSPy passes them on unwrapped."""

import dspy

from ..support import CodePromptingError

RESUME = "then run the same command again: every reply so far is cached."


class ModelError(CodePromptingError, dspy.LMError):
    """No call to this model can succeed until the user changes something."""


class CallFailed(CodePromptingError, dspy.LMError):
    """One call failed after its retries. Others may still succeed."""


class Unanswered(CallFailed):
    """The server was busy, broken or silent, and did not object to the call itself."""


class BudgetExceeded(CodePromptingError, dspy.LMError):
    """The next call could pass the cap, so it was not sent."""
