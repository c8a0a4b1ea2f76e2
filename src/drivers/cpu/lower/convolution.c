/* Convolutions: plain, depthwise, grouped and transposed. */
#include "ops/families/convolution.h"
#include "drivers/cpu/lower/narrow.h"
#include "drivers/cpu/lower/window.h"

/* An axis is sparse if it would have a node pass over this many times more pixels
 * than it needs. */
enum { SPARSE = 8 };

/* Gathers what each tap of each window reads, so that the windows lie side by side with no padding.
 * The first starts at position `start`, and input i is at position i * spread. */
static view gather_taps(program *p, view x, uint32_t dim, axis *a, int64_t start, uint32_t spread,
                        int32_t zero) {
    const size_t count = (size_t)a->out * a->kernel;
    value *indices = nnport_new_constant(p, count * sizeof(int32_t));
    for (size_t i = 0; i < count; i++) {
        const int64_t at =
            start + (int64_t)(i / a->kernel) * a->stride + (int64_t)(i % a->kernel) * a->dilation;
        ((uint32_t *)indices->data)[i] =
            at < 0 || at % spread ? a->size : (uint32_t)MIN(at / spread, a->size);
    }
    *a = (axis){(uint32_t)count, a->out, a->kernel, a->kernel, 1};
    uint32_t after[4] = {0};
    after[dim] = 1;
    x = nnport_pad(p, x, (uint32_t[4]){0}, after, &zero);
    return nnport_gather_along(
        p, x, dim, nnport_view(indices, sizeof(int32_t), SHAPE(a->size), PLAIN_ORDER), NULL);
}

static uint64_t tap_count(const axis *a) { return (uint64_t)a->out * a->kernel; }

static uint64_t reach_of(const axis *a) {
    return (uint64_t)(a->out - 1) * a->stride + (uint64_t)(a->kernel - 1) * a->dilation;
}

static bool is_sparse(const axis *a) { return reach_of(a) / SPARSE > MAX(a->size, tap_count(a)); }

/* Keeps strides, dilations and paddings in proportion to the tensors, as the nodes' sums and
 * scratch need them. */
static view condense(program *p, view x, uint32_t dim, axis *a, int32_t zero) {
    return is_sparse(a) ? gather_taps(p, x, dim, a, -(int64_t)a->before, 1, zero) : x;
}

/* Whether a node can take the window's input once it has grown to this size, by
 * padding or gathering. */
static bool may_grow_to(const op *o, const window *w, uint64_t height, uint64_t width) {
    return !has_long_side(w) && MAX(height, width) <= LONGEST_SIDE &&
           !nnport_out_of_proportion(o,
                                     saturating_mul(MAX(height, w->y.size) * MAX(width, w->x.size),
                                                    (uint64_t)w->batches * w->channels));
}

static uint64_t condensed_size(const axis *a) {
    return is_sparse(a) ? tap_count(a) : reach_of(a) + 1;
}

/* Whether one window takes in the whole input, and nothing else. */
static bool covers(const axis *a) {
    return a->out == 1 && a->kernel == a->size && axis_span(a) == a->size && !a->before;
}

