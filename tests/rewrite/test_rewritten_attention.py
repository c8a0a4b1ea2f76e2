"""Attention becomes one step however a converter arranges its heads, and copies nothing that heads share."""

import numpy as np
import pytest
from expressions import join, kernels_of

rng = np.random.default_rng(0)
# Several sizes are equal, so that shapes alone do not tell the dimensions apart.
T, KEYS, GROUP, HEADS, D = 6, 2, 2, 4, 6
Q, K, V = rng.normal(size=(1, T, HEADS, D)), *rng.normal(size=(2, 1, T, KEYS, D))
SEEN = np.tril(np.ones((1, 1, T, T), bool))
MASK = np.where(SEEN, 0, -np.inf)
ATTENDING = {"visible places", "attention"}


def by_head(x):
    return x.transpose(0, 2, 1, 3)


def by_token(x):
    return by_head(x.reshape(1, HEADS, T, D)).reshape(1, T, HEADS * D)


def repeated(x):
    return by_head(x).reshape(1, KEYS, 1, T, D).broadcast_to(1, KEYS, GROUP, T, D).reshape(1, HEADS, T, D)


def cached(q, k, v, mask):
    """As litert-torch exports a language model."""
    scores = (by_head(q) * 0.5).reshape(1, KEYS, GROUP * T, D).matmul(by_head(k), adjoint=True)
    return by_token((scores + join([mask] * GROUP, 2)).softmax().matmul(v.transpose(0, 2, 3, 1), adjoint=True))


def mask_for_each_group(q, k, v, mask):
    scores = by_head(q).reshape(1, KEYS, GROUP * T, D).matmul(by_head(k), adjoint=True)
    weights = (scores.reshape(KEYS, GROUP, T, T) + mask).reshape(1, KEYS, GROUP * T, T).softmax()
    return by_token(weights @ by_head(v))


def pytorch(q, k, v, mask):
    keys = (repeated(k) * 0.7).transpose(0, 1, 3, 2).reshape(HEADS, D, T)
    scores = by_head(q * 0.7).reshape(HEADS, T, D) @ keys
    return by_token((scores + mask).softmax().reshape(HEADS, T, T) @ repeated(v).reshape(HEADS, T, D))


def capped(q, k, v, mask):
    scores = by_head(q).matmul(repeated(k), adjoint=True) * 0.5
    return by_token((mask + (scores / 3.0).tanh() * 3.0).softmax() @ repeated(v))


def keras(q, k, v, mask):
    k, v = (x.reshape(1, T, KEYS, 1, D).tile(1, 1, 1, GROUP, 1).reshape(1, T, HEADS, D) for x in (k, v))
    return by_token(((by_head(q) @ k.transpose(0, 2, 3, 1)) / 2.0 + mask).softmax() @ by_head(v))


def groups_interleaved(q, k, v, mask):
    """Head h has the keys h % KEYS, not h // GROUP."""
    k, v = (by_head(x).tile(1, GROUP, 1, 1) for x in (k, v))
    return by_token((by_head(q).matmul(k, adjoint=True) + mask).softmax() @ v)


def nan_checked(q, k, v, mask):
    weights = (by_head(q).matmul(repeated(k), adjoint=True) + mask).softmax()
    return by_token(weights.apply("NOT_EQUAL", [weights, weights], np.not_equal).choose(0.0, weights) @ repeated(v))


FORMS = [cached, mask_for_each_group, pytorch, capped, keras, groups_interleaved, nan_checked]


@pytest.mark.parametrize("form", FORMS)
def test_one_step_and_no_copy(form):
    assert set(kernels_of(form, Q, K, V, MASK)) == ATTENDING


@pytest.mark.parametrize("hiding", [-np.inf, -1e30, -1e4])
@pytest.mark.parametrize("form", [cached, nan_checked])
def test_a_query_that_sees_nothing(form, hiding):
    """Beside -1e4 a float32 score keeps few digits, so the queries are small."""
    mask = np.where(np.tril(SEEN, -1), 0, hiding)
    assert "attention" in kernels_of(form, Q * (0 if hiding == -1e4 else 1), K, V, mask)


def jax(q, k, v, seen):
    queries = q.reshape(1, T, KEYS, GROUP, D).transpose(0, 2, 1, 3, 4).reshape(1, KEYS, T * GROUP, D)
    scores = (queries @ k.transpose(0, 2, 3, 1)).reshape(1, KEYS, T, GROUP, T) * 0.25
    weights = seen.choose(scores.transpose(3, 0, 1, 2, 4), -2.38e38).softmax()
    return v.transpose(0, 2, 3, 1) @ weights.transpose(1, 2, 4, 0, 3).reshape(1, KEYS, T, GROUP * T)


def scores_of(q, k):
    return by_head(q).matmul(repeated(k), adjoint=True)


