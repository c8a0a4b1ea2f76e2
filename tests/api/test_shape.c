/* Shapes that are known only at run time, buffers that are too small, and omitted operands. */
#include "support/fixtures.h"

static const float six[6] = {1, 2, 3, 4, 5, 6};

/* Binds `six` to both inputs, as `type`, and `length` bytes to the output. */
static Job *job_of_six(Compilation *compilation, const OperandType *type, float *out,
                       size_t length) {
    Job *job = unbound_job(compilation);
    OK(Execution_setInput(job->execution, 0, type, six, sizeof six));
    OK(Execution_setInput(job->execution, 1, type, six, sizeof six));
    OK(Execution_setOutput(job->execution, 0, NULL, out, length));
    return job;
}

static void check_no_shape(Execution *execution) {
    uint32_t number;
    FAILS(BAD_STATE, Execution_getOutputOperandRank(execution, 0, &number));
    FAILS(BAD_STATE, Execution_getOutputOperandDimensions(execution, 0, &number));
}

API_TEST(a_type_may_only_fill_in_what_the_model_left_open) {
    Execution *execution = new_execution(adder_of(FLOATS(0, 3)));
    const OperandType *bad[] = {NULL,
                                FLOATS(0, 3),
                                FLOATS(3, 2),
                                FLOATS(6),
                                FLOATS(1, 2, 3),
                                PLAIN(TENSOR_FLOAT32),
                                QUANTISED(TENSOR_FLOAT32, 1, 0, 2, 3),
                                FLOATS(1u << 30, 3),
                                &(OperandType){ANEURALNETWORKS_TENSOR_FLOAT32, 2, NULL}};
    float out[6];
    for (size_t i = 0; i < COUNT(bad); i++)
        FAILS(BAD_DATA, Execution_setInput(execution, 0, bad[i], six, sizeof six));
    FAILS(BAD_DATA, Execution_setInput(execution, 0, FLOATS(1, 3), six, sizeof six));
    FAILS(BAD_DATA, Execution_setOutput(execution, 0, FLOATS(0, 2), out, sizeof out));
    FAILS(BAD_DATA, Execution_setOutput(execution, 0, FLOATS(2, 3), out, 20));
    OK(Execution_setInput(execution, 0, FLOATS(2, 3), six, sizeof six));
    /* Only its dimensions count. */
    OK(Execution_setInput(execution, 1, TENSOR(INT32, 2, 3), six, sizeof six));
    OK(Execution_setOutput(execution, 0, FLOATS(0, 3), out, sizeof out));
    OK(Execution_compute(execution));
    assert_true(out[5] == 12);
}

API_TEST(one_compilation_serves_many_shapes_and_ranks) {
    const OperandType *types[] = {FLOATS(6), FLOATS(2, 3), FLOATS(3, 2), FLOATS(1, 3, 1, 2),
                                  FLOATS(6)};
    Compilation *compilation = adder_of(PLAIN(TENSOR_FLOAT32));
    for (size_t i = 0; i < COUNT(types); i++)
        for (mode how = SYNC; how <= BURST; how++) {
            float out[8] = {0};
            Job *job = job_of_six(compilation, types[i], out, sizeof out);
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            check_shape(job->execution, 0, ANEURALNETWORKS_NO_ERROR, types[i]->dimensionCount,
                        types[i]->dimensions);
            assert_true(out[0] == 2 && out[5] == 12);
        }
}

API_TEST(a_short_buffer_reports_the_true_shape) {
    Compilation *compilation = adder_of(PLAIN(TENSOR_FLOAT32));
    for (mode how = SYNC; how <= BURST; how++) {
        float out[6] = {[5] = -1};
        Job *job = job_of_six(compilation, FLOATS(2, 3), out, 20);
        check_no_shape(job->execution);
        EXPECT(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, compute(job, how));
        BECAUSE("24");
        check_shape(job->execution, 0, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, LIST(2, 3));
        assert_true(out[5] == -1);
    }
}

API_TEST(each_output_answers_for_its_own_buffer) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(0));
    const uint32_t product = add_binary(model, ANEURALNETWORKS_MUL, 3, 1, FLOATS(0));
    Compilation *compilation = compile(finish_model(model, LIST(0, 1), LIST(3, product)), NULL);
    for (int32_t small = 0; small < 2; small++) {
        float out[2][6];
        uint32_t number;
        Execution *execution =
            job_of_six(compilation, FLOATS(6), out[0], small ? 24 : 1)->execution;
        OK(Execution_setOutput(execution, 1, NULL, out[1], small ? 1 : 24));
        FAILS(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(execution));
        check_shape(execution, small, ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, LIST(6));
        check_shape(execution, !small, ANEURALNETWORKS_NO_ERROR, LIST(6));
        for (int32_t bad = -1; bad <= 2; bad += 3) {
            FAILS(BAD_DATA, Execution_getOutputOperandRank(execution, bad, &number));
            FAILS(BAD_DATA, Execution_getOutputOperandDimensions(execution, bad, &number));
        }
    }
}

