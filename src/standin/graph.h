/* One of the file's graphs, as an interpreter and its signature runners run it. */
#ifndef NNPORT_STANDIN_GRAPH_H
#define NNPORT_STANDIN_GRAPH_H

#include "state.h"

/* Opens it the first time. NULL on failure. */
graph *nnport_graph_at(TfLiteInterpreter *interpreter, uint32_t index);
void nnport_graph_free(graph *g);

/* With the data of a constant or a variable. NULL if there is no such tensor, or on failure. */
TfLiteTensor *nnport_graph_tensor(graph *g, int32_t index);
TfLiteStatus nnport_graph_resize(tensor *input, const int *sizes, int32_t rank);
TfLiteStatus nnport_graph_allocate(graph *g);
TfLiteStatus nnport_graph_invoke(graph *g);
TfLiteStatus nnport_graph_reset(graph *g);
/* Comes before a tensor is read. It makes an inner one an output, and gives it its value in the
 * last run. If that run cannot be repeated this fails, until the next. */
TfLiteStatus nnport_graph_keep(tensor *t);

#endif
