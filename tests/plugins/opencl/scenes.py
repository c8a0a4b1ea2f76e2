"""scenes.py [PATTERN [CACHE]]: runs small graphs on nnport-opencl, and prints the kernels that they reach.

Each must agree with the reference, and become exactly the kernels that it names. Sizes are odd, so that every kernel
meets a ragged edge."""

import fnmatch
import sys

import nnapi
import numpy as np
from checks import random, reseed
from nnapi import B8, F16, F32, I32, PC8, REFERENCE, S8, U8, Model

DEVICE = "nnport-opencl"
UNSIGNED, SIGNED = U8(0.02, 121), S8(0.02, -9)
EVERY_TYPE = F32, F16, UNSIGNED, SIGNED
SCENES = {}


def scene(kernels, *kinds):
    """A scene adds operations to a model, and returns the operands to compare."""

    def register(build):
        SCENES.update({f"{build.__name__}/{kind}": (build, kind, kernels.split()) for kind in kinds})

    return register


def weights(x, shape, channel_dim=0):
    """With a bias. Sums stay about as large as x. Signed images get a scale for each channel."""
    count = shape[channel_dim]
    size = (count / np.prod(shape)) ** 0.5
    if x.kind.is_float:
        return random(x.kind, shape, -size, size), random(x.kind, [count], -1, 1)
    per_channel = x.kind.code == S8.code and len(shape) == 4
    kind = (
        PC8(np.linspace(0.5, 1, count) * size / 128, 0, channel_dim)
        if per_channel
        else x.kind(size / 128, x.kind.zero_point)
    )
    return random(kind, shape), random(I32(0 if per_channel else np.float32(x.kind.scale) * kind.scale), [count])


def convolve(m, x, shape, pads=(0, 0, 0, 0), stride=1, nchw=False):
    return m.add("CONV_2D", x, *weights(x, shape), *pads, stride, stride, 0, nchw)


@scene("tiles", *EVERY_TYPE)
def padded_residual(m, kind):
    x = m.input(random(kind, (2, 7, 5, 6)))
    y = convolve(m, m.add("PAD", x, [[0, 0], [1, 0], [0, 2], [0, 0]]), (6, 3, 3, 6), (0, 0, 0, 1))
    return [m.add("ADD", x, y, 1)]


@scene("tiles arithmetic", F32)
def result_that_is_also_an_output(m, kind):
    y = convolve(m, m.input(random(kind, (1, 5, 5, 3))), (5, 1, 1, 3))
    return [y, m.add("RELU", y)]


@scene("tiles arithmetic", F32)
def addend_that_broadcasts(m, kind):
    return [m.add("ADD", convolve(m, m.input(random(kind, (1, 5, 5, 3))), (5, 1, 1, 3)), random(kind, [5]), 0)]


@scene("copy copy tiles", F32)
def padded_channels(m, kind):
    x = m.add("PAD", m.input(random(kind, (1, 3, 3, 3))), [[0, 0], [1, 1], [0, 0], [1, 0]])
    return [convolve(m, x, (2, 1, 1, 4))]


@scene("wide_tiles", F32, SIGNED)
def wide(m, kind):
    return [m.add("HARD_SWISH", convolve(m, m.input(random(kind, (1, 11, 11, 5))), (118, 2, 2, 5), (1, 0, 0, 1)))]


@scene("dots", F32, UNSIGNED)
def long_rows(m, kind):
    x = m.input(random(kind, (2, 301)))
    y = m.add("RESHAPE", m.add("FULLY_CONNECTED", x, *weights(x, (3, 301)), 0), [6])
    return [m.add("RELU1", y)]


@scene("tiles", F32)
def hybrid(m, kind):
    w = random(PC8([0.01, 0.002, 0.004]), (3, 9))
    return [m.add("FULLY_CONNECTED", m.input(random(kind, (5, 9))), w, random(kind, [3]), 0)]


@scene("tiles", F32, SIGNED)
def constant_factor_is_transposed_once(m, kind):
    x, w = m.input(random(kind, (2, 3, 5, 7))), random(kind, (2, 1, 7, 6))
    return [m.add("BATCH_MATMUL", x, w, False, False, kind=kind(0.1) if kind.is_quantised else kind)]


