"""Convolutions, products, pools and resizes, in every form of weights; and the custom operators."""

import numpy as np

from tests.tflite.cases import NONE, RELU, RELU6, SAME, VALID, add, case, f32, floats, i32, like, quantised, weights
from tests.tflite.sliding import convolve, convolve_back, taps
from tests.tflite.writer import Blocks, File, Tensor, byte, const, flex_map, packed, sparse, tensor


def layer(
    name,
    x,
    w,
    axis,
    function,
    options,
    order=lambda *tensors: list(tensors),
    forms="float half hybrid uint8 int8 int16",
):
    """An operator with weights and a bias, in each of the converter's modes."""
    bias = floats(w.shape[axis])
    for form in forms.split():
        if form == "float":
            case(name, order(x, const(w), const(bias)), f32(function(x, w, bias)), options)
        elif form == "half":
            file, halves = File(), w.astype(np.float16)
            widened, y = file.main.add("DEQUANTIZE", [const(halves)], w), f32(function(x, halves, bias))
            file.main.outputs = [file.main.add(name, order(file.main.input(x), widened, const(bias)), y, options)]
            add(name, file, [([x], [y])])
        elif form == "hybrid":  # LiteRT quantises the input too
            q = weights(w, axis)
            case(name, order(x, q, const(bias)), f32(function(x, q.real, bias)), options, tolerance=0.02)
        else:
            p, q = quantised(x, form), const(quantised(w, form)) if form == "uint8" else weights(w, axis)
            step = np.float32(p.scale) * np.float32(q.scale)
            b = Tensor(np.rint(bias / step).astype(np.int64 if form == "int16" else np.int32), step, constant=True)
            case(name, order(p, q, b), quantised(function(p.real, q.real, b.real), form), options)


x = floats(2, 7, 8, 4)
for padding, strides, dilations in (SAME, (2, 3), (1, 1)), (SAME, (1, 1), (2, 3)), (VALID, (2, 1), (1, 1)):
    window, options = (strides, dilations, padding), [padding, *strides[::-1], RELU6, *dilations[::-1]]

    def dense(x, w, b, window=window):
        groups = x.shape[3] // w.shape[3]
        pairs = zip(np.split(x, groups, 3), np.split(w, groups), strict=True)
        return (np.concatenate([convolve(u, np.moveaxis(v, 0, -1), *window) for u, v in pairs], 3) + b).clip(0, 6)

    def depthwise(x, w, b, window=window):
        return (sum(seen * w[0][at] for at, seen in taps(x.repeat(2, 3), (3, 2), *window)) + b).clip(0, 6)

    layer("CONV_2D", x, floats(6, 3, 2, 4), 0, dense, options)
    layer("CONV_2D", x, floats(6, 3, 2, 2), 0, dense, options, forms="float int8")
    layer("DEPTHWISE_CONV_2D", x, floats(1, 3, 2, 8), 3, depthwise, [*options[:3], 2, *options[3:]])

    if dilations == (1, 1):

        def back(y, w, b, window=window):
            return (convolve_back(y, np.moveaxis(w, 0, -2), x.shape, *window) + b).clip(0)

        w = floats(4, 3, 2, 5)
        y = floats(*convolve(x, np.moveaxis(w, 0, -2), *window).shape)
        layer(
            "TRANSPOSE_CONV",
            y,
            w,
            0,
            back,
            [*options[:3], RELU],
            lambda y, w, b: [list(x.shape), w, y, b],
            "float half int8 int16",
        )

        seen = np.stack([each for _, each in taps(x, (3, 2), *window, filler=np.nan)])
        pooling = [*options[:3], 2, 3, RELU]
        case("MAX_POOL_2D", [x], np.nanmax(seen, 0).clip(0), pooling)
        case("AVERAGE_POOL_2D", [x], np.nanmean(seen, 0).clip(0), pooling)
        case("L2_POOL_2D", [x], np.nanmean(seen**2, 0) ** 0.5, pooling)
        for q in quantised(x), quantised(x, np.int16):
            stored = np.stack([each for _, each in taps(f32(q.array), (3, 2), *window, filler=np.nan)])
            case("MAX_POOL_2D", [q], like(q, np.nanmax(stored, 0).clip(q.zero_point)), pooling)

volume, w = floats(2, 5, 6, 7, 3), floats(2, 3, 2, 3, 4)
for padding, (d, h, v), dilations in (
    (SAME, (2, 1, 3), (1, 1, 1)),
    (VALID, (1, 2, 1), (1, 1, 1)),
    (SAME, (1, 1, 1), (2, 1, 3)),
):
    window, options = ((d, h, v), dilations, padding), [padding, d, v, h, NONE, *[dilations[i] for i in (0, 2, 1)]]
    y = convolve(volume, w, *window)
    case("CONV_3D", [volume, const(w), const(bias := floats(4))], y + bias, options)
    case(
        "CONV_3D_TRANSPOSE", [list(volume.shape), const(w), y], f32(convolve_back(y, w, volume.shape, *window)), options
    )

rows, w = floats(2, 3, 32), floats(6, 32)
layer("FULLY_CONNECTED", rows, w, 0, lambda x, w, b: (x @ w.T + b).clip(0), [RELU, byte(0), True])
case("FULLY_CONNECTED", [rows.reshape(3, 64), w, None], rows.reshape(6, 32) @ w.T, [NONE])
case("FULLY_CONNECTED", [rows[0, 0], const(w)], w @ rows[0, 0], [NONE, byte(0), True])
q = weights(w)
old = const(q, array=q.array.view(np.uint8))
case("FULLY_CONNECTED", [rows[0], old, None], f32(rows[0] @ q.real.T), [NONE], tolerance=0.02)


