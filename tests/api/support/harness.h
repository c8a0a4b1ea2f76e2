/* What every API test shares: registration, checks of result codes, and objects that last until the
 * test ends. The macros add the ANeuralNetworks and ANEURALNETWORKS_ prefixes. A check that fails
 * on a thread of the test's own ends the program. */
#ifndef NNPORT_TESTS_API_HARNESS_H
#define NNPORT_TESTS_API_HARNESS_H

#include <android/NeuralNetworksExtensions.h>
#include <android/NeuralNetworksOEM.h>
#include <nnport/nnport.h>

#include <string.h>
#include <unistd.h>

#include "support/check.h"

typedef ANeuralNetworksBurst Burst;
typedef ANeuralNetworksCompilation Compilation;
typedef ANeuralNetworksDevice Device;
typedef ANeuralNetworksEvent Event;
typedef ANeuralNetworksExecution Execution;
typedef ANeuralNetworksMemory Memory;
typedef ANeuralNetworksMemoryDesc MemoryDesc;
typedef ANeuralNetworksModel Model;
typedef ANeuralNetworksOperandType OperandType;

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define HANG_SECONDS 100 /* after which a test is taken to hang, and ends the program */

/* Defines a test and adds it to the program's list. The program's argument, if any, is a pattern
 * that picks tests. */
#define API_TEST(name)                                                                   \
    TEST(name);                                                                          \
    __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); } \
    TEST(name)
void add_test(const char *name, CMUnitTestFunction function);

/* Checks a result code. A failure must also have left a new reason. */
#define EXPECT(code, expression) \
    (nnport_set_last_error(""), check_result(expression, code, #expression, __FILE__, __LINE__))
#define OK(call) EXPECT(ANEURALNETWORKS_NO_ERROR, ANeuralNetworks##call)
#define FAILS(code, call) EXPECT(ANEURALNETWORKS_##code, ANeuralNetworks##call)
#define GIVES(code, call) EXPECT(ANEURALNETWORKS_##code, nnport_##call)
/* Checks that a call which was to make an object fails, and clears `object`. */
#define MAKES_NOTHING(code, object, call) \
    do {                                  \
        (object) = (void *)&(object);     \
        FAILS(code, call);                \
        assert_null(object);              \
    } while (0)
/* Checks that the last reason holds `text`. */
#define BECAUSE(text) check_reason(text, __FILE__, __LINE__)
void check_result(int actual, int expected, const char *expression, const char *file, int line);
void check_reason(const char *text, const char *file, int line);

/* Has `object` freed when the test ends, the newest first, unless `drop` frees it sooner. A thread
 * of the test's own has its own list, and ends with `drop_all`. */
#define KEEP(object)                                      \
    keep(object, _Generic(object, Model *                 \
                          : KEPT_MODEL, Compilation *     \
                          : KEPT_COMPILATION, Execution * \
                          : KEPT_EXECUTION, Burst *       \
                          : KEPT_BURST, Event *           \
                          : KEPT_EVENT, Memory *          \
                          : KEPT_MEMORY, MemoryDesc *     \
                          : KEPT_DESC))
enum kept {
    KEPT_MODEL,
    KEPT_COMPILATION,
    KEPT_EXECUTION,
    KEPT_BURST,
    KEPT_EVENT,
    KEPT_MEMORY,
    KEPT_DESC,
    KEPT_BYTES
};
void *keep(void *object, enum kept kind);
void drop(void *object);
void drop_all(void);
/* Zeroed bytes, kept. */
void *scratch(size_t length);
/* A number that belongs to a kept object, 0 at first. */
uint32_t *counter_of(const void *object);

#endif
