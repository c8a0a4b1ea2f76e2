/* Lists the rules of operations/, as compiled for this instruction set. */
#include "drivers/cpu/operations/operation.h"
#include "operation_files.h"

#define X(file) extern const rule RULES_NAME(file)[];
OPERATION_FILES(X)
#undef X

FAMILY(rules) {
#define X(file) RULES_NAME(file),
    static const rule *const all[] = {OPERATION_FILES(X) NULL};
#undef X
    k->rules = all;
}
