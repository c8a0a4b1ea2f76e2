/* Operators whose tensors are integers with scales beside them. Most dequantise their inputs, call
 * the float lowering and quantise its result, which leaves only an operation on bytes. */
#include "import/onnx/lower/layers.h"

/* The tensor at input i, whose scale and zero point follow it. */
static value *real_input(net *n, const site *op, uint32_t i, int64_t axis) {
    return nnport_dequantise_linear(n, input(n, op, i), quantiser_at(n, op, i + 1, axis));
}

typedef struct {
    quantiser quantiser;
    int32_t type;
} target;

/* The result's scale is input i. */
static target aim_at(net *n, site *op, uint32_t i, int32_t type_otherwise) {
    const quantiser q = quantiser_at(n, op, i, 0);
    const target t = {q, q.zero_point ? q.zero_point->type : type_otherwise};
    op->quantised_as = nnport_byte_form(n, q, t.type);
    return t;
}

static value *finished(net *n, const site *op, value *y, target t) {
    return nnport_quantise_linear(n, op, y, t.quantiser, t.type);
}

/* ---- With fixed scales. ---- */

enum { DATA, DATA_SCALE, WEIGHTS = 3, WEIGHT_SCALE };

static value *real_bias(net *n, const site *op, uint32_t i, double factor) {
    if (!optional_input(op, i)) return NULL;
    value *weight_scales = as_float32(n, input(n, op, WEIGHT_SCALE));
    const bool folded = n->fold_all;
    n->fold_all = true;
    value *steps =
        multiply(n, weight_scales, times(n, as_float32(n, input(n, op, DATA_SCALE)), factor));
    n->fold_all = folded;
    return nnport_dequantise_linear(n, op->in[i], (quantiser){steps, .axis = -1});
}

static value *linear_convolution(net *n, site *op) {
    enum { RESULT_SCALE = 6, BIAS = 8 };
    const target t = aim_at(n, op, RESULT_SCALE, U8);
    value *x = real_input(n, op, DATA, 1), *weights = real_input(n, op, WEIGHTS, 0);
    return finished(n, op, nnport_convolve(n, op, x, weights, real_bias(n, op, BIAS, 1)), t);
}

static value *linear_matmul(net *n, site *op) {
    enum { RESULT_SCALE = 6 };
    const target t = aim_at(n, op, RESULT_SCALE, U8);
    return finished(
        n, op, nnport_matmul(n, op, real_input(n, op, DATA, -2), real_input(n, op, WEIGHTS, -1)),
        t);
}

static value *linear_gemm(net *n, site *op) {
    enum { BIAS = 6, RESULT_SCALE };
    const target t =
        optional_input(op, RESULT_SCALE) ? aim_at(n, op, RESULT_SCALE, U8) : (target){0};
    value *a = real_input(n, op, DATA, 0),
          *b = real_input(n, op, WEIGHTS, !flag_attribute(op, "transB"));
    value *y =
        nnport_gemm(n, op, a, b, real_bias(n, op, BIAS, nnport_float_attribute(op, "alpha", 1)));
    return t.type ? finished(n, op, y, t) : y;
}

static value *linear_arithmetic(net *n, site *op) {
    enum { FIRST, SECOND = 3, RESULT_SCALE = 6 };
    const target t = aim_at(n, op, RESULT_SCALE, input(n, op, FIRST)->type);
    value *a = real_input(n, op, FIRST, 0), *b = real_input(n, op, SECOND, 0);
    value *y = nnport_quantised_arithmetic(n, op, a, b);
    return finished(n, op, y ? y : arithmetic(n, op->code, a, b), t);
}

static value *linear_choice(net *n, site *op) {
    enum { CONDITION, FIRST, SECOND = 4, RESULT_SCALE = 7 };
    const target t = aim_at(n, op, RESULT_SCALE, input(n, op, FIRST)->type);
    value *a = real_input(n, op, FIRST, 0), *b = real_input(n, op, SECOND, 0);
    return finished(n, op, choose(n, input(n, op, CONDITION), a, b), t);
}

