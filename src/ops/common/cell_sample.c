/* Samples of the RNNs and LSTMs. Their rows name each operand by its part, so one serves all. */
#include <fnmatch.h>

#include "ops/common/cell.h"

typedef struct {
    bool coupled, peepholes, projected, normalised, auxiliary, time_major, merged;
    uint32_t batches, steps, inputs, units, width;
} layer;

static bool is(const op_operand *entry, const char *pattern) {
    const bool directed = !fnmatch("[fb]w_*", entry->name, 0);
    return !fnmatch(pattern, entry->name + (directed ? 3 : 0), FNM_EXTMATCH);
}

static bool is_left_out(const layer *l, const op_operand *entry) {
    return (l->coupled && is(entry, "@(*_to_input_weights|input_gate_bias|input_norm_weights)")) ||
           (!l->peepholes && is(entry, "cell_to_*")) ||
           (!l->projected && is(entry, "projection_@(weights|bias)")) ||
           (!l->normalised && is(entry, "*_norm_weights")) || (!l->auxiliary && is(entry, "aux_*"));
}

static nnport_shape shape_of_part(const layer *l, const op_operand *entry) {
    if (is(entry, "?(aux_)input"))
        return entry->rank == 2 ? SHAPE(l->batches, l->inputs)
               : l->time_major  ? SHAPE(l->steps, l->batches, l->inputs)
                                : SHAPE(l->batches, l->steps, l->inputs);
    if (is(entry, "*_state"))
        return SHAPE(l->batches, is(entry, "cell_state") ? l->units : l->width);
    if (is(entry, "projection_*"))
        return entry->rank == 2 ? SHAPE(l->width, l->units) : SHAPE(l->width);
    return entry->rank == 1 ? SHAPE(l->units)
                            : SHAPE(l->units, is(entry, "recurrent_*") ? l->width : l->inputs);
}

static double value_of_option(sampler *s, const layer *l, const op_operand *entry) {
    static const int activations[] = {
        ACTIVATION_TANH, ACTIVATION_TANH, ACTIVATION_SIGMOID, 0, 1, 3};
    if (is(entry, "activation")) return activations[roll(s->dice) % COUNT_OF(activations)];
    if (is(entry, "*_clip")) return one_in(s->dice, 2) ? 0.5 : 0;
    if (is(entry, "*_scale")) return is(entry, "hidden_scale") ? 0x1p-7 : 0x1p-12;
    return is(entry, "time_major") ? l->time_major : is(entry, "merge_outputs") && l->merged;
}

/* The scales that the quantised LSTMs are built around. */
static void quantise_part(sampler *s, tensor *t, const op_operand *entry) {
    const bool shared_weights = s->row->code == ANEURALNETWORKS_QUANTIZED_16BIT_LSTM;
    if (is(entry, "cell_state")) quantise_as(t, 0x1p-11f, 0);
    if (is(entry, "@(input|output|output_state)")) quantise_as(t, 0x1p-7f, t->type == U8 ? 128 : 0);
    if (shared_weights && is(entry, "*_weights")) quantise_like(t, &s->in[LSTM16_INPUT_WEIGHTS]);
    if (shared_weights && t->type == I32) t->scale = s->in[LSTM16_INPUT_WEIGHTS].scale / 128;
}

void nnport_sample_recurrent(sampler *s) {
    const op_row *row = s->row;
    const bool two_way = !strncmp(row->name, "BI", 2), lstm = strstr(row->name, "LSTM");
    const bool options = lstm && s->row->code != ANEURALNETWORKS_QUANTIZED_16BIT_LSTM;
    layer l = {
        .coupled = options && one_in(s->dice, 3),
        .peepholes = one_in(s->dice, 3),
        .projected = options && one_in(s->dice, 3),
        .normalised = one_in(s->dice, 3),
        .auxiliary = one_in(s->dice, 3),
        .time_major = one_in(s->dice, 2),
        .merged = one_in(s->dice, 2),
        .batches = some_size(s, 3),
        .steps = some_size(s, 4),
        .inputs = some_size(s, 20),
        .units = 3 + some_size(s, 20),
    };
    l.width = l.projected ? some_size(s, 20) : l.units;
    for (const op_operand *entry; (entry = next_entry(s))->name;) {
        const int32_t type = type_for(s, entry);
        double reach = type == I32 ? 2000 : is(entry, "*weights") && entry->rank == 2 ? 0.4 : 1;
        /* A state that is rounded the other way must not move the next by more than a step. */
        if (s->row->code == NNPORT_OP_ROUNDING_LSTM && is(entry, "recurrent_*")) reach = 0.01;
        if (is_left_out(&l, entry))
            nnport_omit(s);
        else if (type_is_scalar(type))
            nnport_put_scalar(s, value_of_option(s, &l, entry));
        else
            quantise_part(s, nnport_put_within(s, shape_of_part(&l, entry), -reach, reach), entry);
    }
    for (uint32_t i = 0; i < s->out_count; i++) quantise_part(s, &s->out[i], &row->out[i]);
    if (row->out[SEQUENCE_OUT_OUTPUT_STATE].flags & MAY_END && one_in(s->dice, 2))
        s->out_count = 1 + two_way;
    s->out_count -= two_way && l.merged;
}
