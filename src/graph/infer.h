/* What the runtime asks about one operation of a finished graph, whose operand lists are still
 * the client's. */
#ifndef NNPORT_GRAPH_INFER_H
#define NNPORT_GRAPH_INFER_H

#include "graph/ops.h"

enum { MAX_NORMAL_INPUTS = 32, MAX_NORMAL_ELEMENTS = 4 * NNPORT_MAX_RANK };
#define MADE_UP UINT32_MAX

/* The longest, explicit input list of an operation. It points into itself, so it is not
 * to be copied. */
struct normal_form {
    uint32_t count; /* 0 if the client's list is already normal */
    /* Where each input is in the client's list, or MADE_UP for one that is omitted or a new,
     * small constant. */
    uint32_t origin[MAX_NORMAL_INPUTS];
    tensor in[MAX_NORMAL_INPUTS];
    int32_t scalars[MAX_NORMAL_INPUTS];    /* the value of each new scalar, by position */
    int32_t elements[MAX_NORMAL_ELEMENTS]; /* those of the new tensors */
};

/* Whether nnport_infer needs the value of the input at this position. */
bool nnport_input_is_parameter(const nnport_graph *graph, const nnport_operation *operation,
                               uint32_t position);
/* Whether computing the operation reads the data of that input. RANK, for one, does not. */
bool nnport_input_is_read(const nnport_graph *graph, const nnport_operation *operation,
                          uint32_t position);
/* Whether its inputs give all that the output shapes depend on; or with `values`, the
 * output values. */
bool nnport_is_determined(const nnport_graph *graph, const nnport_operation *operation,
                          const tensor *in, bool values);
/* The FeatureLevelCode that a device needs for it; INT64_MAX if only NNPORT_TAKES_EXTENDED will do,
 * and 0 if memory ran out. */
int64_t nnport_operation_level(const nnport_graph *graph, const nnport_operation *operation);

/* Makes every check that needs no tensor data, for an operation that has a row and is not
 * CONTROL_FLOW.
 *
 * `in` has one tensor per input of the client's list, each omitted or of known shape, and
 * parameters have their data. `out` has the outputs as declared, and gets their shapes; those of a
 * DATA_SHAPES row are upper bounds, not compared with what was declared. A temporary may also get
 * another scale and zero point, which its readers must then see. A failure has the code that the
 * compute returns, and its reason names the operation. */
int nnport_infer(const nnport_graph *graph, const nnport_operation *operation, const tensor *in,
                 tensor *out, normal_form *form, nnport_status *st);

#endif
