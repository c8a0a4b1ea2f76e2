/* The rows of the general tensor operations, against results worked out from each
 * operation's definition. */
#include "ops/infer.h"
#include "ops/notation.h"
#include "support/check.h"

/* `expected` is the shapes, or a stage and then a part of the reason. */
static void expect(const char *line, const char *expected) {
    const outcome o = try_operation(line);
    const char *reason = strstr(expected, ": ");
    if (reason ? strncmp(o.result, expected, reason - expected) || !strstr(o.result, reason + 2)
               : strcmp(o.result, expected))
        fail_msg("%s\n  expected %s\n  but got  %s", line, expected, o.result);
}

static void expect_normal(const char *line, const char *shape, const char *parameters) {
    expect(line, shape);
    assert_string_equal(try_operation(line).parameters, parameters);
}

TEST(every_code_has_one_row) {
    for (int32_t code = 0; code <= ANEURALNETWORKS_REVERSE; code++)
        assert_non_null(nnport_op_row(code));
    for (size_t i = 0; nnport_op_row_at(i); i++)
        assert_ptr_equal(nnport_op_row(nnport_op_row_at(i)->code), nnport_op_row_at(i));
    assert_string_equal(nnport_op_name(ANEURALNETWORKS_REVERSE + 1), "unknown");
}

TEST(every_list_that_can_change_fits_a_normal_form) {
    for (size_t i = 0; nnport_op_row_at(i); i++) {
        const op_row *row = nnport_op_row_at(i);
        uint32_t flags = 0, length = 0;
        for (; row->in[length].name; length++) flags |= row->in[length].flags;
        if (row->types && (row->make_explicit || flags & (MAY_END | PARAMETER)))
            if (length > MAX_NORMAL_INPUTS || flags & REPEATS)
                fail_msg("the inputs of %s do not fit", row->name);
    }
}

TEST(refusals_name_the_operand_and_both_sides) {
    expect("ADD f32[2] i32[2] 0 -> f32", "add: operation 0 (ADD): input 1 (b, operand 1): its type "
                                         "must be TENSOR_FLOAT32, not TENSOR_INT32");
    expect("POW i32[2] i32[2] -> i32",
           "add: must be TENSOR_FLOAT32 or TENSOR_FLOAT16, not TENSOR_INT32");
    expect("RELU f32[2] -> f16",
           "add: output 0 (output, operand 1): its type must be TENSOR_FLOAT32");
    expect("ELU f16[2] 1.0 -> f16",
           "add: (alpha, operand 1): its type must be FLOAT16, not FLOAT32");
    expect("CONV_2D f32 f32 f32 -> f32",
           "add: the number of inputs must be 7, 8, 10, 11 or 13, not 3");
    expect("CONCATENATION 0 -> f32", "add: the number of inputs must be 2 or more, not 1");
    expect("RELU f32[2] -> f32 f32", "add: the number of outputs must be 1, not 2");
    expect("RELU f32[1,1,1,1,2] -> f32",
           "add: its rank must be 4 or less outside extended models, not 5");
    expect("CONV_2D f32 f32 f32 1 1 1 0 true 1 1.0 -> f32", "add: input 9 (dilation_height");
    expect("CONV_2D u8@1 s8@1 i32 1 1 1 0 -> u8@1",
           "add: (filter, operand 1): its type must be TENSOR_QUANT8_ASYMM or");
}

TEST(values_and_shapes_wait_for_the_run) {
    expect("ADD f32[2] f32[2] 999 -> f32",
           "failed: operation 0 (ADD): activation must be from 0 to 3, not 999");
    expect("RELU f32[2] -> f32[3]",
           "failed: output 0 (output) has shape [2], but was declared as [3]");
    expect("RELU f32[?] -> f32[3]", "failed: has shape [0], but was declared as [3]");
    expect("RELU f32[2]! -> f32", "failed: input 0 (input) needs a value");
    expect("RESHAPE f32[2] i32[1]! -> f32", "bad data: input 1 (shape) needs a value");
    expect("EXP f32[?,2] -> f32", "failed: must not be empty, and has shape [0, 2]");
    expect("CAST f32[?,2] -> i32", "bad data: must not be empty");
    expect("ADD f32[65536,1] f32[16384] 0 -> f32", "failed: passes the limit of 4294967295 bytes");
}

