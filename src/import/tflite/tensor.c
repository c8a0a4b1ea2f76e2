/* A file's tensors as values. Constants that NNAPI can read as they are stay in the
 * file, untouched. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "import/dtype.h"
#include "import/tflite/file.h"

/* How each type is held. A constant of fewer bits than its operand type is widened. */
static const struct {
    int32_t operand_type;
    nnport_dtype dtype;
    uint8_t bits;
    bool widened;
    int32_t low, high; /* of the zero point */
} types[TYPE_COUNT] = {
    [TYPE_FLOAT64] = {F64, NNPORT_DTYPE_FLOAT64, 64},
    [TYPE_FLOAT32] = {F32, NNPORT_DTYPE_FLOAT32, 32},
    [TYPE_FLOAT16] = {F16, NNPORT_DTYPE_FLOAT16, 16},
    [TYPE_BFLOAT16] = {F32, NNPORT_DTYPE_BFLOAT16, 16, true},
    [TYPE_INT64] = {I64, NNPORT_DTYPE_INT64, 64, false, INT32_MIN, INT32_MAX},
    [TYPE_UINT64] = {U64, NNPORT_DTYPE_UINT64, 64, false, 0, INT32_MAX},
    [TYPE_INT32] = {I32, NNPORT_DTYPE_INT32, 32, false, INT32_MIN, INT32_MAX},
    [TYPE_UINT32] = {U32, NNPORT_DTYPE_UINT32, 32, false, 0, INT32_MAX},
    [TYPE_INT16] = {SYM16, NNPORT_DTYPE_INT16, 16, false, INT16_MIN, INT16_MAX},
    [TYPE_UINT16] = {U16, NNPORT_DTYPE_UINT16, 16, false, 0, UINT16_MAX},
    [TYPE_INT8] = {S8, NNPORT_DTYPE_INT8, 8, false, INT8_MIN, INT8_MAX},
    [TYPE_UINT8] = {U8, NNPORT_DTYPE_UINT8, 8, false, 0, UINT8_MAX},
    [TYPE_INT4] = {S8, NNPORT_DTYPE_INT4, 4, true, INT8_MIN, INT8_MAX},
    [TYPE_UINT4] = {U8, NNPORT_DTYPE_UINT4, 4, true, 0, UINT8_MAX},
    [TYPE_INT2] = {S8, NNPORT_DTYPE_INT2, 2, true, INT8_MIN, INT8_MAX},
    [TYPE_BOOL] = {B8, NNPORT_DTYPE_BOOL, 8},
    [TYPE_COMPLEX64] = {COMPLEX, NNPORT_DTYPE_COMPLEX64, 64},
    [TYPE_COMPLEX128] = {COMPLEX, NNPORT_DTYPE_COMPLEX128, 128},
    [TYPE_RESOURCE] = {HANDLE, NNPORT_DTYPE_INT32, 32},
};

const char *nnport_file_type_name(uint8_t type) {
#define AS_NAME(name) #name,
    static const char *const names[] = {TFLITE_TYPES(AS_NAME)};
    return type < TYPE_COUNT ? names[type] : "unknown";
}

flat_bytes nnport_buffer_bytes(const model_file *file, uint32_t index) {
    flat_bytes stored = {file->bytes.scope};
    if (!index) return stored;
    const flat_table buffer = flat_table_at(file->buffers, index, "buffer");
    nnport_schema_check_buffer(buffer);
    const flat_vector data = nnport_flat_vector(buffer, BUFFER_DATA, 1);
    /* Large models keep their data after the FlatBuffer. An offset of 1 is the converter's
     * placeholder. */
    const uint64_t offset = flat_unsigned(buffer, BUFFER_OFFSET, 8, 0);
    const uint64_t size = offset > 1 ? flat_unsigned(buffer, BUFFER_SIZE, 8, 0) : data.count;
    stored.data = nnport_flat_span(&file->bytes, offset > 1 ? offset : data.at, size);
    stored.size = (size_t)size;
    return stored;
}

static flat_bytes stored_bytes(const model_file *file, flat_table tensor) {
    return nnport_buffer_bytes(file, (uint32_t)flat_int(tensor, TENSOR_BUFFER));
}

bool nnport_tensor_is_supported(flat_table tensor) {
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    return type < TYPE_COUNT && types[type].bits;
}

nnport_dtype nnport_tensor_dtype(flat_table tensor) {
    return nnport_tensor_is_supported(tensor) ? types[flat_byte(tensor, TENSOR_TYPE)].dtype
                                              : NNPORT_DTYPE_UINT8;
}

