"""Each converter's way to write a norm becomes one step, and what only looks like a norm keeps its meaning."""

import numpy as np
import pytest
from expressions import kernels_of

rng = np.random.default_rng(0)
N, EPSILON, RELU = 12, 0.01, [np.int8(1)]
GAIN, BIAS = rng.normal(size=(2, N))
# As many rows as columns, so that a statistic or a gain could be laid along either.
X, OTHER = rng.normal(1, 2, size=(2, 1, N, N))


def variance(x):
    return x.squared_difference(x.mean()).mean()


def litert_torch(x):
    mean = x.mean((0, 2), keep=False)
    scale = (x.squared_difference(mean.reshape(1, N, 1)).mean((0, 2), keep=False) + EPSILON).rsqrt()
    return (x * scale.reshape(1, N, 1) + (0.0 - scale * mean).reshape(1, N, 1)) * GAIN + BIAS


def tensorflow(x):
    mean = x.mean()
    terms = [x.squared_difference(mean).mean(), (x - mean).mean().square()]
    scale = (x.apply("SUB", terms, lambda a, b: np.maximum(a - b, 0), RELU) + EPSILON).rsqrt() * GAIN
    return x * scale + (BIAS - mean * scale)


def keras(x):
    scale = (variance(x) + EPSILON).rsqrt() * GAIN
    return x * scale + (-x.mean() * scale + BIAS)


def fused_batch_norm(x):
    image = x.reshape(1, N, N, 1)
    mean = image.mean((0, 2, 3))
    scale = (image.squared_difference(mean).mean((0, 2, 3)) + EPSILON).rsqrt()
    return (image * scale - mean * scale).reshape(1, N, N) * GAIN + BIAS


def flax(x):
    mean = x.mean()
    return (x - mean) * ((((x * x).mean() - mean * mean).maximum(0.0) + EPSILON).rsqrt() * GAIN) + BIAS


def torch_onnx(x):
    centred = x - x.mean()
    return centred / ((centred**2.0).mean() + EPSILON).sqrt() * GAIN + BIAS


LAYER_NORMS = {
    **{form.__name__: form for form in (litert_torch, tensorflow, keras, fused_batch_norm, flax, torch_onnx)},
    "gain first": lambda x: GAIN * (x - x.mean()) / (variance(x) + EPSILON).sqrt() + BIAS,
    "sums": lambda x: (x - x.sum() / float(N)) * (EPSILON + (x.sum() * (1 / N) - x).square().sum() / float(N)).rsqrt(),
}
RMS_NORMS = {
    "litert-torch": lambda x: x * ((x * x).mean(keep=False) + EPSILON).reshape(1, N, 1).rsqrt() * GAIN,
    "torch.onnx": lambda x: GAIN * (x * (1.0 / ((x**2.0).mean() + EPSILON).sqrt())),
    "power": lambda x: x * (x.square().mean() + EPSILON) ** -0.5,
    "two gains and a number": lambda x: x / (x.square().mean() + EPSILON).sqrt() * GAIN * BIAS * 3.0,
}


@pytest.mark.parametrize("form", LAYER_NORMS)
def test_layer_norm(form):
    assert kernels_of(LAYER_NORMS[form], X) == ["layer norm"]


@pytest.mark.parametrize("form", RMS_NORMS)
def test_rms_norm(form):
    assert kernels_of(RMS_NORMS[form], X) == ["rms norm"]


def inverse_deviation(x):
    return (variance(x) + EPSILON).rsqrt()


def shifted(x, shift):
    scale = inverse_deviation(x)
    return x * scale + shift(x.mean(), scale)


NEAR_MISSES = {
    "another's deviation": lambda x, y: (x - x.mean()) * inverse_deviation(y),
    "another's mean": lambda x, y: (x - y.mean()) * inverse_deviation(x),
    "not centred": lambda x, y: x * inverse_deviation(x),
    "centred the other way": lambda x, y: (x.mean() - x) * inverse_deviation(x),
    "centred for the mean square": lambda x, y: (x - x.mean()) * (x.square().mean() + EPSILON).rsqrt(),
    "along the columns": lambda x, y: x * (x.square().mean((1,)) + EPSILON).rsqrt(),
    "over everything": lambda x, y: x * (x.square().mean((1, 2)) + EPSILON).rsqrt(),
    "laid along the columns": lambda x, y: x * (x.square().mean(keep=False) + EPSILON).rsqrt(),
    "mean laid along the columns": lambda x, y: (x - x.mean(keep=False)) * inverse_deviation(x),
    "unbiased": lambda x, y: x * (x.square().sum() / (N - 1.0) + EPSILON).rsqrt(),
    "a sum": lambda x, y: x * (x.square().sum() + EPSILON).rsqrt(),
    "epsilon outside": lambda x, y: x / (x.square().mean().sqrt() + EPSILON),
    "epsilon for each row": lambda x, y: x * (x.square().mean() + np.abs(GAIN[:, None])).rsqrt(),
    "times the root": lambda x, y: x * (x.square().mean() + EPSILON).sqrt(),
    "over the inverse": lambda x, y: x / (x.square().mean() + EPSILON).rsqrt(),
    "twice the inverse": lambda x, y: x * (2.0 / (x.square().mean() + EPSILON).sqrt()),
    "a fourth power": lambda x, y: x * ((x**4.0).mean() + EPSILON).rsqrt(),
    "a product": lambda x, y: x * ((x * y).mean() + 99.0).rsqrt(),
    "a floor": lambda x, y: x * (x.square().mean().maximum(5.0) + EPSILON).rsqrt(),
    "less another's mean": lambda x, y: (x - x.mean()) * (x.square().mean() - y.mean().square() + 99.0).rsqrt(),
    "mean added": lambda x, y: shifted(x, lambda mean, scale: mean * scale),
    "mean not scaled": lambda x, y: shifted(x, lambda mean, scale: -mean * inverse_deviation(y)),
    "bias for each row": lambda x, y: shifted(x, lambda mean, scale: BIAS[:, None] - mean * scale),
    "clamped": lambda x, y: x.apply(
        "MUL", [x, (x.square().mean() + EPSILON).rsqrt()], lambda a, b: np.maximum(a * b, 0), RELU
    ),
}


@pytest.mark.parametrize("form", NEAR_MISSES)
def test_near_miss(form):
    assert not {"layer norm", "rms norm"} & set(kernels_of(NEAR_MISSES[form], X, OTHER))


@pytest.mark.parametrize(
    "after",
    [
        lambda y: y * GAIN[:, None],
        lambda y: y + BIAS[:, None],
        lambda y: (y + BIAS) * GAIN,
        lambda y: y + BIAS + GAIN,
        lambda y: y * OTHER,
        lambda y: y * GAIN.reshape(N, 1, 1),
        lambda y: y.reshape(N * 2, N // 2) * GAIN[: N // 2],
    ],
)
def test_what_is_no_gain_or_bias_stays_outside(after):
    kernels = kernels_of(lambda x: after((x - x.mean()) * inverse_deviation(x)), X)
    assert kernels[0] == "layer norm"
    assert len(kernels) > 1


def test_the_steps_on_the_way_can_still_be_read():
    def norm_and_steps(x):
        mean, scale = x.mean(), inverse_deviation(x)
        bare = (x - mean) * scale
        return mean, scale, bare, bare * GAIN

    assert "layer norm" in kernels_of(norm_and_steps, X)
