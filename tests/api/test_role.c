/* Memory descriptors, and the memory that is made from them. */
#include <math.h>

#include "support/fixtures.h"

static const float values[6] = {1, 2, 3, 4, 5, 6};

static Compilation *dequantiser(float second_scale) {
    const ANeuralNetworksSymmPerChannelQuantParams channels = {0, 2,
                                                               (const float[]){1, second_scale}};
    Model *model = new_model();
    add_operand(model, TENSOR(QUANT8_SYMM_PER_CHANNEL, 2));
    add_operand(model, FLOATS(2));
    OK(Model_setOperandSymmPerChannelQuantParams(model, 0, &channels));
    OK(Model_addOperation(model, ANEURALNETWORKS_DEQUANTIZE, LIST(0), LIST(1)));
    return compile(finish_model(model, LIST(0), LIST(1)), NULL);
}

static Memory *filled(Memory *memory, size_t length) {
    OK(Memory_copy(memory_with(values, length), memory));
    return memory;
}

/* A memory for input 0 and output 0, with these dimensions. */
static Memory *shaped_memory(const Compilation *compilation, uint32_t rank,
                             const uint32_t *dimensions) {
    MemoryDesc *desc = new_desc();
    Memory *memory = NULL;
    OK(MemoryDesc_addInputRole(desc, compilation, 0, 1));
    OK(MemoryDesc_addOutputRole(desc, compilation, 0, 1));
    OK(MemoryDesc_setDimensions(desc, rank, dimensions));
    OK(MemoryDesc_finish(desc));
    OK(Memory_createFromDesc(desc, &memory));
    return KEEP(memory);
}

/* A job that has either memory, if not NULL, in place of its buffer `a` or `out`. */
static Job *job_with(Compilation *compilation, const Memory *a, const Memory *out) {
    Job *job = unbound_job(compilation);
    OK(Execution_setReusable(job->execution, true));
    if (a)
        OK(Execution_setInputFromMemory(job->execution, 0, NULL, a, 0, 0));
    else
        OK(Execution_setInput(job->execution, 0, NULL, job->a, 16));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
    if (out)
        OK(Execution_setOutputFromMemory(job->execution, 0, NULL, out, 0, 0));
    else
        OK(Execution_setOutput(job->execution, 0, NULL, job->out, 16));
    return job;
}

API_TEST(a_role_is_checked) {
    const float frequencies[] = {0, -1, 1.01f, NAN};
    const Compilation *compilation = adder(),
                      *unfinished =
                          new_compilation(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), NULL);
    MemoryDesc *desc = new_desc();
    FAILS(BAD_DATA, MemoryDesc_addInputRole(desc, unfinished, 0, 1));
    FAILS(BAD_DATA, MemoryDesc_addOutputRole(desc, unfinished, 0, 1));
    FAILS(BAD_DATA, MemoryDesc_addInputRole(desc, compilation, 2, 1));
    FAILS(BAD_DATA, MemoryDesc_addOutputRole(desc, compilation, 1, 1));
    for (size_t i = 0; i < COUNT(frequencies); i++) {
        FAILS(BAD_DATA, MemoryDesc_addInputRole(desc, compilation, 0, frequencies[i]));
        FAILS(BAD_DATA, MemoryDesc_addOutputRole(desc, compilation, 0, frequencies[i]));
    }
    OK(MemoryDesc_addInputRole(desc, compilation, 0, 1));
    OK(MemoryDesc_addOutputRole(desc, compilation, 0, 0.01f));
    FAILS(BAD_DATA, MemoryDesc_addInputRole(desc, compilation, 0, 1));
    FAILS(BAD_DATA, MemoryDesc_addOutputRole(desc, compilation, 0, 1));
}

API_TEST(roles_must_agree) {
    const OperandType *type = QUANTISED(TENSOR_QUANT8_ASYMM, 1, 0, 2, 0);
    const OperandType *others[] = {
        QUANTISED(TENSOR_QUANT8_ASYMM_SIGNED, 1, 0, 2, 0),
        QUANTISED(TENSOR_QUANT8_ASYMM, 2, 0, 2, 0), QUANTISED(TENSOR_QUANT8_ASYMM, 1, 1, 2, 0),
        QUANTISED(TENSOR_QUANT8_ASYMM, 1, 0, 3, 0), QUANTISED(TENSOR_QUANT8_ASYMM, 1, 0, 2)};
    MemoryDesc *desc = new_desc(), *per_channel = new_desc();
    OK(MemoryDesc_addInputRole(desc, adder_of(type), 0, 1));
    for (size_t i = 0; i < COUNT(others); i++) {
        FAILS(BAD_DATA, MemoryDesc_addInputRole(desc, adder_of(others[i]), 0, 1));
        FAILS(BAD_DATA, MemoryDesc_addOutputRole(desc, adder_of(others[i]), 0, 1));
    }
    OK(MemoryDesc_addOutputRole(desc, adder_of(type), 0, 1));

    OK(MemoryDesc_addInputRole(per_channel, dequantiser(2), 0, 1));
    FAILS(BAD_DATA, MemoryDesc_addInputRole(per_channel, dequantiser(3), 0, 1));
    OK(MemoryDesc_addInputRole(per_channel, dequantiser(2), 0, 1));
}

