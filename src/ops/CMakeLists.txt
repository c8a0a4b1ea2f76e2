nnport_layer(nnport_ops nnport_graph)

file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/families families/*.c)
list(TRANSFORM families REPLACE "(.*)\\.c" "FAMILY(\\1)")
list(JOIN families " " families)
set_source_files_properties(table.c PROPERTIES COMPILE_DEFINITIONS "FAMILIES=${families}")
