"""A damaged file gets one line, or runs. NNPORT_DAMAGE_ROUNDS asks for a longer search, best under the sanitizers."""

import os
import random

import pytest

from nnport import NnportError
from nnport.runner import Runner
from tests.tflite.cases import all_cases

ROUNDS = int(os.environ.get("NNPORT_DAMAGE_ROUNDS", "6"))
# Large enough to pass any table, and either small or too large to be a size: a model that is merely huge is slow.
WORDS = [0, 1, 2, 3, 4, 7, 8, 9, 32, 127, 2**31 - 1, 2**31, 2**32 - 1, 2**32 - 2, 2**32 - 8]
# A loop whose counter is damaged runs until its time limit.
NAMES = [name for name in all_cases() if not name.startswith("WHILE")]


def survives(content):
    """Whether it ran."""
    try:
        with Runner(content, threads=1, time_limit=15) as model:
            if sum(t.array.size for t in model.inputs + model.outputs) < 2**20:
                model.run()
    except NnportError as error:
        assert str(error).startswith("the model: ") and "\n" not in str(error)
        return False
    return True


@pytest.mark.parametrize("part", range(8))
def test_changed_words(part):
    outcomes = set()
    for name in NAMES[part::8]:
        content, dice = all_cases()[name].file.write(), random.Random(name)
        # Most of a file is padding, so the damage goes where it holds something.
        places = [at for at in range(0, len(content), 4) if any(content[at : at + 4])]
        for _ in range(ROUNDS):
            damaged = bytearray(content)
            for at in dice.choices(places, k=dice.randint(1, 2)):
                damaged[at : at + 4] = dice.choice(WORDS).to_bytes(4, "little")
            outcomes.add(survives(bytes(damaged)))
    assert outcomes == {False, True}


@pytest.mark.parametrize("name", ["CONV_2D-4", "DENSIFY-2", "IF-0", "TFLite_Detection_PostProcess-0"])
@pytest.mark.parametrize("data_after", [False, True])
def test_every_truncation(name, data_after):
    content = all_cases()[name].file.write(data_after)
    assert survives(content)
    assert not any(survives(content[:length]) for length in range(0, len(content) - 32, 3))
