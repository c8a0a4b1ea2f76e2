"""libtensorflowlite_c.so. tests/full holds the real library to these same tests: it must pass each, but for those
marked `differs`, which it must fail. The mark's words are a topic in the manual's table of differences."""

import ctypes as c
import subprocess
import tempfile
import threading

import numpy as np
import pytest
from command import DIGITS, PROGRAM, ROOT

from tests.standin import c_models as models
from tests.standin.c_api import Allocation, Library, Tensor, ints, items

OURS = PROGRAM.parents[1] / "lib/nnport/standin/libtensorflowlite_c.so"
OK, ERROR, CANCELLED = 0, 1, 8
CONSTANT, ARENA, DYNAMIC, CUSTOM = 1, 2, 4, 6
INPUTS, OUTPUTS = ([[1, 2]], [10, 20]), [[[12, 26]], [-10, -20]]  # of models.affine


@pytest.fixture
def lib():
    return Library(OURS)


def differs(topic):
    def mark(test):
        test.topic = topic
        return test

    return mark


def allocated(lib, model, options=None):
    interpreter = lib.interpreter(model, options)
    assert lib.InterpreterAllocateTensors(interpreter) == OK, lib.reported()
    return interpreter


def aligned(count):
    room = np.zeros(count + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:count]


# ---- Models and options. ----


def test_versions_and_names(lib):
    assert (lib.Version(), lib.ExtensionApisVersion(), lib.SchemaVersion()) == (b"2.17.1", b"2.17.1", 3)
    names = "NOTYPE FLOAT32 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT16 FLOAT64 COMPLEX128 UINT64 "
    names += "RESOURCE VARIANT UINT32 UINT16 INT4 BFLOAT16"
    assert [lib.TypeGetName(i).decode() for i in range(-1, 21)] == ["Unknown type", *names.split(), "Unknown type"]


def test_a_file_may_go_once_it_is_open(lib):
    with tempfile.NamedTemporaryFile() as file:
        file.write(models.affine())
        file.flush()
        model = lib.ModelCreateFromFile(file.name.encode())
    options = lib.options()
    lib.InterpreterOptionsSetNumThreads(options, 1)
    first, second = lib.InterpreterCreate(model, None), lib.InterpreterCreate(model, options)
    lib.ModelDelete(model)
    for interpreter in first, second:
        assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, *INPUTS) == OUTPUTS
        lib.InterpreterDelete(interpreter)


def test_bad_files_give_null_and_a_reason(lib):
    for path in b"/nonexistent/model.tflite", bytes(ROOT / "LICENSE"), bytes(ROOT):
        assert lib.ModelCreateFromFile(path) is None
        assert lib.ModelCreateFromFileWithErrorReporter(path, lib.reporter, 5) is None
        assert lib.messages[-1][0] == 5 and lib.reported()
    for data in b"", b"TFL3" * 20, models.affine()[:40], b"\x08\x08\x3a\x00\x42\x02\x10\x0d":
        assert lib.model(data) is None
        assert lib.ModelCreateWithErrorReporter(data, len(data), lib.reporter, None) is None
    assert lib.reported() and lib.InterpreterCreate(None, None) is None


def test_deleting_nothing(lib):
    for kind in "Model", "InterpreterOptions", "Interpreter", "SignatureRunner", "XNNPackDelegate", "NnapiDelegate":
        assert getattr(lib, f"{kind}Delete")(None) is None


def test_thread_counts_and_copied_options(lib):
    for threads in -5, -1, 0, 1, 3:
        options = lib.options()
        lib.InterpreterOptionsSetNumThreads(options, threads)
        lib.InterpreterOptionsSetEnableDelegateFallback(options, True)
        lib.InterpreterOptionsSetTelemetryProfiler(options, None)
        copy = lib.InterpreterOptionsCopy(options)
        lib.InterpreterOptionsDelete(options)
        interpreter = lib.interpreter(models.affine(), copy)
        assert lib.InterpreterInvoke(interpreter) == ERROR and lib.messages[-1][0] == 7
        assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, *INPUTS) == OUTPUTS


