"""A conversation, and the replies in it."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from nnport.chat.bundle import is_bundle, read_bundle
from nnport.chat.decoder import ContextFullError, Decoder
from nnport.chat.language import Language, Message, read_folder
from nnport.chat.sampling import Sampler
from nnport.model import load


class Reply:
    """Iterate over it for pieces of text as they are computed, or `read` the rest at once."""

    def __init__(
        self, decoder: Decoder, language: Language, sampler: Sampler, prompt: list[int], max_tokens: int | None
    ) -> None:
        self.message: Message = {"role": "assistant", "content": ""}
        self.prompt_tokens = prompt
        self.tokens: list[int] = []
        self.stop: Literal["end", "max_tokens", "context"] | None = None
        self.seconds_to_first_token = 0.0
        self._later_seconds: list[float] = []
        self._pieces = language.spell(self._generate(decoder, language, sampler, max_tokens))

    @property
    def text(self) -> str:
        """As far as it has been read."""
        return self.message["content"]

    @property
    def tokens_per_second(self) -> float:
        """Of those after the first; 0 if there are none."""
        return len(self._later_seconds) / sum(self._later_seconds) if self._later_seconds else 0

    def read(self) -> str:
        """Finishes it, and returns the whole text."""
        for _ in self:
            pass
        return self.text

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        piece = next(self._pieces)
        self.message["content"] += piece
        return piece

    def _generate(
        self, decoder: Decoder, language: Language, sampler: Sampler, max_tokens: int | None
    ) -> Iterator[int]:
        while len(self.tokens) != max_tokens:
            if len(self.prompt_tokens) + len(self.tokens) > decoder.context:
                self.stop = "context"
                return
            began = time.perf_counter()
            logits = decoder.logits(self.prompt_tokens + self.tokens)
            logits[[token for token in language.suppressed if token < logits.size]] = -np.inf
            token = sampler(logits)
            if self.tokens:
                self._later_seconds.append(time.perf_counter() - began)
            else:
                self.seconds_to_first_token = time.perf_counter() - began
            if token in language.stops:
                self.stop = "end"
                return
            self.tokens.append(token)
            yield token
        self.stop = "max_tokens"


class Chat:
    """One conversation. `messages` holds it, and may be changed between replies."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        tokeniser: str | os.PathLike[str] | None = None,
        system: str | None = None,
        threads: int = 0,
    ) -> None:
        """`model` is a .litertlm bundle, or a .tflite file whose tokeniser lies beside it or at `tokeniser`."""
        path = Path(model)
        self.decoder = Decoder(load(path, threads=threads, signature="decode"))
        try:
            if tokeniser is None and is_bundle(path):
                self._language = read_bundle(path)
            else:
                self._language = read_folder(path.parent if tokeniser is None else Path(tokeniser))
            import jinja2  # noqa: F401
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(f"{error}: install nnport[chat]", name=error.name) from None
        self.messages: list[Message] = [] if system is None else [{"role": "system", "content": system}]

    def reply(
        self,
        prompt: str,
        *,
        max_tokens: int | None = None,
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float = 1,
        seed: int | None = None,
    ) -> Reply:
        """Adds the prompt, and the reply as it is read, to the conversation. A temperature of 0 is greedy."""
        if max_tokens is not None and max_tokens < 1:
            raise ValueError(f"max_tokens: expected 1 or more, found {max_tokens}")
        sampler = Sampler(temperature, top_k, top_p, seed)
        question = {"role": "user", "content": prompt}
        tokens = self._language.encode([*self.messages, question])
        if not tokens:
            raise ValueError("expected a prompt with at least one token")
        if len(tokens) > self.decoder.context:
            raise ContextFullError(
                f"the conversation takes {len(tokens)} tokens, but the model's context holds {self.decoder.context}"
            )
        reply = Reply(self.decoder, self._language, sampler, tokens, max_tokens)
        self.messages += [question, reply.message]
        return reply
