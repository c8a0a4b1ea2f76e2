/* The fuzzer's input, as a stream of choices. It gives zeros once it has ended, and zero is the
 * harmless choice. */
#ifndef NNPORT_TESTS_FUZZ_CHOICES_H
#define NNPORT_TESTS_FUZZ_CHOICES_H

#include <android/NeuralNetworksExtensions.h>

#include "conform/case.h"
#include "fuzz/fuzz.h"

typedef struct {
    const uint8_t *next, *end;
    test_case arena; /* owns all that is allocated for one input */
} choice_stream;

extern choice_stream choices;

static inline uint32_t pick(uint32_t limit) {
    const uint32_t byte = choices.next < choices.end ? *choices.next++ : 0;
    return limit ? byte % limit : 0;
}

static inline bool sometimes(void) { return pick(4) == 3; }
static inline bool rarely(void) { return pick(32) == 31; }
/* An index below `count`, or now and then one that is not. */
static inline int32_t pick_index(uint32_t count) {
    return rarely() ? (int32_t)pick(count + 3) - 1 : (int32_t)pick(count);
}
/* Zeroed, and with its end guarded by the sanitizer. */
static inline void *room(size_t length) { return nnport_case_alloc(&choices.arena, length, 1); }

/* Makes an API call, which must leave a reason if it fails, and yields whether it succeeded. */
#define CALL(call) CHECKED(ANeuralNetworks##call)
#define CHECKED(call) (nnport_set_last_error(""), succeeded(call))
static inline bool succeeded(int result) {
    REQUIRE(!result ||
            (result > 0 && result <= ANEURALNETWORKS_DEAD_OBJECT && *nnport_last_error()));
    return !result;
}

#endif