static nnport_shape read_shape(scope *s, flat_table tensor, uint32_t slot) {
    const flat_vector dims = flat_list(tensor, slot);
    const char *name = nnport_flat_string(tensor, TENSOR_NAME);
    if (dims.count > NNPORT_MAX_RANK)
        REFUSE(s, "tensor \"%.80s\": expected a rank of at most %d, found %u", name,
               NNPORT_MAX_RANK, dims.count);
    nnport_shape shape = {dims.count};
    for (uint32_t i = 0; i < dims.count; i++) {
        const int32_t size = flat_int_at(dims, i);
        if (size < -1) REFUSE(s, "damaged: tensor \"%.80s\" has a dimension of %d", name, size);
        /* A few writers put the -1 of the signature in the shape too. */
        shape.dim[i] = size >= 0 ? (uint32_t)size : slot == TENSOR_SHAPE ? 1 : NNPORT_UNKNOWN;
    }
    return shape;
}

nnport_shape nnport_tensor_signature(scope *s, flat_table tensor) {
    return read_shape(s, tensor,
                      flat_list(tensor, TENSOR_SIGNATURE).count ? TENSOR_SIGNATURE : TENSOR_SHAPE);
}

static float scale_at(scope *s, flat_vector scales, uint32_t i) {
    const float scale = flat_float_at(scales, i);
    if (!(scale >= 0 && scale <= FLT_MAX))
        REFUSE(s, "damaged: expected a finite scale above 0, found %g", scale);
    return scale;
}

static flat_vector zero_points(flat_table quantisation) {
    return nnport_flat_vector(quantisation, QUANT_ZERO_POINTS, 8);
}

static int64_t zero_point_at(flat_vector points, uint32_t i) {
    return points.count ? (int64_t)flat_read(
                              points.bytes,
                              nnport_flat_item(points, points.count == 1 ? 0 : i, "zero point"), 8)
                        : 0;
}

/* The form of the stored numbers: with a scale for each channel or block, they count as
 * plain integers. */
static value *stored_form(net *n, flat_table tensor) {
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    if (type >= TYPE_COUNT || !types[type].bits)
        REFUSE(n->scope, "%s tensors are not supported", nnport_file_type_name(type));
    value *v = nnport_net_value(n, OF_TYPE(types[type].operand_type));
    v->shape = read_shape(n->scope, tensor, TENSOR_SHAPE);
    if (v->type == COMPLEX) v->part_type = type == TYPE_COMPLEX64 ? F32 : F64;
    const flat_table quantisation = flat_child(tensor, TENSOR_QUANTISATION);
    const flat_vector scales = flat_list(quantisation, QUANT_SCALES);
    const bool narrow = is_quantised(v);
    if (scales.count == 1 && (narrow || is_integer(v)))
        v->file_scale = scale_at(n->scope, scales, 0);
    if (!narrow && !is_integer(v)) return v;
    const int64_t zero_point = v->file_scale != 0 ? zero_point_at(zero_points(quantisation), 0) : 0;
    if (zero_point < types[type].low || zero_point > types[type].high)
        REFUSE(n->scope, "tensor \"%.80s\": expected a zero point from %d to %d, found %" PRId64,
               nnport_flat_string(tensor, TENSOR_NAME), types[type].low, types[type].high,
               zero_point);
    if (!narrow) {
        v->file_zero_point = (int32_t)zero_point;
        return v;
    }
    v->scale = v->file_scale != 0 ? v->file_scale : 1;
    v->zero_point = (int32_t)zero_point;
    if (v->type == SYM16 && zero_point) v->type = S16;
    return v;
}

value *nnport_tensor_form(net *n, flat_table tensor) {
    value *v = stored_form(n, tensor);
    const char *only_constants = flat_child(tensor, TENSOR_SPARSITY).at ? "sparsity" : NULL;
    if (flat_byte(flat_child(tensor, TENSOR_QUANTISATION), QUANT_DETAILS_KIND))
        only_constants = "quantisation details";
    if (only_constants)
        REFUSE(n->scope, "tensor \"%.80s\" has %s, which only a constant may have",
               nnport_flat_string(tensor, TENSOR_NAME), only_constants);
    if (is_quantised(v) &&
        flat_list(flat_child(tensor, TENSOR_QUANTISATION), QUANT_SCALES).count > 1) {
        v->type = F32; /* in a graph, only constants have a scale for each channel */
        v->scale = 0;
    }
    return v;
}

