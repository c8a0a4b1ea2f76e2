"""The operations of nnport.ops."""

import functools
import itertools
import math

import checks
import numpy as np
from checks import FLOATS, covers, each, philox, random, rng
from nnapi import B8, F16, F32, F64, I32, I64, INT32, S8, S16, U8, U32, U64, Model

check = functools.partial(checks.check, extended=True)
check_refused = functools.partial(checks.check_refused, extended=True)
INTEGERS = [I32, I64]
movable = each("kind", [F32, F16, I64, B8, S8(0.5, 3)])


@covers("GELU")
@each("kind", FLOATS)
def test_gelu(name, kind):
    x = kind.stored(np.linspace(-8, 8, 101))
    check(name, [x, False], kind.encode([v * (1 + math.erf(v / 2**0.5)) / 2 for v in x.real]))
    check(name, [x, True], kind.encode(x.real / (1 + np.exp(-((8 / np.pi) ** 0.5) * (x.real + 0.044715 * x.real**3)))))


@covers("ERF")
@each("kind", FLOATS)
def test_error_function(name, kind):
    x = kind.stored(np.concatenate([np.linspace(-5, 5, 201), [1e-3, -1e-4, 60, -60]]))
    check(name, [x], kind.encode([math.erf(v) for v in x.real]))


@covers("SIGN")
def test_sign(name):
    check(name, [F32.stored([-np.inf, -1e-30, 0, 2.5, np.nan])], F32.stored([-1, -1, 0, 1, np.nan]), exact=True)
    for kind in INTEGERS:
        check(name, [kind.stored([-(2**31), -1, 0, 1, 7])], kind.stored([-1, -1, 0, 1, 1]))


@covers("COS", "ROUND")
@each("kind", FLOATS)
def test_functions(name, kind):
    x = kind.stored(np.arange(-4, 4, 0.25))
    check(name, [x], kind.encode(getattr(np, name.lower())(x.real)))


@covers("ATAN2", "FLOOR_MOD")
@each("kind", FLOATS)
def test_real_pairs(name, kind):
    a, b = random(kind, (5, 1, 4)), random(kind, (3, 4))
    check(name, [a, b], kind.encode({"ATAN2": np.arctan2, "FLOOR_MOD": np.mod}[name](a.real, b.real)))


