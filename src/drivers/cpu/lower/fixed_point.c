/* The integer LSTMs and SVDF. The inputs of all steps go through their weights at once. Each step
 * is then a product for the recurrent weights, a cell, and perhaps a product for the projection. */
#include "drivers/cpu/nodes/fixed_point.h"

#include <nnport/ops.h>

#include "base/alloc.h"
#include "drivers/cpu/lower/narrow.h"
#include "ops/families/recurrent.h"
#include "ops/families/svdf.h"

/* Inputs of QUANTIZED_LSTM and INTEGER_LSTM. The first four each start a run, with
 * one for a gate. */
enum {
    WEIGHTS = LSTM_WEIGHTS + LSTM_INPUT_WEIGHTS,
    RECURRENT = LSTM_WEIGHTS + LSTM_RECURRENT_WEIGHTS,
    PEEPHOLES = LSTM_WEIGHTS + LSTM_PEEPHOLES,
    BIASES = LSTM_WEIGHTS + LSTM_BIASES,
    PROJECTION = LSTM_WEIGHTS + LSTM_PROJECTION,
    PROJECTION_BIAS = LSTM_WEIGHTS + LSTM_PROJECTION_BIAS,
};

/* A matrix, and the inputs that it is made of; 0 for none. */
typedef struct {
    fixed_matrix matrix;
    uint32_t parts[2], bias;
} matrix_source;

/* Matrices of one shape, side by side. */
typedef struct {
    size_t count;
    matrix_source sources[GATES];
    value *blocks; /* once they are packed */
} fixed_weights;

static const void *constant_at(const op *o, uint32_t i) {
    return i && has_input(o, i) ? nnport_span_data(o->graph, in_operand(o, i)->value) : NULL;
}

static value *value_at(const op *o, uint32_t i) {
    return i && has_input(o, i) ? nnport_arrange(o->p, nnport_input(o, i), PLAIN_ORDER).value
                                : NULL;
}

/* `bias` is 0 for none. The formats round the ratio to float after each operation. */
static matrix_source matrix_at(const op *o, uint32_t weights, uint32_t bias,
                               const nnport_operand *x, float out_scale) {
    const nnport_operand *t = in_operand(o, weights);
    const fixed_matrix m = {.depths = {t->shape.dim[1]},
                            .columns = t->shape.dim[0],
                            .weight_zero = zero_of(t),
                            .in_zero = zero_of(x),
                            .ratio = t->scale * x->scale / out_scale};
    return (matrix_source){m, {weights}, bias};
}

/* Returns false if it has handed the operation over. */
static bool pack(const op *o, fixed_weights *w) {
    for (const matrix_source *s = w->sources; s < w->sources + w->count; s++)
        if (!nnport_fixed_matrix_fits(&s->matrix, constant_at(o, s->bias))) {
            nnport_hand_over(o);
            return false;
        }
    const size_t each = fixed_matrix_bytes(&w->sources->matrix);
    node *all = nnport_new_node(o->p, &nnport_fixed_join_kind, NULL, w->count * each);
    for (size_t i = 0; i < w->count; i++) {
        const matrix_source *s = &w->sources[i];
        node *n = nnport_new_node(o->p, &nnport_fixed_pack_kind, value_at(o, s->parts[0]), each);
        n->in[IN_SECOND_PART] = value_at(o, s->parts[1]);
        n->in[IN_FIXED_BIAS] = value_at(o, s->bias);
        fixed_matrix *m = n->parameters;
        *m = s->matrix;
        for (int part = 0; part < 2 && n->in[IN_FIRST_PART + part]; part++) {
            value *stored = nnport_mapped_from(n->in[IN_FIRST_PART + part], MAP_FLIP);
            if (!stored) continue;
            n->in[IN_FIRST_PART + part] = stored;
            m->flips[part] = 0x80;
        }
        if (!nnport_reads_only_constants(n)) {
            nnport_hand_over(o);
            return false;
        }
        nnport_make_recipe(n);
        all->in[i] = n->out;
    }
    nnport_make_recipe(all);
    w->blocks = w->count > 1 ? all->out : all->in[0];
    return true;
}