static const void *widen(scope *s, uint8_t type, const uint8_t *stored, size_t count) {
    if (type == TYPE_BFLOAT16) {
        uint8_t *floats = nnport_scope_alloc(s, count, 4);
        for (size_t i = 0; i < count; i++) memcpy(floats + 4 * i + 2, stored + 2 * i, 2);
        return floats;
    }
    const unsigned bits = types[type].bits, sign = type == TYPE_UINT4 ? 0 : 1U << (bits - 1);
    uint8_t *bytes = NEW(s, uint8_t, count);
    for (size_t i = 0; stored && i < count; i++) {
        const unsigned field =
            (unsigned)stored[i * bits / 8] >> (i * bits % 8) & ((1U << bits) - 1);
        bytes[i] = (uint8_t)((field ^ sign) - sign);
    }
    return bytes;
}

static uint64_t elements_in(uint8_t type, flat_bytes stored) {
    return (uint64_t)stored.size * 8 / types[type].bits;
}

/* Dense, aligned elements of the value's type. Those that have to be converted are kept for
 * later imports. */
static const void *read_elements(const model_file *file, flat_table tensor, const value *v,
                                 flat_bytes stored) {
    scope *s = file->bytes.scope;
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    const flat_table sparsity = flat_child(tensor, TENSOR_SPARSITY);
    const size_t size = v->type == COMPLEX ? 2 * type_size(v->part_type) : type_size(v->type);
    const uint64_t count = sparsity.at ? elements_in(type, stored) : shape_count(&v->shape);
    if (!sparsity.at && !types[type].widened && ((uintptr_t)stored.data & (MIN(size, 8) - 1)) == 0)
        return stored.data;
    const void *elements = nnport_kept_constant(&file->source->constants, tensor.at);
    if (elements) return elements;
    elements = types[type].widened ? widen(s, type, stored.data, count) : stored.data;
    if (sparsity.at) elements = nnport_densify(sparsity, &v->shape, elements, count, size);
    return nnport_keep_constant(s, &file->source->constants, tensor.at, elements,
                                shape_count(&v->shape) * size);
}

static value *split_complex(net *n, value *v) {
    const size_t size = type_size(v->part_type);
    for (size_t part = 0; part < 2; part++) {
        char *data;
        v->parts[part] = nnport_constant(n, OF_TYPE(v->part_type), v->shape, (void *)&data);
        for (size_t i = 0; i < shape_count(&v->shape); i++)
            memcpy(data + i * size, (const char *)v->data + (2 * i + part) * size, size);
    }
    v->data = NULL;
    return v;
}

/* A tensor's scales and zero points, shaped so that they broadcast along its
 * quantised dimension. */
typedef struct {
    value *scales, *zero_points;
    uint32_t axis;
    bool symmetric;
} channel_steps;

static uint32_t quantised_axis(net *n, const value *v, flat_table quantisation) {
    const uint32_t rank = nnport_rank(n, v);
    return rank == 1 ? 0 : nnport_axis(n, flat_int(quantisation, QUANT_DIMENSION), rank);
}

static channel_steps steps_of(net *n, const value *v, flat_table quantisation) {
    const flat_vector stored = flat_list(quantisation, QUANT_SCALES);
    const flat_vector offsets = zero_points(quantisation);
    channel_steps steps = {.symmetric = true};
    nnport_shape along = {0};
    if (stored.count > 1) {
        const uint32_t rank = nnport_rank(n, v);
        steps.axis = quantised_axis(n, v, quantisation);
        if (stored.count != v->shape.dim[steps.axis])
            REFUSE(n->scope, "damaged: expected %u scales for dimension %u, found %u",
                   v->shape.dim[steps.axis], steps.axis, stored.count);
        along = (nnport_shape){rank - steps.axis, {stored.count}};
        for (uint32_t i = 1; i < along.rank; i++) along.dim[i] = 1;
    }
    float *scales, *points;
    steps.scales = nnport_constant(n, OF_TYPE(F32), along, (void *)&scales);
    steps.zero_points = nnport_constant(n, OF_TYPE(F32), along, (void *)&points);
    for (uint32_t i = 0; i < stored.count; i++) {
        const float given = scale_at(n->scope, stored, i);
        /* A channel of zeros may have a scale of 0, which NNAPI refuses. */
        scales[i] = given > 0 ? given : 0x1p-60f;
        points[i] = (float)zero_point_at(offsets, i);
        steps.symmetric &= points[i] == 0;
    }
    return steps;
}

