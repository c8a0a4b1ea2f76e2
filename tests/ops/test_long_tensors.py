"""nnport-cpu's own kernels for the operations around a network, at sizes that fill vectors and several tiles."""

import nnapi
import numpy as np
import pytest
from checks import assert_close, each, random, rng
from nnapi import B8, CPU, F32, I32, I64, REFERENCE, S8, SYM16, U8, U16, Model

BYTES = S8(0.03, -9)
# Alike, a number, channels, rows, a short line, and an outer product.
BROADCASTS = [
    ((37, 301),) * 2,
    ((37, 301), (1,)),
    ((301,), (37, 301)),
    ((37, 301), (37, 1)),
    ((999, 3), (3,)),
    ((70, 1), (1, 45)),
]


def compare(model, outputs, exact=True):
    """With the reference, on every instruction set and on several threads. Returns the names of the steps."""
    expected, kernels = model.run(outputs, REFERENCE), []
    alone = model.run(outputs, CPU, threads=1, kernels=kernels)
    for isa in nnapi.usable_isas():
        for actual, wanted in zip(model.run(outputs, CPU, isa=isa), expected, strict=True):
            assert_close(actual, wanted, exact)
    for actual, wanted in zip(model.run(outputs, CPU, threads=11), alone, strict=True):
        assert_close(actual, wanted, exact=True)
    assert "reference" not in kernels
    return kernels


def check(name, inputs, *kinds, exact=True):
    model = Model(extended=True)
    operands = [model.input(v) if isinstance(v, nnapi.Tensor) else v for v in inputs]
    return compare(model, model.operation(name, operands, kinds), exact)


def whole_range(kind, shape):
    """Integers of every size, with the extremes, 0 and -1 among them."""
    info = np.iinfo(kind.dtype)
    values = rng.integers(info.min, info.max, shape) >> rng.integers(0, info.bits, shape)
    return kind.stored(np.where(rng.random(shape) < 0.1, rng.choice([info.min, info.max, 0, -1], shape), values))


def with_specials(shape, values=(np.nan, np.inf, -np.inf, 0.0, -0.0)):
    return F32.stored(np.where(rng.random(shape) < 0.02, rng.choice(values, shape), rng.integers(-40, 40, shape) / 4))


