"""Corners of the format that a model of one operator, drawn at random, does not reach; and the reasons for failures."""

import numpy as np
import pytest

from nnport import NnportError
from nnport.runner import Runner
from tests.tflite.cases import NONE, VALID, f32, i32
from tests.tflite.writer import Blocks, File, Graph, Tensor, const, flex_map, packed, tensor

ROWS = f32([[1], [2], [3], [4]])
i64 = np.int64


def run(name, inputs, output, options=None, *, folded=False, device=None):
    file, inputs = File(), [const(x) if folded else tensor(x) for x in inputs]
    file.main.inputs = [x for x in inputs if not x.constant]
    output = tensor(output, open_dims=tuple(range(tensor(output).array.ndim)))
    file.main.outputs = [file.main.add(name, inputs, output, options)]
    with Runner(file.write(), device=device) as model:
        return model(*[x.array for x in file.main.inputs])[0]


@pytest.fixture(params=[{}, {"device": "nnapi-reference"}, {"folded": True}], ids=["default", "reference", "folded"])
def way(request):
    return request.param


@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV", "FLOOR_MOD", "STABLEHLO_DIVIDE"])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_an_integer_division_by_zero_is_named(name, dtype, way):
    with pytest.raises(NnportError, match=rf"operator 0 \({name}\): integer division by zero"):
        run(name, [dtype([7, 8]), dtype([1, 0])], dtype([0]), **way)


@pytest.mark.parametrize(
    ("name", "inputs", "output", "reason"),
    [
        ("GATHER", [ROWS, i64([2**32 + 1])], ROWS, "4294967297"),
        ("EMBEDDING_LOOKUP", [i64([2**32 + 1]), ROWS], ROWS, "4294967297"),
        ("GATHER_ND", [ROWS, i64([[1 - 2**32]])], ROWS, "-4294967295"),
        ("SCATTER_ND", [i32([[-1]]), f32([1]), [4]], f32([0]), "an index must not be negative"),
        ("SPARSE_TO_DENSE", [i32([-1]), [4], 1.0, 0.0], f32([0]), "an index must not be negative"),
        ("SEGMENT_SUM", [ROWS, i32([-1, 0, 0, 1])], ROWS, "an index must not be negative"),
        ("FILL", [i64([2**32 + 1]), True], np.bool_([0]), "must fit in 32 bits"),
        ("ONE_HOT", [i32([0]), i64(2**32 + 1), 1.0, 0.0], ROWS, "must fit in 32 bits"),
        ("TILE", [ROWS, i64([2**32 + 1, 1])], ROWS, "must fit in 32 bits"),
        ("BROADCAST_TO", [ROWS, i32([8, 1])], ROWS, "cannot broadcast"),
        ("POW", [i32([2]), i32([-1])], i32([0]), "exponent must not be negative"),
    ],
)
def test_a_bad_index_or_size_is_named(name, inputs, output, reason, way):
    with pytest.raises(NnportError, match=reason):
        run(name, inputs, output, **way)


LOWEST, BIG, NAN, INF = -(2**31), 2**60, np.nan, np.inf
DILATED = [VALID, 1, 1, NONE, 2, 1]


