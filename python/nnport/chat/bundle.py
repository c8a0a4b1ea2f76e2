"""What a .litertlm bundle holds besides its model, which the library finds for itself."""

import os
import struct
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any, BinaryIO

from nnport.chat.language import Language
from nnport.chat.tokenisers import JsonTokeniser, PieceTokeniser, Tokeniser

_PIECES, _METADATA, _JSON = 4, 5, 6  # kinds of section
_START, _STOPS, _AFFIXES, _TEMPLATE, _SUPPRESSED = 1, 2, 3, 7, 9  # fields of the metadata
_MOST_JSON_BYTES = 1 << 28

# Older bundles give only the text before and after each role's turn.
_ROLES = {"user": 1, "assistant": 2, "system": 3}
_AFFIX_TEMPLATE = (
    "{% for m in messages %}{{ affixes[m.role][0] + m.content + affixes[m.role][1] }}{% endfor %}"
    "{{ affixes.assistant[0] }}"
)


def is_bundle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8) == b"LITERTLM"


def _read(file: BinaryIO, begin: int, end: int) -> bytes:
    if not begin <= end <= os.fstat(file.fileno()).st_size:
        raise ValueError("truncated or damaged: a section lies outside the file")
    file.seek(begin)
    return file.read(end - begin)


def _sections(file: BinaryIO) -> dict[int, tuple[int, int]]:
    """Where the last of each kind begins and ends. The header is a FlatBuffer."""
    header = _read(file, 32, int.from_bytes(_read(file, 24, 32), "little"))

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(f"<{form}", header, at)[0])

    def follow(at: int) -> int:
        return at + number("I", at)

    def place(table: int, slot: int) -> int:
        layout = table - number("i", table)
        offset = number("H", layout + 4 + 2 * slot) if 4 + 2 * slot < number("H", layout) else 0
        return table + offset if offset else 0

    def scalar(table: int, slot: int, form: str) -> int:
        return number(form, place(table, slot)) if place(table, slot) else 0

    listing = follow(place(follow(place(follow(0), 1)), 0))
    tables = (follow(listing + 4 + 4 * i) for i in range(number("I", listing)))
    return {scalar(table, 3, "B"): (scalar(table, 1, "Q"), scalar(table, 2, "Q")) for table in tables}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for i in range(10):
        number |= (data[at + i] & 127) << 7 * i
        if data[at + i] < 128:
            break
    return number, at + i + 1


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """The bytes of each occurrence of each field of a protocol buffer."""
    fields, at = defaultdict(list), 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 == 2:
            length, at = _varint(message, at)
        else:
            length = _varint(message, at)[1] - at if tag & 7 == 0 else {1: 8, 5: 4}[tag & 7]
        fields[tag >> 3].append(message[at : at + length])
        at += length
    return fields


def _field(message: bytes, number: int) -> bytes:
    return b"".join(_fields(message)[number])


def _numbers(token_ids: bytes) -> list[int]:
    packed, numbers, at = _field(token_ids, 1), [], 0
    while at < len(packed):
        number, at = _varint(packed, at)
        numbers.append(number & 0x7FFFFFFF)
    return numbers


def _tokeniser(file: BinaryIO, sections: dict[int, tuple[int, int]]) -> Tokeniser:
    if _PIECES in sections:
        return PieceTokeniser(_read(file, *sections[_PIECES]))
    if _JSON not in sections:
        raise ValueError("expected a tokeniser in the bundle, found none")
    return JsonTokeniser(zlib.decompressobj().decompress(_read(file, *sections[_JSON])[8:], _MOST_JSON_BYTES))


def _language(tokeniser: Tokeniser, metadata: bytes) -> Language:
    def tokens(either: bytes) -> list[int]:
        return _numbers(_field(either, 1)) or tokeniser.encode(_field(either, 2).decode())

    def ends_a_turn(stop: list[int]) -> bool:
        """It is one token, or a token with a name in brackets and then the space between turns."""
        name = tokeniser.name(stop[0])
        return len(stop) == 1 or (name[:1] + name[-1:] in ("<>", "[]") and not tokeniser.decode(stop[1:]).strip())

    start = tokens(_field(metadata, _START))
    stops = {stop[0] for stop in map(tokens, _fields(metadata)[_STOPS]) if stop and ends_a_turn(stop)}
    variables: dict[str, Any] = {
        "bos_token": "".join(map(tokeniser.name, start)),
        "eos_token": tokeniser.name(min(stops)) if stops else "",
    }
    template = _field(metadata, _TEMPLATE).decode()
    if not template and (affixes := _field(metadata, _AFFIXES)):
        template = _AFFIX_TEMPLATE
        variables["affixes"] = {
            role: [_field(_field(affixes, number), side).decode() for side in (1, 2)] for role, number in _ROLES.items()
        }
    return Language(tokeniser, template, variables, start, stops, _numbers(_field(metadata, _SUPPRESSED)))


def read_bundle(path: Path) -> Language:
    try:
        with path.open("rb") as file:
            sections = _sections(file)
            return _language(_tokeniser(file, sections), _read(file, *sections.get(_METADATA, (0, 0))))
    except (struct.error, zlib.error, LookupError, UnicodeError) as error:
        raise ValueError(f"{path}: damaged: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
