/* Tensors whose data the engine does not use in place, and which are copied around each run. */
#ifndef NNPORT_STANDIN_COPIES_H
#define NNPORT_STANDIN_COPIES_H

#include "state.h"

/* The client has two 4-bit values in a byte, and the engine one. */
static inline bool is_packed(const tensor *t) { return t->shown.type == kTfLiteInt4; }

/* These two take a tensor that has the end's shape. */
void nnport_unpack_to_end(const tensor *t, const nnport_signature_tensor *end);
void nnport_copy_from_end(tensor *t, const nnport_signature_tensor *end);

/* Between the session and the variables that are watched. */
TfLiteStatus nnport_load_variable(tensor *t);
TfLiteStatus nnport_load_variables(graph *g);
TfLiteStatus nnport_store_variables(graph *g);

#endif
