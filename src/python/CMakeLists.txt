# The Python package's extension. It is on the stable ABI, so one build suits every Python from 3.10 on.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_INCLUDE_DIRS)
    if(SKBUILD)
        message(FATAL_ERROR "The Python package needs Python's headers (python3-dev).")
    endif()
    message(STATUS "No headers of Python 3.10 or later (python3-dev): the Python package is left out.")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(nnport-python MODULE ${sources})
target_include_directories(nnport-python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(nnport-python PRIVATE neuralnetworks Threads::Threads)
set_target_properties(nnport-python PROPERTIES PREFIX "" OUTPUT_NAME _engine SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nnport/python INSTALL_RPATH "$ORIGIN/../..")
if(SKBUILD)
    install(TARGETS nnport-python DESTINATION lib/nnport/python)
endif()
