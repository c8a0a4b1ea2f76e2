/* The attributes of nodes. */
#include "import/onnx/reader.h"

static wire attribute_named(scope *s, wire message, uint32_t field, wire name) {
    EACH_FIELD (s, a, message)
        if (a.number == field && wire_equal(wire_bytes(s, a.bytes, ATTRIBUTE_NAME), name))
            return a.bytes;
    return (wire){0};
}

/* What a call gives for one of its function's attributes, or else the function's default. */
static found_attribute argument_of(reader *r, const context *where, wire name) {
    const function_call *call = where->call;
    if (!call)
        REFUSE(r->scope, "damaged: \"%.*s\" is referred to outside a function", WIRE_TEXT(name));
    const wire given = attribute_named(r->scope, call->node, NODE_ATTRIBUTE, name);
    const found_attribute found = nnport_onnx_find_attribute(r, call->caller, given);
    if (found.message.at) return found;
    return (found_attribute){
        name, attribute_named(r->scope, call->function, FUNCTION_DEFAULT, name), where};
}

found_attribute nnport_onnx_find_attribute(reader *r, const context *where, wire message) {
    const wire reference = wire_bytes(r->scope, message, ATTRIBUTE_REFERENCE);
    found_attribute found = {.message = message, .where = where};
    if (reference.length) found = argument_of(r, where, reference);
    found.name = wire_bytes(r->scope, message, ATTRIBUTE_NAME);
    return found;
}

static void read_ints(reader *r, wire message, uint32_t field, attribute *a) {
    const size_t count = nnport_wire_varint_count(r->scope, message, field);
    int64_t *ints = KEEP(r, int64_t, count);
    nnport_wire_varints(r->scope, message, field, sizeof *ints, ints);
    a->ints = ints;
    a->count = (uint32_t)count;
}

static void read_floats(reader *r, wire message, uint32_t field, attribute *a) {
    const size_t length = nnport_wire_length(r->scope, message, field);
    void *floats = KEEP(r, char, length);
    nnport_wire_gather(r->scope, message, field, floats);
    a->floats = floats;
    a->count = (uint32_t)(length / sizeof(float));
}

static void read_texts(reader *r, wire message, uint32_t field, attribute *a) {
    const char **texts = KEEP(r, const char *, nnport_wire_count(r->scope, message, field));
    EACH_FIELD (r->scope, text, message)
        if (text.number == field) texts[a->count++] = nnport_onnx_keep_text(r, text.bytes);
    a->texts = texts;
}

attribute nnport_onnx_read_attribute(reader *r, const found_attribute *found) {
    const wire message = found->message;
    attribute a = {nnport_onnx_keep_text(r, found->name)};
    wire_field content = {0};
    int64_t kind = 0;
    EACH_FIELD (r->scope, field, message) {
        if (field.number == ATTRIBUTE_KIND) kind = field.integer;
        if (field.number >= ATTRIBUTE_FLOAT && field.number <= ATTRIBUTE_STRINGS) content = field;
    }
    switch (content.number) {
    case ATTRIBUTE_INT:
    case ATTRIBUTE_INTS: read_ints(r, message, content.number, &a); break;
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_FLOATS: read_floats(r, message, content.number, &a); break;
    case ATTRIBUTE_STRING:
    case ATTRIBUTE_STRINGS: read_texts(r, message, content.number, &a); break;
    case ATTRIBUTE_TENSOR: a.tensor = nnport_onnx_read_constant(r, content.bytes); break;
    default: /* Some writers leave out a value that is zero. */
        if (kind == KIND_INT) a.ints = KEEP(r, int64_t, 1);
        if (kind == KIND_FLOAT) a.floats = KEEP(r, float, 1);
        a.count = kind == KIND_INT || kind == KIND_FLOAT;
    }
    return a;
}
