"""Calls into the library that Ctrl-C can leave.

Python handles signals on its main thread, and only between calls into C. So that thread gives a call which may take
long to a thread of its own, and waits in a way that a signal ends. Python does not wait for such a thread at exit.
"""

import _thread
import contextlib
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")

_LOOK_SECONDS = 0.05  # a signal that another thread caught wakes nobody


class Job(Generic[Result]):
    """One call. `work` must keep alive all that the call uses, since it may outlast its caller."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._unclaimed = [work]
        self._results: list[Result] = []
        self._errors: list[BaseException] = []
        self._ended = False
        self._bell = threading.Lock()
        self._bell.acquire()

    def result(self) -> Result:
        """Makes the call. If a signal's handler raises an exception meanwhile, the call goes on."""
        if threading.current_thread() is not threading.main_thread() or not self._start_thread():
            self._work()
        while not self._ended:
            self._bell.acquire(timeout=_LOOK_SECONDS)
        if self._errors:
            raise self._errors.pop()
        return self._results.pop()

    def end(self, interrupt: Callable[[], None], seconds: float) -> bool:
        """Tries for so long to bring the call to an end, and returns whether it is over."""
        with contextlib.suppress(IndexError):
            self._unclaimed.pop()
            self._ended = True
        deadline = time.monotonic() + seconds
        while not self._ended and time.monotonic() < deadline:
            interrupt()
            self._bell.acquire(timeout=_LOOK_SECONDS)
        return self._ended

    @property
    def ended(self) -> bool:
        return self._ended

    def _start_thread(self) -> bool:
        try:
            _thread.start_new_thread(self._work, ())
        except RuntimeError:  # there are too many threads, or Python is exiting
            return False
        return True

    def _work(self) -> None:
        try:
            work = self._unclaimed.pop()
        except IndexError:
            return
        try:
            self._results.append(work())
        except BaseException as error:
            self._errors.append(error)
        del work
        self._ended = True
        self._bell.release()