@pytest.mark.parametrize(
    ("name", "inputs", "expected", "options"),
    [
        ("DIV", [i32([LOWEST, LOWEST, 5, -7]), i32([2, LOWEST, LOWEST, 2])], i32([LOWEST // 2, 1, 0, -3]), None),
        ("RANGE", [i64(BIG), i64(BIG + 3), i64(1)], i64([BIG, BIG + 1, BIG + 2]), None),
        ("RANGE", [i64(BIG), i64(BIG - 3), i64(-2)], i64([BIG, BIG - 2]), None),
        ("ADD", [np.int16([32767]), np.int16([1])], np.int16([-32768]), None),
        ("RIGHT_SHIFT", [np.uint8([254]), np.uint8([9])], np.uint8([1]), None),
        ("MAXIMUM", [f32([1, NAN]), f32([NAN, 1])], f32([NAN, NAN]), None),
        ("MINIMUM", [f32([1, NAN]), f32([NAN, 1])], f32([NAN, NAN]), None),
        ("SIGN", [f32([NAN, -INF, 0, 3])], f32([NAN, -1, 0, 1]), None),
        ("ARG_MAX", [f32([[1, NAN, 2], [NAN, 1, 2]]), 1], i32([2, 0]), None),
        ("BUCKETIZE", [f32([NAN, -INF, 1])], i32([2, 0, 2]), [f32([0, 1])]),
        ("REDUCE_PROD", [f32([[0, NAN], [INF, 0], [0, 2]]), [1]], f32([NAN, NAN, 0]), None),
        ("REDUCE_PROD", [f32([[1e38] * 9 + [0]]), [1]], f32([0]), None),
        ("STRIDED_SLICE", [i32([0, 1, 2, 3]), [-3], [3], [1]], i32([1, 2, 3]), {5: True}),
        ("STRIDED_SLICE", [i32([0, 1, 2, 3]), [2], [2], [1]], i32([0, 1]), {0: 1, 5: True}),
        ("STRIDED_SLICE", [i32([0, 1, 2, 3]), [1], [-2], [-1]], i32([1, 0]), {5: True}),
        ("STRIDED_SLICE", [i32([0, 1, 2, 3]), i64([1]), i64([2**32]), i64([1])], i32([1, 2, 3]), None),
        ("QUANTIZE", [Tensor(i32([2**30 + 8]), 0.25, 2**30)], Tensor(np.int8([5]), 0.5, 1), None),
        (
            "CONV_2D",
            [f32([[[[1, 1], [INF, INF], [2, 3]]]]), np.ones((2, 1, 2, 1), np.float32)],
            f32([[[[3, 4]]]]),
            DILATED,
        ),
    ],
)
def test_edge_values(name, inputs, expected, options, way):
    np.testing.assert_array_equal(run(name, inputs, expected, options, **way), tensor(expected).array, strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
@pytest.mark.parametrize("taps", [2, 6, 14])
def test_a_mean_halfway_between_stored_numbers_is_rounded_away_from_zero(dtype, taps, way):
    below = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = Tensor(dtype(below[:, None] + np.arange(taps) % 2)[None, ..., None], 0.3)
    y = run("AVERAGE_POOL_2D", [x], x, [VALID, 1, 1, taps, 1, NONE], **way)
    np.testing.assert_array_equal(y.ravel(), below + (below >= 0))


# ---- Weights and biases. ----


@pytest.mark.parametrize(
    ("x", "weights", "bias"),
    [
        (np.int16, const(np.int16([[2], [1]]), scale=[0.5, 1]), const(i64([40, 20]), scale=[0.25, 0.5])),
        (np.int8, const(np.int8([[2], [1]]), scale=[0.5, 1]), const(i64([40, 20]), scale=[0.25, 0.5])),
        (np.int8, const(np.int8([[3], [1]]), scale=[0.5, 1], zero_point=[1, 0]), const(i32([40, 20]))),
        (np.int8, const(np.int8([[2], [2]]), scale=0.5), const(f32([10, 10]))),
        (
            np.int8,
            const(np.int8([[2], [1]]), blocks=Blocks(const(f32([[0.5], [1]])), size=1)),
            const(i32([5, 5]), scale=2),
        ),
    ],
)
def test_a_bias_is_kept(x, weights, bias):
    y = run("FULLY_CONNECTED", [Tensor(x([[6]]), 0.5), weights, bias], Tensor(x([[0]]), 1.0), [NONE])
    assert y.tolist() == [[13, 13]]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"spec": "int3", "act_dilation": 0.0}, 'the quant_spec "int3" is not supported'),
        ({"act_dilation": 0.0}, 'the quant_spec "" is not supported'),
        ({"spec": "int2_fp32_int4_e8m0_drq"}, "act_dilation of at least 0"),
        ({"spec": "int2_fp32_int4_e8m0_drq", "act_dilation": 0.0, "more": 1}, "nothing else beside the spec"),
        ({"spec": 1}, "expected a string"),
    ],
)
def test_an_unknown_quant_spec_is_refused(spec, reason):
    weights = packed(const(np.ones((1, 32), np.int8), scale=1.0), 2)
    with pytest.raises(NnportError, match=reason):
        run("FULLY_CONNECTED", [np.ones((1, 32), np.float32), weights], ROWS, {5: flex_map(**spec)})


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        (Blocks(const(f32([[1]])), shape=(1,)), "a block_shape of rank 2, found 1"),
        (Blocks(const(f32([[1]])), shape=(1, 0)), "a block size of at least 1, found 0"),
        (Blocks(const(f32([[1, 2, 3]])), shape=(2, 2)), "for 2 blocks along dimension 1, found 3"),
        (Blocks(const(f32([[1]]))), "a block_size of at least 1, found 0"),
    ],
)
def test_blocks_that_do_not_fit_are_refused(blocks, reason):
    with pytest.raises(NnportError, match=reason):
        run("DEQUANTIZE", [const(np.ones((2, 4), np.int8), blocks=blocks)], ROWS)


