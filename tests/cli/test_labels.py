"""Label files as people save them, and which class gets which name."""

from pathlib import Path

import numpy as np
import pytest
from command import nnport, refusal, report, saved, warnings_of, written
from echo import End, echo

SCORES = End("float32", (1, 3))


def best(labels, scores=(0.25, 0.5, 0.125)):
    classes = report("run", echo(SCORES), "-i", saved(scores), "--labels", written("labels.txt", labels))["classes"]
    return [entry["label"] for entry in classes]


@pytest.mark.parametrize(
    "labels",
    [
        "cat\nrøde dog\nbird",
        "cat\r\nrøde dog\r\nbird\r\n\r\n",
        "cat\rrøde dog\rbird\r",
        "\ufeffcat \n røde dog\t\nbird\n",
        "cat\r\nrøde dog\r\nbird\r\n".encode("utf-16"),
        "0 cat\n1  røde dog\n\n2\tbird\n",
        "\ufeff0: cat\r\n1: røde dog\r\n2: bird\r\n",
        "1,cat\n2,røde dog\n3,bird\n",
        '"0","cat",\r\n"1","røde dog",\r\n,,\r\n"2","bird",\r\n,,\r\n',
        "\n\ncat\n\nrøde dog\n \t\nbird\n",
        "\ufeff\r\ncat\r\r\nrøde dog\r\r\nbird\r\r\n",
        "\ncat\nrøde dog\nbird",
        "2 bird\n0 cat\n1 røde dog\n",
        "3. bird\n1. cat\n2. røde dog\n",
        "bird,2\ncat,0\nrøde dog,1\n",
        "index,mid,display_name\n0,/m/1,cat\n1,/m/2,røde dog\n2,/m/3,bird\n",
        '\ufeffName;ID\r\n\r\n"bird";3\r\n"cat";1\r\nrøde dog;2\r\n;\r\n',
        ",animal\n0,cat\n1,røde dog\n2,bird\n",
        "label\tname\n2\tbird\n1\trøde dog\n0\tcat\n",
        "name,r,g\ncat,0,0\nrøde dog,9,9\nbird,5,5\n",
        "label\ncat\nrøde dog\nbird\n",
        "???\ncat\nrøde dog\nbird\n",
        "0 __background__\n1 cat\n2 røde dog\n3 bird\n",
        "background\n\ncat\n\nrøde dog\nbird\n",
        "background\ncat\nrøde dog\nbird\n",
    ],
)
def test_forms_of_a_label_file(labels):
    assert best(labels) == ["røde dog", "cat", "bird"]


def test_odd_labels_keep_their_place_and_their_numbers():
    assert best("a\n\nc\n") == [None, "a", "c"]
    assert best("0 a\n2 c\n") == [None, "a", "c"]
    assert best('0,"a, ""b"""\n1,"\n2,c;') == ['"', 'a, "b"', "c"]
    assert best(",\n;\n,,") == [";", ",", ",,"]
    assert best("5 cents\n10 cents\n20 cents\n") == ["10 cents", "5 cents", "20 cents"]
    assert best("a\nb\nc\n", [np.nan, -1, 0]) == ["c", "b", "a"]


@pytest.mark.parametrize(
    "names",
    [
        ["1 star", "2 stars", "3 stars"],
        ["0 legs", "1 leg", "2 legs"],
        ["1 cent", "2 cent", "5 cent"],
        ["1 cent", "2 cents", "1 euro"],
        ["1 day", "2 weeks", "6 months"],
        ["class 1", "class 10", "class 2"],
        ["1:1", "4:3", "16:9"],
    ],
    ids=str,
)
def test_numbers_that_are_part_of_the_names(names):
    assert best("\n".join(names), [3.0, 2, 1]) == names


def test_a_quoted_name_in_a_table():
    assert best('id,mid,name\n0,x,"a, ""b"""\n1,y,c\n2,z,d') == ["c", 'a, "b"', "d"]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("???\na\nb\nc", "the first label, ???,"),
        ("1 a\n2 b\n3 c", "count from 1"),
        ("1 a\n2 b", "class 0 without a name"),
        ("a\n\nc", "blank lines"),
        ("a\nb\nc\n\nand 255 marks the pixels that were left out of training", "assumed to be a comment"),
        ("7: a\n8: b\n9: c", "in the order of the lines"),
        ("0: a\n0: b\n1: c", "two labels have the number 0"),
        ("a\npêche\nc".encode("cp1252"), "not UTF-8, from the byte 0xea"),
        ("\ufeffa\r\n\r\nb\r\nc", None),
        ("2 a\n1 b\n0 c", None),
    ],
)
def test_what_is_assumed_is_named(labels, words):
    said = warnings_of(echo(SCORES), "--random", "-l", written("labels.txt", labels))
    assert words in said if words else not said


