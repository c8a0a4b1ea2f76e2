/* A model's outputs for one set of inputs. A sound that is longer than its input gives some for
 * each window. */
#ifndef NNPORT_CLI_RESULTS_H
#define NNPORT_CLI_RESULTS_H

#include "input.h"

typedef struct {
    tensor *tensors;
    uint32_t count;
} outputs;

/* Free them afterwards, after a failure too. */
typedef struct {
    outputs all;    /* with several windows, each has a first dimension more, which counts those */
    size_t windows; /* 1 after a mean */
    bool owns_data; /* otherwise the runner does, until its next run */
} results;

/* Runs the model on the inputs as they are. */
bool results_compute(const model *m, results *r);
/* After that, these run the other windows of the sound. The first keeps every result. The second
 * makes each element its mean, in which a last window that is not full counts for its share. */
bool results_stack_windows(const model *m, const input_sources *kept, results *r);
bool results_average_windows(const model *m, const input_sources *kept, results *r);
/* The caller frees `tensors`, whose data stay the results'. */
outputs results_window(const results *r, size_t window);
void results_free(results *r);

#endif
