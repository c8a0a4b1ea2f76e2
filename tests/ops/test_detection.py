"""The detection family against its formulas, and with boxes and indices that are wrong."""

import itertools

import nnapi
import numpy as np
import pytest
from checks import FLOATS, REALS, check, check_refused, covers, each, fitted, random, real_scalar, rng
from nnapi import F16, F32, I32, SYM16, U16, Model
from windows import in_layout

HARD, LINEAR, GAUSSIAN = range(3)
MAP = np.ones((2, 4, 4, 1), np.float32)


def coordinates(kind):
    return kind if kind.is_float else U16(0.125)


def reals(kind, *values):
    return [real_scalar(kind, value) for value in values]


def random_boxes(kind, shape, side=12):
    """Corners fall on eighths, which every type holds."""
    corners = np.sort(rng.integers(0, 8 * side, (*shape, 2, 2)), -2) / 8
    return kind.encode(corners.reshape(*shape, 4))


def random_scores(kind, shape):
    """Few distinct values, so that there are ties."""
    return kind.encode(rng.integers(0, 16, shape) / 16)


def around(centre, size):
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


def transform(boxes, deltas, image_size):
    size = boxes[..., 2:] - boxes[..., :2]
    moved = around(boxes[..., :2] + size / 2 + deltas[..., :2] * size, size * np.exp(deltas[..., 2:]))
    return np.clip(moved, 0, np.tile(image_size[..., ::-1], 2))


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared and shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppress(scores, boxes, rows, limit, lower):
    """(score, row) in the order kept. `lower` maps a score and an overlap to the new score, or None to drop it."""
    left, kept = {row: scores[row] for row in sorted(rows)}, []
    while left and len(kept) != limit:
        best = max(left, key=left.get)
        kept.append((left.pop(best), best))
        lowered = {row: lower(score, overlap(boxes[row], boxes[best])) for row, score in left.items()}
        left = {row: score for row, score in lowered.items() if score is not None}
    return kept


def remove_from(threshold):
    return lambda score, iou: score if iou < threshold else None


def best_first(entries):
    return sorted(entries, key=lambda entry: -entry[0])


def align_weights(low, high, pixels, cells, samples):
    """How much each pixel along one axis gives to each output cell."""
    step = max(high - low, 1) / cells
    samples = samples or int(np.ceil(step))
    positions = low + step * (np.arange(cells * samples) + 0.5) / samples
    weights = [np.interp(positions, np.arange(pixels), unit) for unit in np.eye(pixels)]
    return np.transpose(weights).reshape(cells, samples, pixels).mean(1)


@covers("ROI_ALIGN")
@each("kind", REALS)
@each("nchw", [False, True])
@each("samples", [(0, 0), (2, 3)])
def test_roi_align(name, kind, nchw, samples):
    x, boxes, batches = random(kind, (3, 6, 3, 2), -1, 1), random_boxes(coordinates(kind), (5,)), [2, 0, 1, 0, 2]
    boxes.data[:2] = boxes.kind.encode([[12, 12, 12, 12], [0, 0, 12, 12]]).data
    y = [
        np.einsum(
            "ih,jw,hwc->ijc",
            align_weights(y1 / 2, y2 / 2, 6, 2, samples[0]),
            align_weights(x1 / 4, x2 / 4, 3, 3, samples[1]),
            x.real[batch],
        )
        for (x1, y1, x2, y2), batch in zip(boxes.real, batches, strict=True)
    ]
    inputs = [in_layout(x, nchw), boxes, batches, 2, 3, *reals(kind, 2, 4), *samples, nchw]
    check(name, inputs, in_layout(fitted(kind, y), nchw))


def pooling_cells(low, high, cells):
    first, last = np.floor(low + 0.5), np.floor(high + 0.5)
    edges = itertools.pairwise(np.linspace(first, last + 1, cells + 1))
    return [slice(int(start), int(np.ceil(end))) for start, end in edges]


