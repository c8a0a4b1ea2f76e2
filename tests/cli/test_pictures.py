"""Pictures as cameras and editors save them, and how they become an input."""

import struct
from pathlib import Path

import numpy as np
import pytest
from command import nnport, output_of, refusal, saved, warnings_of, written
from echo import End, echo
from PIL import Image

HEIGHT, WIDTH = 24, 40
Y, X = np.mgrid[:HEIGHT, :WIDTH]
RGB = np.stack([X * 6, Y * 10, 250 - X * 2 - Y * 5], axis=-1).astype(np.uint8)
BYTES = End("uint8", (1, HEIGHT, WIDTH, 3))


def picture(name="in.png", pixels=RGB, mode=None, **options):
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(name, **options)
    return name


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("in.png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        *[("in.bmp", mode, {}) for mode in ("RGB", "L", "P")],
        *[("in.jpg", mode, {"subsampling": 0}) for mode in ("RGB", "L", "CMYK")],
        ("IN.JPEG", "RGB", {"subsampling": 0, "progressive": True}),
        *[("in.tif", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        *[("IN.TIFF", "RGB", {"compression": way}) for way in ("tiff_lzw", "tiff_adobe_deflate", "packbits")],
        ("in.tif", "1", {"compression": "group4"}),
        ("in.tif", "RGB", {"tiffinfo": {278: 5}}),
        ("in.tif", "CMYK", {}),
        ("in.tif", "RGB", {"compression": "jpeg", "subsampling": 0}),
        ("in.webp", "RGB", {"lossless": True}),
        ("in.webp", "RGB", {"subsampling": 0}),
        *[("in.gif", mode, {"interlace": laced}) for mode in ("P", "L") for laced in (False, True)],
        *[("in.ppm", mode, {}) for mode in ("RGB", "L", "1")],
        ("really_png.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_pixels_are_those_that_pillow_reads(name, mode, options):
    result = output_of(echo(BYTES), "-i", picture(name, mode=mode, **options))
    np.testing.assert_allclose(result[0], Image.open(name).convert("RGB"), atol=3 if "subsampling" in options else 0)


@pytest.mark.parametrize("name", ["in.png", "in.tif", "in.pgm"])
def test_sixteen_bits_are_kept(name):
    grey = (X * 1500 + Y * 7).astype(np.uint16)
    result = output_of(echo(End("float32", (1, HEIGHT, WIDTH))), "-i", picture(name, grey), "--std", 255)
    np.testing.assert_allclose(result[0], grey / 65535, atol=1e-6)


def test_a_tiff_in_tiles_and_planes():
    planes = np.pad(RGB.transpose(2, 0, 1).astype(np.uint16) * 257, [(0, 0), (0, 8), (0, 8)])
    tiles = planes.reshape(3, 2, 16, 3, 16).transpose(0, 1, 3, 2, 4).astype(">u2").tobytes()
    lists = np.array([8 + 512 * np.arange(18), [512] * 18], ">u4").tobytes()
    fields = {256: WIDTH, 257: HEIGHT, 258: 16, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    entries = [struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in fields.items()]
    entries += [struct.pack(">HHII", 324 + i, 4, 18, 8 + len(tiles) + 72 * i) for i in range(2)]
    head = b"MM\0*" + struct.pack(">I", 8 + len(tiles) + len(lists))
    content = head + tiles + lists + struct.pack(">H", len(entries)) + b"".join(entries) + bytes(4)
    np.testing.assert_array_equal(output_of(echo(BYTES), "-i", written("in.tif", content))[0], RGB)


def test_a_tiff_of_floats_has_no_known_range():
    assert "floats" in refusal("run", echo(BYTES), "-i", picture("in.tif", X.astype(np.float32)))


@pytest.mark.parametrize(
    "content",
    [
        b"P1\n# a comment\n2 2\n10\n0 1",
        b"P2 2 2 15 0 15 15 0\n",
        b"P3 2 2 1 0 0 0 1 1 1 1 1 1 0 0 0\n",
        b"P4 2 2\n\x80\x40",
        b"P5\r\n2 2\r\n10\r\n\0\n\n\0",
        b"P5 2 2 1023\n\0\0\3\xff\3\xff\0\0",
    ],
)
def test_forms_of_netpbm(content):
    assert output_of(echo(End("uint8", (2, 2))), "-i", written("in.pnm", content)).tolist() == [[0, 255], [255, 0]]


def test_a_frame_of_mjpeg_has_the_standard_huffman_tables():
    content = Path(picture("whole.jpg")).read_bytes()
    frame = content[: content.index(b"\xff\xc4")] + content[content.index(b"\xff\xda") :]
    expected = output_of(echo(BYTES), "-i", "whole.jpg")
    np.testing.assert_array_equal(output_of(echo(BYTES), "-i", written("frame.jpg", frame)), expected)


@pytest.mark.parametrize("name", ["in.png", "in.tif", "in.webp"])
def test_alpha_lies_on_white_unless_the_model_takes_it(name):
    rgba = np.dstack([RGB, X * 6 + 1]).astype(np.uint8)
    opacity = rgba[..., 3:] / 255
    result = output_of(echo(BYTES), "-i", picture(name, rgba, lossless=True))
    np.testing.assert_allclose(result[0], RGB * opacity + 255 * (1 - opacity), atol=0.51)
    assert "laid on white" in warnings_of(echo(BYTES), "-i", name)
    np.testing.assert_array_equal(output_of(echo(End("uint8", rgba.shape)), "-i", name), rgba)


@pytest.mark.parametrize("name", ["in.gif", "in.png"])
def test_a_clear_colour_of_a_palette(name):
    image = Image.fromarray(np.uint8(X >= 20), "P")
    image.putpalette([10, 20, 30, 40, 50, 60])
    image.save(name, transparency=1)
    assert output_of(echo(BYTES), "-i", name)[0, 0, 19:21].tolist() == [[10, 20, 30], [255, 255, 255]]


@pytest.mark.parametrize("name", ["in.gif", "in.webp", "in.tif", "in.png"])
def test_the_first_of_several_frames_is_used_and_named(name):
    picture(name, lossless=True, save_all=True, append_images=[Image.fromarray(RGB // k) for k in (2, 3)])
    np.testing.assert_array_equal(output_of(echo(BYTES), "-i", name)[0], Image.open(name).convert("RGB"))
    assert "only the first of its 3 frames" in warnings_of(echo(BYTES), "-i", name)


TURNS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("orientation", TURNS)
@pytest.mark.parametrize(
    ("name", "mode"), [("in.png", None), ("in.jpg", None), ("in.webp", None), ("in.tif", None), ("in.tif", "CMYK")]
)
def test_exif_turns_a_picture_upright(name, mode, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({0x10F: "a camera", 0x112: orientation})
    picture(name, mode=mode, exif=exif, **({"subsampling": 0, "quality": 100} if "jpg" in name else {"lossless": True}))
    result = output_of(echo(End("uint8", (1, None, None, 3))), "-i", name)
    np.testing.assert_allclose(result[0], TURNS[orientation](RGB), atol=4)


@pytest.mark.parametrize(("height", "width"), [(7, 9), (50, 61), (24, 5)])
def test_resizing_is_pillows_bilinear(height, width):
    noise = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8)
    result = output_of(echo(End("float32", (height, width))), "-i", picture(pixels=noise), "--mean", 0)
    expected = Image.fromarray(noise.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(result, expected, atol=1e-3)


def test_layouts():
    planes = output_of(echo(End("uint8", (1, 3, HEIGHT, WIDTH))), "-i", picture())
    np.testing.assert_array_equal(planes[0], RGB.transpose(2, 0, 1))
    grey = output_of(echo(End("uint8", (None, HEIGHT, WIDTH, 1))), "-i", "in.png")
    np.testing.assert_allclose(grey[0, ..., 0], Image.fromarray(RGB).convert("L"), atol=1)
    assert output_of(echo(End("uint8", (1, None, None, 3))), "-i", "in.png", "--shape", "1,5,6,3").shape == (1, 5, 6, 3)


MEAN, STD = [120, 110, 100], [60, 50, 40]


@pytest.mark.parametrize(
    ("end", "flags", "expected"),
    [
        (End("float32", RGB.shape), [], RGB / 127.5 - 1),
        (End("uint8", RGB.shape, 1 / 128, 128), [], RGB),
        (End("int8", RGB.shape, 1 / 255, -128), [], RGB - 128.0),
        (End("float32", RGB.shape), ["--mean", "120,110,100", "--std", "60,50,40"], (RGB - np.array(MEAN)) / STD),
        (End("int8", RGB.shape, 0.5, -128), ["--std", "2"], RGB - 128.0),
        (End("float32", RGB.shape, mean=MEAN, std=STD), [], (RGB - np.array(MEAN)) / STD),
        (End("float32", RGB.shape, mean=[5], std=[2]), [], (RGB - 5.0) / 2),
        (End("int8", RGB.shape, 0.25, 3, mean=[140], std=[4]), [], np.clip(RGB - 137.0, -128, 127)),
        (End("float32", RGB.shape, mean=MEAN, std=STD), ["--std", "255"], RGB / 255),
    ],
)
def test_normalisation(end, flags, expected):
    np.testing.assert_allclose(output_of(echo(end), "-i", picture(), *flags), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("end", "flags", "words"),
    [
        (End("float32", RGB.shape), [], "assumed to take values from -1 to 1; --mean and --std"),
        (End("int8", RGB.shape, 0.02, -14), [], "assumed to take values from -2.28 to 2.82"),
        (End("float32", RGB.shape), ["--std", "0.25"], "white becomes 1020"),
        (End("uint8", RGB.shape, 1 / 255), ["--mean", "127.5", "--std", "127.5"], "clipped"),
        (End("float32", RGB.shape), ["--std", "255"], None),
        (End("float32", RGB.shape), ["--mean", "0", "--std", "1"], None),
        (End("float32", RGB.shape, mean=[5], std=[2]), [], None),
        (End("uint8", RGB.shape, 1 / 128, 128), [], None),
        (End("uint8", RGB.shape), [], None),
    ],
)
def test_a_guessed_or_doubtful_normalisation_is_named(end, flags, words):
    said = warnings_of(echo(end), "-i", picture(), *flags)
    assert words in said if words else not said


def test_figures_for_values_up_to_one_are_refused_with_the_right_ones():
    run = ["run", echo(End("float32", RGB.shape)), "-i", picture()]
    line = refusal(*run, "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225")
    assert line.endswith("use --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375")
    assert "--mean 127.5,127.5,127.5 --std 127.5," in refusal(*run, "--mean", 0.5, "--std", 0.5)
    assert "are for pictures" in warnings_of("echo.tflite", "-i", saved(RGB / 2), "--std", 255)


def test_damaged_metadata_gets_a_warning_and_counts_as_none():
    model = echo(End("float32", RGB.shape, mean=[5], std=[0]))
    assert "a deviation other than 0" in nnport("run", model, "-i", picture(), "-o", "out").stderr
    np.testing.assert_allclose(np.load("out/output_0.npy"), RGB / 127.5 - 1, atol=1e-5)
    written(model, Path(model).read_bytes().replace(b"M001", b"M002"))
    assert 'expected "M001"' in nnport("run", model, "-i", "in.png").stderr


@pytest.mark.parametrize("name", ["in.png", "in.jpg", "in.bmp", "in.gif", "in.webp", "in.tif", "in.ppm"])
@pytest.mark.parametrize("share", [0.2, 0.9])
def test_a_truncated_picture_is_refused(name, share):
    whole = Path(picture(name)).read_bytes()
    line = refusal("run", echo(BYTES), "-i", written(name, whole[: int(len(whole) * share)]), "-o", "out")
    assert line.startswith(f"nnport: {name}: ") and "truncated" in line


def test_what_is_no_picture_or_takes_none_is_refused():
    assert "page.jpg: expected a JPEG file, found 6 bytes" in refusal(
        "run", echo(BYTES), "-i", written("page.jpg", "<html>")
    )
    line = refusal("run", echo(End("float32", (1, 640))), "-i", picture())
    assert "in.png: expected float32 [1,640]" in line and "found a picture" in line
