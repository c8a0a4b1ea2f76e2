"""What tests/tflite takes for TFLite's format and behaviour is LiteRT's too."""

import functools

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.tflite.cases import all_cases


def run(interpreter, *inputs):
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        if tuple(details["shape"]) != value.shape:
            interpreter.resize_tensor_input(details["index"], value.shape)
            interpreter.allocate_tensors()
        if value.size:
            interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return [
        interpreter.get_tensor(y["index"]) if y["shape"].all() else np.empty(y["shape"], y["dtype"]) for y in outputs
    ]


@pytest.mark.parametrize("name", [name for name, case in all_cases().items() if not case.unlike_litert])
def test_litert_gives_the_expected_answer(name):
    """One of its three sets of kernels must. Each lacks a few operators, and the reference set has a faulty LRN."""
    case, failures = all_cases()[name], []
    for resolver in OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO:
        try:
            interpreter = Interpreter(model_content=case.file.write(), experimental_op_resolver_type=resolver)
            interpreter.allocate_tensors()
            return case.check(functools.partial(run, interpreter))
        except (AssertionError, RuntimeError, ValueError) as error:
            failures.append(error)
    raise ExceptionGroup(name, failures)
