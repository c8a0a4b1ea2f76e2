/* nnport_operation_infer and nnport_operation_compute, on which the importer rests. */
#include <nnport/ops.h>

#include "support/fixtures.h"

enum { INTS = ANEURALNETWORKS_TENSOR_INT32, TILE = ANEURALNETWORKS_TILE };

#define REFUSED(call, code, reason) (EXPECT(ANEURALNETWORKS_##code, call), BECAUSE(reason))

API_TEST(shapes_need_the_parameters_and_values_need_all) {
    int32_t x[] = {7, 8}, times = 2, y[4];
    nnport_tensor in[] = {{INTS, .shape = {1, {2}}}, {INTS, .shape = {1, {1}}}}, out = {INTS};
    assert_int_equal(nnport_operation_infer(TILE, in, 2, &out, 1), 0);
    assert_int_equal(out.shape.rank, NNPORT_UNKNOWN);

    in[1].data = &times;
    assert_int_equal(nnport_operation_infer(TILE, in, 2, &out, 1), 0);
    assert_true(out.shape.rank == 1 && out.shape.dim[0] == 4);
    REFUSED(nnport_operation_compute(TILE, in, 2, &out, 1), BAD_DATA, "values of its inputs");

    in[0].data = x;
    REFUSED(nnport_operation_compute(TILE, in, 2, &out, 1), BAD_DATA, "room for shape [4]");
    out.data = y;
    assert_int_equal(nnport_operation_compute(TILE, in, 2, &out, 1), 0);
    assert_memory_equal(y, ((int32_t[]){7, 8, 7, 8}), sizeof y);

    assert_int_equal(nnport_operation_infer(NNPORT_OP_NONZERO, in, 1, &out, 1), 0);
    assert_int_equal(out.shape.rank, NNPORT_UNKNOWN);
}

API_TEST(refusals) {
    int32_t times = -1;
    nnport_tensor in[] = {{INTS, .shape = {1, {2}}}, {INTS, .shape = {1, {1}}, .data = &times}},
                  out = {INTS};
    REFUSED(nnport_operation_infer(TILE, in, 2, &out, 1), OP_FAILED, "-1");
    REFUSED(nnport_operation_infer(TILE, in, 1, &out, 1), BAD_DATA, "TILE");
    REFUSED(nnport_operation_infer(ANEURALNETWORKS_IF, in, 2, &out, 1), BAD_DATA, "alone");
    REFUSED(nnport_operation_infer(TILE, NULL, 2, &out, 1), UNEXPECTED_NULL, "inputs is NULL");
    in[0].shape.rank = NNPORT_MAX_RANK + 1;
    REFUSED(nnport_operation_infer(TILE, in, 2, &out, 1), BAD_DATA, "expected a rank");
    in[0] = (nnport_tensor){ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, .shape = {1, {1}},
                            .channel_dim = 1};
    REFUSED(nnport_operation_infer(TILE, in, 2, &out, 1), BAD_DATA, "has no scales");
    in[0].channel_scales = (const float[]){1};
    REFUSED(nnport_operation_infer(TILE, in, 2, &out, 1), BAD_DATA, "along one of its axes");
}
