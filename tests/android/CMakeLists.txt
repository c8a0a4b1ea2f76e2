nnport_test(android_shared_memory SOURCES test_shared_memory.c LIBRARIES api_support neuralnetworks android)
nnport_test(android_buffers SOURCES test_buffers.c LIBRARIES mock_rig neuralnetworks nativewindow)
nnport_test(android_dma_heap SOURCES test_dma_heap.c LIBRARIES api_support neuralnetworks android)
if(NOT CMAKE_CROSSCOMPILING) # an emulator cannot start the helper
    add_test(NAME android_buffers_isolated COMMAND test_android_buffers)
    set_tests_properties(android_buffers_isolated PROPERTIES ENVIRONMENT NNPORT_ISOLATE=1 TIMEOUT 300)
endif()
