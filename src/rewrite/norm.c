/* LAYER_NORM and RMS_NORM. A bare norm is found first, and then takes in its gain and its bias. */
#include <math.h>

#include "ops/families/reduction.h"
#include "ops/families/transformer.h"
#include "rewrite/match.h"

/* What is known of a norm so far. */
typedef struct {
    value *x;
    uint64_t width; /* of a row of x; 0 until a mean has said */
    bool centred;
    float epsilon;
    value *gain, *bias; /* may be NULL */
} norm;

/* ---- Broadcasting. ---- */

/* Whether the operand repeats only along the result's last dimensions, as one for each row does. */
static bool leads(const value *operand, const value *result) {
    bool repeats = true;
    for (uint32_t i = 0; i < result->shape.rank; i++) {
        const uint32_t size = dim_from_end(&operand->shape, i);
        repeats &= size == 1;
        if (!repeats && size != dim_from_end(&result->shape, i)) return false;
    }
    return true;
}

static bool both_lead(const binary *pair) {
    return leads(pair->a, pair->result) && leads(pair->b, pair->result);
}

/* Whether the operand is weights that are the same for each row of a result that has them all. */
static bool is_for_columns(const norm *m, const value *operand, const value *result) {
    if (!nnport_is_of_constants(operand)) return false;
    if (count_of(operand) == 1) return true;
    uint64_t span = 1;
    for (uint32_t i = 0; span < count_of(operand); i++) {
        if (dim_from_end(&operand->shape, i) != dim_from_end(&result->shape, i)) return false;
        span *= dim_from_end(&operand->shape, i);
    }
    return span == m->width && count_of(result) == count_of(m->x);
}

/* ---- Statistics. ---- */

/* The length of the last dimension that has one, if a reduction is along just that; else 0. */
static uint64_t reduced_width(const value *y) {
    const value *x = input_of(y, INPUT), *axes = input_of(y, REDUCE_AXES);
    uint32_t end = x->shape.rank;
    while (end && x->shape.dim[end - 1] == 1) end--;
    if (!axes->data || !end || count_of(y) * x->shape.dim[end - 1] != count_of(x)) return 0;
    for (size_t i = 0; i < count_of(axes); i++)
        if (axis_named(axes, i, x->shape.rank) == end - 1) return x->shape.dim[end - 1];
    return 0;
}

/* The value that v is the mean of, for each row; or NULL. */
static value *averaged(norm *m, value *v) {
    float factor = 1;
    v = nnport_unshaped(v);
    value *sum = nnport_unscaled(v, &factor);
    if (sum) v = nnport_unshaped(sum);
    if (!nnport_is_made_by(v, sum ? NN(REDUCE_SUM) : NN(MEAN))) return NULL;
    const uint64_t width = reduced_width(v);
    if (!width || (m->width && width != m->width)) return NULL;
    if (sum && fabs(factor * (double)width - 1) > 2e-7) return NULL;
    m->width = width;
    return input_of(v, INPUT);
}

static value *squared(value *v) {
    binary pair;
    if (!v) return NULL;
    const bool squares = as_binary(v, NN(MUL), &pair)
                             ? same_elements(pair.a, pair.b)
                             : as_binary(v, NN(POW), &pair) && nnport_lone_float(pair.b) == 2;
    return squares && count_of(pair.a) == count_of(v) ? pair.a : NULL;
}

static bool is_mean_of(norm *m, value *v, value *x) {
    value *source = averaged(m, v);
    return source && same_elements(source, x);
}

/* x, if v is x less the mean of each of its rows, or with `either_sign` perhaps the opposite. */
static value *uncentred(norm *m, value *v, bool either_sign) {
    binary difference;
    if (!as_binary(v, NN(SUB), &difference) || !both_lead(&difference)) return NULL;
    if (either_sign && count_of(difference.a) < count_of(difference.b)) swap_operands(&difference);
    return is_mean_of(m, difference.b, difference.a) ? difference.a : NULL;
}

static bool find_mean_square(norm *m, value *v) {
    value *y = squared(averaged(m, v));
    if (!y) return false;
    value *x = uncentred(m, y, true);
    m->centred = x != NULL;
    m->x = x ? x : y;
    return true;
}

/* Some converters take the square of the mean off the mean square, whether or not they have centred
 * the rows, and then keep the difference from going below 0. */