/* ---- Nodes. Their operands are views of rank 2, whose rows are dense. ---- */

static row_places places_of(view rows) {
    return (row_places){(size_t)rows.offset, (size_t)rows.stride[0]};
}

static view as_rows(program *p, view v) {
    const uint32_t width = dim_from_end(&v.shape, 0);
    return nnport_view(nnport_arrange(p, v, PLAIN_ORDER).value, v.size,
                       SHAPE(view_count(&v) / width, width), PLAIN_ORDER);
}

/* Adds room at the end of `all`. */
static view append_rows(value *all, size_t size, size_t rows, size_t width) {
    view v = nnport_view(all, size, SHAPE(rows, width), PLAIN_ORDER);
    v.offset = (ptrdiff_t)round_up(all->bytes, size);
    all->bytes = (size_t)v.offset + rows * width * size;
    return v;
}

static node *add_step(program *p, const node_kind *kind, view first, view second, view out,
                      fixed_step step) {
    step.rows = first.shape.dim[0];
    step.first = places_of(first);
    step.second = places_of(second);
    step.out = places_of(out);
    node *n = nnport_new_node(p, kind, first.value, 0);
    n->in[IN_SECOND] = second.value;
    n->out = out.value;
    n->fixed = memcpy(NEW(p, fixed_step, 1), &step, sizeof step);
    nnport_insert_before(p, NULL, n);
    return n;
}

static fixed_product_job product_of(const fixed_weights *w, view out) {
    return (fixed_product_job){.depth = fixed_depth(&w->sources->matrix),
                               .columns = out.shape.dim[1],
                               .weight_zero = w->sources->matrix.weight_zero};
}

/* Gives int16_t, in whole blocks for each matrix. `addend` may have no value. */
static view multiply(program *p, view x, const fixed_weights *w, view addend) {
    const size_t columns = w->count * round_up(w->sources->matrix.columns, FIXED_BLOCK);
    const view y = append_rows(nnport_new_value(p, 0), sizeof(int16_t), x.shape.dim[0], columns);
    add_step(p, &nnport_fixed_product_kind, x, addend, y, (fixed_step){.product = product_of(w, y)})
        ->in[IN_FIXED_WEIGHTS] = w->blocks;
    return y;
}

static void add_cell(program *p, const fixed_cell *cell, view sums, view old_c, view c,
                     view hidden) {
    add_step(p, &nnport_fixed_cell_kind, sums, old_c, hidden,
             (fixed_step){.state = places_of(c), .cell = cell});
}

/* The rows of one step, among those of a whole sequence. */
static view rows_of_step(view rows, uint32_t step, uint32_t batches, bool time_major) {
    const uint32_t steps = rows.shape.dim[0] / batches;
    return nnport_view_slice(rows, 0, time_major ? (size_t)step * batches : step, batches,
                             time_major ? 1 : steps);
}

/* Unlike a reshape, it never copies. */
static void set_rows_output(const op *o, uint32_t i, view rows) {
    view v = nnport_view(rows.value, rows.size, out_operand(o, i)->shape, PLAIN_ORDER);
    v.offset = rows.offset;
    nnport_set_output(o, i, v);
}

/* ---- QUANTIZED_LSTM and INTEGER_LSTM. ---- */

/* Element i is the int16_t at from[i * step]. */
static const int16_t *padded_shorts(program *p, const int16_t *from, size_t step, size_t count) {
    int16_t *to = NEW(p, int16_t, round_up(count, FIXED_BLOCK));
    for (size_t i = 0; i < count; i++) to[i] = from[i * step];
    return to;
}

