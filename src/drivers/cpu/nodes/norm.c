/* Norms and rotary embedding. A unit is a row. */
#include "drivers/cpu/nodes/transformer.h"

static void plan_norm(program *p, node *n) {
    (void)p;
    const norm_job *job = &((const row_norm *)n->parameters)->job;
    n->kernel = job->centred ? "layer norm" : "rms norm";
    n->units = job->rows;
    n->cycles = job->rows * (job->width * 3 / n->k->lanes + 30);
}

static const float *floats_or_none(const worker *w, const value *v) {
    return v ? (const float *)address_of(w, v) : NULL;
}

static void run_norm(const node *n, worker *w, size_t begin, size_t end) {
    const row_norm *norm = n->parameters;
    norm_job job = norm->job;
    job.x = address_of(w, n->in[0]) + norm->offset + (ptrdiff_t)begin * job.x_pitch;
    job.y = (float *)address_of(w, n->out) + begin * job.width;
    job.rows = end - begin;
    job.gain = floats_or_none(w, n->in[1]);
    job.bias = floats_or_none(w, n->in[2]);
    n->k->norm(&job);
}

static void plan_rotation(program *p, node *n) {
    (void)p;
    const rotation *r = n->parameters;
    n->kernel = "rope";
    n->units = r->rows.count;
    n->cycles = n->units * (r->half * 4 / n->k->lanes + 10);
}

static void run_rotation(const node *n, worker *w, size_t begin, size_t end) {
    const rotation *r = n->parameters;
    char *const data[] = {address_of(w, n->out), address_of(w, n->in[0]), address_of(w, n->in[1])};
    while (begin < end) {
        const block rows = block_at(&r->rows, data, begin, end);
        const char *sines = address_of(w, n->in[2]) + (rows.data[2] - data[2]);
        n->k->rotate(&(rotation_job){rows, sines, r->half, r->second_angles});
        begin += rows.count * rows.rows;
    }
}

const node_kind nnport_norm_kind = {plan_norm, run_norm, .parameter_size = sizeof(row_norm)};
const node_kind nnport_rotation_kind = {plan_rotation, run_rotation,
                                        .parameter_size = sizeof(rotation)};
