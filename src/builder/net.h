/* A graph that an importer is building. Adding an operation checks it, works out its shapes, and
 * computes it at once if it is small and its inputs are constants: that is how a converter's shape
 * arithmetic disappears. */
#ifndef NNPORT_BUILDER_NET_H
#define NNPORT_BUILDER_NET_H

#include <nnport/ops.h>

#include "base/half.h"
#include "base/shape.h"
#include "builder/builder.h"
#include "builder/constants.h"

#define NN(name) ANEURALNETWORKS_##name

/* Types that no operation takes: they exist only during the import. */
enum { COMPLEX = -1, HANDLE = -2 };

typedef struct net net;
typedef struct variable variable;
typedef struct projection projection;

/* A handle to an operand: a constant, which any net may use, or an input or result of one net. */
typedef struct value {
    int32_t type;
    int32_t part_type; /* of a COMPLEX: F64, or else it has F32 */
    bool omitted;
    nnport_shape shape; /* unknown, in part or whole, only where it depends on computed data */
    float scale;        /* 1 for narrow integers that the file gives no scale */
    float file_scale;   /* as the file has it: 0 for those, and set for a bias */
    int32_t zero_point;
    int32_t file_zero_point; /* of int32 and int64, whose `zero_point` is 0 */
    uint32_t channel_dim;
    const float *channel_scales;
    const void *data; /* of a constant */
    union {
        struct value *parts[2]; /* COMPLEX: real and imaginary */
        variable *variable;     /* HANDLE */
        net *callee;            /* MODEL: a finished one */
    };

    bool asked_for; /* as a constant, which it is not */
    bool shared;    /* an importer knows that it has more readers than one */

    /* Set if an operation writes it. */
    const net *maker;
    uint32_t operation; /* its position there */
    /* Other forms of it, made once, so that the turns of an unrolled loop share their weights. */
    struct value *as_float, *as_symmetric;
    struct value *as_stored; /* what an importer dequantised it from */
    projection *projections;
    /* The net that last gave it an index. */
    const net *user;
    uint32_t index;
} value;

/* Hears that the shape of a value, or its `data`, is needed but unknown. It returns only if it
 * cannot help. */
typedef struct lack_handler {
    void (*call)(struct lack_handler *self, const value *v, bool data);
} lack_handler;

struct net {
    scope *scope;
    const lasting_constants *constants; /* may be NULL in a net that is never finished */
    lack_handler *on_lack;              /* may be NULL */
    /* NULL, or what nnport_net_emit returns in place of each result: see rewrite/rewrite.h. */
    value *(*rewrite)(net *n, value *y);
    bool fold_all; /* computes constant operations whatever their size */
    /* These come with the first operation. */
    void **owner; /* the scope's hold on the builder */
    nnport_builder *builder;
    value **handles;  /* by index */
    uint32_t *needed; /* once it is pruned: by index, 0 or 1 */
    uint32_t handle_room;
    value *numbers[8], *truths[2], *twins[64];
};

/* Not a constant; with the type and quantisation of `like`, and no shape yet. */
value *nnport_net_value(net *n, const value *like);
/* Adds an operation in its longest explicit form. `out` holds new values. */
void nnport_net_add(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out,
                    uint32_t out_count);
/* Adds it as it stands: the outputs keep the shapes that they have. */
void nnport_net_append(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out,
                       uint32_t out_count);
/* nnport_net_add for one output, with the type and quantisation of `like`, or of the first input if
 * that is NULL. */
value *nnport_net_emit(net *n, const value *like, int32_t code, value *const *in,
                       uint32_t in_count);

#define VALUES(...) \
    (value *const[]){__VA_ARGS__}, (uint32_t)COUNT_OF(((value *const[]){__VA_ARGS__}))
#define EMIT_AS(n, like, code, ...) nnport_net_emit(n, like, code, VALUES(__VA_ARGS__))
/* The output is like the first input. */
#define EMIT(n, code, ...) nnport_net_emit(n, NULL, code, VALUES(__VA_ARGS__))
#define OF_TYPE(code) (&(const value){.type = (code)})

uint32_t nnport_net_size(const net *n); /* in operations */

/* The operation that writes a value, as its code and its inputs. */
typedef struct {
    int32_t code; /* -1 if there is none */
    uint32_t input_count;
} producer;

producer nnport_producer_of(const value *v);
value *nnport_producer_input(const value *v, uint32_t position);
/* Whether the shape of `v`, or its `data`, depends on the data of that input. */
bool nnport_producer_needs(const value *v, uint32_t position, bool data);
/* Whether it is a constant, or a short expression of constants, as converted weights are. */
bool nnport_is_of_constants(const value *v);
/* Such an expression, made again in another net. */
value *nnport_repeat_in(net *n, value *v);

/* Finishing takes two steps. The first makes each output a distinct result, and finds
 * what they need. */
void nnport_net_choose_outputs(net *n, value **outputs, uint32_t count);
bool nnport_net_needs(const net *n, const value *v);
/* The second drops the rest. The graph is the scope's, until it is taken or an outer net that
 * refers to it is finished. */
void nnport_net_finish(net *n, value *const *inputs, uint32_t input_count, value *const *outputs,
                       uint32_t output_count);
/* Takes a finished net's graph from the scope, with those that it refers to. */
nnport_builder *nnport_net_take(net *n);

/* For the files of this folder. Gives the value an index in the net's graph, and describes it there
 * as it is now. */
uint32_t nnport_net_declare(net *n, value *v);

static inline bool is_empty(const value *v) {
    return shape_is_known(&v->shape) && !shape_count(&v->shape);
}
static inline uint64_t length_of(const value *v) {
    return saturating_mul(shape_count(&v->shape), type_size(v->type));
}

#endif
