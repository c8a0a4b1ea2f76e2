"""Element-wise operators, conversions and reductions."""

import math

import numpy as np

from tests.tflite.drawn.dice import (
    ANY,
    COMPLEX,
    FLOATS,
    INTEGERS,
    NARROW,
    NOT_FINITE,
    NUMBERS,
    QUANTISED,
    REALS,
    UNSIGNED,
    WIDE,
    Answer,
    draws,
    real,
)
from tests.tflite.writer import TYPES, Tensor, byte, tensor


def type_code(name):
    return byte(TYPES.index(name.upper()))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


UNARY = {
    "ABS": (np.abs, NUMBERS + NARROW),
    "NEG": (np.negative, NUMBERS + NARROW),
    "SIGN": (np.sign, FLOATS + WIDE),
    "SQUARE": (np.square, NUMBERS),
    "SQRT": (np.sqrt, REALS),
    "RSQRT": (lambda x: 1 / np.sqrt(x), REALS),
    "EXP": (np.exp, REALS),
    "LOG": (np.log, REALS),
    "SIN": (np.sin, REALS),
    "COS": (np.cos, REALS),
    "FLOOR": (np.floor, FLOATS),
    "CEIL": (np.ceil, FLOATS),
    "ROUND": (np.rint, FLOATS),
    "RELU": (lambda x: x.clip(0), REALS),
    "RELU6": (lambda x: x.clip(0, 6), REALS),
    "RELU_N1_TO_1": (lambda x: x.clip(-1, 1), REALS),
    "RELU_0_TO_1": (lambda x: x.clip(0, 1), REALS),
    "ELU": (lambda x: np.where(x < 0, np.expm1(x), x), REALS),
    "HARD_SWISH": (lambda x: x * (x + 3).clip(0, 6) / 6, REALS),
    "LOGISTIC": (sigmoid, REALS),
    "TANH": (np.tanh, REALS),
    "LOGICAL_NOT": (np.logical_not, ["bool"]),
}
UNIT_STEPS = {"qint8": (2**-8, -128), "quint8": (2**-8, 0), "qint16": (2**-15, 0)}
SIGNED_UNIT_STEPS = {"qint8": (2**-7, 0), "quint8": (2**-7, 128), "qint16": (2**-15, 0)}


@draws(*UNARY)
def unary(d, name):
    function, forms = UNARY[name]
    form = d.pick(forms)
    x = d.tensor(form, d.shape(), low=0 if name in ("SQRT", "RSQRT", "LOG") else -4, high=7)
    steps = {"LOGISTIC": UNIT_STEPS, "TANH": SIGNED_UNIT_STEPS}.get(name, {}).get(form)
    if name.startswith("RELU") and d.chance(0.5):
        steps = x.scale, x.zero_point
    d.draw.litert_room = 0.01 * (form in QUANTISED)
    d.operator([x], d.result(form, function(real(x)), steps=steps))


@draws("LEAKY_RELU")
def leaky_relu(d, _):
    form, alpha = d.pick(REALS), d.pick([0.2, 0.0, 1.0, 1.5, -0.5])
    x = d.tensor(form, d.shape())
    d.operator([x], d.result(form, np.where(real(x) >= 0, real(x), alpha * real(x))), [alpha])


@draws("GELU")
def gelu(d, _):
    form, approximate = d.pick(REALS), d.chance(0.5)
    t = d.tensor(form, d.shape())
    x = real(t)
    if approximate:
        twice_share = 1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    else:
        twice_share = np.vectorize(math.erfc, [float])(-x / math.sqrt(2))
    d.draw.litert_room = 0.01 * (form in QUANTISED)
    d.operator([t], d.result(form, x * twice_share / 2), [approximate])


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def floor_divide(a, b):
    return np.floor(np.float32(a / b)) if a.dtype.kind == "f" else a // b


