"""Times programs that were written for LiteRT, on that engine and through nnport.standin.

Each runs in processes of its own. The time is from its first model's opening to its last result.
"""

import argparse
import contextlib
import importlib
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
Results = dict[str, Any]


def _whistles(seconds: int, rate: int) -> NDArray[np.float32]:
    """Two notes every three seconds, as a chickadee sings them, over noise."""
    t = np.arange(seconds * rate) / rate % 3
    first, second = (np.sin(np.pi * np.clip((t - start) / 0.42, 0, 1)) for start in (0.8, 1.35))
    pitch = np.where(t < 1.3, 4150 - 500 * (t - 0.8), 3480)
    notes = (first + second) * np.sin(2 * np.pi * np.cumsum(pitch) / rate)
    return np.asarray(0.2 * notes + np.random.default_rng(0).normal(0, 0.005, t.size), np.float32)


def _birdnet(with_embeddings: bool) -> Callable[[], Results]:
    from birdnetlib import RecordingBuffer
    from birdnetlib.analyzer import Analyzer

    sound = _whistles(30, 48000)

    def work() -> Results:
        analyzer = Analyzer()
        recording = RecordingBuffer(analyzer, sound, 48000, lat=42, lon=-76, week_48=20, min_conf=0.02)
        recording.analyze()
        results = {
            "species": sorted(analyzer.custom_species_list),
            "detections": [(each["start_time"], each["label"]) for each in recording.detections],
            "confidences": [each["confidence"] for each in recording.detections],
        }
        if with_embeddings:
            recording.extract_embeddings()
            results["embeddings"] = [each["embeddings"] for each in recording.embeddings]
        return results

    return work


def _openwakeword() -> Callable[[], Results]:
    from openwakeword.model import Model

    sound = (_whistles(30, 16000) * 2**15).astype(np.int16)

    def work() -> Results:
        np.random.seed(0)  # it starts with noise in its buffers
        model = Model(inference_framework="tflite")
        scores = [list(frame.values()) for frame in model.predict_clip(sound)]
        return {"scores": np.array(scores, float).tolist(), "features": model.preprocessor.feature_buffer.tolist()}

    return work


CLIENTS: dict[str, Callable[[], Callable[[], Results]]] = {
    "birdnetlib": lambda: _birdnet(False),
    "birdnetlib with embeddings": lambda: _birdnet(True),
    "openWakeWord": _openwakeword,
}


def _use_litert(preserve_tensors: bool) -> None:
    """The clients import tflite_runtime, whose last release does not run with NumPy 2, so its successor answers."""
    interpreter: Any = importlib.import_module("ai_edge_litert.interpreter")
    sys.modules["tflite_runtime"] = sys.modules["ai_edge_litert"]
    sys.modules["tflite_runtime.interpreter"] = interpreter
    original = interpreter.Interpreter
    if preserve_tensors:
        interpreter.Interpreter = lambda **options: original(**options, experimental_preserve_all_tensors=True)


def _serve(client: str, engine: str) -> None:
    warnings.simplefilter("ignore")
    if engine == "LiteRT":
        _use_litert(preserve_tensors=client.endswith("embeddings"))
    with contextlib.redirect_stdout(sys.stderr):
        work = CLIENTS[client]()
        start = time.perf_counter()
        results = work()
        seconds = time.perf_counter() - start
    maps = Path("/proc/self/maps").read_text()
    loaded = [name for name, library in (("nnport", "libneuralnetworks"), ("LiteRT", "libLiteRt")) if library in maps]
    print(json.dumps({"seconds": seconds, "engines": loaded, "results": results}))


def run(client: str, engine: str) -> dict[str, Any]:
    """Its `seconds`, its `results`, and the `engines` that were in its process."""
    through = ["-m", "nnport.standin"] if engine == "nnport" else []
    command = [sys.executable, *through, __file__, "--serve", engine, client]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python"), "ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{client} failed on {engine}:\n{done.stderr}")
    return dict(json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", default=list(CLIENTS), help=f"of {list(CLIENTS)}")
    parser.add_argument("--rounds", type=int, default=3, help="the least time of so many counts")
    parser.add_argument("--serve", choices=["nnport", "LiteRT"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        _serve(options.clients[0], options.serve)
        return
    print("| Client | nnport, s | LiteRT, s | Lead |\n|---|--:|--:|--:|")
    for client in options.clients:
        rounds = [[run(client, engine)["seconds"] for engine in ("nnport", "LiteRT")] for _ in range(options.rounds)]
        ours, theirs = np.min(rounds, axis=0)
        print(f"| {client} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
