"""The import hook. It imports nothing of nnport until it is asked, as every child process loads this file."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The packages that hold an `interpreter`, with the releases that they pass for.
_LITERT_PACKAGES = {"tflite_runtime": "2.14.0", "ai_edge_litert": "2.4.1"}
_LITERT_NAMES = (
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "load_delegate",
)


def _stand_in_for(name: str) -> str | None:
    package, _, rest = name.partition(".")
    if package == "onnxruntime":
        return f"nnport.{name}"
    return "nnport.litert" if package in _LITERT_PACKAGES and rest == "interpreter" else None


def _patch(module: ModuleType) -> None:
    litert = importlib.import_module("nnport.litert")
    for name in _LITERT_NAMES:
        if name in vars(module):
            setattr(module, name, getattr(litert, name))


def _patch_tensorflow() -> None:
    """Its converter has taken its own interpreter by now, and keeps that."""
    for name, module in list(sys.modules.items()):
        if name.startswith("tensorflow.") and name.endswith(
            (".lite", ".lite.experimental", ".lite.python.interpreter")
        ):
            _patch(module)


class _Alias:
    """Loads one of nnport's modules under another name."""

    def __init__(self, target: str) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._target)


class _LitertPackage:
    """Loads nothing of a real package, which would bring its engine, but leaves its other modules importable."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__version__"] = _LITERT_PACKAGES[module.__name__]


class _TensorFlow:
    """Loads the real one, and then replaces its interpreter."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch_tensorflow()


def _distribution(name: str, version: str) -> Any:
    from importlib.metadata import Distribution

    class StandIn(Distribution):
        def read_text(self, filename: str) -> str | None:
            return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" if filename == "METADATA" else None

        def locate_file(self, path: Any) -> Any:
            raise FileNotFoundError(f"nnport stands in for {name}, and has none of its files")

    return StandIn()


class _Finder:
    stands_in_for_engines = True  # tells it from other finders, whichever copy of this file made it

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        stand_in = _stand_in_for(name)
        is_ours = stand_in or name in _LITERT_PACKAGES or name == "tensorflow"
        if not is_ours or not importlib.util.find_spec("nnport"):  # a child process may be another Python
            return None
        loader: Any
        if stand_in:
            found = importlib.util.find_spec(stand_in)
            loader = _Alias(stand_in)
            is_package = bool(found and found.submodule_search_locations)
            return found and ModuleSpec(name, loader, origin=found.origin, is_package=is_package)
        real = self._find_real(name, path)
        if name == "tensorflow":
            if real and real.loader:
                loader = _TensorFlow(real.loader)
                real.loader = loader
            return real
        loader = _LitertPackage()
        spec = ModuleSpec(name, loader, origin=__file__, is_package=True)
        spec.submodule_search_locations = list((real and real.submodule_search_locations) or [])
        return spec

    def find_distributions(self, context: Any) -> Iterator[Any]:
        """Some programs look for an engine, or check its version, in the list of installed packages."""
        name = (context.name or "").lower().replace("-", "_")
        if name in _LITERT_PACKAGES and self.find_spec(name, None):
            yield _distribution(context.name, _LITERT_PACKAGES[name])
        elif name == "onnxruntime" and self.find_spec(name, None):
            yield _distribution(context.name, importlib.import_module(name).__version__)

    def _find_real(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(name, path) for finder in others)), None)


def install() -> None:
    """From now on, this process gets nnport's stand-ins when it imports LiteRT's interpreter or ONNX Runtime."""
    if any(hasattr(finder, "stands_in_for_engines") for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    for name, module in list(sys.modules.items()):
        stand_in = _stand_in_for(name)
        if stand_in == "nnport.litert" and module:
            _patch(module)
        elif stand_in:
            del sys.modules[name]
    if "tensorflow" in sys.modules:
        _patch_tensorflow()
