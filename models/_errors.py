"""Failures of a model call. They are DSPy errors too, so that DSPy passes them on unwrapped."""

import dspy

from ..support import CodePromptingError


class ModelError(CodePromptingError, dspy.LMError):
    """No call to this model can succeed until the user changes something."""


class CallFailed(CodePromptingError, dspy.LMError):
    """One call failed after its retries. Others may still succeed."""


class BudgetExceeded(CodePromptingError, dspy.LMError):
    """The next call could pass the cap, so it was not sent."""
