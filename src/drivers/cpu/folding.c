#include "drivers/cpu/folding.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/pages.h"
#include "base/threads.h"
#include "drivers/cpu/node_kind.h"
#include "drivers/cpu/thread_state.h"

enum { MAX_RECIPE_DEPTH = 8, LEAST_SHARED_CYCLES = 40000 };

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
    thread_state owners;
    enter_kernels(n->k, &owners);
    worker w = {.scratch = e->scratch + member * e->scratch_pitch};
    n->kind->run(n, &w, begin * e->grain, MIN(end * e->grain, n->units));
    leave_kernels(n->k, &owners);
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

/* One fault may map a whole huge page of a file. So all that shares one with the bytes goes too,
 * and comes back if it is read. */
static void drop_file_pages(const nnport_pool *file, const char *data, size_t bytes) {
    const char *start = (const char *)file->data, *end = data + bytes;
    const size_t mapped_before = (size_t)(data - start) + (uintptr_t)start % (size_t)getpagesize();
    const size_t before = MIN((uintptr_t)data % HUGE_PAGE, mapped_before);
    const size_t after = MIN(-(uintptr_t)end % HUGE_PAGE, (size_t)(start + file->length - end));
    madvise((void *)(data - before), before + bytes + after, MADV_DONTNEED);
}

void nnport_drop_all_file_pages(const program *p) {
    const nnport_pool *last = NULL;
    for (const value *v = p->newest; v; v = v->older) {
        if (!v->pool || v->pool == last || !v->pool->discardable) continue;
        last = v->pool;
        drop_file_pages(last, (const char *)last->data, last->length);
    }
}

void nnport_forget_constant(value *v) {
    if (v->uses) return;
    if (v->pool && v->pool->discardable && v->bytes >= (size_t)getpagesize())
        drop_file_pages(v->pool, v->data, v->bytes);
    if (!v->recipe || !v->data || v->forgotten) return;
    nnport_free_constant(v);
    v->forgotten = true;
    for (int i = 0; i < MAX_NODE_INPUTS; i++)
        if (v->recipe->in[i]) nnport_forget_constant(v->recipe->in[i]);
}
