/* The driver conformance kit. The driver runs in a child process, so a crash or a hang
 * costs one case. */
#ifndef NNPORT_CONFORM_CONFORM_H
#define NNPORT_CONFORM_CONFORM_H

#include <nnport/driver.h>

typedef struct {
    const char *device;
    const char *vectors; /* a folder or a file; NULL for none */
    const char *pattern; /* a glob for the cases' names; NULL for all */
    uint32_t seed;
    uint32_t rounds;  /* generated cases for each operation and choice of types */
    uint32_t trials;  /* of each case */
    uint32_t sample;  /* how many of the cases to run; 0 for all */
    uint32_t threads; /* 0 to vary them */
    double timeout_s; /* of one trial */
} conform_options;

typedef enum { PASSED, FAILED, SKIPPED, OUTCOME_COUNT } outcome;

enum { MAX_FEATURES = 32 };

/* NULL past the last. */
const char *nnport_feature_name(uint32_t index);

typedef struct {
    outcome outcome;
    bool accepted;     /* the driver took the model, and was run */
    int32_t operation; /* what the case is about; -1 if it could not be read */
    uint64_t nanoseconds;
    uint64_t trial_started_ns; /* of the last; 0 before the first */
    /* That had each feature; skipped where the driver lacks it. */
    uint32_t trials[MAX_FEATURES][OUTCOME_COUNT];
    char title[128]; /* a vector's own name */
    char way[256];   /* the features of the last trial */
    char why[512];
} case_result;

/* Hears of each case in turn, and returns whether to go on. */
typedef bool (*conform_listener)(void *user, const char *name, const case_result *result,
                                 uint32_t total);

/* Fails only if the kit cannot go on. Call it first: the library's threads do not
 * survive the fork. */
int nnport_conform(const conform_options *options, conform_listener listen, void *user,
                   nnport_status *st);

#endif
