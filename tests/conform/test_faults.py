"""Each fault of faulty.c is caught and named, and the reports say how to meet it again."""

import shlex
import subprocess
from xml.etree import ElementTree

import pytest
from command import DIGITS, SEVEN, is_sanitized, nnport, refusal, report
from kit import faulty, with_fault

FLOAT, BYTE = "ADD/FLOAT32", "ADD/QUANT8_ASYMM"

# The fault, where to look, what is said of it, and a feature of the trial that finds it.
FAULTS = [
    ("off by two", BYTE, "within 1 (1 of", "direct"),
    ("imprecise", FLOAT, "output 0: element", "direct"),
    ("writes past the end", FLOAT, "wrote past the end of output 0", "direct"),
    ("writes before the start", FLOAT, "wrote before the start of output 0", "direct"),
    ("reads past the end", FLOAT, "", "guard pages"),
    ("changes an input", FLOAT, "changed input 0", "direct"),
    ("assumes alignment", FLOAT, "", "direct"),
    ("wrong shape", FLOAT, "gives output 0 shape", "direct"),
    ("early fence", FLOAT, "nan, expected", "fenced"),
    ("double fence", FLOAT, "called `done`", "asynchronous"),
    ("no fence", FLOAT, "hangs", "asynchronous"),
    ("false timing", FLOAT, "ns in the driver, but the run took", "timed"),
    ("hardware outlasts driver", FLOAT, "ns on the hardware", "timed"),
    ("unasked timing", FLOAT, "none was asked for", "direct"),
    ("stale state", FLOAT, "output 0: element", ""),
    ("stale binding", FLOAT, "output 0: element", "burst, reused"),
    ("shared scratch", FLOAT, "output 0: element", "concurrent"),
    ("short copy", FLOAT, "output 0: element", "device memory"),
    ("bad cache", FLOAT, "output 0: element", "cached"),
    ("cannot restore", FLOAT, "restore: no such cache", "direct"),
    ("cannot restore", FLOAT, "not restored from the cache", "through the API"),
    ("bad sharing", FLOAT, "output 0: element", "earlier plan"),
    ("no store", FLOAT, "no room for a store", ""),
    ("stale store", FLOAT, "output 0: element", "sharing a store"),
    ("unlocked store", FLOAT, "output 0: element", "sharing a store"),
    ("forgetful store", FLOAT, "output 0: element", "sharing a store"),
    ("false footprint", FLOAT, "more than the machine has", "direct"),
    ("impatient", FLOAT, "too late", "far deadline"),
    ("wrong code", FLOAT, "too late", "past deadline"),
    ("unsigned only", BYTE, "must take it signed", "made signed"),
    ("unchecked index", "GATHER/FLOAT32,INT32/invalid", "succeeded, expected an error", "invalid requests"),
    ("takes anything", FLOAT, "which does not exist", "invalid requests"),
    ("declines silently", FLOAT, "declines ADD and gives no reason", "direct"),
    ("fails silently", FLOAT, "gave no reason", "direct"),
    ("cannot prepare", FLOAT, "out of <tensor>", "direct"),
    ("crash", FLOAT, "crashed: Aborted", "direct"),
    ("exit", FLOAT, "ended the process, with status 0", "direct"),
    ("hang", FLOAT, "hangs", "direct"),
]


