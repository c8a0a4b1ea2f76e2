"""nnport.litert beside LiteRT's own Interpreter: the same calls must give the same values, or the same exceptions."""

import copy
import functools
import inspect
import random
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as theirs

from nnport import litert as ours
from tests.python.test_model import A, B, sum_and_difference, unary
from tests.tflite.cases import NONE, RELU, all_cases, f32, floats, i32
from tests.tflite.cases_state import accumulate, start_variables
from tests.tflite.writer import Blocks, File, Graph, byte, const, packed, sparse, tensor

pytestmark = pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors", "ignore:.*Delegate.__del__")
NO_DELEGATE = theirs.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "demo" / "digits.tflite"
X, NEGATED, FACTORS, PRODUCT, Y = range(5)  # the tensors of `chain`
STATE = 4  # of `recurrent`
WEIGHTS = floats(4, 8) * (np.arange(8) > 3)
BYTES = tensor(np.int8(WEIGHTS * 3), scale=[1, 2, 3, 4], constant=True)


def chain():
    file, open_rows = File(), tensor(A, open_dims=(0,))
    negated = file.main.add("NEG", [file.main.input(open_rows)], open_rows)
    product = file.main.add("MUL", [negated, const(A[0])], open_rows, [NONE])
    file.main.outputs = [file.main.add("ABS", [product], open_rows)]
    file.signatures = {"only": file.main}
    return file.write()


def recurrent():
    file, state = File(), tensor(np.zeros((2, 3), np.float32), variable=True)
    weights = [const(floats(3, 3)), const(np.eye(3, dtype=np.float32)), const(f32([3, 3, 3]))]
    output = file.main.add("RNN", [file.main.input(A), *weights, state], A, [RELU])
    file.main.outputs = [file.main.add("NEG", [output], A)]
    return file.write()


def adders():
    file = File()
    start_variables(file, total=f32([0]))
    file.signatures = {"z": file.main, "a": Graph(file)}
    for graph in file.signatures.values():
        graph.outputs = [accumulate(graph, "total", graph.input(f32([0])))]
    return file.write()


def dense(weights):
    file = File()
    file.main.outputs = [file.main.add("FULLY_CONNECTED", [file.main.input(floats(1, 8)), weights, None], floats(1, 4))]
    return file.write()


def too_small():
    """Its rows are open, and it cannot run with the two that the file gives."""
    file = File()
    inputs = [file.main.input(A, open_dims=(0,)), const(floats(4, 3))]
    file.main.outputs = [file.main.add("ADD", inputs, floats(4, 3), [NONE])]
    return file.write()


def unique():
    file, x = File(), i32([1, 1, 2])
    file.main.outputs = file.main.add("UNIQUE", [file.main.input(x)], [tensor(x[:1], open_dims=(0,)), x], [byte(2)])
    return file.write()


CHAIN, RECURRENT, ADDERS = chain(), recurrent(), adders()
BLOCKED = packed(tensor(BYTES.array, blocks=Blocks(const(np.float16([[1], [2], [3], [4]])), size=8)), 4)
SPARSE = sparse(WEIGHTS, 1, 4), sparse(WEIGHTS, 1, 1), sparse(WEIGHTS, 1, 1)
del SPARSE[-1].extra[6][1]  # no map of blocks at all, as some converters write it
CONSTANTS = [dense(w) for w in (BYTES, packed(BYTES, 4), packed(BYTES, 2), *SPARSE, BLOCKED)]


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except Exception as error:
        return type(error)


def is_same(a, b):
    if type(a) is not type(b):
        return False
    if isinstance(a, dict):
        return list(a) == list(b) and all(is_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, np.ndarray | np.generic):
        return (a.dtype, a.shape) == (b.dtype, b.shape) and np.allclose(a, b, 1e-5, 1e-6)
    return a == b


def call(method, *arguments, **options):
    return lambda interpreter: getattr(interpreter, method)(*arguments, **options)


allocate, invoke, reset = call("allocate_tensors"), call("invoke"), call("reset_all_variables")
inputs, outputs = call("get_input_details"), call("get_output_details")
resize, put, get = (functools.partial(call, name) for name in ("resize_tensor_input", "set_tensor", "get_tensor"))


def sign(key=None, **values):
    return lambda interpreter: interpreter.get_signature_runner(key)(**values)


def run(model, *steps, **options):
    """Each step's outcome, on a new interpreter of the given engine."""

    def play(engine):
        interpreter = engine.Interpreter(model_content=model, **options)
        return [outcome(step, interpreter) for step in steps]

    return play


def made(*arguments, **options):
    return lambda engine: engine.Interpreter(*arguments, **options).get_input_details()


def while_viewing(step, part=lambda view: view):
    def held(interpreter):
        view = part(interpreter.tensor(X)())
        return outcome(step, interpreter), view.shape

    return held


