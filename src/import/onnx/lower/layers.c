#include "import/onnx/lower/layers.h"

#include <inttypes.h>

/* ---- Layers on bytes. ---- */

static void permute_bytes(const uint8_t *from, const nnport_shape *shape, const uint32_t *order,
                          uint8_t *to) {
    size_t sizes[4] = {1, 1, 1, 1}, strides[4] = {0};
    for (uint32_t i = 0; i < shape->rank; i++) {
        sizes[4 - shape->rank + i] = shape->dim[order[i]];
        strides[4 - shape->rank + i] = shape_span(shape, order[i] + 1, shape->rank);
    }
    for (size_t a = 0; a < sizes[0]; a++)
        for (size_t b = 0; b < sizes[1]; b++)
            for (size_t c = 0; c < sizes[2]; c++) {
                const uint8_t *line = from + a * strides[0] + b * strides[1] + c * strides[2];
                for (size_t d = 0; d < sizes[3]; d++) *to++ = line[d * strides[3]];
            }
}

/* No operation permutes weights that have a scale for each channel, so this keeps a copy. */
static const void *permuted_bytes(net *n, const site *op, const value *w, const uint32_t *order) {
    lasting_constants *constants = constants_of(op);
    const size_t length = length_of(w), rank = rank_of(w);
    uint64_t key = nnport_constant_key(order, rank * sizeof *order, (uintptr_t)w->data);
    key = nnport_constant_key(w->shape.dim, rank * sizeof *w->shape.dim, key);
    const bool lasts = nnport_pool_around(constants, w->data);
    const void *kept = lasts ? nnport_kept_constant(constants, key) : NULL;
    if (kept) return kept;
    uint8_t *bytes = NEW(n->scope, uint8_t, length);
    nnport_scope_spend(n->scope, length / 256);
    permute_bytes(w->data, &w->shape, order, bytes);
    return lasts ? nnport_keep_constant(n->scope, constants, key, bytes, length) : bytes;
}

static value *stored_weights(net *n, const site *op, const value *w, const uint32_t *order,
                             uint32_t channel_axis) {
    value *y = nnport_net_value(n, w);
    y->shape = w->shape;
    for (uint32_t i = 0; i < rank_of(w); i++) y->shape.dim[i] = w->shape.dim[order[i]];
    y->data = nnport_order_moves(&w->shape, order) ? permuted_bytes(n, op, w, order) : w->data;
    if (w->type == U8 || w->zero_point) return y;
    y->channel_dim = channel_axis;
    if (w->type == PC8) return y;
    /* In this form, symmetric weights suit unsigned inputs too. */
    float *scales = NEW(n->scope, float, y->shape.dim[channel_axis]);
    for (uint32_t i = 0; i < y->shape.dim[channel_axis]; i++) scales[i] = w->scale;
    y->type = PC8;
    y->scale = 0;
    y->channel_scales = scales;
    return y;
}

/* In steps of the input's scale times the weights'; NULL if it is too many of those. */
static value *stored_bias(net *n, const value *bias, const value *x, const value *w,
                          uint32_t channels) {
    int32_t *steps;
    const value form = {.type = I32, .scale = w->type == PC8 ? 0 : x->scale * w->scale};
    value *y = nnport_constant(n, &form, SHAPE(channels), (void *)&steps);
    for (uint32_t i = 0; bias && i < channels; i++) {
        const float step = x->scale * (w->type == PC8 ? w->channel_scales[i] : w->scale);
        const double count = nearbyint((double)((const float *)bias->data)[i] / step);
        if (!(fabs(count) < 0x1p30)) return NULL;
        steps[i] = (int32_t)count;
    }
    return y;
}

static bool can_be_on_bytes(const site *op, const layer *l, uint32_t channel_dim) {
    const value *x = stored_bytes_of(l->x), *w = l->weights->as_stored;
    if (!op->quantised_as || !x || x->type != op->quantised_as->type || !w || !w->data)
        return false;
    if (l->bias && (!l->bias->data || l->bias->type != F32)) return false;
    if (w->type == PC8) return w->channel_dim == channel_dim;
    return w->type == x->type || (w->type == S8 && !w->zero_point);
}

layer nnport_layer_of(net *n, const site *op, layer given, const uint32_t *order,
                      uint32_t channel_axis) {
    const uint32_t channels = given.weights->shape.dim[order[channel_axis]];
    if (given.bias) given.bias = nnport_reshaped(n, given.bias, SHAPE(channels));
    if (can_be_on_bytes(op, &given, order[channel_axis])) {
        layer l = {given.x->as_stored,
                   stored_weights(n, op, given.weights->as_stored, order, channel_axis),
                   .form = op->quantised_as};
        l.bias = stored_bias(n, given.bias, l.x, l.weights, channels);
        if (l.bias) return l;
    }
    return (layer){given.x, nnport_permuted(n, given.weights, order),
                   given.bias ? given.bias : nnport_zeros(n, op, given.x->type, channels), given.x};
}

