"""Runs the nnport command of the build under NNPORT_BUILD."""

import functools
import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / os.environ.get("NNPORT_BUILD", "build") / "bin" / "nnport"
SHARED = ROOT / os.environ.get("NNPORT_TEST_DATA", "../shared") / "models"
DIGITS, SEVEN, DIGIT_NAMES = (ROOT / "demo" / name for name in ("digits.tflite", "seven.png", "labels.txt"))


def nnport(*arguments, status=0, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run([PROGRAM, *map(str, arguments)], encoding="utf-8", timeout=120, **options)
    assert done.returncode == status, done.stderr
    return done


def within(memory=1 << 30, seconds=60):
    """Options for a run with so much address space and CPU time. Unlike the clock, those ignore other processes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if memory and not is_sanitized():  # a sanitizer needs more address space
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return {"preexec_fn": limit}


@functools.cache
def is_sanitized():
    return b"__asan_init" in PROGRAM.read_bytes()


def report(*arguments):
    return json.loads(nnport(*arguments, "--json").stdout)


def warnings_of(*arguments):
    """What a run that succeeds says on standard error."""
    lines = nnport("run", *arguments).stderr.splitlines()
    assert all(line.startswith("nnport: warning: ") for line in lines)
    return "\n".join(lines)


def output_of(*arguments):
    """The first output of a run."""
    nnport("run", *arguments, "-o", "out")
    return np.load("out/output_0.npy")


def files_here():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(*arguments, **options):
    """The one line of a failure that printed nothing else, and changed no file."""
    before = files_here()
    done = nnport(*arguments, status=1, **options)
    assert not done.stdout
    assert files_here() == before
    (line,) = done.stderr.splitlines()
    assert line.startswith("nnport: ")
    return line


def saved(array, name="in.npy"):
    np.save(name, array)
    return name


def written(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
