#ifndef NNPORT_TESTS_ANDROID_BLOB_H
#define NNPORT_TESTS_ANDROID_BLOB_H

#include <android/hardware_buffer.h>
#include <errno.h>

#include "api/support/fixtures.h"

enum {
    READS = AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN,
    WRITES = AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN,
    LENGTH = 4 * sizeof(float)
};

#define BLOB(width, usage) \
    (&(AHardwareBuffer_Desc){width, 1, 1, AHARDWAREBUFFER_FORMAT_BLOB, usage})
#define SUCCEEDS(call) assert_int_equal(AHardwareBuffer_##call, 0)
#define REFUSES(error, call) assert_int_equal(AHardwareBuffer_##call, -(error))

static inline AHardwareBuffer *new_blob(uint64_t usage) {
    AHardwareBuffer *buffer;
    SUCCEEDS(allocate(BLOB(LENGTH, usage), &buffer));
    return buffer;
}

#endif
