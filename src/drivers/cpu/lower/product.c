/* Matrix products, and what they share with convolutions. */
#include <nnport/ops.h>
#include <string.h>

#include "drivers/cpu/lower/narrow.h"
#include "drivers/cpu/lower/window.h"
#include "ops/families/product.h"

enum { WEIGHTS = INPUT + 1 }; /* of every product */

view nnport_weights_input(const op *o) {
    return is_byte(in_operand(o, INPUT)->type) ? nnport_input(o, WEIGHTS)
                                               : nnport_float_input(o, WEIGHTS);
}

product_form nnport_product_form(const op *o, int32_t activation, uint32_t columns) {
    const nnport_operand *x = in_operand(o, INPUT), *weights = in_operand(o, WEIGHTS);
    const nnport_operand *y = out_operand(o, 0);
    product_form form = {nnport_limits(y, activation)};
    form.may_round = o->bindings[in_index(o, INPUT)].may_round;
    form.step = o->bindings[in_index(o, INPUT)].step;
    form.may_halve = x->type == F16 || o->graph->flags & NNPORT_GRAPH_RELAXED;
    if (!is_byte(x->type)) return form;
    form.in_zero = zero_of(x);
    form.weight_zero = zero_of(weights) - 128;
    const float *per_channel =
        weights->type == PC8 ? nnport_span_data(o->graph, weights->extra) : &weights->scale;
    const size_t channels = weights->type == PC8 ? weights->extra.length / sizeof(float) : 1;
    form.scales = nnport_new_constant(o->p, columns * sizeof(float));
    float *scales = (float *)form.scales->data;
    for (size_t c = 0; c < columns; c++)
        scales[c] = c < channels ? requantising_scale(x->scale, per_channel[c], y->scale)
                                 : scales[c - channels];
    return form;
}

/* Without a bias, weights are packed just as they are for a lookup. */
static bool is_all_zeros(const value *v) {
    return v->place == IN_CONSTANT && v->data && v->bytes && !v->data[0] &&
           !memcmp(v->data, v->data + 1, v->bytes - 1);
}

view nnport_dense(program *p, view x, view weights, view bias, product_form form) {
    const uint32_t rows = x.shape.dim[0], depth = x.shape.dim[1], columns = weights.shape.dim[0];
    const window w = {1, depth, columns, pointwise_axis(rows), pointwise_axis(1)};
    x = nnport_arrange(p, x, PLAIN_ORDER);
    node *n = nnport_window_node(p, &nnport_conv_kind, w, form.limits, x);
    nnport_set_weights(p, n, form, weights, true);
    /* The kernel rounds to the step as it reads. */
    if (n->in[IN_STEP] && x.value == form.step->rounded) n->in[IN_DATA] = form.step->exact;
    if (bias.value && !is_all_zeros(bias.value))
        n->in[IN_BIAS] = nnport_arrange(p, bias, PLAIN_ORDER).value;
    return nnport_view(nnport_add_node(p, n), x.size, SHAPE(rows, columns), PLAIN_ORDER);
}

static view as_rows(program *p, view x, uint32_t depth) {
    return nnport_view_reshape(p, x, SHAPE(view_count(&x) / depth, depth));
}

static void fully_connected(const op *o) {
    const view weights = nnport_weights_input(o);
    const view x = as_rows(o->p, nnport_input(o, INPUT), weights.shape.dim[1]);
    const product_form form =
        nnport_product_form(o, int_param(o, DENSE_ACTIVATION), weights.shape.dim[0]);
    nnport_set_output(o, 0, nnport_dense(o->p, x, weights, nnport_input(o, DENSE_BIAS), form));
}

static view transposed(view v) {
    order o = PLAIN_ORDER;
    o.dim[v.shape.rank - 2] = (uint8_t)(v.shape.rank - 1);
    o.dim[v.shape.rank - 1] = (uint8_t)(v.shape.rank - 2);
    return nnport_permute(v, o);
}

static view batches_of(view v, const nnport_shape *batches) {
    v.shape.rank -= 2;
    return nnport_stretch(v, batches);
}

/* [..., rows, depth] times [..., depth, columns], broadcast to a result of this shape. */
static view multiply(program *p, view a, view b, nnport_shape shape, product_form form) {
    const uint32_t rows = dim_from_end(&a.shape, 1), depth = dim_from_end(&a.shape, 0),
                   columns = dim_from_end(&b.shape, 0);
    if (b.value->place == IN_CONSTANT && view_count(&b) == (size_t)depth * columns) {
        const view weights = transposed(nnport_view_reshape(p, b, SHAPE(depth, columns)));
        return nnport_view_reshape(
            p, nnport_dense(p, as_rows(p, a, depth), weights, (view){0}, form), shape);
    }
    if (depth > 1 && a.stride[a.shape.rank - 1] != (ptrdiff_t)a.size)
        a = nnport_arrange(p, a, PLAIN_ORDER);
    const bool of_bytes = a.size == 1;
    const product m = {.format = &nnport_formats[of_bytes ? FORMAT_Q8 : FORMAT_F32],
                       .stored = {0, b.stride[b.shape.rank - 1], b.stride[b.shape.rank - 2]},
                       .groups = 1,
                       .columns = columns,
                       .depth = depth,
                       .flip = of_bytes ? 0x80 : 0,
                       .in_zero = form.in_zero,
                       .weight_zero = form.weight_zero};

    node *n = nnport_new_node(p, &nnport_matmul_kind, a.value, shape_count(&shape) * a.size);
    const view y = nnport_view(n->out, a.size, shape, PLAIN_ORDER);
    shape.rank -= 2;
    const view each[] = {batches_of(y, &shape), batches_of(a, &shape), batches_of(b, &shape)};
    n->in[IN_WEIGHTS] = b.value;
    n->in[IN_SCALES] = form.scales;
    const loops batches = nnport_loops((const view *[]){each, each + 1, each + 2}, 3, PLAIN_ORDER);
    n->matmul = (matmul){m, rows, form.limits, batches, a.stride[a.shape.rank - 2]};
    nnport_add_node(p, n);
    return y;
}

static void batch_matmul(const op *o) {
    view a = nnport_input(o, INPUT), b = nnport_weights_input(o);
    if (int_param(o, MATMUL_TRANSPOSE_A)) a = transposed(a);
    if (int_param(o, MATMUL_TRANSPOSE_B)) b = transposed(b);
    const nnport_shape shape = out_operand(o, 0)->shape;
    if (!view_count(&a)) {
        nnport_set_float_output(o, 0, nnport_stretch(float_scalar(o->p, 0), &shape));
        return;
    }
    const product_form form =
        nnport_product_form(o, ANEURALNETWORKS_FUSED_NONE, dim_from_end(&shape, 0));
    nnport_set_output(o, 0, multiply(o->p, a, b, shape, form));
}

const rule nnport_product_rules[] = {
    {ANEURALNETWORKS_FULLY_CONNECTED, NUMBERS, fully_connected},
    {ANEURALNETWORKS_BATCH_MATMUL, NUMBERS, batch_matmul},
    {0},
};
