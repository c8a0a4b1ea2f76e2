"""Usage, models that cannot run, and bench, profile, inspect and devices."""

import json
import re
from pathlib import Path

import pytest
from command import DIGITS, ROOT, SEVEN, nnport, refusal, report, written
from echo import End, echo

MODEL_COMMANDS = ["run", "bench", "profile", "inspect", "verify"]


@pytest.mark.parametrize(
    "line",
    [
        "",
        "walk",
        "run",
        "run a b",
        "run a --nonsense",
        "run a --output=",
        "run a --mean 1,2",
        "run a --std 0",
        "run a --channels middle",
        "run a --plain --labels b",
        "run a --time-limit -1",
        "run a --shape 1,,2",
        "run a --shape 1" + ",1" * 16,
        "bench a --threads two",
        "bench a --threads -1",
        "bench a --runs 1.5",
        "bench a --seconds nan",
        "profile a --runs 0",
        "devices a",
        "conform a",
        "conform --trials 0",
    ],
)
def test_wrong_usage(line):
    done = nnport(*line.split(), status=2)
    assert "--help" in done.stderr and not done.stdout


@pytest.mark.parametrize("command", [*MODEL_COMMANDS, "devices", "conform"])
def test_help_has_an_example_and_the_manuals_have_every_option(command):
    assert command in nnport("--help").stdout
    text = nnport(command, "--help").stdout
    assert re.search(rf"Examples?:\n.*nnport {command}", text)
    options = set(re.findall(r"--[a-z-]+", text)) - {"--help", "--usage", "--version"}
    for page in ("command.md", "nnport.1"):
        assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs" / page).read_text().replace("\\-", "-")))


@pytest.mark.parametrize("command", MODEL_COMMANDS)
def test_a_model_that_cannot_be_read_is_named(command):
    assert re.search("none.tflite.*No such file", refusal(command, "none.tflite"))
    for content in (b"", DIGITS.read_bytes()[:9000], SEVEN.read_bytes()):
        assert "bad.tflite" in refusal(command, written("bad.tflite", content))


def test_a_missing_operation_device_or_signature_is_named():
    assert "Frobnicate" in refusal("run", echo(End("float32", (1,)), custom="Frobnicate"), "--random", "-o", "out")
    assert "abacus" in refusal("run", DIGITS, "--random", "--device", "abacus")
    assert "encore" in refusal("run", DIGITS, "--random", "--signature", "encore")
    assert "abacus" in refusal("devices", "--device", "abacus")


def test_a_full_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in refusal("devices", stdout=full)


def test_bench():
    times = report("bench", DIGITS, "--runs", 7, "--threads", 2)
    assert (times["runs"], times["threads"]) == (7, 2)
    assert 0 < times["min_ms"] <= times["median_ms"] <= times["p90_ms"]
    assert 0 < times["open_ms"] < times["first_result_ms"]
    assert times["peak_rss_mb"] > 1
    assert re.search(r"runs 5, .*\nmedian +\d+\.\d+ ms", nnport("bench", DIGITS, "--seconds", 0).stdout)


def test_profile_accounts_for_every_step_and_multiply(monkeypatch):
    monkeypatch.setenv("NNPORT_ISA", "portable")  # wider vectors leave too little work to share
    found = report("profile", DIGITS, "--runs", 3, "--threads", 2, "--trace", "trace.json")
    steps = found["steps"]
    for rows in (steps, found["kernels"], found["devices"]):
        assert sum(row["median_ms"] for row in rows) == pytest.approx(found["total_ms"])
    convolutions = [
        step for step in steps if "CONV_2D" in [op["name"] for op in step["operations"]] and step["multiplies"]
    ]
    assert [step["multiplies"] for step in convolutions] == [
        24 * 24 * 16 * 9,
        12 * 12 * 32 * 9 * 16,
        4 * 4 * 48 * 9 * 32,
    ]
    rate = convolutions[0]["multiplies"] / convolutions[0]["median_ms"] * 1e3
    assert convolutions[0]["share_of_peak"] == pytest.approx(rate / (2 * found["core_peak"]["int8"]))
    serial = sum(step["median_ms"] for step in steps if step["tiles"] == 1)
    assert convolutions[1]["tiles"] > 1 and found["serial_share"] == pytest.approx(serial / found["total_ms"])
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["kernel"] for step in steps]
    assert events[-1]["ts"] + events[-1]["dur"] == pytest.approx(found["total_ms"] * 1e3)


def test_profile_as_text():
    text = nnport("profile", DIGITS, "--runs", 1, "--device", "nnapi-reference").stdout
    assert re.search(r"#\d+ CONV_2D", text)
    assert re.search(r"100\.0% .* nnapi-reference\s+\d+ .* total", text)


def test_inspect():
    found = report("inspect", DIGITS, "--device", "nnapi-reference")
    (picture,), (scores,) = found["inputs"], found["outputs"]
    assert (picture["dtype"], picture["shape"], picture["dynamic_dims"]) == ("uint8", [1, 24, 24, 1], [0])
    assert picture["scale"] == pytest.approx(1 / 255)
    assert (scores["dtype"], scores["shape"], found["signatures"]) == ("float32", [1, 10], ["serving_default"])
    assert all(op["device"] == "nnapi-reference" and op["why"] for op in found["operations"])
    text = nnport("inspect", DIGITS, "--device", "nnapi-reference").stdout
    assert "uint8 [?,24,24,1]" in text and re.search(r"3 x CONV_2D +nnapi-reference", text)
    assert nnport("inspect", DIGITS, "--all").stdout.count(" CONV_2D ") == 3


def test_dot_joins_the_graph_and_quotes_names():
    nnport("inspect", echo(End("float32", (2,), name='a"]\\\n<b>&')), "--dot", "graph.dot")
    dot = Path("graph.dot").read_text()
    assert 'label="a&#34;]\\\\\\\\x0a<b>&#38;\\nfloat32 [2]"' in dot
    assert re.search(r"in0 -> op0 .*op\d+ -> out0", dot, re.DOTALL)


def test_devices():
    found = report("devices")
    assert {"nnport-cpu", "nnapi-reference"} <= {device["name"] for device in found["devices"]}
    text = nnport("devices", "--device", "nnport-cpu", "--peak").stdout
    assert text.startswith("nnport-cpu: CPU") and found["isa"] in text and "GMAC/s" in text
    assert "nnapi-reference" not in text
