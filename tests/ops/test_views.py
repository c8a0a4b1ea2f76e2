"""Whatever nnport-cpu holds as a strided view, reversed or repeated, any operation can read: as data or as weights."""

import numpy as np
import pytest
from nnapi import F32
from random_graph import MAKERS, Graph, Node
from test_random_graphs import COUNT, check


def source(g, shape, kind):
    """An input or a constant, with about the spread that `kind` holds."""
    tensor = kind.encode(g.rng.normal(0, 0.5 if kind == F32 else 40 * kind.scale, shape))
    return Node(g.model.input(tensor) if g.chance(0.5) else g.model.constant(tensor), tensor)


def viewed(g, shape, kind, depth):
    """A tensor of this shape that `depth` movements have made."""
    if not depth:
        return source(g, shape, kind)
    axis, order = g.between(0, len(shape) - 1), [int(i) for i in g.rng.permutation(len(shape))]

    def with_size(size):
        return viewed(g, [size if d == axis else n for d, n in enumerate(shape)], kind, depth - 1)

    def along(value, others):
        return [value if d == axis else others for d in range(len(shape))]

    size, step = shape[axis], g.pick(2, -1, -2)
    match g.pick("transpose", "reshape", "reverse", "stride", "slice", "tile", "pad"):
        case "transpose":
            return g.add("TRANSPOSE", viewed(g, [shape[i] for i in np.argsort(order)], kind, depth - 1), order)
        case "reshape":
            return g.add("RESHAPE", viewed(g, [shape[i] for i in order], kind, depth - 1), list(shape))
        case "stride":
            return g.add(
                "STRIDED_SLICE", with_size(size * abs(step)), along(0, 0), along(0, 0), along(step, 1), 15, 15, 0
            )
        case "slice":
            return g.add("SLICE", with_size(size + 2), along(g.between(0, 2), 0), list(shape))
        case "tile":
            return g.add("TILE", with_size(1), along(size, 1))
        case "pad" if size > 1:
            return g.add("PAD", with_size(size - 1), along(g.pick([0, 1], [1, 0]), [0, 0]))
    return g.add("REVERSE", with_size(size), [axis])


class GraphOfViews(Graph):
    def input(self, shape):
        self.nodes.append(viewed(self, shape, self.random([99]).kind, self.between(1, 3)))
        return self.nodes[-1]

    def weights(self, x, shape, channel_dim, per_channel=True):
        weights, bias = super().weights(x, shape, channel_dim, False)
        weights = viewed(self, shape, weights.kind, self.between(1, 3))
        return weights, viewed(self, bias.data.shape, F32, 1) if bias.kind == F32 else bias


@pytest.mark.parametrize("seed", range(COUNT // 5))
def test_operations_read_views(seed, monkeypatch):
    g, results = GraphOfViews(seed, shaped=True), []
    g.nchw, g.large = g.chance(0.3), False
    g.model.input(g.random([1]))  # a model needs one, and all else may be constant
    for _ in range(4):
        g.nodes.clear()
        shape = [g.between(1, 2), *(g.pick(1, 2, 4, 5, 8) for _ in range(3))]
        g.input(shape)
        g.pick(*MAKERS)(g, g.input(shape))
        results.append(g.nodes[-1])
    check(g, results, monkeypatch)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_values_repeat_along_a_short_last_axis(seed, monkeypatch):
    g = Graph(seed)
    shape = (2, 63, 5, g.pick(2, 3, 16))
    x, means = source(g, shape, g.nodes[0].tensor.kind), viewed(g, (2, 1, 5, 1), g.nodes[0].tensor.kind, seed % 2)
    check(g, [g.add("SUB", x, means, 0, kind="fit"), g.add("MUL", means, x, 0, kind="fit")], monkeypatch)
