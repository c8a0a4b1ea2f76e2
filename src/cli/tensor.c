#include "tensor.h"

#include "base/half.h"
#include "files.h"

#include <math.h>

char dtype_kind(nnport_dtype dtype) { return nnport_dtype_get_info(dtype)->kind; }

tensor tensor_parts(const tensor *t) {
    tensor parts = *t;
    if (t->dtype == NNPORT_DTYPE_COMPLEX64) parts.dtype = NNPORT_DTYPE_FLOAT32;
    if (t->dtype == NNPORT_DTYPE_COMPLEX128) parts.dtype = NNPORT_DTYPE_FLOAT64;
    return parts;
}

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

int64_t tensor_integer(const tensor *t, size_t i) {
    const bool is_signed = dtype_kind(t->dtype) == 'i';
    switch (nnport_dtype_size(t->dtype)) {
    case 1: return is_signed ? ((const int8_t *)t->data)[i] : ((const uint8_t *)t->data)[i];
    case 2: return is_signed ? ((const int16_t *)t->data)[i] : ((const uint16_t *)t->data)[i];
    case 4:
        return is_signed ? (int64_t)((const int32_t *)t->data)[i] : ((const uint32_t *)t->data)[i];
    default: return ((const int64_t *)t->data)[i];
    }
}

static double stored_value(const tensor *t, size_t i) {
    const float *singles = t->data;
    const double *doubles = t->data;
    switch (t->dtype) {
    case NNPORT_DTYPE_FLOAT16: return half_to_float(((const uint16_t *)t->data)[i]);
    case NNPORT_DTYPE_BFLOAT16: return bfloat_to_float(((const uint16_t *)t->data)[i]);
    case NNPORT_DTYPE_FLOAT32: return singles[i];
    case NNPORT_DTYPE_FLOAT64: return doubles[i];
    case NNPORT_DTYPE_COMPLEX64: return hypotf(singles[2 * i], singles[2 * i + 1]);
    case NNPORT_DTYPE_COMPLEX128: return hypot(doubles[2 * i], doubles[2 * i + 1]);
    case NNPORT_DTYPE_UINT64: return (double)((const uint64_t *)t->data)[i];
    default: return (double)tensor_integer(t, i);
    }
}

/* Of a type that is not a float. Where a double cannot hold the largest, it has the one below. */
static range stored_range(nnport_dtype dtype) {
    const nnport_dtype_info *info = nnport_dtype_get_info(dtype);
    const double span = info->kind == 'b' ? 2 : ldexp(1, info->bits);
    const double least = info->kind == 'i' ? -span / 2 : 0;
    return (range){least, floor(nextafter(least + span, 0))};
}

void tensor_store_bits(const tensor *t, size_t index, uint64_t bits) {
    const size_t size = nnport_dtype_size(t->dtype);
    const size_t skipped = HOST_IS_BIG_ENDIAN ? sizeof bits - size : 0;
    memcpy((uint8_t *)t->data + index * size, (uint8_t *)&bits + skipped, size);
}

static void store_integer(const tensor *t, size_t i, double stored) {
    const range within = stored_range(t->dtype);
    const double whole = rint(fmin(fmax(stored, within.least), within.most));
    tensor_store_bits(t, i, whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole);
}

void tensor_store(const tensor *t, size_t i, double stored) {
    switch (t->dtype) {
    case NNPORT_DTYPE_FLOAT16: tensor_store_bits(t, i, half_bits(stored)); break;
    case NNPORT_DTYPE_BFLOAT16: tensor_store_bits(t, i, float_to_bfloat((float)stored)); break;
    case NNPORT_DTYPE_FLOAT32: ((float *)t->data)[i] = (float)stored; break;
    case NNPORT_DTYPE_FLOAT64: ((double *)t->data)[i] = stored; break;
    case NNPORT_DTYPE_COMPLEX64:
    case NNPORT_DTYPE_COMPLEX128: {
        const tensor parts = tensor_parts(t);
        tensor_store(&parts, 2 * i, stored);
        tensor_store(&parts, 2 * i + 1, 0);
        break;
    }
    default: store_integer(t, i, stored);
    }
}

double tensor_get(const tensor *t, size_t index) {
    double stored = stored_value(t, index);
    return t->scale ? t->scale * (stored - t->zero_point) : stored;
}

range tensor_range(const tensor *t) {
    if (strchr("fc", dtype_kind(t->dtype))) return (range){-INFINITY, INFINITY};
    const range stored = stored_range(t->dtype);
    if (!t->scale) return stored;
    return (range){t->scale * (stored.least - t->zero_point),
                   t->scale * (stored.most - t->zero_point)};
}

void tensor_set(const tensor *t, size_t index, double value) {
    tensor_store(t, index, t->scale ? value / t->scale + t->zero_point : value);
}

void tensor_randomise(const tensor *whole, uint64_t seed) {
    const tensor parts = tensor_parts(whole), *t = &parts;
    unsigned short state[3] = {seed, seed >> 16, seed >> 32};
    char kind = dtype_kind(t->dtype);
    int bits = nnport_dtype_get_info(t->dtype)->bits;
    double span = kind != 'b' && (t->scale || bits <= 8) ? ldexp(1, bits) : 2;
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
