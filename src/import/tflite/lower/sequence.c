#include "import/tflite/lower/sequence.h"

enum { MAX_PROJECTED = 1 << 24 }; /* elements */

static int32_t scalar_of(const value *v) { return *(const int32_t *)v->data; }

/* The concatenation along the first dimension that made x, if no part had to be converted; otherwise NULL. */
static const node *stack_behind(const value *x) {
    const node *at = x->source;
    if (!at || at->code != NN(CONCATENATION) || scalar_of(at->operands[at->in_count - 1])) return NULL;
    uint64_t rows = 0; /* shapes that depend on data are the file's word, and need not add up */
    for (uint32_t i = 0; i + 1 < at->in_count; i++) {
        const value *part = at->operands[i];
        if (!same_form(part, x) || !shape_is_known(&part->shape) || !part->shape.rank || is_empty(part)) return NULL;
        rows += part->shape.dim[0];
    }
    return rows == x->shape.dim[0] ? at : NULL;
}

static value *rows_of(net *n, value *x, uint32_t first, uint32_t count) {
    if (!x->data) return nnport_slice_along(n, x, 0, (int32_t)first, (int32_t)count);
    value *rows = nnport_net_value(n, x);
    rows->shape = x->shape;
    rows->shape.dim[0] = count;
    rows->data = (const char *)x->data + first * shape_span(&x->shape, 1, x->shape.rank) * type_size(x->type);
    return rows;
}

value *nnport_slice(net *n, value *x, value *begin, value *size) {
    value *y = EMIT(n, NN(SLICE), x, begin, size);
    if (y->data || !shape_is_known(&x->shape) || !shape_is_known(&y->shape) ||
        shape_span(&y->shape, 1, y->shape.rank) != shape_span(&x->shape, 1, x->shape.rank))
        return y;
    const uint32_t first = (uint32_t)int_at(n, begin, 0, "the start"), end = first + y->shape.dim[0];
    if (x->data) return rows_of(n, x, first, end - first);
    const node *stack = stack_behind(x);
    if (!stack) return y;
    value **parts = NEW(n->scope, value *, stack->in_count);
    uint32_t count = 0;
    nnport_scope_spend(n->scope, stack->in_count / 8);
    for (uint32_t i = 0, at = 0; i + 1 < stack->in_count; at += stack->operands[i++]->shape.dim[0]) {
        const uint32_t from = MAX(first, at), to = MIN(end, at + stack->operands[i]->shape.dim[0]);
        if (from < to) parts[count++] = rows_of(n, stack->operands[i], from - at, to - from);
    }
    return nnport_join(n, NULL, 0, parts, count);
}

value *nnport_flatten_rows(net *n, value *x) {
    if (!stack_behind(x) || is_empty(x) || x->shape.dim[0] > n->node_count) return x;
    /* Every part has a row, so those that are done and those that wait fit in one list, at its two ends. */
    const uint32_t room = x->shape.dim[0];
    value **parts = NEW(n->scope, value *, room);
    uint32_t done = 0, waiting = room - 1;
    for (parts[waiting] = x; waiting < room;) {
        value *part = parts[waiting++];
        const node *stack = stack_behind(part);
        nnport_scope_spend(n->scope, 1);
        if (!stack) parts[done++] = part;
        for (uint32_t i = stack ? stack->in_count - 1 : 0; i--;) parts[--waiting] = stack->operands[i];
    }
    return nnport_join(n, NULL, 0, parts, done);
}

/* What one FULLY_CONNECTED makes of every row of a tensor. The rows are made when it meets its second. */
struct projection {
    projection *next;
    uint64_t layer;
    const value *weights, *bias;
    value *rows;
};

value *nnport_project_row(net *n, const site *op, value *y) {
    const node *product = y->source, *pick = product ? product->operands[0]->source : NULL;
    if (!pick || pick->code != NN(GATHER) || !shape_is_known(&y->shape) || op->importer->depth < 2) return y;
    value *sequence = pick->operands[0], *const *in = product->operands;
    const value *index = pick->operands[2];
    if (sequence->data || scalar_of(pick->operands[1]) || !index->data || index->shape.rank) return y;
    if (!shape_is_known(&sequence->shape) || shape_count(&y->shape) * sequence->shape.dim[0] > MAX_PROJECTED) return y;

    projection *p = sequence->projections;
    for (; p && p->layer != op->table.at; p = p->next) nnport_scope_spend(n->scope, 1);
    if (!p) {
        p = NEW(n->scope, projection, 1);
        *p = (projection){sequence->projections, op->table.at, op->in[1], has_input(op, 2) ? op->in[2] : NULL};
        sequence->projections = p;
    } else if (p->weights == op->in[1] && p->bias == (has_input(op, 2) ? op->in[2] : NULL)) {
        if (!p->rows) p->rows = EMIT_AS(n, y, NN(FULLY_CONNECTED), sequence, in[1], in[2], in[3]);
        const int32_t count = (int32_t)y->shape.dim[0];
        return nnport_slice_along(n, p->rows, 0, to_int(nnport_number_at(n, index, 0, "the index") * count), count);
    }
    return y;
}
