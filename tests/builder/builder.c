/* Operands, values, the checks of a whole model, sorting and control flow. */
#include "builder/builder.h"

#include <math.h>

#include "ops/infer.h"
#include "support/check.h"

#define LIST(...) COUNT_OF(((uint32_t[]){__VA_ARGS__})), ((uint32_t[]){__VA_ARGS__})
#define TYPE(...) (&(ANeuralNetworksOperandType){__VA_ARGS__})

static nnport_status st;

static void passes(int rc) {
    if (rc) fail_msg("%s", st.why);
}

static void refused(int rc, const char *reason) {
    assert_int_equal(rc, ANEURALNETWORKS_BAD_DATA);
    if (!strstr(st.why, reason)) fail_msg("expected \"%s\" in \"%s\"", reason, st.why);
}

/* A builder with `count` vectors of one type. */
static nnport_builder *with_vectors(uint32_t count, int32_t type, uint32_t length) {
    nnport_builder *b = nnport_builder_create();
    while (count--) passes(nnport_builder_add_operand(b, TYPE(type, LIST(length)), &st));
    return b;
}

static void negate(nnport_builder *b, uint32_t from, uint32_t to) {
    passes(nnport_builder_add_operation(b, ANEURALNETWORKS_NEG, LIST(from), LIST(to), &st));
}

static const nnport_graph *finished(nnport_builder *b) {
    const nnport_graph *graph;
    passes(nnport_builder_finish(b, &graph, &st));
    return graph;
}

static void refused_at_finish(nnport_builder *b, const char *reason) {
    const nnport_graph *graph;
    refused(nnport_builder_finish(b, &graph, &st), reason);
    assert_null(graph);
    nnport_builder_free(b);
}

/* Operand 0 is the input and 1 the output. */
static nnport_builder *negation(uint32_t operands, uint32_t length) {
    nnport_builder *b = with_vectors(operands, F32, length);
    negate(b, 0, 1);
    passes(nnport_builder_identify(b, LIST(0), LIST(1), &st));
    return b;
}

TEST(malformed_types_are_refused) {
    const struct {
        ANeuralNetworksOperandType type;
        const char *reason;
    } cases[] = {
        {{99}, "operand 0: there is no operand type 99"},
        {{-1}, "no operand type -1"},
        {{I64}, "only extended models"},
        {{0x20000}, "no device declares"},
        {{SCALAR_I32, LIST(1)}, "is a scalar"},
        {{F32, 1, NULL}, "dimensions is null"},
        {{F32, 0, (uint32_t[]){1}}, "dimensions is not null"},
        {{F32, LIST(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)}, "16 or less, not 17"},
        {{F32, LIST(1 << 15, 0, 1 << 15)}, "passes the limit"},
        {{B8, LIST(UINT32_MAX)}, "an unknown size is 0"},
        {{F32, .scale = 1}, "must be 0, not 1"},
        {{PC8, .scale = 1}, "must be 0, not 1"},
        {{U8, .scale = 0}, "above 0, not 0"},
        {{U8, .scale = NAN}, "above 0, not nan"},
        {{U8, .scale = 1, .zeroPoint = 256}, "from 0 to 255, not 256"},
        {{S8, .scale = 1, .zeroPoint = -129}, "from -128 to 127, not -129"},
        {{U16, .scale = 1, .zeroPoint = 65536}, "from 0 to 65535"},
        {{SYM16, .scale = 1, .zeroPoint = 1}, "must be 0, not 1"},
    };
    nnport_builder *b = nnport_builder_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refused(nnport_builder_add_operand(b, &cases[i].type, &st), cases[i].reason);
    passes(nnport_builder_add_operand(b, TYPE(OEM_SCALAR), &st));
    passes(nnport_builder_set_value(b, 0, "any", 3, &st));
    assert_int_equal(nnport_builder_set_extended(b, true, &st), ANEURALNETWORKS_BAD_STATE);
    refused(nnport_builder_set_rank_zero(b, 0, &st), "only extended models");
    refused(nnport_builder_set_extension_data(b, 0, "x", 1, &st), "an extension's type");
    nnport_builder_free(b);
}

