"""LAYER_NORM, RMS_NORM, ROPE and ATTENTION."""

import nnapi
import numpy as np
import pytest
from checks import FLOATS, check, check_refused, covers, each, random, real_scalar, rng
from nnapi import CPU, F32, REFERENCE, Model

HIDDEN = np.float32(-1e30)


@covers("LAYER_NORM", "RMS_NORM")
@each("kind", FLOATS)
@each("shape", [(1,), (3, 5), (2, 3, 70), (2, 20000)])
def test_norm(name, kind, shape):
    x, gain, bias = random(kind, shape), random(kind, shape[-1:], -1, 1), random(kind, shape[-1:])
    centred = x.real - x.real.mean(-1, keepdims=True) * (name == "LAYER_NORM")
    bare = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 0.25)
    epsilon = real_scalar(kind, 0.25)
    check(name, [x, gain, bias, epsilon], kind.encode(bare * gain.real + bias.real), extended=True)
    check(name, [x, kind, kind, epsilon], kind.encode(bare), extended=True)


@covers("ROPE")
@each("kind", FLOATS)
@each("angles", [(22,), (11,), (3, 22), (2, 1, 11)])
def test_rope(name, kind, angles):
    x, cosines, sines = random(kind, (2, 3, 22)), random(kind, angles, -1, 1), random(kind, angles, -1, 1)
    turned = np.concatenate([-x.real[..., 11:], x.real[..., :11]], -1)
    c, s = (np.tile(t.real, 22 // angles[-1]) for t in (cosines, sines))
    check(name, [x, cosines, sines], kind.encode(x.real * c + turned * s), extended=True)


def attention(q, k, v, mask, cap=0):
    scores = q @ k.swapaxes(-1, -2) * 0.25
    scores = (cap * np.tanh(scores / cap) if cap else scores) + mask
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


@covers("ATTENTION")
@each("kind", FLOATS)
@each("cap", [0, 2])
@each(
    "shapes",
    [
        [(1, 1), (1, 1), (1, 1), None],
        [(2, 3, 19, 9), (2, 1, 200, 9), (2, 1, 200, 17), (19, 200)],
        [(3, 1, 32), (3, 97, 32), (97, 8), (3, 1, 97)],
        [(40, 4), (2, 5, 4), (5, 3), (40, 1)],
    ],
)
def test_attention(name, kind, cap, shapes):
    q, k, v = (random(kind, shape, -2, 2) for shape in shapes[:3])
    mask = shapes[3] and random(kind, shapes[3])
    if mask:
        mask.data[..., 1:][rng.random(mask.data[..., 1:].shape) < 0.3] = -np.inf
    expected = attention(q.real, k.real, v.real, mask.real if mask else 0, cap)
    parameters = [real_scalar(kind, 0.25), real_scalar(kind, cap), False]
    check(name, [q, k, v, mask or kind, *parameters], kind.encode(expected), extended=True)


def attend(*arrays, device=CPU, zero_for_nan=False, **options):
    model = Model(extended=True)
    inputs = [model.input(np.float32(array)) for array in arrays]
    y = model.add("ATTENTION", *inputs, np.float32(0.25), np.float32(0), zero_for_nan)
    return model.run([y], device, **options)[0].data


def everywhere():
    yield {"device": REFERENCE}
    for isa in nnapi.usable_isas():
        for threads in 1, 4:
            yield {"isa": isa, "threads": threads}


@each("outlier", [np.nan, np.inf, -np.inf, -3.4e38])
@each("spoilt", ["queries", "keys", "values"])
def test_an_outlier_reaches_only_the_queries_that_see_it(spoilt, outlier):
    arrays = dict(zip(["queries", "keys", "values"], rng.normal(size=(3, 220, 5)), strict=True))
    arrays["queries"] = arrays["queries"][:20]
    mask = np.where(rng.random((20, 220)) < 0.5, HIDDEN, 0)
    ordinary = attention(*arrays.values(), mask)
    arrays[spoilt][7, 2] = outlier
    reached = np.arange(20) == 7 if spoilt == "queries" else mask[:, 7] == 0
    expected = attend(*arrays.values(), mask, device=REFERENCE)
    for options in everywhere():
        actual = attend(*arrays.values(), mask, **options)
        np.testing.assert_allclose(actual[~reached], ordinary[~reached], 0, 1e-5, err_msg=str(options))
        if not np.isfinite(outlier):
            np.testing.assert_allclose(actual, expected, 0, 1e-5, err_msg=str(options))


def test_a_query_from_which_all_is_hidden():
    q, k, v = rng.normal(size=(3, 3, 4))
    mask = [[HIDDEN, 2 * HIDDEN, HIDDEN], [-np.inf] * 3, [HIDDEN, 0, HIDDEN]]
    for options in everywhere():
        for zero_for_nan in False, True:
            expected = [(v[0] + v[2]) / 2, [0 if zero_for_nan else np.nan] * 4, v[1]]
            np.testing.assert_allclose(attend(q, k, v, mask, zero_for_nan=zero_for_nan, **options), expected, 0, 1e-6)


def test_a_result_has_the_same_bits_whatever_goes_with_it():
    """The number of queries at once, of threads, or of unused places in a cache."""
    q, k, v = rng.normal(size=(3, 500, 24))
    mask = np.where(np.tril(np.ones((300, 500))) - np.tril(np.ones((300, 500)), -250), 0, HIDDEN)
    for isa in nnapi.usable_isas():
        together = attend(q[:300], k, v, mask, isa=isa, threads=1)
        for token, threads, places in (0, 2, 500), (96, 1, 97), (191, 2, 192), (260, 3, 400), (299, 8, 500):
            one = slice(token, token + 1)
            alone = attend(q[one], k[:places], v[:places], mask[one, :places], isa=isa, threads=threads)
            np.testing.assert_array_equal(alone, together[one])


@pytest.mark.parametrize(
    ("name", "shapes", "parameters", "reason"),
    [
        ("LAYER_NORM", [(2, 3), (2,), (3,)], [1.0], "gain"),
        ("RMS_NORM", [(2, 3), (3,), (3,)], [-1.0], "epsilon must be 0 or more"),
        ("ROPE", [(2, 3), (3,), (3,)], [], "even"),
        ("ROPE", [(2, 8), (2,), (2,)], [], "8 or 4 cosines"),
        ("ROPE", [(1, 8), (2, 8), (2, 8)], [], "must broadcast"),
        ("ATTENTION", [(3,), (4, 3), (4, 3), (1,)], [1.0, 0.0, False], "rank of at least 2"),
        ("ATTENTION", [(2, 3), (4, 2), (4, 3), (1,)], [1.0, 0.0, False], "3 elements of a query"),
        ("ATTENTION", [(2, 3), (4, 3), (5, 3), (1,)], [1.0, 0.0, False], "each of 4 keys"),
        ("ATTENTION", [(2, 3), (4, 3), (4, 3), (2, 2, 4)], [1.0, 0.0, False], "mask must broadcast"),
        ("ATTENTION", [(2, 3), (4, 3), (4, 3), (1,)], [1.0, -1.0, False], "cap must be 0 or more"),
    ],
)
def test_refusals(name, shapes, parameters, reason):
    check_refused(name, [*(random(F32, shape) for shape in shapes), *parameters], F32, reason=reason, extended=True)
