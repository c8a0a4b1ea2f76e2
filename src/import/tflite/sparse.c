/* Sparse tensors. Each dimension, and then each dimension of a block, is a level of a tree: a dense
 * level has every child, and a compressed one lists its children's indices. The leaves are the
 * stored elements. */
#include "import/tflite/file.h"

typedef struct {
    bool compressed;
    uint32_t size;
    uint64_t step; /* in elements of the dense tensor */
    flat_vector segments, indices;
} level;

typedef struct {
    scope *scope;
    level levels[2 * NNPORT_MAX_RANK];
    uint32_t depth;
    const char *elements;
    char *dense;
    size_t stored_count, dense_count, size, visits;
} tree;

static _Noreturn void damaged(scope *s) {
    REFUSE(s, "damaged: a sparse tensor's indices do not fit its shape and data");
}

flat_vector nnport_sparse_indices(flat_table about, uint32_t kind_slot) {
    static const uint32_t sizes[] = {4, 4, 2, 1};
    return nnport_flat_vector(flat_child(about, kind_slot + 1), 0,
                              sizes[flat_byte(about, kind_slot) % COUNT_OF(sizes)]);
}

/* `position` counts the nodes of this level. */
static void spread(tree *t, uint32_t depth, uint64_t position, uint64_t offset) {
    if (++t->visits % 256 == 0) nnport_scope_spend(t->scope, 1);
    if (depth == t->depth) {
        if (position >= t->stored_count || offset >= t->dense_count) damaged(t->scope);
        memcpy(t->dense + offset * t->size, t->elements + position * t->size, t->size);
        return;
    }
    const level *l = &t->levels[depth];
    const uint64_t first =
        l->compressed ? flat_unsigned_at(l->segments, (int64_t)position) : position * l->size;
    const uint64_t end =
        l->compressed ? flat_unsigned_at(l->segments, (int64_t)position + 1) : first + l->size;
    for (uint64_t child = first; child < end; child++) {
        const uint64_t index =
            l->compressed ? flat_unsigned_at(l->indices, (int64_t)child) : child - first;
        if (index >= l->size) damaged(t->scope);
        spread(t, depth + 1, child, offset + index * l->step);
    }
}

void *nnport_densify(flat_table sparsity, const nnport_shape *shape, const void *elements,
                     size_t count, size_t size) {
    scope *s = sparsity.bytes->scope;
    const flat_vector order = flat_list(sparsity, SPARSITY_ORDER),
                      blocked = flat_list(sparsity, SPARSITY_BLOCK_MAP);
    tree t = {s, .depth = order.count, .elements = elements, .stored_count = count, .size = size};
    if (blocked.count > shape->rank || order.count != shape->rank + blocked.count) damaged(s);
    t.dense_count = (size_t)shape_count(shape);
    t.dense = nnport_scope_alloc(s, t.dense_count, size);

    /* The levels of a block come last, so going backwards meets each block size before
     * its dimension. */
    uint32_t block[NNPORT_MAX_RANK] = {0};
    for (uint32_t i = t.depth; i--;) {
        const flat_table about =
            flat_table_at(flat_list(sparsity, SPARSITY_LEVELS), i, "sparse dimension");
        const uint32_t which = (uint32_t)flat_int_at(order, i);
        const bool in_block = which >= shape->rank;
        const uint32_t axis =
            in_block ? (uint32_t)flat_int_at(blocked, which - shape->rank) : which;
        if (axis >= shape->rank) damaged(s);
        if (in_block) block[axis] = (uint32_t)flat_int(about, LEVEL_SIZE);
        const uint32_t run = in_block ? 1 : MAX(block[axis], 1);
        t.levels[i] = (level){flat_byte(about, LEVEL_IS_SPARSE),
                              in_block ? block[axis] : shape->dim[axis] / run,
                              shape_span(shape, axis + 1, shape->rank) * run,
                              nnport_sparse_indices(about, LEVEL_SEGMENTS_KIND),
                              nnport_sparse_indices(about, LEVEL_INDICES_KIND)};
    }
    spread(&t, 0, 0, 0);
    return t.dense;
}