TEST(values_must_fit_their_operands) {
    const float data[3] = {0};
    const nnport_pool pool = {data, sizeof data, .fd = -1};
    nnport_builder *b = with_vectors(1, F32, 2);
    passes(nnport_builder_add_operand(b, TYPE(F32), &st));
    refused(nnport_builder_set_value(b, -1, data, 8, &st), "no operand -1: the model has 2");
    refused(nnport_builder_set_value(b, 0, data, 2, &st), "takes 8 bytes, not 2");
    refused(nnport_builder_set_value(b, 1, data, 4, &st), "has an unknown rank");
    refused(nnport_builder_set_value_from_pool(b, 0, &pool, 8, 8, &st),
            "outside a memory of 12 bytes");
    refused(nnport_builder_set_value_from_pool(b, 0, &pool, SIZE_MAX - 3, 8, &st), "outside");
    nnport_builder_free(b);
}

TEST(small_values_are_copied_at_once_and_large_ones_at_finish) {
    for (uint32_t length = 32; length <= 33; length++) {
        float data[33] = {1};
        nnport_builder *b = negation(3, length);
        passes(nnport_builder_set_value(b, 2, data, length * sizeof *data, &st));
        data[0] = 2;
        const nnport_graph *graph = finished(b);
        data[0] = 3;
        assert_memory_equal(tensor_of(graph, 2).data, &(float){length == 32 ? 1 : 2},
                            sizeof(float));
        nnport_builder_free(b);
    }
}

TEST(the_last_value_wins_and_aligned_pools_are_not_copied) {
    float large[40] = {0}, memory[41];
    for (size_t i = 0; i < sizeof memory; i++) ((uint8_t *)memory)[i] = (uint8_t)i;
    const nnport_pool pool = {memory, sizeof memory, .fd = -1};
    nnport_builder *b = negation(6, 40);
    for (int32_t i = 2; i < 6; i++)
        passes(nnport_builder_set_value(b, i, large, sizeof large, &st));
    passes(nnport_builder_set_value(b, 2, NULL, 0, &st));
    passes(nnport_builder_set_value_from_pool(b, 3, &pool, 4, sizeof large, &st));
    passes(nnport_builder_set_value_from_pool(b, 4, &pool, 1, sizeof large, &st));
    passes(nnport_builder_set_value_from_pool(b, 5, &pool, 0, sizeof large, &st));
    const nnport_graph *graph = finished(b);
    assert_true(tensor_of(graph, 2).omitted);
    assert_ptr_equal(tensor_of(graph, 3).data, memory + 1);
    assert_int_equal((uintptr_t)tensor_of(graph, 4).data % sizeof(float), 0);
    assert_memory_equal(tensor_of(graph, 4).data, (char *)memory + 1, sizeof large);
    assert_int_equal(graph->pool_count, FIRST_CLIENT_POOL + 1);
    nnport_builder_free(b);
}

TEST(channel_scales_are_checked_and_copied) {
    typedef ANeuralNetworksSymmPerChannelQuantParams params;
    float scales[] = {1, 0};
    nnport_builder *b = negation(2, 1);
    passes(nnport_builder_add_operand(b, TYPE(PC8, LIST(3, 2)), &st));
    passes(nnport_builder_set_value(b, 2, "123456", 6, &st));
    refused(nnport_builder_set_channel_scales(b, 0, &(params){0, 1, scales}, &st),
            "not a TENSOR_FLOAT32");
    refused(nnport_builder_set_channel_scales(b, 2, &(params){2, 2, scales}, &st),
            "dimension of [3, 2], not 2");
    refused(nnport_builder_set_channel_scales(b, 2, &(params){0, 2, scales}, &st),
            "scaleCount must be 3");
    refused(nnport_builder_set_channel_scales(b, 2, &(params){1, 2, NULL}, &st), "scales is null");
    refused(nnport_builder_set_channel_scales(b, 2, &(params){1, 2, scales}, &st),
            "scale 1 must be");
    scales[1] = 4;
    passes(nnport_builder_set_channel_scales(b, 2, &(params){1, 2, scales}, &st));
    scales[1] = 5;
    const tensor t = tensor_of(finished(b), 2);
    assert_int_equal(t.channel_dim, 1);
    assert_memory_equal(t.channel_scales, ((float[]){1, 4}), sizeof scales);
    nnport_builder_free(b);
}