@covers("ROI_POOLING")
@each("kind", REALS)
@each("nchw", [False, True])
def test_roi_pooling(name, kind, nchw):
    x, boxes, batches = random(kind, (3, 6, 12, 2)), random_boxes(coordinates(kind), (5,)), [2, 0, 1, 0, 2]
    boxes.data[:2] = boxes.kind.encode([[12, 12, 12, 12], [0, 0, 12, 12]]).data
    y = np.zeros((5, 2, 4, 2))
    for n, (x1, y1, x2, y2) in enumerate(boxes.real):
        for i, rows in enumerate(pooling_cells(y1 / 2, y2 / 2, 2)):
            for j, columns in enumerate(pooling_cells(x1, x2, 4)):
                if (cell := x.real[batches[n], rows, columns]).size:
                    y[n, i, j] = cell.max((0, 1))
    inputs = [in_layout(x, nchw), boxes, batches, 2, 4, *reals(kind, 2, 1), nchw]
    check(name, inputs, in_layout(kind.encode(y), nchw), exact=True)


@each("name", ["ROI_ALIGN", "ROI_POOLING"])
@pytest.mark.parametrize(
    ("box", "batch", "stride", "reason"),
    [
        ([0, 0, 1, 1], 2, 1.0, r"batch index of box 0 must be in \[0, 2\), but is 2"),
        ([0, 0, 1, 1], -1, 1.0, "but is -1"),
        ([2, 0, 1, 1], 0, 1.0, r"box 0 must have x1 <= x2 and y1 <= y2, but is \(2, 0, 1, 1\)"),
        ([0, np.nan, 1, 1], 0, 1.0, "box 0 must have x1 <= x2"),
        ([-1, 0, 1, 1], 0, 1.0, "box 0 must lie within"),
        ([0, 0, 1, 4.5], 0, 1.0, r"within the map's \(0, 0, 4, 4\), but maps to \(0, 0, 1, 4.5\)"),
        ([0, 0, np.inf, 1], 0, 1.0, "box 0 must lie within"),
        ([0, 0, 0, 0], 0, 1e-45, "box 0 must lie within"),
        ([0, 0, 1, 1], 0, 0.0, "stride_height must be above 0, not 0"),
    ],
)
def test_regions_refuse(name, box, batch, stride, reason):
    samples = [1, 1] if name == "ROI_ALIGN" else []
    check_refused(name, [MAP, np.float32([box]), [batch], 2, 2, stride, stride, *samples, False], F32, reason=reason)


@each("samples", [-1, 2**31 - 1])
def test_roi_align_limits_its_samples(samples):
    inputs = [MAP, np.float32([[0, 0, 1, 1]]), [0], 2, 2, 1.0, 1.0, 1, samples, False]
    check_refused("ROI_ALIGN", inputs, F32, reason=f"samples_width must be from 0 to 1024, not {samples}")


def test_quantised_coordinates_must_be_eighths():
    inputs = [nnapi.U8.stored(MAP), U16(0.25).stored([[0, 0, 1, 1]]), [0], 2, 2, 1.0, 1.0, False]
    check_refused("ROI_POOLING", inputs, nnapi.U8, reason="boxes must have scale 0.125 and zero point 0, not 0.25")


@covers("AXIS_ALIGNED_BBOX_TRANSFORM")
@each("kind", REALS)
def test_bbox_transform(name, kind):
    place = coordinates(kind)
    boxes, sizes, batches = random_boxes(place, (5,)), place.encode([[9, 14], [13, 8]]), [1, 0, 0, 1, 1]
    deltas = kind.encode(rng.uniform(-0.6, 0.6, (5, 12)))
    y = transform(boxes.real[:, None], deltas.real.reshape(5, 3, 4), sizes.real[batches, None])
    check(name, [boxes, deltas, batches, sizes], place.encode(y.reshape(5, 12)))


@pytest.mark.parametrize(
    ("box", "width", "batch", "reason"),
    [([0, 0, 1, 1], 4, 1, "batch index"), ([0, 2, 1, 1], 4, 0, "y1 <= y2"), ([0, 0, 1, 1], 6, 0, "multiple of 4")],
)
def test_bbox_transform_refuses(box, width, batch, reason):
    inputs = [np.float32([box]), random(F32, (1, width)), [batch], np.float32([[9, 9]])]
    check_refused("AXIS_ALIGNED_BBOX_TRANSFORM", inputs, F32, reason=reason)


