file(GLOB sources CONFIGURE_DEPENDS *.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(tensorflowlite_c SHARED ${sources})
target_include_directories(tensorflowlite_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/nnport/standin>)
target_link_libraries(tensorflowlite_c PRIVATE neuralnetworks Threads::Threads)
# Its calls of its own functions must not reach the real library, which may be in the same process.
target_link_options(tensorflowlite_c PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic)
set_target_properties(tensorflowlite_c PROPERTIES LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nnport/standin)
