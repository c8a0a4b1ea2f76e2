"""Convolutions and matrix products."""

import numpy as np
import pytest
from checks import FLOATS, QUANTISED, REALS, activate, check, check_refused, covers, each, fitted, random
from nnapi import F32, I32, PC8, S8, U8
from windows import SAME, VALID, convolve, in_layout, same_pads, transpose_convolve

convolution_forms = each("form", [*map(str, REALS), *(f"{kind} per-channel" for kind in QUANTISED)])


def operands(form, x_shape, w_shape, channel_dim=0):
    """x, w, the bias, and the bias's real values."""
    kind = next(kind for kind in REALS if kind.name == form.split()[0])
    channels = w_shape[channel_dim]
    if kind.is_float:
        bias = random(kind, channels)
        return random(kind, x_shape, -1, 1), random(kind, w_shape, -1, 1), bias, bias.real
    scales = np.linspace(0.002, 0.006, channels) if "per-channel" in form else 0.004
    w_kind = PC8(scales, channel_dim=channel_dim) if np.ndim(scales) else kind(scales, kind.zero_point + 7)
    bias = random(I32(0 if np.ndim(scales) else kind.scale * w_kind.scale), channels, -50, 50)
    return random(kind, x_shape), random(w_kind, w_shape), bias, bias.data * kind.scale * np.array(w_kind.scale)


def result(x, sums, activation):
    return fitted(x.kind, sums).kind.encode(activate(sums, activation))


@covers("CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D")
@convolution_forms
@each("nchw", [False, True])
def test_convolution(name, form, nchw):
    groups, count = {"CONV_2D": (1, []), "DEPTHWISE_CONV_2D": (6, [2]), "GROUPED_CONV_2D": (3, [3])}[name]
    depthwise = name == "DEPTHWISE_CONV_2D"
    x, w, bias, offset = operands(
        form, (2, 9, 8, 6), (1, 3, 2, 12) if depthwise else (12, 3, 2, 6 // groups), 3 * depthwise
    )
    filters = w.real.transpose(3, 1, 2, 0) if depthwise else w.real
    dilations = [] if name == "GROUPED_CONV_2D" else [3, 2]

    def case(padding, pads, strides, activation, dilation):
        sums = convolve(x.real, filters, pads, strides, dilation or [1, 1], groups) + offset
        inputs = [in_layout(x, nchw), w, bias, *padding, *strides, *count, activation, nchw, *dilation]
        check(name, inputs, in_layout(result(x, sums, activation), nchw))

    case([1, 0, 2, 1], [1, 0, 2, 1], [1, 2], 0, [])
    case([0, 1, 1, 2], [0, 1, 1, 2], [2, 1], 1, dilations)
    case([VALID], [0, 0, 0, 0], [3, 1], 2, [])
    case([SAME], same_pads([8, 9], [2, 3], [3, 2], dilations or [1, 1]), [3, 2], 3, dilations)


@covers("TRANSPOSE_CONV_2D")
@convolution_forms
@each("nchw", [False, True])
def test_transposed_convolution(name, form, nchw):
    x, w, bias, offset = operands(form, (2, 4, 5, 3), (7, 3, 2, 3))

    def case(padding, pads, strides, activation):
        sums = transpose_convolve(x.real, w.real, pads, strides) + offset
        inputs = [in_layout(x, nchw), w, bias, *padding, *strides, activation, nchw]
        check(name, inputs, in_layout(result(x, sums, activation), nchw))

    def shape(height, width):
        return [2, 7, height, width] if nchw else [2, height, width, 7]

    case([1, 0, 2, 1], [1, 0, 2, 1], [1, 2], 0)
    case([3, -2, 0, -1], [3, -2, 0, -1], [3, 1], 1)
    case([shape(9, 6), VALID], [0, 0, 0, 0], [1, 2], 2)
    case([shape(8, 15), SAME], [0, -1, 0, 1], [3, 2], 3)


@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (4, 2), (3, 3), (6, 3), (5, 2), (2, 3), (8, 4)])
def test_a_transposed_convolution_computes_all_that_any_crop_keeps(kernel, stride):
    x, w, bias, offset = operands(F32.name, (2, 3, 4, 3), (33, kernel, kernel, 3))
    for before in range(kernel + 2):
        for after in 0, 1, 2 * stride + kernel - before - 1:
            pads = [after, before, before, after]
            sums = transpose_convolve(x.real, w.real, pads, [stride, stride]) + offset
            check("TRANSPOSE_CONV_2D", [x, w, bias, *pads, stride, stride, 0, False], result(x, sums, 0))


@covers("FULLY_CONNECTED")
@each("kind", REALS)
def test_fully_connected(name, kind):
    for activation, shape in enumerate([(1, 12), (5, 12), (2, 3, 4), (3, 2, 2, 9)]):
        x, w, bias, offset = operands(kind.name, shape, (21, 12))
        check(name, [x, w, bias, activation], result(x, x.real.reshape(-1, 12) @ w.real.T + offset, activation))


def test_a_multiplier_above_one_saturates():
    x, w, bias = U8(2, 1).stored([[2, 255]]), U8(4, 3).stored([[4, 3], [3, 255], [3, 0]]), I32(8).stored([1, 0, 0])
    check("FULLY_CONNECTED", [x, w, bias, 0], U8(0.5, 10).stored([[42, 255, 0]]), exact=True)


@covers("BATCH_MATMUL")
@each("kind", [*FLOATS, I32, S8(0.03, -9)])
@each("swaps", [(False, False), (False, True), (True, False), (True, True)])
def test_batch_matmul(name, kind, swaps):
    for shapes in ((3, 5), (5, 7)), ((2, 3, 4, 5), (2, 3, 5, 6)), ((2, 3, 4, 5), (2, 1, 5, 1)):
        a, b = (random(kind, shape, -1, 1) for shape in shapes)
        given = [kind.stored(t.data.swapaxes(-1, -2)) if swap else t for t, swap in zip((a, b), swaps, strict=True)]
        check(name, [*given, *swaps], fitted(kind, a.real @ b.real))


def test_integer_products_wrap():
    a = I32.stored([[2**31 - 1, -(2**31), 2**30 + 1]] * 2)
    check("BATCH_MATMUL", [a, a, False, True], (a.data.astype(np.int64) @ a.data.T).astype(np.int32))


def test_bad_convolution_parameters():
    x, w, bias, _ = operands("F32", (1, 4, 4, 2), (2, 3, 3, 2))
    for parameters, reason in [
        ([SAME, 0, 1, 0], "0"),
        ([7, 1, 1, 0], "7"),
        ([SAME, 1, 1, 999], "999"),
        ([-1, 0, 0, 0, 1, 1, 0], "-1"),
        ([0, 0, 0, 0, 1, 1, 0, False, 2**31 - 1, 1], r"\d"),
    ]:
        check_refused("CONV_2D", [x, w, bias, *parameters], F32, reason=reason)
    check_refused("TRANSPOSE_CONV_2D", [x, w, bias, 0, 0, 0, 0, 2**31 - 1, 2**31 - 1, 0, False], F32, reason=r"\d")
