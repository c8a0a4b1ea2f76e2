"""The OpenCL driver on PoCL: a sample, quick from a cold cache. tests/full/test_opencl_sweeps.py has the rest.

The sanitizer builds compile the plug-in, but their tests do not load it.
"""

import json
import sys
from pathlib import Path

import pytest
from command import DIGITS, PROGRAM, ROOT
from kit import VECTORS
from pocl import DEVICE, KERNELS, SCENES, SMALL_GROUPS, needs_pocl, report, run

pytestmark = needs_pocl


def test_scenes_agree_with_the_reference_and_reach_every_kernel():
    assert set(run(*SCENES).stdout.split()) == KERNELS


def test_random_graphs():
    run(sys.executable, Path(__file__).with_name("graphs.py"), 12)


def test_conforms_on_a_sample():
    result = report("conform", "--sample", 260)
    assert result["failed"] == 0 and result["accepted"] > 100
    for feature in "asynchronous", "burst", "fenced", "concurrent", "timed", "device memory", "cached":
        assert result["features"][feature]["passed"] and not result["features"][feature]["skipped"], feature


@pytest.mark.skipif(not VECTORS.exists(), reason=f"no conformance vectors in {VECTORS}")
def test_conforms_on_a_sample_of_the_vectors():
    result = report("conform", "--vectors", VECTORS, "--rounds", 0, "--sample", 300, "--trials", 2)
    assert result["failed"] == 0 and result["accepted"] > 200


def test_a_later_process_builds_from_the_cached_binary(tmp_path):
    first, second = (run(*SCENES, "depth_multiplier/F32", tmp_path, NNPORT_LOG="info").stderr for _ in range(2))
    assert (first.count("from source"), first.count("from a binary")) == (2, 0)
    assert (second.count("from source"), second.count("from a binary")) == (0, 2)


def test_a_failed_build_carries_its_log():
    spoiled = {"POCL_EXTRA_BUILD_FLAGS": "-Dquads_in=7", "NNPORT_NO_FALLBACK": "1"}
    reason = run(PROGRAM, "run", DIGITS, "--random", "--device", DEVICE, status=1, **spoiled).stderr
    assert "CL_BUILD_PROGRAM_FAILURE" in reason and "tensor.cl:" in reason and "expected" in reason


def test_is_absent_without_a_platform(tmp_path):
    assert DEVICE not in run(PROGRAM, "devices", OCL_ICD_VENDORS=str(tmp_path)).stdout
    refusal = run(PROGRAM, "devices", "--device", DEVICE, status=1, OCL_ICD_VENDORS=str(tmp_path), NNPORT_DRIVERS="")
    assert "no device of OpenCL 1.2" in refusal.stderr


def test_on_a_cpu_it_says_so_and_wins_nothing():
    assert "which is the CPU" in json.dumps(report("devices"))
    placement = run(PROGRAM, "inspect", DIGITS).stdout
    assert "nnport-cpu" in placement and DEVICE not in placement


def test_a_variable_picks_the_device():
    def chosen(choice, status=0):
        two = {"POCL_DEVICES": "basic pthread", "NNPORT_DRIVERS": ""}
        done = run(PROGRAM, "devices", "--device", DEVICE, status=status, NNPORT_OPENCL_DEVICE=choice, **two)
        return done.stdout + done.stderr

    assert chosen("") == chosen("0") == chosen("BASIC") != chosen("1")
    assert 'is "2", but the devices are 0 (basic' in chosen("2", status=1)


def test_work_groups_are_no_larger_than_a_kernel_allows():
    limited = {"LD_PRELOAD": SMALL_GROUPS, "GROUP_LIMIT": "63"}
    assert run(*SCENES, "exact_means/U8", **limited).stdout.split()
    limited["GROUP_LIMIT"] = "3"
    assert "work-groups of 4 items" in run(*SCENES, "exact_means/U8", status=1, **limited).stderr


def test_a_child_of_fork_is_refused_and_does_not_hang():
    script = f"""
import os, signal, nnport, numpy
model, x = nnport.load({str(DIGITS)!r}, device={DEVICE!r}), numpy.zeros((24, 24, 1), numpy.uint8)
model(x)
if not os.fork():
    signal.alarm(60)
    for use in lambda: model(x), lambda: nnport.load({str(DIGITS)!r}, device={DEVICE!r}):
        try:
            use()
        except nnport.NnportError as error:
            print(error, flush=True)
    model.close()
    os._exit(0)
assert os.wait()[1] == 0
model(x)
"""
    assert run(sys.executable, "-c", script, PYTHONPATH=str(ROOT / "python")).stdout.count("before a fork") == 2
