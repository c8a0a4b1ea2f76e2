"""The options of sessions and runs, and the settings of the process.

All are taken, so that programs run unchanged. Most tune parts of ONNX Runtime that nnport does not have.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from nnport.onnxruntime import errors

PROVIDER = "CPUExecutionProvider"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, eq=False)
class _Options:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} has no configuration with the key {key!r}")
        return self._entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions(_Options):
    """Of the fields, only `intra_op_num_threads` has an effect. 0 is NNPORT_THREADS, or one for each fast core."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _named_sizes: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._named_sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Each set of sizes is compiled for anyway."""

    def add_initializer(self, name: str, ort_value: object) -> NoReturn:
        self.add_external_initializers([name], [ort_value])

    def add_external_initializers(self, names: Sequence[str], ort_values: Sequence[object]) -> NoReturn:
        raise errors.NotImplemented.because(f"nnport reads weights only from the model's files; cannot set {names}")

    def has_providers(self) -> bool:
        return False

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise errors.NotImplemented.because(f"nnport cannot load the operators of {path}")


@dataclass(slots=True, eq=False)
class RunOptions(_Options):
    """Only `terminate` has an effect, on runs that have not started."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)


_seeds: list[int] = []


def set_seed(seed: int) -> None:
    """For the random operators, without a seed of their own, of sessions that are made later."""
    _seeds[:] = [seed % 2**64]


def chosen_seed() -> int | None:
    return _seeds[0] if _seeds else None


def get_version_string() -> str:
    """The release whose behaviour this follows."""
    return "1.32.0"


def get_build_info() -> str:
    return f"ORT Build Info: nnport, standing in for {get_version_string()}"


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def _ignore(*_arguments: object, **_keywords: object) -> None:
    """nnport reports to nobody, logs only as NNPORT_LOG asks, and has no libraries for GPUs."""


get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = preload_dlls = _ignore
set_default_logger_severity = set_default_logger_verbosity = _ignore
