"""Models of several operators or runs: variables, control flow, recurrent cells and signals."""

import functools

import numpy as np

from tests.tflite.cases import NONE
from tests.tflite.drawn.dice import COMPLEX, draws, real
from tests.tflite.writer import Graph, byte, const, flex_map, tensor

RUNS = 3
NUMBER, TRUTH = np.int32([0]), np.bool_([False])


class Program:
    """Statements that change variables, drawn both as operators and as a Python function of the state and `x`."""

    def __init__(self, d):
        self.d, self.file = d, d.draw.file

    def handle(self, graph, name):
        return graph.add("VAR_HANDLE", [], tensor(NUMBER, type="RESOURCE"), ["", name])

    def read(self, graph, name):
        return graph.add("READ_VARIABLE", [self.handle(graph, name)], NUMBER)

    def assign(self, graph, name, value):
        graph.add("ASSIGN_VARIABLE", [self.handle(graph, name), value], [])

    def block(self, graph, x, depth):
        kinds = (
            [self.update] * 2
            + [self.branch, self.loop, self.composite] * bool(depth)
            + [self.once] * (graph.index == 0)
        )
        steps = [self.d.pick(kinds)(graph, x, depth - 1) for _ in range(self.d.between(int(graph.index == 0), 3))]

        def run(state, x):
            for step in steps:
                step(state, x)

        return run

    def update(self, graph, x, _):
        """The order of two updates shows in their result."""
        target, source, factor = self.d.pick("ab"), self.d.pick("ab"), self.d.between(2, 5)
        product = graph.add("MUL", [self.read(graph, source), [factor]], NUMBER, [NONE])
        self.assign(
            graph, target, graph.add("FLOOR_MOD", [graph.add("ADD", [product, x], NUMBER, [NONE]), [10007]], NUMBER)
        )
        return lambda state, x: state.update({target: (state[source] * factor + x) % 10007})

    def subgraph(self, depth):
        graph = Graph(self.file)
        x = graph.input(NUMBER)
        run = self.block(graph, x, depth)
        graph.outputs = [graph.add("NEG", [x], NUMBER)]
        return graph, run

    def branch(self, graph, x, depth):
        (then, run_then), (otherwise, run_otherwise) = self.subgraph(depth), self.subgraph(depth)
        decided = self.d.pick([None, None, True, False])
        condition = graph.add("GREATER", [x, [1]], TRUTH) if decided is None else [decided]
        graph.add("IF", [condition, x], NUMBER, [then.index, otherwise.index])
        return lambda state, x: (run_then if (x > 1 if decided is None else decided) else run_otherwise)(state, x)

    def composite(self, graph, x, depth):
        inner, run = self.subgraph(depth)
        graph.add("STABLEHLO_COMPOSITE", [x], NUMBER, ["block", inner.index, flex_map(a=1)])
        return run

    def loop(self, graph, x, depth):
        test, body, turns = Graph(self.file), Graph(self.file), self.d.pick([None, None, 0, 2])
        for each in test, body:
            each.inputs = [tensor(NUMBER.copy()) for _ in range(2)]
        run_test, run_body = (self.block(each, each.inputs[0], depth) for each in (test, body))
        test.outputs = [test.add("LESS", test.inputs, TRUTH)]
        body.outputs = [body.add("ADD", [body.inputs[0], [1]], NUMBER, [NONE]), body.inputs[1]]
        graph.add("WHILE", [[0], x if turns is None else [turns]], [NUMBER, NUMBER], [test.index, body.index])

        def run(state, x):
            run_test(state, 0)
            for turn in range(x if turns is None else turns):
                run_body(state, turn)
                run_test(state, turn + 1)

        return run

    def once(self, graph, *_, names=None):
        start, values = (
            Graph(self.file),
            {name: self.d.between(0, 99) for name in names or self.d.pick(["a", "b", "ab"])},
        )
        for name, value in values.items():
            self.assign(start, name, [value])
        graph.add("CALL_ONCE", [], [], [start.index])
        return lambda state, _: None if start in state else state.update(values | {start: True})


