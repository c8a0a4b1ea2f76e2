"""ONNX's own node tests, and seeded graphs against ONNX Runtime."""

from collections import Counter

import node_tests
import pytest
from onnx_cases import CASES, assert_close, drawn

import bench  # noqa: F401 (switches the peers' usage reports off)
from nnport import onnxruntime as stand_in


@pytest.fixture(scope="module")
def peer():
    import onnxruntime

    return onnxruntime


def test_no_node_test_is_wrong_and_few_are_refused(peer):
    cases = [case for case in node_tests.load() if not node_tests.is_random(case)]
    right = Counter()
    for case in cases:
        ours, theirs = (node_tests.outcome(engine, case) for engine in (stand_in, peer))
        for outcome, why in ours, node_tests.outcome(stand_in, case, constant_parameters=True):
            assert outcome != "wrong", (case.name, why)
        for engine, (outcome, _) in ("nnport", ours), ("ONNX Runtime", theirs):
            right[engine] += outcome == "right"
            right[engine, "common"] += outcome == "right" and node_tests.is_common(case)
    print(len(cases), sum(map(node_tests.is_common, cases)), dict(right))
    assert right["nnport", "common"] >= 0.95 * right["ONNX Runtime", "common"] > 600


@pytest.mark.parametrize("name", CASES)
def test_seeded_graphs(name, peer):
    options = peer.SessionOptions()
    options.graph_optimization_level = peer.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    for seed in range(60):
        graph, _ = drawn(name, seed)
        ours, theirs = (
            engine.InferenceSession(graph.write(), options).run(None, graph.feed) for engine in (stand_in, peer)
        )
        for found, expected in zip(ours, theirs, strict=True):
            assert found.dtype == expected.dtype
            assert_close(name, found, expected)
