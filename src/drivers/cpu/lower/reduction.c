/* Reductions, normalisations, and choosing detections. */
#include "ops/families/reduction.h"
#include "drivers/cpu/lower/lower.h"
#include "ops/families/detection.h"
#include "ops/families/normalisation.h"

enum { MEAN = -1 };

static void reduce(const op *o) {
    const nnport_operand *t = in_operand(o, INPUT);
    const uint32_t dims = nnport_listed_axes(o, REDUCE_AXES, t->shape.rank);
    const size_t length = shape_count(&t->shape) / shape_count(&out_operand(o, OUTPUT)->shape);
    const fold_kind kind = o->variant == MEAN ? FOLD_SUM : (fold_kind)o->variant;
    fold_job job = {.scale = o->variant == MEAN ? 1 / (float)length : 1, .limits = NO_LIMITS};
    if (!length) {
        const float nothing = kind == FOLD_MAX   ? -INFINITY
                              : kind == FOLD_MIN ? INFINITY
                                                 : 0 * job.scale;
        nnport_set_float_output(
            o, OUTPUT, nnport_stretch(float_scalar(o->p, nothing), &out_operand(o, OUTPUT)->shape));
    } else if (is_byte(t->type) && (kind != FOLD_SUM || length <= MAX_BYTES_SUMMED)) {
        const fold_kind of_bytes = kind == FOLD_SUM   ? FOLD_MEAN_Q8
                                   : kind == FOLD_MAX ? FOLD_MAX_Q8
                                                      : FOLD_MIN_Q8;
        job.limits = (limits){0, UINT8_MAX, origin_of(t)};
        nnport_set_output(o, OUTPUT,
                          nnport_apply_fold(o->p, nnport_input(o, INPUT), dims, of_bytes, job));
    } else {
        nnport_set_float_output(
            o, OUTPUT, nnport_apply_fold(o->p, nnport_float_input(o, INPUT), dims, kind, job));
    }
}

static void softmax(const op *o) {
    view x = nnport_input(o, INPUT);
    const uint32_t d = axis_at(o, SOFTMAX_AXIS, 0, x.shape.rank);
    order layout = nnport_order_of(&x);
    for (uint32_t i = 0; i + 1 < x.shape.rank; i++)
        if (layout.dim[i] == d) {
            layout.dim[i] = layout.dim[i + 1];
            layout.dim[i + 1] = (uint8_t)d;
        }
    x = nnport_arrange(o->p, x, layout);
    node *n = nnport_new_node(o->p, &nnport_softmax_kind, x.value, x.value->bytes);
    const float beta = nnport_float_param(o, SOFTMAX_BETA);
    n->lanes =
        (along_axis){view_count(&x) / x.shape.dim[d], x.shape.dim[d], 1, x.size,
                     .beta = x.size == 1 ? fminf(beta * in_operand(o, INPUT)->scale, 100) : beta};
    x.value = nnport_add_node(o->p, n);
    nnport_set_output(o, OUTPUT, x);
}

static void log_softmax(const op *o) {
    program *p = o->p;
    const view x = nnport_input(o, INPUT);
    const uint32_t along = 1u << axis_at(o, SOFTMAX_AXIS, 0, x.shape.rank);
    const float beta = nnport_float_param(o, SOFTMAX_BETA);
    const view largest =
        nnport_apply_fold(p, x, along, FOLD_MAX_NUMBER, (fold_job){.limits = NO_LIMITS});
    view exponents = float_pair(p, x, PAIR_SUB, largest);
    if (beta != 1) exponents = float_pair(p, exponents, PAIR_MUL, float_scalar(p, beta));
    const view sum = float_sum(p, float_map(p, MAP_EXP, exponents), along, 1);
    nnport_set_output(o, OUTPUT, float_pair(p, exponents, PAIR_SUB, float_map(p, MAP_LOG, sum)));
}

/* Bytes are taken in steps, so their sum of squares is exact in any order while it is small. */
static void l2_normalisation(const op *o) {
    program *p = o->p;
    const nnport_operand *t = in_operand(o, INPUT);
    view x = nnport_input(o, INPUT);
    if (is_byte(t->type))
        x = nnport_apply_map(p, x, (map){MAP_DEQUANTISE, 1, {.zero = zero_of(t)}});
    const view squares = float_pair(p, x, PAIR_MUL, x);
    const view norm = float_map(
        p, MAP_SQRT, float_sum(p, squares, 1u << axis_at(o, L2_NORM_AXIS, 0, x.shape.rank), 1));
    const view divisor = float_pair(p, norm, PAIR_MAX, float_scalar(p, 1e-6f));
    nnport_set_float_output(o, OUTPUT, float_pair(p, x, PAIR_DIV, divisor));
}

