"""Embeds each line of a text file, and saves the vectors as the rows of a .npy file.

The model is a sentence encoder. It has one signature of open length, or one for each of several lengths, and gives
either a vector for the sentence or one for each token.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import nnport
from nnport.arrays import Array
from nnport.chat.tokenisers import JsonTokeniser


def length_of(model: nnport.Model, longest: int) -> int:
    return model.inputs[0].shape[-1] or longest


def embed(model: nnport.Model, tokens: list[int]) -> Array:
    """An open length is never padded."""
    ids, mask = np.zeros((2, length_of(model, len(tokens))), np.int32)
    ids[: len(tokens)], mask[: len(tokens)] = tokens, 1
    inputs = {spec.name: mask if "mask" in spec.name else ids * ("type" not in spec.name) for spec in model.inputs}
    result = model.run(inputs)[model.outputs[0].name]
    vector: Array = result[0, : len(tokens)].mean(0) if result.ndim == 3 else result.reshape(-1)
    return vector / float(np.linalg.norm(vector))


def embed_all(first: nnport.Model, tokeniser: JsonTokeniser, lines: list[str], most_tokens: int) -> Array:
    models = sorted(
        [first.signature(name) for name in first.signatures] or [first], key=lambda m: length_of(m, most_tokens)
    )
    longest = min(length_of(models[-1], most_tokens), most_tokens)
    vectors = []
    for number, line in enumerate(lines, 1):
        tokens = tokeniser.encode(line, framed=True)
        if len(tokens) > longest:
            print(f"line {number}: cut from {len(tokens)} tokens to {longest}", file=sys.stderr)
            del tokens[longest - 1 : -1]
        vectors.append(embed(next(model for model in models if length_of(model, longest) >= len(tokens)), tokens))
    return np.array(vectors, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .tflite or .onnx file")
    parser.add_argument("tokeniser", type=Path, help="its tokenizer.json")
    parser.add_argument("sentences", type=Path, help="in UTF-8, one on each line")
    parser.add_argument("vectors", type=Path, help="the .npy file to write")
    parser.add_argument("--most-tokens", type=int, default=512, help="that the model has positions for; default: 512")
    options = parser.parse_args()
    try:
        with options.sentences.open(encoding="utf-8-sig") as file:
            lines = [line.removesuffix("\n") for line in file]
        tokeniser = JsonTokeniser(options.tokeniser.read_bytes())
        np.save(options.vectors, embed_all(nnport.load(options.model), tokeniser, lines, options.most_tokens))
    except (nnport.NnportError, OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
