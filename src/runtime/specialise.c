/* Turns a part into the graph that its driver prepares: every shape known, every parameter a
 * constant, every operation in normal form, and nothing left that only computes parameters or empty
 * tensors. */
#include "ops/infer.h"
#include "runtime/plan.h"

enum { CONSTANT_ALIGNMENT = 8 };

/* One operand of the part. */
typedef struct {
    tensor tensor;
    uint32_t emitted; /* its index in the driver's graph, or NONE */
    uint32_t stored;  /* where its data is in pool 0, or NONE */
    bool folded;      /* its data is ours to free */
    bool bounded;
} local;

typedef struct {
    const routine *r;
    const part *pt;
    nnport_status *st;
    local *locals;
    tensor *call; /* the inputs and outputs of the operation in hand */
    nnport_operand *operands;
    nnport_operation *operations;
    uint32_t *indices;
    char *pool;
    nnport_pool *pools; /* that one, then those of the model that the part uses */
    uint32_t call_capacity, operand_count, operand_capacity, operation_count, index_count,
        index_capacity;
    uint32_t pool_length, pool_capacity, pool_count, pools_capacity;
    uint64_t folded_bytes;
} draft;

static int out_of_memory(draft *d) { return nnport_out_of_memory(d->st, "a plan"); }
static uint64_t size_of(const tensor *t) { return t->omitted ? 0 : byte_size(t->type, &t->shape); }

static int store(draft *d, const tensor *t, uint32_t *offset) {
    const uint64_t at = round_up(d->pool_length, CONSTANT_ALIGNMENT), length = size_of(t);
    if (!RESERVE(d->pool, d->pool_capacity, at + length)) return out_of_memory(d);
    if (t->data && length) memcpy(d->pool + at, t->data, length);
    *offset = (uint32_t)at;
    d->pool_length = (uint32_t)(at + length);
    return 0;
}

static int add_index(draft *d, uint32_t operand) {
    if (!RESERVE(d->indices, d->index_capacity, d->index_count + 1)) return out_of_memory(d);
    d->indices[d->index_count++] = operand;
    return 0;
}

/* For a driver whose runs would read a guarded file. */
static int keep_from_file(draft *d, nnport_span *span, nnport_pool *pool) {
    if (!pool->discardable || d->pt->device->info.flags & NNPORT_KEEPS_CONSTANTS) return 0;
    const void *data = nnport_span_data(d->r->graph, *span);
    const void *kept = nnport_guard_keep(d->r->model->guard, data, span->length);
    if (kept == data) return 0;
    if (!kept) return out_of_memory(d);
    *pool = (nnport_pool){kept, span->length, .fd = -1};
    span->offset = 0;
    return 0;
}

/* Renumbers a span's pool for the driver's graph. Only the latest few are reused, which keeps
 * time linear. */
static int adopt_pool(draft *d, nnport_span *span) {
    enum { MOST_SEARCHED = 16 };
    if (span->pool + 1 < own_pool_count(d->r)) {
        span->pool++;
        return 0;
    }
    nnport_pool pool = d->r->graph->pools[span->pool];
    TRY(keep_from_file(d, span, &pool));
    for (span->pool = d->pool_count - 1; span->pool && d->pool_count - span->pool <= MOST_SEARCHED;
         span->pool--)
        if (same_pool(&d->pools[span->pool], &pool)) return 0;
    if (!RESERVE(d->pools, d->pools_capacity, d->pool_count + 1)) return out_of_memory(d);
    d->pools[span->pool = d->pool_count++] = pool;
    return 0;
}

/* Adds an operand to the driver's graph. `declared` is NULL for one that the normal form made up.
 * An operand that no operation of this graph writes is an input, unless its value is known. */
static int add_operand(draft *d, local *l, const nnport_operand *declared, bool written) {
    const tensor *t = &l->tensor;
    nnport_operand o =
        declared ? *declared : (nnport_operand){.type = t->type, .lifetime = NNPORT_TEMPORARY};
    o.shape = t->shape;
    o.scale = t->scale;
    o.zero_point = t->zero_point;
    if (o.extra.length) TRY(adopt_pool(d, &o.extra));
    if (t->omitted) {
        o.lifetime = NNPORT_OMITTED;
    } else if (o.lifetime == NNPORT_CONSTANT) {
        TRY(adopt_pool(d, &o.value));
    } else if (!written && (t->data || !size_of(t))) {
        TRY(store(d, t, &l->stored));
        o.lifetime = NNPORT_CONSTANT;
        o.value = (nnport_span){0, (uint32_t)size_of(t), l->stored};
    } else {
        o.lifetime = written ? NNPORT_TEMPORARY : NNPORT_INPUT;
    }
    if (!RESERVE(d->operands, d->operand_capacity, d->operand_count + 1)) return out_of_memory(d);
    d->operands[l->emitted = d->operand_count++] = o;
    return 0;
}