static fixed_gate gate_at(const op *o, uint32_t g, const fixed_cell *cell) {
    fixed_gate gate = {0};
    const uint32_t peephole = PEEPHOLES + MIN(g, CELL_GATE);
    if (g != CELL_GATE && has_input(o, peephole)) {
        const double scale = ldexp(in_operand(o, peephole)->scale, cell->cell_bits - 15);
        gate.peephole = padded_shorts(o->p, constant_at(o, peephole), 1, cell->units);
        gate.peephole_ratio =
            nnport_fixed_ratio((float)(scale / nnport_float_param(o, QLSTM_GATE_SCALES + g)));
        gate.halves_up = o->operation->code == NNPORT_OP_INTEGER_LSTM ? cell->units / 16 * 16 : 0;
    }
    if (has_input(o, QLSTM_NORMS + g)) {
        const float scale = in_operand(o, QLSTM_NORMS + g)->scale;
        const int16_t *halves = constant_at(o, BIASES + g);
        gate.norm = padded_shorts(o->p, constant_at(o, QLSTM_NORMS + g), 1, cell->units);
        gate.bias_low = padded_shorts(o->p, halves, 2, cell->units);
        gate.bias_high = padded_shorts(o->p, halves + 1, 2, cell->units);
        gate.norm_ratio = nnport_fixed_ratio(scale < 0x1p-32f ? 0 : scale * 0x1p12f);
        gate.flat_variance = (int32_t)fminf(fmaxf(10000 * scale, 1), 0x1p30f);
    }
    return gate;
}

/* In whole steps of an operand. Below 1 there is no clip. */
static float clip_at(const op *o, uint32_t i, uint32_t clipped) {
    return has_input(o, i) ? floorf(nnport_float_param(o, i) / in_operand(o, clipped)->scale) : 0;
}

static const fixed_cell *cell_of(const op *o) {
    fixed_cell *cell = NEW(o->p, fixed_cell, 1);
    const float clip = clip_at(o, QLSTM_CELL_CLIP, LSTM_CELL_STATE);
    cell->units = in_operand(o, LSTM_CELL_STATE)->shape.dim[1];
    cell->coupled = !has_input(o, WEIGHTS + INPUT_GATE);
    cell->cell_bits = 15 + (int32_t)lroundf(log2f(in_operand(o, LSTM_CELL_STATE)->scale));
    cell->cell_max = (int16_t)(clip >= 1 ? fminf(clip, INT16_MAX) : INT16_MAX);
    cell->cell_min = (int16_t)(clip >= 1 ? -cell->cell_max : INT16_MIN);
    cell->hidden_zero = (int16_t)(int_param(o, QLSTM_HIDDEN_ZERO_POINT) + 128);
    cell->hidden_ratio = nnport_fixed_ratio(0x1p-30f / nnport_float_param(o, QLSTM_HIDDEN_SCALE));
    for (uint32_t g = cell->coupled; g < GATES; g++) cell->gates[g] = gate_at(o, g, cell);
    return cell;
}

static limits projection_limits(const op *o) {
    const int32_t zero = zero_of(in_operand(o, LSTM_OUTPUT_STATE));
    const float clip = clip_at(o, QLSTM_PROJECTION_CLIP, LSTM_OUTPUT_STATE);
    if (!(clip >= 1)) return (limits){0, UINT8_MAX, zero};
    if (o->operation->code == NNPORT_OP_INTEGER_LSTM)
        return (limits){fmaxf(128 - clip, 1), fminf(128 + clip, UINT8_MAX), zero};
    return (limits){fmaxf((float)zero - clip, 0), fminf((float)zero + clip, UINT8_MAX), zero};
}

typedef struct {
    fixed_weights of_x, of_h, projection;
} lstm_weights;

/* The bias belongs to the norm where there is one. */
static bool pack_lstm(const op *o, lstm_weights *w) {
    for (uint32_t g = !has_input(o, WEIGHTS + INPUT_GATE); g < GATES; g++) {
        const float scale = nnport_float_param(o, QLSTM_GATE_SCALES + g);
        const uint32_t bias = has_input(o, QLSTM_NORMS + g) ? 0 : BIASES + g;
        w->of_x.sources[w->of_x.count++] =
            matrix_at(o, WEIGHTS + g, bias, in_operand(o, INPUT), scale);
        w->of_h.sources[w->of_h.count++] =
            matrix_at(o, RECURRENT + g, 0, in_operand(o, LSTM_OUTPUT_STATE), scale);
    }
    if (!pack(o, &w->of_x) || !pack(o, &w->of_h)) return false;
    if (!has_input(o, PROJECTION)) return true;
    const nnport_operand hidden = {.type = S8,
                                   .scale = nnport_float_param(o, QLSTM_HIDDEN_SCALE),
                                   .zero_point = int_param(o, QLSTM_HIDDEN_ZERO_POINT)};
    w->projection.sources[w->projection.count++] =
        matrix_at(o, PROJECTION, PROJECTION_BIAS, &hidden, in_operand(o, LSTM_OUTPUT_STATE)->scale);
    return pack(o, &w->projection);
}

