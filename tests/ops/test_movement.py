"""Operations that copy elements, which must arrive unchanged."""

import itertools

import numpy as np
from checks import INT_MAX, INT_MIN, QUANTISED, REALS, check, check_refused, covers, each, random, real_scalar
from nnapi import B8, F16, F32, I32, INT32, PC8, SYM16
from windows import in_layout

reals, reals_and_integers = each("kind", REALS), each("kind", [*REALS, I32])


def check_moves(name, kind, inputs, *expected):
    check(name, inputs, *map(kind.stored, expected), exact=True)


@covers("RESHAPE")
@reals_and_integers
def test_reshape(name, kind):
    x = random(kind, (2, 3, 4))
    for shape in [-1], [4, -1, 2], [1, 2, 2, 3, 1, 2]:
        check_moves(name, kind, [x, shape], x.data.reshape(shape))


@covers("SQUEEZE")
@reals
def test_squeeze(name, kind):
    x, one = random(kind, (1, 3, 1, 2)), random(kind, (1, 1))
    check_moves(name, kind, [x, [-2, 2]], x.data.squeeze(2))
    check_moves(name, kind, [x, I32], x.data.squeeze())
    check_moves(name, kind, [one, I32], one.data[0])


@covers("EXPAND_DIMS")
@reals_and_integers
def test_expand_dims(name, kind):
    x = random(kind, (2, 3))
    for axis in range(-3, 3):
        check_moves(name, kind, [x, axis], np.expand_dims(x.data, axis))


@covers("TRANSPOSE")
@reals
def test_transpose(name, kind):
    x = random(kind, (2, 3, 4, 5))
    for permutation in itertools.permutations(range(4)):
        check_moves(name, kind, [x, permutation], x.data.transpose(permutation))
    check_moves(name, kind, [x, I32], x.data.T)


@covers("REVERSE")
@reals_and_integers
def test_reverse(name, kind):
    x = random(kind, (2, 3, 1, 2, 4))
    for axis in range(5):
        check_moves(name, kind, [x, [axis]], np.flip(x.data, axis))


@covers("CHANNEL_SHUFFLE")
@reals
def test_channel_shuffle(name, kind):
    x = random(kind, (2, 6, 12))
    check_moves(name, kind, [x, 3, -1], x.data.reshape(2, 6, 3, 4).swapaxes(2, 3).reshape(2, 6, 12))
    check_moves(name, kind, [x, 2, 1], x.data.reshape(2, 2, 3, 12).swapaxes(1, 2).reshape(2, 6, 12))


@covers("SLICE")
@reals_and_integers
def test_slice(name, kind):
    x = random(kind, (3, 4, 5))
    check_moves(name, kind, [x, [1, 0, 2], [2, 3, -1]], x.data[1:, :3, 2:])
    check_moves(name, kind, [x, [0, 4, 0], [-1, -1, 2]], x.data[:, 4:, :2])


@covers("STRIDED_SLICE")
def test_strided_slice_is_python_slicing(name):
    x = F32.stored(np.arange(5))
    bounds = [INT_MIN, -6, -2, 0, 3, 5, INT_MAX]
    for begin, end, stride in itertools.product(bounds, bounds, [INT_MIN, -2, 1, INT_MAX]):
        check_moves(name, F32, [x, [begin], [end], [stride], 0, 0, 0], x.data[begin:end:stride])


@reals
def test_strided_slice_masks(kind):
    x = random(kind, (3, 4, 5, 6))
    bounds = [1, 2, -1, 4], [2, 3, 5, 1], [1, -1, 1, -2]
    check_moves("STRIDED_SLICE", kind, [x, *bounds, 0b110010, 0b1010, 0], x.data[1:2, ::-1, -1:, 4::-2])
    check_moves("STRIDED_SLICE", kind, [x, *bounds, 0b1000, 0b0010, 0b0101], x.data[1, 2::-1, -1, :1:-2])


@covers("GATHER")
@reals_and_integers
def test_gather(name, kind):
    x = random(kind, (3, 4, 5))
    for axis, indices in itertools.product([0, 1, -1], [[2], [[0, 2, 2], [1, 0, 1]]]):
        check_moves(name, kind, [x, axis, indices], np.take(x.data, indices, axis))


@covers("CONCATENATION")
@reals
def test_concatenation(name, kind):
    for axis in range(3):
        parts = [random(kind, [size if d == axis else d + 2 for d in range(3)]) for size in (2, 1, 5)]
        check_moves(name, kind, [*parts, axis], np.concatenate([part.data for part in parts], axis))


@each("kind", QUANTISED)
def test_concatenation_requantises(kind):
    parts = [random(k, (3, 4)) for k in (kind, kind(0.1, kind.zero_point), kind(kind.scale, 50))]
    check("CONCATENATION", [*parts, 1], kind.encode(np.hstack([part.real for part in parts])))


@covers("PACK")
@reals_and_integers
def test_pack(name, kind):
    parts = [random(kind, (2, 4)) for _ in range(3)]
    for axis in range(3):
        check_moves(name, kind, [axis, *parts], np.stack([part.data for part in parts], axis))


@covers("SPLIT")
@reals_and_integers
def test_split(name, kind):
    x = random(kind, (2, 6, 4))
    for axis, count in (0, 1), (1, 3), (-1, 2):
        check_moves(name, kind, [x, axis, count], *np.split(x.data, count, axis))


@covers("TILE")
@reals_and_integers
def test_tile(name, kind):
    x = random(kind, (2, 1, 3))
    check_moves(name, kind, [x, [2, 3, 2]], np.tile(x.data, [2, 3, 2]))


