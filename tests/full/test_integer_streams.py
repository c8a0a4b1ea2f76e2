"""Over a long stream, integer LSTMs and SVDF give LiteRT's bytes on every frame."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.optimize.calibrator import Calibrator, add_intermediate_tensors

from nnport.runner import Runner
from tests.tflite.cases import TANH, f32
from tests.tflite.cases_fixed_point import Lstm, svdf
from tests.tflite.writer import File, byte, const, tensor

FRAMES = 1000
# LiteRT crashes on what the converter makes of a cell that is both coupled and normalised.
OPTIONS = ["", "coupled clips", "peephole", "norm", "projection", "peephole norm projection clips"]
rng = np.random.default_rng(0)


def check_stream(content):
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    seen = set()
    with Runner(content) as model:
        for frame in rng.normal(0, 40, (FRAMES, *source["shape"])).clip(-128, 127).astype(np.int8):
            interpreter.set_tensor(source["index"], frame)
            interpreter.invoke()
            np.testing.assert_array_equal(found := model(frame)[0], interpreter.get_tensor(result["index"]))
            seen.update(found.ravel().tolist())
    assert len(seen) > 50


def float_lstm(options, shape, time_major, units=48):
    def numbers(*dims, mean=0.0):
        return const(f32(rng.normal(mean, 1.5 / dims[-1] ** 0.5, dims)))

    def for_gates(gates, wanted, *dims, mean=0.0):
        return [
            numbers(*dims, mean=mean) if wanted and not (g == "i" and "coupled" in options) else None for g in gates
        ]

    file, batches = File(), shape[len(shape) == 3 and time_major]
    inputs = [file.main.input(f32(np.zeros(shape))), *for_gates("ifco", True, units, shape[-1])]
    inputs += for_gates("ifco", True, units, units) + for_gates("ifo", "peephole" in options, units)
    inputs += for_gates("ifco", True, units, mean=0.5)
    inputs += [numbers(units, units), numbers(units)] if "projection" in options else [None, None]
    inputs += [tensor(f32(np.zeros((batches, units))), variable=True) for _ in "hc"]
    inputs += for_gates("ifco", "norm" in options, units, mean=1.0)
    name, last = ("LSTM", byte(0)) if len(shape) == 2 else ("UNIDIRECTIONAL_SEQUENCE_LSTM", time_major)
    clips = (3.0, 1.5) if "clips" in options else (0.0, 0.0)
    file.main.outputs = [file.main.add(name, inputs, f32(np.zeros((*shape[:-1], units))), [TANH, *clips, last])]
    return file.write()


def quantised_by_tensorflow(content, shape):
    calibrator = Calibrator(add_intermediate_tensors(content))
    calibrated = calibrator.calibrate(lambda: ([f32(rng.normal(0.2, 1, shape))] for _ in range(50)))
    return mlir_quantize(calibrated, fully_quantize=True, input_data_type=tf.int8, output_data_type=tf.int8)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(("shape", "time_major"), [((2, 30), True), ((2, 3, 30), False), ((3, 2, 30), True)])
def test_a_converted_lstm(options, shape, time_major):
    check_stream(quantised_by_tensorflow(float_lstm(options, shape, time_major), shape))


@pytest.mark.parametrize("options", [*OPTIONS, "coupled peephole norm projection"])
@pytest.mark.parametrize("steps", [None, 3])
def test_a_generated_lstm(options, steps):
    check_stream(Lstm(options, inputs=41, units=100).model(steps, count=1)[0].write())


def test_a_generated_svdf():
    check_stream(svdf(2, 40, 37, 2, 9, count=1)[0].write())