static int emit_local(draft *d, uint32_t at, bool written) {
    local *l = &d->locals[at];
    if (l->emitted == NONE)
        TRY(add_operand(d, l, &d->r->graph->operands[d->pt->operands[at]], written));
    return add_index(d, l->emitted);
}

static int emit(draft *d, const nnport_operation *op, const uint32_t *locals,
                const normal_form *form) {
    const uint32_t count = form->count ? form->count : op->input_count;
    d->operations[d->operation_count++] =
        (nnport_operation){op->code, d->index_count, count, op->output_count, op->source};
    for (uint32_t k = 0; k < count; k++) {
        const uint32_t origin = form->count ? form->origin[k] : k;
        if (origin != MADE_UP) {
            TRY(emit_local(d, locals[origin], false));
            continue;
        }
        local made_up = {form->in[k]};
        TRY(add_operand(d, &made_up, NULL, false));
        TRY(add_index(d, made_up.emitted));
    }
    for (uint32_t k = 0; k < op->output_count; k++)
        TRY(emit_local(d, locals[op->input_count + k], true));
    return 0;
}

static int fold(draft *d, const nnport_operation *op, const uint32_t *locals,
                const normal_form *form) {
    tensor *out = d->call + op->input_count;
    for (uint32_t k = 0; k < op->output_count; k++) {
        local *l = &d->locals[locals[op->input_count + k]];
        if (out[k].omitted) continue;
        if ((d->folded_bytes += size_of(&out[k])) > MAX_FOLDED_BYTES)
            return nnport_fail(d->st, ANEURALNETWORKS_OP_FAILED,
                               "operation %u (%s): the tensors that parameters are computed from "
                               "pass the limit of %d bytes",
                               op->source, nnport_op_name(op->code), MAX_FOLDED_BYTES);
        if (!(l->tensor.data = out[k].data = alloc_array(size_of(&out[k]), 1)))
            return out_of_memory(d);
        l->folded = true;
    }
    op_call call = call_of(d->r->graph, op, d->call, out, d->st);
    if (form->count) {
        call.in = form->in;
        call.in_count = form->count;
    }
    return nnport_fold(&call) ? nnport_blame_operation(op, d->st) : 0;
}

/* An operation that has no row has no shape function either, so its outputs must be
 * declared in full. */
static int check_output(draft *d, const nnport_operation *op, uint32_t position, tensor *t) {
    if (t->omitted) return 0;
    if (!shape_is_known(&t->shape) || size_of(t) > MAX_TENSOR_BYTES)
        return nnport_fail(
            d->st, ANEURALNETWORKS_OP_FAILED,
            "operation %u (%s): output %u has the shape %s, expected a known size under 4 GiB",
            op->source, nnport_op_name(op->code), position, SHAPE_TEXT(&t->shape));
    for (uint32_t i = t->shape.rank; i < NNPORT_MAX_RANK; i++) t->shape.dim[i] = 0;
    return 0;
}

static int specialise_operation(draft *d, uint32_t position, const uint32_t *locals) {
    const nnport_operation *op = &d->r->graph->operations[position];
    if (!RESERVE(d->call, d->call_capacity, (uint64_t)op->input_count + op->output_count))
        return out_of_memory(d);
    for (uint32_t k = 0; k < op->input_count + op->output_count; k++)
        d->call[k] = d->locals[locals[k]].tensor;
    tensor *out = d->call + op->input_count;
    normal_form form;
    form.count = 0;
    if (nnport_op_row(op->code)) TRY(nnport_infer(d->r->graph, op, d->call, out, &form, d->st));

    bool empty = true;
    for (uint32_t k = 0; k < op->output_count; k++) {
        TRY(check_output(d, op, k, &out[k]));
        local *l = &d->locals[locals[op->input_count + k]];
        l->tensor = out[k];
        l->bounded = has_data_shapes(op);
        empty &= !size_of(&out[k]);
    }
    if (empty) return 0;
    return d->r->placements[position].where == FOLDED ? fold(d, op, locals, &form)
                                                      : emit(d, op, locals, &form);
}

