"""IF and WHILE, whose bodies each device runs."""

import numpy as np
import pytest
from checks import FLOATS, REALS, check, covers, each, random
from nnapi import B8, F32, I32, PC8, U8, Error, Model


def model_of(tensors, compute):
    model = Model()
    model.outputs = compute(model, *map(model.input, tensors))
    return model


@covers("IF")
@each("kind", REALS)
@each("condition", [False, True])
def test_if(name, kind, condition):
    a, b = random(kind, (2, 5)), random(kind, (2, 5))
    add = model_of([a, b], lambda m, a, b: [m.add("ADD", a, b, 0, shape=a.shape)])
    subtract = model_of([a, b], lambda m, a, b: [m.add("SUB", a, b, 0, shape=a.shape)])
    expected = kind.encode(a.real + b.real if condition else a.real - b.real)
    check(name, [B8.stored([condition]), add, subtract, a, b], expected)


@covers("WHILE")
@each("kind", FLOATS)
@each("turns", [0, 1, 4])
def test_while(name, kind, turns):
    """The first value is returned, the second is only state, and the third never changes."""
    values = random(kind, (3, 2)), I32.stored([0]), I32.stored([turns])
    condition = model_of(values, lambda m, _, i, n: [m.add("LESS", i, n, kind=B8, shape=[1])])
    body = model_of(
        values, lambda m, x, i, _: [m.add("ADD", x, x, 0, shape=x.shape), m.add("ADD", i, [1], 0, shape=[1])]
    )
    check(name, [condition, body, *values], kind.encode(np.ldexp(values[0].real, turns)))


@pytest.mark.parametrize(
    ("declared", "given", "reason"),
    [(U8(1, 2), U8(1, 3), "must have scale 1 and zero point 3"), (PC8([1, 2]), PC8([1, 3]), "per-channel scales")],
)
def test_a_branch_must_be_quantised_as_its_data_is(declared, given, reason):
    branch = model_of([random(declared, [2])], lambda m, x: [m.add("DEQUANTIZE", x, kind=F32, shape=[2])])
    with pytest.raises(Error, match=f"addOperation.*then-branch input 0.*{reason}"):
        check("IF", [B8.stored([1]), branch, branch, random(given, [2])], random(F32, [2]))
