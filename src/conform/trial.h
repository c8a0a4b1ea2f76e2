/* A trial runs one case once, in one way: it has one feature from each axis. */
#ifndef NNPORT_CONFORM_TRIAL_H
#define NNPORT_CONFORM_TRIAL_H

#include "conform/case.h"
#include "ops/common/dice.h"

/* The features of an axis are together, and its plainest comes first. */
// clang-format off
#define FEATURES(X)                                                                                    \
    X(DIRECT, "direct") X(THROUGH_API, "through the API")                                              \
    X(SYNCHRONOUS, "synchronous") X(ASYNCHRONOUS, "asynchronous") X(BURST, "burst") X(FENCED, "fenced") \
    X(ONCE, "run once") X(REUSED, "reused") X(CONCURRENT, "concurrent")                                \
    X(SPECIFIED, "specified outputs") X(UNSPECIFIED, "unspecified outputs") X(TOO_SMALL, "too small an output") \
    X(UNTIMED, "untimed") X(TIMED, "timed")                                                            \
    X(PLAIN_MEMORY, "plain memory") X(GUARD_PAGES, "guard pages") X(SHARED_MEMORY, "shared memory")    \
    X(HARDWARE_BUFFER, "hardware buffers") X(DEVICE_MEMORY, "device memory")                           \
    X(NO_DEADLINE, "no deadline") X(FAR_DEADLINE, "far deadline") X(PAST_DEADLINE, "past deadline")    \
    X(FRESH, "prepared afresh") X(CACHED, "cached") X(SHARING, "sharing an earlier plan")              \
    X(STORED, "sharing a store")                                                                       \
    X(AS_GIVEN, "types as given") X(SIGNED_TWIN, "made signed")                                        \
    X(VALID, "valid requests") X(INVALID, "invalid requests") X(ENDLESS_LOOP, "loop timeout")
// clang-format on

#define FEATURE_ID(id, name) id,
typedef enum { FEATURES(FEATURE_ID) FEATURE_COUNT } feature;

typedef struct {
    uint64_t features; /* a bit for each */
    uint32_t threads;
    int32_t preference;
    dice d;
} trial;

#define BIT(feature) ((uint64_t)1 << (feature))
static inline bool has(const trial *t, feature f) { return t->features & BIT(f); }

/* No right float has these bytes, so an output that is never written does not pass. */
enum { POISON = 0xff };
/* What lies around an output. */
enum { CANARY = 0xc5, CANARY_LENGTH = 64 };

static inline bool is_canary(const char *bytes, size_t length) {
    while (length && (uint8_t)bytes[length - 1] == CANARY) length--;
    return !length;
}

#define FAR_DEADLINE_NS UINT64_C(3600000000000)

static inline bool is_missed_deadline(int code) {
    return code == ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT ||
           code == ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT;
}

/* Nanoseconds, where UINT64_MAX is "not available". */
int nnport_check_timing(uint64_t hardware, uint64_t driver, uint64_t elapsed, nnport_status *st);

/* The result of a trial on a device that does not take the whole model. */
enum { DECLINED = -2 };

/* Builds, compiles and computes the case through the API, and checks the outputs. The result is 0,
 * BROKEN_RULE, DECLINED, or the code of the call that failed. */
int nnport_run_trial(test_case *c, trial *t, const ANeuralNetworksDevice *device,
                     nnport_status *st);
/* Gives a generated case's outputs their values and their true shapes. */
int nnport_consult_oracle(test_case *c, const ANeuralNetworksDevice *reference, nnport_status *st);

#endif