def test_the_xnnpack_delegate(lib):
    settings = lib.XNNPackDelegateOptionsDefault()
    assert bytes(settings) == bytes([0, 0, 0, 0, 3]).ljust(32, b"\0")
    cache, settings.threads = lib.XNNPackDelegateWeightsCacheCreate(), 2
    for given in settings, None:
        options, delegate = lib.options(), lib.XNNPackDelegateCreate(given)
        lib.InterpreterOptionsAddDelegate(options, delegate)
        interpreter = allocated(lib, models.affine(), options)
        assert lib.run(interpreter, *INPUTS) == OUTPUTS
        lib.InterpreterDelete(interpreter)
        interpreter = lib.interpreter(models.affine())
        assert lib.InterpreterModifyGraphWithDelegate(interpreter, delegate) == OK
        assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, *INPUTS) == OUTPUTS
        lib.InterpreterDelete(interpreter)
        lib.XNNPackDelegateDelete(delegate)
    other = lib.XNNPackDelegateWeightsCacheCreateWithSize(4096)
    assert lib.XNNPackDelegateWeightsCacheFinalizeSoft(cache) and lib.XNNPackDelegateWeightsCacheFinalizeHard(other)
    lib.XNNPackDelegateWeightsCacheDelete(cache)
    lib.XNNPackDelegateWeightsCacheDelete(other)


def test_the_nnapi_delegate_allocates(lib):
    settings = lib.NnapiDelegateOptionsDefault()
    assert (settings.preference, settings.accelerator, settings.no_cpu, settings.partitions) == (-1, None, 1, 3)
    by_flag, by_delegate = lib.options(), lib.options()
    lib.InterpreterOptionsSetUseNNAPI(by_flag, True)
    lib.InterpreterOptionsAddDelegate(by_delegate, lib.NnapiDelegateCreate(settings))
    for options in by_flag, by_delegate:
        assert lib.run(lib.interpreter(models.affine(), options), *INPUTS) == OUTPUTS


def test_a_null_delegate_is_refused(lib):
    options = lib.options()
    lib.InterpreterOptionsAddDelegate(options, None)
    assert lib.interpreter(models.affine(), options) is None and "delegate" in lib.reported()


def test_arrays_of_ints(lib):
    array, empty = lib.IntArrayCreate(2), lib.IntArrayCreate(0)
    array[1], array[2] = 7, 8
    copy = lib.IntArrayCopy(array)
    assert items(copy) == [7, 8] and not lib.IntArrayCopy(None) and lib.IntArrayGetSizeInBytes(3) == 16
    pairs = (array, copy), (array, empty), (array, None), (None, None), (empty, None)
    assert [lib.IntArrayEqual(*pair) for pair in pairs] == [1, 0, 0, 1, 0]
    assert [lib.IntArrayEqualsArray(array, *ints(*v)[::-1]) for v in ([7, 8], [7, 9], [7])] == [1, 0, 0]
    assert lib.IntArrayEqualsArray(None, 0, None)
    for each in array, empty, copy:
        lib.IntArrayFree(each)


# ---- Tensors. ----


def test_tensors_are_known_before_they_are_allocated(lib):
    interpreter = lib.interpreter(models.affine())
    for side, indices in ("Input", [0, 1]), ("Output", [4, 5]):
        assert getattr(lib, f"InterpreterGet{side}TensorCount")(interpreter) == 2
        assert getattr(lib, f"Interpreter{side}TensorIndices")(interpreter)[:2] == indices
        for position, index in enumerate(indices):
            assert getattr(lib, f"InterpreterGet{side}TensorIndex")(interpreter, position) == index
            tensor = getattr(lib, f"InterpreterGet{side}Tensor")(interpreter, position)
            assert tensor == lib.InterpreterGetTensor(interpreter, index) and lib.TensorData(tensor) is None
    plain = {"type": 1, "bytes": 8, "scale": 0, "zero point": 0, "buffer_handle": -1, "is_variable": False}
    assert [lib.describe(lib.InterpreterGetTensor(interpreter, i)) for i in range(3)] == [
        plain | {"name": "t0", "shape": [1, 2], "open": [-1, 2], "allocation_type": ARENA},
        plain | {"name": "t1", "shape": [2], "open": [], "allocation_type": ARENA},
        plain | {"name": "t2", "shape": [2], "open": None, "allocation_type": CONSTANT},
    ]
    assert lib.read(lib.InterpreterGetTensor(interpreter, 2)) == [2, 3]
    assert lib.InterpreterGetTensor(interpreter, -1) is lib.InterpreterGetTensor(interpreter, 6) is None
    assert lib.InterpreterGetSignatureCount(interpreter) == lib.InterpreterGetVariableTensorCount(interpreter) == 0


