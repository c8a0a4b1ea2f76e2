"""Operators that pick, place or find elements by index."""

import numpy as np

from tests.tflite.drawn.arithmetic import type_code, with_ties
from tests.tflite.drawn.dice import ANY, FLOATS, INTEGERS, NOT_FINITE, WIDE, draws, real
from tests.tflite.drawn.movement import another, some
from tests.tflite.writer import Tensor, byte, const, flex_map


def indices(d, shape, limits, forms=WIDE):
    return Tensor(np.asarray(d.rng.integers(0, limits, shape), d.pick(forms)), constant=d.chance(0.3))


def filled_shape(d, least, most):
    return [max(size, 1) for size in d.shape(least, most)]


@draws("GATHER")
def gather(d, _):
    x = d.tensor(d.pick(ANY), filled_shape(d, 1, 4))
    shape, axis = x.array.shape, d.between(0, x.array.ndim - 1)
    shared = d.between(0, axis) * d.chance(0.4)
    picks = indices(d, [*shape[:shared], *d.shape(0, 2)], shape[axis], [*WIDE, "int16"])
    y = np.empty([*shape[:axis], *picks.array.shape[shared:], *shape[axis + 1 :]], x.array.dtype)
    for at in np.ndindex(shape[:shared]):
        y[at] = x.array[at].take(picks.array[at], axis - shared)
    options = [
        axis - len(shape) * d.chance(0.3),
        shared - picks.array.ndim * (shared < picks.array.ndim and d.chance(0.3)),
    ]
    d.operator([x, d.spoil(picks, -1, shape[axis])], d.moved(x, y), options)


@draws("GATHER_ND")
def gather_nd(d, _):
    x = d.tensor(d.pick(ANY), filled_shape(d, 1, 4))
    depth = d.between(1, x.array.ndim)
    picks = indices(d, [*d.shape(0, 2), depth], x.array.shape[:depth], [*WIDE, "int16"])
    answer = d.moved(x, x.array[tuple(np.moveaxis(picks.array, -1, 0))])
    d.operator([x, d.spoil(picks, -1, max(x.array.shape))], answer)


@draws("HASHTABLE_LOOKUP")
def hashtable_lookup(d, _):
    values = d.tensor(d.pick(["float32", "int32"]), filled_shape(d, 1, 3))
    keys = np.int32(np.sort(d.rng.choice(90, len(values.array), replace=False)) - 40)
    wanted = np.int32([d.pick([*keys, 77, -(2**31)]) for _ in range(d.size())])
    hits = np.isin(wanted, keys)
    rows = values.array[np.searchsorted(keys, wanted).clip(max=len(keys) - 1)]
    rows[~hits] = 0
    d.operator([wanted, const(keys), values], [d.moved(values, rows), d.exact(hits, np.uint8)])


@draws("LSH_PROJECTION")
def lsh_projection(d, _):
    seeds, dense = d.tensor("float32", d.between(1, 5, 2), edges=[]), d.chance(0.5)
    x = d.tensor(d.pick(["float32", "int32", d.pick(ANY)]), filled_shape(d, 1, 3))
    weights = [d.tensor("float32", [len(x.array)], edges=[])] * d.chance(0.5)
    d.operator(
        [seeds, x, *weights],
        d.exact(np.zeros(seeds.array.size if dense else len(seeds.array), np.int32)),
        [byte(1 + dense)],
    )
    d.draw.answers = None


@draws("SELECT", "SELECT_V2")
def select(d, name):
    d.form, shape = d.pick(ANY), d.shape()
    shapes = (
        [d.part_of(shape) for _ in range(3)] if name == "SELECT_V2" else [d.pick([shape, shape[:1], []]), shape, shape]
    )
    condition, a = d.tensor("bool", shapes[0]), d.tensor(d.form, shapes[1])
    b, spread = another(d, a, shapes[2]), [1] * (len(shape) - len(shapes[0])) * (name == "SELECT")
    d.operator(
        [condition, a, b], d.moved(a, np.where(condition.array.reshape([*shapes[0], *spread]), a.array, b.array))
    )


@draws("REVERSE_SEQUENCE")
def reverse_sequence(d, _):
    x = d.tensor(d.pick(ANY), filled_shape(d, 2, 4))
    batch, time = d.rng.permutation(x.array.ndim)[:2].tolist()
    lengths, y = indices(d, [x.array.shape[batch]], x.array.shape[time] + 1), x.array.copy()
    for row, length in zip(np.moveaxis(y, [batch, time], [0, 1]), lengths.array, strict=True):
        row[:length] = row[:length][::-1].copy()
    d.operator([x, d.spoil(lengths, -1, x.array.shape[time] + 1)], d.moved(x, y), [time, batch])


