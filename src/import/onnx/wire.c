#include "import/onnx/wire.h"

#include "base/arith.h"

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };
enum { MORE = 0x80, FIELDS_IN_A_STEP = 16 };

static wire take(scope *s, wire *from, uint64_t length) {
    if (length > from->length)
        REFUSE(s, "damaged or cut short: expected a field of %llu bytes, found %zu",
               (unsigned long long)length, from->length);
    const wire taken = {from->at, (size_t)length};
    from->at += length;
    from->length -= (size_t)length;
    return taken;
}

int64_t nnport_wire_varint(scope *s, wire *run) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = *take(s, run, 1).at;
        number |= (uint64_t)(byte & ~MORE) << shift;
        if (!(byte & MORE)) return (int64_t)number;
    }
    REFUSE(s, "damaged: a number has more than 64 bits");
}

bool nnport_wire_next(scope *s, wire_field *field) {
    wire *rest = &field->rest;
    if (!rest->length) return false;
    if (field->count++ % FIELDS_IN_A_STEP == 0) nnport_scope_spend(s, 1);
    const uint64_t tag = (uint64_t)nnport_wire_varint(s, rest);
    const uint8_t *start = rest->at;
    field->number = (uint32_t)MIN(tag >> 3, UINT32_MAX);
    field->integer = 0;
    if (!field->number) REFUSE(s, "damaged: a field has the number 0");
    switch (tag & 7) {
    case VARINT:
        field->integer = nnport_wire_varint(s, rest);
        field->bytes = (wire){start, (size_t)(rest->at - start)};
        break;
    case FIXED_64: field->bytes = take(s, rest, 8); break;
    case FIXED_32: field->bytes = take(s, rest, 4); break;
    case DELIMITED: field->bytes = take(s, rest, (uint64_t)nnport_wire_varint(s, rest)); break;
    default:
        REFUSE(s, "damaged: field %u is of the unknown kind %d", field->number, (int)(tag & 7));
    }
    return true;
}

wire_field nnport_wire_find(scope *s, wire message, uint32_t number) {
    wire_field last = {0};
    EACH_FIELD (s, field, message)
        if (field.number == number) last = field;
    return last;
}

uint32_t nnport_wire_count(scope *s, wire message, uint32_t number) {
    uint32_t count = 0;
    EACH_FIELD (s, field, message) count += field.number == number;
    return count;
}

size_t nnport_wire_varint_count(scope *s, wire message, uint32_t number) {
    size_t count = 0;
    EACH_FIELD (s, field, message) {
        if (field.number != number) continue;
        nnport_scope_spend(s, field.bytes.length / 256);
        for (size_t i = 0; i < field.bytes.length; i++) count += !(field.bytes.at[i] & MORE);
    }
    return count;
}

void nnport_wire_varints(scope *s, wire message, uint32_t number, size_t size, void *elements) {
    char *next = elements;
    EACH_FIELD (s, field, message)
        for (; field.number == number && field.bytes.length; next += size) {
            const int64_t element = nnport_wire_varint(s, &field.bytes);
            memcpy(next, &element, size);
        }
}

size_t nnport_wire_length(scope *s, wire message, uint32_t number) {
    size_t length = 0;
    EACH_FIELD (s, field, message)
        if (field.number == number) length += field.bytes.length;
    return length;
}

void nnport_wire_gather(scope *s, wire message, uint32_t number, void *bytes) {
    char *next = bytes;
    EACH_FIELD (s, field, message) {
        if (field.number != number) continue;
        memcpy(next, field.bytes.at, field.bytes.length);
        next += field.bytes.length;
    }
}
