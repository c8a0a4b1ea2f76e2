#include "ops/common/shape.h"

#include <inttypes.h>

const op_operand nnport_one_input[] = {{"input", TYPE_T}, {0}};
const op_operand nnport_two_inputs[] = {{"a", TYPE_T}, {"b", TYPE_T}, {0}};
const op_operand nnport_one_output[] = {{"output", TYPE_T}, {0}};

const char *nnport_input_name(const op_call *call, uint32_t input) {
    return nnport_operand_at(nnport_op_row(call->code)->in, call->in_count, input)->name;
}

int nnport_expect_shape(const op_call *call, uint32_t input, nnport_shape expected) {
    const tensor *t = &call->in[input];
    REQUIRE(t->omitted || nnport_shapes_agree(&t->shape, &expected),
            "%s must have shape %s, not %s", nnport_input_name(call, input), SHAPE_TEXT(&expected),
            SHAPE_TEXT(&t->shape));
    return 0;
}

int nnport_expect_one_element(const op_call *call, uint32_t input) {
    const nnport_shape *shape = &call->in[input].shape;
    REQUIRE(shape_count(shape) == 1, "%s must have one element, not shape %s",
            nnport_input_name(call, input), SHAPE_TEXT(shape));
    return 0;
}

int nnport_expect_range(const op_call *call, uint32_t input, int32_t low, int32_t high) {
    const tensor *t = &call->in[input];
    for (size_t i = 0, count = shape_count(&t->shape); i < count; i++) {
        const int64_t value = index_at(t, i);
        if (value >= low && value <= high) continue;
        const char *each = t->shape.rank ? "each element of " : "";
        const char *name = nnport_input_name(call, input);
        REQUIRE(high < INT32_MAX, "%s%s must be at least %d, not %" PRId64, each, name, low, value);
        return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED,
                           "%s%s must be from %d to %d, not %" PRId64, each, name, low, high,
                           value);
    }
    return 0;
}

int nnport_expect_positive(const op_call *call, uint32_t input) {
    const float value = real_of(&call->in[input]);
    REQUIRE(value > 0, "%s must be above 0, not %g", nnport_input_name(call, input), value);
    return 0;
}

int nnport_expect_quantisation(const op_call *call, uint32_t input, float scale,
                               int32_t zero_point) {
    const tensor *t = &call->in[input];
    REQUIRE(t->scale == scale && t->zero_point == zero_point,
            "%s must have scale %.9g and zero point %d, not %.9g and %d",
            nnport_input_name(call, input), scale, zero_point, t->scale, t->zero_point);
    return 0;
}

int nnport_expect_divisor(const op_call *call, uint32_t input, uint32_t size) {
    const int32_t value = int_of(&call->in[input]);
    REQUIRE(value >= 1 && size % (uint32_t)value == 0,
            "%s must be a positive divisor of %u, not %d", nnport_input_name(call, input), size,
            value);
    return 0;
}

int nnport_resolve_axis(const op_call *call, int64_t value, uint32_t rank, uint32_t *axis) {
    *axis = (uint32_t)(value < 0 ? value + rank : value);
    REQUIRE(value >= -(int64_t)rank && value < rank, "an axis must be from %d to %d, not %" PRId64,
            -(int)rank, (int)rank - 1, value);
    return 0;
}

int nnport_resolve_axes(const op_call *call, const tensor *list, uint32_t rank, uint32_t *axes) {
    *axes = 0;
    for (size_t i = 0, count = shape_count(&list->shape); i < count; i++) {
        uint32_t axis;
        TRY(nnport_resolve_axis(call, index_at(list, i), rank, &axis));
        *axes |= 1u << axis;
    }
    return 0;
}

int nnport_expect_output_quantisation(const op_call *call, uint32_t input) {
    const tensor *x = &call->in[input], *y = &call->out[OUTPUT];
    REQUIRE(x->scale == y->scale && x->zero_point == y->zero_point,
            "the output must have the scale and zero point of input %u, %g and %d, not %g and %d",
            input, x->scale, x->zero_point, y->scale, y->zero_point);
    return 0;
}