@covers("FLOOR_MOD", "BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "LEFT_SHIFT", "RIGHT_SHIFT", "MAXIMUM", "LESS")
@each("kind", [*INTEGERS, U32, U64])
def test_integer_pairs(name, kind):
    limits = np.iinfo(kind.dtype)
    b = np.append(np.int64([-7, -1, 0, 1, 3, 40]).astype(kind.dtype), kind.stored([limits.min, limits.max]).data)
    a = b[:, None]
    with np.errstate(all="ignore"):
        results = {"FLOOR_MOD": a % b, "BITWISE_AND": a & b, "BITWISE_OR": a | b, "BITWISE_XOR": a ^ b}
        results |= {"LEFT_SHIFT": a << b, "RIGHT_SHIFT": a >> b.clip(0, limits.bits - 1)}
        results |= {"MAXIMUM": np.maximum(a, b), "LESS": a < b}
    check(name, [a, b], results[name], exact=True)


def test_rare_types_keep_their_digits():
    x = np.float64([1 + 2**-40, 1e300])
    check("MUL", [x, x[:1], 0], x * x[:1], exact=True)
    check("GREATER", [x, np.float64([1])], np.bool_([True, True]))
    check("CAST", [np.uint64([2**64 - 2048, 2**53 + 2])], F64.stored([2**64 - 2048, 2**53 + 2]), exact=True)
    check("CAST", [np.float64([2**63 + 2048, -1, 1e30])], U64.stored([2**63 + 2048, 0, 2**64 - 1]), exact=True)
    check("QUANTIZE", [np.float32([-1, 0, 0.5, 2])], S16(2**-16, -32768).stored([-32768, -32768, 0, 32767]), exact=True)


@covers("RANDOM_BITS")
def test_random_bits(name):
    words = philox([5, 0], 9 + (7 << 64)) + philox([5, 0], 10 + (7 << 64))
    check(name, [np.uint64([5, 9, 7]), [2, 3], False], np.uint64([5, 11, 7]), np.uint32(words[:6]).reshape(2, 3))
    # The first of the answers that Threefry's authors publish.
    check(name, [np.uint64([0, 0]), [2], True], np.uint64([0, 1]), np.uint32([0x6B200159, 0x99BA4EFE]))


@covers("CHECK")
@each("kind", FLOATS + INTEGERS)
def test_check(name, kind):
    x, reason = random(kind, (2, 3)), U8.stored(np.frombuffer(b"it does not hold", np.uint8))
    check(name, [x, np.bool_([True, True]), reason], x, exact=True)
    check_refused(name, [x, np.bool_([True, False]), reason], kind, reason="it does not hold$")


@covers("BITCAST")
def test_bitcast(name):
    x = random(F32, (2, 3))
    as_bytes = U8.stored(x.data[..., None].view(np.uint8))
    check(name, [x], x.data.view(np.int32))
    check(name, [x], as_bytes, exact=True)
    check(name, [as_bytes], x, exact=True)


@covers("CUMSUM")
@each("kind", FLOATS + INTEGERS)
def test_cumsum(name, kind):
    x = random(kind, (2, 5, 3))
    for axis, exclusive, reverse in itertools.product([0, 1, -1], [False, True], [False, True]):
        sums = np.flip(np.flip(x.real, axis).cumsum(axis), axis) if reverse else x.real.cumsum(axis)
        check(name, [x, axis, exclusive, reverse], kind.encode(sums - exclusive * x.real))


@covers("RANGE")
@each("kind", FLOATS + INTEGERS)
def test_range(name, kind):
    for bounds in (2, 11, 3), (5, -2, -2), (4, 4, 1):
        check(name, [kind.stored([bound]) for bound in bounds], kind.stored(np.arange(*bounds)))
    for bounds in (0, 1, 0), (0, 5, -1):
        check_refused(name, [kind.stored([bound]) for bound in bounds], kind, reason="steps")


@covers("SHAPE")
@movable
def test_shape(name, kind):
    check(name, [random(kind, (2, 1, 4))], [2, 1, 4])


@covers("GATHER_ND")
@movable
def test_gather_nd(name, kind):
    x = random(kind, (3, 4, 5))
    for depth, index_kind in (1, I32), (2, I64), (3, I32):
        indices = index_kind.stored(rng.integers(0, 3, (2, 6, depth)))
        check(name, [x, indices], kind.stored(x.data[tuple(np.moveaxis(indices.data, -1, 0))]), exact=True)
    for index in -1, 4:
        check_refused(name, [x, [[0, index]]], kind, reason=f"is {index}")


@covers("BATCH_GATHER")
@movable
def test_batch_gather(name, kind):
    x, indices = random(kind, (2, 3, 4, 5)), I32.stored(rng.integers(0, 3, (2, 6)))
    for axis in 1, 2, 3:
        picked = [np.take(batch, chosen, axis - 1) for batch, chosen in zip(x.data, indices.data, strict=True)]
        check(name, [x, axis, indices, 1], kind.stored(picked), exact=True)
    check_refused(name, [x, 1, [[0], [3]], 1], kind, reason="is 3")


@covers("SCATTER_ND")
@each("kind", FLOATS + INTEGERS)
def test_scatter_nd(name, kind):
    x, updates = random(kind, (3, 2, 4)), random(kind, (4, 4))
    indices = [[2, 1], [0, -1], [2, 1], [0, 0]]
    for combiner, combine in enumerate([lambda _, new: new, np.add, np.multiply, np.maximum, np.minimum]):
        y = x.data.copy()
        for (row, column), update in zip(indices, updates.data, strict=True):
            if column >= 0:
                y[row, column] = combine(y[row, column], update)
        check(name, [x, indices, updates, combiner], y)
    check_refused(name, [x, [[0, 2]] * 4, updates, 0], kind, reason="is 2")


@covers("UPDATE_SLICE")
@movable
def test_update_slice_clamps_its_start(name, kind):
    x, update = random(kind, (4, 5, 6)), random(kind, (2, 2, 3))
    y = kind.stored(x.data)
    y.data[:2, 1:3, 3:] = update.data
    check(name, [x, update, [-(2**31), 1, 2**31 - 1]], y, exact=True)


@covers("NONZERO")
@each("kind", [F32, I64, B8])
def test_nonzero(name, kind):
    for x in rng.integers(0, 2, (3, 4, 2)), np.zeros((2, 2)):
        check(name, [kind.stored(x)], I32.stored(np.argwhere(x)))


@covers("UNIQUE")
@each("kind", [F32, F16, I64, U8])
def test_unique(name, kind):
    x = rng.integers(0, 40, 100).tolist()
    values = list(dict.fromkeys(x))
    check(name, [kind.stored(x)], kind.stored(values), [values.index(value) for value in x], exact=True)


def test_unique_finds_nan_equal_to_nothing():
    x = F32.stored([0, np.nan, -0.0, 1, np.nan, 1])
    check("UNIQUE", [x], F32.stored([0, np.nan, 1, np.nan]), [0, 1, 0, 2, 3, 2])


@covers("NON_MAX_SUPPRESSION")
def test_non_max_suppression(name):
    """Box 1 has an IoU of 1/3 with box 0, and box 2, given by its other corners, an IoU of 3/4."""
    boxes = F32.stored([[0, 0, 2, 4], [0, 2, 2, 6], [2, 3, 0, 0], [5, 5, 6, 6], [8, 8, 9, 9]])
    scores = F32.stored([0.9, 0.8, 0.85, 0.7, 0.1])

    def case(limit, sigma, indices, kept):
        inputs = [boxes, scores, [limit], *(F32.stored([value]) for value in (0.5, 0.1, sigma))]
        padding = [0] * (limit - len(kept))
        check(name, inputs, indices + padding, F32.stored(kept + padding), [len(kept)])

    case(2, 0, [0, 1], [0.9, 0.8])
    case(5, 0, [0, 1, 3], [0.9, 0.8, 0.7])
    case(4, 0.25, [0, 3, 1], [0.9, 0.7, 0.8 * math.exp(-2 / 9)])


@covers("SELECT_BOXES")
def test_select_boxes(name):
    """Every second box is the one before it, a little moved. The second image has them in reverse."""
    corner = np.arange(70) // 2 * 10 + np.arange(70) % 2 * 0.5
    boxes = np.stack([corner, corner, corner + 4, corner + 4], 1)
    scores = np.zeros((2, 3, 70))
    scores[0, 0, [2, 3, 40, 69]] = 0.6, 0.9, 0.7, 0.8
    scores[0, 2, [5, 33]] = 0.5, np.nan
    scores[1, 1, [68, 1, 0]] = 0.7
    inputs = F32.stored([boxes, boxes[::-1]]), F32.stored(scores)
    check(name, [*inputs, 2, 0.5, 0.5], [[0, 0, 3], [0, 0, 69], [1, 1, 0], [1, 1, 68]])
    check(name, [*inputs, 9, 0.7, 0.75], [[0, 0, 3], [0, 0, 69]])


@covers("RFFT2D")
@each("shape", [*((1, 2**n) for n in range(16)), *((2**n, 2) for n in range(1, 8)), (4, 1), (2, 3, 4, 8), (3, 64, 128)])
def test_fourier_transform(name, shape):
    x = random(F32, shape)
    spectrum = np.fft.rfft2(x.real.astype(float))
    check(name, [x], F32.encode(spectrum.real), F32.encode(spectrum.imag))


@each("shape", [(40, 1, 2048), (32, 64)])
def test_a_loud_tone_does_not_drown_quiet_frequencies(shape):
    """Most are under a millionth of the loudest, which float32 arithmetic would leave with no right digit."""
    x = F32.stored(
        1e4 * np.sin(np.arange(np.prod(shape)).reshape(shape) * 2 * np.pi * 5 / 64) + random(F32, shape).real / 1e3
    )
    spectrum = np.fft.rfft2(x.real.astype(float))
    check("RFFT2D", [x], F32.encode(spectrum.real), F32.encode(spectrum.imag))


@covers("RANDOM_UNIFORM")
def test_random_uniform(name):
    key, block = [-5, 77, 3, 9], 2**32 - 2
    words = np.ravel([philox(key, (9 << 96) + (3 << 64) + block + i) for i in range(4)])
    check(name, [[3, 5], key, I64.stored([block])], F32.stored(words[:15].reshape(3, 5) % 2**23 / 2**23), exact=True)


def test_shapes_that_do_not_fit_are_refused():
    x = random(F32, (3, 4))
    check_refused("BITCAST", [random(U8, (2, 3))], F32, reason="last dimension must be 4")
    check_refused("GATHER_ND", [x, [[0, 0, 0]]], F32, reason="at most the input's rank, 2")
    check_refused("BATCH_GATHER", [x, 1, [[0], [0]], 1], F32, reason="first 1 dimensions")
    check_refused("UPDATE_SLICE", [x, random(F32, (4, 1)), [0, 0]], F32, reason="does not fit")
    check_refused("RFFT2D", [x], F32, F32, reason="powers of two")


@covers("TO_SCALAR")
@each("k", [0, 2])
def test_to_scalar_computes_a_parameter(name, k):
    model = Model(extended=True)
    count = model.add(name, model.input(np.int32([k])), kind=INT32, shape=())
    values, _ = model.run(model.operation("TOPK_V2", [model.input(np.float32([1, 5, 3])), count], [F32, I32]))
    assert values.data.tolist() == [5, 3][:k]
    check_refused(name, [np.int32([1, 2])], INT32, reason="input must have one element")
