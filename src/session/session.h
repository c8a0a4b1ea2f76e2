/* A session, which is one stream's variables, and the signatures that run on them. */
#ifndef NNPORT_SESSION_SESSION_H
#define NNPORT_SESSION_SESSION_H

#include "runtime/execution.h"
#include "session/buffer.h"
#include "session/module.h"

typedef struct {
    bool set, follows_seed;
    variable_form form;
    buffer now, next; /* a run writes the second, unless it updates the first in place */
} held_variable;

struct nnport_session {
    refcount references;
    nnport_module *module;
    held_variable *variables; /* by number */
    uint32_t variable_count;
    uint64_t epoch; /* changes with any variable's form */
    uint64_t seed;
};

int nnport_session_open(nnport_module *m, nnport_session **out);
void nnport_session_release(nnport_session *s);
/* All variables, or only the random streams that follow the seed. */
void nnport_session_unset(nnport_session *s, bool only_streams);
/* As an import_request asks for it. */
const variable_form *nnport_session_form_of(const void *session, uint32_t number);

/* Before a run: gives a variable that it reads its first value if it has none, and one that it
 * writes the room. */
int nnport_session_ready(nnport_session *s, const variable_use *use);
/* After one that succeeded, and wrote the variable elsewhere than in place. */
void nnport_session_commit(nnport_session *s, const variable_use *use, const nnport_shape *shape);

/* A variable tensor, with a value. If it is to start `afresh`, that is its first value, in `shape`
 * or else in its present shape. */
int nnport_session_variable_tensor(nnport_session *s, uint32_t graph, int32_t number, bool afresh,
                                   const nnport_shape *shape, const held_variable **out);

/* What a signature knows of an input or output, besides its tensor. */
typedef struct {
    buffer own;
    const void *given; /* where the execution has it */
    size_t room;       /* the bytes there */
    uint32_t binding;  /* its place among the execution's, or NONE if it is empty */
    bool open;         /* an output whose shape depends on data */
    bool reshaped;     /* since this was last cleared */
} end;

struct nnport_signature {
    nnport_session *session;
    entry_point *entry;
    variant *variant;
    rt_execution *execution; /* NULL if there is nothing to compute */
    bool resized;            /* since it was prepared */
    bool bound;              /* the execution has every end's `given` */
    uint64_t epoch;          /* the session's, when it was prepared */

    uint64_t time_limit_ns;
    nnport_profiler profiler;
    void *profiler_user;
    atomic_bool interrupted;

    end *ends;
    nnport_signature_tensor tensors[]; /* inputs, then outputs */
};

static inline uint32_t input_count_of(const nnport_signature *s) {
    return s->entry->ends.input_count;
}
static inline uint32_t end_count_of(const nnport_signature *s) {
    return input_count_of(s) + s->entry->ends.output_count;
}

int nnport_signature_open(nnport_session *session, const char *name, nnport_signature **out);
/* These two prepare nothing. */
int nnport_signature_open_graph(nnport_session *session, uint32_t graph, nnport_signature **out);
int nnport_signature_open_successor(const nnport_signature *s, nnport_numbers tensors,
                                    nnport_signature **out);
/* One whose tensors are still to be filled in. */
int nnport_signature_allocate(nnport_session *session, entry_point *entry, nnport_signature **out);
void nnport_signature_close(nnport_signature *s);
/* Of any end. A new `data` is zeroed. On failure nothing changes. */
int nnport_signature_set_shape(nnport_signature *s, uint32_t index, const nnport_shape *shape);
int nnport_signature_update(nnport_signature *s);
int nnport_signature_execute(nnport_signature *s, const void *const *inputs, void *const *outputs);

static inline bool is_up_to_date(const nnport_signature *s) {
    return s->variant && !s->resized && s->epoch == s->session->epoch;
}

#endif
