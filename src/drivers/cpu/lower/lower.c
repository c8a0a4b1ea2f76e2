#include "drivers/cpu/lower/lower.h"

#include <stdio.h>

#include "base/half.h"
#include "drivers/cpu/isa.h"
#include "drivers/cpu/lower/narrow.h"

/* The rule for the type of the first output. If there is none, any other for the code, or NULL. */
static const rule *rule_for(const kernels *k, const op *o) {
    static const rule *const shared[] = {nnport_elementwise_rules,
                                         nnport_convolution_rules,
                                         nnport_movement_rules,
                                         nnport_product_rules,
                                         nnport_reduction_rules,
                                         nnport_resample_rules,
                                         nnport_gather_rules,
                                         nnport_recurrent_rules,
                                         nnport_recurrence_rules,
                                         nnport_fixed_point_rules,
                                         nnport_fourier_rules,
                                         nnport_transformer_rules,
                                         NULL};
    const rule *const *const lists[] = {shared, k->rules};
    const int32_t code = o->operation->code;
    const rule *found = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const rule *const *file = lists[i]; *file; file++)
            for (const rule *r = *file; r->lower; r++) {
                if (r->code != code) continue;
                if (is_of(out_operand(o, 0), r->types)) return r;
                found = r;
            }
    return found;
}

static const char *why_not(const op *o) {
    const rule *r = rule_for(portable_kernels(), o);
    if (!r) return "it has no kernel for this operation";
    if (!is_of(out_operand(o, 0), r->types))
        return "it has no kernel for this operation in this type";
    return r->why_not ? r->why_not(o) : NULL;
}

void nnport_cpu_judge(const nnport_graph *graph, const nnport_operation *operation,
                      nnport_verdict *verdict) {
    const char *why = why_not(&(op){.graph = graph, .operation = operation});
    verdict->taken = !why;
    verdict->why_not[0] = 0;
    if (why) snprintf(verdict->why_not, sizeof verdict->why_not, "%s", why);
}

int64_t nnport_int_at(const op *o, uint32_t i, size_t at) {
    const nnport_operand *t = in_operand(o, i);
    const void *data = nnport_span_data(o->graph, t->value);
    const size_t size = type_size(t->type);
    return size == 8   ? ((const int64_t *)data)[at]
           : size == 4 ? ((const int32_t *)data)[at]
                       : ((const uint8_t *)data)[at];
}

float nnport_float_param(const op *o, uint32_t i) {
    const nnport_operand *t = in_operand(o, i);
    const void *data = nnport_span_data(o->graph, t->value);
    return type_size(t->type) == 2 ? half_to_float(*(const uint16_t *)data) : *(const float *)data;
}

uint32_t nnport_listed_axes(const op *o, uint32_t i, uint32_t rank) {
    uint32_t dims = 0;
    for (size_t at = 0; at < shape_count(&in_operand(o, i)->shape); at++)
        dims |= 1u << axis_at(o, i, at, rank);
    return dims;
}

limits nnport_limits(const nnport_operand *out, int32_t activation) {
    static const limits real[] = {[ANEURALNETWORKS_FUSED_NONE] = {-INFINITY, INFINITY},
                                  [ANEURALNETWORKS_FUSED_RELU] = {0, INFINITY},
                                  [ANEURALNETWORKS_FUSED_RELU1] = {-1, 1},
                                  [ANEURALNETWORKS_FUSED_RELU6] = {0, 6}};
    const limits l = real[activation];
    if (!is_byte(out->type)) return l;
    const float zero = (float)zero_of(out);
    return (limits){fmaxf(roundf(l.lo / out->scale) + zero, 0),
                    fminf(roundf(l.hi / out->scale) + zero, UINT8_MAX), zero_of(out)};
}

view nnport_view_convert(program *p, view v, int32_t type, bool inward) {
    const map_kind kind = type == F16            ? (inward ? MAP_FROM_HALF : MAP_TO_HALF)
                          : is_signed_byte(type) ? MAP_FLIP
                                                 : MAP_NONE;
    if (!kind) return v;
    if (view_count(&v)) return nnport_apply_map(p, v, (map){.kind = kind});
    /* Padding takes its element size. */
    return nnport_view(v.value, nnport_map_out_size(kind), v.shape, PLAIN_ORDER);
}

