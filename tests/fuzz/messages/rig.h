/* What the client, the plug-in and the stand-in for a process share. */
#ifndef NNPORT_TESTS_FUZZ_MESSAGES_RIG_H
#define NNPORT_TESTS_FUZZ_MESSAGES_RIG_H

#include <string.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/status.h"
#include "fuzz/fuzz.h"
#include "fuzz/tape.h"

enum { MAX_CALLS = 24, SOURCE = 5, NOISE_BYTES = 1 << 17 };

extern tape input;
extern uint8_t noise[NOISE_BYTES]; /* the source of all data */
extern bool overrun;               /* the helper has lied, and from then on only lies */

/* What the client is passing in its current call. */
extern struct sent {
    const nnport_graph *graph;
    const nnport_prepare_options *options;
    const nnport_request *request;
    size_t length; /* of saved bytes */
} sent;

extern const nnport_driver echo;

/* Frees what the helpers still hold, as their ends would. */
void end_helpers(void);

static inline uint32_t below(uint32_t limit) { return next_byte(&input) % limit; }

/* Now and then long enough to make a mailbox grow. */
static inline uint32_t some_length(void) {
    const uint32_t length = next_byte(&input);
    return length == UINT8_MAX ? next_pair(&input) : length;
}

static inline bool same(const void *a, const void *b, size_t length) {
    return !length || !memcmp(a, b, length);
}

#endif