for bits, axis in (4, None), (4, 0), (2, 0):
    q, p = weights(w, axis, largest=2 ** (bits - 1) - 1), quantised(rows[0])
    case("FULLY_CONNECTED", [p, packed(q, bits), None], quantised(p.real @ q.real.T), [NONE])
brain = w.view(np.uint32) >> 16
case("CAST", [const(w, type="BFLOAT16", stored=np.uint16(brain).tobytes())], (brain << 16).view(np.float32))
lopsided = const(weights(w, 0), zero_point=np.arange(6))
case("DEQUANTIZE", [lopsided], f32(lopsided.real))

# Blocks of 16 weights.
q, scales = weights(w, largest=7), floats(6, 2, low=0.1).astype(np.float16)
blockwise = const(packed(q, 4), blocks=Blocks(const(scales), size=16))
y = f32(rows[0] @ (q.array * f32(scales).repeat(16, 1)).T)
case(
    "FULLY_CONNECTED",
    [rows[0], blockwise, None],
    y,
    [NONE],
    unlike_litert="only its delegate takes blocks, and of 32 at least",
)


pruned = w * (floats(3, 8) > 0).repeat(2, 0).repeat(4, 1)
for block in (1, 1), (1, 4), (2, 4):
    case("DENSIFY", [sparse(pruned, *block)], pruned)
case("FULLY_CONNECTED", [rows[0], sparse(pruned, 1, 4), None], rows[0] @ pruned.T, [NONE])

a, b = floats(2, 1, 3, 4), floats(5, 4, 6)
case("BATCH_MATMUL", [a, b], a @ b, [False, False])
case("BATCH_MATMUL", [a.swapaxes(2, 3), const(b[0].T)], a @ b[0], [True, True])
case("BATCH_MATMUL", [a, q := weights(b[0])], f32(a @ q.real), [False, False], tolerance=0.02)
for dtype in np.int8, np.int16:
    p, q = quantised(a, dtype), quantised(b, dtype)
    case("BATCH_MATMUL", [p, q], quantised(p.real @ q.real, dtype), [False, False])

ramp = f32([[[[0], [4]], [[8], [12]]]])
case("RESIZE_BILINEAR", [ramp, [3, 5]], f32(np.arange(3)[:, None] * 4 + np.arange(5))[None, ..., None], {2: True})
case("RESIZE_BILINEAR", [ramp, i32([2, 4])], f32([[0, 1, 3, 4], [8, 9, 11, 12]])[None, ..., None], {3: True})
for t in tensor(x), quantised(x), quantised(x, np.int16):
    case("RESIZE_NEAREST_NEIGHBOR", [t, [14, 4]], like(t, t.array.repeat(2, 1)[:, :, 1::2]), [False, True])

# MediaPipe's operators. A padding of 1 is SAME, and 2 VALID.
image, w, bias = floats(1, 4, 6, 3), floats(5, 2, 2, 3), floats(5)
grown = f32(convolve_back(image, np.moveaxis(w, 0, -2), (1, 8, 12, 5), (2, 2), (1, 1), SAME) + bias)
case("Convolution2DTransposeBias", [image, const(w), const(bias)], grown, i32([1, 2, 2]).tobytes())
pooling = i32([1, 2, 2, 2, 2, 0, 0, 0, 0, 0]).tobytes()
seen = np.stack([each for _, each in taps(image, (2, 2), (2, 2), (1, 1), SAME)])
file = File()
pooled = file.main.add("MaxPoolingWithArgmax2D", [file.main.input(image)], [seen[0], seen[0]], pooling)
file.main.outputs = [pooled[0], file.main.add("MaxUnpooling2D", pooled, image, b"\2" + pooling[1:])]
add("MaxUnpooling2D", file, [([image], [seen.max(0), image * (image == seen.max(0).repeat(2, 1).repeat(2, 2))])])

# Anchors 0 and 1 overlap by 0.6. A score that equals the threshold stays, and negative ones take part.
anchors, deltas = f32([[0.5, 2, 1, 4], [0.5, 3, 1, 4], [5, 5, 2, 2], [9, 9, 2, 2]]), np.zeros((1, 4, 4), np.float32)
deltas[0, 2] = 10, -10, 5 * np.log(2), 0
corners = f32([[0, 0, 1, 4], [0, 1, 1, 5], [5, 2, 9, 4], [8, 8, 10, 10]])
scores = f32([[[0.9, 0.1], [0.8, 0.7], [0.2, 0.6], [0.0, 0.25]]])
for background, regular, offset, kept, labels in [
    (0, False, 0, [0, 2, 3], [0, 1, 1]),
    (1, False, 0, [0, 2, 3], [0, 1, 1]),
    (0, False, -1, [0, 2, 3], [0, 1, 1]),
    (1, True, 0, [0, 1, 2], [0, 1, 1]),
]:
    options = flex_map(
        max_detections=3,
        max_classes_per_detection=1,
        num_classes=2,
        use_regular_nms=regular,
        nms_score_threshold=0.25 + offset,
        nms_iou_threshold=0.5,
        y_scale=10.0,
        x_scale=10.0,
        h_scale=5.0,
        w_scale=5.0,
    )
    given = np.pad(scores + offset, [(0, 0), (0, 0), (background, 0)])
    found = [corners[None, kept], f32([labels]), scores[:, kept, labels] + offset, f32([3])]
    case("TFLite_Detection_PostProcess", [deltas, given, const(anchors)], found, options)
