"""Several signatures and sessions of one model, and runs that write into the caller's arrays."""

import copy
import pickle

import numpy as np
import pytest

import nnport
from tests.python.test_model import A, B, sum_and_difference, unary
from tests.tflite.cases import f32, floats, i32
from tests.tflite.cases_state import accumulate, start_variables
from tests.tflite.writer import File, Graph, tensor


def two_adders():
    file = File()
    start_variables(file, total=f32([0]))
    file.signatures = {"first": file.main, "second": Graph(file)}
    for graph in file.signatures.values():
        graph.outputs = [accumulate(graph, "total", graph.input(f32([0])))]
    return file.write()


def caches(count, rows=64):
    """Input 0 is a row, and input 1 where it goes in each of the others. The last output is its negative."""
    file, cache = File(), np.zeros((rows, 3), np.float32)
    row, start = file.main.input(A[:1]), file.main.input(i32([0, 0]))
    for _ in range(count):
        file.main.outputs.append(file.main.add("DYNAMIC_UPDATE_SLICE", [file.main.input(cache), row, start], cache))
    file.main.outputs.append(file.main.add("NEG", [row], A[:1]))
    file.signatures = {"step": file.main}
    return nnport.load(file.write(), signature="step")


def test_signatures_share_variables_and_sessions_do_not():
    model = nnport.load(two_adders())
    second = model.signature("second")
    assert second is model.signature("second") and second.inputs[0].name == "in_0"
    assert [model([1.0]), second([2.0]), model([4.0])] == [1, 3, 7]
    for make in nnport.Model.new_session, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)):
        other = make(second)
        assert [other(in_0=[10.0]), other.signature("first")([10.0])] == [10, 20]
    model.close()
    assert second([1.0]) == 8
    second.reset()
    assert second([1.0]) == 1
    with pytest.raises(nnport.NnportError, match='no signature "third"; it has "first", "second"'):
        second.signature("third")


def test_a_new_session_does_not_read_the_file_again(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(unary("NEG", A))
    model = nnport.load(path)
    path.write_bytes(b"gone")
    np.testing.assert_array_equal(copy.copy(model)(A), -A)


def test_caches_are_updated_where_they_lie():
    model = caches(60)
    held = [np.zeros((64, 3), np.float32) for _ in range(60)]
    inputs = {f"in_{2 + i}": cache for i, cache in enumerate(held)}
    out = {f"out_{i}": cache for i, cache in enumerate(held)}
    rows = floats(64, 3)
    for position, row in enumerate(rows):
        results = model.run(inputs | {"in_0": row, "in_1": [position, 0]}, out=out)
        assert all(results[name] is cache for name, cache in out.items())
        np.testing.assert_array_equal(results["out_60"], -row[np.newaxis])
    np.testing.assert_array_equal(held, [rows] * 60)
    model.run(inputs | {"in_0": A[:1], "in_1": [0, 0]})
    np.testing.assert_array_equal(held, [rows] * 60)


def test_an_output_may_lie_over_any_input(tmp_path):
    model = nnport.load(sum_and_difference(), signature="both")
    a, b = A.copy(), np.lib.format.open_memmap(tmp_path / "b.npy", "w+", np.float32, B.shape)
    b[...] = B
    model.run({"in_0": a, "in_1": b}, out={"out_0": b, "out_1": a})
    np.testing.assert_array_equal((b, a), (A + B, A - B))


def test_large_results_are_new_arrays_each_time():
    model = nnport.load(unary("NEG", A, open_dims=(0,)))
    values = [floats(rows, 3) for rows in (20000, 20000, 2, 30000)]
    np.testing.assert_equal([model(x) for x in values], [-x for x in values])


def test_refuses_an_array_that_cannot_take_the_output():
    model = nnport.load(sum_and_difference(), signature="both")
    target, frozen = np.zeros_like(A), np.zeros_like(A)
    frozen.flags.writeable = False
    for out, error, reason in [
        ({"out_2": target}, TypeError, "no output is named 'out_2'"),
        ({"out_1": A.tolist()}, TypeError, "'out_1': expected a NumPy array to write into, found list"),
        ({"out_1": A.astype(float)}, TypeError, "expected float32, found float64"),
        ({"out_1": A.T.copy()}, ValueError, r"expected the shape \(2, 3\), found \(3, 2\)"),
        ({"out_1": np.asfortranarray(A)}, ValueError, "found a strided one"),
        ({"out_1": frozen}, ValueError, "found a read-only one"),
        ({"out_1": target}, nnport.NnportError, 'the outputs "out_0" and "out_1" overlap'),
    ]:
        with pytest.raises(error, match=reason):
            model.run({"in_0": A, "in_1": B}, out={"out_0": target} | out)
        assert not target.any() and not frozen.any()
    np.testing.assert_array_equal(model(A, B), (A + B, A - B))


def test_an_output_whose_shape_depends_on_data_is_always_new():
    file, x = File(), np.arange(20000, dtype=np.int32)
    file.main.outputs = file.main.add("UNIQUE", [file.main.input(x)], [tensor(x, open_dims=(0,)), x])
    model = nnport.load(file.write())
    assert [len(model(x // divisor)[0]) for divisor in (1, 1, 2)] == [20000, 20000, 10000]
    with pytest.raises(ValueError, match="its shape depends on data"):
        model.run({model.inputs[0].name: x // 2}, out={model.outputs[0].name: x[:10000].copy()})


def test_one_missing_input_among_many_is_named():
    model = caches(60)
    inputs = {spec.name: np.zeros(spec.shape, spec.dtype) for spec in model.inputs}
    cache = inputs.pop("in_17")
    with pytest.raises(TypeError, match=r"^missing the input 'in_17'$"):
        model.run(inputs)
    with pytest.raises(TypeError, match=r"^no input is named 'in17' \(the nearest is 'in_17'\); missing the input"):
        model(**inputs, in17=cache)
