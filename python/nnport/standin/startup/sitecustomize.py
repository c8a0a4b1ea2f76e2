"""Installs the stand-ins in the processes that a program under `python -m nnport.standin` starts.

This folder is on their PYTHONPATH, and Python imports a module of this name as it starts.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _load(spec: importlib.machinery.ModuleSpec) -> object:
    module = importlib.util.module_from_spec(spec)
    assert spec.loader
    spec.loader.exec_module(module)
    return module


def _start() -> None:
    here = os.path.dirname(__file__)
    finder = importlib.util.spec_from_file_location("nnport_standin", os.path.join(here, os.pardir, "finder.py"))
    if finder and sys.hexversion >= 0x030A0000:
        vars(_load(finder))["install"]()
    hidden = importlib.machinery.PathFinder.find_spec(__name__, [folder for folder in sys.path if folder != here])
    if hidden:
        _load(hidden)


_start()
