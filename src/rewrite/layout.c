#include "rewrite/layout.h"

#include "ops/families/reorder.h"

bool nnport_add_digit(layout *l, digit d) {
    if (d.size == 1) return true;
    if (l->count == MOST_DIGITS) return false;
    l->digits[l->count++] = d;
    return true;
}

bool nnport_add_digits_of(layout *l, const split_layout *from, uint32_t dim) {
    for (uint32_t i = from->starts[dim]; i < from->starts[dim + 1]; i++)
        if (!nnport_add_digit(l, from->layout.digits[i])) return false;
    return true;
}

/* Takes digits that have `size` values together off the front of l. One may be cut in two. */
static bool take_digits(layout *l, uint32_t *next, uint32_t size, layout *taken) {
    while (size > 1) {
        if (*next == l->count) return false;
        digit *d = &l->digits[*next];
        const uint32_t part = MIN(size, d->size);
        if (size % part || d->size % part || (part < d->size && d->role != ROLE_ROW)) return false;
        d->size /= part;
        size /= part;
        if (!nnport_add_digit(taken, (digit){d->role, d->unit * d->size, part})) return false;
        *next += d->size == 1;
    }
    return true;
}

/* Joins neighbours that count on from each other, so that they can be cut anywhere. */
static layout joined(const layout *l) {
    layout result = {l->tensor};
    for (const digit *d = l->digits; d < l->digits + l->count; d++) {
        digit *last = result.count ? &result.digits[result.count - 1] : NULL;
        if (last && last->role == d->role && last->unit == d->unit * d->size)
            *last = (digit){d->role, d->unit, last->size * d->size};
        else
            result.digits[result.count++] = *d;
    }
    return result;
}

bool nnport_split_layout(const layout *l, const nnport_shape *shape, split_layout *split) {
    layout rest = joined(l);
    uint32_t next = 0;
    split->layout = (layout){l->tensor};
    split->starts[0] = 0;
    for (uint32_t i = 0; i < shape->rank; i++) {
        if (!take_digits(&rest, &next, shape->dim[i], &split->layout)) return false;
        split->starts[i + 1] = (uint8_t)split->layout.count;
    }
    return next == rest.count;
}

bool nnport_add_broadcast_digits(layout *l, const split_layout *result, uint32_t dims) {
    const uint32_t rank = result->layout.tensor->shape.rank;
    for (uint32_t i = 0; i < dims; i++)
        if (dim_from_end(&l->tensor->shape, rank - 1 - i) != 1 &&
            !nnport_add_digits_of(l, result, i))
            return false;
    return true;
}

bool nnport_dimension_is(const split_layout *s, uint32_t dim, role r, uint32_t size) {
    return s->layout.tensor->shape.dim[dim] == size &&
           (size == 1 || (s->layout.digits[s->starts[dim]].role == r &&
                          s->layout.digits[s->starts[dim]].size == size));
}

static bool untranspose(const layout *l, layout *source) {
    const value *y = l->tensor, *order = input_of(y, TRANSPOSE_PERMUTATION);
    split_layout split;
    if (!order->data || !nnport_split_layout(l, &y->shape, &split)) return false;
    for (uint32_t dim = 0; dim < y->shape.rank; dim++)
        for (uint32_t i = 0; i < y->shape.rank; i++)
            if (axis_named(order, i, y->shape.rank) == dim) nnport_add_digits_of(source, &split, i);
    return true;
}

/* Each dimension of l's tensor is some copies of that of the source's. */
static bool unrepeat(const layout *l, layout *source) {
    const nnport_shape *whole = &l->tensor->shape, *part = &source->tensor->shape;
    layout rest = joined(l), copies = {0};
    uint32_t next = 0;
    for (uint32_t i = 0; i < whole->rank; i++)
        if (!take_digits(&rest, &next, whole->dim[i] / part->dim[i], &copies) ||
            !take_digits(&rest, &next, part->dim[i], source))
            return false;
    for (uint32_t i = 0; i < copies.count; i++)
        if (copies.digits[i].role != ROLE_ROW) return false;
    return true;
}

