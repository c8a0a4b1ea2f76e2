/* Which steps run, in what order, and where their results lie. */
#include <stdlib.h>
#include <string.h>

#include "plan.h"

typedef struct {
    bool needed, varies, placed;
    uint32_t last_step;
} usage;

static void prune(plan *p, usage *uses) {
    uint32_t first = p->step_count;
    for (uint32_t i = p->step_count; i--;) {
        const step *s = &p->steps[i];
        if (!uses[s->buffers[Y]].needed && p->buffers[s->buffers[Y]].residence != ARGUMENT)
            continue;
        for (int port = A; port < PORTS; port++) uses[s->buffers[port]].needed = true;
        memmove(&p->steps[--first], s, sizeof *s);
    }
    p->step_count -= first;
    if (first) memmove(p->steps, p->steps + first, p->step_count * sizeof *p->steps);
}

static int fold(plan *p, usage *uses, nnport_status *st) {
    for (uint32_t i = 0; i < p->step_count; i++)
        for (int port = Y; port < PORTS; port++) {
            const uint32_t b = p->steps[i].buffers[port];
            uses[p->steps[i].buffers[Y]].varies |=
                uses[b].varies || p->buffers[b].residence == ARGUMENT;
        }
    for (uint32_t i = 0; i < p->step_count; i++)
        p->folded_count += !uses[p->steps[i].buffers[Y]].varies;
    if (!p->folded_count) return 0;
    step *sorted = malloc(p->step_count * sizeof *sorted);
    if (!sorted) return out_of_memory(st);
    for (uint32_t i = 0, once = 0, always = p->folded_count; i < p->step_count; i++) {
        const uint32_t y = p->steps[i].buffers[Y];
        sorted[uses[y].varies ? always++ : once++] = p->steps[i];
        if (!uses[y].varies) p->buffers[y].residence = FOLDED;
    }
    free(p->steps);
    p->steps = sorted;
    return 0;
}

/* In blocks. Only so many holes are remembered, which keeps the time linear. */
enum { MOST_HOLES = 64 };

typedef struct {
    size_t top;
    int count;
    struct hole {
        size_t begin, end;
    } holes[MOST_HOLES];
} arena;

static size_t blocks_in(const buffer *b) { return (b->bytes + BLOCK - 1) / BLOCK; }

/* From the smallest hole that fits, or else at the top, together with any hole that ends there. */
static size_t take(arena *a, size_t blocks) {
    struct hole *best = NULL, *last = NULL;
    for (struct hole *h = a->holes; h < a->holes + a->count; h++) {
        if (h->end - h->begin >= blocks && (!best || h->end - h->begin < best->end - best->begin))
            best = h;
        if (h->end == a->top) last = h;
    }
    if (!best) best = last;
    const size_t begin = best ? best->begin : a->top;
    if (begin + blocks > a->top) a->top = begin + blocks;
    if (best && (best->begin += blocks) >= best->end) *best = a->holes[--a->count];
    return begin;
}

static void give_back(arena *a, struct hole freed) {
    for (int i = a->count; i--;) {
        struct hole *h = &a->holes[i];
        if (h->end == freed.begin)
            freed.begin = h->begin;
        else if (h->begin == freed.end)
            freed.end = h->end;
        else
            continue;
        *h = a->holes[--a->count];
    }
    if (a->count < MOST_HOLES && freed.end > freed.begin) a->holes[a->count++] = freed;
}

static void place(plan *p, usage *uses) {
    arena a = {0};
    for (uint32_t i = 0; i < p->step_count; i++)
        for (int port = Y; port < PORTS; port++) uses[p->steps[i].buffers[port]].last_step = i;
    for (uint32_t i = 0; i < p->step_count; i++) {
        step *s = &p->steps[i];
        buffer *y = &p->buffers[s->buffers[Y]];
        if (y->residence == TEMPORARY && !uses[s->buffers[Y]].placed) {
            y->block = (uint32_t)take(&a, blocks_in(y));
            uses[s->buffers[Y]].placed = true;
        }
        for (int port = Y; port < PORTS; port++) {
            const buffer *b = &p->buffers[s->buffers[port]];
            usage *use = &uses[s->buffers[port]];
            s->formats.of[port].block = b->block;
            if (use->placed && use->last_step == i) {
                give_back(&a, (struct hole){b->block, b->block + blocks_in(b)});
                use->placed = false;
            }
        }
    }
    p->arena_bytes = a.top * BLOCK;
}

int nnport_cl_schedule(plan *p, nnport_status *st) {
    usage *uses = calloc(p->buffer_count, sizeof *uses);
    if (!uses) return out_of_memory(st);
    prune(p, uses);
    const int rc = fold(p, uses, st);
    if (!rc) place(p, uses);
    free(uses);
    for (uint32_t i = 0; i < p->step_count; i++) {
        step *s = &p->steps[i];
        p->programs[program_for(p->side, s->kernel, s->variant)] = true;
        if (s->kernel == KERNEL_gather) {
            s->lookup.step = (int)i + 1;
            p->reports = true;
        }
    }
    return rc;
}
