"""Choosing a token from its scores."""

import math

import numpy as np

from nnport.arrays import Array


class Sampler:
    def __init__(self, temperature: float, top_k: int | None, top_p: float, seed: int | None) -> None:
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature: expected 0 or more, found {temperature}")
        if top_k is not None and top_k < 1:
            raise ValueError(f"top_k: expected 1 or more, found {top_k}")
        if not 0 < top_p <= 1:
            raise ValueError(f"top_p: expected above 0 and at most 1, found {top_p}")
        if seed is not None and seed < 0:
            raise ValueError(f"seed: expected 0 or more, found {seed}")
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not math.isfinite(logits[best]):
            raise ValueError(f"expected finite scores from the model, found {logits[best]}")
        if not self._temperature:
            return best
        tokens = np.arange(logits.size)
        if self._top_k and self._top_k < logits.size:
            tokens = np.sort(np.argpartition(logits, -self._top_k)[-self._top_k :])
        with np.errstate(over="ignore", under="ignore"):
            weights = np.exp((logits[tokens].astype(float) - logits[best]) / self._temperature)
        if self._top_p < 1:
            descending = np.sort(weights)[::-1]
            least = descending[np.searchsorted(descending.cumsum(), self._top_p * descending.cumsum()[-1])]
            weights[weights < least] = 0
        totals = weights.cumsum()
        return int(tokens[np.searchsorted(totals, self._random.random() * totals[-1], "right")])
