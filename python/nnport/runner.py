"""nnport/tflite.h as a class, with tensors that view the library's memory."""

import ctypes as c
import functools
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnport import native
from nnport.job import Job
from nnport.native import MAX_RANK, UNKNOWN, NnportError, c_string, check, library, text, unsigned

Array = NDArray[Any]

_QUICK_FILE_BYTES = 128 << 20  # such a file loads in well under a second
_QUICK_SECONDS = 0.1
_QUICK_LIMIT_NS = 500_000_000
_PATIENCE_SECONDS = 1.0  # with a run that was interrupted


@dataclass(frozen=True)
class Tensor:
    """An input or output. `array` views the runner's memory.

    A resize, a run that changes a shape, or close may part the two. The array then keeps its memory for itself.
    """

    name: str
    array: Array
    dynamic_dims: tuple[int, ...]
    scale: float
    zero_point: int


@dataclass(frozen=True)
class Step:
    """One step of a profile; see nnport_step_profile."""

    device: str
    kernel: str
    nanoseconds: int
    multiplies: int
    quantised: bool
    sources: tuple[int, ...]


@functools.cache
def _dtype(code: int) -> np.dtype[Any]:
    return np.dtype(text(library().nnport_dtype_name(code)))


def _shape(tensor: native.RunnerTensor) -> tuple[int, ...]:
    """An output whose shape is not known before the first run shows as empty."""
    shape = tensor.shape
    dims = [UNKNOWN] if shape.rank == UNKNOWN else shape.dim[: shape.rank]
    return tuple([0 if dim == UNKNOWN else dim for dim in dims])


def as_array(value: ArrayLike) -> Array:
    """Unlike np.asarray, this drops no mask."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("expected values without a mask, found masked ones; `filled` gives them a value")
    return np.asarray(value)


def _array(tensor: native.RunnerTensor, *, held: bool = False) -> Array:
    """Views a tensor's data. Unless that is held, the view is good only until the next call into the runner."""
    shape, dtype = _shape(tensor), _dtype(tensor.dtype)
    if not math.prod(shape):
        if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
            raise NnportError(f"the model: {text(tensor.name)!r} has the shape {shape}, which NumPy cannot hold")
        return np.empty(shape, dtype)
    memory: Any = (c.c_char * tensor.length).from_address(tensor.data)
    if held:
        data = library().nnport_hold_data(tensor)
        weakref.finalize(memory, library().nnport_release_data, data).atexit = False
    return np.ndarray(shape, dtype, memory)


def _is_large(model: str | os.PathLike[str] | bytes) -> bool:
    try:
        return (len(model) if isinstance(model, bytes) else os.stat(model).st_size) > _QUICK_FILE_BYTES
    except (OSError, ValueError):  # opening it will say why
        return False


class _Handle:
    """An nnport_runner. It is closed with the last reference, so never under a call that is using it."""

    def __init__(self, model: str | os.PathLike[str] | bytes, options: native.Options) -> None:
        api = library()
        pointer = self.pointer = c.c_void_p()
        if isinstance(model, bytes):
            check(api.nnport_runner_open_bytes(model, len(model), options, pointer))
        else:
            check(api.nnport_runner_open(c_string("the path", model), options, pointer))
        self.closer = weakref.finalize(self, api.nnport_runner_close, pointer)
        self.closer.atexit = False  # a daemon thread may still be running it
        self.session = api.nnport_signature_session(pointer)
        self.module = api.nnport_session_module(self.session)
        self.inputs = [api.nnport_runner_input(pointer, i)[0] for i in range(api.nnport_runner_input_count(pointer))]
        self.outputs = [api.nnport_runner_output(pointer, i)[0] for i in range(api.nnport_runner_output_count(pointer))]

    def is_placed_on_built_in_devices(self) -> bool:
        """An IF or a WHILE does not count as that: the placement says nothing of what is inside."""
        api, device, why = library(), c.c_char_p(), c.c_char_p()
        compilation = api.nnport_runner_compilation(self.pointer)
        operation = 0
        while not api.nnport_compilation_get_placement(compilation, operation, device, why):
            if text(device.value) not in native.BUILT_IN_DEVICES:
                return False
            operation += 1
        return True

    def interrupt(self) -> None:
        library().nnport_signature_interrupt(self.pointer)


