/* Files of conformance vectors: one case a line, as JSON, compressed with gzip or not. Nothing in
 * them is trusted. */
#ifndef NNPORT_CONFORM_VECTORS_H
#define NNPORT_CONFORM_VECTORS_H

#include "conform/case.h"

enum { MAX_VECTOR_BYTES = 1 << 28 }; /* of a file once unpacked, and of one case's outputs */

/* The caller frees `*text`, after a failure too. Line breaks have become zero bytes, and one
 * ends the text. */
int nnport_vectors_load(const char *path, char **text, size_t *length, nnport_status *st);
/* Free the case after a failure too. */
int nnport_vector_parse(const char *line, test_case *c, nnport_status *st);

#endif
