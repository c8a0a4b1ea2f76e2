"""Files as a whole: where their weights lie, their limits, what they become, and damage."""

import os
import re
from collections import Counter

import numpy as np
import pytest
from command import in_own_folder  # noqa: F401
from onnx_cases import CASES, Dice, drawn, gelu, layer_norm, through_bytes
from onnx_damage import sweep
from onnx_writer import Graph, field, message

import nnport
from nnport import NnportError
from nnport.runner import Runner

F = np.float32
dice = Dice(0)


def kernels_of(graph, **options):
    runner = Runner(graph.write(), **options)
    for index, value in enumerate(graph.feed.values()):
        runner.set_input(index, value)
    steps = runner.profile()
    assert {step.device for step in steps} == {"nnport-cpu"}
    return steps


def refusal(model):
    with pytest.raises(NnportError) as caught:
        Runner(model)
    return str(caught.value)


def product_with(weights, **options):
    g = Graph()
    return g.output(
        g.add("MatMul", g.input(np.eye(len(weights), dtype=weights.dtype)), g.constant(weights, **options)),
        dtype=weights.dtype,
    )


@pytest.mark.parametrize("dtype", ["f4", "f2", "i8"])
@pytest.mark.parametrize("form", ["raw", "typed"])
def test_large_weights_at_every_alignment(dtype, form):
    weights = dice.integers(dtype, -99, 99, 3, 12000)
    graph = product_with(weights, form=form)
    content = graph.write()
    for shift in range(4):
        shifted = content[:2] + field(6, "x" * shift) + content[2:]
        np.testing.assert_array_equal(Runner(shifted)(*graph.feed.values())[0], weights)


