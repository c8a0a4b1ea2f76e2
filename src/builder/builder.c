#include <math.h>

#include "base/alloc.h"
#include "builder/draft.h"
#include "graph/limits.h"
#include "graph/vendor.h"
#include "ops/signature.h"

/* Makes room in one of the builder's arrays, which its graph shows. */
#define GROW(b, array, needed) \
    (RESERVE((b)->array, (b)->room.array, needed) && ((b)->graph.array = (b)->array))

nnport_builder *nnport_builder_create(void) {
    nnport_builder *b = calloc(1, sizeof *b);
    if (!b || !GROW(b, pools, FIRST_CLIENT_POOL)) {
        free(b);
        return NULL;
    }
    b->graph.size = sizeof b->graph;
    while (b->graph.pool_count < FIRST_CLIENT_POOL)
        b->pools[b->graph.pool_count++] = (nnport_pool){.fd = -1};
    return b;
}

static void free_one(nnport_builder *b) {
    free(b->operands);
    free((void *)b->uncopied);
    free(b->operations);
    free(b->indices);
    free(b->ends);
    free(b->pools);
    free(b->small_values);
    free(b->large_values);
    free((void *)b->referenced);
    free(b);
}

void nnport_builder_free(nnport_builder *b) {
    for (nnport_builder *next; b; b = next) {
        next = b->owned;
        free_one(b);
    }
}

static bool is_extended(const nnport_builder *b) { return b->graph.flags & NNPORT_GRAPH_EXTENDED; }

static void set_flag(nnport_builder *b, uint32_t flag, bool on) {
    b->graph.flags = on ? b->graph.flags | flag : b->graph.flags & ~flag;
}

void nnport_builder_set_relaxed(nnport_builder *b, bool relaxed) {
    set_flag(b, NNPORT_GRAPH_RELAXED, relaxed);
}

int nnport_builder_set_extended(nnport_builder *b, bool extended, nnport_status *st) {
    if (b->graph.operand_count)
        return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "the model already has operands");
    set_flag(b, NNPORT_GRAPH_EXTENDED, extended);
    return 0;
}

const char *nnport_lifetime_text(uint32_t lifetime) {
    static const char *const texts[] = {
        [NNPORT_TEMPORARY] = "a temporary", [NNPORT_INPUT] = "a model input",
        [NNPORT_OUTPUT] = "a model output", [NNPORT_CONSTANT] = "a constant",
        [NNPORT_OMITTED] = "omitted",       [NNPORT_SUBGRAPH] = "a referenced model",
    };
    return texts[lifetime];
}

/* ---- Operands. ---- */

static bool is_tensor(int32_t type) {
    return is_vendor_code(type) ? nnport_vendor_type(type)->tensor
                                : element_size(type) && !type_is_scalar(type);
}

static int check_quantisation(const ANeuralNetworksOperandType *type, nnport_status *st) {
    const int32_t code = type->type;
    if (code == I32) return 0; /* NNAPI leaves it to finish */
    const bool scaled = type_is_quantised(code) && code != PC8;
    if (scaled ? !(type->scale > 0 && isfinite(type->scale)) : type->scale != 0)
        return refuse(st, "the scale of a %s must be %s, not %g", nnport_type_name(code),
                      scaled ? "finite and above 0" : "0", type->scale);
    const int32_t low = code == S8 ? INT8_MIN : code == S16 ? INT16_MIN : 0;
    const int32_t high = code == S8    ? INT8_MAX
                         : code == U8  ? UINT8_MAX
                         : code == S16 ? INT16_MAX
                         : code == U16 ? UINT16_MAX
                                       : 0;
    if (type->zeroPoint >= low && type->zeroPoint <= high) return 0;
    if (!high)
        return refuse(st, "the zero point of a %s must be 0, not %d", nnport_type_name(code),
                      type->zeroPoint);
    return refuse(st, "the zero point of a %s must be from %d to %d, not %d",
                  nnport_type_name(code), low, high, type->zeroPoint);
}

