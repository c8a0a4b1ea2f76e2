"""Modules, sessions and signatures, with calls that take turns, that Ctrl-C can leave, and that survive a fork."""

import functools
import math
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from nnport import native
from nnport.arrays import Array
from nnport.errors import BAD_STATE, NnportError
from nnport.job import Job
from nnport.native import c_string, engine, unsigned

Source = str | os.PathLike[str] | bytes
Result = TypeVar("Result")

_QUICK_FILE_BYTES = 128 << 20  # such a file loads in well under a second
_QUICK_SECONDS = 0.1
_QUICK_LIMIT_NS = 500_000_000
_PATIENCE_SECONDS = 1.0  # with a run that was interrupted


def _is_large(source: Source) -> bool:
    try:
        return (len(source) if isinstance(source, bytes) else os.stat(source).st_size) > _QUICK_FILE_BYTES
    except (OSError, ValueError):  # opening it will say why
        return False


class Module:
    """A model's file and its weights."""

    def __init__(self, source: Source, device: str | None = None, threads: int = 0) -> None:
        self.device = device
        self.is_large = _is_large(source)
        is_path = not isinstance(source, bytes)
        given = source if isinstance(source, bytes) else c_string("the path", source)
        load = functools.partial(engine.Module, given, is_path, device, unsigned("threads", threads))
        self.native = Job(load).result() if self.may_be_slow() else load()

    def may_use_plug_in(self) -> bool:
        others_loaded = len(native.devices()) > len(native.BUILT_IN_DEVICES)
        return others_loaded if self.device is None else self.device not in native.BUILT_IN_DEVICES

    def may_be_slow(self) -> bool:
        """Whether opening or compiling it should be a Job."""
        return self.may_use_plug_in() or self.is_large


class Session:
    """One stream's variables. Whoever uses it or its signatures takes a `turn`."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.native = module.native.new_session()
        self.turn: AbstractContextManager[None] = self.native
        self.job: Job[Any] | None = None  # in progress, or left behind by an exception
        self._interrupt: Callable[[], None] = _do_nothing

    def wait(self) -> None:
        """Makes sure that no earlier call is still going on."""
        if self.job and not self.job.end(self._interrupt, _PATIENCE_SECONDS):
            reason = "an interrupted run has not ended: its device is slow or stuck; wait, or load the model again"
            raise NnportError(reason, BAD_STATE)
        self._forget_job()

    def as_job(self, work: Callable[[], Result], interrupt: Callable[[], None]) -> Result:
        self.wait()
        self._interrupt = interrupt
        job = Job(work)
        self.job = job
        try:
            return job.result()
        finally:
            if job.end(interrupt, _PATIENCE_SECONDS / 4):
                self._forget_job()

    def compile(self, work: Callable[[], Result]) -> Result:
        """Makes a call that may compile the model."""
        self.wait()
        return self.as_job(work, _do_nothing) if self.module.may_be_slow() else work()

    def _forget_job(self) -> None:
        self.job = None
        self._interrupt = _do_nothing


class Signature:
    """One of a model's graphs, within a session.

    A run is a Job, which Ctrl-C can leave, until one has been quick on the built-in devices. Later runs are tried
    first, without that thread but with a short time limit. One that meets it is repeated as a Job.
    """

    def __init__(self, session: Session, made: engine.Signature) -> None:
        self.session = session
        self.native = made
        self.input_count, self.output_count = made.counts()
        self._erratic = False  # its runs are quick or slow by their data, so trying them wastes time
        self._largest = [math.prod(made.shape(index)) for index in range(self.input_count)]

    def set_time_limit(self, seconds: float | None) -> None:
        if seconds is not None and not seconds > 0:
            raise ValueError(f"time_limit: expected None or more than 0 seconds, found {seconds}")
        self.native.set_time_limit(0 if seconds is None else math.ceil(min(seconds * 1e9, 2**63)))

    def resize(self, index: int, shape: tuple[int, ...]) -> None:
        self.session.wait()
        self.native.resize(unsigned("index", index), shape)
        count = math.prod(map(int, shape))
        if count > self._largest[index] or self.session.module.may_use_plug_in():
            self.native.set_quick_limit(0)
        self._largest[index] = max(self._largest[index], count)

    def prepare(self) -> None:
        self.session.wait()
        if not self.native.is_prepared():
            self.session.compile(self.native.prepare)

    def run(self) -> None:
        """Takes its own turn."""
        if not self.native.try_run():
            with self.session.turn:
                if not self.native.try_run():
                    self.as_job(self.native.run)

    def call(self, values: tuple[object, ...], targets: tuple[object, ...] | None) -> list[Array]:
        """Runs on values that fit, as `native.call` does."""
        results = self.native.try_call(values, targets)
        if results is None:
            results = self.as_job(functools.partial(self.native.call, values, targets))
        assert results is not None
        return results

    def as_job(self, run: Callable[[], Result]) -> Result:
        is_repeat = self.native.set_quick_limit(0)
        was_erratic = self._erratic
        self._erratic |= is_repeat
        start = time.monotonic()
        result = self.session.as_job(run, self.native.interrupt)
        if time.monotonic() - start < _QUICK_SECONDS and not was_erratic and self._is_built_in():
            self._erratic = False  # if a try overran, that was the machine's doing
            self.native.set_quick_limit(_QUICK_LIMIT_NS)
        return result

    def _is_built_in(self) -> bool:
        """An IF or a WHILE does not count as that: the placement says nothing of what is inside."""
        module = self.session.module
        if not module.may_use_plug_in():
            return True
        return module.device is None and set(self.native.placement()) <= set(native.BUILT_IN_DEVICES)


def _do_nothing() -> None:
    pass
