/* Matrix products. */
#include "ops/families/product.h"

#include "ops/common/weights.h"

/* ---- FULLY_CONNECTED. ---- */

static int check_dense(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape;
    const nnport_shape *w = &call->in[DENSE_WEIGHTS].shape;
    const nnport_shape *bias = &call->in[DENSE_BIAS].shape;
    TRY(nnport_check_weights(call, 0));
    if (x->rank == NNPORT_UNKNOWN || w->rank == NNPORT_UNKNOWN || bias->rank == NNPORT_UNKNOWN)
        return 0;
    REQUIRE(call->extended || (x->rank >= 2 && x->rank <= 4),
            "input must have rank 2 to 4, not shape %s", SHAPE_TEXT(x));
    REQUIRE(w->rank == 2, "weights must have rank 2, not shape %s", SHAPE_TEXT(w));
    REQUIRE(!shape_is_known(x) || w->dim[1] == NNPORT_UNKNOWN || !w->dim[1] ||
                shape_count(x) % w->dim[1] == 0,
            "input must hold a whole number of rows of %u, the weights' width, not have shape %s",
            w->dim[1], SHAPE_TEXT(x));
    return nnport_expect_shape(call, DENSE_BIAS, SHAPE(w->dim[0]));
}

static int shape_dense(const op_call *call) {
    const nnport_shape *w = &call->in[DENSE_WEIGHTS].shape;
    REQUIRE(shape_count(w), "weights must not be empty, and has shape %s", SHAPE_TEXT(w));
    TRY(nnport_expect_bias(call, w->dim[0]));
    TRY(expect_activation(call, DENSE_ACTIVATION));
    TRY(nnport_append_dim(call, &call->out[OUTPUT].shape,
                          (int64_t)(shape_count(&call->in[INPUT].shape) / w->dim[1])));
    return nnport_append_dim(call, &call->out[OUTPUT].shape, w->dim[0]);
}

static int compute_dense(const op_call *call) {
    const tensor *x = &call->in[INPUT], *w = &call->in[DENSE_WEIGHTS], *y = &call->out[OUTPUT];
    const size_t units = w->shape.dim[0], depth = w->shape.dim[1];
    const int64_t activation = load_int(&call->in[DENSE_ACTIVATION], 0);
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        const size_t row = i / units, unit = i % units;
        const double sum = dot((vector){x, row * depth, 1}, (vector){w, unit * depth, 1}, depth);
        store_real(y, i, activate(add_bias(call, sum, unit), activation));
    }
    return 0;
}

static uint64_t count_dense_multiplies(const op_call *call) {
    return shape_count(&call->out[OUTPUT].shape) * call->in[DENSE_WEIGHTS].shape.dim[1];
}

static void sample_dense(sampler *s) {
    const uint32_t rows = some_size(s, 20), depth = some_size(s, 200), units = some_size(s, 70);
    nnport_put(s, one_in(s->dice, 4) ? SHAPE(rows, 1, 1, depth) : SHAPE(rows, depth));
    nnport_put_weights_and_bias(s, SHAPE(units, depth), depth);
}

/* ---- BATCH_MATMUL. ---- */

static nnport_shape leading_dims(const nnport_shape *matrices) {
    nnport_shape leading = {matrices->rank - 2};
    memcpy(leading.dim, matrices->dim, leading.rank * sizeof *leading.dim);
    return leading;
}

static int shape_matmul(const op_call *call) {
    const nnport_shape *a = &call->in[MATMUL_A].shape, *b = &call->in[MATMUL_B].shape;
    REQUIRE(
        a->rank >= 2 && b->rank >= 2 && (call->extended || (a->rank == b->rank && a->rank <= 4)),
        "a and b must have %s, not shapes %s and %s",
        call->extended ? "rank 2 or more" : "one rank, from 2 to 4", SHAPE_TEXT(a), SHAPE_TEXT(b));
    const bool swap_a = bool_of(&call->in[MATMUL_TRANSPOSE_A]);
    const bool swap_b = bool_of(&call->in[MATMUL_TRANSPOSE_B]);
    REQUIRE(dim_from_end(a, swap_a) == dim_from_end(b, !swap_b),
            "cannot multiply rows of %u with columns of %u", dim_from_end(a, swap_a),
            dim_from_end(b, !swap_b));
    const nnport_shape batch_a = leading_dims(a), batch_b = leading_dims(b);
    nnport_shape *y = &call->out[OUTPUT].shape;
    TRY(nnport_broadcast_shapes(call, &batch_a, &batch_b, y));
    REQUIRE(call->extended || shape_equal(y, &batch_a),
            "the leading dimensions of b must be those of a, %s, or 1, not %s",
            SHAPE_TEXT(&batch_a), SHAPE_TEXT(&batch_b));
    TRY(nnport_append_dim(call, y, dim_from_end(a, !swap_a)));
    return nnport_append_dim(call, y, dim_from_end(b, swap_b));
}

