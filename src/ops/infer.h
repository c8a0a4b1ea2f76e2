/* What the runtime asks about one operation of a finished graph, whose operand lists are still
 * the client's. */
#ifndef NNPORT_OPS_INFER_H
#define NNPORT_OPS_INFER_H

#include "ops/table.h"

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
