#include "import/onnx/lower/tensors.h"

#include <inttypes.h>

#include "base/hash.h"

/* ---- Types. ---- */

int32_t nnport_operand_type(net *n, int64_t code) {
    const element_type *type = nnport_onnx_type(code);
    if (type->bits < 8) REFUSE(n->scope, "the type %s is not supported", type->name);
    return type->operand;
}

value *nnport_widened(net *n, value *x) {
    if (x->type == F16) return nnport_real(n, x);
    return is_quantised(x) ? nnport_cast(n, x, OF_TYPE(I32)) : x;
}

value *nnport_narrowed(net *n, value *x, int32_t type) {
    value *y = nnport_as_type(n, x, type);
    /* The next operator goes on from the exact number, as a driver would. */
    if (type == F16 && x->type == F32) {
        y->as_float = x;
        x->shared = true;
    }
    return y;
}

value *nnport_as_type(net *n, value *x, int32_t type) {
    if (x->type == type) return x;
    if (type_is_quantised(type) && !is_float(x) && x->type != B8)
        return nnport_wrap(n, x, PLAIN(type), 8 * (uint32_t)type_size(type));
    return nnport_cast(n, x, PLAIN(type));
}

/* ---- Shapes. ---- */

uint32_t nnport_size(net *n, int64_t size) {
    if (size < 0 || size > INT32_MAX)
        REFUSE(n->scope, "expected a size from 0 to 2^31 - 1, found %" PRId64, size);
    return (uint32_t)size;
}

void nnport_append_size(net *n, nnport_shape *shape, int64_t size) {
    if (shape->rank >= NNPORT_MAX_RANK)
        REFUSE(n->scope, "expected a rank of at most %d", NNPORT_MAX_RANK);
    shape->dim[shape->rank++] = nnport_size(n, size);
}

void nnport_append_sizes(net *n, nnport_shape *shape, const value *x, uint32_t from, uint32_t to) {
    for (uint32_t i = from; i < to; i++) nnport_append_size(n, shape, x->shape.dim[i]);
}

nnport_shape nnport_shape_from(net *n, int_list sizes) {
    nnport_shape shape = {0};
    for (uint32_t i = 0; i < sizes.count; i++) nnport_append_size(n, &shape, sizes.at[i]);
    return shape;
}

nnport_shape nnport_common_shape(net *n, const nnport_shape *a, const nnport_shape *b) {
    nnport_shape shape = {MAX(a->rank, b->rank)};
    for (uint32_t i = 0; i < shape.rank; i++) {
        const uint32_t first = dim_from_end(a, i), second = dim_from_end(b, i);
        if (first != second && first != 1 && second != 1)
            REFUSE(n->scope, "cannot broadcast size %u with %u", first, second);
        shape.dim[shape.rank - 1 - i] = first == 1 ? second : first;
    }
    return shape;
}

void nnport_expect_rank_from(net *n, const value *x, uint32_t least) {
    if (rank_of(x) < least)
        REFUSE(n->scope, "expected a rank of at least %u, found %u", least, rank_of(x));
}

void nnport_expect_count(net *n, int_list list, uint32_t count, const char *what) {
    if (list.count != count)
        REFUSE(n->scope, "%s: expected %u numbers, found %u", what, count, list.count);
}

uint32_t nnport_axis_set(net *n, int_list axes, uint32_t rank) {
    uint32_t set = 0;
    for (uint32_t i = 0; i < axes.count; i++) {
        const uint32_t axis = nnport_axis(n, axes.at[i], rank);
        if (set >> axis & 1) REFUSE(n->scope, "axis %u is listed twice", axis);
        set |= 1u << axis;
    }
    return set;
}

/* ---- Constants. ---- */

value *nnport_table(net *n, int32_t type, nnport_shape shape, void *data) {
    nnport_scope_spend(n->scope, shape_count(&shape) / 4);
    return nnport_constant(n, PLAIN(type), shape, data);
}

