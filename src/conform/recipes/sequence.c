/* The recurrent and the detection operations. */
#include <fnmatch.h>

#include "conform/recipes/recipe.h"
#include "graph/recurrent.h"

/* ---- RNNs and LSTMs. Their rows name each operand by its part, so one recipe serves all. ---- */

typedef struct {
    bool coupled, peepholes, projected, normalised, auxiliary, time_major, merged;
    uint32_t batches, steps, inputs, units, width;
} layer;

static bool is(const op_operand *entry, const char *pattern) {
    const bool directed = !fnmatch("[fb]w_*", entry->name, 0);
    return !fnmatch(pattern, entry->name + (directed ? 3 : 0), FNM_EXTMATCH);
}

static bool is_left_out(const layer *l, const op_operand *entry) {
    return (l->coupled && is(entry, "@(*_to_input_weights|input_gate_bias|input_norm_weights)")) ||
           (!l->peepholes && is(entry, "cell_to_*")) ||
           (!l->projected && is(entry, "projection_@(weights|bias)")) ||
           (!l->normalised && is(entry, "*_norm_weights")) || (!l->auxiliary && is(entry, "aux_*"));
}

static nnport_shape shape_of_part(const layer *l, const op_operand *entry) {
    if (is(entry, "?(aux_)input"))
        return entry->rank == 2 ? SHAPE(l->batches, l->inputs)
               : l->time_major  ? SHAPE(l->steps, l->batches, l->inputs)
                                : SHAPE(l->batches, l->steps, l->inputs);
    if (is(entry, "*_state"))
        return SHAPE(l->batches, is(entry, "cell_state") ? l->units : l->width);
    if (is(entry, "projection_*"))
        return entry->rank == 2 ? SHAPE(l->width, l->units) : SHAPE(l->width);
    return entry->rank == 1 ? SHAPE(l->units)
                            : SHAPE(l->units, is(entry, "recurrent_*") ? l->width : l->inputs);
}

static double value_of_option(draft *m, const layer *l, const op_operand *entry) {
    static const int activations[] = {
        ACTIVATION_TANH, ACTIVATION_TANH, ACTIVATION_SIGMOID, 0, 1, 3};
    if (is(entry, "activation")) return activations[roll(m->d) % COUNT_OF(activations)];
    if (is(entry, "*_clip")) return one_in(m->d, 2) ? 0.5 : 0;
    if (is(entry, "*_scale")) return is(entry, "hidden_scale") ? 0x1p-7 : 0x1p-12;
    return is(entry, "time_major") ? l->time_major : is(entry, "merge_outputs") && l->merged;
}

/* The scales that the quantised LSTMs are built around. */
static void quantise_part(draft *m, tensor *t, const op_operand *entry) {
    const bool shared_weights = m->code == ANEURALNETWORKS_QUANTIZED_16BIT_LSTM;
    if (is(entry, "cell_state")) quantise_as(t, 0x1p-11f, 0);
    if (is(entry, "@(input|output|output_state)")) quantise_as(t, 0x1p-7f, t->type == U8 ? 128 : 0);
    if (shared_weights && is(entry, "*_weights")) quantise_like(t, &m->in[1]);
    if (shared_weights && t->type == I32) t->scale = m->in[1].scale / 128;
}

static void recurrent(draft *m) {
    const op_row *row = m->kind->row;
    const bool two_way = !strncmp(row->name, "BI", 2), lstm = strstr(row->name, "LSTM");
    const bool options = lstm && m->code != ANEURALNETWORKS_QUANTIZED_16BIT_LSTM;
    layer l = {options && one_in(m->d, 3),
               one_in(m->d, 3),
               options && one_in(m->d, 3),
               one_in(m->d, 3),
               one_in(m->d, 3),
               one_in(m->d, 2),
               one_in(m->d, 2),
               some_size(m, 3),
               some_size(m, 4),
               some_size(m, 20),
               3 + some_size(m, 20)};
    l.width = l.projected ? some_size(m, 20) : l.units;
    for (const op_operand *entry; (entry = next_entry(m))->name;) {
        const int32_t type = type_for(m->kind, entry);
        double reach = type == I32 ? 2000 : is(entry, "*weights") && entry->rank == 2 ? 0.4 : 1;
        /* A state that is rounded the other way must not move the next by more than a step. */
        if (m->code == NNPORT_OP_ROUNDING_LSTM && is(entry, "recurrent_*")) reach = 0.01;
        if (is_left_out(&l, entry))
            nnport_omit(m);
        else if (type_is_scalar(type))
            nnport_put_scalar(m, value_of_option(m, &l, entry));
        else
            quantise_part(m, nnport_put_within(m, shape_of_part(&l, entry), -reach, reach), entry);
    }
    for (uint32_t i = 0; i < m->out_count; i++) quantise_part(m, &m->out[i], &row->out[i]);
    if (row->out[1].flags & MAY_END && one_in(m->d, 2)) m->out_count = 1 + two_way;
    m->out_count -= two_way && l.merged;
}

