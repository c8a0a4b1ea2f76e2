"""Android's conformance vectors and operation signatures, if the folder named by NNPORT_TEST_DATA holds them."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nnapi
import pytest

DATA = nnapi.ROOT / os.environ.get("NNPORT_TEST_DATA", "../shared")
VECTORS = DATA / "cts" / "run.py", nnapi.LIBRARY, DATA / "cts"
VARIATIONS = Path(__file__).with_name("variations.py")

pytestmark = pytest.mark.skipif(not VECTORS[0].exists(), reason=f"no conformance vectors in {DATA}")


@dataclass(frozen=True)
class Run:
    command: tuple
    least_passed: int  # all that apply, unless a device may decline some
    isa: str = ""


RUNS = {
    "signatures": Run((DATA / "signatures" / "run.py", nnapi.LIBRARY), 52754),
    "default": Run(VECTORS, 7678),
    "reference": Run((*VECTORS, "--device", nnapi.REFERENCE), 7678),
    "dynamic-outputs": Run((*VECTORS, "--dynamic-outputs"), 7060),
    **{mode: Run((*VECTORS, "--mode", mode), 7678) for mode in ("async", "burst", "reusable")},
    "fenced": Run((*VECTORS, "--mode", "fenced"), 7519),
    "device-memory": Run((VARIATIONS, "device-memory", *VECTORS), 7519),
    "signed-coupling": Run((VARIATIONS, "signed-coupling", *VECTORS), 733),
    **{f"cpu-{isa}": Run((*VECTORS, "--device", nnapi.CPU), 2500, isa) for isa in nnapi.ISAS},
}


def execute(run):
    environment = os.environ | ({"NNPORT_ISA": run.isa} if run.isa else {})
    return subprocess.run([sys.executable, *run.command], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def started(request):
    """The selected runs that this machine can make, side by side, as each takes seconds."""
    names = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    isas = "", *nnapi.usable_isas()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield {name: pool.submit(execute, RUNS[name]) for name in names if RUNS[name].isa in isas}
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("name", RUNS)
def test_conformance(name, started):
    if name not in started:
        pytest.skip(f"this machine lacks {RUNS[name].isa}")
    result = started[name].result()
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    assert int(re.findall(r"(\d+) passed, 0 failed", result.stdout)[-1]) >= RUNS[name].least_passed