BINARY = {
    "ADD": (np.add, NUMBERS + NARROW + COMPLEX),
    "SUB": (np.subtract, NUMBERS + NARROW),
    "MUL": (np.multiply, NUMBERS + NARROW + COMPLEX),
    "DIV": (divide, NUMBERS + NARROW),
    "FLOOR_DIV": (floor_divide, ["float32", *INTEGERS]),
    "FLOOR_MOD": (np.mod, FLOATS + INTEGERS),
    "POW": (np.power, FLOATS + WIDE),
    "ATAN2": (np.arctan2, FLOATS),
    "MAXIMUM": (np.maximum, NUMBERS + NARROW),
    "MINIMUM": (np.minimum, NUMBERS + NARROW),
    "SQUARED_DIFFERENCE": (lambda a, b: (a - b) * (a - b), NUMBERS),
    "PRELU": (lambda a, b: np.where(a >= 0, a, a * b), REALS),
    "LOGICAL_AND": (np.logical_and, ["bool"]),
    "LOGICAL_OR": (np.logical_or, ["bool"]),
    "BITWISE_XOR": (np.bitwise_xor, INTEGERS),
    "STABLEHLO_AND": (np.bitwise_and, [*INTEGERS, "bool"]),
    "STABLEHLO_SHIFT_LEFT": (np.left_shift, INTEGERS),
    "RIGHT_SHIFT": (lambda a, b: a >> b.clip(0, 8 * a.itemsize - 1), INTEGERS),
}
STABLEHLO = {
    "ADD": "ADD",
    "SUBTRACT": "SUB",
    "MULTIPLY": "MUL",
    "DIVIDE": "DIV",
    "MAXIMUM": "MAXIMUM",
    "MINIMUM": "MINIMUM",
}


@draws(*BINARY, *[f"STABLEHLO_{name}" for name in STABLEHLO])
def binary(d, name):
    stablehlo = name.startswith("STABLEHLO_")
    name = STABLEHLO.get(name.removeprefix("STABLEHLO_"), name) if stablehlo else name
    function, forms = BINARY[name]
    if stablehlo:
        forms = [form for form in forms if form[0] != "q"] + ["bool"] * (name in ("ADD", "MUL", "MAXIMUM", "MINIMUM"))
    form, shape = d.pick(forms), d.shape()
    a = d.tensor(form, shape if stablehlo or name == "PRELU" else d.part_of(shape))
    picks = name in ("MAXIMUM", "MINIMUM")
    b = d.tensor(form, shape if stablehlo or name == "ATAN2" else d.part_of(shape), like=a if picks else None)
    if name == "ATAN2":
        a = d.tensor(form, shape)
    integers = form in INTEGERS
    size = math.prod(np.broadcast_shapes(a.array.shape, b.array.shape))
    if integers and name in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        b.array[b.array == 0] = 1
        if size and d.edgy and d.chance(0.3):
            b.array.flat[-1], d.draw.invalid = 0, True
    if integers and name == "POW":
        b.array[b.array < 0] = 3
    if name == "STABLEHLO_SHIFT_LEFT":
        b.array[...] %= 8 * b.array.itemsize - 1
    if form in QUANTISED and name == "DIV":
        b.array[abs(b.real) < 0.5] = np.iinfo(b.array.dtype).max
    y, options = np.asarray(function(real(a), real(b))), None
    if name in ("ADD", "SUB", "MUL", "DIV") and not stablehlo:
        code, activate = d.activation()
        y, options = activate(y), [code, False] if name in ("ADD", "SUB") else [code]
    d.draw.litert_room = 0.005 * (form in QUANTISED)
    answer = d.result(form, y, steps=(a.scale, a.zero_point) if picks else None)
    if form in COMPLEX:  # whether a part that overflows is infinite or NaN depends on the order
        answer.free = ~np.isfinite(answer.values)
    if name == "FLOOR_DIV" and not integers:  # a subnormal quotient may count as 0
        answer.free = (real(a) != 0) & np.isfinite(real(b)) & (abs(real(a) / real(b)) < np.finfo(form).tiny)
    d.operator([a, b], answer, options)


COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}


@draws(*COMPARISONS)
def comparison(d, name):
    form, shape = d.pick(ANY), d.shape()
    a = d.tensor(form, d.part_of(shape))
    b = d.tensor(form, d.part_of(shape), like=a if d.chance(0.5) else None)
    if a.array.shape == b.array.shape:
        np.copyto(b.array, a.array, where=d.rng.random(a.array.shape) < 0.3)
    answer = d.exact(COMPARISONS[name](real(a), real(b)))
    if a.scale != b.scale:
        answer.free = abs(real(a) - real(b)) < a.scale
    d.operator([a, b], answer)


