#include "drivers/cpu/lower/view.h"

view nnport_view(value *v, size_t size, nnport_shape shape, order o) {
    view result = {v, size, 0, shape};
    for (uint32_t i = shape.rank; i--; size *= shape.dim[o.dim[i]])
        result.stride[o.dim[i]] = (ptrdiff_t)size;
    return result;
}

view nnport_scalar(program *p, const void *element, size_t size) {
    value *v = nnport_new_constant(p, size);
    memcpy(v->data, element, size);
    return (view){v, size};
}

bool nnport_is_whole(const view *v, order o) {
    size_t stride = v->size;
    for (uint32_t i = v->shape.rank; i--; stride *= v->shape.dim[o.dim[i]])
        if (v->shape.dim[o.dim[i]] > 1 && v->stride[o.dim[i]] != (ptrdiff_t)stride) return false;
    return !v->offset && stride == v->value->bytes;
}

static bool has_no_gaps(const view *v, order o) {
    const loops l = nnport_loops((const view *[]){v, v}, 2, o);
    return l.depth == 1 && l.loop[0].stride[0] == (ptrdiff_t)v->size;
}

order nnport_order_of(const view *v) {
    order o = PLAIN_ORDER;
    for (uint32_t i = 1; i < v->shape.rank; i++)
        for (uint32_t j = i; j && v->stride[o.dim[j - 1]] < v->stride[o.dim[j]]; j--) {
            const uint8_t inner = o.dim[j - 1];
            o.dim[j - 1] = o.dim[j];
            o.dim[j] = inner;
        }
    return nnport_is_whole(v, o) || has_no_gaps(v, o) ? o : PLAIN_ORDER;
}

view nnport_permute(view v, order o) {
    view result = v;
    for (uint32_t i = 0; i < v.shape.rank; i++) {
        result.shape.dim[i] = v.shape.dim[o.dim[i]];
        result.stride[i] = v.stride[o.dim[i]];
    }
    return result;
}

view nnport_view_slice(view v, uint32_t dim, size_t first, uint32_t count, ptrdiff_t step) {
    v.offset += (ptrdiff_t)first * v.stride[dim];
    v.shape.dim[dim] = count;
    if (count > 1) v.stride[dim] *= step;
    return v;
}

view nnport_stretch(view v, const nnport_shape *shape) {
    view result = {v.value, v.size, v.offset, *shape};
    for (uint32_t i = 0; i < v.shape.rank; i++)
        if (dim_from_end(&v.shape, i) != 1)
            result.stride[shape->rank - 1 - i] = v.stride[v.shape.rank - 1 - i];
    return result;
}

loops nnport_loops(const view *views[], int count, order o) {
    loops l = start_loops(views[0]->size, views[1]->size, count > 2 ? views[2]->size : 0);
    for (int i = 0; i < count; i++) l.offset[i] = views[i]->offset;
    for (uint32_t d = views[0]->shape.rank; d--;) {
        loop next = {views[0]->shape.dim[o.dim[d]]};
        for (int i = 0; i < count; i++) next.stride[i] = views[i]->stride[o.dim[d]];
        wrap_loop(&l, next);
    }
    return l;
}

static loops *loops_for_node(program *p, const view *views[], int count, order o) {
    const loops l = nnport_loops(views, count, o);
    return nnport_new_loops(p, &l);
}

node *nnport_copy_node(program *p, const view *to, const view *from, order o) {
    node *n = nnport_new_node(p, &nnport_copy_kind, from->value, view_count(to) * to->size);
    n->loops = loops_for_node(p, (const view *[]){to, from}, 2, o);
    return n;
}

view nnport_arrange(program *p, view v, order o) {
    view whole = nnport_view(v.value, v.size, v.shape, o);
    if (!nnport_is_whole(&v, o))
        whole.value = nnport_add_node(p, nnport_copy_node(p, &whole, &v, o));
    return whole;
}

