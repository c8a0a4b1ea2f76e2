"""A language model's signatures and its cache, as a function of token numbers."""

import math
import re
from collections.abc import Sequence

import numpy as np

from nnport.arrays import Array
from nnport.model import Model
from nnport.spec import Spec

_HIDDEN = -1e30  # in a mask
_PREFILL_SPEED = 6  # about how many tokens a prefill takes in the time of one decoding step


class ContextFullError(ValueError):
    """There are more tokens than the model has places for."""


def _sizes(spec: Spec) -> tuple[int, ...]:
    if None in spec.shape:
        raise ValueError(f"input {spec.name!r}: expected fixed sizes, found {spec.shape}")
    return tuple(size or 0 for size in spec.shape)


class _Step:
    """A signature that takes so many tokens. Its cache is the inputs that are also outputs."""

    def __init__(self, model: Model, name: str) -> None:
        self._model = model = model.signature(name)
        outputs = {spec.name for spec in model.outputs}
        self.cache = [spec for spec in model.inputs if spec.name in outputs]
        self._own = {spec.name: np.zeros(_sizes(spec), spec.dtype) for spec in model.inputs if spec.name not in outputs}
        for wanted in "tokens", "input_pos":
            if wanted not in self._own:
                raise ValueError(f"signature {name!r}: expected the input {wanted!r}, found {list(self._own)}")
        if strange := self._own.keys() - {"tokens", "input_pos", "mask"}:
            raise ValueError(f"signature {name!r}: cannot tell what to give the input {min(strange)!r}")
        if not self.cache:
            raise ValueError(f"signature {name!r}: expected a cache, found no output with an input's name")
        if name == "decode" and "logits" not in outputs:
            raise ValueError("signature 'decode': expected the output 'logits'")
        self.length = self._own["input_pos"].size
        if self._own["tokens"].size != self.length:
            raise ValueError(f"signature {name!r}: expected a batch of 1, found tokens {self._own['tokens'].shape}")
        self._mask = self._own.get("mask")
        self.places = max(_sizes(self.cache[0])) if self._mask is None else self._mask.shape[-1]

    def run(self, tokens: Sequence[int], start: int, cache: dict[str, Array]) -> dict[str, Array]:
        """Too few tokens are padded with zeros, whose places a later step overwrites."""
        positions = np.arange(start, start + self.length)
        self._own["tokens"].flat[:] = [*tokens, *[0] * (self.length - len(tokens))]
        self._own["input_pos"].flat[:] = positions
        if self._mask is not None:
            seen = np.arange(self.places) <= positions[:, None]
            self._mask[...] = seen if self._mask.dtype == bool else np.where(seen, 0, _HIDDEN)
        return self._model.run(self._own | cache, out=cache)


class Decoder:
    """Scores the token that follows any others. It computes only those that it has not seen in their places."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._decode = _Step(model, "decode")
        self.context = self._decode.places  # the most tokens that it takes
        self._cache = {spec.name: np.zeros(_sizes(spec), spec.dtype) for spec in self._decode.cache}
        # A recurrent state, unlike a cache with a place for each token, cannot forget the last few.
        self._can_rewind = all(self.context in array.shape for array in self._cache.values())
        self._cached: list[int] = []
        # Preparing a signature takes time, so a name is trusted for its length.
        self._prefills: dict[str, _Step] = {}
        self._lengths = {
            name: int(match[1]) if match[1] else self._prefill(name).length
            for name in model.signatures
            if (match := re.fullmatch(r"prefill(?:_(\d+))?", name))
        }

    def logits(self, tokens: Sequence[int]) -> Array:
        """A score for each token of the vocabulary."""
        tokens = list(tokens)
        if not tokens:
            raise ValueError("expected at least one token")
        if len(tokens) > self.context:
            raise ContextFullError(f"expected at most the model's {self.context} tokens, found {len(tokens)}")
        self._rewind(tokens[:-1])
        while len(self._cached) < len(tokens) - 1:
            self._take_more(tokens[:-1])
        return self._take(self._decode, tokens, len(tokens) - 1)["logits"].reshape(-1)

    def _prefill(self, name: str) -> _Step:
        if name not in self._prefills:
            self._prefills[name] = _Step(self._model, name)
        return self._prefills[name]

    def _rewind(self, tokens: list[int]) -> None:
        if tokens[: len(self._cached)] == self._cached:
            return
        if not self._can_rewind:
            self._cached.clear()
            for array in self._cache.values():
                array.fill(0)
        pairs = enumerate(zip(tokens, self._cached, strict=False))
        del self._cached[next((i for i, (new, old) in pairs if new != old), len(tokens)) :]

    def _take_more(self, tokens: list[int]) -> None:
        """Takes the step that costs least for each token that it really takes."""
        left = len(tokens) - len(self._cached)
        longest = self.context if self._can_rewind else left

        def cost(name: str) -> tuple[float, int]:
            length = self._lengths[name]
            return (length / min(length, left) if 0 < length <= longest else math.inf), -length

        best = min(self._lengths, key=cost, default=None)
        step = self._prefill(best) if best and cost(best)[0] < _PREFILL_SPEED else self._decode
        # A chunk must fit the cache, so one near its end starts with tokens that are there already.
        self._take(step, tokens, min(len(self._cached), self.context - step.length))

    def _take(self, step: _Step, tokens: list[int], start: int) -> dict[str, Array]:
        chunk = tokens[start : start + step.length]
        outputs = step.run(chunk, start, self._cache)
        self._cached[start:] = chunk
        return outputs
