/* The quantised LSTMs, in integers throughout. Ratios of scales are rounded to float after each
 * operation. families/recurrent.h names their operands. */
#include "ops/common/cell.h"
#include "ops/common/fixed_point.h"

/* The n of a cell state whose scale is about 2^n. */
static int expect_cell_exponent(const op_call *call, const tensor *c, int low, int high) {
    const double exact = log2((double)c->scale), n = round(exact);
    REQUIRE(fabs(exact - n) < 0.001 && n >= low && n <= high,
            "the scale of %s must be 2^n for a whole n from %d to %d, not 2^%g", name_of(call, c),
            low, high, exact);
    return 0;
}

/* ---- QUANTIZED_16BIT_LSTM. ---- */

static int shape_lstm16(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    const recurrent_cell *cell = layer.cell;
    const tensor *first = cell->gate[GATE_I].w;
    TRY(nnport_expect_quantisation(call, position_of(call, cell->x), 1.0f / 128, 128));
    TRY(nnport_expect_quantisation(call, position_of(call, cell->h), 1.0f / 128, 128));
    TRY(expect_cell_exponent(call, cell->c, -11, -11));
    for (const recurrent_gate *g = cell->gate; g < cell->gate + GATE_COUNT; g++) {
        TRY(nnport_expect_quantisation(call, position_of(call, g->w), first->scale,
                                       first->zero_point));
        TRY(nnport_expect_quantisation(call, position_of(call, g->r), first->scale,
                                       first->zero_point));
        TRY(nnport_expect_quantisation(call, position_of(call, g->bias), first->scale / 128, 0));
    }
    set_quantisation(cell->last_c, cell->c->scale, 0);
    set_quantisation(cell->y, cell->h->scale, cell->h->zero_point);
    return nnport_shape_cell(call, &layer, cell);
}

static int64_t centred(const tensor *t, size_t i) { return load_int(t, i) - t->zero_point; }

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

static int compute_lstm16(const op_call *call) {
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

/* ---- QUANTIZED_LSTM and INTEGER_LSTM. ---- */

static int shape_quantised_lstm(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    TRY(expect_cell_exponent(call, layer.cell->c, -15, -9));
    for (uint32_t k = is_coupled(layer.cell) ? GATE_F : GATE_I; k < GATE_COUNT; k++)
        TRY(nnport_expect_positive(call, QLSTM_GATE_SCALES + k));
    TRY(nnport_expect_range(call, QLSTM_HIDDEN_ZERO_POINT, INT8_MIN, INT8_MAX));
    TRY(nnport_expect_positive(call, QLSTM_HIDDEN_SCALE));
    return nnport_shape_cell(call, &layer, layer.cell);
}

static int64_t rescale_halves_up(int64_t v, double ratio) {
    const multiplier m = nnport_fixed_multiplier(ratio);
    const int right = MAX(-m.exponent, 0);
    return (nnport_fixed_scale(v, (multiplier){m.fraction, m.exponent + right}) +
            (INT64_C(1) << right >> 1)) >>
           right;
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

/* A clip that is omitted, or less than one step, is off. */
static int64_t clip(int64_t v, const tensor *limit, float scale, float most) {
    const float steps = given(limit) ? (float)load_stored(limit, 0) / scale : 0;
    if (!(steps >= 1)) return v;
    const int64_t bound = (int64_t)fminf(steps, most);
    return clamp_i64(v, -bound, bound);
}

static void normalise(int64_t *a, int64_t count, const recurrent_gate *g) {
    int64_t sum = 0, squares = 0;
    for (int64_t u = 0; u < count; u++) {
        sum += a[u];
        squares += a[u] * a[u];
    }
    const int64_t mean = 1024 * sum / count;
    const int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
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
        const int64_t from_x = bias + weigh_stored(g->w, u, cell->x, s->row, cell->x->zero_point);
        const int64_t from_h = weigh_stored(g->r, u, s->h, s->h_row, cell->h->zero_point);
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

static int compute_quantised_lstm(const op_call *call) {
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

// clang-format off
#define QUANTISED_LSTM_INPUTS(input_rank)                                           \
    {"input", TYPE_T, .rank = (input_rank)},                                        \
    GATE_WEIGHTS("", SYM8, SYM16, I32),                                             \
    {"output_state", TYPE_T, .rank = 2}, {"cell_state", SYM16, .rank = 2},          \
    NORM_WEIGHTS("", SYM16, 0),                                                     \
    {"cell_clip", SCALAR_F32, OPTIONAL}, {"projection_clip", SCALAR_F32, OPTIONAL}, \
    PER_GATE("", "_gate_scale", SCALAR_F32, 0, 0, 0),                               \
    {"hidden_zero_point", SCALAR_I32}, {"hidden_scale", SCALAR_F32}
// clang-format on

const op_row nnport_quantised_lstm_rows[] = {
    {
        OP(QUANTIZED_16BIT_LSTM),
        .types = TYPINGS({3, T_U8}),
        .in = OPERANDS({"input", TYPE_T, .rank = 2},
                       PER_GATE("input_to_", "_weights", TYPE_T, 2, 0, 0),
                       PER_GATE("recurrent_to_", "_weights", TYPE_T, 2, 0, 0),
                       PER_GATE("", "_gate_bias", I32, 1, 0, 0), {"cell_state", SYM16, .rank = 2},
                       {"output_state", TYPE_T, .rank = 2}),
        .out = OPERANDS({"cell_state", SYM16}, {"output", TYPE_T}),
        .shape = shape_lstm16,
        .compute = compute_lstm16,
        .sample = nnport_sample_recurrent,
        .flags = MISSING_IS_BAD_DATA,
    },
    {
        OP(QUANTIZED_LSTM),
        .types = TYPINGS({4, T_S8}),
        .in = OPERANDS(QUANTISED_LSTM_INPUTS(2)),
        .out = OPERANDS({"output_state", TYPE_T}, {"cell_state", SYM16}, {"output", TYPE_T}),
        .shape = shape_quantised_lstm,
        .compute = compute_quantised_lstm,
        .sample = nnport_sample_recurrent,
    },
    {
        OWN_OP(INTEGER_LSTM),
        .types = TYPINGS({EXTENDED, T_S8}),
        .in = OPERANDS(QUANTISED_LSTM_INPUTS(3), {"time_major", SCALAR_BOOL}),
        .out = OPERANDS({"output_state", TYPE_T}, {"cell_state", SYM16}, {"output", TYPE_T}),
        .shape = shape_quantised_lstm,
        .compute = compute_quantised_lstm,
        .sample = nnport_sample_recurrent,
    },
    {0},
};
