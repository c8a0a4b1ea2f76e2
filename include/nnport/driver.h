/* The interface between the nnport runtime and a device. The built-in drivers use nothing else.
 *
 * Functions return an ANEURALNETWORKS_ result code and, on failure, say why in the caller's status.
 * A struct that starts with `size` may grow at its end: read no field that lies past the size its
 * writer gave. */
#ifndef NNPORT_DRIVER_H
#define NNPORT_DRIVER_H

#include <android/NeuralNetworksTypes.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NNPORT_DRIVER_VERSION 1
#define NNPORT_MAX_RANK 16
/* A rank or dimension that is not known yet. A dimension of 0 always means "empty". */
#define NNPORT_UNKNOWN UINT32_MAX

/* Operand types that only extended models have. */
enum { NNPORT_TENSOR_INT64 = 16 };
/* More of them, which a driver meets only if it has NNPORT_TAKES_ALL_TYPES. */
enum {
    NNPORT_TENSOR_FLOAT64 = 17,
    NNPORT_TENSOR_UINT32,
    NNPORT_TENSOR_UINT64,
    NNPORT_TENSOR_QUANT16_ASYMM_SIGNED,
    NNPORT_TENSOR_BFLOAT16,  /* only CAST and BITCAST take it */
    NNPORT_TENSOR_COMPLEX64, /* only BITCAST takes these two, to and from their parts */
    NNPORT_TENSOR_COMPLEX128
};

typedef struct nnport_status {
    int32_t code;
    char why[508];
} nnport_status;

/* Scalars have rank 0. Dimensions past the rank are 0. */
typedef struct nnport_shape {
    uint32_t rank;
    uint32_t dim[NNPORT_MAX_RANK];
} nnport_shape;

/* An operand with its value, outside any graph. */
typedef struct nnport_tensor {
    int32_t type;
    bool omitted;
    nnport_shape shape;
    float scale;
    int32_t zero_point;
    uint32_t channel_dim;
    const float *channel_scales;
    void *data; /* NULL while the value is unknown; never written through an input */
} nnport_tensor;

/* ---- Graphs. Operands and operations hold no pointers, so that the same bytes can go to another
 * process. ---- */

/* Memory that holds constants. */
typedef struct nnport_pool {
    const void *data;
    uint64_t length;
    uint64_t fd_offset;
    int32_t fd;           /* the file behind `data`, or -1 */
    uint32_t discardable; /* a mapping whose pages come back from `fd` after MADV_DONTNEED */
} nnport_pool;

/* Bytes in a pool, aligned for their element type. */
typedef struct nnport_span {
    uint32_t pool;
    uint32_t length;
    uint64_t offset;
} nnport_span;

typedef enum nnport_lifetime {
    NNPORT_TEMPORARY,
    NNPORT_INPUT,
    NNPORT_OUTPUT, /* may also be read by later operations */
    NNPORT_CONSTANT,
    NNPORT_OMITTED,
    NNPORT_SUBGRAPH /* a model that IF or WHILE refers to; the runtime runs those itself */
} nnport_lifetime;

typedef struct nnport_operand {
    int32_t type;      /* an OperandCode */
    uint32_t lifetime; /* an nnport_lifetime */
    nnport_shape shape;
    float scale;
    int32_t zero_point;
    uint32_t channel_dim; /* of a per-channel operand */
    /* Of a constant; for a subgraph, `offset` is its index among the referenced models. */
    nnport_span value;
    /* The float scales of a per-channel operand, or the data of an extension operand. */
    nnport_span extra;
} nnport_operand;

/* Every operation has its longest, explicit operand list: defaults are filled in, padding schemes
 * have become four paddings and resize factors have become sizes. Optional outputs that the client
 * left off stay off. */
typedef struct nnport_operation {
    int32_t code;   /* an OperationCode, or an extension's */
    uint32_t first; /* where its inputs start in the graph's `indices`; its outputs follow them */
    uint32_t input_count;
    uint32_t output_count;
    uint32_t source; /* its position in the client's order of addOperation calls */
} nnport_operation;

