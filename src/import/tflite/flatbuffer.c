#include "import/tflite/flatbuffer.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "weights are used in place, and files are little-endian");

const uint8_t *nnport_flat_span(const flat_bytes *bytes, uint64_t at, uint64_t length) {
    const uint64_t end = saturating_add(at, length);
    if (end > bytes->size)
        REFUSE(bytes->scope, "truncated or damaged: expected at least %" PRIu64 " bytes, found %zu",
               end, bytes->size);
    return bytes->data + at;
}

static uint64_t layout_of(flat_table table) {
    return table.at - (uint64_t)(int64_t)(int32_t)flat_read(table.bytes, table.at, 4);
}

uint32_t nnport_flat_slot_count(flat_table table) {
    const uint64_t size = table.at ? flat_read(table.bytes, layout_of(table), 2) : 0;
    return size > 4 ? (uint32_t)(size - 4) / 2 : 0;
}

uint64_t nnport_flat_field(flat_table table, uint32_t slot) {
    if (!table.at) return 0;
    const uint64_t layout = layout_of(table);
    const uint64_t entry = 4 + 2 * (uint64_t)slot;
    if (entry + 2 > flat_read(table.bytes, layout, 2)) return 0;
    const uint64_t offset = flat_read(table.bytes, layout + entry, 2);
    return offset ? table.at + offset : 0;
}

flat_vector nnport_flat_vector(flat_table table, uint32_t slot, uint32_t item_size) {
    const uint64_t at = flat_child(table, slot).at;
    if (!at) return (flat_vector){table.bytes, 0, 0, item_size};
    const uint64_t count = flat_read(table.bytes, at, 4);
    nnport_flat_span(table.bytes, at + 4, count * item_size);
    return (flat_vector){table.bytes, at + 4, (uint32_t)count, item_size};
}

uint64_t nnport_flat_item(flat_vector vector, int64_t index, const char *what) {
    if (index < 0 || index >= vector.count)
        REFUSE(vector.bytes->scope, "damaged: it refers to %s %" PRId64 ", but has %u", what, index,
               vector.count);
    return vector.at + (uint64_t)index * vector.item_size;
}

const char *nnport_flat_string(flat_table table, uint32_t slot) {
    const flat_vector text = nnport_flat_vector(table, slot, 1);
    if (!text.count) return "";
    if (flat_read(table.bytes, text.at + text.count, 1))
        REFUSE(table.bytes->scope, "damaged: the name at byte %" PRIu64 " has no end", text.at);
    nnport_scope_spend(table.bytes->scope, text.count / 256);
    return (const char *)table.bytes->data + text.at;
}

/* ---- FlexBuffers: offsets point backwards, and a map's header lies before its values and
 * their types. ---- */

enum { FLEX_INT = 1, FLEX_UINT, FLEX_FLOAT, FLEX_STRING = 5, FLEX_MAP = 9, FLEX_BOOL = 26 };

static uint32_t flex_width(const flat_bytes *map, uint64_t width) {
    if (width != 1 && width != 2 && width != 4 && width != 8) REFUSE(map->scope, "damaged options");
    return (uint32_t)width;
}

static uint64_t flex_follow(const flat_bytes *map, uint64_t at, uint32_t width) {
    return at - flat_read(map, at, width);
}

static double flex_decode(const flat_bytes *map, const char *key, uint64_t bits, uint32_t width,
                          uint64_t type) {
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    switch (type) {
    case FLEX_INT: return (double)((int64_t)(bits << (64 - 8 * width)) >> (64 - 8 * width));
    case FLEX_UINT:
    case FLEX_BOOL: return (double)bits;
    case FLEX_FLOAT: return width == 8 ? wide : float_from_bits((uint32_t)bits);
    default:
        REFUSE(map->scope, "option %s: expected a number, found FlexBuffer type %" PRIu64, key,
               type);
    }
}

typedef struct {
    uint64_t count, values, keys;
    uint32_t width, key_width;
} flex_layout;

static flex_layout flex_open(const flat_bytes *map) {
    if (map->size < 3 || map->data[map->size - 2] >> 2 != FLEX_MAP)
        REFUSE(map->scope, "its options are not a map");
    const uint32_t root_width = flex_width(map, map->data[map->size - 1]),
                   width = 1U << (map->data[map->size - 2] & 3);
    const uint64_t values = flex_follow(map, map->size - 2 - root_width, root_width);
    return (flex_layout){
        .count = flat_read(map, values - width, width),
        .values = values,
        .keys = flex_follow(map, values - 3ULL * width, width),
        .width = width,
        .key_width = flex_width(map, flat_read(map, values - 2ULL * width, width)),
    };
}

typedef struct {
    uint64_t at, type;
    uint32_t width; /* 0 if the map lacks the key */
} flex_entry;

static flex_entry flex_find(const flat_bytes *map, const char *key) {
    const flex_layout m = flex_open(map);
    const uint64_t length = strlen(key) + 1;
    nnport_scope_spend(map->scope, m.count);
    for (uint64_t i = 0; i < m.count; i++) {
        const uint64_t name = flex_follow(map, m.keys + i * m.key_width, m.key_width);
        if (saturating_add(name, length) > map->size || memcmp(map->data + name, key, length) != 0)
            continue;
        return (flex_entry){m.values + i * m.width,
                            flat_read(map, m.values + m.count * m.width + i, 1) >> 2, m.width};
    }
    return (flex_entry){0};
}

uint64_t nnport_flex_count(const flat_bytes *map) { return flex_open(map).count; }

double nnport_flex_number(const flat_bytes *map, const char *key, double fallback) {
    const flex_entry entry = flex_find(map, key);
    if (!entry.width) return fallback;
    return flex_decode(map, key, flat_read(map, entry.at, entry.width), entry.width, entry.type);
}

const char *nnport_flex_string(const flat_bytes *map, const char *key) {
    const flex_entry entry = flex_find(map, key);
    if (!entry.width) return "";
    if (entry.type != FLEX_STRING)
        REFUSE(map->scope, "option %s: expected a string, found FlexBuffer type %" PRIu64, key,
               entry.type);
    const uint64_t at = flex_follow(map, entry.at, entry.width);
    const uint8_t *text = nnport_flat_span(map, at, 1);
    if (!memchr(text, 0, map->size - at)) REFUSE(map->scope, "damaged: option %s has no end", key);
    return (const char *)text;
}
