"""What modules, sessions and variants keep, and what they share."""

import copy
import os
from pathlib import Path

import numpy as np
import pytest

import nnport
from bench import generated
from bench.lifetimes import resident
from nnport.runner import Runner
from tests.python.test_model import python
from tests.tflite.cases import NONE, f32, floats, i32
from tests.tflite.cases_state import INDEX, TRUTH, handle, loop, start_variables
from tests.tflite.writer import File, Graph, const, tensor

UNDER_A_SANITIZER = "LD_PRELOAD" in os.environ


@pytest.mark.skipif(UNDER_A_SANITIZER, reason="it keeps what is freed")
@pytest.mark.parametrize("form", generated.NARROW_FORMS)
def test_shapes_and_sessions_hold_one_copy_of_the_weights(form):
    content = generated.narrow_dense(form, layers=4)
    model = nnport.load(content, threads=1)
    model(floats(1, 2048))
    before, sessions = resident(), [copy.copy(model) for _ in range(8)]
    for rows, session in enumerate(sessions, 2):
        session(floats(rows, 2048))
    assert resident() - before < len(content) / 2


@pytest.mark.skipif(UNDER_A_SANITIZER, reason="it keeps what is freed")
@pytest.mark.parametrize("form", generated.NARROW_FORMS)
def test_signatures_hold_one_copy_of_a_buffer_though_each_has_its_own_scales(form):
    def share_buffers(model):
        for first, second in zip(model[2][0][0], model[2][1][0], strict=True):
            second[2] = first[2]

    file, x = File(), floats(1, 4096)
    main, twin, weights = file.main, Graph(file), generated.narrow(file, form, 4096, 4096)
    main.outputs = [main.add("FULLY_CONNECTED", [main.input(x), weights, None], x, [NONE])]
    twin.inputs, twin.outputs, twin.operators = main.inputs, main.outputs, main.operators
    file.signatures = {"first": main, "second": twin}
    model = nnport.load(file.write(edit=share_buffers), threads=1)
    expected, before = model(x), resident()
    np.testing.assert_array_equal(model.signature("second")(x), expected)
    assert resident() - before < 4096 * 4096 / 4


@pytest.mark.skipif(UNDER_A_SANITIZER, reason="it keeps what is freed")
def test_sizes_that_depend_on_data_share_the_weights_too():
    file, w = File(), floats(2048, 2048)
    rows = tensor(w[:1], open_dims=(0,))
    kept = file.main.add("SLICE", [file.main.input(w[:16]), [0, 0], file.main.input(i32([0, 0]))], rows)
    file.main.outputs = [file.main.add("FULLY_CONNECTED", [kept, const(w), const(w[0])], rows, [NONE])]
    runner = Runner(file.write(), threads=1)
    runner(w[:16], i32([1, -1]))
    before = resident()
    answers = [runner(w[:16], i32([count, -1]))[0] for count in range(2, 16)]
    assert resident() - before < w.nbytes / 2
    np.testing.assert_allclose(answers[-1], w[:15] @ w.T + w[0], atol=1e-2)


def refuse_to_compile(path):
    """Whatever has to read the file again fails from now on."""
    os.utime(path, (1, 1))


def test_a_loop_with_a_branch_in_each_turn_is_compiled_once(tmp_path):
    def turn(body, counter, x):
        then, otherwise = Graph(file), Graph(file)
        for graph, name in (then, "SUB"), (otherwise, "ADD"):
            graph.outputs = [graph.add(name, [graph.input(INDEX), graph.input(INDEX)], INDEX, [NONE])]
        positive = body.add("GREATER", [x, 0], TRUTH)
        return [body.add("IF", [positive, x, counter], INDEX, [then.index, otherwise.index])]

    file, path, expected = File(), tmp_path / "model.tflite", 5
    file.main.outputs = loop(file, [file.main.input(INDEX)], 500, turn)
    path.write_bytes(file.write())
    for counter in range(500):
        expected += -counter if expected > 0 else counter
    model = nnport.load(path)
    assert model(5) == expected
    refuse_to_compile(path)
    assert model(5) == expected
    with pytest.raises(nnport.NnportError, match="the file has changed"):
        model(-5000)


