"""Published programs for LiteRT give the same results through nnport.standin."""

import numpy as np
import pytest

from bench.litert_clients import run
from tests.python.test_standin import output_of


def on_both_engines(client):
    ours, theirs = run(client, "nnport"), run(client, "LiteRT")
    assert (ours["engines"], theirs["engines"]) == (["nnport"], ["LiteRT"])
    return ours["results"], theirs["results"]


def test_birdnetlib():
    ours, theirs = on_both_engines("birdnetlib with embeddings")
    assert ours["species"] == theirs["species"] != []
    assert ours["detections"] == theirs["detections"] != []
    np.testing.assert_allclose(ours["confidences"], theirs["confidences"], atol=1e-3)
    assert np.shape(ours["embeddings"]) == (10, 1024)
    np.testing.assert_allclose(ours["embeddings"], theirs["embeddings"], atol=1e-3 * np.max(theirs["embeddings"]))


def test_openwakeword():
    ours, theirs = on_both_engines("openWakeWord")
    assert np.ptp(theirs["scores"]) > 0
    np.testing.assert_allclose(ours["scores"], theirs["scores"], rtol=1e-2, atol=1e-7)
    np.testing.assert_allclose(ours["features"], theirs["features"], atol=1e-4 * np.max(theirs["features"]))


@pytest.mark.parametrize("order", ["{install}; import tensorflow as tf", "import tensorflow as tf; {install}"])
def test_tensorflow_gets_our_interpreter_and_still_converts(order):
    script = f"""
{order.format(install="import nnport.standin; nnport.standin.install()")}
import numpy as np, nnport.litert, tensorflow.lite as short
from tensorflow import lite
from tensorflow.lite.python.interpreter import Interpreter, load_delegate
for each in tf.lite, short, lite, tf.compat.v1.lite, tf.compat.v2.lite:
    assert each.Interpreter is Interpreter is nnport.litert.Interpreter, each
assert tf.lite.experimental.load_delegate is load_delegate is nnport.litert.load_delegate

triple = tf.function(lambda x: 3 * x, input_signature=[tf.TensorSpec([2])])
converter = tf.lite.TFLiteConverter.from_concrete_functions([triple.get_concrete_function()], triple)
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: [[np.float32([0, 2])]]
kind = tf.lite.experimental.OpResolverType.BUILTIN
interpreter = tf.lite.Interpreter(model_content=converter.convert(), experimental_op_resolver_type=kind)
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], tf.constant([1.0, 2.0]))
interpreter.invoke()
print(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).round(1))
"""
    assert output_of("-c", script).splitlines()[-1] == "[3. 6.]"
