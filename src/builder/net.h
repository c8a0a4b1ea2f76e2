/* The NNAPI operations that a subgraph is lowered to. Adding one works out its shapes, and computes it at once if it is
 * small and its inputs are constants: that is how a converter's shape arithmetic disappears. */
#ifndef NNPORT_BUILDER_NET_H
#define NNPORT_BUILDER_NET_H

#include <nnport/ops.h>

#include "base/half.h"
#include "base/shape.h"
#include "base/scope.h"

#define NN(name) ANEURALNETWORKS_##name

/* Types that no operation takes: they exist only during the import. */
enum { COMPLEX = -1, HANDLE = -2 };

typedef struct net net;
typedef struct node node;
typedef struct variable variable;
typedef struct projection projection;

/* A constant, which any net may use, or an input or result of one net. */
typedef struct value {
    int32_t type;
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
        ANeuralNetworksModel *model;
    };

    /* Set if an operation writes it. */
    const net *maker;
    const node *source;
    /* Other forms of it, made once, so that the turns of an unrolled loop share their weights. */
    struct value *as_float, *as_symmetric;
    projection *projections;
    /* While `built` is being built. */
    const net *built;
    uint32_t operand;
    bool listed;
} value;

struct node {
    node *earlier;
    int32_t code;
    uint32_t in_count, out_count;
    value **operands; /* inputs, then outputs */
    blame blame;
};

struct net {
    scope *scope;
    node *last;
    uint32_t node_count;
    bool fold_all; /* computes constant operations whatever their size */
    value *numbers[8], *truths[2];
};

/* Not a constant; with the type and quantisation of `like`, and no shape yet. */
value *nnport_net_value(net *n, const value *like);
/* Adds an operation in its longest explicit form. `out` holds new values. */
void nnport_net_add(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out, uint32_t out_count);
/* Adds it as it stands: the outputs keep the shapes that they have. */
void nnport_net_append(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out,
                       uint32_t out_count);
/* nnport_net_add for one output, with the type and quantisation of `like`, or of the first input if that is NULL. */
value *nnport_net_emit(net *n, const value *like, int32_t code, value *const *in, uint32_t in_count);

#define VALUES(...) (value *const[]){__VA_ARGS__}, (uint32_t)COUNT_OF(((value *const[]){__VA_ARGS__}))
#define EMIT_AS(n, like, code, ...) nnport_net_emit(n, like, code, VALUES(__VA_ARGS__))
/* The output is like the first input. */
#define EMIT(n, code, ...) nnport_net_emit(n, NULL, code, VALUES(__VA_ARGS__))
#define OF_TYPE(code) (&(const value){.type = (code)})

/* The mapped file: constants that lie in it are passed by reference. */
typedef struct {
    const uint8_t *data;
    size_t size;
    ANeuralNetworksMemory *memory;
} mapped_file;

/* Makes a finished model, owned by the scope, of the operations that the outputs need. */
ANeuralNetworksModel *nnport_net_build(net *n, const mapped_file *file, value *const *inputs, uint32_t input_count,
                                       value *const *outputs, uint32_t output_count);

static inline bool is_empty(const value *v) { return shape_is_known(&v->shape) && !shape_count(&v->shape); }
static inline uint64_t length_of(const value *v) { return saturating_mul(shape_count(&v->shape), type_size(v->type)); }

#endif
