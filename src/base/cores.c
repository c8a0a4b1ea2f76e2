#include "base/cores.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"

/* Reads up to two leading numbers from a one-line file, and returns whether there was a first. What
 * is missing, or is no number, comes back as 0. */
static bool read_numbers(const char *folder, const char *name, long numbers[2]) {
    char path[PATH_MAX + 64], line[128] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file)) line[0] = 0;
        fclose(file);
    }
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
    return rest != line;
}

static uint32_t quota_of(const char *folder, bool unified) {
    long limit[2], period[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", limit);
    if (!unified) {
        read_numbers(folder, "cpu.cfs_period_us", period);
        limit[1] = period[0];
    }
    if (limit[0] <= 0 || limit[1] <= 0) return UINT32_MAX;
    return (uint32_t)MIN(div_up((size_t)limit[0], (size_t)limit[1]), UINT32_MAX);
}

static bool lists_cpu(char *names) {
    for (const char *name; (name = strsep(&names, ","));)
        if (!strcmp(name, "cpu")) return true;
    return false;
}

/* Finds the process's group. Each line is "id:controllers:path", and version 2's has no
 * controllers. */
static bool find_group(const char *membership, bool unified, char group[PATH_MAX]) {
    FILE *file = fopen(membership, "re");
    if (!file) return false;
    bool found = false;
    for (char line[PATH_MAX]; !found && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        found = path && (unified ? !*controllers : lists_cpu(controllers));
        if (found) snprintf(group, PATH_MAX, "%s", path);
    }
    fclose(file);
    return found;
}

/* In mountinfo, a path's white space and backslashes are a backslash and three octal digits. */
static void unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        const bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to =
            (char)(escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escaped ? 4 : 1;
    }
    *to = 0;
}

/* A mount shows the groups below its `root`, which in a container is often the process's own. */
static uint32_t quota_under(const char *mount_point, const char *root, const char *group,
                            bool unified) {
    const size_t hidden = strcmp(root, "/") ? strlen(root) : 0;
    uint32_t quota = UINT32_MAX;
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/')) return quota;
    if (!strncmp(group + hidden, "/../", 4) || !strcmp(group + hidden, "/.."))
        return quota; /* outside the namespace */
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s/", mount_point, group + hidden) >= PATH_MAX)
        return quota;
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/'));) {
        *slash = 0;
        const uint32_t here = quota_of(folder, unified);
        quota = MIN(quota, here);
    }
    return quota;
}

/* A line is "id parent device root mount-point options [tags] - type source options". */
static uint32_t quota_by_mount(const char *membership, char *line) {
    char *rest = strstr(line, " - "), group[PATH_MAX];
    if (!rest) return UINT32_MAX;
    *rest = 0;
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    const bool unified = !strcmp(type, "cgroup2");
    if (!unified && (strcmp(type, "cgroup") != 0 || !lists_cpu(strsep(&rest, " \n"))))
        return UINT32_MAX;
    for (int i = 0; i < 3; i++) strsep(&line, " ");
    char *root = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!mount_point || !find_group(membership, unified, group)) return UINT32_MAX;
    unescape(root);
    unescape(mount_point);
    return quota_under(mount_point, root, group, unified);
}

