"""OrtValue and IOBinding, for memory on the CPU."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnport.arrays import Array
from nnport.onnxruntime import errors
from nnport.onnxruntime.memory import expect_cpu

# By their codes in the format.
_DTYPES = dict(
    enumerate(map(np.dtype, ["f4", "u1", "i1", "u2", "i2", "i4", "i8", "O", "?", "f2", "f8", "u4", "u8"]), 1)
)


def type_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype.name, dtype.name) })"


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    if element_type not in _DTYPES:
        raise RuntimeError(f"the element type {element_type} is not supported")
    return _DTYPES[element_type]


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    dtype = _dtype_of(element_type)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class _Capsule:
    """Offers a bare DLPack capsule to NumPy, which takes only the objects that make them."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_options: object) -> Any:
        return self._capsule


class OrtValue:
    """A tensor. It shares the memory of the array that it is made from."""

    def __init__(self, array: "Array | OrtValue") -> None:
        self._array: Array = array.numpy() if isinstance(array, OrtValue) else array

    @classmethod
    def ortvalue_from_numpy(cls, array: Array, /, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        expect_cpu(device_type)
        return cls(np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> "OrtValue":
        """The same bytes as elements of another type of the same size."""
        dtype = _dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"expected elements of {dtype.itemsize} bytes, found {data.dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data if hasattr(data, "__dlpack__") else _Capsule(data)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype_of(element_type)), device_type)

    def numpy(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = self._array.astype(self._array.dtype if dtype is None else dtype, copy=bool(copy))
        if copy is False and array is not self._array:
            raise ValueError(f"cannot make {array.dtype} of {self._array.dtype} without a copy")
        return array

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        np.copyto(self._array, np.asarray(data).reshape(self._array.shape), casting="equiv")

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

    def is_sparse_tensor(self) -> bool:
        return False

    is_tensor_sequence = is_sparse_tensor


class OrtValueVector(list[OrtValue]):
    def element_type_at(self, index: int) -> int:
        return self[index].element_type()

    def dlpack_at(self, index: int) -> Any:
        return self[index].__dlpack__()

    def to_dlpacks(self, to_tensor: Callable[[Any], Any] | None) -> list[Any]:
        capsules = [value.__dlpack__() for value in self]
        return list(map(to_tensor, capsules)) if to_tensor else capsules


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
        expect_cpu(device_type)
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
        expect_cpu(device_type)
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

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(self._results)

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