@draws("ASSIGN_VARIABLE", "READ_VARIABLE", "VAR_HANDLE", "CALL_ONCE", "IF", "WHILE", "STABLEHLO_COMPOSITE")
def program(d, _):
    p, x, state = Program(d), d.main.input(NUMBER), {}
    start = p.once(d.main, names="ab")
    body = p.block(d.main, x, 2)
    d.main.outputs, d.draw.answers = [p.read(d.main, name) for name in "ab"], []
    for number in d.between(0, 3, RUNS):
        start(state, number)
        body(state, number)
        d.draw.runs.append([np.int32([number])])
        d.draw.answers += [d.exact([state[name]], np.int32) for name in "ab"]


@draws("STABLEHLO_CASE")
def case(d, _):
    x, branches = d.tensor("float32", d.shape()), [Graph(d.draw.file) for _ in range(d.between(1, 3))]
    for factor, branch in enumerate(branches):
        branch.outputs = [
            branch.add("MUL", [branch.input(x, constant=False), const(np.float32(factor))], x.array, [NONE])
        ]
    index = d.between(-1, 3)
    taken = index if 0 <= index < len(branches) else len(branches) - 1
    inputs = [d.parameter(index, "int32", computed=0.7), x]
    d.operator(inputs, d.moved(x, x.array * taken), [np.int32([branch.index for branch in branches])])


@draws("CALL")
def call(d, name):
    inner, x = Graph(d.draw.file), d.tensor("float32", d.shape())
    inner.outputs = [inner.add("NEG", [inner.input(x, constant=False)], x.array)]
    d.operator([x], d.moved(x, -x.array), [inner.index])


# ---- Recurrent cells, which LiteRT alone judges. ----


def weights(d, *shape):
    return const(np.float32(d.rng.uniform(-0.7, 0.7, shape)))


def matrices(d):
    """What makes a cell's matrices: of floats, or now and then of int8, for which LiteRT quantises the inputs too."""
    if d.chance(0.8):
        return functools.partial(weights, d)
    d.draw.litert_room = 0.05
    return lambda *shape: const(np.int8(d.rng.integers(-127, 128, shape)), scale=2**-9)


def zeros(*shape):
    return tensor(np.zeros(shape, np.float32), variable=True)


def stateful(d, shape, others, output_shapes, options):
    inputs = [tensor(np.zeros(shape, np.float32)), *others]
    d.main.inputs = [t for t in inputs if t and not t.constant and not t.variable]
    d.main.outputs = d.main.add(d.name, inputs, [np.zeros(each, np.float32) for each in output_shapes], options)
    d.draw.runs = [[np.float32(d.rng.uniform(-2, 2, t.array.shape)) for t in d.main.inputs] for _ in range(RUNS)]


def auxiliary(d, shape, matrix, rows, may_be_alone=True):
    """The second input of two directions, and its weights. Without any, it is the backward cell's input."""
    hybrid = d.draw.litert_room > 0.01  # LiteRT's hybrid kernels then differ from its float ones
    x = tensor(np.zeros(shape, np.float32))
    kind = "absent" if hybrid else d.pick(["absent", "weighed", *["alone"] * may_be_alone])
    return [None if kind == "absent" else x, *[matrix(n, shape[-1]) if n and kind == "weighed" else None for n in rows]]


def sequence(d, name, batches):
    """Whether time comes first, and the leading dimensions."""
    time_major, steps = d.chance(0.5), d.between(1, 4)
    return time_major, [batches] if "SEQUENCE" not in name else [steps, batches] if time_major else [batches, steps]


def cell_activation(d):
    """Without one, LiteRT's LSTMs read a stale buffer in place of the cell state."""
    return byte(d.pick([1, 2, 3, 4, 4, 4, *[0] * ("LSTM" not in d.name)]))


