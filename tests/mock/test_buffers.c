/* Memory from a descriptor, in a device's own buffers. */
#include <sys/mman.h>

#include "rig.h"

static const float start_values[4] = {1, 2, 3, 4};

/* to = from + 2 * b */
static Job *job_between(Compilation *compilation, const Memory *from, const Memory *to) {
    Job *job = unbound_job(compilation);
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, from, 0, 0));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, sizeof job->b));
    OK(Execution_setOutputFromMemory(job->execution, 0, NULL, to, 0, 0));
    OK(Execution_setReusable(job->execution, true));
    return job;
}

static Memory *filled_memory(const Compilation *compilation) {
    Memory *memory = device_memory(compilation, 0, 0);
    OK(Memory_copy(memory_with(start_values, sizeof start_values), memory));
    return memory;
}

MOCK_TEST(chained_executions_copy_nothing) {
    Compilation *compilation = compile(mock_model(2), "mock");
    Memory *x = filled_memory(compilation), *y = device_memory(compilation, 0, 0);
    Job *jobs[] = {job_between(compilation, x, y), job_between(compilation, y, x)};
    FAILS(OP_FAILED, Execution_compute(jobs[1]->execution));
    OK(Memory_copy(memory_with(start_values, sizeof start_values), x));
    for (mode how = 0; how < MODE_COUNT; how++)
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(jobs[how % 2], how));
    assert_true(script.buffer_arguments == 2 * MODE_COUNT && script.calls[WRITE_BUFFER] == 2 &&
                !script.calls[READ_BUFFER]);
    OK(Memory_copy(x, y));
    read_memory(y, jobs[0]->out, sizeof start_values);
    ANSWERED(jobs[0], 2 * MODE_COUNT);
    drop_all();
    assert_true(script.calls[CREATE_BUFFER] == 2 && script.calls[FREE_BUFFER] == 2);
}

MOCK_TEST(a_fallback_copies_buffers_out_and_back) {
    Compilation *compilation = compile(mock_model(2), NULL);
    Memory *to = device_memory(compilation, 0, 0);
    Job *job = job_between(compilation, filled_memory(compilation), to);
    for (int i = 0; i < 2 * MODE_COUNT; i++) {
        script.orders[EXECUTE] = i % 2 ? 0 : ANEURALNETWORKS_OP_FAILED;
        job->b[0] += 1;
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, i / 2));
        read_memory(to, job->out, sizeof job->out);
        ANSWERED(job, 2);
    }
    assert_true(report_of(compilation).fallbacks == MODE_COUNT &&
                script.buffer_arguments == 2 * MODE_COUNT);

    script.orders[EXECUTE] = script.orders[READ_BUFFER] = ANEURALNETWORKS_DEAD_OBJECT;
    FAILS(DEAD_OBJECT, Execution_compute(job->execution));
    FAILS(BAD_DATA, Memory_copy(to, memory_with(start_values, sizeof start_values)));
}

MOCK_TEST(roles_on_several_devices_get_host_memory) {
    Compilation *first = compile(mock_model(2), "mock"),
                *second = compile(mock_model(2), "nnapi-reference");
    MemoryDesc *desc = new_desc();
    Memory *memory = NULL;
    OK(MemoryDesc_addOutputRole(desc, first, 0, 1));
    OK(MemoryDesc_addInputRole(desc, second, 0, 1));
    OK(MemoryDesc_addInputRole(desc, first, 0, 1));
    OK(MemoryDesc_finish(desc));
    OK(Memory_createFromDesc(desc, &memory));
    assert_int_equal(script.calls[CREATE_BUFFER], 0);
    Memory *result = device_memory(second, -1, 0);
    OK(Execution_compute(job_between(first, filled_memory(first), KEEP(memory))->execution));
    Job *job = job_between(second, memory, result);
    OK(Execution_compute(job->execution));
    read_memory(result, job->out, sizeof job->out);
    ANSWERED(job, 4);
}