API_TEST(dimensions_merge_across_calls_and_roles) {
    MemoryDesc *desc = new_desc();
    Memory *memory = NULL;
    OK(MemoryDesc_setDimensions(desc, LIST(0, 0, 3)));
    OK(MemoryDesc_setDimensions(desc, 0, NULL));
    FAILS(BAD_DATA, MemoryDesc_setDimensions(desc, LIST(0, 3)));
    FAILS(BAD_DATA, MemoryDesc_addInputRole(desc, adder_of(FLOATS(0, 0, 4)), 0, 1));
    OK(MemoryDesc_addInputRole(desc, adder_of(FLOATS(2, 0, 0)), 0, 1));
    FAILS(BAD_DATA, MemoryDesc_setDimensions(desc, LIST(1, 2, 3)));
    OK(MemoryDesc_setDimensions(desc, LIST(0, 1, 0)));
    OK(MemoryDesc_finish(desc));
    OK(Memory_createFromDesc(desc, &memory));
    filled(KEEP(memory), 24);
}

API_TEST(a_scalar_role_has_no_dimensions) {
    Model *model = new_model();
    const uint32_t in = add_operand(model, FLOATS(4)), rank = add_operand(model, PLAIN(INT32));
    OK(Model_addOperation(model, ANEURALNETWORKS_RANK, LIST(in), LIST(rank)));
    const Compilation *compilation = compile(finish_model(model, LIST(in), LIST(rank)), NULL);
    MemoryDesc *role_first = new_desc(), *dimensions_first = new_desc();
    OK(MemoryDesc_addOutputRole(role_first, compilation, 0, 1));
    FAILS(BAD_DATA, MemoryDesc_setDimensions(role_first, LIST(1)));
    OK(MemoryDesc_setDimensions(role_first, 0, NULL));
    OK(MemoryDesc_setDimensions(dimensions_first, LIST(1)));
    FAILS(BAD_DATA, MemoryDesc_addOutputRole(dimensions_first, compilation, 0, 1));
    filled(device_memory(compilation, -1, 0), 4);
}

API_TEST(a_descriptor_is_finished_once_and_then_makes_many_memories) {
    Compilation *compilation = adder();
    MemoryDesc *desc = new_desc();
    Memory *first, *second;
    MAKES_NOTHING(BAD_STATE, first, Memory_createFromDesc(desc, &first));
    FAILS(BAD_DATA, MemoryDesc_finish(desc));
    OK(MemoryDesc_addInputRole(desc, compilation, 0, 1));
    OK(MemoryDesc_finish(desc));
    FAILS(BAD_STATE, MemoryDesc_finish(desc));
    FAILS(BAD_STATE, MemoryDesc_addInputRole(desc, compilation, 9, 1));
    FAILS(BAD_STATE, MemoryDesc_addOutputRole(desc, compilation, 9, 1));
    FAILS(BAD_STATE, MemoryDesc_setDimensions(desc, LIST(9)));
    OK(Memory_createFromDesc(desc, &first));
    OK(Memory_createFromDesc(desc, &second));
    drop(desc);
    Job *job = job_with(compilation, filled(KEEP(first), 16), NULL);
    OK(Memory_copy(memory_with(job->b, 16), KEEP(second)));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}

API_TEST(a_memory_of_unknown_or_overflowing_size_cannot_be_made) {
    const Compilation *compilation = adder_of(FLOATS(0, 0));
    for (uint32_t side = 0; side <= 65536; side += 65536) {
        MemoryDesc *desc = new_desc();
        Memory *made;
        OK(MemoryDesc_addOutputRole(desc, compilation, 0, 1));
        OK(MemoryDesc_setDimensions(desc, LIST(side, side)));
        OK(MemoryDesc_finish(desc));
        MAKES_NOTHING(OP_FAILED, made, Memory_createFromDesc(desc, &made));
    }
}

