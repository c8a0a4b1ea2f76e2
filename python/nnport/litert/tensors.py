"""A file's tensors as LiteRT shows them: their types, details and constant values."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from nnport.arrays import Array, dtype_named

if TYPE_CHECKING:
    from nnport._engine import FileTensor

Details = dict[str, Any]

_PACKED_BITS = {"INT4": 4, "UINT4": 4, "INT2": 2}
# The other types have NumPy's names.
_SHOWN_AS = {"INT4": "i1", "UINT4": "u1", "INT2": "i1", "FLOAT8_E4M3FN": "i1", "FLOAT8_E5M2": "i1"}
_SHOWN_AS |= {"STRING": "S", "RESOURCE": "O", "VARIANT": "O"}


def dtype_of(tensor: "FileTensor") -> np.dtype[Any]:
    name = tensor["type"]
    if name == "unknown":
        raise ValueError(f"tensor {tensor['name']!r} has a type that nnport does not know")
    return np.dtype(_SHOWN_AS[name]) if name in _SHOWN_AS else dtype_named(name.lower())


def shape_of(tensor: "FileTensor") -> tuple[int, ...]:
    return tuple(1 if size == -1 else size for size in tensor["shape"])


def constant_of(tensor: "FileTensor", stored: bytearray) -> Array:
    """A sparse one gives its stored elements, in one dimension."""
    dtype = dtype_of(tensor)
    if dtype.kind in "SO":
        raise ValueError(f"nnport cannot read {tensor['name']!r}, a tensor of type {tensor['type']}")
    elements = np.frombuffer(stored, dtype, len(stored) // dtype.itemsize)
    if bits := _PACKED_BITS.get(tensor["type"]):
        at_the_top = elements[:, np.newaxis] << np.arange(8 - bits, -1, -bits, dtype=np.int8).view(dtype)
        elements = (at_the_top >> 8 - bits).ravel()
    return elements if tensor["levels"] else elements[: math.prod(shape_of(tensor))].reshape(shape_of(tensor))


def _integers(stored: bytes) -> Array:
    return np.frombuffer(stored, np.int32).copy()


def _sparsity(tensor: "FileTensor") -> Details:
    if not tensor["levels"]:
        return {}
    return {
        "traversal_order": np.array(tensor["traversal_order"], np.int32),
        **({"block_map": np.array(tensor["block_map"], np.int32)} if tensor["block_map"] is not None else {}),
        "dim_metadata": [
            {"format": 1, "array_segments": _integers(segments), "array_indices": _integers(indices)}
            if compressed
            else {"format": 0, "dense_size": size}
            for compressed, size, segments, indices in tensor["levels"]
        ],
    }


def details_of(tensor: "FileTensor", index: int, shape: tuple[int, ...], compress_zero_points: bool) -> Details:
    scales, zero_points = np.frombuffer(tensor["scales"], np.float32).copy(), _integers(tensor["zero_points"])
    if compress_zero_points and (zero_points == zero_points[:1]).all():
        zero_points = zero_points[:1]
    return {
        "name": tensor["name"],
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(tensor["shape_signature"] or shape, np.int32),
        "dtype": dtype_of(tensor).type,
        "quantization": (float(scales[0]), int(zero_points[0])) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points,
            "quantized_dimension": tensor["quantised_dimension"],
            "block_size": tensor["block_size"],
        },
        "sparsity_parameters": _sparsity(tensor),
    }
