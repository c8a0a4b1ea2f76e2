/* Runs a model's file. There are three lifetimes:
 *
 *     a module     holds the weights, packed once for every session, signature and shape;
 *     a session    holds one stream's variables, which its signatures share;
 *     a signature  holds the shapes and buffers of one of the file's graphs, within a session.
 *
 * Each keeps those above it alive, so they may be freed in any order, and on any thread. Any number
 * of threads may use a module. One thread at a time may use a session and its signatures.
 *
 * Functions that return int return an ANEURALNETWORKS_ result code, and nnport_last_error() says
 * why one failed. */
#ifndef NNPORT_MODULE_H
#define NNPORT_MODULE_H

#include <nnport/nnport.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct nnport_module nnport_module;
typedef struct nnport_session nnport_session;
typedef struct nnport_signature nnport_signature;

/* ---- Modules. ---- */

/* Set `size` to sizeof(nnport_module_options); zero is the default for the rest. */
typedef struct nnport_module_options {
    uint32_t size;
    uint32_t threads;
    const char *device; /* this device alone; NULL lets the runtime choose for each operation */
} nnport_module_options;

/* `options` may be NULL. The bytes are not needed after the call. */
int nnport_module_open(const char *path, const nnport_module_options *options,
                       nnport_module **module);
int nnport_module_open_bytes(const void *bytes, size_t length, const nnport_module_options *options,
                             nnport_module **module);
/* Another module of the same file, with other options. The two share no packed weights. */
int nnport_module_reopen(nnport_module *module, const nnport_module_options *options,
                         nnport_module **other);
void nnport_module_free(nnport_module *module);

uint32_t nnport_module_signature_count(const nnport_module *module);
/* NULL past the end. */
const char *nnport_module_signature_name(const nnport_module *module, uint32_t index);

/* The file as it was opened. Copying it fails if it has changed since, as a new shape and the
 * metadata do. */
size_t nnport_module_file_size(const nnport_module *module);
int nnport_module_copy_file(nnport_module *module, void *bytes);

typedef struct nnport_property {
    const char *key, *value;
} nnport_property;

/* What an ONNX file says of itself. A text that it leaves out is empty. */
typedef struct nnport_description {
    const char *producer, *domain, *text, *graph_name, *graph_text;
    int64_t version;
    uint32_t property_count;
    const nnport_property *properties;
} nnport_description;

/* The module owns it. NULL for a file of another format. */
const nnport_description *nnport_module_description(const nnport_module *module);

/* ---- Sessions. ---- */

int nnport_session_create(nnport_module *module, nnport_session **session);
void nnport_session_free(nnport_session *session);
nnport_module *nnport_session_module(const nnport_session *session);

/* Gives every variable its first value again. */
int nnport_session_reset(nnport_session *session);
/* Restarts, from this seed, the random operators to which the file gives none. Without it each
 * session draws its own. */
int nnport_session_set_seed(nnport_session *session, uint64_t seed);

/* ---- Signatures. ---- */

typedef enum nnport_dtype {
    NNPORT_DTYPE_FLOAT32,
    NNPORT_DTYPE_FLOAT16,
    NNPORT_DTYPE_INT8,
    NNPORT_DTYPE_UINT8,
    NNPORT_DTYPE_INT16,
    NNPORT_DTYPE_INT32,
    NNPORT_DTYPE_INT64,
    NNPORT_DTYPE_BOOL,
    NNPORT_DTYPE_FLOAT64,
    NNPORT_DTYPE_BFLOAT16,
    NNPORT_DTYPE_COMPLEX64, /* the real part, then the imaginary one */
    NNPORT_DTYPE_UINT16,
    NNPORT_DTYPE_UINT32,
    NNPORT_DTYPE_UINT64,
    /* Each element of these three has a byte of its own. In an input only its low bits count, and
     * an output holds the number as an int8 or uint8. */
    NNPORT_DTYPE_INT4,
    NNPORT_DTYPE_UINT4,
    NNPORT_DTYPE_INT2,
    NNPORT_DTYPE_COMPLEX128
} nnport_dtype;

typedef struct nnport_dtype_info {
    const char *name; /* as NumPy or ml_dtypes spells it */
    char kind;        /* 'f'loat, 'c'omplex, 'i'nteger, 'u'nsigned or 'b'oolean */
    uint8_t size;     /* in bytes */
    uint8_t bits;     /* that hold the number */
} nnport_dtype_info;

/* For any other value it is named "unknown", and has a size of 0. */
const nnport_dtype_info *nnport_dtype_get_info(nnport_dtype dtype);

