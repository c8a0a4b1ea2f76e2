nnport_test(threads SOURCES threads.c LIBRARIES nnport_base LABELS threads)
nnport_test(pages SOURCES pages.c LIBRARIES nnport_base)
nnport_test(cores SOURCES cores.c LIBRARIES nnport_base)
nnport_test(unequal_cores SOURCES unequal_cores.c LIBRARIES nnport_base LABELS threads)
