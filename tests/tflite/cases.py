"""Small models with the answers that NumPy gives. tests/full holds LiteRT to the same answers."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.tflite.writer import File, Tensor, byte, tensor

rng = np.random.default_rng(0)
NONE, RELU, RELU1, RELU6, TANH = map(byte, range(5))
SAME, VALID = map(byte, range(2))


@dataclass
class Case:
    file: File
    runs: list  # the inputs and expected outputs of successive runs
    tolerance: float = 2e-5  # of floats, relative to the largest
    steps: int = 1  # of 8-bit values; 16-bit ones may be eight times as many off
    unlike_litert: str = ""  # why LiteRT cannot confirm it

    def check(self, run):
        for inputs, expected in self.runs:
            outputs = run(*[tensor(value).array for value in inputs])
            for found, wanted in zip(outputs, map(tensor, expected), strict=True):
                assert (found.dtype, found.shape) == (wanted.array.dtype, wanted.array.shape)
                room = self.tolerance * max(np.abs(wanted.array).max(initial=0), 1) if found.dtype.kind == "f" else 0
                steps = 0 if wanted.scale is None else self.steps * (1 if found.itemsize == 1 else 8)
                if room + steps:
                    np.testing.assert_allclose(found, wanted.array, 0, room + steps)
                else:
                    np.testing.assert_array_equal(found, wanted.array)


_cases = {}


def add(name, file, runs, **settings):
    _cases[f"{name}-{sum(key.startswith(name + '-') for key in _cases)}"] = Case(file, runs, **settings)


def case(name, inputs, outputs, options=None, **settings):
    """One operator. Arrays are the model's inputs; lists and numbers are constants."""
    file, outputs = File(), [tensor(y) for y in (outputs if isinstance(outputs, list) else [outputs])]
    inputs = [None if value is None else tensor(value) for value in inputs]
    file.main.inputs = [t for t in inputs if t and not t.constant and not t.variable]
    file.main.outputs = file.main.add(name, inputs, outputs, options)
    add(name, file, [(file.main.inputs, outputs)], **settings)


def all_cases():
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(f"tests.tflite.{path.stem}")
    return _cases


def f32(values):
    return np.asarray(values, np.float32)


def i32(values):
    return np.asarray(values, np.int32)


def floats(*shape, low=-2, high=2):
    return f32(rng.uniform(low, high, shape))


def ints(*shape, low=-9, high=10, dtype=np.int32):
    return np.asarray(rng.integers(low, high, shape), dtype)


def bools(*shape):
    return np.asarray(rng.random(shape) < 0.5)


def quantised(reals, dtype=np.int8, scale=None, zero_point=None):
    """By default the range fits the values. 16-bit tensors are symmetric."""
    info, reals = np.iinfo(dtype), np.asarray(reals, float)
    low, high = min(reals.min(), 0), max(reals.max(), 0)
    if scale is None and info.bits > 8:
        scale = max(high, -low) / info.max
    if scale is None:
        scale = (high - low) / 255
        zero_point = info.min + round(-low / scale)
    scale, zero_point = float(np.float32(scale)), zero_point or 0
    return Tensor(np.asarray((np.rint(reals / scale) + zero_point).clip(info.min, info.max), dtype), scale, zero_point)


def weights(reals, axis=None, largest=127):
    """Symmetric int8 constants, with a scale for each channel along `axis`."""
    others = None if axis is None else tuple(i for i in range(reals.ndim) if i != axis)
    scale = np.abs(reals).max(others, keepdims=True) / largest
    stored = np.rint(reals / scale).astype(np.int8)
    return Tensor(stored, scale.item() if axis is None else scale.ravel(), axis=axis or 0, constant=True)


def like(t, stored):
    return tensor(t, array=np.asarray(stored, t.array.dtype), constant=False)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)