static value *linear_join(net *n, site *op) {
    enum { FIRST_PART = 2, EACH = 3 };
    const target t = aim_at(n, op, 0, U8);
    const uint32_t axis = axis_attribute(n, op, 0, rank_of(input(n, op, FIRST_PART)));
    site parts = *op;
    parts.in_count = (uint32_t)div_up(op->in_count - FIRST_PART, EACH);
    parts.in = NEW(n->scope, value *, parts.in_count);
    for (uint32_t i = 0; i < parts.in_count; i++)
        parts.in[i] = real_input(n, op, FIRST_PART + EACH * i, 0);
    value *y = nnport_quantised_join(n, &parts, axis);
    return finished(n, op, y ? y : nnport_join(n, NULL, axis, parts.in, parts.in_count), t);
}

typedef enum { SIGMOID, LEAKY_RELU, SOFTMAX, AVERAGE_POOL, GLOBAL_AVERAGE } function;

static value *softmax_of(net *n, const site *op, value *x) {
    const uint32_t axis = axis_attribute(n, op, -1, rank_of(x));
    if (nnport_int_attribute(op, "opset", 13) >= 13) return softmax_along(n, x, axis);
    value *rows =
        nnport_reshaped(n, x, SHAPE(span_of(n, x, 0, axis), span_of(n, x, axis, rank_of(x))));
    return nnport_reshaped(n, softmax_along(n, rows, 1), x->shape);
}

static value *function_of(net *n, const site *op, value *x) {
    switch ((function)op->code) {
    case SIGMOID: return apply(n, NN(LOGISTIC), x);
    case LEAKY_RELU:
        return nnport_activated(
            n, x, (activation){"LeakyRelu", nnport_float_attribute(op, "alpha", NAN)});
    case SOFTMAX: return softmax_of(n, op, x);
    case AVERAGE_POOL: return nnport_average_pool(n, op, x);
    default: return nnport_global_average(n, x);
    }
}

static value *linear_function(net *n, site *op) {
    enum { RESULT_SCALE = 3 };
    const target t = aim_at(n, op, RESULT_SCALE, input(n, op, DATA)->type);
    value *x = real_input(n, op, DATA, 0);
    if (!flag_attribute(op, "channels_last")) return finished(n, op, function_of(n, op, x), t);
    nnport_expect_rank_from(n, x, 3);
    value *y = function_of(n, op, nnport_with_axis_moved(n, x, rank_of(x) - 1, 1));
    return finished(n, op, nnport_with_axis_moved(n, y, 1, rank_of(y) - 1), t);
}

/* ---- With integer results. ---- */

/* Products of bytes. A float32 holds any sum of so many exactly. */
enum { EXACT_DEPTH = 256 };

static value *centred(net *n, const site *op, uint32_t i, int64_t axis) {
    value *x = input(n, op, i), *zero_point = optional_input(op, i + 2);
    if (!type_is_q8(x->type)) REFUSE(n->scope, "expected int8 or uint8");
    if (zero_point && rank_of(zero_point) > 1)
        return subtract(n, as_float32(n, x), as_float32(n, zero_point));
    value *ones = full(n, OF_TYPE(F32), zero_point ? zero_point->shape : (nnport_shape){0}, 1);
    return nnport_dequantise_linear(n, x, (quantiser){ones, zero_point, axis});
}

/* Whether the result, perhaps with a bias, is only cast to a float, and so need not be exact. */
static bool becomes_float(const site *op) {
    const onnx_operator *reader = only_reader(op, op->source);
    if (is_operator(reader, "Add")) reader = only_reader(op, reader);
    const attribute *type = is_operator(reader, "Cast") ? attribute_of(reader, "to") : NULL;
    return type && type->ints && type->count && type->ints[0] == ONNX_FLOAT;
}

