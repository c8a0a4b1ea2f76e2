"""The two kinds of tokeniser that models come with, behind one interface."""

import re
from collections.abc import Sequence
from typing import Any, Protocol


class Tokeniser(Protocol):
    def encode(self, text: str) -> list[int]:
        """Knows the special tokens by their names, and adds none."""

    def decode(self, tokens: Sequence[int]) -> str:
        """Leaves out the special tokens."""

    def name(self, token: int) -> str: ...


class JsonTokeniser:
    """A tokenizer.json file."""

    def __init__(self, content: bytes) -> None:
        import tokenizers

        try:
            built: Any = tokenizers.Tokenizer.from_str(content.decode("utf-8-sig"))
        except Exception as error:  # the library raises no narrower type
            raise ValueError(f"expected a tokenizer.json file, found a fault: {error}") from None
        if tokenizers.__version__.startswith("0."):  # which transformers still asks for
            built.no_padding()
            built.no_truncation()
        else:
            built.padding = built.truncation = None
            built = built.compile()
        self._tokeniser = built

    def encode(self, text: str, framed: bool = False) -> list[int]:
        """If `framed`, with the tokens that an encoder expects around a sentence."""
        return [int(token) for token in self._tokeniser.encode(text, add_special_tokens=framed).ids]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokeniser.decode([token for token in tokens if self.name(token)]))

    def name(self, token: int) -> str:
        return str(self._tokeniser.id_to_token(token) or "")


class PieceTokeniser:
    """A SentencePiece model."""

    def __init__(self, content: bytes) -> None:
        import sentencepiece

        try:
            self._pieces = pieces = sentencepiece.SentencePieceProcessor(model_proto=content)
        except RuntimeError as error:
            raise ValueError(f"expected a SentencePiece model, found a fault: {error}") from None
        # The library reads the name of a control token as plain text.
        self._controls = {pieces.id_to_piece(i): i for i in range(len(pieces)) if pieces.is_control(i)}
        self._splitter = re.compile(f"({'|'.join(map(re.escape, self._controls)) or '(?!)'})")

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        for part in self._splitter.split(text):
            tokens += [self._controls[part]] if part in self._controls else self._pieces.encode(part)
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._pieces.decode([token for token in tokens if self.name(token)]))

    def name(self, token: int) -> str:
        return str(self._pieces.id_to_piece(token)) if 0 <= token < len(self._pieces) else ""
