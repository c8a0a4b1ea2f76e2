nnport_test(reference_driver SOURCES driver.c LIBRARIES nnport_reference Threads::Threads LABELS threads)