static bool has_scales(flat_table quantisation) {
    const flat_vector scales = flat_list(quantisation, QUANT_SCALES);
    return !flat_byte(quantisation, QUANT_DETAILS_KIND) &&
           (scales.count > 1 || (scales.count && flat_float_at(scales, 0) != 0));
}

value *nnport_tensor_scales(net *n, flat_table tensor) {
    const flat_table quantisation = flat_child(tensor, TENSOR_QUANTISATION);
    return has_scales(quantisation) ? steps_of(n, stored_form(n, tensor), quantisation).scales
                                    : NULL;
}

value *nnport_tensor_dequantise(net *n, flat_table tensor, value *integers) {
    const flat_table quantisation = flat_child(tensor, TENSOR_QUANTISATION);
    if (!has_scales(quantisation)) return NULL;
    const channel_steps steps = steps_of(n, integers, quantisation);
    /* A zero point may be so large that float32 would lose the difference from it. */
    if (!steps.symmetric) {
        const flat_vector offsets = zero_points(quantisation);
        int64_t *points;
        value *zero_point = nnport_constant(n, OF_TYPE(I64), steps.scales->shape, (void *)&points);
        for (uint32_t i = 0; i < shape_count(&zero_point->shape); i++)
            points[i] = zero_point_at(offsets, i);
        integers = subtract(n, nnport_cast(n, integers, zero_point), zero_point);
    }
    return multiply(n, nnport_cast(n, integers, OF_TYPE(F32)), steps.scales);
}

value *nnport_tensor_quantise(net *n, flat_table tensor, value *real) {
    value *form = stored_form(n, tensor);
    if (shape_is_known(&real->shape)) form->shape = real->shape;
    const channel_steps steps = steps_of(n, form, flat_child(tensor, TENSOR_QUANTISATION));
    const value plain = {.type = form->type, .scale = 1};
    /* Whole halves of a step are exact, and one more away from zero rounds as quantising does. */
    const value *whole = OF_TYPE(I32);
    value *halves = nnport_cast(
        n, clamp(n, times(n, divide(n, real, steps.scales), 2), -0x1p20, 0x1p20), whole);
    value *rounded = nnport_cast(n, add(n, halves, clamp(n, halves, -1, 1)), real);
    value *count = nnport_cast(n, nnport_cast(n, times(n, rounded, 0.5), whole), real);
    value *stored = nnport_convert(n, add(n, count, steps.zero_points), &plain);
    return nnport_round_to(n, stored, nnport_tensor_dtype(tensor));
}

/* A constant tensor whose elements have not been read yet. */
typedef struct {
    value *form; /* NULL if the tensor has no data */
    const model_file *file;
    flat_table tensor;
    flat_bytes stored;
    bool stays_packed;
} unread;

static unread find_constant(net *n, const model_file *file, flat_table tensor,
                            bool may_stay_packed) {
    enum { FEWEST_PACKED = 4096 }; /* elements */
    if (flat_int(tensor, TENSOR_EXTERNAL_BUFFER))
        REFUSE(n->scope, "its weights lie in another file (external_buffer), which is not "
                         "supported: convert it to a single file");
    value *v = stored_form(n, tensor);
    const flat_bytes stored = stored_bytes(file, tensor);
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    const bool sparse = flat_child(tensor, TENSOR_SPARSITY).at;
    if (v->type == HANDLE || (!stored.size && !is_empty(v) && !sparse)) return (unread){0};
    const uint64_t count = shape_count(&v->shape), held = elements_in(type, stored);
    if (!sparse && count > held)
        REFUSE(n->scope,
               "damaged: tensor \"%.80s\" needs %" PRIu64
               " elements, but its buffer holds %" PRIu64,
               nnport_flat_string(tensor, TENSOR_NAME), count, held);
    return (unread){v, file, tensor, stored,
                    may_stay_packed && types[type].bits < 8 && !sparse && count >= FEWEST_PACKED};
}

/* Its stored numbers, with the type, quantisation and shape of `form`. */
static value *read_as(net *n, const unread *c, const value *form) {
    value *v = nnport_net_value(n, form);
    v->shape = form->shape;
    if (!c->stays_packed) {
        v->data = is_empty(v) ? NEW(n->scope, char, 1)
                              : read_elements(c->file, c->tensor, c->form, c->stored);
        return v;
    }
    const uint8_t bits = types[flat_byte(c->tensor, TENSOR_TYPE)].bits;
    value *packed = nnport_net_value(n, &(value){.type = U8, .scale = 1});
    packed->shape = SHAPE((uint32_t)div_up(shape_count(&v->shape) * bits, 8));
    packed->data = c->stored.data;
    nnport_net_add(n, NNPORT_OP_UNPACK, VALUES(packed, nnport_shape_of(n, v), int_scalar(n, bits)),
                   &v, 1);
    return v;
}

