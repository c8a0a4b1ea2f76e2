"""Pools and resizes."""

import numpy as np
from checks import FLOATS, REALS, activate, check, check_refused, covers, each, random, real_scalar
from nnapi import F32
from windows import SAME, VALID, in_layout, same_pads, windows


@covers("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
@each("nchw", [False, True])
def test_pools_leave_out_the_padding(name, nchw):
    cases = [
        ([1, 0, 2, 1], [1, 0, 2, 1], [1, 2], [2, 3]),
        ([VALID], [0, 0, 0, 0], [2, 1], [3, 2]),
        ([SAME], same_pads([8, 7], [4, 3], [3, 2]), [3, 2], [4, 3]),
        ([VALID], [0, 0, 0, 0], [1, 1], [8, 7]),
    ]
    for kind in FLOATS if name == "L2_POOL_2D" else REALS:
        x = random(kind, (2, 7, 8, 5), -8, 8)
        for activation, (padding, pads, strides, taps) in enumerate(cases):
            cells = windows(x.real, taps, pads, strides, fill=np.nan)
            pooled = {
                "AVERAGE_POOL_2D": np.nanmean(cells, (4, 5)),
                "MAX_POOL_2D": np.nanmax(cells, (4, 5)),
                "L2_POOL_2D": np.sqrt(np.nanmean(cells**2, (4, 5))),
            }[name]
            inputs = [in_layout(x, nchw), *padding, *strides, *taps, activation, nchw]
            check(name, inputs, in_layout(kind.encode(activate(pooled, activation)), nchw))


def test_a_huge_pool_window_costs_only_the_cells_it_covers():
    x = random(F32, (1, 3, 3, 2))
    expected = np.broadcast_to(x.real.mean((1, 2), keepdims=True), x.data.shape)
    check("AVERAGE_POOL_2D", [x, SAME, 1, 1, 2**30, 2**30, 0], F32.encode(expected))


def weights(name, size, new_size, align, half):
    """The [new_size, size] matrix that resizes one dimension."""
    position = np.linspace(0, size - 1, new_size) if align else (np.arange(new_size) + half / 2) * size / new_size
    if name == "RESIZE_NEAREST_NEIGHBOR":
        return np.eye(size)[(position + align / 2).astype(int)]
    return np.stack([np.interp(position - half / 2, np.arange(size), column) for column in np.eye(size)], axis=1)


def resized(name, x, width, height, align=False, half=False):
    rows, columns = (
        weights(name, x.data.shape[1], height, align, half),
        weights(name, x.data.shape[2], width, align, half),
    )
    return x.kind.encode(np.einsum("ru,cv,nuvj->nrcj", rows, columns, x.real))


@covers("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
@each("kind", REALS)
@each("nchw", [False, True])
def test_resize(name, kind, nchw):
    x = random(kind, (2, 5, 7, 3))
    for size in (12, 8), (4, 2), (1, 1):
        for flags in (), (True, False), (False, True):
            check(name, [in_layout(x, nchw), *size, nchw, *flags], in_layout(resized(name, x, *size, *flags), nchw))
    factors = real_scalar(kind, 1.75), real_scalar(kind, 0.5)
    check(name, [in_layout(x, nchw), *factors, nchw], in_layout(resized(name, x, 12, 2), nchw))


def test_bad_parameters():
    x = random(F32, (1, 4, 4, 2))
    check_refused("MAX_POOL_2D", [x, VALID, 1, 1, 0, 2, 0], F32, reason="0")
    check_refused("MAX_POOL_2D", [x, VALID, 1, 1, 5, 5, 0], F32, reason="5")
    check_refused("AVERAGE_POOL_2D", [x, 2, 0, 0, 0, 1, 1, 2, 2, 0], F32, reason="2")
    check_refused("RESIZE_BILINEAR", [x, -3, 2], F32, reason="-3")
    check_refused("RESIZE_BILINEAR", [x, 2, 2, False, True, True], F32, reason="align")
    for factor in float("nan"), 1e30, -1.0, 0.1:
        check_refused("RESIZE_NEAREST_NEIGHBOR", [x, factor, 1.0, False], F32, reason=".")
