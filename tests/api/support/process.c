#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "fixtures.h"

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void wait_until(uint64_t time) {
    const struct timespec end = {(time_t)(time / SECOND), (long)(time % SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
    }
}

#ifdef __SANITIZE_ADDRESS__
static size_t running_threads(void) {
    DIR *folder = opendir("/proc/self/task");
    size_t count = 0;
    assert_non_null(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char text[512];
        snprintf(text, sizeof text, "/proc/self/task/%s/stat", entry->d_name);
        FILE *file = entry->d_name[0] == '.' ? NULL : fopen(text, "re");
        if (!file) continue;
        count += fgets(text, sizeof text, file) && !strstr(text, ") S ");
        fclose(file);
    }
    closedir(folder);
    return count;
}

/* Unlike glibc's, the sanitizer's allocator stays locked in a child if another thread was inside
 * it, as one that is starting often is. So here a fork waits until the others sleep. Builds without
 * the sanitizer keep the race. */
static void let_threads_settle(void) {
    const uint64_t patience = now_ns() + 2 * SECOND;
    for (int calm = 0; calm < 2 && now_ns() < patience; calm = running_threads() > 1 ? 0 : calm + 1)
        wait_until(now_ns() + MILLISECOND);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(let_threads_settle, NULL, NULL);
}
#endif

void in_child(void (*body)(Job *job), Job *job) {
    int status = -1;
    fflush(NULL);
    const pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1",
               1); /* or a failed check would go on to the next test in here */
        alarm(HANG_SECONDS / 2);
        body(job);
        exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static size_t entry_count(const char *path) {
    DIR *folder = opendir(path);
    size_t count = 0;
    assert_non_null(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

size_t thread_count(void) { return entry_count("/proc/self/task"); }
size_t descriptor_count(void) { return entry_count("/proc/self/fd"); }

void check_counts_return_to(size_t descriptors, size_t mappings) {
    const uint64_t patience = now_ns() + 10 * SECOND;
    while ((descriptor_count() > descriptors || mapping_count() > mappings) && now_ns() < patience)
        wait_until(now_ns() + MILLISECOND);
    assert_in_range(descriptor_count(), 0, descriptors);
    assert_in_range(mapping_count(), 0, mappings);
}

size_t mapping_count(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t count = 0;
    assert_non_null(maps);
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "/memfd:") || strstr(line, "/dev/zero");
    fclose(maps);
    return count;
}
