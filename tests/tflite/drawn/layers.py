"""Convolutions, products, pools and resizes, with every form of weights."""

import math

import numpy as np

from tests.tflite.cases import SAME, VALID
from tests.tflite.drawn.dice import FLOATS, NOT_FINITE, QUANTISED, REALS, draws, real
from tests.tflite.drawn.indexing import indices
from tests.tflite.sliding import convolve, convolve_back, taps
from tests.tflite.writer import Blocks, Tensor, byte, const, flex_map, packed, sparse, tensor


def stored_weights(d, shape, bits, dtype=np.int8):
    low = 0 if dtype == np.uint8 else -(2 ** (bits - 1)) + (bits >= 8)
    high = 2**bits if dtype == np.uint8 else 2 ** (bits - 1)
    t = const(np.asarray(d.rng.integers(low, high, shape), dtype))
    return packed(t, bits) if bits < 8 else t


def symmetric(d, shape, axis, bits=8):
    """With one scale, or one for each channel along `axis`."""
    each = axis is not None and d.chance(0.6)
    scale = np.float32(d.rng.uniform(0.5, 2, shape[axis] if each else ()) / 2 ** (bits - 1))
    t = stored_weights(d, shape, bits, np.int16 if bits == 16 else np.int8)
    return tensor(t, scale=scale if each else float(scale), axis=axis if each else 0)