TEST(a_failed_call_changes_nothing) {
    nnport_builder *b = with_vectors(2, F32, 1);
    refused(nnport_builder_identify(b, LIST(0), LIST(1, 0), &st),
            "0 cannot be a model output: it is already a model input");
    refused(nnport_builder_identify(b, 0, NULL, LIST(1), &st), "at least one input");
    refused(nnport_builder_add_operation(b, ANEURALNETWORKS_NEG, LIST(0), LIST(2), &st),
            "output 0: there is no operand 2");
    refused(nnport_builder_add_operation(b, ANEURALNETWORKS_ADD, LIST(0), LIST(1), &st),
            "must be 3, not 1");
    refused(nnport_builder_add_operation(b, 106, LIST(0), LIST(1), &st),
            "no operation with code 106");
    passes(nnport_builder_add_operation(b, OEM_OPERATION, LIST(0), LIST(1), &st));
    passes(nnport_builder_identify(b, LIST(0), LIST(1), &st));
    const nnport_graph *graph = finished(b);
    assert_true(graph->operation_count == 1 && graph->index_count == 2);
    nnport_builder_free(b);
}

TEST(finish_checks_the_whole_model) {
    refused_at_finish(with_vectors(1, F32, 1), "at least one operation");
    refused_at_finish(negation(3, 1), "operand 2 is a temporary that no operation writes");
    nnport_builder *b = negation(2, 1);
    negate(b, 0, 1);
    refused_at_finish(b, "operation 1 (NEG) writes operand 1, which operation 0 also writes");
    negate(b = negation(2, 1), 1, 0);
    refused_at_finish(b, "writes operand 0, which is a model input");
    negate(b = negation(4, 1), 2, 3);
    negate(b, 3, 2);
    refused_at_finish(b, "is in a cycle");
    negate(b = negation(4, 1), 2, 3);
    passes(nnport_builder_identify(b, LIST(2), LIST(3), &st));
    refused_at_finish(
        b, "2 operands have been identified as a model input, but the latest call lists 1");
    passes(nnport_builder_set_value(b = negation(2, 1), 0, NULL, 0, &st));
    refused_at_finish(b, "operand 0 was listed as a model input, but is now omitted");

    const struct {
        ANeuralNetworksOperandType type;
        const char *reason;
    } omitted[] = {{{PC8}, "scales were never set"},
                   {{I32, .zeroPoint = 1}, "zero point 0"},
                   {{I32, .scale = -1}, "0 or more"},
                   {{ANEURALNETWORKS_MODEL}, "go together"}};
    for (size_t i = 0; i < COUNT_OF(omitted); i++) {
        passes(nnport_builder_add_operand(b = negation(2, 1), &omitted[i].type, &st));
        passes(nnport_builder_set_value(b, 2, NULL, 0, &st));
        refused_at_finish(b, omitted[i].reason);
    }
}

TEST(a_long_chain_added_backwards_is_sorted) {
    enum { LENGTH = 100000 };
    nnport_builder *b = with_vectors(LENGTH + 1, F32, 1);
    for (uint32_t i = LENGTH; i; i--) negate(b, i - 1, i);
    passes(nnport_builder_identify(b, LIST(0), LIST(LENGTH), &st));
    const nnport_graph *graph = finished(b);
    for (uint32_t i = 0; i < LENGTH; i++) {
        assert_int_equal(*nnport_inputs_of(graph, &graph->operations[i]), i);
        assert_int_equal(graph->operations[i].source, LENGTH - 1 - i);
    }
    nnport_builder_free(b);
}