@covers("BOX_WITH_NMS_LIMIT")
@each("kind", REALS)
@each("kernel", [HARD, LINEAR, GAUSSIAN])
@pytest.mark.parametrize(("limit", "drop_score"), [(-1, 0.203125), (7, 0.0), (-1, 0.0), (0, 0.0)])
def test_box_with_nms_limit(name, kind, kernel, limit, drop_score):
    def lower(score, iou):
        score *= np.exp(-iou * iou / 0.5) if kernel == GAUSSIAN else 1 if iou < 0.125 else (0, 1 - iou)[kernel]
        return score if score >= drop_score else None

    runs = [(3, range(7)), (0, range(7, 8)), (3, range(8, 14))]
    scores, boxes, results = random_scores(kind, (14, 4)), random_boxes(coordinates(kind), (14, 4)), []
    for batch, rows in runs:
        pool = []
        for label in 1, 2, 3:
            column, corners = scores.real[:, label], boxes.real[:, label]
            kept = suppress(column, corners, [row for row in rows if column[row] > 0.25], limit, lower)
            pool += [(score, corners[row], label, batch) for score, row in kept]
        results += sorted(best_first(pool)[: None if limit < 0 else limit], key=lambda entry: entry[2])
    kept_scores, kept_boxes, labels, batches = ([entry[i] for entry in results] for i in range(4))
    inputs = [scores, boxes.kind.stored(boxes.data.reshape(14, 16)), [batch for batch, rows in runs for _ in rows]]
    inputs += [*reals(kind, 0.25), limit, kernel, *reals(kind, 0.125, 0.5, drop_score)]
    check(name, inputs, kind.encode(kept_scores), boxes.kind.encode(np.reshape(kept_boxes, (-1, 4))), labels, batches)


def nms_inputs(box=(0, 0, 1, 1), batch=0, kernel=HARD, score=0.5):
    return [np.float32([[0, score]]), np.float32([[0, 0, 0, 0, *box]]), [batch], 0.25, -1, kernel, 0.5, 1.0, 0.25]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"box": (1, 0, 0, 1)}, "box 1 must have"),
        ({"batch": -1}, "but is -1"),
        ({"kernel": 3}, "kernel must be from 0 to 2"),
    ],
)
def test_box_with_nms_limit_refuses(change, reason):
    check_refused("BOX_WITH_NMS_LIMIT", nms_inputs(**change), F32, F32, I32, I32, reason=reason)


def test_two_empty_boxes_do_not_overlap():
    inputs = [np.float32([[0, 0.5], [0, 0.75]]), np.zeros((2, 8), np.float32), [0, 0], *nms_inputs()[3:]]
    check("BOX_WITH_NMS_LIMIT", inputs, np.float32([0.75, 0.5]), np.zeros((2, 4), np.float32), [1, 1], [0, 0])


def test_no_boxes_pass_through_the_operations_that_take_none():
    model, first = Model(), nms_inputs(score=np.nan)
    results = [F32, F32, I32, I32]
    _, boxes, _, batches = model.operation("BOX_WITH_NMS_LIMIT", [model.input(first[0]), *first[1:]], results)
    regions = model.add("ROI_ALIGN", MAP, boxes, batches, 2, 3, 1.0, 1.0, 0, 0, False, kind=F32)
    moved = model.add("AXIS_ALIGNED_BBOX_TRANSFORM", boxes, boxes, batches, np.float32([[9, 9]]))
    four_boxes = model.add("CONCATENATION", boxes, boxes, boxes, boxes, 1)
    again = model.operation("BOX_WITH_NMS_LIMIT", [boxes, four_boxes, batches, *nms_inputs(kernel=9)[3:]], results)
    shapes = [tensor.data.shape for tensor in model.run([regions, moved, *again])]
    assert shapes == [(0, 2, 3, 1), (0, 4), (0,), (0, 4), (0,), (0,)]


