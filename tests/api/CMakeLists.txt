# These tests see the library only as a client does, through the public headers.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(api_support STATIC ${support})
target_include_directories(api_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(api_support PUBLIC m Threads::Threads PkgConfig::CMOCKA)

foreach(topic additions arguments compilation device environment extension halves memory model operand operation scale shape
              thread_state)
    nnport_test(api_${topic} SOURCES test_${topic}.c LIBRARIES api_support neuralnetworks)
endforeach()
foreach(topic execution fence lifetime race role status stress time)
    nnport_test(api_${topic} SOURCES test_${topic}.c LIBRARIES api_support neuralnetworks LABELS threads)
endforeach()

nnport_test(api_soak SOURCES test_soak.c LIBRARIES api_support neuralnetworks LONG)

# Neither ThreadSanitizer nor QEMU can follow a child that starts threads after a threaded process forked.
if(NOT NNPORT_SANITIZE MATCHES thread AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    nnport_test(api_fork SOURCES test_fork.c LIBRARIES api_support neuralnetworks)
endif()

nnport_test(api_unload SOURCES test_unload.c LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(test_api_unload PRIVATE LIBRARY_PATH="$<TARGET_FILE:neuralnetworks>")
add_dependencies(test_api_unload neuralnetworks)

nnport_test(api_wrapper SOURCES test_wrapper.cpp LIBRARIES neuralnetworks)