@draws("STABLEHLO_CLAMP")
def clamp(d, _):
    form, shape = d.pick(FLOATS + WIDE), d.shape()
    low, x, high = (d.tensor(form, each) for each in (d.pick([shape, []]), shape, d.pick([shape, []])))
    d.operator([low, x, high], d.moved(x, np.minimum(np.maximum(x.array, low.array), high.array)))


@draws("ADD_N")
def add_all(d, _):
    form, shape = d.pick(FLOATS + WIDE), d.shape()
    terms = [d.tensor(form, shape, edges=NOT_FINITE) for _ in range(d.between(2, 5))]
    d.operator(terms, d.result(form, sum(map(real, terms))))


@draws("CAST")
def cast(d, _):
    x, to = (
        d.tensor(d.pick([*FLOATS, *INTEGERS, *COMPLEX, "bool"]), d.shape(), -9, 9),
        d.pick([*FLOATS, *INTEGERS, *COMPLEX, "bool"]),
    )
    answer = d.exact(x.array.astype(to))
    if x.array.dtype.kind in "fc" and to in INTEGERS:  # C leaves the rest open
        answer.free = ~((real(x).real > np.iinfo(to).min - 1.0) & (real(x).real < np.iinfo(to).max + 1.0))
    d.operator([x], answer, [type_code(x.array.dtype.name), type_code(to)])


