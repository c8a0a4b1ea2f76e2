"""The files that the scenes open. Their arithmetic is exact, so that two engines give the same bits."""

import numpy as np

from tests.tflite.cases import NONE
from tests.tflite.writer import File, Graph, Tensor, const, tensor

f32, i32 = np.float32, np.int32


def affine():
    """Tensors: 0 x [open, 2], 1 y [2], 2 the constant [2, 3], 3 x * that, 4 the same + y, and 5 -y."""
    file = File()
    x, y = file.main.input(f32([[0, 0]]), open_dims=(0,)), file.main.input(f32([0, 0]))
    scaled = file.main.add("MUL", [x, [2.0, 3.0]], x, [NONE])
    file.main.outputs = [file.main.add("ADD", [scaled, y], x, [NONE]), file.main.add("NEG", [y], y)]
    return file.write()


def of_every_type():
    file = File()
    plain = [tensor(np.zeros((2, 1), dtype)) for dtype in ("f4", "i4", "u1", "i8", "?", "i2", "i1")]
    quantised = [Tensor(np.zeros((2, 1), dtype), 0.5, zero) for dtype, zero in [("u1", 128), ("i1", -3), ("i2", 0)]]
    for t in plain + quantised:
        file.main.outputs += [file.main.add("RESHAPE", [file.main.input(t), [2]], tensor(t, array=t.array.ravel()))]
    return file.write()


def of_four_bits():
    file, nibbles = File(), tensor(np.int8([0, 0, 0]), type="INT4")
    x = file.main.input(nibbles)
    file.main.outputs = [file.main.add("CAST", [x], f32([0, 0, 0])), file.main.add("RESHAPE", [x, [3]], nibbles)]
    return file.write()


def in_pairs():
    """Its stored length of 1 cannot run."""
    file = File()
    x = file.main.input(f32([0]), open_dims=(0,))
    file.main.outputs = [file.main.add("RESHAPE", [x, [-1, 2]], tensor(f32([[0, 0]]), open_dims=(0,)))]
    return file.write()


def dense_by_channel():
    file, weights = File(), const(np.int8([[1, 2], [3, 4]]), scale=[1.0, 2.0])
    x = file.main.input(Tensor(np.int8([[0, 0]]), 1.0, 1))
    file.main.outputs = [file.main.add("FULLY_CONNECTED", [x, weights, None], Tensor(x.array, 1.0, -2), [NONE])]
    return file.write()


def passing_through():
    """Its outputs are an input, a constant, and one result twice."""
    file = File()
    x = file.main.input(f32([0]))
    file.main.outputs = [x, const(f32([9])), *[file.main.add("NEG", [x], x)] * 2]
    return file.write()


def counter(state_is_input=False):
    """Adds its input to a variable tensor."""
    file = File()
    x, state = file.main.input(f32([[0]])), tensor(f32([[0]]), variable=True)
    file.main.inputs += [state] * state_is_input
    file.main.outputs = [file.main.add("RNN", [x, [[1.0]], [[1.0]], [0.0], state], x, [NONE])]
    return file.write()


def handle(graph):
    return graph.add("VAR_HANDLE", [], tensor(i32(0), type="RESOURCE"), ["", "total"])


def with_signatures():
    """Its "add" adds z - a to a resource that starts at 10, and "read" gives that total times its input."""
    file = File()
    main, start, other = file.main, Graph(file), Graph(file)
    start.add("ASSIGN_VARIABLE", [handle(start), [10.0]], [])
    for graph in main, other:
        graph.add("CALL_ONCE", [], [], [start.index])
    one = f32([0])
    step = main.add("SUB", [main.input(one), main.input(one)], one, [NONE])
    main.outputs = [main.add("ADD", [main.add("READ_VARIABLE", [handle(main)], one), step], one, [NONE]), step]
    main.add("ASSIGN_VARIABLE", [handle(main), main.outputs[0]], [])
    x = other.input(f32([[0, 0]]), open_dims=(0,))
    other.outputs = [other.add("MUL", [x, other.add("READ_VARIABLE", [handle(other)], one)], x, [NONE])]
    file.signatures = {"read": other, "add": main}

    def rename(model):
        for side, names in enumerate([("z", "a"), ("total", "step")]):
            for alias, name in zip(model[7][1][side], names, strict=True):
                alias[0] = name

    return file.write(edit=rename)


def unique():
    file = File()
    x = file.main.input(i32([0, 0, 0, 0]))
    file.main.outputs = file.main.add("UNIQUE", [x], [tensor(i32([0]), open_dims=(0,)), x], [np.int8(2)])
    return file.write()


def lookup():
    file = File()
    file.main.outputs = [file.main.add("GATHER", [[5.0, 6.0], file.main.input(i32([0]))], f32([0]), [0])]
    return file.write()


def endless():
    """Loops while its input is not 0."""
    file = File()
    main, test, body = file.main, Graph(file), Graph(file)
    test.outputs = [test.add("NOT_EQUAL", [test.input(i32(0)), 0], np.bool_(True))]
    body.outputs = [body.add("NEG", [body.input(i32(0))], i32(0))]
    main.outputs = main.add("WHILE", [main.input(i32(0))], [i32(0)], [test.index, body.index])
    return file.write()


def with_custom_operator():
    file = File()
    file.main.outputs = [file.main.add("Mystery", [file.main.input(f32([0]))], f32([0]), b"")]
    return file.write()
