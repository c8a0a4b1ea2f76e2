"""Small models that could ask for vast memory. Each has 1 GiB, and gets its answer or a refusal that names a limit."""

import resource
from pathlib import Path

import numpy as np
import pytest
from checks import FLOATS, assert_close, each, random, unsanitized, weights
from nnapi import CPU, F32, I32, REFERENCE, S8, U8, Error, Model, Unsupported
from test_recurrent import NORMS, RNN_BLOCK, TANH, WEIGHTS, lstm_scalars, make_cell, pick

KINDS = [F32, U8(0.04, 121), S8(0.04, -7)]


@pytest.fixture(autouse=True)
def one_more_gibibyte():
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def kernels_that_agree(model, *outputs):
    """Compares nnport-cpu with the reference, and returns the kernels of its steps."""
    kernels = []
    results = model.run(outputs, CPU, threads=1, kernels=kernels)
    for actual, expected in zip(results, model.run(outputs, REFERENCE), strict=True):
        assert_close(actual, expected)
    return kernels


@each("kind", KINDS)
def test_a_transposed_convolution_with_far_more_phases_than_taps(kind):
    model, depth = Model(), 2**16
    x = model.input(random(kind, (1, 2, 2, depth)))
    y = model.add("TRANSPOSE_CONV_2D", x, *weights(kind, (1, 1, 1, depth), 1, 0.01), 0, 0, 0, 0, 200, 200, 0, False)
    assert "reference" in kernels_that_agree(model, y)


@each("kind", KINDS)
@each("stride", [1, 100])
@each("constant", [False, True])
def test_a_convolution_of_almost_nothing_but_padding(kind, stride, constant):
    model, depth, padding = Model(extended=True), 2**16, 100 * stride
    x = model.input(random(kind, (1, 1, 1, depth)))
    x = model.constant(kind.stored(x.value)) if constant else x
    y = model.add("CONV_2D", x, *weights(kind, (1, 1, 1, depth), 1, 0.01), *[padding] * 4, stride, stride, 0)
    assert "reference" in kernels_that_agree(model, y)


def test_a_depthwise_convolution_with_a_huge_multiplier_and_stride():
    model, count = Model(), 2**14
    x = model.input(random(F32, (1, 300, 300, 1)))
    y = model.add("DEPTHWISE_CONV_2D", x, *weights(F32, (1, 1, 1, count), count, 0.01), 0, 0, 0, 0, 299, 299, count, 0)
    kernels_that_agree(model, y)


def test_an_average_that_turns_a_column_into_a_row():
    model, side = Model(), 20_000
    x = model.input(random(F32, (1, side, 1, 1), 1, 2))
    y = model.add("AVERAGE_POOL_2D", x, 299, 299, 0, 0, 1, 1, 300, side, 0, False)
    assert "reference" in kernels_that_agree(model, y)


@each("kind", FLOATS)
@each("name", ["UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN"])
def test_a_long_sequence_of_undeclared_length(kind, name):
    model, cell = Model(), make_cell(kind, "rnn" if "RNN" in name else "coupled", units=1, inputs=1)
    x = model.input(random(kind, (45_000, 3, 1)), (0, 3, 1))
    cell["h"] = model.input(cell["h"])
    if "RNN" in name:
        inputs = [*pick(cell, RNN_BLOCK) * 2, kind, kind, kind, TANH, True, False]
    else:
        inputs = [*pick(cell, WEIGHTS + " h c", kind), *lstm_scalars(kind, TANH, (0, 0)), True]
        inputs += pick(cell, NORMS, kind)
    outputs = model.operation(name, [x, *inputs], [kind] * (4 if "RNN" in name else 3))
    assert "reference" in kernels_that_agree(model, *outputs)


@each("time_major", [0, 1])
def test_a_sequence_is_declined_for_its_steps_and_not_for_its_batch(time_major):
    def run(steps, batches):
        model, cell = Model(), make_cell(F32, "rnn", units=1, inputs=1) | {"h": random(F32, (batches, 1))}
        x = model.input(random(F32, (steps, batches, 1) if time_major else (batches, steps, 1)))
        y = model.add("UNIDIRECTIONAL_SEQUENCE_RNN", x, *pick(cell, RNN_BLOCK), TANH, time_major)
        return kernels_that_agree(model, y)

    assert "reference" not in run(2, 4097)
    with pytest.raises(Unsupported):
        run(4097, 2)


def test_sequences_share_one_allowance_of_unrolled_steps():
    model, cell = Model(), make_cell(F32, "rnn", units=1, inputs=1)
    inputs = [model.input(random(F32, (steps, 3, 1)), (0, 3, 1)) for steps in (1000, 81_000)]  # each alone would fit
    outputs = [model.add("UNIDIRECTIONAL_SEQUENCE_RNN", x, *pick(cell, RNN_BLOCK), TANH, 1) for x in inputs]
    assert kernels_that_agree(model, *outputs).count("reference") == 1


@unsanitized
def test_a_long_chain_on_a_large_computed_constant():
    model = Model()
    y = model.add("TILE", model.constant(np.arange(1024, dtype=np.float32)), [1024])
    for _ in range(301):
        y = model.add("NEG", y)
    y = model.add("ADD", model.add("REDUCE_MIN", y, [0], False), model.input(np.float32([23])), 0)
    assert model.run([y], CPU, threads=1)[0].data == [-1000]


@unsanitized
def test_large_tensors_that_come_and_go_among_many_that_stay():
    model = Model()
    small = model.input(np.float32([1]))
    kept = [model.add("ADD", small, np.float32([i]), 0) for i in range(300)]
    y = model.add("TILE", kept[-1], [2**20])
    for _ in range(300):
        y = model.add("CONCATENATION", y, small, 0)
    y = model.add("CONCATENATION", model.add("REDUCE_MAX", y, [0], True), *kept, 0)
    assert model.run([y], CPU, threads=1)[0].data.tolist() == [300, *range(1, 301)]


@pytest.mark.parametrize(("count", "limit"), [(2**29, "268435456"), (2**30, "4294967295")])
def test_a_parameter_that_comes_from_a_huge_tensor_is_refused(count, limit):
    model = Model(extended=True)
    size = model.add("REDUCE_MAX", model.add("FILL", [count], 4, kind=I32), [0], True)
    y = model.add("RESHAPE", model.input(random(F32, (2, 2))), size)
    with pytest.raises(Error, match=f"FILL.*limit of {limit} bytes"):
        model.run([y])
