/* The RNNs and LSTMs as one form, so that shape functions and kernels need not know where each
 * keeps its operands. */
#ifndef NNPORT_GRAPH_RECURRENT_H
#define NNPORT_GRAPH_RECURRENT_H

#include "graph/tensor.h"

/* Input, forget, candidate, output. An RNN has the candidate alone. */
enum { GATE_I, GATE_F, GATE_C, GATE_O, GATE_COUNT };

/* The activations that recurrent operations take besides the fuse codes. */
enum { ACTIVATION_TANH = 4, ACTIVATION_SIGMOID = 6 };

/* Where QUANTIZED_LSTM and INTEGER_LSTM keep the scalars that no other form has. */
enum {
    QLSTM_GATE_SCALES = 26,
    QLSTM_HIDDEN_ZERO_POINT = 30,
    QLSTM_HIDDEN_SCALE = 31,
    QLSTM_TIME_MAJOR = 32
};

/* In these structs an operand is NULL where the operation has no place for it. */
static inline bool given(const tensor *t) { return t && !t->omitted; }

typedef struct {
    const tensor *w, *a, *r; /* the weights of x, aux and h */
    const tensor *peephole, *norm, *bias;
} recurrent_gate;

/* One direction. */
typedef struct {
    const tensor *x, *aux, *h, *c;
    recurrent_gate gate[GATE_COUNT];
    const tensor *projection, *projection_bias;
    tensor *y, *last_h, *last_c; /* merged directions share `y` */
} recurrent_cell;

typedef struct {
    uint32_t cell_count;
    recurrent_cell cell[2]; /* forward, backward */
    const tensor *activation, *cell_clip, *projection_clip;
    bool sequence, time_major, merged;
} recurrent_layer;

/* The operation's parameters must have their values. Nothing is checked. */
recurrent_layer nnport_recurrent_layer(const op_call *call);

static inline uint32_t unit_count(const recurrent_cell *cell) {
    return cell->gate[GATE_C].w->shape.dim[0];
}
static inline uint32_t output_width(const recurrent_cell *cell) {
    return cell->gate[GATE_C].r->shape.dim[1];
}
/* Whether an LSTM couples its input gate to its forget gate. */
static inline bool is_coupled(const recurrent_cell *cell) { return !given(cell->gate[GATE_I].w); }

static inline uint32_t batch_count(const recurrent_layer *layer) {
    return layer->cell[0].x->shape.dim[layer->time_major];
}

static inline uint32_t step_count(const recurrent_layer *layer) {
    return layer->sequence ? layer->cell[0].x->shape.dim[!layer->time_major] : 1;
}

#endif
