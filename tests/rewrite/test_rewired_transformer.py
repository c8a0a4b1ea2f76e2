"""Near misses that nobody thought of: the tiny transformer with an operator changed or rewired, against LiteRT."""

import os
import random

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tiny_transformer import Model

from nnport.runner import Runner

ROUNDS = int(os.environ.get("NNPORT_DAMAGE_ROUNDS", "6")) * 15
ARITHMETIC = ["ADD", "SUB", "MUL"]


def rewire(graph, dice):
    """Keeps every shape and type."""
    at = dice.randrange(len(graph.operators))
    name, inputs, *rest = graph.operators[at]
    if name in ARITHMETIC and dice.random() < 0.3:
        graph.operators[at] = (dice.choice(ARITHMETIC), dice.sample(inputs, 2), *rest)
        return
    which = dice.randrange(len(inputs))
    old = inputs[which].array
    earlier = [t for _, reads, writes, *_ in graph.operators[:at] for t in reads + writes]
    alike = [t for t in earlier if (t.array.shape, t.array.dtype) == (old.shape, old.dtype) and old.dtype.kind == "f"]
    inputs[which] = dice.choice(alike[-6:] or [inputs[which]])


def test_the_result_is_that_of_the_plain_operators():
    fused = set()
    for seed in range(ROUNDS):
        dice, rng = random.Random(seed), np.random.default_rng(seed)
        file = Model(context=8, layers=1, inline_norms=True).file_of(4)
        for _ in range(3):
            rewire(file.main, dice)
        content = file.write()
        plain = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        plain.allocate_tensors()
        inputs = [(rng.random(t.array.shape) * 2).astype(t.array.dtype) for t in file.main.inputs]
        for details, array in zip(plain.get_input_details(), inputs, strict=True):
            plain.set_tensor(details["index"], array)
        plain.invoke()
        expected = plain.get_tensor(plain.get_output_details()[-1]["index"])
        with Runner(content, threads=1) as runner:
            actual = runner(*inputs)[-1]
            fused.add(sum(step.kernel in ("attention", "rope", "rms norm") for step in runner.profile()))
        if np.isfinite(expected).all():
            np.testing.assert_allclose(actual, expected, 0, 1e-3 * (1 + np.abs(expected).max()), err_msg=f"seed {seed}")
    assert fused >= {4, 5, 6}
