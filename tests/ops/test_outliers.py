"""On nnport-cpu, an output depends only on the inputs that its formula reads, whatever kernel or fusion computes it.

Each seeded graph runs on ordinary inputs, and again with a few wild elements. The reference says which outputs those
reach. The rest must stay within rounding of their ordinary size, and the reached ones within that of their own."""

import nnapi
import numpy as np
import pytest
import random_graph
import shaped_graph
from nnapi import CPU, F16, F32, I32, REFERENCE, S8, U8, Model
from random_graph import Graph
from test_random_graphs import COUNT

OUTLIERS = {"timestamp": [1.7e9, -1.7e9], "no data": [-3.4e38], "infinity": [np.inf, -np.inf], "NaN": [np.nan]}


def spoil(model, rng, outliers):
    """Puts outliers at up to three places of the first input."""
    source = next(operand for operand in model.operands if operand.role == "input")
    source.value = source.value.copy()
    source.value.flat[rng.integers(0, source.value.size, 3)] = rng.choice(outliers, 3)


def assert_contained(model, y, rng, outliers):
    (ordinary,) = model.run([y], REFERENCE)
    spoil(model, rng, outliers)
    (expected,) = model.run([y], REFERENCE)
    reached = expected.data != ordinary.data
    for isa in nnapi.usable_isas():
        (actual,) = model.run([y], CPU, isa=isa)
        limit = 1e-4 * max(1, np.abs(ordinary.data).max())
        np.testing.assert_allclose(actual.data[~reached], expected.data[~reached], 0, limit, err_msg=isa)
        if not np.isfinite(outliers[0]):
            np.testing.assert_allclose(actual.data, expected.data, 0, limit, err_msg=isa)


def single_operation(maker, seed):
    """A float graph of what one maker adds, if that is anything."""
    graph = Graph(3 * seed, shaped=True)
    graph.nchw, graph.large = graph.chance(0.25), False
    x = graph.input(graph.image_shape(graph.pick(1, 2), graph.between(2, 17), graph.between(2, 17), graph.channels()))
    maker(graph, x)
    return graph


@pytest.mark.parametrize("outliers", OUTLIERS)
@pytest.mark.parametrize(
    "maker", sorted(set(random_graph.MAKERS) - {random_graph.requantise}, key=lambda f: f.__name__)
)
def test_each_kind_of_operation(maker, outliers):
    graphs = [graph for seed in range(COUNT // 6) if len((graph := single_operation(maker, seed)).nodes) > 1]
    assert graphs
    for graph in graphs:
        assert_contained(graph.model, graph.nodes[-1].operand, graph.rng, OUTLIERS[outliers])


@pytest.mark.parametrize("seed", range(COUNT // 60))
@pytest.mark.parametrize("outliers", OUTLIERS)
@pytest.mark.parametrize("make", shaped_graph.SIGNS)
def test_each_fusion(make, outliers, seed):
    graph = Graph(3 * (4 * seed + list(OUTLIERS).index(outliers)), shaped=True)
    y = make(graph)
    assert_contained(graph.model, y.operand, graph.rng, OUTLIERS[outliers])


def winograd(x, w, pads=(1, 1, 1, 1)):
    model, kernels = Model(), []
    y = model.add("CONV_2D", model.input(F32.encode(x)), F32.encode(w), F32.encode(np.zeros(len(w))), *pads, 1, 1, 0)
    (actual,) = model.run([y], CPU, kernels=kernels)
    assert any("winograd" in kernel for kernel in kernels), kernels
    return actual.real, model.run([y], REFERENCE)[0].real


@pytest.mark.parametrize(("side", "channels"), [(8, 224), (23, 67)])
@pytest.mark.parametrize("outlier", [1e4, 1e6, 1e12, -3.4e38])
def test_winograd_is_as_accurate_as_a_plain_sum_beside_an_outlier(side, channels, outlier):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1, side, side, channels)), rng.normal(0, 0.02, (channels, 3, 3, channels))
    # A channel that is large and unused must not hide the outlier.
    x[..., 0], w[..., 0] = 1.7e9, 0
    for y, column in (0, 0), (side - 1, 3), (4, 5):
        x[0, y, column, rng.integers(1, channels)] = outlier
    actual, expected = winograd(x, w)
    assert (np.abs(actual - expected) <= 1e-5 * winograd(np.abs(x), np.abs(w))[1]).all()


def test_winograd_keeps_an_empty_region_empty():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1, 24, 24, 64)), rng.normal(size=(64, 3, 3, 64))
    x[:, 9:] = 0
    assert not winograd(x, w)[0][:, 10:].any()


