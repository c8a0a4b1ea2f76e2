"""Seeded damage to a .tflite file, and the check that the command answers or refuses whatever comes of it."""

import random
import struct
import subprocess
from collections import Counter, defaultdict

from command import PROGRAM, within, written

# By slot: a table, a list of tables, or the kind of damage that a vector's numbers are open to.
TENSOR = {0: "shapes", 4: {2: "numbers", 3: "numbers"}, 7: "shapes"}
OPERATOR = {1: "indices", 2: "indices", 4: {}, 5: "numbers"}
MODEL = {1: [{}], 2: [{0: [TENSOR], 1: "indices", 2: "indices", 3: [OPERATOR]}], 4: [{0: "numbers"}], 6: [{}], 7: [{}]}
KINDS = ["truncation", "bits", "shapes", "offsets", "indices", "numbers"]
EDGES = [0, 1, 2, 3, 255, 4096, 65536, 2**24, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]


def places_in(content):
    """Where the words of each kind are. Lengths count as offsets, and of long vectors only the start counts."""
    places = defaultdict(list)

    def read(form, at):
        return struct.unpack_from(form, content, at)[0]

    def follow(at, schema):
        start = at + read("<I", at)
        places["offsets"] += [at, start]
        if isinstance(schema, dict):
            return visit(start, schema)
        items = range(start + 4, min(start + 4 + 4 * read("<I", start), len(content) - 3), 4)
        if isinstance(schema, str):
            places[schema] += items[:8]
        else:
            for item in items:
                follow(item, schema[0])

    def visit(table, schema):
        layout = table - read("<i", table)
        for slot in range(read("<H", layout) // 2 - 2):
            offset = read("<H", layout + 4 + 2 * slot)
            if offset and slot in schema:
                follow(table + offset, schema[slot])
            elif offset and table + offset + 4 <= len(content):
                places["numbers"].append(table + offset)

    follow(0, MODEL)
    return places


def damaged(content, places, kind, dice):
    if kind == "truncation":
        return content[: dice.choice([dice.randrange(len(content)), len(content) - dice.randint(1, 2000)])]
    result = bytearray(content)
    for _ in range(dice.choice([1, 1, 1, 2, 8])):
        if kind == "bits":  # most of a file is weights, so half of the flips go elsewhere
            structure = dice.choice(places[dice.choice(sorted(places))]) + dice.randrange(4)
            result[dice.choice([dice.randrange(len(content)), structure])] ^= 1 << dice.randrange(8)
            continue
        at, other = dice.choices(places[kind], k=2)
        old, copied = (struct.unpack_from("<I", content, place)[0] for place in (at, other))
        new = dice.choice([dice.choice(EDGES), copied, old * 2, old + dice.choice([-4, -1, 1, 4])])
        struct.pack_into("<I", result, at, new % 2**32)
    return result


def outcome(command, memory):
    done = subprocess.run([PROGRAM, *command], capture_output=True, text=True, **within(memory))
    lines = [line for line in done.stderr.splitlines() if not line.startswith("nnport: warning: ")]
    assert (done.returncode, len(lines)) in [(0, 0), (1, 1)], (command, done.returncode, done.stderr)
    return "an answer" if not lines else "no memory" if "memory" in lines[0] else "a refusal"


def sweep(model, rounds, uncapped=False):
    """Counts the outcomes under 1 GiB. With `uncapped`, a file that lacked memory is tried again without the cap."""
    content, outcomes = model.read_bytes(), Counter()
    places = places_in(content)
    for number in range(rounds):
        dice, kind = random.Random(f"{model.name} {number}"), KINDS[number % len(KINDS)]
        path = written("damaged.tflite", damaged(content, places, kind, dice))
        command = ["run", path, "--random", "--threads", "2", "--time-limit", "15", *dice.choice([[], ["--json"]])]
        found = outcome(command, 1 << 30)
        outcomes[found] += 1
        if found == "no memory" and uncapped:
            outcomes[f"{outcome(command, None)} without the cap"] += 1
    return outcomes