int nnport_check_like_input(const op_call *call) {
    const uint32_t x = call->in[INPUT].shape.rank, y = call->out[OUTPUT].shape.rank;
    REQUIRE(x == y || MAX(x, y) == NNPORT_UNKNOWN,
            "the output must have the input's rank, %u, not %u", x, y);
    return nnport_expect_output_quantisation(call, INPUT);
}

int nnport_append_dim(const op_call *call, nnport_shape *shape, int64_t size) {
    REQUIRE(shape->rank < NNPORT_MAX_RANK, "the output's rank would pass the limit of %d",
            NNPORT_MAX_RANK);
    REQUIRE(size >= 0 && size < NNPORT_UNKNOWN,
            "dimension %u of the output must be from 0 to %u, not %" PRId64, shape->rank,
            NNPORT_UNKNOWN - 1, size);
    shape->dim[shape->rank++] = (uint32_t)size;
    return 0;
}

int nnport_append_dims(const op_call *call, nnport_shape *shape, const nnport_shape *source,
                       uint32_t from, uint32_t to) {
    for (uint32_t i = from; i < to; i++) TRY(nnport_append_dim(call, shape, source->dim[i]));
    return 0;
}

int nnport_insert_dims(const op_call *call, const nnport_shape *outer, uint32_t axis,
                       const nnport_shape *inner) {
    nnport_shape *y = &call->out[OUTPUT].shape;
    TRY(nnport_append_dims(call, y, outer, 0, axis));
    TRY(nnport_append_dims(call, y, inner, 0, inner->rank));
    return nnport_append_dims(call, y, outer, axis, outer->rank);
}

int nnport_broadcast_shapes(const op_call *call, const nnport_shape *a, const nnport_shape *b,
                            nnport_shape *result) {
    nnport_shape both = {MAX(a->rank, b->rank)};
    for (uint32_t i = 0; i < both.rank; i++) {
        const uint32_t m = dim_from_end(a, i), n = dim_from_end(b, i);
        REQUIRE(m == n || m == 1 || n == 1, "cannot broadcast %s with %s", SHAPE_TEXT(a),
                SHAPE_TEXT(b));
        both.dim[both.rank - 1 - i] = m == 1 ? n : m;
    }
    *result = both;
    return 0;
}

int nnport_shape_same(const op_call *call) {
    call->out[OUTPUT].shape = call->in[INPUT].shape;
    return 0;
}

int nnport_shape_listed(const op_call *call) {
    for (uint32_t i = 0; i < call->in[INPUT].shape.dim[0]; i++)
        TRY(nnport_append_dim(call, &call->out[OUTPUT].shape, index_at(&call->in[INPUT], i)));
    return 0;
}

int nnport_shape_signed_unit(const op_call *call) {
    set_quantisation(&call->out[OUTPUT], 1.f / 128, call->out[OUTPUT].type == U8 ? 128 : 0);
    return nnport_shape_same(call);
}

int nnport_shape_broadcast(const op_call *call) {
    return nnport_broadcast_shapes(call, &call->in[INPUT].shape, &call->in[INPUT + 1].shape,
                                   &call->out[OUTPUT].shape);
}

int nnport_compute_copy(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    memcpy(call->out[OUTPUT].data, x->data, shape_count(&x->shape) * type_size(x->type));
    return 0;
}

int nnport_expect_pixels(const op_call *call, uint32_t input) {
    const nnport_shape *shape = &call->in[input].shape;
    REQUIRE(shape_span(shape, 1, 4), "only dimension 0 of %s may be 0, but its shape is %s",
            nnport_input_name(call, input), SHAPE_TEXT(shape));
    return 0;
}

int nnport_set_image_shape(const op_call *call, tensor *out, bool nchw, int64_t batches,
                           int64_t height, int64_t width, int64_t channels) {
    const int64_t layouts[2][4] = {{batches, height, width, channels},
                                   {batches, channels, height, width}};
    for (int i = 0; i < 4; i++) TRY(nnport_append_dim(call, &out->shape, layouts[nchw][i]));
    return 0;
}
