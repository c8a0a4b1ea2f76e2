# nnport_example(NAME SOURCE OUTPUT [ARGUMENT...]) builds an example, and tests that it prints exactly OUTPUT. A
# sanitizer's report would come after it, and so fail the test too.
function(nnport_example name source output)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
    target_link_libraries(${name} PRIVATE neuralnetworks)
    add_test(NAME example_${name} COMMAND ${name} ${ARGN})
    set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${output}\n$" TIMEOUT 60)
endfunction()

nnport_example(first_model first_model.c "11 22 0 44")
nnport_example(first_model_cpp first_model.cpp "11 22 0 44")
nnport_example(pipeline pipeline.cpp "frame 1: -1 -2 -3 -4\nframe 2: -2 -4 -6 -8")
nnport_example(ndk ndk.c "10 40 90 160")
target_link_libraries(ndk PRIVATE android)
nnport_example(tensorflow_lite tensorflow_lite.c "2 dimensions, 40 bytes" ${PROJECT_SOURCE_DIR}/demo/digits.tflite)
target_link_libraries(tensorflow_lite PRIVATE tensorflowlite_c)

# tests/python/test_chat.py runs this one, on a model that it makes.
add_executable(generate generate.c)
set_target_properties(generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(generate PRIVATE neuralnetworks)

pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
nnport_example(classify classify.c "class 7" ${PROJECT_SOURCE_DIR}/demo/digits.tflite ${PROJECT_SOURCE_DIR}/demo/seven.png)
target_link_libraries(classify PRIVATE nnport-tflite PkgConfig::STB)
