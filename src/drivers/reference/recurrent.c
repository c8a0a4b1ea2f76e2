/* The float RNNs, LSTMs and SVDF. Batches are independent, so each runs alone through all
 * of its steps. */
#include <nnport/ops.h>

#include "base/alloc.h"
#include "drivers/reference/kernel.h"
#include "graph/recurrent.h"

/* One batch of one direction. */
typedef struct {
    const recurrent_cell *cell;
    size_t units, width;
    int64_t activation;
    double cell_clip, projection_clip;
    size_t row; /* of x and aux */
    double *h, *c, *gate[GATE_COUNT];
} pass;

static double sigmoid(double v) { return 1 / (1 + exp(-v)); }

static double squash(double v, int64_t activation) {
    if (activation == ACTIVATION_TANH) return tanh(v);
    return activation == ACTIVATION_SIGMOID ? sigmoid(v) : activate(v, activation);
}

static double clip(double v, double limit) {
    return limit > 0 && fabs(v) > limit ? copysign(limit, v) : v;
}

static double load_or_zero(const tensor *t, size_t i) { return given(t) ? load_stored(t, i) : 0; }

/* Row `unit` of the weights times row `row` of x. */
static double weigh_input(const tensor *weights, size_t unit, const tensor *x, size_t row) {
    double sum = 0;
    for (size_t i = 0, n = weights->shape.dim[1]; i < n; i++)
        sum += load_stored(weights, unit * n + i) * load_stored(x, row * n + i);
    return sum;
}

static double weigh_state(const tensor *weights, size_t unit, const double *state) {
    double sum = 0;
    for (size_t i = 0, n = weights->shape.dim[1]; i < n; i++)
        sum += load_stored(weights, unit * n + i) * state[i];
    return sum;
}

static void normalise(double *a, size_t count, const tensor *gain) {
    double mean = 0, variance = 0;
    for (size_t u = 0; u < count; u++) mean += a[u] / (double)count;
    for (size_t u = 0; u < count; u++) variance += (a[u] - mean) * (a[u] - mean) / (double)count;
    for (size_t u = 0; u < count; u++)
        a[u] = load_stored(gain, u) * (a[u] - mean) / sqrt(variance + 1e-8);
}

/* The peephole sees the cell state as it stands. */
static double *compute_gate(const pass *p, int k, int64_t activation) {
    const recurrent_gate *g = &p->cell->gate[k];
    double *a = p->gate[k];
    for (size_t u = 0; u < p->units; u++) {
        a[u] = weigh_input(g->w, u, p->cell->x, p->row) + weigh_state(g->r, u, p->h);
        if (given(g->a)) a[u] += weigh_input(g->a, u, p->cell->aux, p->row);
        if (given(g->peephole)) a[u] += load_stored(g->peephole, u) * p->c[u];
    }
    if (given(g->norm)) normalise(a, p->units, g->norm);
    for (size_t u = 0; u < p->units; u++) a[u] = squash(a[u] + load_stored(g->bias, u), activation);
    return a;
}

static void rnn_step(const pass *p) {
    memcpy(p->h, compute_gate(p, GATE_C, p->activation), p->units * sizeof *p->h);
}

/* A quantised state keeps only what its type can store. */
static void round_state(double *state, size_t count, const tensor *t) {
    const double low = (double)smallest_stored(t->type) - t->zero_point,
                 high = (double)largest_stored(t->type) - t->zero_point;
    for (size_t i = 0; i < count && holds_quantised(t); i++)
        state[i] = t->scale * fmax(low, fmin(round(state[i] / t->scale), high));
}

static void lstm_step(const pass *p) {
    const recurrent_cell *cell = p->cell;
    const double *i = is_coupled(cell) ? NULL : compute_gate(p, GATE_I, ACTIVATION_SIGMOID);
    const double *f = compute_gate(p, GATE_F, ACTIVATION_SIGMOID),
                 *z = compute_gate(p, GATE_C, p->activation);
    for (size_t u = 0; u < p->units; u++)
        p->c[u] = clip(f[u] * p->c[u] + (i ? i[u] : 1 - f[u]) * z[u], p->cell_clip);
    round_state(p->c, p->units, cell->c);

    double *m = compute_gate(p, GATE_O, ACTIVATION_SIGMOID);
    for (size_t u = 0; u < p->units; u++) m[u] *= squash(p->c[u], p->activation);
    for (size_t o = 0; o < p->width; o++)
        p->h[o] =
            given(cell->projection)
                ? clip(weigh_state(cell->projection, o, m) + load_or_zero(cell->projection_bias, o),
                       p->projection_clip)
                : m[o];
    round_state(p->h, p->width, cell->h);
}

