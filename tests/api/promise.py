"""The compatibility promise: facts about the exports and the public C headers, one a line, as promise.txt has them.

Run as a script, it adds the new facts to that list. It never changes or removes one.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include"
LIBRARIES = ROOT / os.environ.get("NNPORT_BUILD", "build") / "lib"
LIST = Path(__file__).with_suffix(".txt")
STANDIN = "nnport/standin/libtensorflowlite_c.so"
OURS = re.compile(
    r"ANeuralNetworks|ANEURALNETWORKS_|AHardwareBuffer|AHARDWAREBUFFER_|ASharedMemory|k?TfLite|nnport_|NNPORT_|\w+Code$"
)


def exports(library):
    """Maps each name that a library defines to its symbol version."""
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", LIBRARIES / library], text=True)
    rows = (line.split() for line in listing.splitlines())
    return dict(symbol.partition("@@")[::2] for _, kind, symbol in rows if kind != "A")


def names_in(headers, pattern):
    code = re.sub(r"/\*.*?\*/", "", "".join(header.read_text() for header in headers), flags=re.DOTALL)
    return set(re.findall(pattern, code, re.MULTILINE))


def debug_entries(source, include):
    """Compiles the source, and maps the offset of each entry of its DWARF to a dictionary of the attributes."""
    with tempfile.NamedTemporaryFile(suffix=".o") as built:
        flags = "-xc", "-c", "-gdwarf-4", "-fno-eliminate-unused-debug-types", f"-I{include}", "-o", built.name
        subprocess.run(["cc", *flags, "-"], input=source, text=True, check=True)
        dump = subprocess.check_output(["readelf", "--debug-dump=info", built.name], text=True)
    entries, parents = {}, {}
    for depth, offset, tag, body in re.findall(r"<(\d+)><(\w+)>.*\(DW_TAG_(\w+)\)\n((?:.*DW_AT_.*\n)*)", dump):
        attributes = dict(re.findall(r"DW_AT_(\w+) *: (?:\(.*\): )?(.*)", body))
        entries[f"<0x{offset}>"] = parents[int(depth)] = entry = {"tag": tag, "children": [], **attributes}
        if int(depth):
            parents[int(depth) - 1]["children"].append(entry)
    return entries


def spell(entries, user):
    """The type of an entry, in C's words but read from left to right."""
    entry = entries.get(user.get("type"), {"name": "void"})
    if "name" in entry or entry["tag"] == "enumeration_type":
        return entry.get("name") or f"enum of {entry['byte_size']} bytes"
    inner, parts = spell(entries, entry), entry["children"]
    if entry["tag"] == "subroutine_type":
        return f"{inner}({', '.join(spell(entries, parameter) for parameter in parts)})"
    if entry["tag"] == "array_type":
        lengths = (int(p.get("count", "0"), 0) or int(p.get("upper_bound", "-1"), 0) + 1 for p in parts)
        return inner + "".join(f"[{length or ''}]" for length in lengths)
    return inner + {"pointer_type": "*", "const_type": " const"}[entry["tag"]]


def facts_of_entry(entries, entry):
    name, tag, members = entry["name"], entry["tag"], entry["children"]
    if tag == "variable":
        yield f"function {name.removesuffix('_type')}: {spell(entries, entry).removesuffix('*')}"
    elif tag == "typedef" and spell(entries, entry) != name:
        yield f"type {name}: {spell(entries, entry)}"
    elif tag == "enumerator":
        yield f"constant {name}: {int(entry['const_value'], 0)}"
    elif tag == "structure_type" and members:
        if members[0]["name"] != "size":  # those that carry their size may grow
            yield f"struct {name}: {entry['byte_size']} bytes"
        for member in members:
            yield f"struct {name}.{member['name']}: {spell(entries, member)} at {member['data_member_location']}"


def facts_of_headers(include=INCLUDE):
    headers = sorted(include.rglob("*.h"))
    yield from (f"header {header.relative_to(include)}" for header in headers)
    for name, value in names_in(headers, r"^#define (NNPORT_\w+(?:\(.*?\))?) +(\S.*?) *$"):
        yield f"macro {name}: {value}"
    lines = [f"#include <{header.relative_to(include)}>" for header in headers]
    lines += [f"__typeof__({name}) *{name}_type;" for name in names_in(headers, r"^(?!typedef)\w.*?[ *](\w+)\(")]
    entries = debug_entries("\n".join(lines), include)
    for entry in entries.values():
        if OURS.match(entry.get("name", "")) and entry["tag"] != "subprogram":
            yield from facts_of_entry(entries, entry)


def facts_of_libraries():
    for library in "libneuralnetworks.so", "libnnport-tflite.so", "libandroid.so", "libnativewindow.so", STANDIN:
        yield from (f"export {library} {name}: {version or 'no version'}" for name, version in exports(library).items())


def promised():
    return set(LIST.read_text().splitlines())


def complaints(facts):
    """What is wrong with these facts; an empty list if they are the ones promised."""
    broken = [f"removed or changed, which breaks programs: {fact}" for fact in sorted(promised() - facts)]
    new = [f"not recorded: {fact}" for fact in sorted(facts - promised())]
    return broken + new + ["To record additions, run `python3 tests/api/promise.py`."] * bool(new and not broken)


if __name__ == "__main__":
    today = {*facts_of_headers(), *facts_of_libraries()}
    if promised() - today:
        sys.exit("\n".join(complaints(today)))
    LIST.write_text("".join(f"{fact}\n" for fact in sorted(today)))