value *nnport_int64_vector(net *n, int_list numbers) {
    int64_t *data;
    value *v = nnport_constant(n, OF_TYPE(I64), SHAPE(numbers.count), (void *)&data);
    for (uint32_t i = 0; i < numbers.count; i++) data[i] = numbers.at[i];
    return v;
}

value *nnport_positions(net *n, uint32_t count, uint32_t axis, uint32_t rank) {
    nnport_shape shape = {0};
    for (uint32_t i = 0; i < rank; i++) nnport_append_size(n, &shape, i == axis ? count : 1);
    int32_t *positions;
    value *v = nnport_table(n, I32, shape, (void *)&positions);
    for (uint32_t i = 0; i < count; i++) positions[i] = (int32_t)i;
    return v;
}

uint64_t nnport_constant_key(const void *facts, size_t length, uint64_t earlier) {
    return nnport_hash(facts, length, earlier);
}

value *nnport_zeros(net *n, const site *op, int32_t type, uint32_t count) {
    const size_t length = count * type_size(type);
    const uint64_t key = nnport_constant_key("zeros", 5, length);
    value *v = nnport_net_value(n, PLAIN(type));
    v->shape = SHAPE(count);
    v->data = nnport_kept_constant(constants_of(op), key);
    if (!v->data)
        v->data = nnport_keep_constant(n->scope, constants_of(op), key,
                                       nnport_table(n, type, v->shape, NULL)->data, length);
    return v;
}

bool nnport_is_zero(const value *x) {
    if (!x || is_empty(x)) return true;
    const uint8_t *bytes = x->data;
    return bytes && !bytes[0] && !memcmp(bytes, bytes + 1, length_of(x) - 1);
}

double nnport_lone_number(net *n, const value *x) {
    return x->data && element_count(x) == 1 ? nnport_number_at(n, x, 0, "a number") : NAN;
}

/* ---- Movement. ---- */

static value *constant_at(net *n, const value *like, nnport_shape shape, const void *data) {
    value *v = nnport_net_value(n, like);
    v->shape = shape;
    v->data = data;
    return v;
}

value *nnport_reshaped(net *n, value *x, nnport_shape shape) {
    if (shape_equal(&x->shape, &shape)) return x;
    if (shape_count(&shape) != element_count(x))
        REFUSE(n->scope, "cannot reshape %s to %s", SHAPE_TEXT(&x->shape), SHAPE_TEXT(&shape));
    if (x->data) return constant_at(n, x, shape, x->data);
    if (is_empty(x)) return nnport_constant(n, x, shape, NULL);
    if (!x->shared && nnport_producer_of(x).code == NN(RESHAPE)) x = nnport_producer_input(x, 0);
    return nnport_reshape(n, x, sizes_of(n, &shape));
}

bool nnport_order_moves(const nnport_shape *shape, const uint32_t *order) {
    for (uint32_t i = 0, latest = 0; i < shape->rank; i++) {
        if (shape->dim[order[i]] == 1) continue;
        if (order[i] < latest) return true;
        latest = order[i];
    }
    return false;
}

value *nnport_permuted(net *n, value *x, const uint32_t *order) {
    nnport_shape shape = {rank_of(x)};
    for (uint32_t i = 0; i < shape.rank; i++)
        shape.dim[i] = x->shape.dim[nnport_axis(n, order[i], shape.rank)];
    if (!nnport_order_moves(&x->shape, order) || is_empty(x)) return nnport_reshaped(n, x, shape);
    return EMIT(n, NN(TRANSPOSE), x, nnport_int_vector(n, order, shape.rank));
}

value *nnport_with_axis_moved(net *n, value *x, uint32_t from, uint32_t to) {
    uint32_t order[NNPORT_MAX_RANK] = {0};
    for (uint32_t i = 0, next = 0; i < rank_of(x); i++) {
        if (i != to && next == from) next++;
        order[i] = i == to ? from : next++;
    }
    return nnport_permuted(n, x, order);
}

