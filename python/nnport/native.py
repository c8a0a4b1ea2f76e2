"""The C libraries through ctypes, which releases the GIL for each call, and what belongs to the process as a whole."""

import ctypes as c
import functools
import os
from pathlib import Path
from typing import Any

from nnport.job import Job

MAX_RANK = 16
UNKNOWN = 0xFFFFFFFF
BAD_STATE, MISSED_DEADLINE_TRANSIENT = 6, 10
BUILT_IN_DEVICES = "nnport-cpu", "nnapi-reference"


class Options(c.Structure):
    _fields_ = (("size", c.c_uint32), ("threads", c.c_uint32), ("device", c.c_char_p), ("signature", c.c_char_p))


class Shape(c.Structure):
    _fields_ = (("rank", c.c_uint32), ("dim", c.c_uint32 * MAX_RANK))


class RunnerTensor(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("dtype", c.c_int),
        ("shape", Shape),
        ("dynamic_dims", c.c_uint32),
        ("scale", c.c_float),
        ("zero_point", c.c_int32),
        ("data", c.c_void_p),
        ("length", c.c_size_t),
    )


class StepProfile(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("source_count", c.c_uint32),
        ("sources", c.POINTER(c.c_uint32)),
        ("device", c.c_char_p),
        ("kernel", c.c_char_p),
        ("nanoseconds", c.c_uint64),
        ("multiplies", c.c_uint64),
        ("quantised", c.c_bool),
    )


Profiler = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(StepProfile))

# The result type of each function, then its argument types.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "ANeuralNetworks_getDeviceCount": (c.c_int, c.POINTER(c.c_uint32)),
    "ANeuralNetworks_getDevice": (c.c_int, c.c_uint32, c.POINTER(c.c_void_p)),
    "ANeuralNetworksDevice_getName": (c.c_int, c.c_void_p, c.POINTER(c.c_char_p)),
    "nnport_version": (c.c_char_p,),
    "nnport_last_error": (c.c_char_p,),
    "nnport_set_threads": (c.c_int, c.c_uint32),
    "nnport_set_isa": (c.c_int, c.c_char_p),
    "nnport_get_isa": (c.c_char_p,),
    "nnport_measure_peak": (c.c_int, c.POINTER(c.c_double), c.POINTER(c.c_double)),
    "nnport_dtype_name": (c.c_char_p, c.c_int),
    "nnport_runner_open": (c.c_int, c.c_char_p, c.POINTER(Options), c.POINTER(c.c_void_p)),
    "nnport_runner_open_bytes": (c.c_int, c.c_char_p, c.c_size_t, c.POINTER(Options), c.POINTER(c.c_void_p)),
    "nnport_runner_close": (None, c.c_void_p),
    "nnport_runner_input_count": (c.c_uint32, c.c_void_p),
    "nnport_runner_output_count": (c.c_uint32, c.c_void_p),
    "nnport_runner_input": (c.POINTER(RunnerTensor), c.c_void_p, c.c_uint32),
    "nnport_runner_output": (c.POINTER(RunnerTensor), c.c_void_p, c.c_uint32),
    "nnport_runner_signature_count": (c.c_uint32, c.c_void_p),
    "nnport_runner_signature_name": (c.c_char_p, c.c_void_p, c.c_uint32),
    "nnport_runner_resize": (c.c_int, c.c_void_p, c.c_uint32, c.POINTER(Shape)),
    "nnport_runner_run": (c.c_int, c.c_void_p),
    "nnport_runner_run_from": (c.c_int, c.c_void_p, c.POINTER(c.c_void_p)),
    "nnport_runner_reset": (c.c_int, c.c_void_p),
    "nnport_runner_set_profiler": (c.c_int, c.c_void_p, c.c_void_p, c.c_void_p),
    "nnport_signature_session": (c.c_void_p, c.c_void_p),
    "nnport_session_module": (c.c_void_p, c.c_void_p),
    "nnport_session_set_seed": (c.c_int, c.c_void_p, c.c_uint64),
    "nnport_signature_set_time_limit": (c.c_int, c.c_void_p, c.c_uint64),
    "nnport_runner_compilation": (c.c_void_p, c.c_void_p),
    "nnport_compilation_get_placement": (c.c_int, c.c_void_p, c.c_uint32, *[c.POINTER(c.c_char_p)] * 2),
    "nnport_signature_interrupt": (None, c.c_void_p),
    "nnport_hold_data": (c.c_void_p, c.POINTER(RunnerTensor)),
    "nnport_release_data": (None, c.c_void_p),
    "nnport_module_file_size": (c.c_size_t, c.c_void_p),
    "nnport_module_copy_file": (c.c_int, c.c_void_p, c.c_void_p),
}


