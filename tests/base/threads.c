/* The thread pool. */
#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "support/check.h"

enum { TILES = 257 };

typedef struct {
    uint32_t size, visits[TILES];
    atomic_uint strangers, waiting;
} tally;

static void count(void *context, uint32_t member, uint32_t begin, uint32_t end) {
    tally *t = context;
    t->strangers += member >= t->size;
    while (begin < end) t->visits[begin++]++;
}

/* Returns NULL if every tile of every step was run once, by a member of the team. */
static void *run_steps(void *failure) {
    for (uint32_t round = 0; round < 200; round++) {
        tally t = {2 + round % 7};
        team *crew = nnport_team_acquire(&t.size);
        for (uint32_t tiles = 1; crew && tiles <= TILES; tiles += 16)
            nnport_team_run(crew, count, &t, tiles);
        nnport_team_release(crew);
        for (uint32_t i = 0; crew && i < TILES; i++)
            if (t.visits[i] != (TILES - 1 - i) / 16 + 1 || t.strangers) return failure;
    }
    return NULL;
}

TEST(every_tile_runs_once_while_callers_compete) {
    pthread_t callers[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_steps, callers), 0);
    for (int i = 0; i < 4; i++) {
        void *failure;
        pthread_join(callers[i], &failure);
        assert_null(failure);
    }
}

TEST(every_tile_runs_once_in_teams_of_several_groups) {
    for (uint32_t size = 9; size <= 64; size += 11) {
        tally t = {size};
        team *crew = nnport_team_acquire(&t.size);
        assert_int_equal(t.size, size);
        for (uint32_t tiles = 1; tiles <= TILES; tiles++) nnport_team_run(crew, count, &t, tiles);
        nnport_team_release(crew);
        for (uint32_t i = 0; i < TILES; i++) assert_int_equal(t.visits[i], TILES - i);
        assert_int_equal(t.strangers, 0);
    }
}

/* Whoever takes a member's first tile keeps it until the tiles at the back of that share
 * are done too. */
static void hold_up(void *context, uint32_t member, uint32_t begin, uint32_t end) {
    tally *t = context;
    count(context, member, begin, end);
    t->waiting -= end - begin;
    while (!begin && t->waiting) sched_yield();
}

TEST(others_steal_the_share_of_a_member_that_is_held_up) {
    tally t = {.size = 2, .waiting = TILES};
    team *crew = nnport_team_acquire(&t.size);
    assert_int_equal(t.size, 2);
    nnport_team_run(crew, hold_up, &t, TILES);
    nnport_team_release(crew);
    for (int i = 0; i < TILES; i++) assert_int_equal(t.visits[i], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_runs_once_while_callers_compete),
        cmocka_unit_test(every_tile_runs_once_in_teams_of_several_groups),
        cmocka_unit_test(others_steal_the_share_of_a_member_that_is_held_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
