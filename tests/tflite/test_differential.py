"""A quick sample of drawn models, against LiteRT and NumPy. tests/full draws many more."""

import collections
import functools

import numpy as np
import pytest

from tests.tflite import operator_table
from tests.tflite.drawn import graphs, judge
from tests.tflite.drawn.dice import draw, recipes
from tests.tflite.drawn.litert import LiteRT

SEEDS = range(10)


@pytest.fixture(scope="module")
def tally_of():
    with LiteRT() as litert:
        yield functools.cache(lambda name: judge.compare(litert, name, SEEDS))


def test_every_operator_is_drawn():
    assert set(recipes) == {name for names in operator_table.rows().values() for name in names}


@pytest.mark.parametrize("name", recipes)
def test_no_answer_is_wrong(tally_of, name):
    tally = tally_of(name)
    assert not tally.faults, "\n".join(tally.faults)
    assert tally.counts["refused"] <= len(SEEDS) * len(judge.DEVICES) / 2, "\n".join(tally.refusals)


def test_most_models_are_answered_and_compared(tally_of):
    counts = sum((tally_of(name).counts for name in recipes), collections.Counter())
    assert counts["refused"] < 0.03 * counts["answered"]
    assert counts["compared with LiteRT"] > 0.55 * counts["answered"]
    assert counts["invalid"] > 0.02 * counts["answered"]


def test_the_judge_sees_a_refusal_of_what_litert_runs(monkeypatch):
    monkeypatch.setattr(judge, "run_nnport", lambda *_: "no")
    with LiteRT() as litert:
        assert "LiteRT runs what is refused: no" in judge.compare(litert, "ADD", SEEDS).faults[0]


def test_the_judge_sees_a_wrong_answer():
    d = next(d for seed in range(99) if (d := draw("TILE", seed)).answers[0].values.dtype == np.int32 and not d.invalid)
    right = d.answers[0].values
    assert judge.fault_in([right], d, [[right]]) is None
    assert "against NumPy" in judge.fault_in([right + 1], d, [])
    assert "against LiteRT" in judge.fault_in([right], d, [[right + 1]] * 3)
    assert judge.fault_in([right], d, [[right + 1], [right + 2]]) is None
    d.invalid = True
    assert "invalid" in judge.fault_in([right], d, [])


def test_graphs_whose_sizes_are_open_or_computed():
    faults, confirmed = graphs.sweep(range(100))
    assert not faults, "\n".join(faults)
    assert confirmed > 0.8
