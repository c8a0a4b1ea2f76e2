"""Every field of the schema in LiteRT's package is honoured, has no effect on results, or is refused by name."""

import functools
import inspect
import itertools
import re

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from nnport import NnportError
from nnport.runner import Runner
from tests.tflite import operator_table, writer
from tests.tflite.cases import NONE, all_cases, f32, i32
from tests.tflite.drawn import judge  # noqa: F401 (it adds the recipes)
from tests.tflite.drawn.dice import draw
from tests.tflite.schema_fields import HONOURED, NO_EFFECT, REFUSED
from tests.tflite.writer import Blocks, File, Graph, byte, const, sparse, tensor

SOURCE = inspect.getsource(schema)
SLOT_COUNTS = {
    name: int(n) for name, n in re.findall(r"def (\w+)Start\(builder\):\s+builder.StartObject\((\d+)", SOURCE)
}
# For each table, the type and slot of each field.
FIELDS = {name: {} for name in SLOT_COUNTS}
for _table, _field, _kind, _slot in re.findall(
    r"def (\w+?)Add([A-Z]\w*)\(builder, \w+\):\s+builder.Prepend(\w+?)(?:Relative)?Slot\((\d+)", SOURCE
):
    FIELDS[_table][_field[0].lower() + _field[1:]] = _kind, int(_slot)

FORMATS = "customOptionsFormat", "compositeAttributesFormat"
ENUMERATIONS = {
    "padding": schema.Padding,
    "fusedActivationFunction": schema.ActivationFunctionType,
    "weightsFormat": schema.FullyConnectedOptionsWeightsFormat,
    "kernelType": schema.LSTMKernelType,
    "combiner": schema.CombinerType,
    "algorithm": schema.RngAlgorithm,
    "reduceFunction": schema.ReduceWindowFunction,
    "mode": schema.MirrorPadMode,
    "format": schema.DimensionType,
    "detailsType": schema.QuantizationDetails,
    "builtinOptionsType": schema.BuiltinOptions,
    "builtinOptions2Type": schema.BuiltinOptions2,
    "LSHProjectionOptions.type": schema.LSHProjectionType,
    **dict.fromkeys(["arraySegmentsType", "arrayIndicesType"], schema.SparseIndexVector),
    **dict.fromkeys(FORMATS, schema.CustomOptionsFormat),
    **dict.fromkeys(
        ["Tensor.type", "quantizedBiasType", "inDataType", "outDataType", "outputType", "outType", "idxOutType"],
        schema.TensorType,
    ),
}
# The options of an operator are named after it, but for these.
SHARED_OPTIONS = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ALL REDUCE_ANY",
    "Conv3D": "CONV_3D_TRANSPOSE",
    "L2Norm": "L2_NORMALIZATION",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "Random": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
    "MaximumMinimum": "MAXIMUM MINIMUM",
}


def members(enumeration):
    return {name: code for name, code in vars(enumeration).items() if not name.startswith("_")}


# For each table of options, the slot of its tag in an operator, and the tag.
KINDS = {
    name: (slot, tag)
    for slot, union in {3: schema.BuiltinOptions, 11: schema.BuiltinOptions2}.items()
    for name, tag in members(union).items()
    if tag
}


def options_of(operator):
    stem = next(
        (stem for stem, users in SHARED_OPTIONS.items() if operator in users.split()), operator.replace("_", "")
    )
    return next((name for name in KINDS if name.lower() == f"{stem}Options".lower()), None)


SUPPORTED = sorted({name for names in operator_table.rows().values() for name in names})
USERS = {table: [name for name in SUPPORTED if options_of(name) == table] for table in KINDS}
UNSUPPORTED = {options_of(name): name for name in members(schema.BuiltinOperator) if name not in SUPPORTED}
ALL = [(table, field) for table, fields in FIELDS.items() for field in fields]


def names(words, table, field):
    return bool({table, field, f"{table}.{field}"} & set(words.split()))


def fates(table, field):
    return [
        *["honoured"] * (field in HONOURED.get(table, "").split()),
        *["no effect" for words in NO_EFFECT.values() if names(words, table, field)],
        *["refused" for words in REFUSED if names(words, table, field)],
        *["refused"] * (table in UNSUPPORTED),
    ]


def having(fate):
    """Those that can be changed here: a format has one value, and Metadata is tested with the runner."""
    tried = [(table, field) for table, field in ALL if table != "Metadata" and field not in FORMATS]
    return [each for each in tried if fates(*each) == [fate]]


