"""Seeded graphs for each family of lowerings. `CASES` maps a name to a function that fills a graph, given dice.

The function returns what NumPy makes of the first output, or None where only another engine can say.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx_writer import Graph, Reference

CASES = {}
TOLERANCES = {}  # as shares of the largest result
MS = "com.microsoft."
F = np.float32


def case(function=None, tolerance=2e-5):
    if not function:
        return lambda function: case(function, tolerance)
    CASES[function.__name__], TOLERANCES[function.__name__] = function, tolerance
    return function


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, low, high, count):
        return [self.number(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def floats(self, *shape, scale=1):
        return np.asarray(self.random.normal(size=shape) * scale, F)

    def integers(self, dtype, low, high, *shape):
        return np.asarray(self.random.integers(low, high + 1, shape), dtype)


def drawn(name, seed):
    graph = Graph()
    return graph, CASES[name](graph, Dice(seed))


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def layer_norm(x, epsilon):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + epsilon)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


# ---- Windows. ----


def windows(x, taps, strides, dilations, pads, filler=0):
    """[N, C, outputs..., taps...]"""
    rank = len(taps)
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)], constant_values=filler)
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(taps, dilations, strict=True)]
    seen = sliding_window_view(x, extents, range(2, 2 + rank))
    return seen[(..., *(slice(None, None, step) for step in [*strides, *dilations]))]


def convolved(x, w, groups, **window):
    rank = w.ndim - 2
    seen = np.split(windows(x.astype(float), w.shape[2:], **window), groups, 1)
    axes = [1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank)
    parts = [np.tensordot(part, filters, axes) for part, filters in zip(seen, np.split(w, groups), strict=True)]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


def draw_window(dice, rank):
    return {
        "strides": dice.numbers(1, 2, rank),
        "dilations": dice.numbers(1, 2, rank),
        "pads": dice.numbers(0, 1, 2 * rank),
    }


def draw_filter(dice, rank):
    groups, depth = dice.pick(1, 1, 2, 3), dice.pick(1, 3)
    x = dice.floats(dice.number(1, 2), groups * depth, *dice.numbers(5, 7, rank))
    return x, dice.floats(groups * dice.number(1, 3), depth, *dice.numbers(1, 3, rank)), groups


@case
def convolution(g, dice):
    rank = dice.number(1, 3)
    (x, w, groups), window = draw_filter(dice, rank), draw_window(dice, rank)
    bias = dice.floats(len(w))
    g.output(g.add("Conv", g.input(x), dice.pick(g.input, g.constant)(w), bias, group=groups, **window))
    return convolved(x, w, groups, **window) + bias.reshape(-1, *[1] * rank)


@case
def convolution_with_what_folds_into_it(g, dice):
    rank = dice.number(1, 2)
    (x, w, groups), window = draw_filter(dice, rank), draw_window(dice, rank)
    shift, gain, bias, mean, spread = dice.floats(5, len(w), *[1] * rank)
    plain = g.add("Conv", g.input(x), w, group=groups, **window)
    y = g.add("BatchNormalization", g.add("Add", plain, shift), *(v.ravel() for v in (gain, bias, mean, spread**2 + 1)))
    expected = convolved(x, w, groups, **window)
    across = dice.floats(expected.shape[-1])  # not for the channels, whatever its length
    g.output(g.add("Add", g.add("Mul", F(0.5), y), across), *dice.pick([], [plain]))
    return ((expected + shift - mean) / np.sqrt(spread**2 + 1 + 1e-5) * gain + bias) * 0.5 + across


@case
def transposed_convolution(g, dice):
    rank = dice.number(1, 3)
    (x, _, groups), window = draw_filter(dice, rank), draw_window(dice, rank)
    w, extra = dice.floats(x.shape[1], 2, *dice.numbers(1, 3, rank)), [dice.number(0, s - 1) for s in window["strides"]]
    window["dilations"] = dice.pick(None, None, window["dilations"])
    rule = dice.pick(None, None, "SAME_UPPER", "SAME_LOWER")
    if rule:
        window, extra, w = (
            {"strides": window["strides"], "auto_pad": rule},
            None,
            dice.floats(*w.shape[:2], *[3] * rank),
        )
    g.output(
        g.add("ConvTranspose", g.input(x), w, dice.floats(2 * groups), group=groups, output_padding=extra, **window)
    )


@case
def transposed_convolution_in_deep_groups(g, dice):
    rank, groups = dice.number(1, 2), dice.number(2, 3)
    x, w = dice.floats(2, 4 * groups, *[3] * rank), dice.floats(4 * groups, 2, *[3] * rank)
    bias, window = dice.floats(2 * groups), {"dilations": [1] * rank, "pads": [1] * 2 * rank}
    weights = dice.pick(g.input, g.constant)
    g.output(g.add("ConvTranspose", g.input(x), weights(w), bias, group=groups, strides=[2] * rank, **window))
    spaced = np.zeros((*x.shape[:2], *[5] * rank))
    spaced[(..., *[slice(None, None, 2)] * rank)] = x
    mirrored = np.concatenate([np.flip(part, range(2, 2 + rank)).swapaxes(0, 1) for part in np.split(w, groups)])
    return convolved(spaced, mirrored, groups, strides=[1] * rank, **window) + bias.reshape(-1, *[1] * rank)


@case
def pool(g, dice):
    rank, kind = dice.number(1, 3), dice.pick("MaxPool", "AveragePool")
    x, taps, window = dice.floats(2, 3, *dice.numbers(5, 8, rank)), dice.numbers(2, 3, rank), draw_window(dice, rank)
    window["dilations"] = dice.pick([1] * rank, window["dilations"])
    counts_padding = dice.number(0, 1) if kind == "AveragePool" else None
    g.output(g.add(kind, g.input(x), kernel_shape=taps, count_include_pad=counts_padding, **window))
    seen = windows(x, taps, filler=0 if counts_padding else np.nan, **window)
    return (np.nanmax if kind == "MaxPool" else np.nanmean)(seen, tuple(range(-rank, 0)))


@case
def pool_that_rounds_up(g, dice):
    rank = dice.number(1, 2)
    options = {"kernel_shape": dice.numbers(2, 3, rank), "strides": dice.numbers(1, 3, rank), "ceil_mode": 1}
    options |= dice.pick({"pads": dice.numbers(0, 1, 2 * rank)}, {"auto_pad": "SAME_LOWER", "strides": [2] * rank})
    x = g.input(dice.floats(1, 2, *dice.numbers(3, 8, rank)))
    g.output(g.add("MaxPool", x, **options), g.add("AveragePool", x, count_include_pad=dice.number(0, 1), **options))


@case
def resize(g, dice):
    x, mode = dice.floats(1, 2, *dice.numbers(2, 9, 2)), dice.pick("nearest", "nearest", "linear", "linear", "cubic")
    target = dice.pick([F([1, 1, dice.pick(2, 0.5, 1.5), 3])], [None, np.int64([1, 2, *dice.numbers(2, 13, 2)])])
    places = dice.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    options = {"coordinate_transformation_mode": places, "nearest_mode": dice.pick(None, "floor", "round_prefer_ceil")}
    doubled = g.add("Resize", g.input(x), None, F([1, 1, 2, 2]))
    g.output(doubled, g.add("Resize", g.input(x), None, *target, mode=mode, **options))
    return x.repeat(2, 2).repeat(2, 3)


@case
def shrinking_a_picture(g, dice):
    x, mode = dice.floats(2, 3, 12, 8), dice.pick("nearest", "linear")
    g.output(g.add("Resize", g.input(x), None, F([1, 1, 0.25, 0.5]), mode=mode))
    blocks = x.reshape(2, 3, 3, 4, 4, 2)
    return blocks[:, :, :, 1, :, 0] if mode == "nearest" else blocks[:, :, :, 1:3].mean((3, 5))


@case(tolerance=0)
def resize_of_bytes(g, dice):
    dtype = dice.pick("u1", "i1")
    x = dice.integers(dtype, -16 * (dtype == "i1"), 15, 1, 3, 4, 6) * 8  # so that nothing needs rounding
    g.output(g.add("Resize", g.input(x), None, F([1, 1, 2, 0.5]), mode="linear"), dtype=dtype)
    narrow = x.reshape(1, 3, 4, 3, 2).mean(-1)
    return np.apply_along_axis(lambda line: np.interp(np.arange(8) / 2 - 0.25, range(4), line), 2, narrow)


@case
def unpooling(g, dice):
    rank = dice.number(1, 3)
    x = dice.floats(2, 3, *dice.numbers(2, 5, rank))
    window = {"kernel_shape": [2] * rank, "strides": [2] * rank}
    shape = [np.int64(x.shape)] if any(size % 2 for size in x.shape[2:]) else []
    g.output(g.add("MaxUnpool", *g.add("MaxPool", g.input(x), outputs=2, **window), *shape, **window))
    largest = windows(x, [2] * rank, [2] * rank, [1] * rank, [0] * 2 * rank).max(tuple(range(-rank, 0)))
    return x * np.isin(x, largest)


@case
def columns_to_image(g, dice):
    rank = dice.number(2, 3)
    sizes, taps, window = dice.numbers(5, 7, rank), dice.numbers(1, 3, rank), draw_window(dice, rank)
    if rank == 3:
        window["dilations"] = [1] * 3  # ONNX Runtime departs from ONNX's reference otherwise
    area = math.prod(sizes)
    pixels = windows(np.arange(area).reshape(1, 1, *sizes), taps, filler=area, **window).reshape(-1, math.prod(taps)).T
    x = dice.floats(2, 3, *pixels.shape)
    g.output(g.add("Col2Im", g.input(x.reshape(2, 3 * len(pixels), -1)), np.int64(sizes), np.int64(taps), **window))
    y = np.zeros((2, 3, area + 1))
    np.add.at(y, (..., pixels), x)
    return y[..., :area].reshape(2, 3, *sizes)


# ---- Sampling. ----


def taps_of_cells(low, high, cells, ratio, size):
    """For each cell, the pixels and weights of all its samples."""
    width = (high - low) / cells
    count = ratio or max(math.ceil(width), 0)
    for cell in range(cells):
        places = low + width * (cell + (np.arange(count) + 0.5) / max(count, 1))
        near = (places >= -1) & (places <= size)
        share, first = np.modf(np.clip(places, 0, size - 1))
        yield np.minimum(np.r_[first, first + 1], size - 1).astype(int), np.r_[(1 - share) * near, share * near]


@case
def regions(g, dice):
    x, images = dice.floats(2, 3, 6, 9), dice.integers("i8", 0, 1, 5)
    corners = F(dice.random.uniform(-4, 12, (5, 2)))
    boxes = np.hstack([corners, corners + F(dice.random.uniform(-1, 14, (5, 2)))])
    mode, ratio, shifts = dice.pick("avg", "avg", "max"), dice.number(0, 2), dice.number(0, 1)
    options = {"mode": mode, "sampling_ratio": ratio, "output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    options["coordinate_transformation_mode"] = None if shifts else "output_half_pixel"
    g.output(g.add("RoiAlign", g.input(x), g.input(boxes), g.input(images), **options))
    low, high = np.split(boxes.astype(float) / 2 - shifts / 2, 2, 1)
    high, y = high if shifts else np.maximum(high, low + 1), np.zeros((5, 3, 2, 3))
    for box, image in enumerate(x[images]):
        for i, (rows, down) in enumerate(taps_of_cells(low[box, 1], high[box, 1], 2, ratio, 6)):
            for j, (columns, across) in enumerate(taps_of_cells(low[box, 0], high[box, 0], 3, ratio, 9)):
                terms = (image[:, rows[:, None], columns] * np.outer(down, across)).reshape(3, -1)
                if terms.size:
                    y[box, :, i, j] = terms.max(1) if mode == "max" else 4 * terms.mean(1)
    return y


@case
def affine_grid(g, dice):
    rank, aligns = dice.number(2, 3), dice.number(0, 1)
    theta, sizes = dice.floats(2, rank, rank + 1), dice.numbers(2, 5, rank)
    g.output(g.add("AffineGrid", g.input(theta), np.int64([2, 3, *sizes]), align_corners=aligns))
    places = np.meshgrid(*(np.linspace(-1, 1, size) * (1 if aligns else 1 - 1 / size) for size in sizes), indexing="ij")
    return np.einsum("nij,j...->n...i", theta, [*places[::-1], np.ones(sizes)])


# ---- Movement and arithmetic. ----


@case
def slices_and_padding(g, dice):
    x = dice.floats(*dice.numbers(2, 6, 3))
    starts, ends, steps = dice.numbers(-2, 7, 2), dice.numbers(-7, 7, 2), [dice.pick(1, 1, 2, -1, -3) for _ in "ab"]
    pads, mode = dice.numbers(0, 1, 6), dice.pick("constant", "reflect", "edge", "wrap")
    given = dice.pick(g.input, g.constant)
    y = g.add("Pad", g.input(x), given(np.int64(pads)), mode=mode)
    g.output(g.add("Slice", y, given(np.int64(starts)), np.int64(ends), np.int64([-1, 0]), np.int64(steps)))
    last, first = map(slice, starts, ends, steps)
    return np.pad(x, list(zip(pads[:3], pads[3:], strict=True)), mode)[first, :, last]


@case
def shape_arithmetic(g, dice):
    x = dice.floats(dice.number(1, 3), dice.number(0, 4), 6)
    given = g.input(x, ["batch", "length", 6])
    sizes = [g.add("Unsqueeze", g.add("Gather", g.add("Shape", given), np.int64(i)), np.int64([0])) for i in (0, -2, 2)]
    shape = g.add("Concat", *sizes[:2], np.int64([2]), g.add("Div", sizes[2], np.int64(2)), axis=0)
    y = g.add("Transpose", g.add("Reshape", given, shape, allowzero=1), perm=[0, 2, 1, 3])
    g.output(g.add("Add", y, g.add("Expand", F(2), g.add("Shape", y))))
    return x.reshape(*x.shape[:2], 2, 3).transpose(0, 2, 1, 3) + 2


@case(tolerance=0)
def integers(g, dice):
    dtype = np.dtype(dice.pick("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"))
    a, b = dice.integers(dtype, -100 * (dtype.kind == "i"), 100, 3, 4), dice.integers(dtype, 1, 9, 4)
    x, divisor = g.input(a), g.constant(b, form="typed")
    g.output(g.add("Sub", g.add("Mul", g.add("Div", x, divisor), x), g.add("Mod", x, divisor)), dtype=dtype)
    return np.trunc(a / b).astype(dtype) * a - a % b


@case
def picking_and_placing(g, dice):
    x, updates = dice.floats(4, 5, 3), dice.floats(4, 2, 3)
    places, rows = dice.integers("i8", -5, 4, 4, 2, 3), dice.integers("i4", -4, 3, 2, 2)
    given = dice.pick(g.input, g.constant)
    y = g.add("ScatterElements", g.input(x), given(places), updates, axis=1, reduction="add")
    g.output(g.add("Gather", g.add("GatherElements", y, given(places), axis=1), given(rows)))
    x = x.copy()
    np.add.at(x, (np.arange(4)[:, None, None], places, np.arange(3)), updates)
    return np.take_along_axis(x, places, 1)[rows]


@case
def sizes_that_depend_on_data(g, dice):
    x = dice.floats(3, 4) + dice.pick(0, 0, -9)
    given = g.input(x)
    chosen = g.add("GatherND", given, g.add("Transpose", g.add("NonZero", g.add("Greater", given, F(0)))))
    count = g.add("Cast", g.add("Size", chosen), to=1)
    g.output(g.add("Mul", g.add("CumSum", chosen, np.int64(0)), g.add("Range", F(0), count, F(1))))
    return np.cumsum(x[x > 0]) * np.arange(np.sum(x > 0))


@case
def reductions_and_ranking(g, dice):
    x, axis, largest = np.round(dice.floats(3, 6, 4)), dice.number(-3, 2), dice.number(0, 1)
    given = g.input(x)
    _, places = g.add("TopK", given, np.int64([3]), axis=axis, largest=largest, outputs=2)
    total = g.add("ReduceLogSumExp", given, np.int64([axis]))
    g.output(g.add("Add", g.add("Cast", places, to=1), total))
    order = np.argsort(-x if largest else x, axis, kind="stable").take(range(3), axis)
    return order + np.log(np.exp(x).sum(axis, keepdims=True))


@case
def functions(g, dice):
    table = {"Asin": np.arcsin, "Acos": np.arccos, "Atan": np.arctan, "Sinh": np.sinh, "Cosh": np.cosh, "Tan": np.tan}
    table |= {"Asinh": np.arcsinh, "Atanh": np.arctanh, "Ceil": np.ceil, "Sign": np.sign}
    table |= {
        "Softplus": lambda x: np.log1p(np.exp(x)),
        "Erf": np.vectorize(math.erf),
        "Softsign": lambda x: x / (1 + abs(x)),
    }
    x = np.tanh(dice.floats(1, 20, scale=dice.pick(1, 1e-4)))
    given = g.input(x)
    g.output(g.add("Concat", *(g.add(name, given) for name in table), axis=0))
    return np.concatenate([function(x.astype(float)) for function in table.values()])


@case
def activations_spelt_out(g, dice):
    x = dice.floats(2, 9, scale=2)
    given, root = g.input(x), dice.pick(2**0.5, 2**0.5, 1.5)
    gate = g.add("Add", g.add("Erf", g.add("Div", given, F(root))), F(1))
    first = g.add("Mul", *dice.pick([g.add("Mul", given, gate), F(0.5)], [g.add("Mul", F(0.5), given), gate]))
    cube = g.add("Mul", g.add("Pow", given, F(3)), F(0.044715))
    gate = g.add("Add", F([[[1]]]), g.add("Tanh", g.add("Mul", g.add("Add", given, cube), F(0.7978845608))))
    second = g.add("Mul", given, g.add("Mul", gate, F(0.5)))
    slope = dice.pick(1 / 6, 0.2)
    third = g.add("Mul", given, g.add("HardSigmoid", given, alpha=slope))
    g.output(g.add("Sum", first, second, third))
    smooth = x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))) / 2
    return (gelu(x * 2**0.5 / root) * root / 2**0.5 + smooth + x * np.clip(x * slope + 0.5, 0, 1))[None]


@case
def products(g, dice):
    equation, *shapes = dice.pick(
        ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
        ("...i,ij,jk", (2, 3, 4), (4, 5), (5, 2)),
        ("iij,k->kj", (3, 3, 2), (4,)),
        ("bhqd,hkd->bqhk", (2, 3, 4, 5), (3, 2, 5)),
    )
    operands = [dice.floats(*shape) for shape in shapes]
    y = np.einsum(equation, *operands)
    w, bias = dice.floats(y.shape[-1], 3), dice.floats(3)
    found = g.add("MatMul", g.add("Einsum", *map(g.input, operands), equation=equation), w)
    turn, alpha = dice.floats(2, 3), dice.pick(1.0, 0.5)
    g.output(
        g.add("Gemm", g.add("Flatten", g.add("Add", bias, found), axis=-1), turn, F([1, 2]), transB=1, alpha=alpha)
    )
    return (y @ w + bias).reshape(-1, 3) @ turn.T * alpha + [1, 2]


@case(tolerance=4e-3)
def halves(g, dice):
    x, w, gain = (
        v.astype(np.float16) for v in (dice.floats(3, 200), dice.floats(200, 180, scale=0.1), dice.floats(180))
    )
    y = g.add("LayerNormalization", g.add("MatMul", g.input(x), w), g.constant(gain, form="typed"))
    g.output(y, dtype="f2")
    return layer_norm(x.astype(float) @ w, 1e-5) * gain


@case
def spectrum(g, dice):
    length, step = dice.pick(8, 12), dice.number(1, 5)
    x, window = dice.floats(2, 30, 1), dice.floats(length)
    g.output(g.add("STFT", g.input(x), np.int64(step), window))
    bins = np.fft.rfft(sliding_window_view(x[..., 0], length, 1)[:, ::step] * window)
    return np.stack([bins.real, bins.imag], -1)


@case
def fourier(g, dice):
    length, one_sided, inverse = dice.pick(2, 6, 9, 16), dice.number(0, 1), dice.number(0, 1)
    parts = 1 + inverse if one_sided else dice.number(1, 2)
    x = dice.floats(2, length // 2 + 1 if one_sided and inverse else length + dice.number(-1, 1), 3, parts)
    g.output(g.add("DFT", g.input(x), np.int64(length), np.int64(1), onesided=one_sided, inverse=inverse))
    transform = [[np.fft.fft, np.fft.ifft], [np.fft.rfft, np.fft.irfft]][one_sided][inverse]
    y = transform(x @ [1, 1j][:parts], length, 1)
    return np.stack([y.real, y.imag] if np.iscomplexobj(y) else [y], -1)


@case
def detection(g, dice):
    boxes, scores = np.abs(dice.floats(2, 9, 4)), dice.floats(2, 2, 9)
    kept = g.add("NonMaxSuppression", g.input(boxes), g.input(scores), np.int64([4]), F([0.2]), F([0]))
    options = {"padding_mode": dice.pick("zeros", "border", "reflection"), "align_corners": dice.number(0, 1)}
    g.output(g.add("GridSample", g.input(dice.floats(2, 3, 4, 5)), g.input(dice.floats(2, 3, 2, 2)), **options))
    g.output(kept, dtype="i8")


# ---- Sequences and control. ----


@case
def recurrent(g, dice):
    kind, gates = dice.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4), ("LSTM", 4))
    direction = dice.pick("forward", "reverse", "bidirectional")
    ways, steps = 1 + (direction == "bidirectional"), dice.number(1, 4)
    weights = [dice.floats(ways, *shape, scale=0.5) for shape in ((3 * gates, 2), (3 * gates, 3), (6 * gates,))]
    lengths = dice.pick(None, None, g.input(dice.integers("i4", 1, steps, 2)))
    states = [g.input(dice.floats(ways, 2, 3)) for _ in range(1 + (kind == "LSTM"))]
    options = {"direction": direction, "hidden_size": 3, "clip": dice.pick(None, None, 0.8)}
    options["linear_before_reset"] = dice.number(0, 1) if kind == "GRU" else None
    peepholes = dice.pick([], [], [dice.floats(ways, 9)]) if kind == "LSTM" else []
    x = g.input(dice.floats(steps, 2, 2))
    g.output(*g.add(kind, x, *weights, lengths, *states, *peepholes, outputs=1 + len(states), **options))


@case
def one_way_gru(g, dice):
    x, w, r = dice.floats(3, 1, 2), dice.floats(3, 4, 2), dice.floats(3, 4, 4)
    g.output(g.add("GRU", g.input(x), w.reshape(1, 12, 2), r.reshape(1, 12, 4), hidden_size=4, outputs=2)[1])
    h = np.zeros(4)
    for (row,) in x:
        update, reset = 1 / (1 + np.exp(-(w[:2] @ row + r[:2] @ h)))
        h = update * h + (1 - update) * np.tanh(w[2] @ row + r[2] @ (reset * h))
    return h[None, None]


@case
def branches(g, dice):
    x, w = dice.floats(2, 3), dice.floats(3, 4)
    given, weights = g.input(x), g.constant(w)
    product, inner, same, other = Graph(), Graph(), Graph(), Graph()
    product.output(product.add("MatMul", given, weights))
    same.output(same.add("Identity", given))
    sign = inner.add("Less", inner.add("ReduceMax", given, keepdims=0), F(1))
    other.output(other.add("Neg", given))
    inner.output(inner.add("If", sign, then_branch=same, else_branch=other))
    condition = g.add("Greater", g.add("ReduceSum", given, keepdims=0), F(0))
    g.output(g.add("Relu", g.add("If", condition, then_branch=product, else_branch=inner)))
    return np.maximum(x @ w if x.sum() > 0 else x if x.max() < 1 else -x, 0)


@case
def loop(g, dice):
    start, step, turns = np.abs(dice.floats(2)), np.abs(dice.floats(2)) + F(0.1), dice.pick(1, 3, 9)
    limit, outer, body = dice.pick(None, 5), g.input(step), Graph()
    counter, holds, total = body.input(np.int64(0)), body.input(True), body.input(start)
    more = body.add("Add", total, outer)
    goes_on = (
        body.add("Less", body.add("ReduceSum", more, keepdims=0), F(limit)) if limit else body.add("Identity", holds)
    )
    body.output(goes_on, dtype="?").output(more, body.add("Mul", more, body.add("Cast", counter, to=1)))
    last, series = g.add(
        "Loop", dice.pick(g.input, g.constant)(np.int64(turns)), True, g.input(start), body=body, outputs=2
    )
    g.output(series, last)
    totals = [start + step]
    while len(totals) < turns and not (limit and totals[-1].sum() >= limit):
        totals.append(totals[-1] + step)
    return np.array(totals) * np.arange(len(totals))[:, None]


@case
def scan(g, dice):
    x, backward, body = dice.floats(2, dice.number(1, 5)), dice.number(0, 1), Graph()
    total = body.add("Add", body.input(F([0, 0])), body.input(x[:, 0]))
    body.output(total, body.add("Identity", total))
    directions = {"scan_input_directions": [backward], "scan_output_directions": [backward]}
    axes = {"scan_input_axes": [1], "scan_output_axes": [-1]}
    g.output(*g.add("Scan", F([0, 0]), g.input(x), body=body, num_scan_inputs=1, outputs=2, **directions, **axes)[::-1])
    return np.cumsum(x[:, ::-1], 1)[:, ::-1] if backward else np.cumsum(x, 1)


@case
def functions_of_the_file(g, dice):
    x, alpha, inner, outer = dice.floats(5), dice.pick(None, 0.5), Graph(), Graph()
    g.define("Leak", inner, ["a"], [inner.add("LeakyRelu", "a", alpha=Reference("slope"))], slope=0.25)
    twice = outer.add("Add", outer.add("own.Leak", "a", slope=Reference("share")), outer.add("own.Leak", "b"))
    g.define("Both", outer, ["a", "b"], [twice], share=0.125)
    given = g.input(x)
    g.output(g.add("own.Both", given, g.add("Neg", given), share=alpha))
    g.nodes.reverse()  # files are not all sorted
    return np.maximum(x, x * (alpha or 0.125)) + np.maximum(-x, -x / 4)


# ---- Quantisation. ----


def through_bytes(g, x, scale, zero_point, **options):
    return g.add(
        "DequantizeLinear", g.add("QuantizeLinear", x, F(scale), zero_point, **options), F(scale), zero_point, **options
    )


def on_grid(x, scale, zero_point):
    limits = np.iinfo(zero_point.dtype)
    return (np.clip(np.rint(x / F(scale)) + zero_point, limits.min, limits.max) - zero_point) * F(scale)


@case(tolerance=0)
def quantising_rounds_halves_to_even(g, dice):
    x, zero_point = dice.integers("f4", -600, 600, 40), dice.pick(np.uint8(3), np.int8(-7), np.int16(5))
    g.output(through_bytes(g, g.input(x), 4, zero_point))
    return on_grid(x, 4, zero_point)


@case(tolerance=0.03)
def quantised_layers(g, dice):
    rank, zero = dice.number(1, 2), dice.pick(np.uint8(120), np.int8(-8))
    (x, w, groups), window = draw_filter(dice, rank), draw_window(dice, rank)
    scales = F(np.abs(w).reshape(len(w), -1).max(1) / 63) if dice.number(0, 1) else F(0.05)
    zeros, steps = np.zeros(scales.shape, "i1"), np.reshape(scales, (-1, *[1] * (rank + 1)))
    stored, bias = np.int8(np.clip(np.rint(w / steps), -63, 63)), dice.integers("i4", -999, 999, len(w))
    weights = g.add("DequantizeLinear", stored, scales, zeros, axis=0)
    if dice.number(0, 1):
        weights = through_bytes(g, F(stored * steps), scales, zeros, axis=0)
    real_bias = g.add("DequantizeLinear", bias, scales * F(0.03), axis=0)
    y = g.add("Conv", through_bytes(g, g.input(x), 0.03, zero), weights, real_bias, group=groups, **window)
    y = through_bytes(g, g.add("Relu", y), 0.04, zero)
    g.output(through_bytes(g, g.add("Flatten", through_bytes(g, g.add("Add", y, y), 0.08, zero)), 0.08, zero))
    sums = convolved(on_grid(x, 0.03, zero), stored * steps, groups, **window) + (bias * steps.ravel() * 0.03).reshape(
        -1, *[1] * rank
    )
    return 2 * on_grid(np.maximum(sums, 0), 0.04, zero).reshape(len(x), -1)


@case(tolerance=0.03)
def linear_operators(g, dice):
    def form(scale):
        return F(scale), np.uint8(dice.number(100, 140))

    forms, w = [form(0.05) for _ in range(8)], dice.integers("i1", -60, 60, 4, 3, 3, 3)
    x, scales = g.input(dice.integers("u1", 0, 255, 1, 3, 6, 6)), F(dice.random.uniform(1e-3, 2e-3, 4))
    y = g.add("QLinearConv", x, *forms[0], w, scales, np.zeros(4, "i1"), *forms[1], dice.integers("i4", -999, 999, 4))
    z = g.add(MS + dice.pick("QLinearSigmoid", "QLinearLeakyRelu"), y, *forms[1], *forms[2])
    y = g.add(
        MS + "QLinearConcat",
        *forms[4],
        g.add(MS + "QLinearAdd", y, *forms[1], z, *forms[2], *forms[3]),
        *forms[3],
        z,
        *forms[2],
        axis=1,
    )
    y = g.add(MS + "QLinearAveragePool", y, *forms[4], *forms[5], kernel_shape=[2, 2], strides=[2, 2])
    y = g.add("Flatten", g.add(MS + "QLinearGlobalAveragePool", y, *forms[5], *forms[6]))
    dense = dice.integers("i1", -60, 60, 5, 8), F(0.01), np.int8(0)
    y = g.add(MS + "QGemm", y, *forms[6], *dense, dice.integers("i4", -999, 999, 5), *forms[7], transB=1)
    g.output(g.add("QLinearMatMul", y, *forms[7], dense[0], *dense[1:], *form(0.1)), dtype="u1")


@case(tolerance=0)
def linear_choice(g, dice):
    dtype = np.dtype(dice.pick("u1", "i1"))
    condition, a, b = dice.integers("?", 0, 1, 3, 1), dice.integers(dtype, 0, 60, 3, 4), dice.integers(dtype, 0, 60, 4)
    first, second, result = ((F(scale), dtype.type(zero)) for scale, zero in ((0.5, 3), (0.25, 9), (0.25, 10)))
    g.output(g.add(MS + "QLinearWhere", g.input(condition), g.input(a), *first, b, *second, *result), dtype=dtype)
    return np.where(condition, 2 * a + 4, b + 1)


@case(tolerance=0)
def integer_products(g, dice):
    depth = dice.pick(5, 700)
    a, b = dice.integers("u1", 200, 255, 2, 3, depth), dice.integers("u1", 200, 255, depth, 4)
    y = g.add("MatMulInteger", g.input(a), dice.pick(g.input, g.constant)(b), np.uint8(1), np.uint8(2))
    w = dice.integers("u1", 200, 255, 2, 60, 3, 3)
    g.output(
        y,
        g.add("ConvInteger", g.input(dice.integers("u1", 200, 255, 1, 60, 9, 9)), w, np.uint8(3), pads=[1] * 4),
        dtype="i4",
    )
    return (a.astype(int) - 1) @ (b.astype(int) - 2)


@case(tolerance=1e-3)
def dynamic_quantisation(g, dice):
    depth, columns = dice.pick((7, 5), (160, 130))
    x, is_convolution = dice.floats(2, depth, 6), dice.number(0, 1)
    w, zero = dice.pick(
        (dice.integers("i1", -63, 63, columns, depth, 3), np.int8(0)),
        (dice.integers("u1", 0, 255, columns, depth, 3), np.uint8(113)),
    )
    scales = F(0.01) if is_convolution else F(dice.random.uniform(0.01, 0.02, columns))
    rows = x if is_convolution else x.transpose(0, 2, 1).copy()
    stored, step, origin = g.add("DynamicQuantizeLinear", g.input(rows), outputs=3)
    y = g.add(
        *(["ConvInteger", stored, w] if is_convolution else ["MatMulInteger", stored, w[..., 0].T.copy()]), origin, zero
    )
    g.output(g.add("Mul", g.add("Cast", y, to=1), g.add("Mul", step, scales)))
    size = (max(x.max(), 0) - min(x.min(), 0)) / F(255)
    rounded, real = np.rint(rows / size) * size, w.astype(float) - zero
    return (
        convolved(rounded, real, 1, strides=[1], dilations=[1], pads=[0, 0])
        if is_convolution
        else rounded @ real[..., 0].T
    ) * scales


@case(tolerance=2e-4)
def weights_in_blocks(g, dice):
    bits, block, depth, columns = dice.pick(4, 4, 8), dice.pick(16, 32), dice.pick(40, 256), dice.pick(3, 70)
    blocks, in_a_byte = -(-depth // block), 8 // bits

    def packed(numbers):
        numbers = np.pad(numbers, [(0, 0), (0, -numbers.shape[1] % in_a_byte)])
        return np.uint8(sum(numbers[:, i::in_a_byte] << bits * i for i in range(in_a_byte)))

    numbers, zeros = (dice.integers("u1", 0, 2**bits - 1, columns, count) for count in (blocks * block, blocks))
    x, scales, is_symmetric = dice.floats(2, 3, depth), dice.floats(columns, blocks), dice.number(0, 1)
    weights = packed(numbers).reshape(columns, blocks, -1), scales, None if is_symmetric else packed(zeros)
    g.output(g.add(MS + "MatMulNBits", g.input(x), *weights, K=depth, N=columns, bits=bits, block_size=block))
    indices = g.input(dice.integers("i8", -columns, columns, 4))
    g.output(g.add(MS + "GatherBlockQuantized", packed(numbers), indices, *weights[1:], bits=bits, block_size=block))
    table = g.constant(dice.integers("i1", -8, 7, depth, columns), form="int4")
    g.output(
        g.add("MatMul", g.input(x), g.add("DequantizeLinear", table, np.abs(scales.T.copy()), axis=0, block_size=block))
    )
    origins = 2 ** (bits - 1) if is_symmetric else zeros.repeat(block, 1)
    return x @ ((numbers.astype(float) - origins) * scales.repeat(block, 1))[:, :depth].T


@case(tolerance=0.03)
def fused_dynamic_operators(g, dice):
    x, w = dice.floats(2, 3, 8), dice.integers("i1", -63, 63, 8, 24)
    given, scales, bias = g.input(x), F(dice.random.uniform(0.005, 0.01, 24)), dice.floats(24)
    stored, step, origin = g.add("DynamicQuantizeLinear", given, outputs=3)
    g.output(g.add(MS + "DynamicQuantizeMatMul", given, w, scales, None, bias))
    g.output(g.add(MS + "MatMulIntegerToFloat", stored, w, step, scales, origin, None, bias))
    g.output(g.add(MS + "QAttention", stored, w, bias, step, scales, g.input(np.int32([3, 2])), origin, num_heads=2))
    weights = w[None], dice.integers("i1", -63, 63, 1, 6, 24), dice.floats(1, 48), None, None, None, None
    forms = F([0.01]), np.int8([0]), scales[None], np.zeros((1, 24), "i1")
    g.output(g.add(MS + "DynamicQuantizeLSTM", given, *weights, *forms, hidden_size=6))
    return x @ (w * scales) + bias


# ---- The operators of optimised transformers. ----


@case
def encoder_layer(g, dice):
    tokens, lengths = dice.integers("i4", 0, 9, 2, 5), dice.integers("i4", 1, 5, 2)
    mask = np.int32(np.arange(5) < lengths[:, None])
    words, places, (gain, shift), w, bias = (
        dice.floats(10, 8),
        dice.floats(7, 8),
        dice.floats(2, 8),
        dice.floats(8, 24),
        dice.floats(24),
    )
    x, counts = g.add(
        MS + "EmbedLayerNormalization",
        g.input(tokens),
        None,
        words,
        places,
        None,
        gain,
        shift,
        g.input(mask),
        outputs=2,
    )
    causal = dice.number(0, 1)
    y = g.add(MS + "Attention", x, w, bias, dice.pick(counts, g.input(mask)), num_heads=2, unidirectional=causal)
    g.output(g.add(MS + "BiasGelu", g.add(MS + "SkipLayerNormalization", y, x, gain, shift, bias[:8]), shift))
    x = layer_norm(words[tokens] + places[:5].astype(float), 1e-12) * gain + shift
    q, k, v = (x @ w + bias).reshape(2, 5, 3, 2, 4).transpose(2, 0, 3, 1, 4)
    hidden = (mask[:, None, None] == 0) | (causal & (np.arange(5) > np.arange(5)[:, None]))
    y = (softmax(q @ k.swapaxes(2, 3) / 2 - 1e4 * hidden) @ v).swapaxes(1, 2).reshape(2, 5, 8)
    return gelu(layer_norm(y + x + bias[:8], 1e-12) * gain + 2 * shift)


@case
def fused_operators(g, dice):
    x, gain = g.input(dice.floats(2, 3, 8)), dice.floats(8)
    g.output(
        g.add(MS + "FastGelu", x, gain), g.add(MS + "QuickGelu", x), g.add("SimplifiedLayerNormalization", x, gain)
    )
    g.output(g.add(MS + "SkipSimplifiedLayerNormalization", x, x, gain, dice.floats(8)))
    g.output(g.add(MS + "FusedMatMul", x, x, alpha=0.5, **dice.pick({"transA": 1}, {"transB": 1})))
    g.output(g.add(MS + "FusedConv", x, dice.floats(2, 3, 3), activation="LeakyRelu", activation_params=[0.3]))


@case
def attention_with_a_past(g, dice):
    count, past = dice.pick(1, 3), dice.pick(0, 4)
    q, k, v = (g.input(dice.floats(2, count, 16)) for _ in "qkv")
    tables = np.cos(dice.floats(9, 4)), np.sin(dice.floats(9, 4))
    positions = g.input(dice.pick(np.int64([past]), dice.integers("i8", 0, 8, 2, count)))
    q = g.add(MS + "RotaryEmbedding", q, positions, *tables, interleaved=dice.number(0, 1))
    pasts = [g.input(dice.floats(2, 2, past, 8)) if past else None for _ in "kv"]
    mask = dice.pick(None, g.input(np.int32([count + past, 1])))
    options = {"num_heads": 2, "unidirectional": dice.number(0, 1), "outputs": 3}
    g.output(*g.add(MS + "MultiHeadAttention", q, k, v, dice.floats(48), mask, None, *pasts, **options))


@case
def grouped_query_attention(g, dice):
    batches, count, past = dice.pick((2, 3, 0), (2, 1, 4), (1, 3, 4))
    parts = [dice.floats(batches, count, width) for width in (64, 32, 32)]
    given = dice.pick([*map(g.input, parts)], [g.input(np.concatenate(parts, -1)), None, None])
    pasts = [g.input(dice.floats(batches, 2, past, 16)) for _ in "kv"]
    lengths = g.input(np.full(batches, count + past - 1, "i4")), g.input(np.int32(count + past))
    tables = dice.pick([], [np.cos(dice.floats(9, 8)), np.sin(dice.floats(9, 8))])
    options = {"do_rotary": int(bool(tables)), "rotary_interleaved": dice.number(0, 1), "outputs": 3}
    options |= {
        "local_window_size": dice.pick(None, 2),
        "softcap": dice.pick(None, 2.0),
        "num_heads": 4,
        "kv_num_heads": 2,
    }
    g.output(*g.add(MS + "GroupQueryAttention", *given, *pasts, *lengths, *tables, **options))


def assert_close(name, found, expected):
    assert np.shape(found) == np.shape(expected)
    largest = np.abs(np.asarray(expected, float)).max(initial=0)
    np.testing.assert_allclose(np.asarray(found, float), expected, rtol=0, atol=TOLERANCES[name] * largest)
