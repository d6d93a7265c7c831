"""Tell a call that failed from a server that is down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ._errors import RESUME, CallFailed, ModelError, Unanswered

_UNANSWERED_CALLS = 3
# A refusal comes at once, and may be for something in one document that many rows share.
_REFUSED_CALLS = 20


class Health:
    """Failures count only if nothing was answered while they lasted, so a few bad rows stop no run."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._replies = self._failures = 0
        self._stop: ModelError | None = None

    def note_reply(self) -> None:
        self._replies += 1
        self._failures = 0

    @contextmanager
    def watching(self) -> Iterator[Callable[[], None]]:
        """For one call. Yields a check that raises if another call has since found that none can succeed."""
        replies, earlier_stop = self._replies, self._stop

        def check() -> None:
            if self._stop is not earlier_stop:
                raise ModelError(str(self._stop))

        try:
            yield check
        except ModelError as error:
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
