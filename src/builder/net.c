#include "builder/net.h"

#include "base/hash.h"
#include "builder/draft.h"
#include "ops/infer.h"

/* Constant operations above these sizes, in elements, are left to the driver. */
enum { FOLD_OUTPUT = 1024, FOLD_INPUT = 4096 };
/* So are filters above this size, which it computes only once for all shapes. */
enum { FOLD_FILTER = 32 };

value *nnport_net_value(net *n, const value *like) {
    value *v = NEW(n->scope, value, 1);
    *v = (value){
        .type = like->type,
        .part_type = like->part_type,
        .shape.rank = NNPORT_UNKNOWN,
        .scale = like->scale,
        .file_scale = like->file_scale,
        .zero_point = like->zero_point,
        .file_zero_point = like->file_zero_point,
        .channel_dim = like->channel_dim,
        .channel_scales = like->channel_scales,
    };
    return v;
}

static void free_builder(void *b) { nnport_builder_free(b); }

static void start(net *n) {
    nnport_status st;
    n->owner = nnport_scope_own(n->scope, free_builder);
    *n->owner = n->builder = lasting(n->scope, nnport_builder_create());
    must(n->scope, nnport_builder_set_extended(n->builder, true, &st), &st);
}

static void add_operand(net *n, value *v) {
    scope *s = n->scope;
    nnport_status st;
    if (v->type == COMPLEX) REFUSE(s, "expected real numbers, found complex ones");
    if (v->type == HANDLE) REFUSE(s, "expected numbers, found a RESOURCE tensor");
    if (v->maker && v->maker != n)
        REFUSE(s, "damaged: a loop or branch reads a tensor that is not passed to it");
    const uint32_t index = n->builder->graph.operand_count;
    if (index == n->handle_room) {
        value **handles = NEW(s, value *, n->handle_room = 2 * index + 16);
        n->handles = index ? memcpy(handles, n->handles, index * sizeof(value *)) : handles;
    }
    const ANeuralNetworksOperandType type = {v->type, .scale = v->scale,
                                             .zeroPoint = v->zero_point};
    must(s, nnport_builder_add_operand(n->builder, &type, &st), &st);
    n->handles[index] = v;
    v->user = n;
    v->index = index;
    if (v->type == NN(MODEL))
        must(s,
             nnport_builder_set_value_from_graph(n->builder, (int32_t)index,
                                                 &v->callee->builder->graph, &st),
             &st);
    if (v->type != PC8) return;
    n->builder->operands[index].shape = v->shape;
    const nnport_pool *pool =
        n->constants ? nnport_pool_around(n->constants, v->channel_scales) : NULL;
    if (pool) {
        must(s,
             nnport_builder_share_channel_scales(n->builder, index, v->channel_dim, pool,
                                                 v->channel_scales, &st),
             &st);
        return;
    }
    const ANeuralNetworksSymmPerChannelQuantParams scales = {
        v->channel_dim, v->shape.dim[v->channel_dim], v->channel_scales};
    must(s, nnport_builder_set_channel_scales(n->builder, (int32_t)index, &scales, &st), &st);
}

uint32_t nnport_net_declare(net *n, value *v) {
    if (!n->builder) start(n);
    if (v->user != n) add_operand(n, v);
    nnport_operand *o = &n->builder->operands[v->index];
    if (v->type != NN(MODEL)) o->shape = type_is_scalar(v->type) ? (nnport_shape){0} : v->shape;
    if (v->omitted) o->lifetime = NNPORT_OMITTED;
    return v->index;
}

static tensor tensor_for(const value *v) {
    return (tensor){v->type,       v->omitted,     v->shape,          v->scale,
                    v->zero_point, v->channel_dim, v->channel_scales, (void *)v->data};
}

static bool all_known(value *const *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!shape_is_known(&values[i]->shape)) return false;
    return true;
}

static uint64_t total_count(value *const *values, uint32_t count) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!values[i]->omitted) total = saturating_add(total, shape_count(&values[i]->shape));
    return total;
}

/* The reason starts with the operation's position, which means nothing to the file's user. */
static void check(net *n, int32_t code, int result, const nnport_status *st) {
    if (!result) return;
    const char *why = st->why, *rest = strstr(why, "): ");
    const char *lowered = nnport_op_name(code), *source = nnport_scope_blame(n->scope)->name;
    if (rest) why = rest + 3;
    if (source && !strcmp(source, lowered)) nnport_scope_fail(n->scope, result, "%s", why);
    nnport_scope_fail(n->scope, result, "as %s, %s", lowered, why);
}

/* Shapes, orders and axes repeat, and each operand takes time and room all the way to the driver.
 * Returns an equal one that was met lately, or else `v`. */
static value *twin_of(net *n, value *v) {
    if (v->user == n || !v->data || v->shape.rank > 1 || v->scale != 0 ||
        (v->type != I32 && v->type != SCALAR_I32) ||
        length_of(v) > NNPORT_MAX_RANK * sizeof(int32_t))
        return v;
    const size_t length = length_of(v);
    value **twin = &n->twins[nnport_hash(v->data, length, v->shape.rank) % COUNT_OF(n->twins)];
    if (!*twin || (*twin)->type != v->type || !shape_equal(&(*twin)->shape, &v->shape) ||
        memcmp((*twin)->data, v->data, length) != 0)
        *twin = v;
    return *twin;
}

