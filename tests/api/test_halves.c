/* Which models get float16 arithmetic, and what it does to their results. Only some Arm cores have
 * it; elsewhere this shows that nothing gets it. */
#include <math.h>
#include <string.h>

#include "support/fixtures.h"

enum { SIDE = 7, CHANNELS = 22, OUT_SIDE = 3, FILTERS = 100, COLUMNS = 41 };
enum { PIXELS = OUT_SIDE * OUT_SIDE, DEPTH = PIXELS * FILTERS, MOST = DEPTH * COLUMNS };

typedef enum { HALF_TENSORS, RELAXED, HALF_WEIGHTS } precision;

/* The same numbers in both widths. */
typedef struct {
    uint16_t halves[MOST];
    float floats[MOST];
} numbers;

static numbers image, filter, matrix, zeros;

/* Of either sign, and from 1 to 2 times a power of two. */
static void fill(numbers *n, uint32_t seed, int exponent) {
    for (size_t i = 0; i < MOST; i++) {
        seed = seed * 1664525 + 1013904223;
        const uint32_t negative = seed >> 31, fraction = seed >> 16 & 1023;
        n->halves[i] = (uint16_t)(negative << 15 | (uint32_t)(exponent + 15) << 10 | fraction);
        n->floats[i] = ldexpf((float)(1024 + fraction) * (negative ? -1.0f : 1.0f), exponent - 10);
    }
}

static uint32_t add_tensor(Model *model, bool half, const OperandType *shape, const numbers *n) {
    OperandType type = *shape;
    if (half) type.type = ANEURALNETWORKS_TENSOR_FLOAT16;
    size_t bytes = half ? sizeof(uint16_t) : sizeof(float);
    for (uint32_t i = 0; i < type.dimensionCount; i++) bytes *= type.dimensions[i];
    if (!n) return add_operand(model, &type);
    return add_constant(model, &type, half ? (const void *)n->halves : n->floats, bytes);
}

static uint32_t add_cast(Model *model, uint32_t x, bool to_half, const OperandType *shape) {
    const uint32_t y = add_tensor(model, to_half, shape, NULL);
    OK(Model_addOperation(model, ANEURALNETWORKS_CAST, LIST(x), LIST(y)));
    return y;
}

static uint32_t add_weights(Model *model, precision p, const OperandType *shape, const numbers *n) {
    const uint32_t stored = add_tensor(model, p != RELAXED, shape, n);
    return p == HALF_WEIGHTS ? add_cast(model, stored, false, shape) : stored;
}

/* A strided convolution with RELU6 and a dense layer, from floats to floats. */
static Model *network(precision p) {
    const bool half = p == HALF_TENSORS;
    const OperandType *in = FLOATS(1, SIDE, SIDE, CHANNELS), *out = FLOATS(1, COLUMNS);
    Model *model = new_model();
    OK(Model_relaxComputationFloat32toFloat16(model, p == RELAXED));
    const uint32_t x = add_operand(model, in), two = add_int(model, 2);
    const uint32_t convolved =
        add_tensor(model, half, FLOATS(1, OUT_SIDE, OUT_SIDE, FILTERS), NULL);
    const uint32_t conv[] = {half ? add_cast(model, x, true, in) : x,
                             add_weights(model, p, FLOATS(FILTERS, 3, 3, CHANNELS), &filter),
                             add_tensor(model, half, FLOATS(FILTERS), &zeros),
                             add_int(model, ANEURALNETWORKS_PADDING_VALID),
                             two,
                             two,
                             add_int(model, ANEURALNETWORKS_FUSED_RELU6)};
    OK(Model_addOperation(model, ANEURALNETWORKS_CONV_2D, COUNT(conv), conv, LIST(convolved)));
    const uint32_t dense[] = {convolved, add_weights(model, p, FLOATS(COLUMNS, DEPTH), &matrix),
                              add_tensor(model, half, FLOATS(COLUMNS), &zeros), add_int(model, 0)};
    uint32_t y = add_tensor(model, half, out, NULL);
    OK(Model_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED, COUNT(dense), dense, LIST(y)));
    if (half) y = add_cast(model, y, false, out);
    return finish_model(model, LIST(x), LIST(y));
}

static void count_halved(void *count, const nnport_step_profile *step) {
    *(int *)count += strstr(step->kernel, "half conv") || strstr(step->kernel, "half gemm");
}

/* Returns how many steps had float16 arithmetic. */
static int run(Model *model, const char *device, float results[COLUMNS]) {
    int halved = 0;
    Execution *execution = new_execution(compile(model, device));
    GIVES(NO_ERROR, execution_set_profiler(execution, count_halved, &halved));
    OK(Execution_setInput(execution, 0, NULL, image.floats, sizeof(float[SIDE][SIDE][CHANNELS])));
    OK(Execution_setOutput(execution, 0, NULL, results, sizeof(float[COLUMNS])));
    OK(Execution_compute(execution));
    return halved;
}

static int check(precision p, float first_pixel) {
    fill(&image, 1, -1);
    fill(&filter, 2, -4);
    fill(&matrix, 3, -6);
    filter.floats[0] = filter.halves[0] = 0;
    image.floats[0] = first_pixel;
    float expected[COLUMNS], actual[COLUMNS];
    run(network(HALF_WEIGHTS), "nnapi-reference", expected);
    const int halved = run(network(p), "nnport-cpu", actual);
    const float tolerance = halved ? 5 * 0x1p-10f : p == HALF_TENSORS ? 0x1p-10f : 1e-5f;
    for (size_t i = 0; i < COLUMNS; i++)
        assert_true(fabsf(actual[i] - expected[i]) <= tolerance * (1 + fabsf(expected[i])));
    return halved;
}

static int steps_to_halve(void) {
    return !strcmp(nnport_get_isa(), "dotprod") || !strcmp(nnport_get_isa(), "i8mm") ? 2 : 0;
}

API_TEST(float16_tensors_get_it) { assert_int_equal(check(HALF_TENSORS, 0), steps_to_halve()); }

API_TEST(a_relaxed_model_gets_it) { assert_int_equal(check(RELAXED, 0), steps_to_halve()); }

API_TEST(float16_weights_alone_do_not) { assert_int_equal(check(HALF_WEIGHTS, 0), 0); }

/* Its weight in the first filter is 0, which infinity would turn into NaN. */
API_TEST(a_row_beyond_float16_is_computed_in_float32) { check(RELAXED, 1e9f); }
