/* The functions that operations define bit for bit, against known values and against what they
 * approximate. */
#include <math.h>

#include "ops/common/fingerprint.h"
#include "ops/common/fixed_point.h"
#include "ops/common/philox.h"
#include "support/check.h"

TEST(fingerprints_of_every_length_class) {
    uint8_t bytes[200];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)i;
    assert_int_equal(nnport_fingerprint64(bytes, 5), 0xb4bfa9e87732c149);
    assert_int_equal(nnport_fingerprint64(bytes, 12), 0x9fd5df33aefc3d7d);
    assert_int_equal(nnport_fingerprint64(bytes, 24), 0x3f3b313dcbd16ec7);
    assert_int_equal(nnport_fingerprint64(bytes, 48), 0xf39d81eacd9b8a63);
    assert_int_equal(nnport_fingerprint64(bytes, 200), 0x074c7fcc26d66fb3);
}

TEST(philox_of_zeros) {
    const uint32_t expected[4] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
    uint32_t block[4];
    philox_block(0, 0, 0, block);
    assert_memory_equal(block, expected, sizeof block);
}

TEST(sigmoid_and_tanh) {
    assert_int_equal(nnport_fixed_sigmoid(4096), 23952);
    assert_int_equal(nnport_fixed_sigmoid(-4096), 8815);
    assert_int_equal(nnport_fixed_tanh(4096, 3), 24964);
    for (int a = INT16_MIN; a <= INT16_MAX; a++) {
        assert_true(fabs((double)nnport_fixed_sigmoid(a) - 32768 / (1 + exp(ldexp(-a, -12)))) < 8);
        for (int bits = 0; bits <= 6; bits++)
            assert_true(
                fabs((double)nnport_fixed_tanh(a, bits) - 32768 * tanh(ldexp(a, bits - 15))) < 16);
    }
}

TEST(inverse_square_root) {
    const multiplier of_2 = nnport_fixed_inverse_sqrt(2), of_1000 = nnport_fixed_inverse_sqrt(1000);
    assert_true(of_2.fraction == 1518498372 && of_2.exponent == 0);
    assert_true(of_1000.fraction == 271637587 && of_1000.exponent == -2);
    for (int64_t v = 1; v <= 1 << 30; v += v / 3 + 1) {
        const multiplier m = nnport_fixed_inverse_sqrt(v);
        assert_true(fabs(ldexp((double)m.fraction, m.exponent - 31) * sqrt((double)v) - 1) < 1e-4);
    }
}

TEST(scaling_rounds_and_saturates) {
    assert_int_equal(nnport_fixed_scale(10, nnport_fixed_multiplier(0.25)), 3);
    assert_int_equal(nnport_fixed_scale(-10, nnport_fixed_multiplier(0.25)), -3);
    assert_int_equal(nnport_fixed_scale(7, nnport_fixed_multiplier(3)), 21);
    assert_int_equal(nnport_fixed_scale(INT32_MAX, nnport_fixed_multiplier(1e-30)), 0);
    assert_int_equal(nnport_fixed_scale(INT64_MAX, nnport_fixed_multiplier(1)), INT32_MAX);
    assert_int_equal(nnport_fixed_scale(-1, nnport_fixed_multiplier(INFINITY)), INT32_MIN);
    assert_int_equal(nnport_fixed_scale(0, nnport_fixed_multiplier(INFINITY)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fingerprints_of_every_length_class),
        cmocka_unit_test(philox_of_zeros),
        cmocka_unit_test(sigmoid_and_tanh),
        cmocka_unit_test(inverse_square_root),
        cmocka_unit_test(scaling_rounds_and_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
