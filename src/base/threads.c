#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/float_mode.h"
#include "base/futex.h"
#include "base/thread.h"

enum {
    MAX_TEAMS = 16,
    SPINS_PER_LOOK = 128, /* pauses between looks at the clock or yields */
    YIELD_NS = 10000, /* how long a member without work spins before it offers its core to others */
    IDLE_NS = 200000, /* and before it sleeps */
    FAST_BITE = 1,    /* a claim is what is left of a share, halved this many times */
    SLOW_BITE = 3,    /* likewise on a slow core, so that a fast one never waits long for it */
};

/* Members form groups, so that no thread writes to all the others, and no counter is written by
 * all. The caller deals to its own group and to the first of each other, who deals on. */
enum { GROUP_BITS = 3, GROUP = 1 << GROUP_BITS };

/* A share is one word: the team's size, and the tiles [next, end) that nobody has claimed. A step
 * cannot end while a claimed tile is undone, so whoever wins a claim may read the step, however
 * long ago it loaded the word. */
static uint64_t share_of(uint64_t size, uint64_t next, uint64_t end) {
    return size << 56 | next << 28 | end;
}
static uint32_t share_size(uint64_t share) { return share >> 56 & 0x7f; }
static uint32_t share_next(uint64_t share) { return share >> 28 & 0xfffffff; }
static uint32_t share_end(uint64_t share) { return share & 0xfffffff; }
#define UNDEALT (UINT64_C(1) << 63) /* the share is a whole group's */

typedef struct {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t share;
    _Atomic uint32_t asleep;
    _Atomic uint32_t undone; /* in the first of a group: of the tiles that the group was dealt */
    team *team;
    pthread_t thread;
} member;

struct team {
    member members[MAX_THREADS];
    tile_function run;
    void *context;
    const cpu_set_t *slow; /* NULL if the cores are alike */
    _Alignas(2 * CACHE_LINE) atomic_bool stopping;
    uint32_t started; /* members with a thread, counting the caller */
    uint32_t size;    /* 0 while nobody has borrowed it */
};