static bool is_repetition(const value *y) {
    enum { MULTIPLES = INPUT + 1 };
    if (nnport_is_made_by(y, NN(TILE))) return input_of(y, MULTIPLES)->data;
    if (!nnport_is_made_by(y, NN(CONCATENATION))) return false;
    for (uint32_t i = 1; i + 1 < nnport_producer_of(y).input_count; i++)
        if (input_of(y, i) != input_of(y, 0)) return false;
    return true;
}

void nnport_trace_moves(layout *l, bool repeats) {
    for (int step = 0; step < MOST_STEPS_BACK; step++) {
        l->tensor = nnport_unshaped(l->tensor);
        const bool transposed = nnport_is_made_by(l->tensor, NN(TRANSPOSE));
        if (!transposed && !(repeats && is_repetition(l->tensor))) return;
        layout source = {input_of(l->tensor, INPUT)};
        if (!(transposed ? untranspose(l, &source) : unrepeat(l, &source))) return;
        *l = source;
    }
}

static bool cut_rows_at(row_digits *rows, uint32_t unit) {
    uint32_t at = 0;
    while (rows->units[at] > unit) at++;
    if (rows->units[at] == unit) return true;
    if (rows->count == MOST_DIGITS || rows->units[at - 1] % unit || unit % rows->units[at])
        return false;
    rows->count++;
    memmove(&rows->units[at + 1], &rows->units[at], (rows->count - at) * sizeof *rows->units);
    rows->units[at] = unit;
    return true;
}

bool nnport_divide_rows(row_digits *rows, const layout *l) {
    const layout whole = joined(l);
    for (const digit *d = whole.digits; d < whole.digits + whole.count; d++)
        if (d->role == ROLE_ROW &&
            !(cut_rows_at(rows, d->unit) && cut_rows_at(rows, d->unit * d->size)))
            return false;
    return true;
}

/* A tensor's dimensions as they lie, and which of the wanted ones each is. */
typedef struct {
    nnport_shape wanted, stored;
    int32_t sources[NNPORT_MAX_RANK]; /* for each wanted one; -1 if it is not stored */
    uint32_t furthest;
    bool in_order;
} arrangement;

static void store_dimension(arrangement *a, uint32_t dim, uint32_t size) {
    a->in_order &= dim >= a->furthest;
    a->furthest = dim;
    a->wanted.dim[dim] = size;
    a->sources[dim] = (int32_t)a->stored.rank;
    a->stored.dim[a->stored.rank++] = size;
}

value *nnport_lay_out(net *n, const layout *l, const row_digits *rows, uint32_t row_dims,
                      const role roles[], uint32_t role_count) {
    arrangement a = {.wanted.rank = row_dims + role_count, .in_order = true};
    for (uint32_t i = 0; i < a.wanted.rank; i++) {
        a.wanted.dim[i] = 1;
        a.sources[i] = -1;
    }
    const layout whole = joined(l);
    for (const digit *d = whole.digits; d < whole.digits + whole.count; d++) {
        for (uint32_t i = 0; d->role == ROLE_ROW && i < rows->count; i++)
            if (rows->units[i] <= d->unit * d->size && rows->units[i + 1] >= d->unit)
                store_dimension(&a, i, rows->units[i] / rows->units[i + 1]);
        for (uint32_t i = 0; i < role_count; i++)
            if (roles[i] == d->role) store_dimension(&a, row_dims + i, d->size);
    }
    if (a.in_order) return nnport_reshape_to(n, l->tensor, &a.wanted);
    for (uint32_t i = 0; i < a.wanted.rank; i++)
        if (a.sources[i] < 0) store_dimension(&a, i, 1);
    value *stored = nnport_reshape_to(n, l->tensor, &a.stored);
    return EMIT(n, NN(TRANSPOSE), stored, nnport_int_vector(n, a.sources, a.wanted.rank));
}
