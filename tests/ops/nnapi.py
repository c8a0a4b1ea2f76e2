"""Builds and runs models from NumPy arrays, through the public C API of the library under NNPORT_BUILD.

    model = Model()
    x = model.input(np.ones((2, 3), np.float32))
    y = model.add("ADD", x, np.float32([1, 2, 3]), 0)
    (result,) = model.run([y], "nnport-cpu")

A Model is only a description: each run builds, compiles, executes and frees it. For a sanitized build, preload the
sanitizer: `LD_PRELOAD=$(cc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 pytest --capture=sys`.
"""

import ctypes as c
import enum
import functools
import itertools
import os
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / os.environ.get("NNPORT_BUILD", "build") / "lib" / "libneuralnetworks.so"
REFERENCE, CPU = "nnapi-reference", "nnport-cpu"
ISAS = "portable", "avx2", "avxvnni", "avx512bw", "avx512", "amx", "neon", "dotprod", "i8mm"
GUARD_LENGTH, GUARD_BYTE = 64, 0xA5


class Result(enum.IntEnum):
    BAD_DATA = 4
    OP_FAILED = 5
    OUTPUT_INSUFFICIENT_SIZE = 8


class Error(Exception):
    """A call failed. The text is the library's reason."""

    def __init__(self, function, code):
        super().__init__(f"{function} returned {code}: {library().nnport_last_error().decode()}")
        self.function, self.code = function, code


class Unsupported(Exception):
    """The device does not take every operation of the model."""


@dataclass(frozen=True)
class Kind:
    """An operand type without its shape. `U8(0.5, 128)` and `PC8(scales, channel_dim=3)` add the quantisation."""

    name: str
    code: int
    dtype: type
    scale: float | tuple[float, ...] = 0.0
    zero_point: int = 0
    channel_dim: int = 0

    def __call__(self, scale, zero_point=0, channel_dim=0):
        scale = np.float32(scale).tolist()
        scale = tuple(scale) if isinstance(scale, list) else scale
        return replace(self, scale=scale, zero_point=int(zero_point), channel_dim=channel_dim)

    def __str__(self):
        return self.name

    @property
    def is_float(self):
        return np.issubdtype(self.dtype, np.floating)

    @property
    def is_quantised(self):
        return np.dtype(self.dtype).kind in "iu" and np.dtype(self.dtype).itemsize <= 2

    def scale_for(self, rank):
        """The scale, shaped to broadcast against a tensor."""
        if isinstance(self.scale, tuple):
            return np.reshape(self.scale, [-1 if d == self.channel_dim else 1 for d in range(rank)])
        return self.scale

    def stored(self, values):
        """A tensor that holds these very numbers."""
        return Tensor(self, np.array(values, self.dtype, order="C"))

    def encode(self, reals):
        """The nearest tensor to these real numbers. Quantising takes halves away from zero, and saturates."""
        reals = np.asarray(reals)
        if not self.is_quantised:
            with np.errstate(over="ignore"):
                return self.stored(reals.astype(self.dtype))
        steps, limits = reals / self.scale_for(reals.ndim), np.iinfo(self.dtype)
        return self.stored(np.clip(np.trunc(steps + np.copysign(0.5, steps)) + self.zero_point, limits.min, limits.max))


@dataclass(frozen=True, eq=False)
class Tensor:
    kind: Kind
    data: np.ndarray

    @property
    def real(self):
        """The numbers that the elements stand for: float64, or the integers or booleans themselves."""
        if self.kind.is_quantised:
            return (self.data.astype(np.float64) - self.kind.zero_point) * self.kind.scale_for(self.data.ndim)
        return self.data.astype(np.float64) if self.kind.is_float else self.data


