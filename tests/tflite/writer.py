"""Writes small .tflite files, with nothing but NumPy.

In a table, which is a dict by slot, a bool or NumPy scalar is stored as it is, an int as int32 and a float as float32.
An array, bytes, a string, a table or a list of tables is stored behind an offset."""

import re
import struct
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

SCHEMA = (Path(__file__).parents[2] / "src" / "import" / "tflite" / "schema.h").read_text()
OPERATORS, TYPES = (re.findall(r"\bX\((\w+)\)", part) for part in SCHEMA.split("#define TFLITE_TYPES(X)"))
TABLES = {
    name: (3 if union == "1" else 11, int(tag)) for name, union, tag in re.findall(r"X\((\w+), (\d), (\d+),", SCHEMA)
}
# For each operator whose options have fields: the slot of their tag, and the tag.
OPTION_KINDS = {operator: TABLES[name] for operator, name in re.findall(r"X\((\w+), (\w+)\)", SCHEMA)}
byte = np.int8


def _align(out, size, before=0):
    out += bytes(-(len(out) + before) % size)


def _link(out, links):
    for at, child in links:
        struct.pack_into("<I", out, at, _place(out, child) - at)


def _place(out, item):
    """Appends an item, then all that it refers to, and returns where it is."""
    if isinstance(item, dict):
        return _place_table(out, item)
    _align(out, 16, before=4)
    start = len(out)
    if isinstance(item, list):
        out += struct.pack("<I", len(item)) + bytes(4 * len(item))
        _link(out, [(start + 4 + 4 * i, child) for i, child in enumerate(item)])
    else:
        data = item.encode() if isinstance(item, str) else item if isinstance(item, bytes) else item.tobytes()
        out += struct.pack("<I", item.size if isinstance(item, np.ndarray) else len(data)) + data + b"\0"
    return start


def _place_table(out, table):
    """Every field gets eight bytes."""
    table = {slot: value for slot, value in table.items() if value is not None}
    slots = [8 + 8 * list(table).index(slot) if slot in table else 0 for slot in range(max(table, default=-1) + 1)]
    layout = struct.pack(f"<{2 + len(slots)}H", 4 + 2 * len(slots), 8 + 8 * len(table), *slots)
    _align(out, 8, before=len(layout))
    out += layout
    start, links = len(out), []
    out += struct.pack("<q", len(layout))
    for value in table.values():
        value = {bool: np.bool_, int: np.int32, float: np.float32}.get(type(value), lambda v: v)(value)
        if not isinstance(value, np.generic):
            links.append((len(out), value))
        out += (value.tobytes() if isinstance(value, np.generic) else b"").ljust(8, b"\0")
    _link(out, links)
    return start


def flatbuffer(root, identifier=b"TFL3"):
    out = bytearray(bytes(4) + identifier)
    _link(out, [(0, root)])
    _align(out, 16)
    return bytes(out)


def flex_map(**numbers):
    """A FlexBuffer map of width 4, of numbers and strings."""
    keys, out = sorted(numbers), bytearray()
    starts, texts = [], {}
    for key in keys:
        starts.append(len(out))
        out += key.encode() + b"\0"
        if isinstance(numbers[key], str):
            _align(out, 4)
            texts[key] = len(out) + 4
            out += struct.pack("<I", len(numbers[key])) + numbers[key].encode() + b"\0"
    _align(out, 4)
    out += struct.pack("<I", len(keys))
    key_list = len(out)
    for start in starts:
        out += struct.pack("<I", len(out) - start)
    out += struct.pack("<3I", len(out) - key_list, 4, len(keys))
    values = len(out)
    for key in keys:
        number = len(out) - texts[key] if key in texts else numbers[key]
        out += struct.pack("<f" if isinstance(number, float) else "<i", number)
    out += bytes({int: 1, float: 3, str: 5, bool: 26}[type(numbers[key])] << 2 | 2 for key in keys)
    _align(out, 4)
    return bytes(out + struct.pack("<IBB", len(out) - values, 9 << 2 | 2, 4))


