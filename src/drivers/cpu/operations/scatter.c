/* UPDATE_SLICE and SCATTER_ND. Each copies its input and then writes into the copy, which costs
 * nothing if the input dies here. */
#include "drivers/cpu/nodes/gather.h"
#include "drivers/cpu/operations/operation.h"
#include "ops/families/gather.h"
#include "ops/families/slice.h"

/* Its value has no producer, as several nodes write it. */
static view start_result(program *p, view x) {
    view y =
        nnport_view(nnport_new_value(p, view_count(&x) * x.size), x.size, x.shape, PLAIN_ORDER);
    node *n = nnport_copy_node(p, &y, &x, PLAIN_ORDER);
    n->out = y.value;
    nnport_insert_before(p, NULL, n);
    return y;
}

static void write_into(program *p, node *n, view y) {
    n->out = y.value;
    nnport_insert_before(p, NULL, n);
}

/* ---- UPDATE_SLICE is a copy whose destination moves. ---- */

typedef struct {
    const loops *loops;
    uint32_t rank, index_size;
    uint32_t last_start[NNPORT_MAX_RANK];
    ptrdiff_t stride[NNPORT_MAX_RANK];
} moving_copy;

static void plan_update(program *p, node *n) {
    (void)p;
    const loops *l = ((const moving_copy *)n->parameters)->loops;
    n->kernel = "update slice";
    n->units = l->count;
    n->least_units = MIN(l->loop[0].length, 1024);
    n->cycles = l->count * l->size[0] / 8;
}

static void run_update(const node *n, worker *w, size_t begin, size_t end) {
    const moving_copy *c = n->parameters;
    const void *start = address_of(w, n->in[IN_INDICES]);
    char *y = address_of(w, n->out);
    for (uint32_t d = 0; d < c->rank; d++)
        y += clamp_i64(load_index(start, c->index_size, d), 0, c->last_start[d]) * c->stride[d];
    nnport_copy_range(n->k, c->loops, y, address_of(w, n->in[IN_DATA]), begin, end);
}

static const node_kind update_kind = {plan_update, run_update,
                                      .parameter_size = sizeof(moving_copy)};

static void update_slice(const op *o) {
    program *p = o->p;
    const view x = nnport_input(o, INPUT);
    if (!shape_count(&in_operand(o, UPDATE_VALUES)->shape) || !x.shape.rank) {
        nnport_set_output(o, OUTPUT, x.shape.rank ? x : nnport_input(o, UPDATE_VALUES));
        return;
    }
    const view update = nnport_input(o, UPDATE_VALUES);
    const view start = nnport_arrange(p, nnport_input(o, UPDATE_START), PLAIN_ORDER);
    const view y = start_result(p, x);
    view slice = y;
    slice.shape = update.shape;
    const loops l = nnport_loops((const view *[]){&slice, &update}, 2, PLAIN_ORDER);
    node *n = nnport_new_node(p, &update_kind, update.value, 0);
    n->in[IN_INDICES] = start.value;
    moving_copy *c = n->parameters;
    *c = (moving_copy){nnport_keep_loops(p, &l), y.shape.rank, start.size};
    for (uint32_t d = 0; d < y.shape.rank; d++) {
        c->last_start[d] = y.shape.dim[d] - update.shape.dim[d];
        c->stride[d] = y.stride[d];
    }
    write_into(p, n, y);
    nnport_set_output(o, OUTPUT, y);
}

/* ---- SCATTER_ND. Updates may meet, so threads share a slice's elements and not the
 * slices. ---- */

typedef struct {
    size_t count, slice, size;
    const formula *combine; /* NULL to replace */
} scattering;

BINARY_FORMULA(sum_f32, 2, float, float, a + b);
BINARY_FORMULA(product_f32, 2, float, float, (a) * (b));
BINARY_FORMULA(max_f32, 2, float, float, b > a || isnan(b) ? b : a);
BINARY_FORMULA(min_f32, 2, float, float, b < a || isnan(b) ? b : a);
BINARY_FORMULA(sum_32, 2, uint32_t, uint32_t, a + b);
BINARY_FORMULA(product_32, 2, uint32_t, uint32_t, (a) * (b));
BINARY_FORMULA(max_32, 2, int32_t, int32_t, MAX(a, b));
BINARY_FORMULA(min_32, 2, int32_t, int32_t, MIN(a, b));
BINARY_FORMULA(sum_64, 2, uint64_t, uint64_t, a + b);
BINARY_FORMULA(sum_u8, 1, uint8_t, uint8_t, a + b);
BINARY_FORMULA(sum_s8, 1, uint8_t, uint8_t, a + b - 128);

