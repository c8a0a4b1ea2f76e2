/* The extensions that drivers have declared, which give operand types beyond NNAPI's
 * their sizes. */
#ifndef NNPORT_GRAPH_VENDOR_H
#define NNPORT_GRAPH_VENDOR_H

#include <stdatomic.h>

#include "base/arith.h"
#include "base/shape.h"

/* An extension's code has its prefix above these bits. Prefix 1 is nnport.ops. */
enum { EXTENSION_SHIFT = 16 };

typedef struct vendor_extension {
    const nnport_extension *description;
    uint32_t prefix;
    atomic_bool disputed; /* set in the first of a prefix, once a later one differs from it */
    struct vendor_extension *next;
} vendor_extension;

static inline bool is_vendor_code(int32_t code) { return code >= NNPORT_VENDOR_CODE(0, 0); }

/* One thread at a time. `e` must last as long as the process. Returns whether its
 * prefix is usable. */
bool nnport_vendor_declare(vendor_extension *e);
/* Whether the code's extension has been declared, and by every driver alike. */
bool nnport_vendor_is_usable(int32_t code);
/* NULL if no driver has declared it. The first description stands, so a model's operands never
 * change size. */
const nnport_extension_type *nnport_vendor_type(int32_t type);

/* Like `type_size`, for every type that a model can hold. */
static inline size_t element_size(int32_t type) {
    if (!is_vendor_code(type)) return type == OEM_TENSOR ? 1 : type_size(type);
    const nnport_extension_type *declared = nnport_vendor_type(type);
    return declared ? declared->element_size : 0;
}

static inline size_t element_alignment(int32_t type) {
    const size_t size = element_size(type);
    return size ? MIN(size & -size, sizeof(int64_t)) : 1;
}

#endif
