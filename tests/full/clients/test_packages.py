"""Each way to install gives a working nnport once the checkout is gone. test_wheels.py has the wheels."""

import shutil
import sys

import pytest

from bench.files import ROOT
from tests.full.clients.samples import samples

CLASSIFY = "nnport run demo/digits.tflite -i demo/seven.png --labels demo/labels.txt --top 1"
RUNNER_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(runner LANGUAGES C)
find_package(nnport REQUIRED)
add_executable(runner runner.c)
target_link_libraries(runner PRIVATE nnport::tflite)
"""
OTHERS_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(others LANGUAGES C)
find_package(nnport REQUIRED)
add_executable(ndk examples/ndk.c)
target_link_libraries(ndk PRIVATE nnport::neuralnetworks nnport::android)
add_executable(tensorflow_lite examples/tensorflow_lite.c)
target_link_libraries(tensorflow_lite PRIVATE nnport::tensorflowlite_c)
"""


@pytest.fixture(scope="module")
def installed(checkout, shell, tmp_path_factory):
    """A folder with a prefix for each way."""
    folder = tmp_path_factory.mktemp("installed")
    script = f"""
        make -C {checkout} deb
        cmake --install {checkout}/build --prefix moved; mv moved cmake
        cp {checkout}/build/packages/* .
        dpkg-deb -x nnport_*.deb root; ln -s root/usr deb
        {sys.executable} -m venv git; git/bin/pip install pillow git+file://{checkout}
    """
    shell(script, folder)
    hidden = checkout.rename(checkout.with_name("hidden"))
    yield folder
    hidden.rename(checkout)


@pytest.fixture
def here(tmp_path):
    for name in "demo", "examples":
        shutil.copytree(ROOT / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("way", ["cmake", "deb", "git"])
def test_the_command(way, installed, shell, here):
    assert "seven" in shell(f"{installed}/{way}/bin/{CLASSIFY}", here)


def test_python(installed, shell, here):
    (here / "first.py").write_text(samples(ROOT / "docs/python.md")[0].text + "print(nnport.native.prefix())")
    assert shell(f"{installed}/git/bin/python first.py", here).startswith(f"{installed}/git/")
    assert list(installed.glob("git/lib/*/site-packages/nnport/py.typed"))


@pytest.mark.parametrize("way", ["cmake", "git"])
@pytest.mark.parametrize("isolate", [0, 1])
def test_plugins_and_their_host_are_found(way, isolate, installed, shell, here):
    assert "example" in shell(f"NNPORT_ISOLATE={isolate} {installed}/{way}/bin/nnport devices --device example", here)


@pytest.mark.parametrize("way", ["cmake", "deb"])
def test_c_programs(way, installed, shell, here):
    (here / "runner.c").write_text(samples(ROOT / "docs/tflite.md")[0].text)
    (here / "CMakeLists.txt").write_text(RUNNER_PROJECT)
    by_pkg_config = f"""
        export PKG_CONFIG_PATH=$(echo {installed}/{way}/lib*/pkgconfig)
        export LD_LIBRARY_PATH=$(pkg-config --variable=libdir nnport)
        cc examples/first_model.c $(pkg-config --cflags --libs nnport) -o first_model; ./first_model
        cc runner.c $(pkg-config --cflags --libs nnport-tflite) -o runner; ./runner
    """
    by_cmake = f"""
        export CMAKE_PREFIX_PATH={installed}/{way}
        (cmake -S examples/installed -B one; cmake --build one; cmake -B two; cmake --build two) >&2
        one/first_model; two/runner
    """
    for script in by_pkg_config, by_cmake:
        first, second = shell(script, here).splitlines()
        assert first == "11 22 0 44" and "starts with" in second


@pytest.mark.parametrize("way", ["cmake", "deb"])
def test_programs_for_other_libraries_build_only_if_they_ask(way, installed, shell, here):
    (here / "CMakeLists.txt").write_text(OTHERS_PROJECT)
    by_pkg_config = f"""
        export PKG_CONFIG_PATH=$(echo {installed}/{way}/lib*/pkgconfig)
        export LD_LIBRARY_PATH=$(pkg-config --variable=libdir nnport)
        for name in ndk tensorflow_lite; do cc -E examples/$name.c $(pkg-config --cflags nnport) >&2 && exit 1; done
        cc examples/ndk.c $(pkg-config --cflags --libs nnport-android) -o ndk
        cc examples/tensorflow_lite.c $(pkg-config --cflags --libs nnport-tensorflowlite-c) -o tensorflow_lite
    """
    by_cmake = f"(cmake . -DCMAKE_PREFIX_PATH={installed}/{way}; rm ndk tensorflow_lite; cmake --build .) >&2"
    for script in by_pkg_config, by_cmake:
        printed = shell(f"{script}\n./ndk; ./tensorflow_lite demo/digits.tflite", here)
        assert printed == "10 40 90 160\n2 dimensions, 40 bytes\n"
    public = {path.name for path in (installed / way).glob("lib*/lib*.so")}
    assert public == {"libneuralnetworks.so", "libnnport-tflite.so"}


def test_the_deb_names_its_libraries_and_not_those_of_plugins(installed, shell):
    needs = shell("dpkg-deb -f nnport_*.deb Depends", installed)
    assert "libjansson" in needs and "libzip" in needs and "opencl" not in needs and "armnn" not in needs
    assert "nnport (= " in shell("dpkg-deb -f nnport-example_*.deb Depends", installed)
    assert (installed / "deb/share/man/man1/nnport.1").is_file()
