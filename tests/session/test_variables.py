"""A variant is made for the variables as they are, and must not outlast what it took for granted."""

import numpy as np

import nnport
from tests.tflite.cases import NONE, f32, floats, i32
from tests.tflite.cases_state import TRUTH, accumulate, handle, start_variables
from tests.tflite.writer import File, Graph, byte, tensor

ITEMS = tensor(f32([0]), open_dims=(0,))


def read(graph, name, form=ITEMS):
    return graph.add("READ_VARIABLE", [handle(graph, name)], form)


def assign(graph, name, value):
    graph.add("ASSIGN_VARIABLE", [handle(graph, name), value], [])


def length_of(graph, x):
    return graph.add("SHAPE", [x], i32([0]), [byte(2)])


def test_a_signature_that_needs_only_the_shape_of_a_variable_follows_it():
    file = File()
    main, count, clear = file.main, Graph(file), Graph(file)
    start_variables(file, items=f32([1]))
    main.outputs = [main.add("CONCATENATION", [read(main, "items"), main.input(ITEMS)], ITEMS, [0, NONE])]
    assign(main, "items", main.outputs[0])
    count.outputs = [length_of(count, read(count, "items"))]
    assign(clear, "items", clear.add("ZEROS_LIKE", [read(clear, "items")], ITEMS))
    file.signatures = {"push": main, "count": count, "clear": clear}
    push = nnport.load(file.write(), signature="push")
    count, clear = push.signature("count"), push.signature("clear")
    assert count().tolist() == [1]
    push(f32([2, 3]))
    assert count().tolist() == [3]
    clear()
    assert push(f32([4])).tolist() == [0, 0, 0, 4]


def test_a_variable_that_only_some_shapes_write_is_no_constant_for_the_rest():
    file, one = File(), f32([1])
    main, then, otherwise = file.main, Graph(file), Graph(file)
    start_variables(file, total=one)
    then.outputs = [accumulate(then, "total", then.input(one))]
    otherwise.outputs = [otherwise.input(one)]
    several = main.add("GREATER", [length_of(main, main.input(ITEMS)), 1], TRUTH)
    main.add("IF", [several, [10.0]], one, [then.index, otherwise.index])
    main.outputs = [main.add("ADD", [read(main, "total", one), main.inputs[0]], ITEMS, [NONE])]
    model = nnport.load(file.write())
    assert [model(np.zeros(length, "f"))[0] for length in (1, 2, 1, 3, 1)] == [1, 11, 11, 21, 21]
    model.reset()
    assert model(f32([0]))[0] == 1


def test_weights_in_a_variable_are_constants_until_they_are_written():
    file, w, x = File(), floats(64, 64), floats(1, 64)
    main, train = file.main, Graph(file)
    start_variables(file, w=w)
    main.outputs = [main.add("FULLY_CONNECTED", [main.input(x), read(main, "w", w), None], x, [NONE])]
    assign(train, "w", train.input(w))
    file.signatures = {"infer": main, "train": train}
    model, y = nnport.load(file.write(), signature="infer"), np.empty_like(x)
    for weights in w, -w:
        model.run({"in_0": x}, out={"out_0": y})
        np.testing.assert_allclose(y, x @ weights.T, atol=1e-4)
        model.signature("train")(-w)
