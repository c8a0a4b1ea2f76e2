# nnport_layer(NAME [LOWER_LAYER...]) makes the C files under the current folder one layer of the library. Tests link
# the layers that they look into.
function(nnport_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

foreach(folder base graph ops drivers/reference drivers/cpu drivers/remote host builder rewrite import runtime session api runner python standin android conform cli)
    add_subdirectory(${folder})
endforeach()

# Building the command alone leaves no stale extension beside its libraries.
if(TARGET nnport AND TARGET nnport-python)
    add_dependencies(nnport nnport-python)
endif()
