/* Lists each part's operations. A short conversion of constants is repeated in every part that
 * reads it, since a driver can pack weights only if it sees that they are constant. */
#ifndef NNPORT_RUNTIME_PART_LISTS_H
#define NNPORT_RUNTIME_PART_LISTS_H

#include "runtime/partition.h"

typedef struct {
    uint32_t *part_of;  /* given: for each operation */
    bool *repeated;     /* found: for each operand, whether its operation is */
    size_t index_count; /* found: the operands of all the parts' operations */
} part_lists;

/* Makes the routine's parts, with their devices and operations. `producers` has each operand's
 * operation, or NONE. */
int nnport_list_parts(routine *r, uint32_t part_count, const uint32_t *producers, part_lists *lists,
                      nnport_status *st);

#endif
