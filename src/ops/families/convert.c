/* Conversions between element types. */
#include "ops/families/convert.h"

#include "ops/common/family.h"

/* ---- The same real values. ---- */

/* The division is in float32 by definition, which decides where the halves fall. */
static int compute_quantize(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_stored(y, i,
                     (double)roundf((float)load_stored(x, i) / scale_at(y, i)) + y->zero_point);
    return 0;
}

static int compute_dequantize(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_real(y, i, load_real(x, i));
    return 0;
}

static int shape_blocks(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape, *blocks = &call->in[BLOCKS_SCALES].shape;
    REQUIRE(shape_count(blocks) && x->dim[0] % blocks->dim[0] == 0 &&
                x->dim[1] % blocks->dim[1] == 0,
            "%s does not divide into %s blocks", SHAPE_TEXT(x), SHAPE_TEXT(blocks));
    TRY(nnport_expect_shape(call, BLOCKS_ZERO_POINTS, *blocks));
    return nnport_shape_same(call);
}

static int compute_blocks(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const tensor *scales = &call->in[BLOCKS_SCALES];
    const tensor *zero_points = &call->in[BLOCKS_ZERO_POINTS];
    const size_t columns = x->shape.dim[1], across = scales->shape.dim[1];
    const size_t height = x->shape.dim[0] / scales->shape.dim[0], width = columns / across;
    for (size_t i = 0, count = shape_count(&x->shape); i < count; i++) {
        const size_t block = i / columns / height * across + i % columns / width;
        const double zero_point = zero_points->omitted ? 0 : load_real(zero_points, block);
        store_real(&call->out[OUTPUT], i,
                   (load_stored(x, i) - zero_point) * load_real(scales, block));
    }
    return 0;
}

static void sample_blocks(sampler *s) {
    const nnport_shape blocks = SHAPE(some_size(s, 8), some_size(s, 4));
    nnport_put(s, SHAPE(blocks.dim[0] * some_size(s, 2), blocks.dim[1] * some_size(s, 32)));
    nnport_put_within(s, blocks, -0.01, 0.01);
    if (one_in(s->dice, 2))
        nnport_put(s, blocks);
    else
        nnport_omit(s);
}

/* ---- The same stored numbers. ---- */

static int check_cast(const op_call *call) {
    const nnport_shape *x = &call->in[INPUT].shape, *y = &call->out[OUTPUT].shape;
    REQUIRE(call->extended || x->rank == NNPORT_UNKNOWN || !shape_is_known(y) || shape_equal(x, y),
            "the output must have the input's shape, %s, not %s", SHAPE_TEXT(x), SHAPE_TEXT(y));
    return 0;
}

static void cast_float(const tensor *y, size_t i, double value) {
    if (y->type == B8)
        store_int(y, i, value != 0);
    else
        store_stored(y, i, isnan(value) && !holds_floats(y) ? 0 : value);
}

/* Bytes saturate, whereas int64 to int32 keeps the low bits, as in C. */
static void cast_integer(const tensor *y, size_t i, const tensor *x) {
    const int64_t value = load_int(x, i);
    if (y->type == F64 || holds_quantised(y))
        store_stored(y, i, load_stored(x, i));
    else if (holds_floats(y))
        store_stored(y, i, x->type == U64 ? (float)(uint64_t)value : (float)value);
    else
        store_int(y, i, value);
}

/* Scales and zero points play no part. */
static int compute_cast(const op_call *call) {
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const size_t count = shape_count(&y->shape);
    if (x->type == y->type)
        copy_elements(y, 0, x, 0, count);
    else if (holds_floats(x))
        for (size_t i = 0; i < count; i++) cast_float(y, i, load_stored(x, i));
    else
        for (size_t i = 0; i < count; i++) cast_integer(y, i, x);
    return 0;
}

/* CAST takes stored values, and only those that the new type holds have one result. */
static void sample_cast(sampler *s) {
    tensor *x = nnport_put_within(s, nnport_some_shape(s, 1, MOST_SAMPLED), 0, 100);
    quantise_as(x, 1, 0);
    quantise_as(s->out, 1, 0);
    for (size_t i = 0; holds_quantised(x) && i < shape_count(&x->shape); i++)
        store_int(x, i, between(s->dice, 0, 100));
}

