/* Conversions between element types. */
#include <nnport/ops.h>

#include "drivers/reference/kernel.h"

/* The division is in float32 by definition, which decides where the halves fall. */
static int quantize(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_stored(y, i,
                     (double)roundf((float)load_stored(x, i) / scale_at(y, i)) + y->zero_point);
    return 0;
}

static int dequantize(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_real(y, i, load_real(x, i));
    return 0;
}

static void cast_float(const tensor *y, size_t i, double value) {
    if (y->type == B8)
        store_int(y, i, value != 0);
    else
        store_stored(y, i, isnan(value) && !holds_floats(y) ? 0 : value);
}

/* Bytes saturate, whereas int64 to int32 keeps the low bits, as in C. */
static void cast_integer(const tensor *y, size_t i, int64_t value) {
    if (holds_floats(y))
        store_stored(y, i, (float)value);
    else if (holds_quantised(y))
        store_int(y, i, clamp_i64(value, smallest_stored(y->type), largest_stored(y->type)));
    else
        store_int(y, i, value);
}

/* Scales and zero points play no part. */
static int cast(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    const size_t count = shape_count(&y->shape);
    if (x->type == y->type)
        copy_elements(y, 0, x, 0, count);
    else if (holds_floats(x))
        for (size_t i = 0; i < count; i++) cast_float(y, i, load_stored(x, i));
    else
        for (size_t i = 0; i < count; i++) cast_integer(y, i, load_int(x, i));
    return 0;
}

static int unpack(const op_call *call) {
    enum { PACKED, SHAPE_OF, BITS };
    const tensor *y = &call->out[0];
    const int64_t bits = load_int(&call->in[BITS], 0), range = 1 << bits;
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        const int64_t number = (load_int(&call->in[PACKED], i * bits / 8) >> i * bits % 8) % range;
        store_int(y, i, y->type != U8 && number >= range / 2 ? number - range : number);
    }
    return 0;
}

static int dequantize_blocks(const op_call *call) {
    enum { STORED, SCALES, ZERO_POINTS };
    const tensor *x = &call->in[STORED], *scales = &call->in[SCALES],
                 *zero_points = &call->in[ZERO_POINTS];
    const size_t columns = x->shape.dim[1], across = scales->shape.dim[1];
    const size_t height = x->shape.dim[0] / scales->shape.dim[0], width = columns / across;
    for (size_t i = 0, count = shape_count(&x->shape); i < count; i++) {
        const size_t block = i / columns / height * across + i % columns / width;
        const double zero_point = zero_points->omitted ? 0 : load_real(zero_points, block);
        store_real(&call->out[0], i, (load_stored(x, i) - zero_point) * load_real(scales, block));
    }
    return 0;
}

const kernel_row nnport_convert_kernels[] = {
    {ANEURALNETWORKS_QUANTIZE, quantize},
    {ANEURALNETWORKS_DEQUANTIZE, dequantize},
    {ANEURALNETWORKS_CAST, cast},
    {NNPORT_OP_UNPACK, unpack},
    {NNPORT_OP_DEQUANTIZE_BLOCKS, dequantize_blocks},
    {0},
};
