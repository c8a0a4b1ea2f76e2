/* Small models, and short ways to compile and run them. Everything made here is kept until
 * the test ends. */
#ifndef NNPORT_TESTS_API_FIXTURES_H
#define NNPORT_TESTS_API_FIXTURES_H

#include <pthread.h>

#include "harness.h"
#include "puppet.h"

/* A count and an array, as two arguments. */
#define LIST(...) COUNT(((const uint32_t[]){__VA_ARGS__})), ((const uint32_t[]){__VA_ARGS__})
#define QUANTISED(code, scale, zero_point, ...) \
    (&(OperandType){ANEURALNETWORKS_##code, LIST(__VA_ARGS__), scale, zero_point})
#define TENSOR(code, ...) QUANTISED(TENSOR_##code, 0, 0, __VA_ARGS__)
#define FLOATS(...) TENSOR(FLOAT32, __VA_ARGS__)
/* A scalar, or a tensor of unknown rank. */
#define PLAIN(code) (&(OperandType){ANEURALNETWORKS_##code})

/* ---- Models ---- */

Model *new_model(void);
/* These return the new operand's index. */
uint32_t add_operand(Model *model, const OperandType *type);
uint32_t add_constant(Model *model, const OperandType *type, const void *value, size_t length);
uint32_t add_int(Model *model, int32_t value);
/* Adds an ADD, SUB or MUL with no activation, and returns its output. */
uint32_t add_binary(Model *model, int32_t code, uint32_t a, uint32_t b, const OperandType *type);
Model *finish_model(Model *model, uint32_t input_count, const uint32_t *inputs,
                    uint32_t output_count, const uint32_t *outputs);
/* Operand 3 = input 0 `code` input 1, with operand 2 as the activation. */
Model *unfinished_model(int32_t code, const OperandType *type);
Model *binary_model(int32_t code, const OperandType *type);
/* (a + b) - b, with the SUB added first. */
Model *backwards_model(void);
/* These two suit a Job. The first is `layers` matrix products in a row, so as many steps; an even
 * number gives back `a`. The second is: while (a[0] < limit) a += b. */
Model *deep_model(int layers);
Model *loop_model(float limit);

/* ---- Compilations ---- */

extern const char *const built_in_devices[2];

const Device *device_named(const char *name);
/* A NULL device means any. */
Compilation *new_compilation(Model *model, const char *device);
Compilation *compile(Model *model, const char *device);
/* The sum of two inputs of four floats, on the built-in devices; and their difference, on the
 * puppet alone. */
Compilation *adder(void);
Compilation *puppet_subtracter(void);
Compilation *adder_of(const OperandType *type);

/* ---- Executions ---- */

typedef enum { SYNC, ASYNC, BURST, FENCED, MODE_COUNT } mode;

Execution *new_execution(Compilation *compilation);
Burst *new_burst(Compilation *compilation);

/* An execution of a model with two inputs and one output, each of four floats, and its buffers. */
typedef struct {
    float a[4], b[4], out[4];
    Compilation *compilation;
    Execution *execution;
    float *long_out; /* in place of the buffers, for a long job */
    uint32_t count;
} Job;

Job *unbound_job(Compilation *compilation);
Job *bind_job(Job *job);
Job *new_job(Compilation *compilation);
Job *reusable_job(Compilation *compilation);
/* For a compilation that adds two vectors: reusable, with one of `count` floats as both. */
Job *long_job(Compilation *compilation, uint32_t count);
void check_long_answer(const Job *job);
/* Returns the result once the work has ended. */
int compute(Job *job, mode how);
Event *start(Job *job);
Event *start_after(Job *job, const Event *dependency);
/* Checks that out = a + factor * b, and makes `out` wrong again. */
#define ANSWERED(job, factor) assert_true(take_answer(job, factor))
#define UNANSWERED(job) assert_true(is_blank(job))
bool take_answer(Job *job, float factor);
bool is_blank(const Job *job);
/* Checks an output's reported shape, and the code that both queries give. */
void check_shape(Execution *execution, int32_t index, int code, uint32_t rank,
                 const uint32_t *dimensions);

/* A compute on a thread of its own, which first waits at `barrier` if there is one. */
typedef struct {
    Job *job;
    mode how;
    pthread_barrier_t *barrier;
    pthread_t thread;
    int result;
    char reason[1024];
} Runner;

Runner *run_apart(Job *job, mode how, pthread_barrier_t *barrier);
/* Returns the compute's result, and makes its reason this thread's. */
int join(Runner *runner);

/* ---- Memory and fences ---- */

/* A file of zeros but for `length` bytes at `offset`, where it ends. The caller closes it. */
int file_with(const void *bytes, size_t length, size_t offset);
/* A readable and writable memory that holds a copy of `bytes`. */
Memory *memory_with(const void *bytes, size_t length);
/* Reads any memory of `length` bytes through Memory_copy. */
void read_memory(const Memory *memory, void *bytes, size_t length);
MemoryDesc *new_desc(void);
/* A memory from a descriptor, with these roles; -1 for none. */
Memory *device_memory(const Compilation *compilation, int input, int output);

/* A fence that the test signals. */
typedef struct {
    Event *event;
    int peer;
} Gate;

Gate new_gate(void);
void open_gate(Gate gate);
/* Signals failure. */
void break_gate(Gate gate);
Event *event_from(int fd);
/* The caller closes it. */
int fence_of(const Event *event);
/* What `poll` reports for `fd` within `timeout_ms`. */
int poll_fence(int fd, int timeout_ms);

/* ---- The process ---- */

uint64_t now_ns(void);
/* Returns once `now_ns` has passed `time`. */
void wait_until(uint64_t time);
/* Runs `body` in a child, which then exits with every object still alive. */
void in_child(void (*body)(Job *job), Job *job);
size_t thread_count(void);
size_t descriptor_count(void);
/* Mappings of files in memory, which is what each Memory in these tests is. */
size_t mapping_count(void);
/* Allows a little time, as the library's threads may still be letting go of things. */
void check_counts_return_to(size_t descriptors, size_t mappings);

#endif
