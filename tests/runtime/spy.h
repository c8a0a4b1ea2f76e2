/* Two devices that compute through the host's `evaluate`, and record what they are asked. The one
 * named "mul" takes only MUL and SQRT, and "rest" takes all else. Both fail the test if a graph
 * breaks the promises of driver.h. */
#ifndef NNPORT_TESTS_RUNTIME_SPY_H
#define NNPORT_TESTS_RUNTIME_SPY_H

#include <stdatomic.h>

#include "api/support/fixtures.h"

typedef struct {
    atomic_uint prepares, executes, alive;
    atomic_uint with_earlier; /* prepares that were given an earlier plan */
    atomic_uint operations;   /* in all prepared graphs */
    atomic_uint inputs;       /* likewise */
    /* The first input and output of the last run, and the last constant of over 128 bytes that
     * was prepared. */
    _Atomic(const void *) input, output, large_constant;
    atomic_bool discardable; /* of that constant's pool */
} spy_log;

extern spy_log mul, rest;

/* Clears the logs, but for `alive`, and compiles for the two spies. Shapes that depend on data go
 * to the reference. */
Compilation *compile_for_spies(Model *model);

/* A buffer to bind: `type` may be NULL. */
typedef struct {
    const void *data;
    size_t length;
    const OperandType *type;
} buffer;

#define BUFFER(array, ...) \
    { array, sizeof(array), __VA_ARGS__ }
#define BUFFERS(...) COUNT(((const buffer[]){__VA_ARGS__})), ((const buffer[]){__VA_ARGS__})

Execution *bind_all(Compilation *compilation, size_t input_count, const buffer *inputs,
                    size_t output_count, const buffer *outputs);
Model *extended_model(void);
/* Adds an operation with one output, and returns that. */
uint32_t add_operation(Model *model, int32_t code, const OperandType *type, uint32_t count,
                       const uint32_t *inputs);
#define OPERATION(model, code, type, ...) \
    add_operation(model, ANEURALNETWORKS_##code, type, LIST(__VA_ARGS__))
uint32_t add_float(Model *model, float value);
uint32_t add_ints(Model *model, uint32_t count, const uint32_t *values);

#define ASSERT_FLOATS(actual, ...) \
    assert_memory_equal(actual, ((float[]){__VA_ARGS__}), sizeof((float[]){__VA_ARGS__}))

#endif
