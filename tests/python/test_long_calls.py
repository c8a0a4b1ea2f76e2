"""Calls that take long or never end, beside time limits, Ctrl-C and fork. The waits here only detect a hang."""

import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nnport
from nnport import errors, native
from tests.python.test_model import A, unary
from tests.tflite.cases import NONE, f32, i32
from tests.tflite.cases_state import accumulate, loop, start_variables
from tests.tflite.writer import File, const

FOR_EVER = 2**31 - 1
PRELUDE = f"""
import copy, os, signal, sys, threading, time, numpy, nnport
signal.signal(signal.SIGINT, signal.default_int_handler)
FOR_EVER, A = {FOR_EVER}, numpy.ones((2, 3), numpy.float32)

def outcome(call, *arguments, **options):
    try:
        print(call(*arguments, **options), flush=True)
    except (KeyboardInterrupt, nnport.NnportError) as error:
        print(type(error).__name__, error, flush=True)
"""


def counter():
    """Counts to its input in a loop, and adds that to a variable."""
    file = File()
    start_variables(file, total=f32([0]))
    (count,) = loop(
        file,
        [const(f32([0]))],
        file.main.input(i32(0)),
        lambda body, _, x: [body.add("ADD", [x, const(f32([1]))], f32([0]), [NONE])],
    )
    file.main.outputs = [accumulate(file.main, "total", count)]
    return file.write()


@pytest.fixture
def start(tmp_path):
    (tmp_path / "counter.tflite").write_bytes(counter())
    (tmp_path / "neg.tflite").write_bytes(unary("NEG", A))
    children = []

    def started(script, **variables):
        variables["PYTHONPATH"] = str(Path(nnport.__file__).parents[1])
        variables["NNPORT_BUILD"] = str(native.prefix())
        command = [sys.executable, "-c", f"{PRELUDE}signal.alarm(60)\n{script}"]
        children.append(
            subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
        )
        return children[-1]

    yield started
    for child in children:
        with child:
            child.kill()


def lines_of(child):
    lines = child.stdout.read().splitlines()
    assert child.wait() == 0, lines
    return lines


def stuck_in(entry, isolated="0"):
    return {"NNPORT_DRIVERS": str(native.prefix() / "tests/stuck.so"), "STUCK_IN": entry, "NNPORT_ISOLATE": isolated}


@pytest.mark.parametrize("seconds", [0.2, 0.6])
def test_a_time_limit_fails_the_run_and_leaves_the_state(seconds):
    model = pickle.loads(pickle.dumps(nnport.load(counter(), time_limit=seconds)))
    for _ in range(2):
        with pytest.raises(nnport.NnportError, match=f"the run has passed its time limit of {seconds} s") as caught:
            model(FOR_EVER)
        assert caught.value.code == errors.MISSED_DEADLINE_TRANSIENT
        assert model(0) == 0
    for wrong in 0, -1, float("nan"):
        with pytest.raises(ValueError, match="time_limit: expected None or more than 0"):
            nnport.load(counter(), time_limit=wrong)


def test_a_run_that_turns_out_slow_is_still_made_once(monkeypatch):
    monkeypatch.setattr("nnport.session._QUICK_LIMIT_NS", 1000)
    monkeypatch.setattr("nnport.session._QUICK_SECONDS", 100)
    model = nnport.load(counter())
    assert [model(turns).item() for turns in (2, 5000, 3)] == [2, 5002, 5005]


@pytest.mark.parametrize("before", ["", "model(0)"])
def test_ctrl_c_ends_a_loop_and_the_model_goes_on(start, before):
    script = f"""
model = nnport.load("counter.tflite")
{before}
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
outcome(model, FOR_EVER)
outcome(model, 3)
"""
    assert lines_of(start(script)) == ["KeyboardInterrupt ", "[3.]"]


def test_a_handler_may_close_the_model_that_is_running(start):
    script = """
model = nnport.load("counter.tflite")
signal.signal(signal.SIGINT, lambda *_: (model.close(), sys.exit(0)))
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
model(FOR_EVER)
"""
    assert lines_of(start(script)) == []


@pytest.mark.parametrize(("isolated", "device"), [("0", None), ("1", "stuck")])
@pytest.mark.parametrize("entry", ["describe", "prepare", "execute"])
def test_ctrl_c_leaves_a_stuck_plug_in(start, entry, isolated, device):
    script = f"""
def use():
    global model
    model = nnport.load("neg.tflite", device={device!r})
    model(A), model(A)
outcome(use)
if "model" in globals():
    outcome(model, A)
    model.close()
"""
    child = start(script, **stuck_in(entry, isolated))
    assert child.stdout.readline() == "busy\n"
    child.send_signal(signal.SIGINT)
    first, *rest = lines_of(child)
    assert first == "KeyboardInterrupt "
    assert ["an interrupted run has not ended" in line for line in rest] == [True] * (entry == "execute")


def test_a_child_of_fork_is_told_of_a_model_that_was_in_use(start):
    script = """
busy, idle = nnport.load("counter.tflite"), nnport.load("counter.tflite")
idle(1)
threading.Thread(target=busy, args=[FOR_EVER], daemon=True).start()
while not busy._runner._signature.session.job:
    time.sleep(0.01)
if not os.fork():
    signal.alarm(60)
    for model in busy, idle, copy.copy(busy):
        outcome(model, 3)
        model.close()
    sys.exit()
print(os.wait()[1])
"""
    refusal, *rest = lines_of(start(script))
    assert "when this process was forked" in refusal and rest == ["[4.]", "[3.]", "0"]


def test_a_child_of_fork_does_not_wait_for_a_plug_in_that_was_loading(start):
    script = """
import ctypes
nnport.devices()
library = ctypes.CDLL("libneuralnetworks.so")
path = os.environ["PLUG_IN"].encode()
reader, writer = os.pipe()
output = os.dup(1)
os.dup2(writer, 1)
threading.Thread(target=library.nnport_load_drivers, args=[path], daemon=True).start()
os.read(reader, 5)
os.dup2(output, 1)
if not os.fork():
    signal.alarm(60)
    nnport.load("neg.tflite")(A)
    del os.environ["STUCK_IN"]
    print(library.nnport_load_drivers(path), "stuck" in nnport.devices())
    sys.exit()
print(os.wait()[1])
"""
    plug_in = stuck_in("describe")["NNPORT_DRIVERS"]
    assert lines_of(start(script, PLUG_IN=plug_in, STUCK_IN="describe")) == ["0 True", "0"]


def test_ctrl_c_ends_the_wait_for_a_turn(start):
    script = """
model = nnport.load("counter.tflite")
turn = model._runner._signature.session.turn
taken, done = threading.Event(), threading.Event()
def hold():
    with turn:
        taken.set()
        done.wait()
threading.Thread(target=hold).start()
taken.wait()
threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
outcome(model, 1)
threading.Timer(0.1, done.set).start()
outcome(model, 3)
"""
    assert lines_of(start(script)) == ["KeyboardInterrupt ", "[3.]"]
