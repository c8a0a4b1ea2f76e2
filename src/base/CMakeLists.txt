nnport_layer(nnport_base Threads::Threads ${CMAKE_DL_LIBS} m)
if(NNPORT_SANITIZE MATCHES fuzzer)
    set_source_files_properties(scope.c PROPERTIES COMPILE_DEFINITIONS SEPARATE_BLOCKS)
endif()
