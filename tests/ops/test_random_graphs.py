"""Whole random graphs on nnport-cpu. NNPORT_TEST_GRAPHS sets how many; seeds count from 0."""

import os

import nnapi
import numpy as np
import pytest
import shaped_graph
from nnapi import CPU, F32
from random_graph import Graph


def assert_same(actual, expected, tolerance=0.0):
    for a, e in zip(actual, expected, strict=True):
        if a.kind == F32 and tolerance:
            assert np.linalg.norm(a.real - e.real) <= tolerance * (np.linalg.norm(e.real) + e.data.size**0.5)
        else:
            np.testing.assert_array_equal(a.data, e.data)


def check(graph, nodes, monkeypatch):
    outputs = [node.operand for node in nodes]
    fused = graph.model.run(outputs, CPU, threads=1)
    assert_same(fused, [node.tensor for node in nodes], 1e-5)
    for threads in 2, 3, 8, 64:
        assert_same(graph.model.run(outputs, CPU, threads), fused)
    for isa in nnapi.usable_isas():
        assert_same(graph.model.run(outputs, CPU, isa=isa), fused, 1e-4)
    monkeypatch.setenv("NNPORT_CPU_OFF", "fusion")
    assert_same(graph.model.run(outputs, CPU), fused, 1e-5)


COUNT = int(os.environ.get("NNPORT_TEST_GRAPHS", "60"))


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_graph_equals_its_operations_one_by_one(seed, monkeypatch):
    graph = Graph(seed)
    if len(graph.nodes) == 1:
        graph.nodes.append(graph.add("RELU", graph.nodes[0], keep=False))
    check(graph, [node for node in graph.nodes[1:-1] if graph.chance(0.1)] + graph.nodes[-1:], monkeypatch)


@pytest.mark.parametrize("seed", range(COUNT // 20))
@pytest.mark.parametrize("make", shaped_graph.SIGNS)
def test_a_graph_shaped_for_an_optimisation_gets_it_and_keeps_its_result(make, seed, monkeypatch):
    graph = Graph(seed, shaped=True)
    y, kernels = make(graph), []
    graph.model.run([y.operand], CPU, isa="portable", kernels=kernels)
    assert any(shaped_graph.SIGNS[make] in kernel for kernel in kernels), kernels
    check(graph, [y], monkeypatch)
