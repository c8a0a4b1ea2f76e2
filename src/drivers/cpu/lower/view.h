/* A strided view of a value. Transposes, slices and reshapes only change views; a copy is made when
 * a node needs its input in an order that the bytes are not in. So a model in NCHW is transposed
 * at its edges and nowhere else. */
#ifndef NNPORT_CPU_VIEW_H
#define NNPORT_CPU_VIEW_H

#include "base/shape.h"
#include "drivers/cpu/nodes/nodes.h"

typedef struct {
    value *value;
    size_t size; /* of an element */
    ptrdiff_t offset;
    nnport_shape shape;
    ptrdiff_t stride[NNPORT_MAX_RANK];
} view;

/* Dimensions, outermost first. */
typedef struct {
    uint8_t dim[NNPORT_MAX_RANK];
} order;

#define PLAIN_ORDER ((order){{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}})

static inline size_t view_count(const view *v) { return shape_count(&v->shape); }

view nnport_view(value *v, size_t size, nnport_shape shape, order o);
view nnport_scalar(program *p, const void *element, size_t size);
/* The order of a view's dimensions in memory, if it has no gaps; else the plain one. */
order nnport_order_of(const view *v);
bool nnport_is_whole(const view *v, order o);

/* Dimension i of the result is dimension o.dim[i] of v. */
view nnport_permute(view v, order o);
view nnport_view_slice(view v, uint32_t dim, size_t first, uint32_t count, ptrdiff_t step);
view nnport_stretch(view v, const nnport_shape *shape);
view nnport_view_reshape(program *p, view v, nnport_shape shape);
/* The same elements as a whole value in the given order. */
view nnport_arrange(program *p, view v, order o);

/* Loops over views of one shape, of which the first is the output. */
loops nnport_loops(const view *views[], int count, order o);
/* A node that copies one view to another of its shape. It is in no list yet. */
node *nnport_copy_node(program *p, const view *to, const view *from, order o);
/* Concatenates at least one view along a dimension. */
view nnport_view_join(program *p, const view parts[], size_t count, uint32_t dim);
/* Surrounds `v` with `before` and `after` copies of an element along each dimension. */
view nnport_pad(program *p, view v, const uint32_t before[], const uint32_t after[],
                const void *element);

enum { MAX_PAD_PIECES = 2 * NNPORT_MAX_RANK + 1 };
/* The nodes that do so within `padded`, for nnport_add_pieces. Returns their count. */
size_t nnport_pad_pieces(program *p, view padded, view v, const uint32_t before[],
                         const void *element, order o, node *pieces[]);
/* The same view of what a node has flipped to make `v`; one without a value if none has. */
view nnport_unflipped(view v);

view nnport_apply_map(program *p, view x, map m);
/* Broadcasts a and b. */
view nnport_apply_pair(program *p, view a, view b, pair f);
/* Broadcasts its inputs. */
view nnport_apply_formula(program *p, const formula *f, const view x[]);
/* Folds the dimensions whose bits are set, leaving them with a size of 1. */
view nnport_apply_fold(program *p, view x, uint32_t dims, fold_kind kind, fold_job job);
view nnport_fold_with(program *p, view x, uint32_t dims, fold_kernel *kernel);

static inline view float_scalar(program *p, float x) { return nnport_scalar(p, &x, sizeof x); }
static inline view float_map(program *p, map_kind kind, view x) {
    return nnport_apply_map(p, x, (map){.kind = kind});
}
static inline view float_pair(program *p, view a, pair_kind kind, view b) {
    return nnport_apply_pair(p, a, b, (pair){kind, NO_LIMITS});
}

static inline view float_sum(program *p, view x, uint32_t dims, float scale) {
    return nnport_apply_fold(p, x, dims, FOLD_SUM, (fold_job){.scale = scale, .limits = NO_LIMITS});
}

#endif
