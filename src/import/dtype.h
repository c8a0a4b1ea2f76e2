/* The element types of inputs and outputs, and how a graph holds each.
 *
 * Most are computed on as they are stored. But between its ends a graph holds bfloat16 as float32,
 * complex numbers as their two parts, and integers of under 8 bits as bytes. */
#ifndef NNPORT_IMPORT_DTYPE_H
#define NNPORT_IMPORT_DTYPE_H

#include <nnport/module.h>

#include "builder/algebra.h"

/* A new value for the elements as a caller stores them. `form` is what the graph computes on. */
value *nnport_stored_form(net *n, const value *form, nnport_dtype dtype);
/* From stored elements to what the graph computes on, and back. */
value *nnport_from_stored(net *n, value *stored, nnport_dtype dtype);
value *nnport_to_stored(net *n, value *x, nnport_dtype dtype);
/* Complex numbers from and to reals with a last dimension of 2. */
value *nnport_from_pairs(net *n, value *pairs);
value *nnport_to_pairs(net *n, value *z);
/* The nearest numbers that the type holds, where the graph's type holds more. */
value *nnport_round_to(net *n, value *x, nnport_dtype dtype);

#endif
