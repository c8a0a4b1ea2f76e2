#include "drivers/cpu/program.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/threads.h"
#include "drivers/cpu/nodes/nodes.h"

enum {
    CHUNK_BYTES = 16384,
    MAX_RECIPE_DEPTH = 8,
    MOST_IN_CHUNK = 256,
    LEAST_SHARED_CYCLES = 40000
};

typedef struct chunk {
    struct chunk *older;
    size_t used, size;
    max_align_t data[];
} chunk;

void *nnport_allocate(program *p, size_t count, size_t size) {
    const uint64_t wanted = saturating_mul(count, size);
    if (wanted > SIZE_MAX / 2) nnport_give_up(p);
    const size_t bytes = round_up(wanted, sizeof(max_align_t));
    if (!p->chunks || p->chunks->size - p->chunks->used < bytes) {
        chunk *c = calloc(1, sizeof *c + MAX(bytes, CHUNK_BYTES));
        if (!c) nnport_give_up(p);
        c->older = p->chunks;
        c->size = MAX(bytes, CHUNK_BYTES);
        p->chunks = c;
        p->footprint += c->size;
    }
    p->chunks->used += bytes;
    return (char *)p->chunks->data + p->chunks->used - bytes;
}

void nnport_free_program(program *p) {
    for (value *v = p->newest; v; v = v->older) nnport_free_constant(v);
    for (chunk *c = p->chunks, *older; c; c = older) {
        older = c->older;
        free(c);
    }
    free(p);
}

value *nnport_new_value(program *p, size_t bytes) {
    value *v = NEW(p, value, 1);
    v->bytes = bytes;
    v->older = p->newest;
    return p->newest = v;
}

value *nnport_new_constant(program *p, size_t bytes) {
    value *v = nnport_new_value(p, bytes);
    v->place = IN_CONSTANT;
    v->allocated = bytes > MOST_IN_CHUNK;
    v->data =
        v->allocated ? calloc(1, saturating_add(bytes, OVERREAD)) : NEW(p, char, bytes + OVERREAD);
    if (!v->data) nnport_give_up(p);
    return v;
}

node *nnport_new_node(program *p, const node_kind *kind, value *in, size_t bytes) {
    node *n = NEW(p, node, 1);
    n->kind = kind;
    n->k = p->k;
    n->in[IN_DATA] = in;
    n->out = nnport_new_value(p, bytes);
    n->out->producer = n;
    n->sources[n->source_count++] = p->source;
    return n;
}

void nnport_insert_before(program *p, node *position, node *n) {
    n->next = position;
    n->previous = position ? position->previous : p->last;
    *(n->previous ? &n->previous->next : &p->first) = n;
    *(position ? &position->previous : &p->last) = n;
}

void nnport_unlink(program *p, node *n) {
    *(n->previous ? &n->previous->next : &p->first) = n->next;
    *(n->next ? &n->next->previous : &p->last) = n->previous;
}

void nnport_add_sources(node *n, const node *absorbed) {
    for (uint32_t i = 0; i < absorbed->source_count && n->source_count < MAX_SOURCES; i++)
        if (!n->source_count || n->sources[n->source_count - 1] != absorbed->sources[i])
            n->sources[n->source_count++] = absorbed->sources[i];
}

/* Past its allowance a program computes from constants as it does from inputs: in each run, and
 * in the arena. */
static bool may_fold(program *p, size_t bytes) {
    enum { ALWAYS_ALLOWED = 256 << 20, MOST_TIMES_THE_CONSTANTS = 32 };
    if (p->folded_bytes + bytes > ALWAYS_ALLOWED + MOST_TIMES_THE_CONSTANTS * p->constant_bytes)
        return false;
    p->folded_bytes += bytes;
    return true;
}

bool nnport_reads_only_constants(const node *n) {
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (n->in[i] && n->in[i]->place != IN_CONSTANT) return false;
    return true;
}

void nnport_make_recipe(node *n) {
    n->out->place = IN_CONSTANT;
    n->out->producer = NULL;
    n->out->recipe = n;
}