def test_load_takes_new_sizes_and_names():
    g, weights = Graph(), dice.floats(200, 100)
    g.output(g.add("MatMul", g.input(dice.floats(1, 1, 200), ["batch", -1, 200], "rows"), weights))
    with open("model.bin", "wb") as file:
        file.write(g.write())
    model = nnport.load("model.bin")
    for shape in (1, 2), (3, 5), (1, 2), (2, 0):
        x = dice.floats(*shape, 200)
        np.testing.assert_allclose(model(rows=x), x @ weights, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_outputs_need_no_declared_type(name, monkeypatch):
    graph, _ = drawn(name, 0)
    expected = Runner(graph.write())(*graph.feed.values())
    declare, bare = Graph.output, Graph()
    monkeypatch.setattr(
        Graph, "output", lambda g, *names, dtype="f4": declare(g, *names, dtype=None if g is bare else dtype)
    )
    CASES[name](bare, Dice(0))
    assert [y.dtype for y in Runner(bare.write())(*bare.feed.values())] == [y.dtype for y in expected]


def test_a_type_that_cannot_be_inferred_is_asked_for():
    g, branch = Graph(), Graph()
    x = g.input(F([1, 2]))
    branch.output(branch.add("ArgMax", x), dtype=None)
    y = g.add("If", True, then_branch=branch, else_branch=branch)
    assert "must have its type declared" in refusal(g.output(y, dtype=None).write())


# ---- External data. ----


def write_external(location, weights, **where):
    graph = product_with(weights, external={"location": location, **where})
    os.makedirs("model", exist_ok=True)
    with open("model/model.onnx", "wb") as file:
        file.write(graph.write())
    return graph


@pytest.mark.parametrize("columns", [5, 9000])
def test_external_data_is_read_and_may_then_change(columns):
    weights = dice.floats(3, columns)
    graph = write_external("parts/data", weights, offset=6, length=weights.nbytes)
    os.mkdir("model/parts")
    with open("model/parts/data", "wb") as file:
        file.write(bytes(6) + weights.tobytes())
    runner = Runner("model/model.onnx")
    os.truncate("model/parts/data", 0)
    np.testing.assert_array_equal(runner(*graph.feed.values())[0], weights)
    with pytest.raises(NnportError, match="has changed"):
        runner(np.eye(2, 3, dtype=F))


def test_external_data_is_only_read_from_the_folder():
    weights = dice.floats(3, 5)
    weights.tofile("outside")
    for location in "../outside", os.path.abspath("outside"), "a/../../outside":
        write_external(location, weights)
        assert "lies outside its folder" in refusal("model/model.onnx")
    os.symlink("../outside", "model/link")
    graph = write_external("link", weights)
    assert "is a link to outside its folder" in refusal("model/model.onnx")
    assert "must be opened by its path" in refusal(graph.write())
    os.mkfifo("model/pipe")
    weights[:2].tofile("model/short")
    for location, reason in ("absent", "No such file"), ("pipe", "expected a file"), ("short", "is cut short"):
        write_external(location, weights)
        assert reason in refusal("model/model.onnx")


def test_a_download_cache_may_link_both_files():
    weights = dice.floats(3, 5)
    graph = write_external("data", weights)
    weights.tofile("model/blob")
    os.mkdir("snapshot")
    os.symlink("../model/blob", "snapshot/data")
    os.symlink("../model/model.onnx", "snapshot/model.onnx")
    np.testing.assert_array_equal(Runner("snapshot/model.onnx")(*graph.feed.values())[0], weights)


# ---- Refusals. ----


def test_all_that_is_lacking_is_named_at_once():
    g, branch = Graph(), Graph()
    x = g.input(F([1]))
    branch.output(branch.add("other.Secret", x))
    y = g.add("If", True, then_branch=branch, else_branch=branch)
    g.output(g.add("Det", g.add("Det", g.add("Relu", y, slope=2.0))))
    assert refusal(g.write()).endswith('not supported: Det, Relu with "slope", other.Secret')


@pytest.mark.parametrize("name", ["", "\0Relu"])
def test_a_node_without_an_operator_is_refused(name):
    g = Graph()
    g.output(g.add(name, g.input(F([1]))))
    assert "a node names no operator" in refusal(g.write())


def test_newer_versions_are_refused():
    g = Graph(opset=30)
    g.output(g.add("Relu", g.input(F([1]))))
    assert "expected an opset of at most 29, found 30" in refusal(g.write())
    assert "expected an IR version of at most 14" in refusal(b"\x08\x0f" + g.write()[2:])


def test_limits():
    g = Graph()
    y = g.input(F([1]))
    inner = Graph()
    inner.output(inner.add("Neg", y))
    for _ in range(31):
        outer = Graph()
        inner = outer.output(outer.add("If", True, then_branch=inner, else_branch=Graph().output(y)))
    g.nodes, g.initialisers, g.outputs = inner.nodes, inner.initialisers, inner.outputs
    assert "nest more than 30 deep" in refusal(g.write())

    g = Graph()
    for level in range(28):
        body, callee = Graph(), f"own.F{level - 1}" if level else "Neg"
        g.define(f"F{level}", body, ["a"], [body.add(callee, body.add(callee, "a"))])
    g.output(g.add("own.F27", g.input(F([1]))))
    assert "too large" in refusal(g.write())

    g = Graph()
    g.nodes = [message({1: "b", 2: "a", 4: "Neg"}), message({1: "a", 2: "b", 4: "Neg"})]
    assert "needs its own result" in refusal(g.output("a").write())


def test_a_graph_may_be_deeper_than_the_stack():
    g = Graph()
    y = g.input(F([1]))
    for _ in range(50000):
        y = g.add("Identity", y)
    assert Runner(g.output(g.add("Neg", y)).write())(F([2])) == [-2]


def test_bad_data_fails_the_run():
    g = Graph()
    g.output(g.add("Gather", F([1, 2, 3]), g.input(np.int64([0]))))
    runner = Runner(g.write())
    assert runner(np.int64([-3])) == [1]
    for index in 3, -4:
        with pytest.raises(NnportError, match="ind"):
            runner(np.int64([index]))


def test_a_scatter_does_not_spill_into_the_next_row():
    g = Graph()
    g.output(g.add("ScatterElements", np.zeros((2, 3), F), g.input(np.int64([[0]])), F([[1]]), axis=1))
    runner = Runner(g.write())
    assert runner(np.int64([[-1]]))[0].tolist() == [[0, 0, 1], [0, 0, 0]]
    for index in 3, -4:
        with pytest.raises(NnportError, match="out of range"):
            runner(np.int64([[index]]))


def test_damage_gives_an_answer_or_a_refusal():
    outcomes = Counter()
    for name in CASES:
        outcomes += sweep(name, drawn(name, 1)[0].write(), 4)
    assert outcomes["an answer"] > 5 and outcomes["a refusal"] > 50


# ---- What graphs become. ----


def test_a_transformer_is_rewritten():
    g, x, (gain, bias) = Graph(), dice.floats(1, 6, 32), dice.floats(2, 32)
    given = g.input(x)
    centred = g.add("Sub", given, g.add("ReduceMean", given, np.int64([-1])))
    deviation = g.add("Sqrt", g.add("Add", g.add("ReduceMean", g.add("Pow", centred, F(2)), np.int64([-1])), F(1e-5)))
    y = g.add("Add", g.add("Mul", g.add("Div", centred, deviation), gain), bias)
    w = dice.floats(32, 32)
    y = g.add("Add", bias, g.add("MatMul", y, w))
    y = g.add("Mul", g.add("Mul", y, g.add("Add", g.add("Erf", g.add("Div", y, F(2**0.5))), F(1))), F(0.5))
    assert [step.kernel for step in kernels_of(g.output(y))] == ["layer norm", "gemm"]
    np.testing.assert_allclose(Runner(g.write())(x)[0], gelu((layer_norm(x, 1e-5) * gain + bias) @ w + bias), atol=1e-4)
    for name, wanted in ("encoder_layer", {"layer norm", "attention"}), ("fused_operators", {"rms norm"}):
        assert wanted <= {part for step in kernels_of(drawn(name, 0)[0]) for part in re.split(" [+>&|] ", step.kernel)}


def test_channels_first_is_turned_only_at_the_ends():
    g = Graph()
    y = g.input(dice.floats(1, 8, 12, 12))
    for _ in range(3):
        z = g.add("Conv", y, dice.floats(8, 8, 1, 1))
        z = g.add("Relu", g.add("BatchNormalization", z, *np.abs(dice.floats(4, 8))))
        y = g.add(
            "Resize", g.add("MaxPool", g.add("Add", z, y), kernel_shape=[2, 2], strides=[2, 2]), None, F([1, 1, 2, 2])
        )
    kernels = " ".join(step.kernel for step in kernels_of(g.output(y)))
    assert kernels.count("transpose") <= 3 and "mul" not in kernels


@pytest.mark.parametrize("zero", [np.uint8(128), np.int8(0)])
def test_quantised_layers_multiply_bytes(zero):
    g = Graph()
    y = through_bytes(g, g.input(dice.floats(1, 4, 8, 8)), 0.03, zero)
    for shape, groups in ((8, 4, 3, 3), 1), ((8, 1, 3, 3), 8), ((8, 8, 1, 1), 1):
        weights = through_bytes(g, dice.floats(*shape), F([0.03] * 8), np.zeros(8, "i1"), axis=0)
        y = through_bytes(g, g.add("Relu", g.add("Conv", y, weights, dice.floats(8), group=groups)), 0.1, zero)
    weights = g.add("DequantizeLinear", dice.integers("i1", -99, 99, 128, 5), F(0.01))
    y = g.add("MatMul", through_bytes(g, g.add("Flatten", y), 0.1, zero), weights)
    products = [step for step in kernels_of(g.output(through_bytes(g, y, 0.2, zero))) if step.multiplies]
    assert products and all(step.quantised for step in products)


def test_dynamic_products_multiply_bytes():
    g = Graph()
    stored, step, origin = g.add("DynamicQuantizeLinear", g.input(dice.floats(4, 160)), outputs=3)
    y = g.add("Cast", g.add("MatMulInteger", stored, dice.integers("i1", -99, 99, 160, 128), origin), to=1)
    y = g.add("Mul", y, g.add("Mul", step, F(0.1)))
    packed = dice.integers("u1", 0, 255, 128, 4, 16), dice.floats(128, 4)
    g.output(g.add("com.microsoft.MatMulNBits", y, *packed, K=128, N=128, block_size=32, accuracy_level=4))
    products = [step.kernel for step in kernels_of(g) if step.multiplies]
    assert len(products) == 2 and all(kernel.startswith("dynamic") for kernel in products)


def test_noise_differs_from_run_to_run_and_follows_the_seed():
    g = Graph()
    x = g.input(np.zeros(20001, F))
    g.output(
        g.add("RandomNormalLike", x, mean=3.0, scale=2.0), g.add("RandomUniformLike", x, low=1.0, high=5.0, seed=7.0)
    )
    first, same, other = (Runner(g.write(), seed=seed) for seed in (1, 1, 2))
    normal, uniform = first(g.feed[x])
    np.testing.assert_allclose(
        [normal.mean(), normal.std(), uniform.mean(), uniform.std()], [3, 2, 3, 4 / 12**0.5], atol=0.06
    )
    assert np.array_equal(same(g.feed[x])[0], normal) and not np.array_equal(first(g.feed[x])[0], normal)
    assert [np.array_equal(*pair) for pair in zip(other(g.feed[x]), (normal, uniform), strict=True)] == [False, True]
