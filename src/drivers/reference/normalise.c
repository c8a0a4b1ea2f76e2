/* Normalisations. Each treats one lane of the input at a time. */
#include "drivers/reference/kernel.h"

typedef struct {
    const op_call *call;
    size_t first, step, length;
} lane;

static double lane_load(const lane *l, size_t j) {
    return load_real(&l->call->in[0], l->first + j * l->step);
}
static void lane_store(const lane *l, size_t j, double y) {
    store_real(&l->call->out[0], l->first + j * l->step, y);
}
static double parameter(const lane *l, uint32_t input) { return load_real(&l->call->in[input], 0); }

static int each_lane(const op_call *call, lanes all, void (*normalise)(const lane *)) {
    for (size_t i = 0; i < all.outer * all.inner; i++)
        normalise(&(lane){call, lane_start(&all, i), all.inner, all.length});
    return 0;
}

/* The axis is the last input. */
static lanes along_axis(const op_call *call) {
    return lanes_of(&call->in[0], load_axis(&call->in[call->in_count - 1], 0, &call->in[0]));
}

static double sum_of_squares(const lane *l, size_t begin, size_t end, double centre) {
    double sum = 0;
    for (size_t j = begin; j < end; j++) {
        const double distance = lane_load(l, j) - centre;
        sum += distance * distance;
    }
    return sum;
}

static void softmax_lane(const lane *l) {
    const double beta = parameter(l, 1);
    double largest = -INFINITY, sum = 0;
    for (size_t j = 0; j < l->length; j++) largest = fmax(largest, lane_load(l, j));
    for (size_t j = 0; j < l->length; j++) sum += exp((lane_load(l, j) - largest) * beta);
    for (size_t j = 0; j < l->length; j++) {
        const double exponent = (lane_load(l, j) - largest) * beta;
        lane_store(l, j,
                   l->call->code == ANEURALNETWORKS_SOFTMAX ? exp(exponent) / sum
                                                            : exponent - log(sum));
    }
}

/* A quantised lane that is not all zeros has a norm of at least one step, so its scale
 * plays no part. */
static void l2_lane(const lane *l) {
    const tensor *x = &l->call->in[0];
    const double least = holds_quantised(x) ? x->scale : 1e-6,
                 norm = sqrt(sum_of_squares(l, 0, l->length, 0));
    for (size_t j = 0; j < l->length; j++) lane_store(l, j, lane_load(l, j) / MAX(least, norm));
}

static void local_response_lane(const lane *l) {
    const size_t radius = load_int(&l->call->in[1], 0);
    const double bias = parameter(l, 2), alpha = parameter(l, 3), beta = parameter(l, 4);
    for (size_t j = 0; j < l->length; j++) {
        const double squares =
            sum_of_squares(l, j - MIN(j, radius), j + MIN(l->length - j, radius + 1), 0);
        lane_store(l, j, lane_load(l, j) * pow(bias + alpha * squares, -beta));
    }
}

static void instance_lane(const lane *l) {
    const double gamma = parameter(l, 1), beta = parameter(l, 2), epsilon = parameter(l, 3);
    double sum = 0;
    for (size_t j = 0; j < l->length; j++) sum += lane_load(l, j);
    const double mean = sum / (double)l->length,
                 variance = sum_of_squares(l, 0, l->length, mean) / (double)l->length;
    for (size_t j = 0; j < l->length; j++)
        lane_store(l, j, (lane_load(l, j) - mean) * gamma / sqrt(variance + epsilon) + beta);
}

static int softmax(const op_call *call) { return each_lane(call, along_axis(call), softmax_lane); }
static int l2(const op_call *call) { return each_lane(call, along_axis(call), l2_lane); }
static int local_response(const op_call *call) {
    return each_lane(call, along_axis(call), local_response_lane);
}

/* Height and width are adjacent in both layouts, so together they make one lane. */
static int instance(const op_call *call) {
    const image x = image_of(&call->in[0], load_int(&call->in[4], 0));
    const lanes planes = {x.batches * x.channels / x.column_step, x.height * x.width,
                          x.column_step};
    return each_lane(call, planes, instance_lane);
}

const kernel_row nnport_normalise_kernels[] = {
    {ANEURALNETWORKS_SOFTMAX, softmax},
    {ANEURALNETWORKS_LOG_SOFTMAX, softmax},
    {ANEURALNETWORKS_L2_NORMALIZATION, l2},
    {ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION, local_response},
    {ANEURALNETWORKS_INSTANCE_NORMALIZATION, instance},
    {0},
};
