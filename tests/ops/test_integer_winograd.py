"""nnport-cpu's integer Winograd convolution is exact at the ends of its range, and is not used beyond them."""

import numpy as np
import pytest
from nnapi import CPU, I32, U8, Model, usable_isas

SIDE, CHANNELS, COLUMNS = 24, 128, 64
MOST_WEIGHT = (2**31 // 64 - 1) // 255  # of one sign in one filter


def convolve(x, in_zero, w, weight_zero, isa):
    """Takes stored numbers, and checks the result. Returns whether Winograd's method gave it."""
    padded = np.pad(x - in_zero, [(1, 1), (1, 1), (0, 0)]).astype(float)
    sums = sum(
        padded[i : i + SIDE, j : j + SIDE] @ (w[:, i, j] - weight_zero).T for i in range(3) for j in range(3)
    ).astype(np.int64)
    # The bias centres the largest sums, and a scale of 1 then shows their last bit.
    flat = sums.reshape(-1, COLUMNS)
    bias = -flat[np.abs(flat).argmax(axis=0), range(COLUMNS)]
    model, kernels = Model(), []
    operands = model.input(U8(1, in_zero).stored(x[None])), U8(1, weight_zero).stored(w), I32(1).stored(bias)
    y = model.add("CONV_2D", *operands, 1, 1, 1, 1, 1, 1, 0, kind=U8(1, 128))
    actual = model.run([y], CPU, isa=isa, kernels=kernels)[0].data[0]
    np.testing.assert_array_equal(actual, np.clip(sums + bias + 128, 0, 255))
    return "winograd 4x4" in kernels


@pytest.fixture(params=[isa for isa in usable_isas() if isa == "portable" or isa.startswith("avx")])
def isa(request):
    return request.param


@pytest.mark.parametrize("excess", [0, 1])
@pytest.mark.parametrize(("in_zero", "sign"), [(0, 1), (0, -1), (255, 1), (255, -1)])
def test_the_largest_sums(in_zero, sign, excess, isa):
    each, extra = divmod(MOST_WEIGHT + excess, 9 * CHANNELS)
    magnitudes = (each + (np.arange(9 * CHANNELS) < extra)).reshape(3, 3, CHANNELS)
    w = np.broadcast_to(128 + sign * magnitudes, (COLUMNS, 3, 3, CHANNELS))
    x = np.full((SIDE, SIDE, CHANNELS), 255 - in_zero)
    assert convolve(x, in_zero, w, 128, isa) == (not excess)


@pytest.mark.parametrize("zero", [0, 255])
def test_the_largest_transformed_values(zero, isa):
    """Inputs and weights are at the ends of their ranges, the former in patterns that repeat with the tiles."""
    random = np.random.default_rng(0)
    x = 255 * np.tile(random.integers(0, 2, (4, 4, CHANNELS)), (SIDE // 4, SIDE // 4, 1))
    x[..., 0] = np.abs(zero - 255 * np.outer(*[np.arange(SIDE) % 4 == 1] * 2))
    w = np.abs(zero - 255 * np.broadcast_to(np.arange(CHANNELS) < 50, (COLUMNS, 3, 3, CHANNELS)))
    assert convolve(x, zero, w, zero, isa)
