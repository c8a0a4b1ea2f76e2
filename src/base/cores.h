/* The cores that computations use: how many, and their caches. */
#ifndef NNPORT_BASE_CORES_H
#define NNPORT_BASE_CORES_H

#include <sched.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_THREADS = 64 };

/* The fast physical cores in the affinity mask, or fewer if the cgroup's CPU quota is smaller.
 * Looked up once. */
uint32_t nnport_usable_cores(void);
/* The other CPUs of the mask, such as the little cores of a big.LITTLE chip; NULL if
 * there are none. */
const cpu_set_t *nnport_slow_cpus(void);
/* Counts the fast physical cores among `allowed`, as `folder` (like /sys/devices/system/cpu)
 * describes them. A CPU is slow if the kernel rates it below two thirds of the best that is
 * allowed. */
uint32_t nnport_survey_cores(const char *folder, const cpu_set_t *allowed, cpu_set_t *slow);
/* The quota of the cgroup that `membership` (as /proc/self/cgroup) names, in whole CPUs, rounded
 * up. `mounts` (as /proc/self/mountinfo) says where it is. The tightest limit among its ancestors
 * counts; UINT32_MAX if there is none. */
uint32_t nnport_cgroup_quota(const char *membership, const char *mounts);

typedef struct {
    size_t l1, l2; /* bytes of data */
} cache_sizes;

/* Of a fast core. A size is kept within what plans can use, and is a common one if the kernel does
 * not say. Looked up once. */
cache_sizes nnport_cache_sizes(void);
cache_sizes nnport_survey_caches(const char *folder, int cpu);

/* The count last set, else NNPORT_THREADS, else the usable cores: from 1 to MAX_THREADS. */
uint32_t nnport_default_threads(void);
/* 0 means the usable cores. */
void nnport_set_default_threads(uint32_t count);

#endif
