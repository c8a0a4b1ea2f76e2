"""The benchmark's networks at full size: all on nnport-cpu, right, and reproducible."""

import functools
import platform

import pytest

from bench import compare, files
from nnport import native, runner

SETS = {"x86_64": ("avx2", "avxvnni", "avx512bw", "avx512", "amx"), "aarch64": ("neon", "dotprod", "i8mm")}
ISAS = SETS.get(platform.machine(), ())
NAMES = files.CORE + files.WIDE


@functools.cache
def prepared(name):
    (path,) = files.select([name], files.default_folder())
    return path, compare.expect(path, path.parent)


def output_bytes(name, threads):
    path, expected = prepared(name)
    with runner.Runner(path, threads=threads) as model:
        return [output.tobytes() for output in model(*expected.inputs)]


@pytest.fixture
def set_isa():
    yield native.set_isa
    native.set_isa(None)


@pytest.mark.parametrize("name", NAMES)
def test_a_negated_layer_fails_the_comparison(name):
    path, expected = prepared(name)
    assert compare.error_with_negated_layer(path, expected) > expected.limit


@pytest.mark.parametrize("name", NAMES)
def test_runs_wholly_on_nnport_cpu(name):
    with runner.Runner(prepared(name)[0]) as model:
        steps = model.profile()
    if name.startswith("minilm"):  # Keras first wraps negative token ids, with three operations on 128 integers
        steps = steps[3:] if [step.kernel for step in steps[:3]] == ["LESS", "ADD", "SELECT"] else steps
    assert steps
    assert [step.kernel for step in steps if step.device != "nnport-cpu"] == []


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_litert(name):
    path, expected = prepared(name)
    with runner.Runner(path) as model:
        assert expected.error(model(*expected.inputs)) <= expected.limit


@pytest.mark.parametrize("name", NAMES)
def test_gives_the_same_bytes_on_any_thread_count(name):
    alone = output_bytes(name, 1)
    assert [threads for threads in (2, 3, 8, 64) if output_bytes(name, threads) != alone] == []


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("int8")])
def test_quantised_gives_the_same_bytes_on_every_instruction_set(name, set_isa):
    best, differing = output_bytes(name, 2), []
    for isa in ("portable", *ISAS):
        set_isa(isa)
        if output_bytes(name, 2) != best:
            differing.append(native.isa())
    assert differing == []


@pytest.mark.parametrize("isa", ["portable", *ISAS])
@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("f32")])
def test_float_agrees_with_litert_on_every_instruction_set(name, isa, set_isa):
    path, expected = prepared(name)
    set_isa(isa)
    if native.isa() != isa:
        pytest.skip(f"this machine lacks {isa}")
    with runner.Runner(path) as model:
        assert expected.error(model(*expected.inputs)) <= expected.limit