/* An operand as the graph's caller holds it. */
static view stored_view(program *p, const nnport_operand *t, place where, size_t at) {
    value *v = nnport_new_value(p, shape_count(&t->shape) * type_size(t->type));
    v->place = where;
    v->at = at;
    return nnport_view(v, type_size(t->type), t->shape, PLAIN_ORDER);
}

static value *pooled(const op *o, nnport_span bytes) {
    value *v = nnport_new_value(o->p, bytes.length);
    v->place = IN_CONSTANT;
    v->data = (char *)nnport_span_data(o->graph, bytes);
    v->pool = &o->graph->pools[bytes.pool];
    v->at = bytes.pool;
    v->has_lasting_address = bytes.pool >= o->p->own_pools;
    o->p->constant_bytes += bytes.length;
    return v;
}

view nnport_operand_view(const op *o, uint32_t operand) {
    const nnport_operand *t = &o->graph->operands[operand];
    view *v = &o->bindings[operand].view;
    if (!v->value) {
        const bool empty = t->lifetime != NNPORT_CONSTANT || !t->value.length;
        *v = nnport_view(empty ? nnport_new_constant(o->p, 0) : pooled(o, t->value),
                         type_size(t->type), t->shape, PLAIN_ORDER);
    }
    /* Not before it is read, so that the conversion stands beside its reader. */
    if (!o->bindings[operand].converted) *v = nnport_view_convert(o->p, *v, t->type, true);
    o->bindings[operand].converted = true;
    return *v;
}

view nnport_input(const op *o, uint32_t i) { return nnport_operand_view(o, in_index(o, i)); }

view nnport_rounded_input(const op *o, uint32_t i) {
    const view x = nnport_input(o, i);
    const node *maker = x.value->producer ? x.value->producer : x.value->recipe;
    const bool rounded =
        maker && maker->kind == &nnport_map_kind && maker->map.kind == MAP_FROM_HALF;
    if (in_operand(o, i)->type != F16 || rounded) return x;
    return o->bindings[in_index(o, i)].view =
               nnport_view_convert(o->p, nnport_view_convert(o->p, x, F16, false), F16, true);
}

view nnport_arranged_operand(const op *o, uint32_t operand, order wanted) {
    return o->bindings[operand].view =
               nnport_arrange(o->p, nnport_operand_view(o, operand), wanted);
}

view nnport_dequantise(program *p, view stored, const nnport_operand *t) {
    const map_kind kind = t->type == SYM16 ? MAP_DEQUANTISE_16 : MAP_DEQUANTISE;
    return nnport_apply_map(p, stored, (map){kind, t->scale, {.zero = zero_of(t)}});
}

/* As a matrix whose blocks are its channels. Those of a middle dimension are repeated for each
 * outer index. */
static view widen_operand(const op *o, view x, const nnport_operand *t) {
    program *p = o->p;
    const uint32_t rank = x.shape.rank, dim = t->type == PC8 ? t->channel_dim : 0;
    const bool last = dim && dim == rank - 1;
    const uint32_t rows = shape_span(&x.shape, 0, dim + !last), channels = x.shape.dim[dim];
    view scales = nnport_view_reshape(p, float_scalar(p, t->scale), SHAPE(1, 1));
    if (t->type == PC8) {
        scales = nnport_view(pooled(o, t->extra), sizeof(float), SHAPE(1, channels), PLAIN_ORDER);
        /* Signatures that share a file's weights each have their own copy of the scales. */
        scales.value->has_lasting_address = false;
        if (!last)
            scales = nnport_view_reshape(
                p, nnport_stretch(scales, &SHAPE(rows / channels, channels)), SHAPE(rows, 1));
    }
    const view bytes = nnport_view_reshape(p, x, SHAPE(rows, view_count(&x) / rows));
    return nnport_view_reshape(p, nnport_widen(p, (narrow){bytes, zero_of(t), scales}), x.shape);
}

