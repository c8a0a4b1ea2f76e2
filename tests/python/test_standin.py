"""Programs that import another engine, through nnport.standin. LiteRT itself is installed; tflite_runtime is not."""

import json

import pytest

from tests.python.test_model import python

REPORT = """
def report(*classes):
    maps = open("/proc/self/maps").read()
    assert "libneuralnetworks.so" in maps and "LiteRt" not in maps
    print(*{each.__module__.split(".")[0] for each in classes})
"""


def output_of(*arguments, **options):
    done = python(*arguments, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def through_standin(folder, source, *arguments):
    (folder / "program.py").write_text(REPORT + source)
    return output_of("-m", "nnport.standin", folder / "program.py", *arguments)


def test_every_form_of_import(tmp_path):
    source = ""
    for package in "tflite_runtime", "ai_edge_litert":
        source += f"""
import importlib.metadata, importlib.util
assert importlib.util.find_spec("{package}") and importlib.util.find_spec("{package}.interpreter")
from {package} import interpreter
import {package}.interpreter
import {package}.interpreter as short
from {package}.interpreter import Interpreter, OpResolverType, load_delegate
assert importlib.metadata.version("{package.replace("_", "-")}") == {package}.__version__
report(interpreter.Interpreter, {package}.interpreter.Interpreter, short.Interpreter, Interpreter)
"""
    source += "from ai_edge_litert import schema_py_generated\n"
    assert through_standin(tmp_path, source) == "nnport\nnnport"


def test_onnxruntime_and_its_submodules(tmp_path):
    source = """
import onnxruntime as ort, nnport.onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert ort is nnport.onnxruntime
try:
    import onnxruntime.absent
except ImportError:
    report(ort.InferenceSession)
"""
    assert through_standin(tmp_path, source) == "nnport"


def test_a_program_sees_what_python_would_show_it(tmp_path):
    (tmp_path / "beside.py").touch()
    (tmp_path / "program.py").write_text(
        "import beside, json, sys\nprint(json.dumps([__name__, __file__, sys.argv[1:], sys.path[0]]))\nsys.exit(3)"
    )
    for program, folder in ([tmp_path / "program.py"], None), (["-m", "program"], tmp_path):
        plain, stood_in = (python(*how, *program, "-h", "a b", cwd=folder) for how in ([], ["-m", "nnport.standin"]))
        assert (json.loads(stood_in.stdout), stood_in.returncode) == (json.loads(plain.stdout), 3)


def test_child_processes_get_it_too(tmp_path):
    source = """
import multiprocessing
from tflite_runtime.interpreter import Interpreter
def work():
    report(Interpreter)
if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=work)
    child.start()
    child.join()
"""
    assert through_standin(tmp_path, source) == "nnport"


def test_only_install_shadows_anything():
    script = """
import importlib.util, nnport.litert, nnport.standin
import ai_edge_litert.interpreter as early
print(importlib.util.find_spec("tflite_runtime"), early.Interpreter is nnport.litert.Interpreter)
nnport.standin.install()
nnport.standin.install()
from tflite_runtime.interpreter import Interpreter
print(Interpreter is early.Interpreter is nnport.litert.Interpreter)
"""
    assert output_of("-c", script) == "None False\nTrue"


@pytest.mark.parametrize("arguments", [[], ["-m"], ["--frobnicate"], ["absent.py"]])
def test_wrong_usage(arguments):
    done = python("-m", "nnport.standin", *arguments)
    assert done.returncode == 2 and b"nnport.standin" in done.stderr
