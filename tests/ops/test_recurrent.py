"""The RNNs, the LSTMs and SVDF against their formulas. Quantised LSTMs are compared with the float cell."""

import nnapi
import numpy as np
import pytest
from checks import FLOATS, activate, check, check_refused, covers, each, random, real_scalar, rng
from nnapi import F32, I32, S8, SYM8, SYM16, U8, Model, Result

TANH, SIGMOID = 4, 6
BATCHES, STEPS, INPUTS, AUX_INPUTS = 3, 4, 5, 2
WEIGHTS = "Wi Wf Wc Wo Ri Rf Rc Ro Pi Pf Po bi bf bc bo Wp bp"
NORMS, AUX, RNN_BLOCK = "Li Lf Lc Lo", "Ai Af Ac Ao", "Wc Rc bc h"
OPTIONS = ["", "coupled", "peephole projection", "norm projection bias", "coupled peephole norm"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def squash(x, code):
    return np.tanh(x) if code == TANH else sigmoid(x) if code == SIGMOID else activate(x, code)


def clip(x, limit):
    return np.clip(x, -limit, limit) if limit > 0 else x


def make_cell(kind, options="", units=6, inputs=INPUTS):
    """The operands of one direction, by their names in the formulas."""
    options = options.split()
    width = units - 2 if "projection" in options else units
    shapes = {"h": (BATCHES, width)} if "rnn" in options else {"h": (BATCHES, width), "c": (BATCHES, units)}
    for k in "c" if "rnn" in options else "fco" if "coupled" in options else "ifco":
        shapes |= {"W" + k: (units, inputs), "R" + k: (units, width), "b" + k: (units,)}
        shapes |= {"A" + k: (units, AUX_INPUTS)} if "aux" in options else {}
        shapes |= {"P" + k: (units,)} if "peephole" in options and k != "c" else {}
        shapes |= {"L" + k: (units,)} if "norm" in options else {}
    shapes |= {"Wp": (width, units)} if "projection" in options else {}
    shapes |= {"bp": (width,)} if "bias" in options else {}
    return {name: random(kind, shape, -0.7, 0.7) for name, shape in shapes.items()}


def pick(cell, names, kind=F32):
    return [cell.get(name, kind) for name in names.split()]


def advance(v, x, aux, act, clips, keep):
    """One step on a cell of real values. `keep` gives what a state, by name, holds of its new value."""

    def gate(k):
        a = x @ v["W" + k].T + v["h"] @ v["R" + k].T
        a += aux @ v["A" + k].T if "A" + k in v else 0
        a += v["P" + k] * v["c"] if "P" + k in v else 0
        if "L" + k in v:
            a = v["L" + k] * (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-8)
        return a + v["b" + k]

    if "c" not in v:
        v["h"] = squash(gate("c"), act)
        return
    f = sigmoid(gate("f"))
    i = sigmoid(gate("i")) if "Wi" in v else 1 - f
    v["c"] = keep("c", clip(f * v["c"] + i * squash(gate("c"), act), clips[0]))
    m = sigmoid(gate("o")) * squash(v["c"], act)
    v["h"] = keep("h", clip(m @ v["Wp"].T + v.get("bp", 0), clips[1]) if "Wp" in v else m)


def unroll(cell, x, act, clips=(0, 0), time_major=True, aux=None, backward=False):
    """The sequence of outputs, and the list of final states."""

    def keep(name, value):
        return cell[name].kind.encode(value).real if cell[name].kind.is_quantised else value

    values, axis = {name: tensor.real for name, tensor in cell.items()}, 0 if time_major else 1
    results = [None] * x.shape[axis]
    for t in reversed(range(len(results))) if backward else range(len(results)):
        advance(values, x.take(t, axis), None if aux is None else aux.take(t, axis), act, clips, keep)
        results[t] = values["h"]
    return np.stack(results, axis), [values[name] for name in ("h", "c") if name in values]


def sequence(kind, time_major, width=INPUTS):
    return random(kind, (STEPS, BATCHES, width) if time_major else (BATCHES, STEPS, width), -1, 1)


def lstm_scalars(kind, act, clips):
    return [act, *(real_scalar(kind, limit) for limit in clips)]


@covers("RNN")
@each("kind", FLOATS)
@each("act", [0, 1, 2, 3, TANH, SIGMOID])
def test_rnn(name, kind, act):
    cell, x = make_cell(kind, "rnn"), random(kind, (BATCHES, INPUTS), -9, 9)
    _, (h,) = unroll(cell, x.real[None], act)
    check(name, [x, *pick(cell, RNN_BLOCK), act], kind.encode(h), kind.encode(h))


@covers("UNIDIRECTIONAL_SEQUENCE_RNN")
@each("kind", FLOATS)
@each("time_major", [0, 1])
@each("output_count", [1, 2])
def test_sequence_rnn(name, kind, time_major, output_count):
    cell, x = make_cell(kind, "rnn"), sequence(kind, time_major)
    y, states = unroll(cell, x.real, TANH, time_major=time_major)
    check(name, [x, *pick(cell, RNN_BLOCK), TANH, time_major], *map(kind.encode, [y, *states][:output_count]))


@covers("LSTM")
@each("kind", FLOATS)
@each("options", OPTIONS)
@pytest.mark.parametrize(("act", "clips"), [(TANH, (0, 0)), (0, (0.5, 0.25)), (1, (0, 0)), (SIGMOID, (0.25, 0))])
def test_lstm(name, kind, options, act, clips):
    cell, x = make_cell(kind, options), random(kind, (BATCHES, INPUTS))
    _, (h, c) = unroll(cell, x.real[None], act, clips)
    norms = pick(cell, NORMS, kind) if "norm" in options else []
    scratch = np.zeros((BATCHES, c.shape[1] * (3 if "coupled" in options else 4)))
    inputs = [x, *pick(cell, WEIGHTS + " h c", kind), *lstm_scalars(kind, act, clips), *norms]
    check(name, inputs, *map(kind.encode, [scratch, h, c, h]))


@covers("UNIDIRECTIONAL_SEQUENCE_LSTM")
@each("kind", FLOATS)
@each("options", OPTIONS)
@pytest.mark.parametrize(("time_major", "clips", "output_count"), [(True, (0.5, 0.25), 1), (False, (-1, -1), 3)])
def test_sequence_lstm(name, kind, options, time_major, clips, output_count):
    cell, x = make_cell(kind, options), sequence(kind, time_major)
    y, states = unroll(cell, x.real, TANH, clips, time_major)
    inputs = [x, *pick(cell, WEIGHTS + " h c", kind), *lstm_scalars(kind, TANH, clips), time_major]
    check(name, inputs + pick(cell, NORMS, kind), *map(kind.encode, [y, *states][:output_count]))


CELLS = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


def recurrence(cell, steps, batches, units, lengths, backward):
    """The inputs of RECURRENCE, and its outputs."""
    sums = random(F32, (steps, batches, CELLS[cell] * units), -1, 1)
    weights = random(F32, (CELLS[cell] * units, units), -(units**-0.5), units**-0.5)
    bias, state, cell_state = (random(F32, shape, -1, 1) for shape in ((units,), (batches, units), (batches, units)))
    h, c, states = state.real, cell_state.real * (cell == "lstm"), np.zeros((steps, batches, units))
    for t in reversed(range(steps)) if backward else range(steps):
        s, r = np.split(sums.real[t], CELLS[cell], 1), np.split(h @ weights.real.T, CELLS[cell], 1)
        a, new_c = np.add(s, r), c
        if cell == "lstm":
            new_c = sigmoid(a[2]) * c + sigmoid(a[0]) * np.tanh(a[3])
            new_h = sigmoid(a[1]) * np.tanh(new_c)
        elif cell == "gru":
            new_h = sigmoid(a[0]) * h + (1 - sigmoid(a[0])) * np.tanh(s[2] + sigmoid(a[1]) * (r[2] + bias.real))
        else:
            new_h = np.tanh(a[0]) if cell == "tanh" else np.maximum(a[0], 0)
        runs = t < np.reshape(lengths or steps, (-1, 1))
        states[t], c = np.where(runs, new_h, h), np.where(runs, new_c, c)
        h = states[t].copy()
    optional = (bias if cell == "gru" else F32), state, (cell_state if cell == "lstm" else F32)
    inputs = [sums, weights, *optional, I32.stored(lengths) if lengths else I32, list(CELLS).index(cell), backward]
    return inputs, [F32.encode(states), F32.encode(c)]


@covers("RECURRENCE")
@each("cell", CELLS)
@each("backward", [False, True])
@pytest.mark.parametrize(("steps", "batches", "lengths"), [(1, 1, None), (5, 14, None), (4, 5, [2, 0, 9, 4, -1])])
def test_recurrence(name, cell, backward, steps, batches, lengths):
    inputs, outputs = recurrence(cell, steps, batches, 19, lengths, backward)
    check(name, inputs, *outputs, extended=True)


@each("cell", ["gru", "lstm"])
@each("backward", [False, True])
def test_threads_share_the_steps_of_a_large_cell_and_change_no_bit(cell, backward):
    inputs, expected = recurrence(cell, 4, 2, 650, [4, 2], backward)
    model, results, steps = Model(extended=True), [], []
    outputs = model.operation("RECURRENCE", [model.input(inputs[0]), *inputs[1:]], [(F32, None)] * 2)
    for threads in 1, 3:
        kernels = []
        results.append(np.concatenate([t.data.ravel() for t in model.run(outputs, nnapi.CPU, threads, None, kernels)]))
        steps.append(kernels.count("recurrence"))
    assert steps == [1, 4]
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], np.concatenate([t.data.ravel() for t in expected]), atol=1e-5)


