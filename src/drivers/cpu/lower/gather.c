/* Operations that pick slices by their indices. */
#include "drivers/cpu/nodes/gather.h"

#include <nnport/ops.h>

#include "drivers/cpu/lower/lower.h"
#include "drivers/cpu/lower/narrow.h"
#include "ops/families/gather.h"
#include "ops/families/lookup.h"

/* Of a table that has to be converted, only what is looked up is. Gives a view without a value
 * for any other. */
static view gather_then_convert(program *p, view x, uint32_t dim, view indices,
                                const char *operation) {
    if (x.value->narrow && !dim) return nnport_widen_rows(p, x, indices, operation);
    const node *maker = x.value->recipe ? x.value->recipe : x.value->producer;
    if (!maker || maker->kind != &nnport_map_kind || !nnport_is_whole(&x, PLAIN_ORDER))
        return (view){0};
    const size_t inner = shape_span(&x.shape, dim + 1, x.shape.rank),
                 together = maker->loops->size[0] / x.size;
    if (maker->loops->size[0] % x.size || inner % together ||
        (!x.value->recipe && maker->in[IN_DATA]->place != IN_INPUT))
        return (view){0};
    const nnport_shape shape =
        SHAPE(shape_span(&x.shape, 0, dim), x.shape.dim[dim], inner / together);
    const view stored = nnport_view(maker->in[IN_DATA], maker->loops->size[1], shape, PLAIN_ORDER);
    const view rows =
        nnport_apply_map(p, nnport_gather_along(p, stored, 1, indices, operation), maker->map);
    x.shape.dim[dim] = view_count(&indices);
    return nnport_view(rows.value, x.size, x.shape, PLAIN_ORDER);
}

/* The first `batch_rank` dimensions of x and of the indices go together. */
static view add_gather(program *p, view x, uint32_t dim, view indices, uint32_t batch_rank,
                       const char *operation) {
    const gathering g = {.outer = shape_span(&x.shape, 0, dim),
                         .length = x.shape.dim[dim],
                         .slice_bytes = shape_span(&x.shape, dim + 1, x.shape.rank) * x.size,
                         .count = shape_span(&indices.shape, batch_rank, indices.shape.rank),
                         .index_size = indices.size,
                         .sharing = shape_span(&x.shape, batch_rank, dim),
                         .operation = operation};
    node *n =
        nnport_new_node(p, operation ? &nnport_gather_kind : &nnport_sure_gather_kind,
                        nnport_arrange(p, x, PLAIN_ORDER).value, g.outer * g.count * g.slice_bytes);
    n->in[IN_INDICES] = nnport_arrange(p, indices, PLAIN_ORDER).value;
    *(gathering *)n->parameters = g;
    x.shape.dim[dim] = g.count;
    return nnport_view(nnport_add_node(p, n), x.size, x.shape, PLAIN_ORDER);
}

view nnport_gather_along(program *p, view x, uint32_t dim, view indices, const char *operation) {
    const view converted = view_count(&indices) < x.shape.dim[dim]
                               ? gather_then_convert(p, x, dim, indices, operation)
                               : (view){0};
    return converted.value ? converted : add_gather(p, x, dim, indices, 0, operation);
}

/* Whether constant indices are in range and go in even steps along each of their dimensions, as
 * those that cut a sound into frames do. If so, it gives the first and the steps. */
static bool find_steps(program *p, view indices, uint32_t length, int64_t *first, int64_t steps[]) {
    const void *data = nnport_constant_value(p, nnport_arrange(p, indices, PLAIN_ORDER).value);
    if (!data) return false;
    *first = load_index(data, indices.size, 0);
    if ((uint64_t)*first >= length) return false;
    size_t checked = 1;
    for (uint32_t d = indices.shape.rank; d--; checked *= indices.shape.dim[d]) {
        steps[d] = 0;
        for (size_t i = checked; i < checked * indices.shape.dim[d]; i++) {
            const int64_t index = load_index(data, indices.size, i);
            if ((uint64_t)index >= length) return false;
            const int64_t step = index - load_index(data, indices.size, i - checked);
            if (i > checked && step != steps[d]) return false;
            steps[d] = step;
        }
    }
    return true;
}

