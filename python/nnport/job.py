"""Calls into the library that Ctrl-C can leave.

Python handles signals on its main thread, and only between calls into C. So that thread gives a call which may take
long to a thread of its own, and waits in a way that a signal ends. Python does not wait for such a thread at exit.
"""

import _thread
import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

_LOOK_SECONDS = 0.05  # a signal that another thread caught wakes nobody
_IDLE_SECONDS = 0.05  # for which a thread waits for another job
_idle: list["queue.SimpleQueue[Job[Any]]"] = []  # the inboxes of those threads
os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: "queue.SimpleQueue[Job[Any]]") -> None:
    while True:
        try:
            job = inbox.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            with contextlib.suppress(ValueError):  # it has just been taken, and a job is on its way
                _idle.remove(inbox)
                return
            continue
        job._work()
        _idle.append(inbox)
        job._ring()
        del job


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
        if threading.current_thread() is not threading.main_thread() or not self._hand_over():
            self._work()
            self._ring()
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

    def _hand_over(self) -> bool:
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            try:
                _thread.start_new_thread(_serve, (inbox,))
            except RuntimeError:  # there are too many threads, or Python is exiting
                return False
        inbox.put(self)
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

    def _ring(self) -> None:
        self._ended = True
        self._bell.release()
