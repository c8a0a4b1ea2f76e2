"""nnport/tflite.h as a class, with tensors that view the library's memory."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnport.arrays import Array, as_array, check_range
from nnport.native import c_string, unsigned
from nnport.session import Module, Session, Signature, Source

__all__ = ["Array", "Runner", "Step", "Tensor"]

_OPEN_RANK_BIT = 31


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
    open_rank: bool = False  # the model does not even say how many dimensions it has
    bits: int = 0  # of a number that has fewer than its int8 or uint8; otherwise 0


@dataclass(frozen=True)
class Step:
    """One step of a profile; see nnport_step_profile."""

    device: str
    kernel: str
    nanoseconds: int
    multiplies: int
    quantised: bool
    sources: tuple[int, ...]


class Runner:
    """One signature of a compiled model, from a path or the file's bytes. Calls from several threads take turns."""

    _signature: Signature | None  # None once it is closed
    # The start of `compute`, for callers to whom one more call matters. If it gives None, nothing has happened.
    try_call: Callable[[tuple[Any, ...], tuple[Array | None, ...] | None], list[Array] | None]

    def __init__(
        self,
        model: Source,
        *,
        device: str | None = None,
        threads: int = 0,
        signature: str | None = None,
        seed: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self._start(_new_session(Module(model, device, threads), seed), signature, seed, time_limit)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, *values: ArrayLike) -> list[Array]:
        """Runs on `values`, reading contiguous arrays in place, and returns copies of the outputs."""
        count = self._open().input_count
        if len(values) != count:
            raise TypeError(f"expected {count} inputs, found {len(values)}")
        return self.compute(values, None, None)

    def compute(
        self,
        values: tuple[Any, ...],
        targets: tuple[Array | None, ...] | None,
        convert: Callable[[int, Any], Array] | None,
    ) -> list[Array]:
        """Runs on a value for each input, and returns the outputs.

        `targets` has, for each output, an array to write into or None; `outputs` then need not show the results.
        `convert` gets the index and value of each input that is not yet an array of its type and present shape.
        """
        results = self.try_call(values, targets)
        if results is not None:
            return results
        signature = self._open()
        with signature.session.turn:
            return signature.call(_fitted(signature, values, convert), targets)

    def close(self) -> None:
        self._signature = None
        self.try_call = _try_nothing

    @property
    def closed(self) -> bool:
        return self._signature is None

    def signature(self, name: str | None) -> "Runner":
        """Another signature, on the same weights and variables. None is the main graph."""
        return self._relative(self._open().session, name)

    def new_session(self) -> "Runner":
        """The same signature on the same weights, with variables of its own. The two can run side by side."""
        return self._relative(_new_session(self._open().session.module, self._seed), self._name)

    @property
    def inputs(self) -> list[Tensor]:
        signature = self._open()
        return _tensors(signature, 0, signature.input_count)

    @property
    def outputs(self) -> list[Tensor]:
        signature = self._open()
        return _tensors(signature, signature.input_count, signature.output_count)

    @property
    def signatures(self) -> list[str]:
        return self._open().session.module.native.signatures()

    def file_bytes(self) -> bytes:
        """The file as it was opened. Raises NnportError if it has changed since."""
        return self._open().session.module.native.file_bytes()

    def resize(self, index: int, shape: Sequence[int]) -> None:
        signature = self._open()
        with signature.session.turn:
            signature.resize(index, tuple(shape))

    def prepare(self) -> None:
        """Gives the outputs the shapes that go with the inputs', as a run would."""
        signature = self._open()
        with signature.session.turn:
            signature.prepare()

    def set_input(self, index: int, value: ArrayLike) -> None:
        """Copies `value` into an input, for `run` and `profile`."""
        signature = self._open()
        index = range(signature.input_count)[index]
        with signature.session.turn:
            signature.session.wait()
            if not signature.native.write(index, value):
                signature.native.write(index, _fit(signature, index, as_array(value)))

    def set_seed(self, seed: int) -> None:
        """Restarts, from this seed, the random operators to which the file gives none."""
        session = self._open().session
        with session.turn:
            session.wait()
            session.native.set_seed(unsigned("seed", seed, 64))

    def set_time_limit(self, seconds: float | None) -> None:
        """A run that computes for longer raises NnportError. None is no limit."""
        signature = self._open()
        with signature.session.turn:
            signature.set_time_limit(seconds)
            self._time_limit = seconds

    def run(self) -> None:
        (self._signature or self._open()).run()

    def reset(self) -> None:
        session = self._open().session
        with session.turn:
            session.wait()
            session.native.reset()

    def profile(self) -> list[Step]:
        """Runs once, and returns the steps of that run."""
        signature = self._open()
        with signature.session.turn:
            return [Step(*step[:-1], tuple(step[-1])) for step in signature.as_job(signature.native.profile)]

    def _start(self, session: Session, name: str | None, seed: int | None, time_limit: float | None) -> None:
        create = functools.partial(session.native.signature, None if name is None else c_string("signature", name))
        with session.turn:
            self._signature = Signature(session, session.compile(create))
        self.try_call = self._signature.native.try_call
        self._name, self._seed = name, seed
        self.set_time_limit(time_limit)

    def _relative(self, session: Session, name: str | None) -> "Runner":
        other = object.__new__(type(self))
        other._start(session, name, self._seed, self._time_limit)
        return other

    def _open(self) -> Signature:
        signature = self._signature
        if not signature:
            raise ValueError("the model is closed")
        return signature


def _try_nothing(*_: object) -> None:
    return None


def _new_session(module: Module, seed: int | None) -> Session:
    session = Session(module)
    if seed is not None:
        session.native.set_seed(unsigned("seed", seed, 64))
    return session


def _tensors(signature: Signature, first: int, count: int) -> list[Tensor]:
    tensors = []
    with signature.session.turn:
        signature.session.wait()
        for end in range(first, first + count):
            name, _, _, open_bits, scale, zero_point, bits = signature.native.describe(end)
            dynamic_dims = tuple(i for i in range(_OPEN_RANK_BIT) if open_bits >> i & 1)
            open_rank = bool(open_bits >> _OPEN_RANK_BIT)
            tensors.append(Tensor(name, signature.native.view(end), dynamic_dims, scale, zero_point, open_rank, bits))
    return tensors


def _fit(signature: Signature, index: int, array: Array) -> Array:
    """Gives the input the array's shape, and returns the array as a contiguous one. The types must be equal."""
    name, dtype, shape, *_, bits = signature.native.describe(index)
    if array.dtype != dtype:
        raise TypeError(f"input {name!r}: expected {dtype}, found {array.dtype}")
    if bits:
        check_range(name, array, dtype, bits)
    if array.shape != shape:
        signature.resize(index, array.shape)
    return np.asarray(array, order="C")


def _fitted(
    signature: Signature, values: tuple[Any, ...], convert: Callable[[int, Any], Array] | None
) -> tuple[Any, ...]:
    signature.session.wait()
    fitted = list(values)
    for index in signature.native.misfits(values):
        fitted[index] = _fit(signature, index, convert(index, values[index]) if convert else as_array(values[index]))
    return tuple(fitted)
