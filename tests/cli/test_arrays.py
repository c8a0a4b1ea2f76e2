"""Raw and .npy inputs, random inputs, and the files that a run writes."""

import gzip
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command import nnport, output_of, refusal, report, saved, warnings_of, written
from echo import End, echo

VALUES = np.arange(24).reshape(2, 3, 4)


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", *INTEGERS, "bool"])
def test_each_type_comes_back_as_it_went_in(dtype):
    array = (VALUES * 11 - 60).astype(dtype)
    result = output_of(echo(End(dtype, array.shape)), "-i", saved(array))
    np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize(
    ("dtype", "given", "kept", "text"),
    [
        (
            "complex64",
            np.complex128([[1 + 2j, -3j], [4, 0.5]]).T,
            np.complex64([[1 + 2j, 4], [-3j, 0.5]]),
            " 1+2j 4+0j",
        ),
        ("complex128", np.complex128([1e300 - 0.1j]), np.complex128([1e300 - 0.1j]), " 1e+300-0.1j"),
        ("float64", np.float64([1 + 2**-40]), np.float64([1 + 2**-40]), " 1.0000000000009095"),
        ("uint64", np.uint64([2**64 - 1]), np.uint64([2**64 - 1]), " 18446744073709551615"),
        ("bfloat16", np.float32([1 + 3 * 2**-8, -2]), np.float32([1 + 2**-6, -2]), " 1.015625 -2"),
        ("int4", np.int32([-8, 7]), np.int8([-8, 7]), " -8 7"),
        ("uint4", np.uint8([0, 15]), np.uint8([0, 15]), " 0 15"),
    ],
)
def test_rare_types_are_read_written_and_printed(dtype, given, kept, text):
    model = echo(End(dtype, given.shape))
    np.testing.assert_array_equal(output_of(model, "-i", saved(given)), kept, strict=True)
    assert text in nnport("run", model, "-i", saved(given)).stdout
    assert report("run", model, "--random")["outputs"][0]["dtype"] == dtype


