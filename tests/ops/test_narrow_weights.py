"""Weights in 16, 8, 4 and 2 bits: the operations that widen them, and the products and lookups that read through those."""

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
    expected = (x.data - (0 if centred else np.kron(zero_points.real, np.ones((2, 5))))) * np.kron(scales.real, np.ones((2, 5)))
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
    "int8 by channel": (dequantised(PC8, 8), "hybrid gemm"),
    "int8": (dequantised(SYM8(0.01), 8), "hybrid gemm"),
    "uint8": (dequantised(U8(0.01, 100), 8), "8-bit block gemm"),
    "int4 by channel": (dequantised(PC8, 4), "4-bit block gemm"),
    "uint4": (dequantised(U8(0.1, 7), 4), "4-bit block gemm"),
    "int2 by channel": (dequantised(PC8, 2), "hybrid gemm"),
    "int4 in blocks": (in_blocks(S8, 4, (COLUMNS, 8)), "4-bit block gemm"),
    "uint4 in tiles": (in_blocks(U8, 4, (COLUMNS // 2, 4), True), "4-bit block gemm"),
    "int8 in blocks": (in_blocks(S8, 8, (COLUMNS, 16), True), "8-bit block gemm"),
    "int4 in short blocks": (in_blocks(S8, 4, (COLUMNS, 64)), "8-bit block gemm"),
}


def assert_like_reference(model, y, kernel=None):
    (expected,) = model.run([y], REFERENCE)
    for isa in nnapi.usable_isas():
        kernels = []
        (actual,) = model.run([y], CPU, isa=isa, kernels=kernels)
        np.testing.assert_allclose(actual.data.astype(float), expected.data.astype(float), 0, 1 if y.kind.is_quantised else 2e-4)
        assert kernel is None or kernel in kernels, kernels
        np.testing.assert_array_equal(model.run([y], CPU, threads=3, isa=isa)[0].data, actual.data)


@each("rows", [1, 3, 7, 50])
@pytest.mark.parametrize("form", FORMS)
def test_a_dense_layer_keeps_its_weights_narrow(form, rows):
    model, (make, kernel) = Model(extended=True), FORMS[form]
    x = model.input(random(F32, (rows, DEPTH)))
    assert_like_reference(model, model.add("FULLY_CONNECTED", x, make(model, (COLUMNS, DEPTH)), random(F32, [COLUMNS]), 1), kernel)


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
    assert_like_reference(model, model.add("BATCH_MATMUL", x, FORMS[form][0](model, (COLUMNS, DEPTH)), False, transposed))


@pytest.mark.parametrize("form", FORMS)
def test_a_lookup_widens_only_its_rows(form):
    model, kernels = Model(extended=True), []
    y = model.add("GATHER", FORMS[form][0](model, (COLUMNS, DEPTH)), 0, model.input(I32.stored([[69, 0, 3], [3, 8, 41]])))
    assert_like_reference(model, y)
    model.run([y], CPU, kernels=kernels)
    assert kernels[0] == "gather" and {"from_half", "dequantise"} & set(" + ".join(kernels).split(" + "))


@each("rows", [1, 50])
def test_a_quantised_layer_keeps_4_bit_weights(rows):
    model = Model(extended=True)
    x, weights = model.input(random(S8(0.02, 5), (rows, DEPTH))), stored(model, PC8(rng.uniform(0.01, 0.02, COLUMNS)), 4, (COLUMNS, DEPTH))
    assert_like_reference(model, model.add("FULLY_CONNECTED", x, weights, random(I32, [COLUMNS]), 0, kind=S8(0.03, -3)), "4-bit gemm")