def test_every_field_has_one_fate():
    assert len(ALL) > 300
    assert {f"{table}.{field}": fates(table, field) for table, field in ALL if len(fates(table, field)) != 1} == {}
    assert {(table, field) for table, fields in HONOURED.items() for field in fields.split()} <= set(ALL)
    assert all(any(names(word, *each) for each in ALL) for words in NO_EFFECT.values() for word in words.split())


def test_codes_and_tags():
    for ours, theirs in (writer.OPERATORS, schema.BuiltinOperator), (writer.TYPES, schema.TensorType):
        assert {name: code for code, name in enumerate(ours)} == members(theirs)
    expected = {name: KINDS[table] for table, users in USERS.items() if FIELDS[table] for name in users}
    assert expected == writer.OPTION_KINDS


# ---- Refusals. ----


def one_operator(name, x=None):
    file = File()
    x = file.main.input(f32([1, 2])) if x is None else x
    file.main.outputs = [file.main.add(name, [x], f32([1, 2]))]
    return file


def refusal(model):
    try:
        Runner(model).close()
    except NnportError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("table", [table for table in UNSUPPORTED if table])
def test_an_operator_whose_options_are_not_read_is_refused(table):
    assert f"not supported: operators {UNSUPPORTED[table]}" in refusal(one_operator(UNSUPPORTED[table]).write())


@pytest.mark.parametrize(("fields", "name"), REFUSED.values())
def test_a_tensor_whose_form_is_not_read_is_refused(fields, name):
    assert name in refusal(one_operator("DEQUANTIZE", const(np.int8([1, 2]), extra=fields)).write())


def structured():
    """A model that has each table but those of options, and an input for it."""
    file, eye = File(), np.eye(4, dtype=np.float32)
    halves, points = const(f32([[0.5, 2]] * 4)), const(i32([[1, 0]] * 4))
    wide_lists = sparse(eye, 1, 2)
    wide_lists.extra[6][2][1] |= {4: byte(2), 5: {0: np.uint16([0, 0, 1, 1])}}
    weights = [
        sparse(eye, 2, 2),
        wide_lists,
        const(np.int8(eye * 3), blocks=Blocks(halves, points, size=2)),
        const(np.int8(eye * 5), blocks=Blocks(halves, shape=(1, 2))),
        const(np.int8(eye + 1), scale=[1, 2, 3, 4], zero_point=[0, 1, 0, 1], axis=1),
    ]
    x = file.main.input(f32([[1, 2, 3, 4]]), open_dims=(0,))
    file.main.outputs = [file.main.add("FULLY_CONNECTED", [x, w], x.array, [NONE]) for w in weights]
    other = Graph(file)
    other.outputs = [other.add("NEG", [other.input(x.array)], x.array)]
    file.signatures = {"first": file.main, "second": other}
    return file, [[x.array]]


def tensors(model):
    return model[2][0][0]


def levels(model):
    return [level for t in tensors(model) if 6 in t for level in t[6][2]]


PLACES = {
    "Model": lambda m: [m],
    "OperatorCode": lambda m: m[1],
    "SubGraph": lambda m: m[2],
    "Operator": lambda m: m[2][0][3],
    "Tensor": tensors,
    "Buffer": lambda m: m[4],
    "QuantizationParameters": lambda m: [t[4] for t in tensors(m) if 4 in t],
    "BlockwiseQuantization": lambda m: [t[4][5] for t in tensors(m) if 5 in t.get(4, {})],
    "SparsityParameters": lambda m: [t[6] for t in tensors(m) if 6 in t],
    "DimensionMetadata": levels,
    "SignatureDef": lambda m: m[7],
    "TensorMap": lambda m: m[7][0][0],
    **{
        name: lambda m, kind=kind: [level[at + 1] for level in levels(m) for at in (2, 4) if level.get(at) == kind]
        for name, kind in members(schema.SparseIndexVector).items()
        if kind
    },
}
READ = [*PLACES, *[table for table, users in USERS.items() if users]]


def refusals_with(table, fields):
    """Of models in which each table of this name has these fields too."""
    if table in PLACES:
        return [refusal(structured()[0].write(edit=lambda m: [place.update(fields) for place in PLACES[table](m)]))]
    slot, tag = KINDS[table]
    options = {slot: np.uint8(tag), slot + 1: fields}
    return [refusal(one_operator(name).write(edit=lambda m: m[2][0][3][0].update(options))) for name in USERS[table]]


def test_each_table_that_is_read_is_tried():
    assert set(HONOURED) <= set(READ)
    assert not refusal(structured()[0].write())


