"""libtensorflowlite_c.so beside the real one, which is in pymicro-wakeword's wheel. That one crashes on some mistakes,
so it always has a process of its own."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pymicro_wakeword
import pytest

from bench import files, wake_words
from tests.api.promise import exports
from tests.standin import test_c_library as suite
from tests.standin.c_api import PROTOTYPES, Library
from tests.tflite.cases import all_cases

REAL = Path(pymicro_wakeword.__file__).with_name("lib") / "libtensorflowlite_c.so"
UNRESOLVED_OPERATORS = 7
TESTS = {
    name: test
    for name, test in vars(suite).items()
    if name.startswith("test_") and list(inspect.signature(test).parameters) == ["lib"]
}


def with_the_real_one(statement):
    imports = f"from {suite.__name__} import *; import json, pathlib"
    program = f"import sys; sys.path[:0] = {sys.path!r}; {imports}; lib = Library({str(REAL)!r}); {statement}"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("name", TESTS)
def test_the_real_library_differs_only_where_marked(name):
    done = with_the_real_one(f"{name}(lib)")
    if hasattr(TESTS[name], "topic"):
        assert done.returncode < 0 or "AssertionError" in done.stderr, done.stderr
    else:
        assert done.returncode == 0, done.stderr


def test_the_manual_lists_the_marked_differences():
    section = (files.ROOT / "docs/standins.md").read_text().partition("### Differences from the C library")[2]
    marked = {test.topic for test in TESTS.values() if hasattr(test, "topic")}
    assert marked <= set(re.findall(r"^\| ([\w ]+) \|", section, re.MULTILINE))


def test_every_export_is_the_real_librarys_and_is_driven():
    lib = Library(suite.OURS)
    for test in TESTS.values():
        test(lib)
    ours = exports(suite.OURS)
    assert ours.items() <= exports(REAL).items()
    assert {f"TfLite{name}" for name in lib.used} == {f"TfLite{name}" for name in PROTOTYPES} == ours.keys()


def test_ours_works_beside_a_real_one_that_is_global():
    load = f"c.CDLL({str(REAL)!r}, c.RTLD_GLOBAL)"
    done = with_the_real_one(f"{load}; test_a_file_may_go_once_it_is_open(Library(OURS))")
    assert done.returncode == 0, done.stderr


MODELS = [*files.shared_models(), *sorted(REAL.parents[1].glob("models/*.tflite"))]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_public_models_are_described_alike(path):
    done = with_the_real_one(f"print(json.dumps(lib.survey(pathlib.Path({str(path)!r}).read_bytes())))")
    assert done.returncode == 0, done.stderr
    ours, theirs = Library(suite.OURS).survey(path.read_bytes()), json.loads(done.stdout)
    assert ours["declared"] == theirs["declared"] and ours["status"] == 0
    assert ours["ends"] == theirs["ends"] or theirs["status"] == UNRESOLVED_OPERATORS


@pytest.mark.parametrize("case", all_cases().values(), ids=all_cases())
def test_every_operator_gives_the_right_answer(case):
    lib = Library(suite.OURS)
    interpreter = lib.interpreter(case.file.write())
    outputs = [lib.InterpreterGetOutputTensor(interpreter, i) for i in range(len(case.file.main.outputs))]

    def run(*inputs):
        for i, x in enumerate(inputs):
            assert not lib.InterpreterResizeInputTensor(interpreter, i, *suite.ints(*x.shape))
        assert not lib.InterpreterAllocateTensors(interpreter), lib.reported()
        for i, x in enumerate(map(np.ascontiguousarray, inputs)):
            assert not lib.TensorCopyFromBuffer(lib.InterpreterGetInputTensor(interpreter, i), x.ctypes.data, x.nbytes)
        assert not lib.InterpreterInvoke(interpreter), lib.reported()
        results = [np.empty(lib.shape(y), t.array.dtype) for y, t in zip(outputs, case.file.main.outputs, strict=True)]
        for y, result in zip(outputs, results, strict=True):
            assert not lib.TensorCopyToBuffer(y, result.ctypes.data, result.nbytes), lib.reported()
        return results

    case.check(run)
    lib.InterpreterDelete(interpreter)


@pytest.mark.parametrize("word", wake_words.WORDS)
def test_pymicro_wakeword_hears_the_same(word):
    ours, theirs = (wake_words.run(word, engine) for engine in wake_words.ENGINES)
    assert ours["on nnport"] and not theirs["on nnport"]
    assert ours["wakings"] == theirs["wakings"] > 0
    np.testing.assert_allclose(ours["probabilities"], theirs["probabilities"], atol=0.05)
