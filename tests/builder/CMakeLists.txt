nnport_test(builder SOURCES builder.c LIBRARIES nnport_builder)
