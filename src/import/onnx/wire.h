/* Protocol Buffers, read in place. Nothing is read outside the bytes that are given, and damage
 * refuses the file. */
#ifndef NNPORT_ONNX_WIRE_H
#define NNPORT_ONNX_WIRE_H

#include "base/scope.h"

/* A message, a string or a run of numbers. */
typedef struct {
    const uint8_t *at;
    size_t length;
} wire;

typedef struct {
    wire rest; /* of the message */
    uint32_t count;
    uint32_t number;
    int64_t integer;
    /* The field's content, whatever its kind. So a repeated number reads the same whether it is
     * packed or not. */
    wire bytes;
} wire_field;

bool nnport_wire_next(scope *s, wire_field *field);
#define EACH_FIELD(s, field, message) \
    for (wire_field field = {message}; nnport_wire_next(s, &(field));)

/* The last field with this number; zeroed if there is none. */
wire_field nnport_wire_find(scope *s, wire message, uint32_t number);
uint32_t nnport_wire_count(scope *s, wire message, uint32_t number);
/* Takes one from the front. */
int64_t nnport_wire_varint(scope *s, wire *run);

/* Of all the fields with this number: how many elements they hold, and those elements, each cut to
 * `size` bytes. */
size_t nnport_wire_varint_count(scope *s, wire message, uint32_t number);
void nnport_wire_varints(scope *s, wire message, uint32_t number, size_t size, void *elements);
/* The same for elements of a fixed size, in bytes. */
size_t nnport_wire_length(scope *s, wire message, uint32_t number);
void nnport_wire_gather(scope *s, wire message, uint32_t number, void *bytes);

static inline wire wire_bytes(scope *s, wire message, uint32_t number) {
    return nnport_wire_find(s, message, number).bytes;
}
static inline int64_t wire_integer(scope *s, wire message, uint32_t number) {
    return nnport_wire_find(s, message, number).integer;
}
static inline bool wire_equal(wire a, wire b) {
    return a.length == b.length && (!a.length || !memcmp(a.at, b.at, a.length));
}
static inline bool wire_is(wire text, const char *other) {
    return wire_equal(text, (wire){(const uint8_t *)other, strlen(other)});
}

/* The arguments of "%.*s", for a message. */
#define WIRE_TEXT(text) (int)MIN((text).length, 80), (text).at ? (const char *)(text).at : ""

#endif
