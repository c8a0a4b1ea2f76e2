"""How a model's conversations become tokens, and how its tokens become text."""

import datetime
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from nnport.chat.tokenisers import JsonTokeniser, PieceTokeniser, Tokeniser

Message = dict[str, str]

_NO_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"the chat template refuses the conversation: {reason}")


@dataclass
class Language:
    tokeniser: Tokeniser
    template: str  # in Jinja; with none, a reply continues the text
    variables: Mapping[str, Any]  # of the template
    start: list[int]  # every conversation begins with these
    stops: set[int]  # each ends a reply
    suppressed: list[int] = field(default_factory=list)

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """Ends where the model is to go on."""
        text = self._render(messages)
        if surrogate := re.search("[\ud800-\udfff]", text):
            raise ValueError(f"expected text that UTF-8 can hold, found {surrogate[0]!r}")
        tokens = self.tokeniser.encode(text)
        return tokens if tokens[: len(self.start)] == self.start else self.start + tokens

    def spell(self, tokens: Iterable[int]) -> Iterator[str]:
        """A token's text depends on those before it, and may be only part of a character."""
        window: list[int] = []
        spelt, before = 0, ""
        for token in tokens:
            window.append(token)
            text = self.tokeniser.decode(window)
            if len(text) > len(before) and not text.endswith("\N{REPLACEMENT CHARACTER}"):
                yield text[len(before) :]
                del window[:spelt]
                spelt, before = len(window), self.tokeniser.decode(window)
        if rest := self.tokeniser.decode(window)[len(before) :]:
            yield rest

    def _render(self, messages: Sequence[Message]) -> str:
        import jinja2.sandbox

        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda item, **options: json.dumps(item, **{"ensure_ascii": False} | options)
        environment.globals |= {"raise_exception": _refuse, "strftime_now": datetime.datetime.now().strftime}
        # These tags mark the text that training learns from.
        source = re.sub(r"(\{%-?\s*)(end)?generation\b", r"\1\2with", self.template or _NO_TEMPLATE)
        try:
            template = environment.from_string(source)
            return str(template.render(self.variables, messages=messages, add_generation_prompt=True))
        except (jinja2.TemplateError, TypeError) as error:
            raise ValueError(f"the chat template fails: {error}") from None


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{path}: expected JSON, found a fault: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{path}: expected a JSON object")
    return settings


def _read_tokeniser(path: Path) -> Tokeniser:
    if path.is_dir():
        found = [path / name for name in ("tokenizer.json", "tokenizer.model") if (path / name).exists()]
        if not found:
            raise FileNotFoundError(f"{path}: expected the model's tokenizer.json or tokenizer.model in this folder")
        path = found[0]
    try:
        return (JsonTokeniser if path.suffix == ".json" else PieceTokeniser)(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_folder(path: Path) -> Language:
    """From a folder as Hugging Face's libraries save it, or from the tokeniser's file in one."""
    tokeniser = _read_tokeniser(path)
    folder = path if path.is_dir() else path.parent
    settings = _settings(folder / "tokenizer_config.json")
    names = {
        key: token.get("content", "") if isinstance(token, dict) else token
        for key, token in settings.items()
        if key.endswith("_token") and isinstance(token, str | dict)
    }
    template = settings.get("chat_template") or ""
    if (folder / "chat_template.jinja").exists():
        template = (folder / "chat_template.jinja").read_text("utf-8-sig")
    elif isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), "")
    ends = _settings(folder / "generation_config.json").get("eos_token_id")
    stops = {*(ends if isinstance(ends, list) else [ends]), *tokeniser.encode(names.get("eos_token", ""))[-1:]} - {None}
    # A template says for itself whether a conversation has a start token.
    start = names.get("bos_token", "") if settings.get("add_bos_token") and not template else ""
    return Language(tokeniser, template, names, tokeniser.encode(start), stops)
