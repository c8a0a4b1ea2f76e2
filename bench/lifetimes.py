"""What new shapes, variables and sessions cost, beside LiteRT: python -m bench.lifetimes [CASE...]

The cases are shapes, crop, variables and memory. The status is 1 if a figure misses its target.
"""

import argparse
import copy
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import nnport
from bench import generated
from nnport.runner import Array

MIB = 2**20
LENGTHS = range(1, 41)
Work = Callable[[], object]


@dataclass
class Line:
    case: str
    figures: str
    met: bool


def least_times(works: Sequence[Work], seconds: float) -> list[float]:
    """They take turns, after one that is not timed."""
    least = [float("inf")] * len(works)
    for work in works:
        work()
    end, rounds = time.monotonic() + seconds, 0
    while (rounds := rounds + 1) <= 2 or time.monotonic() < end:
        for index, work in enumerate(works):
            start = time.perf_counter()
            work()
            least[index] = min(least[index], time.perf_counter() - start)
    return least


def litert(path: Path) -> Callable[..., None]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    details = interpreter.get_input_details()
    shapes = [tuple(each["shape"]) for each in details]
    output = interpreter.get_output_details()[0]["index"]

    def run(*inputs: Array) -> None:
        for i, x in enumerate(inputs):
            if x.shape != shapes[i]:
                shapes[i] = x.shape
                interpreter.resize_tensor_input(details[i]["index"], x.shape)
                interpreter.allocate_tensors()
        for each, x in zip(details, inputs, strict=True):
            interpreter.set_tensor(each["index"], x)
        interpreter.invoke()
        interpreter.get_tensor(output)

    return run


def cycle(run: Callable[..., object], inputs: Sequence[Sequence[Array]]) -> Work:
    return lambda: [run(*each) for each in inputs]


def shapes(folder: Path, seconds: float) -> Iterator[Line]:
    for case, content, width in [
        ("24 dense layers, 101 MB", generated.dense(24, 1024), 1024),
        ("999 tiny operations", generated.chain(999, 8), 8),
    ]:
        (path := folder / "shapes.tflite").write_bytes(content)
        inputs = [[np.ones((length, width), np.float32)] for length in LENGTHS]
        model = nnport.load(path, threads=1)
        start = time.perf_counter()
        cycle(model, inputs)()
        first = time.perf_counter() - start
        sessions = [copy.copy(model) for _ in inputs]

        def fixed(sessions: list[Any] = sessions, inputs: list[Any] = inputs) -> object:
            return [session(*x) for session, x in zip(sessions, inputs, strict=True)]

        times = least_times([cycle(model, inputs), fixed, cycle(litert(path), inputs)], seconds)
        resized, unresized, peer, first = (1e3 * t / len(inputs) for t in (*times, first))
        figures = (
            f"{resized:.3f} ms: {resized / unresized:.2f} of fixed shapes, {resized / peer:.2f} of LiteRT's; "
            f"{first:.2f} ms for a length that is new"
        )
        yield Line(f"Resize and run over 40 lengths: {case}", figures, resized <= max(1.3 * unresized, peer))


def crop(folder: Path, seconds: float) -> Iterator[Line]:
    (path := folder / "crop.tflite").write_bytes(generated.crop_and_convolve(96, 32))
    picture = np.ones((1, 96, 96, 32), np.float32)
    sizes = np.random.default_rng(0).permutation([(1, h, w, 32) for h in range(24, 97) for w in range(24, 97)])
    model, peer = nnport.load(path, threads=1), litert(path)
    fresh = iter(sizes[40:].astype(np.int32))
    recurring = [[picture, size.astype(np.int32)] for size in sizes[:40]]
    ours, theirs = least_times([cycle(model, recurring), cycle(peer, recurring)], seconds)
    yield Line("A convolution after a crop: 40 sizes", f"{ours / theirs:.2f} of LiteRT's time", ours <= theirs)
    totals = [0.0, 0.0]
    for _, size in zip(range(200), fresh, strict=False):
        for index, work in enumerate([cycle(model, [[picture, size]]), cycle(peer, [[picture, size]])]):
            start = time.perf_counter()
            work()
            totals[index] += time.perf_counter() - start
    ours, theirs = totals
    yield Line("The same, every size new", f"{ours / theirs:.2f} of LiteRT's time", ours <= theirs)


def variables(_: Path, seconds: float) -> Iterator[Line]:
    inputs = [[np.ones((1, 512), np.float32), np.array([row, 0], np.int32)] for row in range(32)]
    models = [nnport.load(generated.cache(rows, 512), threads=1) for rows in (32, 8192)]
    small, large = (1e6 * t / len(inputs) for t in least_times([cycle(m, inputs) for m in models], seconds))
    figures = f"{large:.2f} us in 16 MiB: {large / small:.2f} of that in 64 KiB"
    yield Line("A 2 KiB write to a variable", figures, large <= 1.3 * small)


def resident() -> int:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status["VmRSS"].split()[0])


def held(path: Path, session_count: int) -> int:
    """What a process gains by running every length in each session."""
    nnport.devices()
    before = resident()
    model = nnport.load(path, threads=1)
    sessions = [model, *[copy.copy(model) for _ in range(session_count - 1)]]
    for index, length in enumerate(LENGTHS):
        spec = model.inputs[0]
        sessions[index % session_count](np.ones((length, *spec.shape[1:]), spec.dtype))
    return resident() - before


def memory(folder: Path, _: float) -> Iterator[Line]:
    context = multiprocessing.get_context("spawn")
    for kind, make in ("Dense", generated.narrow_dense), ("Embedding", generated.narrow_table):
        for form in generated.NARROW_FORMS:
            (path := folder / "memory.tflite").write_bytes(make(form))
            size = path.stat().st_size
            with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
                one, eight = pool.map(held, [path] * 2, [1, 8])
            figures = f"{one / MIB:.1f} MiB for a file of {size / MIB:.1f}; {eight / MIB:.1f} with eight sessions"
            yield Line(f"{kind} weights, {form}, 40 shapes", figures, max(one, eight) <= 1.5 * size + 16 * MIB)


def main() -> None:
    cases = {case.__name__: case for case in (shapes, crop, variables, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), metavar="CASE")
    parser.add_argument("--seconds", type=float, default=3, help="for each timed line")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no case {', '.join(sorted(unknown))}")
    missed = False
    print("| Case | Figures | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases:
            for line in cases[name](Path(folder), arguments.seconds):
                print(f"| {line.case} | {line.figures} | {'met' if line.met else 'MISSED'} |", flush=True)
                missed |= not line.met
    sys.exit(missed)


if __name__ == "__main__":
    main()
