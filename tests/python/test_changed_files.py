"""A model's file may be overwritten, truncated, replaced or deleted while it is loaded."""

import ctypes
import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import nnport
from nnport.runner import Runner
from tests.python.c_library import check, library
from tests.python.test_model import python
from tests.tflite.cases import NONE, VALID, all_cases, f32, floats, i32
from tests.tflite.cases_state import loop
from tests.tflite.writer import File, const, tensor

TABLE, X = floats(2000, 40), floats(1, 40)
CHANGED = r"model\.tflite.*the file has changed since it was opened"


def lookup(table=TABLE):
    file = File()
    index = file.main.input(i32([0]), open_dims=(0,))
    file.main.outputs = [file.main.add("GATHER", [const(table), index], tensor(X, open_dims=(0,)), [0, 0])]
    return file.write()


def layer():
    file = File()
    inputs = [file.main.input(X, open_dims=(0,)), const(TABLE)]
    file.main.outputs = [file.main.add("FULLY_CONNECTED", inputs, tensor(X @ TABLE.T, open_dims=(0,)))]
    return file.write()


def truncate(path):
    os.truncate(path, 0)


def overwrite(path):
    path.write_bytes(b"\x7f" * path.stat().st_size)


def overwrite_and_keep_the_times(path):
    before = path.stat()
    overwrite(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    path.with_suffix(".new").write_bytes(b"another")
    path.with_suffix(".new").rename(path)


def move_away(path):
    path.chmod(0o400)
    path.rename(path.with_suffix(".old"))


DAMAGE = [truncate, overwrite, overwrite_and_keep_the_times]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


@pytest.mark.parametrize("device", [None, "nnapi-reference"])
def test_no_operator_reads_the_file_as_it_runs(path, device):
    """A plan that is made late may find the file changed. No other answer may differ."""
    answered = 0
    for name, case in all_cases().items():
        inputs = [tensor(value).array for value in case.runs[0][0]]
        path.write_bytes(content := case.file.write())
        with Runner(path, device=device, seed=1) as runner, Runner(content, device=device, seed=1) as sound:
            overwrite(path)
            try:
                np.testing.assert_equal(runner(*inputs), sound(*inputs), err_msg=name)
                answered += 1
            except nnport.NnportError as error:
                assert "the file has changed" in str(error), name
    assert answered > 0.9 * len(all_cases())


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("device", [None, "nnapi-reference"])
def test_what_needs_the_file_again_says_that_it_changed(path, damage, device):
    path.write_bytes(lookup())
    model = nnport.load(path, device=device)
    damage(path)
    for use in lambda: model([1, 2]), lambda: pickle.dumps(model):
        with pytest.raises(nnport.NnportError, match=CHANGED):
            use()
        np.testing.assert_array_equal(model([1000]), TABLE[[1000]])


def test_metadata_says_that_the_file_changed(path):
    path.write_bytes(lookup())
    api, runner, metadata = library(), ctypes.c_void_p(), (ctypes.c_uint32 * 64)(256)
    check(api.nnport_runner_open(bytes(path), None, ctypes.byref(runner)))
    check(api.nnport_runner_get_metadata(runner, api.nnport_runner_input(runner, 0), metadata))
    truncate(path)
    with pytest.raises(nnport.NnportError, match=CHANGED):
        check(api.nnport_runner_get_metadata(runner, api.nnport_runner_input(runner, 0), metadata))
    api.nnport_runner_close(runner)


@pytest.mark.parametrize("change", [replace, move_away, Path.unlink])
def test_what_happens_to_its_name_is_harmless(path, change):
    path.write_bytes(lookup())
    model = nnport.load(path)
    change(path)
    for each in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(each([7, 1999]), TABLE[[7, 1999]])


def test_a_loop_keeps_the_constants_that_it_is_given(path):
    file = File()
    turns = file.main.input(i32(0))
    file.main.outputs = loop(file, [const(TABLE)], turns, lambda body, _, x: [body.add("NEG", [x], TABLE)])
    path.write_bytes(file.write())
    model = nnport.load(path)
    truncate(path)
    np.testing.assert_array_equal(model(3), -TABLE)


def test_an_operation_that_the_cpu_hands_over_keeps_its_constants(path):
    """Its stride is out of all proportion to its one tap."""
    file, x, y = File(), np.ones((1, 2, 2, 2**16), np.float32), np.zeros((1, 201, 201, 1), np.float32)
    inputs = [list(y.shape), const(x[:, :1, :1] / 2**16), file.main.input(x)]
    file.main.outputs = [file.main.add("TRANSPOSE_CONV", inputs, y, [VALID, 200, 200])]
    y[:, ::200, ::200] = 1
    path.write_bytes(file.write())
    runner = Runner(path, device="nnport-cpu")
    truncate(path)
    np.testing.assert_array_equal(runner(x)[0], y)
    assert "reference" in {step.kernel for step in runner.profile()}


def test_a_plan_that_is_made_late_checks_the_file(path):
    file, some = File(), tensor(i32([0]), open_dims=(0,))
    distinct = file.main.add("UNIQUE", [file.main.input(i32([0, 0]))], [some, i32([0, 0])])[0]
    file.main.outputs = [file.main.add("GATHER", [const(TABLE), distinct], tensor(X, open_dims=(0,)), [0, 0])]
    path.write_bytes(file.write())
    model = nnport.load(path)
    model([1, 1])
    truncate(path)
    with pytest.raises(nnport.NnportError, match=CHANGED):
        model([1, 2])
    np.testing.assert_array_equal(model([5, 5]), TABLE[[5]])


@pytest.mark.parametrize("isolated", ["0", "1"])
def test_a_plug_in_gets_copies(path, isolated):
    file = File()
    file.main.outputs = [file.main.add("ADD", [file.main.input(TABLE), const(np.ones_like(TABLE))], TABLE, [NONE])]
    path.write_bytes(file.write())
    script = f"""
import os, numpy, nnport
os.environ["NNPORT_ISOLATE"] = {isolated!r}
model = nnport.load({str(path)!r}, device="example")
os.truncate({str(path)!r}, 0)
print(model(numpy.ones({TABLE.shape}, numpy.float32)).mean())
"""
    assert python("-c", script).stdout == b"2.0\n"


def test_a_truncation_waits_for_a_resize_in_progress(path):
    content = layer()
    for attempt in range(30):
        path.write_bytes(content)
        model = nnport.load(path)
        truncation = threading.Timer(attempt * 1e-4, truncate, [path])
        truncation.start()
        with pytest.raises(nnport.NnportError, match=CHANGED):
            for rows in range(2, len(TABLE)):
                np.testing.assert_allclose(model(TABLE[:rows])[:, :3], TABLE[:rows] @ TABLE[:3].T, atol=1e-3)
        truncation.join()


def test_packed_weights_are_not_copied_as_well(path):
    """A model from bytes runs on its sealed file in place, so it has no copies."""

    def allocated(source):
        class Info(ctypes.Structure):
            _fields_ = [(f"_{i}", ctypes.c_size_t) for i in range(10)]

        def used():
            info = mallinfo()
            return info._4 + info._7  # in mappings of their own, and in the heap

        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Info
        before = used()
        with Runner(source):
            return used() - before

    path.write_bytes(content := layer())
    assert allocated(path) < allocated(content) + TABLE.nbytes / 4
    path.write_bytes(content := lookup())
    assert 0.75 < (allocated(path) - allocated(content)) / TABLE.nbytes < 1.25


@pytest.mark.parametrize("from_bytes", [False, True])
def test_a_model_holds_one_descriptor(path, from_bytes):
    path.write_bytes(content := lookup(f32([[1] * 40])))
    before = set(os.listdir("/proc/self/fd"))
    models = [nnport.load(content if from_bytes else path) for _ in range(20)]
    assert len(os.listdir("/proc/self/fd")) <= len(before) + len(models)
    for model in models:
        model([0, 0])
        model.close()
    assert len(os.listdir("/proc/self/fd")) <= len(before)
