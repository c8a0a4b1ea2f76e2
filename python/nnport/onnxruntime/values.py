"""OrtValue and IOBinding, for memory on the CPU."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnport.arrays import Array
from nnport.onnxruntime import errors

# By their codes in the format.
_DTYPES = dict(
    enumerate(map(np.dtype, ["f4", "u1", "i1", "u2", "i2", "i4", "i8", "O", "?", "f2", "f8", "u4", "u8"]), 1)
)


def type_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype.name, dtype.name) })"


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    return _DTYPES[element_type] if isinstance(element_type, int) else np.dtype(element_type)


def _expect_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"expected memory on the cpu, found {device_type!r}")


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    dtype = _dtype_of(element_type)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class OrtValue:
    """A tensor. It shares the memory of the array that it is made from."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, array: Array, /, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        _expect_cpu(device_type)
        return cls(np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype_of(element_type)), device_type)

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, array: Array) -> None:
        np.copyto(self._array, array.reshape(self._array.shape), casting="equiv")

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return next(code for code, dtype in _DTYPES.items() if dtype == self._array.dtype)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    has_value = is_tensor


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: object = None) -> None:
        self.feed: dict[str, OrtValue] = {}
        self.targets: dict[str, OrtValue | None] = {}  # None for one that each run makes
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.feed[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.feed[name] = ortvalue

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        _expect_cpu(device_type)
        self.feed[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.targets[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _expect_cpu(device_type)
        if buffer_ptr is None:
            self.targets[name] = None
        elif element_type is None or shape is None:
            raise ValueError("a buffer needs an `element_type` and a `shape`")
        else:
            self.targets[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def deliver(self, results: list[Array]) -> None:
        """Takes a run's results, in the order of `targets`."""
        self._results = []
        for (name, target), result in zip(self.targets.items(), results, strict=True):
            if target and (target.shape(), target.data_type()) != (list(result.shape), type_name(result.dtype)):
                found = f"{target.data_type()} {target.shape()}"
                reason = f"output {name!r}: expected {type_name(result.dtype)} {list(result.shape)}, found {found}"
                raise RuntimeError(errors.InvalidArgument.because(reason))
            if target:
                target.update_inplace(result)
            self._results.append(target or OrtValue(result))

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [result.numpy().copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self.feed.clear()

    def clear_binding_outputs(self) -> None:
        self.targets.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """A run is over when it returns."""

    synchronize_outputs = synchronize_inputs
