"""Models of several operators or runs: recurrent cells, variables, control flow, open shapes and signals."""

import itertools

import numpy as np

from tests.tflite.cases import NONE, RELU, TANH, add, case, f32, floats, i32, like, quantised, sigmoid, weights
from tests.tflite.writer import File, Graph, byte, const, flex_map, tensor

RUNS, BATCH, STEPS, WIDTH, UNITS = 10, 2, 3, 4, 5
INDEX, TRUTH = i32(0), np.bool_(False)


def stateful(name, shape, others, options, step, **settings):
    """`step` gives the outputs for each input in turn."""
    file, runs = File(), [([x], [f32(y) for y in step(x)]) for x in floats(RUNS, *shape)]
    file.main.outputs = file.main.add(name, [file.main.input(runs[0][0][0]), *others], runs[0][1], options)
    add(name, file, runs, **settings)


def state(width):
    return tensor(np.zeros((BATCH, width), np.float32), variable=True)


class Cell:
    def run(self, sequence, backward=False):
        turn = slice(None, None, -1 if backward else 1)
        return np.stack([self.step(x) for x in sequence.swapaxes(0, 1)[turn]][turn], 1)


class Lstm(Cell):
    def __init__(self, hybrid=False):
        self.w, self.r = (
            [(weights if hybrid else const)(floats(UNITS, n) / 2) for _ in range(4)] for n in (WIDTH, UNITS)
        )
        self.bias, self.h, self.c = floats(4, UNITS), np.zeros((BATCH, UNITS)), 0
        self.weights = [*self.w, *self.r, None, None, None, *map(const, self.bias), None, None]
        self.states = [state(UNITS), state(UNITS)]

    def step(self, x):
        i, f, g, o = (x @ w.real.T + self.h @ r.real.T + b for w, r, b in zip(self.w, self.r, self.bias, strict=True))
        self.c = (sigmoid(f) * self.c + sigmoid(i) * np.tanh(g)).clip(-1.5, 1.5)
        self.h = sigmoid(o) * np.tanh(self.c)
        return self.h


class Rnn(Cell):
    def __init__(self):
        self.w, self.r, self.bias, self.h = (
            floats(UNITS, WIDTH),
            floats(UNITS, UNITS) / 5,
            floats(UNITS),
            np.zeros(UNITS),
        )
        self.tensors = [const(self.w), const(self.r), const(self.bias), state(UNITS)]

    def step(self, x):
        self.h = np.tanh(x @ self.w.T + self.h @ self.r.T + self.bias)
        return self.h


def both_ways(forward, backward, merge):
    """Merged sequences are time-major here: with several batches first, LiteRT's merged LSTM is not repeatable."""

    def step(x):
        x = x.swapaxes(0, 1) if merge else x
        pair = [forward.run(x), backward.run(x, True)]
        return [np.dstack(pair).swapaxes(0, 1)] if merge else pair

    return step


ONE, SEQUENCE, TIME_MAJOR = (BATCH, WIDTH), (BATCH, STEPS, WIDTH), (STEPS, BATCH, WIDTH)
CLIPS = [TANH, 1.5, 0.0]
cell = Lstm()
stateful("LSTM", ONE, cell.weights + cell.states, CLIPS, lambda x: [cell.step(x)])
for hybrid in False, True:
    cell = Lstm(hybrid)
    stateful(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        SEQUENCE,
        cell.weights + cell.states + [None] * 4,
        [*CLIPS, False],
        lambda x, cell=cell: [cell.run(x)],
        tolerance=0.03 if hybrid else 2e-5,
    )


def rounding_lstm(time_major, dtype, h_scale, c_scale):
    """Quantised in a way that has no fixed-point scheme."""
    file, cell, xs = File(), Lstm(hybrid=True), quantised(floats(RUNS, *SEQUENCE), dtype)
    h, c = (quantised(np.zeros((BATCH, UNITS)), *form) for form in [(dtype, h_scale), (np.int16, c_scale)])
    biases = [const(quantised(b, np.int32, xs.scale * w.scale)) for b, w in zip(cell.bias, cell.w, strict=True)]
    runs = []
    for stored in xs.array:
        x, rows = like(xs, stored), []
        for step in x.real.swapaxes(0, 1):
            rows.append(quantised(cell.step(step), dtype, h.scale))
            cell.h = rows[-1].real
        y = np.stack([row.array for row in rows], int(not time_major))
        runs.append(([like(x, stored.swapaxes(0, int(time_major)))], [like(h, y)]))
    states = [tensor(t, variable=True) for t in (h, c)]
    inputs = [file.main.input(runs[0][0][0]), *cell.weights[:11], *biases, None, None, *states, *[None] * 4]
    working = [tensor(f32([]))] * 4 + [tensor(h, array=np.empty(0, dtype))]
    file.main.outputs = file.main.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, runs[0][1], [*CLIPS, time_major], working)
    add("UNIDIRECTIONAL_SEQUENCE_LSTM", file, runs, steps=2, unlike_litert="it has no kernel for this scheme")


