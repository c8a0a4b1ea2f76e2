"""The headers and the library's exports, against each other and against Android's ABI where that data is at hand."""

import json
import os
import re
import subprocess

import pytest
from promise import INCLUDE, LIBRARIES, ROOT, exports, names_in

LIBRARY = "libneuralnetworks.so"
ABI = ROOT / os.environ.get("NNPORT_TEST_DATA", "../shared") / "nnapi" / "abi.json"
ANDROID_HEADERS = sorted((INCLUDE / "android").glob("NeuralNetworks*.h"))
C, CXX = ("cc", "-xc"), ("c++", "-xc++")


@pytest.fixture(scope="module")
def abi():
    if not ABI.exists():
        pytest.skip(f"no {ABI}")
    return json.loads(ABI.read_text())


def compile_only(compiler, standard, source, include=INCLUDE):
    flags = f"-std={standard}", f"-I{include}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"
    result = subprocess.run([*compiler, *flags, "-"], input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


def functions_in(*headers):
    return names_in(headers, r"^(?!static|typedef)\w[\w ]* \**(\w+)\(")


def constants_of(abi):
    enumerators = {entry["name"]: entry["value"] for entries in abi["enums"].values() for entry in entries}
    return enumerators | abi["constants"] | abi["oem_constants"]


@pytest.mark.parametrize("compiler, standard", [(C, "c99"), (CXX, "c++11")])
@pytest.mark.parametrize("header", sorted(INCLUDE.rglob("*.h")), ids=lambda header: header.name)
def test_each_header_stands_alone(header, compiler, standard):
    compile_only(compiler, standard, f"#include <{header.relative_to(INCLUDE)}>\n" * 2)


def test_android_headers_work_without_their_folder_name():
    compile_only(C, "c99", '#include "NeuralNetworksExtensions.h"\n', INCLUDE / "android")


def test_the_library_exports_what_the_headers_declare_and_nothing_else():
    android, ours = (
        functions_in(*ANDROID_HEADERS),
        functions_in(INCLUDE / "nnport" / "nnport.h", INCLUDE / "nnport" / "module.h"),
    )
    assert len(android) == 75
    assert all(name.startswith("nnport_") for name in ours)
    assert exports(LIBRARY).keys() == android | ours
    assert exports("libnnport-tflite.so").keys() == functions_in(INCLUDE / "nnport" / "tflite.h")


def test_androids_other_libraries_export_what_their_headers_declare():
    buffers, regions = (functions_in(INCLUDE / "android" / name) for name in ("hardware_buffer.h", "sharedmem.h"))
    assert exports("libnativewindow.so").keys() == buffers
    assert exports("libandroid.so").keys() == buffers | regions


def test_nnapis_header_brings_the_api_levels_and_hardware_buffers():
    facts = "__ANDROID_API_O_MR1__ == ANEURALNETWORKS_FEATURE_LEVEL_1", "__ANDROID_API__ >= __ANDROID_API_S__"
    facts += "sizeof(AHardwareBuffer_Desc) == 40", "AHARDWAREBUFFER_FORMAT_BLOB == 0x21"
    assertions = "".join(f'_Static_assert({fact}, "");' for fact in facts)
    compile_only(C, "c11", f"#include <android/NeuralNetworks.h>\n{assertions}\n")


def test_the_library_has_androids_name_and_needs_only_libc():
    dynamic = subprocess.check_output(["readelf", "--dynamic", LIBRARIES / LIBRARY], text=True)
    assert re.findall(r"\(SONAME\).*\[(.*)\]", dynamic) == ["libneuralnetworks.so"]
    needed = set(re.findall(r"\(NEEDED\).*\[(\w+).*\]", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "ld", "libasan", "libubsan", "libtsan"}


def test_functions_and_their_symbol_versions_are_androids(abi):
    versions = {name: version for name, version in exports(LIBRARY).items() if not name.startswith("nnport_")}
    assert versions == {function["name"]: function["symbol_version"] for function in abi["functions"]}


def test_the_headers_add_no_constant(abi):
    assert names_in(ANDROID_HEADERS, r"\b(ANEURALNETWORKS_\w+) =") == constants_of(abi).keys()


def facts_of(abi):
    """Yields constant expressions that are true of Android's headers, in C and in C++."""
    yield from (f"{name} == {value}" for name, value in constants_of(abi).items())
    yield from (f"sizeof({name}) == 4" for name in abi["enums"])
    yield from (f"HAS_TYPE(({name} *)0, {meaning} *)" for name, meaning in abi["typedefs"].items())
    for name in [*abi["opaque_types"], *abi["foreign_opaque_types"], *abi["structs"]]:
        yield f"HAS_TYPE(({name} *)0, struct {name} *)"
    for name, layout in abi["structs"].items():
        yield f"sizeof({name}) == {layout['size']} && alignof({name}) == {layout['align']}"
        for field in layout["fields"]:
            yield f"offsetof({name}, {field['name']}) == {field['offset']}"
            yield f"HAS_TYPE(&(({name} *)0)->{field['name']}, {field['type']} *)"
    for function in abi["functions"]:
        parameters = ", ".join(parameter["type"] for parameter in function["params"]) or "void"
        yield f"HAS_TYPE(&{function['name']}, {function['returns']} (*)({parameters}))"


@pytest.mark.parametrize(
    "compiler, standard, prelude",
    [
        (C, "c11", "#include <assert.h>\n#include <stdalign.h>\n#define HAS_TYPE(x, T) _Generic(x, T: 1, default: 0)"),
        (CXX, "c++11", "#include <type_traits>\n#define HAS_TYPE(x, T) std::is_same<decltype(x), T>::value"),
    ],
    ids=["c", "c++"],
)
def test_values_layouts_and_signatures_are_androids(abi, compiler, standard, prelude):
    includes = [f"#include <android/{header.name}>" for header in ANDROID_HEADERS]
    assertions = [f'static_assert({fact}, "{fact}");' for fact in facts_of(abi)]
    compile_only(compiler, standard, "\n".join([prelude, *includes, *assertions, ""]))
