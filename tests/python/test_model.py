"""The Python package, from the checkout."""

import concurrent.futures
import copy
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import nnport
from nnport import native
from nnport.runner import Runner
from tests.tflite.cases import all_cases, floats, quantised
from tests.tflite.writer import File, const, tensor

A, B = floats(2, 3), floats(2, 3)


def unary(name, value, output=None, **changes):
    file = File()
    output = value if output is None else output
    file.main.outputs = [file.main.add(name, [file.main.input(value, **changes)], tensor(output, **changes))]
    return file.write()


def sum_and_difference():
    file = File()
    inputs = [file.main.input(A), file.main.input(B)]
    file.main.outputs = [file.main.add(name, inputs, A) for name in ("ADD", "SUB")]
    file.signatures = {"both": file.main}
    return file.write()


def python(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(Path(nnport.__file__).parents[1])}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, timeout=60, **options)


def test_an_output_fed_back_is_not_overwritten_while_it_is_read():
    file, x = File(), floats(64, 64)
    file.main.outputs = [file.main.add("TRANSPOSE", [file.main.input(x), const(np.int32([1, 0]))], x)]
    with Runner(file.write()) as runner:
        runner(x)
        np.testing.assert_array_equal(runner(runner.outputs[0].array)[0], x)
        np.testing.assert_array_equal(runner(memoryview(runner.outputs[0].array))[0], x.T)


def test_inputs_by_position_or_name():
    model = nnport.load(sum_and_difference(), signature="both")
    assert model.signatures == ("both",)
    assert model.inputs == tuple(nnport.Spec(name, np.dtype("float32"), (2, 3)) for name in ("in_0", "in_1"))
    assert repr(model).startswith("<nnport.Model ('in_0': float32[2, 3], 'in_1'")
    for results in model(A, B), model(A, in_1=B), model(in_1=B, in_0=A):
        np.testing.assert_array_equal(results, (A + B, A - B))
    np.testing.assert_equal(model.run({"in_1": B, "in_0": A}), {"out_0": A + B, "out_1": A - B})
    for values, named in ((A,), {}), ((A, B, B), {}), ((A, B), {"in_0": A}), ((A,), {"other": B}):
        with pytest.raises(TypeError, match=r"expected the inputs \['in_0', 'in_1'\], found"):
            model(*values, **named)


def test_repeated_names_are_told_apart():
    model = nnport.load(sum_and_difference().replace(b"in_1", b"in_0"), signature="both")
    np.testing.assert_array_equal(model.run({"in_0": A, "in_0:1": B})["out_1"], A - B)


def test_results_outlive_later_runs_and_the_model():
    with nnport.load(unary("NEG", A, open_dims=(0,))) as model:
        assert model.inputs[0].shape == model.outputs[0].shape == (None, 3)
        values = [A, B, floats(1000, 3), A[:0], A]
        results = [model(x) for x in values]
    np.testing.assert_equal(results, [-x for x in values])
    for use in (lambda: model(A), model.reset, lambda: pickle.dumps(model)):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_any_layout_gives_the_same_result():
    model = nnport.load(unary("NEG", A))
    misaligned = np.frombuffer(b"." + A.tobytes(), np.float32, offset=1).reshape(A.shape)
    strided = np.repeat(A, 2, axis=1)[:, ::2]
    for value in np.asfortranarray(A), strided, misaligned, A.astype(">f4"), A.astype(float), A.tolist():
        np.testing.assert_array_equal(model(value), -A, strict=True)


def test_a_batch_of_one_may_be_left_out():
    np.testing.assert_array_equal(nnport.load(unary("NEG", A[:1]))(A[0]), -A[:1], strict=True)
    assert nnport.load(unary("NEG", np.float32(0)))(2.0).tolist() == -2


def test_refuses_what_could_mean_two_things():
    with pytest.raises(ValueError, match=r"input 't0': expected the shape \(None, 3\), found \(3, 2\)"):
        nnport.load(unary("NEG", A, open_dims=(0,)))(A.T)
    with pytest.raises(TypeError, match="expected float32, found uint8"):
        nnport.load(unary("NEG", A))(np.ones((2, 3), np.uint8))
    integers = nnport.load(unary("NEG", np.int32([0, 0])))
    assert integers([1, -(2**31) + 1]).tolist() == [-1, 2**31 - 1]
    with pytest.raises(ValueError, match="expected values that fit int32, found 2147483648"):
        integers([1, 2**31])
    with pytest.raises(TypeError, match="expected int32, found float64"):
        integers([1.5, 2])


