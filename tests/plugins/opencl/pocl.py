"""Runs programs with the OpenCL plug-in on PoCL. Each has its own process: the plug-in is never unloaded, and PoCL
reads its settings once."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from command import PROGRAM, ROOT

DEVICE = "nnport-opencl"
PLUGIN = PROGRAM.parents[1] / "lib" / "nnport" / "opencl.so"
SMALL_GROUPS = str(PROGRAM.parents[1] / "tests" / "small_groups.so")
SCENES = sys.executable, Path(__file__).with_name("scenes.py")
KERNELS = {"wide_tiles", *re.findall(r"X\((\w+),", (ROOT / "plugins" / "opencl" / "programs.h").read_text())}

needs_pocl = pytest.mark.skipif(
    not (PLUGIN.exists() and Path("/etc/OpenCL/vendors/pocl.icd").exists()), reason="needs PoCL and the OpenCL plug-in"
)

# The number of threads is the number of compute units, on which the choice of tiles depends.
SETTINGS = {
    "OCL_ICD_VENDORS": "pocl.icd",
    "POCL_MAX_PTHREAD_COUNT": "1",
    "NNPORT_DRIVERS": str(PLUGIN),
    "NNPORT_OPENCL_DEVICE": "",
    "PYTHONPATH": str(ROOT / "tests" / "ops"),
}


def run(*command, status=0, **variables):
    environment = os.environ | SETTINGS | variables
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, timeout=1800)
    assert done.returncode == status, done.stderr[-4000:] + done.stdout[-4000:]
    return done


def report(*arguments, **variables):
    """What a command of nnport's says about the device, as JSON."""
    if arguments[0] == "conform":  # a trial may wait for PoCL's compiler, which on a busy machine is no hang
        arguments += "--timeout", 900
    return json.loads(run(PROGRAM, *arguments, "--device", DEVICE, "--json", **variables).stdout)