view nnport_standardise(program *p, view x, uint32_t dims, float epsilon) {
    float count = 1;
    for (uint32_t d = 0; d < x.shape.rank; d++) count *= dims >> d & 1 ? (float)x.shape.dim[d] : 1;
    const view centred = float_pair(p, x, PAIR_SUB, float_sum(p, x, dims, 1 / count));
    const view variance = float_sum(p, float_pair(p, centred, PAIR_MUL, centred), dims, 1 / count);
    return float_pair(
        p, centred, PAIR_MUL,
        float_map(p, MAP_RSQRT, float_pair(p, variance, PAIR_ADD, float_scalar(p, epsilon))));
}

static void instance_normalisation(const op *o) {
    program *p = o->p;
    /* The bits of the height and the width. */
    const uint32_t height = int_param(o, INSTANCE_NCHW) ? 2 : 1, pixels = 3u << height;
    const view standard = nnport_standardise(p, nnport_input(o, INPUT), pixels,
                                             nnport_float_param(o, INSTANCE_EPSILON));
    const view scaled =
        float_pair(p, standard, PAIR_MUL, float_scalar(p, nnport_float_param(o, INSTANCE_GAMMA)));
    nnport_set_output(
        o, OUTPUT,
        float_pair(p, scaled, PAIR_ADD, float_scalar(p, nnport_float_param(o, INSTANCE_BETA))));
}

static void detect(const op *o) {
    const uint32_t *dim = in_operand(o, DETECT_SCORES)->shape.dim;
    detector d = {dim[0],
                  dim[1],
                  dim[2],
                  in_operand(o, DETECT_DELTAS)->shape.dim[2],
                  out_operand(o, DETECT_OUT_SCORES)->shape.dim[1],
                  int_param(o, DETECT_MAX_DETECTIONS),
                  int_param(o, DETECT_MAX_CLASSES),
                  int_param(o, DETECT_BACKGROUND_LABEL) != 0,
                  .min_score = nnport_float_param(o, DETECT_MIN_SCORE),
                  .iou_max = nnport_float_param(o, DETECT_MAX_IOU)};
    node *n = nnport_new_node(o->p, &nnport_detect_kind, NULL, d.batches * detections_bytes(&d));
    for (uint32_t i = 0; i < 4; i++) d.scales[i] = nnport_float_param(o, DETECT_SCALE_Y + i);
    for (uint32_t i = 0; i < 3; i++)
        n->in[i] = nnport_arrange(o->p, nnport_rounded_input(o, i), PLAIN_ORDER).value;
    n->detector = d;
    const view all =
        nnport_view(nnport_add_node(o->p, n), 4, SHAPE(d.batches, d.slots * 6 + 1), PLAIN_ORDER);
    const uint32_t first[] = {4 * d.slots, 0, 5 * d.slots, 6 * d.slots},
                   count[] = {d.slots, 4 * d.slots, d.slots, 1};
    for (uint32_t i = 0; i < 4; i++)
        nnport_set_output(o, i, nnport_view_slice(all, 1, first[i], count[i], 1));
}

static const char *why_not_detect(const op *o) {
    return in_operand(o, DETECT_REGULAR)->lifetime == NNPORT_CONSTANT &&
                   !int_param(o, DETECT_REGULAR)
               ? NULL
               : "it has only the fast form, chosen by a constant";
}

const rule nnport_reduction_rules[] = {
    {ANEURALNETWORKS_DETECTION_POSTPROCESSING, FLOATS, detect, .why_not = why_not_detect},
    {ANEURALNETWORKS_MEAN, NUMBERS, reduce, MEAN},
    {ANEURALNETWORKS_REDUCE_SUM, FLOATS, reduce, FOLD_SUM},
    {ANEURALNETWORKS_REDUCE_MAX, NUMBERS, reduce, FOLD_MAX},
    {ANEURALNETWORKS_REDUCE_MIN, NUMBERS, reduce, FOLD_MIN},
    {ANEURALNETWORKS_SOFTMAX, NUMBERS, softmax},
    {ANEURALNETWORKS_LOG_SOFTMAX, FLOATS, log_softmax},
    {ANEURALNETWORKS_L2_NORMALIZATION, NUMBERS, l2_normalisation},
    {ANEURALNETWORKS_INSTANCE_NORMALIZATION, FLOATS, instance_normalisation},
    {0},
};
