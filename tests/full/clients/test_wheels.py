"""The wheels that `make wheel wheel-aarch64` has left work where there is nothing but Python and glibc 2.28."""

import re
import shutil
import sys
import zipfile

import pytest

from bench.files import ROOT, shared_models

AUDITWHEEL = ROOT / "build-venvs/wheel/bin/auditwheel"
ARCHITECTURES = "x86_64", "aarch64"
PYTHONS = {"x86_64 oldest": "python=3.10", "x86_64 newest": "python", "aarch64 newest": "python"}
CLASSIFY = """
import sys, numpy as np, nnport
from PIL import Image
model = nnport.load(sys.argv[1])
_, height, width, channels = model.inputs[0].shape
print(model(np.asarray(Image.open(sys.argv[2]).resize((width, height))).reshape(1, height, width, channels)).argmax())
"""
FOR_LITERT = """
import ctypes, pathlib, nnport
from tflite_runtime.interpreter import Interpreter
interpreter = Interpreter("digits.tflite")
interpreter.allocate_tensors()
interpreter.invoke()
folder = pathlib.Path(nnport.__file__).parent / "lib/nnport"
assert ctypes.CDLL(folder / "standin/libtensorflowlite_c.so").TfLiteModelCreateFromFile(b"digits.tflite")
assert ctypes.CDLL(folder / "ndk/libandroid.so").ASharedMemory_create(None, ctypes.c_size_t(8)) > 0
print(interpreter.get_output_details()[0]["shape"])
"""


def wheel_for(arch):
    found = sorted(ROOT.glob(f"build/packages/nnport-*-cp310-abi3-manylinux_*_{arch}.whl"))
    if not found:
        pytest.skip(f"there is no wheel for {arch}")
    return found[-1]


class Machine:
    """A folder with conda-forge's Python, into which pip has put the wheel, and ways to run that in isolation."""

    def __init__(self, arch, python, folder, shell):
        wheel, self.arch, self.folder, self.shell = wheel_for(arch), arch, folder, shell
        platform = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[arch]
        wanted = f"{python} pip libstdcxx"  # the last is for NumPy
        shell(f"micromamba create -q -y -p {folder}/env --platform {platform} -c conda-forge {wanted}", folder)
        packages = next(folder.glob("env/lib/python3.[0-9][0-9]/site-packages"))
        if arch == "x86_64":
            shell(f"env/bin/python -m pip install --only-binary :all: pillow {wheel}", folder)
        else:
            foreign = " ".join(f"--platform manylinux_2_{minor}_aarch64" for minor in range(17, 29))
            foreign += f" --python-version {packages.parent.name.removeprefix('python')}"
            shell(f"{sys.executable} -m pip install --only-binary :all: {foreign} -t {packages} pillow {wheel}", folder)
        # QEMU cannot start a second program, as the script that pip makes would.
        self.command = folder / "env/bin/nnport" if arch == "x86_64" else packages / "nnport/bin/nnport"
        self.python = folder / "env/bin/python"
        shutil.copytree(ROOT / "demo", folder, dirs_exist_ok=True)

    def run(self, command):
        glibc = next(ROOT.glob(f"build-wheel/{self.arch}/compiler/*/sysroot"))
        if self.arch == "aarch64":
            return self.shell(f"qemu-aarch64 -L {glibc} {command}", self.folder)
        mounts = f"--ro-bind {glibc}/lib64 /lib64 --dev /dev --proc /proc --bind {self.folder} {self.folder}"
        return self.shell(f"bwrap {mounts} --chdir {self.folder} {command}", self.folder)

    def run_python(self, text, *arguments, through=""):
        (self.folder / "program.py").write_text(text)
        return self.run(f"{self.python} {through} program.py {' '.join(arguments)}").strip()


@pytest.fixture(scope="module", params=PYTHONS)
def machine(request, shell, tmp_path_factory):
    return Machine(request.param.split()[0], PYTHONS[request.param], tmp_path_factory.mktemp("machine"), shell)


def test_the_machine_is_old_and_has_none_of_the_commands_libraries(machine):
    probe = """
import ctypes, os
print(os.confstr("CS_GNU_LIBC_VERSION"))
for name in "libjansson.so.4", "libzip.so.4", "libjpeg.so.62", "libsndfile.so.1", "libstb.so.0":
    try:
        print(ctypes.CDLL(name))
    except OSError:
        pass
"""
    assert machine.run_python(probe) == "glibc 2.28"


def test_the_demo(machine):
    assert "seven" in machine.run(f"{machine.command} run digits.tflite -i seven.png --labels labels.txt --top 1")
    assert machine.run_python(CLASSIFY, "digits.tflite", "seven.png") == "7"


@pytest.mark.skipif(not shared_models(), reason="NNPORT_TEST_DATA holds no models")
def test_a_photograph(machine):
    model, labels, photograph = "mobilenet_v2_1.0_224_quant.tflite", "imagenet_labels.txt", "parrot.jpg"
    for name in model, labels, photograph:
        shutil.copy(shared_models()[0].with_name(name), machine.folder)
    assert "macaw" in machine.run(f"{machine.command} run {model} -i {photograph} --labels {labels} --top 1")
    best = int(machine.run_python(CLASSIFY, model, photograph))
    assert "macaw" in (machine.folder / labels).read_text().splitlines()[best]


def test_the_stand_ins(machine):
    assert machine.run_python(FOR_LITERT, through="-m nnport.standin") == "[ 1 10]"


def test_a_plugin_in_its_host(machine):
    if machine.arch == "aarch64":
        pytest.skip("QEMU cannot start the helper process")
    assert "example" in machine.run(f"--setenv NNPORT_ISOLATE 1 {machine.command} devices --device example")


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_auditwheel_agrees_with_the_tag(arch, shell):
    verdict = " ".join(shell(f"{AUDITWHEEL} show {wheel_for(arch)}", ROOT).split())
    assert int(re.search(rf'platform tag: "manylinux_2_(\d+)_{arch}"', verdict)[1]) <= 28


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_only_the_lgpl_libraries_are_shared_and_each_has_its_notice(arch):
    with zipfile.ZipFile(wheel_for(arch)) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    shared = {match[1] for name in files if (match := re.match(r"nnport\.libs/(\w+)-", name))}
    assert shared == {"libexif", "libmpg123", "libsndfile", "libsoxr"}
    notices = {name.rpartition("/")[2]: text for name, text in files.items() if "/licenses/bundled/" in name}
    sources = re.findall(r"^(\S+) \d\S+$", notices["SOURCES.txt"].decode(), re.MULTILINE)
    assert {"tiff", "mpg123", "xxhash"} <= set(sources) and all(notices[f"{name}.txt"] for name in sources)
    assert b"LESSER GENERAL PUBLIC" in notices["LGPL-2.1.txt"]
    assert b"Error (%d) decoding" not in files["nnport/bin/nnport"]  # of libtiff's codec for libjbig, which is GPL


def test_the_command_reads_every_kind_of_picture_and_sound(shell, tmp_path):
    shell(f"{sys.executable} -m zipfile -e {wheel_for('x86_64')} .; chmod +x nnport/bin/nnport", tmp_path)
    tests = " ".join(f"tests/cli/test_{kind}.py" for kind in ("arrays", "labels", "pictures", "results", "sounds"))
    assert " passed" in shell(f"NNPORT_BUILD={tmp_path}/nnport build-venvs/test/bin/pytest -q {tests}", ROOT)