value *nnport_roundable(net *n, const site *op, value *x, value *step) {
    if (op->walk->pass->source->keeps_narrow && x->type == F32 && !is_empty(x))
        return EMIT(n, NNPORT_OP_ALLOW_ROUNDING, x, step ? step : omitted(n, F32));
    return step ? multiply(n, apply(n, NNPORT_OP_ROUND, divide(n, x, step)), step) : x;
}

/* ---- Folding. Exporters leave biases and batch norms as operators of their own. ---- */

enum { LAYER_WEIGHTS = 1, LAYER_BIAS, MOST_LAYER_INPUTS = 14 };
enum { CHANNELS = 1 }; /* in the result of each layer that this importer makes */

static bool is_layer(int32_t code) {
    return code == NN(CONV_2D) || code == NN(DEPTHWISE_CONV_2D) || code == NN(GROUPED_CONV_2D) ||
           code == NN(TRANSPOSE_CONV_2D) || code == NN(FULLY_CONNECTED);
}

/* Whether the numbers, broadcast against x, are constants that depend only on the channel of y,
 * which is x in another shape. */
static bool are_for_channels(const value *numbers, const value *x, const value *y) {
    if (!numbers) return true;
    if (!numbers->data || numbers->type != F32 || rank_of(numbers) > rank_of(x)) return false;
    const uint64_t count = element_count(numbers);
    if (count == 1) return true;
    uint64_t inner = 1;
    uint32_t i = 0;
    for (; dim_from_end(&numbers->shape, i) == 1; i++) inner *= dim_from_end(&x->shape, i);
    return count == y->shape.dim[CHANNELS] && count == dim_from_end(&numbers->shape, i) &&
           count == dim_from_end(&x->shape, i) &&
           inner == shape_span(&y->shape, CHANNELS + 1, rank_of(y));
}

/* Scaled weights are a float copy: worth it only for a convolution that has one anyway. */
static bool has_scalable_weights(const value *y) {
    const value *w = nnport_producer_input(y, LAYER_WEIGHTS);
    if (nnport_producer_of(y).code == NN(FULLY_CONNECTED) || !nnport_is_of_constants(w))
        return false;
    for (int32_t code; (code = nnport_producer_of(w).code) >= 0; w = nnport_producer_input(w, 0))
        if (code == NN(DEQUANTIZE) || code == NNPORT_OP_DEQUANTIZE_BLOCKS) return false;
    return true;
}

static value *changed_bias(net *n, const value *bias, const value *scale, value *shift) {
    if (shift && element_count(shift) == element_count(bias) && nnport_is_zero(bias) && !scale)
        return nnport_reshaped(n, shift, bias->shape);
    float *numbers;
    value *y = nnport_table(n, F32, bias->shape, (void *)&numbers);
    const size_t scale_step = scale && element_count(scale) > 1,
                 shift_step = shift && element_count(shift) > 1;
    for (size_t i = 0, count = element_count(bias); i < count; i++) {
        numbers[i] = ((const float *)bias->data)[i];
        if (scale) numbers[i] *= ((const float *)scale->data)[i * scale_step];
        if (shift) numbers[i] += ((const float *)shift->data)[i * shift_step];
    }
    return y;
}

value *nnport_folded_into_layer(net *n, value *x, value *scale, value *shift) {
    const value *y = x;
    if (!y->shared && nnport_producer_of(y).code == NN(RESHAPE)) y = nnport_producer_input(y, 0);
    const producer made = nnport_producer_of(y);
    if (y->shared || y->type != F32 || !is_layer(made.code) ||
        !nnport_producer_input(y, LAYER_BIAS)->data || !are_for_channels(scale, x, y) ||
        !are_for_channels(shift, x, y) || (scale && !has_scalable_weights(y)))
        return NULL;
    value *in[MOST_LAYER_INPUTS] = {0};
    for (uint32_t i = 0; i < made.input_count; i++) in[i] = nnport_producer_input(y, i);
    in[LAYER_BIAS] = changed_bias(n, nnport_producer_input(y, LAYER_BIAS), scale, shift);
    if (scale) {
        const uint32_t axis = made.code == NN(DEPTHWISE_CONV_2D) ? 3 : 0;
        in[LAYER_WEIGHTS] =
            multiply(n, in[LAYER_WEIGHTS], nnport_along(n, scale, axis, in[LAYER_WEIGHTS]));
    }
    return nnport_reshaped(n, nnport_net_emit(n, y, made.code, in, made.input_count), x->shape);
}

