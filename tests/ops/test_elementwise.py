"""Element-wise operations and conversions."""

import numpy as np
from checks import (
    FLOATS,
    INT_MAX,
    INT_MIN,
    QUANTISED,
    REALS,
    activate,
    check,
    covers,
    each,
    fitted,
    random,
    real_scalar,
)
from nnapi import B8, F16, F32, I32, PC8, S8, SYM8, SYM16, U8, U16

BROADCASTS = [((2, 3, 5), (2, 3, 5)), ((4, 1, 2), (5, 4, 3, 1)), ((1,), (3, 7)), ((2, 3, 2, 19), (19,))]
ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}
UNCLAMPED = {"MAXIMUM": np.maximum, "MINIMUM": np.minimum, "PRELU": lambda x, alpha: np.where(x >= 0, x, x * alpha)}
COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}


def pairs(kind):
    """Operands of each pair of shapes, quantised differently."""
    other = kind(kind.scale * 0.7, kind.zero_point + 11) if kind.is_quantised else kind
    return [(random(kind, a), random(other, b)) for a, b in BROADCASTS]


@covers(*ARITHMETIC)
@each("kind", REALS)
def test_arithmetic(name, kind):
    kind = F32 if name == "DIV" and kind.is_quantised else kind
    for code, (a, b) in enumerate(pairs(kind)):
        exact = ARITHMETIC[name](a.real, b.real)
        check(name, [a, b, 0], fitted(kind, exact))
        check(name, [a, b, code], fitted(kind, exact).kind.encode(activate(exact, code)))


