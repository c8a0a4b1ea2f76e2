/* A reader of FlatBuffers. Every access is checked against the end of the bytes, and a bad one
 * ends the scope. */
#ifndef NNPORT_TFLITE_FLATBUFFER_H
#define NNPORT_TFLITE_FLATBUFFER_H

#include "base/arith.h"
#include "base/half.h"
#include "base/scope.h"

typedef struct {
    scope *scope;
    const uint8_t *data;
    size_t size;
} flat_bytes;

/* An absent table has `at` 0, and every field of it is absent. An absent vector is empty. */
typedef struct {
    const flat_bytes *bytes;
    uint64_t at;
} flat_table;

typedef struct {
    const flat_bytes *bytes;
    uint64_t at;
    uint32_t count, item_size;
} flat_vector;

/* `length` bytes at an offset; not necessarily aligned. */
const uint8_t *nnport_flat_span(const flat_bytes *bytes, uint64_t at, uint64_t length);
/* No field is present from this slot on. */
uint32_t nnport_flat_slot_count(flat_table table);
/* Where a field is; 0 if it is absent. */
uint64_t nnport_flat_field(flat_table table, uint32_t slot);
flat_vector nnport_flat_vector(flat_table table, uint32_t slot, uint32_t item_size);
/* Where an item is. `what` names the items, for the failure. */
uint64_t nnport_flat_item(flat_vector vector, int64_t index, const char *what);
/* "" if it is absent. */
const char *nnport_flat_string(flat_table table, uint32_t slot);
/* A number or boolean of a FlexBuffer map, in which custom operators hold their options. */
double nnport_flex_number(const flat_bytes *map, const char *key, double fallback);
/* "" if it is absent. */
const char *nnport_flex_string(const flat_bytes *map, const char *key);
uint64_t nnport_flex_count(const flat_bytes *map);

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t flat_read(const flat_bytes *bytes, uint64_t at, uint32_t size) {
    uint64_t number = 0;
    memcpy(&number, nnport_flat_span(bytes, at, size), MIN(size, sizeof number));
    return number;
}

static inline flat_table flat_follow(const flat_bytes *bytes, uint64_t at) {
    return (flat_table){bytes, at + flat_read(bytes, at, 4)};
}

static inline uint64_t flat_unsigned(flat_table table, uint32_t slot, uint32_t size,
                                     uint64_t fallback) {
    const uint64_t at = nnport_flat_field(table, slot);
    return at ? flat_read(table.bytes, at, size) : fallback;
}

static inline uint8_t flat_byte(flat_table table, uint32_t slot) {
    return (uint8_t)flat_unsigned(table, slot, 1, 0);
}
static inline int32_t flat_int(flat_table table, uint32_t slot) {
    return (int32_t)flat_unsigned(table, slot, 4, 0);
}
static inline float flat_float(flat_table table, uint32_t slot) {
    return float_from_bits((uint32_t)flat_int(table, slot));
}

static inline flat_table flat_child(flat_table table, uint32_t slot) {
    const uint64_t at = nnport_flat_field(table, slot);
    return at ? flat_follow(table.bytes, at) : (flat_table){table.bytes, 0};
}

/* A vector of tables, of int32 or of floats. */
static inline flat_vector flat_list(flat_table table, uint32_t slot) {
    return nnport_flat_vector(table, slot, 4);
}

static inline flat_table flat_table_at(flat_vector tables, int64_t index, const char *what) {
    return flat_follow(tables.bytes, nnport_flat_item(tables, index, what));
}

static inline uint64_t flat_unsigned_at(flat_vector vector, int64_t index) {
    return flat_read(vector.bytes, nnport_flat_item(vector, index, "item"), vector.item_size);
}

static inline int32_t flat_int_at(flat_vector vector, int64_t index) {
    return (int32_t)flat_read(vector.bytes, nnport_flat_item(vector, index, "item"), 4);
}

static inline float flat_float_at(flat_vector vector, int64_t index) {
    return float_from_bits((uint32_t)flat_int_at(vector, index));
}

#endif
