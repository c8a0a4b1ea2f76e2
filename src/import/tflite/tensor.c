/* A file's tensors as values. Constants that NNAPI can read as they are stay in the file, untouched. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "import/tflite/file.h"

/* How each type is held. Those with fewer bits than their operand type are widened, so must be constants. */
static const struct {
    int32_t operand_type;
    uint8_t bits;
    bool widened;
    int32_t low, high; /* of the zero point */
} types[TYPE_COUNT] = {
    [TYPE_FLOAT32] = {F32, 32},
    [TYPE_FLOAT16] = {F16, 16},
    [TYPE_BFLOAT16] = {F32, 16, true},
    [TYPE_INT64] = {I64, 64, false, INT32_MIN, INT32_MAX},
    [TYPE_INT32] = {I32, 32, false, INT32_MIN, INT32_MAX},
    [TYPE_INT16] = {SYM16, 16},
    [TYPE_UINT16] = {U16, 16, false, 0, UINT16_MAX},
    [TYPE_INT8] = {S8, 8, false, INT8_MIN, INT8_MAX},
    [TYPE_UINT8] = {U8, 8, false, 0, UINT8_MAX},
    [TYPE_INT4] = {S8, 4, true, INT8_MIN, INT8_MAX},
    [TYPE_UINT4] = {U8, 4, true, 0, UINT8_MAX},
    [TYPE_INT2] = {S8, 2, true, INT8_MIN, INT8_MAX},
    [TYPE_BOOL] = {B8, 8},
    [TYPE_COMPLEX64] = {COMPLEX, 64},
    [TYPE_RESOURCE] = {HANDLE, 32},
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
    /* Large models keep their data after the FlatBuffer. An offset of 1 is the converter's placeholder. */
    const uint64_t offset = flat_unsigned(buffer, BUFFER_OFFSET, 8, 0);
    const uint64_t size = offset > 1 ? flat_unsigned(buffer, BUFFER_SIZE, 8, 0) : data.count;
    stored.data = nnport_flat_span(&file->bytes, offset > 1 ? offset : data.at, size);
    stored.size = (size_t)size;
    return stored;
}

static flat_bytes stored_bytes(const model_file *file, flat_table tensor) {
    return nnport_buffer_bytes(file, (uint32_t)flat_int(tensor, TENSOR_BUFFER));
}

bool nnport_tensor_is_supported(const model_file *file, flat_table tensor) {
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    return type < TYPE_COUNT && types[type].bits && (!types[type].widened || stored_bytes(file, tensor).size);
}

static nnport_shape read_shape(scope *s, flat_table tensor, uint32_t slot) {
    const flat_vector dims = flat_list(tensor, slot);
    const char *name = nnport_flat_string(tensor, TENSOR_NAME);
    if (dims.count > NNPORT_MAX_RANK)
        REFUSE(s, "tensor \"%.80s\": expected a rank of at most %d, found %u", name, NNPORT_MAX_RANK, dims.count);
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
    return read_shape(s, tensor, flat_list(tensor, TENSOR_SIGNATURE).count ? TENSOR_SIGNATURE : TENSOR_SHAPE);
}

static float scale_at(scope *s, flat_vector scales, uint32_t i) {
    const float scale = flat_float_at(scales, i);
    if (!(scale >= 0 && scale <= FLT_MAX)) REFUSE(s, "damaged: expected a finite scale above 0, found %g", scale);
    return scale;
}

static flat_vector zero_points(flat_table quantisation) {
    return nnport_flat_vector(quantisation, QUANT_ZERO_POINTS, 8);
}

static int64_t zero_point_at(flat_vector points, uint32_t i) {
    return points.count
               ? (int64_t)flat_read(points.bytes, nnport_flat_item(points, points.count == 1 ? 0 : i, "zero point"), 8)
               : 0;
}

