add_library(mock MODULE mock.c)
set_target_properties(mock PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(mock PRIVATE Threads::Threads)

add_library(stuck MODULE stuck.c)
set_target_properties(stuck PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(mock_rig STATIC rig.c)
target_link_libraries(mock_rig PUBLIC api_support)
target_compile_definitions(mock_rig PUBLIC MOCK_PATH="$<TARGET_FILE:mock>" LIBRARY_PATH="$<TARGET_FILE:neuralnetworks>")
add_dependencies(mock_rig mock)

# What holds for a plug-in must hold for it in a helper process too, so each of these runs both ways.
foreach(topic loading entries buffers cache vendor_extensions boundaries kernel_objects)
    nnport_test(plugin_${topic} SOURCES test_${topic}.c LIBRARIES mock_rig neuralnetworks)
    if(NOT CMAKE_CROSSCOMPILING) # an emulator cannot start the helper
        add_test(NAME plugin_${topic}_isolated COMMAND test_plugin_${topic})
        set_tests_properties(plugin_${topic}_isolated PROPERTIES ENVIRONMENT NNPORT_ISOLATE=1 TIMEOUT 300)
    endif()
endforeach()
set_tests_properties(plugin_entries PROPERTIES LABELS threads)
