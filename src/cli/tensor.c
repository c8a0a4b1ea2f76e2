#include "tensor.h"

#include "base/half.h"

#include <math.h>

char dtype_kind(nnport_dtype dtype) { return nnport_dtype_name(dtype)[0]; }

double float_value(uint64_t bits, size_t size) {
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    return size == 8   ? wide
           : size == 4 ? float_from_bits((uint32_t)bits)
                       : half_to_float((uint16_t)bits);
}

/* Going through a float would round twice. */
static uint16_t half_bits(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value)) return 0x7e00;
    if (fabs(value) >= 65520) return sign | 0x7c00;
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    return sign | (((exponent + 14) << 10) + (int)rint(ldexp(fabs(value), 10 - exponent)));
}

static double stored_value(const tensor *t, size_t i) {
    switch (t->dtype) {
    case NNPORT_DTYPE_FLOAT32: return ((const float *)t->data)[i];
    case NNPORT_DTYPE_FLOAT16: return half_to_float(((const uint16_t *)t->data)[i]);
    case NNPORT_DTYPE_INT8: return ((const int8_t *)t->data)[i];
    case NNPORT_DTYPE_INT16: return ((const int16_t *)t->data)[i];
    case NNPORT_DTYPE_INT32: return ((const int32_t *)t->data)[i];
    case NNPORT_DTYPE_INT64: return (double)((const int64_t *)t->data)[i];
    default: return ((const uint8_t *)t->data)[i];
    }
}

static double nearest(double value, double low, double high) {
    return rint(fmin(fmax(value, low), high));
}

void tensor_store(const tensor *t, size_t i, double stored) {
    switch (t->dtype) {
    case NNPORT_DTYPE_FLOAT32: ((float *)t->data)[i] = (float)stored; break;
    case NNPORT_DTYPE_FLOAT16: ((uint16_t *)t->data)[i] = half_bits(stored); break;
    case NNPORT_DTYPE_INT8:
        ((int8_t *)t->data)[i] = (int8_t)nearest(stored, INT8_MIN, INT8_MAX);
        break;
    case NNPORT_DTYPE_UINT8:
        ((uint8_t *)t->data)[i] = (uint8_t)nearest(stored, 0, UINT8_MAX);
        break;
    case NNPORT_DTYPE_INT16:
        ((int16_t *)t->data)[i] = (int16_t)nearest(stored, INT16_MIN, INT16_MAX);
        break;
    case NNPORT_DTYPE_INT32:
        ((int32_t *)t->data)[i] = (int32_t)nearest(stored, INT32_MIN, INT32_MAX);
        break;
    case NNPORT_DTYPE_INT64:
        ((int64_t *)t->data)[i] = (int64_t)nearest(stored, -0x1p63, 0x1p63 - 1024);
        break;
    case NNPORT_DTYPE_BOOL: ((uint8_t *)t->data)[i] = (uint8_t)nearest(stored, 0, 1); break;
    }
}

double tensor_get(const tensor *t, size_t index) {
    double stored = stored_value(t, index);
    return t->scale ? t->scale * (stored - t->zero_point) : stored;
}

int64_t tensor_integer(const tensor *t, size_t index) {
    return t->dtype == NNPORT_DTYPE_INT64 ? ((const int64_t *)t->data)[index]
                                          : (int64_t)stored_value(t, index);
}

range tensor_range(const tensor *t) {
    char kind = dtype_kind(t->dtype);
    if (kind == 'f') return (range){-INFINITY, INFINITY};
    double span = kind == 'b' ? 2 : ldexp(1, 8 * (int)nnport_dtype_size(t->dtype));
    double least = kind == 'i' ? -span / 2 : 0, most = least + span - 1;
    if (!t->scale) return (range){least, most};
    return (range){t->scale * (least - t->zero_point), t->scale * (most - t->zero_point)};
}

void tensor_set(const tensor *t, size_t index, double value) {
    tensor_store(t, index, t->scale ? value / t->scale + t->zero_point : value);
}

void tensor_randomise(const tensor *t, uint64_t seed) {
    unsigned short state[3] = {seed, seed >> 16, seed >> 32};
    char kind = dtype_kind(t->dtype);
    size_t size = nnport_dtype_size(t->dtype);
    double span = kind != 'b' && (t->scale || size == 1) ? ldexp(1, 8 * (int)size) : 2;
    double low = kind == 'i' && span > 2 ? -span / 2 : 0;
    for (size_t i = 0, count = tensor_count(t); i < count; i++) {
        double offset = span * erand48(state);
        tensor_store(t, i, kind == 'f' ? offset - 1 : low + floor(offset));
    }
}

phrase shape_phrase(const nnport_shape *shape, uint32_t open) {
    if (shape->rank == NNPORT_UNKNOWN) return (phrase){"[...]"};
    phrase result = {"["};
    char *end = result.text + 1;
    for (uint32_t i = 0; i < shape->rank; i++) {
        if (i) *end++ = ',';
        end += shape->dim[i] == NNPORT_UNKNOWN || open >> i & 1 ? sprintf(end, "?")
                                                                : sprintf(end, "%u", shape->dim[i]);
    }
    *end = ']';
    return result;
}

phrase tensor_phrase(const tensor *t) {
    phrase result;
    stpcpy(stpcpy(stpcpy(result.text, nnport_dtype_name(t->dtype)), " "),
           shape_phrase(&t->shape, t->dynamic_dims).text);
    return result;
}

json_t *shape_json(const nnport_shape *shape) {
    if (shape->rank == NNPORT_UNKNOWN) return json_null();
    json_t *list = json_array();
    for (uint32_t i = 0; i < shape->rank; i++)
        json_array_append_new(list, shape->dim[i] == NNPORT_UNKNOWN ? json_null()
                                                                    : json_integer(shape->dim[i]));
    return list;
}

json_t *tensor_json(const tensor *t) {
    return json_pack("{so ss so so si}", "name", json_text(t->name), "dtype",
                     nnport_dtype_name(t->dtype), "shape", shape_json(&t->shape), "scale",
                     json_figure(t->scale), "zero_point", t->zero_point);
}
