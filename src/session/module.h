/* A module: a file, the drivers' stores of its weights, and what its signatures have lately been
 * compiled as.
 *
 * Functions of this folder that return a code report their failures as the last error. */
#ifndef NNPORT_SESSION_MODULE_H
#define NNPORT_SESSION_MODULE_H

#include "base/turn.h"
#include "import/tables.h"
#include "runtime/compilation.h"

/* One signature, compiled for some shapes of its inputs and variables. It is immutable, and holds
 * no large memory. */
typedef struct variant {
    refcount references;
    struct variant *next; /* in its entry's list */
    imported made;
    rt_compilation *compilation; /* NULL if there is nothing to compute */
    size_t footprint;
    nnport_shape input_shapes[];
} variant;

/* One of the file's graphs that a session can run. */
typedef struct entry_point {
    struct entry_point *next;
    char *name;     /* NULL for the main graph */
    bool by_number; /* it is known by its graph and its kept tensors instead */
    signature_ends ends;
    variant *variants; /* most recently used first */
} entry_point;

/* See sequel.c. */
typedef struct {
    struct sequel *items;
    uint32_t count, capacity;
    uint32_t most_in_a_run; /* the DEFERRED operations that one run has met */
    uint64_t clock;         /* counts uses */
} sequel_cache;

struct nnport_module {
    model_origin origin;
    refcount references;
    turn turn; /* for `source`, `tables`, `entry_points` and `sequels` */
    model_source source;
    bool has_path;
    rt_memory **neighbours; /* the files that its own refers to */
    uint32_t neighbour_count, neighbour_room;
    file_tables tables;
    entry_point *entry_points;
    sequel_cache sequels;
    stores *stores;
    device_set devices; /* 0 for all */
    uint32_t threads;
};

/* A file that is mapped already, which `path` only names; or else a path; or else bytes. */
typedef struct {
    rt_memory *mapped;
    const char *path;
    const void *bytes;
    size_t length;
} module_file;

int nnport_module_load(module_file file, const rt_device *device, uint32_t threads,
                       nnport_module **out);
void nnport_module_release(nnport_module *m);
/* Reports a failure under the file's name. */
static inline int module_failure(const nnport_module *m, const nnport_status *st) {
    nnport_report_failure(st->code, "%s: %s", m->source.name, st->why);
    return st->code;
}

/* These enclose each reading of the file, and fail if it has changed. Otherwise the second
 * returns `code`. */
int nnport_module_begin_reading(nnport_module *m);
int nnport_module_end_reading(nnport_module *m, int code);

/* A source's `map_beside`. */
int nnport_module_map_beside(model_source *source, const char *path, const nnport_pool **file,
                             nnport_status *st);

int nnport_module_entry_point(nnport_module *m, const char *name, entry_point **out);

/* Makes sure that the tables hold the outline and this graph. */
int nnport_module_read_tables(nnport_module *m, uint32_t graph);

/* Gives a reference to a variant that suits the request: a recent one, or a new one. `*guessed`
 * says whether a failure may be for want of a variable's value. */
int nnport_variant_get(nnport_module *m, entry_point *e, const import_request *request,
                       variant **out, bool *guessed);
bool nnport_variant_suits(const variant *v, const import_request *request);
void nnport_variant_release(variant *v);

/* Takes the graph unless it fails early. `devices` is 0 for all. */
int nnport_module_compile(nnport_module *m, imported *made, device_set devices,
                          rt_compilation **out, nnport_status *st);
/* What a compilation counts for against the budget of those that are kept. */
size_t nnport_kept_bytes(const rt_compilation *c);

/* As a model_origin's `compile_deferred`. */
int nnport_sequel_get(model_origin *origin, const deferred_call *call, rt_compilation **out,
                      nnport_status *st);
void nnport_sequels_free(sequel_cache *all);

#endif
