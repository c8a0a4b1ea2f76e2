"""What the package needs to know of NumPy's arrays and their types."""

import functools
import importlib
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnport.errors import NnportError

Array = NDArray[Any]


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    """Integers of under 8 bits have a byte each. The other types that NumPy lacks are those of ml_dtypes."""
    name = {"int2": "int8", "int4": "int8", "uint4": "uint8"}.get(name, name)
    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except ImportError:
        raise NnportError(f"the model has a tensor of {name}, a type that NumPy lacks: install ml_dtypes") from None
    return np.dtype(scalar)


def as_array(value: ArrayLike) -> Array:
    """Unlike np.asarray, this drops no mask."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("expected values without a mask, found masked ones; `filled` gives them a value")
    return np.asarray(value)


def limits_of(dtype: np.dtype[Any], bits: int = 0) -> tuple[int, int]:
    """Of an integer type, or of so many of its bits."""
    count = 2 ** (bits or 8 * dtype.itemsize)
    return (0, count - 1) if dtype.kind == "u" else (-count // 2, count // 2 - 1)


def check_range(name: str, integers: Array, dtype: np.dtype[Any], bits: int) -> None:
    lowest, highest = limits_of(dtype, bits)
    low, high = int(integers.min(initial=0)), int(integers.max(initial=0))
    if low < lowest or high > highest:
        room = f"{bits} bits" if bits else dtype
        raise ValueError(f"input {name!r}: expected values that fit {room}, found {low if low < lowest else high}")


def refuse_target(name: str, dtype: np.dtype[Any], shape: tuple[int, ...], target: object) -> NoReturn:
    """Says why a run cannot write an output into `target`."""
    if not isinstance(target, np.ndarray):
        raise TypeError(f"output {name!r}: expected a NumPy array to write into, found {type(target).__name__}")
    if target.dtype != dtype:
        raise TypeError(f"output {name!r}: expected {dtype}, found {target.dtype}")
    if target.shape != shape:
        raise ValueError(f"output {name!r}: expected the shape {shape}, found {target.shape}")
    found = "a strided" if target.flags.writeable else "a read-only"
    raise ValueError(f"output {name!r}: expected a writable, C-contiguous array, found {found} one")