/* Each new dimension has to fall within one run of evenly spaced elements. */
static bool find_strides(const view *v, view *result) {
    const loops runs = nnport_loops((const view *[]){v, v}, 2, PLAIN_ORDER);
    size_t run = 0, taken = 1;
    for (uint32_t i = result->shape.rank; i--;) {
        if (taken == runs.loop[run].length && run + 1 < runs.depth) {
            run++;
            taken = 1;
        }
        result->stride[i] = runs.loop[run].stride[0] * (ptrdiff_t)taken;
        taken *= result->shape.dim[i];
        if (runs.loop[run].length % taken) return false;
    }
    return true;
}

view nnport_view_reshape(program *p, view v, nnport_shape shape) {
    view result = {v.value, v.size, v.offset, shape};
    if (find_strides(&v, &result)) return result;
    return nnport_view(nnport_arrange(p, v, PLAIN_ORDER).value, v.size, shape, PLAIN_ORDER);
}

view nnport_view_join(program *p, const view parts[], size_t count, uint32_t dim) {
    nnport_shape shape = parts[0].shape;
    for (size_t i = 1; i < count; i++) shape.dim[dim] += parts[i].shape.dim[dim];
    const order o = nnport_is_whole(parts, PLAIN_ORDER) ? PLAIN_ORDER : nnport_order_of(parts);
    const view whole =
        nnport_view(nnport_new_value(p, shape_count(&shape) * parts->size), parts->size, shape, o);
    node **pieces = TEMPORARY(p, node *, count);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].shape.dim[dim]) {
        const view to = nnport_view_slice(whole, dim, at, parts[i].shape.dim[dim], 1);
        pieces[i] = nnport_copy_node(p, &to, &parts[i], o);
    }
    nnport_add_pieces(p, pieces, count, whole.value);
    return whole;
}

/* A view that repeats a line of copies of an element, so that filling with it is a
 * contiguous copy. */
static view filler(program *p, const void *element, const view *like, order o) {
    enum { LONGEST_LINE = 4096 };
    view v = {NULL, like->size, 0, like->shape};
    size_t count = 1;
    for (uint32_t i = v.shape.rank; i-- && count * v.shape.dim[o.dim[i]] <= LONGEST_LINE;
         count *= v.shape.dim[o.dim[i]])
        v.stride[o.dim[i]] = (ptrdiff_t)(count * v.size);
    v.value = nnport_new_constant(p, count * v.size);
    for (size_t i = 0; i < count; i++) memcpy(v.value->data + i * v.size, element, v.size);
    return v;
}

/* Peels the borders off from the outside in, which leaves the place of v. */
size_t nnport_pad_pieces(program *p, view padded, view v, const uint32_t before[],
                         const void *element, order o, node *pieces[]) {
    size_t count = 0;
    for (uint32_t i = 0; i < v.shape.rank; i++) {
        const uint32_t d = o.dim[i], end = before[d] + v.shape.dim[d];
        for (int side = 0; side < 2; side++) {
            const view border =
                side ? nnport_view_slice(padded, d, end, padded.shape.dim[d] - end, 1)
                     : nnport_view_slice(padded, d, 0, before[d], 1);
            if (!view_count(&border)) continue;
            const view fill = filler(p, element, &border, o);
            pieces[count++] = nnport_copy_node(p, &border, &fill, o);
        }
        padded = nnport_view_slice(padded, d, before[d], v.shape.dim[d], 1);
    }
    if (view_count(&v)) pieces[count++] = nnport_copy_node(p, &padded, &v, o);
    return count;
}

view nnport_pad(program *p, view v, const uint32_t before[], const uint32_t after[],
                const void *element) {
    const order o = nnport_order_of(&v);
    nnport_shape shape = v.shape;
    for (uint32_t d = 0; d < shape.rank; d++) shape.dim[d] += before[d] + after[d];
    if (shape_equal(&shape, &v.shape)) return v;
    const view whole =
        nnport_view(nnport_new_value(p, shape_count(&shape) * v.size), v.size, shape, o);
    node *pieces[MAX_PAD_PIECES];
    nnport_add_pieces(p, pieces, nnport_pad_pieces(p, whole, v, before, element, o, pieces),
                      whole.value);
    return whole;
}