def test_a_new_start_of_a_slice_does_not_prepare_the_other_operators_again(tmp_path):
    file, path, w, x = File(), tmp_path / "model.tflite", floats(64, 64), floats(8, 64)
    rows = file.main.add("FULLY_CONNECTED", [file.main.input(x), const(w), None], x, [NONE])
    file.main.outputs = [file.main.add("SLICE", [rows, file.main.input(i32([0, 0])), [1, 64]], x[:1])]
    path.write_bytes(file.write())
    model = nnport.load(path)
    refuse_to_compile(path)
    for row in range(8):
        np.testing.assert_allclose(model(x, i32([row, 0]))[0], w @ x[row], atol=1e-4)


def cache_then_divide(*, as_variable):
    """Writes a row into a cache, reads the whole of it, and only then meets a divisor that may be zero."""
    file, cache = File(), np.zeros((4, 2), np.int32)
    main = file.main
    old = main.add("READ_VARIABLE", [handle(main, "cache")], cache) if as_variable else main.input(cache)
    new = main.add("DYNAMIC_UPDATE_SLICE", [old, main.input(cache[:1]), main.input(i32([0, 0]))], cache)
    if as_variable:
        main.add("ASSIGN_VARIABLE", [handle(main, "cache"), new], [])
    main.outputs = [main.add("DIV", [new, main.input(INDEX)], cache, [NONE]), *[new] * (not as_variable)]
    file.signatures = {"step": main}
    return file.write()


def test_a_variable_is_written_in_place_and_a_failed_run_takes_that_back():
    runner = Runner(cache_then_divide(as_variable=True))
    for index, value in enumerate([[[1, 2]], [0, 0], 1]):
        runner.set_input(index, i32(value))
    assert "update in place" in [step.kernel for step in runner.profile()]
    with pytest.raises(nnport.NnportError, match="division by zero"):
        runner(i32([[3, 4]]), i32([0, 0]), i32(0))
    assert runner(i32([[5, 6]]), i32([3, 0]), i32(1))[0].tolist() == [[1, 2], [0, 0], [0, 0], [5, 6]]


@pytest.mark.parametrize("name", ["SLICE", "STRIDED_SLICE"])
def test_a_row_that_data_chooses_is_written_in_place_too(name):
    file, table, cache = File(), floats(5, 2), np.zeros((4, 2), np.float32)
    main, start = file.main, file.main.input(i32([0, 0]))
    if name == "SLICE":
        row = main.add(name, [const(table), start, [1, 2]], table[:1])
    else:
        row = main.add(name, [const(table), start, start, [1, 1]], table[0], [2, 2, 0, 0, 1])
        row = main.add("EXPAND_DIMS", [row, 0], table[:1])
    old = main.add("READ_VARIABLE", [handle(main, "cache")], cache)
    new = main.add("DYNAMIC_UPDATE_SLICE", [old, row, start], cache)
    main.add("ASSIGN_VARIABLE", [handle(main, "cache"), new], [])
    main.outputs = [main.add("NEG", [new], cache)]
    runner = Runner(file.write())
    assert "update in place" in [step.kernel for step in runner.profile()]
    np.testing.assert_array_equal([runner(i32([at, 0]))[0] for at in range(4)][-1], -table[:4])
    with pytest.raises(nnport.NnportError):
        runner(i32([5, 0]))


def test_a_failed_run_leaves_the_callers_cache_as_it_was():
    model, cache = nnport.load(cache_then_divide(as_variable=False), signature="step"), np.ones((4, 2), np.int32)
    with pytest.raises(nnport.NnportError, match="division by zero"):
        model.run({"in_0": cache, "in_1": [[3, 4]], "in_2": [1, 0], "in_3": 0}, out={"out_1": cache})
    assert (cache == 1).all()


def test_a_variable_grows_from_nothing_and_can_be_emptied():
    file, items = File(), tensor(f32([0]), open_dims=(0,))
    start_variables(file, items=f32([]))
    main, other = file.main, Graph(file)
    grown = main.add(
        "CONCATENATION",
        [main.add("READ_VARIABLE", [handle(main, "items")], items), main.input(items)],
        items,
        [0, NONE],
    )
    distinct = main.add("UNIQUE", [grown], [items, tensor(i32([0]), open_dims=(0,))])[0]
    main.add("ASSIGN_VARIABLE", [handle(main, "items"), distinct], [])
    other.add("ASSIGN_VARIABLE", [handle(other, "items"), other.input(items)], [])
    main.outputs, file.signatures = [distinct], {"add": main, "set": other}
    model = nnport.load(file.write(), signature="add")
    assert [len(model(f32(range(count)))) for count in (2, 1, 300, 7)] == [2, 2, 300, 300]
    model.signature("set")(f32([]))
    assert model([4.0, 4.0]).tolist() == [4]
    model.reset()
    assert model([5.0]).tolist() == [5]


