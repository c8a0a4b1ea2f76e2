"""Each operator at the shapes that real models give it, in the types that it has."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnport.runner import Array
from tests.tflite.writer import TYPES, Tensor, byte, const, tensor

NONE, RELU, TANH = byte(0), byte(1), byte(4)
SAME, VALID = byte(0), byte(1)
F32, I8, I32, BOOL = "float32", "int8", "int32", "bool"
REALS, NUMBERS = (F32, I8), (F32, I8, I32)
# A picture's features, the same late in a network, and a transformer's tokens.
IMAGE, DEEP, TOKENS, PHOTO = (1, 56, 56, 32), (1, 14, 14, 256), (1, 128, 384), (1, 224, 224, 3)
SCALE, ZERO_POINT = 1 / 32, -3

rng = np.random.default_rng(0)


@dataclass
class Case:
    """The outputs give only types and scales: LiteRT works out their shapes."""

    operator: str
    note: str
    dtype: str
    inputs: Callable[[], Sequence[Any]]
    options: Any = None
    outputs: list[Tensor] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.operator} {self.dtype} {self.note}".rstrip()


def data(dtype: str, shape: Sequence[int], low: float = -4, high: float = 4, scale: float = SCALE) -> Tensor:
    reals = rng.uniform(low, high, shape)
    if dtype == I8:
        return Tensor(np.asarray((reals / scale + ZERO_POINT).round().clip(-128, 127), I8), scale, ZERO_POINT)
    return Tensor(np.asarray(reals > 0 if dtype == BOOL else reals * 100 if dtype == I32 else reals, dtype))


def result(dtype: str, scale: float = SCALE, zero_point: int = ZERO_POINT) -> Tensor:
    return Tensor(np.zeros((), dtype), *([scale, zero_point] if dtype == I8 else []))


def indices(limit: int, *shape: int) -> Array:
    return rng.integers(0, limit, shape, np.int32)


def layer(dtype: str, shape: Sequence[int], axis: int = 0) -> list[Tensor]:
    """Weights and a bias."""
    count = shape[axis]
    reach = (count / np.prod(shape)) ** 0.5
    if dtype == F32:
        return [const(data(F32, shape, -reach, reach)), const(data(F32, [count]))]
    scales = np.full(count, reach / 127)
    weights = Tensor(rng.integers(-127, 128, shape, np.int8), scales, axis=axis, constant=True)
    return [weights, Tensor(indices(100, count), scales * SCALE, constant=True)]


def lstm_weights(width: int, units: int) -> list[Tensor | None]:
    matrices = [layer(F32, (units, depth))[0] for depth in [width] * 4 + [units] * 4]
    return [*matrices, None, None, None, *(const(data(F32, [units])) for _ in range(4)), None, None]


def states(count: int, *shape: int) -> list[Tensor]:
    return [tensor(np.zeros(shape, F32), variable=True) for _ in range(count)]


def each(
    operators: str,
    dtypes: Sequence[str],
    inputs: Callable[[str], Sequence[Any]],
    options: Any = None,
    note: str = "",
    outputs: Callable[[str], list[Tensor]] = lambda dtype: [result(dtype)],
) -> Iterator[Case]:
    for operator in operators.split():
        for dtype in dtypes:
            yield Case(operator, note, dtype, functools.partial(inputs, dtype), options, outputs(dtype))


def giving(*dtypes: str) -> Callable[[str], list[Tensor]]:
    """An empty name stands for the case's own type."""
    return lambda own: [result(dtype or own) for dtype in dtypes]


def rescaled(scale: float, zero_point: int) -> Callable[[str], list[Tensor]]:
    return lambda dtype: [result(dtype, scale, zero_point)]


def of(shape: Sequence[int], *rest: Any) -> Callable[[str], list[Any]]:
    """Data of a shape, and then the same other inputs in every type."""
    return lambda dtype: [data(dtype, shape), *rest]


