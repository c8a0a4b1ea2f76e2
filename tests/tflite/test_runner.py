"""The runner's own behaviour, and what it says of files that it cannot run."""

import ctypes
import gzip
import os

import numpy as np
import pytest

from nnport import NnportError
from nnport.runner import Runner
from tests.python.c_library import library
from tests.tflite.cases import NONE, SAME, VALID, f32, floats, i32, quantised
from tests.tflite.cases_fixed_point import Lstm
from tests.tflite.cases_state import accumulate, handle, start_variables
from tests.tflite.writer import File, Graph, byte, const, tensor

X, W = floats(1, 40), floats(3, 40)


def one_operator(name, *inputs, output=X, options=None, **changes):
    file = File()
    file.main.outputs = [file.main.add(name, [file.main.input(X, **changes), *inputs], output, options)]
    return file


def layer(**changes):
    return one_operator("FULLY_CONNECTED", const(W), output=tensor(X @ W.T, **changes), **changes)


def refusal(model, **options):
    with pytest.raises(NnportError) as caught:
        Runner(model.write() if isinstance(model, File) else model, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_describes_inputs_and_outputs():
    y = quantised(X)
    model = Runner(one_operator("QUANTIZE", output=tensor(y, open_dims=(0,)), open_dims=(0,)).write())
    found = [
        (t.name, t.array.dtype, t.array.shape, t.dynamic_dims, t.scale, t.zero_point)
        for t in model.inputs + model.outputs
    ]
    assert found == [("t0", np.float32, (1, 40), (0,), 0, 0), ("t1", np.int8, (1, 40), (0,), y.scale, y.zero_point)]
    assert not model.inputs[0].array.any()


@pytest.mark.parametrize("data_after", [False, True])
def test_runs_a_file_with_bytes_after_it(tmp_path, data_after):
    """Metadata is appended as a ZIP archive."""
    path = tmp_path / "a model.tflite"
    path.write_bytes(layer().write(data_after) + b"PK\3\4 labels")
    with Runner(path) as model:
        path.unlink()
        np.testing.assert_allclose(model(X)[0], X @ W.T, atol=1e-4)
        np.testing.assert_allclose(model(W)[0], W @ W.T, atol=1e-4)


def test_signatures():
    file = layer()
    other = Graph(file)
    other.outputs = [other.add("NEG", [other.input(X)], X)]
    broken = Graph(file)
    broken.outputs = [broken.add("SKIP_GRAM", [broken.input(X)], X)]
    file.signatures = {"layer": file.main, "negate": other, "broken": broken}
    assert Runner(file.write()).signatures == ["layer", "negate", "broken"]
    model = Runner(file.write(), signature="negate")
    assert [t.name for t in model.inputs + model.outputs] == ["in_0", "out_0"]
    assert (model(X)[0] == -X).all()
    assert "SKIP_GRAM" in refusal(file, signature="broken")
    assert refusal(file, signature="x") == 'the model: no signature "x"; it has "layer", "negate", "broken"'


def test_a_bad_resize_fails_the_run_and_can_be_undone():
    model = Runner(layer(open_dims=(0,)).write())
    with pytest.raises(NnportError, match=r"operator 0 \(FULLY_CONNECTED\).*40"):
        model(floats(1, 41))
    with pytest.raises(NnportError, match="expected under 4 GiB"):
        model.resize(0, (2**20, 2**20))
    with pytest.raises(NnportError, match="no input 1; it has 1"):
        model.resize(1, (1,))
    with pytest.raises(NnportError, match="expected under 2\\^31"):
        model.resize(0, (2**31, 0))
    assert model(X[:0])[0].shape == (0, 3)
    np.testing.assert_allclose(model(X)[0], X @ W.T, atol=1e-4)


def test_opens_a_model_whose_open_sizes_are_too_small_at_first():
    file = File()
    pixel = tensor(floats(1, 1, 1, 1), open_dims=(1, 2))
    file.main.outputs = [file.main.add("MAX_POOL_2D", [file.main.input(pixel)], pixel, [VALID, 1, 1, 3, 3, NONE])]
    model, x = Runner(file.write()), floats(1, 3, 3, 1)
    with pytest.raises(NnportError, match="MAX_POOL_2D"):
        model.run()
    assert model(x)[0].tolist() == [[[[x.max()]]]]


def test_state_outlives_a_resize():
    file = File()
    start_variables(file, total=f32([0]))
    x = file.main.add("SUM", [file.main.input(f32([0]), open_dims=(0,)), [0]], f32([0]), [True])
    file.main.outputs = [accumulate(file.main, "total", x)]
    model = Runner(file.write())
    assert [model(np.ones(count, np.float32))[0].item() for count in (1, 3, 2)] == [1, 4, 6]


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"])
def test_random_operators_differ_unless_they_have_a_seed(name):
    def model(*seeds):
        file, sampled = File(), name == "MULTINOMIAL"
        inputs = [const(f32([[0] * 9])), 40] if sampled else [[1, 40]]
        noise = file.main.add(name, inputs, X.astype(np.int64) if sampled else X, [np.int64(seed) for seed in seeds])
        file.main.outputs = [noise, file.main.add("NEG", [file.main.input(X, open_dims=(0,))], X)]
        return file.write()

    def draws(runner):
        return [runner(x)[0].tolist() for x in (X, W, X)]

    assert draws(Runner(model())) != draws(Runner(model()))
    runner = Runner(model(), seed=0)
    first = draws(runner)
    assert first[0] != first[1] != first[2]
    assert first == draws(Runner(model(), seed=0)) != draws(Runner(model(), seed=2**64 - 1))
    runner.reset()
    assert draws(runner) == first
    runner.set_seed(0)
    assert draws(runner) == first
    assert draws(Runner(model(3, 4))) == draws(Runner(model(3, 4), seed=5))


def test_profile_counts_the_work():
    model = Runner(layer().write(), threads=1)
    model.run()
    assert {source for step in model.profile() for source in step.sources} == {0}


def test_lists_everything_that_is_missing():
    file = File()
    main, inner = file.main, Graph(file)
    x = main.input(X)
    for name in "SKIP_GRAM", "My\nOp", "FlexErf", "NEG", "SKIP_GRAM", 999, "FlexRoll":
        x = main.add(name, [x], X)
    inner.outputs = [inner.add("HASHTABLE_SIZE", [inner.input(X)], tensor(X, type="STRING"))]
    main.outputs = [main.add("CALL", [x], tensor(X, type="VARIANT"), [inner.index])]
    assert refusal(file) == (
        "the model: not supported: operators SKIP_GRAM, builtin 999, HASHTABLE_SIZE; custom operators My\\x0aOp; "
        "Flex operators FlexErf, FlexRoll (these need TensorFlow itself: convert the model again without "
        "SELECT_TF_OPS); tensor types VARIANT, STRING"
    )
    assert "compiled for the Edge TPU" in refusal(one_operator("edgetpu-custom-op"))


def test_refuses_what_is_no_model(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    contents = {
        "empty": b"",
        "text": b"hello, world",
        "gzip": gzip.compress(layer().write()),
        "gguf": b"GGUF\3\0\0\0" + bytes(40),
        "safetensors": (8).to_bytes(8, "little") + b'{"a": 1}',
        "keras": b"PK\3\4" + bytes(40),
        "cut": layer().write()[:-99],
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for name, reason in {
        "missing": "No such file or directory",
        "": "expected a .tflite or .onnx file, found a folder",
        "pipe": "expected a .tflite or .onnx file, found a pipe",
        "empty": "expected a .tflite or .onnx file, found an empty file",
        "text": 'expected a .tflite or .onnx file, found no "TFL3"',
        "gzip": "expected a .tflite or .onnx file, found a gzip archive",
        "gguf": "expected a .tflite or .onnx file, found a GGUF file",
        "safetensors": "expected a .tflite or .onnx file, found a safetensors file",
        "keras": "expected a .tflite or .onnx file, found a ZIP archive",
        "cut": "operator 0 (FULLY_CONNECTED): truncated or damaged: expected at least",
    }.items():
        assert refusal(tmp_path / name).startswith(f"{tmp_path / name}: {reason}")


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (one_operator("ADD", const(f32([1, 2]))), "operator 0 (ADD): "),
        (one_operator("ADD", floats(40)), "nothing writes it before it is read"),
        (one_operator("ADD", const(X, stored=bytes(8))), "needs 40 elements, but its buffer holds 2"),
        (one_operator("ADD"), "input 1 is missing"),
        (one_operator("CONV_2D", const(W), options=[SAME, 1, 1]), "operator 0 (CONV_2D): "),
        (one_operator("QUANTIZE", output=tensor(quantised(X), zero_point=200)), "from -128 to 127, found 200"),
        (one_operator("NEG", output=np.zeros([1] * 17, np.float32)), "a rank of at most 16, found 17"),
        (one_operator("ADD", const(X), options=[byte(5)]), "a fused activation from 0 to 3, found 5"),
        (one_operator("BROADCAST_TO", [2, 80]), "cannot broadcast size 40 to 80"),
        (one_operator("SPLIT_V", [39], 1), "sizes that add up to 40, found 39"),
        (one_operator("FAKE_QUANT", options=[1.0, 0.0, 8]), "a rising range"),
        (one_operator("RFFT2D", [0, 4]), "lengths of at least 1, found 0"),
        (one_operator("MaxUnpooling2D", options=bytes(20)), "strides equal to the window"),
        (one_operator("CALL", options=[0]), "call each other more than 32 deep"),
        (one_operator("CALL", options=[7]), "it refers to subgraph 7, but has 1"),
    ],
)
def test_refuses_a_model_that_makes_no_sense(file, reason):
    assert reason in refusal(file)


def test_refuses_an_integer_lstm_whose_arithmetic_it_cannot_follow():
    file, _ = Lstm().model(count=1)
    file.main.operators[0] = (*file.main.operators[0][:4], [tensor(X)] * 5)
    assert "intermediate 4 has no scale" in refusal(file)


def test_a_first_value_may_change_the_shape_of_a_variable_that_was_already_read():
    file = File()
    file.main.outputs = [file.main.add("READ_VARIABLE", [handle(file.main, "v")], floats(4000))]
    start_variables(file, v=f32([1]))
    runner = Runner(file.write())
    for expected in np.zeros(4000), [1], [1]:
        np.testing.assert_array_equal(runner()[0], f32(expected), strict=True)


def test_a_loop_is_not_misled_by_a_size_that_the_file_gets_wrong():
    """Forty rows are joined into what the file calls two, before it says how many each part has."""
    file, row = File(), tensor(f32([0]), open_dims=(0,))
    main, test, body = file.main, Graph(file), Graph(file)
    test.outputs = [test.add("LESS", [test.input(i32(0)), 1], np.bool_(True))]
    count = body.add("ADD", [body.input(i32(0)), 1], i32(0), [NONE])
    test.input(row)
    part = body.add("UNIQUE", [body.input(row)], [row, i32([0])])[0]
    body.outputs = [count, body.add("CONCATENATION", [part] * 40, f32([0, 0]), [0, NONE])]
    body.add("DEQUANTIZE", [part], f32([0]))
    main.outputs = main.add("WHILE", [0, main.input(row)], [i32(0), row], [test.index, body.index])
    assert Runner(file.write())(f32([3]))[1].tolist() == [3] * 40


def test_axes_may_have_an_unknown_rank():
    file = File()
    main = file.main
    axes = main.add("TILE", [main.input(i32([0])), main.input(i32([1]))], tensor(i32(0), extra={8: False}))
    main.outputs = [main.add("REVERSE_V2", [main.input(X), axes], X)]
    assert (Runner(file.write())(i32([1]), i32([1]), X)[0] == X[:, ::-1]).all()


def test_a_long_chain():
    file = File()
    x = file.main.input(X)
    for _ in range(5001):
        x = file.main.add("NEG", [x], X)
    file.main.outputs = [x]
    assert (Runner(file.write())(X)[0] == -X).all()


def test_bad_arguments():
    assert 'no device "gpu"; there are ' in refusal(layer(), device="gpu")
    api, runner = library(), ctypes.c_void_p(1)
    assert api.nnport_runner_open(None, None, ctypes.byref(runner)) and not runner
    assert api.nnport_runner_run(None) and api.nnport_last_error() == b"nnport_runner_run: runner is NULL"
    assert not api.nnport_runner_input(None, 0)
    api.nnport_runner_close(None)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_deferred_result_has_the_type_that_the_file_declares(dtype):
    file, x = File(), np.complex64([1, 2j])
    tiled = file.main.add("TILE", [file.main.input(x), file.main.input(i32([1]))], tensor(x, open_dims=(0,)))
    file.main.outputs = [file.main.add("PAD", [tiled, [[1, 0]]], tensor(x.astype(dtype), open_dims=(0,)))]
    (y,) = Runner(file.write())(x, i32([2]))
    assert y.dtype == dtype and y.tolist() == [0, 1, 2j, 1, 2j]
