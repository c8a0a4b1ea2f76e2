/* The options of custom operators: mostly a FlexBuffer map. */
#ifndef NNPORT_TFLITE_LOWER_CUSTOM_H
#define NNPORT_TFLITE_LOWER_CUSTOM_H

#include "import/tflite/import.h"

static inline flat_bytes custom_options(const site *op) {
    const flat_bytes *file = op->table.bytes;
    const flat_vector inside = nnport_flat_vector(op->table, OPERATOR_CUSTOM_OPTIONS, 1);
    const uint64_t offset = flat_unsigned(op->table, OPERATOR_LARGE_OPTIONS_OFFSET, 8, 0);
    const uint64_t size =
        offset > 1 ? flat_unsigned(op->table, OPERATOR_LARGE_OPTIONS_SIZE, 8, 0) : inside.count;
    return (flat_bytes){file->scope, nnport_flat_span(file, offset > 1 ? offset : inside.at, size),
                        (size_t)size};
}

static inline int32_t flex_int(const flat_bytes *map, const char *key, int32_t fallback) {
    return to_int(nnport_flex_number(map, key, fallback));
}

#endif