/* The form of the stored numbers: with a scale for each channel or block, they count as plain integers. */
static value *stored_form(net *n, flat_table tensor) {
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE);
    if (type >= TYPE_COUNT || !types[type].bits)
        REFUSE(n->scope, "%s tensors are not supported", nnport_file_type_name(type));
    value *v = nnport_net_value(n, OF_TYPE(types[type].operand_type));
    v->shape = read_shape(n->scope, tensor, TENSOR_SHAPE);
    const flat_table quantisation = flat_child(tensor, TENSOR_QUANTISATION);
    const flat_vector scales = flat_list(quantisation, QUANT_SCALES);
    const bool narrow = type_is_q8(v->type) || v->type == SYM16 || v->type == U16;
    if (scales.count == 1 && (narrow || is_integer(v))) v->file_scale = scale_at(n->scope, scales, 0);
    if (!narrow && !is_integer(v)) return v;
    const int64_t zero_point = v->file_scale != 0 ? zero_point_at(zero_points(quantisation), 0) : 0;
    if (zero_point < types[type].low || zero_point > types[type].high)
        REFUSE(n->scope, "tensor \"%.80s\": expected a zero point from %d to %d, found %" PRId64,
               nnport_flat_string(tensor, TENSOR_NAME), types[type].low, types[type].high, zero_point);
    if (!narrow) {
        v->file_zero_point = (int32_t)zero_point;
        return v;
    }
    v->scale = v->file_scale != 0 ? v->file_scale : 1;
    v->zero_point = (int32_t)zero_point;
    return v;
}

