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
    """The types that NumPy lacks are those of the package ml_dtypes."""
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