static struct {
    pthread_mutex_t lock;
    team *teams[MAX_TEAMS];
    uint32_t borrowed; /* members of borrowed teams, callers included */
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void wake(member *m) {
    if (atomic_load(&m->asleep) && atomic_exchange(&m->asleep, 0)) futex_wake_all(&m->asleep);
}

static void give(member *m, uint64_t share) {
    atomic_store(&m->share, share);
    wake(m);
}

/* What the `i`th member of the group that starts at `first` gets of the group's share. */
static uint64_t part_of(uint64_t share, uint32_t first, uint32_t i) {
    const uint32_t size = share_size(share), next = share_next(share);
    const uint32_t tiles = share_end(share) - next, members = MIN(GROUP, size - first);
    return share_of(size, next + tiles * i / members, next + tiles * (i + 1) / members);
}

static void deal_to_others(team *t, uint64_t share, uint32_t first) {
    for (uint32_t i = 1; i < MIN(GROUP, share_size(share) - first); i++)
        give(&t->members[first + i], part_of(share, first, i));
}

/* Runs a bite of what is left in a share: from the front for its owner, from the back
 * for a thief. */
static uint32_t claim_and_run(team *t, uint32_t self, uint32_t owner, int bite) {
    _Atomic uint64_t *word = &t->members[owner].share;
    uint64_t share = atomic_load_explicit(word, memory_order_relaxed);
    for (;;) {
        const uint32_t size = share_size(share), next = share_next(share), end = share_end(share);
        if (next == end || self >= size) return 0;
        const bool deals = share & UNDEALT && self == owner;
        const uint32_t count =
            ((end - next - 1) >> (share & UNDEALT ? bite + GROUP_BITS : bite)) + 1;
        const uint64_t rest = deals ? part_of(share, self, 0)
                              : self == owner
                                  ? share_of(size, next + count, end)
                                  : share_of(size, next, end - count) | (share & UNDEALT);
        if (!atomic_compare_exchange_weak_explicit(word, &share, rest, memory_order_acq_rel,
                                                   memory_order_relaxed))
            continue;
        if (deals) {
            deal_to_others(t, share, self);
            share = rest;
            continue;
        }
        const uint32_t begin = self == owner ? next : end - count;
        t->run(t->context, self, begin, begin + count);
        return count;
    }
}

static void empty_share(team *t, uint32_t self, uint32_t owner, int bite) {
    uint32_t done = 0;
    for (uint32_t count; (count = claim_and_run(t, self, owner, bite));) done += count;
    if (done)
        atomic_fetch_sub_explicit(&t->members[owner / GROUP * GROUP].undone, done,
                                  memory_order_release);
}

/* A member steals within its group, and then from its like in each other group. The caller steals
 * from all, so that it waits for no thread that has not started. */
static void work(team *t, uint32_t self, uint32_t size) {
    const int bite = t->slow && CPU_ISSET(sched_getcpu(), t->slow) ? SLOW_BITE : FAST_BITE;
    const uint32_t first = self / GROUP * GROUP, members = MIN(GROUP, size - first);
    for (uint32_t i = 0; i < members; i++)
        empty_share(t, self, first + (self - first + i) % members, bite);
    const uint32_t places = round_up(size, GROUP);
    for (uint32_t i = GROUP; i < places; i += self ? GROUP : 1)
        if ((self + i) % places < size) empty_share(t, self, (self + i) % places, bite);
}

static bool has_tiles(uint64_t share) { return share_next(share) != share_end(share); }

/* Returns the member's share once it holds tiles, or 0 when the pool stops. */
static uint64_t await_share(member *m) {
    uint64_t idle_since = 0;
    for (uint32_t spins = 1;; spins++) {
        const uint64_t share = atomic_load_explicit(&m->share, memory_order_relaxed);
        if (has_tiles(share)) return share;
        spin_pause();
        if (spins % SPINS_PER_LOOK) continue;
        if (atomic_load(&m->team->stopping)) return 0;
        if (!idle_since) idle_since = now_ns();
        const uint64_t idle = now_ns() - idle_since;
        if (idle > YIELD_NS) sched_yield();
        if (idle < IDLE_NS) continue;
        atomic_store(&m->asleep, 1);
        if (!has_tiles(atomic_load(&m->share)) && !atomic_load(&m->team->stopping))
            futex_wait(&m->asleep, 1);
        atomic_store(&m->asleep, 0);
        idle_since = 0;
    }
}

/* Narrows the calling thread's affinity. If that would leave nothing, the kernel refuses and it
 * stays as it was. */
static void avoid(const cpu_set_t *slow) {
    cpu_set_t allowed, unwanted;
    if (sched_getaffinity(0, sizeof allowed, &allowed)) return;
    CPU_AND(&unwanted, &allowed, slow);
    CPU_XOR(&allowed, &allowed, &unwanted);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *member_main(void *argument) {
    member *m = argument;
    const uint32_t self = (uint32_t)(m - m->team->members);
    /* Members beyond the count of fast cores were asked for in order to use the slow ones. */
    if (m->team->slow && self < nnport_usable_cores()) avoid(m->team->slow);
    set_float_mode(COMPUTE_FLOAT_MODE);
    for (uint64_t share; (share = await_share(m));) work(m->team, self, share_size(share));
    return NULL;
}

static void await_group(const member *first) {
    for (uint32_t spins = 1; atomic_load_explicit(&first->undone, memory_order_acquire); spins++) {
        /* The member that holds the last tile may be waiting for this very core. */
        if (spins % (8 * SPINS_PER_LOOK))
            spin_pause();
        else
            sched_yield();
    }
}

void nnport_team_run(team *t, tile_function run, void *context, uint32_t tiles) {
    const uint32_t size = MIN(t->size, tiles);
    t->run = run;
    t->context = context;
    /* The caller's group comes last, as the others have yet to deal. */
    for (uint32_t first = round_up(size, GROUP); first;) {
        first -= GROUP;
        const uint32_t next = tiles * first / size, end = tiles * MIN(first + GROUP, size) / size;
        const uint64_t share = share_of(size, next, end);
        atomic_store_explicit(&t->members[first].undone, end - next, memory_order_relaxed);
        /* The caller's share is there before the others', so that a member that is quick with its
         * own finds that one to steal from. */
        give(&t->members[first], first ? share | UNDEALT : part_of(share, 0, 0));
        if (!first) deal_to_others(t, share, 0);
    }
    work(t, 0, size);
    for (uint32_t first = 0; first < size; first += GROUP) await_group(&t->members[first]);
}

/* Starts threads until the team has `size` members or one fails to start. */
static void grow(team *t, uint32_t size) {
    for (; t->started < size; t->started++) {
        member *m = &t->members[t->started];
        m->team = t;
        if (!start_thread(&m->thread, member_main, m)) break;
        pthread_setname_np(m->thread, "nnport-cpu");
    }
}

static team *idle_team(void) {
    for (size_t i = 0; i < MAX_TEAMS; i++) {
        if (!pool.teams[i] && (pool.teams[i] = aligned_alloc(_Alignof(team), sizeof(team)))) {
            memset(pool.teams[i], 0, sizeof(team));
            pool.teams[i]->started = 1;
            pool.teams[i]->slow = nnport_slow_cpus();
        }
        if (pool.teams[i] && !pool.teams[i]->size) return pool.teams[i];
    }
    return NULL;
}

team *nnport_team_acquire(uint32_t *size) {
    /* Concurrent runs share the cores; one run alone gets what it asks for. */
    const uint32_t wanted = MIN(*size, MAX_THREADS), cores = nnport_usable_cores(),
                   limit = MAX(wanted, cores);
    pthread_mutex_lock(&pool.lock);
    const uint32_t granted = MIN(wanted, limit - MIN(limit, pool.borrowed));
    team *t = granted > 1 ? idle_team() : NULL;
    *size = 1;
    if (t) {
        if (t->started < granted) grow(t, granted);
        *size = t->size = MIN(granted, t->started);
        pool.borrowed += t->size;
    }
    pthread_mutex_unlock(&pool.lock);
    return t;
}

void nnport_team_release(team *t) {
    if (!t) return;
    pthread_mutex_lock(&pool.lock);
    pool.borrowed -= t->size;
    t->size = 0;
    pthread_mutex_unlock(&pool.lock);
}

static void lock_pool(void) { pthread_mutex_lock(&pool.lock); }
static void unlock_pool(void) { pthread_mutex_unlock(&pool.lock); }

/* A child of fork has none of the threads, so it starts over. */
static void forget_teams(void) {
    for (size_t i = 0; i < MAX_TEAMS; i++) {
        free(pool.teams[i]);
        pool.teams[i] = NULL;
    }
    pool.borrowed = 0;
    unlock_pool();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock_pool, unlock_pool, forget_teams);
}

/* At dlclose no thread may be left in the library's code. A team that is still borrowed at exit
 * is left alone. */
__attribute__((destructor)) static void stop_teams(void) {
    lock_pool();
    for (size_t i = 0; i < MAX_TEAMS; i++) {
        team *t = pool.teams[i];
        if (!t || t->size) continue;
        atomic_store(&t->stopping, true);
        for (uint32_t m = 1; m < t->started; m++) wake(&t->members[m]);
        for (uint32_t m = 1; m < t->started; m++) pthread_join(t->members[m].thread, NULL);
        free(t);
        pool.teams[i] = NULL;
    }
    unlock_pool();
}