@pytest.mark.parametrize("taps", [3, 5, 7, 11])
@pytest.mark.parametrize("outlier", [1e4, 1e6, 1e12, -3.4e38])
def test_winograd_along_a_line_is_as_accurate_beside_an_outlier_and_keeps_silence(taps, outlier):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1, 1, 300, 96)), rng.normal(0, 0.02, (96, 1, taps, 96))
    x[..., 0], w[..., 0] = 1.7e9, 0
    x[0, 0, [0, 37, 101, 150], rng.integers(1, 96, 4)] = outlier
    x[0, 0, 201:] = 0
    pads = (taps // 2, taps // 2, 0, 0)
    actual, expected = winograd(x, w, pads)
    assert (np.abs(actual - expected) <= 1e-5 * winograd(np.abs(x), np.abs(w), pads)[1]).all()


@pytest.mark.skipif("avx2" not in nnapi.usable_isas(), reason="only AVX2 skips zeros")
@pytest.mark.parametrize("columns", [49, 96, 131, 300])
@pytest.mark.parametrize("weight", [0.5, np.inf, np.nan])
def test_skipping_the_zeros_of_a_relu_changes_no_bit(columns, weight):
    rng = np.random.default_rng(0)
    x, w = np.float32(rng.normal(size=(1, 9, 15, 150))), np.float32(rng.normal(size=(columns, 1, 1, 150)))
    x[0, 1, 2, 3], x[0, 4, 5, 6], w[-1, ..., 7] = np.nan, np.inf, weight
    results = []
    for sparse in True, False:
        model, kernels = Model(), []
        rectified = model.add("RELU", model.input(x)) if sparse else model.input(np.maximum(x, 0))
        y = model.add("CONV_2D", rectified, w, w[:, 0, 0, 0].copy(), 0, 0, 0, 0, 1, 1, 0)
        results.append(model.run([y], CPU, isa="avx2", kernels=kernels)[0].data)
        assert any("sparse" in kernel for kernel in kernels) == sparse, kernels
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("name", ["MAXIMUM", "MINIMUM"])
def test_a_nan_wins_on_either_side(name):
    model = Model()
    y = model.add(name, model.input(np.float32([np.nan, 1, np.nan])), np.float32([1, np.nan, np.nan]))
    assert np.isnan(model.run([y], CPU)[0].data).all()


@pytest.mark.parametrize(("name", "parameters", "kind"), [("ARGMIN", [0], I32), ("FLOOR", [], F16), ("CAST", [], F32)])
def test_a_half_is_rounded_before_an_operation_that_jumps(name, parameters, kind):
    """Both sums round to 1024, though the second is the smaller, and is below it."""
    model = Model()
    total = model.add("ADD", model.input(np.float16([1024, 1024])), np.float16([0.25, -0.125]), 0)
    y = model.add(name, total, *parameters, kind=kind)
    assert model.run([y], CPU)[0].data.tolist() == ([0] if name == "ARGMIN" else [1024, 1024])


@pytest.mark.parametrize("kind", [U8(0.1, 3), S8(0.1, -7)], ids=str)
@pytest.mark.parametrize("window", [(1, 2), (2, 3), (7, 14), (150, 150)], ids=str)
def test_a_mean_of_bytes_rounds_halves_away_from_zero(kind, window):
    """Half of each window holds v and half v + 1, for every v."""
    low = np.arange(255) + np.iinfo(kind.dtype).min
    block = low + (np.arange(np.prod(window)) % 2).reshape(*window, 1)
    for copies, name in (2, "AVERAGE_POOL_2D"), (1, "AVERAGE_POOL_2D"), (1, "MEAN"):
        model = Model()
        x = model.input(kind.stored(np.tile(block, (1, copies, 1, 1))))
        parameters = ([1, 2], 1) if name == "MEAN" else (0, 0, 0, 0, *window[::-1], *window[::-1], 0)
        for isa in nnapi.usable_isas():
            assert (model.run([model.add(name, x, *parameters)], CPU, isa=isa)[0].data == low + (low >= 0)).all()
