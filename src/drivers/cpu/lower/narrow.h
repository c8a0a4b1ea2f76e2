/* Weights that a model stores in fewer bits than it computes in. The floats that they stand for are
 * a constant that is computed only if something reads it: a product packs the stored numbers
 * instead, and a lookup widens the rows it takes. */
#ifndef NNPORT_CPU_LOWER_NARROW_H
#define NNPORT_CPU_LOWER_NARROW_H

#include "drivers/cpu/lower/lower.h"

/* A matrix of (byte - zero - zero point) * scale. The last two are float matrices with an element
 * for each block. */
typedef struct narrow {
    view bytes;
    int32_t zero;
    view scales, zero_points; /* the latter may have no value */
} narrow;

/* The floats, as a whole matrix. */
view nnport_widen(program *p, narrow stored);
/* Some of the rows of floats that were widened so, or a view without a value if x is not
 * such a matrix. */
view nnport_widen_rows(program *p, view x, view indices, const char *operation);

/* Gives a convolution's node its product, whose weights are [column][depth]: floats, or for a
 * quantised node bytes. A dense layer's stay narrow if they can, whatever its rows. */
void nnport_set_weights(program *p, node *n, product_form form, view columns, bool dense);

/* What a constant is converted from by a map of this kind, or NULL. */
value *nnport_mapped_from(const value *v, map_kind kind);

#endif
