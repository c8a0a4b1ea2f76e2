/* The nodes whose unit is one element: functions of one or two, and strided copies. */
#include <string.h>

#include "drivers/cpu/nodes/nodes.h"

#define X(CODE, name, in, out) [MAP_##CODE] = {#name, in, out},
static const struct {
    const char *name;
    uint8_t in, out;
} maps[] = {MAP_KINDS(X)};
#undef X

#define X(CODE, name, size) [PAIR_##CODE] = #name,
static const char *const pair_names[] = {PAIR_KINDS(X)};
#undef X

size_t nnport_map_in_size(map_kind kind) { return maps[kind].in; }
size_t nnport_map_out_size(map_kind kind) { return maps[kind].out; }

static void plan_elements(node *n, const char *kernel, size_t cycles_per_vector) {
    const loops *l = &n->loops;
    const size_t line = l->loop[0].length, bytes = line * MAX(l->size[0], l->size[1]);
    n->kernel = kernel;
    n->units = l->count;
    n->least_units = l->depth > 1 && line <= 4096 ? line : 256;
    n->cycles =
        line ? l->count / line * (div_up(bytes, n->k->lanes * 4) * cycles_per_vector + 4) : 0;
}

static void plan_map(program *p, node *n) {
    (void)p;
    const bool transcendental = n->map.kind >= MAP_LOGISTIC && n->map.kind <= MAP_RSQRT;
    plan_elements(n, maps[n->map.kind].name, transcendental ? 12 : 4);
}

static void run_map(const node *n, worker *w, size_t begin, size_t end) {
    const char *x = address_of(w, n->in[0]) + begin * n->loops.size[1];
    n->k->map[n->map.kind](&n->map, x, address_of(w, n->out) + begin * n->loops.size[0],
                           end - begin, 1, end - begin);
}

static void plan_pair(program *p, node *n) {
    (void)p;
    plan_elements(n, pair_names[n->pair.kind], n->loops.size[0] == 1 ? 12 : 4);
}

/* Where a short line of one input repeats, as a scale for each channel does, this repeats it in
 * memory, so that the kernel sees long rows of whole vectors. It leaves `b` with the rows that are
 * left over. */
static void run_repeating(const node *n, block *b, int repeats) {
    enum { LONGEST = 128, VECTOR = 4 * MAX_LANES };
    const size_t size = n->loops.size[0], line = b->count * size, times = VECTOR / size;
    if (b->count > LONGEST || line % VECTOR == 0 || b->rows < 4 * times || b->pitch[repeats] ||
        !b->step[repeats] || !b->step[3 - repeats] || b->pitch[3 - repeats] != (ptrdiff_t)line)
        return;
    _Alignas(VECTOR) char lines[LONGEST * VECTOR];
    n->k->copy_rows(&(block){{lines, b->data[repeats]}, {0}, {(ptrdiff_t)line, 0}, line, times});
    block wide = *b;
    wide.data[repeats] = lines, wide.count *= times, wide.rows /= times;
    for (int i = 0; i < 3; i++) {
        wide.pitch[i] *= (ptrdiff_t)times;
        b->data[i] += wide.pitch[i] * (ptrdiff_t)wide.rows;
    }
    b->rows %= times;
    n->k->pair[n->pair.kind](&n->pair, &wide);
}

static void run_pair(const node *n, worker *w, size_t begin, size_t end) {
    char *const data[3] = {address_of(w, n->out), address_of(w, n->in[0]), address_of(w, n->in[1])};
    while (begin < end) {
        block b = block_at(&n->loops, data, begin, end);
        begin += b.rows * b.count;
        if (b.rows > 1) run_repeating(n, &b, b.pitch[1] ? 2 : 1);
        n->k->pair[n->pair.kind](&n->pair, &b);
    }
}

static bool is_contiguous(const loops *l) {
    return l->loop[0].stride[0] == (ptrdiff_t)l->size[0] &&
           l->loop[0].stride[1] == (ptrdiff_t)l->size[0];
}

static void make_second(loops *l, uint32_t d) {
    const loop second = l->loop[1];
    l->loop[1] = l->loop[d], l->loop[d] = second;
}

static void plan_copy(program *p, node *n) {
    (void)p;
    loops *l = &n->loops;
    if (is_contiguous(l)) {
        /* A block is two loops deep, so the second should not be a short one. */
        if (l->depth > 2 && l->loop[1].length < MIN(8, l->loop[2].length)) make_second(l, 2);
        plan_elements(n, "copy", 3);
        return;
    }
    /* The loop that is contiguous in the source comes second, so that blocks are transposes. */
    for (uint32_t d = 2; d < l->depth; d++)
        if (l->loop[d].stride[1] == (ptrdiff_t)l->size[1]) {
            make_second(l, d);
            break;
        }
    plan_elements(n, "transpose", 16);
    if (l->depth > 1) n->least_units = l->loop[0].length * MIN(MAX_LANES, l->loop[1].length);
}

static inline __attribute__((always_inline)) void copy_elements(block b, const size_t size) {
    for (; b.rows; b.rows--, b.data[0] += b.pitch[0], b.data[1] += b.pitch[1])
        for (ptrdiff_t i = 0; i < (ptrdiff_t)b.count; i++)
            // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a copy always has its two
            // operands
            memcpy(b.data[0] + i * b.step[0], b.data[1] + i * b.step[1], size);
}

static void run_copy(const node *n, worker *w, size_t begin, size_t end) {
    char *const data[3] = {address_of(w, n->out), address_of(w, n->in[0])};
    const size_t size = n->loops.size[0];
    while (begin < end) {
        block b = block_at(&n->loops, data, begin, end);
        begin += b.rows * b.count;
        if (is_contiguous(&n->loops))
            b.count *= size, n->k->copy_rows(&b);
        else if (size == 4 && b.step[0] == 4 && b.pitch[1] == 4 && b.rows > 2)
            n->k->transpose(b.data[1], b.step[1], b.data[0], b.pitch[0], b.count, b.rows);
        else if (size == 1)
            copy_elements(b, 1);
        else if (size == 2)
            copy_elements(b, 2);
        else if (size == 4)
            copy_elements(b, 4);
        else
            copy_elements(b, 8);
    }
}

const node_kind nnport_map_kind = {plan_map, run_map, .folds = true};
const node_kind nnport_pair_kind = {plan_pair, run_pair, .folds = true};
const node_kind nnport_copy_kind = {plan_copy, run_copy, .folds = true};
