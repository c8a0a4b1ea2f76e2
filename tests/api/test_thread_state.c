/* A compute leaves the state of the caller's thread as it found it. */
#include <fenv.h>
#include <string.h>

#include "support/fixtures.h"

/* Enough for AMX, in rows that do not fill its registers. */
enum { ROWS = 24, DEPTH = 256, COLUMNS = 64 };

/* Sums of DEPTH ones, each worth a quarter. */
static void multiply_bytes(void) {
    static uint8_t ones[COLUMNS * DEPTH], out[ROWS * COLUMNS], expected[ROWS * COLUMNS];
    static const int32_t biases[COLUMNS];
    memset(ones, 1, sizeof ones);
    memset(expected, DEPTH / 4, sizeof expected);
    Model *model = new_model();
    const uint32_t x = add_operand(model, QUANTISED(TENSOR_QUANT8_ASYMM, 0.5f, 0, ROWS, DEPTH));
    const uint32_t inputs[] = {
        x,
        add_constant(model, QUANTISED(TENSOR_QUANT8_ASYMM, 0.5f, 0, COLUMNS, DEPTH), ones,
                     sizeof ones),
        add_constant(model, QUANTISED(TENSOR_INT32, 0.25f, 0, COLUMNS), biases, sizeof biases),
        add_int(model, 0)};
    const uint32_t y = add_operand(model, QUANTISED(TENSOR_QUANT8_ASYMM, 1, 0, ROWS, COLUMNS));
    OK(Model_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED, COUNT(inputs), inputs, LIST(y)));
    Execution *execution =
        new_execution(compile(finish_model(model, LIST(x), LIST(y)), "nnport-cpu"));
    OK(Execution_setInput(execution, 0, NULL, ones, ROWS * DEPTH));
    OK(Execution_setOutput(execution, 0, NULL, out, sizeof out));
    OK(Execution_compute(execution));
    assert_memory_equal(out, expected, sizeof out);
}

API_TEST(the_rounding_mode_is_kept) {
    volatile float one = 1, tiny = 0x1p-140f;
    fesetround(FE_UPWARD);
    multiply_bytes();
    volatile float sum = one + tiny;
    fesetround(FE_TONEAREST);
    assert_true(sum > 1);
}

#ifdef __x86_64__
API_TEST(the_shapes_of_amx_are_kept) {
    if (strcmp(nnport_get_isa(), "amx") != 0) skip();
    static const uint8_t released[64], foreign[64] = {1, [16] = 64, [48] = 16};
    for (int i = 0; i < 2; i++) {
        const uint8_t *before = i ? released : foreign;
        uint8_t after[64];
        __asm__ volatile("ldtilecfg (%0)" : : "r"(before) : "memory");
        multiply_bytes();
        EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_measure_peak(&(double){0}, &(double){0}));
        __asm__ volatile("sttilecfg %0" : "=m"(after));
        assert_memory_equal(after, before, sizeof after);
    }
}
#endif
