# The layer is for tests that look inside; clients link the library, which is made of the same objects.
nnport_layer(nnport_api nnport_session nnport_cpu nnport_reference nnport_remote)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(neuralnetworks SHARED $<TARGET_OBJECTS:nnport_api>)
target_link_libraries(neuralnetworks PRIVATE nnport_session nnport_cpu nnport_reference nnport_remote)
# Never unloaded, since its threads outlive a dlclose.
target_link_options(neuralnetworks PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--as-needed)
set_target_properties(neuralnetworks PROPERTIES LINK_DEPENDS ${exports})
add_dependencies(neuralnetworks nnport-host)
