/* The integer LSTM whose gates are 8 bits wide. It takes one step, is always coupled, normalised
 * and projected, and has no peepholes. Numbers are stored ones, in int64, and Qn means n fraction
 * bits. */
#include <math.h>

#include "import/tflite/lower/lstm.h"
#include "ops/common/fixed_point.h"

enum { FORGET = 1, CANDIDATE, OUTPUT_GATE };
/* Each gate has three intermediates. */
enum { SUM, FROM_INPUT, FROM_HIDDEN, PER_GATE };

bool nnport_has_8_bit_gates(const site *op) {
    return is_of_type(op, 0, S8) && is_of_type(op, HIDDEN, S8) && is_of_type(op, CELL, SYM16) &&
           intermediates_of(op).count == GATES * PER_GATE;
}

static value *whole(net *n, value *x) { return nnport_cast(n, x, OF_TYPE(I64)); }
static value *single(net *n, value *x) { return nnport_cast(n, x, OF_TYPE(F32)); }
static value *in_16_bits(net *n, value *x) { return clamp(n, x, INT16_MIN, INT16_MAX); }

static value *shifted(net *n, value *x, int bits) {
    return EMIT(n, NNPORT_OP_RIGHT_SHIFT, x, nnport_literal(n, x, bits));
}

/* x / 2^bits, with halves rounded away from zero. */
static value *shifted_rounding(net *n, value *x, int bits) {
    if (bits < 1) return x;
    value *negative = whole(n, compare_with(n, NN(LESS), x, 0));
    return shifted(n, subtract(n, plus(n, x, ldexp(1, bits - 1)), negative), bits);
}

static value *rescaled(net *n, value *x, float ratio) {
    const multiplier m = nnport_fixed_multiplier(ratio);
    x = times(n, x, ldexp((double)m.fraction, MAX(m.exponent, 0)));
    return shifted_rounding(n, shifted(n, plus(n, x, 0x1p30), 31), -m.exponent);
}

static value *weighed(net *n, value *x, value *weights) {
    return EMIT(n, NN(BATCH_MATMUL), x, whole(n, weights), bool_scalar(n, false),
                bool_scalar(n, true));
}

/* LOGISTIC or TANH, from steps of `scale` to Q15. */
static value *squashed(net *n, int32_t code, value *x, double scale) {
    value *y = EMIT(n, code, times(n, single(n, x), scale));
    return in_16_bits(n, whole(n, times(n, y, 0x1p15)));
}

/* One of a gate's two products: in 8 bits, and then in the steps of their sum. */
static value *gate_term(net *n, const site *op, uint32_t gate, uint32_t term, value *x) {
    const value *own = intermediate(n, op, gate * PER_GATE + term);
    const value *sum = intermediate(n, op, gate * PER_GATE + SUM);
    value *weights = stored_input(n, op, (term == FROM_INPUT ? 1 : FIRST_RECURRENT) + gate);
    value *product = weighed(n, plus(n, whole(n, x), -x->zero_point), weights);
    product = rescaled(n, product, weights->scale * x->scale / own->file_scale);
    product = clamp(n, product, INT8_MIN - own->zero_point, INT8_MAX - own->zero_point);
    return rescaled(n, product, own->file_scale / sum->file_scale);
}

static value *row_means(net *n, value *x) {
    return EMIT(n, NN(MEAN), x, INTS(n, -1), int_scalar(n, true));
}

/* In Q15. It is normalised in floats, and then rounded to Q12. */
static value *gate_of(net *n, const site *op, uint32_t gate, value *hidden) {
    value *from_input = gate_term(n, op, gate, FROM_INPUT, op->in[0]);
    value *from_hidden = gate_term(n, op, gate, FROM_HIDDEN, hidden);
    value *x = single(n, in_16_bits(n, add(n, from_input, from_hidden)));
    x = subtract(n, x, row_means(n, x));
    value *variance = clamp(n, row_means(n, multiply(n, x, x)), 1e-8, INFINITY);
    value *gains = stored_input(n, op, FIRST_NORM + gate);
    value *bias =
        times(n, single(n, stored_input(n, op, FIRST_BIAS + gate)), gains->scale * 0x1p-10);
    x = multiply(n, divide(n, x, EMIT(n, NN(SQRT), variance)), nnport_real(n, gains));
    x = nnport_convert(n, add(n, x, bias), &(value){.type = SYM16, .scale = 0x1p-12f});
    return squashed(n, gate == CANDIDATE ? NN(TANH) : NN(LOGISTIC), x, 0x1p-12);
}

static value *product_q15(net *n, value *a, value *b) {
    return shifted_rounding(n, multiply(n, a, b), 15);
}

/* A clip limits the stored number, and is off if it is under one step. */
static value *clipped(net *n, value *x, float clip, float scale) {
    const float steps = truncf(clip / scale);
    return steps >= 1 ? clamp(n, x, -steps, steps) : x;
}

value *nnport_lstm_with_8_bit_gates(net *n, site *op) {
    if (is_given(op, 1) || is_given(op, FIRST_PEEPHOLE + FORGET) || op->in[CELL]->scale != 0x1p-15f)
        REFUSE(n->scope, "with 8-bit gates (12 intermediates), expected no input gate, no "
                         "peepholes, and a cell state in steps of 2^-15");
    value *projector = stored_input(n, op, PROJECTION);
    value *hidden = RESHAPE(n, op->in[HIDDEN], -1, nnport_dim(n, projector, 0));
    value *cell = whole(n, RESHAPE(n, op->in[CELL], -1, nnport_dim(n, projector, 1)));

    value *forget = gate_of(n, op, FORGET, hidden);
    value *admit = subtract(n, nnport_literal(n, forget, INT16_MAX), forget);
    value *added = product_q15(n, admit, gate_of(n, op, CANDIDATE, hidden));
    cell = in_16_bits(n, add(n, product_q15(n, forget, cell), added));
    cell = clipped(n, cell, flat_float(op->options, CELL_CLIP), 0x1p-15f);
    nnport_update_input(n, op, CELL, nnport_cast(n, cell, op->in[CELL]));

    value *shown = squashed(n, NN(TANH), cell, 0x1p-15);
    value *y = weighed(n, product_q15(n, gate_of(n, op, OUTPUT_GATE, hidden), shown), projector);
    if (is_given(op, PROJECTION_BIAS)) y = add(n, y, whole(n, op->in[PROJECTION_BIAS]));
    y = plus(n, rescaled(n, y, projector->scale * 0x1p-15f / hidden->scale), hidden->zero_point);
    y = clipped(n, y, fminf(flat_float(op->options, PROJECTION_CLIP), INT8_MAX * hidden->scale),
                hidden->scale);
    y = nnport_cast(n, y, hidden);
    nnport_update_input(n, op, HIDDEN, y);
    return y;
}