@covers(*ARITHMETIC)
def test_integer_arithmetic_wraps_and_divides_downwards(name):
    edges = np.int64([INT_MIN, -5, -2, -1, 0, 1, 2, 5, INT_MAX])
    a, b = edges[:, None], edges
    exact = np.where(b == 0, 0, a // np.where(b == 0, 1, b)) if name == "DIV" else ARITHMETIC[name](a, b)
    check(name, [I32.stored(a), I32.stored(b), 0], exact.astype(np.int32))


@each("kind", FLOATS)
def test_infinity_and_nan_follow_ieee(kind):
    a, b = kind.stored([1, -1, 0, np.inf, np.nan]), kind.stored([0, 0, 0, 2, 1])
    check("DIV", [a, b, 0], kind.stored([np.inf, -np.inf, np.nan, np.inf, np.nan]))


@covers(*UNCLAMPED)
@each("kind", REALS)
def test_extremes_and_prelu(name, kind):
    for a, b in pairs(kind):
        check(name, [a, b], fitted(kind, UNCLAMPED[name](a.real, b.real)))


@covers("MAXIMUM", "MINIMUM")
def test_integer_extremes(name):
    a, b = I32.stored([INT_MAX, INT_MIN, 3]), I32.stored([INT_MAX - 1, INT_MIN + 1, -3])
    check(name, [a, b], UNCLAMPED[name](a.data, b.data))


@covers("POW")
@each("kind", FLOATS)
def test_pow(name, kind):
    a, b = random(kind, (3, 1, 5), 0.1, 3), random(kind, (4, 5))
    check(name, [a, b], kind.encode(a.real**b.real))
    for exponent in 2, 3:  # nnport-cpu multiplies
        check(name, [b, kind.stored([exponent])], kind.encode(b.real**exponent))
    check(name, [kind.stored([-2, -2, 0]), kind.stored([3, 2, 0])], kind.stored([-8, 4, 1]))


@covers(*COMPARISONS)
def test_comparisons(name):
    values = np.arange(-2, 3)
    cases = [(kind.stored([*values, np.nan]), kind.stored(values[:, None])) for kind in FLOATS]
    cases += [(kind(0.5, 10).encode(values), kind(0.25, 20).encode(values[:, None])) for kind in (U8, S8)]
    cases += [
        (I32.stored(values + 2**30), I32.stored(values[:, None] + 2**30)),
        (B8.stored([0, 1]), B8.stored([[0], [1]])),
    ]
    for a, b in cases:
        check(name, [a, b], COMPARISONS[name](a.real, b.real))


@covers("LOGICAL_AND", "LOGICAL_OR")
def test_logic(name):
    for a, b in pairs(B8):
        check(name, [a, b], a.data & b.data if name == "LOGICAL_AND" else a.data | b.data)


@covers("LOGICAL_NOT")
def test_not(name):
    x = random(B8, (2, 1, 3, 2, 3))
    check(name, [x], ~x.data)


@covers("SELECT")
@each("kind", [*REALS, I32])
def test_select(name, kind):
    a, b = pairs(kind)[0]
    condition = random(B8, a.data.shape)
    check(name, [condition, a, b], fitted(kind, np.where(condition.data, a.real, b.real)))


@covers("RELU", "RELU1", "RELU6")
@each("kind", [*FLOATS, U8(0.1, 121), S8(0.1, -9)])
def test_clamps(name, kind):
    x = random(kind, (2, 3, 4, 5), -8, 8)
    check(name, [x], kind.encode(activate(x.real, ["RELU", "RELU1", "RELU6"].index(name) + 1)))


def every_value(kind):
    if kind.is_float:
        return kind.stored([*np.linspace(-9, 9, 97), -100, 100])
    return kind.stored(np.arange(256) + np.iinfo(kind.dtype).min)


@covers("LOGISTIC", "TANH", "HARD_SWISH")
@each("kind", REALS)
def test_curves(name, kind):
    x = every_value(kind)
    function, u8 = {
        "LOGISTIC": (lambda v: 0.5 + np.tanh(v / 2) / 2, U8(1 / 256, 0)),
        "TANH": (np.tanh, U8(1 / 128, 128)),
        "HARD_SWISH": (lambda v: v * np.clip(v / 6 + 0.5, 0, 1), U8(0.02, 30)),
    }[name]
    output = {"U8": u8, "S8": S8(u8.scale, u8.zero_point - 128)}.get(kind.name, kind)
    check(name, [x], output.encode(function(x.real)))


@covers("ELU")
@each("kind", FLOATS)
def test_elu(name, kind):
    x = every_value(kind)
    check(name, [x, real_scalar(kind, 0.75)], kind.encode(np.where(x.real > 0, x.real, 0.75 * np.expm1(x.real))))


@covers("FLOOR", "ABS", "NEG", "EXP", "LOG", "SIN", "SQRT", "RSQRT")
@each("kind", FLOATS)
def test_functions(name, kind):
    x = kind.stored([*random(kind, 50).data, 0, 1, -1, np.inf])
    others = {"NEG": np.negative, "RSQRT": lambda v: 1 / np.sqrt(v)}
    with np.errstate(all="ignore"):
        check(name, [x], kind.encode((others.get(name) or getattr(np, name.lower()))(x.real)))


@covers("ABS", "NEG")
def test_integer_signs_wrap(name):
    expected = {"ABS": [INT_MIN, 3, 0, INT_MAX], "NEG": [INT_MIN, 3, 0, -INT_MAX]}[name]
    check(name, [I32.stored([INT_MIN, -3, 0, INT_MAX])], expected)


@each("kind", QUANTISED)
def test_quantised_rsqrt_saturates_at_and_below_zero(kind):
    x = every_value(kind)
    check("RSQRT", [x], kind.encode(np.maximum(x.real, 1e-30) ** -0.5))


@covers("QUANTIZE")
@each("kind", FLOATS)
def test_quantize_takes_halves_away_from_zero(name, kind):
    x = kind.stored([0.25, -0.25, 1.25, -1.25, 0.2, 6e4, -6e4, np.inf, -np.inf, np.nan])
    check(name, [x], U8(0.5, 10).stored([11, 9, 13, 7, 10, 255, 0, 255, 0, 255]), exact=True)
    check(name, [x], S8(0.5, -10).stored([-9, -11, -7, -13, -10, 127, -128, 127, -128, 127]), exact=True)


@covers("DEQUANTIZE")
@each("kind", FLOATS)
def test_dequantize(name, kind):
    shape = 2, 3, 4
    per_channel = [PC8(np.arange(1, size + 1) / 7, channel_dim=d) for d, size in enumerate(shape)]
    for source in *QUANTISED, SYM8(0.3), *per_channel:
        x = random(source, shape)
        check(name, [x], kind.encode(x.real))


@covers("CAST")
@each("source", [F32, F16, I32, U8(0.5, 3)])
@each("target", [F32, F16, I32, U8(2, 100)])
def test_cast_ignores_quantisation(name, source, target):
    x = random(source, (3, 17), *((-300, 300) if source.is_float else (-3, 3)))
    check(name, [x], target.stored(np.clip(x.data, 0, 255) if target.is_quantised else x.data), exact=True)


def test_cast_at_the_edges():
    x = F32.stored([np.nan, np.inf, -np.inf, 3e9, -3e9, -0.9, 70000])
    check("CAST", [x], [0, INT_MAX, INT_MIN, INT_MAX, INT_MIN, 0, 70000])
    check("CAST", [x], U8.stored([0, 255, 0, 255, 0, 0, 255]), exact=True)
    check("CAST", [I32.stored([2049, 2051, 70000])], F16.stored([2048, 2052, np.inf]), exact=True)
    for kind in B8, S8, SYM8, SYM16, U16:
        x = random(kind, (2, 5))
        check("CAST", [x], x, exact=True)