def through_views(interpreter):
    x, y = interpreter.tensor(X), interpreter.tensor(Y)
    x()[...] = B
    interpreter.invoke()
    return y().copy(), y().flags.writeable, y().flags.owndata, interpreter.get_tensor(Y).flags.owndata


def runner_details(key):
    def details(interpreter):
        runner = interpreter.get_signature_runner(key)
        return runner.get_input_details(), runner.get_output_details()

    return details


ALIKE = {
    "paths": lambda engine: [made(path)(engine) for path in (DIGITS, str(DIGITS), bytes(DIGITS))],
    "positional options": lambda engine: made(None, CHAIN, [], 2, engine.OpResolverType.BUILTIN_REF, *[True] * 6)(
        engine
    ),
    "bad sources": lambda engine: [
        outcome(made(*source), engine)
        for source in [
            (),
            ("absent",),
            (ROOT,),
            (3,),
            (None, "text"),
            (None, CHAIN[:100]),
            (None, b""),
            (DIGITS, CHAIN),
        ]
    ],
    "threads": lambda engine: [outcome(made(DIGITS, num_threads=n), engine) for n in (1, 100, 0, -1, 1.0, "2")],
    "bad resolver": made(DIGITS, experimental_op_resolver_type=1),
    "resolvers": lambda engine: [(kind.name, kind.value) for kind in engine.OpResolverType],
    "absent delegate": lambda engine: engine.load_delegate("libabsent.so", {"a": 1}),
    "no custom kernels": lambda engine: engine.InterpreterWithCustomOps(model_content=CHAIN).num_subgraphs(),
    "absent custom kernels": lambda engine: engine.InterpreterWithCustomOps(["absent"], model_content=CHAIN),
    "bare runner": lambda engine: engine.SignatureRunner(),
    "before allocation": run(
        CHAIN,
        *[inputs, outputs, call("get_tensor_details"), call("num_subgraphs"), call("_get_ops_details")],
        *[*map(get, range(5)), put(X, A), invoke, reset, lambda interpreter: interpreter.tensor(X)()],
        lambda interpreter: interpreter.experimental_compress_quantization_zero_points,
        copy.deepcopy,
    ),
    "a run": run(CHAIN, allocate, put(X, A), invoke, get(X), get(Y), get(FACTORS), allocate, get(Y), reset),
    "bad indices": run(
        CHAIN,
        allocate,
        *[step for i in (-1, 5, 0.0, "0", None, [0]) for step in (get(i), put(i, A), resize(i, [1, 3]))],
        *[get(X, 1), get(X, -1), call("get_tensor_details", 1), lambda interpreter: interpreter.tensor(5)()],
    ),
    "NumPy's indices": run(CHAIN, allocate, *[s for i in (np.int64(0), np.array(0)) for s in (put(i, A), get(i))]),
    "layouts": run(
        CHAIN,
        allocate,
        *[
            s
            for x in (np.asfortranarray(A), B[::-1], list(A), np.broadcast_to(A[0], (2, 3)))
            for s in (put(X, x), get(X))
        ],
    ),
    "bad values": run(
        CHAIN,
        *[allocate, put(X, A)],
        *[put(X, x) for x in (A.tolist(), A.astype(float), A.astype(np.int32), A[0], A[:1], A.T, None, "x")],
        *[get(X), put(NEGATED, A), put(Y, B), get(Y)],
    ),
    "resizes": run(
        CHAIN,
        *[allocate, resize(X, [2, 3]), invoke, resize(X, (1, 3)), inputs, outputs, put(X, A[:1]), get(X), invoke],
        *[allocate, inputs, outputs, put(X, A), put(X, A[:1]), invoke, get(Y)],
        *[resize(X, np.array([0, 3])), allocate, put(X, A[:0]), invoke, get(Y)],
    ),
    "a resized output": run(
        CHAIN, resize(X, [1, 3]), resize(Y, [1, 3]), outputs, allocate, put(X, A[:1]), invoke, get(Y)
    ),
    "a fixed size resized": run(unary("NEG", A), resize(0, [4], True), resize(0, [4]), allocate, inputs, outputs),
    "bad resizes": run(
        CHAIN,
        *[resize(X, size) for size in ([[1, 3]], 3, [None, 3])],
        *[resize(X, size, strict=True) for size in ([1, 4], [3], [7, 3])],
        *[resize(FACTORS, [4]), inputs, resize(X, [1, 4]), allocate, invoke, resize(X, [-1, 3])],
    ),
    "views": run(
        CHAIN,
        *[allocate, through_views, *map(while_viewing, [invoke, allocate, resize(X, [1, 3]), reset, get(Y)])],
        *[while_viewing(invoke, lambda view: view[1:].T), while_viewing(invoke, memoryview), invoke],
    ),
    "scalars": run(
        unary("NEG", f32(1)),
        *[inputs, allocate, put(0, np.float32(2)), invoke, get(1), put(0, 2.0), lambda i: i.tensor(1)()],
    ),
    "four bits": run(
        unary("QUANTIZE", f32([-9, 1, 3]), tensor(np.int8([0, 0, 0]), type="INT4", scale=1.0)),
        *[outputs, allocate, put(0, f32([-9, 1, 3])), invoke, get(1)],
    ),
    "a shape that depends on data": run(
        unique(), allocate, outputs, get(1), put(0, i32([1, 2, 2])), invoke, outputs, get(1), get(2)
    ),
    "preserved tensors": run(
        CHAIN,
        *[allocate, put(X, A), invoke, *map(get, range(5)), resize(X, [1, 3]), allocate, put(X, B[:1]), invoke],
        *[get(PRODUCT), call("get_tensor_details")],
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=NO_DELEGATE,
    ),
    "constants": lambda engine: [run(model, call("get_tensor_details"), get(1))(engine) for model in CONSTANTS],
    "compressed zero points": run(
        CONSTANTS[0], call("get_tensor_details"), experimental_compress_quantization_zero_points=True
    ),
    "variable tensors": run(
        RECURRENT,
        *[reset, get(STATE), allocate, get(STATE), put(0, A), invoke, get(STATE), allocate, put(0, A), invoke, get(6)],
        *[reset, get(STATE), put(STATE, B), put(0, A), invoke, get(6), get(STATE)],
        *[resize(0, [1, 3]), resize(STATE, [1, 3]), allocate, get(STATE), put(0, A[:1]), invoke, get(6), get(STATE)],
    ),
    "one signature": run(
        CHAIN,
        *[call("get_signature_list"), runner_details(None), sign(in_0=A[:1]), inputs, get(Y), sign("only", in_0=B)],
        *[sign(), sign(x=A), sign(in_0=A, x=A), sign(in_0=A.tolist()), sign(in_0=A.astype(float)), sign("other")],
        *[sign("", in_0=A), sign(in_0=A.T)],
    ),
    "no signature": run(unary("NEG", A), call("get_signature_list"), sign(x=A)),
    "two inputs": run(
        sum_and_difference().replace(b"in_0", b"in_9").replace(b"out_0", b"out_9"),
        *[sign(in_1=B, in_9=A), call("get_signature_list"), call("_get_full_signature_list")],
    ),
    "resource variables": run(
        ADDERS,
        *[call("get_signature_list"), call("num_subgraphs"), call("get_tensor_details", 2), runner_details("a")],
        *[sign(in_0=f32([1])), sign("z", in_0=f32([1])), sign("a", in_0=f32([2])), get(3, 2), reset],
        *[sign("a", in_0=f32([4])), allocate, put(0, f32([8])), invoke, get(3)],
    ),
    "an unknown custom operator": run(unary("Mine", A), inputs, allocate, invoke),
}


