"""Sliding windows on NHWC arrays. As in the API, pads are left, right, top, bottom, and pairs are width first."""

import numpy as np

SAME, VALID = 1, 2


def in_layout(tensor, nchw):
    return tensor.kind.stored(tensor.data.transpose(0, 3, 1, 2)) if nchw else tensor


def same_pads(sizes, taps, strides, dilations=(1, 1)):
    pads = []
    for size, k, stride, dilation in zip(sizes, taps, strides, dilations, strict=True):
        total = max(0, (size - 1) // stride * stride + (k - 1) * dilation + 1 - size)
        pads += [total // 2, total - total // 2]
    return pads


def windows(x, taps, pads, strides, dilations=(1, 1), fill=0):
    """[batch, row, column, channel, tap row, tap column]"""
    padded = np.pad(x, [(0, 0), pads[2:], pads[:2], (0, 0)], constant_values=fill)
    spans = [(k - 1) * dilation + 1 for k, dilation in zip(taps, dilations, strict=True)]
    every = np.lib.stride_tricks.sliding_window_view(padded, spans, axis=(2, 1)).swapaxes(4, 5)
    return every[:, :: strides[1], :: strides[0], :, :: dilations[1], :: dilations[0]]


def convolve(x, w, pads, strides, dilations=(1, 1), groups=1):
    """`w` is [outputs, height, width, inputs per group]."""
    patches = np.split(windows(x, (w.shape[2], w.shape[1]), pads, strides, dilations), groups, axis=3)
    sums = [np.einsum("nrcjuv,ouvj->nrco", *pair) for pair in zip(patches, np.split(w, groups), strict=True)]
    return np.concatenate(sums, axis=3)


def transpose_convolve(x, w, pads, strides):
    """Scatters each tap into an uncropped output, which negative pads lengthen."""
    (left, right, top, bottom), (stride_w, stride_h) = pads, strides
    reach_h, reach_w = (x.shape[1] - 1) * stride_h + 1, (x.shape[2] - 1) * stride_w + 1
    height, width = reach_h + w.shape[1] - 1, reach_w + w.shape[2] - 1
    full = np.zeros((len(x), height + abs(bottom), width + abs(right), len(w)))
    for u, v in np.ndindex(w.shape[1:3]):
        full[:, u : u + reach_h : stride_h, v : v + reach_w : stride_w] += x @ w[:, u, v].T
    return full[:, top : height - bottom, left : width - right]
