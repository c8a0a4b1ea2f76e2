#include <android/sharedmem.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "api/support/fixtures.h"

enum { BOTH = PROT_READ | PROT_WRITE, SIZE = 100 };

API_TEST(a_region_is_zeroed_and_keeps_its_size) {
    char long_name[400] = {0}, bytes[SIZE], zeros[SIZE] = {0};
    memset(long_name, 'n', sizeof long_name - 1);
    const char *names[] = {NULL, "", "a/b", long_name};
    for (size_t i = 0; i < COUNT(names); i++) {
        const int fd = ASharedMemory_create(names[i], SIZE);
        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
        assert_int_equal(ftruncate(fd, 1), -1);
        assert_int_equal(ftruncate(fd, 2 * SIZE), -1);
        assert_int_equal(ASharedMemory_getSize(fd), SIZE);
        assert_int_equal(read(fd, bytes, SIZE), SIZE);
        assert_memory_equal(bytes, zeros, SIZE);
        close(fd);
    }
}

API_TEST(bad_sizes_and_other_files_are_refused) {
    const size_t descriptors = descriptor_count();
    assert_int_equal(ASharedMemory_create("empty", 0), -EINVAL);
    assert_int_equal(ASharedMemory_create("vast", SIZE_MAX), -1);
    assert_int_equal(errno, EINVAL);
    assert_int_equal(descriptor_count(), descriptors);
    const int others[] = {-1, file_with("x", 1, 0)};
    for (size_t i = 0; i < COUNT(others); i++) {
        assert_int_equal(ASharedMemory_getSize(others[i]), 0);
        assert_int_equal(ASharedMemory_setProt(others[i], PROT_READ), -1);
    }
    close(others[1]);
}

API_TEST(protection_binds_only_later_mappings_and_cannot_be_undone) {
    const int fd = ASharedMemory_create("weights", SIZE);
    assert_int_equal(ASharedMemory_setProt(fd, BOTH), 0);
    assert_int_equal(ASharedMemory_setProt(fd, 0x100), -1);
    char *earlier = mmap(NULL, SIZE, BOTH, MAP_SHARED, fd, 0);
    assert_int_equal(ASharedMemory_setProt(fd, PROT_READ), 0);
    assert_int_equal(ASharedMemory_setProt(fd, PROT_READ), 0);
    assert_int_equal(ASharedMemory_setProt(fd, BOTH), -1);
    assert_int_equal(errno, EINVAL);
    assert_ptr_equal(mmap(NULL, SIZE, BOTH, MAP_SHARED, fd, 0), MAP_FAILED);
    char *later = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, fd, 0);
    earlier[SIZE - 1] = 7;
    assert_int_equal(later[SIZE - 1], 7);
    munmap(earlier, SIZE);
    munmap(later, SIZE);
    close(fd);
}
