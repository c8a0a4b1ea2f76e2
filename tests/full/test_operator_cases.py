"""What tests/tflite takes for TFLite's format and behaviour is LiteRT's too."""

import functools

import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.tflite.cases import all_cases
from tests.tflite.drawn.litert import invoke


@pytest.mark.parametrize("name", [name for name, case in all_cases().items() if not case.unlike_litert])
def test_litert_gives_the_expected_answer(name):
    """One of its three sets of kernels must. Each lacks a few operators, and the reference set has a faulty LRN."""
    case, failures = all_cases()[name], []
    for resolver in OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO:
        try:
            interpreter = Interpreter(model_content=case.file.write(), experimental_op_resolver_type=resolver)
            interpreter.allocate_tensors()
            return case.check(functools.partial(invoke, interpreter))
        except (AssertionError, RuntimeError, ValueError) as error:
            failures.append(error)
    raise ExceptionGroup(name, failures)