def prefix() -> Path:
    """The folder that holds lib/ and bin/: the installed package itself, or in a checkout NNPORT_BUILD or build/."""
    package = Path(__file__).resolve().parent
    if (package / "lib").is_dir():
        return package
    return package.parents[1] / os.environ.get("NNPORT_BUILD", "build")


@functools.cache
def library() -> c.CDLL:
    """Loads libnnport-tflite.so. The functions of libneuralnetworks.so resolve through it."""
    loaded = c.CDLL(str(prefix() / "lib" / "libnnport-tflite.so"))
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


class NnportError(Exception):
    """A call that the library refused. The message says why, and `code` is the ANEURALNETWORKS_ result code."""

    def __init__(self, reason: str, code: int = 0) -> None:
        super().__init__(reason)
        self.code = code


def text(string: bytes | None) -> str:
    return (string or b"").decode(errors="replace")


def check(code: int) -> None:
    if code:
        raise NnportError(text(library().nnport_last_error()), code)


def unsigned(what: str, value: int, bits: int = 32) -> int:
    """Refuses what ctypes would wrap around."""
    if not 0 <= value < 2**bits:
        raise ValueError(f"{what}: expected a number from 0 to 2^{bits} - 1, found {value}")
    return value


def c_string(what: str, value: str | os.PathLike[str] | None) -> bytes | None:
    """Refuses what C would cut short."""
    encoded = None if value is None else os.fsencode(value)
    if encoded and 0 in encoded:
        raise ValueError(f"{what}: expected no null character, found {value!r}")
    return encoded


def preload(*, threads: int | None = None) -> None:
    """Makes this copy the libneuralnetworks.so that a framework in this process gets when it opens one by name.

    `threads` overrides NNPORT_THREADS.
    """
    loaded = library()
    if threads is not None:
        check(loaded.nnport_set_threads(unsigned("threads", threads)))


def version() -> str:
    return text(library().nnport_version())


@functools.cache
def _load_plug_ins() -> None:
    """The first question about devices does so, and a plug-in may never answer."""
    Job(lambda: check(library().ANeuralNetworks_getDeviceCount(c.c_uint32()))).result()


def device_count() -> int:
    _load_plug_ins()
    count = c.c_uint32()
    check(library().ANeuralNetworks_getDeviceCount(count))
    return count.value


def devices() -> list[str]:
    """The names of the built-in devices, and of the plug-ins loaded so far."""
    api, device, name = library(), c.c_void_p(), c.c_char_p()
    names = []
    for index in range(device_count()):
        check(api.ANeuralNetworks_getDevice(index, device) or api.ANeuralNetworksDevice_getName(device, name))
        names.append(text(name.value))
    return names


def isa() -> str:
    """The instruction set that nnport-cpu would use now."""
    return text(library().nnport_get_isa())


def set_isa(cap: str | None) -> None:
    """Caps the instruction set of models opened later; None lifts the cap."""
    check(library().nnport_set_isa(c_string("cap", cap)))


def measure_peak() -> tuple[float, float]:
    """The multiply-adds per second of one core, in float32 and in int8."""
    float32, int8 = c.c_double(), c.c_double()
    check(library().nnport_measure_peak(float32, int8))
    return float32.value, int8.value
