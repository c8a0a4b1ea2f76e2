nnport_test(session_threads SOURCES threads.c LIBRARIES neuralnetworks Threads::Threads LABELS threads)
target_compile_definitions(test_session_threads PRIVATE MODEL="${PROJECT_SOURCE_DIR}/demo/digits.tflite")