@scene("tiles tiles", F32)
def grouped_and_transposed(m, kind):
    x = m.input(random(kind, (1, 4, 3, 10)))
    y = m.add("GROUPED_CONV_2D", x, *weights(x, (6, 2, 2, 5)), 1, 0, 0, 1, 1, 1, 2, 0, False)
    return [m.add("TRANSPOSE_CONV_2D", y, *weights(y, (3, 3, 2, 6)), 0, 1, 1, 0, 2, 3, 0, False)]


@scene("copy depthwise", *EVERY_TYPE)
def depth_multiplier(m, kind):
    x = m.input(random(kind, (2, 6, 9, 3)))
    y = m.add("DEPTHWISE_CONV_2D", x, *weights(x, (1, 3, 2, 6), 3), 1, 2, 1, 1, 2, 1, 2, 0, False, 2, 1)
    return [m.add("RELU6", y)]


@scene("copy tiles pool resize copy", F32, UNSIGNED)
def channels_first(m, kind):
    y = convolve(m, m.input(random(kind, (1, 3, 9, 7))), (5, 3, 3, 3), (1, 1, 1, 1), 2, nchw=True)
    y = m.add("MAX_POOL_2D", y, 1, 0, 0, 1, 1, 1, 2, 2, 0, True)
    return [m.add("RESIZE_BILINEAR", y, 7, 6, True, False, True)]


@scene("reduce function", SIGNED)
def float_between_quantised(m, kind):
    x = m.add("DEQUANTIZE", m.input(random(kind, (2, 9, 9, 11))), kind=F32)
    mean = m.add("QUANTIZE", m.add("MEAN", x, [1, 2], 0), kind=kind)
    return [mean, m.add("QUANTIZE", m.add("SIN", x), kind=kind)]


@scene("copy reduce normalise find_largest local_response", F32, F16)
def lanes(m, kind):
    x = m.input(random(kind, (3, 19, 2, 37)))
    local = x, 2, *(kind.dtype(value) for value in (1, 0.1, 0.75)), 1
    return [
        m.add("REDUCE_MAX", x, [1, 3], False),
        m.add("SOFTMAX", x, kind.dtype(1), 3),
        m.add("ARGMIN", x, 1, kind=I32),
        m.add("LOCAL_RESPONSE_NORMALIZATION", *local),
    ]


@scene("integers integers choose gather", F32, UNSIGNED)
def wrapped_lookup(m, kind):
    ids = m.input([[-1, 4, 0], [2, -5, 3]])
    ids = m.add("SELECT", m.add("LESS", ids, [0], kind=B8), m.add("ADD", ids, [5], 0), ids, kind=I32)
    return [m.add("GATHER", random(kind, (2, 5, 7)), 1, ids, kind=kind)]


@scene("arithmetic arithmetic", F32, F16)
def extremes_of_nan(m, kind):
    a, b = random(kind, (3, 7)), random(kind, (3, 7))
    a.data[0, :5] = b.data[:2, 3:] = np.nan
    a, b = m.input(a), m.input(b)
    return [m.add("MAXIMUM", a, b), m.add("MINIMUM", a, b)]


@scene("pool pool", UNSIGNED, SIGNED)
def exact_means(m, kind):
    """A quarter of the means of four, and a sixth of those of six, end in a half."""
    x = m.input(random(kind, (2, 9, 9, 7)))
    return [m.add("AVERAGE_POOL_2D", x, 1, 0, 0, 1, 1, 1, width, 2, 0) for width in (2, 3)]


def check(name, cache):
    build, kind, expected_kernels = SCENES[name]
    reseed(name)
    model, kernels = Model(extended=True), []
    outputs = build(model, kind)
    expected = model.run(outputs, REFERENCE)
    for operand, tensor in zip(outputs, expected, strict=True):
        operand.shape = tensor.data.shape
    for actual, wanted in zip(model.run(outputs, DEVICE, kernels=kernels, cache=cache), expected, strict=True):
        limit = {F32: 1e-5, F16: 1e-2}.get(wanted.kind, int(wanted.kind.is_quantised and "exact" not in name))
        assert len(np.unique(wanted.data)) > 2, f"{name} tests too little"
        np.testing.assert_allclose(actual.data.astype(float), wanted.data.astype(float), 0, limit, err_msg=name)
    assert sorted(kernels) == sorted(expected_kernels), f"{name} became {kernels}"
    return kernels


def main(pattern="*", cache=None):
    assert DEVICE in nnapi.devices()
    print(*{kernel for name in fnmatch.filter(SCENES, pattern) for kernel in check(name, cache)})


if __name__ == "__main__":
    main(*sys.argv[1:])
