"""Holding nnport to LiteRT on drawn models.

Where all of LiteRT's modes that run a model agree, nnport must agree with them, unless that is a known fault of
LiteRT's. Otherwise NumPy decides. A refusal is a fault if any mode of LiteRT's gives the answer.

    python -m tests.tflite.drawn.judge FIRST_SEED COUNT [OPERATOR...]
"""

import collections
import functools
import sys

import numpy as np

from nnport import NnportError
from nnport.runner import Runner
from tests.tflite.drawn import arithmetic, custom, indexing, layers, movement, stablehlo, state  # noqa: F401 (they add their recipes)
from tests.tflite.drawn.dice import Answer, draw, recipes
from tests.tflite.drawn.litert import LiteRT
from tests.tflite.drawn.litert_faults import litert_fault
from tests.tflite.writer import Tensor

DEVICES = None, "nnapi-reference"


def difference(found, right, answer, share=0):
    """How an output differs from `right`, or None. `share` of its range is allowed on top of the answer's room."""
    if (found.dtype, found.shape) != (right.dtype, right.shape):
        return f"{found.dtype}{list(found.shape)}, not {right.dtype}{list(right.shape)}"
    close = (found == right) | (answer.free if answer.values.shape == right.shape else False)
    if answer.room or answer.precision:
        a, b = (y.astype(np.result_type(y, float)) for y in (found, right))
        size = np.where(np.isfinite(b), abs(b), 0)
        if right.dtype.kind in "fc":
            precision = max(
                1e-12 if right.dtype == np.float64 else 1e-4, 4 * np.finfo(right.dtype).eps, answer.precision
            )
            room = answer.room + share * size.max(initial=1) + precision * size
        else:
            room = answer.room + share * 2.0 ** (8 * right.itemsize)
        with np.errstate(invalid="ignore"):
            close |= abs(a - b) <= room
    close |= (found != found) & (right != right)
    wrong = np.flatnonzero(~close)
    if wrong.size:
        at = wrong[0]
        return f"{wrong.size} of {right.size} wrong: element {at} is {found.flat[at]}, not {right.flat[at]}"
    return None


def first_difference(found, right, answers, share=0):
    each = zip(found, right, answers, strict=True)
    return next((f"output {i} has {how}" for i, three in enumerate(each) if (how := difference(*three, share))), None)


def as_litert_gives(y):
    return y.astype(y.dtype.name.replace("4", "8")) if y.dtype.name in ("int4", "uint4") else y


def run_nnport(model, runs, device):
    try:
        with Runner(model, device=device, threads=1) as runner:
            return [as_litert_gives(y) for inputs in runs for y in runner(*inputs)]
    except NnportError as error:
        return str(error)


def fault_in(found, d, results):
    """Why an answer of nnport's is wrong, or None."""
    if d.invalid:
        return "it gives an answer to what is invalid"
    free = d.unwritten(*found) if d.unwritten else [False] * len(found)
    answers = d.answers or [
        Answer(Tensor(y), y, 1e-4 * (y.dtype.kind == "f"), at) for y, at in zip(found, free, strict=True)
    ]
    share = d.litert_room
    unanimous = results and not any(first_difference(other, results[0], answers, share) for other in results)
    if unanimous:
        how = [first_difference(found, result, answers, share) for result in results]
        if all(how):
            return f"against LiteRT, {how[-1]}"
    if d.answers:
        how = first_difference(found, [answer.values for answer in answers], answers)
        return how and f"against NumPy, {how}"
    if results and all(first_difference(found, other, answers, share) for other in results):
        return "it agrees with none of LiteRT's modes"
    return None


def is_answered_by(results, d):
    right = d.answers and [answer.values for answer in d.answers]
    return any(not right or not first_difference(result, right, d.answers, d.litert_room) for result in results)


def describe(d):
    def form(t):
        steps = "" if t.scale is None else "q"
        values = t.array.tolist() if t.array.size <= 6 else ""
        return f"{'const ' * t.constant}{steps}{t.type or t.array.dtype}{list(t.array.shape)}{values}"

    name, inputs, outputs, options = d.operator
    return f"{name}({', '.join(form(t) for t in inputs if t)}) -> {', '.join(map(form, outputs))}; {options}"


class Tally:
    def __init__(self):
        self.faults, self.refusals = [], []
        self.counts = collections.Counter()

    def judge(self, litert, name, seed):
        d = draw(name, seed)
        model = d.file.write()
        peer = functools.cache(lambda: [result for result in litert(model, d.runs) if isinstance(result, list)])
        results = [] if d.invalid or litert_fault(d) else peer()
        for device in DEVICES:
            found = run_nnport(model, d.runs, device)
            where = f"{name}, seed {seed}, on {device or 'the default devices'}"
            if not isinstance(found, str):
                self.counts["answered"] += 1
                self.counts["compared with LiteRT"] += bool(results)
                if why := fault_in(found, d, results):
                    self.faults.append(f"{where}: {why}\n    {describe(d)}")
            elif d.invalid:
                self.counts["invalid"] += 1
            elif is_answered_by(peer(), d):
                self.faults.append(f"{where}: LiteRT runs what is refused: {found}\n    {describe(d)}")
            else:
                self.counts["refused"] += 1
                self.refusals.append(f"{where}: {found}")


def compare(litert, name, seeds):
    tally = Tally()
    for seed in seeds:
        tally.judge(litert, name, seed)
    return tally


if __name__ == "__main__":
    first, count, *names = sys.argv[1:]
    with LiteRT() as peer:
        for operator in names or recipes:
            outcome = compare(peer, operator, range(int(first), int(first) + int(count)))
            print(operator, dict(outcome.counts), flush=True)
            for line in outcome.faults:
                print("  WRONG", line)
            for line in outcome.refusals:
                print("  refused", line)
