"""Races nnport against ONNX Runtime and OpenVINO on ONNX files, with the inputs that their clients give them.

Each engine gets a fresh process, opens the file, and runs the inputs in order. The first result is timed from the
opening. The rest are timed together, so whatever a size costs when it is first met is counted. Then all but the first
are timed again.
"""

import argparse
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import files, onnx_clients, onnx_files

ENGINES = "nnport", "ONNX Runtime", "OpenVINO"
UNOPTIMISED = "ONNX Runtime, unoptimised"  # its 8-bit results are far from its own optimised ones
MOST_COUNTED = 2  # of one file's lead, in the mean
Run = Callable[[dict[str, Any]], Any]


def _opener(engine: str, threads: int) -> Callable[[str], Run]:
    """Loads the library. The runs that it makes give the first output."""
    if engine == "OpenVINO":
        import openvino

        core = openvino.Core()
        core.get_property("CPU", "FULL_DEVICE_NAME")  # loads the CPU plug-in
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}

        def compiled(path: str) -> Run:
            request = core.compile_model(path, "CPU", settings).create_infer_request()
            return lambda feed: request.infer(feed, share_inputs=True)[0]

        return compiled

    library: Any = __import__("nnport.onnxruntime" if engine == "nnport" else "onnxruntime", fromlist=["version"])
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    if engine == UNOPTIMISED:
        options.graph_optimization_level = library.GraphOptimizationLevel.ORT_DISABLE_ALL

    def opened(path: str) -> Run:
        session = library.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda feed: session.run(None, feed)[0]

    return opened


def _serve(engine: str, threads: int, path: str, feeds_path: str) -> None:
    first, *rest = pickle.loads(Path(feeds_path).read_bytes())
    open_file = _opener(engine, threads)
    marks = [time.perf_counter()]
    run = open_file(path)
    result = run(first)
    for _ in range(2):
        marks.append(time.perf_counter())
        for feed in rest:
            run(feed)
    pickle.dump((np.diff([*marks, time.perf_counter()]), result), sys.stdout.buffer)


def _measure(name: str, engine: str, threads: int) -> tuple[Any, Any] | None:
    """The three times and the first result, or None if the engine cannot run the file."""
    paths = onnx_files.FILES[name](), onnx_clients.feeds_of(name)
    command = [sys.executable, "-m", "bench.onnx_race", "--serve", engine, str(threads), *map(str, paths)]
    done = subprocess.run(command, cwd=files.ROOT, capture_output=True, check=False)
    if done.returncode and engine != "OpenVINO":
        raise RuntimeError(f"{name} failed on {engine}:\n{done.stderr.decode(errors='replace')}")
    return None if done.returncode else tuple(pickle.loads(done.stdout))


def _agrees(name: str, found: Any, expected: Any) -> bool:
    limit = 0.1 if name.endswith(("int8", "bits", "qdq")) else 1e-3
    return bool(found.shape == expected.shape and np.linalg.norm(found - expected) <= limit * np.linalg.norm(expected))


def race(name: str, threads: int, rounds: int) -> dict[str, Any]:
    """Each engine's least times. Those of one that fails, or differs from both of ONNX Runtime's runs, are infinite."""
    times = {engine: np.full(3, np.inf) for engine in ENGINES}
    plain = _measure(name, UNOPTIMISED, threads)
    for _ in range(rounds):
        found = {engine: _measure(name, engine, threads) for engine in ENGINES}
        judges = [each[1] for each in (plain, found["ONNX Runtime"]) if each]
        for engine, measured in found.items():
            if measured and any(_agrees(name, measured[1], expected) for expected in judges):
                times[engine] = np.minimum(times[engine], measured[0])
    if np.isinf(times["nnport"]).any():
        raise RuntimeError(f"{name}: nnport's result differs from ONNX Runtime's")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(onnx_files.FILES), help=f"of {list(onnx_files.FILES)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="the least time of so many counts")
    parser.add_argument("--serve", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        engine, threads, *paths = options.serve
        _serve(engine, int(threads), *paths)
        return
    columns = [*(f"{engine}, ms" for engine in ENGINES), "Lead", "Lead again", "First result, ms"]
    print(f"| File | Threads | {' | '.join(columns)} |\n|---|{'--:|' * (1 + len(columns))}")
    leads = []
    for name in options.names:
        for threads in options.threads:
            times = np.array(list(race(name, threads, options.rounds).values())) * 1e3
            _, lead, lead_again = times[1:].min(axis=0) / times[0]
            first, rest = ([f"{ms:.0f}" if ms < np.inf else "fails" for ms in times[:, i]] for i in range(2))
            cells = [name, str(threads), *rest, f"{lead:.2f}", f"{lead_again:.2f}", " / ".join(first)]
            print(f"| {' | '.join(cells)} |", flush=True)
            leads.append(lead)
    mean = np.exp(np.mean(np.log(np.minimum(leads, MOST_COUNTED))))
    print(f"\nThe geometric mean of the lead is {mean:.2f}, and the least {min(leads):.2f}.")


if __name__ == "__main__":
    main()