@draws("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN")
def rnn(d, name):
    (batches, width), merge = d.between(1, 5, 2), d.chance(0.5)
    time_major, leading = sequence(d, name, batches)
    units = d.between(1, 9, 1 + name.startswith("BI"))
    # With time first, LiteRT's hybrid kernel for two directions crashes, or differs from its float one.
    matrix = functools.partial(weights, d) if time_major and len(units) > 1 else matrices(d)
    cells = [t for n in units for t in (matrix(n, width), matrix(n, n), weights(d, n), zeros(batches, n))]
    if len(units) > 1:  # with batches first, LiteRT's RNN ignores a second input that has no weights
        cells += auxiliary(d, [*leading, width], matrix, units, may_be_alone=time_major)
    options = [time_major] * ("SEQUENCE" in name) + [cell_activation(d)] + [merge] * (len(units) - 1)
    widths = [sum(units)] if merge else units
    stateful(d, [*leading, width], cells, [[*leading, n] for n in widths], options)


@draws("SVDF")
def svdf(d, _):
    batches, width, units, rank, memory = d.between(1, 5, 5)
    filters, matrix = units * rank, matrices(d)
    others = [matrix(filters, width), matrix(filters, memory), d.pick([weights(d, units), None])]
    stateful(
        d, [batches, width], [*others, zeros(batches, filters * memory)], [[batches, units]], [rank, cell_activation(d)]
    )


def lstm_cell(d, matrix, batches, width, units, out):
    """Its weights, its states and its weights of normalisation."""
    coupled, peeps, projects = d.chance(0.3), d.chance(0.3), out != units

    def gates(count, *shape):
        make = matrix if shape or count == 3 else functools.partial(weights, d)
        return [None if coupled and not i else make(units, *shape) for i in range(count)]

    projection = [matrix(out, units), d.pick([weights(d, out), None])] if projects else [None] * 2
    tensors = gates(4, width) + gates(4, out) + (gates(3) if peeps else [None] * 3) + gates(4) + projection
    return tensors, [zeros(batches, out), zeros(batches, units)], gates(4) if d.chance(0.3) else [None] * 4


def lstm_with_8_bit_gates(d):
    (batches, width, out), units = d.between(1, 5, 3), d.between(8, 16)

    def stored(dtype, shape, scale, most=127):
        return const(np.asarray(d.rng.integers(-most, most + 1, shape), dtype), scale=scale)

    def gates(*arguments):
        return [None, *[stored(*arguments) for _ in range(3)]]

    x = d.main.input(np.zeros((batches, width), np.int8), scale=2**-6, zero_point=d.between(-9, 9))
    hidden = tensor(np.zeros((batches, out), np.int8), scale=2**-6, zero_point=d.between(-9, 9))
    cell = tensor(np.zeros((batches, units), np.int16), scale=2**-15, variable=True)
    tensors = [*gates(np.int8, [units, width], 2**-7), *gates(np.int8, [units, out], 2**-7), None, None, None]
    tensors += [*gates(np.int32, [units], 2**-22, 10**6), stored(np.int8, [out, units], 2**-8)]
    tensors += [stored(np.int32, [out], 2**-23, 10**6), tensor(hidden, variable=True), cell]
    tensors[7].array[...] = 0  # LiteRT loses the term of the output gate's recurrent weights
    tensors += gates(np.int16, [units], 2**-12, 4000)
    steps = [tensor(np.int8([]), scale=d.rng.uniform(0.01, 0.06), zero_point=d.between(-9, 9)) for _ in range(12)]
    options = [byte(4), d.pick([0.0, 0.5]), d.pick([0.0, 0.25])]
    d.main.outputs = [d.main.add("LSTM", [x, *tensors], hidden, options, steps)]
    d.draw.runs = [[stored(np.int8, x.array.shape, 1).array] for _ in range(RUNS)]