def test_each_row_has_its_own_classes():
    scores = saved(np.float32([[0.625, 0, 0.375], [0, 0.625, 0.375]]))
    run = ["run", echo(End("float32", (None, 3))), "-i", scores, "-l", written("l.txt", "a\nb\nc"), "--top", 1]
    assert nnport(*run).stdout == "row 0:  0.6250  a (0)\nrow 1:  0.6250  b (1)\n"
    assert [(entry["row"], entry["label"]) for entry in report(*run)["classes"]] == [(0, "a"), (1, "b")]


def test_classes_along_an_earlier_axis():
    scores = saved(np.float32([1, 3, 2]).reshape(1, 3, 1, 1))
    found = report("run", echo(End("float32", (1, 3, 1, 1))), "-i", scores, "-l", written("l.txt", "a\nb\nc"))
    assert [entry["label"] for entry in found["classes"]] == ["b", "c", "a"]


def test_outputs_that_are_not_shown_are_named():
    model = echo(End("float32", (2,)), End("float32", (3,)))
    assert "of the 2 outputs, number 1" in warnings_of(model, "--random", "-l", written("l.txt", "a\nb\nc"))


def test_packed_labels_that_do_not_fit_or_are_not_wanted():
    done = nnport("run", echo(End("uint8", (3,), labels="a\nb")), "--random")
    assert "expected 3 labels" in done.stderr and done.stdout.startswith("output 0")
    assert nnport("run", echo(End("uint8", (3,), labels="a\nb\nc")), "-r", "--plain").stdout.startswith("output 0")


@pytest.mark.parametrize("bad", [b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82"])
def test_what_only_looks_like_utf8(bad):
    assert best("a\n😀".encode() + bad + b"\nc")[0] == "😀" + "\ufffd" * len(bad)


def test_labels_stay_text():
    assert best(b'a\n\x1b[31m"b\xff\xc2\x9b\nc\n')[0] == '\x1b[31m"b\ufffd\x9b'
    shown = nnport("run", echo(SCORES), "-i", "in.npy", "--labels", "labels.txt", "--top", 1).stdout
    assert shown == ' 0.5000  \\x1b[31m"b\\xff\\xc2\\x9b (1)\n'


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("a\nb\n", "expected 3 labels for output 0 (float32 [1,3]), found 2"),
        ("0 a\n1 b\n", "found 2, numbered from 0 to 1; if the model's class 0 is the background"),
        ("a\nb\nc\nd\n", "found 4"),
        ("a\nb\nc\n\nd\n", "found 4"),
        ("item {\n  id: 1\n}\n", "a .pbtxt label map"),
        ('{\n"0": "a"\n}', "JSON"),
        ("{0: 'a',\n 1: 'b',\n 2: 'c'}", "a Python literal"),
        ("names:\n  0: a\n  1: b\n", "YAML"),
        ("id,x,y\n0,a,b\n1,c,d\n", "expected a column of labels"),
        ("id,name\n0,a\n1,b\nc", "line 4: expected a row"),
        ("\n", "found none"),
        (b"a\0b", "found binary data"),
    ],
)
def test_bad_labels(labels, words):
    line = refusal("run", echo(SCORES), "--random", "--labels", written("labels.txt", labels), "-o", "out")
    assert "labels.txt: " in line and words in line


def test_labels_come_from_the_model_unless_given():
    model = echo(End("uint8", (3,), 0.5, 10, labels="a\nb\nc\n"))
    assert report("run", model, "-i", saved(np.uint8([0, 10, 13])))["classes"][0] == {
        "index": 2,
        "label": "c",
        "score": 1.5,
    }
    assert report("run", model, "-i", "in.npy", "-l", written("other.txt", "x\ny\nz"))["classes"][0]["label"] == "z"
    done = nnport("run", written(model, Path(model).read_bytes()[:-30]), "-i", "in.npy")
    assert "warning" in done.stderr and done.stdout.endswith(": -5 0 1.5\n")
