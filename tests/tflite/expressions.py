"""Writes operators as NumPy-like expressions, and works out what they give in float64 as it goes."""

import numpy as np
from writer import File, const

from nnport.runner import Runner


class Expression:
    __array_priority__ = 1  # so that an array on the left leaves the operation to this class

    def __init__(self, graph, tensor, value):
        self.graph, self.tensor, self.value, self.shape = graph, tensor, value, np.shape(value)

    def apply(self, name, inputs, function, options=None, parameters=()):
        """Inputs that are not expressions are float32 constants."""
        inputs = [x if isinstance(x, Expression) else constant(self.graph, x) for x in inputs]
        with np.errstate(all="ignore"):
            value = np.asarray(function(*(x.value for x in inputs)))
            tensors = [x.tensor for x in inputs] + [const(np.int32(p)) for p in parameters]
            return Expression(self.graph, self.graph.add(name, tensors, stored(value), options), value)

    def unary(self, name, function, *parameters, options=None):
        return self.apply(name, [self], function, options, parameters)

    def __add__(self, other):
        return self.apply("ADD", [self, other], np.add)

    def __radd__(self, other):
        return self.apply("ADD", [other, self], np.add)

    def __sub__(self, other):
        return self.apply("SUB", [self, other], np.subtract)

    def __rsub__(self, other):
        return self.apply("SUB", [other, self], np.subtract)

    def __mul__(self, other):
        return self.apply("MUL", [self, other], np.multiply)

    def __rmul__(self, other):
        return self.apply("MUL", [other, self], np.multiply)

    def __truediv__(self, other):
        return self.apply("DIV", [self, other], np.divide)

    def __rtruediv__(self, other):
        return self.apply("DIV", [other, self], np.divide)

    def __pow__(self, other):
        return self.apply("POW", [self, other], np.power)

    def __neg__(self):
        return self.unary("NEG", np.negative)

    def __matmul__(self, other):
        return self.matmul(other)

    def matmul(self, other, adjoint=False):
        def product(a, b):
            return a @ (b.swapaxes(-1, -2) if adjoint else b)

        return self.apply("BATCH_MATMUL", [self, other], product, [False, adjoint])

    def dense(self, weights):
        return self.apply("FULLY_CONNECTED", [self, weights], lambda x, w: x @ w.T, {2: True})

    def square(self):
        return self.unary("SQUARE", np.square)

    def squared_difference(self, other):
        return self.apply("SQUARED_DIFFERENCE", [self, other], lambda a, b: (a - b) ** 2)

    def maximum(self, other):
        return self.apply("MAXIMUM", [self, other], np.maximum)

    def sqrt(self):
        return self.unary("SQRT", np.sqrt)

    def rsqrt(self):
        return self.unary("RSQRT", lambda x: x**-0.5)

    def tanh(self):
        return self.unary("TANH", np.tanh)

    def mean(self, axes=(-1,), keep=True):
        return self.unary("MEAN", lambda x: x.mean(axes, keepdims=keep), axes, options=[keep])

    def sum(self):
        return self.unary("SUM", lambda x: x.sum(-1, keepdims=True), [-1], options=[True])

    def softmax(self, beta=1.0):
        def weights(x):
            powers = np.exp(beta * (x - x.max(-1, keepdims=True)))
            return powers / powers.sum(-1, keepdims=True)

        return self.unary("SOFTMAX", weights, options=[beta])

    def choose(self, yes, no):
        return self.apply("SELECT_V2", [self, yes, no], np.where)

    def reshape(self, *shape):
        return self.unary("RESHAPE", lambda x: x.reshape(shape), shape)

    def transpose(self, *order):
        return self.unary("TRANSPOSE", lambda x: x.transpose(order), order)

    def tile(self, *counts):
        return self.unary("TILE", lambda x: np.tile(x, counts), counts)

    def broadcast_to(self, *shape):
        return self.unary("BROADCAST_TO", lambda x: np.broadcast_to(x, shape), shape)

    def columns(self, begin, end):
        start = [0] * (len(self.shape) - 1)
        return self.unary("SLICE", lambda x: x[..., begin:end], [*start, begin], [*self.shape[:-1], end - begin])

    def strided_columns(self, begin, end, step=1):
        rest = len(self.shape) - 1
        limits = [0] * rest + [begin], [*self.shape[:-1], end], [1] * rest + [step]
        return self.unary("STRIDED_SLICE", lambda x: x[..., begin:end:step], *limits, options=[0])

    def split(self, count):
        values = np.split(self.value, count, -1)
        tensors = self.graph.add("SPLIT", [const(np.int32(-1)), self.tensor], [*map(stored, values)], [count])
        return [Expression(self.graph, *pair) for pair in zip(tensors, values, strict=True)]


def stored(value):
    return np.array(value, np.float32 if value.dtype.kind == "f" else value.dtype)


def exact(array):
    return array.astype(float) if array.dtype.kind == "f" else array


def constant(graph, value):
    array = stored(np.asarray(value))
    return Expression(graph, const(array), exact(array))


def argument(graph, value):
    array = stored(np.asarray(value))
    return Expression(graph, graph.input(array), exact(array))


def join(parts, axis=-1):
    return parts[0].apply("CONCATENATION", parts, lambda *values: np.concatenate(values, axis), [axis])


def kernels_of(function, *arrays, **options):
    """Checks nnport's results for a function of expressions, and returns the names of the kernels that gave them."""
    file = File()
    inputs = [argument(file.main, array) for array in arrays]
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    file.main.outputs = [result.tensor for result in results]
    with Runner(file.write(), **options) as runner:
        for index, x in enumerate(inputs):
            runner.set_input(index, x.tensor.array)
        steps = runner.profile()
        for actual, result in zip(runner(*(x.tensor.array for x in inputs)), results, strict=True):
            np.testing.assert_allclose(actual, result.value, 2e-4, 2e-5)
    return [step.kernel for step in steps]