static int shape_unpack(const op_call *call) {
    const int32_t bits = int_of(&call->in[UNPACK_BITS]);
    REQUIRE(bits == 2 || bits == 4, "bits must be 2 or 4, not %d", bits);
    nnport_shape *shape = &call->out[OUTPUT].shape;
    for (size_t i = 0; i < shape_count(&call->in[UNPACK_SHAPE].shape); i++)
        TRY(nnport_append_dim(call, shape, index_at(&call->in[UNPACK_SHAPE], i)));
    REQUIRE(shape_count(shape) <=
                (uint64_t)call->in[UNPACK_BYTES].shape.dim[0] * (uint32_t)(8 / bits),
            "%u bytes do not hold %s numbers of %d bits", call->in[UNPACK_BYTES].shape.dim[0],
            SHAPE_TEXT(shape), bits);
    return 0;
}

static int compute_unpack(const op_call *call) {
    const tensor *y = &call->out[OUTPUT];
    const int64_t bits = load_int(&call->in[UNPACK_BITS], 0), range = 1 << bits;
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        const int64_t number =
            (load_int(&call->in[UNPACK_BYTES], i * bits / 8) >> i * bits % 8) % range;
        store_int(y, i, y->type != U8 && number >= range / 2 ? number - range : number);
    }
    return 0;
}

static void sample_unpack(sampler *s) {
    const nnport_shape shape = nnport_some_shape(s, 1, MOST_SAMPLED);
    const int32_t bits = 2 * between(s->dice, 1, 2);
    nnport_put(s, SHAPE(div_up(shape_count(&shape) * bits, 8)));
    put_shape(s, shape);
    nnport_put_scalar(s, bits);
    s->out->shape = shape;
    nnport_cover(s, s->out, -2, 2);
}

/* ---- The same bytes. ---- */

static int shape_bitcast(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const size_t from = type_size(x->type), to = type_size(call->out[OUTPUT].type);
    REQUIRE(from && to, "both types must have elements of a known size");
    REQUIRE(to <= from || (x->shape.rank && dim_from_end(&x->shape, 0) == to / from),
            "the input's last dimension must be %zu, and its shape is %s", to / from,
            SHAPE_TEXT(&x->shape));
    TRY(nnport_append_dims(call, &call->out[OUTPUT].shape, &x->shape, 0,
                           x->shape.rank - (to > from)));
    return to < from ? nnport_append_dim(call, &call->out[OUTPUT].shape, (int64_t)(from / to)) : 0;
}

static void sample_bitcast(sampler *s) {
    nnport_shape shape = nnport_some_shape(s, 2, MOST_SAMPLED);
    const size_t from = type_size(s->types[0]), to = type_size(s->out->type);
    if (to > from) shape.dim[shape.rank - 1] = (uint32_t)(to / MAX(from, 1));
    const tensor *x = nnport_put_within(s, shape, 0, 2);
    const tensor halves = {F16, .data = x->data};
    for (size_t i = 0; i < shape_count(&shape) * from / 2; i++)
        store_stored(&halves, i, real_between(s->dice, -1, 1)); /* finite in every type of float */
}

static int shape_to_scalar(const op_call *call) { return nnport_expect_one_element(call, INPUT); }

static void sample_one_element(sampler *s) { nnport_put(s, SHAPE(1)); }

static const op_operand converted[] = {{"output", TYPE_U}, {0}};

static int shape_rounding(const op_call *call) {
    const tensor *step = &call->in[ROUNDING_STEP];
    REQUIRE(step->omitted || shape_count(&step->shape) == 1,
            "step must have one element, not shape %s", SHAPE_TEXT(&step->shape));
    return nnport_shape_same(call);
}

/* The division is in float32 by definition, which decides where the halves fall. */
static int compute_rounding(const op_call *call) {
    if (call->in[ROUNDING_STEP].omitted) return nnport_compute_copy(call);
    const tensor *x = &call->in[INPUT], *y = &call->out[OUTPUT];
    const float step = (float)load_real(&call->in[ROUNDING_STEP], 0);
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++)
        store_real(y, i, nearbyintf((float)load_real(x, i) / step) * step);
    return 0;
}

static int shape_scalar(const op_call *call) {
    call->out[OUTPUT].shape = (nnport_shape){0};
    return 0;
}

static int compute_range_step(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    float low = 0, high = 0;
    for (size_t i = 0, count = shape_count(&x->shape); i < count && !isnan(high); i++) {
        const float element = (float)load_real(x, i);
        if (element < low) low = element;
        if (!(element <= high)) high = element;
    }
    const float range = high - low;
    store_real(&call->out[OUTPUT], 0, range == 0 ? 1 : range / UINT8_MAX);
    return 0;
}

