"""Operators that rearrange elements, and those that tell or make a shape."""

import math

import numpy as np

from tests.tflite.drawn.arithmetic import type_code
from tests.tflite.drawn.dice import ANY, WIDE, draws, real
from tests.tflite.writer import byte, tensor


def some(d, least=0, most=5):
    d.form = d.pick(ANY)
    return d.tensor(d.form, d.shape(least, most))


def another(d, x, shape):
    return d.tensor(d.form, shape, like=x)


@draws("SHAPE")
def shape(d, _):
    x, to = some(d), d.pick(WIDE)
    d.operator([x], d.exact(x.array.shape, to), [type_code(to)])


@draws("RANK")
def rank(d, _):
    x = some(d)
    d.operator([x], d.exact(x.array.ndim, np.int32))


@draws("BROADCAST_ARGS")
def broadcast_shapes(d, _):
    whole, form = d.shape(1), d.pick(WIDE)
    a, b = d.part_of(whole), d.part_of(whole)
    answer = d.exact(np.broadcast_shapes(a, b), form)
    if d.edgy and a and b:
        a, b, d.draw.invalid = [*a[:-1], 2], [*b[:-1], 3], True
    d.operator([d.parameter(a, form, 0.5), d.parameter(b, form, 0.5)], answer)


@draws("RESHAPE")
def reshape(d, _):
    x = some(d)
    target = d.rng.permutation([*x.array.shape, *[1] * d.between(0, 1)]).astype(int).tolist()
    answer = d.moved(x, x.array.reshape(target))
    if target and x.array.size and d.chance(0.5):
        target[d.axis(len(target))] = -1
    if target and d.chance(0.3):
        d.operator([x], answer, [np.int32(target)])
    else:
        given = d.parameter(target, d.pick(["int32"] * 5 + ["int64"]))
        d.operator([x, d.spoil(given, -2, 10007) if x.array.size else given], answer)


@draws("SQUEEZE")
def squeeze(d, _):
    x = d.tensor(d.pick(ANY), [d.pick([1, size]) for size in d.shape()])
    axes = [i - x.array.ndim * d.chance(0.5) for i, size in enumerate(x.array.shape) if size == 1 and d.chance(0.5)]
    d.operator([x], d.moved(x, x.array.squeeze(tuple(axes) or None)), [np.int32(axes)])


@draws("EXPAND_DIMS")
def expand(d, _):
    x = some(d, 0, 4)
    axis = d.axis(x.array.ndim + 1)
    given = d.spoil(d.parameter(d.pick([axis, [axis]]), computed=0.05), x.array.ndim + 1, -x.array.ndim - 2)
    d.operator([x, given], d.moved(x, np.expand_dims(x.array, axis)))


@draws("TILE")
def tile(d, _):
    x = some(d, 0, 4)
    multiples = d.between(0 if d.hollow else 1, 3, x.array.ndim)
    given = d.parameter(multiples)
    d.operator(
        [x, d.spoil(given, -1) if x.array.size and all(multiples) else given], d.moved(x, np.tile(x.array, multiples))
    )


@draws("BROADCAST_TO")
def broadcast_to(d, _):
    whole = d.shape()
    x, given = d.tensor(d.pick(ANY), d.part_of(whole)), d.parameter(whole, computed=0.4)
    if d.edgy and x.array.ndim and x.array.shape[-1] > 1 and all(whole):
        given.array[-1], d.draw.invalid = d.pick([2 * whole[-1], whole[-1] + 1, 1]), True
    elif all(whole):
        d.spoil(given, -1)
    d.operator([x, given], d.moved(x, np.broadcast_to(x.array, whole)))


@draws("FILL")
def fill(d, _):
    whole, x = d.shape(), some(d, 0, 0)
    given = d.parameter(whole, computed=0.4)
    d.operator([d.spoil(given, -1) if all(whole) else given, x], d.moved(x, np.full(whole, x.array)))


@draws("ZEROS_LIKE")
def zeros_like(d, _):
    x = some(d)
    d.operator([x], d.moved(x, np.full(x.array.shape, x.zero_point)))


@draws("TRANSPOSE")
def transpose(d, _):
    x = some(d, 0, 6)
    order = [axis - x.array.ndim * d.chance(0.2) for axis in d.rng.permutation(x.array.ndim)]
    given = d.spoil(d.parameter(order, d.pick(["int32"] * 5 + ["int64"])), x.array.ndim, -x.array.ndim - 1)
    d.operator([x, given], d.moved(x, x.array.transpose(order)))


@draws("REVERSE_V2")
def reverse(d, _):
    x = some(d, 1)
    axes = [axis - x.array.ndim * d.chance(0.3) for axis in d.rng.permutation(x.array.ndim)[: d.between(1, 3)]]
    given = d.spoil(d.parameter(axes, "int32", 0.05), x.array.ndim)
    d.operator([x, given], d.moved(x, np.flip(x.array, axes)))


