"""What a model says of its inputs and outputs, and which values may be converted to fit them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnport.arrays import Array, as_array, check_range, limits_of
from nnport.runner import Tensor

_WIDENED = {"bfloat16": "f4", "int2": "i1", "int4": "i1", "uint4": "u1"}  # the types of ml_dtypes, as NumPy's own


def _kind(dtype: np.dtype[Any]) -> str:
    return np.dtype(_WIDENED.get(dtype.type.__name__, dtype)).kind


@dataclass(frozen=True)
class Spec:
    """An input or output. None in `shape` is a size that the model leaves open. `scale` is 0 unless it is quantised."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    scale: float = 0
    zero_point: int = 0
    open_rank: bool = False  # any shape will do
    bits: int = 0  # of a number that has fewer than its int8 or uint8; otherwise 0

    def quantise(self, real: ArrayLike) -> Array:
        """The stored values nearest to real ones. For a tensor that is not quantised, the values themselves."""
        values = as_array(real)
        if not self.scale:
            return self._typed(values)
        if _kind(values.dtype) not in "biuf":
            raise TypeError(f"{self.name!r}: expected real numbers, found {values.dtype}")
        lowest, highest = limits_of(self.dtype, self.bits)
        steps = np.rint(values.astype(np.float64) / self.scale) + self.zero_point
        if np.isnan(steps).any():
            raise ValueError(f"{self.name!r}: cannot quantise NaN")
        ceiling = np.floor(np.nextafter(highest + 1.0, 0))  # int64's own maximum would round up, and wrap
        return np.asarray(steps.clip(lowest, ceiling), self.dtype)

    def dequantise(self, stored: ArrayLike) -> Array:
        """The real values that stored ones stand for."""
        values = as_array(stored)
        return (values.astype(np.float32) - self.zero_point) * self.scale if self.scale else values

    def _typed(self, array: Array) -> Array:
        """Converts only where the values can mean one thing."""
        if array.dtype == self.dtype:
            return array
        ours, theirs = _kind(self.dtype), _kind(array.dtype)
        if theirs in "iu" and array.dtype.type.__name__ in _WIDENED:
            return self._typed(array.astype(_WIDENED[array.dtype.type.__name__]))
        if ours in "iu" and theirs in "iu" and not self.scale:
            check_range(self.name, array, self.dtype, self.bits)
        elif ours in "fc" and theirs in ("f", ours):
            return self._rounded(array)
        elif array.dtype.newbyteorder() != self.dtype:
            hint = "; its Spec.quantise converts real values" if self.scale else ""
            raise TypeError(f"input {self.name!r}: expected {self.dtype}, found {array.dtype}{hint}")
        return array.astype(self.dtype)

    def _rounded(self, array: Array) -> Array:
        with np.errstate(all="ignore"):
            rounded = array.astype(self.dtype)
            if np.isfinite(rounded).all():
                return rounded
            lost = array[np.isfinite(array) & ~np.isfinite(rounded)]
        if lost.size:
            found = lost[np.abs(lost).argmax()]
            raise ValueError(f"input {self.name!r}: expected values that fit {self.dtype}, found {found}")
        return rounded

    def _accept(self, value: ArrayLike) -> Array:
        array = self._typed(as_array(value))
        if array.shape == self.shape or self.open_rank:
            return array
        shape = (1, *array.shape) if array.ndim == len(self.shape) - 1 else array.shape
        if shape != self.shape and (
            len(shape) != len(self.shape)
            or any(ours not in (None, size) for ours, size in zip(self.shape, shape, strict=True))
        ):
            raise ValueError(f"input {self.name!r}: expected the shape {self.shape}, found {array.shape}")
        return array.reshape(shape)


def specs_of(tensors: Sequence[Tensor]) -> tuple[Spec, ...]:
    specs: dict[str, Spec] = {}
    for index, tensor in enumerate(tensors):
        name = tensor.name
        while name in specs:  # a file may repeat a name, or give none
            name += f":{index}"
        shape = tuple(None if i in tensor.dynamic_dims else size or None for i, size in enumerate(tensor.array.shape))
        specs[name] = Spec(
            name, tensor.array.dtype, shape, tensor.scale, tensor.zero_point, tensor.open_rank, tensor.bits
        )
    return tuple(specs.values())
