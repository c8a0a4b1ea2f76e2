"""Nodes that nnport-cpu merges or runs in another form: each must happen, and keep the reference's result."""

import numpy as np
from checks import each, random, weights
from nnapi import F32, S8, U8, Model
from test_long_tensors import compare


def convolve(model, x, kind, channels, columns):
    return model.add("CONV_2D", x, *weights(kind, (columns, 1, 1, channels), columns, 0.2), 1, 1, 1, 0)


@each("channels", [1, 4, 8])
@each("kind", [U8(0.04, 121), S8(0.03, -9), F32])
def test_a_depthwise_layer_of_few_channels_takes_several_pixels_at_once(kind, channels):
    for height, width, dilation in (3, 3, 1), (2, 5, 2), (1, 1, 1):
        model = Model()
        x, constants = (
            model.input(random(kind, (2, 9, 133, channels))),
            weights(kind, (1, height, width, channels), channels),
        )
        y = model.add("DEPTHWISE_CONV_2D", x, *constants, 1, 1, 1, 1, 0, np.bool_(False), dilation, dilation)
        compare(model, [y], exact=False)
        kernels = []
        model.run([y], "nnport-cpu", isa="portable", kernels=kernels)
        assert any("narrow" in kernel for kernel in kernels) == (channels > 1 and kind != F32)


@each("kind", [U8, S8])
def test_most_tables_of_straight_lines_become_ramps_and_change_no_byte(kind):
    ramps, draw = 0, np.random.default_rng(0)
    every_byte = np.arange(256).astype(kind(1, 0).dtype)
    for _ in range(40):
        before, after = (kind(draw.uniform(0.02, 0.1), int(draw.choice(every_byte))) for _ in range(2))
        slope, results, kernels = U8(1 / 64, 128).encode([draw.uniform(-1, 1)]), [], []
        for copies in 1, 33:
            model = Model(extended=True)
            x = model.add("DEQUANTIZE", model.input(before.stored(np.tile(every_byte, copies))), kind=F32)
            y = model.add("QUANTIZE", model.add("PRELU", x, F32.encode(slope.real)), kind=after)
            results.append(model.run([y], "nnport-cpu", isa="portable", kernels=kernels)[0].data)
        np.testing.assert_array_equal(results[1], np.tile(results[0], 33))
        assert kernels[0] == "lookup"
        ramps += kernels[1] == "ramp"
    assert ramps >= 20


@each("slopes", [1, 45])
def test_prelu_and_a_bound_end_a_convolution(slopes):
    model = Model()
    y = convolve(model, model.input(random(F32, (1, 13, 11, 20))), F32, 20, 45)
    y = model.add("MAXIMUM", model.add("PRELU", y, random(F32, [slopes])), np.float32([-0.4]))
    assert compare(model, [y], exact=False) == ["gemm"]


@each("kind", [F32, U8(0.04, 121)])
def test_the_product_of_a_squeeze_excite_block_starts_a_chain(kind):
    model = Model()
    x = model.input(random(kind, (1, 190, 190, 16)))
    mean = model.add("MEAN", x, np.int32([1, 2]), 1)
    factors = model.add("ADD", mean, random(kind, (1, 1, 1, 16)), 0)
    y = convolve(model, model.add("MUL", factors, x, 0), kind, 16, 8)
    assert "scale > gemm" in compare(model, [y], exact=False)


def test_functions_that_are_spelled_out_become_one():
    model = Model()
    a, b = model.input(random(F32, (30, 50))), model.input(random(F32, [50]))
    difference = model.add("SUB", a, b, 0)
    bounded = model.add("MINIMUM", model.add("MAXIMUM", a, np.float32([-1.5])), np.float32([0.5]))
    crossed = model.add("MINIMUM", model.add("MAXIMUM", a, np.float32([1])), np.float32([-1]))
    ceiling = model.add("NEG", model.add("FLOOR", model.add("NEG", a)))
    outputs = [model.add("MUL", difference, difference, 0), bounded, crossed, ceiling]
    assert sorted(compare(model, outputs, exact=False)) == ["ceil", "clamp", "clamp", "squared_difference"]


def test_signed_bytes_take_no_step_to_flip():
    model, kind = Model(), S8(0.03, -9)
    state, x = model.input(random(kind, (4, 50))), model.input(random(F32, (1, 50)))
    joined = model.add("CONCATENATION", state, model.add("QUANTIZE", x, kind=kind), 0)
    kept = model.add("SLICE", joined, np.int32([1, 0]), np.int32([4, 50]))
    total = model.add("ADD", model.add("REDUCE_MAX", joined, np.int32([0]), np.bool_(True)), state, 0)
    assert "flip" not in compare(model, [kept, total], exact=False)
