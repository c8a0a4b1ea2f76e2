/* The quantised LSTMs and SVDF, in integers throughout. Ratios of scales are rounded to float after
 * each operation. */
#include <nnport/ops.h>

#include "base/alloc.h"
#include "drivers/reference/fixed_point.h"
#include "drivers/reference/kernel.h"
#include "graph/recurrent.h"

static int64_t centred(const tensor *t, size_t i) { return load_int(t, i) - t->zero_point; }

static int64_t rescale(int64_t v, double ratio) {
    return nnport_fixed_scale(v, nnport_fixed_multiplier(ratio));
}

static int64_t rescale_halves_up(int64_t v, double ratio) {
    const multiplier m = nnport_fixed_multiplier(ratio);
    const int right = MAX(-m.exponent, 0);
    return (nnport_fixed_scale(v, (multiplier){m.fraction, m.exponent + right}) +
            (INT64_C(1) << right >> 1)) >>
           right;
}

/* Element i of two matrices' rows laid end to end. */
static int64_t joined(const tensor *left, const tensor *right, size_t row, size_t i) {
    const size_t n = left->shape.dim[1];
    return i < n ? centred(left, row * n + i) : centred(right, row * right->shape.dim[1] + i - n);
}

/* The data are x then h, whereas the weights are R then W. Android does so, and its conformance
 * vectors require it. */
static int64_t lstm16_gate(const recurrent_cell *cell, int k, size_t batch, size_t unit) {
    const recurrent_gate *g = &cell->gate[k];
    int64_t sum = load_int(g->bias, unit);
    for (size_t i = 0; i < (size_t)g->w->shape.dim[1] + g->r->shape.dim[1]; i++)
        sum += joined(g->r, g->w, unit, i) * joined(cell->x, cell->h, batch, i);
    const int64_t a = saturate16(rescale(sum, 4096.0 * g->bias->scale));
    return k == GATE_C ? nnport_fixed_tanh(a, 3) : nnport_fixed_sigmoid(a);
}

static int lstm16(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    const recurrent_cell *cell = layer.cell;
    for (size_t b = 0, at = 0; b < batch_count(&layer); b++)
        for (size_t u = 0; u < unit_count(cell); u++, at++) {
            const int64_t i = lstm16_gate(cell, GATE_I, b, u), f = lstm16_gate(cell, GATE_F, b, u);
            const int64_t z = lstm16_gate(cell, GATE_C, b, u), o = lstm16_gate(cell, GATE_O, b, u);
            const int64_t c = saturate16(shift_rounding(multiply_q15(i, z), 4) +
                                         multiply_q15(f, load_int(cell->c, at)));
            const int64_t h = multiply_q15(o, nnport_fixed_tanh(saturate16(2 * c), 3));
            store_int(cell->last_c, at, c);
            store_int(cell->y, at, 128 + saturate8(shift_rounding(h, 8)));
        }
    return 0;
}

/* One step of one batch of QUANTIZED_LSTM or INTEGER_LSTM. */
typedef struct {
    const recurrent_layer *layer;
    const tensor *in;
    size_t batch, row, units; /* the row is that of x and of the output */
    const tensor *h;          /* with h_row, where the last output is */
    size_t h_row;
    bool as_tflite;    /* INTEGER_LSTM */
    int cell_exponent; /* the cell state's scale is 2 to this */
    int64_t *c, *gate[GATE_COUNT];
} step;

static int64_t weigh(const tensor *weights, size_t unit, const tensor *x, size_t row,
                     int64_t zero) {
    int64_t sum = 0;
    for (size_t i = 0, n = weights->shape.dim[1]; i < n; i++)
        sum += load_int(weights, unit * n + i) * (load_int(x, row * n + i) - zero);
    return sum;
}

/* A clip that is omitted, or less than one step, is off. */
static int64_t clip(int64_t v, const tensor *limit, float scale, float most) {
    const float steps = given(limit) ? (float)load_stored(limit, 0) / scale : 0;
    if (!(steps >= 1)) return v;
    const int64_t bound = (int64_t)fminf(steps, most);
    return clamp_i64(v, -bound, bound);
}