enum { NNPORT_GRAPH_RELAXED = 1, NNPORT_GRAPH_EXTENDED = 2 };

/* Operations are in an order in which they can run. */
typedef struct nnport_graph {
    uint32_t size;
    uint32_t flags;
    uint32_t operand_count, operation_count, index_count, input_count, output_count, pool_count;
    const nnport_operand *operands;
    const nnport_operation *operations;
    const uint32_t *indices;
    const uint32_t *inputs;
    const uint32_t *outputs;
    const nnport_pool *pools;
} nnport_graph;

static inline const uint32_t *nnport_inputs_of(const nnport_graph *graph,
                                               const nnport_operation *operation) {
    return graph->indices + operation->first;
}

static inline const uint32_t *nnport_outputs_of(const nnport_graph *graph,
                                                const nnport_operation *operation) {
    return graph->indices + operation->first + operation->input_count;
}

static inline const void *nnport_span_data(const nnport_graph *graph, nnport_span span) {
    return span.length ? (const char *)graph->pools[span.pool].data + span.offset : NULL;
}

/* ---- What the runtime offers a driver. ---- */

typedef enum nnport_log_level {
    NNPORT_LOG_OFF,
    NNPORT_LOG_ERROR,
    NNPORT_LOG_INFO,
    NNPORT_LOG_DEBUG
} nnport_log_level;

typedef struct nnport_host {
    uint32_t size;
    void (*log)(nnport_log_level level, const char *message);
    void *(*allocate)(size_t length); /* aligned to 64 bytes; NULL on failure */
    void (*deallocate)(void *memory);
    uint32_t (*thread_count)(void);
    /* Computes one operation of a graph given to `prepare`, on the reference. There is one buffer
     * per operand, in the operation's order; the entries of constant and omitted inputs are not
     * read. */
    int (*evaluate)(const nnport_graph *graph, uint32_t operation, const void *const *inputs,
                    void *const *outputs, nnport_status *status);
} nnport_host;

/* ---- What a driver offers the runtime. ---- */

/* Time and power as ratios to the reference device: lower is better. */
typedef struct nnport_figures {
    float time, power;
} nnport_figures;

enum {
    NNPORT_TAKES_EXTENDED = 1, /* extended models, and the operations of the nnport.ops extension */
    /* Operations whose output shapes depend on their data: see nnport_argument. */
    NNPORT_TAKES_DATA_SHAPES = 2,
    /* Runs read the graph's constants only from the driver's own copies, or from `keep`. Any other
     * driver is given copies of those that lie in a file that may change. */
    NNPORT_KEEPS_CONSTANTS = 4,
    NNPORT_TAKES_ALL_TYPES =
        8 /* with NNPORT_TAKES_EXTENDED: NNPORT_TENSOR_FLOAT64 and those after it */
};

/* The code by which a driver knows an operation, operand type or attribute of the `index`th
 * extension in its own list. The runtime translates, and shows a driver no operation that involves
 * an extension which it did not list. */
#define NNPORT_VENDOR_CODE(index, code) ((int32_t)(((index) + 2) << 16 | (code)))

typedef struct nnport_extension_type {
    uint16_t code;
    bool tensor;
    uint32_t element_size; /* in bytes */
} nnport_extension_type;

/* For a device; for an extension. */
enum { NNPORT_MAX_EXTENSIONS = 16, NNPORT_MAX_EXTENSION_TYPES = 64 };

/* Its operations need no declaring: `supports` checks their operands. Their outputs must have fully
 * known shapes. */
typedef struct nnport_extension {
    /* Such as "com.example.audio": lower-case letters, digits, '_' and at least one '.'. */
    const char *name;
    uint32_t type_count;
    const nnport_extension_type *types;
} nnport_extension;