rounding_lstm(False, np.int16, 2**-15, 2**-13)
rounding_lstm(True, np.int8, 2**-7, 1e-4)
cell = Rnn()
stateful("RNN", ONE, cell.tensors, [TANH], lambda x: [cell.step(x)])
cell = Rnn()
stateful(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    TIME_MAJOR,
    cell.tensors,
    [True, TANH],
    lambda x: [cell.run(x.swapaxes(0, 1)).swapaxes(0, 1)],
)
for merge in False, True:
    a, b = Lstm(), Lstm()
    stateful(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        TIME_MAJOR if merge else SEQUENCE,
        a.weights + b.weights + a.states + b.states + [None] * 9,
        [*CLIPS, merge, merge],
        both_ways(a, b, merge),
    )
    a, b = Rnn(), Rnn()
    stateful(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        TIME_MAJOR if merge else SEQUENCE,
        a.tensors + b.tensors + [None] * 3,
        [merge, TANH, merge],
        both_ways(a, b, merge),
    )

feature, timing, bias, memory = floats(6, WIDTH), floats(6, 4), floats(3), [np.zeros((BATCH, 6))] * 4


def svdf(x):
    memory.append(x @ feature.T)
    return [((np.stack(memory[-4:], 2) * timing).reshape(BATCH, 3, -1).sum(2) + bias).clip(0)]


stateful("SVDF", ONE, [const(feature), const(timing), const(bias), state(24)], [2, RELU], svdf)

x, h, c, w, bias = (
    floats(*ONE),
    floats(BATCH, UNITS),
    floats(BATCH, UNITS),
    floats(4 * UNITS, WIDTH + UNITS),
    floats(4 * UNITS),
)
gates = np.hstack([x, h]) @ w.T + bias
i, g, f, o = np.split(gates, 4, 1)
new_c = sigmoid(i) * np.tanh(g) + sigmoid(f) * c
case(
    "LSTM",
    [x, h, const(w), const(bias), c],
    [sigmoid(o) * np.tanh(new_c), new_c, np.hstack([x, h]), gates],
    [TANH, 0.0, 0.0, byte(1)],
)


# ---- Resource variables and control flow. ----


def handle(graph, name):
    return graph.add("VAR_HANDLE", [], tensor(INDEX, type="RESOURCE"), ["", name])


def start_variables(file, **values):
    start = Graph(file)
    for name, value in values.items():
        start.add("ASSIGN_VARIABLE", [handle(start, name), const(value)], [])
    file.main.add("CALL_ONCE", [], [], [start.index])


def remembers(*values):
    """Each run gives the input of the one before."""
    file = File()
    x, first = file.main.input(values[0]), handle(file.main, "last")
    start_variables(file, last=values[0])
    file.main.outputs = [file.main.add("READ_VARIABLE", [first], x)]
    file.main.add("ASSIGN_VARIABLE", [first, x], [])
    add("READ_VARIABLE", file, [([new], [old]) for old, new in itertools.pairwise(values)])


for dtype in np.complex64, np.complex128, np.float64, np.uint64:
    remembers(*[np.array([1 + i, 2], dtype) * (1 - 2j if np.dtype(dtype).kind == "c" else 1) for i in range(3)])


def accumulate(graph, name, x):
    variable = handle(graph, name)
    total = graph.add("ADD", [graph.add("READ_VARIABLE", [variable], x.array), x], x.array, [NONE])
    graph.add("ASSIGN_VARIABLE", [variable, total], [])
    return total


file, first, gain, xs = File(), floats(3), floats(3), floats(RUNS, 3)
start_variables(file, total=first, gain=gain)
main = file.main
main.outputs = [
    main.add(
        "MUL",
        [accumulate(main, "total", main.input(first)), main.add("READ_VARIABLE", [handle(main, "gain")], gain)],
        gain,
        [NONE],
    )
]
add("ASSIGN_VARIABLE", file, [([x], [total * gain]) for x, total in zip(xs, first + xs.cumsum(0), strict=True)])