static void lstm(const op *o) {
    enum { STEP_BYTES = 3 * (sizeof(node) + sizeof(fixed_step) + 2 * sizeof(value)) };
    program *p = o->p;
    const nnport_shape *x = &in_operand(o, INPUT)->shape;
    const uint32_t batches = in_operand(o, LSTM_CELL_STATE)->shape.dim[0],
                   units = in_operand(o, LSTM_CELL_STATE)->shape.dim[1];
    const uint32_t steps = shape_count(x) / dim_from_end(x, 0) / batches;
    const bool time_major = !has_input(o, QLSTM_TIME_MAJOR) || int_param(o, QLSTM_TIME_MAJOR);
    lstm_weights w = {0};
    if (!nnport_claim_memory(o, (uint64_t)steps * STEP_BYTES + (uint64_t)units * GATES * 8) ||
        !pack_lstm(o, &w))
        return;

    const fixed_cell *cell = cell_of(o);
    const view from_x = multiply(p, as_rows(p, nnport_input(o, INPUT)), &w.of_x, (view){0});
    view h = as_rows(p, nnport_input(o, LSTM_OUTPUT_STATE)),
         c = as_rows(p, nnport_input(o, LSTM_CELL_STATE));
    value *states = nnport_new_value(p, 0);
    const view sequence = append_rows(states, 1, (size_t)steps * batches, h.shape.dim[1]);
    const view new_c = append_rows(states, sizeof(int16_t), batches, units);
    const view hidden = append_rows(states, 1, w.projection.count * batches, units);
    for (uint32_t t = 0; t < steps; t++) {
        const view sums = multiply(p, h, &w.of_h, rows_of_step(from_x, t, batches, time_major));
        h = rows_of_step(sequence, t, batches, time_major);
        add_cell(p, cell, sums, c, new_c, w.projection.count ? hidden : h);
        c = new_c;
        if (!w.projection.count) continue;
        fixed_product_job job = product_of(&w.projection, h);
        job.narrows = true;
        job.limits = projection_limits(o);
        add_step(p, &nnport_fixed_product_kind, hidden, (view){0}, h, (fixed_step){.product = job})
            ->in[IN_FIXED_WEIGHTS] = w.projection.blocks;
    }
    nnport_set_output(o, QLSTM_OUT_OUTPUT_STATE, h);
    nnport_set_output(o, QLSTM_OUT_CELL_STATE, c);
    set_rows_output(o, QLSTM_OUT_VALUES, sequence);
}

/* ---- QUANTIZED_16BIT_LSTM. Its data are x then h, whereas its weights are the recurrent ones then
 * the others. ---- */

static void basic_lstm(const op *o) {
    program *p = o->p;
    fixed_weights w = {GATES};
    for (uint32_t g = 0; g < GATES; g++) {
        matrix_source *s = &w.sources[g];
        *s = matrix_at(o, RECURRENT + g, LSTM16_BIASES + g, in_operand(o, INPUT), 1);
        s->parts[1] = WEIGHTS + g;
        s->matrix.depths[1] = in_operand(o, WEIGHTS + g)->shape.dim[1];
        s->matrix.ratio = 0x1p12f * in_operand(o, LSTM16_BIASES + g)->scale;
    }
    if (!pack(o, &w)) return;
    const view data[] = {nnport_input(o, INPUT), nnport_input(o, LSTM16_OUTPUT_STATE)};
    const view sums = multiply(p, as_rows(p, nnport_view_join(p, data, 2, 1)), &w, (view){0});
    const view old_c = as_rows(p, nnport_input(o, LSTM16_CELL_STATE));
    fixed_cell *cell = NEW(p, fixed_cell, 1);
    *cell = (fixed_cell){.units = old_c.shape.dim[1], .basic = true};
    value *states = nnport_new_value(p, 0);
    const view c = append_rows(states, sizeof(int16_t), old_c.shape.dim[0], cell->units);
    const view h = append_rows(states, 1, old_c.shape.dim[0], cell->units);
    add_cell(p, cell, sums, old_c, c, h);
    nnport_set_output(o, LSTM16_OUT_CELL_STATE, c);
    nnport_set_output(o, LSTM16_OUT_VALUES, h);
}

