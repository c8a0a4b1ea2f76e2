/* The types of tensors, and the constants that a file holds or refers to. */
#include <inttypes.h>

#include "graph/limits.h"
#include "import/onnx/reader.h"

const element_type *nnport_onnx_type(int64_t code) {
    static const element_type types[] = {
        {"unknown"},
        [ONNX_FLOAT] = {"float", 32, F32, NNPORT_DTYPE_FLOAT32, TENSOR_FLOATS},
        [ONNX_UINT8] = {"uint8", 8, U8, NNPORT_DTYPE_UINT8, TENSOR_INT32S},
        [ONNX_INT8] = {"int8", 8, S8, NNPORT_DTYPE_INT8, TENSOR_INT32S},
        [ONNX_UINT16] = {"uint16", 16, U16, NNPORT_DTYPE_UINT16, TENSOR_INT32S},
        [ONNX_INT16] = {"int16", 16, SYM16, NNPORT_DTYPE_INT16, TENSOR_INT32S},
        [ONNX_INT32] = {"int32", 32, I32, NNPORT_DTYPE_INT32, TENSOR_INT32S},
        [ONNX_INT64] = {"int64", 64, I64, NNPORT_DTYPE_INT64, TENSOR_INT64S},
        [ONNX_STRING] = {"string"},
        [ONNX_BOOL] = {"bool", 8, B8, NNPORT_DTYPE_BOOL, TENSOR_INT32S},
        [ONNX_FLOAT16] = {"float16", 16, F16, NNPORT_DTYPE_FLOAT16, TENSOR_INT32S},
        [ONNX_DOUBLE] = {"double", 64, F64, NNPORT_DTYPE_FLOAT64, TENSOR_DOUBLES},
        [ONNX_UINT32] = {"uint32", 32, U32, NNPORT_DTYPE_UINT32, TENSOR_UINT64S},
        [ONNX_UINT64] = {"uint64", 64, U64, NNPORT_DTYPE_UINT64, TENSOR_UINT64S},
        [ONNX_COMPLEX64] = {"complex64"},
        [ONNX_COMPLEX128] = {"complex128"},
        [ONNX_BFLOAT16] = {"bfloat16"},
        [ONNX_FLOAT8E4M3FN] = {"float8e4m3fn"},
        [ONNX_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz"},
        [ONNX_FLOAT8E5M2] = {"float8e5m2"},
        [ONNX_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz"},
        [ONNX_UINT4] = {"uint4", 4, U8, .field = TENSOR_INT32S},
        [ONNX_INT4] = {"int4", 4, S8, .field = TENSOR_INT32S},
        [ONNX_FLOAT4E2M1] = {"float4e2m1"},
        [ONNX_FLOAT8E8M0] = {"float8e8m0"},
        [ONNX_UINT2] = {"uint2", 2, U8, .field = TENSOR_INT32S},
        [ONNX_INT2] = {"int2", 2, S8, .field = TENSOR_INT32S},
        [ONNX_FLOAT6E2M3] = {"float6e2m3"},
        [ONNX_FLOAT6E3M2] = {"float6e3m2"},
    };
    return &types[(uint64_t)code < COUNT_OF(types) ? code : 0];
}

static nnport_shape read_shape(scope *s, wire tensor, wire name) {
    const size_t rank = nnport_wire_varint_count(s, tensor, TENSOR_DIMS);
    if (rank > NNPORT_MAX_RANK)
        REFUSE(s, "\"%.*s\": expected a rank of at most %d, found %zu", WIRE_TEXT(name),
               NNPORT_MAX_RANK, rank);
    int64_t sizes[NNPORT_MAX_RANK] = {0};
    nnport_wire_varints(s, tensor, TENSOR_DIMS, sizeof *sizes, sizes);
    nnport_shape shape = {(uint32_t)rank};
    for (size_t i = 0; i < rank; i++) {
        if (sizes[i] < 0 || sizes[i] > INT32_MAX)
            REFUSE(s, "\"%.*s\": expected sizes from 0 to 2^31 - 1, found %" PRId64,
                   WIRE_TEXT(name), sizes[i]);
        shape.dim[i] = (uint32_t)sizes[i];
    }
    return shape;
}

static uint64_t decimal(scope *s, wire text) {
    uint64_t number = 0;
    for (size_t i = 0; i < text.length; i++) {
        const unsigned digit = text.at[i] - (unsigned)'0';
        if (digit > 9 || i > 18)
            REFUSE(s, "damaged: expected an offset or length, found \"%.*s\"", WIRE_TEXT(text));
        number = 10 * number + digit;
    }
    return number;
}

static const nnport_pool *external_file(reader *r, wire location) {
    const qualified_name name = {r->source, location};
    const nnport_pool *file = nnport_name_find(r->scope, &r->names, name);
    if (file) return file;
    const char *path = nnport_onnx_keep_text(r, location);
    if (strlen(path) != location.length) REFUSE(r->scope, "damaged: a file's name has a NUL in it");
    nnport_status st;
    must(r->scope, r->source->map_beside(r->source, path, &file, &st), &st);
    nnport_add_pool(r->scope, &r->source->constants, file);
    nnport_name_define(r->scope, &r->names, name, (void *)file);
    return file;
}

static wire external_bytes(reader *r, wire tensor, uint64_t length) {
    scope *s = r->scope;
    wire location = {0};
    uint64_t offset = 0;
    EACH_FIELD (s, entry, tensor) {
        if (entry.number != TENSOR_EXTERNAL) continue;
        const wire key = wire_bytes(s, entry.bytes, ENTRY_KEY);
        const wire text = wire_bytes(s, entry.bytes, ENTRY_VALUE);
        if (wire_is(key, "location")) location = text;
        if (wire_is(key, "offset")) offset = decimal(s, text);
        if (wire_is(key, "length") && decimal(s, text)) length = decimal(s, text);
    }
    const nnport_pool *file = external_file(r, location);
    if (offset + length > file->length)
        REFUSE(s, "\"%.*s\" is cut short: expected at least %" PRIu64 " bytes, found %" PRIu64,
               WIRE_TEXT(location), offset + length, file->length);
    return (wire){(const uint8_t *)file->data + offset, (size_t)length};
}

/* The elements of a typed field. Floats in one run are as good as raw. */
static wire typed_bytes(scope *s, wire tensor, const element_type *type) {
    const uint32_t field = type->field;
    if (field == TENSOR_FLOATS || field == TENSOR_DOUBLES) {
        if (nnport_wire_count(s, tensor, field) == 1) return wire_bytes(s, tensor, field);
        const size_t length = nnport_wire_length(s, tensor, field);
        uint8_t *bytes = NEW(s, uint8_t, length);
        nnport_wire_gather(s, tensor, field, bytes);
        return (wire){bytes, length};
    }
    const size_t count = nnport_wire_varint_count(s, tensor, field), size = MAX(type->bits / 8, 1);
    uint8_t *bytes = nnport_scope_alloc(s, count, size);
    nnport_wire_varints(s, tensor, field, size, bytes);
    return (wire){bytes, count * size};
}

/* Small constants are copied, so that a later import need not touch the file. So are those that a
 * device would have to align in each run. */
static const void *lasting_bytes(reader *r, wire tensor, wire bytes, size_t element_size) {
    enum { MOST_COPIED = 1 << 16 };
    lasting_constants *constants = &r->source->constants;
    if (bytes.length <= ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES)
        return nnport_onnx_keep_text(r, bytes);
    const bool usable = r->source->keeps_narrow || (uintptr_t)bytes.at % element_size == 0;
    if (bytes.length > MOST_COPIED && usable && nnport_pool_around(constants, bytes.at))
        return bytes.at;
    const uint64_t key = (uintptr_t)tensor.at;
    const void *kept = nnport_kept_constant(constants, key);
    if (kept) return kept;
    nnport_scope_spend(r->scope, MIN(bytes.length, MOST_COPIED) / 64);
    return nnport_keep_constant(r->scope, constants, key, bytes.at, bytes.length);
}

const onnx_constant *nnport_onnx_read_constant(reader *r, wire tensor) {
    scope *s = r->scope;
    const wire name = wire_bytes(s, tensor, TENSOR_NAME);
    onnx_constant *c = KEEP(r, onnx_constant, 1);
    c->type = nnport_onnx_type(wire_integer(s, tensor, TENSOR_TYPE));
    c->shape = read_shape(s, tensor, name);
    if (!c->type->bits) {
        nnport_onnx_lack(r, "%s tensors", c->type->name);
        return c;
    }
    if (nnport_wire_count(s, tensor, TENSOR_SEGMENT)) nnport_onnx_lack(r, "tensors in segments");
    const uint64_t bits = saturating_mul(shape_count(&c->shape), c->type->bits);
    const uint64_t length = bits / 8 + (bits % 8 != 0);
    if (length > MAX_TENSOR_BYTES)
        REFUSE(s, "\"%.*s\": expected under 4 GiB, found %" PRIu64 " bytes", WIRE_TEXT(name),
               length);
    wire bytes = wire_bytes(s, tensor, TENSOR_RAW);
    if (length && wire_integer(s, tensor, TENSOR_IS_EXTERNAL))
        bytes = external_bytes(r, tensor, length);
    else if (!bytes.length)
        bytes = typed_bytes(s, tensor, c->type);
    if (bytes.length != length)
        REFUSE(s, "damaged: \"%.*s\": expected %" PRIu64 " bytes of data, found %zu",
               WIRE_TEXT(name), length, bytes.length);
    c->data =
        length ? lasting_bytes(r, tensor, bytes, MAX(c->type->bits / 8, 1)) : KEEP(r, char, 0);
    return c;
}

const onnx_constant *nnport_onnx_constant_of(reader *r, const attribute *a) {
    if (a->tensor) return a->tensor;
    onnx_constant *c = KEEP(r, onnx_constant, 1);
    const bool is_list = !strcmp(a->name, "value_ints") || !strcmp(a->name, "value_floats");
    const bool are_floats = strstr(a->name, "float");
    c->type = nnport_onnx_type(are_floats ? ONNX_FLOAT : ONNX_INT64);
    c->shape = is_list ? SHAPE(a->count) : (nnport_shape){0};
    c->data = are_floats ? (const void *)a->floats : a->ints;
    if (is_list && !a->count) c->data = c;
    if (!c->data || (!is_list && !a->count)) nnport_onnx_lack(r, "Constant with %.40s", a->name);
    return c;
}
