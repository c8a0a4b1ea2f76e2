/* The thread pool on a made-up machine, which has two fast cores and on which the caller sits
 * on a slow one. */
#include <stdatomic.h>

#include "base/cores.h"
#include "base/threads.h"
#include "support/check.h"

enum { MEMBERS = 3, SHARE = 80 };

static cpu_set_t slow;

/* The linker takes these in place of cores.c. */
const cpu_set_t *nnport_slow_cpus(void) { return &slow; }
uint32_t nnport_usable_cores(void) { return 2; }

typedef struct {
    atomic_uint arrived;
    uint32_t first_claim[MEMBERS];
    cpu_set_t affinity[MEMBERS];
} record;

/* Each member waits in its first claim until all have made theirs. */
static void note(void *context, uint32_t member, uint32_t begin, uint32_t end) {
    record *r = context;
    if (r->first_claim[member]) return;
    r->first_claim[member] = end - begin;
    sched_getaffinity(0, sizeof(cpu_set_t), &r->affinity[member]);
    for (r->arrived++; r->arrived < MEMBERS;) sched_yield();
}

TEST(members_keep_off_slow_cores_and_a_slow_caller_claims_little) {
    cpu_set_t all;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    if (CPU_COUNT(&all) < 2) skip();
    CPU_SET(sched_getcpu(), &slow);

    uint32_t size = MEMBERS;
    team *crew = nnport_team_acquire(&size);
    assert_int_equal(size, MEMBERS);
    assert_int_equal(sched_setaffinity(0, sizeof slow, &slow), 0);
    record r = {0};
    nnport_team_run(crew, note, &r, MEMBERS * SHARE);
    nnport_team_release(crew);

    assert_int_equal(r.first_claim[0], SHARE / 8);
    assert_int_equal(r.first_claim[1], SHARE / 2);
    cpu_set_t fast;
    CPU_XOR(&fast, &all, &slow);
    assert_true(CPU_EQUAL(&r.affinity[1], &fast));
    assert_true(CPU_EQUAL(&r.affinity[2], &all));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_keep_off_slow_cores_and_a_slow_caller_claims_little)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
