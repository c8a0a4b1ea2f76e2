#include "ops/common/cell.h"

/* ---- Where the operands are. ---- */

enum { NO_OUTPUT = UINT16_MAX };

static bool is_set(const tensor *flag) { return load_int(flag, 0); }

static tensor *optional_output(const op_call *call, uint32_t index) {
    return index < call->out_count ? &call->out[index] : NULL;
}

/* The arguments say where the weights, the two states and the four norm weights start. */
static recurrent_cell lstm_cell(const tensor *in, int weights, int states, int norms) {
    const tensor *block = in + weights;
    recurrent_cell cell = {.x = in, .h = in + states, .c = in + states + 1};
    for (int k = 0; k < GATE_COUNT; k++)
        cell.gate[k] = (recurrent_gate){.w = block + LSTM_INPUT_WEIGHTS + k,
                                        .r = block + LSTM_RECURRENT_WEIGHTS + k,
                                        .bias = block + LSTM_BIASES + k,
                                        .norm = in + norms + k};
    cell.gate[GATE_I].peephole = block + LSTM_PEEPHOLES;
    cell.gate[GATE_F].peephole = block + LSTM_PEEPHOLES + 1;
    cell.gate[GATE_O].peephole = block + LSTM_PEEPHOLES + 2;
    cell.projection = block + LSTM_PROJECTION;
    cell.projection_bias = block + LSTM_PROJECTION_BIAS;
    return cell;
}

static recurrent_cell rnn_cell(const tensor *in, int weights) {
    const tensor *block = in + weights;
    const recurrent_gate gate = {.w = block + RNN_INPUT_WEIGHTS,
                                 .r = block + RNN_RECURRENT_WEIGHTS,
                                 .bias = block + RNN_BIAS};
    return (recurrent_cell){.x = in, .h = block + RNN_STATE, .gate[GATE_C] = gate};
}

static recurrent_cell lstm16_cell(const tensor *in) {
    recurrent_cell cell = {.x = in, .h = in + LSTM16_OUTPUT_STATE, .c = in + LSTM16_CELL_STATE};
    for (int k = 0; k < GATE_COUNT; k++)
        cell.gate[k] = (recurrent_gate){.w = in + LSTM16_INPUT_WEIGHTS + k,
                                        .r = in + LSTM16_RECURRENT_WEIGHTS + k,
                                        .bias = in + LSTM16_BIASES + k};
    return cell;
}

/* The arguments are positions among the outputs. */
static recurrent_layer one_way(const op_call *call, recurrent_cell cell, int y, int last_h,
                               int last_c) {
    cell.y = &call->out[y];
    cell.last_h = optional_output(call, (uint32_t)last_h);
    cell.last_c = optional_output(call, (uint32_t)last_c);
    return (recurrent_layer){.cell_count = 1, .cell = {cell}};
}

/* With auxiliary weights both directions add a term for `aux`. Without, the backward one reads it
 * in place of x. */
static recurrent_layer two_way(const op_call *call, recurrent_cell forward, recurrent_cell backward,
                               const tensor *aux, bool merged) {
    if (given(forward.gate[GATE_C].a)) {
        forward.aux = aux;
        backward.aux = aux;
    } else if (given(aux)) {
        backward.x = aux;
    }
    uint32_t next = 0;
    forward.y = &call->out[next++];
    backward.y = merged ? forward.y : optional_output(call, next++);
    forward.last_h = optional_output(call, next++);
    if (forward.c) forward.last_c = optional_output(call, next++);
    backward.last_h = optional_output(call, next++);
    if (backward.c) backward.last_c = optional_output(call, next);
    return (recurrent_layer){.cell_count = 2, .cell = {forward, backward}, .merged = merged};
}

static recurrent_layer two_way_lstm(const op_call *call) {
    const tensor *in = call->in;
    recurrent_cell forward = lstm_cell(in, BI_LSTM_FW_WEIGHTS, BI_LSTM_FW_STATES, BI_LSTM_FW_NORMS);
    recurrent_cell backward =
        lstm_cell(in, BI_LSTM_BW_WEIGHTS, BI_LSTM_BW_STATES, BI_LSTM_BW_NORMS);
    for (int k = 0; k < GATE_COUNT; k++) {
        forward.gate[k].a = in + BI_LSTM_FW_AUX_WEIGHTS + k;
        backward.gate[k].a = in + BI_LSTM_BW_AUX_WEIGHTS + k;
    }
    return two_way(call, forward, backward, in + BI_LSTM_AUX_INPUT, is_set(in + BI_LSTM_MERGE));
}

