"""Only nnport's own devices get rewritten graphs."""

import os
import subprocess
from pathlib import Path

import pytest
from tiny_transformer import Model

BUILD = Path(__file__).parents[2] / os.environ.get("NNPORT_BUILD", "build")


@pytest.mark.parametrize("plug_in", [False, True])
def test_a_plug_in_is_offered_plain_operations(plug_in, tmp_path):
    (tmp_path / "model.tflite").write_bytes(Model().write())
    environment = os.environ | {"NNPORT_DRIVERS": str(BUILD / "lib/nnport/example.so") if plug_in else ""}
    command = [BUILD / "bin/nnport", "inspect", "--json", tmp_path / "model.tflite"]
    listing = subprocess.check_output(command, env=environment, text=True, timeout=60)
    assert [f'"{name}"' in listing for name in ("ATTENTION", "ROPE", "RMS_NORM")] == [not plug_in] * 3
    assert ('"SOFTMAX"' in listing) == plug_in