int nnport_operand_from_type(const ANeuralNetworksOperandType *type, bool extended,
                             nnport_operand *operand, nnport_status *st) {
    const int32_t code = type->type;
    const uint32_t rank = type->dimensionCount;
    if ((code == I64 || type_is_rare(code)) && !extended)
        return refuse(st, "only extended models have type %d, %s", code, nnport_type_name(code));
    if (code >= 1 << EXTENSION_SHIFT && !nnport_vendor_type(code))
        return refuse(st, "no device declares the extension type %#x", (unsigned)code);
    if (is_vendor_code(code) && !nnport_vendor_is_usable(code))
        return refuse(st, "two devices describe the extension of type %#x differently",
                      (unsigned)code);
    if (!element_size(code) && code != ANEURALNETWORKS_MODEL && code != OEM_SCALAR)
        return refuse(st, "there is no operand type %d", code);
    if (!rank != !type->dimensions)
        return refuse(st, "dimensionCount is %u, but dimensions is %s", rank,
                      rank ? "null" : "not null");
    if (rank && !is_tensor(code))
        return refuse(st, "a %s is a scalar, so dimensionCount must be 0, not %u",
                      nnport_type_name(code), rank);
    if (rank > NNPORT_MAX_RANK)
        return refuse(st, "the rank must be %d or less, not %u", NNPORT_MAX_RANK, rank);

    *operand = (nnport_operand){.type = code, .scale = type->scale, .zero_point = type->zeroPoint};
    nnport_shape *shape = &operand->shape;
    shape->rank = rank || !is_tensor(code) ? rank : NNPORT_UNKNOWN;
    uint64_t bytes = element_size(code);
    for (uint32_t i = 0; i < rank; i++) {
        const uint32_t size = type->dimensions[i];
        if (size == NNPORT_UNKNOWN)
            return refuse(st, "dimension %u must be below %u; an unknown size is 0", i, size);
        shape->dim[i] = size ? size : NNPORT_UNKNOWN;
        bytes = saturating_mul(bytes, MAX(size, 1));
    }
    if (bytes > MAX_TENSOR_BYTES)
        return refuse(st, "a %s of shape %s passes the limit of %u bytes", nnport_type_name(code),
                      SHAPE_TEXT(shape), MAX_TENSOR_BYTES);
    return check_quantisation(type, st);
}

int nnport_builder_add_operand(nnport_builder *b, const ANeuralNetworksOperandType *type,
                               nnport_status *st) {
    const uint32_t index = b->graph.operand_count;
    if (index == MAX_OPERANDS)
        return refuse(st, "the model has reached the limit of %d operands", MAX_OPERANDS);
    nnport_operand operand;
    if (nnport_operand_from_type(type, is_extended(b), &operand, st)) {
        nnport_status_prefix(st, "operand %u", index);
        return ANEURALNETWORKS_BAD_DATA;
    }
    if (!GROW(b, operands, index + 1ull) || !RESERVE(b->uncopied, b->room.uncopied, index + 1ull))
        return nnport_out_of_memory(st, "another operand");
    b->operands[b->graph.operand_count++] = operand;
    return 0;
}

static int check_index(const nnport_builder *b, int64_t index, nnport_status *st) {
    if (index >= 0 && index < b->graph.operand_count) return 0;
    return refuse(st, "there is no operand %lld: the model has %u", (long long)index,
                  b->graph.operand_count);
}

int nnport_builder_set_rank_zero(nnport_builder *b, int32_t index, nnport_status *st) {
    TRY(check_index(b, index, st));
    nnport_operand *o = &b->operands[index];
    if (!is_extended(b)) return refuse(st, "only extended models have tensors of rank 0");
    if (!is_tensor(o->type) || (o->shape.rank && o->shape.rank != NNPORT_UNKNOWN))
        return refuse(st, "operand %d must be a tensor without dimensions, not a %s of shape %s",
                      index, nnport_type_name(o->type), SHAPE_TEXT(&o->shape));
    o->shape.rank = 0;
    return 0;
}

static int copy_small_value(nnport_builder *b, const void *data, size_t length, nnport_span *span,
                            nnport_status *st) {
    nnport_pool *pool = &b->pools[POOL_OF_SMALL_VALUES];
    const uint64_t padded = round_up(length, sizeof(int64_t));
    if (!RESERVE(b->small_values, b->room.small_values, pool->length + padded))
        return nnport_out_of_memory(st, "a constant");
    memcpy(b->small_values + pool->length, data, length);
    memset(b->small_values + pool->length + length, 0, padded - length);
    *span = (nnport_span){POOL_OF_SMALL_VALUES, (uint32_t)length, pool->length};
    pool->data = b->small_values;
    pool->length += padded;
    return 0;
}

/* Only the latest pool is reused, which keeps a model of many memories from taking quadratic
 * time. */
static int make_latest(nnport_builder *b, const nnport_pool *pool, nnport_status *st) {
    const uint32_t count = b->graph.pool_count;
    if (count > FIRST_CLIENT_POOL && same_pool(&b->pools[count - 1], pool)) return 0;
    if (!GROW(b, pools, count + 1ull)) return nnport_out_of_memory(st, "another pool");
    b->pools[b->graph.pool_count++] = *pool;
    return 0;
}