def test_every_type(lib):
    interpreter = allocated(lib, models.of_every_type())
    assert lib.run(interpreter, *[[[1], [0]]] * 10) == [[1, 0]] * 10
    found = [lib.describe(lib.InterpreterGetOutputTensor(interpreter, i)) for i in range(10)]
    assert [t["type"] for t in found] == [1, 2, 3, 4, 6, 7, 9, 3, 9, 7]
    assert [t["bytes"] for t in found] == [8, 8, 2, 16, 2, 4, 2, 2, 2, 4]
    assert [(t["scale"], t["zero point"]) for t in found[6:]] == [(0, 0), (0.5, 128), (0.5, -3), (0.5, 0)]


def test_four_bit_values_are_packed(lib):
    interpreter, result = allocated(lib, models.of_four_bits()), c.create_string_buffer(2)
    assert lib.TensorCopyFromBuffer(lib.InterpreterGetInputTensor(interpreter, 0), b"\x2f\x07", 2) == OK
    assert lib.InterpreterInvoke(interpreter) == OK
    assert lib.read(lib.InterpreterGetOutputTensor(interpreter, 0)) == [-1, 2, 7]
    assert lib.TensorCopyToBuffer(lib.InterpreterGetOutputTensor(interpreter, 1), result, 2) == OK
    assert result.raw == b"\x2f\x07"


def test_scales_for_each_channel(lib):
    interpreter = allocated(lib, models.dense_by_channel())
    x, weights = (lib.describe(lib.InterpreterGetTensor(interpreter, i)) for i in range(2))
    assert x["channels"] == [[1], [1], 0] and (weights["scale"], weights["channels"]) == (0, [[1, 2], [0, 0], 0])
    assert lib.run(interpreter, [[2, 3]]) == [[[3, 20]]]


def test_data_is_aligned_and_stays_where_it_is(lib):
    interpreter = allocated(lib, models.affine())
    tensors = [lib.InterpreterGetTensor(interpreter, i) for i in (0, 1, 4)]
    addresses = [lib.TensorData(t) for t in tensors]
    x, y, result = ((c.c_float * 2).from_address(address) for address in addresses)
    for turn in range(3):
        x[:], y[:] = (turn, 1), (10, 20)
        assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(1, 2)) == OK
        assert lib.InterpreterAllocateTensors(interpreter) == lib.InterpreterInvoke(interpreter) == OK
        assert result[:] == [2 * turn + 10, 23]
    assert [Tensor.from_address(t).data for t in tensors] == addresses and not any(a % 64 for a in addresses)
    assert lib.InterpreterEnsureTensorDataIsReadable(interpreter, 4) == OK


def test_a_copy_has_the_tensors_size(lib):
    interpreter, room = allocated(lib, models.affine()), c.create_string_buffer(16)
    x = lib.InterpreterGetInputTensor(interpreter, 0)
    for copy in lib.TensorCopyFromBuffer, lib.TensorCopyToBuffer:
        assert [copy(x, room, size) for size in (0, 7, 8, 9)] == [ERROR, ERROR, OK, ERROR]


def test_outputs_that_are_inputs_constants_or_twins(lib):
    assert lib.run(allocated(lib, models.passing_through()), [4]) == [[4], [9], [-4], [-4]]


@differs("Inner tensors")
def test_the_tensor_before_an_output_can_be_read(lib):
    interpreter = allocated(lib, models.affine())
    for x, scaled in ([[1, 2]], [[2, 6]]), ([[5, 5]], [[10, 15]]):
        outputs = lib.run(interpreter, x, [0, 0])
        assert lib.read(lib.InterpreterGetTensor(interpreter, 3)) == scaled == outputs[0]


def test_a_client_may_point_an_input_at_its_own_memory(lib):
    interpreter, own = allocated(lib, models.affine()), aligned(64)
    own[:2] = 1, 2
    lib.write(lib.InterpreterGetInputTensor(interpreter, 1), INPUTS[1])
    Tensor.from_address(lib.InterpreterGetInputTensor(interpreter, 0)).data = own.ctypes.data
    assert lib.run(interpreter) == OUTPUTS


