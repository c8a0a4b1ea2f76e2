"""Table lookups, hashing and sampling."""

import nnapi
import numpy as np
import pytest
from checks import FLOATS, INT_MAX, INT_MIN, QUANTISED, REALS, check, check_refused, covers, each, philox, random
from nnapi import F32, I32, U8, Model

LONG_WORD = 2**64 - 1


@covers("EMBEDDING_LOOKUP")
@each("kind", [*REALS, I32])
@each("shape", [(4, 3), (4, 2, 1, 3, 2)])
def test_embedding_lookup(name, kind, shape):
    indices, values = np.int32([3, 0, 0, 2, 3]), random(kind, shape)
    check(name, [indices, values], kind.stored(values.data[indices]), exact=True)


@each("index", [-1, 4, INT_MIN, INT_MAX])
def test_embedding_lookup_refuses_an_index_out_of_range(index):
    reason = rf"(?=.*\[0, 4\)).*(index|is) {index}\b"
    check_refused("EMBEDDING_LOOKUP", [[0, index], random(F32, (4, 3))], F32, reason=reason)


@covers("HASHTABLE_LOOKUP")
@each("kind", [F32, I32, QUANTISED[0]])
@each("shape", [(5,), (5, 2, 3)])
def test_hashtable_lookup(name, kind, shape):
    """The keys are too far apart to compare by subtraction, and a miss gives zero bytes."""
    keys, wanted, values = [INT_MIN, -7, 0, 9, INT_MAX], [INT_MAX, 8, INT_MIN, 9, -8, -7], random(kind, shape)
    rows = [values.data[keys.index(key)] if key in keys else np.zeros(shape[1:]) for key in wanted]
    check(name, [wanted, keys, values], kind.stored(rows), U8.stored(np.isin(wanted, keys)), exact=True)


def test_lookups_refuse_wrong_shapes():
    check_refused("EMBEDDING_LOOKUP", [[0], random(F32, (4,))], F32, reason="values must have rank 2 or more, not 1")
    reason = r"keys must have shape \[4\], not \[3\]"
    check_refused("HASHTABLE_LOOKUP", [[0], [1, 2, 3], random(F32, (4, 2))], F32, U8, reason=reason)


def fingerprint(key):
    """FarmHash's Fingerprint64 of 8 to 16 bytes, as a signed number."""
    k2 = 0x9AE16A3B2F90404F
    m = k2 + 2 * len(key)

    def rotate(v, n):
        return (v >> n | v << 64 - n) & LONG_WORD

    def mix(v):
        v = v * m & LONG_WORD
        return v ^ v >> 47

    a, b = int.from_bytes(key[:8], "little") + k2 & LONG_WORD, int.from_bytes(key[-8:], "little")
    u, v = rotate(b, 37) * m + a, (rotate(a, 25) + b) * m
    return (mix(v ^ mix(u ^ v)) * m + 2**63 & LONG_WORD) - 2**63


@covers("LSH_PROJECTION")
@each("kind", FLOATS)
@each("data_kind", [*FLOATS, I32, QUANTISED[0]])
@pytest.mark.parametrize(("mode", "bit_count"), [(1, 5), (1, 32), (2, 3), (3, 4), (3, 31), (3, 32)])
def test_lsh_projection(name, kind, data_kind, mode, bit_count):
    seeds, weights = random(kind, (3, bit_count)), random(kind, (4,))
    data = random(data_kind, (4, 5 if data_kind.is_quantised else 3))
    hashes = [
        [fingerprint(seed.tobytes() + row.tobytes()) for row in data.data] for seed in np.float32(seeds.data).flat
    ]
    bits = np.float64(hashes) @ (weights.real if mode == 2 else np.ones(4)) > 0
    buckets = bits.reshape(3, -1) @ 2 ** np.arange(bit_count)[::-1] + (mode == 3) * np.arange(3) * 2**bit_count
    check(name, [seeds, data, weights if mode == 2 else kind, mode], (bits if mode == 2 else buckets).astype(np.int32))


@pytest.mark.parametrize(
    ("bit_count", "weight_count", "mode", "reason"),
    [
        (33, 0, 1, "at most 32 columns, not 33"),
        (2, 0, 4, "mode must be from 1 to 3, not 4"),
        (2, 0, 2, "weights must be given in mode 2"),
        (2, 4, 3, "weights must be omitted in mode 3"),
        (2, 3, 2, r"weights must have shape \[4\], not \[3\]"),
    ],
)
def test_lsh_projection_refuses(bit_count, weight_count, mode, reason):
    weights = random(F32, (weight_count,)) if weight_count else F32
    check_refused(
        "LSH_PROJECTION", [random(F32, (2, bit_count)), random(I32, (4, 2)), weights, mode], I32, reason=reason
    )


def uniform_stream(key, stream, count):
    """Two numbers to a block."""
    for block in range((count + 1) // 2):
        c = philox([key, key >> 32], stream << 64 | block)
        yield from (((a & 0xFFFFF) * 2**32 + b) / 2**52 for a, b in (c[:2], c[2:]))


@covers("RANDOM_MULTINOMIAL")
@each("kind", FLOATS)
@each("seeds", [[37, 42], [-5, 0], [0, INT_MIN]])
def test_random_multinomial(name, kind, seeds):
    logits, samples = random(kind, (3, 9), 999, 1001), 21
    logits.data[:, [0, 4, 8]] = np.nan, np.inf, -np.inf
    cdf = np.cumsum(np.where(np.isfinite(logits.real), np.exp(logits.real - 1001), 0), 1)
    uniform = np.fromiter(uniform_stream(*seeds, 3 * samples), float, 3 * samples).reshape(3, samples)
    expected = [np.searchsorted(row, u * row[-1], "right") for row, u in zip(cdf, uniform, strict=True)]
    check(name, [logits, samples, seeds], np.int32(expected))


def test_random_multinomial_draws_its_own_seeds():
    model, shares = Model(), np.float32([[0.1, 0.6, 0.3]])
    y = model.add("RANDOM_MULTINOMIAL", model.input(np.log(shares)), 10_000, [0, 0], kind=I32)
    first, second = (model.run([y], nnapi.REFERENCE)[0].data[0] for _ in range(2))
    assert (first != second).any()
    np.testing.assert_allclose(np.bincount(first) / first.size, shares[0], atol=0.05)  # ten standard deviations


@pytest.mark.parametrize(
    ("logits", "samples", "seeds", "reason"),
    [
        ([[0, 1], [np.nan, -np.inf]], 2, [1, 2], "row 1 has no finite logit"),
        ([[0, 1]], 0, [1, 2], "sample_count must be at least 1, not 0"),
        ([[0, 1]], 2, [1], r"seeds must have shape \[2\], not \[1\]"),
    ],
)
def test_random_multinomial_refuses(logits, samples, seeds, reason):
    check_refused("RANDOM_MULTINOMIAL", [np.float32(logits), samples, seeds], I32, reason=reason)