static bool find_variance(norm *m, value *v) {
    binary pair;
    if (as_binary(v, NN(MAXIMUM), &pair)) {
        if (pair.a->data) swap_operands(&pair);
        if (nnport_lone_float(pair.b) == 0) v = pair.a;
    }
    if (!as_binary(v, NN(SUB), &pair) && !nnport_as_activated(v, NN(SUB), NN(FUSED_RELU), &pair))
        return find_mean_square(m, v);
    value *mean = squared(pair.b);
    if (!mean || !both_lead(&pair) || !find_mean_square(m, pair.a)) return false;
    value *y = averaged(m, mean);
    if (y && m->centred) y = uncentred(m, y, true);
    m->centred = true;
    return y && same_elements(y, m->x);
}

/* What v is the square root of, or with `inverse` the reciprocal of that; or NULL. */
static value *under_root(value *v, bool inverse) {
    binary pair;
    if (inverse && as_binary(v, NN(DIV), &pair) && nnport_lone_float(pair.a) == 1) {
        v = pair.b;
        inverse = false;
    }
    v = nnport_unshaped(v);
    if (nnport_is_made_by(v, inverse ? NN(RSQRT) : NN(SQRT))) return input_of(v, INPUT);
    const float exponent = inverse ? -0.5f : 0.5f;
    const bool is_power = as_binary(v, NN(POW), &pair) && nnport_lone_float(pair.b) == exponent;
    return is_power ? pair.a : NULL;
}

static bool find_deviation(norm *m, value *v, bool inverse) {
    binary sum;
    *m = (norm){0};
    value *padded = under_root(v, inverse);
    if (!padded || !as_binary(padded, NN(ADD), &sum)) return false;
    if (sum.a->data) swap_operands(&sum);
    m->epsilon = nnport_lone_float(sum.b);
    return m->epsilon >= 0 && find_variance(m, sum.a);
}

/* The reciprocal of the deviation, perhaps times a gain. */
static bool find_scale(norm *m, value *v) {
    binary product;
    if (!as_binary(v, NN(MUL), &product)) return find_deviation(m, v, true);
    EITHER_WAY(product) {
        if (!find_deviation(m, product.a, true) || !leads(product.a, product.result)) continue;
        m->gain = product.b;
        return is_for_columns(m, product.b, product.result);
    }
    return false;
}

/* ---- The rules. ---- */

static value *as_row(net *n, const norm *m, value *weights) {
    if (!weights) return omitted(n, F32);
    weights = nnport_reshape_to(n, weights, &SHAPE((uint32_t)count_of(weights)));
    return nnport_broadcast(n, weights, INTS(n, (int32_t)m->width));
}

static value *emit_norm(net *n, const norm *m, const value *like) {
    if (count_of(like) != count_of(m->x) || count_of(like) > INT32_MAX) return NULL;
    const nnport_shape rows = SHAPE((uint32_t)(count_of(like) / m->width), (uint32_t)m->width);
    value *x = nnport_reshape_to(n, m->x, last_dim(like) == m->width ? &like->shape : &rows);
    value *gain = as_row(n, m, m->gain), *bias = as_row(n, m, m->bias);
    value *y = EMIT(n, m->centred ? NNPORT_OP_LAYER_NORM : NNPORT_OP_RMS_NORM, x, gain, bias,
                    float_scalar(n, m->epsilon));
    return nnport_reshape_to(n, y, &like->shape);
}

static bool is_numerator(norm *m, value *v) {
    if (!m->centred) return same_elements(v, m->x);
    value *x = uncentred(m, v, false);
    return x && same_elements(x, m->x);
}

static bool find_numerator(norm *m, value *v) {
    binary product;
    if (is_numerator(m, v)) return true;
    if (m->gain || !as_binary(v, NN(MUL), &product)) return false;
    EITHER_WAY(product) {
        m->gain = product.b;
        if (is_for_columns(m, product.b, product.result) && is_numerator(m, product.a)) return true;
    }
    return false;
}

/* (x - mean) * scale, or over the deviation. */
value *nnport_rewrite_scaled_norm(net *n, value *y) {
    norm m;
    binary pair;
    if (as_binary(y, NN(DIV), &pair)) {
        const bool found = find_deviation(&m, pair.b, false) && both_lead(&pair);
        return found && find_numerator(&m, pair.a) ? emit_norm(n, &m, y) : NULL;
    }
    if (!as_binary(y, NN(MUL), &pair)) return NULL;
    EITHER_WAY(pair)
    if (find_scale(&m, pair.b) && both_lead(&pair) && find_numerator(&m, pair.a))
        return emit_norm(n, &m, y);
    return NULL;
}