TEST(dictated_quantisation_binds_model_outputs) {
    expect("LOGISTIC s8[2]@1 -> s8@0.00390625,-128", "[2]");
    expect("LOGISTIC s8[2]@1 -> s8@0.00390625,0", "failed: zero point -128, not 0.00390625 and 0");
    expect("TANH u8[2]@1 -> u8@0.0078125,128", "[2]");
    expect("RESHAPE u8[2]@1,3 {2} -> u8@2,3",
           "failed: must have scale 1 and zero point 3, not 2 and 3");
    expect("GATHER u8[2]@1,3 0 {1} -> u8@2,3", "[1]");
    expect("REVERSE u8[2]@1,3 {0} -> u8@2,3", "add: scale and zero point of input 0");
    expect("SOFTMAX u8[1,2]@1 1.0 -> u8@0.5", "failed: scale 1/256");
}

TEST(element_wise) {
    expect("ADD f32[4,1,2] f32[5,4,3,1] 0 -> f32", "[5, 4, 3, 2]");
    expect("MUL f32[?,1] f32[1,3] 0 -> f32", "[0, 3]");
    expect("SUB f32[2,3] f32[2] 0 -> f32", "failed: cannot broadcast [2, 3] with [2]");
    expect("DIV i32[2] i32[2] 1 -> i32", "failed: activation must be 0");
    expect("MUL u8[2]@0.5 u8[2]@0.5 0 -> u8@0.25", "add: above the product");
    expect("ADD u8[2]@1 u8[2]@1 0 -> u8@0.000001", "failed: scale must be above");
    expect("LESS b8[2,1] b8[3] -> b8", "[2, 3]");
    expect("SELECT b8[2] f32[2] f32[1] -> f32", "failed: b must have shape [2], not [1]");
    expect("CAST f32[?] -> i32[2]", "add: the input's shape, [?], not [2]");
    expect("CAST b8[2] -> i32", "add: its type must be TENSOR_BOOL8, not TENSOR_INT32");
}

