"""The OpenCL driver in full: every case and vector, the benchmark's networks, Oclgrind, and Mesa's Rusticl."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from command import PROGRAM, ROOT
from kit import VECTORS
from pocl import DEVICE, KERNELS, SCENES, SMALL_GROUPS, needs_pocl, report, run

from bench import compare, files

pytestmark = needs_pocl
needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")

needs_rusticl = pytest.mark.skipif(not Path("/etc/OpenCL/vendors/rusticl.icd").exists(), reason="needs Rusticl")
RUSTICL = {"OCL_ICD_VENDORS": "rusticl.icd", "RUSTICL_ENABLE": "llvmpipe", "NNPORT_OPENCL_DEVICE": "llvmpipe"}


def test_conforms():
    result = report("conform")
    assert result["failed"] == 0 and result["accepted"] > 3000


@pytest.mark.skipif(not VECTORS.exists(), reason=f"no conformance vectors in {VECTORS}")
def test_conforms_on_the_vectors():
    result = report("conform", "--vectors", VECTORS, "--rounds", 0, "--trials", 2)
    assert result["failed"] == 0 and result["accepted"] > 6000


def test_random_graphs():
    run(sys.executable, ROOT / "tests/plugins/opencl/graphs.py", 150)


@needs_rusticl
def test_conforms_on_rusticl():
    result = report("conform", "--trials", 2, **RUSTICL)
    assert result["failed"] == 0 and result["accepted"] > 3000
    run(sys.executable, ROOT / "tests/plugins/opencl/graphs.py", 30, **RUSTICL)


@pytest.mark.parametrize("items", ["4", "16"])
def test_conforms_with_small_work_groups(items):
    assert f"/{items} on" in str(report("devices", POCL_MAX_WORK_GROUP_SIZE=items))
    assert report("conform", "--rounds", 2, "--trials", 1, POCL_MAX_WORK_GROUP_SIZE=items)["failed"] == 0


def test_conforms_where_only_the_kernels_need_small_work_groups():
    assert report("conform", "--sample", 300, "--trials", 1, LD_PRELOAD=SMALL_GROUPS, GROUP_LIMIT="16")["failed"] == 0


@pytest.mark.parametrize("name", files.CORE + files.WIDE[:2])
def test_a_network_runs_wholly_on_it_and_is_right(name, tmp_path):
    """Naming the device leaves the runtime no other."""
    (path,) = files.select([name], files.default_folder())
    expected = compare.expect(path, path.parent)
    np.save(tmp_path / "input.npy", *expected.inputs)
    run(PROGRAM, "run", path, "--device", DEVICE, "-i", tmp_path / "input.npy", "-o", tmp_path)
    assert expected.error([np.load(tmp_path / "output_0.npy")]) <= expected.limit
    assert "and declines 0" in run(PROGRAM, "verify", path, "--device", DEVICE).stdout


def findings(log, *command, options=()):
    """Oclgrind's exit status says nothing of what it found."""
    done = run("oclgrind", "--data-races", "--uniform-writes", "--check-api", "--log", log, *options, *command)
    return done.stdout, log.read_text()


@needs_oclgrind
def test_oclgrind_finds_nothing_in_any_kernel(tmp_path):
    assert "Oclgrind" in findings(tmp_path / "log", PROGRAM, "devices", "--device", DEVICE)[0]
    kernels, log = findings(tmp_path / "log", *SCENES)
    assert log == ""
    assert set(kernels.split()) == KERNELS


@needs_oclgrind
def test_oclgrind_finds_a_missing_barrier(tmp_path):
    command = "sh", "-c", '"$@" || true', "sh", *SCENES, "hybrid/F32"
    _, log = findings(tmp_path / "log", *command, options=["--build-options", "-Dbarrier=mem_fence"])
    assert "data race" in log
