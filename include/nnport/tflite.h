/* Runs a .tflite file. Link with -lnnport-tflite -lneuralnetworks.
 *
 * Functions that return int return an ANEURALNETWORKS_ result code, and nnport_last_error() says why one failed.
 * One thread at a time may use a runner. */
#ifndef NNPORT_TFLITE_H
#define NNPORT_TFLITE_H

#include <nnport/nnport.h>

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

typedef enum nnport_dtype {
    NNPORT_DTYPE_FLOAT32,
    NNPORT_DTYPE_FLOAT16,
    NNPORT_DTYPE_INT8,
    NNPORT_DTYPE_UINT8,
    NNPORT_DTYPE_INT16,
    NNPORT_DTYPE_INT32,
    NNPORT_DTYPE_INT64,
    NNPORT_DTYPE_BOOL
} nnport_dtype;

/* An input or output. The runner owns it and `data`; a resize, or a run that changes a shape, may move `data`. */
typedef struct nnport_runner_tensor {
    const char *name;
    nnport_dtype dtype;
    nnport_shape shape;
    uint32_t dynamic_dims; /* bit i is set if the model leaves dimension i open */
    float scale;           /* 0 unless quantised: real = scale * (stored - zero_point) */
    int32_t zero_point;
    void *data;
    size_t length; /* in bytes */
} nnport_runner_tensor;

const char *nnport_dtype_name(nnport_dtype dtype); /* as NumPy spells it */
size_t nnport_dtype_size(nnport_dtype dtype);

/* Imports and compiles a model. `options` may be NULL. The bytes are not needed after the call. */
int nnport_runner_open(const char *path, const nnport_runner_options *options, nnport_runner **runner);
int nnport_runner_open_bytes(const void *bytes, size_t length, const nnport_runner_options *options,
                             nnport_runner **runner);
void nnport_runner_close(nnport_runner *runner);

/* In the model's order; NULL past the end. */
uint32_t nnport_runner_input_count(const nnport_runner *runner);
uint32_t nnport_runner_output_count(const nnport_runner *runner);
const nnport_runner_tensor *nnport_runner_input(const nnport_runner *runner, uint32_t index);
const nnport_runner_tensor *nnport_runner_output(const nnport_runner *runner, uint32_t index);
uint32_t nnport_runner_signature_count(const nnport_runner *runner);
const char *nnport_runner_signature_name(const nnport_runner *runner, uint32_t index);

/* Keeps a tensor's present `data` valid, though the runner moves on to other memory or is closed, until it is released.
 * Returns that `data`. Any thread may release. */
void *nnport_runner_hold_data(const nnport_runner_tensor *tensor);
void nnport_runner_release_data(void *data);

/* What the file's TFLITE_METADATA says about an input or output; zero where it says nothing. Set `size` first. */
typedef struct nnport_tensor_metadata {
    uint32_t size;
    uint32_t sample_rate;        /* of a sound, in Hz */
    float mean[3], deviation[3]; /* for each colour, real = (pixel - mean) / deviation */
    const char *label_file;      /* its name in the ZIP archive that ends the file; the runner owns it */
} nnport_tensor_metadata;

/* `tensor` is one of this runner's. A failure leaves `metadata` as it was. */
int nnport_runner_get_metadata(const nnport_runner *runner, const nnport_runner_tensor *tensor,
                               nnport_tensor_metadata *metadata);

/* The file as it was opened. Copying it fails if it has changed since, as a resize and the metadata do. */
size_t nnport_runner_file_size(const nnport_runner *runner);
int nnport_runner_copy_file(const nnport_runner *runner, void *bytes);

/* Gives an input another shape. Output shapes follow at the next run. */
int nnport_runner_resize(nnport_runner *runner, uint32_t input, const nnport_shape *shape);
/* Reads each input's `data` and fills each output's. */
int nnport_runner_run(nnport_runner *runner);
/* The same, but reads input i in place from `inputs[i]`, which holds its `length` bytes, unless that is NULL. They
 * must not be in an output's `data`. */
int nnport_runner_run_from(nnport_runner *runner, const void *const *inputs);
/* Puts the state that a model keeps between runs back to what it was after opening. */
int nnport_runner_reset(nnport_runner *runner);
int nnport_runner_set_profiler(nnport_runner *runner, nnport_profiler profiler, void *user);
/* Restarts, from this seed, the random operators to which the file gives none. Without it each runner draws its own. */
int nnport_runner_set_seed(nnport_runner *runner, uint64_t seed);
/* A run that computes for longer fails with MISSED_DEADLINE_TRANSIENT. 0, the default, is no limit. */
int nnport_runner_set_time_limit(nnport_runner *runner, uint64_t nanoseconds);
/* Makes the run in progress, if there is one, fail likewise at the next turn of a loop. Any thread or signal handler
 * may call this. */
void nnport_runner_interrupt(nnport_runner *runner);

/* What the file became. The runner owns both, and the run after a resize replaces them. They are NULL if there is
 * nothing to compute, or if the model cannot run until a resize gives it larger inputs. */
ANeuralNetworksModel *nnport_runner_model(const nnport_runner *runner);
ANeuralNetworksCompilation *nnport_runner_compilation(const nnport_runner *runner);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