/* What a client gave to addExtensionAttribute. */
typedef struct nnport_attribute {
    int32_t code;
    size_t length;
    const void *data;
} nnport_attribute;

/* Strings and lists must stay valid for the life of the process. */
typedef struct nnport_device_info {
    uint32_t size;
    uint32_t flags;
    const char *name;
    const char *version; /* a change makes cached compilations stale */
    const char *description;
    int64_t feature_level;
    int32_t type; /* a DeviceTypeCode */
    nnport_figures float32, float16, quantised, other;
    /* What a run costs beyond its operations, and each byte of its inputs and outputs. The runtime
     * gives a device no part of a model that saves less time than that. */
    float run_ns, byte_ns;
    uint32_t extension_count;
    const nnport_extension *extensions;
} nnport_device_info;

typedef struct nnport_verdict {
    bool taken;
    char why_not[127];
} nnport_verdict;

typedef struct nnport_prepare_options {
    uint32_t size;
    int32_t preference;
    int32_t priority;
    uint64_t deadline_ns; /* on CLOCK_MONOTONIC; 0 for none */
    /* NULL, or what `prepare` made of the same part of the same model for other shapes. Constants
     * at equal addresses outside pool 0 are equal in both, so work done on them can be shared. It
     * may be released first. */
    void *earlier;
    uint32_t attribute_count;
    const nnport_attribute *attributes;
    /* NULL if no constant can change. Otherwise it gives a lasting address for a constant's bytes,
     * the same for every plan of the model, or NULL if there is no memory. For use during this call
     * only. */
    const void *(*keep)(void *keeper, const void *data, size_t length);
    void *keeper;
    void *store; /* NULL, or the module's, from `create_store` */
    /* That this call may use, and that runs are likely to. No result may depend on it. */
    uint32_t threads;
    /* The graph's first so many pools are its own: another graph that shares the store has a copy
     * elsewhere. In the rest, an address stands for the same bytes as long as the store lasts. */
    uint32_t own_pools;
} nnport_prepare_options;

/* One input or output of a run: dense, aligned for its element type, and with no
 * padding to rely on. */
typedef struct nnport_argument {
    void *data;
    size_t length;
    /* Where an output's shape depends on data, the graph holds an upper bound and the driver stores
     * the true shape here. No operation of the same graph reads such an output. */
    nnport_shape shape;
    void *buffer; /* NULL, or one from `create_buffer`, which then takes the place of `data` */
} nnport_argument;

/* One step of a run, as a profile shows it. Pointers are valid during the callback only. */
typedef struct nnport_step_profile {
    uint32_t size;
    uint32_t source_count;
    const uint32_t *sources; /* the `source` of each operation that the step computes */
    const char *device;
    const char *kernel;
    uint64_t nanoseconds;
    uint64_t multiplies; /* multiply-adds, as the operations' formulas count them */
    bool quantised;      /* whether those are 8-bit */
    uint64_t tiles;      /* the pieces that threads can share; 0 if the device does not say */
} nnport_step_profile;

typedef void (*nnport_profiler)(void *user, const nnport_step_profile *step);

typedef struct nnport_request {
    uint32_t size;
    uint32_t threads; /* at most this many, the caller's included */
    const nnport_argument *inputs;
    nnport_argument *outputs;
    uint64_t deadline_ns;     /* on CLOCK_MONOTONIC; 0 for none */
    nnport_profiler profiler; /* NULL, or called on the caller's thread after each step */
    void *profiler_user;
    bool measure;
    /* UINT64_MAX on entry; set by a driver that can, when `measure` is. */
    uint64_t hardware_ns, driver_ns;
    void *session; /* NULL, or one from `open_session` that no other run is using */
    /* The very memory of the session's last run, which has stayed alive since. */
    bool same_arguments;
    uint32_t attribute_count;
    const nnport_attribute *attributes;
} nnport_request;

/* Ends a submitted run with its result code. It does not block, and calls nothing of
 * the driver's. */