value *nnport_with_bias(net *n, value *x, value *bias) {
    value *folded = bias ? nnport_folded_into_layer(n, x, NULL, bias) : x;
    return folded ? folded : add(n, x, bias);
}

value *nnport_fused_activation(net *n, const site *op, value *y) {
    activation a = {nnport_text_attribute(op, "activation", NULL),
                    nnport_float_attribute(op, "activation_alpha", NAN),
                    nnport_float_attribute(op, "activation_beta", NAN)};
    const attribute *listed = attribute_of(op->source, "activation_params");
    if (listed && listed->floats && listed->count > 0) a.alpha = listed->floats[0];
    if (listed && listed->floats && listed->count > 1) a.beta = listed->floats[1];
    return a.name ? nnport_activated(n, y, a) : y;
}

/* ---- Windows. ---- */

int64_t nnport_window_number(net *n, const site *op, const char *name, uint32_t i, uint32_t count,
                             int64_t least) {
    const int_list list = nnport_int_attributes(op, name);
    if (!list.count) return least;
    nnport_expect_count(n, list, count, name);
    if (list.at[i] < least || list.at[i] > INT32_MAX)
        REFUSE(n->scope, "%s: expected from %" PRId64 " to 2^31 - 1, found %" PRId64, name, least,
               list.at[i]);
    return list.at[i];
}

sliding nnport_read_sliding(net *n, const site *op, const value *x, const value *weights) {
    if (rank_of(x) <= FIRST_SPATIAL || rank_of(x) > FIRST_SPATIAL + MOST_SPATIAL)
        REFUSE(n->scope, "expected an input of rank 3 to 5, found %s", SHAPE_TEXT(&x->shape));
    if (weights) expect_rank(n, weights, rank_of(x), "the weights");
    if (weights && is_empty(weights)) REFUSE(n->scope, "expected weights that are not empty");
    sliding s = {rank_of(x) - FIRST_SPATIAL};
    for (uint32_t i = 0; i < s.rank; i++) {
        slide *a = &s.axes[i];
        a->size = x->shape.dim[FIRST_SPATIAL + i];
        a->taps = weights ? weights->shape.dim[FIRST_SPATIAL + i]
                          : nnport_window_number(n, op, "kernel_shape", i, s.rank, 1);
        a->stride = nnport_window_number(n, op, "strides", i, s.rank, 1);
        a->dilation = nnport_window_number(n, op, "dilations", i, s.rank, 1);
        nnport_size(n, extent_of(a));
        if (padding_rule(op) != EXPLICIT) continue;
        a->head = nnport_window_number(n, op, "pads", i, 2 * s.rank, 0);
        a->tail = nnport_window_number(n, op, "pads", s.rank + i, 2 * s.rank, 0);
    }
    return s;
}

sliding nnport_slide_over(net *n, const site *op, const value *x, const value *weights) {
    sliding s = nnport_read_sliding(n, op, x, weights);
    const uint32_t rule = padding_rule(op);
    const bool rounds_up = flag_attribute(op, "ceil_mode") && rule < SAME_UPPER;
    for (slide *a = s.axes; a < s.axes + s.rank; a++) {
        if (rule >= SAME_UPPER) {
            const int64_t total = MAX(extent_of(a) - 1 - (a->size - 1) % a->stride, 0);
            a->head = (total + (rule == SAME_LOWER)) / 2;
            a->tail = total - a->head;
        }
        const int64_t room =
            a->head + a->size + a->tail - extent_of(a) + (rounds_up ? a->stride - 1 : 0);
        if (room < 0)
            REFUSE(n->scope, "expected a padded size of at least %" PRId64 ", found %" PRId64,
                   extent_of(a), a->head + a->size + a->tail);
        a->out = room / a->stride + 1;
        if (rounds_up && (a->out - 1) * a->stride >= a->head + a->size) a->out--;
        nnport_size(n, a->out);
    }
    return s;
}

value *nnport_as_image(net *n, value *x, sliding *s) {
    if (rank_of(x) != FIRST_SPATIAL + 1) return x;
    if (s->rank == 1) *s = (sliding){2, {SINGLE_PLACE, s->axes[0]}};
    value *image = nnport_with_axis_added(n, x, FIRST_SPATIAL);
    if (!x->as_stored) return image;
    image->as_stored = nnport_with_axis_added(n, x->as_stored, FIRST_SPATIAL);
    if (x->as_stored->channel_dim == FIRST_SPATIAL) image->as_stored = NULL;
    return image;
}
