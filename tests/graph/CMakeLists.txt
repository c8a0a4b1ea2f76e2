if(NOT NNPORT_SANITIZE) # a sanitizer cannot live under the test's cap on memory
    nnport_test(graph_limits SOURCES limits.c LIBRARIES neuralnetworks)
endif()
