cmake_minimum_required(VERSION 3.22)
project(nnport VERSION 0.1.0 DESCRIPTION "The Android Neural Networks API for Linux" LANGUAGES C)

option(NNPORT_COMMAND "Build the nnport command" ON)
option(NNPORT_TESTS "Build the tests and examples" OFF)
option(NNPORT_WERROR "Treat warnings as errors" OFF)
option(NNPORT_BEYOND_AVX2 "On x86-64, build the kernels for VNNI and AVX-512" ON)
set(NNPORT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(Threads REQUIRED)
find_package(PkgConfig)

include_directories(include)
add_compile_definitions(_GNU_SOURCE NNPORT_VERSION="${PROJECT_VERSION}")
# Every fused multiply-add is explicit, so that results do not depend on the compiler.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wvla -Wno-missing-field-initializers
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes> $<$<BOOL:${NNPORT_WERROR}>:-Werror>)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    # GCC would clear a kernel's job with `rep stos`, whose slow start shows in a small layer.
    add_compile_options(-mstringop-strategy=libcall)
endif()
if(NNPORT_SANITIZE)
    add_compile_options(-fsanitize=${NNPORT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${NNPORT_SANITIZE})
endif()

add_subdirectory(src)
add_subdirectory(plugins)
include(cmake/install.cmake)

if(NNPORT_TESTS)
    enable_language(CXX)
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_CXX_EXTENSIONS OFF)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
    add_subdirectory(examples)
endif()
