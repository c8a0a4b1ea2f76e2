#include "graph/recurrent.h"

#include <nnport/ops.h>

static bool is_set(const tensor *flag) {
    return flag->type == SCALAR_BOOL ? *(const uint8_t *)flag->data : *(const int32_t *)flag->data;
}

static tensor *optional_output(const op_call *call, uint32_t index) {
    return index < call->out_count ? &call->out[index] : NULL;
}

/* The arguments say where the 17 weights, the two states and the four norm weights start. */
static recurrent_cell lstm_cell(const tensor *in, int weights, int states, int norms) {
    const tensor *block = in + weights;
    recurrent_cell cell = {.x = in, .h = in + states, .c = in + states + 1};
    for (int k = 0; k < GATE_COUNT; k++)
        cell.gate[k] = (recurrent_gate){
            .w = block + k, .r = block + 4 + k, .bias = block + 11 + k, .norm = in + norms + k};
    cell.gate[GATE_I].peephole = block + 8;
    cell.gate[GATE_F].peephole = block + 9;
    cell.gate[GATE_O].peephole = block + 10;
    cell.projection = block + 15;
    cell.projection_bias = block + 16;
    return cell;
}

static recurrent_cell rnn_cell(const tensor *in, int weights) {
    const tensor *block = in + weights;
    return (recurrent_cell){
        .x = in, .h = block + 3, .gate[GATE_C] = {.w = block, .r = block + 1, .bias = block + 2}};
}

static recurrent_cell lstm16_cell(const tensor *in) {
    recurrent_cell cell = {.x = in, .h = in + 14, .c = in + 13};
    for (int k = 0; k < GATE_COUNT; k++)
        cell.gate[k] = (recurrent_gate){.w = in + 1 + k, .r = in + 5 + k, .bias = in + 9 + k};
    return cell;
}

/* The arguments are positions among the outputs; -1 for none. */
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
    if (given(forward.gate[GATE_C].a))
        forward.aux = backward.aux = aux;
    else if (given(aux))
        backward.x = aux;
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
    recurrent_cell forward = lstm_cell(in, 1, 35, 53), backward = lstm_cell(in, 18, 37, 57);
    for (int k = 0; k < GATE_COUNT; k++)
        forward.gate[k].a = in + 40 + k, backward.gate[k].a = in + 44 + k;
    return two_way(call, forward, backward, in + 39, is_set(in + 51));
}

static recurrent_layer two_way_rnn(const op_call *call) {
    const tensor *in = call->in;
    recurrent_cell forward = rnn_cell(in, 1), backward = rnn_cell(in, 5);
    forward.gate[GATE_C].a = in + 10, backward.gate[GATE_C].a = in + 11;
    return two_way(call, forward, backward, in + 9, is_set(in + 14));
}

/* The arguments are positions among the inputs; 0 for none. The two clips are neighbours. */
static recurrent_layer with_options(recurrent_layer layer, const tensor *in, int activation,
                                    int clips, int time_major) {
    if (activation) layer.activation = in + activation;
    if (clips) layer.cell_clip = in + clips, layer.projection_clip = in + clips + 1;
    if (time_major) layer.sequence = true, layer.time_major = is_set(in + time_major);
    return layer;
}

recurrent_layer nnport_recurrent_layer(const op_call *call) {
    const tensor *in = call->in;
    switch (call->code) {
    case ANEURALNETWORKS_RNN:
        return with_options(one_way(call, rnn_cell(in, 1), 1, 0, -1), in, 5, 0, 0);
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN:
        return with_options(one_way(call, rnn_cell(in, 1), 0, 1, -1), in, 5, 0, 6);
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN:
        return with_options(two_way_rnn(call), in, 12, 0, 13);
    case ANEURALNETWORKS_LSTM:
        return with_options(one_way(call, lstm_cell(in, 1, 18, 23), 3, 1, 2), in, 20, 21, 0);
    case ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM:
    case NNPORT_OP_ROUNDING_LSTM:
        return with_options(one_way(call, lstm_cell(in, 1, 18, 24), 0, 1, 2), in, 20, 21, 23);
    case ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM:
        return with_options(two_way_lstm(call), in, 48, 49, 52);
    case ANEURALNETWORKS_QUANTIZED_LSTM:
        return with_options(one_way(call, lstm_cell(in, 1, 18, 20), 2, 0, 1), in, 0, 24, 0);
    case NNPORT_OP_INTEGER_LSTM:
        return with_options(one_way(call, lstm_cell(in, 1, 18, 20), 2, 0, 1), in, 0, 24,
                            QLSTM_TIME_MAJOR);
    default: return one_way(call, lstm16_cell(in), 1, -1, 0);
    }
}
