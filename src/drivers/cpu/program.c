#include "drivers/cpu/program.h"

#include <stdlib.h>
#include <string.h>

#include "drivers/cpu/node_kind.h"

enum { CHUNK_BYTES = 16384, MOST_IN_CHUNK = 256, MAX_SOURCES = 24 };

typedef struct chunk {
    struct chunk *older;
    size_t used, size;
    max_align_t data[];
} chunk;

static void *take(program *p, chunk **newest, size_t count, size_t size) {
    const uint64_t wanted = saturating_mul(count, size);
    if (wanted > SIZE_MAX / 2) nnport_give_up(p);
    const size_t bytes = round_up(wanted, _Alignof(max_align_t));
    chunk *c = *newest;
    if (!c || c->size - c->used < bytes) {
        if (!(c = calloc(1, sizeof *c + MAX(bytes, CHUNK_BYTES)))) nnport_give_up(p);
        c->older = *newest;
        c->size = MAX(bytes, CHUNK_BYTES);
        *newest = c;
        if (newest == &p->lasting) p->footprint += c->size;
    }
    c->used += bytes;
    return (char *)c->data + c->used - bytes;
}

static void free_chunks(chunk **newest) {
    for (chunk *c; (c = *newest); free(c)) *newest = c->older;
}

void *nnport_allocate(program *p, size_t count, size_t size) {
    return take(p, &p->lasting, count, size);
}

void *nnport_allocate_temporary(program *p, size_t count, size_t size) {
    return take(p, &p->temporary, count, size);
}

void nnport_free_temporaries(program *p) { free_chunks(&p->temporary); }

void nnport_free_program(program *p) {
    for (value *v = p->newest; v; v = v->older) nnport_free_constant(v);
    free_chunks(&p->temporary);
    free_chunks(&p->lasting);
    free(p);
}

value *nnport_new_value(program *p, size_t bytes) {
    value *v = TEMPORARY(p, value, 1);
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

void nnport_free_constant(value *v) {
    if (!v->allocated) return;
    free(v->data);
    v->data = NULL;
    v->allocated = false;
}

size_t nnport_node_bytes(const node_kind *kind) {
    enum { SMALL = offsetof(node, lanes) + sizeof(along_axis) };
    _Static_assert(offsetof(node, flip) < SMALL && sizeof(applied_formula) <= sizeof(along_axis),
                   "`lanes` is the largest of the small parameters");
    if (kind->parameter_size) return offsetof(node, parameters) + sizeof(void *);
    return kind->small ? SMALL : sizeof(node);
}

node *nnport_new_node(program *p, const node_kind *kind, value *in, size_t bytes) {
    node *n = nnport_allocate_temporary(p, 1, nnport_node_bytes(kind));
    if (kind->parameter_size) n->parameters = nnport_allocate(p, 1, kind->parameter_size);
    n->kind = kind;
    n->k = p->k;
    n->in[IN_DATA] = in;
    n->out = nnport_new_value(p, bytes);
    n->out->producer = n;
    n->own_source = p->source;
    n->sources = &n->own_source;
    n->source_count = 1;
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

void nnport_add_sources(program *p, node *n, const node *absorbed) {
    if (n->sources == &n->own_source) {
        n->sources = NEW(p, uint32_t, MAX_SOURCES);
        n->sources[0] = n->own_source;
    }
    for (uint32_t i = 0; i < absorbed->source_count && n->source_count < MAX_SOURCES; i++)
        if (!n->source_count || n->sources[n->source_count - 1] != absorbed->sources[i])
            n->sources[n->source_count++] = absorbed->sources[i];
}

loops *nnport_keep_loops(program *p, const loops *l) {
    return memcpy(nnport_allocate(p, 1, loops_bytes(l)), l, loops_bytes(l));
}

loops *nnport_new_loops(program *p, const loops *l) {
    return memcpy(nnport_allocate_temporary(p, 1, loops_bytes(l)), l, loops_bytes(l));
}

loops *nnport_flat_loops(program *p, size_t count, size_t out_size, size_t in_size) {
    loops l = start_loops(out_size, in_size, 0);
    wrap_loop(&l, (loop){count, {(ptrdiff_t)out_size, (ptrdiff_t)in_size}});
    return nnport_new_loops(p, &l);
}