def with_a_runner(interpreter):
    runner = interpreter.get_signature_runner()
    interpreter.invoke()
    return list(runner.get_input_details())


def shapes(interpreter):
    return [details["shape"].tolist() for details in interpreter.get_tensor_details()]


# By the words that the manual has for each: the calls, and what the last one gives on nnport.
DIFFERENT = {
    "An inner tensor that was not preserved": (run(CHAIN, allocate, put(X, A), invoke, get(NEGATED)), -A),
    "Writing to a constant": (run(chain(), allocate, put(FACTORS, A[0])), ValueError),
    "While a signature runner exists": (run(CHAIN, allocate, with_a_runner), ["in_0"]),
    "An array in the other byte order": (run(CHAIN, allocate, put(X, A.astype(">f4")), get(X)), A),
    "`model_content` as a `bytearray`": (run(bytearray(CHAIN), call("num_subgraphs")), 1),
    "An operator that is too new": (run(unary(900, A), allocate), RuntimeError),
    "Shapes in the file that cannot run": (run(too_small(), allocate), None),
    "A library that is no delegate": (lambda engine: [outcome(engine.load_delegate, "libm.so.6")], ValueError),
    "`_get_ops_details`": (run(CHAIN, allocate, lambda interpreter: len(interpreter._get_ops_details())), 3),
    "The shapes of inner tensors": (
        run(CHAIN, resize(X, [1, 3]), allocate, shapes, experimental_op_resolver_type=NO_DELEGATE),
        [[1, 3], [2, 3], [3], [2, 3], [1, 3]],
    ),
    "Scratch tensors": (
        run(CONSTANTS[0], allocate, shapes, experimental_op_resolver_type=NO_DELEGATE),
        [[1, 8], [4, 8], [1, 4]],
    ),
}


