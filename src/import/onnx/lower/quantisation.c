#include "import/onnx/lower/quantisation.h"

#include <float.h>

const void *nnport_raw_bytes(const value *x) {
    if (nnport_producer_of(x).code == NN(RESHAPE)) x = nnport_producer_input(x, 0);
    if (nnport_producer_of(x).code == NNPORT_OP_BITCAST) x = nnport_producer_input(x, 0);
    return x->data;
}

static bool are_usable_scales(const value *scales) {
    if (!scales->data || scales->type != F32 || is_empty(scales)) return false;
    const float *scale = scales->data, *end = scale + element_count(scales);
    while (scale < end && *scale >= FLT_MIN && *scale <= FLT_MAX) scale++;
    return scale == end;
}

const value *nnport_byte_form(net *n, quantiser q, int32_t type) {
    const double zero_point = q.zero_point ? nnport_lone_number(n, q.zero_point) : 0;
    if (!type_is_q8(type) || element_count(q.scale) != 1 || !are_usable_scales(q.scale) ||
        isnan(zero_point) || (q.zero_point && q.zero_point->type != type))
        return NULL;
    const float scale = *(const float *)q.scale->data;
    return nnport_net_value(
        n, &(value){.type = type, .scale = scale, .zero_point = (int32_t)zero_point});
}

/* Scales or zero points, shaped to broadcast against x. */
static value *spread(net *n, value *numbers, const value *x, quantiser q) {
    if (element_count(numbers) == 1) return nnport_along(n, numbers, 0, x);
    const uint32_t axis = nnport_axis(n, q.axis, rank_of(x));
    if (q.block <= 0) return nnport_along(n, numbers, axis, x);
    expect_rank(n, numbers, rank_of(x), "the scales");
    value *blocks = over(n, nnport_positions(n, x->shape.dim[axis], 0, 1), (double)q.block);
    return gather(n, numbers, axis, blocks);
}

/* ---- To floats. ---- */

value *nnport_dequantised(net *n, value *stored) {
    value *y = EMIT_AS(n, OF_TYPE(F32), NN(DEQUANTIZE), stored);
    y->as_stored = stored;
    return y;
}

static value *labelled(net *n, value *x, const value *form) {
    value *source = nnport_producer_of(x).code == NN(CAST) ? nnport_producer_input(x, 0) : x;
    return same_form(source, form) ? source : nnport_cast(n, x, form);
}

/* Symmetric weights with a scale for each channel, or NULL. */
static value *with_channel_scales(net *n, const value *x, quantiser q) {
    if (!x->data || x->type != S8 || q.block || rank_of(x) < 2 || !are_usable_scales(q.scale) ||
        !nnport_is_zero(q.zero_point))
        return NULL;
    const uint32_t axis = nnport_axis(n, q.axis, rank_of(x));
    if (element_count(q.scale) != x->shape.dim[axis]) return NULL;
    value *stored = nnport_net_value(
        n, &(value){.type = PC8, .channel_dim = axis, .channel_scales = q.scale->data});
    stored->shape = x->shape;
    stored->data = x->data;
    return stored;
}

/* A matrix whose blocks are all of one size, or NULL. */
static value *by_blocks(net *n, value *x, quantiser q) {
    if (!type_is_q8(x->type) || rank_of(x) != 2) return NULL;
    nnport_shape blocks = SHAPE(1, 1);
    if (element_count(q.scale) != 1) {
        const uint32_t axis = nnport_axis(n, q.axis, 2);
        if (q.block > 0 && x->shape.dim[axis] % q.block) return NULL;
        if (q.block > 0) blocks = x->shape;
        blocks.dim[axis] = (uint32_t)(x->shape.dim[axis] / MAX(q.block, 1));
    }
    value *zero_points = omitted(n, F32);
    if (!nnport_is_zero(q.zero_point)) {
        zero_points = as_float32(n, q.zero_point);
        zero_points = element_count(zero_points) == 1 ? nnport_expanded(n, zero_points, blocks)
                                                      : nnport_reshaped(n, zero_points, blocks);
    }
    value *scales = nnport_reshaped(n, as_float32(n, q.scale), blocks);
    return EMIT_AS(n, OF_TYPE(F32), NNPORT_OP_DEQUANTIZE_BLOCKS, x, scales, zero_points);
}

/* A constant whatever its size, as a layer on bytes must read it. NULL if x is no bias. */
static value *real_bias(net *n, const value *x, quantiser q) {
    const size_t count = element_count(x), scale_count = element_count(q.scale);
    if (x->type != I32 || !x->data || rank_of(x) != 1 || !q.scale->data || q.scale->type != F32 ||
        !nnport_is_zero(q.zero_point) || (scale_count != 1 && scale_count != count))
        return NULL;
    float *numbers;
    value *y = nnport_table(n, F32, x->shape, (void *)&numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)((const int32_t *)x->data)[i] *
                     ((const float *)q.scale->data)[scale_count > 1 ? i : 0];
    return y;
}

