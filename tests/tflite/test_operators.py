"""Every case gives NumPy's answer, and again after a reset."""

import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from nnport.runner import Runner
from tests.tflite import operator_table
from tests.tflite.cases import all_cases
from tests.tflite.drawn.litert import LiteRT
from tests.tflite.writer import OPERATORS, File

# The custom operators in LiteRT's library, by its function for each. None is one that a program must add by itself.
CUSTOM_OPERATORS = {
    "AUDIO_SPECTROGRAM": "AudioSpectrogram",
    "DETECTION_POSTPROCESS": "TFLite_Detection_PostProcess",
    "HADAMARD_ROTATION": "aeq.hadamard_rotation",
    "MFCC": "Mfcc",
    "NUMERIC_VERIFY": "NumericVerify",
    **dict.fromkeys(["SDPA", "KV_CACHE", "EXTERNAL_KV_CACHE"]),
}


@pytest.mark.parametrize("device", [None, "nnapi-reference"])
@pytest.mark.parametrize("name", all_cases())
def test_case(name, device):
    case = all_cases()[name]
    with Runner(case.file.write(), device=device) as model:
        case.check(model)
        model.reset()
        case.check(model)


def test_every_operator_has_a_case():
    tested = {name for case in all_cases().values() for graph in case.file.graphs for name, *_ in graph.operators}
    assert tested == {name for names in operator_table.rows().values() for name in names}


def registered_custom_operators():
    library = Path(schema.__file__).with_name("libpywrap_litert_common.so").read_bytes()
    return {name.decode() for name in re.findall(rb"_ZN6tflite3ops6custom\d+Register_([A-Z_]+?)(?:_REF)?Ev", library)}


def has_kernel(litert, name):
    file = File()
    x = file.main.input(np.float32([1]))
    file.main.outputs = [file.main.add(name, [x], x)]
    return not all("Didn't find op" in str(reply) for reply in litert(file.write(), [[x.array]]))


def test_every_operator_that_litert_registers_is_taken():
    """The hash tables map strings to integers or back, and SKIP_GRAM cuts a string up."""
    of_strings = {"HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "SKIP_GRAM"}
    assert set(OPERATORS) == {name for name in vars(schema.BuiltinOperator) if name[0] != "_"}
    with LiteRT() as litert:
        assert {name for name in operator_table.missing() if has_kernel(litert, name)} == of_strings
    taken = {name for names in operator_table.rows().values() for name in names}
    assert registered_custom_operators() == set(CUSTOM_OPERATORS)
    assert taken >= {name for name in CUSTOM_OPERATORS.values() if name}


def test_the_manual_lists_the_operators():
    assert operator_table.PAGE.read_text() == operator_table.page(), "run python -m tests.tflite.operator_table"