def functions() -> Iterator[Case]:
    def one(dtype: str) -> list[Tensor]:
        return [data(dtype, IMAGE)]

    yield from each("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 ELU HARD_SWISH GELU EXP", REALS, one)
    yield from each("ABS NEG SQUARE SIGN", NUMBERS, one)
    yield from each("SIN COS FLOOR CEIL ROUND", [F32], one)
    yield from each("SQRT RSQRT LOG", REALS, lambda d: [data(d, IMAGE, 0.1)])
    yield from each("LEAKY_RELU", REALS, one, [0.2], outputs=rescaled(SCALE * 0.7, -60))
    yield from each("LOGISTIC", REALS, one, outputs=rescaled(2**-8, -128))
    yield from each("TANH", REALS, one, outputs=rescaled(2**-7, 0))
    yield from each("LOGICAL_NOT", [BOOL], one)
    yield from each("QUANTIZE", REALS, one, outputs=lambda _: [result(I8, 0.05, 7)])
    yield from each("DEQUANTIZE", [I8], one, outputs=giving(F32))
    yield from each("FAKE_QUANT", [F32], one, [-1.0, 2.0, 8, False])
    yield from each("BUCKETIZE", [F32, I32], one, [np.array([-2, -1, 0, 1, 2], F32)], outputs=giving(I32))
    yield from each("BITCAST", [F32], one, outputs=giving(I32))
    for source, target in (F32, I32), (I32, F32), (BOOL, F32), (F32, BOOL), (I32, "int64"), (F32, "float16"):
        yield from each("CAST", [source], one, note=f"to {target}", outputs=giving(target))


def pairs() -> Iterator[Case]:
    shapes = {
        "alike": (IMAGE, IMAGE),
        "scalar": (IMAGE, ()),
        "channels": (IMAGE, IMAGE[-1:]),
        "rows": (TOKENS, (1, 128, 1)),
        "colours": (PHOTO, (3,)),
        "outer": ((256, 1), (1, 256)),
    }
    for note, (a, b) in shapes.items():

        def two(dtype: str, a: Sequence[int] = a, b: Sequence[int] = b) -> list[Tensor]:
            return [data(dtype, a), data(dtype, b, 0.5, 2)]

        def choice(dtype: str, a: Sequence[int] = a, b: Sequence[int] = b) -> list[Tensor]:
            return [data(BOOL, b), data(dtype, a), data(dtype, a)]

        yield from each("ADD MUL", NUMBERS, two, [NONE], note, rescaled(0.06, 5))
        yield from each("MAXIMUM", NUMBERS, two, note=note)
        yield from each("GREATER", NUMBERS, two, note=note, outputs=giving(BOOL))
        if note not in ("alike", "rows"):
            continue
        yield from each("SUB DIV", NUMBERS, two, [NONE], note, rescaled(0.06, 5))
        yield from each("MINIMUM SQUARED_DIFFERENCE", NUMBERS, two, note=note)
        yield from each("FLOOR_DIV FLOOR_MOD", [F32, I32], two, note=note)
        yield from each("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER_EQUAL", NUMBERS, two, note=note, outputs=giving(BOOL))
        yield from each("LOGICAL_AND LOGICAL_OR", [BOOL], two, note=note)
        yield from each("BITWISE_XOR", [I32], two, note=note)
        yield from each("SELECT_V2", NUMBERS, choice, note=note)
    yield from each("RIGHT_SHIFT", [I32], lambda d: [data(d, IMAGE), indices(8, *IMAGE)])
    yield from each("ATAN2", [F32], lambda d: [data(d, DEEP), data(d, DEEP)])
    yield from each("POW", [F32], lambda d: [data(d, DEEP, 0.1), 0.3])
    yield from each("POW", [F32, I32], lambda d: [data(d, DEEP), const(np.asarray(2, d))], note="square")
    yield from each("PRELU", REALS, lambda d: [data(d, IMAGE), const(data(d, (1, 1, 32), 0, 1))])
    yield from each("ADD_N", [F32, I32], lambda d: [data(d, IMAGE) for _ in range(3)])
    yield from each("SELECT", NUMBERS, lambda d: [data(BOOL, IMAGE), data(d, IMAGE), data(d, IMAGE)])


