"""Small graphs of several operators, whose sizes are open, computed as they run, or both.

Every tensor is a picture, [1, height, width, DEPTH]. A step adds operators to a graph, and returns the new picture
with a NumPy function for it. That takes the run, which holds the count that sizes are computed from, and the variables.

    python -m tests.tflite.drawn.graphs FIRST_SEED COUNT
"""

import sys
from dataclasses import dataclass, field

import numpy as np

from nnport import NnportError
from nnport.runner import Runner
from tests.tflite.cases import NONE, SAME, f32, i32, softmax
from tests.tflite.cases_state import INDEX, TRUTH, handle, start_variables
from tests.tflite.drawn.litert import LiteRT
from tests.tflite.sliding import convolve, convolve_back, taps
from tests.tflite.writer import File, Graph, byte, const, tensor

DEPTH, RUNS, MOST_STEPS = 3, 6, 7
ONE = np.zeros((1, 1, 1, DEPTH), np.float32)
DEVICES = None, "nnapi-reference"


@dataclass
class Run:
    count: int
    variables: dict = field(default_factory=dict)


class Drawing:
    def __init__(self, seed):
        self.rng, self.file = np.random.default_rng(seed), File()
        self.is_old = self.rng.random() < 0.2  # such a file gives every size as fixed
        self.variables = {"kept": self.floats(1, 1, 1, DEPTH)}
        start_variables(self.file, **self.variables)
        main = self.file.main
        x, count = main.input(self.picture()), main.input(INDEX)
        y, self.compute = self.block(main, x, count, 2)
        main.outputs = [y, main.add("ADD", [count, 1], INDEX, [NONE])]

    def floats(self, *shape):
        return f32(self.rng.uniform(-0.5, 0.5, shape))

    def open(self, array, *dims):
        return tensor(array, open_dims=() if self.is_old else dims)

    def picture(self):
        return self.open(ONE, 1, 2)

    def block(self, graph, x, count, depth):
        steps = [
            *(self.crop, self.keep_rows, self.repeat, self.pad) * 2,
            *(self.convolve, self.pool, self.dense, self.widen, self.turn, self.centre, self.attend, self.reverse),
            *(self.remember, self.recall),
            *(self.branch, self.loop, self.call, self.fork) * bool(depth),
        ]
        functions = []
        for _ in range(self.rng.integers(1, MOST_STEPS if depth == 2 else 3, endpoint=True)):
            x, function = steps[self.rng.integers(len(steps))](graph, x, count, depth - 1)
            functions.append(function)

        def compute(run, a):
            for function in functions:
                a = function(run, a)
            return a

        return x, compute

    def vector(self, graph, *parts):
        return graph.add("PACK", list(parts), i32([0] * len(parts)), [len(parts), 0])

    def size(self, graph, x, axis):
        return graph.add("GATHER", [graph.add("SHAPE", [x], i32([0] * 4), [byte(2)]), axis], INDEX, [0, 0])

    # ---- Steps that compute a size. ----

    def crop(self, graph, x, count, _):
        ends = self.vector(graph, 1, graph.add("ADD", [count, 1], INDEX, [NONE]), 99, DEPTH)
        y = graph.add("STRIDED_SLICE", [x, [0] * 4, ends, [1] * 4], self.picture(), [0] * 5)
        return y, lambda run, a: a[:, : run.count + 1, :99]

    def keep_rows(self, graph, x, count, _):
        """Those whose number is under the count, which may be none; and then the first."""
        numbers = graph.add("RANGE", [0, self.size(graph, x, 1), 1], self.open(i32([0]), 0))
        mask = graph.add("LESS", [numbers, count], self.open(TRUTH[None], 0))
        found = graph.add("WHERE", [mask], self.open(np.int64([[0]]), 0))
        rows = graph.add("RESHAPE", [found, [-1]], self.open(np.int64([0]), 0))
        kept = graph.add("TANH", [graph.add("GATHER", [x, rows], self.picture(), [1, 0])], self.picture())
        first = graph.add("GATHER", [x, [0]], self.picture(), [1, 0])
        y = graph.add("CONCATENATION", [kept, first], self.picture(), [1, NONE])
        return y, lambda run, a: np.concatenate([np.tanh(a[:, : run.count]), a[:, :1]], 1)

    def repeat(self, graph, x, count, _):
        times = graph.add("MINIMUM", [graph.add("ADD", [count, 1], INDEX, [NONE]), 2], INDEX)
        y = graph.add("TILE", [x, self.vector(graph, 1, 1, times, 1)], self.picture())
        return y, lambda run, a: np.tile(a, (1, 1, min(run.count + 1, 2), 1))

    def pad(self, graph, x, count, _):
        sizes = graph.add("RESHAPE", [self.vector(graph, 0, 0, count, 0, 0, 1, 0, 0), [4, 2]], np.zeros((4, 2), "i"))
        y = graph.add("PAD", [x, sizes], self.picture())
        return y, lambda run, a: np.pad(a, [(0, 0), (run.count, 0), (0, 1), (0, 0)])

    def reverse(self, graph, x, count, _):
        axis = graph.add("ADD", [graph.add("FLOOR_MOD", [count, 2], INDEX), 1], INDEX, [NONE])
        y = graph.add("REVERSE_V2", [x, self.vector(graph, axis)], self.picture())
        return y, lambda run, a: np.flip(a, 1 + run.count % 2)

    # ---- Steps that need to know sizes. ----

    def weights(self, graph, *shape):
        """As floats or as halves, which the graph converts at its very start."""
        w = self.floats(*shape)
        if self.rng.random() < 0.5:
            return const(w), w
        converted = graph.add("DEQUANTIZE", [const(np.float16(w))], w)
        graph.operators.insert(graph is self.file.main, graph.operators.pop())
        return converted, f32(np.float16(w))

    def convolve(self, graph, x, *_):
        (given, w), stride = self.weights(graph, DEPTH, 3, 2, DEPTH), int(self.rng.integers(1, 3))
        inputs = [x, given, const(np.zeros(DEPTH, "f"))]
        y = graph.add("CONV_2D", inputs, self.picture(), [SAME, stride, stride, NONE, 1, 1])
        return y, lambda _, a: convolve(a, np.moveaxis(w, 0, -1), (stride, stride), (1, 1), SAME)

    def pool(self, graph, x, *_):
        y = graph.add("MAX_POOL_2D", [x], self.picture(), [SAME, 2, 2, 3, 3, NONE])
        return y, lambda _, a: np.max([seen for _, seen in taps(a, (3, 3), (2, 2), (1, 1), SAME, -np.inf)], 0)

    def widen(self, graph, x, *_):
        given, w = self.weights(graph, DEPTH, 1, 3, DEPTH)
        width = graph.add("MUL", [self.size(graph, x, 2), 2], INDEX, [NONE])
        shape = self.vector(graph, 1, self.size(graph, x, 1), width, DEPTH)
        y = graph.add("TRANSPOSE_CONV", [shape, given, x], self.picture(), [SAME, 2, 1])
        window = (1, 2), (1, 1), SAME
        return y, lambda _, a: convolve_back(a, np.moveaxis(w, 0, -2), np.multiply(a.shape, [1, 1, 2, 1]), *window)

    def dense(self, graph, x, *_):
        given, w = self.weights(graph, DEPTH, DEPTH)
        return graph.add("FULLY_CONNECTED", [x, given, None], self.picture(), {2: True}), lambda _, a: a @ w.T

    def turn(self, graph, x, *_):
        return graph.add("TRANSPOSE", [x, [0, 2, 1, 3]], self.picture()), lambda _, a: a.swapaxes(1, 2)

    def mean(self, graph, x):
        return graph.add("MEAN", [x, [1, 2]], ONE, [True])

    def centre(self, graph, x, *_):
        y = graph.add("SUB", [x, self.mean(graph, x)], self.picture(), [NONE])
        return y, lambda _, a: a - a.mean((1, 2), keepdims=True)

    def attend(self, graph, x, *_):
        """Products whose weights are computed."""
        rows, square = self.open(ONE[0, 0], 0), self.open(f32([[0]]), 0, 1)
        flat = graph.add("RESHAPE", [x, [-1, DEPTH]], rows)
        scores = graph.add("SOFTMAX", [graph.add("FULLY_CONNECTED", [flat, flat, None], square, [NONE])], square, [1.0])
        mixed = graph.add("BATCH_MATMUL", [scores, flat], rows, [False, False])
        y = graph.add("RESHAPE", [mixed, graph.add("SHAPE", [x], i32([0] * 4), [byte(2)])], self.picture())

        def compute(_, a):
            flat = a.reshape(-1, DEPTH)
            return (softmax(flat @ flat.T) @ flat).reshape(a.shape)

        return y, compute

    # ---- A variable, which takes the shape of what it is given. ----

    def remember(self, graph, x, *_):
        graph.add("ASSIGN_VARIABLE", [handle(graph, "kept"), x], [])
        return x, lambda run, a: run.variables.update(kept=a) or a

    def recall(self, graph, x, *_):
        kept = graph.add("READ_VARIABLE", [handle(graph, "kept")], self.picture())
        y = graph.add("ADD", [x, self.mean(graph, kept)], self.picture(), [NONE])
        return y, lambda run, a: a + run.variables["kept"].mean((1, 2), keepdims=True)

    # ---- Steps that hold others. ----

    def subgraph(self, depth):
        graph = Graph(self.file)
        y, compute = self.block(graph, graph.input(self.picture()), graph.input(INDEX), depth)
        graph.outputs = [graph.add("TANH", [y], self.picture())]
        return graph, lambda run, a: np.tanh(compute(run, a))

    def fork(self, graph, x, count, depth):
        side, compute = self.block(graph, x, count, depth)
        y = graph.add("ADD", [x, self.mean(graph, side)], self.picture(), [NONE])
        return y, lambda run, a: a + compute(run, a).mean((1, 2), keepdims=True)

    def call(self, graph, x, count, depth):
        """A branch that the constants decide."""
        inner, compute = self.subgraph(depth)
        return graph.add("IF", [[True], x, count], self.picture(), [inner.index] * 2), compute

    def branch(self, graph, x, count, depth):
        (then, if_so), (otherwise, if_not) = self.subgraph(depth), self.subgraph(depth)
        condition = graph.add("GREATER", [count, 1], TRUTH)
        y = graph.add("IF", [condition, x, count], self.picture(), [then.index, otherwise.index])
        return y, lambda run, a: (if_so if run.count > 1 else if_not)(run, a)

    def loop(self, graph, x, count, depth):
        """Its body's count is the turn's number."""
        (body, turn), test = self.subgraph(min(depth, 0)), Graph(self.file)
        fixed = self.rng.random() < 0.3
        test.inputs = [self.picture(), tensor(INDEX.copy()), tensor(INDEX.copy())]
        test.outputs = [test.add("LESS", test.inputs[1:], TRUTH)]
        body.outputs += [body.add("ADD", [body.inputs[1], 1], INDEX, [NONE]), body.input(INDEX)]
        given = [x, 0, 2 if fixed else graph.add("MINIMUM", [count, 2], INDEX)]
        y = graph.add("WHILE", given, [self.picture(), INDEX, INDEX], [test.index, body.index])[0]

        def compute(run, a):
            for number in range(2 if fixed else min(run.count, 2)):
                a = turn(Run(number, run.variables), a)
            return a

        return y, compute

    def runs(self):
        """Inputs and right answers. Sizes come round again."""
        shapes = [(1, *self.rng.integers(1, 6, 2), DEPTH) for _ in range(2)]
        for _ in range(RUNS):
            x, count = self.floats(*shapes[self.rng.integers(2)]), int(self.rng.integers(4))
            y = self.compute(Run(count, self.variables), x)
            yield [x, i32(count)], [f32(y), i32(count + 1)]


def agree(found, right):
    return all(a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4) for a, b in zip(found, right, strict=True))


def compare(litert, seed):
    """The faults of nnport on one graph, and whether LiteRT bears NumPy out."""
    drawing = Drawing(seed)
    inputs, answers = zip(*drawing.runs(), strict=True)
    model, right, faults = drawing.file.write(), [y for each in answers for y in each], []
    for device in DEVICES:
        try:
            with Runner(model, device=device, threads=1) as runner:
                if not agree([y for each in inputs for y in runner(*each)], right):
                    faults.append(f"seed {seed} on {device}: a wrong answer")
        except NnportError as error:
            faults.append(f"seed {seed} on {device}: {error}")
    return faults, any(isinstance(found, list) and agree(found, right) for found in litert(model, inputs))


def sweep(seeds):
    """All the faults, and the share of graphs on which LiteRT agrees."""
    with LiteRT() as litert:
        faults, confirmed = zip(*[compare(litert, seed) for seed in seeds], strict=True)
    return [fault for each in faults for fault in each], np.mean(confirmed)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    found, share = sweep(range(first, first + count))
    print(*found, f"{len(found)} faults; LiteRT agrees on {share:.0%}", sep="\n")