value *nnport_with_axis_added(net *n, value *x, uint32_t axis) {
    nnport_shape shape = {0};
    nnport_append_sizes(n, &shape, x, 0, nnport_axis(n, axis, rank_of(x) + 1));
    nnport_append_size(n, &shape, 1);
    nnport_append_sizes(n, &shape, x, axis, rank_of(x));
    return nnport_reshaped(n, x, shape);
}

value *nnport_with_axis_dropped(net *n, value *x, uint32_t axis) {
    nnport_shape shape = {0};
    nnport_append_sizes(n, &shape, x, 0, nnport_axis(n, axis, rank_of(x)));
    nnport_append_sizes(n, &shape, x, axis + 1, rank_of(x));
    return nnport_reshaped(n, x, shape);
}

value *nnport_along(net *n, value *vector, uint32_t axis, const value *like) {
    if (element_count(vector) == 1) return nnport_reshaped(n, vector, (nnport_shape){0});
    nnport_shape shape = SHAPE((uint32_t)nnport_dim(n, like, axis));
    for (uint32_t i = axis + 1; i < rank_of(like); i++) shape.dim[shape.rank++] = 1;
    return nnport_reshaped(n, vector, shape);
}

value *nnport_expanded(net *n, value *x, nnport_shape shape) {
    const nnport_shape common = nnport_common_shape(n, &x->shape, &shape);
    if (!shape_equal(&common, &shape))
        REFUSE(n->scope, "cannot broadcast %s to %s", SHAPE_TEXT(&x->shape), SHAPE_TEXT(&shape));
    if (shape_count(&shape) == element_count(x)) return nnport_reshaped(n, x, shape);
    if (!shape_count(&shape)) return nnport_constant(n, x, shape, NULL);
    nnport_shape raised = shape, repeats = shape;
    for (uint32_t i = 0; i < shape.rank; i++) {
        raised.dim[i] = dim_from_end(&x->shape, shape.rank - 1 - i);
        repeats.dim[i] /= raised.dim[i];
    }
    return EMIT(n, NN(TILE), nnport_reshaped(n, x, raised), sizes_of(n, &repeats));
}

value *nnport_strided(net *n, value *x, uint32_t axis, int64_t first, int64_t count, int64_t step) {
    const int64_t size = nnport_dim(n, x, axis);
    nnport_shape shape = x->shape;
    shape.dim[axis] = nnport_size(n, count);
    if (!shape_count(&shape)) return nnport_constant(n, x, shape, NULL);
    if (count == 1) step = 1;
    const int64_t last = first + (count - 1) * step;
    if (MIN(first, last) < 0 || MAX(first, last) >= size)
        REFUSE(n->scope, "an index must be in [0, %" PRId64 "), but is %" PRId64, size,
               first < 0 || first >= size ? first : last);
    if (step == 1 && x->data && shape_span(&shape, 0, axis) == 1)
        return constant_at(n, x, shape, (const char *)x->data + length_of(x) / size * first);
    if (step == 1) return nnport_slice_along(n, x, axis, (int32_t)first, (int32_t)count);

    x = sliced(n, x, axis, MIN(first, last), llabs(last - first) + 1);
    int32_t steps[NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < shape.rank; i++) steps[i] = i == axis ? (int32_t)step : 1;
    value *unused = nnport_constant(n, OF_TYPE(I32), SHAPE(shape.rank), NULL);
    value *all = int_scalar(n, (1 << shape.rank) - 1);
    return EMIT(n, NN(STRIDED_SLICE), x, unused, unused, nnport_int_vector(n, steps, shape.rank),
                all, all, int_scalar(n, 0));
}