@pytest.mark.parametrize("name", ALIKE)
def test_alike(name):
    found, expected = outcome(ALIKE[name], ours), outcome(ALIKE[name], theirs)
    assert type(found) is type(expected)
    for step, (a, b) in enumerate(zip(found, expected, strict=True) if type(found) is list else [(found, expected)]):
        assert is_same(a, b), (step, a, b)


@pytest.mark.parametrize("name", DIFFERENT)
def test_the_differences_are_in_the_manual(name):
    play, expected = DIFFERENT[name]
    assert is_same(play(ours)[-1], expected)
    assert not is_same(play(ours), outcome(play, theirs))
    assert name in (ROOT / "docs" / "standins.md").read_text()


@pytest.mark.parametrize("name", ["Interpreter", "SignatureRunner"])
def test_every_public_method_is_there_and_is_compared(name):
    def surface(engine):
        members = inspect.getmembers(getattr(engine, name), inspect.isfunction)
        return {
            method: [(p.name, str(p.default)) for p in inspect.signature(function).parameters.values()]
            for method, function in members
            if not method.startswith("_") or method in ("__init__", "__call__")
        }

    assert surface(ours) == surface(theirs)
    source = Path(__file__).read_text()
    assert all(f'"{method}"' in source or f".{method}(" in source for method in surface(theirs))


@pytest.mark.parametrize("seed", range(30))
def test_any_order_of_calls(seed):
    """Values are read only after a run, since LiteRT reuses their memory."""

    def whole_run(x):
        return lambda interpreter: [step(interpreter) for step in (put(X, x), invoke, get(Y))]

    values = [A, B[:1], floats(5, 3)]
    steps = [allocate, allocate, invoke, inputs, reset, through_views]
    steps += [step for x in values for step in (resize(X, x.shape), put(X, x), whole_run(x), sign(in_0=x))]
    play = run(CHAIN, *random.Random(seed).choices(steps, k=25))
    for step, (a, b) in enumerate(zip(play(ours), play(theirs), strict=True)):
        assert is_same(a, b), (step, a, b)


def test_every_case_runs_with_all_its_tensors_preserved():
    for name, case in all_cases().items():
        interpreter = ours.Interpreter(model_content=case.file.write(), experimental_preserve_all_tensors=True)

        def compute(*values, interpreter=interpreter):
            for details, value in zip(interpreter.get_input_details(), values, strict=True):
                interpreter.resize_tensor_input(details["index"], value.shape)
            interpreter.allocate_tensors()
            for details, value in zip(interpreter.get_input_details(), values, strict=True):
                interpreter.set_tensor(details["index"], value)
            interpreter.invoke()
            return [np.asarray(interpreter.get_tensor(d["index"])) for d in interpreter.get_output_details()]

        try:
            case.check(compute)
        except Exception as error:
            raise AssertionError(name) from error


def test_inner_tensors_are_found_by_repeating_a_run_only_where_that_is_right():
    repeated = run(CHAIN, allocate, put(X, A), invoke, get(PRODUCT), get(NEGATED), put(X, B), invoke, get(NEGATED))
    assert is_same(repeated(ours)[3:], [-A * A[0], -A, None, None, -B])
    assert run(CHAIN, allocate, put(X, A), invoke, put(X, B), get(NEGATED))(ours)[-1] is ValueError
    assert run(RECURRENT, allocate, put(0, A), invoke, get(5))(ours)[-1] is ValueError


def test_reading_every_inner_tensor_of_a_real_model():
    def all_values(**options):
        interpreter = ours.Interpreter(DIGITS, **options)
        interpreter.allocate_tensors()
        (x,) = interpreter.get_input_details()
        interpreter.set_tensor(x["index"], np.arange(24 * 24).astype(np.uint8).reshape(x["shape"]))
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_tensor_details()]

    np.testing.assert_equal(all_values(), all_values(experimental_preserve_all_tensors=True))


@pytest.mark.parametrize("model", [CHAIN, RECURRENT, ADDERS, *CONSTANTS], ids=len)
def test_a_damaged_file_raises_only_the_usual_errors(model):
    dice = random.Random(len(model))
    steps = [inputs, outputs, call("get_tensor_details"), call("get_signature_list"), call("_get_ops_details")]
    for _ in range(100):
        damaged = bytearray(model)
        damaged[dice.choice([at for at, value in enumerate(model) if value])] = dice.choice([0, 1, 3, 9, 255])
        results = outcome(run(damaged, *steps, allocate, reset, *map(get, range(7))), ours)
        errors = {each for each in (results if type(results) is list else [results]) if isinstance(each, type)}
        assert errors <= {ValueError, RuntimeError}


def test_a_delegate_is_refused_with_a_reason():
    with pytest.raises(ValueError, match="nnport runs no LiteRT delegates"):
        ours.Interpreter(DIGITS, experimental_delegates=[object()])