def test_refuses_what_would_be_lost():
    model = nnport.load(unary("NEG", A))
    with pytest.raises(ValueError, match=r"expected values that fit float32, found -1e\+300"):
        model([[0, np.inf, np.nan], [1, -1e300, 2]])
    np.testing.assert_array_equal(model([[1e-300, np.inf, np.nan]] * 2), [[0, -np.inf, np.nan]] * 2)
    with pytest.raises(ValueError, match="expected values that fit float16, found 70000"):
        nnport.Spec("x", np.dtype("float16"), (1,)).quantise(np.float32([70000]))
    with pytest.raises(ValueError, match="expected values that fit int64, found 9223372036854775808"):
        nnport.load(unary("NEG", np.int64([0])))(np.uint64([2**63]))
    with pytest.raises(TypeError, match="expected float32, found complex64"):
        model(A.astype(np.complex64))
    with pytest.raises(TypeError, match="expected real numbers, found complex128"):
        nnport.Spec("x", np.dtype("int8"), (1,), 0.5).quantise(np.array([1j]))
    assert nnport.Spec("x", np.dtype("int64"), (1,), 0.5).quantise(1e30) > 2**62
    for call in model, Runner(unary("NEG", A)):
        with pytest.raises(ValueError, match="found masked ones"):
            call(np.ma.masked_greater(A, A.min()))
    np.testing.assert_array_equal(model(np.ma.masked_invalid(A)), -A)
    with pytest.raises(ValueError, match="the path: expected no null character"):
        nnport.load("demo/digits.tflite\0.old")
    with pytest.raises(ValueError, match="index: expected a number from 0"):
        Runner(unary("NEG", A)).resize(2**32, (1,))


def test_views_keep_their_memory():
    """The arrays are so large that freeing them would unmap them."""
    large, larger = np.ones((3_000_000, 3), np.float32), np.full((3_000_001, 3), 2, np.float32)
    with Runner(unary("NEG", A, open_dims=(0,))) as runner:
        runner.set_input(-1, large)
        runner.run()
        views = [runner.inputs[0].array, runner.outputs[0].array[-2:]]
        runner(larger)
        views.append(np.asarray(memoryview(runner.outputs[0].array)))
    del runner
    assert [(view.min(), view.max()) for view in views] == [(1, 1), (-1, -1), (-2, -2)]


def test_a_view_is_freed_with_its_last_reference():
    def mapped():
        return int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGESIZE")

    with Runner(unary("NEG", A, open_dims=(0,))) as runner:
        runner.resize(0, (2**25, 3))
        view = runner.inputs[0].array
    before, length = mapped(), view.nbytes
    del view
    assert before - mapped() > length / 2


def test_quantised_values():
    model = nnport.load(unary("DEQUANTIZE", quantised(A), A))
    (spec,) = model.inputs
    stored = spec.quantise(A)
    np.testing.assert_allclose(model(stored), A, atol=spec.scale * 0.501)
    np.testing.assert_allclose(spec.dequantise(stored), model(stored), rtol=1e-6)
    assert spec.quantise([-np.inf, 1e9]).tolist() == [-128, 127]
    with pytest.raises(ValueError, match="NaN"):
        spec.quantise(np.nan)
    for other in A, stored.astype(np.int64):
        with pytest.raises(TypeError, match=r"expected int8, found .*quantise"):
            model(other)


