"""The kernel checker and seeded samples of everything else, on three emulated Arm cores."""

import json

import numpy as np
from command import DIGITS, SHARED, report, saved
from emulated import BEST_SETS, VECTORS, assert_same_bytes_as_here, conform, emulate, needs_shared, on_each_cpu

# Each core gets another size of page, which is its seed too.
PAGES = dict(zip(BEST_SETS, (4096, 16384, 65536), strict=True))


@on_each_cpu
def test_the_best_set_of_the_core_is_chosen(cpu):
    assert json.loads(emulate(cpu, "bin/nnport", "devices", "--json"))["isa"] == BEST_SETS[cpu]


@on_each_cpu
def test_kernels_agree_with_the_portable_ones(cpu):
    verdict = emulate(cpu, "tests/check_kernels", "--trials", 20, "--seed", PAGES[cpu], page=PAGES[cpu])
    assert int(verdict.split()[0]) > 0


@on_each_cpu
def test_generated_cases_agree_with_the_reference(cpu):
    assert conform(cpu, "--sample", 150, "--seed", PAGES[cpu], "--trials", 2, page=PAGES[cpu]) >= 30


@on_each_cpu
def test_float16_arithmetic_goes_to_the_models_that_allow_it(cpu):
    assert emulate(cpu, "tests/test_api_halves").count("OK ]") == 4


def test_weights_that_differ_only_in_their_strides_are_not_taken_for_the_same():
    """The phases of a transposed convolution are such. The store tells them apart by a hash."""
    assert conform("cortex-a53", "--case", "TRANSPOSE_CONV_2D", "--rounds", 10, "--trials", 1) >= 30


@needs_shared
@on_each_cpu
def test_vectors(cpu):
    assert (
        conform(cpu, "--vectors", VECTORS, "--rounds", 0, "--sample", 300, "--seed", PAGES[cpu], "--trials", 1) >= 100
    )


@on_each_cpu
def test_an_array_gives_the_same_bytes_as_here(cpu):
    shape = report("inspect", DIGITS)["inputs"][0]["shape"]
    assert_same_bytes_as_here(cpu, DIGITS, "-i", saved(np.random.default_rng(0).integers(0, 256, shape, np.uint8)))


@needs_shared
@on_each_cpu
def test_a_quantised_mobilenet_gives_the_same_bytes_as_here(cpu):
    assert_same_bytes_as_here(cpu, SHARED / "mobilenet_v1_0.25_128_quant.tflite", "-i", SHARED / "grace_hopper.bmp")
