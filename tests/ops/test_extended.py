"""What extended models add to the core operations: ranks 0 to 16, int64, and hybrid weights."""

import functools

import checks
import numpy as np
from checks import each, fitted, random
from nnapi import B8, CPU, F32, I32, I64, PC8, REFERENCE, S8, SYM16, Model
from windows import VALID, convolve

check = functools.partial(checks.check, extended=True)
RANK_8 = 2, 1, 3, 1, 2, 2, 1, 3
BIG = 2**62 + 1  # a double does not hold it


def test_rank_zero():
    a, b = F32.stored(1.5), F32.stored(-4)
    check("MUL", [a, b, 0], F32.stored(-6))
    check("ADD", [a, F32.stored([1, 2]), 0], F32.stored([2.5, 3.5]))
    check("ABS", [b], F32.stored(4))
    check("PACK", [0, a, b], F32.stored([1.5, -4]))
    check("REDUCE_SUM", [F32.stored([1, 2]), [0], False], F32.stored(3))
    check("GATHER", [F32.stored([[1, 2], [3, 4]]), 0, I32.stored(1)], F32.stored([3, 4]))
    check("STRIDED_SLICE", [F32.stored([1, 2]), [1], [2], [1], 0, 0, 1], F32.stored(2))


def test_one_element_may_be_declared_with_rank_zero_or_one():
    model = Model(extended=True)
    x, scalar = model.input(F32.stored([1, 2, 3])), model.input(F32.stored(5))
    outputs = [
        model.add("SLICE", x, [2], [1], shape=()),
        model.add("STRIDED_SLICE", x, [1], [2], [1], 0, 0, 0, shape=()),
        model.add("ADD", scalar, F32.stored([1]), 0, shape=()),
        model.add("NEG", scalar, shape=[1]),
    ]
    for device in None, REFERENCE:
        assert [y.data.tolist() for y in model.run(outputs, device)] == [3, 2, 6, [-5]]