@covers("ROUNDING_LSTM")
@each("options", OPTIONS)
@each("time_major", [False, True])
@each("h_kind", [S8(1 / 16, -3), SYM16(1 / 64)])
def test_rounding_lstm(name, options, time_major, h_kind):
    """The steps are so coarse that a state which was not rounded would show."""
    cell, x = make_cell(F32, options), sequence(F32, time_major)
    kinds = {"h": h_kind, "c": SYM16(1 / 8)}
    cell |= {state: kind.encode(cell[state].real) for state, kind in kinds.items()}
    y, (h, c) = unroll(cell, x.real, TANH, (0.6, 0), time_major)
    inputs = [x, *pick(cell, WEIGHTS + " h c"), TANH, 0.6, 0.0, time_major, *pick(cell, NORMS)]
    check(name, inputs, h_kind.encode(y), h_kind.encode(h), kinds["c"].encode(c), exact=True, extended=True)


@each("options", ["", "coupled"])
def test_a_sequence_lstm_too_wide_for_its_gates_to_share_a_product(options):
    cell = {name: F32.encode(t.real / 10) for name, t in make_cell(F32, options, units=130).items()}
    x = sequence(F32, True)
    inputs = [x, *pick(cell, WEIGHTS + " h c"), TANH, 0.0, 0.0, True, *pick(cell, NORMS)]
    check("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, F32.encode(unroll(cell, x.real, TANH)[0]))


def test_sequence_lstm_ignores_a_spare_peephole_and_projection_bias():
    cell, x = make_cell(F32, "coupled peephole"), sequence(F32, True)
    y, _ = unroll(cell, x.real, TANH)
    cell |= {"Pi": cell["Pf"], "bp": cell["bf"]}
    inputs = [x, *pick(cell, WEIGHTS + " h c"), TANH, 0.0, 0.0, True, *pick(cell, NORMS)]
    check("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, F32.encode(y))


def two_way_inputs(x, forward, backward, aux, merge, time_major, clips=(0, 0)):
    def both(names):
        return pick(forward, names, x.kind) + pick(backward, names, x.kind)

    if "c" not in forward:
        return [x, *both(RNN_BLOCK), aux, *both("Ac"), TANH, time_major, merge]
    scalars = lstm_scalars(x.kind, TANH, clips)
    return [x, *both(WEIGHTS), *both("h c"), aux, *both(AUX), *scalars, merge, time_major, *both(NORMS)]


@covers("BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM")
@each("kind", FLOATS)
@each("mode", ["plain", "aux", "parallel"])
@each("merge", [False, True])
@pytest.mark.parametrize(("time_major", "with_states"), [(True, False), (False, True)])
def test_bidirectional(name, kind, mode, merge, time_major, with_states):
    """The directions differ in every size and option."""
    options = ("rnn", "rnn") if "RNN" in name else ("peephole projection bias", "coupled norm")
    forward = make_cell(kind, f"{options[0]} {mode}")
    backward = make_cell(kind, f"{options[1]} {mode}", 7, AUX_INPUTS if mode == "parallel" else INPUTS)
    x, aux, clips = sequence(kind, time_major), sequence(kind, time_major, AUX_INPUTS), (0.75, 0.5)
    fy, f_states = unroll(forward, x.real, TANH, clips, time_major, aux.real)
    by, b_states = unroll(backward, (aux if mode == "parallel" else x).real, TANH, clips, time_major, aux.real, True)
    expected = ([np.concatenate([fy, by], 2)] if merge else [fy, by]) + (f_states + b_states if with_states else [])
    inputs = two_way_inputs(x, forward, backward, kind if mode == "plain" else aux, merge, time_major, clips)
    check(name, inputs, *map(kind.encode, expected))


@covers("SVDF")
@each("kind", FLOATS)
@pytest.mark.parametrize(("rank", "slots", "act", "has_bias"), [(1, 4, 0, True), (2, 3, TANH, False), (3, 1, 1, True)])
def test_svdf(name, kind, rank, slots, act, has_bias):
    shapes = (BATCHES, INPUTS), (6, INPUTS), (6, slots), (6 // rank,), (BATCHES, 6 * slots)
    x, features, times, bias, state = (random(kind, shape, -1, 1) for shape in shapes)
    memory = state.real.reshape(BATCHES, 6, slots)
    memory[..., -1] = x.real @ features.real.T
    y = squash((memory * times.real).reshape(BATCHES, 6 // rank, -1).sum(2) + has_bias * bias.real, act)
    shifted = np.pad(memory[..., 1:], [(0, 0), (0, 0), (0, 1)]).reshape(BATCHES, -1)
    inputs = [x, features, times, bias if has_bias else kind, state, rank, act]
    check(name, inputs, kind.encode(shifted), kind.encode(y))


def run_reference(name, inputs, kinds):
    model = Model()
    return model.run(model.operation(name, [model.input(inputs[0]), *inputs[1:]], kinds), nnapi.REFERENCE)


def as_bias(reals, scale):
    """The operand, and a tensor of the values that it stands for."""
    steps = np.round(reals / scale)
    return I32(scale).stored(steps), F32.stored(steps * scale)


def lstm16_inputs(cell, x):
    return [x, *pick(cell, "Wi Wf Wc Wo Ri Rf Rc Ro bi bf bc bo c h")]


def make_lstm16_cell():
    activations, weights = U8(1 / 128, 128), U8(1 / 256, 100)
    kinds = {"W": weights, "R": weights, "h": activations, "c": SYM16(2**-11)}
    cell, reals = {}, {}
    for key, tensor in make_cell(F32).items():
        if key[0] == "b":
            cell[key], reals[key] = as_bias(tensor.real, weights.scale / 128)
        else:
            cell[key] = reals[key] = kinds[key[0]].encode(tensor.real)
    return cell, reals, random(activations, (BATCHES, INPUTS))


@covers("QUANTIZED_16BIT_LSTM")
def test_quantised_16_bit_lstm(name):
    cell, reals, x = make_lstm16_cell()
    for k in "ifco":  # each weight row is R then W, against data of x then h
        rows = np.hstack([cell["R" + k].real, cell["W" + k].real])
        reals["W" + k], reals["R" + k] = F32.stored(rows[:, :INPUTS]), F32.stored(rows[:, INPUTS:])
    _, (h, c) = unroll(reals, x.real[None], TANH)
    new_c, new_h = run_reference(name, lstm16_inputs(cell, x), [cell["c"].kind, cell["h"].kind])
    np.testing.assert_allclose(new_c.real, c, atol=3 * 2**-11)
    np.testing.assert_allclose(new_h.real, h, atol=1 / 128)


def make_quantised_cell(options, cell_exponent, x_scale, hidden):
    projected = "projection" in options
    kinds = {"W": SYM8(0.006), "R": SYM8(0.007), "P": SYM16(2**-15), "L": SYM16(2**-14)}
    kinds |= {"h": S8(0.01, 13) if projected else hidden, "c": SYM16(2.0**cell_exponent)}
    gate_bias_scale = kinds["L"].scale / 1024 if "norm" in options else kinds["W"].scale * x_scale
    cell, reals = {}, {}
    for key, tensor in make_cell(F32, options, units=16).items():
        if key[0] == "b":
            scale = kinds["W"].scale * hidden.scale if key == "bp" else gate_bias_scale
            cell[key], reals[key] = as_bias(tensor.real, scale)
        else:
            cell[key] = reals[key] = kinds[key[0]].encode(tensor.real)
    return cell, reals


def quantised_inputs(cell, x, clips, hidden, gate_scale=2.0**-12):
    inputs = [x, *pick(cell, "Wi Wf Wc Wo Ri Rf Rc Ro", SYM8), *pick(cell, "Pi Pf Po", SYM16)]
    inputs += [*pick(cell, "bi bf bc bo", I32), cell.get("Wp", SYM8), *pick(cell, "bp h c", I32)]
    return [*inputs, *pick(cell, NORMS, SYM16), *clips, *[gate_scale] * 4, hidden.zero_point, hidden.scale]


@covers("QUANTIZED_LSTM")
@each("options", OPTIONS)
@pytest.mark.parametrize(("cell_exponent", "clips"), [(-11, (0.0, -1.0)), (-9, (0.5, 0.25)), (-14, None)])
def test_quantised_lstm(name, options, cell_exponent, clips):
    x, hidden = random(S8(0.008, -20), (BATCHES, INPUTS)), S8(0.009, -7)
    cell, reals = make_quantised_cell(options, cell_exponent, x.kind.scale, hidden)
    _, (h, c) = unroll(reals, x.real[None], TANH, clips or (0, 0))
    h_kind, c_kind = cell["h"].kind, cell["c"].kind
    inputs = quantised_inputs(cell, x, clips or [nnapi.FLOAT32] * 2, hidden)
    new_h, new_c, y = run_reference(name, inputs, [h_kind, c_kind, h_kind])
    np.testing.assert_allclose(new_c.real, c, atol=0.001 + 1.5 * c_kind.scale)
    np.testing.assert_allclose(new_h.data, h_kind.encode(h).data, atol=2 if "projection" in options else 1)
    np.testing.assert_array_equal(y.data, new_h.data)


@each("gate_scale", [1e-45, 3e38])
def test_quantised_lstm_saturates_at_extreme_scales(gate_scale):
    """A tiny scale drives each gate to 0 or 1, and a huge one to a half."""
    x, hidden = random(S8(0.008, -20), (BATCHES, INPUTS)), S8(0.009, 0)
    cell, _ = make_quantised_cell("", -11, x.kind.scale, hidden)
    cell |= {"h": hidden.stored(np.zeros_like(cell["h"].data))}
    cell |= {"b" + k: I32.stored(np.full(16, 2**31 - 1)) for k in "ifco"}
    inputs = quantised_inputs(cell, x, [0.0, 0.0], hidden, gate_scale)
    _, c, _ = run_reference("QUANTIZED_LSTM", inputs, [hidden, cell["c"].kind, hidden])
    np.testing.assert_allclose(c.real, cell["c"].real + 1 if gate_scale < 1 else cell["c"].real / 2, atol=0.002)


@pytest.mark.parametrize(
    ("options", "change", "reason"),
    [
        ("", {"Ri": F32}, "recurrent_to_input_weights must be given, as input_to_input_weights is given"),
        ("coupled", {"bi": (6,)}, "input_gate_bias must be omitted"),
        ("peephole", {"Po": F32}, "cell_to_output_weights must be given"),
        ("peephole", {"Pi": F32}, "cell_to_input_weights must be given"),
        ("coupled", {"Pi": (6,)}, "cell_to_input_weights must be omitted"),
        ("coupled norm", {"Li": (6,)}, "input_norm_weights must be omitted"),
        ("norm", {"Lc": F32}, "cell_norm_weights must be given"),
        ("", {"bp": (6,)}, "projection_weights must be given"),
        ("projection", {"Wp": F32}, r"recurrent_to_input_weights must have shape \[6, 6\], not \[6, 4\]"),
        ("projection bias", {"bp": (6,)}, r"projection_bias must have shape \[4\], not \[6\]"),
        ("", {"Wo": (6, 4)}, r"input_to_output_weights must have shape \[6, 5\], not \[6, 4\]"),
        ("", {"h": (2, 6)}, r"output_state must have shape \[3, 6\], not \[2, 6\]"),
        ("", {"c": (3, 5)}, r"cell_state must have shape \[3, 6\], not \[3, 5\]"),
        ("", {"Wf": F32}, "input_to_forget_weights"),
        ("", {"act": 5}, "activation must be from 0 to 4, or 6, not 5"),
        ("", {"clip": -1.0}, "cell_clip must be at least 0, not -1"),
    ],
)
def test_lstm_refuses(options, change, reason):
    cell = make_cell(F32, options) | {"act": TANH, "clip": 0.0}
    cell |= {key: random(F32, value) if isinstance(value, tuple) else value for key, value in change.items()}
    inputs = [random(F32, (BATCHES, INPUTS)), *pick(cell, f"{WEIGHTS} h c act clip clip {NORMS}")]
    check_refused("LSTM", inputs, *[F32] * 4, reason=reason)


@each("cell_kind", ["rnn", ""])
@pytest.mark.parametrize(
    ("options", "aux_shape", "output_count", "reason"),
    [
        (("", ""), None, 1, "there must be 2 or . outputs when merge_outputs is false, not 1"),
        (("aux", "aux"), None, 2, "aux_input must be given"),
        (("aux", ""), (STEPS, BATCHES, AUX_INPUTS), 2, "bw_aux.* must be given"),
        (("", "aux"), (STEPS, BATCHES, INPUTS), 2, "bw_aux.* must be omitted"),
        (("aux", "aux"), (STEPS - 1, BATCHES, AUX_INPUTS), 2, r"aux_input must have shape \[4, 3, \?\]"),
        (("", ""), (STEPS, BATCHES - 1, INPUTS), 2, r"aux_input must have shape \[4, 3, \?\]"),
        (("", ""), (STEPS, BATCHES, AUX_INPUTS), 2, r"bw_.*weights must have shape \[6, 2\]"),
    ],
)
def test_bidirectional_refuses(cell_kind, options, aux_shape, output_count, reason):
    cells = [make_cell(F32, f"{cell_kind} {extra}") for extra in options]
    inputs = two_way_inputs(sequence(F32, True), *cells, random(F32, aux_shape) if aux_shape else F32, False, True)
    name = "BIDIRECTIONAL_SEQUENCE_" + ("RNN" if cell_kind else "LSTM")
    check_refused(name, inputs, *[F32] * output_count, reason=reason)


def test_rnn_refuses():
    cell, x = make_cell(F32, "rnn"), sequence(F32, True)
    inputs = [x, *pick(cell, RNN_BLOCK), 1, 2]
    check_refused("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, F32, reason="time_major must be from 0 to 1, not 2")
    inputs = [x.data[0], *pick(cell, "Wc Rc none h"), 1]
    check_refused("RNN", inputs, F32, F32, reason="bias", code=Result.BAD_DATA)


@pytest.mark.parametrize(
    ("rank", "state", "reason"),
    [
        (0, 24, "rank must be at least 1, not 0"),
        (4, 24, "rank must divide"),
        (2, 18, r"state must have shape \[3, 24\]"),
    ],
)
def test_svdf_refuses(rank, state, reason):
    x, features, times, memory = (random(F32, shape) for shape in [(3, 5), (6, 5), (6, 4), (3, state)])
    check_refused("SVDF", [x, features, times, F32, memory, rank, 0], F32, F32, reason=reason)


@pytest.mark.parametrize(
    ("key", "kind", "reason"),
    [
        ("h", U8(1 / 128, 0), "output_state must have scale 0.0078125 and zero point 128, not 0.0078125 and 0"),
        ("Rc", U8(1 / 256, 101), "recurrent_to_cell_weights must have scale"),
        ("bo", I32(0.5), "output_gate_bias must have scale"),
        ("c", SYM16(2**-10), r"the scale of cell_state .* not 2\^-10"),
    ],
)
def test_quantised_16_bit_lstm_refuses(key, kind, reason):
    cell, _, x = make_lstm16_cell()
    cell[key] = kind.stored(cell[key].data)
    check_refused("QUANTIZED_16BIT_LSTM", lstm16_inputs(cell, x), SYM16(2**-11), x.kind, reason=reason)


@pytest.mark.parametrize(
    ("cell_exponent", "gate_scale", "reason"),
    [(exponent, 1.0, "the scale of cell_state") for exponent in (-16, -8, -10.5)]
    + [(-11, scale, "input_gate_scale must be above 0") for scale in (0.0, np.nan)],
)
def test_quantised_lstm_refuses(cell_exponent, gate_scale, reason):
    x = S8.stored(rng.integers(-128, 128, (BATCHES, INPUTS)))
    cell, _ = make_quantised_cell("", cell_exponent, 1, S8)
    check_refused("QUANTIZED_LSTM", quantised_inputs(cell, x, [0.0, 0.0], S8, gate_scale), S8, SYM16, S8, reason=reason)
