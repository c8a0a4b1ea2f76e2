/* The CPU quota and the kinds of core, read from made-up cgroup and sysfs trees. */
#include "base/cores.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/check.h"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

TEST(the_tightest_ancestor_counts_rounded_up) {
    assert_int_equal(mkdir("slice", 0700) | mkdir("slice/job", 0700), 0);
    write_file("mounts", "35 24 0:30 / . rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n");
    write_file("self", "0::/slice/job\n");
    write_file("slice/job/cpu.max", "max 100000\n");
    assert_int_equal(nnport_cgroup_quota("self", "mounts"), UINT32_MAX);
    write_file("slice/cpu.max", "250000 100000\n");
    assert_int_equal(nnport_cgroup_quota("self", "mounts"), 3);
    write_file("slice/job/cpu.max", "50000 100000\n");
    assert_int_equal(nnport_cgroup_quota("self", "mounts"), 1);
}

TEST(version_1_has_a_quota_and_a_period) {
    assert_int_equal(mkdir("any name", 0700) | mkdir("sets", 0700), 0);
    write_file("mounts",
               "30 25 0:26 / sets rw - cgroup cgroup rw,cpuset\n"
               "31 25 0:27 / any\\040name rw shared:9 master:2 - cgroup cgroup rw,cpuacct,cpu\n");
    write_file("sets/cpu.cfs_period_us", "100000\n");
    write_file("sets/cpu.cfs_quota_us", "100000\n");
    write_file("any name/cpu.cfs_period_us", "100000\n");
    const char *const lists[] = {"5:cpuset:/\n4:cpu,cpuacct:/a\n", "4:cpuacct,cpu:/\n0::/\n",
                                 "4:cpu:/a:b/c\n"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        write_file("self", lists[i]);
        write_file("any name/cpu.cfs_quota_us", "-1\n");
        assert_int_equal(nnport_cgroup_quota("self", "mounts"), UINT32_MAX);
        write_file("any name/cpu.cfs_quota_us", "400000\n");
        assert_int_equal(nnport_cgroup_quota("self", "mounts"), 4);
    }
    write_file("self", "5:cpuset:/\n4:cpuacct:/\n");
    assert_int_equal(nnport_cgroup_quota("self", "mounts"), UINT32_MAX);
}

TEST(a_mount_may_show_only_a_container_s_groups) {
    assert_int_equal(mkdir("box", 0700) | mkdir("box/inner", 0700), 0);
    write_file("mounts",
               "nonsense\n - cgroup\n - cgroup2\n9 8 0:5 /docker/1f box ro - cgroup2 cgroup rw\n");
    write_file("box/cpu.max", "500000 100000\n");
    write_file("box/inner/cpu.max", "200000 100000\n");
    const struct {
        const char *membership;
        uint32_t quota;
    } cases[] = {{"0::/docker/1f\n", 5},
                 {"0::/docker/1f/inner\n", 2},
                 {"0::/docker/1f0\n", UINT32_MAX},
                 {"0::/docker/1f/../other\n", UINT32_MAX},
                 {"0::/\n", UINT32_MAX}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file("self", cases[i].membership);
        assert_int_equal(nnport_cgroup_quota("self", "mounts"), cases[i].quota);
    }
}

static void describe_cpu(int cpu, const char *capacity, const char *siblings) {
    char name[16];
    snprintf(name, sizeof name, "cpu%d", cpu);
    assert_false(mkdir(name, 0700) || chdir(name) || mkdir("topology", 0700));
    if (capacity) write_file("cpu_capacity", capacity);
    write_file("topology/thread_siblings_list", siblings);
    assert_int_equal(chdir(".."), 0);
}

/* Masks have a bit for each CPU. */
static void expect_survey(unsigned mask, uint32_t fast_cores, unsigned slow_mask) {
    cpu_set_t allowed, slow;
    CPU_ZERO(&allowed);
    for (int cpu = 0; cpu < 16; cpu++)
        if (mask >> cpu & 1) CPU_SET(cpu, &allowed);
    assert_int_equal(nnport_survey_cores(".", &allowed, &slow), fast_cores);
    for (int cpu = 0; cpu < 16; cpu++)
        assert_int_equal(CPU_ISSET(cpu, &slow), slow_mask >> cpu & 1);
}

TEST(only_the_fast_physical_cores_of_the_mask_count) {
    describe_cpu(0, "414\n", "0\n");
    describe_cpu(1, "414\n", "1\n");
    describe_cpu(2, "414\n", "2\n");
    describe_cpu(3, "870\n", "3\n");
    describe_cpu(4, "1024\n", "4\n");
    expect_survey(0x1f, 2, 0x07);
    expect_survey(0x09, 1, 0x01);
    expect_survey(0x07, 3, 0);

    describe_cpu(5, NULL, "5-6\n");
    describe_cpu(6, NULL, "5-6\n");
    expect_survey(0x60, 1, 0);
    expect_survey(0x1e0, 3, 0); /* nothing is known of 7 and 8 */
}

TEST(cache_sizes_are_read_and_kept_within_bounds) {
    describe_cpu(9, NULL, "9\n");
    cache_sizes found = nnport_survey_caches(".", 9);
    assert_true(found.l1 == 32 << 10 && found.l2 == 1 << 20);
    assert_false(mkdir("cpu9/cache", 0700) || mkdir("cpu9/cache/index0", 0700) ||
                 mkdir("cpu9/cache/index2", 0700));
    write_file("cpu9/cache/index0/size", "48K\n");
    write_file("cpu9/cache/index2/size", "12288K\n");
    found = nnport_survey_caches(".", 9);
    assert_true(found.l1 == 48 << 10 && found.l2 == 2 << 20);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(void) {
    char folder[] = "/tmp/nnport-cgroup-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder)) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_ancestor_counts_rounded_up),
        cmocka_unit_test(cache_sizes_are_read_and_kept_within_bounds),
        cmocka_unit_test(version_1_has_a_quota_and_a_period),
        cmocka_unit_test(a_mount_may_show_only_a_container_s_groups),
        cmocka_unit_test(only_the_fast_physical_cores_of_the_mask_count),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) || failed;
}
