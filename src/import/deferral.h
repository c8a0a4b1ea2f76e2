/* Operators that wait for a run, and the description of them that a DEFERRED operation carries.
 *
 * A description has all that a later pass needs, but for the shapes of the operation's inputs and
 * the data of those that were asked for. Equal bytes mean equal operators, so runs of other
 * signatures and shapes can share what was compiled for it. */
#ifndef NNPORT_IMPORT_DEFERRAL_H
#define NNPORT_IMPORT_DEFERRAL_H

#include "import/variable.h"

/* What a later pass is to do, in order. */
typedef struct {
    enum {
        GIVE_TENSOR,
        GIVE_VARIABLE,
        LOWER_OPERATOR,
        TAKE_TENSOR, /* as a result; those of this kind and the next come last */
        TAKE_VARIABLE,
    } action;
    uint32_t number; /* of the tensor or the operator */
    module_variable *variable;
    value *value; /* what is given, or the form of what is taken */
} order;

typedef struct deferral {
    const graph_reader *reader;
    uint32_t graph, depth;
    order *orders;
    uint32_t order_count, room;

    /* By tensor, while the walk goes on. */
    bool *waits;         /* a deferred operator writes it */
    const value **given; /* what the orders have given it */
} deferral;

void nnport_add_order(scope *s, deferral *d, order o);
/* Adds the operation, which writes the values that are taken. */
void nnport_emit_deferral(net *n, const lasting_constants *constants, const deferral *d);
/* The reverse. `in` has the operation's inputs as a run has them, and `inputs` gets a value for
 * each but the description. */
deferral *nnport_read_deferral(import_pass *pass, const deferred_input *in, uint32_t in_count,
                               value **inputs);

#endif