TEST(a_temporary_takes_the_dictated_quantisation) {
    nnport_builder *b = nnport_builder_create();
    for (int i = 0; i < 2; i++) passes(nnport_builder_add_operand(b, TYPE(U8, LIST(1), 3, 7), &st));
    passes(nnport_builder_set_value(b, 0, "x", 1, &st));
    passes(nnport_builder_add_operation(b, ANEURALNETWORKS_TANH, LIST(0), LIST(1), &st));
    const nnport_graph *graph = finished(b);
    tensor in = tensor_of(graph, 0), out = tensor_of(graph, 1);
    normal_form form;
    passes(nnport_infer(graph, graph->operations, &in, &out, &form, &st));
    assert_true(out.scale == 1.f / 128 && out.zero_point == 128);
    nnport_builder_free(b);
}

TEST(control_flow_is_checked_against_the_referenced_models) {
    enum { X, Y, FLAG, STEP, WIDER, TEST, UNSET };
    nnport_builder *step = negation(2, 1), *wider = negation(2, 2), *test = with_vectors(1, F32, 1);
    passes(nnport_builder_add_operand(test, TYPE(B8, LIST(1)), &st));
    passes(nnport_builder_add_operation(test, ANEURALNETWORKS_LESS, LIST(0, 0), LIST(1), &st));
    passes(nnport_builder_identify(test, LIST(0), LIST(1), &st));
    nnport_builder *b = with_vectors(2, F32, 1), *const models[] = {step, wider, test};
    passes(nnport_builder_add_operand(b, TYPE(B8, LIST(1)), &st));
    for (int32_t i = STEP; i <= UNSET; i++) {
        passes(nnport_builder_add_operand(b, TYPE(ANEURALNETWORKS_MODEL), &st));
        if (i != UNSET)
            passes(nnport_builder_set_value_from_graph(b, i, finished(models[i - STEP]), &st));
    }
#define ADD(NAME, ...) \
    nnport_builder_add_operation(b, ANEURALNETWORKS_##NAME, LIST(__VA_ARGS__), LIST(Y), &st)
    passes(ADD(IF, FLAG, STEP, STEP, X));
    refused(ADD(IF, X, STEP, STEP, X), "must be TENSOR_BOOL8");
    refused(ADD(IF, FLAG, STEP, UNSET, X), "must be given its model first");
    refused(ADD(IF, FLAG, STEP, WIDER, X),
            "else-branch input 0 must be a TENSOR_FLOAT32 of shape [1]");
    refused(ADD(IF, FLAG, TEST, STEP, X), "then-branch output 0");
    refused(ADD(IF, FLAG, STEP, STEP), "then-branch inputs must be 0");
    passes(ADD(WHILE, TEST, STEP, X));
    refused(ADD(WHILE, STEP, STEP, X), "the condition must be a TENSOR_BOOL8 of shape [1]");
    refused(ADD(WHILE, TEST, TEST, X), "body output 0");
    refused(nnport_builder_add_operation(b, ANEURALNETWORKS_WHILE, LIST(TEST, STEP, X), LIST(Y, Y),
                                         &st),
            "each of the 2");
    nnport_builder_free(b);
    for (size_t i = 0; i < COUNT_OF(models); i++) nnport_builder_free(models[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_types_are_refused),
        cmocka_unit_test(values_must_fit_their_operands),
        cmocka_unit_test(small_values_are_copied_at_once_and_large_ones_at_finish),
        cmocka_unit_test(the_last_value_wins_and_aligned_pools_are_not_copied),
        cmocka_unit_test(channel_scales_are_checked_and_copied),
        cmocka_unit_test(a_failed_call_changes_nothing),
        cmocka_unit_test(finish_checks_the_whole_model),
        cmocka_unit_test(a_long_chain_added_backwards_is_sorted),
        cmocka_unit_test(a_temporary_takes_the_dictated_quantisation),
        cmocka_unit_test(control_flow_is_checked_against_the_referenced_models),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