@pytest.mark.parametrize("shape", [(), (5,), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_ranks(shape):
    array = np.arange(np.prod(shape), dtype=np.float32).reshape(shape) + 1
    np.testing.assert_array_equal(output_of(echo(End("float32", shape)), "-i", saved(array)), array, strict=True)


@pytest.mark.parametrize(
    ("version", "order", "dtype"),
    [((1, 0), "F", "<f4"), ((2, 0), "C", ">f4"), ((3, 0), "F", ">f8"), ((1, 0), "C", "<f2"), ((1, 0), "C", "<f8")],
)
def test_forms_of_npy(version, order, dtype):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, np.asarray(VALUES / 4 - 2, dtype, order), version)
    np.testing.assert_array_equal(output_of(echo(End("float32", (1, 2, 3, 4))), "-i", "in.npy"), [VALUES / 4 - 2])


def test_floats_round_to_half_as_numpy_does():
    array = np.array([0, -0.0, 2**-25, 1.5 * 2**-24, 6.1e-5, 1 + 2**-11, 1 + 3 * 2**-11, 2047.5, -65519, np.inf])
    result = output_of(echo(End("float16", array.shape)), "-i", saved(array))
    assert result.tobytes() == array.astype(np.float16).tobytes()


@pytest.mark.parametrize(
    ("target", "array"),
    [
        ("int32", np.int64([-(2**31), 2**31 - 1])),
        ("int64", np.array([-128, 5], ">i2")),
        ("int64", np.uint64([2**63 - 1, 0])),
    ],
)
def test_integers_convert_exactly(target, array):
    assert output_of(echo(End(target, (2,))), "-i", saved(array)).tolist() == array.tolist()


@pytest.mark.parametrize(
    ("end", "array", "words"),
    [
        (End("float32", (1, 3)), np.zeros((1, 4), "f4"), ["shape [1,3]", "found [1,4]"]),
        (End("float32", (None, 3)), np.zeros((3,) * 8, "f4"), ["shape [?,3]", "found [3,3,3,3,3,3,3,3]"]),
        (End("float32", (1,)), np.zeros((1,) * 17, "f4"), ["at most 16 dimensions"]),
        (End("float32", (1,)), np.uint8([1]), ["type float32", "found uint8"]),
        (End("uint8", (1,), 0.5, 3), np.float32([1]), ["type uint8 (scale 0.5, zero point 3)", "found float32"]),
        (End("int8", (1,), 0.5), np.uint8([1]), ["type int8", "found uint8"]),
        (End("int32", (1,)), np.int64([2**31]), ["int32 holds, found 2147483648"]),
        (End("int32", (1,)), np.int64([-(2**31) - 1]), ["int32 holds, found -2147483649"]),
        (End("uint8", (1,)), np.int8([-1]), ["uint8 holds, found -1"]),
        (End("float32", (1,)), np.float64([1e300]), ["float32 holds, found 1e+300"]),
        (End("float32", (1,)), np.complex64([1]), ["expected type float32", "found complex64"]),
        (End("float32", (1,)), np.array(["a"]), ["found the NumPy type '<U1'"]),
        (End("int4", (1,)), np.int8([8]), ["expected values that int4 holds, found 8"]),
        (End("float32", (1,)), np.array(["a"]), ["found the NumPy type '<U1'"]),
        (End("float32", (1,)), np.zeros(1, [("x", "f4")]), ["found the NumPy type [('x'"]),
    ],
)
def test_a_wrong_shape_or_type_is_named(end, array, words):
    line = refusal("run", echo(end), "-i", saved(array), "-o", "out")
    assert all(word in line for word in ["in.npy: expected", *words]), line


@pytest.mark.parametrize("length", [0, 7, 40, 128, 223])
def test_a_truncated_npy_is_refused(length):
    whole = Path(saved(VALUES.astype("f4"))).read_bytes()
    line = refusal("run", echo(End("float32", VALUES.shape)), "-i", written("cut.npy", whole[:length]))
    assert "cut.npy: " in line and "expected" in line and "found" in line


@pytest.mark.parametrize(("old", "new"), [(b"descr", b"kinds"), (b"False", b"Maybe"), (b"(2, 3", b"(2; 3")])
def test_a_damaged_npy_header_is_refused(old, new):
    content = Path(saved(VALUES.astype("f4"))).read_bytes().replace(old, new)
    assert "header is damaged" in refusal("run", echo(End("float32", VALUES.shape)), "-i", written("in.npy", content))


def test_an_open_dimension_takes_the_size_of_the_file():
    model, array = echo(End("float32", (None, 3, 4))), VALUES.astype("f4")
    np.testing.assert_array_equal(output_of(model, "-i", saved(array)), array, strict=True)
    np.testing.assert_array_equal(output_of(model, "-i", written("in.dat", array.tobytes())), array, strict=True)
    assert output_of(model, "--random", "--shape", "7,3,4").shape == (7, 3, 4)
    assert "expected shape [?,3,4]" in refusal("run", model, "--random", "--shape", "7,4,3")


def test_raw_bytes():
    model = echo(End("uint8", (4,)))
    assert output_of(model, "-i", written("in.raw", "BMP!")).tobytes() == b"BMP!"
    assert report("run", model, "-i", "in.raw")["outputs"][0]["values"] == list(b"BMP!")
    assert nnport("run", model, "-i", "/dev/stdin", input="\1\2\3\4").stdout.endswith("uint8 [4]: 1 2 3 4\n")
    line = refusal("run", model, "-i", written("in.dat", "sixsix"))
    assert "4 raw bytes" in line and "found 6 bytes" in line
    assert "assumed to be raw uint8" in warnings_of(model, "-i", written("in.dat", "four"))
    assert not warnings_of(model, "-i", written("IN.BIN", "1 2\n"))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in.txt", b"four", "found text"),
        ("in", b"0.5 0.2\n", "found text"),
        ("in.dat", "a line of prose, déjà vu!\n".encode(), "found text"),
        ("in", b"\0\0\0\x20ftypM4A ", "M4A"),
        ("in.jpg", b"\0\0\0\x18ftypheic", "HEIC"),
        ("in.AAC", b"\xff\xf1\x50\x80", "AAC"),
        ("in", b"\x1a\x45\xdf\xa3", "WebM"),
        ("in.npy", gzip.compress(bytes(8)), "compressed"),
        ("in.pkl", pickle.dumps([1.0]), "pickle"),
    ],
    ids=range(9),
)
def test_a_foreign_format_is_not_read_as_raw(name, content, words):
    line = refusal("run", echo(End("float32", (None,))), "-i", written(name, content))
    assert words in line and ".raw or .bin" in line


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save):
    a, b = np.float32([1, 2]), np.float32([3, 4])
    model = echo(End("float32", (2,), name="a"), End("float32", (2,), name="b"))

    def values():
        return [output["values"] for output in report("run", model, "-i", "in.npz", "-i", "in.npz")["outputs"]]

    save("in.npz", any_name=b)
    assert values() == [[3, 4], [3, 4]]
    save("in.npz", b=b, spare=b, a=a)
    assert values() == [[1, 2], [3, 4]]
    save("in.npz", a, b)
    assert values() == [[1, 2], [3, 4]]
    save("in.npz", x=a, y=b)
    assert "one called a like input 0, found x, y" in refusal("run", model, "-i", "in.npz", "--random")
    assert "truncated" in refusal("run", model, "-i", written("in.npz", Path("in.npz").read_bytes()[:-30]), "--random")


