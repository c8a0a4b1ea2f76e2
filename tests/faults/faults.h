/* Failure injection. A program that links `faults` stands between the libraries, as they are
 * shipped, and libc: it can fail any allocation, mapping, thread creation or new descriptor, on any
 * thread.
 *
 *     static void story(void) {
 *         PERSIST(Compilation_create(model, &compilation));
 *         ...
 *     }
 *     API_TEST(name) {
 * sweep(story); } */
#ifndef NNPORT_TESTS_FAULTS_H
#define NNPORT_TESTS_FAULTS_H

#include "api/support/fixtures.h"
#include "faults/interpose.h"

/* Runs `story` twice for each request that it makes inside STARVED: with that one failing, and with
 * all from there to the end of the call failing. Then checks that no mapping or descriptor is left;
 * LeakSanitizer checks the heap. Kept objects are dropped after each run. Returns the kinds of
 * request that were failed. */
unsigned sweep(void (*story)(void));
/* The same, with each run in a child process, for what the library does only once, such as starting
 * its threads. */
unsigned sweep_afresh(void (*story)(void));

/* Runs `story` with nothing failing, and counts. A sweep takes time in step with the
 * square of that. */
long requests_of(void (*story)(void));

/* Evaluates a result code with faults armed, and yields whether it is a failure. That must have a
 * reason, and a code that suits the fault; and each fault may be to blame only once, so that a
 * second try must succeed. */
#define STARVED(expression) (starve(), was_starved(expression, #expression, __FILE__, __LINE__))
#define PERSIST(call)                        \
    while (STARVED(ANeuralNetworks##call)) { \
    }
void starve(void);
bool was_starved(int result, const char *expression, const char *file, int line);

#endif
