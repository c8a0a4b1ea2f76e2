#include "runtime/model.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/environment.h"
#include "builder/draft.h"

int nnport_model_create(rt_model **out, nnport_status *st) {
    rt_model *m = calloc(1, sizeof *m);
    if (!m || !(m->builder = nnport_builder_create())) {
        free(m);
        return nnport_out_of_memory(st, "a model");
    }
    m->references = 1;
    *out = m;
    return nnport_builder_set_extended(m->builder, switched_on("NNPORT_EXTENDED"), st);
}

void nnport_model_release(rt_model *m) {
    if (!m || !ref_drop(&m->references)) return;
    nnport_builder_free(m->builder);
    for (uint32_t i = 0; i < m->memory_count; i++) nnport_memory_release(m->memories[i]);
    for (uint32_t i = 0; i < m->referenced_count; i++) nnport_model_release(m->referenced[i]);
    free(m->memories);
    free(m->referenced);
    free(m);
}

static int add_callees(rt_model *m, const nnport_builder *b, model_origin *origin,
                       nnport_status *st);

static int wrap(const nnport_builder *b, model_origin *origin, rt_model **out, nnport_status *st) {
    rt_model *m = calloc(1, sizeof *m);
    if (!m) return nnport_out_of_memory(st, "a model");
    *m = (rt_model){.references = 1,
                    .closed = true,
                    .graph = &b->graph,
                    .origin = origin,
                    .guard = origin->file->guard};
    const int rc = add_callees(m, b, origin, st);
    if (rc)
        nnport_model_release(m);
    else
        *out = m;
    return rc;
}

static int add_callees(rt_model *m, const nnport_builder *b, model_origin *origin,
                       nnport_status *st) {
    m->referenced = alloc_array(b->referenced_count, sizeof(rt_model *));
    if (!m->referenced) return nnport_out_of_memory(st, "a model");
    m->referenced_count = b->referenced_count;
    for (const nnport_operand *o = b->operands; o < b->operands + b->graph.operand_count; o++) {
        if (o->lifetime != NNPORT_SUBGRAPH) continue;
        rt_model **callee = &m->referenced[o->value.offset];
        TRY(wrap(builder_of(b->referenced[o->value.offset]), origin, callee, st));
        m->nesting = MAX(m->nesting, (*callee)->nesting + 1);
    }
    return 0;
}

int nnport_model_adopt(nnport_builder *graph, model_origin *origin, rt_model **out,
                       nnport_status *st) {
    TRY(wrap(graph, origin, out, st));
    (*out)->builder = graph;
    return 0;
}

static int check_guard(const rt_model *m, const guard *g, nnport_status *st) {
    if (!g || !m->guard || g == m->guard) return 0;
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                       "the model already takes constants from another file");
}

static int refer_to_memory(rt_model *m, int32_t index, rt_memory *source, size_t offset,
                           size_t length, nnport_status *st) {
    TRY(check_guard(m, source->guard, st));
    if (!RESERVE(m->memories, m->memory_capacity, m->memory_count + 1))
        return nnport_out_of_memory(st, "a constant");
    TRY(nnport_builder_set_value_from_pool(m->builder, index, &source->pool, offset, length, st));
    if (m->memory_count && m->memories[m->memory_count - 1] == source) return 0;
    ref_take(&source->references);
    m->memories[m->memory_count++] = source;
    if (source->guard) m->guard = source->guard;
    return 0;
}

/* A constant in a dma-buf is copied at once, so that neither a driver nor a helper process has to
 * synchronise. */
int nnport_model_use_memory(rt_model *m, int32_t index, rt_memory *source, size_t offset,
                            size_t length, nnport_status *st) {
    if (source->desc)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "memory from a descriptor cannot be a constant");
    rt_memory *copy;
    TRY(nnport_memory_copy_if_dma_buf(source, offset, length, &copy, st));
    const int rc = refer_to_memory(m, index, copy ? copy : source, copy ? 0 : offset, length, st);
    nnport_memory_release(copy);
    return rc;
}

int nnport_model_use_model(rt_model *m, int32_t index, rt_model *other, nnport_status *st) {
    if (other->nesting == MAX_NESTING)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "models may be nested at most %d deep",
                           MAX_NESTING);
    TRY(check_guard(m, other->guard, st));
    if (!RESERVE(m->referenced, m->referenced_capacity, m->referenced_count + 1))
        return nnport_out_of_memory(st, "a referenced model");
    TRY(nnport_builder_set_value_from_graph(m->builder, index, other->graph, st));
    ref_take(&other->references);
    m->referenced[m->referenced_count++] = other;
    if (other->guard) m->guard = other->guard;
    m->nesting = MAX(m->nesting, other->nesting + 1);
    return 0;
}

int nnport_model_finish(rt_model *m, nnport_status *st) {
    m->closed = true;
    for (uint32_t i = 0; i < m->memory_count; i++)
        if (m->memories[i]->protect & ~(PROT_READ | PROT_WRITE))
            return nnport_fail(
                st, ANEURALNETWORKS_BAD_DATA,
                "a memory of constants has protection %#x, expected only PROT_READ and PROT_WRITE",
                m->memories[i]->protect);
    const nnport_graph *graph;
    TRY(nnport_builder_finish(m->builder, &graph, st));
    m->graph = graph;
    return 0;
}
