/* Memory that comes from a file descriptor. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "support/fixtures.h"

static const float values[8] = {1, 2, 3, 4, 10, 20, 30, 40};

static Memory *map(int fd, size_t size, int protect, size_t offset) {
    Memory *memory = NULL;
    OK(Memory_createFromFd(size, protect, fd, offset, &memory));
    return KEEP(memory);
}

/* Closes `fd` and returns the same file, open for reading only. */
static int read_only(int fd) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const int reader = open(path, O_RDONLY);
    assert_true(reader >= 0);
    close(fd);
    return reader;
}

/* Adds the two halves of `values`, found at `offset` in the memory: the first as an input, the
 * second as a constant. Frees the memory before anything reads it. */
static void check_holds_values(Memory *memory, size_t offset) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
    OK(Model_setOperandValueFromMemory(model, 1, memory, offset + 16, 16));
    Job *job = unbound_job(compile(finish_model(model, LIST(0), LIST(3)), NULL));
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, memory, offset, 16));
    OK(Execution_setOutput(job->execution, 0, NULL, job->out, 16));
    drop(memory);
    OK(Execution_compute(job->execution));
    ANSWERED(job, 1);
}

API_TEST(a_read_only_file_serves_at_any_offset) {
    const size_t offsets[] = {0, 1, 4, 4090, 65536 + 6, ((size_t)1 << 32) + 4};
    for (size_t i = 0; i < COUNT(offsets); i++) {
        const int fd = read_only(file_with(values, sizeof values, offsets[i]));
        Memory *exact = map(fd, sizeof values, PROT_READ, offsets[i]);
        Memory *whole = map(fd, offsets[i] + sizeof values, PROT_READ, 0);
        close(fd);
        check_holds_values(exact, 0);
        check_holds_values(whole, offsets[i]);
    }
}

API_TEST(descriptor_zero_is_a_file_like_any_other) {
    const int saved = dup(STDIN_FILENO), fd = file_with(values, sizeof values, 0);
    assert_int_equal(dup2(fd, 0), 0);
    check_holds_values(map(0, sizeof values, PROT_READ, 0), 0);
    drop_all();
    assert_true(fcntl(0, F_GETFD) >= 0);
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(fd);
}

API_TEST(a_memory_shares_its_file_both_ways) {
    Job *job = unbound_job(adder());
    const int fd = file_with(values, sizeof values, 100);
    const Memory *memory = map(fd, sizeof values, PROT_READ | PROT_WRITE, 100);
    OK(Execution_setReusable(job->execution, true));
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, memory, 0, 16));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
    OK(Execution_setOutputFromMemory(job->execution, 0, NULL, memory, 16, 16));
    for (mode how = 0; how < MODE_COUNT; how++) {
        job->a[2] += 1;
        assert_int_equal(pwrite(fd, job->a, 16, 100), 16);
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
        assert_int_equal(pread(fd, job->out, 16, 116), 16);
        ANSWERED(job, 1);
    }
    close(fd);
}

API_TEST(a_range_must_lie_inside_the_memory) {
    Execution *execution = new_execution(adder());
    const Memory *memory = memory_with(values, sizeof values);
    const size_t ranges[][2] = {
        {0, 0}, {17, 16}, {32, 16}, {(size_t)1 << 32, 16}, {SIZE_MAX - 7, 16}, {16, SIZE_MAX}};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        FAILS(BAD_DATA,
              Execution_setInputFromMemory(execution, 0, NULL, memory, ranges[i][0], ranges[i][1]));
        FAILS(BAD_DATA, Execution_setOutputFromMemory(execution, 0, NULL, memory, ranges[i][0],
                                                      ranges[i][1]));
    }
    OK(Execution_setInputFromMemory(execution, 0, NULL, memory, 16, 16));
}

