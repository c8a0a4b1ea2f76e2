"""Seeded graphs give what NumPy does, and the same on both built-in devices. tests/full has ONNX Runtime's word."""

import pytest
from onnx_cases import CASES, assert_close, drawn

from nnport.runner import Runner


@pytest.mark.parametrize("name", CASES)
def test_seeded_graphs(name):
    for seed in range(10):
        graph, expected = drawn(name, seed)
        ours, plain = (
            Runner(graph.write(), device=device)(*graph.feed.values()) for device in (None, "nnapi-reference")
        )
        for found, wanted in zip(ours, plain, strict=True):
            assert_close(name, found, wanted)
        if expected is not None:
            assert_close(name, ours[0], expected)
