/* Members of ZIP archives: a model's labels, and the arrays of a .npz file. */
#ifndef NNPORT_CLI_ARCHIVE_H
#define NNPORT_CLI_ARCHIVE_H

#include "files.h"

#include <zip.h>

/* The bytes must outlive the archive. NULL on failure. */
zip_t *archive_open(bytes file);
/* The caller frees `data`, after a failure too. */
bool archive_unpack(zip_t *archive, const char *name, size_t limit, bytes *member);

#endif
