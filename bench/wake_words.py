"""Times pymicro-wakeword, unchanged, on its own libtensorflowlite_c.so and on nnport's. It needs espeak-ng.

Each runs in processes of its own, on features that are computed beforehand. The time is from the model's opening to its
last result.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import time
import wave
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
STANDIN = ROOT / os.environ.get("NNPORT_BUILD", "build") / "lib/nnport/standin/libtensorflowlite_c.so"
ENGINES = {"nnport": STANDIN, "TensorFlow Lite": None}
WORDS = {"hey_jarvis": "Hey Jarvis.", "alexa": "Alexa.", "hey_mycroft": "Hey Mycroft.", "okay_nabu": "Okay Nabu."}
RATE = 16000
FRAMES_BETWEEN_WAKINGS = 100  # a second: one utterance may cross the threshold twice


def _spoken(text: str, voice: str) -> bytes:
    """After two seconds of silence."""
    with wave.open(io.BytesIO(subprocess.check_output(["espeak-ng", "--stdout", "-v", voice, text]))) as sound:
        samples, rate = np.frombuffer(sound.readframes(sound.getnframes()), "<i2"), sound.getframerate()
    resampled = np.interp(np.arange(0, len(samples), rate / RATE), np.arange(len(samples)), samples)
    return bytes(4 * RATE) + bytes(resampled.astype("<i2"))


def _serve(word: str, engine: str) -> None:
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    speech = b"".join(_spoken(text, voice) for voice in ("en-us+f4", "en-us") for text in WORDS.values())
    speech += _spoken("The quick brown fox jumps over the lazy dog.", "en-us")
    features = list(MicroWakeWordFeatures().process_streaming(speech))
    start = time.perf_counter()
    listener = MicroWakeWord.from_builtin(Model(word), libtensorflowlite_c_path=ENGINES[engine])
    probabilities = []
    for _ in range(3):
        probabilities += [listener.process_streaming_prob(each) for each in features]
        listener.reset()
    seconds = time.perf_counter() - start
    heard = np.flatnonzero(np.array(probabilities) > listener.probability_cutoff)
    wakings = int((np.diff(heard, prepend=-FRAMES_BETWEEN_WAKINGS) >= FRAMES_BETWEEN_WAKINGS).sum())
    report = {"seconds": seconds, "probabilities": probabilities, "wakings": wakings}
    print(json.dumps(report | {"on nnport": "libneuralnetworks" in Path("/proc/self/maps").read_text()}))


def run(word: str, engine: str) -> dict[str, Any]:
    """Its `seconds`, `probabilities` and `wakings`, and whether it ran `on nnport`."""
    return dict(json.loads(subprocess.check_output([sys.executable, __file__, "--serve", engine, word])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=list(WORDS), help=f"of {list(WORDS)}")
    parser.add_argument("--rounds", type=int, default=3, help="the least time of so many counts")
    parser.add_argument("--serve", choices=ENGINES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        _serve(options.words[0], options.serve)
        return
    print("| Model | nnport, ms | TensorFlow Lite, ms | Lead |\n|---|--:|--:|--:|")
    for word in options.words:
        rounds = [[run(word, engine)["seconds"] for engine in ENGINES] for _ in range(options.rounds)]
        ours, theirs = np.min(rounds, axis=0) * 1000
        print(f"| {word} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
