#include "interrupts.h"

#include "base/arith.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

enum { GRACE_SECONDS = 3 };

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction before[COUNT_OF(signals)];
static bool held;
static atomic_int pending;

/* A mask would not do, since any thread may get the signal. The alarm ends a write
 * that is stuck. */
static void put_off(int number) {
    if (!atomic_exchange(&pending, number)) alarm(GRACE_SECONDS);
}

void interrupts_hold(void) {
    for (size_t i = 0; !held && i < COUNT_OF(signals); i++) {
        sigaction(signals[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            sigaction(signals[i],
                      &(struct sigaction){.sa_handler = put_off, .sa_flags = SA_RESTART}, NULL);
    }
    held = true;
}

void interrupts_release(void) {
    for (size_t i = 0; held && i < COUNT_OF(signals); i++) sigaction(signals[i], &before[i], NULL);
    held = false;
    if (pending) raise(pending);
}
