/* What makes an unrolled recurrent loop cheap. As converted, each turn multiplies one row of the
 * input by the same weights, and copies the whole output sequence to replace one row of it. */
#ifndef NNPORT_TFLITE_LOWER_SEQUENCE_H
#define NNPORT_TFLITE_LOWER_SEQUENCE_H

#include "import/tflite/import.h"

/* SLICE. Whole rows of a concatenation along the first dimension come from its parts,
 * without reading it. */
value *nnport_slice(net *n, value *x, value *begin, value *size);
/* The same values; a tree of concatenations along the first dimension becomes one. */
value *nnport_flatten_rows(net *n, value *x);
/* The same values as `y`, the result of a FULLY_CONNECTED. If a loop gives that operator one row
 * after another of a computed tensor, they are cut from one product of all the rows. */
value *nnport_project_row(net *n, const site *op, value *y);

#endif
