"""A new row of the operation table needs a test."""

import importlib
from pathlib import Path

import checks
import nnapi


def test_every_operation_has_a_test():
    for path in Path(__file__).parent.glob("test_*.py"):
        importlib.import_module(path.stem)
    assert len(nnapi.operation_codes()) >= 106
    assert sorted(set(nnapi.operation_codes()) ^ checks.covered) == []
