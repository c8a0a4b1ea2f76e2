"""Races single operators against LiteRT: python -m bench.operators [PATTERN...].

A lead is LiteRT's time over nnport's. The exit status is 1 if an answer differs or a lead is below --least."""

import argparse
import fnmatch
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import nnport
from bench.operator_cases import Case, all_cases
from nnport.runner import Array, Runner
from tests.tflite.writer import File, Tensor, tensor

ROUNDS, CLOSE_ROUNDS, CLOSE = 3, 9, 1.1
IDLE_SECONDS = 0.002  # for the other engine's threads to stop spinning
CASES = all_cases()
# Here LiteRT ignores zero points, divides roughly, and numbers a window's pixels in its own way.
UNLIKE = ("NEG int8", "DIV int8", "MaxPoolingWithArgmax2D")


@dataclass
class Outcome:
    litert_us: float = 0
    nnport_us: float = 0
    kernels: str = ""
    fault: str = ""


def open_litert(path: Path, values: list[Array], **options: Any) -> Any:
    interpreter = Interpreter(str(path), **options)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), values, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return interpreter


def litert_outputs(interpreter: Any) -> list[Array]:
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def write_model(case: Case, path: Path) -> list[Array]:
    """Returns the values of its inputs. A first file, whose outputs have no shapes, makes LiteRT give them."""
    inputs = [None if value is None else tensor(value) for value in case.inputs()]
    fed = [t for t in inputs if t and not t.constant and not t.variable]
    values = [t.array for t in fed]

    def write(outputs: list[Tensor]) -> None:
        file = File()
        file.main.inputs = fed
        file.main.outputs = file.main.add(case.operator, inputs, outputs, case.options)
        path.write_bytes(file.write())

    write(case.outputs)
    if case.operator in CUSTOM_SHAPES:
        shapes = [CUSTOM_SHAPES[case.operator](values[0].shape)] * len(case.outputs)
    else:
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        shapes = [y.shape for y in litert_outputs(open_litert(path, values, experimental_op_resolver_type=plain))]
    write([tensor(t, array=np.zeros(shape, t.array.dtype)) for t, shape in zip(case.outputs, shapes, strict=True)])
    return values


# Only LiteRT's delegate has these, and it takes their shapes from the file.
CUSTOM_SHAPES: dict[str, Callable[[tuple[int, ...]], tuple[int, ...]]] = {
    "MaxPoolingWithArgmax2D": lambda s: (s[0], s[1] // 2, s[2] // 2, s[3]),
    "MaxUnpooling2D": lambda s: (s[0], s[1] * 2, s[2] * 2, s[3]),
}


def agrees(actual: Array, expected: Array) -> bool:
    if actual.shape != expected.shape or (actual.dtype.kind not in "fc" and actual.dtype != np.int8):
        return np.array_equal(actual, expected)
    room = 2 if actual.dtype == np.int8 else 1e-4 * max(np.abs(expected).max(initial=0), 1)
    return np.allclose(actual.astype(complex), expected, 0, room)


def microseconds(run: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def race(index: int, threads: int, seconds: float, folder: Path) -> Outcome | None:
    """None if LiteRT has no kernel for the case."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    path = folder / f"{CASES[index].name.replace(' ', '_')}.tflite"
    try:
        values = write_model(CASES[index], path)
        litert = open_litert(path, values, num_threads=threads)
    except (ValueError, RuntimeError):
        return None
    try:
        runner = Runner(path, threads=threads)
        right = all(map(agrees, runner(*values), litert_outputs(litert))) or CASES[index].name.startswith(UNLIKE)
        for position, value in enumerate(values):
            runner.set_input(position, value)
    except nnport.NnportError as error:
        return Outcome(fault=str(error))
    # Both without Python's checks, which would show in the shortest times.
    engines = litert._interpreter.Invoke, runner._open().native.run
    best, rounds = [np.inf, np.inf], 0
    while rounds < (CLOSE_ROUNDS if rounds and best[0] < CLOSE * best[1] else ROUNDS):
        for side, run in enumerate(engines):
            time.sleep(IDLE_SECONDS if threads > 1 else 0)
            best[side] = min(best[side], microseconds(run, seconds))
        rounds += 1
    steps = runner.profile()
    kernels = dict.fromkeys(step.kernel if step.device == "nnport-cpu" else step.device for step in steps)
    return Outcome(best[0], best[1], ", ".join(kernels), "" if right else "the answers differ")


def race_apart(*arguments: Any) -> Outcome | None:
    """LiteRT ends its process over some types that it has no kernel for."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(race, *arguments).result()
        except BrokenProcessPool:
            return Outcome(fault="the process ended")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'TOPK*' or '* int8*'")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.002, help="of each turn (default %(default)s)")
    parser.add_argument("--least", type=float, default=0.9, help="lead that passes (default %(default)s)")
    parser.add_argument("--below", type=float, default=np.inf, help="print only leads below this")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the models there")
    args = parser.parse_args()
    chosen = [i for i, case in enumerate(CASES) if any(fnmatch.fnmatchcase(case.name, p) for p in args.patterns)]
    if not chosen:
        parser.error("no case has such a name")
    print(f"{'':44}{'LiteRT us':>10}{'nnport us':>10}{'lead':>7}  kernels")
    leads, faults = [], 0
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for index in chosen:
            if not (found := race_apart(index, args.threads, args.seconds, folder)):
                continue
            faults += bool(found.fault)
            lead = found.litert_us / found.nnport_us if found.nnport_us else 0
            leads += [lead] if lead else []
            if lead < args.below or found.fault:
                figures = f"{found.litert_us:10.1f}{found.nnport_us:10.1f}{lead:7.2f}"
                print(f"{CASES[index].name:44}{figures}  {found.kernels}  {found.fault}".rstrip(), flush=True)
    slow = sum(lead < args.least for lead in leads)
    print(f"{len(leads)} of {len(chosen)} cases raced; {faults} faults; {slow} leads below {args.least}", end="")
    print(f"; median {statistics.median(leads):.2f}, worst {min(leads):.2f}" if leads else "")
    return 1 if faults or slow else 0


if __name__ == "__main__":
    sys.exit(main())
