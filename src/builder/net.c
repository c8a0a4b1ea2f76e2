#include "builder/net.h"

/* Constant operations above these sizes, in elements, are left to the driver. */
enum { FOLD_OUTPUT = 1024, FOLD_INPUT = 4096 };

value *nnport_net_value(net *n, const value *like) {
    value *v = NEW(n->scope, value, 1);
    *v = (value){
        .type = like->type,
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

static nnport_tensor *tensors_of(net *n, value *const *values, uint32_t count, nnport_tensor *tensors) {
    for (uint32_t i = 0; i < count; i++) {
        const value *v = values[i];
        if (v->type == COMPLEX) REFUSE(n->scope, "expected real numbers, found a COMPLEX64 tensor");
        if (v->type == HANDLE) REFUSE(n->scope, "expected numbers, found a RESOURCE tensor");
        tensors[i] = (nnport_tensor){v->type,       v->omitted,     v->shape,          v->scale,
                                     v->zero_point, v->channel_dim, v->channel_scales, (void *)v->data};
    }
    return tensors;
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

/* The library's reason starts with its function and the operation's position, which mean nothing here. */
static void check(net *n, int32_t code, int result) {
    if (!result) return;
    const char *why = nnport_last_error(), *rest = strstr(why, "): ");
    const char *lowered = nnport_operation_name(code), *source = nnport_scope_blame(n->scope)->name;
    if (rest) why = rest + 3;
    if (source && !strcmp(source, lowered)) nnport_scope_fail(n->scope, result, "%s", why);
    nnport_scope_fail(n->scope, result, "as %s, %s", lowered, why);
}

/* Gives the outputs their shapes if those can be known, and returns whether it made them constants as well. */
static bool resolve(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out, uint32_t out_count) {
    nnport_tensor few[16];
    nnport_tensor *ins =
        in_count + out_count <= COUNT_OF(few) ? few : NEW(n->scope, nnport_tensor, in_count + out_count);
    tensors_of(n, in, in_count, ins);
    nnport_tensor *outs = tensors_of(n, out, out_count, ins + in_count);
    check(n, code, nnport_operation_infer(code, ins, in_count, outs, out_count));
    for (uint32_t i = 0; i < out_count; i++) out[i]->shape = outs[i].shape;
    if (!all_known(out, out_count)) return false;

    if (in[0]->data && (code == NN(RESHAPE) || code == NN(SQUEEZE) || code == NN(EXPAND_DIMS))) {
        out[0]->data = in[0]->data;
        return true;
    }
    const uint64_t written = total_count(out, out_count);
    if (written) {
        for (uint32_t i = 0; i < in_count; i++)
            if (!in[i]->data && !in[i]->omitted) return false;
        const uint64_t read = total_count(in, in_count);
        if (!n->fold_all && (written > FOLD_OUTPUT || read > FOLD_INPUT)) return false;
        nnport_scope_spend(n->scope, saturating_add(written, read) / 256);
    }
    for (uint32_t i = 0; i < out_count; i++)
        out[i]->data = outs[i].data =
            nnport_scope_alloc(n->scope, shape_count(&outs[i].shape), type_size(outs[i].type));
    if (written) check(n, code, nnport_operation_compute(code, ins, in_count, outs, out_count));
    return true;
}

void nnport_net_append(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out,
                       uint32_t out_count) {
    value **operands = NEW(n->scope, value *, (size_t)in_count + out_count);
    for (uint32_t i = 0; i < in_count; i++) operands[i] = in[i];
    node *added = NEW(n->scope, node, 1);
    for (uint32_t i = 0; i < out_count; i++) {
        operands[in_count + i] = out[i];
        out[i]->maker = n;
        out[i]->source = added;
    }
    *added = (node){n->last, code, in_count, out_count, operands, *nnport_scope_blame(n->scope)};
    n->last = added;
    n->node_count++;
}

void nnport_net_add(net *n, int32_t code, value *const *in, uint32_t in_count, value *const *out, uint32_t out_count) {
    nnport_scope_spend(n->scope, ((uint64_t)in_count + out_count) / 8);
    if (!resolve(n, code, in, in_count, out, out_count)) nnport_net_append(n, code, in, in_count, out, out_count);
}

value *nnport_net_emit(net *n, const value *like, int32_t code, value *const *in, uint32_t in_count) {
    value *out = nnport_net_value(n, like ? like : in[0]);
    nnport_net_add(n, code, in, in_count, &out, 1);
    return out;
}
