"""One engine with one model, in a fresh process that is frozen except while it is being asked something.

Thread pools spin for a while after each run. Freezing is the one way to keep that out of another engine's turn that
leaves every engine's own settings alone.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from bench.engines import Engine, obey_cap
from nnport.runner import Array, Step

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_WARM_UP_SHARE = 0.15  # of a turn: refills the caches and wakes the threads


class EngineError(RuntimeError):
    """An engine refused a model, or its process died."""


@dataclass(frozen=True)
class Start:
    """What opening a model and running it once gave."""

    seconds: float
    peak_bytes: int  # above the resident size just before
    outputs: list[Array]


def memory(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def start(engine: Engine, path: Path, threads: int, inputs: Sequence[Array]) -> Start:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident size
    resident, began = memory("VmRSS"), time.perf_counter()
    engine.open(path, threads, inputs)
    engine.run()
    seconds = time.perf_counter() - began
    engine.run()  # some engines allocate again on the second run
    return Start(seconds, memory("VmHWM") - resident, engine.outputs())


def take_turn(engine: Engine, seconds: float) -> list[float]:
    """Runs for about `seconds`, and returns the time of each run after the warm-up. Both take at least one run."""
    times: list[float] = []
    for share in (_WARM_UP_SHARE, 1 - _WARM_UP_SHARE):
        times.clear()
        now = time.perf_counter()
        end = now + share * seconds
        while now < end:
            before = now
            engine.run()
            now = time.perf_counter()
            times.append(now - before)
    return times


def _serve(kind: type[Any], connection: Connection) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # a frozen process would never notice the parent's end
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # engines chatter; their errors come back as replies
    try:
        obey_cap(kind)
        engine = kind()
        connection.send(None)
        while True:
            function, arguments = connection.recv()
            connection.send(function(engine, *arguments))
    except Exception as error:  # each library raises types of its own
        connection.send(EngineError(" ".join(str(error).split()) or type(error).__name__))


class Worker:
    """Call `settle` once before `ask`. Between the two, several workers can load their libraries side by side."""

    def __init__(self, kind: type[Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(kind, theirs))
        self._process.start()
        self._pid = int(self._process.pid or 0)
        theirs.close()

    def settle(self) -> Any:
        """Waits for the next reply, then freezes the process."""
        try:
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            reply = EngineError(f"its process ended with status {self._process.exitcode}")
        if isinstance(reply, EngineError):
            self.close()
            raise reply
        os.kill(self._pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self._pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply

    def ask(self, function: Callable[..., T], *arguments: object) -> T:
        """Calls function(engine, *arguments) in the process."""
        os.kill(self._pid, signal.SIGCONT)
        self._connection.send((function, arguments))
        reply: T = self.settle()
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()


def profile(engine: Engine) -> list[Step]:
    return engine.profile()