view nnport_unflipped(view v) {
    const node *n = v.value->producer;
    v.value = n && n->kind == &nnport_map_kind && n->map.kind == MAP_FLIP ? n->in[IN_DATA] : NULL;
    return v;
}

view nnport_apply_map(program *p, view x, map m) {
    const order o = nnport_order_of(&x);
    const size_t size = nnport_map_out_size(m.kind);
    node *n =
        nnport_new_node(p, &nnport_map_kind, nnport_arrange(p, x, o).value, view_count(&x) * size);
    n->map = m;
    n->loops = nnport_flat_loops(p, view_count(&x), size, x.size);
    return nnport_view(nnport_add_node(p, n), size, x.shape, o);
}

/* Broadcast to `shape`, with neighbours along the innermost loop either adjacent or the same, as
 * pair kernels want. */
static view pair_input(program *p, view v, const nnport_shape *shape, order o) {
    const view wide = nnport_stretch(v, shape);
    const loop inner = nnport_loops((const view *[]){&wide, &wide}, 2, o).loop[0];
    /* A few values that each repeat briefly, as a group norm's do, are written out so that the loop
     * grows longer. */
    const bool spreads = !inner.stride[0] && inner.length <= MAX_LANES &&
                         view_count(&v) * inner.length * MAX_LANES <= shape_count(shape);
    if (!spreads && (!inner.stride[0] || inner.stride[0] == (ptrdiff_t)v.size)) return wide;
    nnport_shape own = *shape;
    for (uint32_t i = 0; i < own.rank; i++) own.dim[own.rank - 1 - i] = dim_from_end(&v.shape, i);
    for (uint32_t i = own.rank; spreads && i-- && own.dim[o.dim[i]] == 1;)
        own.dim[o.dim[i]] = shape->dim[o.dim[i]];
    return nnport_stretch(nnport_arrange(p, nnport_stretch(v, &own), o), shape);
}

static nnport_shape broadcast_shape(const nnport_shape *a, const nnport_shape *b) {
    nnport_shape shape = {MAX(a->rank, b->rank)};
    for (uint32_t i = 0; i < shape.rank; i++)
        shape.dim[shape.rank - 1 - i] = MAX(dim_from_end(a, i), dim_from_end(b, i));
    return shape;
}

view nnport_apply_pair(program *p, view a, view b, pair f) {
    const nnport_shape shape = broadcast_shape(&a.shape, &b.shape);
    const view leader = nnport_stretch(
        view_count(&a) < view_count(&b) || a.value->place == IN_CONSTANT ? b : a, &shape);
    const order o = nnport_order_of(&leader);
    a = pair_input(p, a, &shape, o);
    b = pair_input(p, b, &shape, o);

    const size_t size = f.formula ? f.formula->out_size : a.size;
    node *n = nnport_new_node(p, &nnport_pair_kind, a.value, shape_count(&shape) * size);
    const view y = nnport_view(n->out, size, shape, o);
    n->in[1] = b.value;
    n->pair = f;
    n->loops = loops_for_node(p, (const view *[]){&y, &a, &b}, 3, o);
    nnport_add_node(p, n);
    return y;
}

