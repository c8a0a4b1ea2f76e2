/* The checks of setInput, setOutput and their FromMemory forms. */
#include "runtime/execution.h"

/* Only the dimensions of a type count, but all of it must be valid. */
static int refine_by_type(const nnport_graph *g, const ANeuralNetworksOperandType *type,
                          nnport_shape *shape, nnport_status *st) {
    nnport_operand operand;
    TRY(nnport_operand_from_type(type, g->flags & NNPORT_GRAPH_EXTENDED, &operand, st));
    nnport_shape given = operand.shape;
    if (!type->dimensionCount) given.rank = shape->rank == NNPORT_UNKNOWN ? NNPORT_UNKNOWN : 0;
    bool agree = nnport_shapes_agree(shape, &given);
    for (uint32_t i = 0; agree && shape->rank != NNPORT_UNKNOWN && i < shape->rank; i++)
        agree = shape->dim[i] == NNPORT_UNKNOWN || given.dim[i] != NNPORT_UNKNOWN;
    if (!agree)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the type has the shape %s, but the model declares %s",
                           SHAPE_TEXT(&given), SHAPE_TEXT(shape));
    shape_refine(shape, &given);
    return 0;
}

static int check_length(const rt_execution *e, int32_t type, const nnport_shape *shape,
                        size_t length, nnport_status *st) {
    if (!shape_is_known(shape) || type == OEM_SCALAR) return 0;
    const uint64_t size = byte_size(type, shape);
    if (length == size || (e->padded && length > size)) return 0;
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                       "the length is %zu bytes, expected %s%llu for %s %s", length,
                       e->padded ? "at least " : "", (unsigned long long)size,
                       nnport_type_name(type), SHAPE_TEXT(shape));
}

static int bind(rt_execution *e, role use, const offered_buffer *offer, nnport_status *st) {
    const nnport_graph *g = e->compilation->model->graph;
    const nnport_operand *o = &g->operands[(use.output ? g->outputs : g->inputs)[use.index]];
    binding *b = &e->bindings[(use.output ? e->input_count : 0) + use.index];
    rt_memory *m = offer->memory;
    layout given = layout_of(o);
    size_t length = offer->length;
    given.omitted = !m && !offer->buffer;

    if (offer->type) TRY(refine_by_type(g, offer->type, &given.shape, st));
    if (!use.output && !given.omitted && !shape_is_known(&given.shape))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the shape is %s: pass a type that gives every dimension",
                           SHAPE_TEXT(&given.shape));
    if (m) TRY(nnport_memory_check_use(m, use, &given.shape, offer->offset, &length, st));
    if (length > MAX_TENSOR_BYTES)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the length is %zu bytes, expected less than 4 GiB", length);
    if (b->bound) return nnport_fail(st, ANEURALNETWORKS_BAD_STATE, "it has been set before");
    if (!given.omitted) TRY(check_length(e, o->type, &given.shape, length, st));

    void *buffer =
        (void *)(m && m->pool.data ? (const char *)m->pool.data + offer->offset : offer->buffer);
    const bool on_device = m && m->device,
               aligned = !((uintptr_t)buffer & (element_alignment(o->type) - 1));
    if (on_device) buffer = m->buffer;
    slot v = {given,
              false,
              on_device,
              use.output ? (uint32_t)length : 0,
              aligned ? buffer : NULL,
              aligned ? length : 0};
    if (!use.output) TRY(slot_reserve(&v, length, st));
    *b = (binding){v, given.shape, (uint32_t)length, buffer, m, .bound = true};
    if (m) ref_take(&m->references);
    if (m && m->desc) shape_refine(&b->declared, &m->desc->operand.shape);
    e->uses_buffers |= on_device;
    e->may_synchronise |= m && m->coherence != COHERENT;
    e->bound_count++;
    return 0;
}

int nnport_execution_bind(rt_execution *e, bool output, int32_t index, const offered_buffer *offer,
                          nnport_status *st) {
    TRY(nnport_check_position(e->compilation, output, index, st));
    const int rc = bind(e, (role){e->compilation->serial, (uint32_t)index, output}, offer, st);
    if (rc) nnport_status_prefix(st, "%s %d", output ? "output" : "input", index);
    return rc;
}

int nnport_execution_rebind(rt_execution *e, uint32_t index, void *buffer, size_t length,
                            placing how, nnport_status *st) {
    const nnport_graph *g = e->compilation->model->graph;
    const bool output = index >= e->input_count;
    const nnport_operand *o =
        &g->operands[output ? g->outputs[index - e->input_count] : g->inputs[index]];
    binding *b = &e->bindings[index];
    if (!b->bound) {
        *b = (binding){{layout_of(o)}, o->shape, .bound = true};
        e->bound_count++;
    }
    if (buffer != b->buffer) e->serial = 0;
    const bool direct =
        !(how & BOUND_THROUGH_COPY) && !((uintptr_t)buffer & (element_alignment(o->type) - 1));
    slot_free(&b->slot);
    b->slot.owned = false;
    b->slot.data = direct ? buffer : NULL;
    b->slot.capacity = direct ? length : 0;
    b->buffer = buffer;
    b->length = (uint32_t)length;
    b->grows = how & BOUND_GROWING;
    return output ? 0 : slot_reserve(&b->slot, length, st);
}
