"""Seeds, time limits and interrupts."""

import json
import select
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import PROGRAM, nnport, refusal, report, saved, written

from tests.tflite.writer import File, Graph, const

COUNT = np.zeros(1, np.int32)
ENDLESS = 2**31 - 1


def countdown():
    """A loop of as many turns as its input says."""
    file = File()
    condition, body = Graph(file), Graph(file)
    condition.outputs = [condition.add("GREATER", [condition.input(COUNT), [0]], np.zeros(1, bool))]
    body.outputs = [body.add("SUB", [body.input(COUNT), [1]], COUNT)]
    file.main.outputs = file.main.add("WHILE", [file.main.input(COUNT)], [COUNT], [condition.index, body.index])
    return written("loop.tflite", file.write())


def test_a_time_limit_is_the_users_to_set():
    assert "time limit of 0.05 s" in refusal("run", countdown(), "-i", saved([ENDLESS]), "--time-limit", 0.05)
    assert report("run", countdown(), "-i", saved([100]), "--time-limit", 100)["outputs"][0]["values"] == [0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_each_finished_result(number):
    Path("in").mkdir()
    for name, turns in {"a": 1, "b": 2, "c": ENDLESS}.items():
        saved([turns], f"in/{name}.npy")
    with subprocess.Popen(
        [PROGRAM, "run", countdown(), "-i", "in", "-o", "out"],
        stdout=subprocess.PIPE,
        bufsize=0,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        try:
            lines = [process.stdout.readline() for _ in "ab" if select.select([process.stdout], [], [], 30)[0]]
            process.send_signal(number)
            assert process.wait(30) == -number
        finally:
            process.kill()
    assert [json.loads(line)["file"] for line in lines] == ["in/a.npy", "in/b.npy"]
    assert sorted(map(str, Path("out").glob("*/*"))) == ["out/a.npy/output_0.npy", "out/b.npy/output_0.npy"]


def test_a_seed_reaches_the_models_random_operators():
    file, values = File(), np.zeros(8, np.float32)
    noise = file.main.add("RANDOM_UNIFORM", [const([8])], values)
    file.main.outputs = [file.main.add("ADD", [file.main.input(values), noise], values)]
    run = ["run", written("noise.tflite", file.write()), "-i", saved(values)]
    assert report(*run) != report(*run)
    assert report(*run, "--seed", 0) == report(*run, "--seed", 0) != report(*run, "--seed", 1)
    assert "agrees" in nnport("verify", "noise.tflite").stdout
