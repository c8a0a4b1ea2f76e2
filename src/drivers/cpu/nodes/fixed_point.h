/* The nodes of the integer LSTMs and SVDF. Their nodes read and write at offsets, so that all the
 * steps of a sequence share one value for their states. */
#ifndef NNPORT_CPU_NODES_FIXED_POINT_H
#define NNPORT_CPU_NODES_FIXED_POINT_H

#include "drivers/cpu/kernels/fixed_point.h"
#include "drivers/cpu/nodes/nodes.h"

/* Where the rows lie in a value, in bytes. */
typedef struct {
    size_t offset, pitch;
} row_places;

/* The second input is the addend of a product, the old cell state of a cell, and the old memory
 * of a filter. */
enum { IN_SECOND = IN_DATA + 1, IN_FIXED_WEIGHTS, IN_FILTER_BIAS };

struct fixed_step {
    size_t rows;
    row_places first, second, out;
    row_places state; /* in the output: a cell's new state, or a filter's new memory */
    /* The jobs lack their addresses. */
    union {
        fixed_product_job product;
        const fixed_cell *cell;
        struct {
            fixed_filter_job job;
            size_t slots; /* that a feature is remembered for */
        } filter;
    };
};

/* For a ratio that is not negative. */
fixed_ratio nnport_fixed_ratio(float ratio);

/* A row of unsigned weights is that of its first part, and then that of the second. */
enum { IN_FIRST_PART, IN_SECOND_PART, IN_FIXED_BIAS }; /* the last two are optional */

typedef struct {
    uint32_t depths[2], columns;
    int32_t weight_zero, in_zero;
    float ratio;
    uint32_t flips[2]; /* make each part's bytes unsigned */
} fixed_matrix;

/* Whether no input can make a sum of the product overflow. `bias` may be NULL. */
bool nnport_fixed_matrix_fits(const fixed_matrix *m, const int32_t *bias);

/* The first packs a fixed_matrix into whole blocks, whose spare columns give 0. The second puts
 * such results side by side. */
extern const node_kind nnport_fixed_pack_kind, nnport_fixed_join_kind;

static inline size_t fixed_depth(const fixed_matrix *m) {
    return (size_t)m->depths[0] + m->depths[1];
}
static inline size_t fixed_matrix_bytes(const fixed_matrix *m) {
    return div_up(m->columns, FIXED_BLOCK) * fixed_block_bytes(fixed_depth(m));
}

#endif