@draws("BITCAST")
def bitcast(d, _):
    source, to = (np.dtype(d.pick(["float32", "float64", "complex64", *INTEGERS])) for _ in range(2))
    wider = [to.itemsize // source.itemsize] * (to.itemsize > source.itemsize)
    x = d.tensor(source.name, d.shape(0, 3) + wider)
    narrower = [source.itemsize // to.itemsize] * (to.itemsize < source.itemsize)
    shape = [*x.array.shape[: x.array.ndim - len(wider)], *narrower]
    answer = d.exact(x.array.reshape(-1).view(to).reshape(shape))
    d.operator([x], answer)


def by_channel(d, x, dtype):
    axis, info = d.between(0, x.array.ndim - 1), np.iinfo(dtype)
    scales, zero_points = zip(*[d.steps(dtype, -3, d.between(1, 3)) for _ in range(x.array.shape[axis])], strict=True)
    y = Tensor(x.array, np.float32(scales), np.int64(zero_points), axis)
    stored = (np.rint(np.nan_to_num(real(x)) / y.along(y.scale)) + y.along(y.zero_point)).clip(info.min, info.max)
    return Answer(tensor(y, array=stored.astype(dtype)), stored.astype(dtype), 1, np.isnan(x.array))


@draws("QUANTIZE")
def quantise(d, _):
    form, to = d.pick([*REALS, "qint32"]), d.pick(QUANTISED)
    if form == "qint32":
        zero_point = d.pick([0, 0, 2000, -(2**30)])
        x = Tensor(np.asarray(d.rng.integers(-(10**5), 10**5, d.shape()) + zero_point, np.int32), 2**-14, zero_point)
    else:
        x = d.tensor(form, d.shape())
    if form in QUANTISED and d.chance(0.2):
        answer = d.result("qint32", real(x), steps=(x.scale / d.pick([1, 3, 16]), d.pick([0, 0, 77])))
    elif form == "float32" and x.array.ndim and x.array.size and d.chance(0.5):
        answer = by_channel(d, x, to[1:])
    elif form == "float32" and to != "qint16" and d.chance(0.5):
        low, high, scale = (-8, 7, 0.25) if to == "qint8" else (0, 15, 0.125)
        answer = d.result(to, real(x).clip(scale * (low - 1), scale * (high - 1)), steps=(scale, 1))
        answer.declared = tensor(answer.declared, type=to[1:].upper().replace("8", "4"))
    else:
        answer = d.result(to, real(x), steps=d.steps(to[1:], -3, 3))
    d.operator([x], answer)


@draws("FAKE_QUANT")
def fake_quantise(d, _):
    x, bits, narrow = d.tensor("float32", d.shape()), d.between(2, 16), d.chance(0.5)
    low, high = (float(np.float32(end)) for end in sorted(d.rng.uniform(-3, 3, 2)))
    last = 2**bits - 1
    scale = (high - low) / (last - narrow)
    zero = np.clip(narrow - low / scale, narrow, last)
    levels = real(x) / scale + np.floor(zero + 0.5)
    answer = d.result("float32", (np.floor(levels.clip(narrow, last) + 0.5) - np.floor(zero + 0.5)) * scale)
    if bits > 8:
        answer.room = 1.01 * scale
    answer.free = abs(levels % 1 - 0.5) < 1e-3 + 4e-7 * abs(levels)
    d.operator([x], answer, [low, high, bits, narrow])


@draws("BUCKETIZE")
def bucketise(d, _):
    x = d.tensor(d.pick(["float32", "float64", *WIDE]), d.shape())
    boundaries = np.sort(np.float32(d.between(-6, 6, d.between(0, 5))) / 2)
    d.operator([x], d.exact(np.searchsorted(boundaries, np.float64(x.array), "right"), np.int32), [boundaries])


def mean(x, axes, keepdims):
    if x.dtype.kind == "f":
        return x.sum(axes, keepdims=keepdims) / math.prod(x.shape[axis] for axis in axes)
    count = np.int64(max(math.prod(x.shape[axis] for axis in axes), 1))
    return divide(np.asarray(x.sum(axes, np.int64, keepdims=keepdims)), count)


def extreme(function, start):
    def reduce(x, axes, keepdims):
        if x.dtype == bool:
            return function(x, axes, keepdims=keepdims, initial=start > 0)
        initial = (
            start * np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max if start > 0 else np.iinfo(x.dtype).min
        )
        return function(x, axes, keepdims=keepdims, initial=initial)

    return reduce


REDUCTIONS = {
    "SUM": (np.sum, [*NUMBERS, "bool"]),
    "MEAN": (mean, NUMBERS),
    "REDUCE_PROD": (np.prod, [*NUMBERS, "bool"]),
    "REDUCE_MAX": (extreme(np.max, -1), [*NUMBERS, *NARROW, "bool"]),
    "REDUCE_MIN": (extreme(np.min, 1), [*NUMBERS, *NARROW, "bool"]),
    "REDUCE_ALL": (np.all, ["bool"]),
    "REDUCE_ANY": (np.any, ["bool"]),
}


@draws(*REDUCTIONS)
def reduction(d, name):
    function, forms = REDUCTIONS[name]
    form, shape, keep = d.pick(forms), d.shape(0, 3 if name == "REDUCE_PROD" else 5), d.chance(0.5)
    x = d.tensor(form, shape, edges=[*NOT_FINITE, 0]) if form in FLOATS else d.tensor(form, shape)
    listed = [d.axis(len(shape)) for _ in range(d.between(0, len(shape)))]
    axes = d.parameter(listed[0] if len(listed) == 1 and d.chance(0.3) else listed, d.pick(["int32"] * 5 + ["int64"]))
    y = function(real(x), tuple({axis % len(shape) for axis in listed}), keepdims=keep)
    same = name in ("REDUCE_MAX", "REDUCE_MIN") or d.chance(0.3)
    d.draw.litert_room = 0.005 * (form in QUANTISED)
    answer = d.result(form, y, 1e-4, steps=(x.scale, x.zero_point) if same else None)
    d.operator([x, d.spoil(axes, len(shape), -len(shape) - 1)], answer, [keep])


def with_ties(d, form, shape):
    x = d.tensor(form, shape)
    if x.array.size:
        x.array.flat[d.rng.integers(x.array.size, size=x.array.size // 3)] = x.array.flat[0]
    return x


@draws("ARG_MAX", "ARG_MIN")
def index_of_extreme(d, name):
    shape, to = d.shape(1), d.pick(WIDE)
    axis = d.axis(len(shape))
    shape[axis] = max(shape[axis], 1)
    x = with_ties(d, d.pick(ANY), shape)
    answer = d.exact((np.argmax if name == "ARG_MAX" else np.argmin)(x.array, axis), to)
    answer.free = np.isnan(x.array).any(axis)  # there is no extreme, and LiteRT's modes and NumPy all differ
    d.operator([x, d.spoil(d.parameter(d.pick([axis, [axis]])), len(shape))], answer, [type_code(to)])


@draws("TOPK_V2")
def top_k(d, _):
    x = with_ties(d, d.pick(NUMBERS + NARROW), d.shape(1, 3))
    size = x.array.shape[-1]
    k = d.between(0, size)
    order = (size - 1 - np.argsort(x.array[..., ::-1], kind="stable"))[..., ::-1][..., :k]
    answers = [d.moved(x, np.take_along_axis(x.array, order, -1)), d.exact(order, d.pick(["int32", "int32", "int16"]))]
    d.operator([x, d.spoil(d.parameter(k, d.pick(["int32", "int32", "int16"])), size + 1, -1)], answers)


@draws("CUMSUM")
def running_sum(d, _):
    form, exclusive, backwards = d.pick(FLOATS + WIDE + UNSIGNED), d.chance(0.5), d.chance(0.5)
    x = d.tensor(form, d.shape(1), **({"edges": NOT_FINITE} if form in FLOATS else {}))
    axis, turn = d.axis(x.array.ndim), slice(None, None, -1 if backwards else 1)
    lanes = np.moveaxis(real(x), axis, 0)[turn]
    sums = np.cumsum(np.concatenate([np.zeros_like(lanes[:1]), lanes[:-1]]) if exclusive else lanes, 0)
    answer = d.result(form, np.moveaxis(sums[turn], 0, axis), 1e-4)
    d.operator([x, d.spoil(d.parameter(axis, "int32"), x.array.ndim)], answer, [exclusive, backwards])


@draws("SOFTMAX", "LOG_SOFTMAX")
def softmax(d, name):
    form, beta = d.pick(REALS), d.pick([1.0, 1.0, 1.0, 0.3, 4.0, 0.0, -1.0]) if name == "SOFTMAX" else 1.0
    x = d.tensor(form, d.shape(1), edges=[*NOT_FINITE, -np.inf, 100, -1e4])
    shifted = beta * real(x) - (beta * real(x)).max(-1, keepdims=True, initial=-np.inf)
    logs = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    d.draw.litert_room = 0.01 * (form in QUANTISED)
    if name == "SOFTMAX":
        form, steps = (
            ("qint16", (2**-16, -(2**15))) if form == "qint8" and d.chance(0.3) else (form, UNIT_STEPS.get(form))
        )
        d.operator([x], d.result(form, np.exp(logs), steps=steps), [beta])
    else:
        d.operator([x], d.result(form, logs, steps={"qint8": (1 / 16, 127), "quint8": (1 / 16, 255)}.get(form)))


@draws("L2_NORMALIZATION")
def l2_normalise(d, _):
    form = d.pick(REALS)
    x = d.tensor(form, d.shape(1, 4), edges=[*NOT_FINITE, 0])
    y = real(x) / np.maximum(np.sqrt(np.square(real(x)).sum(-1, keepdims=True)), 1e-6)
    d.operator([x], d.result(form, y, steps=SIGNED_UNIT_STEPS.get(form)), [byte(0)])


@draws("LOCAL_RESPONSE_NORMALIZATION")
def local_response(d, _):
    x, radius = d.tensor("float32", d.shape(4, 4), edges=NOT_FINITE), d.between(0, 6)
    bias, alpha, beta = d.pick([1.0, 0.25]), d.pick([1.0, 0.125]), d.pick([0.5, 0.75, 1.0, 2.0])
    squares, sums = np.square(real(x)), np.zeros(x.array.shape)
    for i in range(squares.shape[3]):
        sums[..., i] = squares[..., max(i - radius, 0) : i + radius + 1].sum(-1)
    d.operator([x], d.result("float32", real(x) * (bias + alpha * sums) ** -beta), [radius, bias, alpha, beta])