def blockwise(d, shape):
    bits, dtype = d.pick([(8, np.int8), (4, np.int8), (4, np.uint8), (2, np.int8)])
    block = [d.pick([1, 1, 2, 3, size, 2**31 - 1]) for size in shape]
    counts = [-(-size // length) for size, length in zip(shape, block, strict=True)]
    grid = [d.pick([count, count, 1]) for count in counts]
    scales = const(np.asarray(d.rng.uniform(0.5, 2, grid) / 2 ** (bits - 1), d.pick(FLOATS)))
    points = const(np.asarray(d.rng.integers(-2, 3, d.pick([grid, counts])), d.pick(["int32", "int8", "float32"])))
    blocks = Blocks(scales, points if d.chance(0.5) else None, d.pick([0, 32]), tuple(block))
    return tensor(stored_weights(d, shape, bits, dtype), blocks=blocks)


def layer(d, x_shape, w_shape, axis, function, forms=(*REALS, "hybrid"), blocks=False):
    """The input, weights, bias, activation and answer of `function`, in one of the converter's modes."""
    form, channels = d.pick(forms) if all(w_shape) else "float32", w_shape[axis]
    hybrid, form = form == "hybrid", form.replace("hybrid", "float32")
    x = d.tensor(form, x_shape, edges=NOT_FINITE)
    if blocks and (hybrid or form == "qint8") and d.chance(0.3):
        w = blockwise(d, w_shape)
    elif form == "quint8":
        w = const(d.tensor(form, w_shape, -1, 1))
    elif hybrid or form in QUANTISED:
        w = symmetric(d, w_shape, axis, d.pick([8, 8, 8, 4, *[2] * blocks, *[16] * (form == "qint16" and blocks)]))
    else:
        w = tensor(d.tensor(form, w_shape, -1, 1, edges=[]), constant=d.chance(0.8))
    if form in QUANTISED:
        step = np.float32(x.scale * np.asarray(0.01 if w.blocks else w.scale))
        stored = np.rint(d.rng.uniform(-2, 2, channels) / step)
        bias = Tensor(
            stored.astype(np.int64 if form == "qint16" and (w.array.itemsize > 1 or d.chance(0.7)) else np.int32),
            step,
            constant=True,
        )
    else:
        bias = tensor(d.tensor(form, [channels], edges=[]), constant=d.chance(0.8))
    bias = bias if d.chance(0.85) else None
    code, activate = d.activation()
    y = function(real(x), real(w)) + (real(bias) if bias else 0)
    answer = d.result(form, activate(y), 2e-6 * (10 + math.prod(w_shape) / max(channels, 1)))
    if hybrid:
        d.draw.litert_room = 0.03 * abs(y[np.isfinite(y)]).max(initial=1)
    elif form in QUANTISED:
        d.draw.litert_room = 0.004
    return x, w, bias, code, answer


def window(d, rank, dilates=True):
    """Sizes of an input and of a filter, and the strides, dilations and padding."""
    sizes, strides = d.between(1, 4 if rank < 3 else 3, rank), d.between(1, 3, rank)
    dilations = d.between(1, 3, rank) if dilates and d.chance(0.3) else [1] * rank
    if d.chance(0.25):
        sizes, strides, dilations = [d.pick([1, 3])] * rank, [1] * rank, [1] * rank
    padding = d.pick([SAME, VALID])
    least = [(size - 1) * dilation * (padding == VALID) for size, dilation in zip(sizes, dilations, strict=True)]
    image = [size + d.between(1, 9 if rank < 3 else 4) for size in least]
    if d.hollow and d.name.endswith("_2D"):
        image[-1] = least[-1]  # no window fits
    return image, sizes, (strides, dilations, padding)


@draws("CONV_2D")
def convolution(d, _):
    image, sizes, (strides, dilations, padding) = window(d, 2)
    groups, depth, each = d.pick([1, 1, 1, 2, 3]), d.size() or 1, d.size() or 1

    def function(x, w):
        pairs = zip(np.split(x, groups, 3), np.split(w, groups), strict=True)
        return np.concatenate([convolve(u, np.moveaxis(v, 0, -1), strides, dilations, padding) for u, v in pairs], 3)

    x, w, bias, code, y = layer(d, [d.size(2), *image, groups * depth], [groups * each, *sizes, depth], 0, function)
    d.operator([x, w, bias], y, [padding, *strides[::-1], code, *dilations[::-1]])


@draws("DEPTHWISE_CONV_2D")
def depthwise(d, _):
    image, sizes, (strides, dilations, padding) = window(d, 2)
    depth, multiplier = d.size() or 1, d.pick([1, 1, 2, 3])

    def function(x, w):
        return sum(seen * w[0][at] for at, seen in taps(x.repeat(multiplier, 3), sizes, strides, dilations, padding))

    x, w, bias, code, y = layer(d, [d.size(2), *image, depth], [1, *sizes, depth * multiplier], 3, function)
    d.operator([x, w, bias], y, [padding, *strides[::-1], multiplier, code, *dilations[::-1]])


def strided_size(image, sizes, strides, dilations, padding):
    each = zip(image, sizes, strides, dilations, strict=True)
    return [(size - 1 - (k - 1) * dilation * (padding == VALID)) // stride + 1 for size, k, stride, dilation in each]


@draws("TRANSPOSE_CONV")
def transposed(d, _):
    image, sizes, how = window(d, 2, dilates=False)
    batches, depth, channels = d.between(1, 2), d.size() or 1, d.size() or 1
    shape = [batches, *image, channels]

    def function(x, w):
        return convolve_back(x, np.moveaxis(w, 0, -2), shape, *how)

    x, w, bias, code, y = layer(
        d, [batches, *strided_size(image, sizes, *how), depth], [channels, *sizes, depth], 0, function
    )
    d.operator([d.parameter(shape, "int32", 0.03), w, x, *[bias] * bool(bias)], y, [how[2], *how[0][::-1], code])


@draws("CONV_3D", "CONV_3D_TRANSPOSE")
def convolution_3d(d, name):
    volume, sizes, how = window(d, 3)
    batches, depth, channels = d.between(1, 2), d.between(1, 4), d.between(1, 4)
    shape, w_shape = [batches, *volume, depth], [*sizes, depth, channels]
    if name == "CONV_3D":
        x, w, bias, code, y = layer(d, shape, w_shape, 4, lambda x, w: convolve(x, w, *how), ["float32"])
        inputs = [x, w]
    else:
        small = [batches, *strided_size(volume, sizes, *how), channels]
        x, w, bias, code, y = layer(d, small, w_shape, 3, lambda x, w: convolve_back(x, w, shape, *how), ["float32"])
        inputs = [shape, w, x]
    strides, dilations = ([each[i] for i in (0, 2, 1)] for each in how[:2])
    d.operator(inputs + [bias] * bool(bias), y, [how[2], *strides, code, *dilations])


def in_4_bits(x, dilation):
    runs = x.reshape(-1, 32)
    step = 2 ** np.ceil(np.log2(abs(runs).max(1, keepdims=True).clip(1e-30) / (7 + dilation)))
    return (np.rint(runs / step).clip(-8, 7) * step).reshape(x.shape)


def with_quant_spec(d):
    depth, units, centred, dilation = 32 * d.between(1, 3), d.size() or 1, d.chance(0.5), d.pick([0.0, 0.5, 1.5])
    x = d.tensor("float32", [*d.between(1, 3, d.between(1, 2)), depth], edges=[0, 0.5, 1.5, 7, -8, 7.5, 1000])
    if d.edgy:
        x.array.flat[:32] = 0
    w, bias, keep = symmetric(d, [units, depth], 0, 2), const(d.tensor("float32", [units], edges=[])), d.chance(0.5)
    code, activate = d.activation()
    y = activate(in_4_bits(real(x), dilation) @ real(tensor(w, zero_point=-centred / 2)).T + real(bias))
    spec = flex_map(spec="c" * centred + "int2_fp32_int4_e8m0_drq", act_dilation=dilation)
    d.operator(
        [x, w, bias], d.result("float32", y if keep else y.reshape(-1, units), 1e-3), {0: code, 2: keep, 5: spec}
    )


def with_shuffled_weights(d):
    rows, units, depth = d.pick([1, 4]), 4 * d.between(1, 3), 16 * d.between(1, 3)
    x = Tensor(np.uint8(d.rng.integers(0, 256, (rows, depth))), 2**-7, 128)
    w = Tensor(np.uint8(d.rng.integers(1, 256, (units, depth))), 2**-8, 128, constant=True)
    bias = Tensor(np.int32(d.between(-9999, 9999, units)), 2**-15, constant=True)
    tiles = w.array.reshape(-1, 4, depth // 16, 16).swapaxes(1, 2) ^ 0x80
    y = d.result("qint16", real(x) @ real(w).T + real(bias), steps=(2**-12, 0))
    d.operator([x, tensor(w, stored=tiles.tobytes()), bias], [y, d.moved(x, x.array)], [byte(0), byte(1)])
    d.main.outputs, d.draw.answers = d.main.outputs[:1], [y]


@draws("FULLY_CONNECTED")
def fully_connected(d, _):
    if d.chance(0.15):
        return with_quant_spec(d)
    if d.chance(0.05):
        return with_shuffled_weights(d)
    depth, units, keep = d.pick([2 * d.between(1, 20), d.between(1, 9), 64]), d.size(), d.chance(0.5)

    def function(x, w):
        return (x if keep else x.reshape(-1, depth)) @ w.T

    x, w, bias, code, y = layer(d, [*d.shape(0, 3), depth], [units, depth], 0, function, blocks=True)
    return d.operator([x, w, bias], y, [code, byte(0), keep, d.chance(0.5)])


@draws("BATCH_MATMUL")
def batch_matmul(d, _):
    form, batches, (rows, depth, columns) = d.pick([*FLOATS, "qint8", "qint16", "hybrid"]), d.shape(0, 2), d.shape(3, 3)
    hybrid, form, adjoint = form == "hybrid", form.replace("hybrid", "float32"), [d.chance(0.3), d.chance(0.3)]
    shapes = [
        d.part_of(batches) + pair[:: -1 if turned else 1]
        for pair, turned in zip([[rows, depth], [depth, columns]], adjoint, strict=True)
    ]
    a = d.tensor(form, shapes[0], edges=NOT_FINITE)
    if hybrid and all(shapes[1]):
        b = symmetric(d, shapes[1], len(shapes[1]) - 1 - adjoint[1], d.pick([8, 8, 4]))
    elif form == "qint8" and all(shapes[1]) and d.chance(0.3):
        b = blockwise(d, shapes[1])
    else:
        b = d.tensor(form, shapes[1], -1, 1, edges=NOT_FINITE)
    left, right = (real(t).swapaxes(-1, -2) if turned else real(t) for t, turned in zip([a, b], adjoint, strict=True))
    d.draw.litert_room = 0.05 if hybrid else 0.004 * (form in QUANTISED)
    d.operator(
        [a, b], d.result(form, (left[..., None] * right[..., None, :, :]).sum(-2), 1e-4), [*adjoint, d.chance(0.5)]
    )


def some_weights(d, shape):
    kind = d.pick(["symmetric", "blocks", "lopsided"])
    if kind == "blocks":
        return blockwise(d, shape)
    w = symmetric(d, shape, 0, d.pick([8, 8, 4, 2]))
    return tensor(w, zero_point=d.rng.integers(-2, 2, np.shape(w.scale))) if kind == "lopsided" else w


@draws("EMBEDDING_LOOKUP")
def embedding(d, _):
    shape = [d.between(1, 6), 4 * d.between(1, 9)]
    picks = indices(d, [d.size()], shape[0], ["int32"] * 5 + ["int64"])
    if d.chance(0.5):
        table = const(d.tensor(d.pick([*FLOATS, "qint8", "int32"]), shape))
        answer = d.moved(table, table.array[picks.array])
    else:
        table = some_weights(d, shape)
        answer = d.result("float32", real(table)[picks.array])
    d.operator([d.spoil(picks, -1, shape[0]), table], answer)


@draws("DEQUANTIZE")
def dequantise(d, _):
    x = (
        some_weights(d, d.between(1, 6, d.between(1, 4)))
        if d.chance(0.6)
        else d.tensor(d.pick(["float16", *QUANTISED]), d.shape())
    )
    if np.ndim(x.scale) and not x.type:
        x = tensor(x, constant=d.chance(0.5))
    if x.array.dtype == np.int8 and not x.blocks and d.chance(0.2):
        x = tensor(x, array=np.int32(x.array), type=None, stored=None)
    d.operator([x], d.result("float32", real(x)))


@draws("DENSIFY")
def densify(d, _):
    (rows, columns), block = d.between(1, 5, 2), d.between(1, 4, 2)
    x = d.tensor(d.pick([*FLOATS, "int8"]), [rows * block[0], columns * block[1]])
    x.array[(d.rng.random((rows, columns)) < 0.5).repeat(block[0], 0).repeat(block[1], 1)] = 0
    x.array.flat[0] = 1
    d.operator([sparse(x.array, *block)], d.moved(x, x.array))


@draws("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def pool(d, name):
    image, sizes, how = window(d, 2, dilates=False)
    form, (code, activate) = d.pick(FLOATS if name == "L2_POOL_2D" else REALS), d.activation()
    x = d.tensor(form, [d.size(2), *image, d.size()], edges=NOT_FINITE)

    def over_window(function, values, filler=0):
        return function([seen for _, seen in taps(values, sizes, *how, filler=filler)], 0)

    count = over_window(np.sum, np.ones(x.array.shape))
    if name == "MAX_POOL_2D":
        y = over_window(np.max, real(x), -np.inf)
    elif name == "L2_POOL_2D":
        y = np.sqrt(over_window(np.sum, real(x) ** 2) / count)
    elif form in QUANTISED:  # the stored mean, with halves away from zero
        mean = over_window(np.sum, x.array.astype(float)) / count
        y = (np.trunc(mean + np.copysign(0.5, mean)) - x.zero_point) * x.scale
    else:
        y = over_window(np.sum, real(x)) / count
    answer = d.result(form, activate(y), steps=(x.scale, x.zero_point))
    if form in QUANTISED and not code:
        answer.room = 0
    d.operator([x], answer, [how[2], *how[0][::-1], *sizes[::-1], code])


@draws("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(d, name):
    form, size = d.pick(REALS + ["int32"] * (name != "RESIZE_BILINEAR")), d.between(1, 12, 2)
    x = d.tensor(
        form, [d.size(2), *d.between(1, 8, 2), d.size()], edges=[] if name == "RESIZE_BILINEAR" else NOT_FINITE
    )
    align, half = d.pick([(False, False), (True, False), (False, True), *[(True, True)] * (name != "RESIZE_BILINEAR")])
    y = real(x)
    for axis, count in zip([1, 2], size, strict=True):
        last = y.shape[axis] - 1
        ratio = (
            np.float32(last) / np.float32(count - 1)
            if align and count > 1
            else np.float32(last + 1) / np.float32(count)
        )
        at = np.float32(np.arange(count) + half / 2) * ratio
        if name == "RESIZE_BILINEAR":
            at = (at - half / 2).clip(0, last)
            weight = (at % 1).reshape(-1, *[1] * (3 - axis))
            y = y.take(np.int32(at), axis) * (1 - weight) + y.take(np.int32(np.ceil(at)), axis) * weight
        else:
            y = y.take(np.int32(np.floor(np.float64(at) + align / 2)).clip(0, last), axis)
    d.draw.litert_room = 0.008 * (form in QUANTISED)
    options = {2: align, 3: half} if name == "RESIZE_BILINEAR" else [align, half]
    d.operator(
        [x, d.spoil(d.parameter(size, "int32"), 0, -1)], d.result(form, y, steps=(x.scale, x.zero_point)), options
    )


@draws("Convolution2DTransposeBias")
def transposed_with_bias(d, _):
    (image, sizes, strides), (depth, channels) = (d.between(1, 4, 2) for _ in range(3)), d.between(1, 9, 2)
    padding = d.pick([SAME, VALID])
    grown = np.multiply(image, strides) + (np.subtract(sizes, strides) if padding == VALID else 0)
    x, w = (
        d.tensor("float32", [1, *image, depth], edges=NOT_FINITE),
        const(d.tensor("float32", [channels, *sizes, depth], edges=[])),
    )
    bias = const(d.tensor("float32", [channels], edges=[]))
    y = convolve_back(real(x), np.moveaxis(real(w), 0, -2), [1, *grown, channels], strides, [1, 1], padding) + real(
        bias
    )
    d.operator([x, w, bias], d.result("float32", y, 1e-4), np.int32([1 + padding, *strides[::-1]]).tobytes())


@draws("MaxPoolingWithArgmax2D", "MaxUnpooling2D")
def pool_with_indices(d, name):
    (height, width), (n, rows, columns, depth) = d.between(1, 3, 2), d.between(1, 4, 4)
    x = d.tensor("float32", [n, rows * height, columns * width, depth], edges=[np.inf, -np.inf])
    options = np.int32([1 + (name == "MaxUnpooling2D"), width, height, width, height, *[0] * 5]).tobytes()
    seen = np.stack([each for _, each in taps(x.array, [height, width], [height, width], [1, 1], VALID)])
    pooled = [seen.max(0), np.float32(seen.argmax(0))]
    if name == "MaxPoolingWithArgmax2D":
        return d.operator([x], [d.exact(y) for y in pooled], options)
    y = np.zeros_like(x.array)
    for i, (row, column) in enumerate(np.ndindex(height, width)):
        y[:, row::height, column::width] = np.where(pooled[1] == i, pooled[0], 0)
    return d.operator(pooled, d.exact(y), options)
