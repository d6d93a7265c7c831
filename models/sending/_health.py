"""Tell a call that failed from a server that is down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._errors import RESUME, BudgetExceeded, CallFailed, ModelError, Unanswered

_UNANSWERED_CALLS = 3
# A server may refuse something in one document that many rows share, so refusals get more patience.
_REFUSED_CALLS = 20


class Health:
    """Stops a run when no call can succeed.

    A failure counts only if no other call was answered in the meantime, so a few bad rows stop no run.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._replies = self._failures = 0
        self._stop: ModelError | BudgetExceeded | None = None

    def note_reply(self) -> None:
        self._replies += 1
        self._failures = 0

    def stop_check(self) -> Callable[[], None]:
        """A function that raises if, from now on, another call finds that the run must stop."""
        earlier_stop = self._stop

        def check() -> None:
            if self._stop and self._stop is not earlier_stop:
                raise type(self._stop)(str(self._stop))

        return check

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note how one call ends. The failure that is one too many becomes a `ModelError`."""
        replies = self._replies
        try:
            yield
        except (ModelError, BudgetExceeded) as error:
            self._stop = error
            raise
        except CallFailed as error:
            self._failures += self._replies == replies
            most = _UNANSWERED_CALLS if isinstance(error, Unanswered) else self._concurrency + _REFUSED_CALLS
            if self._failures < most:
                raise
            self._stop = ModelError(
                f"Call after call has failed: {error}. Check the server and --base-url, {RESUME}"
            )
            raise self._stop from None
