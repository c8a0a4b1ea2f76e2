"""A .tflite model as a function of NumPy arrays."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnport.runner import Array, Runner, Tensor, as_array

Source = str | os.PathLike[str] | bytes


@dataclass(frozen=True)
class Spec:
    """An input or output. None in `shape` is a size that the model leaves open. `scale` is 0 unless it is quantised."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    scale: float = 0
    zero_point: int = 0

    def quantise(self, real: ArrayLike) -> Array:
        """The stored values nearest to real ones. For a tensor that is not quantised, the values themselves."""
        values = as_array(real)
        if not self.scale:
            return self._typed(values)
        if values.dtype.kind not in "biuf":
            raise TypeError(f"{self.name!r}: expected real numbers, found {values.dtype}")
        limits = np.iinfo(self.dtype)
        steps = np.rint(values.astype(np.float64) / self.scale) + self.zero_point
        if np.isnan(steps).any():
            raise ValueError(f"{self.name!r}: cannot quantise NaN")
        highest = np.nextafter(limits.max + 1.0, 0)  # int64's own maximum would round up, and wrap
        return np.asarray(steps.clip(limits.min, highest), self.dtype)

    def dequantise(self, stored: ArrayLike) -> Array:
        """The real values that stored ones stand for."""
        values = as_array(stored)
        return (values.astype(np.float32) - self.zero_point) * self.scale if self.scale else values

    def _typed(self, array: Array) -> Array:
        """Converts only where the values can mean one thing."""
        if array.dtype == self.dtype:
            return array
        if self.dtype.kind in "iu" and array.dtype.kind in "iu" and not self.scale:
            limits = np.iinfo(self.dtype)
            low, high = int(array.min(initial=0)), int(array.max(initial=0))
            if low < limits.min or high > limits.max:
                found = low if low < limits.min else high
                raise ValueError(f"input {self.name!r}: expected values that fit {self.dtype}, found {found}")
        elif self.dtype.kind == array.dtype.kind == "f":
            return self._rounded(array)
        elif array.dtype.newbyteorder() != self.dtype:
            hint = "; its Spec.quantise converts real values" if self.scale else ""
            raise TypeError(f"input {self.name!r}: expected {self.dtype}, found {array.dtype}{hint}")
        return array.astype(self.dtype)

    def _rounded(self, array: Array) -> Array:
        try:
            with np.errstate(over="raise", under="ignore", invalid="ignore"):
                return array.astype(self.dtype)
        except FloatingPointError:
            finite = array[np.isfinite(array)]
            found = finite[np.abs(finite).argmax()]
            raise ValueError(f"input {self.name!r}: expected values that fit {self.dtype}, found {found}") from None

    def _accept(self, value: ArrayLike) -> Array:
        array = self._typed(as_array(value))
        if array.shape == self.shape:
            return array
        shape = (1, *array.shape) if array.ndim == len(self.shape) - 1 else array.shape
        if shape != self.shape and (
            len(shape) != len(self.shape)
            or any(ours not in (None, size) for ours, size in zip(self.shape, shape, strict=True))
        ):
            raise ValueError(f"input {self.name!r}: expected the shape {self.shape}, found {array.shape}")
        return array.reshape(shape)


def _specs(tensors: Sequence[Tensor]) -> tuple[Spec, ...]:
    specs: dict[str, Spec] = {}
    for index, tensor in enumerate(tensors):
        name = tensor.name
        while name in specs:  # a file may repeat a name, or give none
            name += f":{index}"
        shape = tuple(None if i in tensor.dynamic_dims else size or None for i, size in enumerate(tensor.array.shape))
        specs[name] = Spec(name, tensor.array.dtype, shape, tensor.scale, tensor.zero_point)
    return tuple(specs.values())


class Model:
    """A compiled model. Calls from several threads take turns; `copy.copy` gives one that runs beside it."""

    def __init__(
        self,
        source: Source,
        *,
        device: str | None = None,
        threads: int = 0,
        signature: str | None = None,
        seed: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        options: dict[str, Any] = {"device": device, "threads": threads, "signature": signature}
        options |= {name: value for name, value in (("seed", seed), ("time_limit", time_limit)) if value is not None}
        self._runner = Runner(source, **options)
        self._reopen = functools.partial(type(self), **options)
        self.inputs = _specs(self._runner.inputs)
        self.outputs = _specs(self._runner.outputs)
        self.signatures = tuple(self._runner.signatures)

    def __call__(self, /, *values: ArrayLike, **named: ArrayLike) -> Any:
        """Takes inputs in the model's order or by name. Returns the one output, or a tuple if there are several."""
        results = self._compute(values, named)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Takes the inputs by name, and returns the outputs by name."""
        return {spec.name: result for spec, result in zip(self.outputs, self._compute((), inputs), strict=True)}

    def reset(self) -> None:
        """Forgets the state that a recurrent model keeps between runs."""
        self._runner.reset()

    def close(self) -> None:
        """Frees the model now, and not when the last reference goes."""
        self._runner.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file and the options, so it loads on another machine. It holds no state."""
        return self._reopen, (self._runner.file_bytes(),)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{spec.name!r}: {spec.dtype}{list(spec.shape)}" for spec in specs)
            for specs in (self.inputs, self.outputs)
        )
        return f"<nnport.Model ({inputs}) -> ({outputs})>"

    def _compute(self, values: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> list[Array]:
        ordered = values if len(values) == len(self.inputs) and not named else self._in_order(values, named)
        return self._runner(*[spec._accept(value) for spec, value in zip(self.inputs, ordered, strict=True)])

    def _in_order(self, values: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> list[ArrayLike]:
        rest = [spec.name for spec in self.inputs[len(values) :]]
        if len(values) > len(self.inputs) or named.keys() != set(rest):
            names = [spec.name for spec in self.inputs]
            raise TypeError(f"expected the inputs {names}, found {len(values)} by position and {list(named)} by name")
        return [*values, *(named[name] for name in rest)]


def load(
    source: Source,
    *,
    device: str | None = None,
    threads: int = 0,
    signature: str | None = None,
    seed: int | None = None,
    time_limit: float | None = None,
) -> Model:
    """Imports and compiles a .tflite file, given as a path or as its bytes.

    `device` names the only device to use; without it each operation goes to the fastest. `threads` is the most that a
    run uses; 0 means NNPORT_THREADS, or one per fast core. `signature` chooses a graph other than the main one.
    `seed` fixes the random operators that have none in the file. A run fails after `time_limit` seconds.
    """
    return Model(source, device=device, threads=threads, signature=signature, seed=seed, time_limit=time_limit)