# One branch adds to a variable and gives the total; the other gives a longer tensor.
for decided in None, True, False:
    file = File()
    main, then, otherwise = file.main, Graph(file), Graph(file)
    start_variables(file, total=first)
    then.outputs = [accumulate(then, "total", then.input(first))]
    otherwise.outputs = [otherwise.add("TILE", [otherwise.input(first), [2]], np.tile(first, 2))]
    given = [main.input(TRUTH), main.input(first)]
    condition = given[0] if decided is None else decided
    main.outputs = [main.add("IF", [condition, given[1]], tensor(first, open_dims=(0,)), [then.index, otherwise.index])]
    runs, total = [], first
    for x in xs:
        taken = x[0] > 0 if decided is None else np.bool_(decided)
        total = total + taken * x
        runs.append(([taken, x], [total if taken else np.tile(x, 2)]))
    add("IF", file, runs)


# An index that is out of range takes the last branch.
file = File()
branches = [Graph(file) for _ in range(3)]
for count, branch in enumerate(branches, 1):
    branch.outputs = [branch.add("TILE", [branch.input(first), [count]], np.tile(first, count))]
given, called = [file.main.input(INDEX), file.main.input(first)], i32([branch.index for branch in branches])
file.main.outputs = [file.main.add("STABLEHLO_CASE", given, tensor(first, open_dims=(0,)), [called])]
add("STABLEHLO_CASE", file, [([i32(i), first], [np.tile(first, n)]) for i, n in ((1, 2), (0, 1), (3, 3), (-1, 3))])


def loop(file, values, limit, turn, open_dims=()):
    """A WHILE that counts to `limit`. `turn` maps the body, its counter and its values to the new values."""
    test, body, values = Graph(file), Graph(file), [tensor(v) for v in (0, limit, *values)]
    forms = [tensor(v.array, open_dims=open_dims if v.array.ndim else ()) for v in values]
    for graph in test, body:
        graph.inputs = [tensor(form, constant=False) for form in forms]
    test.outputs = [test.add("LESS", test.inputs[:2], TRUTH)]
    counter, same_limit, *rest = body.inputs
    body.outputs = [body.add("ADD", [counter, 1], INDEX, [NONE]), same_limit, *turn(body, counter, *rest)]
    return file.main.add("WHILE", values, forms, [test.index, body.index])[2:]


# A list that starts empty and grows, for a number of turns that is an input.
file = File()
limit, x = file.main.input(INDEX), file.main.input(first)
file.main.outputs = loop(
    file,
    [const(f32([])), x],
    limit,
    lambda body, _, grown, x: [
        body.add("CONCATENATION", [grown, x], tensor(first, open_dims=(0,)), [0, NONE]),
        body.add("NEG", [x], first),
    ],
    (0,),
)[:1]
add("WHILE", file, [([i32(n), first], [f32([first * (-1) ** k for k in range(n)]).ravel()]) for n in (3, 1, 40, 2)])

# More turns than are unrolled, each of which changes a variable.
file = File()
start_variables(file, total=i32([5]))
file.main.outputs = loop(
    file,
    [i32([0]).tolist(), file.main.input(i32([0]))],
    1100,
    lambda body, _, last, x: [accumulate(body, "total", x), x],
)[:1]
add("WHILE", file, [([i32([2])], [i32([2205])]), ([i32([-1])], [i32([1105])])])


def recurrent_turn(body, t, outputs, h, sequence):
    """As the converter writes Keras's loops."""

    def vector(*parts):
        return body.add("PACK", list(parts), i32([0] * 3), [3, 0])

    def layer(x, w):
        return body.add("FULLY_CONNECTED", [x, const(w), None], h.array, [NONE])

    terms = [layer(body.add("GATHER", [sequence, t], sequence.array[0], [0, 0]), cell.w), layer(h, cell.r)]
    h, open_rows = (
        body.add("TANH", [body.add("ADD", terms, h.array, [NONE])], h.array),
        tensor(outputs.array, open_dims=(0, 1, 2)),
    )
    before = body.add("SLICE", [outputs, [0, 0, 0], vector(t, -1, -1)], open_rows)
    after = body.add("SLICE", [outputs, vector(body.add("ADD", [t, 1], INDEX, [NONE]), 0, 0), [-1, -1, -1]], open_rows)
    row = body.add("EXPAND_DIMS", [h, 0], h.array[None])
    return [body.add("CONCATENATION", [before, row, after], outputs.array, [0, NONE]), h, sequence]


for limit in 150, 100, None:
    file, cell, x, zeros = File(), Rnn(), floats(150, BATCH, WIDTH), np.zeros((150, BATCH, UNITS), np.float32)
    cell.bias, turns = 0, limit or 4
    given = [file.main.input(x), file.main.input(INDEX)]
    file.main.outputs = loop(file, [const(zeros), const(zeros[0]), given[0]], limit or given[1], recurrent_turn)[:1]
    add("WHILE", file, [([x, i32(turns)], [f32([*map(cell.step, x[:turns]), *zeros[turns:]])])])

