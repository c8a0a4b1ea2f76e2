/* Compilation caching. The mock ends the program if it is given bytes that it did not save. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "rig.h"

static char folder[256];
static uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];

static void new_folder(void) {
    snprintf(folder, sizeof folder, "%s", temporary_path("cache-XXXXXX"));
    assert_non_null(mkdtemp(folder));
}

static Compilation *cached(float factor, const char *device) {
    Compilation *compilation = new_compilation(mock_model(factor), device);
    OK(Compilation_setCaching(compilation, folder, token));
    return compilation;
}

static bool finish_and_hit(Compilation *compilation, float factor) {
    OK(Compilation_finish(compilation));
    Job *job = new_job(compilation);
    OK(Execution_compute(job->execution));
    ANSWERED(job, factor);
    const nnport_report report = report_of(compilation);
    assert_int_equal(report.cache_hits + report.cache_misses, 1);
    return report.cache_hits;
}

static bool hits(float factor) { return finish_and_hit(cached(factor, "mock"), factor); }

static void check_rebuilt(float factor) {
    assert_false(hits(factor));
    assert_true(hits(factor));
}

/* Checks how many files the folder has, and returns the path of the first. */
static const char *files(size_t count) {
    char *path = scratch(512);
    glob_t found = {0};
    snprintf(path, 512, "%s/*", folder);
    glob(path, 0, NULL, &found);
    assert_int_equal(found.gl_pathc, count);
    if (count) snprintf(path, 512, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

MOCK_TEST(a_hit_skips_the_drivers_compilation) {
    new_folder();
    check_rebuilt(2);
    assert_true(hits(2));
    assert_true(script.calls[PREPARE] == 1 && script.calls[SAVE] == 1 &&
                script.calls[RESTORE] == 2);
    struct stat file;
    assert_true(!stat(files(1), &file) && (file.st_mode & 0777) == 0600);
}

MOCK_TEST(nothing_is_cached_unless_both_client_and_driver_ask) {
    new_folder();
    Compilation *on_cpu = cached(2, "nnport-cpu");
    OK(Compilation_finish(on_cpu));
    assert_int_equal(
        report_of(on_cpu).cache_misses + report_of(compile(mock_model(2), "mock")).cache_misses, 0);
    assert_int_equal(script.calls[SAVE], 0);
    files(0);
}

MOCK_TEST(each_token_and_setting_has_its_own_file) {
    new_folder();
    assert_false(hits(2));
    Compilation *others[] = {cached(2, "mock"), cached(2, "mock"), cached(2, "mock"), NULL};
    OK(Compilation_setPreference(others[0], ANEURALNETWORKS_PREFER_LOW_POWER));
    OK(Compilation_setPriority(others[1], ANEURALNETWORKS_PRIORITY_HIGH));
    OK(Compilation_addExtensionAttribute(others[2], MOCK_EXTENSION, BIAS, &(float){0}, 4));
    token[sizeof token - 1]++;
    others[3] = cached(2, "mock");
    token[sizeof token - 1]--;
    for (size_t i = 0; i < COUNT(others); i++) assert_false(finish_and_hit(others[i], 2));
    files(1 + COUNT(others));
    assert_true(hits(2));
}

MOCK_TEST(new_weights_or_a_new_driver_replace_the_file) {
    new_folder();
    assert_false(hits(2));
    check_rebuilt(3);
    const nnport_device_info *info;
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_device_get_info(device_named("mock"), &info));
    ++*(char *)info->version;
    check_rebuilt(3);
    --*(char *)info->version;
    check_rebuilt(3);
    files(1);
}

MOCK_TEST(a_file_that_is_damaged_anywhere_is_rebuilt) {
    new_folder();
    assert_false(hits(2));
    struct stat file;
    assert_int_equal(stat(files(1), &file), 0);
    for (off_t at = 0; at <= file.st_size; at++) {
        const int fd = open(files(1), O_RDWR);
        char byte = 0;
        assert_int_equal(pread(fd, &byte, 1, at), at < file.st_size);
        byte ^= 0x40;
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
        close(fd);
        check_rebuilt(2);
        assert_int_equal(truncate(files(1), at < file.st_size ? at : 0), 0);
        check_rebuilt(2);
        drop_all();
    }
}

MOCK_TEST(a_foreign_file_is_rebuilt) {
    new_folder();
    assert_false(hits(2));
    const char *other = files(1);
    new_folder();
    token[0]++;
    assert_false(hits(2));
    const char *path = files(1);
    assert_int_equal(rename(other, path), 0);
    check_rebuilt(2);
    copy_file(MOCK_PATH, path);
    check_rebuilt(2);
    assert_true(!unlink(path) && !mkfifo(path, 0600));
    check_rebuilt(2);
    if (!chown(path, geteuid() + 1, (gid_t)-1)) check_rebuilt(2); /* which only root may do */
    assert_true(!unlink(path) && !mkdir(path, 0700));
    assert_false(hits(2) || hits(2));
    files(1);
}

MOCK_TEST(a_driver_may_refuse_its_bytes_or_fail_to_save) {
    new_folder();
    script.orders[SAVE] = ANEURALNETWORKS_OP_FAILED;
    assert_false(hits(2));
    files(0);
    script.orders[SAVE] = 0;
    check_rebuilt(2);
    script.orders[RESTORE] = ANEURALNETWORKS_BAD_DATA;
    assert_false(hits(2));
    assert_true(script.calls[PREPARE] == 3 && script.calls[SAVE] == 3);
}

/* Root may write anywhere, so it becomes another user for the while. */
MOCK_TEST(a_read_only_cache_serves_and_stays_as_it_is) {
    new_folder();
    assert_false(hits(2));
    const bool root = !geteuid();
    assert_true(!chmod(files(1), 0444) && !chmod(folder, 0555) && !chmod(temporary_path(""), 0755));
    assert_true(!root || !seteuid(65534));
    const bool found[] = {hits(2), hits(3), hits(3), hits(2)};
    assert_true((!root || !seteuid(0)) && !chmod(folder, 0700));
    assert_true(found[0] && !found[1] && !found[2] && found[3]);
    files(1);
    snprintf(folder, sizeof folder, "%s", temporary_path("no such folder"));
    assert_false(hits(2) || hits(2));
}

static void limit_files_to(rlim_t bytes) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static long room = -1; /* on the disk, in bytes; -1 for plenty */

/* Takes the place of libc's for the library, so that the kernel fails the writes to a draft
 * that exists. */
__attribute__((visibility("default"))) int mkostemp(char *template, int flags) {
    const int fd = mkostemps(template, 0, flags);
    if (room > 0) limit_files_to((rlim_t)room);
    if (room) return fd;
    close(fd);
    return open("/dev/full", O_WRONLY | flags);
}

MOCK_TEST(a_disk_that_fills_at_any_byte_keeps_the_old_file_and_no_other) {
    struct stat file;
    new_folder();
    assert_false(hits(2));
    assert_int_equal(stat(files(1), &file), 0);
    signal(SIGXFSZ, SIG_IGN);
    for (long bytes = 0; bytes <= file.st_size; bytes++, drop_all()) {
        Compilation *compilation = cached(3, "mock");
        room = bytes;
        const int result = ANeuralNetworksCompilation_finish(compilation);
        room = -1;
        limit_files_to(RLIM_INFINITY);
        assert_int_equal(result, ANEURALNETWORKS_NO_ERROR);
        files(1);
        assert_true(hits(bytes < file.st_size ? 2 : 3));
    }
    signal(SIGXFSZ, SIG_DFL);
}

MOCK_TEST(a_limit_on_file_sizes_does_not_end_the_client) {
    if (is_isolated()) skip(); /* it would apply to the memory that a helper shares too */
    new_folder();
    assert_false(hits(2));
    limit_files_to(50);
    const bool hit = hits(3);
    limit_files_to(RLIM_INFINITY);
    assert_true(!hit && hits(2));
    files(1);
}

MOCK_TEST(an_empty_name_is_no_folder) {
    folder[0] = 0;
    OK(Compilation_finish(cached(2, "mock")));
    assert_true(script.calls[PREPARE] == 1 && !script.calls[SAVE]);
}

/* Each process keeps replacing the file that the others read. */
MOCK_TEST(processes_share_a_folder) {
    enum { PROCESSES = 3, ROUNDS = 60 };
    new_folder();
    pid_t children[PROCESSES];
    fflush(NULL);
    for (int i = 0; i < PROCESSES; i++) {
        if ((children[i] = fork())) continue;
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        for (int round = 0; round < ROUNDS; round++) hits((float)(2 + (round / 2 + i) % 2));
        _exit(0);
    }
    for (int i = 0, status; i < PROCESSES; i++)
        assert_true(waitpid(children[i], &status, 0) > 0 && !status);
    assert_int_equal(script.calls[PREPARE] + script.calls[RESTORE], PROCESSES * ROUNDS);
    assert_true(script.calls[RESTORE] > 0);
    files(1);
    hits(2);
    assert_true(hits(2));
}
