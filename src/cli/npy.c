#include "npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* The header is a Python dictionary. Returns where a key's value starts. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), ": ") : "";
}

static bool parse_type(const char *text, npy_array *array) {
    char order, digits[3];
    int end = 0;
    if (sscanf(text, "'%c%c%2[0-9]'%n", &order, &array->kind, digits, &end) == 3 && end) {
        array->big_endian = order == '>' || (order == '=' && HOST_IS_BIG_ENDIAN);
        array->size = strtoul(digits, NULL, 10);
        char name[8];
        snprintf(name, sizeof name, " %c%s ", array->kind, digits);
        if (strchr("<>=|", order) && strstr(" b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 ", name))
            return true;
    }
    return fail("expected booleans, integers or floats of up to 64 bits, or complex numbers, found "
                "the NumPy type %.*s",
                (int)strcspn(text, ","), text);
}

static bool parse_shape(const char *text, nnport_shape *shape) {
    if (*text++ != '(') return fail("the .npy header is damaged: expected a shape");
    while (isdigit((unsigned char)*text)) {
        char *end;
        unsigned long long size = strtoull(text, &end, 10);
        if (shape->rank == NNPORT_MAX_RANK)
            return fail("expected at most %d dimensions, found more", NNPORT_MAX_RANK);
        if (size > INT32_MAX) return fail("expected dimensions below 2^31, found %llu", size);
        shape->dim[shape->rank++] = (uint32_t)size;
        text = end + strspn(end, "L, "); /* Python 2 put an L after long integers */
    }
    return *text == ')' || fail("the .npy header is damaged: expected a shape");
}

static bool parse_header(const char *header, npy_array *array) {
    const char *type = value_of(header, "'descr'"), *order = value_of(header, "'fortran_order'");
    array->fortran_order = !strncmp(order, "True", 4);
    if (!*type || (!array->fortran_order && strncmp(order, "False", 5)))
        return fail("the .npy header is damaged: expected a type and an order");
    return parse_type(type, array) && parse_shape(value_of(header, "'shape'"), &array->shape);
}

bool npy_parse(bytes file, npy_array *array) {
    *array = (npy_array){0};
    if (file.length < 12)
        return fail("truncated: expected a .npy header, found %zu bytes", file.length);
    if (memcmp(file.data, "\x93NUMPY", 6) != 0)
        return fail("expected a .npy file, found another kind");
    unsigned version = file.data[6];
    if (version < 1 || version > 3)
        return fail("expected .npy version 1, 2 or 3, found %u", version);
    size_t start = version == 1 ? 10 : 12,
           header_length = unsigned_at(file.data + 8, start - 8, false);
    if (header_length > file.length - start)
        return fail("truncated: expected a header of %zu bytes, found %zu", header_length,
                    file.length - start);
    char *header = must(strndup((char *)file.data + start, header_length));
    bool ok = parse_header(header, array);
    free(header);
    if (!ok) return false;

    array->data = file.data + start + header_length;
    size_t found = file.length - start - header_length;
    double expected = (double)array->size;
    for (uint32_t i = 0; i < array->shape.rank; i++) expected *= array->shape.dim[i];
    return expected <= (double)found ||
           fail("truncated: expected %.0f bytes of data for shape %s, found %zu", expected,
                shape_phrase(&array->shape, 0).text, found);
}

static bool has_type_of(const npy_array *array, const tensor *t) {
    const nnport_dtype_info *info = nnport_dtype_get_info(t->dtype);
    return array->kind == info->kind && array->size == info->size &&
           t->dtype != NNPORT_DTYPE_BFLOAT16;
}

/* Another type for a quantised tensor could hold real or stored values, and integers for a float
 * one could be pixels that are yet to be normalised. */
