"""LiteRT's ways to choose kernels. nnport has its own kernels, and runs no others."""

import ctypes
import enum
from collections.abc import Mapping


class OpResolverType(enum.Enum):
    """All of them mean nnport's kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Delegate:
    """Cannot be made. The errors are those that programs catch in order to go on without one."""

    def __init__(self, library: str, options: Mapping[object, object] | None = None) -> None:
        ctypes.CDLL(library)
        raise ValueError(f"Failed to load delegate from {library}\nnnport runs no LiteRT delegates; leave it out")


def load_delegate(library: str, options: Mapping[object, object] | None = None) -> Delegate:
    """Raises OSError if there is no such library, and otherwise ValueError."""
    return Delegate(library, options)
