nnport_test(example_restore SOURCES test_restore.c ${PROJECT_SOURCE_DIR}/plugins/example/example.c LIBRARIES nnport_base)

find_package(OpenCL 1.2 QUIET)
if(OpenCL_FOUND)
    add_library(small_groups MODULE opencl/small_groups.c)
    set_target_properties(small_groups PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(small_groups PRIVATE -Wl,--no-as-needed OpenCL::OpenCL ${CMAKE_DL_LIBS})
endif()
