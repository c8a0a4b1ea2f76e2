"""Normalisations, reductions and ranking."""

import numpy as np
from checks import FLOATS, REALS, check, check_refused, covers, each, random, real_scalar, rng
from nnapi import B8, F32, I32, S8, U8
from windows import in_layout

SHAPE = 2, 3, 4, 19
AXES = [[], [0], [-3], [2]]  # the first leaves the axis off, which means the last


def log_softmax(x, axis):
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


@covers("SOFTMAX")
@each("kind", REALS)
def test_softmax(name, kind):
    x, output = random(kind, SHAPE), {"U8": U8(1 / 256, 0), "S8": S8(1 / 256, -128)}.get(kind.name, kind)
    for axis in AXES:
        check(name, [x, real_scalar(kind, 1.5), *axis], output.encode(np.exp(log_softmax(1.5 * x.real, *axis or [-1]))))


@covers("LOG_SOFTMAX")
@each("kind", FLOATS)
def test_log_softmax(name, kind):
    x = random(kind, (2, *SHAPE))
    for axis in 0, -2, 4:
        check(name, [x, real_scalar(kind, 0.5), axis], kind.encode(log_softmax(0.5 * x.real, axis)))


def test_softmax_of_large_values():
    check(
        "SOFTMAX", [F32.stored([[1e30, 1e30, 0], [-1e4, -2e4, -np.inf]]), 1.0], F32.stored([[0.5, 0.5, 0], [1, 0, 0]])
    )


@covers("L2_NORMALIZATION")
@each("kind", [*REALS, U8(1e-9, 128)])
def test_l2_normalization(name, kind):
    x, output = random(kind, SHAPE), {"U8": U8(1 / 128, 128), "S8": S8(1 / 128, 0)}.get(kind.name, kind)
    x.data[0, 0, 0] = kind.zero_point
    for axis in AXES:
        norm = np.linalg.norm(x.real, axis=(axis or [-1])[0], keepdims=True)
        check(name, [x, *axis], output.encode(x.real / np.where(norm, norm, 1)))


@covers("LOCAL_RESPONSE_NORMALIZATION")
@each("kind", FLOATS)
@each("radius", [0, 2, 2**31 - 1])
def test_local_response(name, kind, radius):
    x = random(kind, SHAPE)
    for axis in AXES:
        squares = np.moveaxis(x.real**2, *axis or [-1], -1)
        positions = np.arange(squares.shape[-1])
        sums = np.moveaxis(squares @ (abs(positions - positions[:, None]) <= radius), -1, *axis or [-1])
        parameters = [real_scalar(kind, value) for value in (2, 0.25, 0.75)]
        check(name, [x, radius, *parameters, *axis], kind.encode(x.real / (2 + 0.25 * sums) ** 0.75))


@covers("INSTANCE_NORMALIZATION")
@each("kind", FLOATS)
@each("nchw", [False, True])
def test_instance_normalization(name, kind, nchw):
    x = random(kind, SHAPE)
    y = (x.real - x.real.mean((1, 2), keepdims=True)) / np.sqrt(x.real.var((1, 2), keepdims=True) + 0.125) * 1.5 - 2
    parameters = [real_scalar(kind, value) for value in (1.5, -2, 0.125)]
    check(name, [in_layout(x, nchw), *parameters, nchw], in_layout(kind.encode(y), nchw))


REDUCTIONS = {
    "MEAN": (np.mean, REALS),
    "REDUCE_SUM": (np.sum, FLOATS),
    "REDUCE_PROD": (np.prod, FLOATS),
    "REDUCE_MAX": (np.max, REALS),
    "REDUCE_MIN": (np.min, REALS),
    "REDUCE_ALL": (np.all, [B8]),
    "REDUCE_ANY": (np.any, [B8]),
}


@covers(*REDUCTIONS)
@each("keep", [False, True])
def test_reductions(name, keep):
    function, kinds = REDUCTIONS[name]
    for kind in kinds:
        x = random(kind, (2, 3, 1, 4), -2, 2)
        for axes in [0], [1, 2], [-1, 0, 3], [2], [3, 2, 1, 0]:
            y = np.atleast_1d(function(x.real, tuple({axis % 4 for axis in axes}), keepdims=keep))
            check(name, [x, axes, int(keep) if name == "MEAN" else keep], kind.encode(y))


def test_a_zero_factor_beats_an_infinite_one():
    check("REDUCE_PROD", [F32.stored([[np.inf, 0, 2], [np.inf, 1, -2]]), [1], False], F32.stored([0, -np.inf]))


def with_ties(kind, shape):
    return kind.stored(rng.integers(0, 6, shape) + (2**30 if kind == I32 else 0))


@covers("ARGMAX", "ARGMIN")
@each("kind", [*REALS, I32])
def test_the_lowest_index_wins_a_tie(name, kind):
    for shape, axis in ((2, 3, 2, 2, 9), -1), ((4, 7, 3), 1), ((8,), 0):
        x = with_ties(kind, shape)
        check(name, [x, axis], I32.stored(np.atleast_1d(getattr(np, name.lower())(x.data, axis))))


@covers("TOPK_V2")
@each("kind", [*REALS, I32])
def test_the_highest_index_comes_first_among_equals(name, kind):
    x = with_ties(kind, (2, 3, 17))
    for k in 1, 5, 17:
        order = np.argsort(x.data, kind="stable")[..., ::-1][..., :k]
        check(name, [x, k], kind.stored(np.take_along_axis(x.data, order, -1)), I32.stored(order), exact=True)


def test_nan_does_not_break_the_sort():
    x = F32.stored([1, np.nan, 3, np.nan, 2, -np.inf])
    check("TOPK_V2", [x, 5], F32.stored([np.nan, np.nan, 3, 2, 1]), [3, 1, 2, 4, 0])


def test_bad_parameters():
    x = random(F32, (2, 3))
    check_refused("SOFTMAX", [x, 1.0, -7], F32, reason="-7")
    check_refused("SOFTMAX", [x, float("nan")], F32, reason="beta")
    check_refused("L2_NORMALIZATION", [x, 2**31 - 1], F32, reason="2147483647")
    check_refused("LOCAL_RESPONSE_NORMALIZATION", [x, -4, 1.0, 1.0, 1.0], F32, reason="-4")
    check_refused("MEAN", [x, [0, 9], 1], F32, reason="9")
    check_refused("REDUCE_MAX", [x, [-(2**31)], False], F32, reason="-2147483648")
    check_refused("ARGMAX", [x, 5], I32, reason="5")
    for k in 0, 4:
        check_refused("TOPK_V2", [x, k], F32, I32, reason=str(k))
