"""Input past a stated limit is refused within 1 GiB of address space and a few seconds of CPU time."""

import os
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from command import is_sanitized, nnport, refusal, within, written
from echo import End, echo
from PIL import Image
from test_pictures import BYTES, picture
from test_sounds import TONE, WAVEFORM, wav

from tests.tflite.writer import File, Graph, const, tensor

X = np.zeros(1, np.float32)
needs_a_cap = pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot run with its memory capped")


def refused(*arguments):
    return refusal("run", *arguments, **within(seconds=5))


def png(width, height, pixels):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def test_pictures():
    model, header = echo(BYTES), bytearray(Path(picture("in.bmp")).read_bytes())
    header[18:26] = struct.pack("<ii", 20000, 20000)
    assert "pixels, found 20000 by 20000" in refused(model, "-i", written("in.bmp", header))
    assert "65535 to a side" in refused(model, "-i", written("in.png", png(70000, 1, b"")))
    assert "truncated" in refused(model, "-i", written("in.png", png(16000, 16000, b"")))
    header[18:26] = struct.pack("<ii", 16000, 16000)
    assert "truncated" in refused(model, "-i", written("in.bmp", header))
    assert "truncated" in refused(model, "-i", written("in.ppm", "P6 16000 16000 255\n"))
    whole = Path(picture("in.jpg", progressive=True)).read_bytes()
    start = whole.index(b"\xff\xda")
    scans = whole[start : whole.index(b"\xff\xc4", start)] * 200
    assert "at most 100 scans" in refused(model, "-i", written("in.jpg", whole[:start] + scans + whole[start:]))
    nnport("run", model, "-i", written("in.jpg", whole + scans))  # as a phone appends a film


def enlarged(name, side):
    """A small picture whose header says that it is a large one."""
    content = bytearray(Path(picture(name)).read_bytes())
    if name.endswith("jpg"):
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    elif name.endswith("gif"):
        struct.pack_into("<HH", content, 6, side, side)
    elif name.endswith("tif"):
        for tag in 256, 257:
            struct.pack_into("<I", content, content.index(struct.pack("<HHI", tag, 4, 1)) + 8, side)
    elif name.endswith("webp"):
        picture(name, save_all=True, append_images=[Image.new("RGB", (40, 24))])
        content = bytearray(Path(name).read_bytes())
        content[24:30] = (side - 1).to_bytes(3, "little") * 2
    else:
        content = png(side, side, b"") if name.endswith("png") else f"P5 {side} {side} 255\n"
    return written(name, content)


@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.gif", "in.tif", "in.webp", "in.pgm"])
def test_every_format_has_the_limit_on_pixels(name):
    assert "268435456 pixels, found 30000 by 30000" in refused(echo(BYTES), "-i", enlarged(name, 30000))


def test_a_small_picture_whose_data_inflate_without_end():
    packer = zlib.compressobj(9)
    first, megabyte = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    bomb = written("in.png", png(8, 8, first + megabyte * 2000))
    assert "far more data than its pixels need" in refused(echo(BYTES), "-i", bomb)


def test_compressed_sounds_and_arrays():
    soundfile.write("in.flac", TONE, 16000)
    content = bytearray(Path("in.flac").read_bytes())
    content[22:26] = struct.pack(">I", 1 << 30)  # the number of samples
    assert "at most 268435456 samples, found 1073741824" in refused(echo(WAVEFORM), "-i", written("in.flac", content))
    np.savez_compressed("in.npz", np.zeros(1 << 20, np.float32))
    assert "at most 1 MiB once unpacked" in refused(echo(WAVEFORM), "-i", "in.npz")


def test_sounds_and_arrays():
    model, slow = echo(WAVEFORM), written("in.wav", wav(TONE, rate=1))
    assert "1/64 of the model's rate of 16000 Hz, found 1 Hz" in refused(model, "-i", slow, "--sample-rate", 16000)
    fast = written("in.wav", wav(TONE, rate=10**8))
    assert "at most 4096 times the model's rate" in refused(model, "-i", fast, "--sample-rate", 16000)
    with open("in.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (2**31 - 1,) * 16})
    assert "truncated: expected" in refused(model, "-i", "in.npy")
    os.truncate(written("huge", ""), 3 << 30)
    assert "huge: expected at most 2047 MiB" in nnport("run", model, "-i", "huge", status=1, **within()).stderr
    assert "/dev/zero: expected at most 64 MiB" in nnport("run", model, "-r", "-l", "/dev/zero", status=1).stderr


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [(24, 1 << 30, "expected at most 64 MiB"), (24, 3, "damaged"), (16, 0, "damaged")],
    ids=["a bomb", "longer than it says", "checksum"],
)
def test_packed_labels_are_dropped_with_a_warning(field, value, words):
    model = echo(End("uint8", (3,), labels="a\nb\nc\n"))
    content = bytearray(Path(model).read_bytes())
    struct.pack_into("<I", content, content.rindex(zipfile.stringCentralDir) + field, value)
    done = nnport("run", written(model, content), "--random", **within())
    assert words in done.stderr and done.stdout.startswith("output 0")


def calls(depth, each):
    """Subgraphs that each call the next so many times."""
    file = File()
    for graph in [file.main, *(Graph(file) for _ in range(depth - 1))]:
        x = graph.input(X)
        for _ in range(each if graph.index < depth - 1 else 0):
            x = graph.add("CALL", [x], X, [graph.index + 1])
        graph.outputs = [graph.add("NEG", [x], X)]
    return written("calls.tflite", file.write())


def test_subgraphs():
    nnport("run", calls(32, 1), "--random")
    assert "more than 32 deep" in refused(calls(33, 1), "--random")
    assert "the model is too large" in refused(calls(31, 2), "--random")


def test_tensors():
    assert "expected under 4 GiB" in refused(echo(End("float32", (2**15, 2**15))), "--random")
    assert "a rank of at most 16, found 17" in refused(echo(End("float32", (1,) * 17)), "--random")
    file = File()
    file.main.outputs = [file.main.add("TILE", [file.main.input(X[None]), const([2**20, 2**20])], tensor(X))]
    assert "passes the limit" in refused(written("tile.tflite", file.write()), "--random")


@needs_a_cap
def test_a_tensor_within_the_limit_but_past_the_memory():
    assert "no memory" in refused(echo(End("float32", (2**15, 2**14))), "--random")


def test_labels_for_a_model_with_no_output():
    assert "expected an output" in refusal("run", written("m.tflite", File().write()), "-l", written("l.txt", "a"))