int nnport_builder_share_channel_scales(nnport_builder *b, uint32_t index, uint32_t axis,
                                        const nnport_pool *pool, const float *scales,
                                        nnport_status *st) {
    TRY(make_latest(b, pool, st));
    nnport_operand *o = &b->operands[index];
    o->extra = (nnport_span){b->graph.pool_count - 1, o->shape.dim[axis] * (uint32_t)sizeof(float),
                             (uintptr_t)scales - (uintptr_t)pool->data};
    o->channel_dim = axis;
    return 0;
}

int nnport_builder_set_channel_scales(nnport_builder *b, int32_t index,
                                      const ANeuralNetworksSymmPerChannelQuantParams *params,
                                      nnport_status *st) {
    TRY(check_index(b, index, st));
    nnport_operand *o = &b->operands[index];
    const uint32_t axis = params->channelDim, count = params->scaleCount;
    if (o->type != PC8)
        return refuse(st, "operand %d must be a %s, not a %s", index, nnport_type_name(PC8),
                      nnport_type_name(o->type));
    if (o->shape.rank == NNPORT_UNKNOWN || axis >= o->shape.rank ||
        o->shape.dim[axis] == NNPORT_UNKNOWN)
        return refuse(st, "operand %d: channelDim must be a known dimension of %s, not %u", index,
                      SHAPE_TEXT(&o->shape), axis);
    if (count != o->shape.dim[axis])
        return refuse(st, "operand %d: scaleCount must be %u, the size of dimension %u, not %u",
                      index, o->shape.dim[axis], axis, count);
    if (!params->scales)
        return refuse(st, "operand %d: scaleCount is %u, but scales is null", index, count);
    for (uint32_t i = 0; i < count; i++)
        if (!(params->scales[i] > 0 && isfinite(params->scales[i])))
            return refuse(st, "operand %d: scale %u must be finite and above 0, not %g", index, i,
                          params->scales[i]);
    TRY(copy_small_value(b, params->scales, count * sizeof(float), &o->extra, st));
    o->channel_dim = axis;
    return 0;
}

int nnport_builder_set_extension_data(nnport_builder *b, int32_t index, const void *data,
                                      size_t length, nnport_status *st) {
    TRY(check_index(b, index, st));
    nnport_operand *o = &b->operands[index];
    if (!is_vendor_code(o->type))
        return refuse(st, "operand %d must have an extension's type, not %s", index,
                      nnport_type_name(o->type));
    if (length > INT32_MAX)
        return refuse(st, "operand %d: expected under 2 GiB of data, not %zu bytes", index, length);
    if (length) return copy_small_value(b, data, length, &o->extra, st);
    o->extra = (nnport_span){0};
    return 0;
}

/* ---- Values. The last call wins. ---- */

static int check_length(const nnport_builder *b, int32_t index, size_t length, nnport_status *st) {
    const nnport_operand *o = &b->operands[index];
    if (!shape_is_known(&o->shape))
        return refuse(st, "operand %d needs a known shape to take a value, not %s%s", index,
                      SHAPE_TEXT(&o->shape),
                      o->shape.rank == NNPORT_UNKNOWN
                          ? " (a tensor without dimensions has an unknown rank)"
                          : "");
    const size_t size = shape_count(&o->shape) * element_size(o->type);
    if (length && (o->type == OEM_SCALAR ? length <= UINT32_MAX : length == size)) return 0;
    return refuse(st, "operand %d, a %s of shape %s, takes %zu bytes, not %zu", index,
                  nnport_type_name(o->type), SHAPE_TEXT(&o->shape), size, length);
}

static int assign(nnport_builder *b, int32_t index, nnport_lifetime lifetime, nnport_span value) {
    b->operands[index].lifetime = lifetime;
    b->operands[index].value = value;
    return 0;
}

int nnport_builder_set_value(nnport_builder *b, int32_t index, const void *data, size_t length,
                             nnport_status *st) {
    TRY(check_index(b, index, st));
    if (!data) return assign(b, index, NNPORT_OMITTED, (nnport_span){0});
    TRY(check_length(b, index, length, st));
    nnport_span value = {POOL_OF_LARGE_VALUES, (uint32_t)length};
    if (length <= ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES)
        TRY(copy_small_value(b, data, length, &value, st));
    b->uncopied[index] = data;
    return assign(b, index, NNPORT_CONSTANT, value);
}

