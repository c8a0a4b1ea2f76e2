#include "builder/algebra.h"

#include <inttypes.h>

#include "ops/common/element.h"

value *nnport_constant(net *n, const value *like, nnport_shape shape, void *data) {
    value *v = nnport_net_value(n, like);
    v->shape = shape;
    v->data = nnport_scope_alloc(n->scope, shape_count(&shape), type_size(v->type));
    if (data) memcpy(data, (const void *)&v->data, sizeof v->data);
    return v;
}

value *nnport_literal(net *n, const value *like, double number) {
    void *data;
    value *v = nnport_constant(n, like, (nnport_shape){0}, (void *)&data);
    const int64_t whole = number >= 0x1p63   ? INT64_MAX
                          : number > -0x1p63 ? (int64_t)number
                                             : INT64_MIN;
    if (v->type == F32 || v->type == SCALAR_F32)
        *(float *)data = (float)number;
    else if (v->type == F64)
        *(double *)data = number;
    else if (v->type == F16)
        *(uint16_t *)data = float_to_half((float)number);
    else if (v->type == I32 || v->type == SCALAR_I32)
        *(int32_t *)data = to_int(number);
    else if (v->type == U32 || v->type == U64)
        store_stored(&(tensor){v->type, .data = data}, 0, number);
    else
        memcpy(data, &whole, type_size(v->type));
    return v;
}

value *nnport_int_vector(net *n, const void *numbers, uint32_t count) {
    int32_t *data;
    value *v = nnport_constant(n, OF_TYPE(I32), SHAPE(count), (void *)&data);
    memcpy(data, numbers, count * sizeof *data);
    return v;
}

static void report_lack(net *n, const value *v, bool data) {
    if (n->on_lack) n->on_lack->call(n->on_lack, v, data);
}

const void *nnport_data_of(net *n, const value *v, const char *what) {
    if (v->data) return v->data;
    report_lack(n, v, true);
    REFUSE(n->scope, "%s: expected a constant, found a value that is computed as the model runs",
           what);
}

double nnport_number_at(net *n, const value *v, size_t i, const char *what) {
    nnport_data_of(n, v, what);
    if (i >= shape_count(&v->shape))
        REFUSE(n->scope, "%s: expected at least %zu elements, found %" PRIu64, what, i + 1,
               shape_count(&v->shape));
    return load_stored(&(tensor){v->type, .data = (void *)v->data}, i);
}

/* An operation that changes only the type, so that even a shape known in part carries over. */
static value *retype(net *n, int32_t code, value *x, const value *like) {
    value *y = EMIT_AS(n, like, code, x);
    y->shape = x->shape;
    return y;
}

value *nnport_real(net *n, value *x) {
    if (x->omitted || (!is_quantised(x) && x->type != F16)) return x;
    if (!x->as_float || (x->as_float->maker && x->as_float->maker != n))
        x->as_float = retype(n, x->type == F16 ? NN(CAST) : NN(DEQUANTIZE), x, OF_TYPE(F32));
    return x->as_float;
}

value *nnport_convert(net *n, value *x, const value *like) {
    if (x->type == COMPLEX && like->type == COMPLEX) {
        const value *part = OF_TYPE(like->part_type == F64 ? F64 : F32);
        if (same_form(x->parts[0], part) && same_form(x->parts[1], part)) return x;
        value *real = nnport_convert(n, x->parts[0], part);
        return complex_of(n, real, nnport_convert(n, x->parts[1], part));
    }
    if (same_form(x, like)) return x;
    if (is_integer(like) && like->file_scale != 0 && !is_integer(x)) {
        x = EMIT(n, NNPORT_OP_ROUND, times(n, nnport_real(n, x), 1.0 / like->file_scale));
        if (like->file_zero_point) x = plus(n, x, like->file_zero_point);
    }
    if (!is_quantised(like)) return nnport_cast(n, nnport_real(n, x), like);
    return retype(n, NN(QUANTIZE), nnport_cast(n, nnport_real(n, x), OF_TYPE(F32)), like);
}

value *nnport_cast(net *n, value *x, const value *like) {
    if (same_form(x, like)) return x;
    if (!x->data || x->type != like->type) return retype(n, NN(CAST), x, like);
    value *y = nnport_net_value(n, like);
    y->shape = x->shape;
    y->data = x->data;
    return y;
}