static value *plain_constant(net *n, const model_file *file, flat_table tensor) {
    const unread c = find_constant(n, file, tensor, false);
    return c.form ? read_as(n, &c, c.form) : NULL;
}

/* As a matrix of so many blocks down and across, or NULL if that is not what they are. `points`
 * may be NULL. */
static value *in_equal_blocks(net *n, const unread *c, uint32_t rows, uint32_t down,
                              uint32_t across, value *scales, value *points) {
    const uint64_t count = shape_count(&c->form->shape), blocks = (uint64_t)down * across;
    if (!c->file->source->keeps_narrow || !type_is_q8(c->form->type) || !count ||
        count > UINT32_MAX || !blocks || rows % down || count / rows % across ||
        shape_count(&scales->shape) != blocks || (points && shape_count(&points->shape) != blocks))
        return NULL;
    value *x = read_as(n, c,
                       &(value){.type = c->form->type,
                                .shape = SHAPE(rows, (uint32_t)(count / rows)),
                                .scale = 1});
    value *grid = INTS(n, (int32_t)down, (int32_t)across);
    value *y =
        EMIT_AS(n, OF_TYPE(F32), NNPORT_OP_DEQUANTIZE_BLOCKS, x, nnport_reshape(n, scales, grid),
                points ? nnport_reshape(n, points, grid) : omitted(n, F32));
    return nnport_reshape(n, y, nnport_shape_of(n, c->form));
}

/* Symmetric int8 keeps its scales; NNAPI has no type for the others, which become floats. */
static value *with_channel_scales(net *n, const unread *c, flat_table quantisation) {
    const value *v = c->form;
    lasting_constants *constants = &c->file->source->constants;
    const uint64_t key = ~(uint64_t)c->tensor.at; /* its elements may be kept too */
    value symmetric = {.type = PC8,
                       .shape = v->shape,
                       .channel_dim = quantised_axis(n, v, quantisation),
                       .channel_scales = nnport_kept_constant(constants, key)};
    if (symmetric.channel_scales) return read_as(n, c, &symmetric);
    const channel_steps steps = steps_of(n, v, quantisation);
    if (v->type == S8 && steps.symmetric) {
        symmetric.channel_scales = nnport_keep_constant(
            n->scope, constants, key, steps.scales->data, length_of(steps.scales));
        return read_as(n, c, &symmetric);
    }
    const uint32_t rows = v->shape.dim[0];
    value *by_rows =
        steps.axis ? NULL : in_equal_blocks(n, c, rows, rows, 1, steps.scales, steps.zero_points);
    return by_rows ? by_rows
                   : multiply(n, subtract(n, nnport_real(n, read_as(n, c, v)), steps.zero_points),
                              steps.scales);
}

/* The scales or zero points of blocks, as floats. */
static value *block_numbers(net *n, const model_file *file, const subgraph *g, int32_t index) {
    nnport_schema_check_tensor(tensor_at(g, index));
    value *numbers = plain_constant(n, file, tensor_at(g, index));
    if (!numbers)
        REFUSE(n->scope, "damaged: tensor %d should hold the scales or zero points of blocks",
               index);
    return nnport_cast(n, numbers, OF_TYPE(F32));
}

/* Applies an operation to each block of x and its number. The last block along a dimension may
 * be cut short. */
static value *for_each_block(net *n, int32_t code, value *x, const int32_t *block, value *numbers) {
    const nnport_shape whole = x->shape;
    expect_rank(n, numbers, whole.rank, "the scales and zero points of blocks");
    int32_t split[2 * NNPORT_MAX_RANK], spread[2 * NNPORT_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t d = 0; d < whole.rank; d++) {
        const int32_t size = nnport_dim(n, x, d), given = nnport_dim(n, numbers, d);
        if (block[d] < 1)
            REFUSE(n->scope, "damaged: expected a block size of at least 1, found %d", block[d]);
        const int32_t length = MIN(block[d], size), count = (size - 1) / length + 1;
        if (given != 1 && given != count)
            REFUSE(n->scope,
                   "damaged: expected scales and zero points for %d blocks along dimension %u, "
                   "found %d",
                   count, d, given);
        x = nnport_pad_along(n, x, d, 0, (length - size % length) % length);
        split[rank] = count;
        spread[rank++] = given;
        if (length == 1) continue;
        split[rank] = length;
        spread[rank++] = 1;
    }
    value *blocks = nnport_reshape(n, x, nnport_int_vector(n, split, rank));
    blocks =
        arithmetic(n, code, blocks, nnport_reshape(n, numbers, nnport_int_vector(n, spread, rank)));
    x = nnport_reshape(n, blocks, nnport_shape_of(n, x));
    for (uint32_t d = 0; d < whole.rank; d++)
        x = nnport_slice_along(n, x, d, 0, (int32_t)whole.dim[d]);
    return x;
}

