/* RECURRENCE: the part of a recurrent layer that must go step by step. */
#include "ops/families/recurrence.h"

#include "ops/common/cell.h"

static int shape_recurrence(const op_call *call) {
    const tensor *in = call->in;
    TRY(nnport_expect_range(call, RECURRENCE_CELL, NNPORT_CELL_TANH, NNPORT_CELL_LSTM));
    const int32_t cell = int_of(&in[RECURRENCE_CELL]);
    const uint32_t *sums = in[RECURRENCE_SUMS].shape.dim, gates = gates_in_cell(cell);
    REQUIRE(sums[2] % gates == 0, "the sums' last size must be a multiple of %u, not %u", gates,
            sums[2]);
    const uint32_t units = sums[2] / gates;
    REQUIRE(given(&in[RECURRENCE_CELL_STATE]) == (cell == NNPORT_CELL_LSTM),
            "an LSTM, and no other cell, must have a cell state");
    REQUIRE(!given(&in[RECURRENCE_BIAS]) || cell == NNPORT_CELL_GRU, "only a GRU may have a bias");
    const nnport_shape state = SHAPE(sums[1], units);
    const nnport_shape shapes[] = {
        [RECURRENCE_WEIGHTS] = SHAPE(sums[2], units), SHAPE(units), state, state, SHAPE(sums[1])};
    for (uint32_t i = RECURRENCE_WEIGHTS; i <= RECURRENCE_LENGTHS; i++)
        if (given(&in[i])) TRY(nnport_expect_shape(call, i, shapes[i]));
    call->out[RECURRENCE_OUT_STATES].shape = SHAPE(sums[0], sums[1], units);
    call->out[RECURRENCE_OUT_CELL_STATE].shape = state;
    return 0;
}

static double sigmoid(double x) { return squash(x, ACTIVATION_SIGMOID); }

/* One unit's next state, from its gates' sums and recurrent products. */
static double next_state(int32_t cell, const double s[], const double r[], double bias,
                         double state, double *cell_state) {
    if (cell == NNPORT_CELL_TANH) return tanh(s[0] + r[0]);
    if (cell == NNPORT_CELL_RELU) return activate(s[0] + r[0], ANEURALNETWORKS_FUSED_RELU);
    if (cell == NNPORT_CELL_GRU) {
        const double n = tanh(s[2] + sigmoid(s[1] + r[1]) * (r[2] + bias));
        return n + sigmoid(s[0] + r[0]) * (state - n);
    }
    *cell_state = sigmoid(s[2] + r[2]) * *cell_state + sigmoid(s[0] + r[0]) * tanh(s[3] + r[3]);
    return sigmoid(s[1] + r[1]) * tanh(*cell_state);
}

/* `row` is that of the sums. */
static void step(const tensor *in, size_t row, const double *state, double *cell_state,
                 double *next) {
    const int32_t cell = int_of(&in[RECURRENCE_CELL]);
    const size_t units = in[RECURRENCE_STATE].shape.dim[1], gates = gates_in_cell(cell);
    for (size_t u = 0; u < units; u++) {
        double s[4] = {0}, r[4] = {0};
        for (size_t g = 0; g < gates; g++) {
            s[g] = load_real(&in[RECURRENCE_SUMS], (row * gates + g) * units + u);
            for (size_t k = 0; k < units; k++)
                r[g] += load_real(&in[RECURRENCE_WEIGHTS], (g * units + u) * units + k) * state[k];
        }
        next[u] =
            next_state(cell, s, r, load_or_zero(&in[RECURRENCE_BIAS], u), state[u], &cell_state[u]);
    }
}

static int compute_recurrence(const op_call *call) {
    const tensor *in = call->in, *lengths = &in[RECURRENCE_LENGTHS];
    const uint32_t *dim = call->out[RECURRENCE_OUT_STATES].shape.dim;
    const size_t steps = dim[0], batches = dim[1], units = dim[2];
    double *state = alloc_array(3 * units, sizeof *state);
    if (!state) return nnport_out_of_memory(call->st, "the states");
    double *cell_state = state + units, *next = cell_state + units;
    for (size_t b = 0; b < batches; b++) {
        for (size_t u = 0; u < units; u++) {
            next[u] = state[u] = load_real(&in[RECURRENCE_STATE], b * units + u);
            cell_state[u] = load_or_zero(&in[RECURRENCE_CELL_STATE], b * units + u);
        }
        for (size_t done = 0; done < steps; done++) {
            const size_t t = bool_of(&in[RECURRENCE_BACKWARD]) ? steps - 1 - done : done;
            const size_t row = t * batches + b;
            if (!given(lengths) || (int64_t)t < load_int(lengths, b))
                step(in, row, state, cell_state, next);
            for (size_t u = 0; u < units; u++) {
                state[u] = next[u];
                store_real(&call->out[RECURRENCE_OUT_STATES], row * units + u, next[u]);
            }
        }
        for (size_t u = 0; u < units; u++)
            store_real(&call->out[RECURRENCE_OUT_CELL_STATE], b * units + u, cell_state[u]);
    }
    free(state);
    return 0;
}

static uint64_t count_recurrence_multiplies(const op_call *call) {
    return shape_count(&call->in[RECURRENCE_SUMS].shape) * call->in[RECURRENCE_STATE].shape.dim[1];
}

static void put_if(sampler *s, bool wanted, nnport_shape shape, double low, double high) {
    if (wanted)
        nnport_put_within(s, shape, low, high);
    else
        nnport_omit(s);
}

static void sample_recurrence(sampler *s) {
    const int32_t cell = between(s->dice, NNPORT_CELL_TANH, NNPORT_CELL_LSTM);
    const uint32_t steps = some_size(s, 6);
    const uint32_t batches = some_size(s, 5);
    const uint32_t units = some_size(s, 20), rows = gates_in_cell(cell) * units;
    nnport_put_within(s, SHAPE(steps, batches, rows), -1, 1);
    nnport_put_within(s, SHAPE(rows, units), -0.3, 0.3);
    put_if(s, cell == NNPORT_CELL_GRU && !one_in(s->dice, 3), SHAPE(units), -1, 1);
    nnport_put_within(s, SHAPE(batches, units), -1, 1);
    put_if(s, cell == NNPORT_CELL_LSTM, SHAPE(batches, units), -1, 1);
    put_if(s, one_in(s->dice, 2), SHAPE(batches), -1, 7);
    nnport_put_scalar(s, cell);
}

const op_row nnport_recurrence_rows[] = {
    {
        OWN_OP(RECURRENCE),
        .types = TYPINGS({EXTENDED, T_F32}),
        .in = OPERANDS({"sums", TYPE_T, .rank = 3}, {"weights", TYPE_T}, {"bias", TYPE_T, OPTIONAL},
                       {"state", TYPE_T}, {"cell_state", TYPE_T, OPTIONAL},
                       {"lengths", I32, OPTIONAL}, {"cell", SCALAR_I32}, {"backward", SCALAR_BOOL}),
        .out = OPERANDS({"states", TYPE_T}, {"cell_state", TYPE_T}),
        .shape = shape_recurrence,
        .compute = compute_recurrence,
        .sample = sample_recurrence,
        .multiplies = count_recurrence_multiplies,
    },
    {0},
};