value *nnport_dequantise_linear(net *n, value *x, quantiser q) {
    if (is_float(x) || x->type == B8) REFUSE(n->scope, "expected integers to dequantise");
    if (is_empty(x)) return as_float32(n, x);
    const value *form = nnport_byte_form(n, q, x->type);
    value *stored = form ? labelled(n, x, form) : with_channel_scales(n, x, q);
    if (stored) return nnport_dequantised(n, stored);
    value *y = by_blocks(n, x, q);
    if (!y) y = real_bias(n, x, q);
    if (y) return y;
    y = as_float32(n, x);
    if (!nnport_is_zero(q.zero_point))
        y = subtract(n, y, spread(n, as_float32(n, q.zero_point), x, q));
    return multiply(n, y, spread(n, as_float32(n, q.scale), x, q));
}

/* ---- To integers. Halves go to the even one. ---- */

static float rounded_byte(float x, float scale, float zero_point, int32_t type) {
    const float lowest = type == U8 ? 0 : INT8_MIN;
    return fminf(fmaxf(nearbyintf(x / scale) + zero_point, lowest), lowest + UINT8_MAX);
}

/* Files that were trained for quantisation hold float weights. NULL if x is anything else. */
static value *quantised_weights(net *n, const site *op, const value *x, quantiser q, int32_t type) {
    lasting_constants *constants = constants_of(op);
    const char *floats = x->type == F32 ? nnport_raw_bytes(x) : NULL;
    const size_t channels = element_count(q.scale), count = element_count(x);
    if (!floats || !count || !type_is_q8(type) || q.block || !are_usable_scales(q.scale) ||
        (q.zero_point && (!q.zero_point->data || element_count(q.zero_point) != channels)))
        return NULL;
    const uint32_t axis = channels > 1 ? nnport_axis(n, q.axis, rank_of(x)) : 0;
    if (channels > 1 && channels != x->shape.dim[axis]) return NULL;
    const uint64_t run = channels > 1 ? shape_span(&x->shape, axis + 1, rank_of(x)) : count;

    const uint64_t facts[] = {(uintptr_t)floats, count, run, (uint64_t)type};
    uint64_t key = nnport_constant_key(q.scale->data, length_of(q.scale),
                                       nnport_constant_key(facts, sizeof facts, 0));
    if (q.zero_point) key = nnport_constant_key(q.zero_point->data, length_of(q.zero_point), key);
    const bool lasts = nnport_pool_around(constants, floats);
    value *y = nnport_net_value(n, PLAIN(type));
    y->shape = x->shape;
    y->data = lasts ? nnport_kept_constant(constants, key) : NULL;
    if (y->data) return y;

    uint8_t *bytes = NEW(n->scope, uint8_t, count);
    nnport_scope_spend(n->scope, count / 128);
    for (size_t first = 0; first < count; first += run) {
        const size_t channel = first / run % channels;
        const float scale = ((const float *)q.scale->data)[channel];
        const float zero_point =
            q.zero_point ? (float)nnport_number_at(n, q.zero_point, channel, "") : 0;
        for (size_t i = first; i < first + run; i++) {
            float number;
            memcpy(&number, floats + i * sizeof number, sizeof number);
            bytes[i] = (uint8_t)(int)rounded_byte(number, scale, zero_point, type);
        }
    }
    y->data = lasts ? nnport_keep_constant(n->scope, constants, key, bytes, count) : bytes;
    return y;
}

value *nnport_quantise_linear(net *n, const site *op, value *x, quantiser q, int32_t type) {
    if (!type_is_quantised(type))
        REFUSE(n->scope, "expected a type of 8 or 16 bits to quantise to");
    const value *form = nnport_byte_form(n, q, type);
    if (form && x->as_stored && same_form(x->as_stored, form))
        return nnport_cast(n, x->as_stored, PLAIN(type));
    value *weights = quantised_weights(n, op, x, q, type);
    if (weights) return weights;
    value *steps = apply(n, NNPORT_OP_ROUND,
                         divide(n, as_float32(n, x), spread(n, as_float32(n, q.scale), x, q)));
    if (form) {
        const value shifted = {.type = type, .scale = 1, .zero_point = form->zero_point};
        return nnport_cast(n, EMIT_AS(n, &shifted, NN(QUANTIZE), steps), PLAIN(type));
    }
    if (q.zero_point) steps = add(n, steps, spread(n, as_float32(n, q.zero_point), x, q));
    return nnport_cast(n, steps, PLAIN(type));
}

/* ---- Operators on bytes. ---- */

static value *constant_input(net *n, const site *op, const onnx_operator *other, uint32_t i) {
    const int32_t number = i < other->inputs.count ? other->inputs.numbers[i] : OMITTED;
    const onnx_constant *c =
        number == OMITTED ? NULL : graph_of(op->walk)->tensors[number].constant;
    return c ? nnport_onnx_constant_value(n, c) : NULL;
}

