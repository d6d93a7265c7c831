"""Runs slow work in threads, so that it holds up no other request, and stops it when nobody waits for it."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from .messages import MAX_SECONDS, Refused

Result = TypeVar("Result")
# Work polls the function that it is given, and raises `TimeoutError` once that says to stop.
Work = Callable[[Callable[[], bool]], Result]
HasHungUp = Callable[[], Awaitable[bool]] | None  # Says whether the caller has gone.
_QUICK_SECONDS, _SECONDS_BETWEEN_CHECKS = 0.01, 0.1


class Queue:
    """Runs `at_once` pieces of work, and lets `waiting` more wait. The next is refused with `status`."""

    def __init__(self, at_once: int, waiting: int, status: int, seconds: float | None = None) -> None:
        self._turns, self._places = threading.Semaphore(at_once), threading.Semaphore(at_once + waiting)
        self._status, self._seconds = status, seconds

    async def run(self, work: Work[Result], has_hung_up: HasHungUp) -> Result:
        if not self._places.acquire(blocking=False):
            raise Refused(self._status, "Too many cases are waiting. Try again later.")
        stop = threading.Event()
        done = asyncio.wrap_future(self._start(work, stop))
        try:
            async with asyncio.timeout(self._seconds):
                while not (await asyncio.wait([done], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
                    if has_hung_up and await has_hung_up():
                        raise Refused(400, "The caller hung up.")
        except TimeoutError:
            late = f"There was no answer in {self._seconds} seconds. Give more facts, or try again later."
            raise Refused(503, late) from None
        finally:
            stop.set()
            done.cancel()
        return done.result()

    def _start(self, work: Work[Result], stop: threading.Event) -> Future[Result]:
        done: Future[Result] = Future()

        def should_stop() -> bool:
            time.sleep(0)  # This lets the event loop run, which would otherwise wait its turn.
            return stop.is_set()

        def in_turn() -> None:
            try:
                with self._turns:
                    if done.set_running_or_notify_cancel():
                        done.set_result(work(should_stop))
            except Exception as error:
                done.set_exception(error)
            finally:
                self._places.release()

        # A daemon, since a pool's threads would keep the server from stopping until every model had replied.
        threading.Thread(target=contextvars.copy_context().run, args=(in_turn,), daemon=True).start()
        return done


# One for the process, since all its threads share one interpreter.
_SLOW_CASES = Queue(at_once=8, waiting=64, status=503, seconds=MAX_SECONDS)


async def without_blocking(work: Work[Result], has_hung_up: HasHungUp) -> Result:
    """Most cases take less time than starting a thread. One that turns out to be slow starts again in one."""
    deadline = time.thread_time() + _QUICK_SECONDS
    with suppress(TimeoutError):
        return work(lambda: time.thread_time() > deadline)
    return await _SLOW_CASES.run(work, has_hung_up)
