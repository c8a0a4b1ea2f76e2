#include "conform/arguments.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

/* Plain memory has a canary on either side, and is aligned for its elements and no more. Guarded
 * memory ends where a page that cannot be touched begins. Device memory passes through plain
 * memory. */
struct region {
    char *start, *data;
    size_t length, canary_after;
};

static const nnport_argument *original(const arguments *a, uint32_t i) {
    return i < a->in_count ? &a->model->inputs[i] : &a->model->outputs[i - a->in_count];
}

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static bool map_guarded(struct region *r, size_t length) {
    const size_t usable = round_up(CANARY_LENGTH + length, page_size());
    char *start = mmap(NULL, usable + page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return false;
    *r = (struct region){start, start + usable - length, usable + page_size()};
    return true;
}

static bool allocate_plain(struct region *r, size_t length, size_t element) {
    const size_t before = CANARY_LENGTH + element, total = before + length + CANARY_LENGTH;
    char *start = nnport_alloc_aligned(total);
    if (start) *r = (struct region){start, start + before, total, CANARY_LENGTH};
    return start;
}

int nnport_arguments_open(arguments *a, const nnport_graph *graph, nnport_status *st) {
    a->in_count = graph->input_count;
    a->count = graph->input_count + graph->output_count;
    a->at = alloc_array(a->count, sizeof *a->at);
    a->regions = alloc_array(a->count, sizeof *a->regions);
    if (!a->at || !a->regions) {
        a->count = 0;
        return nnport_out_of_memory(st, "arguments");
    }
    for (uint32_t i = 0; i < a->count; i++) {
        const size_t length = original(a, i)->length;
        const int32_t type =
            graph->operands[i < a->in_count ? graph->inputs[i] : graph->outputs[i - a->in_count]]
                .type;
        struct region *r = &a->regions[i];
        if (a->memory == GUARD_PAGES ? !map_guarded(r, length)
                                     : !allocate_plain(r, length, type_size(type)))
            return nnport_out_of_memory(st, "an argument");
        a->at[i] = (nnport_argument){r->data, length};
        if (a->memory != DEVICE_MEMORY || !length) continue;
        a->at[i].data = NULL;
        TRY(a->driver->create_buffer(a->driver->context, length, &a->at[i].buffer, st));
    }
    return 0;
}

void nnport_arguments_close(arguments *a) {
    for (uint32_t i = 0; i < a->count; i++) {
        const struct region *r = &a->regions[i];
        if (a->at[i].buffer) a->driver->free_buffer(a->at[i].buffer);
        if (a->memory != GUARD_PAGES)
            free(r->start);
        else if (r->start)
            munmap(r->start, r->length);
    }
    free(a->at);
    free(a->regions);
}

static int protect(const arguments *a, const struct region *r, int access, nnport_status *st) {
    if (a->memory != GUARD_PAGES || !mprotect(r->start, r->length - page_size(), access)) return 0;
    return nnport_out_of_memory(st, "guard pages");
}

int nnport_arguments_fill(arguments *a, bool decoy, nnport_status *st) {
    for (uint32_t i = 0; i < a->count; i++) {
        const struct region *r = &a->regions[i];
        const size_t length = a->at[i].length;
        TRY(protect(a, r, PROT_READ | PROT_WRITE, st));
        memset(r->data - CANARY_LENGTH, CANARY, CANARY_LENGTH + length + r->canary_after);
        memset(r->data, i < a->in_count ? 0 : POISON, length);
        if (i < a->in_count && !decoy && length) memcpy(r->data, original(a, i)->data, length);
        if (i < a->in_count) TRY(protect(a, r, PROT_READ, st));
        if (a->at[i].buffer) TRY(a->driver->write_buffer(a->at[i].buffer, r->data, length, st));
        a->at[i].shape = original(a, i)->shape;
    }
    return 0;
}

static int fetch(const arguments *a, uint32_t i, nnport_status *st) {
    return a->at[i].buffer
               ? a->driver->read_buffer(a->at[i].buffer, a->regions[i].data, a->at[i].length, st)
               : 0;
}

int nnport_arguments_collect(const arguments *a, nnport_status *st) {
    for (uint32_t i = a->in_count; i < a->count; i++) {
        TRY(fetch(a, i, st));
        if (original(a, i)->length)
            memcpy(original(a, i)->data, a->regions[i].data, original(a, i)->length);
    }
    return 0;
}

int nnport_arguments_check(const arguments *a, nnport_status *st) {
    for (uint32_t i = 0; i < a->count; i++) {
        const struct region *r = &a->regions[i];
        const size_t length = original(a, i)->length;
        const bool input = i < a->in_count;
        const char *kind = input ? "input" : "output";
        const uint32_t index = input ? i : i - a->in_count;
        if (input) TRY(fetch(a, i, st));
        if (!is_canary(r->data - CANARY_LENGTH, CANARY_LENGTH))
            return broken(st, "it wrote before the start of %s %u", kind, index);
        if (!is_canary(r->data + length, r->canary_after))
            return broken(st, "it wrote past the end of %s %u", kind, index);
        if (input && length && memcmp(r->data, original(a, i)->data, length) != 0)
            return broken(st, "it changed input %u", i);
    }
    return 0;
}
