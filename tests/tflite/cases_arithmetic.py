"""Element-wise operators, conversions and reductions."""

import math

import numpy as np

from tests.tflite.cases import (
    NONE,
    RELU,
    RELU1,
    RELU6,
    bools,
    case,
    f32,
    floats,
    i32,
    ints,
    like,
    quantised,
    sigmoid,
    softmax,
    weights,
)
from tests.tflite.writer import TYPES, byte, const, tensor

NO_KERNEL = {"unlike_litert": "it has no kernel for this"}
x, positive = floats(2, 3, 1, 2, 4, low=-4, high=4), floats(3, 5, low=0.1)
UNARY = {
    "RELU": lambda v: v.clip(0),
    "RELU6": lambda v: v.clip(0, 6),
    "RELU_N1_TO_1": lambda v: v.clip(-1, 1),
    "RELU_0_TO_1": lambda v: v.clip(0, 1),
    "ELU": lambda v: np.where(v > 0, v, np.expm1(v)),
    "HARD_SWISH": lambda v: v * (v + 3).clip(0, 6) / 6,
    "LOGISTIC": sigmoid,
    "TANH": np.tanh,
    "ABS": np.abs,
    "NEG": np.negative,
    "SIGN": np.sign,
    "SQUARE": np.square,
    "EXP": np.exp,
    "SIN": np.sin,
    "COS": np.cos,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "ROUND": np.rint,
}
for name, function in UNARY.items():
    case(name, [x], function(x))
    case(name, [f32(-2.5)], function(f32(-2.5)))
for name, function in {"SQRT": np.sqrt, "RSQRT": lambda v: v**-0.5, "LOG": np.log}.items():
    case(name, [positive], function(positive))
    q = quantised(positive)
    case(name, [q], quantised(function(q.real)))
for name in "RELU", "RELU6", "HARD_SWISH", "ABS", "EXP":
    q = quantised(x)
    case(name, [q], quantised(UNARY[name](q.real)))
for dtype, unit, signed_unit in (np.int8, (2**-8, -128), (2**-7, 0)), (np.int16, (2**-15, 0), (2**-15, 0)):
    q = quantised(x, dtype)
    case("LOGISTIC", [q], quantised(sigmoid(q.real), dtype, *unit))
    case("TANH", [q], quantised(np.tanh(q.real), dtype, *signed_unit))
    case("SOFTMAX", [q], quantised(softmax(q.real), dtype, *unit), [1.0])
    case("LEAKY_RELU", [q], quantised(np.maximum(q.real, q.real / 5), dtype), [0.2])
    case("MEAN", [q, [1, -1]], quantised(q.real.mean((1, 4)), dtype), [False])
    case("DEQUANTIZE", [q], f32(q.real))
    case("QUANTIZE", [x], q)
    case("QUANTIZE", [q], quantised(q.real, np.int8, 0.05, 3))