TEST(convolutions) {
    expect_normal("CONV_2D f32[1,5,6,3] f32[8,3,3,3] f32[8] 1 2 2 3 -> f32", "[1, 3, 3, 8]",
                  "0 1 1 1 2 2 3 0 1 1");
    expect_normal("CONV_2D f32[1,3,9,7] f32[8,2,3,3] f32[8] 1 1 1 0 true 2 3 -> f32",
                  "[1, 8, 9, 7]", "2 2 1 2 1 1 0 1 2 3");
    expect_normal("CONV_2D f32[?,5,6,3] f32[8,3,3,3] f32[8] 2 0 1 0 1 2 0 -> f32", "[0, 2, 6, 8]",
                  "2 0 1 0 1 2 0 0 1 1");
    expect("CONV_2D f32[1,5,5,3] f32[8,3,3,3] f32[8] 3 0 0 0 1 1 0 -> f32",
           "failed: pad_left must be from 0 to 2");
    expect("CONV_2D f32[1,2,5,3] f32[8,3,3,3] f32[8] 2 1 1 0 -> f32",
           "failed: height must be at least the window's");
    expect("CONV_2D f32[1,5,5,3] f32[8,3,3,3] f32[8] 3 1 1 0 -> f32",
           "failed: 1 (SAME) or 2 (VALID), not 3");
    expect("CONV_2D f32[1,5,5,3] f32[8,3,3,3] f32[8] 1 0 1 0 -> f32",
           "failed: stride_width must be at least 1");
    expect("CONV_2D f32[1,5,5,3] f32[8,3,3,4] f32[8] 1 1 1 0 -> f32",
           "failed: filter must have shape [?, ?, ?, 3]");
    expect("CONV_2D f32[1,5,5,3] f32[8,3,3,3] f32[7] 1 1 1 0 -> f32",
           "failed: bias must have shape [8], not [7]");
    expect("CONV_2D f32[1,?,5,3] f32[8,3,3,3] f32[8] 1 1 1 0 -> f32",
           "failed: only dimension 0 of input may be 0");
    expect("CONV_2D f32[1,5,5,3] f32[8,3,3,3] f32[8] 1 1 1 0 false 2147483647 1 -> f32",
           "failed: must fit 31 bits");
    expect("CONV_2D f32[5,5,3] f32[8,3,3,3] f32[8] 1 1 1 0 -> f32",
           "add: input 0 must have rank 4");
    expect("CONV_2D u8[1,1,1,1]@0.5 u8[1,1,1,1]@0.5 i32[1]@0.3 1 1 1 0 -> u8@1",
           "failed: scales, 0.25, not 0.3");
    expect("CONV_2D s8@1 pc8[2,1,1,2] i32 1 1 1 0 -> s8@1",
           "add: scales of input 1 must be set first");
    expect("DEPTHWISE_CONV_2D s8@1 pc8[2,1,1,2]@0 i32 1 1 1 1 0 -> s8@1",
           "add: channelDim of input 1 must be 3, not 0");
    expect_normal("DEPTHWISE_CONV_2D f32[1,4,4,3] f32[1,2,2,6] f32[6] 2 1 1 2 1 -> f32",
                  "[1, 3, 3, 6]", "0 0 0 0 1 1 2 1 0 1 1");
    expect("DEPTHWISE_CONV_2D f32[1,4,4,3] f32[1,2,2,6] f32[6] 2 1 1 3 0 -> f32",
           "failed: multiplier, 3");
    expect("GROUPED_CONV_2D f32[1,2,2,6] f32[4,1,1,3] f32[4] 2 0 0 0 1 1 2 0 false -> f32",
           "[1, 2, 4, 4]");
    expect("GROUPED_CONV_2D f32[1,2,2,6] f32[4,1,1,2] f32[4] 1 1 1 3 0 false -> f32",
           "failed: groups must divide");
    expect_normal(
        "TRANSPOSE_CONV_2D f32[1,2,2,1] f32[2,3,1,1] f32[2] {1,4,4,2} 1 2 2 0 false -> f32",
        "[1, 4, 4, 2]", "0 -1 0 1 2 2 0 0");
    expect("TRANSPOSE_CONV_2D f32[1,1,1,1] f32[1,1,1,1] f32[1] 1 0 0 0 1 1 0 false -> f32",
           "failed: at least 1, not 0");
}

TEST(matrix_products) {
    expect("FULLY_CONNECTED f32[2,3,2] f32[5,4] f32[5] 0 -> f32", "[3, 5]");
    expect("FULLY_CONNECTED f32[?,4] f32[5,4] f32[5] 0 -> f32", "[0, 5]");
    expect("FULLY_CONNECTED f32[2,3] f32[5,4] f32[5] 0 -> f32", "add: a whole number of rows of 4");
    expect("FULLY_CONNECTED f32[2,4] f32[5,?] f32[5] 0 -> f32",
           "failed: weights must not be empty");
    expect("BATCH_MATMUL f32[7,3,2] f32[1,5,3] true true -> f32", "[7, 2, 5]");
    expect("BATCH_MATMUL f32[1,2,3] f32[7,3,5] false false -> f32",
           "failed: leading dimensions of b");
    expect("BATCH_MATMUL f32[2,3] f32[2,3] false false -> f32",
           "failed: rows of 3 with columns of 2");
}

