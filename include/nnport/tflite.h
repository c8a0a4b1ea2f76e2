/* Runs a .tflite file, as one signature of a module and a session of its own: see nnport/module.h.
 * Link with -lnnport-tflite -lneuralnetworks.
 *
 * Functions that return int return an ANEURALNETWORKS_ result code, and nnport_last_error() says
 * why one failed. One thread at a time may use a runner. */
#ifndef NNPORT_TFLITE_H
#define NNPORT_TFLITE_H

#include <nnport/module.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct nnport_runner nnport_runner;

/* Set `size` to sizeof(nnport_runner_options); zero is the default for the rest. */
typedef struct nnport_runner_options {
    uint32_t size;
    uint32_t threads;
    const char *device;    /* this device alone; NULL lets the runtime choose for each operation */
    const char *signature; /* NULL for the model's main graph */
} nnport_runner_options;

typedef nnport_signature_tensor nnport_runner_tensor;

const char *nnport_dtype_name(nnport_dtype dtype); /* as NumPy spells it */
size_t nnport_dtype_size(nnport_dtype dtype);

/* Imports and compiles a model. `options` may be NULL. The bytes are not needed after the call. */
int nnport_runner_open(const char *path, const nnport_runner_options *options,
                       nnport_runner **runner);
int nnport_runner_open_bytes(const void *bytes, size_t length, const nnport_runner_options *options,
                             nnport_runner **runner);
void nnport_runner_close(nnport_runner *runner);
/* For all else that nnport/module.h can do. The runner owns it. */
nnport_signature *nnport_runner_signature(const nnport_runner *runner);

/* In the model's order; NULL past the end. */
uint32_t nnport_runner_input_count(const nnport_runner *runner);
uint32_t nnport_runner_output_count(const nnport_runner *runner);
const nnport_runner_tensor *nnport_runner_input(const nnport_runner *runner, uint32_t index);
const nnport_runner_tensor *nnport_runner_output(const nnport_runner *runner, uint32_t index);
uint32_t nnport_runner_signature_count(const nnport_runner *runner);
const char *nnport_runner_signature_name(const nnport_runner *runner, uint32_t index);

/* `tensor` is one of this runner's. A failure leaves `metadata` as it was. */
int nnport_runner_get_metadata(const nnport_runner *runner, const nnport_runner_tensor *tensor,
                               nnport_tensor_metadata *metadata);

/* Gives an input another shape. Output shapes follow at the next run. */
int nnport_runner_resize(nnport_runner *runner, uint32_t input, const nnport_shape *shape);
/* Reads each input's `data` and fills each output's. */
int nnport_runner_run(nnport_runner *runner);
/* The same, but reads input i in place from `inputs[i]`, which holds its `length` bytes, unless
 * that is NULL. */
int nnport_runner_run_from(nnport_runner *runner, const void *const *inputs);
/* Puts the state that a model keeps between runs back to what it was after opening. */
int nnport_runner_reset(nnport_runner *runner);
int nnport_runner_set_profiler(nnport_runner *runner, nnport_profiler profiler, void *user);

/* What the file became. The runner owns both, and the run after a resize replaces them. They are
 * NULL if there is nothing to compute, or if the model cannot run until a resize gives it larger
 * inputs. */
ANeuralNetworksModel *nnport_runner_model(const nnport_runner *runner);
ANeuralNetworksCompilation *nnport_runner_compilation(const nnport_runner *runner);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
