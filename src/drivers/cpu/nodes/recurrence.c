#include "drivers/cpu/nodes/recurrence.h"

#include <string.h>

#include "drivers/cpu/nodes/pack.h"

/* ---- A unit of packing is one block. ---- */

static void plan_pack(program *p, node *n) {
    (void)p;
    const cell_weights *m = n->parameters;
    n->kernel = "pack";
    n->units = div_up(m->units, n->k->lanes);
    n->cycles = n->out->bytes / 4;
}

static void pack(const node *n, worker *w, size_t begin, size_t end) {
    const cell_weights *m = n->parameters;
    const size_t lanes = n->k->lanes, pitch = m->gates * lanes, block_floats = m->units * pitch;
    const char *weights = address_of(w, n->in[IN_DATA]) + m->stored.offset;
    for (size_t unit = begin; unit < end; unit++) {
        float *to = (float *)address_of(w, n->out) + unit * block_floats;
        const size_t first = unit * lanes, count = MIN(lanes, m->units - first);
        if (count < lanes) memset(to, 0, block_floats * sizeof *to);
        for (size_t g = 0; g < m->gates; g++)
            n->k->transpose(weights + (ptrdiff_t)(g * m->units + first) * m->stored.column_stride,
                            m->stored.column_stride, (char *)(to + g * lanes),
                            (ptrdiff_t)(pitch * sizeof *to), count, m->units);
    }
}

const node_kind nnport_cell_pack_kind = {plan_pack, pack, .parameter_size = sizeof(cell_weights),
                                         .packs = true};

/* ---- A unit is some batches; in a node of one step, it is a pair of blocks. ---- */

static void plan(program *p, node *n) {
    (void)p;
    const recurrence *r = n->parameters;
    const uint64_t gates = gates_in_cell(r->cell), blocks = div_up(r->units, n->k->lanes);
    n->kernel = "recurrence";
    n->units = r->steps > 1 ? div_up(r->batches, BATCHES_TOGETHER) : div_up(blocks, 2);
    n->multiplies = gates * r->steps * r->batches * r->units * r->units;
    n->cycles = gates * r->steps * r->batches * blocks * (r->units + 20);
}

/* A batch that has ended passes its states on. */
static void keep_states(const cell_job *j, size_t lanes) {
    const size_t first = j->first_block * lanes;
    const size_t bytes = (MIN(j->end_block * lanes, j->units) - first) * sizeof(float);
    for (size_t at = first; at < j->rows * j->units; at += j->units) {
        memcpy(j->next_state + at, j->state + at, bytes);
        if (j->cell_state) memmove(j->next_cell_state + at, j->cell_state + at, bytes);
    }
}

/* `all` is for all batches. */
static void take_step(const node *n, const cell_job *all, range batches, const int32_t *lengths,
                      int64_t time) {
    for (size_t b = batches.begin, end; b < batches.end; b = end) {
        const bool runs = !lengths || time < lengths[b];
        for (end = b + 1; end < batches.end && (!lengths || runs == (time < lengths[end]));) end++;
        cell_job job = *all;
        job.rows = end - b;
        job.sums += b * job.sums_pitch;
        job.state += b * job.units;
        job.next_state += b * job.units;
        if (job.cell_state) job.cell_state += b * job.units;
        if (job.cell_state) job.next_cell_state += b * job.units;
        if (runs)
            n->k->cell(&job);
        else
            keep_states(&job, n->k->lanes);
    }
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const recurrence *r = n->parameters;
    const size_t each = (size_t)r->batches * r->units, blocks = div_up(r->units, n->k->lanes);
    const float *sums = (const float *)address_of(w, n->in[IN_DATA]);
    const float *cell_state = optional_input(n, w, IN_CELL_STATE);
    float *states = (float *)address_of(w, n->out);
    cell_job job = {r->cell,
                    r->clip,
                    .units = r->units,
                    .first_block = r->steps > 1 ? 0 : 2 * begin,
                    .end_block = r->steps > 1 ? blocks : MIN(2 * end, blocks),
                    .sums_pitch = r->batch_pitch,
                    .weights = optional_input(n, w, IN_WEIGHTS),
                    .bias = optional_input(n, w, IN_BIAS),
                    .state = (const float *)address_of(w, n->in[IN_STATE]) + r->state_at,
                    .cell_state = cell_state ? cell_state + r->cell_state_at : NULL,
                    .next_cell_state = states + r->steps * each};
    const range batches =
        r->steps > 1 ? (range){begin * BATCHES_TOGETHER, MIN(end * BATCHES_TOGETHER, r->batches)}
                     : (range){0, r->batches};
    for (size_t done = 0; done < r->steps; done++) {
        const size_t step = r->backward ? r->steps - 1 - done : done, time = r->earliest + step;
        job.sums = sums + time * r->step_pitch;
        job.next_state = states + step * each;
        take_step(n, &job, batches, optional_input(n, w, IN_LENGTHS), (int64_t)time);
        job.state = job.next_state;
        if (cell_state) job.cell_state = job.next_cell_state;
    }
}

const node_kind nnport_recurrence_kind = {plan, run, .parameter_size = sizeof(recurrence)};
