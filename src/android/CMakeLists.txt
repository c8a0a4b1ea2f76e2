# The conformance kit links the layer. As on Android, both libraries have the hardware buffers.
nnport_layer(nnport_android)
add_library(android SHARED $<TARGET_OBJECTS:nnport_android>)
add_library(nativewindow SHARED $<FILTER:$<TARGET_OBJECTS:nnport_android>,EXCLUDE,shared_memory>)
add_dependencies(nativewindow nnport_android)
set_target_properties(nativewindow PROPERTIES LINKER_LANGUAGE C)
