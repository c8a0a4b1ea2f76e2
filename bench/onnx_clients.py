"""Programs for ONNX Runtime, run unchanged on it and through nnport.standin, in processes of their own."""

import contextlib
import copy
import io
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import files, onnx_files

_SENTENCES = [
    "The ferry leaves at dawn.",
    "Please water the tomatoes twice a week while we are away.",
    "Nobody expected the old bridge to outlast the new one, least of all the engineers who had built them both.",
    "Which train goes to the airport?",
    "After a long and rather tedious meeting, the committee agreed that it would meet again on Thursday.",
    "Snow is forecast for the hills.",
    "The library opens at nine and closes early on Saturdays.",
    "She packed a map, a flask of tea and far too many books.",
]


def _magika() -> Any:
    from magika import Magika

    documents = [path.read_bytes() for path in sorted((files.ROOT / "demo").iterdir()) if path.is_file()]
    documents += [Path(module.__file__ or "").read_bytes() for module in (json, copy, pickle, tempfile)]
    documents += [json.dumps(_SENTENCES * count, indent=count).encode() for count in range(1, 9)]
    documents += [" ".join(_SENTENCES[:count]).encode() for count in range(2, 9)]
    identify = Magika().identify_bytes
    return [(str(found.output.label), found.score) for found in map(identify, documents)]


def _rapidocr() -> Any:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    read, pages = RapidOCR(), []
    for count, (width, height) in enumerate([(640, 480), (600, 600), (520, 420)], 2):
        picture = Image.new("RGB", (width, height), "white")
        for row, sentence in enumerate(_SENTENCES[count : 2 * count]):
            line = " ".join(sentence.split()[: 3 + row])
            ImageDraw.Draw(picture).text((20, 30 + 70 * row), line, "black", ImageFont.load_default(26))
        found = read(picture)
        pages.append((list(found.txts), list(found.scores), found.boxes))
    return pages


def _piper() -> Any:
    from piper import PiperVoice, SynthesisConfig

    voice, repeatable = PiperVoice.load(onnx_files.FILES["piper"]()), SynthesisConfig(noise_scale=0, noise_w_scale=0)
    texts = [_SENTENCES[i] for i in (0, 1, 3, 5, 6)]
    return [chunk.audio_float_array for text in texts for chunk in voice.synthesize(text, repeatable)]


def _silero() -> Any:
    """Its package imports PyTorch, so this feeds the file as that does: 64 earlier samples, and the state."""
    import onnxruntime

    session = onnxruntime.InferenceSession(str(onnx_files.FILES["silero_vad"]()))
    t = np.arange(16000 * 40) / 16000
    vowel = sum(np.sin(2 * np.pi * k * np.cumsum(120 + 30 * np.sin(5 * t)) / 16000) / k for k in range(1, 20))
    sound = 0.1 * vowel * (t % 2 > 1) * np.sin(9 * t) ** 2 + np.random.default_rng(0).normal(0, 0.003, t.size)
    chances = []
    for rate, step in (16000, 512), (8000, 256):
        samples, state = sound[:: 16000 // rate].astype(np.float32), np.zeros((2, 1, 128), np.float32)
        for end in range(2 * step, len(samples), step):
            feed = {"input": samples[None, end - step * 9 // 8 : end], "state": state, "sr": np.array(rate, np.int64)}
            chance, state = session.run(None, feed)
            chances.append(chance.item())
    return chances


def _minilm(name: str) -> Any:
    """Embeds texts one at a time, and then in padded batches."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(str(onnx_files.minilm_tokeniser())).compile()
    session = onnxruntime.InferenceSession(str(onnx_files.FILES[name]()))
    batches = [[" ".join(_SENTENCES[first : first + count])] for count in (1, 2, 4) for first in range(8)]
    embeddings = []
    for batch in [*batches, [" ".join(_SENTENCES)], _SENTENCES[:4], _SENTENCES]:
        rows = [[token for token in tokeniser.encode(text).ids if token] for text in batch]  # 0 is the padding
        ids = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows], np.int64)
        mask = (ids > 0).astype(np.int64)
        (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
        embeddings += list((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True))
    return np.array(embeddings)


def _mobilenet() -> Any:
    import onnxruntime

    session = onnxruntime.InferenceSession(str(onnx_files.FILES["mobilenet_v2_qdq"]()))
    return np.concatenate([session.run(None, {"picture": each})[0] for each in onnx_files.photographs(24, 1)])


# Each with the files that it runs.
CLIENTS: dict[str, tuple[Callable[[], Any], list[str]]] = {
    "magika": (_magika, ["magika"]),
    "RapidOCR": (_rapidocr, ["ocr_detect", "ocr_turn", "ocr_read"]),
    "Silero VAD": (_silero, ["silero_vad"]),
    "Piper": (_piper, ["piper"]),
    "MiniLM": (lambda: _minilm("minilm"), ["minilm"]),
    "MiniLM int8": (lambda: _minilm("minilm_int8"), ["minilm_int8"]),
    "MiniLM 4 bits": (lambda: _minilm("minilm_4_bits"), ["minilm_4_bits"]),
    "MobileNet v2 QDQ": (_mobilenet, ["mobilenet_v2_qdq"]),
}


def _record_feeds(feeds: dict[str, list[dict[str, Any]]]) -> None:
    import onnxruntime

    original = onnxruntime.InferenceSession.run

    def recording(session: Any, names: Any, feed: dict[str, Any], *rest: Any) -> Any:
        types = {each.name: each.type[len("tensor(") : -1].replace("float", "float32") for each in session.get_inputs()}
        arrays = {name: np.array(feed[name], dtype) for name, dtype in types.items()}
        feeds.setdefault(str(session._model_path), []).append(arrays)
        return original(session, names, feed, *rest)

    onnxruntime.InferenceSession.run = recording


def _serve(client: str) -> None:
    feeds: dict[str, list[dict[str, Any]]] = {}
    _record_feeds(feeds)
    with contextlib.redirect_stdout(io.StringIO()):
        results = CLIENTS[client][0]()
    loaded = {
        "nnport": "nnport.onnxruntime" in sys.modules,
        "ONNX Runtime": "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text(),
    }
    engines = [name for name in loaded if loaded[name]]
    pickle.dump({"results": results, "engines": engines, "feeds": feeds}, sys.stdout.buffer)


def run(client: str, engine: str) -> dict[str, Any]:
    """Its `results`, the `engines` that were in its process, and the `feeds` that it gave each file, by path."""
    for name in CLIENTS[client][1]:
        onnx_files.FILES[name]()
    through = ["-m", "nnport.standin"] if engine == "nnport" else []
    command = [sys.executable, *through, "-m", "bench.onnx_clients", client]
    environment = os.environ | {"PYTHONPATH": str(files.ROOT / "python")}
    done = subprocess.run(command, cwd=files.ROOT, env=environment, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{client} failed on {engine}:\n{done.stderr.decode(errors='replace')}")
    return dict(pickle.loads(done.stdout))


def feeds_of(name: str) -> Path:
    """A pickled list of what a client gives this file, in order."""
    folder = files.default_folder() / "onnx"
    if not (folder / f"{name}.feeds").exists():
        client, (_, names) = next(item for item in CLIENTS.items() if name in item[1][1])
        feeds = run(client, "ONNX Runtime")["feeds"]
        for each in names:
            with files.write_whole(folder / f"{each}.feeds") as partial:
                partial.write_bytes(pickle.dumps(feeds[str(onnx_files.FILES[each]())]))
    return folder / f"{name}.feeds"


if __name__ == "__main__":
    _serve(sys.argv[1])
