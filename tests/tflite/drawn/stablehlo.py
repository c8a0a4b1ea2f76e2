"""StableHLO's operators on windows, by the formulas of its specification, and its random bits."""

import numpy as np

from tests.tflite.drawn.dice import ANY, FLOATS, INTEGERS, NOT_FINITE, WIDE, draws, real
from tests.tflite.drawn.indexing import filled_shape
from tests.tflite.writer import Graph, Tensor, byte, tensor

# In the order of ReduceWindowFunction. Each has the operators that a body may spell it with.
FUNCTIONS = [
    (np.add, ["ADD", "STABLEHLO_ADD"]),
    (np.multiply, ["MUL", "STABLEHLO_MULTIPLY"]),
    (np.minimum, ["MINIMUM", "STABLEHLO_MINIMUM"]),
    (np.maximum, ["MAXIMUM", "STABLEHLO_MAXIMUM"]),
    (np.logical_and, ["LOGICAL_AND", "STABLEHLO_AND"]),
    (np.logical_or, ["LOGICAL_OR"]),
]


def body_of(d, names, x):
    """The index of a subgraph that combines two elements of x, or with no names gives the second."""
    body, element = Graph(d.draw.file), np.zeros((), x.array.dtype)
    pair = [body.input(element), body.input(element)]
    body.outputs = [body.add(d.pick(names), pair, element) if names else pair[1]]
    return body.index


def longs(values):
    return np.int64(values).reshape(-1)


