/* Follows indices back through the operations that only move or repeat elements.
 *
 * A computation has a few indices, each with a role. A tensor's layout says how they make up the
 * position of an element: as digits, from the most significant. So a reshape changes nothing, a
 * transposition reorders digits, and the tensor that was repeated lacks some. */
#ifndef NNPORT_REWRITE_LAYOUT_H
#define NNPORT_REWRITE_LAYOUT_H

#include "rewrite/match.h"

/* Only the index of the row, which runs over batches, heads and queries, may be taken apart. */
typedef enum { ROLE_ROW, ROLE_PLACE, ROLE_DEPTH, ROLE_WIDTH } role;

/* The number index / unit % size. None has a size of 1. */
typedef struct {
    role role;
    uint32_t unit, size;
} digit;

enum { MOST_DIGITS = 8 };

typedef struct {
    value *tensor;
    uint32_t count;
    digit digits[MOST_DIGITS];
} layout;

/* A layout in which each digit lies within one dimension. */
typedef struct {
    layout layout;
    uint8_t starts[NNPORT_MAX_RANK + 1]; /* the first digit of each dimension, and then the count */
} split_layout;

/* Those that return false have found no way, and leave their result unusable. */
bool nnport_add_digit(layout *l, digit d);
bool nnport_add_digits_of(layout *l, const split_layout *from, uint32_t dim);
bool nnport_split_layout(const layout *l, const nnport_shape *shape, split_layout *split);
/* Adds the digits of the result's first `dims` dimensions, but for those along which l's tensor is
 * broadcast. */
bool nnport_add_broadcast_digits(layout *l, const split_layout *result, uint32_t dims);
/* Whether a dimension is just the index with this role, which has this size. */
bool nnport_dimension_is(const split_layout *s, uint32_t dim, role r, uint32_t size);

/* Goes back to the tensor that l's was moved from, or with `repeats` also copied from. */
void nnport_trace_moves(layout *l, bool repeats);

/* The digits of the row's index, from the most significant, that several layouts all
 * divide into. */
typedef struct {
    uint32_t count;
    uint32_t units[MOST_DIGITS + 1]; /* the number of rows, and then each digit's unit */
} row_digits;

bool nnport_divide_rows(row_digits *rows, const layout *l);
/* l's tensor with a dimension for each of the first `row_dims` digits of the row, and then one for
 * each role. Those that it lacks have a size of 1, as do row digits past the last. */
value *nnport_lay_out(net *n, const layout *l, const row_digits *rows, uint32_t row_dims,
                      const role roles[], uint32_t role_count);

#endif
