#include "graph/vendor.h"

static _Atomic(vendor_extension *) declared;

static vendor_extension *with_prefix(uint32_t prefix) {
    vendor_extension *e = declared;
    while (e && e->prefix != prefix) e = e->next;
    return e;
}

static const nnport_extension_type *find_type(const nnport_extension *e, uint16_t code) {
    for (uint32_t i = 0; i < e->type_count; i++)
        if (e->types[i].code == code) return &e->types[i];
    return NULL;
}

static bool same_types(const nnport_extension *a, const nnport_extension *b) {
    for (uint32_t i = 0; i < a->type_count; i++) {
        const nnport_extension_type *x = &a->types[i], *y = find_type(b, x->code);
        if (!y || x->tensor != y->tensor || x->element_size != y->element_size) return false;
    }
    return a->type_count == b->type_count;
}

bool nnport_vendor_declare(vendor_extension *e) {
    vendor_extension *first = with_prefix(e->prefix);
    if (first && !same_types(first->description, e->description)) first->disputed = true;
    if (first) return !first->disputed;
    e->next = declared;
    declared = e;
    return true;
}

bool nnport_vendor_is_usable(int32_t code) {
    const vendor_extension *e = with_prefix((uint32_t)code >> EXTENSION_SHIFT);
    return e && !e->disputed;
}

const nnport_extension_type *nnport_vendor_type(int32_t type) {
    const vendor_extension *e = with_prefix((uint32_t)type >> EXTENSION_SHIFT);
    return e ? find_type(e->description, (uint16_t)type) : NULL;
}