def test_custom_allocations(lib):
    interpreter, x, result = lib.interpreter(models.affine()), aligned(32), aligned(32)

    def place(index, address, size, flags=0):
        return lib.InterpreterSetCustomAllocationForTensor(interpreter, index, Allocation(address, size), flags)

    assert place(0, x.ctypes.data + 4, 8) == place(0, None, 8) == place(2, x.ctypes.data, 8) == ERROR
    assert place(0, x.ctypes.data + 4, 4, flags=1) == OK and lib.InterpreterAllocateTensors(interpreter) == ERROR
    assert place(0, x.ctypes.data, 8) == place(4, result.ctypes.data, 8) == OK
    assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, *INPUTS) == OUTPUTS
    assert x[:3].tolist() == [1, 2, 0] and result[:3].tolist() == [12, 26, 0]
    assert lib.describe(lib.InterpreterGetOutputTensor(interpreter, 0))["allocation_type"] == CUSTOM
    assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(2, 2)) == OK
    assert lib.InterpreterAllocateTensors(interpreter) == ERROR


# ---- Resizing and running. ----


def test_a_resize_needs_allocating_and_keeps_the_handles(lib):
    interpreter = allocated(lib, models.affine())
    x, result = lib.InterpreterGetInputTensor(interpreter, 0), lib.InterpreterGetOutputTensor(interpreter, 0)
    for shape in [300, 2], [2, 1, 2], [0, 2], [1, 2]:
        before = lib.shape(result)
        assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(*shape)) == OK
        assert (lib.shape(x), lib.TensorData(x), lib.shape(result)) == (shape, None, before)
        assert lib.InterpreterInvoke(interpreter) == ERROR and lib.reported()
        assert lib.InterpreterAllocateTensors(interpreter) == OK
        assert lib.shape(result) == shape and lib.TensorByteSize(result) == 4 * np.prod(shape)
        assert lib.run(interpreter, np.ones(shape), [1, 1])[0] == (np.ones(shape) * [3, 4]).tolist()


def test_bad_shapes_can_be_put_right(lib):
    interpreter = allocated(lib, models.affine())
    for shape in [-1, 2], [2**31 - 1] * 3:
        assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(*shape)) == ERROR and lib.reported()
        assert lib.shape(lib.InterpreterGetInputTensor(interpreter, 0)) == [1, 2]
    assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(1, 3)) == OK
    assert lib.InterpreterAllocateTensors(interpreter) == lib.InterpreterInvoke(interpreter) == ERROR
    assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints()) == OK
    assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, 1, [0, 0])[0] == [2, 3]


def test_a_shape_that_depends_on_data(lib):
    interpreter = allocated(lib, models.unique())
    for x, expected in ([1, 1, 2, 3], [1, 2, 3]), ([5] * 4, [5]), ([4, 3, 2, 1], [4, 3, 2, 1]):
        assert lib.run(interpreter, x)[0] == expected
    assert lib.describe(lib.InterpreterGetOutputTensor(interpreter, 0))["allocation_type"] == DYNAMIC


def test_a_run_may_fail_and_the_next_succeed(lib):
    interpreter = allocated(lib, models.lookup())
    assert lib.run(interpreter, [2]) == ERROR and lib.reported() and lib.run(interpreter, [1]) == [[6]]


def test_an_unknown_operator_is_named(lib):
    interpreter = lib.interpreter(models.with_custom_operator())
    assert lib.InterpreterAllocateTensors(interpreter) != OK and "Mystery" in lib.reported()
    assert lib.InterpreterInvoke(interpreter) == ERROR


def test_variable_tensors_are_reset_on_request_and_by_allocating_anew(lib):
    for model in models.counter(), models.counter(state_is_input=True):
        interpreter = allocated(lib, model)
        state = lib.InterpreterGetVariableTensor(interpreter, 0)
        assert lib.InterpreterGetVariableTensorCount(interpreter) == 1 and lib.describe(state)["is_variable"]
        assert [lib.read(state), lib.run(interpreter, [[1]]), lib.read(state)] == [[[0]], [[[1]]], [[1]]]
        assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, [[2]]) == [[[3]]]
        assert lib.InterpreterResetVariableTensors(interpreter) == OK and lib.read(state) == [[0]]
        assert lib.write(state, [[30]]) == OK and lib.run(interpreter, [[5]]) == [[[35]]]
        for batch in 2, 1:
            lib.InterpreterResizeInputTensor(interpreter, 0, *ints(batch, 1))
        assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, [[4]]) == [[[4]]]