def test_a_variable_may_first_be_set_in_a_loop():
    def turn(body, counter, x):
        body.add("ASSIGN_VARIABLE", [handle(body, "last"), counter], [])
        return [x]

    file = File()
    loop(file, [const(f32([0]))], file.main.input(INDEX), turn)
    file.main.outputs = [file.main.add("READ_VARIABLE", [handle(file.main, "last")], INDEX)]
    model = nnport.load(file.write())
    assert [model(turns) for turns in (5, 0, 2)] == [4, 4, 1]


def branching(other_shape):
    """The file expects three numbers, which only the first branch is sure to give."""
    file, x = File(), floats(3)
    then, otherwise = Graph(file), Graph(file)
    then.outputs = [then.add("NEG", [then.input(x)], x)]
    otherwise.outputs = [otherwise.add("RESHAPE", [otherwise.input(x), other_shape], x)]
    given = [file.main.input(TRUTH), file.main.input(x)]
    file.main.outputs = [file.main.add("IF", given, x, [then.index, otherwise.index])]
    file.signatures = {"choose": file.main}
    return nnport.load(file.write(), signature="choose")


def test_a_branch_that_is_not_taken_need_not_be_valid():
    model = branching([2, 2])
    assert model(True, f32([1, 2, 3])).tolist() == [-1, -2, -3]
    with pytest.raises(nnport.NnportError, match=r"^the model: operator 0 of subgraph 2 \(RESHAPE\)"):
        model(False, f32([1, 2, 3]))


def test_an_array_takes_an_output_that_comes_out_as_the_file_expects():
    model, x = branching([1, 3]), f32([1, 2, 3])
    assert model.outputs[0].shape == (3,)
    model.run({"in_0": True, "in_1": x}, out={"out_0": x})
    with pytest.raises(nnport.NnportError, match=r"has the shape \[1, 3\]"):
        model.run({"in_0": False, "in_1": x}, out={"out_0": x})
    assert x.tolist() == [-1, -2, -3] and model(False, x).tolist() == [[-1, -2, -3]]


def test_an_input_of_unknown_rank_takes_any():
    file, anything = File(), tensor(f32(0), extra={8: False})
    file.main.outputs = [file.main.add("SOFTMAX", [file.main.input(anything)], anything, [1.0])]
    model = nnport.load(file.write())
    for shape in (2, 4), (4,), (1, 1, 3, 4):
        np.testing.assert_allclose(model(np.ones(shape, "f")), np.full(shape, 0.25), 1e-6)


def test_sizes_that_depend_on_each_other_have_a_limit():
    def chain(length):
        file, items = File(), tensor(i32([0]), open_dims=(0,))
        x = file.main.input(items)
        for _ in range(length):
            x = file.main.add("UNIQUE", [x], [items, items])[0]
        file.main.outputs = [x]
        return nnport.load(file.write())

    assert chain(1000)([7, 7, 8]).tolist() == [7, 8]
    with pytest.raises(nnport.NnportError, match="more than 1024 sizes or branches in a row"):
        chain(1100)([7])


def test_every_door_shares_one_set_of_threads(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(generated.dense(2, 1024))
    script = f"""
import ctypes, os, numpy, nnport
x, before = numpy.ones((64, 1024), "f"), len(os.listdir("/proc/self/task"))
nnport.load({str(path)!r}, threads=2)(x)
with_python = set(os.listdir("/proc/self/task"))
c, runner = ctypes.CDLL({str(Path(nnport.native.prefix()) / "lib/libnnport-tflite.so")!r}), ctypes.c_void_p()
assert not c.nnport_set_threads(2) and not c.nnport_runner_open({bytes(path)!r}, None, ctypes.byref(runner))
assert not c.nnport_runner_resize(runner, 0, (ctypes.c_uint32 * 17)(2, *x.shape)) and not c.nnport_runner_run(runner)
print(len(with_python) > before, set(os.listdir("/proc/self/task")) <= with_python)
"""
    assert python("-c", script).stdout == b"True True\n"