@dataclass(frozen=True)
class Blocks:
    """Blockwise quantisation. `shape` overrules `size`, the length of a run."""

    scales: "Tensor"
    zero_points: "Tensor | None" = None
    size: int = 0
    shape: tuple = ()


@dataclass(frozen=True, eq=False)
class Tensor:
    """`array` gives the shape and type, and is the content of a constant or the value that a test feeds or expects."""

    array: np.ndarray
    scale: object = None  # a number, or one for each channel
    zero_point: object = 0
    axis: int = 0
    constant: bool = False
    variable: bool = False
    open_dims: tuple = ()
    type: str | None = None
    stored: bytes | None = None  # the buffer, where it is not the array's bytes
    blocks: Blocks | None = None
    extra: dict = field(default_factory=dict)  # more fields of its table

    def along(self, numbers):
        return np.reshape(numbers, [-1] + [1] * (self.array.ndim - self.axis - 1)) if np.ndim(numbers) else numbers

    @property
    def real(self):
        if b := self.blocks:
            shape = b.shape or (1, b.size)
            at = np.ix_(*[np.arange(size) // length for size, length in zip(self.array.shape, shape, strict=True)])
            grid = [i.max() + 1 for i in at]
            zero_points = np.broadcast_to(b.zero_points.array if b.zero_points else 0, grid)[at]
            return (self.array.astype(float) - zero_points) * np.broadcast_to(b.scales.array, grid)[at]
        return (
            self.array
            if self.scale is None
            else (self.array.astype(float) - self.along(self.zero_point)) * self.along(self.scale)
        )


def tensor(value, **changes):
    """Arrays are computed; lists and numbers are constants, of int32 or float32."""
    if isinstance(value, np.ndarray | np.generic):
        value = Tensor(np.asarray(value))
    elif not isinstance(value, Tensor):
        array = np.asarray(value)
        value = Tensor(array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind]), constant=True)
    return replace(value, **changes) if changes else value


def const(value, **changes):
    return tensor(value, constant=True, **changes)


