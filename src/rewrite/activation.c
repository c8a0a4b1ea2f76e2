/* GELU and HARD_SWISH, each of which is a number times x times a gate that depends on x. */
#include <math.h>

#include "rewrite/match.h"

enum { MOST_FACTORS_DEEP = 4 };

/* factor * x^power * gate^gates, as far as a product has been read. */
typedef struct {
    value *x, *gate;
    uint32_t power, gates;
    double factor;
} product;

static bool is_near(double number, double wanted) { return fabs(number / wanted - 1) < 1e-6; }

static bool read_factors(product *p, value *v, int depth) {
    binary pair;
    const float number = nnport_lone_float(v);
    if (same_elements(v, p->x)) {
        p->power++;
    } else if (p->gate && same_elements(v, p->gate)) {
        p->gates++;
    } else if (!isnan(number)) {
        p->factor *= number;
    } else if (as_binary(v, NN(POW), &pair)) {
        p->power += 3;
        return same_elements(pair.a, p->x) && nnport_lone_float(pair.b) == 3;
    } else if (depth && as_binary(v, NN(DIV), &pair)) {
        p->factor /= nnport_lone_float(pair.b);
        return read_factors(p, pair.a, depth - 1);
    } else {
        return depth && as_binary(v, NN(MUL), &pair) && read_factors(p, pair.a, depth - 1) &&
               read_factors(p, pair.b, depth - 1);
    }
    return true;
}

static bool is_product(value *v, product wanted) {
    product p = {wanted.x, wanted.gate, .factor = 1};
    return read_factors(&p, v, MOST_FACTORS_DEEP) && p.power == wanted.power &&
           p.gates == wanted.gates && is_near(p.factor, wanted.factor);
}

/* What v is this number more than, or NULL. */
static value *less_number(value *v, float number) {
    binary sum;
    if (!as_binary(v, NN(ADD), &sum)) return NULL;
    EITHER_WAY(sum)
    if (nnport_lone_float(sum.b) == number) return sum.a;
    return NULL;
}

static value *argument_of(value *v, int32_t code) {
    return v && nnport_is_made_by(nnport_unshaped(v), code) ? input_of(nnport_unshaped(v), 0)
                                                            : NULL;
}

/* What v is this factor times, or NULL. */
static value *without_factor(value *v, double wanted) {
    float factor;
    value *x = v ? nnport_unscaled(nnport_unshaped(v), &factor) : NULL;
    return x && is_near(factor, wanted) ? x : NULL;
}

/* ---- Each returns x if v is such a gate of it, and otherwise NULL. ---- */

static value *under_erf_gate(value *v) {
    return without_factor(argument_of(less_number(v, 1), NNPORT_OP_ERF), M_SQRT1_2);
}

static value *under_tanh_gate(value *v) {
    binary sum;
    value *cubic = without_factor(argument_of(less_number(v, 1), NN(TANH)), sqrt(M_2_PI));
    if (!cubic || !as_binary(cubic, NN(ADD), &sum)) return NULL;
    EITHER_WAY(sum)
    if (is_product(sum.b, (product){sum.a, .power = 3, .factor = 0.044715})) return sum.a;
    return NULL;
}

static value *under_hard_gate(value *v) {
    value *shifted = argument_of(v, NN(RELU6));
    return shifted ? less_number(shifted, 3) : NULL;
}

typedef enum { EXACT_GELU, TANH_GELU, HARD_SWISH, FUNCTIONS } function;

static const struct {
    value *(*under_gate)(value *v);
    double factor;
} functions[FUNCTIONS] = {
    {under_erf_gate, 0.5}, {under_tanh_gate, 0.5}, {under_hard_gate, 1.0 / 6}};

/* Looks for the gate of y among the factors of v. */
static value *with_gate_in(net *n, value *y, value *v, int depth) {
    for (function f = 0; f < FUNCTIONS; f++) {
        value *x = functions[f].under_gate(v);
        if (!x || count_of(x) != count_of(y) ||
            !is_product(y, (product){x, v, 1, 1, functions[f].factor}))
            continue;
        x = f == HARD_SWISH ? EMIT(n, NN(HARD_SWISH), x)
                            : EMIT(n, NNPORT_OP_GELU, x, bool_scalar(n, f == TANH_GELU));
        return nnport_reshape_to(n, x, &y->shape);
    }
    binary pair;
    if (!depth || !(as_binary(v, NN(MUL), &pair) || as_binary(v, NN(DIV), &pair))) return NULL;
    value *found = with_gate_in(n, y, pair.a, depth - 1);
    return found ? found : with_gate_in(n, y, pair.b, depth - 1);
}

value *nnport_rewrite_activation(net *n, value *y) { return with_gate_in(n, y, y, 2); }