view nnport_float_input(const op *o, uint32_t i) {
    const nnport_operand *t = in_operand(o, i);
    const view x = nnport_input(o, i);
    if (!is_byte(t->type) && t->type != SYM16) return x;
    view *floats = &o->bindings[in_index(o, i)].as_float;
    if (floats->value) return *floats;
    const bool weights =
        x.value->place == IN_CONSTANT && is_byte(t->type) && x.shape.rank > 1 && view_count(&x);
    return *floats =
               weights || t->type == PC8 ? widen_operand(o, x, t) : nnport_dequantise(o->p, x, t);
}

view nnport_quantise(program *p, view floats, const nnport_operand *t) {
    if (t->type == SYM16)
        return nnport_apply_map(p, floats,
                                (map){MAP_QUANTISE_16, t->scale, {INT16_MIN, INT16_MAX}});
    return is_byte(t->type)
               ? nnport_apply_map(p, floats,
                                  (map){MAP_QUANTISE, t->scale, {0, UINT8_MAX, zero_of(t)}})
               : floats;
}

view nnport_requantised_input(const op *o, uint32_t i, const nnport_operand *t) {
    const bool rescaled =
        (is_byte(t->type) || t->type == SYM16) && !same_quantisation(in_operand(o, i), t);
    return rescaled ? nnport_quantise(o->p, nnport_float_input(o, i), t) : nnport_input(o, i);
}

void nnport_set_output(const op *o, uint32_t i, view v) {
    const nnport_operand *t = out_operand(o, i);
    if (t->lifetime == NNPORT_OMITTED || !shape_count(&t->shape)) return;
    o->bindings[nnport_outputs_of(o->graph, o->operation)[i]] =
        (binding){shape_equal(&v.shape, &t->shape) ? v : nnport_view_reshape(o->p, v, t->shape),
                  .converted = true};
}

void nnport_set_float_output(const op *o, uint32_t i, view floats) {
    nnport_set_output(o, i, nnport_quantise(o->p, floats, out_operand(o, i)));
}

void nnport_lower_formula(const op *o) {
    view x[MAX_FORMULA_INPUTS];
    for (uint32_t i = 0; i < o->formula->input_count; i++)
        x[i] =
            in_operand(o, i)->type == F16 ? nnport_rounded_input(o, i) : nnport_float_input(o, i);
    nnport_set_float_output(o, 0, nnport_apply_formula(o->p, o->formula, x));
}

/* Copies an operation's results to the caller's buffers. A pass removes the copies that
 * are not needed. */
static void deliver(const op *o, const uint32_t *argument_of) {
    for (uint32_t i = 0; i < o->operation->output_count; i++) {
        const nnport_operand *t = out_operand(o, i);
        const uint32_t operand = nnport_outputs_of(o->graph, o->operation)[i];
        if (!argument_of[operand] || !shape_count(&t->shape)) continue;
        const view to = stored_view(o->p, t, IN_OUTPUT, argument_of[operand] - 1);
        const view from = nnport_view_convert(o->p, o->bindings[operand].view, t->type, false);
        node *n = nnport_copy_node(o->p, &to, &from, PLAIN_ORDER);
        n->out = to.value;
        nnport_insert_before(o->p, NULL, n);
    }
}

static bool has_results(const op *o) {
    for (uint32_t i = 0; i < o->operation->output_count; i++)
        if (out_operand(o, i)->lifetime != NNPORT_OMITTED && shape_count(&out_operand(o, i)->shape))
            return true;
    return false;
}

void nnport_lower(program *p, const nnport_graph *graph) {
    op o = {p, graph, TEMPORARY(p, binding, graph->operand_count)};
    uint32_t *argument_of = TEMPORARY(p, uint32_t, graph->operand_count); /* counted from 1 */
    for (uint32_t i = 0; i < graph->input_count; i++)
        o.bindings[graph->inputs[i]].view =
            stored_view(p, &graph->operands[graph->inputs[i]], IN_INPUT, i);
    for (uint32_t i = 0; i < graph->output_count; i++) argument_of[graph->outputs[i]] = i + 1;
    for (o.operation = graph->operations; o.operation < graph->operations + graph->operation_count;
         o.operation++) {
        if (!has_results(&o)) continue;
        const rule *r = rule_for(p->k, &o);
        o.variant = r->variant;
        o.formula = r->formula;
        p->source = o.operation->source;
        r->lower(&o);
        deliver(&o, argument_of);
    }
}
