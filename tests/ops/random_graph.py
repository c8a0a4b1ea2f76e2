"""Seeded graphs of the operations that nnport-cpu takes, with odd sizes, shared and dead operands, and extreme scales.

A graph grows an operation at a time. Each is first run alone, on the values that nnport-cpu has computed so far, and
checked against the reference there: errors do not add up, so every operation is held to a single one's tolerance."""

from dataclasses import dataclass

import numpy as np
from nnapi import CPU, F32, I32, PC8, REFERENCE, S8, U8, Model, Operand, Tensor

MOST_ELEMENTS, MOST_MULTIPLIES = 120_000, 12_000_000


@dataclass(eq=False)
class Node:
    operand: Operand
    tensor: Tensor

    @property
    def shape(self):
        return self.tensor.data.shape


class Graph:
    """Images are of rank 4, and NCHW if `nchw` says so."""

    def __init__(self, seed, shaped=False):
        """A graph that its caller shapes starts empty, and is NHWC with constant weights."""
        self.rng = np.random.default_rng(seed)
        self.base, self.nchw, self.large = [F32, U8, S8][seed % 3], self.chance(0.25), seed % 4 == 0
        self.model, self.nodes = Model(), []
        self.late_weights = 0 if shaped else 0.1
        if shaped:
            self.nchw = False
            return
        size = [self.between(30, 50) if self.large else self.between(1, 17) for _ in range(2)]
        self.input(self.image_shape(self.pick(1, 1, 2, 3), *size, self.channels()))
        for _ in range(self.between(1, 20 if self.large else 40)):
            if len(self.model.operations) < 36:
                self.pick(*(MAKERS[:6] if self.large and self.chance(0.8) else MAKERS))(self, self.recent())

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def channels(self):
        return self.pick(3, 16, 24, 40, 67) if self.large else self.pick(1, 2, 3, 7, 16, 17, 33, 64, 70, 200)

    def recent(self):
        return self.nodes[-1] if self.chance(0.8) else self.pick(*self.nodes)

    def image_shape(self, batches, height, width, channels):
        return (batches, channels, height, width) if self.nchw else (batches, height, width, channels)

    def sizes(self, node):
        """Batches, height, width and channels."""
        return [node.shape[i] for i in ((0, 2, 3, 1) if self.nchw else range(4))]

    def kind_for(self, reals, base=None):
        """A type for about this range; sometimes one whose scale is far off, or whose zero point is at an end."""
        base = base or self.base
        if base == F32:
            return F32
        low, high = min(float(reals.min()), 0), max(float(reals.max()), 1e-3)
        scale = (high - low) / 255
        zero = self.pick(0, 255) if self.chance(0.08) else round(-low / scale)
        return base(scale * (self.pick(1e-3, 0.05, 30) if self.chance(0.06) else 1), zero - 128 * (base == S8))

    def random(self, shape, spread=1.0):
        reals = self.rng.normal(0, spread, shape)
        return self.kind_for(reals).encode(reals)

    def input(self, shape):
        tensor = self.random(shape)
        self.nodes.append(Node(self.model.input(tensor), tensor))
        return self.nodes[-1]

    def weights(self, x, shape, channel_dim, per_channel=True):
        """Weights and a bias that keep the size of x. Some are inputs of the model."""
        count = shape[channel_dim]
        reals, size = self.rng.normal(0, (count / np.prod(shape)) ** 0.5, shape), np.abs(x.tensor.real).mean()
        bias = self.rng.normal(0, 0.3 * size, count)
        if self.base == F32:
            pair = F32.encode(reals), F32.encode(bias)
        else:
            per_channel = per_channel and self.chance(0.5)
            scales = np.abs(reals).max() / 127 * self.rng.uniform(0.7, 2, count)
            kind = PC8(scales, channel_dim=channel_dim) if per_channel else self.kind_for(reals)
            product = np.float32(x.tensor.kind.scale) * np.float32(kind.scale)
            pair = kind.encode(reals), I32(0 if per_channel else product).stored(np.clip(bias / product, -1e6, 1e6))
        return [Node(self.model.input(t), t) for t in pair] if self.chance(self.late_weights) else pair

    def add(self, name, *inputs, kind=None, keep=True):
        """`kind` is that of the first input unless given; "fit" chooses one for the result's range."""
        tensors = [value.tensor if isinstance(value, Node) else value for value in inputs]
        if kind == "fit":
            kind = self.kind_for(alone(name, [as_float(t, tensors) for t in tensors], F32, REFERENCE).data)
            if name == "MUL" and kind != F32:
                kind = kind(max(kind.scale, 1.01 * tensors[0].kind.scale * tensors[1].kind.scale), kind.zero_point)
        kind = kind or tensors[0].kind
        actual, expected = (alone(name, tensors, kind, device) for device in (CPU, REFERENCE))
        limit = 1 if kind.is_quantised else 1e-5 * max(1, np.abs(expected.data).max())
        np.testing.assert_allclose(actual.data.astype(float), expected.data.astype(float), 0, limit, err_msg=name)
        operands = [value.operand if isinstance(value, Node) else value for value in inputs]
        node = Node(self.model.add(name, *operands, kind=kind, shape=actual.data.shape), actual)
        if keep and actual.data.size <= MOST_ELEMENTS and 1e-3 < np.abs(actual.real).max() < 1e3:
            self.nodes.append(node)
        return node


