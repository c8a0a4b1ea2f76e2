add_executable(check_kernels main.c trial.c products.c elements.c sequences.c transformer.c)
set_target_properties(check_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(check_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(check_kernels PRIVATE nnport_cpu)
add_test(NAME kernels COMMAND check_kernels)

# The guard pages catch what a sanitizer would, so the emulated sets are built once only.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64" AND NOT NNPORT_SANITIZE)
    set(emulated -O1 -Wno-psabi "-DEMULATION_H=\"${CMAKE_CURRENT_SOURCE_DIR}/emulation.h\"" -DPLAIN_LOOPS)
    nnport_kernels(check_kernels emulated_avx2 avx2.h OPTIONS ${emulated})
    nnport_kernels(check_kernels emulated_avxvnni avx2.h DOT_ONLY OPTIONS ${emulated} -DWITH_VNNI)
    nnport_kernels(check_kernels emulated_avx512 avx512.h OPTIONS ${emulated})
    target_compile_definitions(check_kernels PRIVATE WITH_EMULATED_X86)
endif()
