"""The integer LSTMs and SVDF give the same bytes on every device. tests/tflite holds them to their arithmetic."""

import nnapi
import numpy as np
import pytest
from checks import INT_MAX, check, check_refused, covers, each, random, rng
from nnapi import I32, S8, SYM8, SYM16, Model
from test_recurrent import OPTIONS, lstm16_inputs, make_lstm16_cell, quantised_inputs, run_reference

from tests.tflite import fixed_point as fixed

X, HIDDEN = S8(0.008, -20), S8(0.009, -7)


def make_cell(options, batches, inputs, units, cell_exponent=-11, wild=False):
    """A wild one has scales and biases of any size, so that everything saturates somewhere."""

    def scale(usual):
        return usual * 2 ** (rng.uniform(-14, 14) * wild)

    def bias(count):
        return I32.stored(rng.integers(-1000, 1000, count) << rng.integers(0, 20 if wild else 2, count))

    width = units // 2 + 1 if "projection" in options else units
    cell = {"h": random(S8(0.01, 13) if "projection" in options else HIDDEN, (batches, width))}
    cell |= {"c": random(SYM16(2.0**cell_exponent), (batches, units))}
    for k in "fco" if "coupled" in options else "ifco":
        cell |= {"W" + k: random(SYM8(scale(0.02 / inputs**0.5)), (units, inputs)), "b" + k: bias(units)}
        cell |= {"R" + k: random(SYM8(scale(0.02 / width**0.5)), (units, width))}
        cell |= {"P" + k: random(SYM16(scale(2**-17)), units)} if "peephole" in options and k != "c" else {}
        cell |= {"L" + k: random(SYM16(scale(2**-14)), units)} if "norm" in options else {}
    cell |= {"Wp": random(SYM8(scale(0.02 / units**0.5)), (width, units))} if "projection" in options else {}
    return cell | ({"bp": bias(width)} if "bias" in options else {})


def kinds_of(cell):
    return [cell["h"].kind, cell["c"].kind, cell["h"].kind]


def check_against_reference(name, inputs, kinds):
    model = Model(extended=name.startswith("INTEGER"))
    outputs = model.operation(name, [model.input(inputs[0]), *inputs[1:]], kinds)
    for found, wanted in zip(model.run(outputs, nnapi.CPU), model.run(outputs, nnapi.REFERENCE), strict=True):
        np.testing.assert_array_equal(found.data, wanted.data)


@covers("INTEGER_LSTM")
@each("options", OPTIONS)
@each("time_major", [False, True])
def test_a_sequence_is_so_many_quantised_steps(name, options, time_major):
    first, xs, ys = make_cell(options, 3, 5, 6), random(X, (4, 3, 5)), []
    cell = dict(first)
    for x in xs.data:
        inputs = quantised_inputs(cell, X.stored(x), [4.0, 0.0], HIDDEN)
        cell["h"], cell["c"], y = run_reference("QUANTIZED_LSTM", inputs, kinds_of(cell))
        ys.append(y.data)
    axis = int(not time_major)
    inputs = [*quantised_inputs(first, X.stored(xs.data.swapaxes(0, axis)), [4.0, 0.0], HIDDEN), time_major]
    check(name, inputs, cell["h"], cell["c"], y.kind.stored(np.stack(ys, axis)), exact=True, extended=True)


@each("name", ["QUANTIZED_LSTM", "INTEGER_LSTM"])
@each("options", OPTIONS)
@each("wild", [False, True])
def test_random_cells_equal_the_reference(name, options, wild):
    for _ in range(12):
        steps, batches, inputs, units = map(int, rng.integers(1, [6, 4, 80, 80]))
        cell = make_cell(options, batches, inputs, units, rng.integers(-15, -8), wild)
        clips = [float(limit) for limit in rng.choice([0, 0.001, 0.3, 1.3, 1e9], 2)]
        x = random(X, (batches, steps, inputs) if name == "INTEGER_LSTM" else (batches, inputs))
        operands = quantised_inputs(cell, x, clips, HIDDEN, 2 ** rng.uniform(-13, -10))
        check_against_reference(name, operands + [False] * (name == "INTEGER_LSTM"), kinds_of(cell))


@pytest.mark.parametrize(("steps", "batches", "units"), [(2, 1, 400), (2, 70, 100), (5000, 1, 3)])
def test_large_layers_equal_the_reference(steps, batches, units):
    """The products, and then the cells, are shared among threads."""
    cell = make_cell("projection bias", batches, 90, units)
    inputs = quantised_inputs(cell, random(X, (steps, batches, 90)), [0.0, 0.0], HIDDEN)
    check_against_reference("INTEGER_LSTM", [*inputs, True], kinds_of(cell))