def packed(t, bits):
    """A constant of 4 or 2 bits."""
    fields = t.array.view(np.uint8).ravel() & (1 << bits) - 1
    fields = np.pad(fields, (0, -fields.size % (8 // bits))).reshape(-1, 8 // bits)
    stored = (fields << np.arange(0, 8, bits)).sum(1).astype(np.uint8).tobytes()
    return const(t, type=t.array.dtype.name.upper().replace("8", str(bits)), stored=stored)


def sparse(matrix, height, width):
    """Rows of blocks, each with a list of the blocks that are not zero."""
    blocks = matrix.reshape(len(matrix) // height, height, -1, width).transpose(0, 2, 1, 3)
    kept = blocks.any((2, 3))
    lists = {2: byte(1), 3: {0: np.int32([0, *kept.sum(1).cumsum()])}, 4: byte(3), 5: {0: np.uint8(kept.nonzero()[1])}}
    levels = [{1: len(blocks)}, {0: byte(1), **lists}, *[{1: size} for size in (height, width) if size > 1]]
    blocked = np.int32([axis for axis, size in enumerate([height, width]) if size > 1])
    return const(
        matrix, stored=blocks[kept].tobytes(), extra={6: {0: np.int32(range(len(levels))), 1: blocked, 2: levels}}
    )


class Graph:
    def __init__(self, file):
        self.index, self.inputs, self.outputs, self.operators = len(file.graphs), [], [], []
        file.graphs.append(self)

    def input(self, value, **changes):
        self.inputs.append(tensor(value, **changes))
        return self.inputs[-1]

    def add(self, name, inputs, outputs, options=None, intermediates=()):
        """`options` is a table, a list of its first fields, or a custom operator's bytes."""
        inputs = [None if value is None else tensor(value) for value in inputs]
        results = [replace(tensor(value)) for value in (outputs if isinstance(outputs, list) else [outputs])]
        options = dict(enumerate(options)) if isinstance(options, list) else options
        self.operators.append((name, inputs, results, options, intermediates))
        return results if isinstance(outputs, list) else results[0]


class File:
    def __init__(self):
        self.graphs, self.signatures = [], {}
        self.main = Graph(self)

    def _tensor(self, t, places, buffers):
        if t.constant:
            buffers.append(t.array.tobytes() if t.stored is None else t.stored)
        shape = np.int32(t.array.shape).reshape(-1)
        kind = byte(TYPES.index(t.type or t.array.dtype.name.upper()))
        table = {0: shape, 1: kind, 2: t.constant * (len(buffers) - 1), 3: f"t{places[t]}", 5: t.variable, 8: True}
        if t.scale is not None:
            scales = np.float32(t.scale).reshape(-1)
            table[4] = {2: scales, 3: np.int64(np.broadcast_to(t.zero_point, scales.shape)), 6: t.axis}
        if b := t.blocks:
            details = {0: places[b.scales], 1: places.get(b.zero_points, -1), 2: b.size, 3: np.int32(b.shape)}
            table[4] = {4: byte(2), 5: details}
        if t.open_dims:
            table[7] = np.int32([-1 if i in t.open_dims else size for i, size in enumerate(shape)])
        return table | t.extra

    def _graph(self, graph, codes, buffers):
        places, operators = {}, []

        def indices(tensors):
            return np.int32([-1 if t is None else places.setdefault(t, len(places)) for t in tensors])

        inputs = indices(graph.inputs)
        for name, reads, writes, options, intermediates in graph.operators:
            operators.append({0: codes.setdefault(name, len(codes)), 1: indices(reads), 2: indices(writes)})
            if intermediates:
                operators[-1][8] = indices(intermediates)
            if isinstance(options, bytes):
                operators[-1][5] = options
            elif options is not None and name in OPTION_KINDS:
                slot, tag = OPTION_KINDS[name]
                operators[-1] |= {slot: np.uint8(tag), slot + 1: options}
        outputs = indices(graph.outputs)
        for t in list(places):
            if t.blocks:
                indices([t.blocks.scales, t.blocks.zero_points])
        tensors = [self._tensor(t, places, buffers) for t in places]
        return {0: tensors, 1: inputs, 2: outputs, 3: operators}

    def write(self, data_after=False, edit=lambda model: None):
        """With `data_after` the buffers follow the FlatBuffer, as in files over 2 GB. `edit` may change the tables."""
        codes, buffers = {}, [b""]
        graphs = [self._graph(graph, codes, buffers) for graph in self.graphs]
        numbers = [
            name if isinstance(name, int) else OPERATORS.index(name if name in OPERATORS else "CUSTOM")
            for name in codes
        ]
        code_tables = [
            {0: byte(min(n, 127)), 1: name if n == 32 else None, 2: 1 + (name == "BROADCAST_TO"), 3: n}
            for n, name in zip(numbers, codes, strict=True)
        ]
        signatures = [
            {
                side: [{0: f"{word}_{i}", 1: int(t)} for i, t in enumerate(graphs[graph.index][side + 1])]
                for side, word in enumerate(["in", "out"])
            }
            | {2: key, 4: graph.index}
            for key, graph in self.signatures.items()
        ]

        def flat(buffer_tables):
            model = {0: 3, 1: code_tables, 2: graphs, 7: signatures, 4: buffer_tables}
            edit(model)
            return flatbuffer(model)

        if not data_after:
            return flat([{0: data or None} for data in buffers])
        start = len(flat([{1: np.uint64(0), 2: np.uint64(0)} for _ in buffers]))
        padded = [data + bytes(-len(data) % 16) for data in buffers]
        starts = start + np.cumsum([0, *map(len, padded[:-1])])
        places = [
            {1: np.uint64(at * bool(data)), 2: np.uint64(len(data))} for at, data in zip(starts, buffers, strict=True)
        ]
        return flat(places) + b"".join(padded)
