"""Labels, classes, boxes, masks, drawings and folders."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import DIGIT_NAMES, DIGITS, SEVEN, SHARED, nnport, refusal, report, saved, warnings_of, written
from echo import End, echo
from PIL import Image

from tests.tflite.writer import File, const, flex_map


@pytest.mark.parametrize("flags", [[], ["--device", "nnapi-reference"]])
def test_the_demo_reads_its_digit(flags):
    lines = nnport("run", DIGITS, "-i", SEVEN, "--labels", DIGIT_NAMES, *flags).stdout.splitlines()
    score, name, index = lines[0].split()
    assert (name, index, len(lines)) == ("seven", "(7)", 5)
    assert 0.9 < float(score) <= 1


def run_beside_a_picture(ends, arrays, *flags):
    """Runs a model whose outputs are `arrays`, and returns the report and the drawing on a black picture."""
    Image.new("RGB", (200, 100)).save("black.png")
    inputs = [word for i, array in enumerate(arrays) for word in ("-i", saved(array, f"{i}.npy"))]
    model = echo(*ends, unused=End("uint8", (1, 8, 8, 3)))
    found = report("run", model, *inputs, "-i", "black.png", "--draw", "drawn.png", *flags)
    return found, np.asarray(Image.open("drawn.png")).any(axis=2)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1), (0, 2, 1, 3), (3, 0, 1, 2)], ids=str)
def test_boxes(order):
    boxes = [[[0.25, 0.5, 0.75, 1.5], [0, 0, 1, 0.4], [0, 0, 1, 0.2]]]
    outputs = [np.float32(values) for values in (boxes, [[1, 0, 0]], [[0.75, 0.25, 0.9]], [2])]
    arrays = [outputs[i] for i in order]
    found, ink = run_beside_a_picture(
        [End("float32", a.shape) for a in arrays], arrays, "-l", written("l.txt", "cat\ndog")
    )
    assert found["boxes"] == [{"index": 1, "label": "dog", "score": 0.75, "box": [0.5, 0.25, 1, 0.75]}]
    shown = nnport("run", "echo.tflite", *[f"-i{i}.npy" for i in range(4)], "--random").stdout
    assert shown == " 0.7500  class 1: left 0.500, top 0.250, right 1.000, bottom 0.750\n"
    assert ink[74, 100:].all() and ink[40:75, 100].all()
    assert not ink[:, :100].any() and not ink[:25].any() and not ink[40:74, 101:199].any()


def four_outputs(*outputs, names="wxyz"):
    ends = [End("float32", np.shape(values), name=name) for values, name in zip(outputs, names, strict=True)]
    return [echo(*ends), *(f"-i{saved(np.float32(values), f'{i}.npy')}" for i, values in enumerate(outputs))]


def test_the_roles_of_four_outputs_follow_from_their_values_and_are_named():
    box = [[[0, 0, 0.5, 0.5]]]
    run = four_outputs(box, [[0.75]], [[16]], [1])
    assert [(found["index"], found["score"]) for found in report("run", *run)["boxes"]] == [(16, 0.75)]
    assert "2 classes, 1 scores and 3 their count; --plain" in warnings_of(*run)
    assert "boxes" not in report("run", *run, "--plain")
    run = four_outputs(box, [[1]], [[0]], [1], names=["boxes", "scores", "classes", "count"])
    assert [(found["index"], found["score"]) for found in report("run", *run)["boxes"]] == [(0, 1)]
    assert "boxes" not in report("run", *four_outputs(box, [[0.75]], [[0.25]], [1]))
    assert "boxes" not in report("run", *four_outputs([[[10, 10, 200, 200]]], [[16]], [[0.75]], [1]))


def detector(classes_each=1):
    """It has four classes, and finds class 2 and then class 0 in one box."""
    file, sizes = File(), {"y_scale": 1.0, "x_scale": 1.0, "h_scale": 1.0, "w_scale": 1.0}
    scores = file.main.input(np.zeros((1, 1, 5), np.float32))
    file.main.outputs = file.main.add(
        "TFLite_Detection_PostProcess",
        [const(np.zeros((1, 1, 4), np.float32)), scores, const(np.float32([[0.5, 0.5, 0.5, 0.5]]))],
        [np.zeros(shape, np.float32) for shape in [(1, classes_each, 4), (1, classes_each), (1, classes_each), (1,)]],
        flex_map(
            max_detections=1, max_classes_per_detection=classes_each, num_classes=4, nms_iou_threshold=0.5, **sizes
        ),
    )
    return [written("detector.tflite", file.write()), "-i", saved(np.float32([[[0, 0.625, 0, 0.75, 0]]]))]


@pytest.mark.parametrize(
    "labels",
    [
        "a\nb\ncat\nd",
        "???\na\n???\ncat\nd",
        "background\n\na\nb\ncat\nd",
        "1 a\n2 b\n3 cat\n4 d",
        "1 a\n3 cat\n4 d",
        "0 a\n2 cat\n3 d",
        "a\n\ncat\nd",
    ],
)
def test_a_detectors_labels(labels):
    assert report("run", *detector(), "-l", written("l.txt", labels))["boxes"][0]["label"] == "cat"


@pytest.mark.parametrize("labels", ["a\ncat\nd", "0 a\n1 cat\n2 d", "a\nb\nc\nd\ne", "a\nb\nc\nd\ne\nf"])
def test_a_detector_refuses_the_labels_of_another_model(labels):
    assert "expected 4 labels for the detector's classes" in refusal("run", *detector(), "-l", written("l.txt", labels))


def test_each_of_a_boxs_classes_is_found():
    assert [(found["index"], found["score"]) for found in report("run", *detector(2))["boxes"]] == [
        (2, 0.75),
        (0, 0.625),
    ]


def test_labels_that_cannot_be_checked_say_so():
    run = [*four_outputs([[[0, 0, 1, 1]]], [[0]], [[0.75]], [1]), "-l", written("l.txt", "???\ncat\ndog")]
    assert report("run", *run)["boxes"][0]["label"] == "cat"
    assert "does not say how many classes" in warnings_of(*run)


@pytest.mark.parametrize(
    ("picture", "mask", "flags", "first"),
    [
        ((1, 3, 16, 24), (1, 9, 16, 24), [], True),
        ((1, 3, 16, 24), (1, 2, 8, 12), [], True),
        ((1, 3, 16, 16), (1, 16, 16, 16), [], True),
        ((1, 16, 24, 3), (1, 9, 16, 24), [], True),
        ((1, 3, 16, 24), (1, 16, 24, 9), [], False),
        ((1, 16, 16, 3), (1, 16, 16, 16), [], False),
        ((1, 16, 16, 3), (1, 16, 16, 16), ["--channels", "first"], True),
        ((1, 3, 16, 24), (1, 9, 16, 24), ["--channels", "last"], False),
    ],
)
def test_a_masks_layout_follows_the_inputs(picture, mask, flags, first):
    scores = np.zeros(mask, np.float32)
    scores[(0, 1) if first else (..., 1)] = 1
    Image.new("RGB", (9, 9)).save("in.png")
    model = echo(End("float32", mask), unused=End("uint8", picture))
    run = [model, "-i", saved(scores), "-i", "in.png", "--draw", "drawn.png", *flags]
    assert [(entry["index"], entry["share"]) for entry in report("run", *run)["mask"]] == [(1, 1)]
    assert ("--channels settles it" in warnings_of(*run)) == (not flags and mask[1] > 2)


FOREGROUND = np.pad(np.ones((1, 5, 5), np.int32), [(0, 0), (5, 0), (5, 0)])


@pytest.mark.parametrize(
    "mask",
    [FOREGROUND, np.float32(FOREGROUND[..., None] * 0.6 + 0.1), np.eye(3, dtype=np.float32)[FOREGROUND]],
    ids=["classes", "chances", "scores"],
)
def test_masks(mask):
    found, ink = run_beside_a_picture([End(mask.dtype.name, mask.shape)], [mask])
    assert [(entry["index"], entry["share"]) for entry in found["mask"]] == [(0, 0.75), (1, 0.25)]
    assert ink[50:, 100:].all() and ink[22:].sum() == 50 * 100


def test_the_one_label_of_a_mask_is_the_foregrounds():
    mask = np.float32(FOREGROUND[..., None] * 8 - 4)
    run = [echo(End("float32", mask.shape)), "-i", saved(mask), "-l", written("l.txt", "person")]
    assert [entry["label"] for entry in report("run", *run)["mask"]] == [None, "person"]
    assert "logits need --threshold 0" in warnings_of(*run)


def test_drawing_needs_a_picture_and_something_to_draw():
    assert "expected a picture" in refusal("run", DIGITS, "--random", "-l", DIGIT_NAMES, "--draw", "a.png", "-o", "out")
    assert "expected boxes" in refusal("run", DIGITS, "-i", SEVEN, "--draw", "a.png", "-o", "out")
    nnport("run", DIGITS, "-i", SEVEN, "-l", DIGIT_NAMES, "--draw", "a.JPG")
    assert Image.open("a.JPG").format == "JPEG"


def test_without_labels_the_best_index_shows():
    scores = np.float32([[0] * 13 + [5] + [0] * 6])
    shown = nnport("run", echo(End("float32", (1, 20))), "-i", saved(scores)).stdout
    assert shown.endswith("min 0, mean 0.25, max 5 at index 13\n")


def test_a_folder_goes_on_past_a_bad_file():
    Path("in/subfolder").mkdir(parents=True)
    for name in ("a.png", "c.png", ".hidden"):
        shutil.copy(SEVEN, f"in/{name}")
    written("in/b.png", "not a picture")
    os.mkfifo("in/pipe")
    done = nnport("run", DIGITS, "-i", "in", "-l", DIGIT_NAMES, "-o", "out", status=1)
    a, b, c = map(json.loads, done.stdout.splitlines())
    assert [a["file"], b["file"], c["file"]] == ["in/a.png", "in/b.png", "in/c.png"]
    assert a["classes"][0]["label"] == c["classes"][0]["label"] == "seven"
    assert "expected a PNG file" in b["error"]
    assert sorted(map(str, Path("out").rglob("*.npy*"))) == ["out/a.png/output_0.npy", "out/c.png/output_0.npy"]
    assert done.stderr == "nnport: in: 1 of 3 files failed\n"
    assert "expected files, found none" in refusal("run", DIGITS, "-i", "in/subfolder")


def test_a_guess_is_named_once_for_a_folder():
    Path("in").mkdir()
    for name in "ab":
        shutil.copy(SEVEN, f"in/{name}")
    assert warnings_of(echo(End("float32", (8, 8))), "-i", "in").count("no normalisation") == 1


def test_a_terminal_shows_progress():
    Path("in").mkdir()
    for name in "ab":
        shutil.copy(SEVEN, f"in/{name}")
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stderr:
        nnport("run", DIGITS, "-i", "in", stderr=stderr)
        os.write(terminal, b"end")
        text = b""
        while not text.endswith(b"end"):
            text += shown.read(4096)
    assert b"[" + b"#" * 15 + b" " * 15 + b"] 1/2" in text


@pytest.mark.skipif(not SHARED.is_dir(), reason="no outside test data")
@pytest.mark.parametrize(
    ("model", "picture", "key", "label"),
    [
        ("mobilenet_v2_1.0_224_quant", "parrot.jpg", "classes", "macaw"),
        ("coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", "cat_720p.jpg", "boxes", "cat"),
        ("deeplabv3", "grace_hopper.bmp", "mask", "person"),
    ],
)
def test_trained_models_with_their_own_labels(model, picture, key, label):
    assert report("run", SHARED / f"{model}.tflite", "-i", SHARED / picture)[key][0]["label"] == label