static void svdf(draft *m) {
    const uint32_t batches = some_size(m, 3), inputs = some_size(m, 20), units = some_size(m, 9);
    const uint32_t rank = some_size(m, 2), memory = some_size(m, 10);
    nnport_put(m, SHAPE(batches, inputs));
    nnport_put_within(m, SHAPE(units * rank, inputs), -0.5, 0.5);
    nnport_put_within(m, SHAPE(units * rank, memory), -0.5, 0.5);
    one_in(m->d, 3) ? nnport_omit(m) : (void)nnport_put(m, SHAPE(units));
    nnport_put(m, SHAPE(batches, units * rank * memory));
    nnport_put_scalar(m, rank);
    if (m->code == ANEURALNETWORKS_SVDF) put_activation(m);
}

/* ---- Detection. Coordinates are eighths, which every type holds exactly. ---- */

static tensor *put_coordinates(draft *m, nnport_shape shape, double value) {
    tensor *t = nnport_put(m, shape);
    quantise_as(t, 0.125f, 0);
    for (size_t i = 0; i < shape_count(&shape); i++) store_real(t, i, value);
    return t;
}

/* Corners, within a square of this side. */
static void put_boxes(draft *m, nnport_shape shape, uint32_t side) {
    const tensor *t = put_coordinates(m, shape, 0);
    for (size_t i = 0; i < shape_count(&shape); i++) {
        const int32_t after = i % 4 < 2 ? 0 : (int32_t)(8 * load_real(t, i - 2)) + 1;
        store_real(t, i, between(m->d, after, (int32_t)(i % 4 < 2 ? 4 * side : 8 * side)) / 8.0);
    }
}

/* In order, as boxes of one image must be together. */
static void put_batch_indices(draft *m, uint32_t boxes, uint32_t batches) {
    const tensor *t = nnport_put_indices(m, SHAPE(boxes), batches);
    for (uint32_t i = 0; i < boxes - m->kind->invalid; i++) store_int(t, i, i * batches / boxes);
}

static void region(draft *m) {
    const bool nchw = one_in(m->d, 3);
    const uint32_t batches = some_size(m, 2), side = 2 + some_size(m, 8), boxes = some_size(m, 6);
    const uint32_t stride = 1u << between(m->d, 0, 2);
    put_moved(m, image_shape(nchw, batches, side, side + 1, some_size(m, 9)));
    put_boxes(m, SHAPE(boxes, 4), (side - 1) * stride);
    put_batch_indices(m, boxes, batches);
    for (int i = 0; i < 2; i++) put_between(m, 1, 4);
    for (int i = 0; i < 2; i++) nnport_put_scalar(m, stride);
    for (int i = 0; i < 2 && m->code == ANEURALNETWORKS_ROI_ALIGN; i++) put_between(m, 0, 3);
    nnport_put_scalar(m, nchw);
}

static void bbox_transform(draft *m) {
    const uint32_t boxes = some_size(m, 6), batches = some_size(m, 2);
    put_boxes(m, SHAPE(boxes, 4), 30);
    nnport_put_within(m, SHAPE(boxes, 4 * some_size(m, 3)), -0.5, 0.5);
    put_batch_indices(m, boxes, batches);
    put_coordinates(m, SHAPE(batches, 2), 32);
}