API_TEST(a_read_only_memory_is_never_written) {
    const int fd = file_with(values, 16, 0);
    const Memory *memory = map(fd, 16, PROT_READ, 0);
    close(fd);
    FAILS(BAD_DATA, Execution_setOutputFromMemory(new_execution(adder()), 0, NULL, memory, 0, 16));
    FAILS(BAD_DATA, Memory_copy(memory_with(values + 4, 16), memory));
}

API_TEST(a_file_that_cannot_serve_is_refused) {
    const int fd = read_only(file_with(values, sizeof values, 0));
    Memory *made;
    MAKES_NOTHING(OP_FAILED, made, Memory_createFromFd(16, PROT_READ, -1, 0, &made));
    MAKES_NOTHING(BAD_DATA, made, Memory_createFromFd(33, PROT_READ, fd, 0, &made));
    BECAUSE("32");
    MAKES_NOTHING(BAD_DATA, made, Memory_createFromFd(16, PROT_READ, fd, 17, &made));
    MAKES_NOTHING(BAD_DATA, made, Memory_createFromFd(16, PROT_READ, fd, SIZE_MAX - 7, &made));
    close(fd);
    MAKES_NOTHING(OP_FAILED, made, Memory_createFromFd(16, PROT_READ, fd, 0, &made));
}

static Model *adder_of_constant(const Memory *memory) {
    Model *model = unfinished_model(ANEURALNETWORKS_ADD, FLOATS(4));
    OK(Model_setOperandValueFromMemory(model, 1, memory, 0, 16));
    OK(Model_identifyInputsAndOutputs(model, LIST(0), LIST(3)));
    return model;
}

API_TEST(a_memory_that_cannot_be_mapped_fails_when_it_is_used) {
    const int fd = read_only(file_with(values, 16, 0));
    const Memory *memory = map(fd, 16, PROT_READ | PROT_WRITE, 0);
    close(fd);
    FAILS(UNMAPPABLE, Memory_copy(memory, memory_with(values, 16)));
    FAILS(UNMAPPABLE, Memory_copy(memory_with(values, 16), memory));

    Job *job = unbound_job(adder());
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, memory, 0, 16));
    OK(Execution_setInput(job->execution, 1, NULL, job->b, 16));
    OK(Execution_setOutput(job->execution, 0, NULL, job->out, 16));
    FAILS(UNMAPPABLE, Execution_compute(job->execution));

    Model *model = adder_of_constant(memory);
    OK(Model_finish(model));
    FAILS(UNMAPPABLE, Compilation_finish(new_compilation(model, NULL)));
}

API_TEST(a_constant_may_not_be_executable) {
    const int fd = file_with(values, 16, 0);
    FAILS(BAD_DATA, Model_finish(adder_of_constant(map(fd, 16, PROT_READ | PROT_EXEC, 0))));
    close(fd);
}

API_TEST(a_foreign_hardware_buffer_is_refused) {
    static const uint64_t foreign[16];
    Memory *made;
    MAKES_NOTHING(BAD_DATA, made,
                  Memory_createFromAHardwareBuffer((const AHardwareBuffer *)foreign, &made));
    BECAUSE("libandroid.so");
}

API_TEST(copies_need_equal_sizes) {
    const Memory *source = memory_with(values, 16), *target = memory_with(values + 4, 16);
    float copied[4];
    FAILS(BAD_DATA, Memory_copy(source, memory_with(values, 20)));
    FAILS(BAD_DATA, Memory_copy(source, memory_with(values, 12)));
    OK(Memory_copy(source, source));
    OK(Memory_copy(source, target));
    read_memory(target, copied, sizeof copied);
    assert_memory_equal(copied, values, sizeof copied);
}

API_TEST(freeing_returns_the_descriptor_and_the_mapping) {
    const size_t descriptors = descriptor_count(), mappings = mapping_count();
    check_holds_values(memory_with(values, sizeof values), 0);
    assert_true(mapping_count() > mappings);
    drop_all();
    assert_int_equal(descriptor_count(), descriptors);
    assert_int_equal(mapping_count(), mappings);
}
