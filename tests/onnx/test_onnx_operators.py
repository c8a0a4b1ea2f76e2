"""Seeded graphs give what NumPy does, and the same on both built-in devices. tests/full has ONNX Runtime's word."""

import numpy as np
import pytest
from onnx_cases import CASES, Dice, assert_close, drawn
from onnx_writer import Graph

from nnport.runner import Runner


@pytest.mark.parametrize("name", CASES)
def test_seeded_graphs(name):
    for seed in range(10):
        graph, expected = drawn(name, seed)
        ours, plain = (
            Runner(graph.write(), device=device)(*graph.feed.values()) for device in (None, "nnapi-reference")
        )
        for found, wanted in zip(ours, plain, strict=True):
            assert_close(name, found, wanted)
        if expected is not None:
            assert_close(name, ours[0], expected)


@pytest.mark.parametrize("length", [1024, 1025, 4099, 2 * 4099, 16000, 50021, 2**20])
def test_long_transforms_and_their_inverses(length):
    g, x = Graph(), Dice(0).floats(1 if length > 10**5 else 2, length, 1)
    given = g.input(x)
    half, whole = (g.add("DFT", given, onesided=one_sided) for one_sided in (1, 0))
    g.output(half, whole, *(g.add("DFT", y, np.int64(length), onesided=1, inverse=1) for y in (half, whole)))
    bins = np.fft.fft(x[..., 0].astype(float))
    bins = np.stack([bins.real, bins.imag], -1)
    for found, expected in zip(Runner(g.write())(x), (bins[:, : length // 2 + 1], bins, x, x), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("dtype", "low", "high"), [("u1", 0, 255), ("i1", -128, 127), ("i2", -32768, 32767)])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resized_integers_are_rounded_and_saturate(dtype, low, high, mode):
    g, x = Graph(), np.array([[[[low, low, high, high, 7, 10]]]], dtype)
    for given in x, x.astype("f4"):
        g.output(g.add("Resize", g.input(given), None, np.float32([1, 1, 1, 2]), mode=mode), dtype=given.dtype)
    found, real = Runner(g.write())(*g.feed.values())
    np.testing.assert_array_equal(found, np.clip(np.rint(real), low, high))


@pytest.mark.parametrize("count", [0, 1, 20000])
def test_any_number_of_regions_with_their_own_numbers_of_samples(count):
    g, x = Graph(), np.ones((1, 2, 8, 8), "f4")
    boxes, images = Dice(0).integers("f4", 0, 3, count, 4) + np.float32([0, 0, 4, 4]), np.zeros(count, "i8")
    g.output(g.add("RoiAlign", g.input(x), g.input(boxes), g.input(images)))
    np.testing.assert_allclose(Runner(g.write())(x, boxes, images)[0], np.ones((count, 2, 1, 1)), rtol=1e-5)