static void put_scalars(draft *m, size_t count, const double *values) {
    for (size_t i = 0; i < count; i++) nnport_put_scalar(m, values[i]);
}
#define PUT_SCALARS(m, ...) \
    put_scalars(m, COUNT_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

static void box_suppression(draft *m) {
    const uint32_t boxes = some_size(m, 20), classes = 1 + some_size(m, 4),
                   batches = some_size(m, 2);
    nnport_put_distinct(m, SHAPE(boxes, classes), 0, 1);
    put_boxes(m, SHAPE(boxes, 4 * classes), 30);
    put_batch_indices(m, boxes, batches);
    PUT_SCALARS(m, 0.3003, one_in(m->d, 2) ? -1 : 5, between(m->d, 0, 2), 0.4003, 0.5, 0.2003);
}

static void proposals(draft *m) {
    const bool nchw = one_in(m->d, 3);
    const uint32_t batches = some_size(m, 2), height = some_size(m, 4), width = some_size(m, 4),
                   anchors = some_size(m, 3);
    nnport_put_distinct(m, image_shape(nchw, batches, height, width, anchors), 0, 1);
    nnport_put_within(m, image_shape(nchw, batches, height, width, 4 * anchors), -0.5, 0.5);
    put_boxes(m, SHAPE(anchors, 4), 12);
    put_coordinates(m, SHAPE(batches, 2), 32);
    PUT_SCALARS(m, 4, 4, between(m->d, 0, 20), between(m->d, 0, 9), 0.4003, 1, nchw);
}

static void detection(draft *m) {
    const uint32_t batches = some_size(m, 2), anchors = some_size(m, 12),
                   classes = 1 + some_size(m, 4);
    nnport_put_distinct(m, SHAPE(batches, anchors, classes), 0, 1);
    nnport_put(m, SHAPE(batches, anchors, 4));
    nnport_put_within(m, SHAPE(anchors, 4), 0.25, 1);
    PUT_SCALARS(m, 10, 10, 5, 5, one_in(m->d, 2), between(m->d, 1, 6), 1, between(m->d, 1, 3),
                0.2003, 0.4003, one_in(m->d, 2));
}

/* Each map is a smooth hill, as the fit of a peak to noise is ill-conditioned. */
static void heatmap(draft *m) {
    const bool nchw = one_in(m->d, 3);
    const uint32_t boxes = some_size(m, 4), side = 2 + some_size(m, 3), points = some_size(m, 4);
    const tensor *maps = put_moved(m, image_shape(nchw, boxes, side, side, points));
    for (uint32_t map = 0; map < boxes * points; map++) {
        const double top = between(m->d, 1, (int32_t)side - 2) + 0.2,
                     left = between(m->d, 1, (int32_t)side - 2) - 0.2;
        const double peak = real_between(m->d, 0.8, 1.4);
        for (uint32_t y = 0, at = 0; y < side; y++)
            for (uint32_t x = 0; x < side; x++, at++)
                store_real(maps,
                           nchw ? map * side * side + at
                                : (map / points * side * side + at) * points + map % points,
                           peak * exp(-0.5 * (pow(y - top, 2) + pow(x - left, 2))));
    }
    put_boxes(m, SHAPE(boxes, 4), 30);
    nnport_put_scalar(m, nchw);
}

static void plain_suppression(draft *m) {
    const uint32_t boxes = some_size(m, 20);
    put_boxes(m, SHAPE(boxes, 4), 30);
    nnport_put_distinct(m, SHAPE(boxes), 0, 1);
    nnport_put_within(m, SHAPE(1), 1, 9);
    for (int i = 0; i < 3; i++) nnport_put_within(m, SHAPE(1), 0.1, 0.5);
}

const recipe nnport_sequence_recipes[] = {
    {ANEURALNETWORKS_RNN, recurrent},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN, recurrent},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN, recurrent},
    {ANEURALNETWORKS_LSTM, recurrent},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM, recurrent},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM, recurrent},
    {ANEURALNETWORKS_QUANTIZED_16BIT_LSTM, recurrent},
    {ANEURALNETWORKS_QUANTIZED_LSTM, recurrent},
    {NNPORT_OP_ROUNDING_LSTM, recurrent},
    {NNPORT_OP_INTEGER_LSTM, recurrent},
    {ANEURALNETWORKS_SVDF, svdf},
    {NNPORT_OP_INTEGER_SVDF, svdf},
    {ANEURALNETWORKS_ROI_ALIGN, region, .has_indices = true},
    {ANEURALNETWORKS_ROI_POOLING, region, .has_indices = true},
    {ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM, bbox_transform, .has_indices = true},
    {ANEURALNETWORKS_BOX_WITH_NMS_LIMIT, box_suppression},
    {ANEURALNETWORKS_GENERATE_PROPOSALS, proposals},
    {ANEURALNETWORKS_DETECTION_POSTPROCESSING, detection},
    {ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT, heatmap},
    {NNPORT_OP_NON_MAX_SUPPRESSION, plain_suppression},
    {0},
};