value *nnport_add_node(program *p, node *n) {
    value *v = n->out;
    if (!n->kind->folds || !nnport_reads_only_constants(n) || !may_fold(p, v->bytes)) {
        nnport_insert_before(p, NULL, n);
        return v;
    }
    nnport_make_recipe(n);
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (n->in[i]) v->recipe_depth = MAX(v->recipe_depth, n->in[i]->recipe_depth);
    if (++v->recipe_depth > MAX_RECIPE_DEPTH) {
        nnport_constant_value(p, v);
        v->recipe = NULL;
        v->recipe_depth = 0;
    }
    return v;
}

static void allocate_constant(program *p, value *v) {
    if (!(v->data = nnport_alloc_aligned(v->bytes + OVERREAD))) nnport_give_up(p);
    v->allocated = true;
}

void nnport_add_pieces(program *p, node **pieces, size_t count, value *whole) {
    bool constant = true;
    for (size_t i = 0; i < count; i++) constant &= nnport_reads_only_constants(pieces[i]);
    constant = constant && may_fold(p, whole->bytes);
    whole->place = constant ? IN_CONSTANT : IN_ARENA;
    if (constant) allocate_constant(p, whole);
    for (size_t i = 0; i < count; i++) {
        pieces[i]->out = whole;
        if (constant)
            nnport_evaluate_into(p, pieces[i], whole->data);
        else
            nnport_insert_before(p, NULL, pieces[i]);
    }
}

typedef struct {
    const node *node;
    size_t grain, scratch_pitch;
    char *scratch;
} evaluation;

static void evaluate_tiles(void *context, uint32_t member, uint32_t begin, uint32_t end) {
    const evaluation *e = context;
    const node *n = e->node;
    const uint64_t mode = float_mode();
    set_float_mode(COMPUTE_FLOAT_MODE);
    worker w = {.scratch = e->scratch + member * e->scratch_pitch};
    n->kind->run(n, &w, begin * e->grain, MIN(end * e->grain, n->units));
    set_float_mode(mode);
}

void nnport_evaluate_into(program *p, node *n, char *result) {
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (n->in[i]) nnport_constant_value(p, n->in[i]);
    n->kind->plan(p, n);
    if (!n->units) return;
    uint32_t threads = n->cycles < LEAST_SHARED_CYCLES ? 1 : p->threads;
    const size_t grain = round_up(div_up(n->units, 16 * (size_t)threads), MAX(n->least_units, 1));
    evaluation e = {n, grain, round_up(n->scratch, CACHE_LINE)};
    if (!(e.scratch = nnport_alloc_aligned(saturating_mul(e.scratch_pitch, threads))))
        nnport_give_up(p);
    char *const before = n->out->data;
    n->out->data = result;
    team *helpers = threads > 1 ? nnport_team_acquire(&threads) : NULL;
    if (helpers)
        nnport_team_run(helpers, evaluate_tiles, &e, div_up(n->units, grain));
    else
        evaluate_tiles(&e, 0, 0, div_up(n->units, grain));
    nnport_team_release(helpers);
    n->out->data = before;
    free(e.scratch);
}

const void *nnport_constant_value(program *p, value *v) {
    if (v->data || !v->recipe) return v->data;
    allocate_constant(p, v);
    nnport_evaluate_into(p, v->recipe, v->data);
    return v->data;
}

void nnport_free_constant(value *v) {
    if (!v->allocated) return;
    free(v->data);
    v->data = NULL;
    v->allocated = false;
}

void nnport_forget_constant(value *v) {
    if (v->uses) return;
    if (v->pool && v->pool->discardable) {
        /* Pages shared with a neighbour go too: they come back if it is read. */
        const size_t slack = (uintptr_t)v->data % (size_t)getpagesize();
        if (v->bytes >= (size_t)getpagesize())
            madvise(v->data - slack, v->bytes + slack, MADV_DONTNEED);
    }
    if (!v->recipe || !v->data || v->forgotten) return;
    nnport_free_constant(v);
    v->forgotten = true;
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (v->recipe->in[i]) nnport_forget_constant(v->recipe->in[i]);
}
