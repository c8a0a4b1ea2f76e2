add_custom_target(fuzzers)

# nnport_fuzzer(NAME [SOURCES file...] [LIBRARIES target...]) makes NAME.c the libFuzzer program fuzz/NAME, as the
# target fuzz_NAME. Other presets than `fuzz` only compile it.
function(nnport_fuzzer name)
    cmake_parse_arguments(FUZZER "" "" "SOURCES;LIBRARIES" ${ARGN})
    if(NNPORT_SANITIZE MATCHES fuzzer)
        add_executable(fuzz_${name} ${name}.c ${FUZZER_SOURCES})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name}
                                                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    else()
        add_library(fuzz_${name} OBJECT ${name}.c)
    endif()
    target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(fuzz_${name} PRIVATE ${FUZZER_LIBRARIES})
    add_dependencies(fuzzers fuzz_${name})
endfunction()

# Kernels keep the sanitizers' checks. Tracing their loops would only slow the search.
foreach(isa portable avx2 avxvnni avx512bw avx512 amx neon dotprod i8mm)
    if(TARGET kernels_${isa} AND NNPORT_SANITIZE MATCHES fuzzer)
        target_compile_options(kernels_${isa} PRIVATE -fno-sanitize=fuzzer-no-link)
    endif()
endforeach()

nnport_fuzzer(npy LIBRARIES nnport_cli)
nnport_fuzzer(tflite LIBRARIES nnport_cli)

nnport_fuzzer(onnx LIBRARIES nnport_api)
target_link_options(fuzz_onnx PRIVATE LINKER:--wrap=nnport_map_pages,--wrap=nnport_borrow_arena)

nnport_fuzzer(wav LIBRARIES nnport_cli)

set(plugins ${PROJECT_SOURCE_DIR}/plugins)
nnport_fuzzer(cache SOURCES ${plugins}/example/example.c LIBRARIES neuralnetworks m)
if(TARGET plugin_opencl)
    target_sources(fuzz_cache PRIVATE ${plugins}/opencl/device.c ${plugins}/opencl/programs.c)
    target_compile_definitions(fuzz_cache PRIVATE WITH_OPENCL KERNELS_DIGEST="")
    target_include_directories(fuzz_cache PRIVATE $<TARGET_PROPERTY:plugin_opencl,INCLUDE_DIRECTORIES>)
    target_link_libraries(fuzz_cache PRIVATE ${OpenCL_LIBRARY})
endif()

nnport_fuzzer(messages LIBRARIES nnport_desk)
target_sources(fuzz_messages PRIVATE messages/plugin.c messages/process.c)
target_link_options(fuzz_messages PRIVATE
                    LINKER:--wrap=posix_spawn,--wrap=nnport_plugin_open,--wrap=nnport_wire_send,--wrap=nnport_wire_await)

nnport_fuzzer(vectors LIBRARIES nnport_conform m)

nnport_fuzzer(api LIBRARIES nnport_conform m)
target_sources(fuzz_api PRIVATE api/sketch.c api/build.c)
if(NNPORT_SANITIZE MATCHES fuzzer) # only the library's own edges are worth the search
    target_compile_options(fuzz_api PRIVATE -fno-sanitize=fuzzer-no-link)
    target_compile_options(nnport_ops PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()
