#include "import/tflite/lower/sequence.h"

enum { MAX_PROJECTED = 1 << 24 }; /* elements */

static int32_t scalar_of(const value *v) { return *(const int32_t *)v->data; }

/* The number of parts, if a concatenation along the first dimension made x and none had to be
 * converted; else 0. */
static uint32_t stacked_parts(const value *x) {
    const producer maker = nnport_producer_of(x);
    if (maker.code != NN(CONCATENATION) ||
        scalar_of(nnport_producer_input(x, maker.input_count - 1)))
        return 0;
    uint64_t rows = 0; /* shapes that depend on data are the file's word, and need not add up */
    for (uint32_t i = 0; i + 1 < maker.input_count; i++) {
        const value *part = nnport_producer_input(x, i);
        if (!same_form(part, x) || !shape_is_known(&part->shape) || !part->shape.rank ||
            is_empty(part))
            return 0;
        rows += part->shape.dim[0];
    }
    return rows == x->shape.dim[0] ? maker.input_count - 1 : 0;
}

static value *rows_of(net *n, value *x, uint32_t first, uint32_t count) {
    if (!x->data) return nnport_slice_along(n, x, 0, (int32_t)first, (int32_t)count);
    value *rows = nnport_net_value(n, x);
    rows->shape = x->shape;
    rows->shape.dim[0] = count;
    rows->data = (const char *)x->data +
                 first * shape_span(&x->shape, 1, x->shape.rank) * type_size(x->type);
    return rows;
}

value *nnport_slice(net *n, value *x, value *begin, value *size) {
    value *y = EMIT(n, NN(SLICE), x, begin, size);
    if (y->data || !shape_is_known(&x->shape) || !shape_is_known(&y->shape) ||
        shape_span(&y->shape, 1, y->shape.rank) != shape_span(&x->shape, 1, x->shape.rank))
        return y;
    const uint32_t first = (uint32_t)int_at(n, begin, 0, "the start");
    const uint32_t end = first + y->shape.dim[0];
    if (x->data) return rows_of(n, x, first, end - first);
    const uint32_t stacked = stacked_parts(x);
    if (!stacked) return y;
    value **parts = NEW(n->scope, value *, stacked);
    uint32_t count = 0;
    nnport_scope_spend(n->scope, stacked / 8);
    for (uint32_t i = 0, at = 0; i < stacked; i++) {
        value *part = nnport_producer_input(x, i);
        const uint32_t from = MAX(first, at), to = MIN(end, at + part->shape.dim[0]);
        if (from < to) parts[count++] = rows_of(n, part, from - at, to - from);
        at += part->shape.dim[0];
    }
    return nnport_join(n, NULL, 0, parts, count);
}

value *nnport_flatten_rows(net *n, value *x) {
    if (!stacked_parts(x) || is_empty(x) || x->shape.dim[0] > nnport_net_size(n)) return x;
    /* Every part has a row, so those that are done and those that wait fit in one list, at
     * its two ends. */
    const uint32_t room = x->shape.dim[0];
    value **parts = NEW(n->scope, value *, room);
    uint32_t done = 0, waiting = room - 1;
    for (parts[waiting] = x; waiting < room;) {
        value *part = parts[waiting++];
        const uint32_t stacked = stacked_parts(part);
        nnport_scope_spend(n->scope, 1);
        if (!stacked) parts[done++] = part;
        for (uint32_t i = stacked; i--;) parts[--waiting] = nnport_producer_input(part, i);
    }
    return nnport_join(n, NULL, 0, parts, done);
}

/* What one FULLY_CONNECTED makes of every row of a tensor. The rows are made when it
 * meets its second. */
struct projection {
    projection *next;
    uint64_t layer;
    const value *weights, *bias;
    value *rows;
};

value *nnport_project_row(net *n, const site *op, value *y) {
    if (nnport_producer_of(y).code != NN(FULLY_CONNECTED) || !shape_is_known(&y->shape) ||
        op->importer->pass->depth < 2)
        return y;
    value *in[4];
    for (uint32_t i = 0; i < COUNT_OF(in); i++) in[i] = nnport_producer_input(y, i);
    if (nnport_producer_of(in[0]).code != NN(GATHER)) return y;
    value *sequence = nnport_producer_input(in[0], 0);
    const value *axis = nnport_producer_input(in[0], 1), *index = nnport_producer_input(in[0], 2);
    if (sequence->data || scalar_of(axis) || !index->data || index->shape.rank) return y;
    if (!shape_is_known(&sequence->shape) ||
        shape_count(&y->shape) * sequence->shape.dim[0] > MAX_PROJECTED)
        return y;

    projection *p = sequence->projections;
    for (; p && p->layer != op->table.at; p = p->next) nnport_scope_spend(n->scope, 1);
    if (!p) {
        p = NEW(n->scope, projection, 1);
        *p = (projection){sequence->projections, op->table.at, op->in[1],
                          has_input(op, 2) ? op->in[2] : NULL};
        sequence->projections = p;
    } else if (p->weights == op->in[1] && p->bias == (has_input(op, 2) ? op->in[2] : NULL)) {
        if (!p->rows) p->rows = EMIT_AS(n, y, NN(FULLY_CONNECTED), sequence, in[1], in[2], in[3]);
        const int32_t count = (int32_t)y->shape.dim[0];
        return nnport_slice_along(
            n, p->rows, 0, to_int(nnport_number_at(n, index, 0, "the index") * count), count);
    }
    return y;
}
