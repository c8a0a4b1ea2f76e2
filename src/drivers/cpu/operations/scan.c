/* CUMSUM. */
#include "drivers/cpu/operations/operation.h"
#include "ops/families/reduction.h"

/* The input is [outer][length][inner]. */
typedef struct {
    size_t outer, length, inner;
    int32_t type;
    bool exclusive, backward;
} scan;

enum { COLUMNS = 64, ROWS = 4 }; /* that are summed side by side */

/* Defines a function that sums `count` lanes, which start `apart` elements from each other. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define SUMS(name, T, Sum)                                                                     \
    INLINE void name(const scan s, const T *x, T *y, const size_t count, const size_t apart) { \
        Sum sums[COLUMNS];                                                                     \
        for (size_t i = 0; i < count; i++) sums[i] = 0;                                        \
        const ptrdiff_t step = s.backward ? -(ptrdiff_t)s.inner : (ptrdiff_t)s.inner;          \
        ptrdiff_t at = s.backward ? (ptrdiff_t)((s.length - 1) * s.inner) : 0;                 \
        for (size_t i = 0; s.exclusive && i < count; i++) y[at + i * apart] = 0;               \
        const ptrdiff_t ahead = s.exclusive ? step : 0;                                        \
        for (size_t left = s.length - s.exclusive; left; left--, at += step)                   \
            _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) {                       \
                sums[i] += x[at + i * apart];                                                  \
                y[at + ahead + i * apart] = (T)sums[i];                                        \
            }                                                                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

SUMS(sum_floats, float, double)
SUMS(sum_32, uint32_t, uint32_t)
SUMS(sum_64, uint64_t, uint64_t)

INLINE void sum(const scan *s, const void *x, void *y, const size_t count, const size_t apart) {
    if (s->type == I32)
        sum_32(*s, x, y, count, apart);
    else if (s->type == I64)
        sum_64(*s, x, y, count, apart);
    else
        sum_floats(*s, x, y, count, apart);
}

/* A unit of work is one lane. The scheduler gives each thread ranges of them, by `cycles`. */
static void plan(program *p, node *n) {
    (void)p;
    const scan *s = n->parameters;
    n->kernel = "running sums";
    n->units = s->outer * s->inner;
    n->least_units = s->inner > 1 ? MIN(s->inner, COLUMNS) : ROWS;
    n->cycles = n->units * s->length;
}

static void run(const node *n, worker *w, size_t begin, size_t end) {
    const scan *s = n->parameters;
    const size_t size = s->type == I64 ? 8 : 4;
    for (size_t count; begin < end; begin += count) {
        const size_t inner = begin % s->inner, at = ((begin - inner) * s->length + inner) * size;
        const char *x = address_of(w, n->in[IN_DATA]) + at;
        char *y = address_of(w, n->out) + at;
        if (s->inner > 1) {
            count = MIN(MIN(end - begin, s->inner - inner), COLUMNS);
            sum(s, x, y, count, 1);
        } else if (end - begin >= ROWS) {
            count = ROWS;
            sum(s, x, y, ROWS, s->length);
        } else {
            count = 1;
            sum(s, x, y, 1, 0);
        }
    }
}

static const node_kind scan_kind = {plan, run, .parameter_size = sizeof(scan), .folds = true};

static void running_sums(const op *o) {
    const view x = nnport_arrange(o->p, nnport_input(o, INPUT), PLAIN_ORDER);
    const uint32_t d = axis_at(o, CUMSUM_AXIS, 0, x.shape.rank);
    node *n = nnport_new_node(o->p, &scan_kind, x.value, x.value->bytes);
    *(scan *)n->parameters = (scan){.outer = shape_span(&x.shape, 0, d),
                                    .length = x.shape.dim[d],
                                    .inner = shape_span(&x.shape, d + 1, x.shape.rank),
                                    .type = in_operand(o, INPUT)->type,
                                    .exclusive = int_param(o, CUMSUM_EXCLUSIVE),
                                    .backward = int_param(o, CUMSUM_REVERSE)};
    nnport_set_output(o, OUTPUT,
                      nnport_view(nnport_add_node(o->p, n), x.size, x.shape, PLAIN_ORDER));
}

RULES(scan) = {
    {NNPORT_OP_CUMSUM, FLOATS | INTEGERS, running_sums},
    {0},
};