@covers("GENERATE_PROPOSALS")
@each("kind", REALS)
@each("nchw", [False, True])
@pytest.mark.parametrize(("before", "after", "min_size"), [(-1, -1, 1), (9, 0, 2.5), (0, 3, 1), (5, 5, 99)])
def test_generate_proposals(name, kind, nchw, before, after, min_size):
    place, results = coordinates(kind), []
    scores, deltas = random_scores(kind, (2, 3, 4, 2)), kind.encode(rng.uniform(-0.4, 0.4, (2, 3, 4, 8)))
    anchors = (kind if kind.is_float else SYM16(0.125)).encode([[-2, -1, 2, 3], [-1.5, -3, 1.5, 2]])
    sizes = place.encode([[6, 9], [8, 5]])
    shifts = np.array([[[2 * x, 3 * y] * 2] for y in range(3) for x in range(4)])
    for batch in 0, 1:
        flat = scores.real[batch].ravel()
        boxes = transform((anchors.real + shifts).reshape(-1, 4), deltas.real[batch].reshape(-1, 4), sizes.real[batch])
        rows = np.argsort(-flat, kind="stable")[: before if before > 0 else None]
        rows = [row for row in rows if (boxes[row, 2:] - boxes[row, :2] > min_size).all()]
        kept = suppress(flat, boxes, rows, after or -1, remove_from(0.25))
        results += [(score, boxes[row], batch) for score, row in kept]
    kept_scores, kept_boxes, batches = ([entry[i] for entry in results] for i in range(3))
    inputs = [in_layout(scores, nchw), in_layout(deltas, nchw), anchors, sizes, *reals(kind, 3, 2), before, after]
    inputs += [*reals(kind, 0.25, min_size), nchw]
    check(name, inputs, kind.encode(kept_scores), place.encode(np.reshape(kept_boxes, (-1, 4))), batches)


def proposal_inputs(scores, deltas, anchor=(0, 0, 2, 2)):
    tensors = np.reshape(scores, (1, 1, -1, 1)), np.reshape(deltas, (1, 1, -1, 4)), [anchor], [[9, 9]]
    return [*map(np.float32, tensors), 3.0, 3.0, -1, -1, 0.5, 1.0, False]


def test_generate_proposals_with_numbers_that_are_not_finite():
    """A NaN score ranks last, a NaN box is dropped, and an infinite box is clipped to the image."""
    inputs = proposal_inputs([np.nan, -np.inf, 5, 6], [0] * 8 + [np.nan] * 4 + [0, 0, np.inf, np.inf])
    boxes = np.float32([[0, 0, 9, 9], [3, 0, 5, 2], [0, 0, 2, 2]])
    check("GENERATE_PROPOSALS", inputs, np.float32([6, -np.inf, np.nan]), boxes, [0, 0, 0])


def test_generate_proposals_refuses():
    outputs = F32, F32, I32
    check_refused("GENERATE_PROPOSALS", proposal_inputs([1], [0] * 4, (2, 0, 0, 2)), *outputs, reason="x1 <= x2")
    check_refused("GENERATE_PROPOSALS", proposal_inputs([1, 2], [0] * 4), *outputs, reason="deltas must have shape")


def detections(scores, boxes, regular, most, limit):
    """(score, row, class) for one image. `limit` is per class if regular, and otherwise the classes per box."""

    def select(column, count):
        return suppress(column, boxes, np.flatnonzero(column > 0.5), count, remove_from(0.25))

    labels = range(1, scores.shape[1])
    if regular:
        return best_first((score, row, c) for c in labels for score, row in select(scores[:, c], limit))[:most]
    rows = [row for _, row in select(scores[:, 1:].max(1), most)]
    return [entry for row in rows for entry in best_first((scores[row, c], row, c) for c in labels)[:limit]]


@covers("DETECTION_POSTPROCESSING")
@each("kind", FLOATS)
@each("regular", [False, True])
@pytest.mark.parametrize(("most", "limit", "background"), [(4, 2, False), (30, 5, True)])
def test_detection_postprocessing(name, kind, regular, most, limit, background):
    scores, deltas, anchors = random_scores(kind, (2, 12, 4)), random(kind, (2, 12, 5)), random(kind, (12, 4), 1, 4)
    moves, (centres, sizes) = deltas.real[..., :4] / [10, 8, 5, 4], np.split(anchors.real, 2, 1)
    boxes = around(centres + sizes * moves[..., :2], sizes * np.exp(moves[..., 2:]))
    slots, counts = (2, most if regular else most * limit), []
    best, places, labels = np.zeros(slots), np.zeros((*slots, 4)), np.zeros(slots, np.int32)
    for n in 0, 1:
        found = detections(scores.real[n], boxes[n], regular, most, limit)
        counts.append(len(found))
        for i, (score, row, label) in enumerate(found):
            best[n, i], places[n, i], labels[n, i] = score, boxes[n, row], label if background else label - 1
    inputs = [
        scores,
        deltas,
        anchors,
        *reals(kind, 10, 8, 5, 4),
        regular,
        most,
        *((0, limit) if regular else (limit, 0)),
    ]
    check(name, [*inputs, *reals(kind, 0.5, 0.25), background], kind.encode(best), kind.encode(places), labels, counts)


