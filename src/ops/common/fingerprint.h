/* FarmHash's Fingerprint64, which is the same on every platform and which
 * LSH_PROJECTION is defined by. */
#ifndef NNPORT_OPS_COMMON_FINGERPRINT_H
#define NNPORT_OPS_COMMON_FINGERPRINT_H

#include <stddef.h>
#include <stdint.h>

/* The length must be at least 4. */
uint64_t nnport_fingerprint64(const uint8_t *bytes, size_t length);

#endif