uint32_t nnport_cgroup_quota(const char *membership, const char *mounts) {
    uint32_t quota = UINT32_MAX;
    FILE *file = fopen(mounts, "re");
    if (!file) return quota;
    /* The pieces of a longer line, such as an overlay's, match nothing. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        const uint32_t here = quota_by_mount(membership, line);
        quota = MIN(quota, here);
    }
    fclose(file);
    return quota;
}

/* The number that one of a CPU's files starts with, or -1. */
static long fact_of(const char *folder, int cpu, const char *fact) {
    char name[64];
    long numbers[2];
    snprintf(name, sizeof name, "cpu%d/%s", cpu, fact);
    return read_numbers(folder, name, numbers) ? numbers[0] : -1;
}

uint32_t nnport_survey_cores(const char *folder, const cpu_set_t *allowed, cpu_set_t *slow) {
    int32_t capacity[CPU_SETSIZE], best = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        capacity[cpu] = CPU_ISSET(cpu, allowed) ? (int32_t)fact_of(folder, cpu, "cpu_capacity") : 0;
        best = MAX(best, capacity[cpu]);
    }
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_ZERO(slow);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed)) continue;
        if (capacity[cpu] > 0 && capacity[cpu] < best / 3 * 2) {
            CPU_SET(cpu, slow);
            continue;
        }
        /* A core goes by the number of its first hardware thread. */
        const long first = fact_of(folder, cpu, "topology/thread_siblings_list");
        CPU_SET(first < 0 ? cpu : first, &cores);
    }
    return (uint32_t)CPU_COUNT(&cores);
}

/* The kernel lists the level 1 data cache first and level 2 third, in KiB. */
cache_sizes nnport_survey_caches(const char *folder, int cpu) {
    const long l1 = fact_of(folder, cpu, "cache/index0/size");
    const long l2 = fact_of(folder, cpu, "cache/index2/size");
    return (cache_sizes){(size_t)(l1 > 0 ? clamp_i64(l1, 16, 64) : 32) << 10,
                         (size_t)(l2 > 0 ? clamp_i64(l2, 256, 2048) : 1024) << 10};
}

#define CPU_FOLDER "/sys/devices/system/cpu"

static struct {
    pthread_once_t once;
    uint32_t usable;
    bool unequal;
    cpu_set_t slow;
} machine = {PTHREAD_ONCE_INIT};

static void survey_machine(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed)) CPU_ZERO(&allowed);
    const uint32_t cores = nnport_survey_cores(CPU_FOLDER, &allowed, &machine.slow);
    const uint32_t quota = nnport_cgroup_quota("/proc/self/cgroup", "/proc/self/mountinfo");
    machine.usable = (uint32_t)clamp_i64(MIN(cores, quota), 1, MAX_THREADS);
    machine.unequal = CPU_COUNT(&machine.slow);
}

uint32_t nnport_usable_cores(void) {
    pthread_once(&machine.once, survey_machine);
    return machine.usable;
}

static cache_sizes caches;

/* Those of the first fast core. It is apart from the survey, which reads files for every CPU, and
 * which a caller who asks for one thread never needs. */
static void find_caches(void) {
    enum { FULL_CAPACITY = 1024 };
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed)) CPU_ZERO(&allowed);
    int chosen = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        chosen = cpu;
        const long capacity = fact_of(CPU_FOLDER, cpu, "cpu_capacity");
        if (capacity <= 0 || capacity >= FULL_CAPACITY / 3 * 2) break;
    }
    caches = nnport_survey_caches(CPU_FOLDER, chosen);
}

cache_sizes nnport_cache_sizes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_caches);
    return caches;
}

const cpu_set_t *nnport_slow_cpus(void) {
    pthread_once(&machine.once, survey_machine);
    return machine.unequal ? &machine.slow : NULL;
}

static _Atomic uint32_t default_threads;

static uint32_t threads_from_environment(void) {
    const char *text = getenv("NNPORT_THREADS");
    if (!text) return 0;
    char *end;
    const long count = strtol(text, &end, 10);
    if (!*end && count >= 0) return (uint32_t)MIN(count, MAX_THREADS);
    nnport_log(NNPORT_LOG_ERROR,
               "NNPORT_THREADS is \"%s\", expected a count; using one thread per core", text);
    return 0;
}

void nnport_set_default_threads(uint32_t count) {
    default_threads = count ? MIN(count, MAX_THREADS) : nnport_usable_cores();
}

uint32_t nnport_default_threads(void) {
    if (!default_threads) nnport_set_default_threads(threads_from_environment());
    return default_threads;
}
