"""Runs an unchanged program with nnport in place of LiteRT and ONNX Runtime."""

import os
import runpy
import sys
from pathlib import Path

from nnport.standin import install

USAGE = f"""usage: python -m nnport.standin SCRIPT [ARGUMENT...]
       python -m nnport.standin -m MODULE [ARGUMENT...]

{__doc__}"""


def _pass_on_to_children() -> None:
    startup = str(Path(__file__).resolve().with_name("startup"))
    others = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder not in ("", startup)]
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])


def _run_script(script: str) -> None:
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = str(Path(script).resolve().parent)  # in place of the working folder, as Python would have it
    runpy.run_path(os.path.abspath(script), run_name="__main__")


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return
    is_module = arguments[:1] == ["-m"]
    program = arguments[1:] if is_module else arguments
    if not program or program[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    if not is_module and not os.path.exists(program[0]):
        print(f"nnport.standin: cannot open {program[0]!r}: no such file", file=sys.stderr)
        sys.exit(2)
    install()
    _pass_on_to_children()
    sys.argv = program
    if is_module:
        runpy.run_module(program[0], run_name="__main__", alter_sys=True)
    else:
        _run_script(program[0])


if __name__ == "__main__":
    main()