FLOAT32, INT32 = Kind("FLOAT32", 0, np.float32), Kind("INT32", 1, np.int32)
BOOL, FLOAT16, MODEL = Kind("BOOL", 6, np.bool_), Kind("FLOAT16", 10, np.float16), Kind("MODEL", 15, np.void)
F32, F16, B8 = Kind("F32", 3, np.float32), Kind("F16", 8, np.float16), Kind("B8", 9, np.bool_)
I32, I64 = Kind("I32", 4, np.int32), Kind("I64", 16, np.int64)
F64, U32, U64 = Kind("F64", 17, np.float64), Kind("U32", 18, np.uint32), Kind("U64", 19, np.uint64)
S16 = Kind("S16", 20, np.int16, 1.0)
U8, S8 = Kind("U8", 5, np.uint8, 1.0), Kind("S8", 14, np.int8, 1.0)
SYM8, PC8 = Kind("SYM8", 13, np.int8, 1.0), Kind("PC8", 11, np.int8)
SYM16, U16 = Kind("SYM16", 7, np.int16, 1.0), Kind("U16", 12, np.uint16, 1.0)
SCALARS = (FLOAT32, INT32, BOOL, FLOAT16, MODEL)


def as_tensor(value):
    """Numbers become scalars (np.float16 a FLOAT16), lists and tuples I32 tensors, arrays tensors of their type."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, list | tuple):
        return I32.stored(value)
    if isinstance(value, np.ndarray):
        return next(
            kind for kind in (F32, F16, F64, I32, I64, U32, U64, B8, U8, S8) if kind.dtype == value.dtype
        ).stored(value)
    scalars = (bool | np.bool_, BOOL), (int | np.integer, INT32), (np.float16, FLOAT16), (float | np.floating, FLOAT32)
    return next(kind for types, kind in scalars if isinstance(value, types)).stored(value)


@dataclass(eq=False)
class Operand:
    """`shape` is None for an unknown rank, and has 0 for an unknown size."""

    index: int
    kind: Kind
    shape: tuple[int, ...] | None
    role: str = "computed"  # or "input", "constant", "omitted" or "model"
    value: "np.ndarray | Model | None" = None


@dataclass(eq=False)
class Model:
    extended: bool = False
    relaxed: bool = False
    operands: list[Operand] = field(default_factory=list)
    operations: list[tuple[str, list[Operand], list[Operand]]] = field(default_factory=list)
    outputs: list[Operand] = field(default_factory=list)  # of a model that IF or WHILE refers to

    def _operand(self, kind, shape, *rest):
        self.operands.append(Operand(len(self.operands), kind, None if shape is None else tuple(shape), *rest))
        return self.operands[-1]

    def input(self, value, declared_shape=None):
        """A model input and the value that runs give it. The model may declare less than its shape."""
        tensor = as_tensor(value)
        shape = tensor.data.shape if declared_shape is None else declared_shape
        return self._operand(tensor.kind, shape, "input", tensor.data)

    def constant(self, value):
        """A bare Kind gives an operand with no value, and a Model a reference to it."""
        if isinstance(value, Kind):
            return self._operand(value, None, "omitted")
        if isinstance(value, Model):
            return self._operand(MODEL, None, "model", value)
        tensor = as_tensor(value)
        return self._operand(tensor.kind, tensor.data.shape, "constant", tensor.data)

    def operation(self, name, inputs, outputs):
        """Inputs that are not operands become constants. Each output is a Kind or a (Kind, shape)."""
        inputs = [value if isinstance(value, Operand) else self.constant(value) for value in inputs]
        outputs = [self._operand(*(output if isinstance(output, tuple) else (output, None))) for output in outputs]
        self.operations.append((name, inputs, outputs))
        return outputs

    def add(self, name, *inputs, kind=None, shape=None):
        """An operation with one output, by default of the kind of its first input that is already an operand."""
        kind = kind or next(value.kind for value in inputs if isinstance(value, Operand))
        return self.operation(name, inputs, [(kind, shape)])[0]

    def run(self, outputs, device=None, threads=0, isa=None, kernels=None, cache=None):
        """One Tensor per output. `device` is a name or several; None lets the library choose.

        `kernels` is a list to which each step adds its kernel's name, and `cache` a folder for the compilation."""
        with ExitStack() as stack:
            if isa:
                stack.callback(call, "nnport_set_isa", library().nnport_get_isa())
                call("nnport_set_isa", isa.encode())
            return self.execute(self.compile(stack, outputs, device, threads, cache), outputs, kernels)

    def compile(self, stack, outputs, device=None, threads=0, cache=None):
        """A finished compilation, which is freed with the stack."""
        compilation = _create_compilation(stack, _build(stack, self, outputs), len(self.operations), device)
        call("nnport_compilation_set_threads", compilation, threads)
        if cache:
            call("Compilation_setCaching", compilation, os.fsencode(cache), bytes(32))
        call("Compilation_finish", compilation)
        return compilation

    def execute(self, compilation, outputs, kernels=None):
        """Runs it on the values that the inputs have now."""
        with ExitStack() as stack:
            results = _execute(stack, compilation, [o for o in self.operands if o.role == "input"], outputs, kernels)
        executed.update(name for name, _, _ in self.operations)
        return results


