"""Races nnport on the files that make_files.py has made, and prints Markdown tables."""

import argparse
import contextlib
import functools
import itertools
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench.transformers import race, tasks
from bench.transformers.engines import Caller, CompiledModel, Interpreter, Nnport, OnnxRuntime
from bench.transformers.race import Entry
from bench.worker import Worker
from nnport.arrays import Array
from nnport.chat.tokenisers import JsonTokeniser

LINES = Path(__file__).with_name("text.txt").read_text().splitlines()
ENGINES: dict[str, type[Caller]] = {
    "nnport": Nnport,
    "LiteRT Interpreter": Interpreter,
    "LiteRT CompiledModel": CompiledModel,
}
FORMS = {"chat": ["i8", "i4"], "embed": ["f32", "i8"], "vit": ["i8"], "perplexity": ["i8", "i4"]}
GGUF_FORMS = {"i8": "Q8_0", "i4": "Q4_0"}
LEAST_COSINE = 0.9  # below it an engine is wrong, and not just rounded


def _table(title: str, rows: Iterable[Iterable[str]]) -> None:
    heading, *body = ([*row] for row in rows)
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)], *body]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def _show(title: str, entries: dict[str, Entry], exact: Array) -> bool:
    """A lead is that of nnport's fastest entry. Returns whether all of its entries are right."""
    rates = list(entries["nnport"].rounds[0])
    ours = [entry for name, entry in entries.items() if name.startswith("nnport")]
    best = {rate: max(ours, key=lambda entry: entry.rate(rate)) for rate in rates}
    rows = [["Engine", *(text for rate in rates for text in (f"{rate}/s", "Lead")), "First, s", "MiB", "Cosine"]]
    for name, entry in entries.items():
        row = [name]
        for rate in rates:
            lead = "" if name.startswith("nnport") else f"{best[rate].lead_over(entry, rate):.2f}"
            row += [f"{entry.rate(rate):.3g}" if entry.rate(rate) < 100 else f"{entry.rate(rate):.0f}", lead]
        if entry.results is None:
            row += [""] * 3
        else:
            cosine = race.cosines(entry.results, exact).mean()
            row += [f"{entry.seconds_to_first:.2f}", f"{entry.added_bytes / 2**20:.0f}", f"{cosine:.5f}"]
        rows.append(row)
    _table(title, rows)
    return all(entry.results is not None and race.cosines(entry.results, exact).mean() > LEAST_COSINE for entry in ours)


def _float_results(path: Path, task: race.Task, data: object, threads: int) -> Array:
    """LiteRT's on the float32 file. They are kept beside it."""
    kept = path.with_name(f"{path.stem}.{task.__name__}.npy")
    if not kept.exists() or kept.stat().st_mtime < max(
        each.stat().st_mtime for each in (path, Path(__file__).with_name("text.txt"))
    ):
        results = race.race({"": (CompiledModel, path)}, {}, task, data, threads, 0)[""].results
        np.save(kept, np.asarray(results))
    return np.asarray(np.load(kept))


def _text_tokens(folder: Path) -> list[int]:
    return JsonTokeniser((folder / "tokenizer.json").read_bytes()).encode(" ".join(LINES))


def _centred(logits: Array) -> Array:
    """Scores mean the same whatever is added to all of them."""
    return np.asarray(logits - logits.mean(-1, keepdims=True))


def chat(folder: Path, form: str, threads: int, rounds: int) -> bool:
    tokens, path = _text_tokens(folder), folder / f"smollm2_{form}.tflite"
    gguf = folder / f"smollm2_{GGUF_FORMS.get(form)}.gguf"
    outsiders = {}
    if gguf.exists() and shutil.which("llama-bench"):
        outsiders[f"llama.cpp {GGUF_FORMS[form]}"] = functools.partial(race.llama_bench, gguf, threads)
    exact = _float_results(folder / "smollm2_f32.tflite", tasks.chat, tokens, threads)
    entrants = {name: (kind, path) for name, kind in ENGINES.items()}
    entries = race.race(entrants, outsiders, tasks.chat, tokens, threads, rounds)
    for entry in entries.values():
        entry.results = None if entry.results is None else _centred(entry.results)
    right = _show(f"SmolLM2-135M, {form}, threads: {threads}", entries, _centred(exact))
    with contextlib.closing(Worker(Nnport)) as worker:
        worker.settle()
        worker.ask(tasks.open_file, path, threads)
        cache, in_use = worker.ask(tasks.cache_bytes)
    size, bandwidth = path.stat().st_size, race.bytes_read_in_a_second(threads)
    share = (size + in_use) * entries["nnport"].rate("decode") / bandwidth
    print(f"Decoding reads at {share:.0%} of the memory's {bandwidth / 1e9:.1f} GB/s.", end=" ")
    print(f"The file has {size / 2**20:.0f} MiB, and the cache {cache / 2**20:.0f}.\n")
    return right


