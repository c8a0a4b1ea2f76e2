/* The nodes whose unit is one element: functions, and strided copies. */
#include <string.h>

#include "base/alloc.h"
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
    const loops *l = n->loops;
    const size_t line = l->loop[0].length, bytes = line * MAX(l->size[0], l->size[1]);
    n->kernel = kernel;
    n->units = l->count;
    n->least_units = l->depth > 1 && line <= 4096 ? line : 256;
    n->cycles =
        line ? l->count / line * (div_up(bytes, n->k->lanes * 4) * cycles_per_vector + 4) : 0;
}

static void plan_map(program *p, node *n) {
    (void)p;
    if (n->map.kind == MAP_FORMULA) {
        plan_elements(n, n->map.formula->name, n->map.formula->cycles);
        return;
    }
    const bool transcendental = n->map.kind >= MAP_LOGISTIC && n->map.kind <= MAP_RSQRT;
    plan_elements(n, maps[n->map.kind].name, transcendental ? 12 : 4);
}

static void run_map(const node *n, worker *w, size_t begin, size_t end) {
    const char *x = address_of(w, n->in[0]) + begin * n->loops->size[1];
    n->k->map[n->map.kind](&n->map, x, address_of(w, n->out) + begin * n->loops->size[0],
                           end - begin, 1, end - begin);
}

static void plan_pair(program *p, node *n) {
    (void)p;
    const formula *f = n->pair.formula;
    if (f)
        plan_elements(n, f->name, f->cycles + 2);
    else
        plan_elements(n, pair_names[n->pair.kind], n->loops->size[0] == 1 ? 12 : 4);
}

/* Where a short line of one input repeats, as a scale for each channel does, this repeats it in
 * memory, so that the kernel sees long rows of whole vectors. It leaves `b` with the rows that are
 * left over. */
static void run_repeating(const kernels *k, const pair *f, block *b, int repeats) {
    enum { ROOM = 8192, VECTOR = 4 * MAX_LANES };
    const int moves = 3 - repeats;
    if (b->pitch[repeats] || !b->step[repeats] || !b->step[moves]) return;
    const size_t size = (size_t)b->step[moves], line = b->count * size;
    const size_t times = VECTOR / MIN(size, (size_t)b->step[0]);
    const bool dense =
        b->pitch[moves] == (ptrdiff_t)line && b->pitch[0] == b->step[0] * (ptrdiff_t)b->count;
    if (!dense || line * times > ROOM || (line % VECTOR == 0 && line > 2 * VECTOR) ||
        b->rows < 4 * times)
        return;
    _Alignas(VECTOR) char lines[ROOM];
    k->copy_rows(&(block){{lines, b->data[repeats]}, {0}, {(ptrdiff_t)line, 0}, line, times});
    block wide = *b;
    wide.data[repeats] = lines;
    wide.count *= times;
    wide.rows /= times;
    for (int i = 0; i < 3; i++) {
        wide.pitch[i] *= (ptrdiff_t)times;
        b->data[i] += wide.pitch[i] * (ptrdiff_t)wide.rows;
    }
    b->rows %= times;
    apply_pair(k, f, &wide);
}

void nnport_run_pair(const kernels *k, const pair *f, block b) {
    if (b.rows > 1) run_repeating(k, f, &b, b.pitch[1] ? 2 : 1);
    apply_pair(k, f, &b);
}

static inline void pair_block(const void *context, block b) {
    const node *n = context;
    if (b.rows > 1)
        nnport_run_pair(n->k, &n->pair, b);
    else
        apply_pair(n->k, &n->pair, &b);
}

static void run_pair(const node *n, worker *w, size_t begin, size_t end) {
    char *const data[3] = {address_of(w, n->out), address_of(w, n->in[0]), address_of(w, n->in[1])};
    each_block(n->loops, data, begin, end, pair_block, n);
}

static bool is_contiguous(const loops *l) {
    return l->loop[0].stride[0] == (ptrdiff_t)l->size[0] &&
           l->loop[0].stride[1] == (ptrdiff_t)l->size[0];
}

static void make_second(loops *l, uint32_t d) {
    const loop second = l->loop[1];
    l->loop[1] = l->loop[d];
    l->loop[d] = second;
}