value *nnport_tensor_form(net *n, flat_table tensor) {
    value *v = stored_form(n, tensor);
    const char *only_constants = flat_child(tensor, TENSOR_SPARSITY).at ? "sparsity" : NULL;
    if (flat_byte(flat_child(tensor, TENSOR_QUANTISATION), QUANT_DETAILS_KIND)) only_constants = "quantisation details";
    if (only_constants)
        REFUSE(n->scope, "tensor \"%.80s\" has %s, which only a constant may have",
               nnport_flat_string(tensor, TENSOR_NAME), only_constants);
    if (is_quantised(v) && flat_list(flat_child(tensor, TENSOR_QUANTISATION), QUANT_SCALES).count > 1) {
        v->type = F32; /* only constants can have a scale for each channel */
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
    for (size_t i = 0; i < count; i++) {
        const unsigned field = (unsigned)stored[i * bits / 8] >> (i * bits % 8) & ((1U << bits) - 1);
        bytes[i] = (uint8_t)((field ^ sign) - sign);
    }
    return bytes;
}

/* Dense, aligned elements of the value's type. */
static const void *read_elements(scope *s, flat_table tensor, const value *v, flat_bytes stored) {
    const uint8_t type = flat_byte(tensor, TENSOR_TYPE), bits = types[type].bits;
    const flat_table sparsity = flat_child(tensor, TENSOR_SPARSITY);
    const uint64_t held = (uint64_t)stored.size * 8 / bits, count = sparsity.at ? held : shape_count(&v->shape);
    if (count > held)
        REFUSE(s, "damaged: tensor \"%.80s\" needs %" PRIu64 " elements, but its buffer holds %" PRIu64,
               nnport_flat_string(tensor, TENSOR_NAME), count, held);
    const size_t size = v->type == COMPLEX ? 8 : type_size(v->type);
    const void *elements = types[type].widened ? widen(s, type, stored.data, count) : stored.data;
    if (sparsity.at) return nnport_densify(sparsity, &v->shape, elements, count, size);
    return (uintptr_t)elements & (size - 1) ? memcpy(nnport_scope_alloc(s, count, size), elements, count * size)
                                            : elements;
}

static value *split_complex(net *n, value *v) {
    for (size_t part = 0; part < 2; part++) {
        float *data;
        v->parts[part] = nnport_constant(n, OF_TYPE(F32), v->shape, (void *)&data);
        for (size_t i = 0; i < shape_count(&v->shape); i++) data[i] = ((const float *)v->data)[2 * i + part];
    }
    v->data = NULL;
    return v;
}

/* A tensor's scales and zero points, shaped so that they broadcast along its quantised dimension. */
typedef struct {
    value *scales, *zero_points;
    uint32_t axis;
    bool symmetric;
} channel_steps;

static channel_steps steps_of(net *n, const value *v, flat_table quantisation) {
    const flat_vector stored = flat_list(quantisation, QUANT_SCALES), offsets = zero_points(quantisation);
    channel_steps steps = {.symmetric = true};
    nnport_shape along = {0};
    if (stored.count > 1) {
        const uint32_t rank = nnport_rank(n, v);
        steps.axis = rank == 1 ? 0 : nnport_axis(n, flat_int(quantisation, QUANT_DIMENSION), rank);
        if (stored.count != v->shape.dim[steps.axis])
            REFUSE(n->scope, "damaged: expected %u scales for dimension %u, found %u", v->shape.dim[steps.axis],
                   steps.axis, stored.count);
        along = (nnport_shape){rank - steps.axis, {stored.count}};
        for (uint32_t i = 1; i < along.rank; i++) along.dim[i] = 1;
    }
    float *scales, *points;
    steps.scales = nnport_constant(n, OF_TYPE(F32), along, (void *)&scales);
    steps.zero_points = nnport_constant(n, OF_TYPE(F32), along, (void *)&points);
    for (uint32_t i = 0; i < stored.count; i++) {
        const float given = scale_at(n->scope, stored, i);
        scales[i] = given > 0 ? given : 0x1p-60f; /* a channel of zeros may have a scale of 0, which NNAPI refuses */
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
    return has_scales(quantisation) ? steps_of(n, stored_form(n, tensor), quantisation).scales : NULL;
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
        for (uint32_t i = 0; i < shape_count(&zero_point->shape); i++) points[i] = zero_point_at(offsets, i);
        integers = subtract(n, nnport_cast(n, integers, zero_point), zero_point);
    }
    return multiply(n, nnport_cast(n, integers, OF_TYPE(F32)), steps.scales);
}

/* Symmetric int8 keeps its scales; NNAPI has no type for the others, which become floats. */
static value *with_channel_scales(net *n, value *v, flat_table quantisation) {
    const channel_steps steps = steps_of(n, v, quantisation);
    if (v->type != S8 || !steps.symmetric)
        return multiply(n, subtract(n, nnport_real(n, v), steps.zero_points), steps.scales);
    *v = (value){.type = PC8,
                 .shape = v->shape,
                 .channel_dim = steps.axis,
                 .channel_scales = steps.scales->data,
                 .data = v->data};
    return v;
}

static value *plain_constant(net *n, const model_file *file, flat_table tensor) {
    if (flat_int(tensor, TENSOR_EXTERNAL_BUFFER))
        REFUSE(
            n->scope,
            "its weights lie in another file (external_buffer), which is not supported: convert it to a single file");
    value *v = stored_form(n, tensor);
    const flat_bytes stored = stored_bytes(file, tensor);
    if (v->type == HANDLE || (!stored.size && !is_empty(v) && !flat_child(tensor, TENSOR_SPARSITY).at)) return NULL;
    v->data = stored.size || !is_empty(v) ? read_elements(n->scope, tensor, v, stored) : NEW(n->scope, char, 1);
    return v;
}

/* The scales or zero points of blocks, as floats. */
static value *block_numbers(net *n, const model_file *file, const subgraph *g, int32_t index) {
    nnport_schema_check_tensor(tensor_at(g, index));
    value *numbers = plain_constant(n, file, tensor_at(g, index));
    if (!numbers) REFUSE(n->scope, "damaged: tensor %d should hold the scales or zero points of blocks", index);
    return nnport_cast(n, numbers, OF_TYPE(F32));
}

/* Applies an operation to each block of x and its number. The last block along a dimension may be cut short. */
static value *for_each_block(net *n, int32_t code, value *x, const int32_t *block, value *numbers) {
    const nnport_shape whole = x->shape;
    expect_rank(n, numbers, whole.rank, "the scales and zero points of blocks");
    int32_t split[2 * NNPORT_MAX_RANK], spread[2 * NNPORT_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t d = 0; d < whole.rank; d++) {
        const int32_t size = nnport_dim(n, x, d), given = nnport_dim(n, numbers, d);
        if (block[d] < 1) REFUSE(n->scope, "damaged: expected a block size of at least 1, found %d", block[d]);
        const int32_t length = MIN(block[d], size), count = (size - 1) / length + 1;
        if (given != 1 && given != count)
            REFUSE(n->scope, "damaged: expected scales and zero points for %d blocks along dimension %u, found %d",
                   count, d, given);
        x = nnport_pad_along(n, x, d, 0, (length - size % length) % length);
        split[rank] = count;
        spread[rank++] = given;
        if (length == 1) continue;
        split[rank] = length;
        spread[rank++] = 1;
    }
    value *blocks = nnport_reshape(n, x, nnport_int_vector(n, split, rank));
    blocks = arithmetic(n, code, blocks, nnport_reshape(n, numbers, nnport_int_vector(n, spread, rank)));
    x = nnport_reshape(n, blocks, nnport_shape_of(n, x));
    for (uint32_t d = 0; d < whole.rank; d++) x = nnport_slice_along(n, x, d, 0, (int32_t)whole.dim[d]);
    return x;
}

/* Each block has a scale, and perhaps a zero point, in other tensors. Without a shape, a block is a run of elements. */
static value *with_block_scales(net *n, const model_file *file, const subgraph *g, value *v, flat_table details) {
    *v = (value){.type = v->type, .shape = v->shape, .scale = 1, .data = v->data};
    value *x = nnport_real(n, v), *scales = block_numbers(n, file, g, flat_int(details, BLOCKWISE_SCALES));
    if (is_empty(x)) return x;
    const flat_vector shape = flat_list(details, BLOCKWISE_SHAPE);
    if (shape.count && shape.count != v->shape.rank)
        REFUSE(n->scope, "damaged: expected a block_shape of rank %u, found %u", v->shape.rank, shape.count);
    int32_t block[NNPORT_MAX_RANK] = {1, flat_int(details, BLOCKWISE_SIZE)};
    for (uint32_t d = 0; d < shape.count; d++) block[d] = flat_int_at(shape, d);

    /* -1 stands for none. Writers of runs also leave the field out, and then tensor 0 is something else. */
    const int32_t points_at = flat_int(details, BLOCKWISE_ZERO_POINTS);
    bool has_points = points_at >= 0;
    if (!points_at && !shape.count) {
        const value *first = plain_constant(n, file, tensor_at(g, 0));
        has_points = first && flat_int(details, BLOCKWISE_SCALES) && shape_equal(&first->shape, &scales->shape);
    }
    value *points = has_points ? block_numbers(n, file, g, points_at) : NULL;
    if (!shape.count) {
        if (block[1] < 1) REFUSE(n->scope, "damaged: expected a block_size of at least 1, found %d", block[1]);
        x = RESHAPE(n, x, -1, block[1]);
        scales = RESHAPE(n, scales, -1, 1);
        if (points) points = RESHAPE(n, points, -1, 1);
    }
    if (points) x = for_each_block(n, NN(SUB), x, block, points);
    return nnport_reshape(n, for_each_block(n, NN(MUL), x, block, scales), nnport_shape_of(n, v));
}

value *nnport_tensor_constant(net *n, const model_file *file, const subgraph *g, flat_table tensor) {
    value *v = plain_constant(n, file, tensor);
    if (!v) return NULL;
    const flat_table quantisation = flat_child(tensor, TENSOR_QUANTISATION);
    const uint8_t details = flat_byte(quantisation, QUANT_DETAILS_KIND);
    if (details && !is_quantised(v))
        REFUSE(n->scope, "quantisation details are not supported for %s tensors",
               nnport_file_type_name(flat_byte(tensor, TENSOR_TYPE)));
    if (v->type == COMPLEX) return split_complex(n, v);
    if (!is_quantised(v)) return v;
    if (details) return with_block_scales(n, file, g, v, flat_child(quantisation, QUANT_DETAILS));
    return flat_list(quantisation, QUANT_SCALES).count > 1 ? with_channel_scales(n, v, quantisation) : v;
}
