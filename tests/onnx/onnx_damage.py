"""Seeded damage to an .onnx file, and the check that the command answers or refuses whatever comes of it."""

import random
import time
from collections import Counter, defaultdict

from command import written
from damage import outcome

# By field: a message, or the kind of damage that its bytes are open to.
TENSOR = {1: "shapes", 2: "numbers", 5: "numbers", 7: "numbers", 8: "names", 9: "numbers"}
DECLARATION = {1: "names", 2: {1: {1: "numbers", 2: {1: {1: "shapes"}}}}}
GRAPH = {5: TENSOR, 11: DECLARATION, 12: DECLARATION}
GRAPH[1] = {1: "names", 2: "names", 4: "names", 5: {1: "names", 3: "numbers", 5: TENSOR, 6: GRAPH, 8: "numbers"}}
MODEL = {7: GRAPH, 8: {2: "numbers"}}
KINDS = ["numbers", "shapes", "numbers", "names", "lengths", "numbers", "bits", "truncation"]


def places_in(content):
    """Where the bytes of each kind are. Of long runs only the start counts."""
    places = defaultdict(list)

    def varint(at):
        number = shift = 0
        while content[at] & 0x80:
            number, shift, at = number | (content[at] & 0x7F) << shift, shift + 7, at + 1
        return number | content[at] << shift, at + 1

    def visit(at, end, schema):
        while at < end:
            tag, start = varint(at)
            number, at = varint(start) if tag & 7 in (0, 2) else (0, start + (4 if tag & 7 == 5 else 8))
            if tag & 7 == 2:
                places["lengths"].append(start)
                start, at = at, at + number
            kind = schema.get(tag >> 3)
            if isinstance(kind, dict):
                visit(start, at, kind)
            elif kind:
                places[kind] += range(max(start, at - 2), at) if kind == "names" else range(start, min(at, start + 16))

    visit(0, len(content), MODEL)
    return places


def damaged(content, places, kind, dice):
    if kind == "truncation":
        return content[: dice.randrange(1, len(content))]
    result = bytearray(content)
    for _ in range(dice.choice([1, 1, 1, 2, 8])):
        at, other = (dice.choice(places.get(kind) or range(len(content))) for _ in range(2))
        result[at] = (
            dice.choice([0, 1, 2, 0x7F, 0xFF, content[other], content[at] + 1, content[at] ^ 1 << dice.randrange(8)])
            % 256
        )
    return result


def sweep(name, content, rounds, arguments=("--random",)):
    """Counts the outcomes under 1 GiB. A run may be cut short, as damage can make a loop endless."""
    places, outcomes = places_in(content), Counter()
    for number in range(rounds):
        dice = random.Random(f"{name} {number}")
        path = written("damaged.onnx", damaged(content, places, KINDS[number % len(KINDS)], dice))
        start = time.monotonic()
        outcomes[outcome(["run", path, *arguments, "--threads", "2", "--time-limit", "8"], 1 << 30)] += 1
        outcomes["over 8 s"] += time.monotonic() - start > 8
    return +outcomes
