"""Writes .onnx files, with nothing but NumPy."""

import itertools
import struct

import numpy as np

TYPES = dict(zip(map(np.dtype, "f4 u1 i1 u2 i2 i4 i8 O ? f2 f8 u4 u8".split()), itertools.count(1)))  # noqa: SIM905
INT4 = 22
MICROSOFT = "com.microsoft"
_numbers = itertools.count()


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, content):
    """A list is the field repeated, and None leaves it out."""
    if content is None or isinstance(content, list):
        return b"".join(field(number, item) for item in content or [])
    if isinstance(content, float):
        return varint(number << 3 | 5) + struct.pack("<f", content)
    if isinstance(content, int | np.integer):
        return varint(number << 3) + varint(int(content))
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def message(fields):
    return b"".join(field(number, content) for number, content in fields.items())


def entries(pairs):
    return [message({1: key, 2: str(value)}) for key, value in pairs.items()]


def tensor(array, name="", form="raw", external=None):
    """The form is "raw", "typed" or "int4". `external` has the location and the rest in place of the data."""
    head = {1: list(array.shape), 2: INT4 if form == "int4" else TYPES[array.dtype], 8: name}
    if external:
        return message(head | {13: entries(external), 14: 1})
    if form == "int4":
        nibbles = np.append(array.ravel(), [0] * (array.size % 2)).astype(np.uint8) & 15
        return message(head | {9: (nibbles[::2] | nibbles[1::2] << 4).tobytes()})
    if form == "raw":
        return message(head | {9: array.tobytes()})
    if array.dtype in (np.float32, np.float64):
        return message(head | {4 if array.dtype == np.float32 else 10: array.tobytes()})
    numbers = (array.view(np.uint16) if array.dtype == np.float16 else array).ravel().tolist()
    place = {np.dtype("i8"): 7, np.dtype("u4"): 11, np.dtype("u8"): 11}.get(array.dtype, 5)
    return message(head | {place: b"".join(varint(int(number)) for number in numbers)})


class Reference(str):
    """In a function: the float that the call gives for the attribute of this name."""


def attribute(name, value):
    if isinstance(value, Reference):
        return message({1: name, 20: 1, 21: str(value)})
    if isinstance(value, np.ndarray | Graph):
        kind = 4 if isinstance(value, np.ndarray) else 5
        return message({1: name, 1 + kind: tensor(value) if kind == 4 else value.encode(), 20: kind})
    is_list = isinstance(value, list | tuple)
    first = value[0] if is_list and value else value
    kind = (1 if isinstance(first, float) else 3 if isinstance(first, str) else 2) + 5 * is_list
    return message({1: name, 1 + kind: list(value) if is_list else value, 20: kind})


def declaration(name, dtype, shape):
    sizes = shape and [message({2: size} if isinstance(size, str) else {1: size}) for size in shape]
    dimensions = None if shape is None else message({1: sizes or None})
    return message({1: name, 2: dtype and message({1: message({1: TYPES[np.dtype(dtype)], 2: dimensions})})})


def _opsets(version):
    return [message({1: domain, 2: number}) for domain, number in (("", version), (MICROSOFT, 1), ("own", 1))]


class Graph:
    """Tensors are known by their names. An array among a node's inputs becomes an initialiser."""

    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.initialisers, self.inputs, self.outputs, self.functions = [], [], [], [], []
        self.feed = {}

    def input(self, array, shape=None, name=None):
        name, array = name or f"x{next(_numbers)}", np.asarray(array)
        self.feed[name] = array
        self.inputs.append(declaration(name, array.dtype, array.shape if shape is None else shape))
        return name

    def constant(self, array, **options):
        name = f"c{next(_numbers)}"
        self.initialisers.append(tensor(np.asarray(array), name, **options))
        return name

    def add(self, operator, *inputs, outputs=1, **attributes):
        """An operator may have its domain before a dot. Returns a name, or several."""
        domain, _, operator = operator.rpartition(".")
        names = [x if isinstance(x, str) else "" if x is None else self.constant(x) for x in inputs]
        results = [f"t{next(_numbers)}" for _ in range(outputs)]
        listed = [attribute(*item) for item in attributes.items() if item[1] is not None]
        self.nodes.append(message({1: names, 2: results, 4: operator, 5: listed, 7: domain or None}))
        return results[0] if outputs == 1 else results

    def output(self, *names, dtype="f4", shape=None):
        self.outputs += [declaration(name, dtype, shape) for name in names]
        return self

    def define(self, name, body, inputs, outputs, **defaults):
        """Makes a function "own.NAME" of a graph's nodes."""
        listed = [attribute(*item) for item in defaults.items()]
        parts = {1: name, 4: inputs, 5: outputs, 7: body.nodes, 9: _opsets(self.opset), 10: "own", 11: listed}
        self.functions.append(message(parts))

    def encode(self):
        return message({1: self.nodes, 2: "graph", 5: self.initialisers, 11: self.inputs, 12: self.outputs})

    def write(self, **properties):
        parts = {7: self.encode(), 8: _opsets(self.opset), 14: entries(properties), 25: self.functions}
        return message({1: 10, 2: "tests"} | parts)