case("QUANTIZE", [u := quantised(x, np.uint8)], quantised(u.real, np.int8, u.scale, u.zero_point - 128))
case("QUANTIZE", [q], quantised(q.real, np.int32, q.scale / 4))
case("DEQUANTIZE", [x.astype(np.float16)], f32(x.astype(np.float16)))
case("DEQUANTIZE", [w := weights(floats(40, 50), 1)], f32(w.real))
case("QUANTIZE", [f32(w.real)], tensor(w, constant=False))
case("LEAKY_RELU", [x], np.where(x > 0, x, 1.5 * x), [1.5])
case("GELU", [x], f32(x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2), [False])
case("GELU", [x], x * (1 + np.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2, [True])
case("LOGICAL_NOT", [b := bools(2, 3)], ~b)
case("SIGN", [k := ints(9)], np.sign(k))
case("FAKE_QUANT", [x], f32(np.floor(x.clip(-1, 2) * 5 + 0.5) / 5), [-0.95, 2.05, 4, False])
case("BUCKETIZE", [x], i32(np.searchsorted([-1, 0, 2], x, "right")), [f32([-1, 0, 2])])
case("BITCAST", [x], x.view(np.int32))
for source, target in (
    (x, np.int32),
    (x, bool),
    (b, np.float32),
    (k * 50, np.uint8),
    (k, np.int64),
    (k.astype(np.int64), np.int16),
):
    case("CAST", [source], source.astype(target))

a, b, c, d = floats(2, 1, 3, 1, 4), floats(5, 1, low=0.5), ints(3, 4), i32([-4, -1, 2, 3])
for name, function in {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}.items():
    case(name, [a, b], function(a, b).clip(-1, 1), [RELU1])
    case(name, [c, d], function(c, d).clip(0, 6), [RELU6])
    case(name, [np.int64(c) << 33, np.int64(3)], function(np.int64(c) << 33, 3), [NONE])
    for dtype in np.uint8, np.int8, np.int16:
        p, q = quantised(a, dtype), quantised(b, dtype)
        case(
            name,
            [p, q],
            quantised(function(p.real, q.real).clip(0), dtype),
            {0: RELU, 1: None if name == "MUL" else False},
        )
case("DIV", [a, b], a / b, [NONE])
case("DIV", [c, d], i32(np.trunc(c / d)), [NONE])
BINARY = {
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "SQUARED_DIFFERENCE": lambda u, v: (u - v) ** 2,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}
for name, function in BINARY.items():
    case(name, [a[0], b], function(a[0], b))
    case(name, [c, d], function(c, d))
case("POW", [b, a[0]], b ** a[0])
case("POW", [c, 3], c**3)
case("ATAN2", [a, -a[::-1]], np.arctan2(a, -a[::-1]))
case("PRELU", [a[0], const(b)], np.where(a[0] > 0, a[0], a[0] * b))
case("ADD_N", [a, 2 * a, -a], 2 * a)
case("LOGICAL_AND", [p := bools(3, 1), q := bools(4)], p & q)
case("LOGICAL_OR", [p, q], p | q)
case("BITWISE_XOR", [np.int8(c), np.int8(d)], np.int8(c ^ d))
case("RIGHT_SHIFT", [c, abs(d)], c >> abs(d))
e = floats(*a.shape, low=1)
for name, function in {"ADD": np.add, "MULTIPLY": np.multiply, "MAXIMUM": np.maximum, "MINIMUM": np.minimum}.items():
    case(f"STABLEHLO_{name}", [a, e], function(a, e))
case("STABLEHLO_AND", [i32([12, -1]), i32([10, 7])], i32([8, 7]))
case("STABLEHLO_SHIFT_LEFT", [i32([3, -1]), i32([4, 1])], i32([48, -2]))
case("STABLEHLO_SUBTRACT", [a, e], a - e, **NO_KERNEL)
case("STABLEHLO_DIVIDE", [a, e], a / e, **NO_KERNEL)
case("STABLEHLO_CLAMP", [-0.5, a, e], a.clip(-0.5, e), **NO_KERNEL)

x, truths = floats(2, 3, 2, 1, 4), bools(2, 3, 2, 1, 4)
for name, function, value in [
    ("MEAN", np.mean, x),
    ("SUM", np.sum, x),
    ("REDUCE_PROD", np.prod, x),
    ("REDUCE_MAX", np.max, x),
    ("REDUCE_MIN", np.min, x),
    ("REDUCE_ALL", np.all, truths),
    ("REDUCE_ANY", np.any, truths),
]:
    case(name, [value, [0, -3, 0]], function(value, (0, 2), keepdims=True), [True])
    case(name, [value, 1], function(value, 1), [False])
    case(name, [value, [0, 1, 2, 3, 4]], function(value), [False])
    case(name, [value, const(i32([]))], value, [False])
case("SUM", [c, i32([1])], i32(c.sum(1)), [False])
case("SUM", [np.zeros((0, 3), np.float32), [0]], f32([0, 0, 0]), [False])
case("REDUCE_PROD", [c, [0]], i32(c.prod(0)), [False])
case("SUM", [q := quantised(x), [1]], quantised(q.real.sum(1)), [False])
case("REDUCE_MAX", [q, [1]], like(q, q.array.max(1)), [False])
for name, function in {"ARG_MAX": np.argmax, "ARG_MIN": np.argmin}.items():
    case(name, [x, -1], function(x, -1), [byte(TYPES.index("INT64"))])
    case(name, [q, [1]], i32(function(q.array, 1)), [byte(TYPES.index("INT32"))])
    case(name, [truths, 1], i32(function(truths, 1)), [byte(TYPES.index("INT32"))])
ties = f32(ints(3, 9, low=0, high=4))
order = np.argsort(-ties, kind="stable")[:, :4]
for count in 4, np.int32(4):
    case("TOPK_V2", [ties, count], [np.take_along_axis(ties, order, 1), i32(order)])
case("CUMSUM", [x, 1], np.flip(np.flip(x, 1).cumsum(1), 1) - x, [True, True])
case("CUMSUM", [c, -1], i32(c.cumsum(1)), [False, False])
case("SOFTMAX", [x], softmax(0.5 * x), [0.5])
case("LOG_SOFTMAX", [x], np.log(softmax(x)))
case("L2_NORMALIZATION", [x[0]], x[0] / np.linalg.norm(x[0], axis=-1, keepdims=True), [NONE])
squares = np.pad(x[0] ** 2, [(0, 0)] * 3 + [(1, 1)])
around = squares[..., :-2] + squares[..., 1:-1] + squares[..., 2:]
case("LOCAL_RESPONSE_NORMALIZATION", [x[0]], x[0] * (2 + around / 4) ** -0.75, [1, 2.0, 0.25, 0.75])

boxes, scores = f32([[0, 0, 1, 4], [1, 5, 0, 1], [0, 3, 1, 7], [5, 5, 6, 6]]), f32([0.9, 0.8, 0.7, 0.05])
case("NON_MAX_SUPPRESSION_V4", [boxes, scores, 3, 0.5, 0.1], [i32([0, 2, 0]), i32(2)])
softened = f32([0.9, 0.7 * math.exp(-2 / 49), 0])
case("NON_MAX_SUPPRESSION_V5", [boxes, scores, 3, 0.5, 0.1, 0.25], [i32([0, 2, 0]), softened, tensor(i32(2))])