typedef void (*nnport_done)(void *user, int code);

typedef struct nnport_driver {
    uint32_t size;
    uint32_t version; /* NNPORT_DRIVER_VERSION */
    void *context;

    /* Called once, first. `host` stays valid for the life of the process. UNAVAILABLE_DEVICE says
     * that this machine has no such device. */
    int (*describe)(void *context, const nnport_host *host, nnport_device_info *info,
                    nnport_status *status);
    /* Fills one verdict per operation. Shapes and parameters may still be unknown here. */
    int (*supports)(void *context, const nnport_graph *graph, nnport_verdict *verdicts,
                    nnport_status *status);
    /* The graph holds only operations that the driver took. It is valid, every shape in it is
     * known, and every parameter (scalars, axes, paddings, target shapes) is a constant. It
     * outlives `*prepared`. */
    int (*prepare)(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   void **prepared, nnport_status *status);
    /* May be called from several threads at once. */
    int (*execute)(void *prepared, nnport_request *request, nnport_status *status);
    void (*release)(void *prepared);

    /* The rest is optional, group by group. The runtime stands in for a group that is NULL. */

    /* Bursts and reusable executions. A session holds what is worth keeping from one run of
     * `prepared` to the next, such as a queue, scratch memory or bound arguments. It is closed
     * before `prepared` is released. */
    int (*open_session)(void *prepared, void **session, nnport_status *status);
    void (*close_session)(void *session);

    /* Asynchronous and fenced execution: queues a run whose dependencies have ended, and returns.
     * Unless this fails, the driver calls `done` exactly once, on any thread, when the outputs are
     * written. That signals the client's fence. Until then `request`, all that it points to, and
     * `status` stay valid and are the driver's to fill. */
    int (*submit)(void *prepared, nnport_request *request, nnport_done done, void *user,
                  nnport_status *status);

    /* Device buffers, behind ANeuralNetworksMemory_createFromDesc. One holds a dense tensor, and
     * serves as an argument of any of this device's runs. Copies are of the whole buffer, and are
     * complete on return. */
    int (*create_buffer)(void *context, size_t length, void **buffer, nnport_status *status);
    int (*read_buffer)(void *buffer, void *data, size_t length, nnport_status *status);
    int (*write_buffer)(void *buffer, const void *data, size_t length, nnport_status *status);
    void (*free_buffer)(void *buffer);

    /* Compilation caching. `save` gives bytes, from the host's `allocate`, that the runtime frees.
     * `restore` takes the place of `prepare` when such bytes exist, intact, for an equal graph,
     * options and device version. They are aligned to 64 bytes, and valid during the call only. If
     * it fails, the runtime prepares and saves afresh. */
    int (*save)(void *prepared, void **data, size_t *length, nnport_status *status);
    int (*restore)(void *context, const nnport_graph *graph, const nnport_prepare_options *options,
                   const void *data, size_t length, void **prepared, nnport_status *status);

    /* Returns once the device can take work, for ANeuralNetworksDevice_wait. */
    int (*wait)(void *context, nnport_status *status);

    /* A store holds what all the plans of one module share, whatever their signature or shapes:
     * packed weights, say, or scratch memory. While a plan is alive, its graph's constants stay
     * where they are and do not change, so they can be known by address. Several threads may
     * prepare with one store at once. It is released after its plans. */
    int (*create_store)(void *context, void **store, nnport_status *status);
    void (*release_store)(void *store);

    /* About how many bytes releasing this would free while the store and other plans stay. The
     * runtime keeps as many plans as fit a budget; without this, it keeps few. */
    size_t (*footprint)(void *prepared);
} nnport_driver;

/* The one function that a plug-in defines. A plug-in links nothing of nnport's, and is
 * never unloaded. */
__attribute__((visibility("default"))) const nnport_driver *nnport_plugin(void);

#ifdef __cplusplus
}
#endif
#endif
