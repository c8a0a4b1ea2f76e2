/* Seeded cases for each row of the operation table and each choice of its types. */
#ifndef NNPORT_CONFORM_GENERATE_H
#define NNPORT_CONFORM_GENERATE_H

#include "conform/case.h"
#include "ops/common/dice.h"
#include "ops/table.h"

typedef struct {
    const op_row *row;
    int32_t types[3]; /* what T, U and V stand for; -1 for one that the row does not use */
    bool extended;
    /* A well-formed model whose compute must fail: an index is out of range, or a
     * loop never ends. */
    bool invalid;
} case_kind;

/* Whether the row has cases of the `invalid` kind. */
bool nnport_can_be_invalid(const op_row *row);
/* The outputs have their types and shapes, or upper bounds, but no values yet. Free the case after
 * a failure too. */
int nnport_generate(const case_kind *kind, dice *d, test_case *c, nnport_status *st);

#endif