TEST(pools_resizes_and_normalisations) {
    expect_normal("MAX_POOL_2D f32[1,7,8,2] 1 3 2 4 3 0 -> f32", "[1, 4, 3, 2]",
                  "1 1 1 1 3 2 4 3 0 0");
    expect("AVERAGE_POOL_2D f32[7,8,2] 1 1 1 1 1 0 -> f32",
           "failed: must have rank 4, not shape [7, 8, 2]");
    expect_normal("RESIZE_BILINEAR f32[1,2,5,3] 1.5 0.7 true -> f32", "[1, 2, 3, 4]", "4 3 1 0 0");
    expect("RESIZE_BILINEAR f32[1,2,5,3] 0.1 1.0 -> f32", "failed: gives a width of 0");
    expect("RESIZE_BILINEAR f32[1,2,5,3] 2 1.0 -> f32", "add: input 2 (height");
    expect("RESIZE_NEAREST_NEIGHBOR f32[1,2,5,3] 2 2 -> f32", "add: 4, 5 or 6, not 3");
    expect("RESIZE_NEAREST_NEIGHBOR f32[1,2,5,3] 2 2 false true true -> f32",
           "failed: must not both be true");
    expect_normal("SOFTMAX f32[2,3] 1.0 -> f32", "[2, 3]", "-1");
    expect("SOFTMAX f32[2,3] 0.0 -> f32", "failed: beta must be above 0");
    expect("L2_NORMALIZATION f32[2,3] 2 -> f32", "failed: an axis must be from -2 to 1, not 2");
    expect("LOCAL_RESPONSE_NORMALIZATION f32[2] -1 1.0 1.0 1.0 -> f32",
           "failed: radius must be at least 0");
}

TEST(reductions) {
    expect("MEAN f32[2,3,4] {-1,0,2} 0 -> f32", "[3]");
    expect("MEAN f32[2,3,4] {1} -1 -> f32", "[2, 4]");
    expect("REDUCE_MAX f32[2,3,4] {1} true -> f32", "[2, 1, 4]");
    expect("REDUCE_ALL b8[2,3] {0,1} false -> b8", "[1]");
    expect("REDUCE_SUM f32[2,3] {2} true -> f32", "failed: from -2 to 1, not 2");
    expect("ARGMAX f32[2,3] -2 -> i32", "[3]");
    expect("TOPK_V2 f32[2,3] 2 -> f32 i32", "[2, 2][2, 2]");
    expect("TOPK_V2 f32[2,3] 4 -> f32 i32", "failed: k must be from 1 to 3, not 4");
}

TEST(reshaping) {
    expect("RESHAPE f32[2,6] {1,1,-1,1,3} -> f32", "[1, 1, 4, 1, 3]");
    expect("RESHAPE f32[2,6] {-1,5} -> f32", "failed: the 12 elements of [2, 6] the shape [?, 5]");
    expect("RESHAPE f32[2,6] {-1,-1} -> f32", "failed: only one element");
    expect("RESHAPE f32[2,6] {0,6} -> f32", "failed: must be -1 or at least 1, not 0");
    expect("RESHAPE f32[1] {1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1} -> f32", "failed: limit of 16");
    expect("SQUEEZE f32[1,2,1] i32! -> f32", "[2]");
    expect("SQUEEZE f32[1,2,1] {-1,2} -> f32", "[1, 2]");
    expect("SQUEEZE f32[1,2,1] {1} -> f32", "failed: dimension 1 of [1, 2, 1] must be 1");
    expect("EXPAND_DIMS f32[2,3] -1 -> f32", "[2, 3, 1]");
    expect_normal("TRANSPOSE f32[2,3,4] i32! -> f32", "[4, 3, 2]", "2 1 0");
    expect("TRANSPOSE f32[2,3] {1,1} -> f32", "failed: has 1 twice");
    expect("REVERSE f32[2,3] {-1} -> f32", "failed: axis must be from 0 to 1, not -1");
    expect("CHANNEL_SHUFFLE f32[2,6] 4 1 -> f32",
           "failed: groups must be a positive divisor of 6, not 4");
    expect("FILL {2,0} 1.0 -> f32", "[2, 0]");
    expect("FILL {2,-1} 1 -> i32", "failed: dimension 1 of the output");
    expect("RANK f32[2,3] -> int", "[]");
}