def alone(name, tensors, kind, device):
    model = Model()
    return model.run([model.add(name, model.input(tensors[0]), *tensors[1:], kind=kind)], device)[0]


def as_float(value, inputs):
    if not isinstance(value, Tensor) or value.kind == F32:
        return value
    is_bias = value.kind.code == I32.code
    return F32.encode(value.data * inputs[0].kind.scale * np.array(inputs[1].kind.scale) if is_bias else value.real)


def window(g, x, dilated=False):
    """Kernel sizes, paddings and strides, and dilations, for a window that fits."""
    square = g.pick(1, 1, 3, 3, 5, None)
    kernel, dilation, pads = [], [], []
    for size in g.sizes(x)[2:0:-1]:
        taps, step = square or g.between(1, 7), g.pick(1, 1, 1, 2) if dilated else 1
        span = (taps - 1) * step + 1
        sides = [span // 2] * 2 if g.chance(0.6) else [g.between(0, span - 1) for _ in range(2)]
        kernel.insert(0, taps), dilation.append(step)
        pads += sides if size + sum(sides) >= span else [span - 1] * 2
    strides = [g.pick(1, 1, 1, 2)] * 2 if g.chance(0.85) else [g.between(1, 3), g.between(1, 3)]
    return kernel, [*pads, *strides], dilation


def affordable(x, per_element):
    return x.tensor.data.size * per_element <= MOST_MULTIPLIES


def convolution(g, x):
    (kernel, geometry, dilation), channels = window(g, x, True), g.channels()
    if affordable(x, channels * np.prod(kernel)):
        weights = g.weights(x, (channels, *kernel, g.sizes(x)[3]), 0)
        g.add("CONV_2D", x, *weights, *geometry, g.pick(0, 0, 1, 3), g.nchw, *dilation, kind="fit")


def pointwise(g, x, channels=None, stride=None):
    channels, stride = channels or g.channels(), stride or g.pick(1, 1, 2)
    weights = g.weights(x, (channels, 1, 1, g.sizes(x)[3]), 0)
    return g.add("CONV_2D", x, *weights, 0, 0, 0, 0, stride, stride, g.pick(0, 0, 1), g.nchw, kind="fit")


def depthwise(g, x):
    (kernel, geometry, dilation), multiplier = window(g, x, True), g.pick(1, 1, 1, 1, 3)
    weights = g.weights(x, (1, *kernel, g.sizes(x)[3] * multiplier), 3)
    g.add("DEPTHWISE_CONV_2D", x, *weights, *geometry, multiplier, g.between(0, 3), g.nchw, *dilation, kind="fit")


def residual(g, x):
    pair = [x, pointwise(g, g.recent() if g.chance(0.1) else x, g.sizes(x)[3], 1)]
    if pair[1].shape == x.shape:
        g.add(g.pick("ADD", "ADD", "SUB"), *pair[:: g.pick(1, -1)], g.pick(0, 1), kind="fit")


def pool(g, x):
    kernel, geometry, _ = window(g, x)
    g.add(g.pick("AVERAGE_POOL_2D", "MAX_POOL_2D"), x, *geometry, *kernel[::-1], g.pick(0, 0, 2), g.nchw)


def pad(g, x):
    amounts = [[g.between(0, 2), g.between(0, 2)] for _ in range(3)]
    g.add("PAD", x, list(g.image_shape([0, 0], *amounts[:2], amounts[2] if g.chance(0.2) else [0, 0])))


def grouped(g, x):
    (kernel, geometry, _), channels = window(g, x), g.sizes(x)[3]
    groups = g.pick(*(n for n in range(1, channels + 1) if channels % n == 0))
    shape = (groups * g.pick(1, 2, 19), *kernel, channels // groups)
    if affordable(x, np.prod(shape) / channels):
        g.add("GROUPED_CONV_2D", x, *g.weights(x, shape, 0), *geometry, groups, 0, g.nchw, kind="fit")


def transposed(g, x):
    shape = (g.between(1, 9), g.between(1, 4), g.between(1, 4), g.sizes(x)[3])
    pads = [g.between(0, (shape[i] - 1) // 2) for i in (2, 2, 1, 1)]
    if affordable(x, np.prod(shape[:3])):
        strides = g.between(1, 3), g.between(1, 3)
        g.add("TRANSPOSE_CONV_2D", x, *g.weights(x, shape, 0), *pads, *strides, 1, g.nchw, kind="fit")


def fully_connected(g, x):
    units = g.channels()
    y = g.add("FULLY_CONNECTED", x, *g.weights(x, (units, x.shape[3]), 0, False), 0, kind="fit", keep=False)
    g.add("RESHAPE", y, [*x.shape[:3], units])


def matmul(g, x):
    if g.base != U8 and affordable(x, max(x.shape[2:])) and x.tensor.data.size / x.shape[3] * x.shape[2] < 1e6:
        flipped = g.chance(0.5)
        g.add("BATCH_MATMUL", x, g.pick(*(n for n in g.nodes if n.shape == x.shape)), flipped, not flipped, kind="fit")


def binary(g, x):
    shape = [g.pick(size, 1) for size in x.shape][g.between(0, 3) :]
    others = [n for n in g.nodes if all(a in (b, 1) for a, b in zip(n.shape, x.shape, strict=True))]
    other = g.pick(*others) if g.chance(0.6) else g.random(shape)
    name = g.pick("ADD", "SUB", "MUL", "MUL", "MAXIMUM", "MINIMUM", "PRELU")
    g.add(name, x, other, *([g.between(0, 3)] if len(name) == 3 else []), kind="fit")


def activation(g, x):
    name = g.pick("RELU", "RELU1", "RELU6", "HARD_SWISH", "LOGISTIC", "TANH", "SOFTMAX")
    fixed = {"LOGISTIC": (1 / 256, 0), "SOFTMAX": (1 / 256, 0), "TANH": (1 / 128, 128)}.get(name)
    kind = g.base(fixed[0], fixed[1] - 128 * (g.base == S8)) if fixed and g.base != F32 else None
    y = g.add(name, x, *([0.8, g.between(-4, 3)] if name == "SOFTMAX" else []), kind=kind)
    if name == "LOGISTIC" and g.chance(0.7):
        g.add("MUL", x, y, 0, kind="fit")


def normalise(g, x):
    axes = [3] if g.chance(0.5) else [int(axis) for axis in g.rng.integers(-4, 4, g.between(1, 3))]
    name = g.pick("MEAN", "MEAN", "REDUCE_MAX", "REDUCE_MIN")
    g.add("SUB", x, g.add(name, x, axes, 1 if name == "MEAN" else True), 0, kind="fit")


def requantise(g, x):
    if g.base != F32:
        g.add("QUANTIZE", g.add("DEQUANTIZE", x, kind=F32, keep=False), kind=g.kind_for(x.tensor.real))


def move(g, x):
    order, axis = [int(i) for i in g.rng.permutation(4)], g.between(0, 3)
    steps = [g.pick(1, 1, 1, 2, -1) for _ in range(4)]
    begins = [g.between(0, size // 3) if step > 0 else -1 for size, step in zip(x.shape, steps, strict=True)]
    indices = [g.between(0, x.shape[axis] - 1) for _ in range(g.between(1, 9))]
    name, *parameters = g.pick(
        ("TRANSPOSE", order),
        ("RESHAPE", [x.shape[i] for i in order]),
        ("STRIDED_SLICE", begins, [0] * 4, steps, 0, 15, 0),
        ("GATHER", axis, indices),
        ("TILE", [1 + (i == axis) for i in range(4)]),
        ("RESIZE_BILINEAR", g.between(1, 20), g.between(1, 20), g.nchw, False, g.chance(0.5)),
        ("RESIZE_NEAREST_NEIGHBOR", g.between(1, 20), g.between(1, 20), g.nchw, g.chance(0.5), False),
    )
    g.add(name, x, *parameters)


def concatenation(g, x):
    axis = g.pick(0, 1, 2, 3, 3, 3)
    fitting = [n for n in g.nodes if all(n.shape[i] == x.shape[i] for i in range(4) if i != axis)]
    parts = [x] + [g.pick(*fitting) if g.chance(0.5) or axis < 3 or g.nchw else pointwise(g, x, stride=1) for _ in "ab"]
    g.add("CONCATENATION", *parts, axis, kind=parts[-1].tensor.kind)


# The first six are what large graphs are mostly made of, as they are what fuses.
MAKERS = convolution, pointwise, depthwise, residual, pool, pad, grouped, transposed, fully_connected, matmul
MAKERS += binary, binary, activation, activation, normalise, requantise, move, move, concatenation
