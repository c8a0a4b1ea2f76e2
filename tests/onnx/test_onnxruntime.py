"""nnport.onnxruntime. What these expect is what ONNX Runtime 1.32.0 does."""

import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_writer import Graph

from nnport import onnxruntime as ort
from nnport.onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf, NoSuchFile
from tests.python.test_standin import output_of

X, K = np.float32([[1, 2, 3]]), np.array(2)
FEED = {"x": X, "k": K}


def model():
    """Its first output is declared wrongly, as those of real files can be."""
    g = Graph()
    x, k = g.input(X, ["batch", 3], "x"), g.input(K, name="k")
    g.output(g.add("Mul", x, g.add("Cast", k, to=1)), shape=[7]).output(g.add("Shape", x), dtype="i8", shape=[-1])
    return g.write(alphabet="a\nß")


@pytest.fixture
def session():
    return ort.InferenceSession(model())


def names_of(session):
    return [output.name for output in session.get_outputs()]


def test_what_it_says_of_the_model(session):
    found = [(each.type, each.shape) for each in session.get_inputs() + session.get_outputs()]
    assert found == [
        ("tensor(float)", ["batch", 3]),
        ("tensor(int64)", []),
        ("tensor(float)", [7]),
        ("tensor(int64)", [None]),
    ]
    metadata = session.get_modelmeta()
    assert (metadata.custom_metadata_map, metadata.producer_name, metadata.graph_name) == (
        {"alphabet": "a\nß"},
        "tests",
        "graph",
    )
    assert session.get_providers() == ort.get_available_providers() == ["CPUExecutionProvider"]


def test_results_are_new_arrays_in_the_order_asked_for(session):
    first = session.run(None, FEED)
    shape, product = session.run(names_of(session)[::-1], {"x": [[1, 1, 1], [0, 1, 2]], "k": np.array(3)})
    assert (shape.tolist(), product.tolist()) == ([2, 3], [[3, 3, 3], [0, 3, 6]])
    assert session.run([], {"x": np.float32([[4, 0, 5, 0, 6]])[:, ::2], "k": K})[0].tolist() == [[8, 10, 12]]
    assert first[0].tolist() == [[2, 4, 6]]


@pytest.mark.parametrize(
    ("names", "feed", "error"),
    [
        (None, {"x": X}, ValueError),
        (None, FEED | {"z": X}, InvalidArgument),
        (["z"], FEED, InvalidArgument),
        (None, FEED | {"x": X.astype(float)}, InvalidArgument),
        (None, FEED | {"x": X[0]}, InvalidArgument),
        (None, FEED | {"x": X[:, :2]}, InvalidArgument),
        (None, FEED | {"k": 2}, RuntimeError),
    ],
)
def test_mistakes_leave_it_usable(session, names, feed, error):
    session.run(None, FEED)
    with pytest.raises(error):
        session.run(names, feed)
    assert session.run(None, FEED)[0].tolist() == [[2, 4, 6]]


