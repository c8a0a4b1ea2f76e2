"""One graph of a file with LiteRT's rules: tensors go by their numbers, and have data once they are allocated."""

import contextlib
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from nnport.arrays import Array
from nnport.errors import OP_FAILED, NnportError
from nnport.litert.tensors import Details, constant_of, details_of, dtype_of, shape_of
from nnport.session import Session, Signature

if TYPE_CHECKING:
    from nnport._engine import FileTensor
    from nnport.native import engine

_MOST_KEPT_SINGLY = 4  # each compiles the graph again, so whoever reads more inner tensors gets them all


def as_index(value: Any) -> int:
    return int(value) if isinstance(value, np.number) else operator.index(value)


class Graph:
    """`_ready` gives the end of the signature for each input, output and kept tensor that has data."""

    _native: "engine.Signature"  # the signature's, once there is one

    def __init__(self, session: Session, number: int, keeps_all: bool, compresses_zero_points: bool) -> None:
        self._session, self._module, self._number = session, session.module.native, number
        self._keeps_all, self._compresses_zero_points = keeps_all, compresses_zero_points
        self.tensor_count, self.inputs, self.outputs, _ = self._module.graph(number, False)
        self._has_variables = self._module.has_variables(number)
        self._made: Signature | None = None
        self._tensors: dict[int, FileTensor] = {}
        self._kept: list[int] = []
        self._ends = self._find_ends([])
        self._ready: dict[int, int] = {}
        self._asked: dict[int, tuple[int, ...]] = {}  # shapes given since the last allocation
        self._allocated = self._ever_allocated = self._ever_resized = self._has_run = False
        self.repeatable = False  # the inputs are still those of the last run

    @property
    def signature(self) -> Signature:
        """Made on demand, since a model that cannot run can still be described."""
        if not self._made:
            self._native = self._session.native.graph_signature(self._number)
            self._made = Signature(self._session, self._native)
        return self._made

    def operators(self) -> list[tuple[str, list[int], list[int]]]:
        return self._module.graph(self._number, True)[3]

    def details(self, index: int) -> Details:
        with self.turn(ValueError):
            tensor = self._tensor(index)
            details = details_of(tensor, index, self._shape(index), self._compresses_zero_points)
            for key, holder in ("scales", tensor["block_scales"]), ("zero_points", tensor["block_zero_points"]):
                if holder != -1:
                    details["quantization_parameters"][key] = self._constant(holder).ravel()
            return details

    def resize(self, index: int, shape: tuple[int, ...], strict: bool) -> None:
        """Takes other tensors than inputs too, as programs resize outputs. Allocating gives those their true shapes."""
        if not strict and self._has_shape(index, shape):
            return
        with self.turn(RuntimeError):
            if not 0 <= index < self.tensor_count:
                raise RuntimeError(self._no_tensor(index))
            present = self._shape(index)
            if strict:
                _check_strictly(index, tuple(self._tensor(index)["shape_signature"]) or present, present, shape)
            if shape == present:
                return
            if self._is_constant(index):
                raise RuntimeError(f"Attempting to resize a fixed-size tensor: tensor {index} is a constant")
            if min(shape, default=0) < 0:
                raise RuntimeError(f"tensor {index}: expected sizes of 0 or more, found {list(shape)}")
            if index in self.inputs:
                self.signature.resize(self._ends[index], shape)
            elif self._tensor(index)["is_variable"]:
                self._variable(index, shape)
            self._asked[index] = shape
            self._ready = {tensor: end for tensor, end in self._ready.items() if tensor != index}
            self._allocated = self._has_run = self.repeatable = False
            self._ever_resized = True

    def allocate(self) -> None:
        if self._allocated:
            return
        with self.turn(RuntimeError):
            if self._has_variables:
                self._session.native.reset_graph(self._number)
            if self._keeps_all and not self._kept:
                self._adopt(*self._with_kept(self._inner_tensors()))
            try:
                self.signature.prepare()
                self._ready = self._known_ends()
            except NnportError as error:
                # The file's own shapes are often placeholders. LiteRT may find that out only in a run.
                if error.code != OP_FAILED or self._ever_resized:
                    raise
                self._ready = {tensor: self._ends[tensor] for tensor in self.inputs}
            self._asked = {}
            self._allocated = self._ever_allocated = True

    def run(self) -> None:
        if not self._allocated:
            raise RuntimeError("Invoke called on model that is not ready: call allocate_tensors() first")
        try:
            if not self._native.try_run():
                self.signature.run()
        except NnportError as error:
            raise RuntimeError(str(error)) from None
        self._ready = self._ends
        self._has_run = self.repeatable = True

    def reset_variables(self) -> None:
        if not self._has_variables:
            return
        if not self._ever_allocated:
            raise RuntimeError("the variable tensors have no data: call allocate_tensors() first")
        with self.turn(RuntimeError):
            self._session.native.reset_graph(self._number)

    def view(self, index: int) -> Array:
        """The tensor's own memory; for a constant, a read-only copy."""
        with self.turn(ValueError):
            tensor = self._tensor(index)
            if self._is_constant(index):
                constant = self._constant(index)
                constant.flags.writeable = False
                return constant
            if index not in self._ends and tensor["is_variable"] and self._ever_allocated:
                return self._variable(index)
            if index not in self._ends and self._allocated:
                self._keep(index)
            if index in self._ready:
                return self._native.view(self._ready[index]).view(dtype_of(tensor))
            if self._allocated and -1 not in tensor["shape_signature"]:
                return np.zeros(shape_of(tensor), dtype_of(tensor))  # only a run will confirm that shape
            advice = "invoke()" if self._allocated else "allocate_tensors()"
            raise ValueError(f"Tensor data is null. Run {advice} first")

    def get(self, index: int) -> Any:
        try:
            array = self._native.read(self._ready[index]) if type(index) is int and self._ready else None
        except (KeyError, NnportError):
            array = None
        if array is None:
            with self.turn(ValueError):
                array = self.view(as_index(index)).copy()
        return array if array.ndim else array[()]

    def set(self, index: int, value: Any) -> None:
        try:
            written = type(index) is int and self._ready and self._native.write(self._ready[index], value)
        except (KeyError, NnportError):
            written = False
        if not written:
            self._write(as_index(index), value)
        self.repeatable = False

    def _write(self, index: int, value: Any) -> None:
        with self.turn(ValueError):
            tensor = self._tensor(index)
            array, dtype, shape = np.asarray(value), dtype_of(tensor), self._shape(index)
            if array.dtype.newbyteorder("=") != dtype:
                found = f"Got value of type {array.dtype.name.upper()} but expected type {tensor['type']}"
                raise ValueError(f"Cannot set tensor: {found} for input {index}, name: {tensor['name']}")
            if array.shape != shape:
                found = f"Got {list(array.shape)} but expected {list(shape)}"
                raise ValueError(f"Cannot set tensor: Dimension mismatch. {found} for input {index}.")
            if self._is_constant(index):
                raise ValueError(f"Cannot set tensor: tensor {index} is a constant")
            if index not in self._ready and not (tensor["is_variable"] and self._ever_allocated):
                reason = "an operator computes it" if self._allocated else "try calling allocate_tensors() first"
                raise ValueError(f"Cannot set tensor: Tensor is unallocated; {reason}")
            self.view(index)[...] = array

    @contextlib.contextmanager
    def turn(self, kind: type[Exception]) -> Iterator[None]:
        """Waits for other calls, and raises the library's refusals as `kind`."""
        try:
            with self._session.turn:
                self._session.wait()
                yield
        except NnportError as error:
            raise kind(str(error)) from None

    def _no_tensor(self, index: int) -> str:
        return f"Invalid tensor index {index}: the graph has {self.tensor_count} tensors"

    def _tensor(self, index: int) -> "FileTensor":
        if index not in self._tensors:
            if not 0 <= index < self.tensor_count:
                raise ValueError(self._no_tensor(index))
            self._tensors[index] = self._module.tensor(self._number, index)
        return self._tensors[index]

    def _is_constant(self, index: int) -> bool:
        tensor = self._tensor(index)
        return bool(tensor["stored_length"]) and not tensor["is_variable"] and index not in self.inputs

    def _constant(self, index: int) -> Array:
        return constant_of(self._tensor(index), self._module.constant(self._number, index))

    def _variable(self, index: int, shape: tuple[int, ...] | None = None) -> Array:
        return self._session.native.variable(self._number, index, dtype_of(self._tensor(index)), shape)

    def _shape(self, index: int) -> tuple[int, ...]:
        if index in self._asked:
            return self._asked[index]
        if index in self._ready:
            return self._native.shape(self._ready[index])
        if self._tensor(index)["is_variable"] and self._ever_allocated:
            return self._variable(index).shape
        return shape_of(self._tensor(index))

    def _has_shape(self, index: int, shape: tuple[int, ...]) -> bool:
        """A short cut, for programs that resize before every run."""
        try:
            return index in self._ready and self._native.shape(self._ready[index]) == shape
        except NnportError:
            return False

    def _find_ends(self, kept: list[int]) -> dict[int, int]:
        """A tensor that is both an input and an output goes by the input."""
        return {tensor: end for end, tensor in reversed(list(enumerate(self.inputs + self.outputs + kept)))}

    def _known_ends(self) -> dict[int, int]:
        return {tensor: end for tensor, end in self._ends.items() if not self._native.is_open(end)}

    # ---- Inner tensors are kept by making them outputs. ----

    def _inner_tensors(self) -> list[int]:
        written = (index for _, _, outputs in self.operators() for index in outputs if index != -1)
        return [index for index in dict.fromkeys(written) if index not in self._ends]

    def _with_kept(self, wanted: list[int], needed: int | None = None) -> tuple[Signature, list[int]]:
        """Leaves out the types that cannot be outputs, unless the `needed` tensor has one."""
        by_type: dict[str, list[int]] = {}
        for index in wanted:
            by_type.setdefault(self._tensor(index)["type"], []).append(index)
        native, kept = self.signature.native, list(self._kept)
        for indices in by_type.values():
            try:
                native = native.keep_tensors(np.array(indices, np.int32).tobytes())
                kept += indices
            except NnportError:
                if needed in indices:
                    raise
        return Signature(self._session, native), kept

    def _adopt(self, signature: Signature, kept: list[int]) -> None:
        self._made, self._native = signature, signature.native
        self._kept, self._ends = kept, self._find_ends(kept)

    def _keep(self, index: int) -> None:
        """Keeps it from now on, and repeats the last run to find its present value."""
        inner = self._inner_tensors()
        if index not in inner:
            raise ValueError(f"Tensor data is null: no operator writes tensor {index}")
        if self._has_run and (not self.repeatable or self._native.writes_variables()):
            advice = "pass experimental_preserve_all_tensors=True"
            raise ValueError(
                f"Tensor data is null: tensor {index} was not kept, and the run cannot be repeated; {advice}"
            )
        signature, kept = self._with_kept([index] if len(self._kept) < _MOST_KEPT_SINGLY else inner, index)
        signature.prepare()
        if self._has_run:
            signature.run()
        self._adopt(signature, kept)
        self._ready = self._ends if self._has_run else self._known_ends()


def _check_strictly(index: int, declared: tuple[int, ...], present: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if len(shape) != len(present):
        raise RuntimeError(f"tensor {index}: a strict resize keeps the rank of {len(present)}, found {list(shape)}")
    for axis, (fixed, size) in enumerate(zip(declared, shape, strict=False)):
        if fixed not in (-1, size):
            attempt = f"Attempting to resize dimension {axis} of tensor {index} with value {fixed} to {size}"
            raise RuntimeError(f"{attempt}; a strict resize changes only the sizes that are -1 in shape_signature")
