/* Sync files and dma-bufs, which need a device's kernel driver. This program's own `ioctl` has an
 * eventfd play the one, and a file in memory the other. */
#include <errno.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "rig.h"

enum { LENGTH = 4 * sizeof(float), MOST_BUFFERS = 3 };

/* The CPU sees the device's bytes only during an access, and the device gets the CPU's at the end
 * of one that wrote. */
typedef struct {
    ino_t inode;
    float on_device[4];
    int accesses; /* that have begun and not ended */
    int error;    /* for the next request */
} dma_buf;

static dma_buf buffers[MOST_BUFFERS];
static atomic_int sync_status;

static int synchronise(dma_buf *b, int fd, uint64_t flags) {
    static const float stale[4] = {-7, -7, -7, -7};
    if (b->error) {
        errno = b->error;
        b->error = 0;
        return -1;
    }
    if (!(flags & DMA_BUF_SYNC_END))
        return b->accesses++ || pwrite(fd, b->on_device, LENGTH, 0) == LENGTH ? 0 : -1;
    if (flags & DMA_BUF_SYNC_WRITE && pread(fd, b->on_device, LENGTH, 0) != LENGTH) return -1;
    return --b->accesses || pwrite(fd, stale, LENGTH, 0) == LENGTH ? 0 : -1;
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == SYNC_IOC_FILE_INFO && sync_status) {
        ((struct sync_file_info *)argument)->status = sync_status;
        return 0;
    }
    struct stat file;
    if (request == DMA_BUF_IOCTL_SYNC && !fstat(fd, &file))
        for (dma_buf *b = buffers; b < buffers + MOST_BUFFERS; b++)
            if (b->inode == file.st_ino)
                return synchronise(b, fd, ((struct dma_buf_sync *)argument)->flags);
    return (int)syscall(SYS_ioctl, fd, request, argument);
}

static Memory *new_dma_buf(dma_buf *b, float first) {
    const int fd = file_with((float[4]){0}, LENGTH, 0);
    struct stat file;
    assert_int_equal(fstat(fd, &file), 0);
    *b = (dma_buf){file.st_ino, {first, first + 1, first + 2, first + 3}};
    Memory *memory = NULL;
    OK(Memory_createFromFd(LENGTH, PROT_READ | PROT_WRITE, fd, 0, &memory));
    close(fd);
    return KEEP(memory);
}

static void check_device_has(const dma_buf *b, float first, float step) {
    for (int i = 0; i < 4; i++) assert_true(b->on_device[i] == first + (float)i * step);
    for (int i = 0; i < MOST_BUFFERS; i++) assert_int_equal(buffers[i].accesses, 0);
}

static Job *job_in_dma_bufs(const char *device) {
    Job *job = unbound_job(compile(binary_model(ANEURALNETWORKS_ADD, FLOATS(4)), device));
    OK(Execution_setReusable(job->execution, true));
    OK(Execution_setInputFromMemory(job->execution, 0, NULL, new_dma_buf(&buffers[0], 1), 0,
                                    LENGTH));
    OK(Execution_setInputFromMemory(job->execution, 1, NULL, new_dma_buf(&buffers[1], 10), 0,
                                    LENGTH));
    OK(Execution_setOutputFromMemory(job->execution, 0, NULL, new_dma_buf(&buffers[2], 0), 0,
                                     LENGTH));
    return job;
}

static const char *const devices[] = {"nnport-cpu", "nnapi-reference", "mock"};

MOCK_TEST(every_compute_synchronises_its_dma_bufs) {
    for (size_t i = 0; i < COUNT(devices); i++) {
        Job *job = job_in_dma_bufs(devices[i]);
        for (mode how = 0; how < MODE_COUNT; how++) {
            memset(buffers[2].on_device, 0, LENGTH);
            buffers[0].error = how % 2 ? EAGAIN : EINTR;
            EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
            check_device_has(&buffers[2], 11, 2);
        }
    }
}

MOCK_TEST(a_compute_that_fails_ends_its_accesses) {
    Job *job = job_in_dma_bufs("mock");
    OK(Execution_compute(job->execution));
    buffers[1].error = EIO;
    FAILS(OP_FAILED, Execution_compute(job->execution));
    BECAUSE("cannot synchronise a dma-buf");
    check_device_has(&buffers[0], 1, 1);
    script.orders[EXECUTE] = ANEURALNETWORKS_OP_FAILED;
    for (mode how = 0; how < FENCED; how++) {
        EXPECT(ANEURALNETWORKS_OP_FAILED, compute(job, how));
        check_device_has(&buffers[0], 1, 1);
    }
}

MOCK_TEST(a_constant_is_read_from_a_synchronised_dma_buf) {
    for (size_t i = 0; i < COUNT(devices); i++) {
        Model *model = new_model();
        const uint32_t x = add_operand(model, FLOATS(4)), constant = add_operand(model, FLOATS(4));
        OK(Model_setOperandValueFromMemory(model, (int32_t)constant, new_dma_buf(&buffers[0], 5), 0,
                                           LENGTH));
        const uint32_t sum = add_binary(model, ANEURALNETWORKS_ADD, x, constant, FLOATS(4));
        Execution *execution =
            new_execution(compile(finish_model(model, LIST(x), LIST(sum)), devices[i]));
        static const float ones[4] = {1, 1, 1, 1};
        OK(Execution_setInput(execution, 0, NULL, ones, LENGTH));
        OK(Execution_setOutputFromMemory(execution, 0, NULL, new_dma_buf(&buffers[1], 0), 0,
                                         LENGTH));
        OK(Execution_compute(execution));
        check_device_has(&buffers[1], 6, 1);
    }
}

API_TEST(a_copy_synchronises_both_ends) {
    OK(Memory_copy(new_dma_buf(&buffers[0], 3), new_dma_buf(&buffers[1], 20)));
    check_device_has(&buffers[1], 3, 1);
}

API_TEST(a_sync_file_may_signal_with_an_error) {
    for (int failed = 0; failed < 2; failed++) {
        const int code = failed ? ANEURALNETWORKS_OP_FAILED : ANEURALNETWORKS_NO_ERROR,
                  fence = eventfd(0, 0);
        Job *job = new_job(adder());
        Event *dependant = start_after(job, event_from(fence));
        sync_status = failed ? -ETIMEDOUT : 1;
        assert_int_equal(eventfd_write(fence, 1), 0);
        EXPECT(code, ANeuralNetworksEvent_wait(dependant));
        assert_true(failed ? is_blank(job) : take_answer(job, 1));
        EXPECT(code, ANeuralNetworksEvent_wait(event_from(fence)));
        sync_status = 0;
        close(fence);
    }
}
