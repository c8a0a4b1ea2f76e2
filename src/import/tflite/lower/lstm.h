/* The operands of LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM. */
#ifndef NNPORT_TFLITE_LOWER_LSTM_H
#define NNPORT_TFLITE_LOWER_LSTM_H

#include "import/tflite/import.h"

enum { ACTIVATION, CELL_CLIP, PROJECTION_CLIP };
enum { GATES = 4, TANH = 4 };
enum { FIRST_RECURRENT = 5, FIRST_PEEPHOLE = 9, FIRST_BIAS = 12, PROJECTION = 16, PROJECTION_BIAS };
enum { HIDDEN = 18, CELL, FIRST_NORM, END_OF_NORMS = FIRST_NORM + GATES };

static inline bool is_given(const site *op, uint32_t i) {
    return has_input(op, i) && !is_empty(op->in[i]);
}
static inline bool is_of_type(const site *op, uint32_t i, int32_t type) {
    return is_given(op, i) && op->in[i]->type == type;
}

static inline flat_vector intermediates_of(const site *op) {
    return flat_list(op->table, OPERATOR_INTERMEDIATES);
}

/* Intermediates hold nothing but a scale and a zero point. */
static inline const value *intermediate(net *n, const site *op, uint32_t i) {
    const value *form =
        nnport_tensor_form(n, tensor_at(op->subgraph, flat_int_at(intermediates_of(op), i)));
    if (form->file_scale == 0) REFUSE(n->scope, "damaged: intermediate %u has no scale", i);
    return form;
}

bool nnport_has_8_bit_gates(const site *op);
value *nnport_lstm_with_8_bit_gates(net *n, site *op);

#endif
