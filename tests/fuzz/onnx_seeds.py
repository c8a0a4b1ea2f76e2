"""The seeded graphs of the importer's tests."""

from onnx_cases import CASES, drawn

MAX_LENGTH = 8192
OPTIONS = [f"-max_len={MAX_LENGTH}", "-mutate_depth=2", "-cross_over=0", "-entropic_scale_per_exec_time=1"]


def seeds():
    files = (drawn(name, seed)[0].write() for name in CASES for seed in range(8))
    return (file for file in files if len(file) <= MAX_LENGTH)