def test_another_zip_archive_is_no_npz():
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("data.pkl", "")
    assert "a ZIP archive that holds data.pkl" in refusal("run", echo(End("float32", (None,))), "-i", "in.zip")


@pytest.mark.parametrize(
    ("names", "files", "values", "words"),
    [
        (["right", "left"], ["left.npy", "right.npy"], [1, 0], "left.npy goes to input 1 (left) by its name"),
        (["serving_default_b:0", "serving_default_a:0"], ["A.npy", "B.npy"], [1, 0], "by its name"),
        (["right", "left"], ["left_eye.npy", "x.npy"], [0, 1], "by the order of the files, though input 1"),
        (["input_1", "input_0"], ["input_0.npy", "input_1.npy"], [0, 1], "by the order of the files"),
        (["right", "left"], ["right.npy", "left.npy"], [0, 1], None),
        (["right", "left"], ["left=right.npy", "x.npy"], [1, 0], None),
        (["right", "left"], ["right=left.npy", "left=right.npy"], [0, 1], None),
    ],
)
def test_names_of_files_and_inputs(names, files, values, words):
    for number, file in enumerate(files):
        saved([number], file.split("=")[-1])
    run = [echo(*(End("int32", (1,), name=name) for name in names)), *(f"-i{file}" for file in files)]
    assert [output["values"][0] for output in report("run", *run)["outputs"]] == values
    assert words in warnings_of(*run) if words else not warnings_of(*run)


def test_a_wrong_or_repeated_name_of_an_input():
    model = echo(End("int32", (1,), name="a"), End("int32", (1,), name="b"))
    assert "the name of an input" in refusal("run", model, "-i", "c=" + saved([7]), "--random")
    assert "found a second" in refusal("run", model, "-i", "a=in.npy", "-i", "a=in.npy")
    assert report("run", model, "-i", "b=in.npy", "--random")["outputs"][1]["values"] == [7]
    assert report("run", model, "-i", saved([8], "b=x.npy"), "--random")["outputs"][0]["values"] == [8]


@pytest.mark.parametrize("values", [np.int32([1234567891, -(2**31)]), np.int64([2**63 - 1, -(2**53) - 1])])
def test_integers_are_printed_with_every_digit(values):
    run = ["run", echo(End(values.dtype.name, (None,))), "-i", saved(values)]
    assert nnport(*run).stdout.endswith(f": {values[0]} {values[1]}\n")
    assert repr(report(*run)["outputs"][0]["values"]) == repr(values.tolist())
    saved(np.concatenate([np.full(20, values[0] - 1), values]))
    shown = nnport(*run).stdout
    assert f"min {values[1]}," in shown and shown.endswith(f"max {values[0]} at index 20\n")


def test_floats_are_printed_so_that_they_read_back():
    run = ["run", echo(End("float32", (4,))), "-i", saved(np.float32([0.9, 16777215, 1 + 2**-23, np.nan]))]
    assert nnport(*run).stdout.endswith(": 0.9 16777215 1.0000001 nan\n")


def test_inputs_and_outputs_keep_their_order():
    nnport(
        "run",
        echo(End("int32", (2,)), End("float32", (1,))),
        "-i",
        saved([4, 5], "a.npy"),
        "-i",
        saved([6.0]),
        "-o",
        "a/b",
    )
    assert [np.load(path).tolist() for path in sorted(Path("a/b").iterdir())] == [[4, 5], [6]]


def test_the_number_of_inputs_is_checked():
    model = echo(End("float32", (1,)))
    assert "expected 1 input, found 0" in refusal("run", model)
    assert "expected 1 input, found 2" in refusal("run", model, "-i", saved([1.0]), "-i", "in.npy")


@pytest.mark.parametrize(
    ("end", "low", "high"),
    [(End("float32", (5000,)), -1, 1), (End("int8", (5000,), 0.1), -128, 127), (End("int32", (5000,)), 0, 1)],
)
def test_random_inputs_span_their_range_and_follow_the_seed(end, low, high):
    first = output_of(echo(end), "--random")
    assert [first.min(), first.max()] == pytest.approx([low, high], abs=0.01)
    assert (output_of(echo(end), "--random") == first).all()
    assert (output_of(echo(end), "--random", "--seed", 1) != first).any()


def test_a_missing_input_is_refused():
    model = echo(End("float32", (1,)))
    assert refusal("run", model, "-i", "no\x1b[2Jne.npy").startswith("nnport: no\\x1b[2Jne.npy: cannot open: No such")
