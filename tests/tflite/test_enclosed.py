"""Every case gives the same answers when data decides its sizes, or whether it runs."""

import copy

import numpy as np
import pytest

from nnport.runner import Runner
from tests.tflite.cases import NONE, all_cases, i32
from tests.tflite.cases_state import INDEX, TRUTH
from tests.tflite.writer import Graph, tensor


def open_form(t):
    return tensor(t, constant=False, variable=False, open_dims=range(t.array.ndim))


def set_apart(file):
    """Moves the main graph's operators to a new one, but for a CALL_ONCE that comes first."""
    main, inner = file.main, Graph(file)
    inner.inputs, inner.outputs = list(main.inputs), main.outputs
    stay = int(main.operators[0][0] == "CALL_ONCE")
    main.operators, inner.operators = main.operators[:stay], main.operators[stay:]
    return inner


def after_computed_sizes(file):
    """Returns the further inputs that go with a run's own, as each of these does."""
    main, later = file.main, file.main.operators
    main.operators, ends = [], main.inputs
    main.inputs = [open_form(t) for t in ends]
    for given, t in zip(list(main.inputs), ends, strict=True):
        main.operators.append(("RESHAPE", [given, main.input(i32(t.array.shape))], [t], None, ()))
    main.operators += later
    return lambda inputs: [i32(x.shape) for x in inputs]


def in_a_branch(file):
    main, inner = file.main, set_apart(file)
    given = [main.input(TRUTH), *inner.inputs]
    main.outputs = main.add("IF", given, [open_form(t) for t in inner.outputs], [inner.index] * 2)
    return lambda inputs: [np.True_]


def in_a_loop(file):
    """Of one turn, which takes the inputs round and replaces the outputs."""
    main, inner, test, body = file.main, set_apart(file), Graph(file), Graph(file)
    results = [open_form(t) for t in inner.outputs]
    values = [main.input(INDEX), *inner.inputs, *map(main.input, results)]
    test.inputs, body.inputs = ([open_form(t) for t in values] for _ in range(2))
    test.outputs = [test.add("GREATER", [test.inputs[0], 0], TRUTH)]
    passed = body.inputs[1 : 1 + len(inner.inputs)]
    body.outputs = [body.add("SUB", [body.inputs[0], 1], INDEX, [NONE]), *passed]
    body.outputs += body.add("CALL", passed, results, [inner.index])
    main.outputs = main.add("WHILE", values, body.inputs, [test.index, body.index])[-len(results) :]
    return lambda inputs: [i32(1), *[np.zeros_like(t.array) for t in results]]


@pytest.mark.parametrize("enclose", [after_computed_sizes, in_a_branch, in_a_loop])
@pytest.mark.parametrize("name", all_cases())
def test_case(name, enclose):
    case = all_cases()[name]
    file = copy.deepcopy(case.file)
    further = enclose(file)
    with Runner(file.write()) as model:
        case.check(lambda *inputs: model(*inputs, *further(inputs)))
