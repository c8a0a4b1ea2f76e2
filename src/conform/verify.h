/* Compares a device with the reference on a whole model, operation by operation. */
#ifndef NNPORT_CONFORM_VERIFY_H
#define NNPORT_CONFORM_VERIFY_H

#include <nnport/driver.h>

typedef struct {
    uint32_t compared, declined; /* operations */
    double worst_drift; /* of operations run together: the error's size over the result's */
    bool differs;
    /* Of the first that does: */
    uint32_t operation; /* its place in addOperation order */
    int32_t code;
    bool together; /* it is right alone, and wrong when it runs with those before it */
    char why[sizeof((nnport_status *)0)->why];
} verification;

/* Adds a device, and gives its name. It computes as the reference does, and meanwhile has `device`
 * repeat each operation on the same inputs. `result` fills as models run on it. Once in
 * a process. */
int nnport_verifier_open(const char *device, verification *result, const char **name,
                         nnport_status *st);

#endif