for name, options in ("CALL", [1]), ("STABLEHLO_COMPOSITE", ["twice", 1, flex_map(a=1)]):
    file = File()
    inner = Graph(file)
    inner.outputs = [inner.add("ADD", [inner.input(first)] * 2, first, [NONE])]
    file.main.outputs = [file.main.add(name, [file.main.input(first)], first, options)]
    add(name, file, [([first], [2 * first])], unlike_litert="it has no kernel for CALL" * (name == "CALL"))

# ---- Shapes that are open. ----

# Flattening by shape arithmetic, for any batch and length. Outputs may also be inputs, constants or repeats.
file = File()
main, x = file.main, file.main.input(floats(1, 1, 3), open_dims=(0, 1))
batch = main.add(
    "STRIDED_SLICE", [main.add("SHAPE", [x], i32([0] * 3), [byte(2)]), [0], [1], [1]], INDEX, [0, 0, 0, 0, 1]
)
flat = main.add(
    "RESHAPE", [x, main.add("PACK", [batch, -1], i32([0, 0]), [2, 0])], tensor(x.array[0], open_dims=(0, 1))
)
main.outputs = [flat, batch, x, flat]
add(
    "RESHAPE",
    file,
    [
        ([x], [y := x.reshape(len(x), -1), i32(len(x)), x, y])
        for x in (floats(1, 1, 3), floats(4, 9, 3), floats(2, 5, 3))
    ],
)

# The rows whose first element is positive, through a layer; and how many there are.
file, w = File(), floats(2, 3)
main, x = file.main, file.main.input(floats(40, 3))
positive = main.add("GREATER", [main.add("GATHER", [x, 0], x.array[:, 0], [1, 0]), 0.0], x.array[:, 0] > 0)
places = main.add("WHERE", [positive], tensor(np.int64([[0]]), open_dims=(0,)))
picked = main.add("GATHER_ND", [x, places], tensor(x.array[:1], open_dims=(0,)))
main.outputs = [
    main.add("FULLY_CONNECTED", [picked, const(w), None], tensor(w[:1, :2], open_dims=(0,)), [NONE, byte(0), True]),
    main.add("SHAPE", [picked], i32([0, 0]), [byte(2)]),
]
add(
    "WHERE",
    file,
    [
        ([x], [x[x[:, 0] > 0] @ w.T, i32(x[x[:, 0] > 0].shape)])
        for x in (floats(40, 3), -abs(floats(40, 3)), abs(floats(40, 3)))
    ],
)

# A list that may be empty, padded and summed.
file = File()
places = file.main.add("WHERE", [file.main.input(np.ones(3, bool))], tensor(np.int64([[0]]), open_dims=(0,)))
listed = file.main.add("CAST", [places], tensor(f32([[0]]), open_dims=(0,)))
file.main.outputs = [
    file.main.add("PAD", [listed, [[0, 1], [0, 0]]], listed),
    file.main.add("SUM", [listed, [0]], f32([0]), [False]),
]
add(
    "WHERE",
    file,
    [([np.bool_([0, 1, 1])], [f32([[1], [2], [0]]), f32([3])]), ([np.zeros(3, bool)], [f32([[0]]), f32([0])])],
)

# ---- Signals. ----

file, x = File(), floats(2, 3, 20)
main, z = file.main, np.complex64(np.fft.rfft2(x, (4, 16)))
spectrum = main.add("RESHAPE", [main.add("RFFT2D", [main.input(x), [4, 16]], z), [8, 9]], z := z.reshape(8, 9))
filtered = main.add("MUL", [spectrum, const(z[0])], z, [NONE])
main.outputs = [main.add(name, [filtered], z.real) for name in ("REAL", "IMAG", "COMPLEX_ABS")]
add("RFFT2D", file, [([x], [(z * z[0]).real, (z * z[0]).imag, abs(z * z[0])])])

# LiteRT's first numbers for these seeds.
SEEDS = [np.int64(12), np.int64(34)]
for name, first_run, second_run in [
    ("RANDOM_UNIFORM", [0.768568, 0.967841, 0.06248], [0.932018, 0.793558, 0.794708]),
    ("RANDOM_STANDARD_NORMAL", [-0.145616, 0.710809, -0.580274], [-0.361276, 0.101419, -0.677482]),
]:
    file = File()
    file.main.outputs = [file.main.add(name, [[3]], f32(first_run), SEEDS)]
    add(name, file, [([], [f32(first_run)]), ([], [f32(second_run)])])
case("MULTINOMIAL", [f32([[-99, 99, 0], [0, -99, 99]]), 4], np.int64([[1] * 4, [2] * 4]), SEEDS)