def embed(folder: Path, form: str, threads: int, rounds: int) -> bool:
    tokeniser = JsonTokeniser((folder / "minilm_tokenizer.json").read_bytes())
    texts = [" ".join(LINES[first : first + count]) for first in range(len(LINES)) for count in (1, 2 + first % 2)]
    sentences = [tokeniser.encode(text, framed=True) for text in texts]
    padded, unpadded, onnx = (folder / f"minilm_{form}{end}" for end in (".tflite", "_open.tflite", ".onnx"))
    entrants = {name: (kind, padded) for name, kind in ENGINES.items()}
    entrants |= {f"{name}, open length": (ENGINES[name], unpadded) for name in ("nnport", "LiteRT Interpreter")}
    entrants |= {"nnport, ONNX": (Nnport, onnx), "ONNX Runtime": (OnnxRuntime, onnx)}
    exact = _float_results(folder / "minilm_f32.tflite", tasks.embed, sentences, threads)
    lengths = [len(tokens) for tokens in sentences]
    title = f"MiniLM-L6, {form}, {min(lengths)} to {max(lengths)} tokens, {np.mean(lengths):.0f} on average"
    entries = race.race(dict(sorted(entrants.items())), {}, tasks.embed, sentences, threads, rounds)
    return _show(f"{title}, threads: {threads}", entries, exact)


def vit(folder: Path, form: str, threads: int, rounds: int) -> bool:
    import skimage

    picture = (skimage.data.astronaut()[:448:2, :448:2].transpose(2, 0, 1)[None] / 127.5 - 1).astype(np.float32, "C")
    entrants = {name: (kind, folder / f"vit_{form}.tflite") for name, kind in ENGINES.items()}
    exact = _float_results(folder / "vit_f32.tflite", tasks.classify, picture, threads)
    entries = race.race(entrants, {}, tasks.classify, picture, threads, rounds)
    return _show(f"ViT-B/16, {form}, threads: {threads}", entries, exact)


def perplexity(folder: Path, form: str, threads: int, _: int) -> bool:
    tokens = _text_tokens(folder)
    exact = _float_results(folder / "smollm2_f32.tflite", tasks.read_text, tokens, threads)
    entrants = {name: (ENGINES[name], folder / f"smollm2_{form}.tflite") for name in ("nnport", "LiteRT CompiledModel")}
    entries = race.race(entrants, {}, tasks.read_text, tokens, threads, 0)
    results = {"The float32 file": exact} | {name: np.asarray(entry.results) for name, entry in entries.items()}
    rows = [
        [name, f"{race.perplexity(logits, tokens[1:]):.3f}", f"{race.divergence(logits, exact):.5f}"]
        for name, logits in results.items()
    ]
    _table(f"SmolLM2-135M, {form}, on {len(tokens)} tokens", [["Engine", "Perplexity", "Divergence"], *rows])
    return bool(race.cosines(_centred(results["nnport"]), _centred(exact)).mean() > LEAST_COSINE)


def main() -> int:
    runs = {run.__name__: run for run in (chat, embed, vit, perplexity)}
    parser = argparse.ArgumentParser(prog="python -m bench.transformers", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=runs, default=list(runs))
    parser.add_argument("--forms", nargs="+", choices=["f32", "i8", "i4"], help="default: those that each task has")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    options = parser.parse_args()
    right = True
    for task in options.tasks:
        counts = options.threads[-1:] if task == "perplexity" else options.threads
        for form, threads in itertools.product(options.forms or FORMS[task], counts):
            right &= runs[task](options.folder, form, threads, options.rounds)
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