@draws("SCATTER_ND")
def scatter_nd(d, _):
    form, shape = d.pick([*FLOATS, *INTEGERS, "bool"]), filled_shape(d, 1, 4)
    depth = d.between(1, len(shape))
    places = indices(d, [*d.shape(1, 2), depth], shape[:depth], ["int32", "int32", "int64"])
    updates = d.tensor(form, [*places.array.shape[:-1], *shape[depth:]], edges=NOT_FINITE)
    y = np.zeros(shape, real(updates).dtype)
    np.add.at(y, tuple(np.moveaxis(places.array, -1, 0)), real(updates))
    given = d.parameter(shape, places.array.dtype)
    d.operator([d.spoil(places, -1, max(shape)), updates, given], d.result(form, y, 1e-4))


@draws("SPARSE_TO_DENSE")
def sparse_to_dense(d, _):
    shape, default = filled_shape(d, 1, 4), some(d, 0, 0)
    places = np.argwhere(d.rng.random(shape) < 0.4).astype(d.pick(WIDE))
    values, y = another(d, default, d.pick([[], [len(places)]])), np.full(shape, default.array)
    y[tuple(places.T)] = values.array
    listed = Tensor(places.ravel() if len(shape) == 1 and d.chance(0.5) else places.copy(), constant=d.chance(0.3))
    d.operator(
        [d.spoil(listed, -1, max(shape)), d.parameter(shape, places.dtype), values, default],
        d.moved(default, y),
        [d.chance(0.5)],
    )


COMBINERS = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum}


@draws("SEGMENT_SUM", *[f"UNSORTED_SEGMENT_{name}" for name in COMBINERS])
def segments(d, name):
    form, kind, count = d.pick(["float32", "float32", *WIDE]), name.rpartition("_")[2], d.between(1, 5)
    x = d.tensor(form, d.shape(1, 1) + filled_shape(d, 0, 2), edges=NOT_FINITE)
    if name == "SEGMENT_SUM":
        ids = indices(d, x.array.shape[:1], count, ["int32", "int32", "int64"])
        ids.array.sort()
        count, given, d.open = ids.array.max(initial=-1) + 1, [], True
    else:
        ids = indices(d, x.array.shape[: d.between(1, x.array.ndim)], count + 1, ["int32", "int32", "int64"])
        ids.array[...] -= 1
        given = [d.parameter(d.pick([count, [count]]), "int32")]
    limits = (np.finfo if form == "float32" else np.iinfo)(form)
    start = {"SUM": 0, "PROD": 1, "MAX": limits.min, "MIN": limits.max}[kind]
    y = np.full([count, *x.array.shape[ids.array.ndim :]], start, real(x).dtype)
    COMBINERS[kind].at(y, ids.array[ids.array >= 0], real(x)[ids.array >= 0])
    if d.edgy and ids.array.size and d.chance(0.3):
        ids.array.flat[0] = -1 if name == "SEGMENT_SUM" else d.pick([count, *[2**32] * (ids.array.itemsize == 8)])
        d.draw.invalid = True
    d.operator([x, ids, *given], d.result(form, y, 1e-4))


@draws("EMBEDDING_LOOKUP_SPARSE")
def sparse_embedding(d, _):
    table, dense, combiner = (
        d.tensor("float32", filled_shape(d, 2, 3), edges=[]),
        filled_shape(d, 2, 3),
        d.between(0, 2),
    )
    places = np.int32(np.argwhere(d.rng.random(dense) < 0.4))
    ids, weights = indices(d, [len(places)], len(table.array), ["int32"]), d.tensor("float32", [len(places)], 1, 2, [])
    each = real(weights).reshape(-1, *[1] * (table.array.ndim - 1))
    sums, totals = (np.zeros([*dense[:-1], *table.array.shape[1:]]) for _ in range(2))
    np.add.at(sums, tuple(places.T[:-1]), each * table.array[ids.array])
    np.add.at(totals, tuple(places.T[:-1]), each**combiner)
    y = sums / np.where(totals, totals ** (1 / combiner), 1) if combiner else sums
    inputs = [d.spoil(ids, -1, len(table.array)), places, d.parameter(dense, "int32"), weights, table]
    d.operator(inputs, d.result("float32", y, 1e-4), [byte(combiner)])


@draws("DYNAMIC_UPDATE_SLICE")
def update_slice(d, _):
    x = some(d, 1, 4)
    update, y = another(d, x, [d.between(min(size, 1), size) for size in x.array.shape]), x.array.copy()
    start = d.tensor(d.pick(WIDE), [x.array.ndim], -1, 2)
    firsts = start.array.clip(0, np.subtract(y.shape, update.array.shape))
    y[tuple(map(slice, firsts, firsts + update.array.shape))] = update.array
    d.operator([x, update, start], d.moved(x, y))


@draws("ONE_HOT")
def one_hot(d, _):
    picks, depth, on = d.tensor(d.pick(WIDE), d.shape(0, 3), -1, 2), d.size(), some(d, 0, 0)
    if d.edgy and picks.array.size and picks.array.itemsize == 8:
        picks.array.flat[0] = 2**32
    axis, off = d.between(-1, picks.array.ndim), another(d, on, [])
    y = np.moveaxis(np.where(picks.array[..., None] == np.arange(depth), on.array, off.array), -1, axis)
    d.operator(
        [picks, d.spoil(d.parameter(depth, d.pick(["int32"] * 3 + ["int64"])), -1), on, off], d.moved(on, y), [axis]
    )


