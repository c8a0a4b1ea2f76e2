"""Rotary embedding becomes one step, in each way that it is written."""

import numpy as np
import pytest
from expressions import join, kernels_of

rng = np.random.default_rng(0)
X, OTHER = rng.normal(size=(2, 1, 3, 5, 8))
WHOLE, HALF = rng.normal(size=(2, 1, 5, 8)), rng.normal(size=(2, 1, 5, 4))

HALVES = {
    "SLICE": lambda x: (x.columns(0, 4), x.columns(4, 8)),
    "STRIDED_SLICE": lambda x: (x.strided_columns(0, 4), x.strided_columns(-4, 8)),
    "SPLIT": lambda x: x.split(2),
}


def as_a_sum(x, cosines, sines, low, high):
    return x * cosines + join([-high, low]) * sines


def as_halves(low, high, cosines, sines, *rest):
    return join([low * cosines - high * sines, high * cosines + low * sines, *rest])


@pytest.mark.parametrize("halves", HALVES.values(), ids=HALVES)
def test_both_forms(halves):
    assert kernels_of(lambda x, c, s: as_a_sum(x, c, s, *halves(x)), X, *WHOLE) == ["rope"]
    assert kernels_of(lambda x, c, s: as_halves(*halves(x), c, s), X, *HALF) == ["rope"]


def test_operands_in_the_other_order():
    def swapped(x, c, s):
        return s * join([x.columns(4, 8) * -1.0, x.columns(0, 4)]) + c * x

    assert kernels_of(swapped, X, *WHOLE) == ["rope"]


def test_part_of_each_row():
    wide = rng.normal(size=(1, 3, 5, 12))

    def in_a_sum(x, c, s):
        return as_a_sum(x.columns(2, 10), c, s, x.columns(2, 6), x.columns(6, 10))

    def in_halves(x, c, s):
        low, high, rest = x.split(3)
        return as_halves(low, high, c, s, rest)

    assert kernels_of(in_a_sum, wide, *WHOLE) == ["rope"]
    assert "rope" in kernels_of(in_halves, wide, *HALF)


SUM_MISSES = {
    "halves in order": lambda x, y, c, s: as_a_sum(x, c, s, x.columns(4, 8), x.columns(0, 4)),
    "another's halves": lambda x, y, c, s: as_a_sum(x, c, s, *y.split(2)),
    "halves of two": lambda x, y, c, s: as_a_sum(x, c, s, x.columns(0, 4), y.columns(4, 8)),
    "overlapping": lambda x, y, c, s: as_a_sum(x, c, s, x.columns(0, 4), x.columns(3, 7)),
    "unequal": lambda x, y, c, s: as_a_sum(x, c, s, x.columns(0, 3), x.columns(3, 8)),
    "every other": lambda x, y, c, s: as_a_sum(x, c, s, x.strided_columns(0, 8, 2), x.columns(4, 8)),
    "not negated": lambda x, y, c, s: x * c + join([x.columns(4, 8), x.columns(0, 4)]) * s,
    "doubled": lambda x, y, c, s: x * c + join([x.columns(4, 8) * -2.0, x.columns(0, 4)]) * s,
    "one angle for a row": lambda x, y, c, s: as_a_sum(x, c.columns(0, 1), s.columns(0, 1), *x.split(2)),
    "angles of two shapes": lambda x, y, c, s: as_a_sum(x, c, y, *x.split(2)),
}
HALF_MISSES = {
    "turned the other way": lambda a, b, c, s: join([a * c + b * s, b * c - a * s]),
    "angles swapped in the second": lambda a, b, c, s: join([a * c - b * s, b * s + a * c]),
    "halves swapped": lambda a, b, c, s: as_halves(b, a, c, s),
    "stacked": lambda a, b, c, s: join([a * c - b * s, b * c + a * s], 2),
}


@pytest.mark.parametrize("form", SUM_MISSES)
def test_near_miss_of_the_sum(form):
    assert "rope" not in kernels_of(SUM_MISSES[form], X, OTHER, *WHOLE)


@pytest.mark.parametrize("form", HALF_MISSES)
def test_near_miss_of_the_halves(form):
    assert "rope" not in kernels_of(lambda x, c, s: HALF_MISSES[form](*x.split(2), c, s), X, *HALF)