static recurrent_layer two_way_rnn(const op_call *call) {
    const tensor *in = call->in;
    recurrent_cell forward = rnn_cell(in, BI_RNN_FW_WEIGHTS);
    recurrent_cell backward = rnn_cell(in, BI_RNN_BW_WEIGHTS);
    forward.gate[GATE_C].a = in + BI_RNN_FW_AUX_WEIGHTS;
    backward.gate[GATE_C].a = in + BI_RNN_BW_AUX_WEIGHTS;
    return two_way(call, forward, backward, in + BI_RNN_AUX_INPUT, is_set(in + BI_RNN_MERGE));
}

static recurrent_layer cells_of(const op_call *call) {
    const tensor *in = call->in;
    switch (call->code) {
    case ANEURALNETWORKS_RNN:
        return one_way(call, rnn_cell(in, RNN_WEIGHTS), RNN_OUT_VALUES, RNN_OUT_STATE, NO_OUTPUT);
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN:
        return one_way(call, rnn_cell(in, RNN_WEIGHTS), SEQUENCE_OUT_VALUES,
                       SEQUENCE_OUT_OUTPUT_STATE, NO_OUTPUT);
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN: return two_way_rnn(call);
    case ANEURALNETWORKS_LSTM:
        return one_way(call, lstm_cell(in, LSTM_WEIGHTS, LSTM_OUTPUT_STATE, LSTM_NORMS),
                       LSTM_OUT_VALUES, LSTM_OUT_OUTPUT_STATE, LSTM_OUT_CELL_STATE);
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM:
    case NNPORT_OP_ROUNDING_LSTM:
        return one_way(call, lstm_cell(in, LSTM_WEIGHTS, LSTM_OUTPUT_STATE, SEQUENCE_LSTM_NORMS),
                       SEQUENCE_OUT_VALUES, SEQUENCE_OUT_OUTPUT_STATE, SEQUENCE_OUT_CELL_STATE);
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM: return two_way_lstm(call);
    case ANEURALNETWORKS_QUANTIZED_LSTM:
    case NNPORT_OP_INTEGER_LSTM:
        return one_way(call, lstm_cell(in, LSTM_WEIGHTS, LSTM_OUTPUT_STATE, QLSTM_NORMS),
                       QLSTM_OUT_VALUES, QLSTM_OUT_OUTPUT_STATE, QLSTM_OUT_CELL_STATE);
    default:
        return one_way(call, lstm16_cell(in), LSTM16_OUT_VALUES, NO_OUTPUT, LSTM16_OUT_CELL_STATE);
    }
}

/* Positions among the inputs; 0 for none. The projection's clip follows the cell's. */
typedef struct {
    int activation, cell_clip, time_major;
} options;

static options options_of(int32_t code) {
    switch (code) {
    case ANEURALNETWORKS_RNN: return (options){RNN_ACTIVATION};
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN:
        return (options){RNN_ACTIVATION, .time_major = RNN_TIME_MAJOR};
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN:
        return (options){BI_RNN_ACTIVATION, .time_major = BI_RNN_TIME_MAJOR};
    case ANEURALNETWORKS_LSTM: return (options){LSTM_ACTIVATION, LSTM_CELL_CLIP};
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM:
    case NNPORT_OP_ROUNDING_LSTM:
        return (options){LSTM_ACTIVATION, LSTM_CELL_CLIP, SEQUENCE_LSTM_TIME_MAJOR};
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM:
        return (options){BI_LSTM_ACTIVATION, BI_LSTM_CELL_CLIP, BI_LSTM_TIME_MAJOR};
    case ANEURALNETWORKS_QUANTIZED_LSTM: return (options){.cell_clip = QLSTM_CELL_CLIP};
    case NNPORT_OP_INTEGER_LSTM:
        return (options){.cell_clip = QLSTM_CELL_CLIP, .time_major = QLSTM_TIME_MAJOR};
    default: return (options){0};
    }
}