/* NULL if it has none. */
static const formula *combiner_for(int32_t type, int32_t combiner) {
    static const formula *const combiners[][NNPORT_COMBINE_MIN + 1] = {
        [F32] = {NULL, &sum_f32, &product_f32, &max_f32, &min_f32},
        [I32] = {NULL, &sum_32, &product_32, &max_32, &min_32},
        [I64] = {NULL, &sum_64},
        [U8] = {NULL, &sum_u8},
        [S8] = {NULL, &sum_s8}};
    return (size_t)type < COUNT_OF(combiners) ? combiners[type][combiner] : NULL;
}

static void plan_scatter(program *p, node *n) {
    (void)p;
    const scattering *s = n->parameters;
    n->kernel = "scatter";
    n->units = s->slice;
    n->least_units = 256;
    n->cycles = s->count * (s->slice * s->size / 8 + 10);
}

/* A slice of bytes is often one vector, which would not pay for a call. */
INLINE void add_bytes(char *to, const char *update, size_t count, uint8_t origin) {
    for (size_t n; (n = MIN(count, VEC_BYTES)); count -= n, to += n, update += n)
        vb_store_n(to, vb_load_n(to, n) + (vb_load_n(update, n) ^ origin), n);
}

static void run_scatter(const node *n, worker *w, size_t begin, size_t end) {
    const scattering s = *(const scattering *)n->parameters;
    const size_t pitch = s.slice * s.size;
    const int64_t *slices = (const int64_t *)address_of(w, n->in[IN_INDICES]);
    const ptrdiff_t size = (ptrdiff_t)s.size;
    char *update = address_of(w, n->in[IN_DATA]) + begin * s.size;
    char *y = address_of(w, n->out) + begin * s.size;
    for (size_t i = 0; i < s.count; i++, update += pitch) {
        if (slices[i] < 0) continue;
        char *to = y + (size_t)slices[i] * pitch;
        /* One element would not pay for a call. */
        if (pitch == 4 && s.combine == &sum_f32)
            *(float *)to += *(const float *)update;
        else if (pitch == 4 && s.size == 4 && !s.combine)
            memcpy(to, update, 4);
        else if (s.combine == &sum_s8 || s.combine == &sum_u8)
            add_bytes(to, update, end - begin, s.combine == &sum_s8 ? 0x80 : 0);
        else if (s.combine)
            s.combine->run_pair(
                &(block){{to, to, update}, {size, size, size}, {0}, end - begin, 1});
        else
            memcpy(to, update, (end - begin) * s.size);
    }
}

static const node_kind scatter_kind = {plan_scatter, run_scatter,
                                       .parameter_size = sizeof(scattering)};

static void scatter_nd(const op *o) {
    program *p = o->p;
    const int32_t combiner = int_param(o, SCATTER_COMBINER);
    const formula *combine = combiner_for(out_operand(o, OUTPUT)->type, combiner);
    if (!shape_count(&in_operand(o, ND_INDICES)->shape) ||
        (!combine && combiner != NNPORT_COMBINE_REPLACE)) {
        nnport_hand_over(o);
        return;
    }
    const view x = nnport_input(o, INPUT);
    const view slices = nnport_locate(p, &x.shape, nnport_input(o, ND_INDICES), true, "SCATTER_ND");
    const view updates = nnport_arrange(p, nnport_input(o, SCATTER_UPDATES), PLAIN_ORDER);
    const view y = start_result(p, x);
    const size_t count = view_count(&slices);
    node *n = nnport_new_node(p, &scatter_kind, updates.value, 0);
    n->in[IN_INDICES] = slices.value;
    *(scattering *)n->parameters =
        (scattering){count, view_count(&updates) / count, x.size, combine};
    write_into(p, n, y);
    nnport_set_output(o, OUTPUT, y);
}

RULES(scatter) = {
    {NNPORT_OP_UPDATE_SLICE, ANYTHING, update_slice},
    {NNPORT_OP_SCATTER_ND, ANYTHING, scatter_nd},
    {0},
};