bool npy_check_type(const npy_array *array, const tensor *t) {
    char kind = dtype_kind(t->dtype);
    bool floats = array->kind == kind && strchr("fc", kind);
    bool integers = strchr("iu", array->kind) && strchr("iu", kind) && !t->scale;
    if (has_type_of(array, t) || floats || integers) return true;
    char found[32] = "bool", scale[64] = "";
    if (array->kind != 'b')
        snprintf(found, sizeof found, "%s%zu",
                 array->kind == 'f'   ? "float"
                 : array->kind == 'c' ? "complex"
                 : array->kind == 'u' ? "uint"
                                      : "int",
                 8 * array->size);
    if (t->scale)
        snprintf(scale, sizeof scale, " (scale %g, zero point %d)", t->scale, t->zero_point);
    return fail("expected type %s%s for input '%s', found %s", nnport_dtype_name(t->dtype), scale,
                t->name, found);
}

static bool store_float(const tensor *t, size_t index, double value) {
    tensor_set(t, index, value);
    return !isfinite(value) || isfinite(tensor_get(t, index)) ||
           fail("expected values that %s holds, found %g", nnport_dtype_name(t->dtype), value);
}

static bool store_integer(const tensor *t, size_t index, uint64_t bits, const npy_array *array) {
    uint64_t sign_bits = UINT64_MAX << (8 * array->size - 1) % 64;
    bool negative = array->kind == 'i' && bits & sign_bits, is_signed = dtype_kind(t->dtype) == 'i';
    if (negative) bits |= sign_bits;
    uint64_t largest = UINT64_MAX >> (64 - nnport_dtype_get_info(t->dtype)->bits + is_signed);
    tensor_store_bits(t, index, bits);
    if (negative ? is_signed && ~bits <= largest : bits <= largest) return true;
    return fail("expected values that %s holds, found %s%" PRIu64, nnport_dtype_name(t->dtype),
                negative ? "-" : "", negative ? -bits : bits);
}

/* Where the element that is `index`th in C order lies in Fortran order. */
static size_t fortran_position(const nnport_shape *shape, size_t index) {
    size_t position = 0;
    for (uint32_t axis = shape->rank; axis--; index /= shape->dim[axis])
        position = position * shape->dim[axis] + index % shape->dim[axis];
    return position;
}

bool npy_copy(const npy_array *array, const tensor *whole) {
    const tensor parts = tensor_parts(whole), *t = &parts;
    const size_t each = array->kind == 'c' ? 2 : 1, size = array->size / each;
    const bool as_it_is = has_type_of(array, whole) && nnport_dtype_get_info(t->dtype)->bits >= 8;
    for (size_t i = 0, count = tensor_count(t); i < count; i++) {
        size_t position =
            array->fortran_order ? fortran_position(&array->shape, i / each) * each + i % each : i;
        uint64_t bits = unsigned_at(array->data + position * size, size, array->big_endian);
        if (as_it_is)
            tensor_store_bits(t, i, bits);
        else if (strchr("fc", array->kind) ? !store_float(t, i, float_value(bits, size))
                                           : !store_integer(t, i, bits, array))
            return false;
    }
    return true;
}

static void write_array(FILE *file, const tensor *t) {
    enum { PREFIX = 10, ALIGNMENT = 64 };
    char header[64 + 12 * NNPORT_MAX_RANK];
    int length =
        sprintf(header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                HOST_IS_BIG_ENDIAN ? '>' : '<', dtype_kind(t->dtype), nnport_dtype_size(t->dtype));
    for (uint32_t i = 0; i < t->shape.rank; i++)
        length += sprintf(header + length, "%u, ", t->shape.dim[i]);
    length += sprintf(header + length, ")}");
    int padded = ((PREFIX + length) / ALIGNMENT + 1) * ALIGNMENT - PREFIX;
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded % 256, padded / 256, padded - 1, header);
    if (t->length) fwrite(t->data, 1, t->length, file);
}

/* The format has no bfloat16. A float32 holds each exactly. */
void npy_write(FILE *file, const tensor *t) {
    tensor written = *t;
    if (t->dtype == NNPORT_DTYPE_BFLOAT16) {
        written.dtype = NNPORT_DTYPE_FLOAT32;
        written.length = tensor_count(t) * sizeof(float);
        written.data = zeroed(tensor_count(t), sizeof(float));
        for (size_t i = 0; i < tensor_count(t); i++) tensor_store(&written, i, tensor_get(t, i));
    }
    write_array(file, &written);
    if (written.data != t->data) free(written.data);
}