/* Weights are [output channel][y][x][input channel of the group]. */
static view convolve(program *p, window w, product_form form, view x, view weights, view bias) {
    x = condense(p, x, 1, &w.y, form.in_zero);
    x = condense(p, x, 2, &w.x, form.in_zero);
    const uint32_t depth = view_count(&weights) / w.out_channels;
    const uint32_t groups = w.channels / (depth / w.y.kernel / w.x.kernel);
    view columns = nnport_view_reshape(p, weights, SHAPE(w.out_channels, depth));
    value *biases = nnport_arrange(p, bias, PLAIN_ORDER).value;
    const bool repeats_too_much =
        w.out_channels / w.channels > SPARSE && in_pixels(&w) / SPARSE > out_pixels(&w);
    const bool depthwise = groups > 1 && groups == w.channels && meets_input(&w.y) &&
                           meets_input(&w.x) && !repeats_too_much;
    if (depthwise) { /* With a multiplier, each channel is first repeated. */
        const uint32_t pixels = view_count(&x) / w.channels;
        const nnport_shape repeated = SHAPE(pixels, w.channels, w.out_channels / w.channels);
        x = nnport_view_reshape(p, x, SHAPE(pixels, w.channels, 1));
        x = nnport_arrange(p, nnport_stretch(x, &repeated), PLAIN_ORDER);
        w.channels = w.out_channels;
        columns = nnport_arrange(p, columns, (order){{1, 0}});
    }
    if (groups == 1 && covers(&w.y) && covers(&w.x)) { /* It is a dense layer. */
        w.channels = depth;
        w.y = w.x = pointwise_axis(1);
    }
    const node_kind *kind = depthwise ? &nnport_depthwise_kind : &nnport_conv_kind;
    node *n = nnport_window_node(p, kind, w, form.limits, x);
    n->in[IN_BIAS] = biases;
    nnport_set_weights(p, n, form, columns, false);
    return add_window(p, n, &w);
}

static void convolution(const op *o) {
    const conv_tail tail = conv_tail_of(o->operation->code);
    const bool nchw = int_param(o, tail.nchw);
    view weights = nnport_weights_input(o);
    if (o->operation->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D)
        weights = nnport_permute(weights, (order){{3, 1, 2, 0}});
    window w;
    nnport_read_axes(o, CONV_PAD_LEFT, nchw, &w);
    w.y.kernel = weights.shape.dim[1];
    w.x.kernel = weights.shape.dim[2];
    if (tail.dilation_width) {
        w.x.dilation = int_param(o, tail.dilation_width);
        w.y.dilation = int_param(o, tail.dilation_height);
    }
    const uint32_t input = nnport_unpadded_input(o, nchw, &w);
    if (!may_grow_to(o, &w, condensed_size(&w.y), condensed_size(&w.x))) {
        nnport_hand_over(o);
        return;
    }
    const product_form form = nnport_product_form(o, int_param(o, tail.activation), w.out_channels);
    const view x = nnport_image_operand(o, input, nchw);
    nnport_set_image(o, convolve(o->p, w, form, x, weights, nnport_input(o, CONV_BIAS)), nchw);
}

/* In a transposed convolution, a lone row has no stride: a huge one would mean as many phases. */
static uint32_t spacing_of(const axis *a) { return a->size > 1 ? a->stride : a->kernel; }
static bool keeps_little(const axis *a) {
    return ((uint64_t)a->before + spacing_of(a)) / SPARSE > a->out;
}

/* The lengths along an axis of the plain convolution's input, its weights and its spread result. */
typedef struct {
    uint64_t input, weights, result;
} lengths;

static lengths untransposed_lengths(const axis *a) {
    if (keeps_little(a)) return (lengths){tap_count(a), a->kernel, a->out};
    const uint64_t spacing = spacing_of(a), result = round_up((size_t)a->before + a->out, spacing);
    return (lengths){(result + a->kernel) / spacing, round_up(a->kernel, spacing), result};
}

static bool may_untranspose(const op *o, const window *w) {
    const lengths y = untransposed_lengths(&w->y), x = untransposed_lengths(&w->x);
    const uint64_t weights = saturating_mul(saturating_mul(y.weights, x.weights),
                                            (uint64_t)w->channels * w->out_channels);
    const uint64_t result =
        saturating_mul(saturating_mul(y.result, x.result), (uint64_t)w->batches * w->out_channels);
    return !nnport_out_of_proportion(o, MAX(weights, result)) &&
           may_grow_to(o, w, y.input, x.input);
}

/* Makes `a` the axis of the plain convolution below. Returns how its result is spread: by `stride`
 * phases, of which `out` rows are kept from row `before`. */