/* ---- INTEGER_SVDF. ---- */

static void svdf(const op *o) {
    program *p = o->p;
    const nnport_operand *in_time = in_operand(o, SVDF_TIME_WEIGHTS),
                         *y = out_operand(o, SVDF_OUT_VALUES);
    const float memory_scale = in_operand(o, SVDF_STATE)->scale;
    fixed_weights w = {1,
                       {matrix_at(o, SVDF_FEATURE_WEIGHTS, 0, in_operand(o, INPUT), memory_scale)}};
    if (!pack(o, &w)) return;
    const view features = multiply(p, as_rows(p, nnport_input(o, INPUT)), &w, (view){0});
    const view old_memory = as_rows(p, nnport_input(o, SVDF_STATE));
    value *weights = value_at(o, SVDF_TIME_WEIGHTS), *bias = value_at(o, SVDF_BIAS);
    value *results = nnport_new_value(p, 0);
    const view memory =
        append_rows(results, sizeof(int16_t), y->shape.dim[0], old_memory.shape.dim[1]);
    const view out = append_rows(results, 1, y->shape.dim[0], y->shape.dim[1]);
    const fixed_filter_job job = {.units = y->shape.dim[1],
                                  .length = (size_t)int_param(o, SVDF_RANK) * in_time->shape.dim[1],
                                  .ratio =
                                      nnport_fixed_ratio(memory_scale * in_time->scale / y->scale),
                                  .zero = (int16_t)zero_of(y)};
    const fixed_step step = {.state = places_of(memory), .filter = {job, in_time->shape.dim[1]}};
    node *n = add_step(p, &nnport_fixed_filter_kind, features, old_memory, out, step);
    n->in[IN_FIXED_WEIGHTS] = weights;
    n->in[IN_FILTER_BIAS] = bias;
    nnport_set_output(o, SVDF_OUT_STATE, memory);
    nnport_set_output(o, SVDF_OUT_VALUES, out);
}

/* The weights and biases are the tensors among the inputs, but for the first and the states. */
static const char *why_not(const op *o) {
    const int32_t code = o->operation->code;
    const uint32_t states = code == NNPORT_OP_INTEGER_SVDF                 ? SVDF_STATE
                            : code == ANEURALNETWORKS_QUANTIZED_16BIT_LSTM ? LSTM16_CELL_STATE
                                                                           : LSTM_OUTPUT_STATE;
    for (uint32_t i = 1; i < MIN(o->operation->input_count, QLSTM_CELL_CLIP); i++)
        if ((i < states || i >= QLSTM_NORMS) && has_input(o, i) &&
            in_operand(o, i)->lifetime != NNPORT_CONSTANT)
            return "it takes only constant weights and biases";
    return NULL;
}

const rule nnport_fixed_point_rules[] = {
    {ANEURALNETWORKS_QUANTIZED_LSTM, TYPE_BIT(S8), lstm, .why_not = why_not},
    {NNPORT_OP_INTEGER_LSTM, TYPE_BIT(S8), lstm, .why_not = why_not},
    {ANEURALNETWORKS_QUANTIZED_16BIT_LSTM, TYPE_BIT(SYM16), basic_lstm, .why_not = why_not},
    {NNPORT_OP_INTEGER_SVDF, TYPE_BIT(SYM16), svdf, .why_not = why_not},
    {0},
};
