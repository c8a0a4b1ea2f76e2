nnport_test(ops_rows SOURCES rows.c notation.c LIBRARIES nnport_builder)
nnport_test(ops_sweep SOURCES sweep.c LIBRARIES nnport_ops)
nnport_test(ops_bits SOURCES bits.c LIBRARIES nnport_ops m)

set(page ${PROJECT_SOURCE_DIR}/docs/operations.md)
add_executable(operations_page operations_page.c)
set_target_properties(operations_page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(operations_page PRIVATE nnport_cpu nnport_reference)
add_custom_target(update-operations-page COMMAND operations_page > operations.md
                  COMMAND ${CMAKE_COMMAND} -E copy operations.md ${page})
add_test(NAME operations_page_is_current
         COMMAND sh -c "\"$@\" | diff \"$0\" - || { echo 'Build the target update-operations-page.'; exit 1; }"
                 ${page} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:operations_page>)
