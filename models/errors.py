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

    # The seconds that the server asked us to wait, if it said.
    retry_after: float | None = None


class RateLimited(Unanswered):
    """The server wants fewer calls."""


class Unreachable(Unanswered):
    """No connection could be made, so the server has not seen the call."""


class ReplyLost(Unanswered):
    """No whole reply came, though the server may have done the work and may charge for it."""


class BudgetExceeded(CodePromptingError, dspy.LMError):
    """The next call could pass the cap, so it was not sent."""


class BatchPending(CodePromptingError):
    """Calls were written to a file for `vllm run-batch`. The work can go on once that has been run."""