const op_row nnport_convert_rows[] = {
    {
        OP(QUANTIZE),
        .types = TYPINGS({3, T_FLOAT, T_Q8}, {EXTENDED, T_FLOAT, T_SYM8 | T_PC8 | T_Q16}),
        .in = nnport_one_input,
        .out = converted,
        .shape = nnport_shape_same,
        .compute = compute_quantize,
        .flags = TAKES_EMPTY,
    },
    {
        OP(DEQUANTIZE),
        .types = TYPINGS({1, T_Q8 | T_SYM8 | T_PC8, T_FLOAT}, {EXTENDED, T_Q16, T_FLOAT}),
        .in = OPERANDS({"input", TYPE_T, MAX_RANK_4}),
        .out = converted,
        .shape = nnport_shape_same,
        .compute = compute_dequantize,
        .flags = TAKES_EMPTY,
    },
    {
        OWN_OP(ALLOW_ROUNDING),
        .types = TYPINGS({EXTENDED, T_F32}),
        .in = OPERANDS({"input", TYPE_T}, {"step", TYPE_T, OPTIONAL | MAY_END}),
        .out = nnport_one_output,
        .shape = shape_rounding,
        .compute = compute_rounding,
        .flags = TAKES_EMPTY,
    },
    {
        OWN_OP(RANGE_STEP),
        .types = TYPINGS({EXTENDED, T_F32}),
        .in = nnport_one_input,
        .out = nnport_one_output,
        .shape = shape_scalar,
        .compute = compute_range_step,
    },
    {
        OWN_OP(DEQUANTIZE_BLOCKS),
        .types = TYPINGS({EXTENDED, T_Q8}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2}, {"scales", F32, .rank = 2},
                       {"zero_points", F32, OPTIONAL}),
        .out = OPERANDS({"output", F32}),
        .shape = shape_blocks,
        .compute = compute_blocks,
        .sample = sample_blocks,
    },
    {
        OP(CAST),
        .types = TYPINGS({3, T_FLOAT | T_I32 | T_U8, T_FLOAT | T_I32 | T_U8}, {4, T_B8, T_B8},
                         {4, T_S8, T_S8}, {4, T_SYM8, T_SYM8}, {4, T_SYM16, T_SYM16},
                         {4, T_U16, T_U16}, {EXTENDED, T_MOVABLE, T_MOVABLE},
                         {EXTENDED, T_F32, T_BF16}, {EXTENDED, T_BF16, T_F32 | T_BF16},
                         {EXTENDED, 1 << C64, 1 << C64}, {EXTENDED, 1 << C128, 1 << C128}),
        .in = nnport_one_input,
        .out = converted,
        .shape = nnport_shape_same,
        .compute = compute_cast,
        .sample = sample_cast,
        .flags = MISSING_IS_BAD_DATA,
        .check = check_cast,
    },
    {
        OWN_OP(UNPACK),
        .types = TYPINGS({EXTENDED, T_U8, T_Q8 | T_SYM8 | T_PC8}),
        .in = OPERANDS({"packed", TYPE_T, .rank = 1}, {"shape", I32, PARAMETER, 1},
                       {"bits", SCALAR_I32}),
        .out = converted,
        .shape = shape_unpack,
        .compute = compute_unpack,
        .sample = sample_unpack,
    },
    {
        OWN_OP(BITCAST),
        .types =
            TYPINGS({EXTENDED, (T_MOVABLE & ~T_B8) | T_COMPLEX, (T_MOVABLE & ~T_B8) | T_COMPLEX},
                    {EXTENDED, T_BF16, T_U16}, {EXTENDED, T_U16, T_BF16}),
        .in = nnport_one_input,
        .out = converted,
        .shape = shape_bitcast,
        .compute = nnport_compute_copy,
        .sample = sample_bitcast,
        .flags = TAKES_EMPTY,
    },
    {
        OWN_OP(TO_SCALAR),
        .types = TYPINGS({EXTENDED, T_I32}),
        .in = nnport_one_input,
        .out = OPERANDS({"output", SCALAR_I32}),
        .shape = shape_to_scalar,
        .compute = nnport_compute_copy,
        .sample = sample_one_element,
    },
    {0},
};
