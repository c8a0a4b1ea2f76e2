"""The operators' test cases, and variants of them that no change of one word would make."""

import random
from pathlib import Path

import numpy as np
from echo import End, echo
from tiny_transformer import MODEL_SECTION, bundle

from tests.tflite.cases import all_cases
from tests.tflite.writer import File, tensor

MAX_LENGTH = 16384
OPTIONS = [f"-max_len={MAX_LENGTH}", "-mutate_depth=2", "-cross_over=0", "-entropic_scale_per_exec_time=1"]


def feed(graph, t, dice):
    """Gives an operator `t` as a constant, an input, an empty input, or with sizes or a rank that depend on data."""
    way = dice.choice(["same"] * 4 + ["constant", "input", "empty", "open sizes", "open rank"])
    if t is None or (way == "same" and (t.constant or t.variable)):
        return t
    if way == "constant":
        return tensor(t, constant=True)
    array = t.array[:0] if way == "empty" and t.array.ndim else t.array
    x = graph.input(t, array=array, constant=False, variable=False)
    if not way.startswith("open"):
        return x
    form = tensor(x, open_dims=tuple(axis for axis in range(array.ndim) if dice.random() < 0.5))
    if way == "open rank":
        form = tensor(x, extra={0: None, 7: None, 8: False})
    return graph.add("TILE", [x, graph.input(np.int32(array.shape))], form)


def variant(operator, dice):
    name, inputs, outputs, options, intermediates = operator
    file = File()
    file.main.outputs = file.main.add(name, [feed(file.main, t, dice) for t in inputs], outputs, options, intermediates)
    return file


def files(variants, dice):
    for number, case in enumerate(all_cases().values()):
        yield case.file.write(data_after=number % 16 == 0)
        if len(case.file.main.operators) == 1:
            yield from (variant(case.file.main.operators[0], dice).write() for _ in range(variants))


def seeds():
    yield from (file for file in files(10, random.Random(0)) if len(file) <= MAX_LENGTH)
    yield bundle([(MODEL_SECTION, all_cases()["CONV_2D-4"].file.write(), "tf_lite_prefill_decode")])
    picture = End("uint8", (1, None, 2, 3), 0.5, mean=[1, 2, 3], std=[4], labels="a\nb")
    yield Path(echo(picture, End("float32", (4,), sample_rate=8000))).read_bytes()