value *nnport_wrap(net *n, value *x, const value *like, uint32_t bits) {
    const double count = 1 << bits, lowest = smallest_stored(like->type) ? -count / 2 : 0;
    x = plus(n, nnport_cast(n, x, OF_TYPE(I32)), -lowest);
    x = EMIT(n, NNPORT_OP_BITWISE_AND, x, nnport_literal(n, x, count - 1));
    return nnport_cast(n, plus(n, x, lowest), like);
}

value *nnport_as_int32(net *n, value *x) {
    value *narrow = nnport_cast(n, x, OF_TYPE(I32));
    if (!is_integer(x) || x->type == I32) return narrow;
    value *wide = nnport_cast(n, x, OF_TYPE(I64));
    value *fits = compare(n, NN(EQUAL), nnport_cast(n, narrow, wide), wide);
    return nnport_checked(n, narrow, fits, "an index, size or axis must fit in 32 bits");
}

value *nnport_sign(net *n, value *x) {
    if (n->rewrite && (x->type == F32 || is_index(x))) return EMIT(n, NNPORT_OP_SIGN, x);
    value *not_positive = choose(n, compare_with(n, NN(LESS), x, 0), nnport_literal(n, x, -1), x);
    return choose(n, compare_with(n, NN(GREATER), x, 0), nnport_literal(n, x, 1), not_positive);
}

value *nnport_checked(net *n, value *x, value *holds, const char *reason) {
    if (holds->data) {
        if (memchr(holds->data, false, length_of(holds))) REFUSE(n->scope, "%s", reason);
        return x;
    }
    enum { ROOM = 200 };
    char *text;
    value *why = nnport_constant(n, &(value){.type = U8, .scale = 1}, SHAPE(ROOM), (void *)&text);
    const size_t blamed = nnport_scope_blame_text(n->scope, text, ROOM);
    snprintf(text + blamed, ROOM - blamed, "%s", reason);
    why->shape = SHAPE((uint32_t)strlen(text));
    value *y = EMIT(n, NNPORT_OP_CHECK, x, holds, why);
    y->shape = x->shape;
    return y;
}

uint32_t nnport_rank(net *n, const value *x) {
    if (x->shape.rank != NNPORT_UNKNOWN) return x->shape.rank;
    report_lack(n, x, false);
    REFUSE(n->scope, "expected a known rank, found one that depends on the data");
}

uint32_t nnport_axis(net *n, int64_t axis, uint32_t rank) {
    if (axis < -(int64_t)rank || axis >= rank)
        REFUSE(n->scope, "a tensor of rank %u has no axis %" PRId64, rank, axis);
    return (uint32_t)(axis < 0 ? axis + rank : axis);
}

int32_t nnport_dim(net *n, const value *x, int64_t axis) {
    const uint32_t at = nnport_axis(n, axis, nnport_rank(n, x)), size = x->shape.dim[at];
    if (size == NNPORT_UNKNOWN) {
        report_lack(n, x, false);
        REFUSE(n->scope, "dimension %u: expected a known size, found one that depends on the data",
               at);
    }
    if (size > INT32_MAX)
        REFUSE(n->scope, "dimension %u: expected a size under 2^31, found %u", at, size);
    return (int32_t)size;
}

value *nnport_shape_of(net *n, value *x) {
    if (shape_is_known(&x->shape)) return nnport_int_vector(n, x->shape.dim, x->shape.rank);
    value *shape = EMIT_AS(n, OF_TYPE(I32), NNPORT_OP_SHAPE, x);
    shape->shape = SHAPE(x->shape.rank);
    return shape;
}

static bool has_shape(net *n, const value *x, const value *shape) {
    if (!shape->data || !shape_is_known(&x->shape) || shape_count(&shape->shape) != x->shape.rank)
        return false;
    for (uint32_t i = 0; i < x->shape.rank; i++)
        if (nnport_number_at(n, shape, i, "the shape") != x->shape.dim[i]) return false;
    return true;
}

value *nnport_reshape(net *n, value *x, value *shape) {
    if (has_shape(n, x, shape)) return x;
    if (!is_empty(shape)) return EMIT(n, NN(RESHAPE), x, as_int32(n, shape));
    return EMIT(n, NN(SQUEEZE), RESHAPE(n, x, 1), INTS(n, 0));
}