BIAS = rng.normal(size=(HEADS, T, T))
OTHER_FORMS = {
    "jax": jax,
    "filled where true": lambda q, k, v, seen: seen.choose(-3e38, scores_of(q, k)).softmax() @ repeated(v),
    "bias, then chosen": lambda q, k, v, seen: seen.choose(scores_of(q, k) + BIAS, -np.inf).softmax() @ repeated(v),
    "chosen, then bias": lambda q, k, v, seen: (seen.choose(scores_of(q, k), -1e30) + BIAS).softmax() @ repeated(v),
    "two biases": lambda q, k, v, seen: (scores_of(q, k) + BIAS + MASK).softmax() @ repeated(v),
    "a bias for each query": lambda q, k, v, seen: (scores_of(q, k) + BIAS[..., :1]).softmax() @ repeated(v),
    "a number added": lambda q, k, v, seen: (scores_of(q, k) + 2.0).softmax() @ repeated(v),
    "beta": lambda q, k, v, seen: scores_of(q, k).softmax(0.3) @ repeated(v),
    "negated": lambda q, k, v, seen: (-scores_of(q, k)).softmax() @ repeated(v),
    "keys times queries": lambda q, k, v, seen: scores_of(q, k).transpose(0, 1, 3, 2).softmax() @ repeated(v),
    "the same for each head": lambda q, k, v, seen: repeated(v).matmul(repeated(k), True).softmax() @ repeated(v),
    "weights read too": lambda q, k, v, seen: (weights := scores_of(q, k).softmax(), weights @ repeated(v)),
    "a product as the bias": lambda q, k, v, seen: (scores_of(q, k) + scores_of(q, v)).softmax() @ repeated(v),
    "keys repeated along the places": lambda q, k, v, seen: (
        by_head(q).matmul(repeated(k).tile(1, 1, 2, 1), True).softmax() @ join([repeated(v), repeated(k)], 2)
    ),
}


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_other_forms(form):
    assert "attention" in kernels_of(OTHER_FORMS[form], Q, K, V, SEEN)


NEAR_MISSES = {
    "summed over the queries": lambda q, k, v, seen: scores_of(q, k).softmax().transpose(0, 1, 3, 2) @ repeated(v),
    "softmax over pairs of rows": lambda q, k, v, seen: (
        scores_of(q, k).reshape(-1, 2 * T).softmax().reshape(1, HEADS, T, T) @ repeated(v)
    ),
    "weights scaled": lambda q, k, v, seen: (scores_of(q, k).softmax() * BIAS) @ repeated(v),
    "mask scaled": lambda q, k, v, seen: ((scores_of(q, k) + BIAS) * 0.5).softmax() @ repeated(v),
    "mask under beta": lambda q, k, v, seen: (scores_of(q, k) + BIAS).softmax(0.5) @ repeated(v),
    "mask capped": lambda q, k, v, seen: (scores_of(q, k) + BIAS).tanh().softmax() @ repeated(v),
    "mask subtracted": lambda q, k, v, seen: (scores_of(q, k) - BIAS).softmax() @ repeated(v),
    "a scale for each head": lambda q, k, v, seen: (scores_of(q, k) * BIAS[:, :1, :1]).softmax() @ repeated(v),
    "filled with a score": lambda q, k, v, seen: seen.choose(scores_of(q, k), -2.0).softmax() @ repeated(v),
    "negative cap": lambda q, k, v, seen: (scores_of(q, k).tanh() * -2.0).softmax() @ repeated(v),
    "scores broadcast": lambda q, k, v, seen: (scores_of(q, k) + np.stack([BIAS, -BIAS])).softmax() @ repeated(v),
    "weights broadcast": lambda q, k, v, seen: scores_of(q, k).softmax() @ join([repeated(v), repeated(k)], 0),
    "constant values": lambda q, k, v, seen: scores_of(q, k).softmax() @ BIAS,
}


@pytest.mark.parametrize("form", NEAR_MISSES)
def test_near_miss(form):
    assert "attention" not in kernels_of(NEAR_MISSES[form], Q, K, V, SEEN)


def test_scores_moved_at_random():
    """Whether or not the rewrite can follow the moves, the result is right."""
    fused = 0
    for seed in range(200):
        dice = np.random.default_rng(seed)
        batch, heads, queries, places, depth = dice.choice([1, 2, 3, 4, 6], 5)

        def moved(x, dice=dice):
            """In the same shape, but with its rows, or now and then all of its elements, in another order."""
            rows, factors = np.prod(x.shape[:-1]), []
            while len(factors) < 2:
                factors.append(dice.choice([size for size in (1, 2, 3, 4) if rows % size == 0]))
                rows //= factors[-1]
            order = dice.permutation(4) if dice.random() < 0.1 else [*dice.permutation(3), 3]
            return (
                x.reshape(*factors, rows, x.shape[-1]).transpose(*order).reshape(*x.shape) if dice.random() < 0.5 else x
            )

        def attend(q, k, v, mask, moved=moved):
            return moved(moved(moved(q).matmul(moved(k), True)) + moved(mask)).softmax() @ moved(v)

        def some(*sizes, dice=dice):
            return [dice.choice([1, size]) for size in sizes]

        shapes = [
            (batch, heads, queries, depth),
            (*some(batch, heads), places, depth),
            (*some(batch, heads), places, 2),
            some(batch, heads, queries, places),
        ]
        fused += "attention" in kernels_of(attend, *(dice.normal(size=shape) for shape in shapes))
    assert fused > 100