@pytest.mark.parametrize("dtype", [np.float64, ml_dtypes.bfloat16, np.complex64, np.uint16, np.uint32, np.uint64])
def test_rare_types(dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    file = File()
    file.main.outputs = [file.main.add("TRANSPOSE", [file.main.input(x), [1, 0]], x.T)]
    model = nnport.load(file.write())
    kind, too_large = (int, -1) if x.dtype.kind == "u" else (float, 1e300)
    for value in x, x, np.arange(6, dtype=kind).reshape(2, 3).tolist():
        np.testing.assert_array_equal(model(value), x.T, strict=True)
    if dtype is not np.float64:
        with pytest.raises(ValueError, match=f"expected values that fit {x.dtype}"):
            model(np.full((2, 3), too_large))


@pytest.mark.parametrize(("name", "x"), [("INT4", np.int8([-8, 0, 7])), ("UINT4", np.uint8([0, 8, 15]))])
def test_four_bits_come_in_bytes(name, x):
    file = File()
    file.main.outputs = [file.main.add("DEQUANTIZE", [file.main.input(x, type=name, scale=0.5)], x.astype(np.float32))]
    model = nnport.load(file.write())
    for value in x, x, x.astype(getattr(ml_dtypes, name.lower())):
        np.testing.assert_array_equal(model(value), x / 2)
    assert model.inputs[0].quantise([-100, 100]).tolist() == [x[0], x[-1]]
    with pytest.raises(ValueError, match=f"expected values that fit 4 bits, found {x[-1] + 1}"):
        model(x + 1)


def test_a_contiguous_array_is_read_in_place():
    x = floats(512, 512)
    file = File()
    file.main.outputs = [file.main.add("REDUCE_MAX", [file.main.input(x), [0, 1]], np.float32(0))]
    model = nnport.load(file.write())
    tracemalloc.start()
    found, (_, peak) = model(x), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == x.max() and peak < x.nbytes / 10
    with Runner(file.write()) as runner:
        assert runner(x) == [x.max()] and not runner.inputs[0].array.any()
        runner.run()  # reads its own input again
        assert runner.outputs[0].array == 0


def test_other_threads_run_during_a_call():
    """With no forced switches, this thread gets a turn only when the other lets go of the GIL."""
    x = floats(256, 256)
    runner, seen, inside = Runner(unary("TANH", x), device="nnapi-reference"), threading.Event(), []

    def compute():
        for _ in range(1000):
            inside.append(True)
            runner.run()
            inside.pop()
            if seen.is_set():
                return

    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    thread = threading.Thread(target=compute)
    thread.start()
    was_inside = bool(inside)
    seen.set()
    thread.join()
    sys.setswitchinterval(interval)
    assert was_inside


def test_threads_share_a_model():
    model = nnport.load(unary("NEG", A, open_dims=(0,)))
    values = [floats(1 + i % 7 * 50, 3) for i in range(100)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(model, values)), [-x for x in values])


def test_a_pickle_needs_no_file_and_keeps_the_options(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(sum_and_difference())
    model = nnport.load(path, signature="both", device="nnapi-reference", threads=1)
    path.unlink()
    script = "import pickle, sys; m, a, b = pickle.load(sys.stdin.buffer); pickle.dump(m(a, in_1=b), sys.stdout.buffer)"
    done = python("-c", script, input=pickle.dumps((model, A, B)), check=True)
    np.testing.assert_array_equal(pickle.loads(done.stdout), (A + B, A - B))
    assert model.__reduce__()[0].keywords == {"signature": "both", "device": "nnapi-reference", "threads": 1}


def test_reset_and_copy_start_afresh():
    case = all_cases()["ASSIGN_VARIABLE-0"]
    model = nnport.load(case.file.write())
    inputs = case.runs[0][0]
    first = model(*inputs)
    assert (model(*inputs) != first).any()
    np.testing.assert_array_equal(copy.copy(model)(*inputs), first)
    model.reset()
    np.testing.assert_array_equal(model(*inputs), first)


def test_devices_and_errors(tmp_path):
    assert {"nnport-cpu", "nnapi-reference"} <= set(nnport.devices())
    with pytest.raises(nnport.NnportError, match='no device "gpu"; there are'):
        nnport.load(unary("NEG", A), device="gpu")
    with pytest.raises(ValueError, match="threads: expected a number from 0"):
        nnport.load(unary("NEG", A), threads=-1)
    with pytest.raises(nnport.NnportError, match=r"absent\.tflite: No such file") as caught:
        nnport.load(tmp_path / "absent.tflite")
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (str(restored), restored.code) == (str(caught.value), caught.value.code) and restored.code


def test_preload_answers_to_the_library_s_name():
    script = "import ctypes, nnport; nnport.preload(threads=3); "
    script += "print(ctypes.CDLL('libneuralnetworks.so').nnport_get_threads())"
    assert python("-c", script).stdout == b"3\n"


def test_the_module_starts_the_command():
    assert python("-m", "nnport", "--version").stdout.split()[-1].decode() == native.version()
    assert python("-m", "nnport", "no-such-command").returncode == 2
