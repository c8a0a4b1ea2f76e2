/* The test's side of the mock plug-in. */
#ifndef NNPORT_TESTS_MOCK_RIG_H
#define NNPORT_TESTS_MOCK_RIG_H

#include "api/support/fixtures.h"
#include "mock.h"

extern mock_board *board;
#define script (board->script)

/* Begins with a clean script, and with the device "mock" loaded, which is faster than the
 * built-in ones. */
#define MOCK_TEST(name)                 \
    static void name##_with_mock(void); \
    API_TEST(name) {                    \
        set_up_mock();                  \
        name##_with_mock();             \
    }                                   \
    static void name##_with_mock(void)
void set_up_mock(void);

bool is_isolated(void);
bool is_our_child(pid_t pid);
/* Returns once it has stopped or died. */
void signal_helper(pid_t pid, int signal);
/* A path in a folder that is removed when the program ends. Kept. */
char *temporary_path(const char *name);
void copy_file(const char *from, const char *to);
/* Loads a copy of the mock as NAME.so, with the script as it stands, and returns the result. */
int load_mock(const char *name);
void await_held(unsigned count);

/* a + factor * b, for a Job. The size of the product is left open, so no boundary cost keeps it
 * from the mock. */
Model *mock_model(float factor);
nnport_report report_of(const Compilation *compilation);
/* Leaves the reason for BECAUSE. */
const char *device_of(const Compilation *compilation, uint32_t operation);

#endif