def reductions() -> Iterator[Case]:
    axes = {"pixels": (DEEP, [1, 2]), "rows": (TOKENS, [2]), "all": (IMAGE, [0, 1, 2, 3]), "colours": (PHOTO, [3])}
    for note, (shape, listed) in axes.items():
        yield from each("MEAN SUM REDUCE_MAX REDUCE_MIN", NUMBERS, of(shape, listed), [False], note)
        yield from each("REDUCE_ANY REDUCE_ALL", [BOOL], of(shape, listed), [False], note)
    yield from each("REDUCE_PROD", [F32, I32], lambda d: [data(d, TOKENS, 0.9, 1.1), [2]], [False])
    as_int32 = [byte(TYPES.index("INT32"))]
    for note, (shape, axis) in {
        "labels": ((1, 129, 129, 21), 3),
        "mask": ((1, 256, 256, 2), 3),
        "logits": ((1, 32000), 1),
        "heat maps": ((1, 2304, 17), 1),
    }.items():
        yield from each(
            "ARG_MAX ARG_MIN",
            NUMBERS,
            of(shape, axis),
            as_int32,
            note,
            giving(I32),
        )
    for shape, k in ((1, 32000), 40), ((1, 4000), 100), ((64, 100), 5), ((1, 1000), 1000):
        note = f"{k} of {shape[1]}"
        yield from each("TOPK_V2", NUMBERS, of(shape, k), None, note, giving("", I32))
    for axis in 1, 2:
        yield from each("CUMSUM", [F32, I32], of(TOKENS, axis), [False, False], f"axis {axis}")
    for note, shape in {"scores": (12, 128, 128), "logits": (1, 1000), "pairs": (1, 128, 128, 2)}.items():
        yield from each("SOFTMAX", REALS, of(shape), [1.0], note, rescaled(2**-8, -128))
    yield from each("LOG_SOFTMAX", REALS, lambda d: [data(d, TOKENS)], outputs=rescaled(2**-4, 127))
    yield from each("L2_NORMALIZATION", REALS, lambda d: [data(d, TOKENS)], [NONE], outputs=rescaled(2**-7, 0))
    yield from each("LOCAL_RESPONSE_NORMALIZATION", [F32], lambda d: [data(d, IMAGE)], [2, 1.0, 1e-2, 0.75])
    segments = np.sort(indices(32, 128))
    yield from each("SEGMENT_SUM", [F32, I32], lambda d: [data(d, TOKENS[1:]), const(segments)])
    unsorted = "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN"
    yield from each(unsorted, [F32, I32], lambda d: [data(d, TOKENS[1:]), rng.permutation(segments), 32])


