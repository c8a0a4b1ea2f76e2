"""Runs ONNX's node tests on an engine with ONNX Runtime's interface: each is right, wrong or refused."""

import warnings
from collections import namedtuple

import numpy as np
import onnx

Case = namedtuple("Case", "name model data_sets rtol atol")

RANDOM = {"Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial"}

# The standard operators of 29 files from 9 PyPI packages and 3 model repositories.
COMMON = set(
    """Add Mul Sigmoid Reshape Concat Transpose Conv Unsqueeze Cast Slice Div Sqrt Pow Relu Shape ReduceMean Sub
    Constant Gather ConstantOfShape MatMul Squeeze Gemm Softmax Equal Pad Tanh Expand Split Flatten Identity MaxPool
    Clip Erf LSTM Less Range ReduceSum Resize Where ConvTranspose Exp GreaterOrEqual LeakyRelu ReduceMax And
    BatchNormalization Cos CumSum DynamicQuantizeLinear Floor HardSigmoid If Log MatMulInteger Neg NonZero ScatterND
    Sin Atan ConvInteger DequantizeLinear GlobalAveragePool Greater LayerNormalization Max Not ReduceProd Round STFT
    ArgMax AveragePool Ceil Dropout Einsum GRU GatherElements GatherND GlobalMaxPool LessOrEqual Loop
    RandomNormalLike Reciprocal ReduceMin ReverseSequence ScatterElements Softplus TopK
    """.split()  # noqa: SIM905
)


def load():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [Case(c.name, c.model, c.data_sets, c.rtol, c.atol) for c in load_model_tests(kind="node")]


def operators_of(graph):
    found = set()
    for node in graph.node:
        found.add(node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}")
        for attribute in node.attribute:
            if attribute.HasField("g"):
                found |= operators_of(attribute.g)
    return found


def is_random(case):
    trains = case.name.startswith("test_training_dropout") and "zero_ratio" not in case.name
    return trains or bool(operators_of(case.model.graph) & RANDOM)


def is_common(case):
    return operators_of(case.model.graph) <= COMMON


def _as_value(item):
    if isinstance(item, onnx.TensorProto):
        return onnx.numpy_helper.to_array(item)
    return item if item is None or isinstance(item, list) else np.asarray(item)


def difference(found, expected, case):
    """None if they agree. The cases' own atol of 1e-7 is finer than float32 sums are, so this also allows 2e-6 of the
    largest value, and four steps of a 16-bit float."""
    if isinstance(expected, list):
        same_length = isinstance(found, list) and len(found) == len(expected)
        parts = [difference(a, b, case) for a, b in zip(found, expected, strict=True)] if same_length else ["length"]
        return next(filter(None, parts), None)
    if expected is None or found is None:
        return None if found is expected else "expected no value"
    if found.shape != expected.shape or (found.dtype != expected.dtype and expected.dtype.kind not in "OU"):
        return f"expected {expected.dtype} {expected.shape}, found {found.dtype} {found.shape}"
    if expected.dtype.kind != "f":
        return None if np.array_equal(found, expected) else f"{np.sum(found != expected)} elements differ"
    largest = np.abs(expected[np.isfinite(expected)]).astype(np.float64).max(initial=0)
    rtol = max(case.rtol, 4 * 2.0**-10) if expected.dtype == np.float16 else case.rtol
    with np.errstate(all="ignore"):
        close = np.isclose(found.astype(np.float64), expected, rtol, case.atol + 2e-6 * largest, equal_nan=True)
    return None if close.all() else f"expected {expected[~close][:4]}, found {found[~close][:4]}"


def with_constant_parameters(model, inputs):
    """The same model with all inputs but the first as initialisers, as real files have them."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    for declared, value in zip(model.graph.input[1:], inputs[1:], strict=False):
        changed.graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
    return changed


def outcome(engine, case, constant_parameters=False):
    """("right", None), ("wrong", what differs) or ("refused", the reason)."""
    options = engine.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    for given, expected in case.data_sets:
        inputs = [_as_value(item) for item in given]
        try:
            model = with_constant_parameters(case.model, inputs) if constant_parameters else case.model
            session = engine.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
            results = session.run(None, dict(zip([i.name for i in session.get_inputs()], inputs, strict=False)))
        except Exception as error:
            return "refused", str(error)
        for found, wanted in zip(results, expected, strict=True):
            why = difference(found, _as_value(wanted), case)
            if why:
                return "wrong", why
    return "right", None