static void read_slots(draft *d, slot *const *slots) {
    const part *pt = d->pt;
    for (uint32_t i = 0; i < pt->operand_count; i++)
        d->locals[i] = (local){tensor_of(d->r->graph, pt->operands[i]), NONE, NONE};
    for (uint32_t i = 0; i < pt->input_count + pt->output_count; i++) {
        const slot *v = slots[pt->ports[i].slot];
        tensor *t = &d->locals[pt->ports[i].local].tensor;
        t->omitted = v->layout.omitted;
        if (i >= pt->input_count || t->omitted) continue;
        t->shape = v->layout.shape;
        t->scale = v->layout.scale;
        t->zero_point = v->layout.zero_point;
        if (pt->ports[i].parameter) t->data = v->data;
    }
}

/* Lists the ports that the driver reads or writes in `arguments`, and keeps the values of those
 * that are known. */
static int describe_ports(draft *d, plan *p, uint32_t *arguments) {
    const part *pt = d->pt;
    const uint32_t count = pt->input_count + pt->output_count;
    for (uint32_t i = 0; i < count; i++) {
        local *l = &d->locals[pt->ports[i].local];
        const tensor *t = &l->tensor;
        const bool output = i >= pt->input_count;
        p->ports[i] = (plan_port){
            {t->shape, t->scale, t->zero_point, t->omitted}, size_of(t), NONE, l->bounded};
        if (t->data && size_of(t) && l->stored == NONE) TRY(store(d, t, &l->stored));
        if (l->emitted == NONE ||
            d->operands[l->emitted].lifetime != (output ? NNPORT_TEMPORARY : NNPORT_INPUT))
            continue;
        d->operands[l->emitted].lifetime = output ? NNPORT_OUTPUT : NNPORT_INPUT;
        arguments[p->graph.input_count + p->graph.output_count] = l->emitted;
        p->ports[i].argument = output ? p->graph.output_count++ : p->graph.input_count++;
    }
    /* Only now has the pool stopped moving. */
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t stored = d->locals[pt->ports[i].local].stored;
        if (stored != NONE && p->ports[i].length) p->ports[i].data = d->pool + stored;
    }
    return 0;
}

static int fill(draft *d, slot *const *slots, plan *p, uint32_t *arguments) {
    read_slots(d, slots);
    const uint32_t *locals = d->pt->locals;
    for (uint32_t i = 0; i < d->pt->operation_count; i++) {
        const nnport_operation *op = &d->r->graph->operations[d->pt->operations[i]];
        TRY(specialise_operation(d, d->pt->operations[i], locals));
        locals += op->input_count + op->output_count;
    }
    return describe_ports(d, p, arguments);
}

int nnport_specialise(const routine *r, const part *pt, slot *const *slots, plan *p,
                      nnport_status *st) {
    const nnport_graph *source = r->graph;
    draft d = {r,
               pt,
               st,
               alloc_array(pt->operand_count, sizeof(local)),
               .operations = alloc_array(pt->operation_count, sizeof(nnport_operation)),
               .pool_count = own_pool_count(r)};
    uint32_t *arguments =
        alloc_array((size_t)pt->input_count + pt->output_count, sizeof *arguments);
    const bool allocated =
        d.locals && d.operations && arguments && RESERVE(d.pools, d.pools_capacity, d.pool_count);
    for (uint32_t i = 1; allocated && i < d.pool_count; i++) d.pools[i] = source->pools[i - 1];
    const int rc = allocated ? fill(&d, slots, p, arguments) : out_of_memory(&d);
    nnport_operand *exact =
        d.operand_count ? realloc(d.operands, d.operand_count * sizeof *exact) : NULL;
    if (exact) d.operands = exact;
    if (d.pools) d.pools[0] = (nnport_pool){d.pool, d.pool_length, .fd = -1};
    p->graph = (nnport_graph){
        .size = sizeof p->graph,
        .flags = source->flags,
        .operand_count = d.operand_count,
        .operation_count = p->graph.output_count ? d.operation_count : 0,
        .index_count = d.index_count,
        .input_count = p->graph.input_count,
        .output_count = p->graph.output_count,
        .pool_count = d.pool_count,
        .operands = d.operands,
        .operations = d.operations,
        .indices = d.indices,
        .inputs = arguments,
        .outputs = arguments ? arguments + p->graph.input_count : NULL,
        .pools = d.pools,
    };
    for (uint32_t i = 0; d.locals && i < pt->operand_count; i++)
        if (d.locals[i].folded) free(d.locals[i].tensor.data);
    free(d.locals);
    free(d.call);
    return rc;
}