def movements() -> Iterator[Case]:
    def several(count: int, shape: Sequence[int]) -> Callable[[str], list[Tensor]]:
        return lambda dtype: [data(dtype, shape) for _ in range(count)]

    yield from each("RESHAPE", NUMBERS, of(IMAGE, [-1, 32]))
    yield from each("EXPAND_DIMS", NUMBERS, of(TOKENS, 1))
    yield from each("SQUEEZE", NUMBERS, of(TOKENS), [np.array([0], I32)])
    for note, shape, permutation in [
        ("to NCHW", IMAGE, [0, 3, 1, 2]),
        ("to NHWC", (1, 256, 14, 14), [0, 2, 3, 1]),
        ("colours first", PHOTO, [0, 3, 1, 2]),
        ("colours last", (1, 3, 224, 224), [0, 2, 3, 1]),
        ("heads", (1, 128, 12, 32), [0, 2, 1, 3]),
        ("shuffle", (1, 28, 28, 2, 58), [0, 1, 2, 4, 3]),
    ]:
        yield from each("TRANSPOSE", NUMBERS, of(shape, permutation), note=note)
    yield from each("CONCATENATION", NUMBERS, several(2, IMAGE), [3, NONE], "channels")
    yield from each("CONCATENATION", NUMBERS, several(4, (8400, 1)), [1, NONE], "columns")
    yield from each("PACK", NUMBERS, several(2, TOKENS), [2, 3], "last")
    yield from each("PACK", NUMBERS, several(4, TOKENS), [4, 0], "first")
    yield from each("UNPACK", NUMBERS, of(PHOTO), [3, 3], outputs=giving("", "", ""))
    yield from each("SPLIT", NUMBERS, lambda d: [3, data(d, IMAGE)], [2], outputs=giving("", ""))
    yield from each("SPLIT_V", NUMBERS, of((1, 8400, 84), [4, 80], 2), [2], outputs=giving("", ""))
    yield from each("SLICE", NUMBERS, of(IMAGE, [0, 1, 1, 0], [1, 48, 48, 16]))
    yield from each("STRIDED_SLICE", NUMBERS, of(PHOTO, [0] * 4, list(PHOTO), [1, 2, 2, 1]), [0] * 5, "pixels")
    yield from each("STRIDED_SLICE", NUMBERS, of(TOKENS, [0] * 3, list(TOKENS), [1, 1, 2]), [0] * 5, "even")
    border = [[0, 0], [1, 1], [1, 1], [0, 0]]
    yield from each("PAD", NUMBERS, of(IMAGE, border), note="border")
    yield from each("PAD", NUMBERS, of(IMAGE, [[0, 0]] * 3 + [[0, 4]]), note="channels")
    yield from each("PADV2", NUMBERS, lambda d: [data(d, IMAGE), border, const(data(d, ()))])
    yield from each("MIRROR_PAD", NUMBERS, of(IMAGE, border), [byte(0)])
    yield from each("TILE", NUMBERS, of((1, 1, 1, 256), [1, 14, 14, 1]), note="pixels")
    yield from each("TILE", NUMBERS, of((1, 224, 224, 1), [1, 1, 1, 3]), note="colours")
    yield from each("BROADCAST_TO", NUMBERS, of((1, 1, 128, 128), [1, 12, 128, 128]))
    yield from each("REVERSE_V2", NUMBERS, of(TOKENS, [1]), note="rows")
    yield from each("REVERSE_V2", NUMBERS, of(PHOTO, [3]), note="colours")
    yield from each("REVERSE_SEQUENCE", [F32, I32], of((4, 128, 96), indices(128, 4)), [1, 0])
    yield from each("SPACE_TO_DEPTH DEPTH_TO_SPACE", NUMBERS, of(IMAGE), [2])
    yield from each("DEPTH_TO_SPACE", NUMBERS, of((1, 96, 96, 12)), [2], "colours")
    yield from each("SPACE_TO_BATCH_ND", NUMBERS, of(IMAGE, [2, 2], [[2, 2], [2, 2]]))
    yield from each("BATCH_TO_SPACE_ND", NUMBERS, of((4, 28, 28, 32), [2, 2], [[0, 0], [0, 0]]))
    yield from each("GATHER", NUMBERS, of((4000, 384), indices(4000, 128)), [0, 0], "rows")
    yield from each("GATHER", NUMBERS, of(TOKENS, indices(384, 200)), [2, 0], "columns")
    yield from each("GATHER", NUMBERS, of((8, 500, 4), indices(500, 8, 300)), [1, 1], "batches")
    yield from each("GATHER_ND", NUMBERS, of(IMAGE[1:], indices(56, 2000, 2)))
    yield from each("EMBEDDING_LOOKUP", [F32], lambda d: [indices(4000, 128), const(data(d, (4000, 384)))])
    yield from each("SCATTER_ND", NUMBERS, lambda d: [indices(56, 1000, 2), data(d, (1000, 32)), list(IMAGE[1:])])
    yield from each(
        "DYNAMIC_UPDATE_SLICE", NUMBERS, lambda d: [data(d, TOKENS), data(d, (1, 4, 384)), np.array([0, 9, 0], I32)]
    )
    yield from each(
        "SPARSE_TO_DENSE", [F32, I32], lambda d: [indices(200, 500, 2), [200, 200], data(d, ()), data(d, ())], [False]
    )
    yield from each("ONE_HOT", [F32, I32], lambda d: [indices(100, 512), 100, data(d, ()), data(d, ())], [-1])
    yield from each("FILL", [F32, I32], lambda d: [list(IMAGE), data(d, ())])
    yield from each("ZEROS_LIKE", [F32, I32], of(IMAGE))
    yield from each("MATRIX_DIAG", NUMBERS, of((8, 64)))
    yield from each("MATRIX_SET_DIAG", NUMBERS, lambda d: [data(d, (8, 64, 64)), data(d, (8, 64))])
    yield from each("WHERE", [BOOL], of((100, 100)), outputs=giving("int64"))
    yield from each("UNIQUE", [I32], of([2000]), [byte(TYPES.index("INT32"))], outputs=giving("", I32))