TEST(slicing_and_joining) {
    expect("SLICE f32[4,5] {1,5} {-1,0} -> f32", "[3, 0]");
    expect("SLICE f32[4,5] {1,2} {1,2147483647} -> f32", "failed: size[1] must be from -1 to 3");
    expect("STRIDED_SLICE f32[7,7,7] {-1,9,5} {-9,0,2} {-2,3,1} 2 2 0 -> f32", "[4, 3, 0]");
    expect("STRIDED_SLICE f32[7] {6} {0} {-2147483648} 0 1 0 -> f32", "[1]");
    expect("STRIDED_SLICE f32[7,2] {2,0} {3,2} {1,1} 0 0 1 -> f32", "[2]");
    expect("STRIDED_SLICE f32[7] {-1} {0} {1} 0 0 1 -> f32", "failed: not 0 with stride 1");
    expect("STRIDED_SLICE f32[7] {1} {0} {-1} 0 0 1 -> f32", "failed: not 1 with stride -1");
    expect("GATHER f32[2,3,4] -2 i32[5,6] -> f32", "[2, 5, 6, 4]");
    expect("SPLIT f32[2,6] 1 2 -> f32 f32", "[2, 3][2, 3]");
    expect("SPLIT f32[2,6] 1 3 -> f32 f32", "bad data: the number of outputs, 2, not 3");
    expect("CONCATENATION f32[2,3] f32[2,?] f32[2,1] 1 -> f32", "[2, 4]");
    expect("CONCATENATION f32[2,3] f32[1,3] 1 -> f32", "failed: input 1 must have shape [2, ?]");
    expect("CONCATENATION f32[2,3] -1 -> f32", "failed: axis must be from 0 to 1, not -1");
    expect("PACK 2 f32[4,5] f32[4,5] f32[4,5] -> f32", "[4, 5, 3]");
    expect("PACK 0 f32[4,5] -> f32[4,5]", "add: input 1 must have rank 1");
}

TEST(padding_and_blocks) {
    expect("PAD f32[2,3] i32[2,2]=1,2,0,4 -> f32", "[5, 7]");
    expect("PAD f32[2] i32[1,2]=2147483647,2147483647 -> f32", "failed: not 4294967296");
    expect("PAD_V2 s8[2]@1 i32[1,2]=1,1 128 -> s8@1",
           "failed: value must be from -128 to 127, not 128");
    expect("MIRROR_PAD f32[3] i32[1,2]=3,0 1 -> f32", "[6]");
    expect("MIRROR_PAD f32[3] i32[1,2]=3,0 0 -> f32", "failed: at most 2, not 3");
    expect("MIRROR_PAD f32[3] i32[2,2] 0 -> f32",
           "add: paddings must have shape [1, 2], not [2, 2]");
    expect("TILE f32[2,3] {3,2} -> f32", "[6, 6]");
    expect("TILE f32[2,3] {3,0} -> f32",
           "failed: each element of multiples must be at least 1, not 0");
    expect("SPACE_TO_DEPTH f32[1,3,4,6] 2 true -> f32", "[1, 12, 2, 3]");
    expect("DEPTH_TO_SPACE f32[1,2,3,12] 2 -> f32", "[1, 4, 6, 3]");
    expect("SPACE_TO_BATCH_ND f32[2,3,4,5] {2,3} i32[2,2]=1,0,0,2 -> f32", "[12, 2, 2, 5]");
    expect("BATCH_TO_SPACE_ND f32[12,2,2,5] {2,3} -> f32", "[2, 4, 6, 5]");
    expect("BATCH_TO_SPACE_ND f32[12,2,2,5] {5,1} -> f32", "failed: must divide the 12 batches");
}

TEST(extended_models) {
    expect("extended ADD i64[2,1,1,1,1,1,1,3] i64[] 0 -> i64", "[2, 1, 1, 1, 1, 1, 1, 3]");
    expect("extended REDUCE_PROD i32[3] {0} false -> i32", "[]");
    expect("extended REDUCE_PROD i32[3] {0} false -> i32[1]", "[1]");
    expect("extended RESHAPE sym16[1,1]@1 {1} -> sym16[]@1", "[]");
    expect("extended PACK 0 i32[] i32[] -> i32", "[2]");
    expect("extended SELECT b8[2,1] i64[3] i64[] -> i64", "[2, 3]");
    expect("extended BATCH_MATMUL f32[4,1,2,3] f32[7,3,5] false false -> f32", "[4, 7, 2, 5]");
    expect("extended FULLY_CONNECTED f32[4] pc8[5,4]@0 f32[5] 0 -> f32", "[1, 5]");
    expect("FULLY_CONNECTED s8[1,4]@1 pc8[5,4]@0 i32[5] 0 -> s8@1", "add: (weights, operand 1)");
    expect("extended EXP f32[?,2] -> f32", "[0, 2]");
    expect("extended ARGMAX f32[?,2] 0 -> i64", "bad data: must not be empty");
    expect_normal("extended STRIDED_SLICE b8[7] i64[1]=2 i64[1]=1e18 {1} 0 0 0 -> b8", "[5]",
                  "2 2147483647 1 0 0 0");
}