API_TEST(a_reused_execution_finds_its_shapes_afresh) {
    Model *model = new_model();
    const uint32_t in = add_operand(model, FLOATS(2)), times = add_operand(model, TENSOR(INT32, 1));
    const uint32_t tiled = add_operand(model, FLOATS(0));
    OK(Model_addOperation(model, ANEURALNETWORKS_TILE, LIST(in, times), LIST(tiled)));
    Execution *execution =
        new_execution(compile(finish_model(model, LIST(in, times), LIST(tiled)), NULL));
    const int32_t counts[] = {1, 4, 3, 9, 2};
    int32_t count;
    float out[6];
    OK(Execution_setReusable(execution, true));
    OK(Execution_setInput(execution, 0, NULL, six, 8));
    OK(Execution_setInput(execution, 1, NULL, &count, sizeof count));
    OK(Execution_setOutput(execution, 0, NULL, out, sizeof out));
    for (size_t i = 0; i < COUNT(counts); i++) {
        count = counts[i];
        const int code =
            count > 3 ? ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE : ANEURALNETWORKS_NO_ERROR;
        EXPECT(code, ANeuralNetworksExecution_compute(execution));
        check_shape(execution, 0, code, LIST(2 * (uint32_t)count));
    }
}

API_TEST(a_result_that_contradicts_the_declared_shape_fails) {
    Job *job = unbound_job(adder_of(FLOATS(0, 0)));
    OK(Execution_setInput(job->execution, 0, FLOATS(1, 4), job->a, 16));
    OK(Execution_setInput(job->execution, 1, FLOATS(1, 4), job->b, 16));
    OK(Execution_setOutput(job->execution, 0, FLOATS(0, 2), job->out, 16));
    FAILS(OP_FAILED, Execution_compute(job->execution));
    check_no_shape(job->execution);
}

API_TEST(a_size_that_overflows_at_run_time_fails) {
    enum { SIDE = 65536 };
    const float *zeros = scratch(SIDE * sizeof *zeros);
    Job *job = unbound_job(adder_of(FLOATS(0, 0)));
    OK(Execution_setInput(job->execution, 0, FLOATS(SIDE, 1), zeros, SIDE * sizeof *zeros));
    OK(Execution_setInput(job->execution, 1, FLOATS(1, SIDE), zeros, SIDE * sizeof *zeros));
    OK(Execution_setOutput(job->execution, 0, NULL, job->out, sizeof job->out));
    FAILS(OP_FAILED, Execution_compute(job->execution));
}

API_TEST(a_scalar_output_has_rank_zero_and_no_dimensions) {
    Model *model = new_model();
    const uint32_t in = add_operand(model, FLOATS(2, 3)), out = add_operand(model, PLAIN(INT32));
    OK(Model_addOperation(model, ANEURALNETWORKS_RANK, LIST(in), LIST(out)));
    Execution *execution = new_execution(compile(finish_model(model, LIST(in), LIST(out)), NULL));
    int32_t value = 0;
    uint32_t rank = 9;
    OK(Execution_setInput(execution, 0, NULL, six, sizeof six));
    OK(Execution_setOutput(execution, 0, NULL, &value, sizeof value));
    OK(Execution_compute(execution));
    OK(Execution_getOutputOperandRank(execution, 0, &rank));
    assert_true(value == 2 && rank == 0);
    FAILS(BAD_DATA, Execution_getOutputOperandDimensions(execution, 0, &rank));
}

API_TEST(omitting_what_an_operation_needs_fails_the_compute) {
    for (int output = 0; output < 2; output++) {
        Job *job = unbound_job(adder());
        OK(Execution_setInput(job->execution, 0, NULL, job->a, 16));
        OK(Execution_setInput(job->execution, 1, NULL, output ? job->b : NULL, output ? 16 : 0));
        OK(Execution_setOutput(job->execution, 0, NULL, output ? NULL : job->out, output ? 0 : 16));
        FAILS(OP_FAILED, Execution_compute(job->execution));
        BECAUSE("omitted");
    }
}

API_TEST(an_optional_input_may_be_omitted_by_the_model_or_the_execution) {
    for (int by_model = 0; by_model < 2; by_model++) {
        Model *model = new_model();
        const uint32_t in = add_operand(model, FLOATS(2, 3)),
                       out = add_operand(model, FLOATS(3, 2));
        const uint32_t order = by_model ? add_constant(model, TENSOR(INT32, 0), NULL, 0)
                                        : add_operand(model, TENSOR(INT32, 0));
        OK(Model_addOperation(model, ANEURALNETWORKS_TRANSPOSE, LIST(in, order), LIST(out)));
        finish_model(model, by_model ? 1 : 2, (const uint32_t[]){in, order}, LIST(out));
        Execution *execution = new_execution(compile(model, NULL));
        float transposed[6] = {0};
        OK(Execution_setInput(execution, 0, NULL, six, sizeof six));
        if (!by_model) OK(Execution_setInput(execution, 1, NULL, NULL, 0));
        OK(Execution_setOutput(execution, 0, NULL, transposed, sizeof transposed));
        OK(Execution_compute(execution));
        assert_memory_equal(transposed, ((const float[]){1, 4, 2, 5, 3, 6}), sizeof transposed);
    }
}
