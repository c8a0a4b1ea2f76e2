"""Runs a task in each engine by turns, and says how close their results are to the float model's."""

import contextlib
import ctypes
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.transformers import tasks
from bench.transformers.engines import Caller
from bench.transformers.tasks import Round
from bench.worker import Worker
from nnport.arrays import Array

Task = Callable[[Caller, Any], Round]
Rates = dict[str, float]


@dataclass
class Entry:
    """One engine's part in a race. An outside program has only rates."""

    rounds: list[Rates] = field(default_factory=list)
    seconds_to_first: float = 0
    added_bytes: int = 0
    results: Array | None = None

    def rate(self, name: str) -> float:
        return statistics.median(rates[name] for rates in self.rounds)

    def lead_over(self, other: "Entry", name: str) -> float:
        return statistics.median(a[name] / b[name] for a, b in zip(self.rounds, other.rounds, strict=True))


def race(
    entrants: Mapping[str, tuple[type[Caller], Path]],
    outsiders: Mapping[str, Callable[[], Rates]],
    task: Task,
    data: object,
    threads: int,
    rounds: int,
) -> dict[str, Entry]:
    """The first round opens the file, and gives no rates."""
    entries = {name: Entry() for name in [*entrants, *outsiders]}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(contextlib.closing(Worker(kind))) for name, (kind, _) in entrants.items()}
        for worker in workers.values():
            worker.settle()
        resident = {}
        for name, (_, path) in entrants.items():
            path.read_bytes()  # every engine starts from a warm page cache
            seconds, resident[name] = workers[name].ask(tasks.open_file, path, threads)
            first = workers[name].ask(task, data)
            entries[name].seconds_to_first, entries[name].results = seconds + first.seconds_to_first, first.results
        for _ in range(rounds):
            for name, worker in workers.items():
                entries[name].rounds.append(worker.ask(task, data).rates)
            for name, measure in outsiders.items():
                entries[name].rounds.append(measure())
        for name, worker in workers.items():
            entries[name].added_bytes = worker.ask(tasks.peak_bytes) - resident[name]
    return entries


def llama_bench(path: Path, threads: int) -> Rates:
    """The same two measurements, by llama.cpp's own program."""

    def rate(*options: object) -> float:
        command = ["llama-bench", "-m", path, "-t", threads, "-r", 1, "-o", "json", *options]
        (test,) = json.loads(subprocess.run([*map(str, command)], capture_output=True, check=True).stdout)
        return float(test["avg_ts"])

    return {
        "prefill": rate("-p", tasks.PROMPT, "-n", 0),
        "decode": rate("-p", 0, "-n", tasks.STEPS, "-d", tasks.PROMPT),
    }


def bytes_read_in_a_second(threads: int) -> float:
    """The best of several searches through far more memory than any cache holds."""
    parts = np.ones((threads, (1 << 29) // threads), np.uint8)
    search = ctypes.CDLL(None).memchr
    search.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            began = time.perf_counter()
            list(pool.map(lambda part: search(part.ctypes.data, 0, part.size), parts))
            times.append(time.perf_counter() - began)
    return parts.size / min(times)


def _log_chances(logits: Array) -> Array:
    shifted = logits.astype(float) - logits.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def perplexity(logits: Array, following: list[int]) -> float:
    return float(np.exp(-_log_chances(logits)[np.arange(len(following)), following].mean()))


def divergence(logits: Array, exact: Array) -> float:
    """Kullback and Leibler's, in nats for each token. Unlike perplexity it has no lucky errors."""
    expected = _log_chances(exact)
    return float((np.exp(expected) * (expected - _log_chances(logits))).sum(-1).mean())


def cosines(vectors: Array, exact: Array) -> Array:
    a, b = vectors.astype(float), exact.astype(float)
    return np.asarray((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1))