int nnport_builder_set_value_from_pool(nnport_builder *b, int32_t index, const nnport_pool *pool,
                                       size_t offset, size_t length, nnport_status *st) {
    TRY(check_index(b, index, st));
    TRY(check_length(b, index, length, st));
    if (saturating_add(offset, length) > pool->length)
        return refuse(st, "operand %d: %zu bytes at offset %zu lie outside a memory of %llu bytes",
                      index, length, offset, (unsigned long long)pool->length);
    if (pool->data &&
        ((uintptr_t)pool->data + offset) % element_alignment(b->operands[index].type)) {
        b->uncopied[index] = (const char *)pool->data + offset;
        return assign(b, index, NNPORT_CONSTANT,
                      (nnport_span){POOL_OF_LARGE_VALUES, (uint32_t)length});
    }
    TRY(make_latest(b, pool, st));
    return assign(b, index, NNPORT_CONSTANT,
                  (nnport_span){b->graph.pool_count - 1, (uint32_t)length, offset});
}

int nnport_builder_set_value_from_graph(nnport_builder *b, int32_t index, const nnport_graph *graph,
                                        nnport_status *st) {
    TRY(check_index(b, index, st));
    if (!RESERVE(b->referenced, b->room.referenced, b->referenced_count + 1ull))
        return nnport_out_of_memory(st, "another referenced model");
    b->referenced[b->referenced_count] = graph;
    return assign(b, index, NNPORT_SUBGRAPH, (nnport_span){.offset = b->referenced_count++});
}

/* ---- Operations, inputs and outputs. ---- */

static int check_indices(const nnport_builder *b, const char *what, uint32_t count,
                         const uint32_t *indices, nnport_status *st) {
    if (!count) return refuse(st, "there must be at least one %s", what);
    if (count > MAX_LIST_LENGTH)
        return refuse(st, "%u %ss pass the limit of %d", count, what, MAX_LIST_LENGTH);
    for (uint32_t i = 0; i < count; i++)
        if (check_index(b, indices[i], st)) {
            nnport_status_prefix(st, "%s %u", what, i);
            return ANEURALNETWORKS_BAD_DATA;
        }
    return 0;
}

int nnport_builder_add_operation(nnport_builder *b, int32_t code, uint32_t input_count,
                                 const uint32_t *inputs, uint32_t output_count,
                                 const uint32_t *outputs, nnport_status *st) {
    nnport_graph *graph = &b->graph;
    if (graph->operation_count == MAX_OPERATIONS)
        return refuse(st, "the model has reached the limit of %d operations", MAX_OPERATIONS);
    const nnport_operation operation = {code, graph->index_count, input_count, output_count,
                                        graph->operation_count};
    if (check_indices(b, "input", input_count, inputs, st) ||
        check_indices(b, "output", output_count, outputs, st))
        return nnport_blame_operation(&operation, st);
    if (!GROW(b, operations, graph->operation_count + 1ull) ||
        !GROW(b, indices, (uint64_t)operation.first + input_count + output_count))
        return nnport_out_of_memory(st, "another operation");
    memcpy(b->indices + operation.first, inputs, input_count * sizeof *inputs);
    memcpy(b->indices + operation.first + input_count, outputs, output_count * sizeof *outputs);
    TRY(nnport_check_signature(graph, b->referenced, &operation, st));
    graph->index_count += input_count + output_count;
    b->operations[graph->operation_count++] = operation;
    return 0;
}

int nnport_builder_identify(nnport_builder *b, uint32_t input_count, const uint32_t *inputs,
                            uint32_t output_count, const uint32_t *outputs, nnport_status *st) {
    if (input_count || !is_extended(b)) TRY(check_indices(b, "input", input_count, inputs, st));
    TRY(check_indices(b, "output", output_count, outputs, st));
    const size_t count = (size_t)input_count + output_count;
    uint32_t *ends = alloc_array(count, sizeof *ends);
    if (!ends) return nnport_out_of_memory(st, "the inputs and outputs");
    for (size_t i = 0; i < count; i++) {
        const nnport_lifetime role = i < input_count ? NNPORT_INPUT : NNPORT_OUTPUT;
        ends[i] = i < input_count ? inputs[i] : outputs[i - input_count];
        nnport_operand *o = &b->operands[ends[i]];
        if (o->lifetime != NNPORT_TEMPORARY) {
            nnport_status_set(st, ANEURALNETWORKS_BAD_DATA,
                              "operand %u cannot be %s: it is already %s", ends[i],
                              nnport_lifetime_text(role), nnport_lifetime_text(o->lifetime));
            while (i--) b->operands[ends[i]].lifetime = NNPORT_TEMPORARY;
            free(ends);
            return ANEURALNETWORKS_BAD_DATA;
        }
        o->lifetime = role;
    }
    free(b->ends);
    b->graph.inputs = b->ends = ends;
    b->graph.outputs = ends + input_count;
    b->graph.input_count = input_count;
    b->graph.output_count = output_count;
    return 0;
}
