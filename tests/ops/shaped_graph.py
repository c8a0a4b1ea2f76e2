"""Seeded graphs in the shapes that nnport-cpu's optimisations look for, which a graph grown at random seldom has."""

from nnapi import F32
from random_graph import pointwise


def slide(g, x, name, taps, stride=1, dilation=1, channels=None):
    """A square window, with any paddings that are legal."""
    pads = [g.between(0, (taps - 1) * dilation) for _ in range(4)]
    if name == "CONV_2D":
        weights = g.weights(x, (channels, taps, taps, x.shape[3]), 0)
        return g.add(name, x, *weights, *pads, stride, stride, g.pick(0, 0, 3), False, dilation, dilation, kind="fit")
    if name == "DEPTHWISE_CONV_2D":
        weights = g.weights(x, (1, taps, taps, x.shape[3]), 3)
        return g.add(name, x, *weights, *pads, stride, stride, 1, g.pick(0, 1), False, dilation, dilation, kind="fit")
    return g.add(name, x, *pads, stride, stride, taps, taps, 0, False)


def maybe_activate(g, x):
    return g.add("HARD_SWISH", x) if g.chance(0.4) else x


def finish(g, x):
    """Leaves x alone, or gives its layer a residual to add or a concatenation to write into."""
    choice = g.between(0, 2)
    if choice == 1:
        return g.add("ADD", x, g.input(x.shape), 0, kind="fit")
    return g.add("CONCATENATION", g.input(x.shape), x, g.pick(1, 3), kind=x.tensor.kind) if choice else x


def row_chain(g):
    x = g.input((g.pick(1, 2), g.between(130, 150), g.between(16, 20) if g.base == F32 else g.between(64, 70), 3))
    x = maybe_activate(g, slide(g, x, "CONV_2D", g.pick(1, 3), channels=g.pick(17, 24)))
    for stride in 1, g.pick(1, 2, 3):
        name = g.pick("DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D", "CONV_2D")
        taps = g.pick(1, 2) if name == "CONV_2D" else g.pick(2, 3)
        x = slide(g, x, name, taps, stride, 1 if "POOL" in name else g.pick(1, 1, 2), 17)
    return finish(g, pointwise(g, x, g.pick(5, 19), 1))


def channel_chain(g):
    x = g.input((g.pick(1, 2), g.between(5, 7), g.between(5, 7), g.pick(7, 16)))
    x = maybe_activate(g, slide(g, x, "CONV_2D", g.pick(1, 1, 2), channels=g.pick(256, 384, 509)))
    taps, dilation = g.pick((3, 1), (3, 1), (5, 1), (3, 2))
    x = slide(g, x, "DEPTHWISE_CONV_2D", taps, g.pick(1, 2), dilation)
    return finish(g, maybe_activate(g, x))


def winograd(g, height, width, channels):
    """The sizes are the output's."""
    pads = [g.between(0, 2) for _ in range(4)]
    x = g.input((1, height + 2 - sum(pads[2:]), width + 2 - sum(pads[:2]), channels + g.between(0, 5)))
    weights = g.weights(x, (channels + g.between(0, 5), 3, 3, x.shape[3]), 0)
    return finish(g, maybe_activate(g, g.add("CONV_2D", x, *weights, *pads, 1, 1, g.pick(0, 0, 1), False, kind="fit")))


def small_tiles(g):
    g.base = F32
    return winograd(g, *g.pick((8, 8), (7, 8), (6, 9)), 224)


def large_tiles(g):
    return winograd(g, g.between(21, 24), g.between(22, 24), 90)


def line_tiles(g):
    """A filter along one axis, as in a model of sound."""
    g.base, g.late_weights = F32, 0
    taps, dilation, lines = g.pick(2, 3, 3, 4, 5, 7, 9, 11), g.pick(1, 1, 3, 5), g.pick(1, 1, 2)
    channels = 200 if taps == 2 else 90
    pads = [g.between(0, (taps - 1) * dilation) for _ in range(2)]
    x, kernel = [lines, g.between(150, 170)], [1, taps]
    pads, dilations = [*pads, 0, 0], [dilation, 1]
    if g.chance(0.5):
        x, kernel, pads, dilations = x[::-1], kernel[::-1], pads[::-1], dilations[::-1]
    x = g.input((g.pick(1, 2), *x, channels + g.between(0, 5)))
    weights = g.weights(x, (channels + g.between(0, 30), *kernel, x.shape[3]), 0)
    return finish(g, maybe_activate(g, g.add("CONV_2D", x, *weights, *pads, 1, 1, g.pick(0, 1), False, *dilations)))


def wide_pool(g):
    """It is taken in two passes, of which the second sees each row as one pixel."""
    x = g.input((g.pick(1, 2), g.between(13, 40), g.between(13, 40), 3))
    x = slide(g, x, "CONV_2D", 1, channels=g.pick(1, 1, 2, 5, 16, 35))
    x = slide(g, x, g.pick("MAX_POOL_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"), g.pick(5, 9, 13), g.pick(1, 1, 2))
    if g.chance(0.4):
        x = g.add("PRELU", x, g.random(x.shape[3:]))
    return finish(g, pointwise(g, x, 7, 1) if g.chance(0.4) else x)


def strips(g):
    """Attention, and the centring of a layer norm."""
    g.base = F32
    x = g.input((g.pick(1, 2), g.pick(4, 6), g.between(50, 70), g.pick(8, 19)))
    weights = g.add("SOFTMAX", g.add("BATCH_MATMUL", x, x, False, True), 0.3, 3)
    x = g.add("ADD", g.add("BATCH_MATMUL", weights, x, False, False), x, 0)
    return g.add("MUL", g.add("SUB", x, g.add("MEAN", x, [3], 1), 0), g.random(x.shape[3:]), 0)


def squeeze_excite(g):
    """Its dense layers work on one vector, and the first is wide enough to be split among threads."""
    x = g.input((1, g.between(2, 5), g.between(2, 5), g.between(500, 600)))
    gate = g.add("HARD_SWISH", pointwise(g, g.add("MEAN", x, [1, 2], 1), g.between(1000, 1100), 1))
    return finish(g, pointwise(g, gate, g.pick(19, 130), 1))


def hoisted_stride(g):
    """The end of a stage of a ResNet. The only pool is the one that samples the residual."""
    x = g.input((g.pick(1, 2), g.between(5, 14), g.between(5, 14), g.pick(7, 16)))
    x = slide(g, x, g.pick("CONV_2D", "DEPTHWISE_CONV_2D"), 3, channels=9)
    x = g.add("CONV_2D", x, *g.weights(x, (20, 1, 1, x.shape[3]), 0), 0, 0, 0, 0, 1, 1, 0, False, kind="fit")
    other, stride = g.input(x.shape), g.pick(2, 2, 3)
    x = g.add("ADD", x, other, 1, kind=max(x.tensor.kind, other.tensor.kind, key=lambda kind: kind.scale))
    return g.add("MUL", pointwise(g, x, 11, stride), pointwise(g, x, 11, stride), 0, kind="fit")


# What a profile shows of each.
SIGNS = {
    row_chain: " > ",
    channel_chain: " | ",
    small_tiles: "winograd 2x2",
    large_tiles: "winograd 4x4",
    line_tiles: "winograd line",
    wide_pool: "pool",
    strips: " + ",
    squeeze_excite: "gemm",
    hoisted_stride: "pool",
}