static value *integer_matmul(net *n, site *op) {
    value *a = centred(n, op, 0, -2), *b = centred(n, op, 1, -1);
    const uint32_t depth = last_size(a);
    if (depth <= EXACT_DEPTH || becomes_float(op))
        return nnport_as_type(n, nnport_matmul(n, op, a, b), I32);
    const uint32_t b_axis = rank_of(b) - MIN(rank_of(b), 2);
    if ((uint32_t)nnport_dim(n, b, b_axis) != depth)
        REFUSE(n->scope, "cannot multiply rows of %u with columns of %u", depth,
               b->shape.dim[b_axis]);
    value *sum = NULL;
    for (uint32_t first = 0; first < depth; first += EXACT_DEPTH) {
        const uint32_t count = MIN(EXACT_DEPTH, depth - first);
        value *part = nnport_matmul(n, op, sliced(n, a, rank_of(a) - 1, first, count),
                                    sliced(n, b, b_axis, first, count));
        sum = plus_optional(n, nnport_as_type(n, part, I32), sum);
    }
    return sum;
}

static value *whole_convolution(net *n, site *op, value *x, value *weights) {
    return nnport_as_type(n, apply(n, NNPORT_OP_ROUND, nnport_convolve(n, op, x, weights, NULL)),
                          I32);
}

static value *integer_convolution(net *n, site *op) {
    value *x = centred(n, op, 0, 1), *weights = centred(n, op, 1, 0);
    nnport_read_sliding(n, op, x, weights);
    if (becomes_float(op)) return whole_convolution(n, op, x, weights);
    if (span_of(n, weights, 1, rank_of(weights)) > 16 * EXACT_DEPTH)
        REFUSE(n->scope,
               "expected a filter of at most %d weights, or a Cast of the result to float",
               16 * EXACT_DEPTH);
    /* Four bits of the input at a time keep the sums below where a float32 rounds. */
    value *high = apply(n, NN(FLOOR), over(n, x, 16)), *low = subtract(n, x, times(n, high, 16));
    return add(n, times(n, whole_convolution(n, op, high, weights), 16),
               whole_convolution(n, op, low, weights));
}

/* ---- With float results. ---- */

enum { DYNAMIC_STEP = 4 };

static value *dynamic_product(net *n, site *op, value *step) {
    return nnport_matmul(n, op, nnport_roundable(n, op, input(n, op, 0), step),
                         real_input(n, op, 1, -1));
}

static value *joined_matmul(net *n, site *op) {
    return dynamic_product(n, op, input(n, op, DYNAMIC_STEP));
}

static value *dynamic_matmul(net *n, site *op) {
    enum { BIAS = 4 };
    value *y = dynamic_product(n, op, nnport_scale_by_range(n, op, input(n, op, 0)));
    return nnport_with_bias(n, y, optional_input(op, BIAS));
}

/* Floats that are multiples of this scale already. */
static value *in_steps(net *n, site *op, value *x, value *scale) {
    return element_count(scale) == 1 ? nnport_roundable(n, op, x, as_float32(n, scale)) : x;
}

/* The bytes are put in the operation's order, so that its weights come straight from them. */
static value *dynamic_convolution(net *n, site *op) {
    value *stored = input(n, op, 1);
    nnport_expect_rank_from(n, stored, 3);
    const uint32_t last = rank_of(stored) - 1;
    stored = nnport_with_axis_moved(n, stored, 1, last);
    value *rows =
        nnport_reshaped(n, stored, SHAPE(stored->shape.dim[0], span_of(n, stored, 1, last + 1)));
    value *weights = nnport_reshaped(
        n, nnport_dequantise_linear(n, rows, quantiser_at(n, op, 2, 0)), stored->shape);
    return nnport_convolve(n, op,
                           nnport_roundable(n, op, input(n, op, 0), input(n, op, DYNAMIC_STEP)),
                           nnport_with_axis_moved(n, weights, last, 1), NULL);
}

const operator_row nnport_dynamic_matmul_row = {"MatMulInteger", joined_matmul};
const operator_row nnport_dynamic_convolution_row = {"ConvInteger", dynamic_convolution};

