"""Finds the extension and the libraries, and has what belongs to the process as a whole."""

import functools
import os
import sys
from pathlib import Path

from nnport.errors import NnportError
from nnport.job import Job

BUILT_IN_DEVICES = "nnport-cpu", "nnapi-reference"


def prefix() -> Path:
    """The folder that holds lib/ and bin/: the installed package itself, or in a checkout NNPORT_BUILD or build/."""
    package = Path(__file__).resolve().parent
    if (package / "lib").is_dir():
        return package
    return package.parents[1] / os.environ.get("NNPORT_BUILD", "build")


_extension = prefix() / "lib" / "nnport" / "python" / "_engine.abi3.so"
if not _extension.exists():
    raise ImportError(f"nnport: there is no {_extension}; `make` builds it where Python's headers are installed")
sys.modules["nnport"].__path__.append(str(_extension.parent))

from nnport import _engine as engine  # noqa: E402
from nnport._engine import isa, measure_peak, set_isa, version  # noqa: E402

__all__ = ["NnportError", "devices", "engine", "isa", "measure_peak", "prefix", "preload", "set_isa", "version"]


def unsigned(what: str, value: int, bits: int = 32) -> int:
    """Refuses what C would wrap around."""
    if not 0 <= value < 2**bits:
        raise ValueError(f"{what}: expected a number from 0 to 2^{bits} - 1, found {value}")
    return value


def c_string(what: str, value: str | os.PathLike[str]) -> bytes:
    """Refuses what C would cut short."""
    encoded = os.fsencode(value)
    if 0 in encoded:
        raise ValueError(f"{what}: expected no null character, found {value!r}")
    return encoded


def preload(*, threads: int | None = None) -> None:
    """Makes this copy the libneuralnetworks.so that a framework in this process gets when it opens one by name.

    `threads` overrides NNPORT_THREADS.
    """
    if threads is not None:
        engine.set_threads(unsigned("threads", threads))


@functools.cache
def _load_plug_ins() -> None:
    """The first question about devices does so, and a plug-in may never answer."""
    Job(engine.devices).result()


def devices() -> list[str]:
    """The names of the built-in devices, and of the plug-ins loaded so far."""
    _load_plug_ins()
    return engine.devices()
