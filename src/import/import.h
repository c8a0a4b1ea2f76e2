/* What an importer makes of a model's file, whatever its format. Failures are reported as
 * the last error. */
#ifndef NNPORT_IMPORT_IMPORT_H
#define NNPORT_IMPORT_IMPORT_H

#include <nnport/module.h>

#include "base/shape.h"
#include "builder/builder.h"
#include "builder/constants.h"
#include "graph/deferred.h"

/* A tensor that a session keeps from run to run. All of a module's signatures know it by
 * one of these. */
typedef struct {
    uint32_t number; /* counted from 0 */
    /* It is an int64 position in a random stream, whose start the session's seed chooses. */
    bool follows_seed;
    /* What it holds at first, if it has this length. Otherwise it holds real zeros. */
    void *initial;
    size_t initial_length;
    char name[];
} module_variable;

typedef struct model_format model_format;

/* A file, and what lasts from one import of it to the next. */
typedef struct model_source {
    char *name; /* for messages */
    const model_format *format;
    void *index;                           /* what the format keeps of the file */
    const nnport_description *description; /* may be NULL */
    /* While it is being opened: maps a file in its folder for as long as the module lives. */
    int (*map_beside)(struct model_source *self, const char *path, const nnport_pool **file,
                      nnport_status *st);
    lasting_constants constants;
    bool keeps_narrow; /* every device can read through the operations that widen weights */
    char **signatures;
    uint32_t signature_count, variable_count;
    void *variables; /* a tree, by name */
} model_source;

/* A signature's inputs and outputs as the file declares them, without data. */
typedef struct {
    uint32_t entry; /* where the file has its graph */
    uint32_t input_count, output_count;
    nnport_signature_tensor *tensors; /* inputs, then outputs */
    int32_t *numbers;                 /* for each of those, its tensor in the file */
    char **label_files;               /* for each of those, once its metadata has been read */
    const nnport_declaration **declarations; /* for each of those; NULL if the format has none */
    uint32_t kept_count;                     /* how many of the last outputs are inner tensors */
} signature_ends;

/* What a variable holds. */
typedef struct {
    int32_t type;
    float scale;
    int32_t zero_point;
    nnport_shape shape;
} variable_form;

static inline bool is_same_form(const variable_form *a, const variable_form *b) {
    return a->type == b->type && a->scale == b->scale && a->zero_point == b->zero_point &&
           shape_equal(&a->shape, &b->shape);
}

/* A variable's part in a graph. */
typedef struct {
    const module_variable *variable;
    variable_form before;
    nnport_shape after; /* unknown if it depends on data */
    bool observed;      /* the graph was made for `before`, if only for its shape */
    bool read, written; /* its content, as the graph runs */
    bool suits_unset;   /* `before` is the form of its initial value */
    bool folded;        /* that value is a constant of the graph, which so suits no other */
    /* These are for the session to fill in. */
    bool in_place;          /* a run updates it where it lies */
    uint32_t input, output; /* its places among an execution's bindings */
    size_t length_after;    /* SIZE_MAX if it depends on data */
} variable_use;

static inline bool has_elements(const nnport_shape *shape) {
    return !shape_is_known(shape) || shape_count(shape);
}
static inline bool is_graph_output(const variable_use *use) {
    return use->written && has_elements(&use->after);
}

/* The graph's inputs are the signature's that are not empty, and then the variables that it reads.
 * Its outputs are the signature's and then the variables that it writes, but for empty ones. */
typedef struct {
    nnport_builder *graph; /* NULL if there is nothing to compute */
    nnport_shape *output_shapes;
    variable_use *uses;
    uint32_t use_count;
    bool guessed_variable; /* one that another signature may yet give a value */
} imported;

typedef struct {
    const signature_ends *ends;
    const nnport_signature_tensor *inputs; /* with the shapes to import for */
    /* The form of the variable with this number in the session that asks, or NULL if it has
     * no value yet. */
    const variable_form *(*form_of)(const void *session, uint32_t number);
    const void *session;
} import_request;

/* An importer. Each entry leaves its result safe to free, whether or not it fails. */
struct model_format {
    bool (*recognises)(const nnport_pool *file);
    /* Lists the source's signatures, and may give it an index. */
    int (*open)(model_source *source);
    /* `signature` is NULL for the main graph. */
    int (*read_ends)(model_source *source, const char *signature, signature_ends *ends);
    int (*import)(model_source *source, const import_request *request, imported *result);
    /* Optional. Adds to `result` what the file says about one of the tensors. */
    int (*read_metadata)(model_source *source, const signature_ends *ends, uint32_t tensor,
                         nnport_tensor_metadata *result);
    void (*free_index)(void *index); /* optional */
    bool lacks_open_sizes;           /* the file has no size to try where it leaves one open */
};

extern const model_format nnport_tflite_format, nnport_onnx_format;

/* Chooses the format by the file's content, and opens it. */
int nnport_source_open(model_source *source);

/* What a DEFERRED operation stands for, as a graph with the same inputs and outputs but for the
 * first input, which describes it. `in` has them as a run does. */
int nnport_import_deferred(model_source *source, const deferred_input *in, uint32_t in_count,
                           imported *result);
/* Whether that graph depends on the data of an input, and not only on its shape. */
bool nnport_deferred_needs_data(const void *description, uint32_t input);

/* Finds or adds one. */
module_variable *nnport_module_variable(scope *s, model_source *source, const char *name);

void nnport_source_free(model_source *source);
void nnport_ends_free(signature_ends *ends);
void nnport_imported_free(imported *result);

#endif