static void normalise(int64_t *a, int64_t count, const recurrent_gate *g) {
    int64_t sum = 0, squares = 0;
    for (int64_t u = 0; u < count; u++) sum += a[u], squares += a[u] * a[u];
    const int64_t mean = 1024 * sum / count,
                  variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    const int64_t when_flat = (int64_t)fminf(10000 * g->norm->scale, 0x1p30f);
    const multiplier inverse_deviation =
        nnport_fixed_inverse_sqrt(variance < 1 ? when_flat : variance);
    multiplier to_q12 = nnport_fixed_multiplier(g->norm->scale);
    to_q12.exponent += 12;
    for (size_t u = 0; u < (size_t)count; u++) {
        const int64_t t = clamp_i64(nnport_fixed_scale(1024 * a[u] - mean, inverse_deviation),
                                    -(1 << 25), 1 << 25);
        a[u] = saturate16(nnport_fixed_scale(
            shift_rounding(t * load_int(g->norm, u) + load_int(g->bias, u), 10), to_q12));
    }
}

/* The bias belongs to the normalisation where there is one, and otherwise to the product with x. */
static int64_t *compute_gate(const step *s, int k) {
    const recurrent_cell *cell = s->layer->cell;
    const recurrent_gate *g = &cell->gate[k];
    const float scale = (float)load_stored(&s->in[QLSTM_GATE_SCALES + k], 0);
    int64_t *a = s->gate[k];
    for (size_t u = 0; u < s->units; u++) {
        const int64_t bias = given(g->norm) ? 0 : load_int(g->bias, u);
        const int64_t from_x = bias + weigh(g->w, u, cell->x, s->row, cell->x->zero_point);
        const int64_t from_h = weigh(g->r, u, s->h, s->h_row, cell->h->zero_point);
        a[u] = saturate16(rescale(from_x, g->w->scale * cell->x->scale / scale));
        a[u] = saturate16(a[u] + rescale(from_h, g->r->scale * cell->h->scale / scale));
        if (!given(g->peephole)) continue;
        const int64_t from_c = load_int(g->peephole, u) * s->c[u];
        const double ratio = ldexp(g->peephole->scale, s->cell_exponent) / scale;
        const bool halves_up = s->as_tflite && u / 16 < s->units / 16;
        a[u] = saturate16(a[u] +
                          (halves_up ? rescale_halves_up(from_c, ratio) : rescale(from_c, ratio)));
    }
    if (given(g->norm) && s->units) normalise(a, (int64_t)s->units, g);
    for (size_t u = 0; u < s->units; u++)
        a[u] = k == GATE_C ? nnport_fixed_tanh(a[u], 3) : nnport_fixed_sigmoid(a[u]);
    return a;
}

static void update_cell_state(const step *s) {
    const recurrent_cell *cell = s->layer->cell;
    const int64_t *i = is_coupled(cell) ? NULL : compute_gate(s, GATE_I);
    const int64_t *f = compute_gate(s, GATE_F), *z = compute_gate(s, GATE_C);
    for (size_t u = 0; u < s->units; u++) {
        const int64_t added =
            shift_rounding((i ? i[u] : INT16_MAX - f[u]) * z[u], 30 + s->cell_exponent);
        s->c[u] = clip(saturate16(shift_rounding(f[u] * s->c[u], 15) + added), s->layer->cell_clip,
                       cell->c->scale, INT16_MAX);
        store_int(cell->last_c, s->batch * s->units + u, s->c[u]);
    }
}