recurrent_layer nnport_recurrent_layer(const op_call *call) {
    recurrent_layer layer = cells_of(call);
    const options at = options_of(call->code);
    if (at.activation) layer.activation = &call->in[at.activation];
    if (at.cell_clip) {
        layer.cell_clip = &call->in[at.cell_clip];
        layer.projection_clip = layer.cell_clip + 1;
    }
    layer.sequence = at.time_major != 0;
    layer.time_major = layer.sequence && is_set(&call->in[at.time_major]);
    return layer;
}

/* ---- Shapes. ---- */

static int expect_shape(const op_call *call, const tensor *t, nnport_shape shape) {
    return t ? nnport_expect_shape(call, position_of(call, t), shape) : 0;
}

int nnport_expect_along(const op_call *call, const tensor *t, const tensor *leader) {
    const char *const state = given(leader) ? "given" : "omitted";
    REQUIRE(!t || given(t) == given(leader), "%s must be %s, as %s is %s", name_of(call, t), state,
            name_of(call, leader), state);
    return 0;
}

int nnport_expect_recurrent_activation(const op_call *call, const tensor *t) {
    const int32_t code = int_of(t);
    REQUIRE((code >= 0 && code <= ACTIVATION_TANH) || code == ACTIVATION_SIGMOID,
            "activation must be from 0 to 4, or 6, not %d", code);
    return 0;
}

static nnport_shape sequence_of(const recurrent_layer *layer, uint32_t width) {
    const uint32_t *dim = layer->cell[0].x->shape.dim;
    return layer->sequence ? SHAPE(dim[0], dim[1], width) : SHAPE(dim[0], width);
}

/* All gates have the same terms as the forget gate, except that a coupled input gate has none. */
static int expect_lstm_options(const op_call *call, const recurrent_cell *cell) {
    const recurrent_gate *i = &cell->gate[GATE_I], *f = &cell->gate[GATE_F];
    const bool coupled = is_coupled(cell);
    TRY(nnport_expect_along(call, i->r, i->w));
    TRY(nnport_expect_along(call, i->bias, i->w));
    TRY(nnport_expect_along(call, i->a, coupled ? i->w : f->a));
    TRY(nnport_expect_along(call, i->norm, coupled ? i->w : f->norm));
    /* A spare one is ignored. */
    if (!coupled || given(i->peephole)) TRY(nnport_expect_along(call, i->peephole, f->peephole));
    for (const recurrent_gate *g = &cell->gate[GATE_C]; g <= &cell->gate[GATE_O]; g++) {
        TRY(nnport_expect_along(call, g->a, f->a));
        TRY(nnport_expect_along(call, g->peephole, f->peephole));
        TRY(nnport_expect_along(call, g->norm, f->norm));
    }
    return 0;
}

int nnport_shape_cell(const op_call *call, const recurrent_layer *layer,
                      const recurrent_cell *cell) {
    const uint32_t batches = batch_count(layer), units = unit_count(cell);
    const uint32_t width = given(cell->projection) ? output_width(cell) : units;
    if (cell->c) TRY(expect_lstm_options(call, cell));
    TRY(expect_shape(call, cell->x, sequence_of(layer, NNPORT_UNKNOWN)));
    TRY(expect_shape(call, cell->aux, sequence_of(layer, NNPORT_UNKNOWN)));
    for (const recurrent_gate *g = cell->gate; g < cell->gate + GATE_COUNT; g++) {
        TRY(expect_shape(call, g->w, SHAPE(units, dim_from_end(&cell->x->shape, 0))));
        TRY(expect_shape(call, g->r, SHAPE(units, width)));
        if (cell->aux)
            TRY(expect_shape(call, g->a, SHAPE(units, dim_from_end(&cell->aux->shape, 0))));
        TRY(expect_shape(call, g->peephole, SHAPE(units)));
        TRY(expect_shape(call, g->norm, SHAPE(units)));
        TRY(expect_shape(call, g->bias, SHAPE(units)));
    }
    TRY(expect_shape(call, cell->projection, SHAPE(width, units)));
    if (given(cell->projection)) TRY(expect_shape(call, cell->projection_bias, SHAPE(width)));
    TRY(expect_shape(call, cell->h, SHAPE(batches, width)));
    TRY(expect_shape(call, cell->c, SHAPE(batches, units)));
    cell->y->shape = sequence_of(layer, width);
    if (cell->last_h) cell->last_h->shape = cell->h->shape;
    if (cell->last_c) cell->last_c->shape = SHAPE(batches, units);
    return 0;
}