/* Each block has a scale, and perhaps a zero point, in other tensors. Without a shape, a block is a
 * run of elements. */
static value *with_block_scales(net *n, const unread *c, const subgraph *g, flat_table details) {
    const model_file *file = c->file;
    value *v = c->form;
    const value numbers = {.type = v->type, .shape = v->shape, .scale = 1};
    value *scales = block_numbers(n, file, g, flat_int(details, BLOCKWISE_SCALES));
    if (is_empty(v)) return nnport_real(n, read_as(n, c, &numbers));
    const flat_vector shape = flat_list(details, BLOCKWISE_SHAPE);
    if (shape.count && shape.count != v->shape.rank)
        REFUSE(n->scope, "damaged: expected a block_shape of rank %u, found %u", v->shape.rank,
               shape.count);
    int32_t block[NNPORT_MAX_RANK] = {1, flat_int(details, BLOCKWISE_SIZE)};
    for (uint32_t d = 0; d < shape.count; d++) block[d] = flat_int_at(shape, d);

    /* -1 stands for none. Writers of runs also leave the field out, and then tensor 0 is
     * something else. */
    const int32_t points_at = flat_int(details, BLOCKWISE_ZERO_POINTS);
    bool has_points = points_at >= 0;
    if (!points_at && !shape.count) {
        const value *first = plain_constant(n, file, tensor_at(g, 0));
        has_points = first && flat_int(details, BLOCKWISE_SCALES) &&
                     shape_equal(&first->shape, &scales->shape);
    }
    value *points = has_points ? block_numbers(n, file, g, points_at) : NULL;
    if (!shape.count && block[1] < 1)
        REFUSE(n->scope, "damaged: expected a block_size of at least 1, found %d", block[1]);
    const uint32_t *size = v->shape.dim;
    const bool tiles = v->shape.rank == 2 && block[0] > 0 && block[1] > 0 &&
                       size[0] % block[0] == 0 && size[1] % block[1] == 0 &&
                       (!shape.count || shape_equal(&scales->shape, &SHAPE(size[0] / block[0],
                                                                           size[1] / block[1])));
    value *x = tiles ? in_equal_blocks(n, c, size[0], size[0] / block[0], size[1] / block[1],
                                       scales, points)
                     : NULL;
    if (x) return x;

    x = nnport_real(n, read_as(n, c, &numbers));
    if (!shape.count) {
        x = RESHAPE(n, x, -1, block[1]);
        scales = RESHAPE(n, scales, -1, 1);
        if (points) points = RESHAPE(n, points, -1, 1);
    }
    if (points) x = for_each_block(n, NN(SUB), x, block, points);
    return nnport_reshape(n, for_each_block(n, NN(MUL), x, block, scales), nnport_shape_of(n, v));
}

value *nnport_tensor_constant(net *n, const model_file *file, const subgraph *g, flat_table tensor,
                              bool may_stay_packed) {
    const unread c = find_constant(n, file, tensor, may_stay_packed);
    const value *v = c.form;
    if (!v) return NULL;
    const flat_table quantisation = flat_child(tensor, TENSOR_QUANTISATION);
    const uint8_t details = flat_byte(quantisation, QUANT_DETAILS_KIND);
    if (details && !is_quantised(v))
        REFUSE(n->scope, "quantisation details are not supported for %s tensors",
               nnport_file_type_name(flat_byte(tensor, TENSOR_TYPE)));
    if (v->type == COMPLEX) return split_complex(n, read_as(n, &c, v));
    if (details) return with_block_scales(n, &c, g, flat_child(quantisation, QUANT_DETAILS));
    if (is_quantised(v) && flat_list(quantisation, QUANT_SCALES).count > 1)
        return with_channel_scales(n, &c, quantisation);
    return read_as(n, &c, v);
}