static value *joined_with_filler(net *n, value *x, uint32_t axis, const int32_t amounts[2],
                                 value *filler) {
    if (!amounts[0] && !amounts[1]) return x;
    value *borders[2];
    for (int side = 0; side < 2; side++) {
        nnport_shape shape = x->shape;
        shape.dim[axis] = (uint32_t)amounts[side];
        borders[side] = nnport_expanded(n, nnport_reshaped(n, filler, (nnport_shape){0}), shape);
    }
    return JOIN(n, axis, borders[0], x, borders[1]);
}

static value *grown(net *n, value *x, const int64_t *heads, const int64_t *tails, value *filler) {
    int32_t(*amounts)[2];
    value *paddings = nnport_constant(n, OF_TYPE(I32), SHAPE(rank_of(x), 2), (void *)&amounts);
    bool grows = false;
    for (uint32_t i = 0; i < rank_of(x); i++) {
        amounts[i][0] = (int32_t)nnport_size(n, MAX(heads[i], 0));
        amounts[i][1] = (int32_t)nnport_size(n, MAX(tails[i], 0));
        grows |= heads[i] > 0 || tails[i] > 0;
    }
    if (!grows) return x;
    const double number = filler ? nnport_lone_number(n, filler) : 0;
    if (!filler || number == 0) return EMIT(n, NN(PAD), x, paddings);
    if (x->type == F32 && !isnan(number))
        return EMIT(n, NN(PAD_V2), x, paddings, float_scalar(n, number));
    for (uint32_t i = 0; i < rank_of(x); i++) x = joined_with_filler(n, x, i, amounts[i], filler);
    return x;
}

value *nnport_padded(net *n, value *x, const int64_t *heads, const int64_t *tails, value *filler) {
    x = grown(n, x, heads, tails, filler);
    for (uint32_t i = 0; i < rank_of(x); i++) {
        const int64_t head = -clamp_i64(heads[i], -INT32_MAX, 0),
                      tail = -clamp_i64(tails[i], -INT32_MAX, 0);
        if (head || tail) x = sliced(n, x, i, head, x->shape.dim[i] - head - tail);
    }
    return x;
}

value *nnport_padded_along(net *n, value *x, uint32_t axis, int64_t head, int64_t tail,
                           value *filler) {
    int64_t heads[NNPORT_MAX_RANK] = {0}, tails[NNPORT_MAX_RANK] = {0};
    heads[nnport_axis(n, axis, rank_of(x))] = head;
    tails[axis] = tail;
    return nnport_padded(n, x, heads, tails, filler);
}

/* ---- Arithmetic. ---- */

value *nnport_reduced(net *n, int32_t code, value *x, uint32_t axes) {
    int32_t listed[NNPORT_MAX_RANK];
    uint32_t count = 0;
    for (uint32_t i = 0; i < rank_of(x); i++)
        if (axes >> i & 1 && x->shape.dim[i] != 1) listed[count++] = (int32_t)i;
    if (!count) return x;
    value *keep = code == NN(MEAN) ? int_scalar(n, 1) : bool_scalar(n, true);
    return EMIT(n, code, x, nnport_int_vector(n, listed, count), keep);
}

value *nnport_quotient(net *n, value *a, value *b) {
    value *floor = divide(n, a, b);
    if (is_float(a) || (nnport_lone_number(n, a) >= 0 && nnport_lone_number(n, b) > 0))
        return floor;
    value *inexact = compare(n, NN(NOT_EQUAL), multiply(n, floor, b), a);
    return choose(n, both(n, inexact, compare_with(n, NN(LESS), floor, 0)), plus(n, floor, 1),
                  floor);
}

value *nnport_clipped(net *n, value *x, double low, double high) {
    if (x->type == F32 && low == 0 && high == 6) return apply(n, NN(RELU6), x);
    if (x->type == F32 && low == -1 && high == 1) return apply(n, NN(RELU1), x);
    if (low > -INFINITY)
        x = x->type == F32 && low == 0 ? apply(n, NN(RELU), x) : at_least(n, x, low);
    return high < INFINITY ? at_most(n, x, high) : x;
}