def test_resource_variables_outlast_a_reset_and_belong_to_one_interpreter(lib):
    model = lib.model(models.with_signatures())
    for interpreter in [lib.InterpreterCreate(model, None) for _ in range(2)]:
        assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, [3], [1])[0] == [12]
        assert lib.InterpreterResetVariableTensors(interpreter) == OK and lib.run(interpreter, [3], [1])[0] == [14]


def test_cancelling(lib):
    assert lib.InterpreterCancel(allocated(lib, models.endless())) == ERROR
    options, ended = lib.options(), threading.Event()
    assert lib.InterpreterOptionsEnableCancellation(options, True) == OK
    interpreter = allocated(lib, models.endless(), options)
    assert lib.InterpreterCancel(interpreter) == OK and lib.run(interpreter, 0) == [0]

    def keep_cancelling():
        while not ended.wait(0.01):
            lib.InterpreterCancel(interpreter)

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    status = lib.run(interpreter, 1)
    ended.set()
    canceller.join()
    assert status == CANCELLED and lib.run(interpreter, 0) == [0]


# ---- Signatures. ----


def test_signatures_and_their_names(lib):
    interpreter = lib.interpreter(models.with_signatures())
    assert lib.InterpreterGetSignatureCount(interpreter) == 2
    assert [lib.InterpreterGetSignatureKey(interpreter, i) for i in range(-1, 3)] == [None, b"read", b"add", None]
    assert lib.InterpreterGetSignatureRunner(interpreter, b"other") is None
    add = lib.InterpreterGetSignatureRunner(interpreter, b"add")
    assert lib.SignatureRunnerGetInputCount(add) == lib.SignatureRunnerGetOutputCount(add) == 2
    assert [lib.SignatureRunnerGetInputName(add, i) for i in range(-1, 3)] == [None, b"a", b"z", None]
    assert [lib.SignatureRunnerGetOutputName(add, i) for i in range(-1, 3)] == [None, b"step", b"total", None]
    assert lib.SignatureRunnerGetInputTensor(add, b"z") == lib.InterpreterGetInputTensor(interpreter, 0)
    assert lib.SignatureRunnerGetInputTensor(add, b"step") is None and "step" in lib.reported()
    assert lib.SignatureRunnerGetOutputTensor(add, b"z") is None
    assert lib.SignatureRunnerInvoke(add) == lib.SignatureRunnerCancel(add) == ERROR
    lib.SignatureRunnerDelete(add)


def test_signatures_share_variables_and_resize_only_open_sizes(lib):
    interpreter = allocated(lib, models.with_signatures())
    add, read = (lib.InterpreterGetSignatureRunner(interpreter, key) for key in (b"add", b"read"))
    shapes = [2, 3], [2], [1, 2, 1], [2, 2]
    assert [lib.SignatureRunnerResizeInputTensor(read, b"in_0", *ints(*s)) for s in shapes] == [ERROR] * 3 + [OK]
    assert [lib.SignatureRunnerResizeInputTensor(add, name, *ints(2)) for name in (b"z", b"none")] == [ERROR] * 2
    assert lib.SignatureRunnerAllocateTensors(read) == lib.SignatureRunnerAllocateTensors(add) == OK
    lib.write(lib.SignatureRunnerGetInputTensor(read, b"in_0"), [[1, 2], [3, 4]])
    for total in 10, 15, 20:
        assert lib.SignatureRunnerInvoke(read) == OK
        assert lib.read(lib.SignatureRunnerGetOutputTensor(read, b"out_0"))[1] == [3 * total, 4 * total]
        lib.write(lib.SignatureRunnerGetInputTensor(add, b"z"), [7])
        lib.write(lib.SignatureRunnerGetInputTensor(add, b"a"), [2])
        assert lib.SignatureRunnerInvoke(add) == OK
        assert lib.read(lib.SignatureRunnerGetOutputTensor(add, b"total")) == [total + 5]


# ---- Differences. ----