/* In `dynamic_dims`: the model does not even give the rank. */
#define NNPORT_OPEN_RANK 0x80000000u

/* An input or output. The signature owns it and `data`; whatever changes a shape may
 * move `data`. */
typedef struct nnport_runner_tensor {
    const char *name;
    nnport_dtype dtype;
    nnport_shape shape;
    uint32_t dynamic_dims; /* bit i is set if the model leaves dimension i open */
    float scale;           /* 0 unless quantised: real = scale * (stored - zero_point) */
    int32_t zero_point;
    void *data;
    size_t length; /* in bytes */
} nnport_signature_tensor;

/* Prepares it for the shapes that the file gives; an ONNX file must give all but a batch's size.
 * `name` is NULL for the model's main graph. */
int nnport_signature_create(nnport_session *session, const char *name,
                            nnport_signature **signature);
void nnport_signature_free(nnport_signature *signature);
nnport_session *nnport_signature_session(const nnport_signature *signature);

/* In the model's order; NULL past the end. */
uint32_t nnport_signature_input_count(const nnport_signature *signature);
uint32_t nnport_signature_output_count(const nnport_signature *signature);
const nnport_signature_tensor *nnport_signature_input(const nnport_signature *signature,
                                                      uint32_t index);
const nnport_signature_tensor *nnport_signature_output(const nnport_signature *signature,
                                                       uint32_t index);

/* Keeps a tensor's present `data` valid, though its signature moves on to other memory or is freed,
 * until it is released. Returns that `data`. Any thread may release. */
void *nnport_hold_data(const nnport_signature_tensor *tensor);
void nnport_release_data(void *data);

/* Gives an input another shape, and does no other work. */
int nnport_signature_resize(nnport_signature *signature, uint32_t input, const nnport_shape *shape);
/* Makes it ready for the shapes that its inputs have, as a run would, and gives the outputs theirs.
 * One that depends on data is what the file expects until the run, with NNPORT_UNKNOWN for what
 * that leaves open. The module remembers recent shapes, for which this costs next to nothing. */
int nnport_signature_prepare(nnport_signature *signature);
/* Whether preparing has nothing to do. */
bool nnport_signature_is_prepared(const nnport_signature *signature);
/* Whether an output's shape depends on data, as it was last prepared. */
bool nnport_signature_output_is_open(const nnport_signature *signature, uint32_t index);
/* Whether a run changes any variable, as it was last prepared. If not, a run can be repeated. */
bool nnport_signature_writes_variables(const nnport_signature *signature);

/* Reads input i from `inputs[i]` and writes output i to `outputs[i]`, each of its tensor's
 * `length`. Where an array or an entry is NULL, it takes the tensor's own `data`. Prepare first if
 * you give outputs: each must come out in the shape that its tensor then has.
 *
 * An output may lie where inputs do. If it is an input with a slice written into it, as a cache is,
 * only that slice is touched. A run that fails leaves the inputs and the variables as they were. */
int nnport_signature_run(nnport_signature *signature, const void *const *inputs,
                         void *const *outputs);

int nnport_signature_set_profiler(nnport_signature *signature, nnport_profiler profiler,
                                  void *user);
/* A run that computes for longer fails with MISSED_DEADLINE_TRANSIENT. 0, the default,
 * is no limit. */
int nnport_signature_set_time_limit(nnport_signature *signature, uint64_t nanoseconds);
/* Makes the run in progress, if there is one, fail likewise at the next turn of a loop. Any thread
 * or signal handler may call this. */
void nnport_signature_interrupt(nnport_signature *signature);

/* An input or output as an ONNX file declares it. The file may be wrong about an output. */
typedef struct nnport_declaration {
    nnport_shape shape;                      /* NNPORT_UNKNOWN for an open size or rank */
    const char *size_names[NNPORT_MAX_RANK]; /* NULL for a size that has none */
} nnport_declaration;

/* `tensor` is one of this signature's, and the module owns the result. NULL for any other, and for
 * a file of another format. */
const nnport_declaration *nnport_signature_declaration(const nnport_signature *signature,
                                                       const nnport_signature_tensor *tensor);

/* What the file's TFLITE_METADATA says about an input or output; zero where it says nothing. Set
 * `size` first. */
typedef struct nnport_tensor_metadata {
    uint32_t size;
    uint32_t sample_rate;        /* of a sound, in Hz */
    float mean[3], deviation[3]; /* for each colour, real = (pixel - mean) / deviation */
    const char *label_file; /* its name in the ZIP archive that ends the file; the module owns it */
} nnport_tensor_metadata;