value *nnport_raise_rank(net *n, value *x, uint32_t rank) {
    while (nnport_rank(n, x) < rank) x = expand_dims(n, x, 0);
    return x;
}

value *nnport_broadcast(net *n, value *x, value *shape) {
    if (has_shape(n, x, shape)) return x;
    x = nnport_raise_rank(n, x, (uint32_t)nnport_dim(n, shape, 0));
    shape = as_int32(n, shape);
    for (uint32_t i = 0; shape->data && i < x->shape.rank; i++) {
        const uint32_t size = x->shape.dim[i], wanted = (uint32_t)int_at(n, shape, i, "the shape");
        if (size != 1 && size != wanted && size != NNPORT_UNKNOWN)
            REFUSE(n->scope, "cannot broadcast size %u to %d", size, (int32_t)wanted);
    }
    value *sizes = nnport_shape_of(n, x);
    if (!shape_is_known(&x->shape) || shape_count(&x->shape) != 1) {
        value *fits = EMIT(n, NN(LOGICAL_OR), compare_with(n, NN(EQUAL), sizes, 1),
                           compare(n, NN(EQUAL), sizes, shape));
        shape =
            nnport_checked(n, shape, fits, "cannot broadcast a size other than 1 to another size");
    }
    return EMIT(n, NN(TILE), x, divide(n, shape, sizes));
}

value *nnport_slice_along(net *n, value *x, uint32_t axis, int32_t begin, int32_t size) {
    const uint32_t rank = nnport_rank(n, x);
    int32_t begins[NNPORT_MAX_RANK] = {0}, sizes[NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < NNPORT_MAX_RANK; i++) sizes[i] = -1;
    begins[nnport_axis(n, axis, rank)] = begin;
    sizes[axis] = size;
    if (!begin && (uint32_t)size == x->shape.dim[axis]) return x;
    return EMIT(n, NN(SLICE), x, nnport_int_vector(n, begins, rank),
                nnport_int_vector(n, sizes, rank));
}

value *nnport_pad_along(net *n, value *x, uint32_t axis, int32_t before, int32_t after) {
    if (!before && !after) return x;
    int32_t(*sizes)[2];
    value *paddings = nnport_constant(n, OF_TYPE(I32), SHAPE(nnport_rank(n, x), 2), (void *)&sizes);
    sizes[nnport_axis(n, axis, x->shape.rank)][0] = before;
    sizes[axis][1] = after;
    return EMIT(n, NN(PAD), x, paddings);
}

value *nnport_dilate(net *n, value *x, uint32_t axis, int32_t factor) {
    const int32_t size = nnport_dim(n, x, axis);
    if (factor < 1) REFUSE(n->scope, "expected a dilation of at least 1, found %d", factor);
    if (factor == 1 || size < 2) return x;
    int32_t dims[NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < x->shape.rank; i++) dims[i] = nnport_dim(n, x, i);
    dims[axis] = to_int((double)size * factor);
    value *spread =
        nnport_pad_along(n, expand_dims(n, x, (int32_t)axis + 1), axis + 1, 0, factor - 1);
    spread = nnport_reshape(n, spread, nnport_int_vector(n, dims, x->shape.rank));
    return nnport_slice_along(n, spread, axis, 0, to_int((size - 1.0) * factor + 1));
}

value **nnport_split(net *n, value *x, int32_t axis, uint32_t count) {
    value **parts = NEW(n->scope, value *, MAX(count, 1));
    for (uint32_t i = 0; i < count; i++) parts[i] = nnport_net_value(n, x);
    if (count > 1)
        nnport_net_add(n, NN(SPLIT), VALUES(x, int_scalar(n, axis), int_scalar(n, count)), parts,
                       count);
    else
        parts[0] = x;
    return parts;
}

value *nnport_join(net *n, const value *like, uint32_t axis, value *const *parts, uint32_t count) {
    value **in = NEW(n->scope, value *, (size_t)count + 1);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!is_empty(parts[i])) in[kept++] = parts[i];
    if (kept == 1) return like ? nnport_convert(n, in[0], like) : in[0];
    if (!kept)
        for (; kept < count; kept++) in[kept] = parts[kept];
    in[kept] = int_scalar(n, axis);
    return nnport_net_emit(n, like, NN(CONCATENATION), in, kept + 1);
}
