"""The custom operators that LiteRT registers, but for the detector's."""

import numpy as np

from tests.tflite.drawn.dice import QUANTISED, draws, real
from tests.tflite.writer import flex_map


@draws("AudioSpectrogram")
def spectrogram(d, _):
    length, stride, squared = d.between(2, 40), d.between(1, 50), d.chance(0.5)
    sound = d.tensor("float32", [d.between(1, 150), d.between(1, 3)], -1, 1, edges=[])
    starts = np.arange(0, len(sound.array) - length + 1, stride)
    frames = real(sound).T[:, starts[:, None] + np.arange(length)] * np.hanning(length + 1)[:-1]
    y = abs(np.fft.rfft(frames, 1 << (length - 1).bit_length())) ** (1 + squared)
    options = flex_map(window_size=length, stride=stride, magnitude_squared=squared)
    d.operator([sound], d.result("float32", y, 1e-4), options)


@draws("Mfcc")
def cepstrum(d, _):
    bins, bands, rate = d.pick([33, 129, 257]), d.between(1, 40), d.pick([8000, 16000, 44100])
    count, lowest, highest = d.between(1, bands), d.pick([0, 20, 125.5]), d.pick([3800, 4000.0, rate // 2])
    power = d.tensor("float32", [d.between(1, 2), d.size(), bins], 0, 9, edges=[0])
    hertz, low, high = np.arange(bins) * (rate / 2 / (bins - 1)), int(lowest), int(highest)
    edges = np.linspace(*np.log1p(np.divide([low, high], 700)), bands + 2)
    filters = np.array([np.interp(np.log1p(hertz / 700), edges, peak) for peak in np.eye(bands + 2)[1:-1]])
    filters[:, : int(1.5 + low / hertz[1])] = 0
    logs = np.log(np.maximum(np.sqrt(real(power)) @ filters.T, 1e-12))
    y = logs @ np.cos(np.outer(np.arange(bands) + 0.5, np.arange(count)) * np.pi / bands) * np.sqrt(2 / bands)
    options = flex_map(
        lower_frequency_limit=lowest,
        upper_frequency_limit=highest,
        filterbank_channel_count=bands,
        dct_coefficient_count=count,
    )
    d.operator([power, d.parameter([rate], "int32")], d.result("float32", y, 2e-4), options)


@draws("aeq.hadamard_rotation")
def rotation(d, _):
    size = 2 ** d.between(0, 11)
    x = d.tensor("float32", [*d.between(1, 3, d.between(1, 2)), size * d.between(1, 2)], edges=[])
    y = real(x).reshape(-1, *[2] * (size.bit_length() - 1))
    for axis in range(1, y.ndim):
        y = np.stack([y.take(0, axis) + sign * y.take(1, axis) for sign in (1, -1)], axis) / np.sqrt(2)
    d.operator([x], d.result("float32", y.reshape(x.array.shape), 1e-4), flex_map(hadamard_size=size))


@draws("NumericVerify")
def verify(d, _):
    x, checks = d.tensor(d.pick(QUANTISED), d.shape()), d.chance(0.3)
    near = np.float32(real(x) + d.rng.uniform(-2, 2, x.array.shape) * x.scale)
    answer = d.result("float32", real(x) - near)
    answer.free = checks  # LiteRT then writes nothing
    if checks and d.edgy and near.size:
        near, d.draw.invalid = np.float32(near + 1), True
    d.operator([x, near], answer, flex_map(tolerance=3.0, log_if_failed=checks))