def test_rank_eight():
    x, other = random(F32, RANK_8), random(F32, (2, 1, 1, 2, 1))
    permutation, paddings = [7, 0, 5, 2, 1, 6, 4, 3], [[d % 2, d % 3 // 2] for d in range(8)]
    check("SUB", [x, other, 0], F32.encode(x.real - other.real))
    check("TRANSPOSE", [x, permutation], x.data.transpose(permutation))
    check("PAD", [x, paddings], np.pad(x.data, paddings))
    check("MEAN", [x, [0, -3], 0], F32.encode(x.real.mean((0, -3))))
    check("CONCATENATION", [x, x, 6], np.concatenate([x.data, x.data], 6))
    check("SOFTMAX", [x, 1.0, 2], F32.encode(np.exp(x.real) / np.exp(x.real).sum(2, keepdims=True)))


def test_int64_keeps_every_bit():
    a, b = I64.stored([BIG, -BIG, -(2**63), 7]), I64.stored([BIG - 1, 2, -1, 0])
    check("ADD", [a, b, 0], a.data + b.data)
    check("SUB", [b, a, 0], b.data - a.data)
    check("MUL", [a, b, 0], a.data * b.data)
    check("DIV", [a, b, 0], I64.stored([1, -BIG // 2, -(2**63), 0]))
    check("MINIMUM", [a, b], np.minimum(a.data, b.data))
    check("GREATER", [a, b], a.data > b.data)
    check("NEG", [a], -a.data)
    check("REDUCE_MAX", [a, [0], True], I64.stored([BIG]))
    check("ARGMAX", [I64.stored([[BIG - 1, BIG]]), 1], I32.stored([1]))
    check("GATHER", [a, 0, I64.stored([1, 0])], I64.stored([-BIG, BIG]))
    checks.check_refused("GATHER", [a, 0, I64.stored([2**32])], I64, reason=str(2**32), extended=True)


@each("kind", [I32, I64])
def test_integer_forms_of_float_operations(kind):
    x = kind.stored([[-7, 2, 9], [3, -1, 1]])
    check("ADD", [x, x, 3], np.clip(2 * x.data, 0, 6))
    check("POW", [x, kind.stored([3, 0, 5])], kind.stored(x.data ** [3, 0, 5]))
    check("REDUCE_SUM", [x, [1], False], kind.stored([4, 3]))
    check("REDUCE_PROD", [x, [0], False], kind.stored([-21, -2, 9]))


def test_casts_between_any_types():
    check("CAST", [F32.stored([0, -0.5, np.nan])], B8.stored([0, 1, 1]))
    check("CAST", [B8.stored([0, 1])], F32.stored([0, 1]))
    check("CAST", [F32.stored([1e30, -1e30, np.nan, -2.5])], I64.stored([2**63 - 1, -(2**63), 0, -2]))
    check("CAST", [I64.stored([2**32 + 5, -3])], I32.stored([5, -3]))


def test_sixteen_bit_quantisation():
    x, q = F32.stored([-1e6, -0.3, 0.125, 1e6]), SYM16(0.25).stored([-32768, -1, 1, 32767])
    check("QUANTIZE", [x], q, exact=True)
    check("DEQUANTIZE", [q], F32.encode(q.real))


def test_per_channel_quantisation():
    model = Model(extended=True)
    x = model.input(F32.stored([[1, 1], [-3, 99]]))
    (y,) = model.run([model.add("QUANTIZE", x, kind=PC8([1, 0.5], channel_dim=1), shape=x.shape)])
    assert y.data.tolist() == [[1, 2], [-3, 127]]


def test_wider_broadcasting():
    condition, a, b = random(B8, (3, 1)), random(F32, (2, 1, 4)), random(F32, (4,))
    check("SELECT", [condition, a, b], np.where(condition.data, a.data, b.data))
    a, b = random(F32, (2, 1, 1, 3, 4), -1, 1), random(F32, (5, 4, 2), -1, 1)
    check("BATCH_MATMUL", [a, b, False, False], F32.encode(a.real @ b.real))


@each("per_channel", [False, True])
def test_hybrid_weights(per_channel):
    def weights(shape, d):
        return random(PC8(np.linspace(0.002, 0.008, shape[d]), channel_dim=d) if per_channel else S8(0.005), shape)

    x, bias = random(F32, (1, 4, 5, 3), -1, 1), random(F32, 6)
    w = weights((6, 20), 0)
    check("FULLY_CONNECTED", [x, w, bias, 0], F32.encode(x.real.reshape(3, 20) @ w.real.T + bias.real))
    w = weights((6, 2, 3, 3), 0)
    check("CONV_2D", [x, w, bias, VALID, 1, 1, 0], F32.encode(convolve(x.real, w.real, [0] * 4, [1, 1]) + bias.real))
    w = weights((1, 2, 3, 6), 3)
    sums = convolve(x.real, w.real.transpose(3, 1, 2, 0), [0] * 4, [1, 1], groups=3)
    check("DEPTHWISE_CONV_2D", [x, w, bias, VALID, 1, 1, 2, 0], F32.encode(sums + bias.real))


@each("per_channel", [False, True])
def test_many_hybrid_weights_with_few_uses_stay_bytes(per_channel):
    def weights(*shape):
        return random(PC8(np.linspace(1e-4, 4e-4, shape[0])) if per_channel else S8(2e-4), shape)

    x, bias = random(F32, (1, 2, 5, 44), -1, 1), random(F32, 83)
    w = weights(83, 220)
    check("FULLY_CONNECTED", [x, w, bias, 0], F32.encode(x.real.reshape(2, 220) @ w.real.T + bias.real))
    w = weights(83, 3, 3, 44)
    inputs = [w, bias, 1, 1, 1, 1, 1, 1, 1]
    check("CONV_2D", [x, *inputs], F32.encode(np.maximum(convolve(x.real, w.real, [1] * 4, [1, 1]) + bias.real, 0)))
    model, kernels = Model(extended=True), []
    model.run([model.add("CONV_2D", model.input(x), *inputs)], CPU, kernels=kernels)
    assert kernels == ["8-bit conv"]


def test_weights_that_a_hybrid_and_a_quantised_layer_share():
    kind = S8(2**-6, -128)
    w, x = random(S8(2**-12), (32, 512)), random(kind, (2, 512))
    model = Model(extended=True)
    weights = model.constant(w)
    hybrid = model.add("FULLY_CONNECTED", model.input(F32.encode(x.real)), weights, F32.encode(np.zeros(32)), 0)
    quantised = model.add("FULLY_CONNECTED", model.input(x), weights, I32(2**-18).stored(np.zeros(32)), 0, kind=kind)
    floats, stored = model.run([hybrid, quantised], CPU, isa="portable")
    np.testing.assert_allclose(floats.real, x.real @ w.real.T, atol=1e-5)
    np.testing.assert_allclose(stored.data, kind.encode(x.real @ w.real.T).data, atol=1)


def test_per_channel_fully_connected():
    x, w, bias = random(S8(0.03, -9), (3, 10)), random(PC8([0.002, 0.004, 0.007]), (3, 10)), random(I32, 3, -50, 50)
    y = x.real @ w.real.T + bias.data * x.kind.scale * np.array(w.kind.scale)
    check("FULLY_CONNECTED", [x, w, bias, 0], fitted(S8, y))
