/* The rarer arithmetic of floats: powers, remainders, rounding, angles and products. */
#include "drivers/cpu/operations/operation.h"
#include "ops/families/binary.h"
#include "ops/families/convert.h"
#include "ops/families/normalisation.h"
#include "ops/families/reduction.h"

/* Adding 2^23 leaves no room for a fraction. */
INLINE vf vf_round(vf x) {
    const vf size = vf_abs(x);
    return vf_select(size < 0x1p23f, vf_with_sign(size + 0x1p23f - 0x1p23f, x), x);
}

INLINE vf vf_sign(vf x) { return vf_select(vf_abs(x) > 0, vf_with_sign(vf_splat(1), x), x); }

INLINE float floor_remainder(float a, float b) {
    const float rest = fmodf(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

VECTOR_FORMULA(round_to_even, 4, vf_round);
VECTOR_FORMULA(sign, 3, vf_sign);
BINARY_FORMULA(power, 160, float, float, powf(a, b));
BINARY_FORMULA(angle, 400, float, float, atan2f(a, b));
BINARY_FORMULA(modulo, 400, float, float, floor_remainder(a, b));

/* Squares and cubes, as variances and GELU have them, are products. */
static void lower_power(const op *o) {
    const nnport_operand *t = in_operand(o, BINARY_B);
    const bool single = t->lifetime == NNPORT_CONSTANT && shape_count(&t->shape) == 1;
    const float exponent = single ? nnport_float_param(o, BINARY_B) : 0;
    if (exponent != 2 && exponent != 3) {
        nnport_lower_formula(o);
        return;
    }
    const view x = nnport_input(o, BINARY_A), square = float_pair(o->p, x, PAIR_MUL, x);
    nnport_set_output(o, OUTPUT, exponent == 2 ? square : float_pair(o->p, square, PAIR_MUL, x));
}

static void local_response(const op *o) {
    enum { WIDEST = 32 };
    program *p = o->p;
    const nnport_shape *shape = &in_operand(o, INPUT)->shape;
    const uint32_t d = axis_at(o, RESPONSE_AXIS, 0, shape->rank), length = shape->dim[d];
    const uint32_t radius = MIN((uint32_t)int_param(o, RESPONSE_RADIUS), length - 1);
    const float bias = nnport_float_param(o, RESPONSE_BIAS),
                alpha = nnport_float_param(o, RESPONSE_ALPHA),
                beta = nnport_float_param(o, RESPONSE_BETA);
    if (radius > WIDEST) {
        nnport_hand_over(o);
        return;
    }
    uint32_t border[NNPORT_MAX_RANK] = {0};
    border[d] = radius;
    const view x = nnport_input(o, INPUT);
    const view squares = nnport_pad(p, float_pair(p, x, PAIR_MUL, x), border, border, &(float){0});
    view sum = nnport_view_slice(squares, d, 0, length, 1);
    for (uint32_t i = 1; i <= 2 * radius; i++)
        sum = float_pair(p, sum, PAIR_ADD, nnport_view_slice(squares, d, i, length, 1));
    sum = float_pair(p, sum, PAIR_MUL, float_scalar(p, alpha));
    sum = float_pair(p, sum, PAIR_ADD, float_scalar(p, bias));
    view factor;
    if (beta == 0.5f || beta == 0.75f) {
        factor = float_map(p, MAP_RSQRT, sum);
        if (beta == 0.75f) factor = float_pair(p, factor, PAIR_MUL, float_map(p, MAP_SQRT, factor));
    } else {
        factor = apply_binary(p, sum, &power, float_scalar(p, -beta));
    }
    nnport_set_output(o, OUTPUT, float_pair(p, x, PAIR_MUL, factor));
}

/* On Android a zero beats any factor. In an extended model it beats only finite ones, which may
 * overflow first. */
static bool zero_wins(const char *x, const fold_job *j, bool extended) {
    bool zero = false, finite = true;
    for (size_t i = 0; i < j->length; i++, x += j->pitch) {
        zero |= *(const float *)x == 0;
        finite &= isfinite(*(const float *)x);
    }
    return zero && (finite || !extended);
}

/* In double, so that only the result can overflow a float. */
static void multiply_all(const fold_job *j, bool extended) {
    enum { AT_ONCE = 8 };
    for (size_t first = 0; first < j->count; first += AT_ONCE) {
        const char *x[AT_ONCE];
        double products[AT_ONCE];
        EACH (i, AT_ONCE) {
            x[i] = j->x + MIN(first + i, j->count - 1) * j->step;
            products[i] = 1;
        }
        for (size_t at = 0; at < j->length * j->pitch; at += j->pitch)
            EACH (i, AT_ONCE) products[i] *= *(const float *)(x[i] + at);
        EACH (i, AT_ONCE)
            if (first + i < j->count)
                ((float *)j->y)[first + i] =
                    isnan(products[i]) && zero_wins(x[i], j, extended) ? 0 : (float)products[i];
    }
}

static void android_product(const fold_job *j) { multiply_all(j, false); }
static void extended_product(const fold_job *j) { multiply_all(j, true); }

static void lower_product(const op *o) {
    if (!shape_count(&in_operand(o, INPUT)->shape)) {
        nnport_hand_over(o);
        return;
    }
    const view x = nnport_rounded_input(o, INPUT);
    fold_kernel *kernel =
        o->graph->flags & NNPORT_GRAPH_EXTENDED ? extended_product : android_product;
    nnport_set_output(
        o, OUTPUT,
        nnport_fold_with(o->p, x, nnport_listed_axes(o, REDUCE_AXES, x.shape.rank), kernel));
}

/* A product that rounds its own rows leaves the result unread. */
static void allow_rounding(const op *o) {
    program *p = o->p;
    view x = nnport_input(o, INPUT);
    rounding_step *step = NULL;
    if (has_input(o, ROUNDING_STEP)) {
        const view size = nnport_arrange(
            p, nnport_view_reshape(p, nnport_input(o, ROUNDING_STEP), (nnport_shape){0}),
            PLAIN_ORDER);
        const view exact = nnport_arranged_operand(o, in_index(o, INPUT), nnport_order_of(&x));
        x = apply_unary(p, &round_to_even, float_pair(p, exact, PAIR_DIV, size));
        x = float_pair(p, x, PAIR_MUL, size);
        step = TEMPORARY(p, rounding_step, 1);
        *step = (rounding_step){size.value, exact.value, x.value};
    }
    nnport_set_output(o, OUTPUT, x);
    binding *result = &o->bindings[nnport_outputs_of(o->graph, o->operation)[OUTPUT]];
    result->may_round = true;
    result->step = step;
}

/* The last vectors overlap those before them. */
static void find_range_step(const fold_job *j) {
    const float *x = (const float *)j->x;
    vf low[4] = {0}, high[4] = {0};
    vi has_nan = {0};
    for (size_t at = 0; at < j->length; at += 4 * LANES)
        EACH (i, 4) {
            const vf v = j->length < LANES ? vf_load_n(x, j->length)
                                           : vf_load(x + MIN(at + i * LANES, j->length - LANES));
            low[i] = vf_min(v, low[i]);
            high[i] = vf_max(v, high[i]);
            has_nan |= vf_is_nan(v);
        }
    const vf lows = vf_min(vf_min(low[0], low[1]), vf_min(low[2], low[3]));
    const vf highs = vf_max(vf_max(high[0], high[1]), vf_max(high[2], high[3]));
    float least = 0, most = 0;
    EACH (i, LANES) {
        least = MIN(least, lows[i]);
        most = MAX(most, highs[i]);
    }
    const float width = vi_any(has_nan) ? NAN : most - least;
    *(float *)j->y = width == 0 ? 1 : width / UINT8_MAX;
}

static void range_step(const op *o) {
    const view x = nnport_input(o, INPUT);
    const view whole = nnport_arranged_operand(o, in_index(o, INPUT), nnport_order_of(&x));
    nnport_set_output(o, OUTPUT, nnport_fold_with(o->p, whole, UINT32_MAX, find_range_step));
}

RULES(reals) = {
    {NNPORT_OP_RANGE_STEP, TYPE_BIT(F32), range_step},
    {NNPORT_OP_ALLOW_ROUNDING, TYPE_BIT(F32), allow_rounding},
    {NNPORT_OP_ROUND, FLOATS, nnport_lower_formula, .formula = &round_to_even},
    {NNPORT_OP_SIGN, TYPE_BIT(F32), nnport_lower_formula, .formula = &sign},
    {NNPORT_OP_ATAN2, FLOATS, nnport_lower_formula, .formula = &angle},
    {NNPORT_OP_FLOOR_MOD, FLOATS, nnport_lower_formula, .formula = &modulo},
    {ANEURALNETWORKS_POW, FLOATS, lower_power, .formula = &power},
    {ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION, FLOATS, local_response},
    {ANEURALNETWORKS_REDUCE_PROD, FLOATS, lower_product},
    {0},
};