static void load_row(double *to, const tensor *from, size_t at, size_t count) {
    for (size_t i = 0; from && i < count; i++) to[i] = load_real(from, at + i);
}

static void store_row(const tensor *to, size_t at, const double *from, size_t count) {
    for (size_t i = 0; to && i < count; i++) store_real(to, at + i, from[i]);
}

static int run_direction(const recurrent_layer *layer, bool backward, nnport_status *st) {
    const recurrent_cell *cell = &layer->cell[backward];
    pass p = {cell,
              unit_count(cell),
              output_width(cell),
              load_int(layer->activation, 0),
              load_or_zero(layer->cell_clip, 0),
              load_or_zero(layer->projection_clip, 0)};
    double *scratch = alloc_array(p.width + (1 + GATE_COUNT) * p.units, sizeof *scratch);
    if (!scratch) return nnport_out_of_memory(st, "the gates");
    p.h = scratch, p.c = p.h + p.width;
    for (size_t k = 0; k < GATE_COUNT; k++) p.gate[k] = p.c + (1 + k) * p.units;

    const size_t batches = batch_count(layer), steps = step_count(layer);
    const size_t y_width = dim_from_end(&cell->y->shape, 0),
                 y_start = backward ? y_width - p.width : 0;
    for (size_t b = 0; b < batches; b++) {
        load_row(p.h, cell->h, b * p.width, p.width);
        load_row(p.c, cell->c, b * p.units, p.units);
        for (size_t done = 0; done < steps; done++) {
            const size_t t = backward ? steps - 1 - done : done;
            p.row = layer->time_major ? t * batches + b : b * steps + t;
            (cell->c ? lstm_step : rnn_step)(&p);
            store_row(cell->y, p.row * y_width + y_start, p.h, p.width);
        }
        store_row(cell->last_h, b * p.width, p.h, p.width);
        store_row(cell->last_c, b * p.units, p.c, p.units);
    }
    free(scratch);
    return 0;
}

static int recurrent(const op_call *call) {
    const recurrent_layer layer = nnport_recurrent_layer(call);
    TRY(run_direction(&layer, false, call->st));
    return layer.cell_count == 2 ? run_direction(&layer, true, call->st) : 0;
}

/* The scratch output means nothing, and is cleared so that it leaks nothing. */
static int lstm(const op_call *call) {
    const tensor *scratch = &call->out[0];
    memset(scratch->data, 0, shape_count(&scratch->shape) * type_size(scratch->type));
    return recurrent(call);
}

/* Each filter remembers its last few features, oldest first, and weighs them over time. */
static int svdf(const op_call *call) {
    const tensor *x = &call->in[0], *feature_weights = &call->in[1], *time_weights = &call->in[2];
    const tensor *bias = &call->in[3], *state = &call->in[4], *next_state = &call->out[0],
                 *y = &call->out[1];
    const size_t batches = y->shape.dim[0], units = y->shape.dim[1],
                 slots = time_weights->shape.dim[1];
    const size_t rank = (size_t)load_int(&call->in[5], 0);
    for (size_t b = 0; b < batches; b++)
        for (size_t u = 0; u < units; u++) {
            double sum = load_or_zero(bias, u);
            for (size_t n = u * rank; n < (u + 1) * rank; n++) {
                const size_t first = (b * units * rank + n) * slots;
                for (size_t j = 0; j < slots; j++) {
                    const double s = j + 1 < slots ? load_stored(state, first + j)
                                                   : weigh_input(feature_weights, n, x, b);
                    sum += s * load_stored(time_weights, n * slots + j);
                    if (j) store_stored(next_state, first + j - 1, s);
                }
                store_stored(next_state, first + slots - 1, 0);
            }
            store_stored(y, b * units + u, squash(sum, load_int(&call->in[6], 0)));
        }
    return 0;
}

const kernel_row nnport_recurrent_kernels[] = {
    {ANEURALNETWORKS_RNN, recurrent},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN, recurrent},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN, recurrent},
    {ANEURALNETWORKS_LSTM, lstm},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM, recurrent},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM, recurrent},
    {NNPORT_OP_ROUNDING_LSTM, recurrent},
    {ANEURALNETWORKS_SVDF, svdf},
    {0},
};
