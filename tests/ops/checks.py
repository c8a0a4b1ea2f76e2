"""What the tests of single operations share: seeded data, the comparison, and the record of what is tested."""

import functools
import os
import zlib

import nnapi
import numpy as np
import pytest
from nnapi import B8, F16, F32, I32, S8, U8, Error, Model, Result, Tensor

FLOATS = [F32, F16]
QUANTISED = [U8(0.04, 121), S8(0.03, -9)]
REALS = FLOATS + QUANTISED
INT_MIN, INT_MAX = -(2**31), 2**31 - 1

# For tests that pass over so much memory that they would take seconds under a sanitizer.
unsanitized = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="too slow under ASan")

covered = set()
rng = np.random.default_rng()


def covers(*names):
    """Runs a test once per operation, passed as `name`, and counts it as tested if it really was executed."""
    covered.update(names)

    def decorate(test):
        @pytest.mark.parametrize("name", names)
        @functools.wraps(test)
        def checked(*, name, **arguments):
            nnapi.executed.clear()
            test(name=name, **arguments)
            assert name in nnapi.executed

        return checked

    return decorate


def each(argument, values):
    return pytest.mark.parametrize(argument, values, ids=str)


def reseed(text):
    rng.bit_generator.state = np.random.PCG64(zlib.crc32(text.encode())).state


def random(kind, shape, low=-3, high=3):
    """Floats between the bounds, any quantised or boolean values, or integers up to 100 times the bounds."""
    if kind.is_float:
        return kind.stored(rng.uniform(low, high, shape))
    if kind.is_quantised:
        return kind.stored(rng.integers(np.iinfo(kind.dtype).min, np.iinfo(kind.dtype).max + 1, shape))
    return kind.stored(rng.integers(0, 2, shape) if kind == B8 else rng.integers(100 * low, 100 * high, shape))


def weights(kind, shape, channels, spread=1):
    """Weights and a bias for an input of this kind. Quantised weights spread less, so that few sums saturate."""
    if kind.is_float:
        return random(kind, shape, -spread, spread), random(kind, [channels])
    stored = kind(spread / 500, 130 if kind.name == "U8" else 2)
    return random(stored, shape), random(I32(np.float32(kind.scale) * np.float32(stored.scale)), [channels])


def philox(key, counter):
    """The four words that Philox4x32-10 gives for a key of two words and a counter of four."""
    words = [counter >> shift & 0xFFFFFFFF for shift in range(0, 128, 32)]
    for turn in range(10):
        k0, k1 = (key[0] + turn * 0x9E3779B9) % 2**32, (key[1] + turn * 0xBB67AE85) % 2**32
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * words[0], 2**32), divmod(0xCD9E8D57 * words[2], 2**32)
        words = [high1 ^ words[1] ^ k0, low1, high0 ^ words[3] ^ k1, low0]
    return words


def real_scalar(kind, value):
    """The scalar parameter that goes with a tensor of this kind."""
    return np.float16(value) if kind == F16 else np.float32(value)


def fitted(kind, reals):
    """`reals` as a tensor of this type, with a scale and zero point at which a few of them saturate."""
    if kind.is_quantised:
        low, high = np.percentile(reals, [2, 98])
        low, high = min(low, 0), max(high, 0.01)
        scale = (high - low) / 255
        kind = kind(scale, np.iinfo(kind.dtype).min + round(-low / scale))
    return kind.encode(reals)


def activate(values, code):
    return np.clip(values, *[(-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6)][code]) if code else values


def assert_close(actual, expected, exact=False):
    """The tolerances of Android's conformance tests, except that plain integers must be equal."""
    assert actual.data.shape == expected.data.shape
    if exact or not (expected.kind.is_float or expected.kind.is_quantised):
        np.testing.assert_array_equal(actual.data, expected.data)
        return
    absolute, relative = {F32: (1e-5, 5 * 2**-23), F16: (5 * 2**-10, 5 * 2**-10)}.get(expected.kind, (1, 0))
    np.testing.assert_allclose(actual.data.astype(float), expected.data.astype(float), relative, absolute)


def check(name, inputs, *expected, exact=False, extended=False):
    """Compares one operation with its expected outputs, on every device that takes it.

    It runs with constant parameters and declared output shapes, and again with both left to run time."""
    expected = [nnapi.as_tensor(tensor) for tensor in expected]
    first = next((i for i, value in enumerate(inputs) if isinstance(value, Tensor | np.ndarray)), 0)
    for late in False, True:
        model = Model(extended)
        operands = [
            model.input(value) if i == first or (late and not isinstance(value, nnapi.Kind | Model)) else value
            for i, value in enumerate(inputs)
        ]
        outputs = model.operation(name, operands, [(t.kind, None if late else t.data.shape) for t in expected])
        for device in nnapi.devices():
            try:
                for actual, wanted in zip(model.run(outputs, device), expected, strict=True):
                    assert_close(actual, wanted, exact)
            except (AssertionError, Error, nnapi.Unsupported) as error:
                if device == nnapi.REFERENCE or not isinstance(error, nnapi.Unsupported):
                    error.add_note(f"{name} on {device}, with {'run-time' if late else 'constant'} parameters")
                    raise


def check_refused(name, inputs, *kinds, reason, code=Result.OP_FAILED, extended=False):
    """Values that arrive at run time must fail the compute on every device, with a reason that names the operation."""
    model = Model(extended)
    outputs = model.operation(name, [v if isinstance(v, nnapi.Kind) else model.input(v) for v in inputs], kinds)
    for device in nnapi.devices():
        with pytest.raises((Error, nnapi.Unsupported)) as caught:
            model.run(outputs, device)
        if device == nnapi.REFERENCE or caught.type is Error:
            caught.match(f"{name}.*{reason}")
            assert (caught.value.function, caught.value.code) == ("Execution_compute", code)
