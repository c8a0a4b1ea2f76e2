/* What a tensor shows of its type, shape and memory. */
#ifndef NNPORT_STANDIN_DESCRIPTION_H
#define NNPORT_STANDIN_DESCRIPTION_H

#include "state.h"

/* As the file declares it, with no data. False if there is no memory; it must be freed even so. */
bool nnport_tensor_describe(tensor *t, const nnport_file_tensor *declared);
void nnport_tensor_free(tensor *t);
/* False, with no change, if a size is negative or the bytes cannot be counted. */
bool nnport_tensor_reshape(tensor *t, const int *sizes, int rank);
/* Shows `memory`, with room for the tensor's bytes. It fails if that is the client's and short. */
TfLiteStatus nnport_tensor_use_memory(tensor *t);

#endif