executed = set()  # the operations of the runs that have succeeded


@functools.cache
def library():
    loaded = c.CDLL(str(LIBRARY))
    loaded.nnport_last_error.restype = loaded.nnport_operation_name.restype = loaded.nnport_get_isa.restype = c.c_char_p
    return loaded


def _function(name):
    return getattr(library(), name if name.startswith(("nnport_", "ANeuralNetworks")) else "ANeuralNetworks" + name)


def call(name, *arguments, allow=None):
    """Names may leave out "ANeuralNetworks". Plain integers are passed as C ints."""
    code = _function(name)(*arguments)
    if code and code != allow:
        raise Error(name, code)
    return code


def create(stack, name, *arguments):
    """Makes an object that is freed with the stack."""
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    stack.callback(_function(name.split("_")[0] + "_free"), handle)
    return handle


@functools.cache
def operation_codes():
    """Every row of the library's table: NNAPI's from 0, and those of nnport.ops from its prefix."""
    codes = {}
    for first in 0, 1 << 16:
        for code in itertools.count(first):
            if (name := library().nnport_operation_name(code).decode()) == "unknown" and code > 105:
                break
            codes[name] = code
    return codes


@functools.cache
def devices():
    count, found = c.c_uint32(), {}
    call("_getDeviceCount", c.byref(count))
    for index in range(count.value):
        device, name = c.c_void_p(), c.c_char_p()
        call("_getDevice", index, c.byref(device))
        call("Device_getName", device, c.byref(name))
        found[name.value.decode()] = device
    return found


@functools.cache
def usable_isas():
    """The instruction sets of nnport-cpu that this machine has."""
    before, usable = library().nnport_get_isa(), []
    for isa in ISAS:
        refused = call("nnport_set_isa", isa.encode(), allow=Result.BAD_DATA)
        if not refused and library().nnport_get_isa().decode() == isa:
            usable.append(isa)
    call("nnport_set_isa", before)
    return usable


class _OperandType(c.Structure):
    _fields_ = (
        ("type", c.c_int32),
        ("rank", c.c_uint32),
        ("dimensions", c.POINTER(c.c_uint32)),
        ("scale", c.c_float),
        ("zero_point", c.c_int32),
    )


class _ChannelScales(c.Structure):
    _fields_ = (("channel_dim", c.c_uint32), ("count", c.c_uint32), ("scales", c.POINTER(c.c_float)))


def _counted(values, element=c.c_uint32):
    return len(values), (element * len(values))(*values) if values else None


def _indices(operands):
    return _counted([operand.index for operand in operands])


def _buffer(array):
    return c.c_void_p(array.ctypes.data), c.c_size_t(array.nbytes)


def _type_of(kind, shape):
    scale = 0 if isinstance(kind.scale, tuple) else kind.scale
    return c.byref(_OperandType(kind.code, *_counted(shape or ()), scale, kind.zero_point))


def _add_operand(stack, handle, operand, extended):
    kind, index = operand.kind, operand.index
    call("Model_addOperand", handle, _type_of(kind, operand.shape))
    if extended and operand.shape == () and kind not in SCALARS:
        call("nnport_model_set_rank_zero", handle, index)
    if isinstance(kind.scale, tuple):
        scales = _ChannelScales(kind.channel_dim, *_counted(kind.scale, c.c_float))
        call("Model_setOperandSymmPerChannelQuantParams", handle, index, c.byref(scales))
    if operand.role == "constant":
        call("Model_setOperandValue", handle, index, *_buffer(operand.value))
    elif operand.role == "omitted":
        call("Model_setOperandValue", handle, index, None, c.c_size_t(0))
    elif operand.role == "model":
        call("Model_setOperandValueFromModel", handle, index, _build(stack, operand.value, operand.value.outputs))