view nnport_apply_formula(program *p, const formula *f, const view x[]) {
    if (f->input_count == 1 && f->in_sizes[0] == sizeof(float) && f->out_size == sizeof(float))
        return nnport_apply_map(p, *x, (map){MAP_FORMULA, .formula = f});
    if (f->run_pair) return nnport_apply_pair(p, x[0], x[1], (pair){PAIR_FORMULA, .formula = f});
    nnport_shape shape = x->shape;
    const view *largest = x;
    for (int i = 1; i < f->input_count; i++) {
        shape = broadcast_shape(&shape, &x[i].shape);
        if (view_count(&x[i]) * x[i].size > view_count(largest) * largest->size) largest = &x[i];
    }
    const view leader = nnport_stretch(*largest, &shape);
    const order o = nnport_order_of(&leader);
    node *n = nnport_new_node(p, &nnport_formula_kind, NULL, shape_count(&shape) * f->out_size);
    n->applied = (applied_formula){f, shape_count(&shape)};
    for (int i = 0; i < f->input_count; i++) {
        const view dense = nnport_view(NULL, x[i].size, shape, o);
        const view wide = nnport_stretch(x[i], &shape);
        n->in[i] = x[i].value;
        n->applied.inputs[i] = loops_for_node(p, (const view *[]){&dense, &wide}, 2, o);
    }
    return nnport_view(nnport_add_node(p, n), f->out_size, shape, o);
}

/* Sees a whole value as [outer][length][inner], if the folded dimensions are neighbours in it. */
static bool split_at_folded(const nnport_shape *shape, order o, uint32_t dims, along_axis *l) {
    l->outer = l->length = l->inner = 1;
    for (uint32_t i = 0; i < shape->rank; i++) {
        const uint32_t size = shape->dim[o.dim[i]], folded = dims >> o.dim[i] & 1;
        if (folded && size != 1 && l->inner != 1) return false;
        *(folded ? &l->length : l->length == 1 ? &l->outer : &l->inner) *= size;
    }
    return true;
}

/* The same order, but with the dimensions whose bits are set first, or last. */
static order gathered(order was, uint32_t rank, uint32_t dims, bool first) {
    order o = was;
    for (uint32_t turn = 0, count = 0; turn < 2; turn++)
        for (uint32_t i = 0; i < rank; i++)
            if ((dims >> was.dim[i] & 1) == (turn ^ first)) o.dim[count++] = was.dim[i];
    return o;
}

static view add_fold(program *p, view x, uint32_t dims, along_axis l) {
    enum { FEW = 4, MANY = 64 };
    order o = nnport_order_of(&x);
    if (!split_at_folded(&x.shape, o, dims, &l)) o = gathered(o, x.shape.rank, dims, false);
    split_at_folded(&x.shape, o, dims, &l);
    /* Rows that are far shorter than a vector are stood on end. */
    if (l.inner == 1 && l.length > 1 && l.length <= FEW && l.outer >= MANY)
        o = gathered(o, x.shape.rank, dims, true);
    split_at_folded(&x.shape, o, dims, &l);
    node *n = nnport_new_node(p, &nnport_fold_kind, nnport_arrange(p, x, o).value,
                              l.outer * l.inner * x.size);
    n->lanes = l;
    for (uint32_t d = 0; d < x.shape.rank; d++)
        if (dims >> d & 1) x.shape.dim[d] = 1;
    return nnport_view(nnport_add_node(p, n), x.size, x.shape, o);
}

view nnport_apply_fold(program *p, view x, uint32_t dims, fold_kind kind, fold_job job) {
    /* Dimensions that lie apart are folded one after another, the outermost first. A sum of bytes
     * would be rounded in between, so it has them brought together. */
    const order o = nnport_order_of(&x);
    const fold_job plain = {.scale = 1, .limits = x.size == 1 ? (limits){0, UINT8_MAX} : NO_LIMITS};
    for (uint32_t i = 0; kind != FOLD_SUM_Q8 && kind != FOLD_MEAN_Q8 &&
                         !split_at_folded(&x.shape, o, dims, &(along_axis){0});
         i++) {
        const uint32_t outermost = dims & 1u << o.dim[i];
        if (!outermost || x.shape.dim[o.dim[i]] == 1) continue;
        x = add_fold(p, x, outermost, (along_axis){.size = x.size, .fold = {NULL, kind, plain}});
    }
    return add_fold(p, x, dims, (along_axis){.size = x.size, .fold = {NULL, kind, job}});
}

view nnport_fold_with(program *p, view x, uint32_t dims, fold_kernel *kernel) {
    return add_fold(p, x, dims, (along_axis){.size = x.size, .fold.kernel = kernel});
}