static void update_output(const step *s) {
    const recurrent_cell *cell = s->layer->cell;
    const int64_t m_zero = load_int(&s->in[QLSTM_HIDDEN_ZERO_POINT], 0);
    const float m_scale = (float)load_stored(&s->in[QLSTM_HIDDEN_SCALE], 0);
    int64_t *m = compute_gate(s, GATE_O);
    for (size_t u = 0; u < s->units; u++)
        m[u] = saturate8(
            rescale(m[u] * nnport_fixed_tanh(s->c[u], 15 + s->cell_exponent), 0x1p-30 / m_scale) +
            m_zero);
    for (size_t o = 0, width = output_width(cell); o < width; o++) {
        int64_t h;
        if (given(cell->projection)) {
            h = given(cell->projection_bias) ? load_int(cell->projection_bias, o) : 0;
            for (size_t u = 0; u < s->units; u++)
                h += load_int(cell->projection, o * s->units + u) * (m[u] - m_zero);
            h = rescale(h, cell->projection->scale * m_scale / cell->h->scale);
            if (!s->as_tflite) h = clip(h, s->layer->projection_clip, cell->h->scale, INT16_MAX);
            h = saturate8(h + cell->h->zero_point);
            if (s->as_tflite) h = clip(h, s->layer->projection_clip, cell->h->scale, INT8_MAX);
        } else {
            h = m[o];
        }
        store_int(cell->last_h, s->batch * width + o, h);
        store_int(cell->y, s->row * width + o, h);
    }
}

static void run_batch(step *s) {
    const recurrent_cell *cell = s->layer->cell;
    const size_t batches = batch_count(s->layer), steps = step_count(s->layer);
    for (size_t u = 0; u < s->units; u++) s->c[u] = load_int(cell->c, s->batch * s->units + u);
    s->h = cell->h;
    s->h_row = s->batch;
    for (size_t t = 0; t < steps; t++) {
        s->row = s->layer->time_major ? t * batches + s->batch : s->batch * steps + t;
        update_cell_state(s);
        update_output(s);
        s->h = cell->y;
        s->h_row = s->row;
    }
}

static int quantised_lstm(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    step s = {.layer = &layer,
              .in = call->in,
              .units = unit_count(layer.cell),
              .as_tflite = call->code == NNPORT_OP_INTEGER_LSTM,
              .cell_exponent = (int)lroundf(log2f(layer.cell->c->scale))};
    int64_t *scratch = alloc_array(s.units, (1 + GATE_COUNT) * sizeof *scratch);
    if (!scratch) return nnport_out_of_memory(call->st, "the gates");
    s.c = scratch;
    for (size_t k = 0; k < GATE_COUNT; k++) s.gate[k] = scratch + (1 + k) * s.units;
    for (; s.batch < batch_count(&layer); s.batch++) run_batch(&s);
    free(scratch);
    return 0;
}

static int integer_svdf(const op_call *call) {
    const tensor *x = &call->in[0], *features = &call->in[1], *in_time = &call->in[2],
                 *bias = &call->in[3];
    const tensor *state = &call->in[4], *new_state = &call->out[0], *y = &call->out[1];
    const size_t filters = in_time->shape.dim[0], slots = in_time->shape.dim[1],
                 units = y->shape.dim[1];
    const size_t rank = filters / units;
    for (size_t b = 0, at = 0; b < x->shape.dim[0]; b++)
        for (size_t u = 0; u < units; u++) {
            int64_t sum = given(bias) ? load_int(bias, u) : 0;
            for (size_t f = u * rank; f < (u + 1) * rank; f++) {
                const int64_t feature = weigh(features, f, x, b, x->zero_point);
                const int64_t newest =
                    saturate16(rescale(feature, x->scale * features->scale / state->scale));
                for (size_t slot = 0; slot < slots; slot++, at++) {
                    const int64_t kept = slot + 1 < slots ? load_int(state, at + 1) : newest;
                    store_int(new_state, at, kept);
                    sum += kept * load_int(in_time, f * slots + slot);
                }
            }
            const int64_t steps = rescale((int32_t)sum, state->scale * in_time->scale / y->scale);
            store_int(y, b * units + u, saturate8(steps + y->zero_point));
        }
    return 0;
}

const kernel_row nnport_quantised_lstm_kernels[] = {
    {ANEURALNETWORKS_QUANTIZED_16BIT_LSTM, lstm16},
    {ANEURALNETWORKS_QUANTIZED_LSTM, quantised_lstm},
    {NNPORT_OP_INTEGER_LSTM, quantised_lstm},
    {NNPORT_OP_INTEGER_SVDF, integer_svdf},
    {0},
};