static void plan_copy(program *p, node *n) {
    (void)p;
    loops *l = n->loops;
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
    plan_elements(n, "transpose", l->size[0] == 1 ? 24 : 8);
    /* A block takes whole cache lines of the source, and many of them. */
    const size_t rows = MAX(CACHE_LINE / l->size[0], div_up(1024, l->loop[0].length));
    if (l->depth > 1) n->least_units = l->loop[0].length * MIN(rows, l->loop[1].length);
}

typedef struct {
    const kernels *k;
    const loops *loops;
    uint8_t flip;
} copier;

static inline void copy_block(const void *context, block b) {
    const copier *c = context;
    b.flip = c->flip;
    if (!is_contiguous(c->loops)) {
        c->k->copy_elements(&b, c->loops->size[0]);
        return;
    }
    b.count *= c->loops->size[0];
    c->k->copy_rows(&b);
}

static void copy_range(const copier *c, char *to, char *from, size_t begin, size_t end) {
    each_block(c->loops, (char *[]){to, from, NULL}, begin, end, copy_block, c);
}

void nnport_copy_range(const kernels *k, const loops *l, char *to, char *from, size_t begin,
                       size_t end) {
    copy_range(&(copier){k, l}, to, from, begin, end);
}

static void run_copy(const node *n, worker *w, size_t begin, size_t end) {
    char *to = address_of(w, n->out), *from = address_of(w, n->in[0]);
    /* The two are the same if the output has taken the place of a dying input. */
    if (to == from) return;
    const loops *l = n->loops;
    if (l->depth > 1 || !is_contiguous(l)) {
        copy_range(&(copier){n->k, l, n->flip}, to, from, begin, end);
        return;
    }
    /* One run, as the state of a streaming model is, and too short to pay for finding blocks. */
    const size_t skipped = begin * l->size[0];
    n->k->copy_run(to + l->offset[0] + skipped, from + l->offset[1] + skipped,
                   (end - begin) * l->size[0], n->flip);
}

static void plan_formula(program *p, node *n) {
    (void)p;
    const formula *f = n->applied.formula;
    n->kernel = f->name;
    n->units = n->applied.count;
    n->least_units = 256;
    n->cycles = div_up(n->units, n->k->lanes) * (f->cycles + f->input_count);
}

/* An input that is not dense goes through a buffer, a part at a time. */
static void run_formula(const node *n, worker *w, size_t begin, size_t end) {
    enum { BUFFER_BYTES = 4096 };
    _Alignas(CACHE_LINE) char buffers[MAX_FORMULA_INPUTS][BUFFER_BYTES];
    const formula *f = n->applied.formula;
    size_t at_once = end - begin;
    bool dense[MAX_FORMULA_INPUTS];
    for (int i = 0; i < f->input_count; i++) {
        dense[i] = n->applied.inputs[i]->depth <= 1 && is_contiguous(n->applied.inputs[i]);
        if (dense[i]) continue;
        const size_t line = n->applied.inputs[i]->loop[0].length;
        at_once = MIN(at_once, (size_t)BUFFER_BYTES / f->in_sizes[i]);
        if (at_once > line) at_once -= at_once % line;
    }
    for (size_t at = begin; at < end; at += at_once) {
        const size_t count = MIN(at_once, end - at);
        const void *x[MAX_FORMULA_INPUTS];
        for (int i = 0; i < f->input_count; i++) {
            const loops *l = n->applied.inputs[i];
            char *data = address_of(w, n->in[i]);
            const size_t skipped = at * f->in_sizes[i];
            x[i] = dense[i] ? data + l->offset[1] + skipped : buffers[i];
            const bool one = l->depth == 1 && !l->loop[0].stride[1];
            const bool periodic =
                l->depth == 2 && !l->loop[1].stride[1] && at_once % l->loop[0].length == 0;
            const bool filled = at > begin && (one || periodic);
            if (dense[i] || filled) continue;
            // NOLINTNEXTLINE(performance-no-int-to-ptr): where element 0 would lie
            char *origin = (char *)((uintptr_t)buffers[i] - skipped);
            nnport_copy_range(n->k, l, origin, data, at, at + count);
        }
        f->run(address_of(w, n->out) + at * f->out_size, x, count);
    }
}

const node_kind nnport_map_kind = {plan_map, run_map, .small = true, .folds = true};
const node_kind nnport_pair_kind = {plan_pair, run_pair, .small = true, .folds = true};
const node_kind nnport_copy_kind = {plan_copy, run_copy, .small = true, .folds = true};
const node_kind nnport_formula_kind = {plan_formula, run_formula, .small = true, .folds = true};