/* `tensor` is one of this signature's. A failure leaves `metadata` as it was. */
int nnport_signature_get_metadata(const nnport_signature *signature,
                                  const nnport_signature_tensor *tensor,
                                  nnport_tensor_metadata *metadata);

/* What it was last prepared as, which preparing for other shapes replaces. The module owns both.
 * They are NULL if there is nothing to compute, or if the model cannot run until a resize gives it
 * larger inputs. */
ANeuralNetworksModel *nnport_signature_model(const nnport_signature *signature);
ANeuralNetworksCompilation *nnport_signature_compilation(const nnport_signature *signature);

/* ---- A .tflite file's own tables, for interfaces that number its graphs and tensors. ----
 *
 * Reading them compiles nothing, and works for models that cannot run. The module owns the results,
 * and every graph's or tensor's number in them is in range. */

typedef struct nnport_numbers {
    uint32_t count;
    const int32_t *items; /* NULL if the file has no such list, not even an empty one */
} nnport_numbers;

/* What a signature calls a tensor of its graph. */
typedef struct nnport_file_alias {
    const char *name;
    int32_t tensor;
} nnport_file_alias;

typedef struct nnport_file_signature {
    const char *key;
    uint32_t graph;
    uint32_t input_count, output_count;
    const nnport_file_alias *inputs, *outputs; /* in the file's order, not the graph's */
} nnport_file_signature;

typedef struct nnport_file_outline {
    uint32_t graph_count; /* graph 0 is the main one */
    uint32_t signature_count;
    const nnport_file_signature *signatures;
} nnport_file_outline;

/* One dimension of a sparse tensor. */
typedef struct nnport_file_level {
    bool compressed;
    int32_t size; /* unless it is compressed */
    nnport_numbers segments, indices;
} nnport_file_level;

typedef struct nnport_file_tensor {
    const char *name;
    const char *type; /* as the format names it: "FLOAT32", "INT4", "RESOURCE" */
    nnport_numbers shape;
    nnport_numbers shape_signature; /* -1 is an open size; empty if the file gives none */
    bool is_variable;
    size_t stored_length; /* the bytes that the file holds for it: 0 unless it is a constant */

    nnport_numbers zero_points; /* empty unless it is quantised as a whole or by channel */
    const float *scales;        /* one for each of those */
    int32_t quantised_dimension;
    /* If it is quantised in blocks: their size, and the tensors of their scales and zero points.
     * Otherwise 0, -1 and -1. */
    int32_t block_size, block_scales, block_zero_points;

    nnport_numbers traversal_order, block_map; /* empty unless it is sparse */
    uint32_t level_count;
    const nnport_file_level *levels;
} nnport_file_tensor;

typedef struct nnport_file_operator {
    const char *name;
    nnport_numbers inputs, outputs; /* -1 is one that is left out */
} nnport_file_operator;

typedef struct nnport_file_graph {
    nnport_numbers inputs, outputs;
    uint32_t tensor_count, operator_count;
    const nnport_file_tensor *tensors;
    const nnport_file_operator *operators;
} nnport_file_graph;

int nnport_module_get_outline(nnport_module *module, const nnport_file_outline **outline);
int nnport_module_get_graph(nnport_module *module, uint32_t index, const nnport_file_graph **graph);
/* Copies a constant's `stored_length` bytes, as the file has them. */
int nnport_module_copy_constant(nnport_module *module, uint32_t graph, int32_t number, void *bytes);

/* Describes a tensor that `is_variable`, but for `name` and `dtype`. Its `data` may be read and
 * written until the next run. With a `shape`, it first starts afresh in that shape. */
int nnport_session_get_variable(nnport_session *session, uint32_t graph, int32_t number,
                                const nnport_shape *shape, nnport_signature_tensor *found);
/* Gives a graph's tensors of that kind their first values. Unlike nnport_session_reset, it leaves
 * resource variables and random streams alone. */
int nnport_session_reset_graph(nnport_session *session, uint32_t graph);

/* A signature that runs the graph with this number. Its inputs and outputs have the graph's order,
 * and the names and shapes of their tensors. It is not prepared yet. An ONNX file has graph 0. */
int nnport_signature_create_for_graph(nnport_session *session, uint32_t graph,
                                      nnport_signature **signature);
/* Makes one to take this one's place, whose outputs go on with these tensors of the graph. It is
 * not prepared yet. The inputs and the earlier outputs keep their shapes and their `data`, which
 * the two share until a shape changes. */
int nnport_signature_keep_tensors(const nnport_signature *signature, nnport_numbers tensors,
                                  nnport_signature **successor);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