@draws("MATRIX_DIAG")
def diagonal_matrix(d, _):
    d.form = d.pick([*FLOATS, *INTEGERS])
    x = d.tensor(d.form, d.shape(1, 3))
    d.operator([x], d.moved(x, np.where(np.eye(x.array.shape[-1], dtype=bool), x.array[..., None], 0)))


@draws("MATRIX_SET_DIAG")
def set_diagonal(d, _):
    x = some(d, 2, 4)
    length, y = min(x.array.shape[-2:]), x.array.copy()
    diagonal = another(d, x, [*y.shape[:-2], length])
    y[..., range(length), range(length)] = diagonal.array
    d.operator([x, diagonal], d.moved(x, y))


@draws("RANGE")
def range_(d, _):
    form, count, step = d.pick(["float32", *WIDE]), d.size(), d.pick([1, 2, 7, -1, -3])
    if form == "float32":
        start, step = d.between(-9, 9) / 4, step / 8
    else:
        far = np.iinfo(form).max - 999
        start = d.pick([far, -far, far // 3]) if d.edgy else d.between(-9, 9)
        if d.edgy and d.chance(0.3):
            start, step, count = -far, far // 2, 4
    limit = start + count * step - (d.pick([0, step // 2]) if count and form in WIDE and abs(step) > 1 else 0)
    answer = d.exact([start + i * step for i in range(count)], form)
    if d.edgy and count and d.chance(0.2):
        step, d.draw.invalid = d.pick([0, -step]), True
    d.operator([d.parameter(number, form) for number in (start, limit, step)], answer)


@draws("WHERE")
def where(d, _):
    x, d.open = d.tensor(d.pick([*FLOATS, *INTEGERS, "bool", "bool"]), d.shape(1, 4)), True
    x.array[d.rng.random(x.array.shape) < 0.5] = 0
    d.operator([x], d.exact(np.argwhere(x.array), np.int64))


@draws("UNIQUE")
def unique(d, _):
    x, to, d.open = with_ties(d, d.pick(ANY), d.shape(1, 1)), d.pick(WIDE), True
    seen = {}
    positions = [seen.setdefault(value, len(seen)) for value in x.array.tolist()]
    d.operator([x], [d.moved(x, list(seen)), d.exact(positions, to)], [type_code(to)])


@draws("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def suppress(d, name):
    count, limit, soft = d.size(), d.between(0, 8), name.endswith("5")
    corners = d.rng.integers(0, 4, (count, 2))
    sides = d.rng.choice([-1, 1, 2, 3], (count, 2))  # LiteRT picks a box with no area again and again
    boxes = np.float32(np.hstack([corners, corners + sides]))
    scores = np.float32(d.rng.permutation(count) / 8)
    numbers = [d.pick([0.0, 0.25, 0.5, 1.0]), d.pick([-np.inf, 0.0, 0.25]), *[d.pick([0.0, 0.37])] * soft]
    answers = [d.exact(np.zeros(limit, np.int32)), *[d.exact(np.zeros(limit, np.float32))] * soft, d.exact(np.int32(0))]
    d.operator([boxes, scores, limit, *numbers], answers)
    d.draw.answers = None


@draws("TFLite_Detection_PostProcess")
def detect(d, _):
    count, classes, most = d.between(1, 30), d.between(1, 4), d.between(1, 6)
    each = d.pick([1, 1, 1, 2, 3])
    anchors = np.float32(d.rng.uniform(0.2, 1, (count, 4)))
    shape = 1, count, classes + d.chance(0.5)
    scores = np.float32(d.rng.permutation(np.prod(shape)).reshape(shape) / 128)
    options = flex_map(
        max_detections=most,
        max_classes_per_detection=each,
        detections_per_class=d.between(1, 4),
        num_classes=classes,
        use_regular_nms=d.chance(0.5),
        nms_score_threshold=d.pick([0.0, 0.0, 2**-7, 0.125]),
        nms_iou_threshold=d.pick([0.1, 0.5, 1.0]),
        **dict(zip(["y_scale", "x_scale", "h_scale", "w_scale"], d.rng.uniform(3, 10, 4).tolist(), strict=True)),
    )
    answers = [d.exact(np.zeros(shape, np.float32)) for shape in ((1, most * each, 4), *[(1, most * each)] * 2, 1)]
    d.operator([d.tensor("float32", [1, count, 4], edges=[]), scores, const(anchors)], answers, options)
    d.draw.answers = None

    def unwritten(boxes, *_):
        unused = ~boxes.any(-1)
        return [unused[..., None], unused, unused, False]

    d.draw.unwritten = unwritten