def test_only_a_constant_may_have_blocks():
    with pytest.raises(NnportError, match="quantisation details, which only a constant may have"):
        run("DEQUANTIZE", [Tensor(np.ones((2, 4), np.int8), blocks=Blocks(const(f32([[1]])), size=4))], ROWS)


# ---- Detection. ----


def detect(scores, classes_each):
    """The scores and count for boxes that lie apart, of one class."""
    file, count, scales = File(), len(scores), dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 1.0)
    limits = {"max_detections": count, "max_classes_per_detection": classes_each, "num_classes": 1}
    options = flex_map(nms_score_threshold=0.0, nms_iou_threshold=0.5, **limits, **scales)
    file.main.inputs = [tensor(np.zeros((1, count, 4), np.float32)), tensor(f32(scores)[None, :, None])]
    anchors, places = [[9.0 * i, 0, 1, 1] for i in range(count)], count * classes_each
    outputs = [np.zeros(shape, np.float32) for shape in ((1, places, 4), (1, places), (1, places), 1)]
    file.main.outputs = file.main.add("TFLite_Detection_PostProcess", [*file.main.inputs, anchors], outputs, options)
    with Runner(file.write()) as model:
        return [y.ravel().tolist() for y in model(*[x.array for x in file.main.inputs])[2:]]


def test_a_score_of_zero_passes_a_threshold_of_zero():
    assert detect([0, -1], 1) == [[0, 0], [1]]


def test_each_box_has_room_for_more_classes_than_there_are():
    assert detect([0.25, 0.5], 2) == [[0.5, 0, 0.25, 0], [2]]


# ---- State. ----


def counter(graph, x, state):
    """An RNN that adds x to its state."""
    return graph.add("RNN", [x, [[1.0]], [[1.0]], [0.0], state], f32([[0]]), [NONE])


def test_later_operators_see_the_update_of_a_variable_tensor_that_is_an_input():
    file = File()
    x, state = file.main.input(f32([[0]])), file.main.input(f32([[0]]), variable=True)
    file.main.outputs = [counter(file.main, x, state), counter(file.main, x, state), state]
    with Runner(file.write()) as model:
        for _ in range(2):
            assert [y.item() for y in model(f32([[1]]), f32([[10]]))] == [11, 12, 12]


def test_a_variable_tensor_keeps_what_an_operator_writes_to_it():
    file, state = File(), const(f32([5]), variable=True)
    file.main.operators.append(("ADD", [state, file.main.input(f32([0]))], [state], None, ()))
    file.main.outputs = [state]
    with Runner(file.write()) as model:
        assert [model(f32([1]))[0].item() for _ in range(3)] == [6, 7, 8]


@pytest.mark.parametrize("other_variable_first", [False, True])
def test_a_subgraph_is_called_once_however_many_operators_ask(other_variable_first):
    file = File()
    main, start = file.main, Graph(file)

    def handle(graph, name="v"):
        return graph.add("VAR_HANDLE", [], tensor(i32(0), type="RESOURCE"), ["", name])

    start.add("ASSIGN_VARIABLE", [handle(start), [10]], [])
    if other_variable_first:
        main.add("ASSIGN_VARIABLE", [handle(main, "other"), [0]], [])
    for _ in range(2):
        main.add("CALL_ONCE", [], [], [start.index])
        main.outputs = [main.add("ADD", [main.add("READ_VARIABLE", [handle(main)], i32([0])), [1]], i32([0]))]
        main.add("ASSIGN_VARIABLE", [handle(main), *main.outputs], [])
    with Runner(file.write()) as model:
        assert [model()[0].item() for _ in range(2)] == [12, 14]
        model.reset()
        assert model()[0].item() == 12


@pytest.mark.parametrize(("name", "others"), [("FILL", lambda n: [n, 1]), ("RANGE", lambda n: [0, n, 1])])
def test_a_size_that_an_old_file_fixes_is_not_believed(name, others):
    file = File()
    made = file.main.add(name, others(file.main.input(i32([0]))), i32([0]))
    file.main.outputs = [file.main.add("SHAPE", [made], i32([0]))]
    with Runner(file.write()) as model:
        assert model(i32([3]))[0].tolist() == [3]