void nnport_net_append(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out,
                       uint32_t out_count) {
    uint32_t few[16];
    const size_t count = (size_t)in_count + out_count;
    uint32_t *indices = count <= COUNT_OF(few) ? few : NEW(n->scope, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        indices[i] = nnport_net_declare(n, i < in_count ? twin_of(n, in[i]) : out[i - in_count]);
    nnport_status st;
    check(n, code,
          nnport_builder_add_operation(n->builder, code, in_count, indices, out_count,
                                       indices + in_count, &st),
          &st);
    for (uint32_t i = 0; i < out_count; i++) {
        out[i]->maker = n;
        out[i]->operation = nnport_net_size(n) - 1;
    }
}

/* Gives the outputs of the last operation their values if it is worth it, and returns
 * whether it did. */
static bool fold(net *n, op_call *call, const normal_form *form, value *const *in,
                 value *const *out) {
    const int32_t code = call->code;
    if (in[0]->data && (code == NN(RESHAPE) || code == NN(SQUEEZE) || code == NN(EXPAND_DIMS))) {
        out[0]->data = in[0]->data;
        return true;
    }
    const uint64_t written = total_count(out, call->out_count);
    if (written) {
        for (uint32_t i = 0; i < call->in_count; i++)
            if (!in[i]->data && !in[i]->omitted) return false;
        const uint64_t read = total_count(in, call->in_count);
        const bool filter = out[0]->type == F32 && out[0]->shape.rank == 4;
        if (!n->fold_all && (written > (filter ? FOLD_FILTER : FOLD_OUTPUT) || read > FOLD_INPUT))
            return false;
        nnport_scope_spend(n->scope, saturating_add(written, read) / 256);
    }
    for (uint32_t i = 0; i < call->out_count; i++) {
        call->out[i].data =
            nnport_scope_alloc(n->scope, shape_count(&out[i]->shape), type_size(out[i]->type));
        out[i]->data = call->out[i].data;
    }
    if (form->count) {
        call->in = form->in;
        call->in_count = form->count;
    }
    if (written) check(n, code, nnport_compute(call), call->st);
    return true;
}

void nnport_net_add(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out,
                    uint32_t out_count) {
    const size_t count = (size_t)in_count + out_count;
    nnport_scope_spend(n->scope, count / 8);
    nnport_net_append(n, code, in, in_count, out, out_count);
    nnport_graph *graph = &n->builder->graph;
    const nnport_operation *operation = &graph->operations[graph->operation_count - 1];

    tensor few[16];
    tensor *tensors = count <= COUNT_OF(few) ? few : NEW(n->scope, tensor, count);
    for (uint32_t i = 0; i < count; i++)
        tensors[i] = tensor_for(i < in_count ? in[i] : out[i - in_count]);
    if (!nnport_is_determined(graph, operation, tensors, false)) return;
    nnport_status st;
    normal_form form;
    op_call call = call_of(graph, operation, tensors, tensors + in_count, &st);
    for (uint32_t i = 0; i < out_count; i++) call.out[i].shape = (nnport_shape){NNPORT_UNKNOWN};
    check(n, code, nnport_infer(graph, operation, call.in, call.out, &form, &st), &st);
    for (uint32_t i = 0; i < out_count; i++) out[i]->shape = call.out[i].shape;
    if (!all_known(out, out_count) || !fold(n, &call, &form, in, out)) return;
    graph->index_count = operation->first;
    graph->operation_count--;
    for (uint32_t i = 0; i < out_count; i++) out[i]->maker = NULL;
}

uint32_t nnport_net_size(const net *n) {
    return n->builder ? n->builder->graph.operation_count : 0;
}

producer nnport_producer_of(const value *v) {
    if (!v->maker || v->maker->needed) return (producer){-1};
    const nnport_operation *operation = &v->maker->builder->operations[v->operation];
    return (producer){operation->code, operation->input_count};
}

value *nnport_producer_input(const value *v, uint32_t position) {
    const nnport_graph *graph = &v->maker->builder->graph;
    return v->maker->handles[nnport_inputs_of(graph, &graph->operations[v->operation])[position]];
}

bool nnport_producer_needs(const value *v, uint32_t position, bool data) {
    const nnport_graph *graph = &v->maker->builder->graph;
    const nnport_operation *operation = &graph->operations[v->operation];
    const op_row *row = nnport_op_row(operation->code);
    if (!row || row->flags & (CONTROL_FLOW | DATA_SHAPES)) return true;
    return data ? nnport_input_is_read(graph, operation, position)
                : nnport_input_is_parameter(graph, operation, position);
}

static bool is_of_constants(const value *v, int *steps_left) {
    if (v->data || v->omitted) return true;
    const producer made = nnport_producer_of(v);
    if (made.code < 0 || --*steps_left < 0 || !shape_is_known(&v->shape)) return false;
    const op_row *row = nnport_op_row(made.code);
    if (!row || v->maker->builder->operations[v->operation].output_count > 1) return false;
    for (uint32_t i = 0; i < made.input_count; i++)
        if (!is_of_constants(nnport_producer_input(v, i), steps_left)) return false;
    return true;
}

bool nnport_is_of_constants(const value *v) {
    enum { MOST_OPERATIONS = 12 };
    return is_of_constants(v, &(int){MOST_OPERATIONS});
}

value *nnport_repeat_in(net *n, value *v) {
    if (!v->maker) return v;
    const producer made = nnport_producer_of(v);
    value **in = NEW(n->scope, value *, made.input_count);
    for (uint32_t i = 0; i < made.input_count; i++)
        in[i] = nnport_repeat_in(n, nnport_producer_input(v, i));
    return nnport_net_emit(n, v, made.code, in, made.input_count);
}

value *nnport_net_emit(net *n, const value *like, int32_t code, value *const *in,
                       uint32_t in_count) {
    value *out = nnport_net_value(n, like ? like : in[0]);
    nnport_net_add(n, code, in, in_count, &out, 1);
    return n->rewrite ? n->rewrite(n, out) : out;
}
