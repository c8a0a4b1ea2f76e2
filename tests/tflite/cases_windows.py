"""StableHLO's operators on windows, and LiteRT's own custom operators."""

import numpy as np

from tests.tflite.cases import add, case, f32, floats, i32
from tests.tflite.writer import File, Graph, byte, const, flex_map, tensor


def longs(*values):
    return np.int64(values)


def with_body(name, combiner, inputs, y, options):
    """The body's index is the last option."""
    file = File()
    body = Graph(file)
    pair = [body.input(f32(0)), body.input(f32(0))]
    body.outputs = [body.add(combiner, pair, f32(0))]
    given = [file.main.input(x) for x in inputs]
    file.main.outputs = [file.main.add(name, given, y, [*options, body.index])]
    add(name, file, [(inputs, [y])])


x = floats(2, 37)
running = [longs(1, 37), longs(1, 1), longs(1, 1), longs(1, 1), longs(0, 0, 36, 0)]
with_body("STABLEHLO_REDUCE_WINDOW", "STABLEHLO_MAXIMUM", [x, f32(-np.inf)], np.maximum.accumulate(x, 1), running)
case(
    "REDUCE_WINDOW",
    [x, 1.0, *map(const, [longs(2, 2), longs(1, 3), longs(1, 2)])],
    1 + (x[:, :-2:3] + x[:, 2::3]).sum(0)[None],
    [1],
)

table, rows = floats(4, 3), floats(3, 3)
by_rows = [longs(1), longs(0), longs(0), np.int64(1)]
case("STABLEHLO_GATHER", [table, i32([[2], [9], [0]])], table[[2, 3, 0]], [*by_rows, longs(1, 3)])
summed = table + f32([[0, 0, 0], [1, 0, 1], [0, 0, 0], [0, 1, 0]]) @ rows
with_body("STABLEHLO_SCATTER", "STABLEHLO_ADD", [table, i32([[1], [3], [1]]), rows], summed, [False, *by_rows, False])

# The first of the answers that Threefry's authors publish.
bits = [np.uint64([0, 1]), np.uint32([0x6B200159, 0x99BA4EFE])]
case("STABLEHLO_RNG_BIT_GENERATOR", [np.uint64([0, 0])], bits, [byte(2)])

bags = f32([(table[1] + 3 * table[3]) / 4, [0, 0, 0], table[0]])
sparse = [i32([1, 3, 0]), i32([[0, 0], [0, 1], [2, 0]]), [3, 2], f32([1, 3, 2]), table]
case("EMBEDDING_LOOKUP_SPARSE", sparse, bags, [byte(1)])

case("aeq.hadamard_rotation", [f32([[1, 2, 3, 4]])], f32([[5, -1, -2, 0]]), flex_map(hadamard_size=4))
rounded = tensor(np.int8([1, -2]), scale=0.5)
case("NumericVerify", [rounded, f32([0.75, -1])], f32([-0.25, 0]), flex_map(tolerance=5.0, log_if_failed=False))

# A steady sound has the spectrum of the window.
case(
    "AudioSpectrogram",
    [f32(np.ones((6, 1)))],
    f32([[[4, 1, 0]] * 2]),
    flex_map(window_size=4, stride=2, magnitude_squared=True),
)
# In silence every band is at the floor, so only the first term is not 0.
bank = flex_map(
    lower_frequency_limit=20, upper_frequency_limit=4000, filterbank_channel_count=8, dct_coefficient_count=3
)
case("Mfcc", [f32(np.zeros((1, 1, 129))), [16000]], f32([[[4 * np.log(1e-12), 0, 0]]]), bank)
