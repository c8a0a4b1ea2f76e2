"""Many drawn models for each operator, against LiteRT and NumPy. Run with -s for the counts."""

import pytest

from tests.tflite.drawn import graphs, judge
from tests.tflite.drawn.dice import recipes
from tests.tflite.drawn.litert import LiteRT

SEEDS = range(400)


@pytest.mark.parametrize("name", recipes)
def test_no_answer_is_wrong(name):
    with LiteRT() as litert:
        tally = judge.compare(litert, name, SEEDS)
    print(name, dict(tally.counts))
    assert not tally.faults, "\n".join(tally.faults)
    assert tally.counts["answered"] > 2 * tally.counts["refused"], "\n".join(tally.refusals)


def test_graphs_whose_sizes_are_open_or_computed():
    faults, confirmed = graphs.sweep(range(3000))
    assert not faults, "\n".join(faults)
    assert confirmed > 0.8