@each("cell_exponent", range(-15, -8))
def test_every_cell_state_equals_the_reference(cell_exponent):
    """The peepholes pass each to a sigmoid as it is."""
    cell = make_cell("peephole", 2**16 // 8, 1, 8, cell_exponent)
    cell |= {"c": cell["c"].kind.stored(np.arange(-(2**15), 2**15).reshape(-1, 8))}
    cell |= {key: t.kind.stored(0 * t.data) for key, t in cell.items() if key in ("Wf", "Rf", "bf")}
    cell |= {"Pf": SYM16(2.0 ** (-12 - cell_exponent)).stored(np.ones(8))}
    inputs = quantised_inputs(cell, random(X, (2**16 // 8, 1)), [0.0, 0.0], HIDDEN)
    check_against_reference("QUANTIZED_LSTM", inputs, kinds_of(cell))


def test_a_bias_that_leaves_no_room_does_not_wrap():
    cell = make_cell("", 2, 9, 4) | {"bc": I32.stored(np.full(4, INT_MAX))}
    inputs = quantised_inputs(cell, random(X, (2, 9)), [0.0, 0.0], HIDDEN)
    check_against_reference("QUANTIZED_LSTM", inputs, kinds_of(cell))


def test_steps_that_share_weights_keep_their_own_zero_points():
    cell, model = make_cell("projection", 2, 9, 6), Model()
    shared = {key: model.constant(t) for key, t in cell.items()}
    outputs = []
    for kind in X, X, S8(X.scale, 31), S8(0.02, 31):
        inputs = quantised_inputs(shared, model.input(random(kind, (2, 9))), [0.0, 0.0], HIDDEN)
        shared["h"], shared["c"], y = model.operation(
            "QUANTIZED_LSTM", inputs, [(cell[key].kind, cell[key].data.shape) for key in "hch"]
        )
        outputs.append(y)
    for found, wanted in zip(model.run(outputs, nnapi.CPU), model.run(outputs, nnapi.REFERENCE), strict=True):
        np.testing.assert_array_equal(found.data, wanted.data)


def test_the_16_bit_lstm_equals_the_reference():
    for _ in range(20):
        cell, _, x = make_lstm16_cell()
        cell["c"] = random(cell["c"].kind, cell["c"].data.shape)
        check_against_reference("QUANTIZED_16BIT_LSTM", lstm16_inputs(cell, x), [cell["c"].kind, x.kind])


@covers("INTEGER_SVDF")
@pytest.mark.parametrize(("units", "rank", "slots", "has_bias"), [(6, 1, 4, True), (19, 2, 21, False), (1, 3, 1, True)])
def test_svdf(name, units, rank, slots, has_bias):
    """Any state and time weights, so the sums wrap."""
    filters, y = units * rank, S8(0.3, 5)
    x, features, in_time = random(X, (3, 9)), random(SYM8(0.01), (filters, 9)), random(SYM16(1e-4), (filters, slots))
    state, bias = random(SYM16(5e-5), (3, filters * slots)), random(I32, units)
    newest = (x.data.astype(np.int64) - X.zero_point) @ features.data.T
    newest = fixed.saturate(fixed.rescale(newest, fixed.ratio(X.scale, features.kind.scale, state.kind.scale)))
    kept = np.dstack([state.data.reshape(3, filters, slots)[..., 1:], newest])
    sums = ((kept * in_time.data).reshape(3, units, -1).sum(2) + has_bias * bias.data).astype(np.int32)
    steps = fixed.rescale(sums.astype(np.int64), fixed.ratio(state.kind.scale, in_time.kind.scale, y.scale))
    expected = state.kind.stored(kept.reshape(3, -1)), y.stored(fixed.saturate(steps + y.zero_point, 8))
    check(name, [x, features, in_time, bias if has_bias else I32, state, rank], *expected, exact=True, extended=True)


def test_shapes_that_do_not_fit_are_refused():
    cell = make_cell("", 3, 5, 6)
    inputs = [*quantised_inputs(cell, random(X, (3, 4, 5)), [0.0, 0.0], HIDDEN), True]
    check_refused(
        "INTEGER_LSTM", inputs, *kinds_of(cell), reason=r"output_state must have shape \[4, 6\]", extended=True
    )
    inputs = [random(X, (3, 5)), random(SYM8, (6, 5)), random(SYM16, (6, 4)), I32, random(SYM16, (3, 24)), 4]
    check_refused("INTEGER_SVDF", inputs, SYM16, X, reason="rank must divide", extended=True)