def postprocessing_inputs():
    tensors = [[[0, -1]]], [[[0, 0, 0, 0]]], [[1, 1, 2, 2]]
    return [*map(np.float32, tensors), 1.0, 1.0, 1.0, 1.0, False, 4, 1, 1, 0.0, 0.5, True]


@pytest.mark.parametrize(
    ("position", "value", "reason"),
    [
        (0, np.ones((1, 1, 1), np.float32), "scores must have from 2 to"),
        (1, np.ones((1, 1, 3), np.float32), "at least 4 values for each anchor, not 3"),
        (2, np.ones((2, 4), np.float32), r"anchors must have shape \[1, 4\], not \[2, 4\]"),
        (6, 0.0, "scale_width must be above 0"),
        (8, 0, "max_detections must be at least 1"),
        (9, 0, "max_classes must be at least 1"),
        (9, 2**31 - 1, "dimension 1 of the output"),
        (11, -1.0, "min_score must be at least 0"),
        (12, np.nan, "max_iou must be at least 0"),
    ],
)
def test_detection_postprocessing_refuses(position, value, reason):
    inputs = postprocessing_inputs()
    inputs[position] = value
    check_refused("DETECTION_POSTPROCESSING", inputs, F32, F32, I32, I32, reason=reason)


def test_extended_detection_postprocessing_takes_a_negative_threshold():
    inputs = postprocessing_inputs()
    inputs[8], inputs[11] = 1, -np.inf
    expected = np.float32([[-1]]), np.float32([[[0, 0, 2, 2]]]), np.int32([[1]]), [1]
    check("DETECTION_POSTPROCESSING", inputs, *expected, extended=True)


def refined_peak(heatmap, epsilon):
    """The score and (x, y) of the peak, by one Newton step from the largest value."""
    row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
    g = np.pad(heatmap, 1, "reflect")[row : row + 3, column : column + 3]
    gradient, cross = np.array([g[1, 2] - g[1, 0], g[2, 1] - g[0, 1]]) / 2, (g[2, 2] - g[2, 0] - g[0, 2] + g[0, 0]) / 4
    hessian = np.array([[np.diff(g[1], 2)[0], cross], [cross, np.diff(g[:, 1], 2)[0]]])
    flat = abs(np.linalg.det(hessian)) < epsilon * (1 + hessian[0, 0] * hessian[1, 1])
    step = np.zeros(2) if flat else -np.linalg.solve(hessian, gradient)
    step *= 1.5 / max(*abs(step), 1.5)
    return g[1, 1] + gradient @ step + step @ hessian @ step / 2, np.array([column, row]) + step


@covers("HEATMAP_MAX_KEYPOINT")
@each("kind", REALS)
@each("nchw", [False, True])
@each("side", [2, 5])
def test_heatmap_max_keypoint(name, kind, nchw, side):
    maps, boxes = random(kind, (3, side, side, 4)), random_boxes(coordinates(kind), (3,))
    maps.data[0, ..., 0] = 1  # flat
    if side > 2:  # a ridge whose fitted peak lies far away
        maps.data[0, ..., 1] = kind.encode(np.pad([[1, 0.5, -1], [0, 2, 1.5], [-1, 1.5, 1.9]], 1)).data
    peaks = [[refined_peak(m, 1e-3 if kind == F16 else 1e-5) for m in image.transpose(2, 0, 1)] for image in maps.real]
    scores, points = (np.array([[peak[i] for peak in image] for image in peaks]) for i in (0, 1))
    start, end = np.split(boxes.real[:, None], 2, 2)
    points = boxes.kind.encode(start + (points + 0.5) / side * (end - start))
    check(name, [in_layout(maps, nchw), boxes, nchw], fitted(kind, scores), points)


@pytest.mark.parametrize(
    ("shape", "box", "reason"),
    [((2, 3), [0, 0, 1, 1], "square"), ((1, 1), [0, 0, 1, 1], "at least 2 x 2"), ((2, 2), [0, 1, 1, 0], "y1 <= y2")],
)
def test_heatmap_max_keypoint_refuses(shape, box, reason):
    check_refused(
        "HEATMAP_MAX_KEYPOINT", [random(F32, (1, *shape, 1)), np.float32([box]), False], F32, F32, reason=reason
    )