@draws("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def rearrange_blocks(d, name):
    (n, h, w, c), b = d.shape(4, 4), d.between(1, 3)
    space = d.tensor(d.pick(ANY), [n, h * b, w * b, c])
    depth = space.array.reshape(n, h, b, w, b, c).transpose(0, 1, 3, 2, 4, 5).reshape(n, h, w, b * b * c)
    x, y = (space.array, depth) if name == "SPACE_TO_DEPTH" else (depth, space.array)
    d.operator([tensor(space, array=x)], d.moved(space, y), [b])


@draws("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def space_and_batch(d, name):
    block = d.between(1, 3, d.between(1, 2))
    (n, c), counts = d.shape(2, 2), d.between(2, 4, len(block))
    margins = [[d.between(0, b - 1), d.between(0, b)] for b in block]
    inner = (
        slice(None),
        *[slice(head, count * b - tail) for (head, tail), count, b in zip(margins, counts, block, strict=True)],
    )
    space = d.tensor(d.pick(ANY), [n, *np.multiply(counts, block), c])
    x, rank = space.array[inner].copy(), len(block)
    if name == "SPACE_TO_BATCH_ND":
        space.array[...] = space.zero_point
        space.array[inner] = x
    split = space.array.reshape(n, *np.ravel([counts, block], "F"), c)
    order = [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank, 2), 2 * rank + 1]
    batch = split.transpose(order).reshape(n * math.prod(block), *counts, c)
    x, y = (x, batch) if name == "SPACE_TO_BATCH_ND" else (batch, x)
    given = [d.parameter(block, "int32", 0.05), d.spoil(d.parameter(margins, "int32", 0.05), -1)]
    d.operator([tensor(space, array=x), *given], d.moved(space, y))


@draws("CONCATENATION")
def concatenate(d, _):
    x = some(d, 1)
    axis, parts, requantises = d.axis(x.array.ndim), [x], d.form == "quint8" and d.chance(0.5)
    for _ in range(d.between(0, 3)):
        shape = list(x.array.shape)
        shape[axis] = d.size()
        parts.append(another(d, None if requantises else x, shape))
    if requantises:
        answer = d.result(d.form, np.concatenate([real(part) for part in parts], axis))
    else:
        answer = d.moved(x, np.concatenate([part.array for part in parts], axis))
    d.operator(parts, answer, [axis, byte(0)])


@draws("PACK")
def pack(d, _):
    x = some(d, 0, 4)
    axis, parts = d.axis(x.array.ndim + 1), [x, *[another(d, x, x.array.shape) for _ in range(d.between(0, 3))]]
    d.operator(parts, d.moved(x, np.stack([part.array for part in parts], axis)), [len(parts), axis])


@draws("UNPACK")
def unpack(d, _):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    shape[axis] = d.between(1, 4)
    x = d.tensor(d.pick(ANY), shape)
    d.operator([x], [d.moved(x, part) for part in np.moveaxis(x.array, axis, 0)], [shape[axis], axis])


@draws("SPLIT", "SPLIT_V")
def split(d, name):
    shape, count = d.shape(1, 4), d.between(1, 4)
    axis = d.axis(len(shape))
    sizes = [shape[axis]] * count if name == "SPLIT" else d.between(0, 4, count)
    shape[axis] = sum(sizes)
    x = d.tensor(d.pick(ANY), shape)
    answers = [d.moved(x, part) for part in np.split(x.array, np.cumsum(sizes)[:-1], axis)]
    given = d.spoil(d.parameter(axis, "int32", 0.05), len(shape))
    if d.chance(0.4):
        sizes[d.axis(count)] = -1
    inputs = [given, x] if name == "SPLIT" else [x, d.spoil(d.parameter(sizes, computed=0.05), -2, 99), given]
    d.operator(inputs, answers, [count])


@draws("SLICE")
def slice_(d, _):
    x, form = some(d), d.pick(WIDE)
    begin = [d.between(0, max(size - (not d.hollow), 0)) for size in x.array.shape]
    ends = [
        d.between(min(first + (not d.hollow), size), size) for first, size in zip(begin, x.array.shape, strict=True)
    ]
    sizes = [
        -1 if end == size and d.chance(0.5) else end - first
        for first, end, size in zip(begin, ends, x.array.shape, strict=True)
    ]
    given = [d.parameter(begin, form), d.parameter(sizes, form)]
    d.spoil(d.pick(given), -2, 99, 2**31 - 1)
    d.operator([x, *given], d.moved(x, x.array[tuple(map(slice, begin, ends))]))


@draws("STRIDED_SLICE")
def strided_slice(d, _):
    x, form, offset = some(d, 1), d.pick(["int32"] * 3 + ["int64"]), d.chance(0.25)
    kinds = [d.pick(["range"] * 3 + ["shrink"] * bool(size)) for size in x.array.shape]
    sizes = list(x.array.shape)
    if d.chance(0.25):
        first = d.between(0, len(kinds))
        last = d.between(first, len(kinds))
        kinds[first:last], sizes[first:last] = ["ellipsis"], [0]
    elif d.chance(0.2):
        kinds = kinds[: d.between(1, len(kinds))]
    if d.chance(0.25):
        at = d.between(0, len(kinds))
        kinds.insert(at, "new")
        sizes.insert(at, 0)
    huge = [np.iinfo(form).max, np.iinfo(form).min, *[2**32 + 1, -(2**32)] * (form == "int64")]
    entries, index, masks = [], [], dict.fromkeys(["begin", "end", "ellipsis", "new", "shrink"], 0)
    for i, (kind, size) in enumerate(zip(kinds, sizes, strict=False)):
        begin, end = (
            d.pick(huge) if d.edgy and d.chance(0.15) and not offset else d.between(-size - 1, size + 1)
            for _ in range(2)
        )
        step = d.pick([1, 1, 1, 2, 3, -1, -2])
        if kind == "range":
            from_start, to_end = d.chance(0.4), d.chance(0.4)
            if not range(size)[None if from_start else begin : None if to_end else end : step] and d.chance(0.9):
                step = -step
            masks["begin"] |= from_start << i
            masks["end"] |= to_end << i
            cut = slice(None if from_start else begin, None if to_end else end, step)
            if offset:  # it overrules the mask
                first, stop, _ = slice(cut.start, end, step).indices(size)
                cut, end = slice(cut.start, end, step), stop - first
            index.append(cut)
        else:
            masks[kind] |= 1 << i
            begin, step = d.axis(size) if kind == "shrink" else 0, 1
            end = 1 if offset else begin + 1
            index.append({"shrink": begin, "new": None, "ellipsis": ...}[kind])
        entries.append((begin, end, step))
    given = [d.parameter(column, form, 0.1) for column in zip(*entries, strict=True)]
    d.operator([x, *given], d.moved(x, x.array[tuple(index)]), [*map(int, masks.values()), offset])


@draws("PAD", "PADV2")
def pad(d, name):
    x = some(d, 1, 4)
    margins = [d.between(0, 2, 2) for _ in x.array.shape]
    filler = [another(d, x, d.pick([[], [1]]))] * (name == "PADV2")
    y = np.full(np.sum(margins, 1) + x.array.shape, filler[0].array.flat[0] if filler else x.zero_point, x.array.dtype)
    y[tuple(slice(head, head + size) for (head, _), size in zip(margins, x.array.shape, strict=True))] = x.array
    d.operator([x, d.spoil(d.parameter(margins), -1), *filler], d.moved(x, y))


@draws("MIRROR_PAD")
def mirror_pad(d, _):
    x, symmetric = some(d, 1, 4), d.chance(0.5)
    margins = [d.between(0, min(max(size - 1 + symmetric, 0), 3), 2) for size in x.array.shape]
    y = np.pad(x.array, margins, "symmetric" if symmetric else "reflect")
    d.operator([x, d.spoil(d.parameter(margins), -1, 99)], d.moved(x, y), [byte(symmetric)])


def dilated(x, factors, filler):
    y = np.full([max((size - 1) * factor + 1, 0) for size, factor in zip(x.shape, factors, strict=True)], filler)
    y[tuple(slice(None, None, factor) for factor in factors)] = x
    return y


@draws("DILATE")
def dilate(d, _):
    x = some(d, 1, 3)
    factors, filler = d.between(1, 3, x.array.ndim), another(d, x, [])
    given = d.spoil(d.parameter(factors, "int32", 0.05), 0, -1)
    d.operator([x, given, filler], d.moved(x, dilated(x.array, factors, filler.array)))


@draws("STABLEHLO_PAD")
def general_pad(d, _):
    x = some(d, 1, 3)
    between, filler = np.int64(d.between(0, 2, x.array.ndim)), another(d, x, [])
    y = dilated(x.array, between + 1, filler.array)
    low, high = np.int64([d.between(-(size // 2), 2, 2) for size in y.shape]).T.copy()
    y = np.pad(y, np.stack([low, high], 1).clip(0), constant_values=filler.array)
    cuts = [slice(max(-head, 0), size + min(tail, 0)) for head, tail, size in zip(low, high, y.shape, strict=True)]
    d.operator([x, filler], d.moved(x, y[tuple(cuts)]), [low, high, between])
