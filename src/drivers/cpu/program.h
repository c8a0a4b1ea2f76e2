/* What the compiler works on and the scheduler runs: a list of nodes that read and write values.
 *
 * A value is only bytes. Shapes and quantisation belong to the nodes, so a reshape is nothing at
 * all. Floats are float32 and 8-bit data is unsigned; other forms are converted at the graph's
 * edges. */
#ifndef NNPORT_CPU_PROGRAM_H
#define NNPORT_CPU_PROGRAM_H

#include <math.h>
#include <setjmp.h>
#include <stdatomic.h>

#include "base/arith.h"
#include "base/status.h"
#include "drivers/cpu/formats.h"
#include "drivers/cpu/loops.h"

typedef struct program program;
typedef struct node node;
typedef struct value value;
typedef struct node_kind node_kind;

#define NO_LIMITS ((limits){-INFINITY, INFINITY, 0})

typedef enum { IN_ARENA, IN_CONSTANT, IN_INPUT, IN_OUTPUT, IN_SCRATCH, IN_STRIP } place;

struct value {
    size_t bytes;
    place place;
    size_t at; /* its offset in the arena or in scratch, or the index of its argument or pool */
    size_t strip_bytes; /* IN_STRIP: scratch holds only the strips that a thread is at */
    node *producer;     /* NULL if it has none, or is written in pieces */
    uint32_t uses;

    /* A constant is in one of the graph's pools, or is ours. One with a recipe is computed
     * when asked for. */
    char *data;
    const nnport_pool *pool;
    bool has_lasting_address; /* in all the graphs that share the store */
    node *recipe;
    uint32_t recipe_depth;
    bool allocated; /* `data` is from malloc */
    /* once: if it is needed again it stays, or each of its many readers would compute it anew. */
    bool forgotten;

    struct entry *entry;         /* its place in the store */
    const struct narrow *narrow; /* what floats were widened from: see lower/narrow.h */

    value *same_as; /* set by a pass, for nnport_prune to redirect the readers */
    void *note;     /* for the current pass; nnport_prune clears it */
    value *older;
};

/* One axis of a sliding window: output o reads inputs o * stride - before + tap * dilation. */
typedef struct {
    uint32_t size, out, kernel, stride, dilation, before;
} axis;

static inline axis pointwise_axis(uint32_t size) { return (axis){size, size, 1, 1, 1}; }
static inline uint32_t axis_span(const axis *a) { return (a->kernel - 1) * a->dilation + 1; }

/* The geometry of a filter or a pool over NHWC images. A dense layer is a 1x1 convolution of an
 * image that is one pixel wide. */
typedef struct {
    uint32_t batches, channels, out_channels;
    axis y, x;
} window;

/* What a window node does to its sums, and where it puts the results. */
typedef struct {
    limits limits;
    quantised_sum sum;            /* with the residual */
    bool gates;                   /* the residual multiplies the result, and is not added */
    map after;                    /* applied last */
    size_t out_offset, out_pitch; /* where its output is a piece of a larger value; else 0 */
} epilogue;

/* How a window node's plan divides its work. */
typedef struct {
    uint32_t block_rows, block_channels; /* a unit */
    uint32_t rows_at_once;               /* of the output, that one call of a kernel takes */
    uint32_t rows_under;                 /* a depthwise filter or a pool */
    bool staged;                         /* its input is copied to scratch, with any padding */
    bool widens_panels;                  /* each into scratch, for the kernel of the wider format */
    bool streams_weights;                /* for one row, and too large to wait in L2 */
    const ptrdiff_t *taps;               /* where each run of a filter starts */
    const char *padding;                 /* a row of zero points */
} tiling;

/* A window node that multiplies an image by IN_WEIGHTS, which has a factor for each channel. */
typedef struct {
    const pair *product;
    int factors; /* which of its two inputs they are */
} scaling;

/* Indices of a node's inputs. Once it is planned, IN_WEIGHTS is packed and holds the
 * next three too. */
enum {
    IN_DATA,
    IN_WEIGHTS,
    IN_BIAS,
    IN_SCALES,
    IN_ZERO_POINTS,
    IN_RESIDUAL,
    IN_STEP,
    MAX_NODE_INPUTS
};

/* All that a node which packs weights knows of them. It has no padding. */
typedef struct {
    product product;
    uint32_t filter_height, filter_width;
} packing;

/* Products of matrices that differ from batch to batch. */
typedef struct {
    product product; /* one of them */
    uint32_t rows;
    limits limits;
    loops batches; /* over the output, a and b */
    ptrdiff_t a_pitch;
} matmul;

/* An array seen as [outer][length][inner], for nodes that work along the middle. */
typedef struct {
    size_t outer, length, inner, size;
    union {
        struct {
            fold_kernel *kernel; /* NULL, or what takes the place of the kind's */
            fold_kind kind;
            fold_job job; /* with its offset, scale and limits */
        } fold;
        float beta; /* of a softmax; if it is quantised, times the scale */
    };
} along_axis;

/* An element-wise node with inputs of any sizes and strides. */
typedef struct {
    const formula *formula;
    size_t count;
    const loops *inputs[MAX_FORMULA_INPUTS]; /* each as a copy to the order of the output */
} applied_formula;

typedef struct {
    uint32_t batches, height, width, out_height, out_width, channels;
    const blend *rows, *columns;
} resize;