static value *integer_matmul_to_float(net *n, site *op) {
    enum { A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS };
    value *a = nnport_dequantise_linear(
        n, input(n, op, A), (quantiser){input(n, op, A_SCALE), optional_input(op, A_ZERO), -2});
    value *b = nnport_dequantise_linear(
        n, input(n, op, B), (quantiser){input(n, op, B_SCALE), optional_input(op, B_ZERO), -1});
    value *bias = optional_input(op, BIAS);
    value *y = nnport_with_bias(n, nnport_matmul(n, op, in_steps(n, op, a, op->in[A_SCALE]), b),
                                bias ? as_float32(n, bias) : NULL);
    return nnport_narrowed(n, y, op->in[A_SCALE]->type);
}

/* ---- Weights in blocks. ---- */

/* Rows of numbers, each of which starts at a whole byte. */
static value *unpacked_rows(net *n, value *bytes, uint32_t rows, uint32_t width, uint32_t bits) {
    if (bytes->type != U8) REFUSE(n->scope, "expected packed numbers as uint8");
    const uint32_t row_bytes = (uint32_t)div_up((size_t)width * bits, 8);
    bytes = nnport_reshaped(n, bytes, SHAPE(rows, row_bytes));
    if (bits == 8) return bytes;
    value *shape = sizes_of(n, &SHAPE(rows, nnport_size(n, (int64_t)row_bytes * 8 / bits)));
    return sliced(n, EMIT(n, NNPORT_OP_UNPACK, flattened(n, bytes), shape, int_scalar(n, bits)), 1,
                  0, width);
}