/* Takes a negation off v, and changes the sign for it. */
static value *without_sign(value *v, float *sign) {
    float factor;
    value *opposite = nnport_unscaled(nnport_unshaped(v), &factor);
    if (!opposite || factor != -1) return v;
    *sign = -*sign;
    return opposite;
}

/* Whether `sign` times v is -mean * scale. */
static bool takes_off_mean(norm *m, value *v, float sign, value *scale) {
    binary product;
    if (!as_binary(without_sign(v, &sign), NN(MUL), &product) || !both_lead(&product)) return false;
    if (same_elements(product.a, scale)) swap_operands(&product);
    value *mean = without_sign(product.a, &sign);
    return sign < 0 && same_elements(product.b, scale) && is_mean_of(m, mean, m->x);
}

/* The same, perhaps after a bias. */
static bool find_shift(norm *m, value *v, value *scale) {
    binary pair;
    if (takes_off_mean(m, v, 1, scale)) return true;
    const bool adds = as_binary(v, NN(ADD), &pair);
    if (!adds && !as_binary(v, NN(SUB), &pair)) return false;
    if (adds && !is_for_columns(m, pair.a, pair.result)) swap_operands(&pair);
    m->bias = pair.a;
    return is_for_columns(m, pair.a, pair.result) && leads(pair.b, pair.result) &&
           takes_off_mean(m, pair.b, adds ? 1 : -1, scale);
}

/* The scale, if v is x times that of x's layer norm. */
static value *find_scaled_input(norm *m, value *v) {
    binary product;
    if (!as_binary(v, NN(MUL), &product)) return NULL;
    EITHER_WAY(product)
    if (find_scale(m, product.b) && m->centred && same_elements(product.a, m->x))
        return both_lead(&product) ? product.b : NULL;
    return NULL;
}

/* x * scale + (bias - mean * scale), as a batch norm is written. */
value *nnport_rewrite_shifted_norm(net *n, value *y) {
    norm m;
    binary pair;
    if (as_binary(y, NN(SUB), &pair)) {
        value *scale = find_scaled_input(&m, pair.a);
        const bool found = scale && both_lead(&pair) && takes_off_mean(&m, pair.b, -1, scale);
        return found ? emit_norm(n, &m, y) : NULL;
    }
    if (!as_binary(y, NN(ADD), &pair)) return NULL;
    EITHER_WAY(pair) {
        value *scale = find_scaled_input(&m, pair.a);
        if (scale && both_lead(&pair) && find_shift(&m, pair.b, scale)) return emit_norm(n, &m, y);
    }
    return NULL;
}

/* The weights, if y is made of them and of a norm that has no bias yet. */
static value *find_norm_and_weights(norm *m, value *y, int32_t code) {
    binary pair;
    if (!as_binary(y, code, &pair)) return NULL;
    EITHER_WAY(pair) {
        const value *v = nnport_unshaped(pair.a);
        const bool centred = nnport_is_made_by(v, NNPORT_OP_LAYER_NORM);
        if (!centred && !nnport_is_made_by(v, NNPORT_OP_RMS_NORM)) continue;
        value *gain = input_of(v, NORM_GAIN);
        *m = (norm){input_of(v, INPUT), last_dim(v), centred,
                    nnport_lone_float(input_of(v, NORM_EPSILON)), gain->omitted ? NULL : gain};
        if (input_of(v, NORM_BIAS)->omitted && is_for_columns(m, pair.b, y)) return pair.b;
    }
    return NULL;
}

value *nnport_rewrite_norm_gain(net *n, value *y) {
    norm m;
    value *gain = find_norm_and_weights(&m, y, NN(MUL));
    if (!gain) return NULL;
    m.gain = m.gain ? multiply(n, m.gain, as_row(n, &m, gain)) : gain;
    return emit_norm(n, &m, y);
}

value *nnport_rewrite_norm_bias(net *n, value *y) {
    norm m;
    value *bias = find_norm_and_weights(&m, y, NN(ADD));
    if (!bias) return NULL;
    m.bias = bias;
    return emit_norm(n, &m, y);
}
