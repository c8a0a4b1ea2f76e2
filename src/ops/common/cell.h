/* The RNNs and LSTMs as one form, so that shape functions and loops need not know where each keeps
 * its operands. */
#ifndef NNPORT_OPS_COMMON_CELL_H
#define NNPORT_OPS_COMMON_CELL_H

#include "ops/common/family.h"
#include "ops/families/recurrent.h"

/* Input, forget, candidate, output. An RNN has the candidate alone. */
enum { GATE_I, GATE_F, GATE_C, GATE_O, GATE_COUNT };

/* The activations that recurrent operations take besides the fuse codes. */
enum { ACTIVATION_TANH = 4, ACTIVATION_SIGMOID = 6 };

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

/* ---- Shapes. ---- */

static inline uint32_t position_of(const op_call *call, const tensor *t) {
    return (uint32_t)(t - call->in);
}

static inline const char *name_of(const op_call *call, const tensor *t) {
    return nnport_input_name(call, position_of(call, t));
}

/* An optional operand must be given exactly when `leader` is. */
int nnport_expect_along(const op_call *call, const tensor *t, const tensor *leader);
int nnport_expect_recurrent_activation(const op_call *call, const tensor *t);
/* Checks one direction, and shapes its outputs. */
int nnport_shape_cell(const op_call *call, const recurrent_layer *layer,
                      const recurrent_cell *cell);

/* ---- Arithmetic. ---- */

static inline double squash(double v, int64_t activation) {
    if (activation == ACTIVATION_TANH) return tanh(v);
    return activation == ACTIVATION_SIGMOID ? 1 / (1 + exp(-v)) : activate(v, activation);
}

static inline double load_or_zero(const tensor *t, size_t i) {
    return given(t) ? load_stored(t, i) : 0;
}

/* Row `unit` of the weights times row `row` of x. */
static inline double weigh_input(const tensor *weights, size_t unit, const tensor *x, size_t row) {
    double sum = 0;
    for (size_t i = 0, n = weights->shape.dim[1]; i < n; i++)
        sum += load_stored(weights, unit * n + i) * load_stored(x, row * n + i);
    return sum;
}

/* The same in stored numbers, less the zero point of x. */
static inline int64_t weigh_stored(const tensor *weights, size_t unit, const tensor *x, size_t row,
                                   int64_t zero) {
    int64_t sum = 0;
    for (size_t i = 0, n = weights->shape.dim[1]; i < n; i++)
        sum += load_int(weights, unit * n + i) * (load_int(x, row * n + i) - zero);
    return sum;
}

/* ---- Rows. ---- */

/* A whole `sample` for any of them. */
void nnport_sample_recurrent(sampler *s);

/* Runs of operands. P is a prefix for the names, such as "fw_". */
// clang-format off
#define PER_GATE(before, after, type, rank, first_flags, flags) \
    {before "input" after, type, first_flags, rank},            \
    {before "forget" after, type, flags, rank},                 \
    {before "cell" after, type, flags, rank},                   \
    {before "output" after, type, flags, rank}
#define GATE_WEIGHTS(P, matrix, peephole, bias)                      \
    PER_GATE(P "input_to_", "_weights", matrix, 2, OPTIONAL, 0),     \
    PER_GATE(P "recurrent_to_", "_weights", matrix, 2, OPTIONAL, 0), \
    {P "cell_to_input_weights", peephole, OPTIONAL, 1},              \
    {P "cell_to_forget_weights", peephole, OPTIONAL, 1},             \
    {P "cell_to_output_weights", peephole, OPTIONAL, 1},             \
    PER_GATE(P, "_gate_bias", bias, 1, OPTIONAL, 0),                 \
    {P "projection_weights", matrix, OPTIONAL, 2},                   \
    {P "projection_bias", bias, OPTIONAL, 1}
#define NORM_WEIGHTS(P, type, first_flags) \
    PER_GATE(P, "_norm_weights", type, 1, OPTIONAL | (first_flags), OPTIONAL)
// clang-format on

#endif