static axis untranspose(program *p, view *x, uint32_t dim, axis *a, int32_t zero) {
    const axis spread = {.out = a->out, .stride = spacing_of(a), .before = a->before};
    if (keeps_little(a)) {
        a->stride = 1;
        *x = gather_taps(p, *x, dim, a, (int64_t)a->before - (a->kernel - 1), spread.stride, zero);
        return (axis){.out = spread.out, .stride = 1};
    }
    const uint32_t taps = div_up(a->kernel, spread.stride);
    *a = (axis){a->size, div_up((size_t)a->before + a->out, spread.stride), taps, 1, 1, taps - 1};
    return spread;
}

/* Neighbouring phases of an axis that meet the same number of the filter's taps. */
typedef struct {
    uint32_t first, count, taps;
    uint32_t skipped, length; /* of the plain convolution's outputs: what the crop would keep */
} phases;

static phases phases_between(uint32_t first, uint32_t end, uint32_t taps, const axis *spread) {
    const uint64_t kept_end = (uint64_t)spread->before + spread->out;
    if (first == end || first >= kept_end) return (phases){0};
    const uint32_t idle = div_up(spread->before - MIN(spread->before, end - 1), spread->stride);
    const uint32_t outputs = div_up(kept_end - first, spread->stride);
    const uint32_t skipped = MIN(MIN(idle, taps - !!taps), outputs - 1);
    return (phases){first, end - first, taps, skipped, outputs - skipped};
}

/* Where the stride does not divide the filter, the later phases have one tap less. Padding the
 * filter with zeros would waste multiplies, and spread an infinity or NaN to outputs that do not
 * read it. Otherwise the phases may be split where the crop starts, which saves each an output. */
static void split_phases(uint32_t kernel, const axis *spread, uint32_t columns, phases runs[2]) {
    enum { LONGEST_TO_GAIN = 16, FEWEST_COLUMNS = 32 };
    const uint32_t stride = spread->stride, taps = div_up(kernel, stride);
    const uint32_t longer = kernel - (taps - 1) * stride, cropped = spread->before % stride;
    const bool at_crop = longer == stride && cropped && columns >= FEWEST_COLUMNS &&
                         spread->out / stride <= LONGEST_TO_GAIN;
    runs[0] = phases_between(0, at_crop ? cropped : longer, taps, spread);
    runs[1] = phases_between(at_crop ? cropped : longer, stride, taps - !at_crop, spread);
}

/* Narrows dimension `dim` of the weights to the taps of these phases, the last first. The taps take
 * its place, and the phases become a new last dimension. */
static view taps_of(view weights, uint32_t dim, phases run, uint32_t stride) {
    weights.shape.dim[weights.shape.rank] = run.count;
    weights.stride[weights.shape.rank++] = weights.stride[dim];
    return nnport_view_slice(weights, dim, run.first + (size_t)(run.taps - 1) * stride, run.taps,
                             -(ptrdiff_t)stride);
}

/* The results of some phases, as [batch][y][phase][x][phase][channel]. `plain` is the window of the
 * longest ones. */