def test_opening(tmp_path):
    (tmp_path / "model.onnx").write_bytes(model())
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with pytest.warns(UserWarning, match="CUDA"):
        session = ort.InferenceSession(
            tmp_path / "model.onnx", options, [("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )
    stop = ort.RunOptions()
    stop.terminate = True
    with pytest.raises(Fail):
        session.run(None, FEED, stop)
    for source, error in (
        (str(tmp_path / "absent"), NoSuchFile),
        (b"abc", InvalidProtobuf),
        (model()[:30], InvalidProtobuf),
        (3, TypeError),
    ):
        with pytest.raises(error):
            ort.InferenceSession(source)


def test_threads_run_it_at_once(session):
    def work(k):
        return session.run(None, {"x": np.ones((k % 5 + 1, 3), "f4"), "k": np.array(k)})[0].sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == [3 * k * (k % 5 + 1) for k in range(200)]
    answers = queue.SimpleQueue()
    session.run_async(None, FEED, lambda *answer: answers.put(answer), "mine")
    results, user_data, error = answers.get(timeout=20)
    assert (results[0].tolist(), user_data, error) == ([[2, 4, 6]], "mine", "")


def test_bindings(session):
    binding, product, (first, second) = session.io_binding(), np.zeros_like(X), names_of(session)
    binding.bind_input("x", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_ortvalue_input("k", ort.OrtValue.ortvalue_from_numpy(K))
    binding.bind_output(first, "cpu", 0, np.float32, product.shape, product.ctypes.data)
    binding.bind_output(second)
    session.run_with_iobinding(binding)
    assert product.tolist() == [[2, 4, 6]] and binding.get_outputs()[1].numpy().tolist() == [1, 3]
    binding.bind_cpu_input("x", np.zeros((2, 3), "f4"))
    with pytest.raises(RuntimeError, match="expected"):
        session.run_with_iobinding(binding)


def test_results_as_a_vector(session):
    binding = session.io_binding()
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output(names_of(session)[1])
    session.run_with_iobinding(binding)
    vector = binding.get_outputs_as_ortvaluevector()
    assert (len(vector), vector.element_type_at(0), ort.OrtValue(vector[0]).numpy().tolist()) == (1, 7, [1, 3])
    assert vector.to_dlpacks(ort.OrtValue.from_dlpack)[0].numpy().tolist() == [1, 3]


def test_values_share_their_memory():
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    views = [np.asarray(value), np.from_dlpack(value)]
    views += [ort.OrtValue.from_dlpack(source).numpy() for source in (array, value, array.__dlpack__())]
    copies = [np.array(value), np.asarray(value, float)]
    value.update_inplace(ort.OrtValue.ortvalue_from_numpy(-X))
    assert all(np.array_equal(view, -X) for view in views) and all(np.array_equal(copy, X) for copy in copies)
    assert value.__dlpack_device__() == (1, 0)


def test_bytes_take_a_type_of_their_size():
    bits = np.int16([0x3C00])
    assert ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, 10).numpy().tolist() == [1.0]
    for code, reason in (1, "4 bytes"), (16, "not supported"):
        with pytest.raises(RuntimeError, match=reason):
            ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, code)


def test_an_unknown_input_without_a_value_is_ignored(session):
    assert session.run(None, FEED | {"z": None})[0].tolist() == [[2, 4, 6]]


def test_named_sizes_can_be_fixed():
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = ort.InferenceSession(model(), options)
    assert session.get_inputs()[0].shape == [2, 3]
    assert session.run(None, FEED | {"x": X.repeat(2, 0)})[1].tolist() == [2, 3]
    with pytest.raises(InvalidArgument, match="Expected: 2"):
        session.run(None, FEED | {"x": X.repeat(3, 0)})


def test_weights_from_the_caller_are_refused():
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.NotImplemented, match="gain"):
        ort.SessionOptions().add_initializer("gain", ort.OrtValue.ortvalue_from_numpy(X))


def test_only_the_cpu_has_memory():
    kinds = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
    ort.create_and_register_allocator(ort.OrtMemoryInfo("Cpu", *kinds), ort.OrtArenaCfg({"max_mem": 0}))
    assert ort.OrtDevice.make("cpu", 0).device_type() == 0 and "nnport" in ort.get_build_info()
    with pytest.raises(RuntimeError, match="cuda"):
        ort.create_and_register_allocator(ort.OrtMemoryInfo("Cuda", *kinds), None)


def test_private_attributes_that_programs_read():
    content = model()
    session = ort.InferenceSession(content)
    assert (session._model_bytes, session._model_path, session._providers) == (content, None, session.get_providers())
    assert (session._inputs_meta, session._outputs_meta) == (session.get_inputs(), session.get_outputs())


def test_the_stand_in_answers_its_imports():
    script = """
import nnport.standin; nnport.standin.install()
import onnxruntime.capi._pybind_state as state, onnxruntime as rt
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from onnxruntime import InferenceSession
print(InferenceSession.__module__, state.Fail is Fail, rt.get_device(), rt.__version__)
"""
    assert output_of("-c", script).split() == ["nnport.onnxruntime.session", "True", "CPU", "1.32.0"]
