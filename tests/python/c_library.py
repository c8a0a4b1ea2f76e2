"""The libraries that the package uses, through ctypes, for tests of C functions that it does not offer."""

import ctypes
import functools

from nnport import NnportError, native


@functools.cache
def library():
    loaded = ctypes.CDLL(str(native.prefix() / "lib" / "libnnport-tflite.so"))
    loaded.nnport_last_error.restype = ctypes.c_char_p
    loaded.nnport_runner_input.restype = ctypes.POINTER(ctypes.c_char)
    return loaded


def check(code):
    if code:
        raise NnportError(library().nnport_last_error().decode(), code)
