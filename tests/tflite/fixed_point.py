"""The fixed-point arithmetic of the format's integer LSTMs and SVDF, on arrays of int64. Qn means n fraction bits."""

import math

import numpy as np


def saturate(v, bits=16):
    return np.clip(v, -(1 << bits - 1), (1 << bits - 1) - 1)


def shift(v, n):
    """v / 2^n, with halves rounded away from zero."""
    return np.sign(v) * (np.abs(v) + (1 << n >> 1) >> n)


def times(a, b, n=15):
    """a b / 2^n, with halves rounded up."""
    return a * b + (1 << n - 1) >> n


def ratio(a, b, c):
    return np.float32(a) * np.float32(b) / np.float32(c)


def rescale(v, factor, halves_up=False):
    fraction, exponent = math.frexp(factor)
    v, right = times(v << max(exponent, 0), int(fraction * 2**31), 31), max(-exponent, 0)
    return np.where(halves_up, v + (1 << right >> 1) >> right, shift(v, right))


def q15(x):
    return round(x * 2**15)


def exp_of_minus(a, fraction_bits):
    """In Q15: Taylor's series around -1/8, times a factor for each bit of the number of whole quarters."""
    quarters, rest = np.divmod(np.abs(a) - 1, 1 << fraction_bits - 2)
    x = q15(1 / 8) - (rest + 1 << 15 - fraction_bits)
    square = times(x, x)
    higher = shift(times(shift(times(square, square), 2) + times(square, x), q15(1 / 3)) + square, 1)
    y = saturate(q15(math.exp(-1 / 8)) + times(q15(math.exp(-1 / 8)), x + higher))
    for bit in range(9):
        y = np.where(quarters >> bit & 1, times(y, q15(math.exp(-(2**bit) / 4))), y)
    return y


def two_over_one_plus(e):
    """In Q13, by Newton's method."""
    d = e + 2**15 >> 1
    x = round(48 / 17 * 2**13) + times(d, round(-32 / 17 * 2**13))
    for _ in range(3):
        x = x + 4 * times(x, 2**13 - times(d, x))
    return x


def sigmoid(a):
    """From Q12 to Q15."""
    p = saturate(2 * two_over_one_plus(exp_of_minus(a, 12)))
    return np.select([a > 0, a < 0], [p, 2**15 - 1 - p], 2**14)


def tanh(a, fraction_bits=12):
    return np.sign(a) * saturate(4 * (two_over_one_plus(exp_of_minus(a, fraction_bits - 1)) - 2**13))


def over_root(v, variance):
    """v / sqrt(variance), by Newton's method in Q28."""
    if variance <= 1:
        return times(v, 2**31 - 1, 31)
    fours = (29 - variance.bit_length()) // 2
    half, x = ((variance << 2 * fours + 2 >> 3) + 1) // 2, 2**28
    for _ in range(5):
        x = 8 * (times(3 * 2**27, x, 31) - times(half, min(64 * times(times(x, x, 31), x, 31), 2**31 - 1), 31))
    x = times(x, round(2**30.5), 31)
    return shift(times(v, x << max(fours - 11, 0), 31), max(11 - fours, 0))


def normalise(row, weights, bias, scale):
    mean = math.trunc(1024 * int(row.sum()) / len(row))
    variance = int((row * row).sum()) * (2**20 // len(row)) - mean**2 >> 20
    deviations = over_root(1024 * row - mean, variance if variance >= 1 else int(10000 * scale))
    return saturate(rescale(shift(deviations * weights + bias, 10), np.float32(scale) * 2**12))
