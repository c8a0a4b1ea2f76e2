"""The extension, whose source is src/python/. Its objects are those of nnport/module.h.

While a call uses a session or one of its signatures, any other raises NnportError. Numbers are not checked for range.
"""

from typing import Any, TypedDict

import numpy as np

from nnport.arrays import Array

def version() -> str: ...
def isa() -> str:
    """The instruction set that nnport-cpu would use now."""

def set_isa(cap: str | None, /) -> None:
    """Caps the instruction set of models opened later; None lifts the cap."""

def set_threads(count: int, /) -> None: ...
def measure_peak() -> tuple[float, float]:
    """The multiply-adds per second of one core, in float32 and in int8."""

def devices() -> list[str]: ...

class FileTensor(TypedDict):
    """An nnport_file_tensor. The bytes hold float32 for `scales`, and int32 otherwise."""

    name: str
    type: str
    shape: list[int]
    shape_signature: list[int]
    is_variable: bool
    stored_length: int
    scales: bytes
    zero_points: bytes
    quantised_dimension: int
    block_size: int
    block_scales: int
    block_zero_points: int
    traversal_order: list[int]
    block_map: list[int] | None
    levels: list[tuple[bool, int, bytes, bytes]]

class Module:
    def __init__(self, source: bytes, is_path: bool, device: str | None, threads: int, /) -> None: ...
    def signatures(self) -> list[str]: ...
    def file_bytes(self) -> bytes: ...
    def description(self) -> tuple[str, str, str, str, str, int, list[tuple[str, str]]] | None:
        """The fields of an nnport_description, or None unless the file is in the ONNX format."""

    def new_session(self) -> Session: ...
    def outline(self) -> tuple[int, list[tuple[str, int, list[tuple[str, int]], list[tuple[str, int]]]]]:
        """The number of graphs, and each signature's key, graph, inputs and outputs."""

    def graph(
        self, graph: int, with_operators: bool, /
    ) -> tuple[int, list[int], list[int], list[tuple[str, list[int], list[int]]]]:
        """The number of tensors, the inputs, the outputs, and each operator's name, inputs and outputs."""

    def has_variables(self, graph: int, /) -> bool: ...
    def tensor(self, graph: int, tensor: int, /) -> FileTensor: ...
    def constant(self, graph: int, tensor: int, /) -> bytearray: ...

class Session:
    """`with` takes a turn, which may nest. A try takes its own; the callers of the other methods have one."""

    def __enter__(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...
    def reset(self) -> None: ...
    def set_seed(self, seed: int, /) -> None: ...
    def reset_graph(self, graph: int, /) -> None: ...
    def variable(self, graph: int, tensor: int, dtype: np.dtype[Any], shape: tuple[int, ...] | None, /) -> Array:
        """A view of a variable tensor."""

    def signature(self, name: bytes | None, /) -> Signature: ...
    def graph_signature(self, graph: int, /) -> Signature: ...

class Signature:
    """Its ends are its inputs and then its outputs. A size that is not known yet shows as 0.

    An array fits an end if it is a C-contiguous np.ndarray of the end's type and present shape, whose
    numbers have no more bits than the end's.
    """

    def counts(self) -> tuple[int, int]: ...
    def describe(self, end: int, /) -> tuple[str, np.dtype[Any], tuple[int, ...], int, float, int, int]:
        """The name, type, shape, dynamic_dims, scale, zero point, and the bits of a type that has under 8."""

    def shape(self, end: int, /) -> tuple[int, ...]: ...
    def declared_shape(self, end: int, /) -> list[int | str | None] | None:
        """For each dimension its size, or else its name if it has one. None if the file gives no rank."""

    def is_open(self, end: int, /) -> bool: ...
    def view(self, end: int, /) -> Array: ...
    def read(self, end: int, /) -> Array: ...
    def write(self, end: int, value: object, /) -> bool:
        """Copies the value if it fits, and says whether it did."""

    def resize(self, input: int, shape: tuple[int, ...], /) -> None: ...
    def keep_tensors(self, int32s: bytes, /) -> Signature: ...
    def is_prepared(self) -> bool: ...
    def writes_variables(self) -> bool: ...
    def placement(self) -> list[str]:
        """The device of each operation."""

    def set_time_limit(self, nanoseconds: int, /) -> None: ...
    def set_quick_limit(self, nanoseconds: int, /) -> bool:
        """Lets a try run for so long. 0 switches tries off, as does one that overruns; returns whether one had."""

    def interrupt(self) -> None: ...
    def prepare(self) -> None: ...
    def run(self) -> bool: ...
    def try_run(self) -> bool | None:
        """Gives None, having changed no state, if another thread has the turn or the quick limit stops it."""

    def profile(self) -> list[tuple[str, str, int, int, bool, list[int]]]: ...
    def misfits(self, values: tuple[object, ...], /) -> list[int]: ...
    def call(self, values: tuple[object, ...], targets: tuple[object, ...] | None, /) -> list[Array] | None:
        """Runs on `values` in place and returns the outputs, unless one of the values does not fit.

        Each output is written into its target, or is a new array if that is None. Only without `targets` are the
        signature's own outputs sure to hold the results too.
        """

    def try_call(self, values: tuple[object, ...], targets: tuple[object, ...] | None, /) -> list[Array] | None:
        """Also gives None where `try_run` would."""