/* Rounding before a clamp or after it comes to the same. */
const value *nnport_coming_quantisation(net *n, const site *op) {
    if (!input(n, op, 0)->as_stored) return NULL;
    const onnx_operator *reader = only_reader(op, op->source);
    if (is_operator(reader, "Relu") || is_operator(reader, "Clip"))
        reader = only_reader(op, reader);
    if (!is_operator(reader, "QuantizeLinear")) return NULL;
    const quantiser q = {constant_input(n, op, reader, 1), constant_input(n, op, reader, 2)};
    return q.scale && q.zero_point ? nnport_byte_form(n, q, q.zero_point->type) : NULL;
}

static value *bytes_like(const value *x, const value *form) {
    return form && x->as_stored && x->as_stored->type == form->type ? x->as_stored : NULL;
}

value *nnport_quantised_arithmetic(net *n, const site *op, value *a, value *b) {
    const value *form = op->quantised_as;
    if (!bytes_like(a, form) || !bytes_like(b, form)) return NULL;
    return nnport_dequantised(
        n, EMIT_AS(n, form, op->code, a->as_stored, b->as_stored, int_scalar(n, NN(FUSED_NONE))));
}

value *nnport_quantised_join(net *n, const site *op, uint32_t axis) {
    if (!op->quantised_as) return NULL;
    value **parts = NEW(n->scope, value *, op->in_count);
    for (uint32_t i = 0; i < op->in_count; i++) {
        parts[i] = bytes_like(op->in[i], op->quantised_as);
        if (!parts[i]) return NULL;
    }
    return nnport_dequantised(n, nnport_join(n, op->quantised_as, axis, parts, op->in_count));
}

/* ---- The operators. ---- */

static quantiser quantiser_of(net *n, const site *op) {
    quantiser q = quantiser_at(n, op, 1, nnport_int_attribute(op, "axis", 1));
    q.block = nnport_int_attribute(op, "block_size", 0);
    return q;
}

static int32_t output_type(net *n, const site *op, int32_t otherwise) {
    const int64_t code = nnport_int_attribute(op, "output_dtype", 0);
    return code ? nnport_operand_type(n, code) : otherwise;
}

static value *quantise(net *n, site *op) {
    const quantiser q = quantiser_of(n, op);
    const int32_t type = output_type(n, op, q.zero_point ? q.zero_point->type : U8);
    return nnport_quantise_linear(n, op, input(n, op, 0), q, type);
}

static value *dequantise(net *n, site *op) {
    const quantiser q = quantiser_of(n, op);
    return nnport_narrowed(n, nnport_dequantise_linear(n, input(n, op, 0), q),
                           output_type(n, op, q.scale->type));
}

/* The least element, or with REDUCE_MAX the greatest, among those of x and 0. */
static value *range_end(net *n, int32_t code, value *x) {
    value *end = nnport_reshaped(n, nnport_reduced(n, code, x, UINT32_MAX), (nnport_shape){0});
    return code == NN(REDUCE_MIN) ? at_most(n, end, 0) : at_least(n, end, 0);
}

value *nnport_scale_by_range(net *n, const site *op, value *x) {
    if (op->walk->pass->source->keeps_narrow && x->type == F32 && !is_empty(x))
        return EMIT(n, NNPORT_OP_RANGE_STEP, x);
    value *low = range_end(n, NN(REDUCE_MIN), x);
    value *range = subtract(n, range_end(n, NN(REDUCE_MAX), x), low);
    return choose(n, compare_with(n, NN(EQUAL), range, 0), nnport_literal(n, x, 1),
                  over(n, range, UINT8_MAX));
}

static value *quantise_by_range(net *n, site *op) {
    enum { BYTES, SCALE, ZERO_POINT };
    value *x = input(n, op, 0), *scale = nnport_scale_by_range(n, op, x);
    set_result(op, SCALE, scale);
    if (!is_needed(op, BYTES) && !is_needed(op, ZERO_POINT)) return NULL;
    value *steps_below = divide(n, apply(n, NN(NEG), range_end(n, NN(REDUCE_MIN), x)), scale);
    value *zero_point = nnport_cast(n, apply(n, NNPORT_OP_ROUND, steps_below), PLAIN(U8));
    set_result(op, ZERO_POINT, zero_point);
    return nnport_quantise_linear(n, op, x, (quantiser){scale, zero_point}, U8);
}

const operator_row nnport_onnx_quantisation[] = {
    {"QuantizeLinear", quantise, 3, 0, "axis block_size output_dtype saturate"},
    {"DequantizeLinear", dequantise, 3, UNPACKS, "axis block_size output_dtype"},
    {"QuantizeLinear", quantise, 3, MICROSOFT, "axis"},
    {"DequantizeLinear", dequantise, 3, MICROSOFT | UNPACKS, "axis"},
    {"DynamicQuantizeLinear", quantise_by_range, 1},
    {0},
};