static uint32_t packed_bits(net *n, const site *op) {
    const int64_t bits = nnport_int_attribute(op, "bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        REFUSE(n->scope, "expected 2, 4 or 8 bits, found %lld", (long long)bits);
    return (uint32_t)bits;
}

/* [rows, blocks * block] floats. Without zero points, the middle of the range stands for 0. */
static value *packed_weights(net *n, value *bytes, quantiser q, uint32_t bits,
                             nnport_shape blocks) {
    const uint32_t rows = blocks.dim[0], width = nnport_size(n, blocks.dim[1] * q.block);
    if (!q.zero_point)
        q.zero_point = nnport_literal(n, OF_TYPE(F32), 1 << (bits - 1));
    else if (q.zero_point->type == U8)
        q.zero_point = unpacked_rows(n, q.zero_point, rows, blocks.dim[1], bits);
    q.scale = nnport_reshaped(n, q.scale, blocks);
    q.axis = 1;
    return nnport_dequantise_linear(n, unpacked_rows(n, bytes, rows, width, bits), q);
}

static value *matmul_of_packed(net *n, site *op) {
    enum { A, B, SCALES, ZERO_POINTS, GROUPS, BIAS, IN_INT8 = 4 };
    if (optional_input(op, GROUPS)) REFUSE(n->scope, "g_idx is not supported");
    if (flag_attribute(op, "weight_prepacked"))
        REFUSE(n->scope, "weights that are packed for a GPU are not supported");
    const uint32_t depth = nnport_size_attribute(op, "K"),
                   block = nnport_size_attribute(op, "block_size");
    const nnport_shape blocks =
        SHAPE(nnport_size_attribute(op, "N"), (uint32_t)div_up(depth, block));
    const quantiser q = {input(n, op, SCALES), optional_input(op, ZERO_POINTS), .block = block};
    value *weights = packed_weights(n, input(n, op, B), q, packed_bits(n, op), blocks);
    value *x = nnport_widened(n, input(n, op, A)), *bias = optional_input(op, BIAS);
    nnport_expect_rank_from(n, x, 1);
    x = nnport_padded_along(n, x, rank_of(x) - 1, 0, last_size(weights) - depth, NULL);
    if (nnport_int_attribute(op, "accuracy_level", 0) == IN_INT8)
        x = nnport_roundable(n, op, x, NULL);
    value *y = nnport_dense_layer(n, op, x, weights, bias ? nnport_widened(n, bias) : NULL);
    return nnport_narrowed(n, y, op->in[A]->type);
}

static bool has_sub_byte_constant(const site *op, uint32_t i) {
    const onnx_constant *c = graph_of(op->walk)->tensors[op->source->inputs.numbers[i]].constant;
    return c && c->type->bits < 8;
}

static value *gather_of_packed(net *n, site *op) {
    enum { TABLE, INDICES, SCALES, ZERO_POINTS };
    value *table = input(n, op, TABLE), *indices = input(n, op, INDICES);
    const quantiser q = {input(n, op, SCALES), optional_input(op, ZERO_POINTS),
                         nnport_int_attribute(op, "quantize_axis", 1),
                         has_attribute(op, "block_size") ? nnport_size_attribute(op, "block_size")
                                                         : 128};
    const uint32_t axis =
        nnport_axis(n, nnport_int_attribute(op, "gather_axis", 0), rank_of(table));
    if (has_sub_byte_constant(op, TABLE)) {
        table = nnport_dequantise_linear(n, table, q);
    } else {
        expect_rank(n, q.scale, 2, "the scales");
        if (nnport_axis(n, q.axis, 2) != 1) REFUSE(n->scope, "expected blocks along the last axis");
        table = packed_weights(n, table, q, packed_bits(n, op), q.scale->shape);
    }
    /* An index that is out of range gives zeros. */
    const double size = table->shape.dim[axis];
    value *inside = clamp(n, indices, -size, size - 1),
          *y = nnport_gathered(n, table, axis, inside);
    value *found = compare(n, NN(EQUAL), inside, indices);
    for (uint32_t i = axis + 1; i < rank_of(table); i++)
        found = nnport_with_axis_added(n, found, rank_of(found));
    return nnport_narrowed(n, choose(n, found, y, nnport_literal(n, y, 0)), q.scale->type);
}

const operator_row nnport_onnx_quantised[] = {
    {"QLinearConv", linear_convolution, 9, 0, CONVOLUTION_ATTRIBUTES},
    {"QLinearMatMul", linear_matmul, 8},
    {"QGemm", linear_gemm, 9, MICROSOFT, "alpha transA transB"},
    {"QLinearAdd", linear_arithmetic, 8, MICROSOFT, .code = NN(ADD)},
    {"QLinearMul", linear_arithmetic, 8, MICROSOFT, .code = NN(MUL)},
    {"QLinearWhere", linear_choice, 9, MICROSOFT},
    {"QLinearConcat", linear_join, ANY_NUMBER, MICROSOFT, "axis"},
    {"QLinearSigmoid", linear_function, 5, MICROSOFT, .code = SIGMOID},
    {"QLinearLeakyRelu", linear_function, 5, MICROSOFT, "alpha", LEAKY_RELU},
    {"QLinearSoftmax", linear_function, 5, MICROSOFT, "axis opset", SOFTMAX},
    {"QLinearAveragePool", linear_function, 5, MICROSOFT,
     WINDOW_ATTRIBUTES " ceil_mode count_include_pad channels_last", AVERAGE_POOL},
    {"QLinearGlobalAveragePool", linear_function, 5, MICROSOFT, "channels_last", GLOBAL_AVERAGE},
    {"MatMulInteger", integer_matmul, 4},
    {"ConvInteger", integer_convolution, 4, 0, CONVOLUTION_ATTRIBUTES},
    {"DynamicQuantizeMatMul", dynamic_matmul, 5, MICROSOFT},
    {"MatMulIntegerToFloat", integer_matmul_to_float, 7, MICROSOFT},
    {"MatMulNBits", matmul_of_packed, 6, MICROSOFT,
     "K N bits block_size accuracy_level weight_prepacked"},
    {"GatherBlockQuantized", gather_of_packed, 4, MICROSOFT | UNPACKS,
     "bits block_size gather_axis quantize_axis"},
    {0},
};