@draws("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(d, name):
    if name == "LSTM" and d.chance(0.2):
        lstm_with_8_bit_gates(d)
        return
    batches, width = d.between(1, 5, 2)
    time_major, leading = sequence(d, name, batches)
    options = [cell_activation(d), d.pick([0.0, 0.5]), d.pick([0.0, 0.25])]
    matrix = matrices(d)
    units = d.between(2, 9)
    out = d.between(1, 5) if d.chance(0.3) else units
    tensors, states, norms = lstm_cell(d, matrix, batches, width, units, out)
    d.draw.litert_room += (1e-3 + 4 * d.draw.litert_room) * any(norms)
    if not name.startswith("BI"):
        stateful(
            d, [*leading, width], tensors + states + norms, [[*leading, out]], options + [time_major] * (name != "LSTM")
        )
        return
    back, back_states, _ = lstm_cell(d, matrix, batches, width, units, out)
    second = auxiliary(d, [*leading, width], matrix, [t and len(t.array) for t in tensors[:4] + back[:4]])
    merge = time_major and d.chance(0.5)  # with batches first, LiteRT's merged outputs are not repeatable
    shapes = [[*leading, n] for n in ([2 * out] if merge else [out, out])]
    stateful(
        d, [*leading, width], tensors + back + states + back_states + second, shapes, [*options, merge, time_major]
    )


# ---- Signals. ----


@draws("RFFT2D", "REAL", "IMAG", "COMPLEX_ABS")
def fourier(d, name):
    if name != "RFFT2D" and d.chance(0.6):
        z = d.tensor(d.pick(COMPLEX), d.shape())
        y = {"REAL": np.real, "IMAG": np.imag, "COMPLEX_ABS": np.abs}[name](z.array)
        answer = d.result(y.dtype.name, y, 0)
        answer.precision, answer.free = 1e-12, np.isnan(z.array) & (name == "COMPLEX_ABS")
        return d.operator([z], answer)
    x = d.main.input(d.tensor("float32", d.between(1, 12, d.between(2, 4)), edges=[]), constant=False)
    lengths, name = [2 ** d.between(0, 3), 2 ** d.between(1, 5)], d.pick(["REAL", "IMAG"]) if name == "RFFT2D" else name
    z = np.fft.rfft2(real(x), lengths)
    if d.name == "RFFT2D" and d.chance(0.5):
        return d.operator([x, d.parameter(lengths, "int32")], d.result("complex64", z, 1e-4))
    answer = d.result("float32", {"REAL": np.real, "IMAG": np.imag, "COMPLEX_ABS": np.abs}[name](z), 1e-4)
    d.main.outputs = [d.main.add(name, [d.main.add("RFFT2D", [x, lengths], np.complex64(z))], answer.declared)]
    d.draw.runs, d.draw.answers = [[x.array]], [answer]
    return None


def seeds(d):
    """Within 32 bits, as converters write them and LiteRT reads them."""
    return list(np.int64([d.between(1, 2**31 - 1), d.between(-(2**31), 2**31 - 1)]))


@draws("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def noise(d, name):
    shape = d.shape(1, 3)
    d.main.outputs = [d.main.add(name, [const(np.int32(shape))], np.zeros(shape, np.float32), seeds(d))]
    d.draw.runs = [[]] * RUNS


@draws("MULTINOMIAL")
def multinomial(d, _):
    """Only the distribution is LiteRT's, so each row has one possible class."""
    (rows, classes, count), form = d.between(1, 6, 3), d.pick(["int32", "int64"])
    sure = d.rng.integers(classes, size=(rows, 1))
    logits = np.float32(np.where(np.arange(classes) == sure, 3, d.pick([-np.inf, -200])))
    d.operator([logits, count], d.exact(sure.repeat(count, 1), form), seeds(d))