/* Its result is, for each image, `slots` boxes, as many scores, as many labels, and their count. */
typedef struct {
    uint32_t batches, anchors, classes, deltas_each, slots, most, classes_each;
    int32_t first_label;
    float scales[4], min_score, iou_max;
} detector;

static inline size_t detections_bytes(const detector *d) { return ((size_t)d->slots * 6 + 1) * 4; }

typedef struct {
    size_t planes, height, width;
    double *roots; /* made by the plan */
} fourier;

typedef struct fixed_step fixed_step;

/* An operation that the reference computes. */
typedef struct {
    const nnport_host *host;
    const nnport_graph *graph;
    const nnport_operation *operation;
    /* Of each input in the node's input, then of each output in its output. */
    const size_t *offsets;
} handed_over;

/* Nodes that run interleaved, as one step. */
typedef struct {
    node **members;
    uint32_t count;
    size_t at_once; /* strips */
    /* For each member but the last: the rows kept of its output, and where in scratch. */
    const size_t *rings;
    const size_t *ring_at;
    const size_t *batches; /* for each member of a row chain: the rows that it makes at once */
} group;

struct node {
    const node_kind *kind;
    const kernels *k;
    value *in[MAX_NODE_INPUTS], *out;
    node *previous, *next;
    const node *leader; /* the group that it is in, if any */
    uint32_t *sources;  /* the operations that it computes: at first only its own */
    uint32_t source_count, own_source;

    /* Set by its kind's plan. */
    const char *kernel;
    size_t units;       /* independent pieces of work */
    size_t least_units; /* that are worth taking at once; 0 for any number */
    size_t scratch, scratch_at;
    uint64_t cycles; /* a rough cost */
    uint64_t multiplies;
    bool overreads; /* IN_DATA */

    size_t grain; /* units in a tile; set by the scheduler */

    /* Its parameters. A node of a small kind ends after the largest of the small ones. */
    union {
        struct {
            window window;
            product product; /* of a convolution */
            fold_kind pool;  /* of a pool */
            scaling scaling;
            uint32_t element_size;
            bool may_halve; /* its product may use float16 arithmetic */
            epilogue epilogue;
            tiling tiling;
        };
        packing packing;
        matmul matmul;
        along_axis lanes;
        resize resize;
        detector detector;
        fourier fourier;
        const fixed_step *fixed;
        void *parameters; /* of a kind that has a `parameter_size` */
        applied_formula applied;
        handed_over handed_over;
        group group;
        struct {
            loops *loops; /* for all three of map, pair and copy */
            map map;
            pair pair;
            uint8_t flip; /* what a copy of bytes XORs them with */
        };
    };
};

/* Sets of optimisations that NNPORT_CPU_OFF can name. */
enum { OFF_WINOGRAD = 1, OFF_FUSION = 2 };

struct program {
    const nnport_host *host;
    const kernels *k;
    uint32_t off;
    uint32_t threads; /* that compiling may use */
    struct store *store;
    bool owns_store, has_turn;
    uint32_t own_pools; /* see nnport_prepare_options */
    node *first, *last;
    value *newest;
    uint32_t source; /* of the nodes being added */
    /* These keep a small model from making a huge program. */
    /* That the graph has, and that are computed from them while compiling. */
    uint64_t constant_bytes, folded_bytes;
    uint64_t claimed_bytes; /* by rules that unroll an operation or build tables for it */
    struct chunk *lasting, *temporary;
    jmp_buf out_of_memory;

    /* Set by the scheduler. */
    size_t arena_bytes, scratch_bytes;
    bool parallel;
    size_t footprint; /* the bytes that no other program is likely to share */
};

/* Zeroed memory that lives as long as the program. Compiling allocates only through this and
 * nnport_constant_value, and both jump to `out_of_memory` on failure, so that no pass has a failure
 * path. */
void *nnport_allocate(program *p, size_t count, size_t size);
#define NEW(p, type, count) ((type *)nnport_allocate(p, count, sizeof(type)))
/* The same for what no run reads. It goes when compiling ends. */
void *nnport_allocate_temporary(program *p, size_t count, size_t size);
#define TEMPORARY(p, type, count) ((type *)nnport_allocate_temporary(p, count, sizeof(type)))
void nnport_free_temporaries(program *p);
void nnport_free_program(program *p);
static inline _Noreturn void nnport_give_up(program *p) { longjmp(p->out_of_memory, 1); }

/* Values, nodes and their loops are temporary until nnport_settle, so no parameters may point to
 * them. */
value *nnport_new_value(program *p, size_t bytes);
/* A zeroed constant for the caller to fill. It may be overread. */
value *nnport_new_constant(program *p, size_t bytes);
void nnport_free_constant(value *v);
/* A node that is in no list yet. It writes a new value of `bytes`. */
node *nnport_new_node(program *p, const node_kind *kind, value *in, size_t bytes);
size_t nnport_node_bytes(const node_kind *kind);
/* NULL means at the end. */
void nnport_insert_before(program *p, node *position, node *n);
void nnport_unlink(program *p, node *n);
void nnport_add_sources(program *p, node *n, const node *absorbed);
loops *nnport_new_loops(program *p, const loops *l);
loops *nnport_keep_loops(program *p, const loops *l); /* a copy that lasts */
loops *nnport_flat_loops(program *p, size_t count, size_t out_size, size_t in_size);

#endif