PADDINGS = [[0, 1], [2, 0], [1, 3]]


@covers("PAD", "PAD_V2")
@reals
def test_pad(name, kind):
    x = random(kind, (2, 3, 4))
    value = [] if name == "PAD" else [77 if kind.is_quantised else real_scalar(kind, -1.5)]
    check_moves(name, kind, [x, PADDINGS, *value], np.pad(x.data, PADDINGS, constant_values=value or kind.zero_point))


@covers("MIRROR_PAD")
@reals_and_integers
def test_mirror_pad(name, kind):
    x = random(kind, (2, 3, 4))
    check_moves(name, kind, [x, PADDINGS, 0], np.pad(x.data, PADDINGS, "reflect"))
    check_moves(name, kind, [x, [[2, 2], [3, 1], [0, 4]], 1], np.pad(x.data, [[2, 2], [3, 1], [0, 4]], "symmetric"))


def test_the_highest_rank():
    x, paddings = random(F32, [1, 1, 1, 2] * 4), [[d % 8 == 3, d % 4 == 3] for d in range(16)]
    check_moves("MIRROR_PAD", F32, [x, paddings, 0], np.pad(x.data, np.int32(paddings), "reflect"))
    check_refused("EXPAND_DIMS", [x, 0], F32, reason="16")
    check_refused("REVERSE", [x, [0]], F32, reason="8")


@covers("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
@reals
@each("nchw", [False, True])
def test_space_and_depth(name, kind, nchw):
    space = random(kind, (2, 6, 9, 2))
    depth = kind.stored(space.data.reshape(2, 2, 3, 3, 3, 2).swapaxes(2, 3).reshape(2, 2, 3, 18))
    x, y = (space, depth) if name == "SPACE_TO_DEPTH" else (depth, space)
    check(name, [in_layout(x, nchw), 3, nchw], in_layout(y, nchw), exact=True)


@covers("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
@reals
@each("nchw", [False, True])
def test_space_and_batch(name, kind, nchw):
    inner, paddings = random(kind, (2, 5, 5, 3)), [[1, 2], [3, 1]]
    space = kind.stored(np.pad(inner.data, [[0, 0], *paddings, [0, 0]], constant_values=kind.zero_point))
    batch = kind.stored(np.concatenate([space.data[:, u::2, v::3] for u, v in np.ndindex(2, 3)]))
    x, y, extra = (inner, batch, [paddings]) if name == "SPACE_TO_BATCH_ND" else (batch, space, [])
    check(name, [in_layout(x, nchw), [2, 3], *extra, nchw], in_layout(y, nchw), exact=True)


@covers("FILL")
def test_fill(name):
    for kind, value in (F32, 1.5), (F16, np.float16(-2.5)), (I32, INT_MAX):
        for shape in [2, 1, 3], [2, 0]:
            check_moves(name, kind, [shape, value], np.full(shape, value))


@covers("RANK")
def test_rank(name):
    for rank, kind in enumerate([*REALS, I32, B8, SYM16, PC8([1, 2])], 1):
        check(name, [random(kind, [2] * rank)], INT32.stored(rank))


@each("index", [-1, 3, INT_MIN, INT_MAX])
def test_gather_checks_its_indices(index):
    check_refused("GATHER", [random(F32, (2, 3)), 1, [0, index]], F32, reason=str(index))


BAD_PARAMETERS = [
    ("RESHAPE", [[5, -1]], "24"),
    ("RESHAPE", [[-1, -1]], "-1"),
    ("RESHAPE", [[65536, 65536, 65536, 65536, 24]], "24"),
    ("SQUEEZE", [[1]], "2"),
    ("EXPAND_DIMS", [5], "5"),
    ("TRANSPOSE", [[0, 1, 1, 2]], "1"),
    ("TRANSPOSE", [[0, 1, 2, 7]], "7"),
    ("REVERSE", [[-1]], "-1"),
    ("CHANNEL_SHUFFLE", [0, 3], "0"),
    ("CHANNEL_SHUFFLE", [3, 3], "3"),
    ("SLICE", [[0, 0, 0, INT_MAX], [1, 1, 1, INT_MAX]], "2147483647"),
    ("SLICE", [[0, 0, 0, 2], [1, 1, 1, 3]], "3"),
    ("STRIDED_SLICE", [[0] * 4, [1] * 4, [1, 1, 1, 0], 0, 0, 0], "0"),
    ("STRIDED_SLICE", [[0] * 4, [2] * 4, [1] * 4, 0, 0, 8], "2"),
    ("GATHER", [4, [0]], "4"),
    ("CONCATENATION", [-1], "-1"),
    ("TILE", [[1, 1, 1, 0]], "0"),
    ("TILE", [[INT_MAX] * 4], r"\d"),
    ("PAD", [[[0, 0]] * 3 + [[-1, 0]]], "-1"),
    ("PAD", [[[INT_MAX, INT_MAX]] * 4], r"\d"),
    ("MIRROR_PAD", [[[0, 0]] * 3 + [[0, 4]], 0], "4"),
    ("SPACE_TO_DEPTH", [0], "0"),
    ("DEPTH_TO_SPACE", [65536], r"\d"),
    ("SPACE_TO_BATCH_ND", [[0, 1], [[0, 0], [0, 0]]], "0"),
    ("BATCH_TO_SPACE_ND", [[65536, 65536]], r"\d"),
]


@each("case", BAD_PARAMETERS)
def test_bad_parameters(case):
    name, parameters, reason = case
    check_refused(name, [random(F32, (1, 2, 3, 4)), *parameters], F32, reason=reason)