@pytest.mark.parametrize(("fault", "cases", "words", "feature"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_fault_is_caught(fault, cases, words, feature):
    hangs = words == "hangs"
    limits = ["--timeout", 2, "--max-failures", 1] if hangs else ["--rounds", 12]
    failures = faulty(fault, "--case", cases, *limits)["failures"]
    # A sanitizer that is watching the driver ends it first, in its own words.
    reasons = [words, "status 1"] if is_sanitized() else [words]
    assert any(feature in f["way"] and reason in f["why"] for f in failures for reason in reasons), failures


@pytest.mark.parametrize("fault", ["", "chatter"])
def test_the_sound_driver_passes_with_every_entry_used(fault):
    found = faulty(fault, "--case", "[AW][DH]*", "--rounds", 2, status=0)
    assert found["accepted"] > 10
    assert all(counts["passed"] and not counts["skipped"] for counts in found["features"].values()), found["features"]


def test_generated_results_are_varied():
    """Saturated or constant results would let a driver pass that computes one element and repeats it."""
    operations = faulty("one value", "--rounds", 4, "--trials", 1)["operations"]
    unnoticed = {name for name, counts in operations.items() if counts["accepted"] and not counts["failed"]}
    assert unnoticed <= {"FILL", "RANK", "IF", "WHILE", "LSTM"}  # one value is right, or the output is scratch


def test_one_step_of_error_is_allowed():
    assert faulty("off by one", "--case", BYTE, status=0)["passed"] == 6


def test_the_kit_goes_on_after_a_crash():
    found = faulty("crash", "--case", FLOAT)
    assert [f["name"] for f in found["failures"]] == [f"{FLOAT}/{i}" for i in range(6)]


def test_the_error_line_holds_the_first_reason():
    done = nnport("conform", "-d", "faulty", "--case", FLOAT, "--json", status=1, env=with_fault("cannot prepare"))
    assert f"failed 6 of 6 cases; first {FLOAT}/0: " in done.stderr and "out of <tensor>" in done.stderr


def test_a_driver_that_runs_nothing_fails():
    done = nnport("conform", "-d", "faulty", "--case", FLOAT, status=1, env=with_fault("takes nothing"))
    assert done.stdout.endswith("\n0 passed, 0 failed, 6 skipped\n")
    assert "ran none of the 6 cases" in done.stderr and "mood \\x1b[1m" in done.stderr


def test_a_driver_that_cannot_be_opened():
    assert "cannot open faulty: it crashed" in refusal("conform", "-d", "faulty", env=with_fault("crash on loading"))
    assert "cannot open nobody" in refusal("conform", "-d", "nobody")


def test_the_printed_command_repeats_the_failure():
    choice = ["--case", "[AMS]*", "--seed", 5, "--rounds", 9, "--trials", 12, "--sample", 60, "--max-failures", 1]
    first = nnport("conform", "-d", "faulty", *choice, status=1, env=with_fault("short copy")).stdout.splitlines()
    command = first[3].removeprefix("  repeat: ")
    assert "NNPORT_TEST_FAULT=short copy" in shlex.split(command)
    again = subprocess.run(command, shell=True, capture_output=True, text=True, env={}).stdout.splitlines()
    assert again[:3] == first[:3] and again[-1] == "0 passed, 1 failed, 0 skipped"


@pytest.mark.parametrize(("fault", "element"), [("cannot prepare", "failure"), ("takes nothing", "skipped")])
def test_junit_keeps_a_drivers_words_as_text(fault, element):
    faulty(fault, "--case", FLOAT, "--junit", "out/report.xml")
    suite = ElementTree.parse("out/report.xml").find("testsuite")
    counts = {"tests": "6", "failures": "0", "skipped": "0"} | {"failures" if element == "failure" else element: "6"}
    assert counts.items() <= suite.attrib.items()
    for i, case in enumerate(suite):
        assert (case.get("classname"), case.get("name")) == ("ADD", f"{FLOAT}/{i}")
        message = case.find(element).get("message")
        assert 'out of <tensor> & "cores"\\x0a\ufffd' in message or 'is <not> "in" the mood' in message


# ---- verify ----


def verify(fault, status):
    return nnport("verify", DIGITS, "-d", "faulty", "-i", SEVEN, status=status, env=with_fault(fault))


def first(name):
    return next(op["index"] for op in report("inspect", DIGITS, "--all")["operations"] if op["name"] == name)


def test_verify_finds_no_difference_on_sound_devices():
    found = report("verify", DIGITS)
    assert found["difference"] is None and found["compared"] >= 4 and not found["declined"]
    assert "faulty agrees with the reference" in verify("", 0).stdout


def test_verify_names_the_operation_that_differs():
    assert (
        f"operation {first('SOFTMAX')} (SOFTMAX) differs on faulty: output 0: element 9"
        in verify("bad softmax", 1).stderr
    )


def test_verify_finds_what_is_wrong_only_among_other_operations():
    name = "MAX_POOL_2D"
    assert f"operation {first(name)} ({name}) differs on faulty when it runs with" in verify("bad fusion", 1).stderr


def test_verify_fails_if_nothing_was_compared():
    assert "faulty takes none of its" in verify("takes nothing", 1).stderr
    assert "it failed: out of <tensor>" in verify("cannot prepare", 1).stderr
    assert "nobody" in refusal("verify", DIGITS, "-d", "nobody")
    assert "at most 1 inputs, found 2" in refusal("verify", DIGITS, "-i", SEVEN, "-i", SEVEN)