@differs("Kernels")
def test_registering_a_kernel_is_refused(lib):
    kernel, resolver = c.create_string_buffer(256), c.CFUNCTYPE(c.c_void_p)(lambda: None)
    ways = {
        "Mystery": lambda options: lib.InterpreterOptionsAddCustomOp(options, b"Mystery", kernel, 1, 1),
        "operator 9": lambda options: lib.InterpreterOptionsAddBuiltinOp(options, 9, kernel, 1, 1),
        "resolver": lambda options: lib.InterpreterOptionsSetOpResolver(options, None, resolver, None),
    }
    for words, register in ways.items():
        options = lib.options()
        register(options)
        assert lib.interpreter(models.affine(), options) is None
        assert "cannot register a kernel" in lib.messages[-1][1] and words in lib.reported()


@differs("Kernels")
def test_selected_operators_are_all_of_them(lib):
    assert lib.InterpreterCreateWithSelectedOps(lib.model(models.affine()), lib.options())


@differs("Delegates")
def test_a_foreign_delegate_is_refused(lib):
    options, foreign = lib.options(), c.create_string_buffer(64)
    lib.InterpreterOptionsAddDelegate(options, foreign)
    assert lib.interpreter(models.affine(), options) is None and "another library" in lib.reported()
    assert lib.InterpreterModifyGraphWithDelegate(lib.interpreter(models.affine()), foreign) == ERROR


@differs("Delegates")
def test_the_nnapi_delegate_names_one_of_nnports_devices(lib):
    def on(device):
        settings, options = lib.NnapiDelegateOptionsDefault(), lib.options()
        settings.accelerator = device
        lib.InterpreterOptionsAddDelegate(options, lib.NnapiDelegateCreate(settings))
        return lib.interpreter(models.affine(), options)

    assert lib.run(on(b"nnapi-reference"), *INPUTS) == OUTPUTS
    assert on(b"abacus") is None and "abacus" in lib.reported()


@differs("Statuses")
def test_an_unknown_operator_is_a_plain_error(lib):
    assert lib.InterpreterAllocateTensors(lib.interpreter(models.with_custom_operator())) == ERROR


@differs("Mistakes")
def test_a_position_out_of_range_gives_null(lib):
    interpreter = lib.interpreter(models.affine())
    for position in -1, 2:
        assert lib.InterpreterGetInputTensor(interpreter, position) is None
        assert lib.InterpreterGetOutputTensor(interpreter, position) is None
        assert lib.InterpreterGetVariableTensor(interpreter, position) is None
        assert lib.InterpreterGetInputTensorIndex(interpreter, position) == -1
        assert lib.InterpreterResizeInputTensor(interpreter, position, *ints(1)) == ERROR
    assert lib.TensorDim(lib.InterpreterGetInputTensor(interpreter, 0), 2) == -1


@differs("Mistakes")
def test_a_copy_before_allocating_is_an_error(lib):
    x = lib.InterpreterGetInputTensor(lib.interpreter(models.affine()), 0)
    assert lib.write(x, [[1, 2]]) == ERROR and lib.read(x) is None and "allocated" in lib.reported()


@differs("Mistakes")
def test_null_handles_are_errors(lib):
    assert (
        lib.InterpreterAllocateTensors(None) == lib.InterpreterInvoke(None) == lib.SignatureRunnerInvoke(None) == ERROR
    )
    assert lib.InterpreterGetInputTensor(None, 0) is lib.TensorData(None) is None
    assert lib.TensorCopyFromBuffer(None, None, 0) == lib.TensorCopyToBuffer(None, None, 0) == ERROR
    assert lib.InterpreterGetSignatureRunner(lib.interpreter(models.with_signatures()), None) is None


@differs("Mistakes")
def test_a_short_custom_allocation_is_never_overrun(lib):
    interpreter, own = allocated(lib, models.affine()), aligned(32)
    for index in 0, 4:
        address = own[4 * index :].ctypes.data
        assert lib.InterpreterSetCustomAllocationForTensor(interpreter, index, Allocation(address, 8), 0) == OK
    assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(2, 2)) == OK
    assert lib.write(lib.InterpreterGetInputTensor(interpreter, 0), np.ones((2, 2))) == ERROR and not own.any()


@differs("Limits")
def test_a_rank_over_16_is_refused(lib):
    assert lib.InterpreterResizeInputTensor(lib.interpreter(models.affine()), 0, *ints(*[1] * 17)) == ERROR