@each("kind", [I32, I64])
@each("name", ["ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "FLOOR_MOD", "BITWISE_XOR", "RIGHT_SHIFT", "POW"])
def test_integer_arithmetic(name, kind):
    for i, (a, b) in enumerate(BROADCASTS):
        activation = [i % 4] if len(name) == 3 and name != "POW" else []
        check(name, [whole_range(kind, a), whole_range(kind, b), *activation], kind)


@each("kind", [F32, I32, I64, BYTES, B8])
def test_comparisons_and_selections(kind):
    def draw(shape):
        return with_specials(shape) if kind == F32 else kind.stored(rng.integers(0, 2 if kind == B8 else 4, shape))

    names = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
    for name, (a, b) in zip(names, BROADCASTS, strict=True):
        check(name, [draw(a), draw(b)], B8)
        check("SELECT", [random(B8, b), draw(a), draw(b)], kind)


@each("source", [F32, I32, I64, B8, U8(1, 0), S8(1, 0), SYM16(1)])
def test_casts(source):
    x = random(source, [1001]) if source != I64 else whole_range(source, [1001])
    if source == F32:
        x = F32.stored(with_specials([1001]).data * 10.0 ** rng.integers(0, 20, 1001))
    for target in F32, I32, I64, B8, U8(1, 0), S8(1, 0), SYM16(1), U16(1, 0):
        check("CAST", [x], target)


@each("name", ["SIN", "COS", "TANH", "EXP", "ROUND"])
def test_functions_at_every_magnitude(name):
    x = with_specials([3001]).data * rng.uniform(0.5, 1, 3001) * 10.0 ** rng.integers(-6, 8, 3001)
    check(name, [F32.stored(x)], F32, exact=name == "ROUND")


def test_quantising_rounds_the_quotient_at_and_beside_each_half():
    for scale in np.float32([0.1, 0.0078125, 3.3e-5, 1e-35]):
        halves = np.float32(np.arange(-140, 140) + 0.5) * scale
        x = np.zeros((3 * len(halves), 64), np.float32) + scale / 4
        x[:, 5] = np.concatenate([halves, np.nextafter(halves, 0), np.nextafter(halves, halves * 2)])
        x[7, 40:43] = np.nan, np.inf, -np.inf
        check("QUANTIZE", [F32.stored(x)], S8(float(scale), 3))


@each("shape", [(3, 50, 70), (400, 3, 2), (2, 2048, 32)])
def test_reductions(shape):
    for axes in [1], [2], [0, 2], [0, 1, 2]:
        listed = np.int32(axes)
        for name, kind in ("REDUCE_SUM", I32), ("REDUCE_MIN", I64), ("REDUCE_MAX", BYTES), ("REDUCE_MIN", BYTES):
            check(name, [whole_range(kind, shape), listed, np.bool_(False)], kind)
        for kind in I32, BYTES:
            check("MEAN", [whole_range(kind, shape), listed, 0], kind)
        check("REDUCE_MAX", [with_specials(shape), listed, np.bool_(False)], F32)
        check("REDUCE_SUM", [with_specials(shape, [0.0]), listed, np.bool_(False)], F32)
        rare = rng.random(shape) < 1 / np.prod([shape[axis] for axis in axes])
        check("REDUCE_ANY", [B8.stored(rare), listed, np.bool_(False)], B8)
        check("REDUCE_ALL", [B8.stored(~rare), listed, np.bool_(False)], B8)


@each("kind", [F32, I32, BYTES])
def test_rankings_break_ties_as_the_reference_does(kind):
    def draw(shape):
        return with_specials(shape) if kind == F32 else whole_range(kind, shape)

    for shape in (45, 21), (3, 1000), (300, 2):
        for axis, index in (0, I32), (1, I32), (1, I64):
            check("ARGMAX", [draw(shape), axis], index)
            check("ARGMIN", [draw(shape), axis], index)
    for length, k in (1003, 1), (1003, 40), (1003, 500), (130, 130), (13, 5):
        check("TOPK_V2", [draw((3, length)), k], kind, I32)
    row = draw((1003,)).data
    ties, lowest = rng.choice(row[:3], 1003), np.full_like(row, np.sort(row)[0])
    check("TOPK_V2", [kind.stored(np.stack([ties, lowest, np.sort(row), np.sort(row)[::-1]])), 20], kind, I32)


@pytest.mark.parametrize(("sigma", "least"), [(0, 0.2), (0.3, 0.2), (0.3, -0.5)])
def test_suppression(sigma, least):
    boxes, scores = F32.stored(rng.uniform(0, 1, (300, 4))), F32.stored(rng.integers(-20, 40, 300) / 40)
    numbers = [F32.stored([number]) for number in (0.4, least, sigma)]
    check("NON_MAX_SUPPRESSION", [boxes, scores, np.int32([250]), *numbers], I32, F32, I32)


@each("kind", [F32, I64])
def test_running_sums(kind):
    x = with_specials((7, 33, 70), [0.0]) if kind == F32 else whole_range(kind, (7, 33, 70))
    for axis, exclusive, reverse in np.ndindex(3, 2, 2):
        check("CUMSUM", [x, axis, np.bool_(exclusive), np.bool_(reverse)], kind)


@each("kind", [F32, BYTES, SYM16(1)])
def test_transposes_and_signed_copies(kind):
    for shape in (100, 2), (3, 100), (100, 3), (4, 77), (17, 70), (70, 16):
        assert len(check("TRANSPOSE", [random(kind, shape), np.int32([1, 0])], kind)) == 1
    for block, paddings in ([2, 3], [[1, 2], [3, 1]]), ([4, 1], [[6, 5], [0, 0]]):
        check("SPACE_TO_BATCH_ND", [random(kind, (2, 9, 11, 5)), np.int32(block), np.int32(paddings)], kind)


def test_evenly_spaced_constant_indices_take_no_gather():
    frames = np.int32(7 + 30 * np.arange(20)[:, None] + np.arange(64))
    assert "gather" not in check("GATHER", [random(F32, (2, 700)), 1, frames], F32)
    frames[-1, -1] -= 1
    assert "gather" in check("GATHER", [random(F32, (2, 700)), 1, frames], F32)


@each("kind", [F32, BYTES])
def test_writes_into_a_temporary_leave_its_other_readers_alone(kind):
    for shared in False, True:
        model = Model(extended=True)
        x = model.add("MAXIMUM", *[model.input(random(kind, (40, 300))) for _ in range(2)])
        y = model.add("UPDATE_SLICE", x, model.input(random(kind, (7, 290))), model.input(np.int32([50, 3])))
        rows = model.input(np.int32([[3], [-1], [39], [3]]))
        z = model.add("SCATTER_ND", y, rows, model.input(random(kind, (4, 300))), int(shared))
        compare(model, [model.add("MINIMUM", z, model.add("MAXIMUM", x, y) if shared else z)])
