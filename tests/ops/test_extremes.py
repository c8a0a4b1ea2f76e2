"""Legal models at the edges of what nnport-cpu's arithmetic and memory can hold, against the reference."""

import numpy as np
import pytest
from checks import assert_close, each, random, unsanitized, weights
from nnapi import CPU, F32, REFERENCE, U8, Model, Tensor

MOST = 2**31 - 1
KINDS = [F32, U8(0.04, 121)]


def agree(name, x, *parameters, extended=False):
    model = Model(extended)
    y = model.add(name, model.input(x), *parameters)
    (expected,), (actual,) = (model.run([y], device) for device in (REFERENCE, CPU))
    assert_close(actual, expected)


# Padding before and after, stride, dilation; for a filter of three taps.
SPARSE = [
    (1000, 1000, 1, 1000),
    (2**30, 2**30, 1, 2**30),
    (MOST, 5, 1, 2**30 + 1),
    (MOST, MOST, 1, MOST),
    (MOST, MOST, 2**30, 2**30),
    (MOST - 1, MOST, MOST, 1),
    (2**16, 2**16, 2**16, 1),
    (0, 0, MOST, 1),
]


@each("kind", KINDS)
@each("geometry", SPARSE)
@each("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_a_window_may_be_far_larger_than_its_image(name, geometry, kind):
    before, after, stride, dilation = geometry
    filters, multiplier = ((5, 3, 3, 5), []) if name == "CONV_2D" else ((1, 3, 3, 5), [1])
    window = [before, after, before, after, stride, stride, *multiplier, 0, False, dilation, dilation]
    agree(name, random(kind, (2, 6, 7, 5)), *weights(kind, filters, 5), *window, extended=True)


@each("kind", KINDS)
@each(
    "geometry",
    [
        (2**16, 0, 2**16),
        (MOST - 9, 0, MOST),
        (0, MOST, MOST),
        (MOST - 9, 9 - MOST, 2),
        (40, 2, 43),
        (0, -50, 1),
    ],
)
@each("size", [1, 2])
def test_a_transposed_convolution_may_keep_little_of_what_it_spreads(size, geometry, kind):
    before, after, stride = geometry
    after -= stride * (size == 1)
    window = [before, after, before, after, stride, stride, 0, False]
    agree("TRANSPOSE_CONV_2D", random(kind, (2, size, size, 3)), *weights(kind, (4, 3, 3, 3), 4), *window)


@each("kind", KINDS)
@each("geometry", [(0, MOST - 1, 1), (MOST - 1, 0, 1), (MOST - 1, MOST - 1, 2**30 + 1)])
@each("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_a_pool_may_be_far_larger_than_its_image(name, geometry, kind):
    before, after, stride = geometry
    agree(name, random(kind, (2, 6, 7, 5)), before, after, before, after, stride, stride, MOST, MOST, 0, False)


@unsanitized
@each("name", ["MAX_POOL_2D", "DEPTHWISE_CONV_2D"])
def test_a_row_may_have_more_than_two_billion_pixels(name):
    kind, stride = KINDS[1], 2**28
    row = np.zeros((1, 1, 8 * stride + 3, 1), np.uint8)  # pages that nothing touches take no memory
    row[0, 0, 1::stride, 0] = range(100, 190, 10)
    window = [0, 0, 0, 0, stride, 1]
    parameters = [*window, 3, 1] if name == "MAX_POOL_2D" else [*weights(kind, (1, 1, 3, 1), 1), *window, 1]
    agree(name, Tensor(kind, row), *parameters, 0)


def test_a_pool_whose_area_is_one_modulo_32_bits_is_no_single_pixel():
    width, height = 641, 6700417
    model = Model()
    x = model.add("MAX_POOL_2D", model.input(random(F32, (1, 8, 8, 3))), 0, 0, 0, 0, 1, 1, 2, 2, 0, False)
    y = model.add("AVERAGE_POOL_2D", x, 0, width - 1, 0, height - 1, 2, 2, width, height, 0, False)
    assert_close(model.run([y], CPU)[0], model.run([y], REFERENCE)[0])


@each("kind", [F32, U8(1 / 255)])
@each("name", ["MEAN", "AVERAGE_POOL_2D"])
def test_the_mean_of_a_large_photograph_is_accurate(name, kind):
    side = 3001
    x = kind.stored(np.broadcast_to(kind.encode([0.3, 0.97]).data, (1, side, side, 2)))
    model = Model()
    parameters = ([1, 2], 1) if name == "MEAN" else (0, 0, 0, 0, 1, 1, side, side, 0, False)
    (y,) = model.run([model.add(name, model.input(x), *parameters)], CPU)
    np.testing.assert_allclose(y.data, x.data[:, :1, :1], 1e-4)


def test_an_average_over_large_windows_is_accurate():
    x = F32.stored(random(F32, (1, 1500, 1700, 2), 0.3, 0.3001).data * np.linspace(1, 1.01, 1700)[:, None])
    agree("AVERAGE_POOL_2D", x, 3, 0, 0, 200, 800, 700, 900, 1000, 0, False)


@pytest.mark.parametrize(("size", "out"), [((1, 300_000), (300_000, 1)), ((300_000, 1), (1, 300_000))])
def test_a_resize_may_turn_a_row_into_a_column(size, out):
    agree("RESIZE_NEAREST_NEIGHBOR", random(F32, (1, *size, 1)), *out[::-1], False)


def test_many_layers_may_take_their_weights_from_one_folded_constant():
    count, model = 50, Model()
    x, bias = model.input(random(F32, (2, 4))), random(F32, [3])
    whole = model.add("DEQUANTIZE", random(U8(0.01, 128), (3 * count, 4)), kind=F32)
    parts = model.operation("SPLIT", [whole, 0, count], [F32] * count)
    y = model.add("CONCATENATION", *(model.add("FULLY_CONNECTED", x, model.add("NEG", w), bias, 0) for w in parts), 0)
    assert_close(model.run([y], CPU)[0], model.run([y], REFERENCE)[0])