API_TEST(a_memory_is_bound_whole_and_only_in_its_roles) {
    Model *model = binary_model(ANEURALNETWORKS_ADD, FLOATS(4));
    Compilation *compilation = compile(model, NULL);
    const Memory *input = device_memory(compilation, 0, -1),
                 *output = device_memory(compilation, -1, 0);
    Execution *execution = new_execution(compilation),
              *stranger = new_execution(compile(model, NULL));
    FAILS(BAD_DATA, Execution_setInputFromMemory(execution, 0, NULL, input, 0, 16));
    FAILS(BAD_DATA, Execution_setInputFromMemory(execution, 0, NULL, input, 4, 0));
    FAILS(BAD_DATA, Execution_setOutputFromMemory(execution, 0, NULL, output, 0, 16));
    FAILS(BAD_DATA, Execution_setOutputFromMemory(execution, 0, NULL, output, 4, 0));
    FAILS(BAD_DATA, Execution_setInputFromMemory(execution, 1, NULL, input, 0, 0));
    FAILS(BAD_DATA, Execution_setInputFromMemory(execution, 0, NULL, output, 0, 0));
    FAILS(BAD_DATA, Execution_setOutputFromMemory(execution, 0, NULL, input, 0, 0));
    FAILS(BAD_DATA, Execution_setInputFromMemory(stranger, 0, NULL, input, 0, 0));
    FAILS(BAD_DATA, Execution_setOutputFromMemory(stranger, 0, NULL, output, 0, 0));
    OK(Execution_setInputFromMemory(execution, 0, NULL, input, 0, 0));
    OK(Execution_setOutputFromMemory(execution, 0, NULL, output, 0, 0));
}

API_TEST(a_memory_and_its_binding_must_agree_in_shape) {
    Compilation *compilation = adder_of(FLOATS(0, 0));
    Memory *in = filled(shaped_memory(compilation, LIST(2, 3)), 24),
           *out = shaped_memory(compilation, LIST(2, 3));
    Execution *execution = new_execution(compilation);
    float sums[6];
    FAILS(BAD_DATA, Execution_setInputFromMemory(execution, 0, FLOATS(3, 2), in, 0, 0));
    FAILS(BAD_DATA, Execution_setOutputFromMemory(execution, 0, FLOATS(3, 0), out, 0, 0));
    OK(Execution_setInputFromMemory(execution, 0, FLOATS(2, 3), in, 0, 0));
    OK(Execution_setInput(execution, 1, FLOATS(1, 3), values, 12));
    OK(Execution_setOutputFromMemory(execution, 0, NULL, out, 0, 0));
    OK(Execution_compute(execution));
    check_shape(execution, 0, ANEURALNETWORKS_NO_ERROR, LIST(2, 3));
    read_memory(out, sums, sizeof sums);
    assert_memory_equal(sums, ((const float[]){2, 4, 6, 5, 7, 9}), sizeof sums);
}

API_TEST(a_memory_can_be_read_only_after_a_write_that_succeeded) {
    Compilation *compilation = puppet_subtracter();
    for (mode how = 0; how < MODE_COUNT; how++) {
        Memory *memory = device_memory(compilation, 0, 0), *plain = memory_with(values, 16);
        Job *writer = job_with(compilation, NULL, memory),
            *reader = job_with(compilation, memory, NULL);
        FAILS(OP_FAILED, Execution_compute(reader->execution));
        FAILS(BAD_DATA, Memory_copy(memory, plain));
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(writer, how));
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(reader, how));
        ANSWERED(reader, -2);

        puppet.execute_result = ANEURALNETWORKS_OP_FAILED;
        EXPECT(ANEURALNETWORKS_OP_FAILED, compute(writer, how));
        puppet.execute_result = ANEURALNETWORKS_NO_ERROR;
        FAILS(OP_FAILED, Execution_compute(reader->execution));

        OK(Memory_copy(plain, memory));
        OK(Execution_compute(reader->execution));
        ANSWERED(reader, -1);
        FAILS(BAD_DATA, Memory_copy(memory_with(values, 12), memory));
        FAILS(OP_FAILED, Execution_compute(reader->execution));
    }
}

API_TEST(copies_between_descriptors_need_one_type_and_shape) {
    Compilation *floats = adder_of(FLOATS(0, 0));
    const Memory *source = filled(shaped_memory(floats, LIST(2, 3)), 24),
                 *target = shaped_memory(floats, LIST(2, 3));
    float copied[6];
    FAILS(BAD_DATA, Memory_copy(source, shaped_memory(floats, LIST(3, 2))));
    FAILS(BAD_DATA, Memory_copy(source, shaped_memory(adder_of(TENSOR(INT32, 0, 0)), LIST(2, 3))));
    FAILS(BAD_DATA, Memory_copy(source, memory_with(values, 20)));
    FAILS(BAD_DATA, Memory_copy(target, shaped_memory(floats, LIST(2, 3))));
    OK(Memory_copy(target, target));
    OK(Memory_copy(source, target));
    read_memory(target, copied, sizeof copied);
    assert_memory_equal(copied, values, sizeof copied);
}