class Runner:
    """A compiled .tflite model, from a path or from the file's bytes. Calls from several threads take turns.

    A run is a Job, which Ctrl-C can leave, until one has been quick on the built-in devices. Later runs spare that
    thread, and have a short time limit instead. One that meets it has changed no state, and is repeated as a Job.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        *,
        device: str | None = None,
        threads: int = 0,
        signature: str | None = None,
        seed: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self._library = library()
        names = c_string("device", device), c_string("signature", signature)
        options = native.Options(c.sizeof(native.Options), unsigned("threads", threads), *names)
        self._device = device
        load = functools.partial(_Handle, model, options)
        handle = Job(load).result() if self._may_use_plug_in() or _is_large(model) else load()
        self._handle: _Handle | None = handle
        self._quick: _Handle | None = None  # the same, while runs need no Job
        self._job: Job[None] | None = None  # in progress, or left behind by an exception
        self._lock = threading.RLock()  # a signal's handler may come back in
        self._limit_ns = 0
        self._largest = [tensor.length for tensor in handle.inputs]
        self._viewed = [0] * len(handle.outputs)  # the most bytes of each that a view has covered
        self._overran = self._forked_in_use = False
        _runners.add(self)
        if seed is not None:
            self.set_seed(seed)
        self.set_time_limit(time_limit)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, *values: ArrayLike) -> list[Array]:
        """Runs on `values`, reading contiguous arrays in place, and returns copies of the outputs."""
        with self._lock:
            handle = self._quick or self._idle_handle()
            if len(values) != len(handle.inputs):
                raise TypeError(f"expected {len(handle.inputs)} inputs, found {len(values)}")
            arrays = [self._fit(handle, index, value) for index, value in enumerate(values)]
            sources: Any = (c.c_void_p * len(arrays))(*[array.ctypes.data for array in arrays])
            run_from = self._library.nnport_runner_run_from
            if not self._quick or self._must_repeat(run_from(handle.pointer, sources)):
                sources.arrays = arrays  # the Job may outlast this call
                self._run_as_job(lambda: run_from(handle.pointer, sources))
            return [_array(tensor).copy() for tensor in handle.outputs]

    def close(self) -> None:
        with self._lock:
            self._handle = self._quick = None

    @property
    def inputs(self) -> list[Tensor]:
        with self._lock:
            handle = self._idle_handle()
            return [_view(tensor) for tensor in handle.inputs]

    @property
    def outputs(self) -> list[Tensor]:
        with self._lock:
            handle = self._idle_handle()
            self._viewed = [max(most, tensor.length) for most, tensor in zip(self._viewed, handle.outputs, strict=True)]
            return [_view(tensor) for tensor in handle.outputs]

    @property
    def signatures(self) -> list[str]:
        handle = self._open_handle()
        count = self._library.nnport_runner_signature_count(handle.pointer)
        return [text(self._library.nnport_runner_signature_name(handle.pointer, i)) for i in range(count)]

    def file_bytes(self) -> bytes:
        """The file as it was opened. Raises NnportError if it has changed since."""
        handle = self._open_handle()
        content = bytes(self._library.nnport_module_file_size(handle.module))  # filled before anybody sees it
        check(self._library.nnport_module_copy_file(handle.module, content))
        return content

    def resize(self, index: int, shape: Sequence[int]) -> None:
        if len(shape) > MAX_RANK:
            raise ValueError(f"expected a rank of at most {MAX_RANK}, found {len(shape)}")
        wanted = native.Shape(len(shape), tuple(unsigned("a dimension", size) for size in shape))
        with self._lock:
            handle = self._idle_handle()
            check(self._library.nnport_runner_resize(handle.pointer, unsigned("index", index), wanted))
            length = handle.inputs[index].length
            if length > self._largest[index] or self._may_use_plug_in():
                self._quick = None
            self._largest[index] = max(self._largest[index], length)

    def set_input(self, index: int, value: ArrayLike) -> None:
        """Copies `value` into an input, for `run` and `profile`."""
        with self._lock:
            handle = self._idle_handle()
            array = self._fit(handle, range(len(handle.inputs))[index], value)
            _array(handle.inputs[index])[...] = array

    def set_seed(self, seed: int) -> None:
        """Restarts, from this seed, the random operators to which the file gives none."""
        with self._lock:
            handle = self._idle_handle()
            check(self._library.nnport_session_set_seed(handle.session, unsigned("seed", seed, 64)))

    def set_time_limit(self, seconds: float | None) -> None:
        """A run that computes for longer raises NnportError. None is no limit."""
        if seconds is not None and not seconds > 0:
            raise ValueError(f"time_limit: expected None or more than 0 seconds, found {seconds}")
        with self._lock:
            self._limit_ns = 0 if seconds is None else math.ceil(min(seconds * 1e9, 2**63))
            self._quick = None

    def run(self) -> None:
        with self._lock:
            handle = self._quick
            # Without the usual helpers, whose calls would show in a small model's time.
            if handle and not ((code := self._library.nnport_runner_run(handle.pointer)) and self._must_repeat(code)):
                return
            self._run_own_inputs(self._idle_handle())

    def reset(self) -> None:
        with self._lock:
            handle = self._idle_handle()
            check(self._library.nnport_runner_reset(handle.pointer))

    def profile(self) -> list[Step]:
        """Runs once, and returns the steps of that run."""
        steps: list[Step] = []

        def record(_: int, pointer: Any) -> None:
            step = pointer.contents
            names = text(step.device), text(step.kernel)
            sources = tuple(step.sources[: step.source_count])
            steps.append(Step(*names, step.nanoseconds, step.multiplies, step.quantised, sources))

        def run() -> int:
            profiler = native.Profiler(record)
            check(self._library.nnport_runner_set_profiler(handle.pointer, profiler, None))
            code: int = self._library.nnport_runner_run(handle.pointer)
            check(self._library.nnport_runner_set_profiler(handle.pointer, None, None))
            return code

        with self._lock:
            handle = self._idle_handle()
            self._run_as_job(run)
        return steps

    def _open_handle(self) -> _Handle:
        handle = self._handle
        if not handle:
            raise ValueError("the model is closed")
        return handle

    def _idle_handle(self) -> _Handle:
        handle = self._open_handle()
        if self._forked_in_use:
            reason = "another thread was using the model when this process was forked; load or copy it again"
            raise NnportError(reason, native.BAD_STATE)
        if self._job and not self._job.end(handle.interrupt, _PATIENCE_SECONDS):
            reason = "an interrupted run has not ended: its device is slow or stuck; wait, or load the model again"
            raise NnportError(reason, native.BAD_STATE)
        self._job = None
        return handle

    def _may_use_plug_in(self) -> bool:
        built_in = native.BUILT_IN_DEVICES
        others_loaded = native.device_count() > len(built_in)
        return others_loaded if self._device is None else self._device not in built_in

    def _is_built_in(self, handle: _Handle) -> bool:
        return not self._may_use_plug_in() or (self._device is None and handle.is_placed_on_built_in_devices())

    def _must_repeat(self, code: int) -> bool:
        """Takes the result of a run that was no Job."""
        if code == native.MISSED_DEADLINE_TRANSIENT and not 0 < self._limit_ns <= _QUICK_LIMIT_NS:
            self._overran = True
            return True
        check(code)
        return False

    def _run_own_inputs(self, handle: _Handle) -> None:
        self._run_as_job(lambda: self._library.nnport_runner_run(handle.pointer))

    def _run_as_job(self, run: Callable[[], int]) -> None:
        """`run` refers to the handle, and so keeps it open."""
        handle = self._idle_handle()
        self._quick = None
        check(self._library.nnport_signature_set_time_limit(handle.pointer, self._limit_ns))
        start = time.monotonic()
        job = self._job = Job(lambda: check(run()))
        try:
            job.result()
        finally:
            job.end(handle.interrupt, _PATIENCE_SECONDS / 4)
        self._job = None
        if time.monotonic() - start < _QUICK_SECONDS and not self._overran and self._is_built_in(handle):
            limit = min(self._limit_ns or _QUICK_LIMIT_NS, _QUICK_LIMIT_NS)
            check(self._library.nnport_signature_set_time_limit(handle.pointer, limit))
            self._quick = self._handle

    def _fit(self, handle: _Handle, index: int, value: ArrayLike) -> Array:
        """Gives the input the value's shape, and returns the value as a contiguous array. The types must be equal."""
        array, tensor = np.asarray(as_array(value), order="C"), handle.inputs[index]
        if array.dtype != _dtype(tensor.dtype):
            raise TypeError(f"input {text(tensor.name)!r}: expected {_dtype(tensor.dtype)}, found {array.dtype}")
        if array.base is not None and _starts_in(array, handle.outputs, self._viewed):
            array = array.copy()  # a run would overwrite it
        if array.shape != _shape(tensor):
            self.resize(index, array.shape)
        return array

    def _after_fork(self) -> None:
        """A call that another thread was making stops halfway in the child, so its runner cannot even be freed."""
        locked = not self._lock.acquire(blocking=False)
        if locked:
            self._lock = threading.RLock()
        else:
            self._lock.release()
        if self._handle and (locked or (self._job and not self._job.ended)):
            self._handle.closer.detach()
            self._forked_in_use = True
            self._quick = None


def _view(tensor: native.RunnerTensor) -> Tensor:
    dynamic_dims = tuple(i for i in range(MAX_RANK) if tensor.dynamic_dims >> i & 1)
    return Tensor(text(tensor.name), _array(tensor, held=True), dynamic_dims, tensor.scale, tensor.zero_point)


def _starts_in(array: Array, tensors: list[native.RunnerTensor], lengths: list[int]) -> bool:
    address = array.ctypes.data
    return any(0 <= address - (tensor.data or 0) < length for tensor, length in zip(tensors, lengths, strict=True))


def _after_fork() -> None:
    for runner in list(_runners):
        runner._after_fork()


_runners: weakref.WeakSet[Runner] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