def layers() -> Iterator[Case]:
    def weighted(shape: Sequence[int], weights: Sequence[int], axis: int = 0) -> Callable[[str], list[Tensor]]:
        return lambda dtype: [data(dtype, shape), *layer(dtype, weights, axis)]

    for note, shape, weights, stride in [
        ("1x1", DEEP, (256, 1, 1, 256), 1),
        ("3x3", IMAGE, (32, 3, 3, 32), 1),
        ("first", PHOTO, (16, 3, 3, 3), 2),
        ("to 2 channels", IMAGE, (2, 1, 1, 32), 1),
        ("sound", (1, 1, 1000, 64), (64, 1, 5, 64), 1),
    ]:
        yield from each("CONV_2D", REALS, weighted(shape, weights), [SAME, stride, stride, RELU, 1, 1], note)
    for note, shape, weights, stride in [
        ("3x3", IMAGE, (1, 3, 3, 32), 1),
        ("3x3 by 2", IMAGE, (1, 3, 3, 32), 2),
        ("5x5", DEEP, (1, 5, 5, 256), 1),
        ("7x7", DEEP, (1, 7, 7, 256), 1),
        ("8 channels", (1, 96, 96, 8), (1, 3, 3, 8), 1),
        ("16 channels", (1, 96, 96, 16), (1, 3, 3, 16), 1),
        ("sound", (1, 1, 200, 256), (1, 1, 15, 256), 1),
        ("multiplied", (1, 128, 3, 1), (1, 4, 3, 8), 1),
    ]:
        options = [SAME, stride, stride, weights[3] // shape[3], RELU, 1, 1]
        yield from each("DEPTHWISE_CONV_2D", REALS, weighted(shape, weights, 3), options, note)

    def transposed(dtype: str) -> list[Any]:
        weights, bias = layer(dtype, (16, 4, 4, 32))
        return [[1, 112, 112, 16], weights, data(dtype, IMAGE), bias]

    yield from each("TRANSPOSE_CONV", REALS, transposed, [SAME, 2, 2])
    volume = [SAME, 1, 1, 1, NONE, 1, 1, 1]
    yield from each("CONV_3D", [F32], weighted((1, 8, 14, 14, 16), (3, 3, 3, 16, 32), 4), volume)
    for rows, depth, columns in (1, 1024, 1000), (1, 128, 128), (128, 384, 384), (1, 7104, 1):
        note = f"{rows} x {depth} x {columns}"
        yield from each("FULLY_CONNECTED", REALS, weighted((rows, depth), (columns, depth)), [NONE], note)
    heads = (12, 128, 32)
    yield from each(
        "BATCH_MATMUL", REALS, lambda d: [data(d, heads), data(d, heads)], [False, True], outputs=rescaled(1, 0)
    )
    for note, shape, size, stride in [("2x2", IMAGE, 2, 2), ("3x3", IMAGE, 3, 2), ("5x5", DEEP, 5, 1)]:
        options = [SAME, stride, stride, size, size, NONE]
        yield from each("MAX_POOL_2D AVERAGE_POOL_2D", REALS, of(shape), options, note)
    yield from each("AVERAGE_POOL_2D", REALS, lambda d: [data(d, DEEP)], [VALID, 1, 1, 14, 14, NONE], "whole")
    yield from each("L2_POOL_2D", [F32], lambda d: [data(d, IMAGE)], [SAME, 2, 2, 2, 2, NONE])
    tiling = np.array([1, 2, 2, 2, 2, 0, 0, 0, 0, 0], I32).tobytes()
    yield from each("MaxPoolingWithArgmax2D", [F32], lambda d: [data(d, IMAGE)], tiling, outputs=giving("", ""))
    yield from each("MaxUnpooling2D", [F32], lambda d: [data(d, IMAGE), indices(4, *IMAGE).astype(F32)], tiling)
    for note, shape, target in [("features", (1, 28, 28, 64), [56, 56]), ("colours", PHOTO, [160, 160])]:
        yield from each("RESIZE_BILINEAR", REALS, of(shape, target), {3: True}, note)
        yield from each("RESIZE_NEAREST_NEIGHBOR", REALS, of(shape, target), [False, True], note)
    yield from each("RFFT2D", [F32], lambda d: [data(d, (96, 1, 512)), [1, 512]], outputs=giving("complex64"))

    def boxes(dtype: str) -> list[Any]:
        corners = rng.uniform(0, 1, (2000, 2))
        return [np.asarray(np.hstack([corners, corners + 0.2]), dtype), data(dtype, [2000], 0, 1), 50, 0.5, 0.3]

    yield from each("NON_MAX_SUPPRESSION_V4", [F32], boxes, outputs=giving(I32, I32))


def sequences() -> Iterator[Case]:
    cell = [TANH, 0.0, 0.0]
    for units in 32, 128:

        def lstm(dtype: str, n: int = units) -> list[Any]:
            return [data(dtype, (1, 50, 40)), *lstm_weights(40, n), *states(2, 1, n), *[None] * 4]

        def both_ways(dtype: str, n: int = units) -> list[Any]:
            weights = lstm_weights(40, n) + lstm_weights(40, n)
            return [data(dtype, (1, 50, 40)), *weights, *states(4, 1, n), *[None] * 9]

        yield from each("UNIDIRECTIONAL_SEQUENCE_LSTM", [F32], lstm, [*cell, False], f"{units} units")
        yield from each("BIDIRECTIONAL_SEQUENCE_LSTM", [F32], both_ways, [*cell, True, False], f"{units} units")

    def rnn(dtype: str) -> list[Any]:
        return [data(dtype, (1, 50, 40)), layer(dtype, (128, 40))[0], *layer(dtype, (128, 128)), *states(1, 1, 128)]

    def svdf(dtype: str) -> list[Any]:
        return [data(dtype, (1, 40)), layer(dtype, (256, 40))[0], *layer(dtype, (256, 8)), *states(1, 1, 2048)]

    yield from each("UNIDIRECTIONAL_SEQUENCE_RNN", [F32], rnn, [False, TANH])
    yield from each("SVDF", [F32], svdf, [1, RELU])


def all_cases() -> list[Case]:
    return [case for group in (functions, pairs, reductions, movements, layers, sequences) for case in group()]