def _build(stack, model, outputs):
    handle = create(stack, "Model_create")
    call("nnport_model_set_extended", handle, model.extended)
    for operand in model.operands:
        _add_operand(stack, handle, operand, model.extended)
    for name, reads, writes in model.operations:
        call("Model_addOperation", handle, operation_codes()[name], *_indices(reads), *_indices(writes))
    inputs = [operand for operand in model.operands if operand.role == "input"]
    call("Model_identifyInputsAndOutputs", handle, *_indices(inputs), *_indices(outputs))
    call("Model_relaxComputationFloat32toFloat16", handle, model.relaxed)
    call("Model_finish", handle)
    return handle


def _create_compilation(stack, model, operation_count, device):
    if device is None:
        return create(stack, "Compilation_create", model)
    count, chosen = _counted(
        [devices()[name] for name in ([device] if isinstance(device, str) else device)], c.c_void_p
    )
    taken = (c.c_bool * operation_count)()
    call("Model_getSupportedOperationsForDevices", model, chosen, count, taken)
    if not all(taken):
        raise Unsupported(f"{device} does not take operation {list(taken).index(False)}")
    return create(stack, "Compilation_createForDevices", model, chosen, count)


def _output_shape(execution, position):
    rank = c.c_uint32()
    call("Execution_getOutputOperandRank", execution, position, c.byref(rank), allow=Result.OUTPUT_INSUFFICIENT_SIZE)
    shape = (c.c_uint32 * rank.value)()
    if rank.value:
        call("Execution_getOutputOperandDimensions", execution, position, shape, allow=Result.OUTPUT_INSUFFICIENT_SIZE)
    return tuple(shape)


def _length(operand, shape):
    return int(np.prod(shape or ())) * np.dtype(operand.kind.dtype).itemsize


class _Step(c.Structure):
    _fields_ = (("counts", c.c_uint32 * 2), ("sources", c.c_void_p), ("device", c.c_char_p), ("kernel", c.c_char_p))


def _execute(stack, compilation, inputs, outputs, kernels):
    """Outputs of unknown size grow until they fit. A write past the end of one is an error."""
    profiler = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(_Step))(lambda _, step: kernels.append(step[0].kernel.decode()))
    lengths = [_length(output, output.shape) or 1 for output in outputs]
    for _ in range(len(outputs) + 1):
        execution = create(stack, "Execution_create", compilation)
        if kernels is not None:
            call("nnport_execution_set_profiler", execution, profiler, None)
        for position, operand in enumerate(inputs):
            shape = _type_of(operand.kind, operand.value.shape) if operand.shape != operand.value.shape else None
            call("Execution_setInput", execution, position, shape, *_buffer(operand.value))
        buffers = [np.full(length + GUARD_LENGTH, GUARD_BYTE, np.uint8) for length in lengths]
        for position, buffer in enumerate(buffers):
            call("Execution_setOutput", execution, position, None, *_buffer(buffer[:-GUARD_LENGTH]))
        too_small = call("Execution_compute", execution, allow=Result.OUTPUT_INSUFFICIENT_SIZE)
        assert all((buffer[-GUARD_LENGTH:] == GUARD_BYTE).all() for buffer in buffers), "wrote past an output"
        shapes = [_output_shape(execution, position) for position in range(len(outputs))]
        if not too_small:
            return [
                Tensor(output.kind, buffer[: _length(output, shape)].view(output.kind.dtype).reshape(shape))
                for output, shape, buffer in zip(outputs, shapes, buffers, strict=True)
            ]
        lengths = [max(n, _length(output, shape)) for n, output, shape in zip(lengths, outputs, shapes, strict=True)]
    raise AssertionError(f"outputs of {lengths} bytes are still too small for the reported shapes {shapes}")
