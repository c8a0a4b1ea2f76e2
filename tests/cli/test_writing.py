"""The files that the command writes appear whole or not at all, and earlier ones outlive a failure."""

import ctypes
import os
import resource
import stat
import subprocess
from pathlib import Path

import pytest
from command import DIGIT_NAMES, DIGITS, PROGRAM, SEVEN, nnport, refusal
from echo import End, echo

WRITERS = {
    "output": ["run", DIGITS, "--random", "-o", "out"],
    "draw": ["run", DIGITS, "-i", SEVEN, "-l", DIGIT_NAMES, "--draw", "out/a.png"],
    "dot": ["inspect", DIGITS, "--dot", "out/a.dot"],
    "trace": ["profile", DIGITS, "--runs", 1, "--trace", "out/a.json"],
}


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Root would write anywhere. For other users this fails, and is not needed."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)


@pytest.mark.parametrize("name", WRITERS)
def test_no_room_or_a_read_only_folder_changes_nothing(name):
    nnport(*WRITERS[name])
    assert "cannot write: File too large" in refusal(*WRITERS[name], preexec_fn=file_size_limit(100))
    Path("out").chmod(0o555)
    assert "cannot write: Permission denied" in refusal(*WRITERS[name], preexec_fn=obey_permissions)


@pytest.mark.parametrize("name", WRITERS)
def test_a_replaced_file_keeps_its_mode_and_owner(name):
    nnport(*WRITERS[name], umask=0o027)
    (path,) = Path("out").iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    owner = (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    for mode in 0o600, 0o664:
        path.chmod(mode)
        nnport(*WRITERS[name], umask=0o022)
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid, path.stat().st_gid) == (mode, *owner)


def test_outputs_are_written_all_or_none():
    model = echo(End("float32", (4,)), End("float32", (100000,)))
    nnport("run", model, "--random", "-o", "out")
    again = ["run", model, "--random", "--seed", 1, "-o", "out"]
    assert "output_1.npy: cannot write: File too large" in refusal(*again, preexec_fn=file_size_limit(5000))
    Path("out/output_1.npy").unlink()
    Path("out/output_1.npy").mkdir()
    assert "output_1.npy: cannot write: expected a plain file, found a folder" in refusal(*again)
    assert "cannot write: Not a directory" in refusal("run", model, "--random", "-o", model)


def test_a_full_disk():
    """A small file system that only this test's processes see."""
    Path("out").mkdir()
    script = 'mount -t tmpfs -o size=64k none out && echo old > out/output_0.npy && { "$@"; echo $?; tail out/*; }'
    run = [PROGRAM, "run", echo(End("float32", (4,)), End("float32", (100000,))), "--random", "-o", "out"]
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script, "sh", *run], capture_output=True, text=True)
    if not done.stdout:
        pytest.skip(f"cannot mount a file system: {done.stderr}")
    assert done.stdout == "1\nold\n"
    assert "output_1.npy: cannot write: No space left on device" in done.stderr
