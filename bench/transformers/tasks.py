"""What an engine does in its own process. A task is a function of the engine, and of data that all engines get."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.transformers.engines import Caller
from bench.worker import memory
from nnport.arrays import Array

PROMPT, STEPS = 128, 32  # tokens


@dataclass(frozen=True)
class Round:
    rates: dict[str, float]  # each for a second
    seconds_to_first: float
    results: Array


def open_file(engine: Caller, path: Path, threads: int) -> tuple[float, int]:
    """Returns the seconds that it took, and the resident size before."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident, began = memory("VmRSS"), time.perf_counter()
    engine.open(path, threads)
    return time.perf_counter() - began, resident


def peak_bytes(_: Caller) -> int:
    return memory("VmHWM")


def cache_bytes(engine: Caller) -> tuple[int, int]:
    """All of it, and what the middle step of `chat` sees."""
    shapes = engine.input_shapes("decode")
    whole = sum(4 * int(np.prod(shape)) for name, shape in shapes.items() if "cache" in name)
    return whole, whole * (PROMPT + STEPS // 2) // shapes["mask"][-1]


def timed_step(engine: Caller, name: str, tokens: list[int], start: int, places: int) -> tuple[float, list[Array]]:
    positions = np.arange(start, start + len(tokens), dtype=np.int32)
    mask = np.full((1, 1, len(tokens), places), -1e30, np.float32)
    mask[0, 0, positions[:, None] >= np.arange(places)] = 0
    inputs: dict[str, Array] = {"tokens": np.array([tokens], np.int32), "input_pos": positions, "mask": mask}
    began = time.perf_counter()
    outputs = engine.call(name, inputs)
    return time.perf_counter() - began, outputs


def chat(engine: Caller, tokens: list[int]) -> Round:
    """One prefill, and then a step for each of the text's next tokens."""
    places = engine.input_shapes("decode")["mask"][-1]
    prefill, _ = timed_step(engine, f"prefill_{PROMPT}", tokens[:PROMPT], 0, places)
    steps = [timed_step(engine, "decode", [tokens[at]], at, places) for at in range(PROMPT, PROMPT + STEPS)]
    rates = {"prefill": PROMPT / prefill, "decode": 1 / statistics.median(seconds for seconds, _ in steps)}
    return Round(rates, prefill + steps[0][0], np.array([logits.ravel() for _, (logits,) in steps]))


def read_text(engine: Caller, tokens: list[int]) -> Round:
    """The scores after each token but the last."""
    places = engine.input_shapes("decode")["mask"][-1]
    steps = [timed_step(engine, "decode", [token], at, places)[1][0].ravel() for at, token in enumerate(tokens[:-1])]
    return Round({}, 0, np.array(steps))


def _embed_one(engine: Caller, lengths: dict[str, int], tokens: list[int]) -> Array:
    if engine.signatures == [""]:
        ids = np.array([tokens], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(engine.call("", inputs)[0].sum((0, 1)))
    if not lengths:
        return engine.call(engine.signatures[0], {"ids": np.array(tokens, np.int32)})[0].ravel()
    length, name = min((length, name) for name, length in lengths.items() if length >= len(tokens))
    padded = np.zeros((2, 1, length), np.int32)
    padded[0, 0, : len(tokens)], padded[1, 0, : len(tokens)] = tokens, 1
    return engine.call(name, {"ids": padded[0], "mask": padded[1]})[0].ravel()


def embed(engine: Caller, sentences: list[list[int]]) -> Round:
    """One sentence at a time: at its own length, or padded to the nearest that the file has."""
    lengths = {name: int(name.removeprefix("embed_")) for name in engine.signatures if name.startswith("embed_")}
    began = time.perf_counter()
    vectors = [_embed_one(engine, lengths, sentences[0])]
    first = time.perf_counter() - began
    vectors += [_embed_one(engine, lengths, tokens) for tokens in sentences[1:]]
    return Round({"sentences": len(sentences) / (time.perf_counter() - began)}, first, np.array(vectors))


def classify(engine: Caller, picture: Array) -> Round:
    (name,) = engine.input_shapes(engine.signatures[0])
    began = time.perf_counter()
    (logits,) = engine.call(engine.signatures[0], {name: picture})
    seconds = time.perf_counter() - began
    return Round({"pictures": 1 / seconds}, seconds, logits)