@pytest.mark.parametrize("table", READ)
def test_a_newer_field_is_refused(table):
    slot = SLOT_COUNTS[table]
    for reason in refusals_with(table, {slot: 1}):
        assert re.search(rf"field {slot} of ({table}|its options|SparseIndexVector) is not supported", reason)


def enumeration_of(table, field):
    return members(ENUMERATIONS.get(f"{table}.{field}") or ENUMERATIONS[field])


def is_enumeration(table, field):
    return FIELDS[table][field][0] in ("Int8", "Uint8") and field != "deprecatedBuiltinCode"


@pytest.mark.parametrize(("table", "field"), [each for each in ALL if each[0] in READ and is_enumeration(*each)])
def test_an_unknown_value_is_refused(table, field):
    last, name = max(enumeration_of(table, field).values()), re.sub(r"[A-Z\d]", r"_\g<0>", field).lower()
    for reason in refusals_with(table, {FIELDS[table][field][1]: np.uint8(last + 1)}):
        assert f"{table}.{name}: expected a value from 0 to {last}, found {last + 1}" in reason


def test_an_unknown_operator_is_refused():
    code = max(members(schema.BuiltinOperator).values()) + 1
    assert f"builtin {code}" in refusal(one_operator(code).write())


def test_options_of_another_operator_are_passed_over():
    file = File()
    x = file.main.input(f32([-1, 2]))
    file.main.outputs = [file.main.add("ADD", [x, x], x.array, [byte(1)])]
    with Runner(file.write(edit=lambda m: m[2][0][3][0].update({3: np.uint8(KINDS["MulOptions"][1])}))) as model:
        assert model(x.array)[0].tolist() == [-2, 4]


# ---- Effects, seen by changing one field through LiteRT's own classes. ----


def samples(table):
    """Models that may have the table, each with the inputs of its runs."""
    if table not in KINDS:
        yield structured()
    for name in USERS.get(table) or ["TFLite_Detection_PostProcess", "STABLEHLO_PAD", "RNN", "LSTM"]:
        for key, case in all_cases().items():
            if key.startswith(f"{name}-"):
                yield case.file, [[tensor(x).array for x in inputs] for inputs, _ in case.runs[:2]]
        for seed in range(40 * (table in KINDS)):
            if not (d := draw(name, seed)).invalid:
                yield d.file, d.runs


def objects(item, table):
    if type(item).__name__ == f"{table}T":
        yield item
    children = item if isinstance(item, list) else getattr(item, "__dict__", {}).values()
    for child in children:
        yield from objects(child, table)


def other_values(table, field, value):
    kind = FIELDS[table][field][0]
    if is_enumeration(table, field):
        return [code for code in list(enumeration_of(table, field).values())[:5] if code != value]
    if kind == "Bool":
        return [not value]
    if kind != "UOffsetT":
        return [value + 1, 0 * value, 127 if kind == "Int8" else value + 2**20]
    if field in ("name", "description", "container"):
        return ["TOCO"]
    if value is not None:
        return [None]
    return [[]] if fates(table, field) == ["no effect"] else []


def outcome(model, runs):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    results = []
    for signature in [None, "second"][: 1 + bool(model.signatureDefs)]:
        try:
            with Runner(bytes(builder.Output()), device="nnapi-reference", signature=signature) as runner:
                results += [(t.name, t.dynamic_dims) for t in runner.inputs + runner.outputs]
                results += [(y.dtype, y.shape, y.tobytes()) for inputs in runs for y in runner(*inputs)]
        except (NnportError, TypeError, ValueError) as error:
            results.append(str(error))
    return results


# A size counts only beside an offset.
SETTINGS = {("Buffer", "size"): {"offset": 8}, ("Operator", "largeCustomOptionsSize"): {"largeCustomOptionsOffset": 8}}


def changes(table, field):
    """For one change after another, whether it shows."""
    for file, runs in samples(table):
        model = schema.ModelT.InitFromPackedBuf(file.write(), 0)
        found = list(objects(model, table))
        for item in found:
            vars(item).update(SETTINGS.get((table, field), {}))
        before = functools.cache(functools.partial(outcome, model, runs))
        for item in found:
            before()
            value = getattr(item, field)
            for other in other_values(table, field, value):
                setattr(item, field, other)
                yield outcome(model, runs) != before()
            setattr(item, field, value)


@pytest.mark.parametrize(("table", "field"), having("honoured"))
def test_an_honoured_field_has_an_effect(table, field):
    assert any(changes(table, field))


@pytest.mark.parametrize(("table", "field"), having("no effect"))
def test_any_other_field_has_none(table, field):
    assert set(itertools.islice(changes(table, field), 4)) == {False}
