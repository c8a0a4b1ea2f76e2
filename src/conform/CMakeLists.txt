if(NOT NNPORT_COMMAND)
    return()
endif()

pkg_check_modules(VECTORS REQUIRED IMPORTED_TARGET jansson zlib)
nnport_layer(nnport_conform nnport_ops nnport_android neuralnetworks PkgConfig::VECTORS)