TEST(feature_levels) {
    static const struct {
        int64_t level;
        const char *line;
    } cases[] = {
        {27, "ADD u8[1]@1 u8[1]@1 0 -> u8[1]@1"},
        {29, "ADD f16[1] f16[1] 0 -> f16[1]"},
        {29, "ADD f32[1] f32[1] 0 -> f32"},
        {30, "ADD i32[1] i32[1] 0 -> i32[1]"},
        {27, "FULLY_CONNECTED u8[1,1]@1 u8[1,1]@1 i32[1]@1 0 -> u8[1,1]@2"},
        {29, "FULLY_CONNECTED u8[1,1]@1 u8[1,1]@1 i32[1]@1 0 -> u8[1,1]@1"},
        {27, "SOFTMAX f32[1,2] 1.0 -> f32[1,2]"},
        {29, "SOFTMAX f32[2] 1.0 -> f32[2]"},
        {29, "SOFTMAX f32[1,2] 1.0 1 -> f32[1,2]"},
        {28, "PAD u8[1]@1 i32[1,2]=0,0 -> u8[1]@1"},
        {29, "PAD u8[1]@1,1 i32[1,2]=0,0 -> u8[1]@1,1"},
        {29, "CONCATENATION u8[1]@1 u8[1]@2 0 -> u8[2]@1"},
        {29, "RESIZE_BILINEAR f32[1,1,1,1] 1.0 1.0 -> f32[1,1,1,1]"},
        {30, "RESIZE_BILINEAR f32[1,1,1,1] 1 1 false true -> f32[1,1,1,1]"},
        {29, "RESIZE_BILINEAR f32[1,1,1,1] 1 1 true false false -> f32[1,1,1,1]"},
        {27, "CONV_2D f32[1,1,1,1] f32[1,1,1,1] f32[1] 1 1 1 0 false 1 1 -> f32[1,1,1,1]"},
        {29, "CONV_2D f32[1,1,1,1] f32[1,1,1,1] f32[1] 1 1 1 0 false 2 1 -> f32[1,1,1,1]"},
        {1000006, "RESHAPE i32[1] {1} -> i32[1]"},
        {1000007, "RSQRT u8[1]@1 -> u8[1]@1"},
        {27, "extended RELU f32[1] -> f32[1]"},
        {INT64_MAX, "extended RELU f32[] -> f32[]"},
        {INT64_MAX, "extended RELU f32[1,1,1,1,1] -> f32"},
        {INT64_MAX, "extended NEG i64[1] -> i64[1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int64_t level = try_operation(cases[i].line).level;
        if (level != cases[i].level) fail_msg("%s has level %lld", cases[i].line, (long long)level);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_has_one_row),
        cmocka_unit_test(every_list_that_can_change_fits_a_normal_form),
        cmocka_unit_test(refusals_name_the_operand_and_both_sides),
        cmocka_unit_test(values_and_shapes_wait_for_the_run),
        cmocka_unit_test(dictated_quantisation_binds_model_outputs),
        cmocka_unit_test(element_wise),
        cmocka_unit_test(convolutions),
        cmocka_unit_test(matrix_products),
        cmocka_unit_test(pools_resizes_and_normalisations),
        cmocka_unit_test(reductions),
        cmocka_unit_test(reshaping),
        cmocka_unit_test(slicing_and_joining),
        cmocka_unit_test(padding_and_blocks),
        cmocka_unit_test(extended_models),
        cmocka_unit_test(feature_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
