"""Where LiteRT 2.4.1 is wrong in every mode that runs a model, so that NumPy decides."""

import numpy as np

COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"


def is_a(t, *forms):
    return "q" * (t.scale is not None) + t.array.dtype.name in forms


def is_huge(t):
    return (abs(t.array.astype(float)) > 1e6).any()


def has_awkward_ellipsis(x, _, options):
    entries = x[1].array.size - options[3].bit_count()
    if options[2]:
        return options[5] or entries > x[0].array.ndim
    return options[5] and entries < x[0].array.ndim


def has_one_scale_for_floats(x, *_):
    return is_a(x[0], "float32") and isinstance(x[1].scale, float)


def is_extreme(t):
    return t.array.dtype.kind in "fc" and not (abs(t.array.astype(complex)) < 1e9).all()


def is_saturated(t):
    limits = np.iinfo(t.array.dtype)
    return np.isin(t.array, [limits.min, limits.max]).any()


def passes_32_bits(t):
    return t.array.dtype == np.int64 and (t.array != t.array.astype(np.int32)).any()


# The operators (all, if none is named), what goes wrong, and a test of the inputs, outputs and options.
FAULTS = [
    ("", "it clamps infinities, and loses NaN", lambda x, y, _: any(map(is_extreme, x + y))),
    ("", "empty tensors get wrong shapes, or are not written", lambda x, y, _: not all(t.array.size for t in x + y)),
    (
        "",
        "it ignores the zero points of int16",
        lambda x, y, _: any(is_a(t, "qint16") and np.any(t.zero_point) for t in x + y),
    ),
    ("EXP", "with AVX512-FP16 it is several steps off", lambda x, *_: is_a(x[0], "float16")),
    ("NEG", "it ignores scales", lambda x, *_: x[0].scale),
    (f"PRELU {COMPARISONS}", "it mishandles int16", lambda x, *_: is_a(x[0], "qint16", "int16")),
    ("MUL DIV", "it takes plain integers to have a scale of 0", lambda x, *_: is_a(x[0], "int8", "uint8", "int16")),
    ("MUL", "it takes the -1 of RELU_N1_TO_1 as unsigned", lambda x, _, o: is_a(x[0], "uint32") and o[0] == 2),
    ("DIV", "a quotient far below one step overflows", lambda _, y, __: y[0].scale and (y[0].real == 0).any()),
    ("EMBEDDING_LOOKUP", "it ignores the zero points of rows", lambda x, *_: np.count_nonzero(x[1].zero_point)),
    ("SOFTMAX", "its tables take beta to be above 0", lambda x, _, options: x[0].scale and options[0] <= 0),
    ("FAKE_QUANT", "it reads any type as float32", lambda x, *_: x[0].type),
    ("DILATE STABLEHLO_PAD", "it takes 4 bits for a byte", lambda x, *_: x[0].type in ("INT4", "UINT4")),
    ("REDUCE_PROD", "its running product overflows", lambda _, y, __: y[0].scale and is_saturated(y[0])),
    ("STRIDED_SLICE", "an offset goes wrong after a new axis", lambda _, __, o: o[5] and o[3]),
    ("STABLEHLO_GATHER", "an implied last dimension hangs it", lambda x, _, o: o[3] == x[1].array.ndim),
    ("LOG", "it interpolates in a table", lambda x, *_: is_a(x[0], "qint16")),
    ("QUANTIZE", "it saturates only within 32 bits", lambda x, *_: is_a(x[0], "float32") and is_huge(x[0])),
    ("TRANSPOSE RESHAPE", "it does not read int64", lambda x, *_: is_a(x[-1], "int64")),
    ("POW RANGE", "its integers overflow otherwise", lambda x, *_: any(is_huge(t) for t in x)),
    ("STRIDED_SLICE", "an ellipsis goes wrong with an offset, or for no dimensions", has_awkward_ellipsis),
    ("STRIDED_SLICE", "an offset overrules the end mask only in the shape", lambda _, __, o: o[5] and o[1]),
    ("DEPTHWISE_CONV_2D", "hybrid, it wants a scale for each channel", has_one_scale_for_floats),
    ("DEPTHWISE_CONV_2D", "it does not unpack weights for int16", lambda x, *_: is_a(x[0], "qint16") and x[1].type),
    ("ONE_HOT", "it narrows int64", lambda x, *_: passes_32_bits(x[0])),
    (
        "MATRIX_DIAG MATRIX_SET_DIAG",
        "it reads them as float32",
        lambda x, *_: x[0].type or not is_a(x[0], "float32", "int32", "int64", "int8", "uint8", "qint8", "quint8"),
    ),
    ("MaxPoolingWithArgmax2D MaxUnpooling2D", "its indices are integers in a float's bits", lambda *_: True),
]


def litert_fault(d):
    """The first that applies to a model's operator, or None."""
    name, inputs, outputs, options = d.operator
    applying = (
        reason
        for names, reason, applies in FAULTS
        if (not names or name in names.split()) and applies([t for t in inputs if t], outputs, options)
    )
    return next(applying, None) if d.answers else None