@differs("Inner tensors")
def test_an_inner_tensor_follows_a_resize_once_it_has_been_read(lib):
    interpreter = lib.interpreter(models.affine())
    inner = lib.InterpreterGetTensor(interpreter, 3)
    lib.InterpreterResizeInputTensor(interpreter, 0, *ints(2, 2))
    lib.InterpreterAllocateTensors(interpreter)
    outputs = lib.run(interpreter, [[1, 1], [2, 2]], [1, 1])
    assert lib.shape(inner) == [1, 2] and Tensor.from_address(inner).data is None
    lib.write(lib.InterpreterGetInputTensor(interpreter, 1), [9, 9])
    assert lib.TensorData(inner) and lib.read(inner) == [[2, 3], [4, 6]]
    assert lib.read(lib.InterpreterGetOutputTensor(interpreter, 0)) == outputs[0]


@differs("Inner tensors")
def test_a_run_that_changed_variables_is_not_repeated(lib):
    interpreter = allocated(lib, models.with_signatures())
    before = lib.InterpreterGetTensor(interpreter, 4)
    lib.run(interpreter, [3], [1])
    assert lib.read(before) is lib.read(before) is lib.TensorData(before) is None and "later runs" in lib.reported()
    assert lib.run(interpreter, [3], [1])[0] == [14] and lib.read(before) == [12]


@differs("Writing")
def test_constants_and_inner_tensors_cannot_be_written(lib):
    interpreter = allocated(lib, models.affine())
    for index in 2, 3:
        assert lib.write(lib.InterpreterGetTensor(interpreter, index), [1, 1]) == ERROR
        assert "cannot write" in lib.reported()


@differs("Stored shapes")
def test_stored_shapes_that_cannot_run_fail_only_in_a_run(lib):
    interpreter = allocated(lib, models.in_pairs())
    assert lib.run(interpreter, [1]) == ERROR and lib.reported()
    assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(3)) == OK
    assert lib.InterpreterAllocateTensors(interpreter) == ERROR
    assert lib.InterpreterResizeInputTensor(interpreter, 0, *ints(4)) == OK
    assert lib.InterpreterAllocateTensors(interpreter) == OK and lib.run(interpreter, range(4)) == [[[0, 1], [2, 3]]]


# ---- The library as a file. ----


@pytest.mark.parametrize("make", [models.affine, models.counter, models.dense_by_channel, models.with_signatures])
def test_damaged_files_are_refused_or_run(make):
    lib, whole, rng, statuses = Library(OURS), make(), np.random.default_rng(0), set()
    for _ in range(150):
        data = np.frombuffer(whole, np.int32).copy()
        data[rng.choice(np.flatnonzero(abs(data) < 16))] = rng.choice([-1, 0, 1, 2, 3, 5, 14])
        interpreter = lib.InterpreterCreate(model := lib.model(data.tobytes()), options := lib.options())
        statuses |= {lib.InterpreterAllocateTensors(interpreter), lib.InterpreterInvoke(interpreter)}
        for tensor in filter(None, (lib.InterpreterGetTensor(interpreter, i) for i in range(8))):
            room = c.create_string_buffer(lib.TensorByteSize(tensor))
            lib.TensorCopyToBuffer(tensor, room, len(room))
            lib.TensorCopyFromBuffer(tensor, room, len(room))
        lib.InterpreterInvoke(interpreter)
        lib.InterpreterDelete(interpreter)
        lib.InterpreterOptionsDelete(options)
        lib.ModelDelete(model)
    assert statuses == {OK, ERROR}


def test_the_soname_and_the_symbol_versions():
    dynamic = subprocess.check_output(["readelf", "--dynamic", OURS], text=True)
    assert "soname: [libtensorflowlite_c.so]" in dynamic
    names = subprocess.check_output(["nm", "-D", "--defined-only", "-j", OURS], text=True).split()
    assert all(name.startswith("TfLite") and name.endswith("@@VERS_1.0") for name in names if name != "VERS_1.0")


def test_without_a_reporter_the_reason_goes_to_standard_error(capfd):
    assert Library(OURS).ModelCreateFromFile(bytes(DIGITS) + b"%s") is None
    assert "digits.tflite%s: No such file" in capfd.readouterr().err