static int64_t integer_dot(vector a, vector b, size_t count) {
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = wrapping_add(
            sum, wrapping_mul(load_int(a.of, vector_at(a, i)), load_int(b.of, vector_at(b, i))));
    return sum;
}

/* A row or a column of the matrix of `t` that belongs to an index of the product, which has
 * `rank` dimensions. */
static vector matrix_line(const tensor *t, const uint32_t *index, uint32_t rank, bool column,
                          size_t line) {
    const size_t height = dim_from_end(&t->shape, 1);
    size_t width = dim_from_end(&t->shape, 0);
    nnport_shape batches = t->shape;
    batches.rank -= 2;
    const size_t matrix = element_at(&batches, index, rank - 2) * height * width;
    return column ? (vector){t, matrix + line, width} : (vector){t, matrix + line * width, 1};
}

static size_t matmul_depth(const op_call *call) {
    return dim_from_end(&call->in[MATMUL_A].shape, load_int(&call->in[MATMUL_TRANSPOSE_A], 0));
}

static int compute_matmul(const op_call *call) {
    const tensor *a = &call->in[MATMUL_A], *b = &call->in[MATMUL_B], *y = &call->out[OUTPUT];
    const bool swap_a = load_int(&call->in[MATMUL_TRANSPOSE_A], 0);
    const bool swap_b = load_int(&call->in[MATMUL_TRANSPOSE_B], 0);
    const uint32_t rank = y->shape.rank;
    const size_t depth = matmul_depth(call);
    EACH_INDEX (at, y->shape) {
        const vector row = matrix_line(a, at.index, rank, swap_a, at.index[rank - 2]);
        const vector column = matrix_line(b, at.index, rank, !swap_b, at.index[rank - 1]);
        if (holds_wide_integers(a))
            store_int(y, at.flat, integer_dot(row, column, depth));
        else
            store_real(y, at.flat,
                       dot(row, column, depth) * scale_of(a, 0) * scale_of(b, at.index[rank - 1]));
    }
    return 0;
}

static uint64_t count_matmul_multiplies(const op_call *call) {
    return shape_count(&call->out[OUTPUT].shape) * matmul_depth(call);
}

static void sample_matmul(sampler *s) {
    const bool swapped[] = {one_in(s->dice, 2), one_in(s->dice, 2)};
    const uint32_t depth = some_size(s, 40);
    nnport_shape shape = {(uint32_t)between(s->dice, 2, 4), {some_size(s, 3), some_size(s, 3)}};
    for (int i = 0; i < 2; i++) {
        shape.dim[shape.rank - 1 - (i != swapped[i])] = depth;
        shape.dim[shape.rank - 1 - (i == swapped[i])] = some_size(s, 40);
        const double reach = i && !holds_wide_integers(s->out) ? 2 / sqrt(depth) : 2;
        nnport_put_within(s, shape, -reach, reach);
    }
    for (int i = 0; i < 2; i++) nnport_put_scalar(s, swapped[i]);
}

const op_row nnport_product_rows[] = {
    {
        OP(FULLY_CONNECTED),
        .types =
            TYPINGS(FLOAT_TYPINGS(1), {1, T_U8, T_U8, T_I32}, {4, T_S8, T_S8, T_I32},
                    {EXTENDED, T_Q8, T_PC8, T_I32}, HYBRID_TYPING, {EXTENDED, T_F64, T_F64, T_F64}),
        .in = OPERANDS({"input", TYPE_T}, {"weights", TYPE_U}, {"bias", TYPE_V}, ACTIVATION),
        .out = nnport_one_output,
        .shape = shape_dense,
        .compute = compute_dense,
        .sample = sample_dense,
        .flags = TAKES_EMPTY,
        .check = check_dense,
        .level = nnport_level_of_product,
        .multiplies = count_dense_multiplies,
    },
    {
        OP(BATCH_MATMUL),
        .types = TYPINGS({6, T_FLOAT | T_I32 | T_S8}, {EXTENDED, T_I64 | T_U32 | T_U64 | T_F64}),
        .in = OPERANDS({"a", TYPE_T}, {"b", TYPE_T}, {"transpose_a", SCALAR_BOOL},
                       {"transpose_b", SCALAR_BOOL}),
        .out = nnport_one_output,
        .shape = shape_matmul,
        .compute = compute_matmul,
        .sample = sample_matmul,
        .flags = EXTENDED_TAKES_EMPTY,
        .multiplies = count_matmul_multiplies,
    },
    {0},
};
