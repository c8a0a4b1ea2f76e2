/* Matrix products, and what they share with convolutions. */
#include "drivers/cpu/lower/lower.h"

/* Whether a float product is faster if its weights stay bytes: they are many, and each is used only a few times. */
static bool stays_hybrid(const op *o) {
    enum { FEWEST_WEIGHTS = 16384, MOST_USES = 20 };
    const nnport_operand *t = in_operand(o, 1);
    const int32_t code = o->operation->code;
    return (code == ANEURALNETWORKS_FULLY_CONNECTED || code == ANEURALNETWORKS_CONV_2D) &&
           !is_byte(in_operand(o, 0)->type) && is_byte(t->type) && zero_of(t) == 128 &&
           dim_from_end(&t->shape, 0) % 4 == 0 && shape_count(&t->shape) >= FEWEST_WEIGHTS &&
           shape_count(&out_operand(o, 0)->shape) / t->shape.dim[0] <= MOST_USES;
}

view nnport_weights_input(const op *o) {
    return is_byte(in_operand(o, 0)->type) || stays_hybrid(o) ? nnport_input(o, 1) : nnport_float_input(o, 1);
}

window nnport_product_window(const op *o, int32_t activation, uint32_t columns) {
    const nnport_operand *x = in_operand(o, 0), *weights = in_operand(o, 1), *y = out_operand(o, 0);
    window w = {
        .groups = 1, .quantised = is_byte(x->type), .hybrid = stays_hybrid(o), .limits = nnport_limits(y, activation)};
    if (!w.quantised && !w.hybrid) return w;
    if (w.quantised) w.in_zero = zero_of(x), w.weight_zero = zero_of(weights) - 128;
    const float *per_channel = weights->type == PC8 ? nnport_span_data(o->graph, weights->extra) : NULL;
    float *scales = NEW(o->p, float, columns);
    for (size_t c = 0; c < columns; c++) {
        const float scale = per_channel ? per_channel[c % (weights->extra.length / sizeof(float))] : weights->scale;
        scales[c] = w.hybrid ? scale : requantising_scale(x->scale, scale, y->scale);
    }
    w.scales = scales;
    return w;
}

static void shape_product(window *w, uint32_t rows, uint32_t depth, uint32_t columns) {
    w->batches = w->groups = 1, w->channels = depth, w->out_channels = columns;
    w->y = (axis){rows, rows, 1, 1, 1};
    w->x = (axis){1, 1, 1, 1, 1};
}

view nnport_dense(program *p, view x, view weights, view bias, window w) {
    shape_product(&w, x.shape.dim[0], x.shape.dim[1], weights.shape.dim[0]);
    w.weights = (matrix){weights.offset, weights.stride[0], weights.stride[1]};
    const nnport_shape shape = SHAPE(w.y.out, w.out_channels);
    node *n =
        nnport_new_node(p, &nnport_conv_layer, nnport_arrange(p, x, PLAIN_ORDER).value, shape_count(&shape) * x.size);
    n->in[IN_WEIGHTS] = weights.value;
    n->in[IN_BIAS] =
        bias.value ? nnport_arrange(p, bias, PLAIN_ORDER).value : nnport_new_constant(p, (size_t)w.out_channels * 4);
    n->window = w;
    return nnport_view(nnport_add_node(p, n), x.size, shape, PLAIN_ORDER);
}

static view as_rows(program *p, view x, uint32_t depth) {
    return nnport_reshape(p, x, SHAPE(view_count(&x) / depth, depth));
}

static void fully_connected(const op *o) {
    const view weights = nnport_weights_input(o);
    const window w = nnport_product_window(o, int_param(o, 3), weights.shape.dim[0]);
    nnport_set_output(
        o, 0,
        nnport_dense(o->p, as_rows(o->p, nnport_input(o, 0), weights.shape.dim[1]), weights, nnport_input(o, 2), w));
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
static view multiply(program *p, view a, view b, nnport_shape shape, window w) {
    const uint32_t rows = dim_from_end(&a.shape, 1), depth = dim_from_end(&a.shape, 0),
                   columns = dim_from_end(&b.shape, 0);
    if (b.value->place == IN_CONSTANT && view_count(&b) == (size_t)depth * columns) {
        const view weights = nnport_permute(nnport_reshape(p, b, SHAPE(depth, columns)), swapping_last_two(2));
        return nnport_reshape(p, nnport_dense(p, as_rows(p, a, depth), weights, (view){0}, w), shape);
    }
    if (depth > 1 && a.stride[a.shape.rank - 1] != (ptrdiff_t)a.size) a = nnport_arrange(p, a, PLAIN_ORDER);
    shape_product(&w, rows, depth, columns);
    w.weights = (matrix){0, b.stride[b.shape.rank - 1], b.stride[b.shape.rank - 2]};

    node *n = nnport_new_node(p, &nnport_matmul_layer, a.value, shape_count(&shape) * a.size);
    const view y = nnport_view(n->out, a.size, shape, PLAIN_ORDER);
    shape.rank -= 2;
    const view each[] = {batches_of(y, &shape), batches_of(a, &shape), batches_of(b, &shape)};
    n->in[1] = b.value;
    n->matmul = (matmul){w, nnport_loops((const view *[]){each, each + 1, each + 2}, 3, PLAIN_ORDER),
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
            o, 0, multiply(o->p, a, b, shape, nnport_product_window(o, 0, MAX(dim_from_end(&shape, 0), MAX_PANEL))));
}

const rule nnport_product_rules[] = {
    {ANEURALNETWORKS_FULLY_CONNECTED, NUMBERS, fully_connected},
    {ANEURALNETWORKS_BATCH_MATMUL, NUMBERS, batch_matmul},
    {0},
};