MOCK_TEST(a_failure_to_allocate_stands_only_for_a_chosen_device) {
    script.orders[CREATE_BUFFER] = ANEURALNETWORKS_OUT_OF_MEMORY;
    filled_memory(compile(mock_model(2), NULL));
    assert_true(script.calls[CREATE_BUFFER] == 1 && !script.calls[WRITE_BUFFER]);
    MemoryDesc *desc = new_desc();
    Memory *memory;
    OK(MemoryDesc_addInputRole(desc, compile(mock_model(2), "mock"), 0, 1));
    OK(MemoryDesc_finish(desc));
    MAKES_NOTHING(OUT_OF_MEMORY, memory, Memory_createFromDesc(desc, &memory));
    BECAUSE(MOCK_EXCUSE);
}

MOCK_TEST(a_failed_write_leaves_a_buffer_uninitialised) {
    Memory *memory = filled_memory(compile(mock_model(2), "mock")),
           *host = memory_with(start_values, 16);
    script.orders[WRITE_BUFFER] = ANEURALNETWORKS_OP_FAILED;
    FAILS(OP_FAILED, Memory_copy(host, memory));
    FAILS(BAD_DATA, Memory_copy(memory, host));
}

/* More files than go to a helper as descriptors, at offsets that are no page's. */
MOCK_TEST(constants_reach_the_driver_from_any_number_of_files) {
    enum { FILES = 24, OFFSET = 4100 };
    const float b[4] = {10, 20, 30, 40};
    Model *model = new_model();
    const uint32_t a = add_operand(model, FLOATS(4)), input = add_operand(model, FLOATS(4));
    uint32_t sum = add_binary(model, ANEURALNETWORKS_ADD, a, input, FLOATS(4));
    for (int i = 0; i < FILES; i++) {
        const int fd = file_with(b, sizeof b, OFFSET);
        const uint32_t constant = add_operand(model, FLOATS(4));
        Memory *memory = NULL;
        OK(Memory_createFromFd(sizeof b, PROT_READ, fd, OFFSET, &memory));
        close(fd);
        OK(Model_setOperandValueFromMemory(model, constant, KEEP(memory), 0, sizeof b));
        sum = add_binary(model, ANEURALNETWORKS_ADD, sum, constant, FLOATS(4));
    }
    Job *job = new_job(compile(finish_model(model, LIST(a, input), LIST(sum)), "mock"));
    OK(Execution_compute(job->execution));
    ANSWERED(job, FILES + 1);
    assert_in_range(script.constants_in_files, 16, FILES);
}

MOCK_TEST(tensors_of_growing_size_and_number_arrive_whole) {
    enum { INPUTS = 20, LARGEST = 1 << 17 };
    Model *model = new_model();
    uint32_t inputs[INPUTS], sum = inputs[0] = add_operand(model, FLOATS(0));
    for (int i = 1; i < INPUTS; i++)
        sum = add_binary(model, ANEURALNETWORKS_ADD, sum, inputs[i] = add_operand(model, FLOATS(0)),
                         FLOATS(0));
    Compilation *compilation = compile(finish_model(model, INPUTS, inputs, LIST(sum)), "mock");
    float *in = scratch(4 * (LARGEST + INPUTS)), *out = scratch(4 * LARGEST);
    for (int i = 0; i < LARGEST + INPUTS; i++) in[i] = (float)i;
    for (uint32_t count = 2; count <= LARGEST; count *= 16) {
        Execution *execution = new_execution(compilation);
        for (int i = 0; i < INPUTS; i++)
            OK(Execution_setInput(execution, i, FLOATS(count), in + i, 4 * count));
        OK(Execution_setOutput(execution, 0, NULL, out, 4 * LARGEST));
        OK(Execution_compute(execution));
        for (uint32_t i = 0; i < count; i++)
            assert_int_equal(out[i], INPUTS * i + INPUTS * (INPUTS - 1) / 2);
    }
}
