/* Hardware buffers alone, and as the memory of built-in devices and of a plug-in. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "blob.h"
#include "mock/rig.h"

static void fill(AHardwareBuffer *buffer, float first) {
    void *data;
    SUCCEEDS(lock(buffer, WRITES, -1, NULL, &data));
    memcpy(data, (float[]){first, first + 1, first + 2, first + 3}, LENGTH);
    SUCCEEDS(unlock(buffer, NULL));
}

static void check_holds(AHardwareBuffer *buffer, float first, float step) {
    void *data;
    SUCCEEDS(lock(buffer, READS, -1, NULL, &data));
    for (int i = 0; i < 4; i++) assert_true(((float *)data)[i] == first + (float)i * step);
    SUCCEEDS(unlock(buffer, NULL));
}

static uint64_t id_of(const AHardwareBuffer *buffer) {
    uint64_t id;
    SUCCEEDS(getId(buffer, &id));
    return id;
}

API_TEST(only_blobs_of_one_row_are_supported) {
    const uint32_t blob = AHARDWAREBUFFER_FORMAT_BLOB;
    const AHardwareBuffer_Desc refused[] = {
        {16, 1, 1, AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM, READS},
        {0, 1, 1, blob, READS},
        {16, 2, 1, blob, READS},
        {16, 1, 0, blob, READS},
        {16, 1, 1, blob, AHARDWAREBUFFER_USAGE_PROTECTED_CONTENT},
        {16, 1, 1, blob, READS, .rfu0 = 1},
        {16, 1, 1, blob, READS, .rfu1 = 1}};
    assert_int_equal(AHardwareBuffer_isSupported(BLOB(1, 0)), 1);
    AHardwareBuffer *buffer;
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_int_equal(AHardwareBuffer_isSupported(&refused[i]), 0);
        REFUSES(EINVAL, allocate(&refused[i], &buffer));
        assert_null(buffer);
    }
    REFUSES(EINVAL, allocate(NULL, &buffer));
    REFUSES(EINVAL, allocate(BLOB(1, 0), NULL));
}

API_TEST(the_last_reference_frees_everything) {
    const size_t descriptors = descriptor_count();
    AHardwareBuffer *buffer = new_blob(READS | WRITES);
    AHardwareBuffer_acquire(buffer);
    AHardwareBuffer_release(buffer);
    check_holds(buffer, 0, 0);
    AHardwareBuffer_Desc found, expected = *BLOB(LENGTH, READS | WRITES);
    expected.stride = LENGTH;
    AHardwareBuffer_describe(buffer, &found);
    assert_memory_equal(&found, &expected, sizeof found);
    AHardwareBuffer_release(buffer);
    assert_int_equal(descriptor_count(), descriptors);
}

API_TEST(a_lock_stays_within_the_buffers_usage_and_bounds) {
    AHardwareBuffer *buffer = new_blob(READS);
    void *data, *again;
    REFUSES(EINVAL, lock(buffer, WRITES, -1, NULL, &data));
    REFUSES(EINVAL, lock(buffer, 0, -1, NULL, &data));
    REFUSES(EINVAL, lock(buffer, READS | AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER, -1, NULL, &data));
    REFUSES(EINVAL, lock(buffer, READS, -1, &(ARect){0, 0, LENGTH + 1, 1}, &data));
    REFUSES(EINVAL, lock(NULL, READS, -1, NULL, &data));
    REFUSES(EINVAL, lockPlanes(buffer, READS, -1, NULL, NULL));
    REFUSES(EINVAL, unlock(buffer, NULL));

    AHardwareBuffer_Planes planes;
    int32_t pixel, stride, fence = 9;
    SUCCEEDS(lock(buffer, READS, -1, &(ARect){4, 0, LENGTH, 1}, &data));
    SUCCEEDS(lockAndGetInfo(buffer, READS, -1, NULL, &again, &pixel, &stride));
    SUCCEEDS(lockPlanes(buffer, READS, -1, NULL, &planes));
    assert_true(again == data && pixel == 1 && stride == LENGTH);
    assert_true(planes.planeCount == 1 && planes.planes[0].data == data);
    for (int i = 0; i < 3; i++) SUCCEEDS(unlock(buffer, &fence));
    assert_int_equal(fence, -1);
    REFUSES(EINVAL, unlock(buffer, NULL));
    AHardwareBuffer_release(buffer);
}

static AHardwareBuffer *late_buffer;

static void *fill_late(void *fence) {
    usleep(20000);
    fill(late_buffer, 5);
    eventfd_write(*(int *)fence, 1);
    return NULL;
}

API_TEST(a_lock_waits_for_its_fence_and_closes_it) {
    late_buffer = new_blob(READS | WRITES);
    int fence = eventfd(0, 0);
    const int given = dup(fence);
    pthread_t writer;
    void *data;
    assert_int_equal(pthread_create(&writer, NULL, fill_late, &fence), 0);
    SUCCEEDS(lock(late_buffer, READS, given, NULL, &data));
    assert_true(*(float *)data == 5);
    pthread_join(writer, NULL);
    assert_int_equal(fcntl(given, F_GETFD), -1);
    REFUSES(EINVAL, lock(late_buffer, READS, given, NULL, &data));
    close(fence);
    AHardwareBuffer_release(late_buffer);
}

API_TEST(a_handle_crosses_a_socket) {
    const size_t descriptors = descriptor_count();
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    AHardwareBuffer *sent[] = {new_blob(READS | WRITES), new_blob(READS | WRITES)}, *received;
    assert_int_not_equal(id_of(sent[0]), id_of(sent[1]));
    for (int i = 0; i < 2; i++) SUCCEEDS(sendHandleToUnixSocket(sent[i], ends[0]));
    for (int i = 0; i < 2; i++) {
        SUCCEEDS(recvHandleFromUnixSocket(ends[1], &received));
        assert_int_equal(id_of(received), id_of(sent[i]));
        fill(received, 3);
        check_holds(sent[i], 3, 1);
        AHardwareBuffer_release(received);
    }
    assert_int_equal(write(ends[0], "hello", 5), 5);
    REFUSES(EBADMSG, recvHandleFromUnixSocket(ends[1], &received));
    close(ends[0]);
    REFUSES(EPIPE, recvHandleFromUnixSocket(ends[1], &received));
    REFUSES(EPIPE, sendHandleToUnixSocket(sent[0], ends[1]));
    close(ends[1]);
    for (int i = 0; i < 2; i++) AHardwareBuffer_release(sent[i]);
    assert_int_equal(descriptor_count(), descriptors);
}

API_TEST(a_descriptor_becomes_a_buffer_if_it_is_long_enough) {
    const int fd = file_with((float[]){2, 4, 6, 8}, LENGTH, 0);
    AHardwareBuffer *buffer;
    assert_int_equal(nnport_hardware_buffer_from_fd(BLOB(LENGTH + 1, READS), fd, &buffer), -EINVAL);
    assert_int_equal(nnport_hardware_buffer_from_fd(BLOB(LENGTH, READS), -1, &buffer), -EBADF);
    assert_int_equal(nnport_hardware_buffer_from_fd(BLOB(LENGTH, READS), fd, &buffer), 0);
    close(fd);
    check_holds(buffer, 2, 2);
    assert_int_equal(lseek(nnport_hardware_buffer_fd(buffer), 0, SEEK_END), LENGTH);
    AHardwareBuffer_release(buffer);
}

static Memory *memory_of(AHardwareBuffer *buffer) {
    Memory *memory;
    OK(Memory_createFromAHardwareBuffer(buffer, &memory));
    return KEEP(memory);
}

static Model *adder_of_constant_in(AHardwareBuffer *buffer) {
    Model *model = new_model();
    const uint32_t x = add_operand(model, FLOATS(4)), constant = add_operand(model, FLOATS(4));
    OK(Model_setOperandValueFromMemory(model, (int32_t)constant, memory_of(buffer), 0, LENGTH));
    const uint32_t sum = add_binary(model, ANEURALNETWORKS_ADD, x, constant, FLOATS(4));
    return finish_model(model, LIST(x), LIST(sum));
}

MOCK_TEST(buffers_serve_as_constants_inputs_and_outputs) {
    static const char *const devices[] = {"nnport-cpu", "nnapi-reference", "mock"};
    for (size_t i = 0; i < COUNT(devices); i++) {
        AHardwareBuffer *constant = new_blob(WRITES), *in = new_blob(WRITES),
                        *out = new_blob(READS);
        fill(constant, 100);
        Model *model = adder_of_constant_in(constant);
        AHardwareBuffer_release(constant);
        Job *job = unbound_job(compile(model, devices[i]));
        OK(Execution_setReusable(job->execution, true));
        FAILS(BAD_DATA,
              Execution_setInputFromMemory(job->execution, 0, NULL, memory_of(in), 4, LENGTH));
        OK(Execution_setInputFromMemory(job->execution, 0, NULL, memory_of(in), 0, LENGTH));
        OK(Execution_setOutputFromMemory(job->execution, 0, NULL, memory_of(out), 0, LENGTH));
        for (mode how = 0; how < MODE_COUNT; how++) {
            fill(in, (float)how);
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            check_holds(out, 100 + (float)how, 2);
        }
        AHardwareBuffer_release(in);
        AHardwareBuffer_release(out);
    }
}
