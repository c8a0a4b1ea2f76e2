"""Sliding windows in NumPy."""

import itertools

import numpy as np

from tests.tflite.cases import SAME


def taps(x, sizes, strides, dilations, padding, filler=0):
    """For each tap of a window, its position and what it sees of x, whose spatial dimensions follow the first."""
    reach = [(k - 1) * d + 1 for k, d in zip(sizes, dilations, strict=True)]
    spatial = list(zip(x.shape[1:], strides, reach, strict=False))
    totals = [max((n - 1) // s * s + r - n, 0) if padding == SAME and n else 0 for n, s, r in spatial]
    x = np.pad(x, [(0, 0), *[(t // 2, t - t // 2) for t in totals], (0, 0)], constant_values=filler)
    for at in itertools.product(*map(range, sizes)):
        cuts = zip(at, dilations, x.shape[1:], reach, strides, strict=False)
        yield at, x[(slice(None), *[slice(i * d, i * d + max(n - r + 1, 0), s) for i, d, n, r, s in cuts])]


def convolve(x, w, *window):
    """`w` is [taps..., in, out]."""
    return sum(seen @ w[at] for at, seen in taps(x, w.shape[:-2], *window))


def convolve_back(y, w, shape, *window):
    """The transpose of `convolve`, onto `shape`."""
    x = np.zeros(np.prod(shape) + 1)
    for at, places in taps(np.arange(x.size - 1).reshape(shape), w.shape[:-2], *window, filler=-1):
        np.add.at(x, places, y @ w[at].T)
    return x[:-1].reshape(shape)