static void gather(const op *o) {
    const view x = nnport_input(o, INPUT), indices = nnport_input(o, GATHER_INDICES);
    const uint32_t dim = axis_at(o, GATHER_AXIS, 0, x.shape.rank), rank = indices.shape.rank;
    int64_t first, steps[NNPORT_MAX_RANK];
    if (x.value->place == IN_CONSTANT || indices.value->place != IN_CONSTANT ||
        out_operand(o, OUTPUT)->shape.rank != x.shape.rank + rank - 1 ||
        !find_steps(o->p, indices, x.shape.dim[dim], &first, steps)) {
        nnport_set_output(o, OUTPUT, nnport_gather_along(o->p, x, dim, indices, "GATHER"));
        return;
    }
    view y = {x.value, x.size, x.offset + first * x.stride[dim], out_operand(o, OUTPUT)->shape};
    for (uint32_t d = 0; d < y.shape.rank; d++)
        y.stride[d] = d < dim          ? x.stride[d]
                      : d < dim + rank ? steps[d - dim] * x.stride[dim]
                                       : x.stride[d + 1 - rank];
    nnport_set_output(o, OUTPUT, y);
}

static void batch_gather(const op *o) {
    const view x = nnport_input(o, INPUT), indices = nnport_input(o, GATHER_INDICES);
    const uint32_t dim = axis_at(o, GATHER_AXIS, 0, x.shape.rank);
    nnport_set_output(
        o, OUTPUT,
        add_gather(o->p, x, dim, indices, int_param(o, GATHER_BATCH_RANK), "BATCH_GATHER"));
}

view nnport_locate(program *p, const nnport_shape *shape, view indices, bool skips_negative,
                   const char *operation) {
    const size_t count = shape_span(&indices.shape, 0, indices.shape.rank - 1);
    node *n = nnport_new_node(p, &nnport_locate_kind, nnport_arrange(p, indices, PLAIN_ORDER).value,
                              count * sizeof(int64_t));
    locating *l = n->parameters;
    *l = (locating){count, dim_from_end(&indices.shape, 0), indices.size,
                    .skips_negative = skips_negative, .operation = operation};
    memcpy(l->sizes, shape->dim, sizeof l->sizes);
    return nnport_view(nnport_add_node(p, n), sizeof(int64_t), SHAPE(count), PLAIN_ORDER);
}

static void gather_nd(const op *o) {
    program *p = o->p;
    const nnport_shape *whole = &in_operand(o, INPUT)->shape,
                       *tuples = &in_operand(o, ND_INDICES)->shape;
    if (!shape_count(whole) || !shape_count(tuples)) {
        nnport_hand_over(o);
        return;
    }
    const uint32_t depth = dim_from_end(tuples, 0);
    const nnport_shape flat =
        SHAPE(shape_span(whole, 0, depth), shape_span(whole, depth, whole->rank));
    const view x = nnport_view_reshape(p, nnport_input(o, INPUT), flat),
               indices = nnport_input(o, ND_INDICES);
    const view slices = depth == 1 ? indices : nnport_locate(p, whole, indices, false, "GATHER_ND");
    nnport_set_output(o, OUTPUT, nnport_gather_along(p, x, 0, slices, "GATHER_ND"));
}

static void embedding_lookup(const op *o) {
    nnport_set_output(o, OUTPUT,
                      nnport_gather_along(o->p, nnport_input(o, EMBEDDING_VALUES), 0,
                                          nnport_input(o, EMBEDDING_INDICES), "EMBEDDING_LOOKUP"));
}

static const char *why_not_lookup(const op *o) {
    return in_operand(o, EMBEDDING_VALUES)->type == out_operand(o, OUTPUT)->type
               ? NULL
               : "it does not convert what it looks up";
}

const rule nnport_gather_rules[] = {
    {ANEURALNETWORKS_GATHER, ANYTHING, gather},
    {NNPORT_OP_BATCH_GATHER, ANYTHING, batch_gather},
    {NNPORT_OP_GATHER_ND, ANYTHING, gather_nd},
    {ANEURALNETWORKS_EMBEDDING_LOOKUP, ANYTHING, embedding_lookup, .why_not = why_not_lookup},
    {0},
};
