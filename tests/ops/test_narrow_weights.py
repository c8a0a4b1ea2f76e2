"""Weights in 16, 8, 4 and 2 bits: the operations that widen them, and the products and lookups that read through."""

import nnapi
import numpy as np
import pytest
from checks import check, check_refused, covers, each, random, rng
from nnapi import CPU, F16, F32, I32, PC8, REFERENCE, S8, SYM8, U8, Model

COLUMNS, DEPTH = 70, 256


def packed(numbers, bits):
    flat = np.append(numbers.ravel() % 2**bits, np.zeros(-numbers.size % (8 // bits), int))
    return U8.stored((flat.reshape(-1, 8 // bits) << np.arange(0, 8, bits)).sum(axis=1))


def numbers_for(kind, bits, shape):
    return rng.integers(0, 2**bits, shape) - (0 if kind.name == "U8" else 2 ** (bits - 1))


@covers("UNPACK")
@each("bits", [2, 4])
@each("kind", [U8(0.5, 3), S8(0.5, -1), SYM8])
def test_unpack(name, bits, kind):
    numbers = numbers_for(kind, bits, (3, 5, 7))
    check(name, [packed(numbers, bits), [3, 5, 7], bits], kind.stored(numbers), exact=True, extended=True)
    check_refused(name, [packed(numbers, bits), [3, 5, 8], bits], kind, reason="do not hold", extended=True)


@covers("DEQUANTIZE_BLOCKS")
@each("kind", [U8(0.5, 3), S8])
@each("centred", [False, True])
def test_dequantize_blocks(name, kind, centred):
    x, scales, zero_points = random(kind, (6, 20)), random(F32, (3, 4)), F32.stored(rng.integers(-5, 5, (3, 4)))
    expected = (x.data - (0 if centred else np.kron(zero_points.real, np.ones((2, 5))))) * np.kron(
        scales.real, np.ones((2, 5))
    )
    check(name, [x, scales, F32 if centred else zero_points], F32.encode(expected), extended=True)
    check_refused(name, [x, random(F32, (4, 4)), F32], F32, reason="does not divide", extended=True)


def stored(model, kind, bits, shape):
    numbers = numbers_for(kind, bits, shape)
    if bits == 8:
        return model.constant(kind.stored(numbers))
    return model.add("UNPACK", packed(numbers, bits), list(shape), bits, kind=kind, shape=shape)


def in_blocks(kind, bits, blocks, zero_points=False):
    def make(model, shape):
        numbers = [model.add("CAST", random(F16, blocks, 0.5 / 2**bits, 1 / 2**bits), kind=F32, shape=blocks)]
        numbers += [F32.stored(rng.integers(-3, 3, blocks)) if zero_points else F32]
        return model.add("DEQUANTIZE_BLOCKS", stored(model, kind, bits, shape), *numbers, kind=F32, shape=shape)

    return make


def dequantised(kind, bits):
    def make(model, shape):
        full = PC8(rng.uniform(0.5, 1, shape[0]) / 2**bits) if kind == PC8 else kind
        return model.add("DEQUANTIZE", stored(model, full, bits, shape), kind=F32, shape=shape)

    return make


# How to make the floats, and the kernel that must then take them.
FORMS = {
    "float16": (lambda model, shape: model.add("CAST", random(F16, shape, -1, 1), kind=F32, shape=shape), "f16 gemm"),
    "int8 by channel": (dequantised(PC8, 8), "8-bit gemm"),
    "int8": (dequantised(SYM8(0.01), 8), "8-bit gemm"),
    "uint8": (dequantised(U8(0.01, 100), 8), "8-bit gemm"),
    "int4 by channel": (dequantised(PC8, 4), "4-bit gemm"),
    "uint4": (dequantised(U8(0.1, 7), 4), "4-bit gemm"),
    "int2 by channel": (dequantised(PC8, 2), "8-bit gemm"),
    "int4 in blocks": (in_blocks(S8, 4, (COLUMNS, 8)), "4-bit gemm"),
    "uint4 in tiles": (in_blocks(U8, 4, (COLUMNS // 2, 4), True), "4-bit gemm"),
    "int8 in blocks": (in_blocks(S8, 8, (COLUMNS, 16), True), "8-bit gemm"),
    "int4 in short blocks": (in_blocks(S8, 4, (COLUMNS, 64)), "8-bit gemm"),
}


def assert_like_reference(model, y, kernel=None):
    (expected,) = model.run([y], REFERENCE)
    for isa in nnapi.usable_isas():
        kernels = []
        (actual,) = model.run([y], CPU, isa=isa, kernels=kernels)
        np.testing.assert_allclose(
            actual.data.astype(float), expected.data.astype(float), 0, 1 if y.kind.is_quantised else 2e-4
        )
        assert kernel is None or kernel in kernels, kernels
        np.testing.assert_array_equal(model.run([y], CPU, threads=3, isa=isa)[0].data, actual.data)


@each("rows", [1, 3, 7, 50])
@pytest.mark.parametrize("form", FORMS)
def test_a_dense_layer_keeps_its_weights_narrow(form, rows):
    model, (make, kernel) = Model(extended=True), FORMS[form]
    x = model.input(random(F32, (rows, DEPTH)))
    assert_like_reference(
        model, model.add("FULLY_CONNECTED", x, make(model, (COLUMNS, DEPTH)), random(F32, [COLUMNS]), 1), kernel
    )


@each("depth", [250, 251])
@pytest.mark.parametrize("form", ["float16", "int8 by channel", "uint8", "int4 by channel"])
def test_what_follows_a_row_plays_no_part(form, depth):
    model, x = Model(extended=True), random(F32, (2, depth))
    x.data[1] = np.nan
    y = model.add("FULLY_CONNECTED", model.input(x), FORMS[form][0](model, (COLUMNS, depth)), random(F32, [COLUMNS]), 0)
    assert_like_reference(model, y)


@each("transposed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_batch_product_with_constant_weights(form, transposed):
    model = Model(extended=True)
    x = model.input(random(F32, (2, 3, DEPTH if transposed else COLUMNS)))
    assert_like_reference(
        model, model.add("BATCH_MATMUL", x, FORMS[form][0](model, (COLUMNS, DEPTH)), False, transposed)
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_lookup_widens_only_its_rows(form):
    model, kernels = Model(extended=True), []
    y = model.add(
        "GATHER", FORMS[form][0](model, (COLUMNS, DEPTH)), 0, model.input(I32.stored([[69, 0, 3], [3, 8, 41]]))
    )
    assert_like_reference(model, y)
    model.run([y], CPU, kernels=kernels)
    assert kernels[0] == "gather" and {"from_half", "dequantise"} & set(" + ".join(kernels).split(" + "))


@each("rows", [1, 50])
def test_a_quantised_layer_keeps_4_bit_weights(rows):
    model = Model(extended=True)
    x, weights = (
        model.input(random(S8(0.02, 5), (rows, DEPTH))),
        stored(model, PC8(rng.uniform(0.01, 0.02, COLUMNS)), 4, (COLUMNS, DEPTH)),
    )
    assert_like_reference(
        model,
        model.add("FULLY_CONNECTED", x, weights, random(I32, [COLUMNS]), 0, kind=S8(0.03, -3)),
        "quantised 4-bit gemm",
    )


# ---- Rows that are quantised as they arrive. ----

ROUNDED_FORMS = [form for form in FORMS if form not in ("float16", "int4 in short blocks")]


def kernels_of(model, outputs, **options):
    kernels = []
    return [y.data for y in model.run(outputs, CPU, kernels=kernels, **options)], kernels


def rounding(model, x):
    return model.add("ALLOW_ROUNDING", model.input(F32.stored(x)))


def rows_like_a_transformers(rows, depth):
    """Some are even, some have a few large channels, and some come out of a ReLU."""
    x = rng.normal(size=(rows, depth))
    x[1::3, rng.integers(0, depth, 3)] *= 60
    x[2::3] = np.maximum(x[2::3], 0)
    return np.float32(x * 10 ** rng.uniform(-3, 3, (rows, 1)))


def coarsest_steps(x):
    return (x.max(axis=-1, initial=0) - x.min(axis=-1, initial=0))[..., None] / 255


def assert_rounded_once(actual, x, weights):
    """Each row's error is at most that of rounding it to 255 steps, which is spread evenly over a step."""
    error = np.linalg.norm(actual - x.astype(float) @ weights.T, axis=-1)
    gain = np.linalg.norm(weights) + 3 * np.linalg.norm(weights, 2)  # the mean, and three deviations
    np.testing.assert_array_less(error, coarsest_steps(x)[..., 0] / 12**0.5 * gain + 1e-30)


@covers("ALLOW_ROUNDING")
def test_allow_rounding_is_a_copy(name):
    x = random(F32, (2, 3, 5))
    check(name, [x], x, exact=True, extended=True)


@covers("ALLOW_ROUNDING")
def test_a_step_rounds_halves_to_even(name):
    x = F32.stored([-0.75, -0.25, 0.2, 0.25, 0.3, 1.25])
    check(name, [x, F32.stored([0.5])], F32.stored([-1, 0, 0, 0, 0.5, 1]), exact=True, extended=True)


@covers("RANGE_STEP")
@pytest.mark.parametrize("length", [2, 7, 8, 33, 1000])
@pytest.mark.parametrize(
    ("first", "last", "step"), [(-55, 200, 1), (3, 510, 2), (-51, -1, 0.2), (0, 0, 1), (np.nan, 1, np.nan)]
)
def test_a_range_step_takes_in_zero(name, length, first, last, step):
    x = F32.stored([[first, *[0] * (length - 2), last]])
    check(name, [x], F32.stored(step), exact=True, extended=True)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("form", ROUNDED_FORMS)
def test_a_dense_layer_rounds_to_a_given_step_and_no_further(form, rows):
    model, (make, kernel), x = Model(extended=True), FORMS[form], np.float32(rng.normal(size=(rows, DEPTH)))
    weights, bias = make(model, (COLUMNS, DEPTH)), F32.stored(np.zeros(COLUMNS))
    rounded = model.add("ALLOW_ROUNDING", model.input(F32.stored(x)), model.input(F32.stored([1 / 16])))
    y = model.add("FULLY_CONNECTED", rounded, weights, bias, 0)
    (real,) = model.run([model.add("NEG", weights)], REFERENCE)
    expected = np.rint(x * 16) / 16 @ -real.real.T
    for isa in nnapi.usable_isas():
        (found,), kernels = kernels_of(model, [y], isa=isa)
        assert kernels == [f"dynamic {kernel}"]
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("form", ROUNDED_FORMS)
def test_a_dense_layer_quantises_each_row_by_itself(form):
    model, (make, kernel), x = Model(extended=True), FORMS[form], rows_like_a_transformers(35, DEPTH)
    weights, bias = make(model, (COLUMNS, DEPTH)), F32.stored(np.zeros(COLUMNS))
    ys = [model.add("FULLY_CONNECTED", rounding(model, rows), weights, bias, 0) for rows in (x, x[:1], x[19:22])]
    (real,) = model.run([model.add("NEG", weights)], REFERENCE)
    for isa in nnapi.usable_isas():
        (whole, one, few), kernels = kernels_of(model, ys, isa=isa)
        assert kernels.count(f"dynamic {kernel}") == 3, kernels
        assert_rounded_once(whole, x, -real.real)
        np.testing.assert_array_equal(one, whole[:1])
        np.testing.assert_array_equal(few, whole[19:22])
        np.testing.assert_array_equal(model.run(ys, CPU, threads=3, isa=isa)[0].data, whole)


def dense_on(x, numbers, isa=None):
    model = Model(extended=True)
    y = model.add("FULLY_CONNECTED", rounding(model, x), SYM8(1).stored(numbers), F32.stored(np.zeros(len(numbers))), 0)
    (actual,), kernels = kernels_of(model, [y], isa=isa)
    assert kernels == ["dynamic 8-bit gemm"]
    return actual


@each("depth", [250, 1024])
def test_no_sum_of_a_quantised_row_saturates(depth):
    signs = [
        np.ones(depth),
        -np.ones(depth),
        *(np.resize([1] * n + [-1] * n, depth) for n in (1, 2, 4)),
        *rng.choice([-1, 1], (12, depth)),
    ]
    x = np.float32([np.where(row > 0, high, high - 255) for row in signs for high in (255, 128, 0)])
    x[:, :2] = x.max(axis=1, keepdims=True, initial=0) - [0, 255]
    numbers = np.array([np.clip(row * size, -128, 127) for row in signs for size in (128, 90, 45, 20)])
    for isa in nnapi.usable_isas():
        np.testing.assert_allclose(dense_on(x, numbers, isa), x.astype(float) @ numbers.T, depth * 2**-24, 4)


def test_a_few_large_inputs_leave_the_others_their_precision():
    x, numbers = np.float32(rng.normal(size=(5, 512))), rng.integers(-127, 128, (40, 512))
    x[:, 7], numbers[:, 7] = 400, 0
    error = np.linalg.norm(dense_on(x, numbers) - x @ numbers.T, axis=1)
    np.testing.assert_array_less(error, coarsest_steps(x)[:, 0] / 12**0.5 * np.linalg.norm(numbers) / 5)


def test_a_row_that_is_not_finite_spoils_no_other():
    x, numbers = np.float32(rng.normal(size=(7, 256))), rng.integers(-1, 2, (64, 256))
    x[1, 5], x[2, 255], x[3], x[4], x[5] = np.nan, np.inf, 0, x[4] * 3e36, x[5] * 1e-25
    y, finite = dense_on(x, numbers), [0, 3, 4, 5, 6]
    assert np.isnan(y[1:3]).all()
    assert_rounded_once(y[finite], x[finite].astype(float), numbers)


@each("transposed", [False, True])
def test_a_batch_product_quantises_rows_for_weights_with_zero_points(transposed):
    model, x = Model(extended=True), rows_like_a_transformers(6, DEPTH).reshape(2, 3, DEPTH)
    shape, blocks = ((COLUMNS, DEPTH), (COLUMNS, 1)) if transposed else ((DEPTH, COLUMNS), (2, COLUMNS))
    weights = in_blocks(U8, 8, blocks, True)(model, shape)
    (actual,), kernels = kernels_of(model, [model.add("BATCH_MATMUL", rounding(model, x), weights, False, transposed)])
    real = -model.run([model.add("NEG", weights)], REFERENCE)[0].real
    assert kernels == ["dynamic 8-bit gemm"]
    assert_rounded_once(actual, x, real if transposed else real.T)


@each("stride", [1, 2])
def test_a_convolution_quantises_each_patch(stride):
    model, x = Model(extended=True), np.float32(rng.normal(size=(2, 7, 9, 43)))
    weights = random(PC8(rng.uniform(0.001, 0.002, 50)), (50, 3, 3, 43))
    y = model.add("CONV_2D", rounding(model, x), weights, F32.stored(np.zeros(50)), 1, 1, 1, 1, stride, stride, 0)
    (actual,), kernels = kernels_of(model, [y])
    patches = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3, 43), (1, 2, 3)
    )
    assert kernels == ["dynamic 8-bit conv"]
    assert_rounded_once(
        actual, patches[:, ::stride, ::stride].reshape(*actual.shape[:3], -1), weights.real.reshape(50, -1)
    )
    np.testing.assert_array_equal(model.run([y], CPU, threads=3)[0].data, actual)


# ---- Layers that share their rows, and tables that share their weights. ----


@each("rows", [1, 21])
@each("rounds", [False, True])
@pytest.mark.parametrize("form", ["float16", "int8 by channel", "int4 in blocks"])
def test_layers_that_share_their_rows_are_one_step(form, rounds, rows, monkeypatch):
    model, x = Model(extended=True), rows_like_a_transformers(rows, DEPTH)
    x = rounding(model, x) if rounds else model.input(F32.stored(x))
    gate, up, other = (
        model.add("FULLY_CONNECTED", x, FORMS[form][0](model, (n * COLUMNS, DEPTH)), random(F32, [n * COLUMNS]), 0)
        for n in (2, 2, 1)
    )
    swish = model.add("MUL", gate, model.add("LOGISTIC", gate), 0)
    outputs = [model.add("MUL", swish, up, 0), model.add("NEG", other)]
    together, kernels = kernels_of(model, outputs, threads=3)
    assert [name.count(" & ") for name in kernels] == [2], kernels
    monkeypatch.setenv("NNPORT_CPU_OFF", "fusion")
    apart, kernels = kernels_of(model, outputs)
    assert len(kernels) > 3
    np.testing.assert_allclose(together[0], apart[0], 1e-5, 1e-30)
    np.testing.assert_array_equal(together[1], apart[1])


@pytest.mark.parametrize("form", ["int8 by channel", "uint8", "int4 by channel", "int4 in blocks", "uint4 in tiles"])
def test_a_large_table_is_looked_up_in_its_panels(form):
    model, indices = Model(extended=True), I32.stored([[2099, 0, 17], [1000, 17, 2090]])
    table = FORMS[form][0](model, (2100, 512))
    assert_like_reference(model, model.add("GATHER", table, 0, model.input(indices)), "lookup")
