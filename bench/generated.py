"""The files of lifetimes.py, made with the tests' writer."""

from typing import Any

import numpy as np

from tests.tflite.writer import Blocks, File, byte, const, packed, tensor

NARROW_FORMS = "float16", "int8", "4 bits by channel", "4 bits in blocks"
NO_ACTIVATION, SAME, RELU = byte(0), byte(0), byte(1)
_rng = np.random.default_rng(0)


def _floats(*shape: int) -> Any:
    return (_rng.random(shape, np.float32) - 0.5) / np.float32(shape[-1] ** 0.5)


def _rows(width: int) -> Any:
    return tensor(np.zeros((1, width), np.float32), open_dims=(0,))


def _finish(file: Any, output: Any) -> bytes:
    file.main.outputs = [output]
    return bytes(file.write(data_after=True))


def dense(layers: int, width: int) -> bytes:
    file = File()
    x = file.main.input(_rows(width))
    for _ in range(layers):
        inputs = [x, const(_floats(width, width)), const(_floats(width) + 1)]
        x = file.main.add("FULLY_CONNECTED", inputs, _rows(width), [RELU])
    return _finish(file, x)


def chain(length: int, width: int) -> bytes:
    file = File()
    x = file.main.input(_rows(width))
    for _ in range(length // 3):
        x = file.main.add("FULLY_CONNECTED", [x, const(_floats(width, width)), None], _rows(width), [NO_ACTIVATION])
        x = file.main.add("ADD", [x, const(_floats(width))], _rows(width), [NO_ACTIVATION])
        x = file.main.add("TANH", [x], _rows(width))
    return _finish(file, x)


def crop_and_convolve(side: int, depth: int) -> bytes:
    file = File()
    cropped = tensor(np.zeros((1, 1, 1, depth), np.float32), open_dims=(1, 2))
    picture = file.main.input(np.zeros((1, side, side, depth), np.float32))
    x = file.main.add("SLICE", [picture, [0] * 4, file.main.input(np.ones(4, np.int32))], cropped)
    inputs = [x, const(_floats(depth, 3, 3, depth)), const(_floats(depth))]
    return _finish(file, file.main.add("CONV_2D", inputs, cropped, [SAME, 1, 1, RELU, 1, 1]))


def cache(rows: int, width: int) -> bytes:
    """It writes one row of a variable, and returns the first."""
    file = File()
    main, whole, row = file.main, np.zeros((rows, width), np.float32), np.zeros((1, width), np.float32)
    handle = main.add("VAR_HANDLE", [], tensor(np.int32(0), type="RESOURCE"), ["", "cache"])
    given = [main.add("READ_VARIABLE", [handle], whole), main.input(row), main.input(np.zeros(2, np.int32))]
    written = main.add("DYNAMIC_UPDATE_SLICE", given, whole)
    main.add("ASSIGN_VARIABLE", [handle, written], [])
    return _finish(file, main.add("SLICE", [written, [0, 0], [1, width]], row))


def narrow(file: Any, form: str, rows: int, width: int) -> Any:
    if form == "float16":
        halves = _floats(rows, width).astype(np.float16)
        return file.main.add("DEQUANTIZE", [const(halves)], halves.astype(np.float32))
    numbers = _rng.integers(-7, 8, (rows, width), np.int8)
    if form == "4 bits in blocks":
        scales = const(np.full((rows, width // 32), 0.01, np.float16))
        return packed(tensor(numbers, blocks=Blocks(scales, size=32)), 4)
    weights = const(numbers, scale=np.full(rows, 0.01))
    return weights if form == "int8" else packed(weights, 4)


def narrow_dense(form: str, layers: int = 12, width: int = 2048) -> bytes:
    file = File()
    x = file.main.input(_rows(width))
    for _ in range(layers):
        x = file.main.add("FULLY_CONNECTED", [x, narrow(file, form, width, width), None], _rows(width), [RELU])
    return _finish(file, x)


def narrow_table(form: str, rows: int = 65536, width: int = 768) -> bytes:
    file = File()
    indices, table = file.main.input(np.zeros(1, np.int32), open_dims=(0,)), narrow(file, form, rows, width)
    return _finish(file, file.main.add("EMBEDDING_LOOKUP", [indices, table], _rows(width)))