@draws("REDUCE_WINDOW", "STABLEHLO_REDUCE_WINDOW")
def reduce_window(d, name):
    form, shape = d.pick([*FLOATS, *INTEGERS, "bool"]), filled_shape(d, 1, 3)
    chosen, rank = d.between(4, 5) if form == "bool" else d.between(0, 3), len(shape)
    (function, names), few = FUNCTIONS[chosen], {"edges": NOT_FINITE} if form in FLOATS else {}
    x, start = d.tensor(form, shape, -1, 1, **few), d.tensor(form, [], 0, 1, edges=[])
    sizes, strides, dilations = d.between(1, d.pick([2, 3, 7]), rank), d.between(1, 2, rank), d.between(1, 2, rank)
    y, spreads, padding = real(x), [1] * rank, np.zeros((rank, 2), int)
    if name != "REDUCE_WINDOW":
        spreads, padding = [d.pick([1, 1, 1, 2]) for _ in shape], d.rng.integers(-d.chance(0.2), 4, (rank, 2))
        padding[np.less(shape, 3)] = padding[np.less(shape, 3)].clip(0)
        y = np.full((np.subtract(shape, 1)) * spreads + 1 + padding.clip(0).sum(1), real(start), y.dtype)
        firsts = padding[:, 0].clip(0)
        y[tuple(map(slice, firsts, firsts + np.subtract(shape, 1) * spreads + 1, spreads))] = real(x)
        y = y[tuple(slice(max(-a, 0), size + min(b, 0)) for (a, b), size in zip(padding, y.shape, strict=True))]
    if not d.hollow:
        sizes = np.minimum(sizes, np.subtract(y.shape, 1) // dilations + 1).tolist()
    for axis, (size, stride, dilation) in enumerate(zip(sizes, strides, dilations, strict=True)):
        taps = np.arange(0, y.shape[axis] - (size - 1) * dilation, stride)[:, None] + np.arange(size) * dilation
        y = function.reduce(y.take(taps, axis), axis + 1, y.dtype)
    answer = d.result(form, function(y, real(start)), 1e-4)
    if name == "REDUCE_WINDOW":
        given = [d.parameter(each, "int64", 0.1) for each in (sizes, strides, dilations)]
        d.operator([x, start, *given], answer, [chosen + 1])
    else:
        d.operator(
            [x, start], answer, [*map(longs, [sizes, strides, spreads, dilations, padding]), body_of(d, names, x)]
        )


class Windows:
    """A batch of windows of a tensor, and a list of them whose dimensions are mixed at random."""

    def __init__(self, d, shape, lowest):
        rank, batch = len(shape), d.shape(0, 2)
        self.size = [d.pick([1, size, d.between(1, size)]) for size in shape]
        self.dropped = [i for i in range(rank) if self.size[i] == 1 and d.chance(0.7)]
        self.kept = [i for i in range(rank) if i not in self.dropped]
        self.indexed = d.rng.permutation(rank)[: d.between(1, rank)].tolist()
        count = len(batch) + len(self.kept)
        self.window_axes = sorted(d.rng.permutation(count)[: len(self.kept)].tolist())
        self.batch_axes = [i for i in range(count) if i not in self.window_axes]
        sizes = dict(zip(self.batch_axes + self.window_axes, batch + [self.size[i] for i in self.kept], strict=True))
        self.list_shape = [sizes[i] for i in range(count)]
        ends = [shape[i] - self.size[i] + 1 + 2 * d.edgy for i in self.indexed]
        self.starts = d.rng.integers(lowest * d.edgy, ends, [*batch, len(ends)]).astype(d.pick(WIDE))
        self.vector_axis = d.between(0, len(batch))
        self.indices = Tensor(np.moveaxis(self.starts, -1, self.vector_axis).copy(), constant=d.chance(0.3))
        if len(ends) == 1 and self.vector_axis == len(batch) and batch and d.chance(0.5):
            self.indices = tensor(self.indices, array=self.starts[..., 0].copy())

    def places(self, limits=None):
        """For each dimension of the tensor, the coordinate of each element of the list."""
        at = np.indices(self.list_shape)
        starts = self.starts[tuple(at[self.batch_axes])]
        for i, size in enumerate(self.size):
            start = starts[..., self.indexed.index(i)] if i in self.indexed else 0
            offset = at[self.window_axes[self.kept.index(i)]] if i in self.kept else 0
            yield np.broadcast_to((np.clip(start, 0, limits[i] - size) if limits else start) + offset, self.list_shape)

    def options(self):
        return [*map(longs, [self.window_axes, self.dropped, self.indexed]), np.int64(self.vector_axis)]


def small_shape(d):
    return [min(size, 6) for size in filled_shape(d, 1, 3)]


@draws("STABLEHLO_GATHER")
def gather(d, _):
    x = d.tensor(d.pick(ANY), small_shape(d))
    w = Windows(d, x.array.shape, -2)
    d.operator(
        [x, w.indices], d.moved(x, x.array[tuple(w.places(x.array.shape))]), [*w.options(), longs(w.size), False]
    )


@draws("STABLEHLO_SCATTER")
def scatter(d, _):
    form, (function, names) = d.pick(FLOATS + INTEGERS), d.pick([*FUNCTIONS[:4], (None, [])])
    x = d.tensor(form, small_shape(d), edges=[])
    w = Windows(d, x.array.shape, -1)
    updates, y = d.tensor(form, w.list_shape, -1, 1, edges=[]), real(x).copy()
    places = np.stack(list(w.places()), -1).reshape(-1, y.ndim)
    inside = ((places >= 0) & (places < y.shape)).all(1)
    at, writes = tuple(places[inside].T), np.zeros(y.shape, int)
    np.add.at(writes, at, 1)
    if function:
        function.at(y, at, real(updates).ravel()[inside])
    else:
        y[at] = updates.array.ravel()[inside]
    answer = d.result(form, y, 1e-4)
    answer.free = (writes > 1) & (not function)  # the order is left open
    d.operator([x, w.indices, updates], answer, [False, *w.options(), False, body_of(d, names and names[1:], x)])


@draws("STABLEHLO_RNG_BIT_GENERATOR")
def random_bits(d, _):
    algorithm = d.between(0, 2)
    state = d.tensor("uint64", [2 if algorithm == 2 else d.between(2, 3)], 0, 2**40)
    bits = np.zeros(filled_shape(d, 1, 3), d.pick([*WIDE, "uint32", "uint64"]))
    d.operator([state], [d.exact(state.array), d.exact(bits)], [byte(algorithm)])
    d.draw.answers = None