static view convolve_phases(const op *o, const window *plain, view in, const phases run[2],
                            const axis spread[2]) {
    program *p = o->p;
    const view filter = nnport_weights_input(o);
    const uint32_t columns = filter.shape.dim[0], sets = run[0].count * run[1].count;
    const int32_t activation = int_param(o, conv_tail_of(o->operation->code).activation);
    const product_form form = nnport_product_form(o, activation, sets * columns);
    window w = *plain;
    w.out_channels = sets * columns;
    view weights;
    if (run[0].taps && run[1].taps) {
        w.y.before -= w.y.kernel - run[0].taps + run[0].skipped;
        w.x.before -= w.x.kernel - run[1].taps + run[1].skipped;
        w.y.out = run[0].length;
        w.x.out = run[1].length;
        w.y.kernel = run[0].taps;
        w.x.kernel = run[1].taps;
        weights =
            taps_of(taps_of(filter, 1, run[0], spread[0].stride), 2, run[1], spread[1].stride);
        weights = nnport_permute(weights, (order){{4, 5, 0, 1, 2, 3}});
    } else {
        /* They read nothing, so each is what one pixel of zero gives. */
        w.batches = w.channels = 1;
        w.y = w.x = pointwise_axis(1);
        in = nnport_stretch(nnport_scalar(p, &form.in_zero, in.size), &SHAPE(1, 1, 1, 1));
        weights = nnport_stretch(in, &SHAPE(w.out_channels, 1));
    }
    const view bias = nnport_stretch(nnport_input(o, CONV_BIAS), &SHAPE(sets, columns));
    const view out = convolve(p, w, form, in, weights, bias);
    const nnport_shape split =
        SHAPE(w.batches, w.y.out, w.x.out, run[0].count, run[1].count, columns);
    return nnport_permute(nnport_view_reshape(p, out, split), (order){{0, 1, 3, 2, 4, 5}});
}

/* Output row o * stride + phase is a convolution of the input with taps phase, phase + stride, ...
 * reversed. So this is up to four plain convolutions with a set of channels for each phase, which
 * are then spread out and cropped. */
static void transposed_convolution(const op *o) {
    program *p = o->p;
    const bool nchw = int_param(o, conv_tail_of(o->operation->code).nchw);
    const uint32_t *filter = in_operand(o, CONV_FILTER)->shape.dim;
    const int32_t zero = zero_of(in_operand(o, INPUT));
    window plain;
    nnport_read_axes(o, CONV_PAD_LEFT, nchw, &plain);
    plain.y.kernel = filter[1];
    plain.x.kernel = filter[2];
    if (!may_untranspose(o, &plain)) {
        nnport_hand_over(o);
        return;
    }
    view in = nnport_image_operand(o, in_index(o, INPUT), nchw);
    const axis y = untranspose(p, &in, 1, &plain.y, zero);
    const axis x = untranspose(p, &in, 2, &plain.x, zero);
    phases down[2], across[2];
    split_phases(filter[1], &y, filter[0], down);
    split_phases(filter[2], &x, filter[0], across);

    const nnport_shape shape =
        SHAPE(plain.batches, plain.y.out, y.stride, plain.x.out, x.stride, filter[0]);
    view out = nnport_view(nnport_new_value(p, shape_count(&shape) * in.size), in.size, shape,
                           PLAIN_ORDER);
    node *pieces[4];
    size_t count = 0;
    for (int i = 0; i < 4; i++) {
        const phases run[2] = {down[i / 2], across[i % 2]};
        if (!run[0].count || !run[1].count) continue;
        view to = out;
        for (uint32_t d = 0; d < 2; d++) {
            to = nnport_view_slice(to, 2 * d + 1, run[d].skipped, run[d].length, 1);
            to = nnport_view_slice(to, 2 * d + 2, run[d].first, run[d].count, 1);
        }
        const view from =
            nnport_stretch(convolve_phases(o, &plain, in, run, (axis[]){y, x}), &to.shape);
        pieces[count++] = nnport_copy_node(p, &to, &from, PLAIN_ORDER);
    }
    nnport_add_pieces(p, pieces, count, out.value);
    out = nnport_view_reshape(
        p, out, SHAPE(plain.batches, plain.y.out * y.stride, plain.x.out * x.stride, filter[0]));
    nnport_set_image(
        o, nnport_view_slice(nnport_view_slice(out, 1, y.before, y.out, 1), 2, x.before, x.out, 1),
        nchw);
}

const rule nnport_convolution_rules[] = {
    {ANEURALNETWORKS_CONV_2D, NUMBERS, convolution},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, NUMBERS, convolution},
    {ANEURALNETWORKS_GROUPED_CONV_2D, NUMBERS, convolution},
    {ANEURALNETWORKS_TRANSPOSE_CONV_2D, NUMBERS, transposed_convolution},
    {0},
};
