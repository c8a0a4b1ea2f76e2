"""Times one call of a tiny model from Python, where the cost is all in the way there."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import nnport
import nnport.litert
from tests.tflite.writer import File, const

ROUNDS, CALLS = 200, 200


def _through(interpreter: Any, x: Any) -> Callable[[], object]:
    interpreter.allocate_tensors()
    (first,), (last,) = interpreter.get_input_details(), interpreter.get_output_details()
    source, result = first["index"], last["index"]

    def call() -> object:
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return call


def main() -> None:
    file, x = File(), np.ones((1, 8), np.float32)
    file.main.outputs = [file.main.add("FULLY_CONNECTED", [file.main.input(x), const(x.T @ x), None], x)]
    content = file.write()
    model = nnport.load(content)
    calls = {
        "LiteRT's `set_tensor`, `invoke` and `get_tensor`": _through(Interpreter(model_content=content), x),
        "The same, with `nnport.litert`": _through(nnport.litert.Interpreter(model_content=content), x),
        "`model(x)`": lambda: model(x),
    }
    rounds = [[timeit.timeit(call, number=CALLS) / CALLS for call in calls.values()] for _ in range(ROUNDS)]
    print("| Call | Microseconds |\n|---|--:|")
    for name, seconds in zip(calls, np.median(rounds, axis=0), strict=True):
        print(f"| {name} | {seconds * 1e6:.2f} |")


if __name__ == "__main__":
    main()
