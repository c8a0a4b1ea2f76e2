/* Matrix products, and what they share with convolutions. */
#include "drivers/cpu/lower/lower.h"
#include "drivers/cpu/lower/narrow.h"

view nnport_weights_input(const op *o) {
    return is_byte(in_operand(o, 0)->type) ? nnport_input(o, 1) : nnport_float_input(o, 1);
}

product_form nnport_product_form(const op *o, int32_t activation, uint32_t columns) {
    const nnport_operand *x = in_operand(o, 0), *weights = in_operand(o, 1), *y = out_operand(o, 0);
    product_form form = {
        {.groups = 1, .quantised = is_byte(x->type), .limits = nnport_limits(y, activation)}};
    if (!form.window.quantised) return form;
    form.window.in_zero = zero_of(x);
    form.window.weight_zero = zero_of(weights) - 128;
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

static void shape_product(window *w, uint32_t rows, uint32_t depth, uint32_t columns) {
    w->batches = w->groups = 1, w->channels = depth, w->out_channels = columns;
    w->y = (axis){rows, rows, 1, 1, 1};
    w->x = (axis){1, 1, 1, 1, 1};
}

view nnport_dense(program *p, view x, view weights, view bias, product_form form) {
    const nnport_shape shape = SHAPE(x.shape.dim[0], weights.shape.dim[0]);
    node *n = nnport_new_node(p, &nnport_conv_kind, nnport_arrange(p, x, PLAIN_ORDER).value,
                              shape_count(&shape) * x.size);
    n->window = form.window;
    shape_product(&n->window, x.shape.dim[0], x.shape.dim[1], weights.shape.dim[0]);
    if (bias.value) n->in[IN_BIAS] = nnport_arrange(p, bias, PLAIN_ORDER).value;
    n->in[IN_SCALES] = form.scales;
    nnport_set_weights(p, n, weights, true);
    return nnport_view(nnport_add_node(p, n), x.size, shape, PLAIN_ORDER);
}

static view as_rows(program *p, view x, uint32_t depth) {
    return nnport_view_reshape(p, x, SHAPE(view_count(&x) / depth, depth));
}

static void fully_connected(const op *o) {
    const view weights = nnport_weights_input(o);
    const product_form form = nnport_product_form(o, int_param(o, 3), weights.shape.dim[0]);
    nnport_set_output(o, 0,
                      nnport_dense(o->p, as_rows(o->p, nnport_input(o, 0), weights.shape.dim[1]),
                                   weights, nnport_input(o, 2), form));
}

static order swapping_last_two(uint32_t rank) {
    order o = PLAIN_ORDER;
    o.dim[rank - 2] = (uint8_t)(rank - 1), o.dim[rank - 1] = (uint8_t)(rank - 2);
    return o;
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
        const view weights =
            nnport_permute(nnport_view_reshape(p, b, SHAPE(depth, columns)), swapping_last_two(2));
        return nnport_view_reshape(
            p, nnport_dense(p, as_rows(p, a, depth), weights, (view){0}, form), shape);
    }
    if (depth > 1 && a.stride[a.shape.rank - 1] != (ptrdiff_t)a.size)
        a = nnport_arrange(p, a, PLAIN_ORDER);
    window w = form.window;
    shape_product(&w, rows, depth, columns);
    w.format = &nnport_formats[w.quantised ? FORMAT_Q8 : FORMAT_F32];
    w.flip = w.quantised ? 0x80 : 0;
    w.weights = (matrix){0, b.stride[b.shape.rank - 1], b.stride[b.shape.rank - 2]};

    node *n = nnport_new_node(p, &nnport_matmul_kind, a.value, shape_count(&shape) * a.size);
    const view y = nnport_view(n->out, a.size, shape, PLAIN_ORDER);
    shape.rank -= 2;
    const view each[] = {batches_of(y, &shape), batches_of(a, &shape), batches_of(b, &shape)};
    n->in[IN_WEIGHTS] = b.value;
    n->in[IN_SCALES] = form.scales;
    n->matmul =
        (matmul){w, nnport_loops((const view *[]){each, each + 1, each + 2}, 3, PLAIN_ORDER),
                 a.stride[a.shape.rank - 2]};
    nnport_add_node(p, n);
    return y;
}

static void batch_matmul(const op *o) {
    view a = nnport_input(o, 0), b = nnport_weights_input(o);
    if (int_param(o, 2)) a = nnport_permute(a, swapping_last_two(a.shape.rank));
    if (int_param(o, 3)) b = nnport_permute(b, swapping_last_two(b.shape.rank));
    const nnport_shape shape = out_operand(o, 0)->shape;
    if (!view_count(&a))
        nnport_set_float_output(o, 0, nnport_stretch(float_scalar(o->p, 0), &shape));
    else
        nnport_set_output(
            o, 0,
            multiply(o->p, a, b, shape,
                     nnport_product_form(o, 0, MAX(dim_from_end(&shape, 0), MAX_PANEL))));
}

const rule nnport_product_rules[] = {
    {ANEURALNETWORKS_FULLY_CONNECTED, NUMBERS, fully_connected},
    {ANEURALNETWORKS_BATCH_MATMUL, NUMBERS, batch_matmul},
    {0},
};
