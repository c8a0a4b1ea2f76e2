#include "runtime/event.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>

#include "base/arith.h"
#include "base/cores.h"
#include "base/futex.h"
#include "base/thread.h"
#include "runtime/fence.h"

/* Workers start on demand. There may be more of them than cores, as a job can be asleep
 * in its driver. */
enum { MIN_WORKER_LIMIT = 16, PRIORITIES = 3 };
enum { PENDING, PENDING_WITH_SLEEPERS, DONE };

typedef struct edge {
    rt_event *dependant;
    struct edge *next;
} edge;

/* All but `progress` is guarded by the scheduler's lock. `status` is fixed, and free to read, once
 * that is DONE. */
struct ANeuralNetworksEvent {
    _Atomic uint32_t progress;
    uint32_t references; /* the client's, and the fence watcher's */
    uint32_t blockers;   /* dependencies that have not ended; later, what a paused job waits for */
    bool queued;
    bool watched;
    /* -1 until somebody asks for a descriptor; a client's fence has no trigger. */
    int fence, trigger;
    job work; /* `run` is NULL if only a descriptor stands behind the event */
    edge *dependants;
    TAILQ_ENTRY(ANeuralNetworksEvent) in_queue;
    LIST_ENTRY(ANeuralNetworksEvent) in_unfinished;
    nnport_status status;
    edge edges[]; /* this event's entries in its dependencies' lists */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    /* Jobs that can run, most urgent first. */
    TAILQ_HEAD(, ANeuralNetworksEvent) queues[PRIORITIES];
    LIST_HEAD(, ANeuralNetworksEvent) unfinished;
    uint32_t queued, workers, idle_workers;
    uint32_t watched; /* clients' fences in `epoll`, which is open only while there are any */
    int epoll;
} scheduler = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&scheduler.lock); }
static void unlock(void) { pthread_mutex_unlock(&scheduler.lock); }
static bool is_done(rt_event *e) {
    return atomic_load_explicit(&e->progress, memory_order_acquire) == DONE;
}

/* ---- With the lock held. ---- */

static void release(rt_event *e) {
    if (--e->references) return;
    if (!is_done(e)) LIST_REMOVE(e, in_unfinished);
    if (e->fence >= 0) close(e->fence);
    free(e);
}

static int queue_of(const rt_event *e) {
    return (e->work.priority <= ANEURALNETWORKS_PRIORITY_MEDIUM) +
           (e->work.priority <= ANEURALNETWORKS_PRIORITY_LOW);
}

static void enqueue(rt_event *e) {
    TAILQ_INSERT_TAIL(&scheduler.queues[queue_of(e)], e, in_queue);
    e->queued = true;
    scheduler.queued++;
}

static void dequeue(rt_event *e) {
    TAILQ_REMOVE(&scheduler.queues[queue_of(e)], e, in_queue);
    e->queued = false;
    scheduler.queued--;
}

/* Only the first cause is passed down a chain, so that the reason stays short. */
static int inherit_failure(nnport_status *st, const rt_event *dependency) {
    static const char prefix[] = "a dependency failed: ";
    const char *why = dependency->status.why;
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "%s%s",
                       strncmp(why, prefix, strlen(prefix)) ? prefix : "", why);
}

/* Dependants are only queued here, the doomed ones too, so that a long chain needs no recursion. */
static void finish(rt_event *e) {
    for (const edge *link = e->dependants; link; link = link->next) {
        rt_event *dependant = link->dependant;
        if (e->status.code && !dependant->status.code) inherit_failure(&dependant->status, e);
        if (!--dependant->blockers) enqueue(dependant);
    }
    if (e->trigger >= 0) nnport_fence_end(e->trigger, e->status.code);
    LIST_REMOVE(e, in_unfinished);
    if (atomic_exchange(&e->progress, DONE) == PENDING_WITH_SLEEPERS) futex_wake_all(&e->progress);
}

static void finish_fence(rt_event *e, fence_state state) {
    if (state == FENCE_PENDING || is_done(e)) return;
    if (state == FENCE_FAILED)
        nnport_status_set(&e->status, ANEURALNETWORKS_OP_FAILED, "the fence reports an error");
    finish(e);
}

/* Drops the lock while the job runs. The event stays, since freeing it waits for the job. */
static void run_dequeued(rt_event *e) {
    e->blockers = 2; /* should it pause: its return, and the resumption */
    unlock();
    const bool ended = e->work.run(e->work.argument, e, &e->status);
    lock();
    if (ended)
        finish(e);
    else if (!--e->blockers)
        enqueue(e);
}

static bool start_detached(void *(*body)(void *)) {
    pthread_t thread;
    return start_thread(&thread, body, NULL) && !pthread_detach(thread);
}

static void *work(void *unused);

static bool add_worker(void) {
    if (scheduler.workers >= MIN_WORKER_LIMIT && scheduler.workers >= nnport_usable_cores())
        return false;
    if (!start_detached(work)) return false;
    scheduler.workers++;
    scheduler.idle_workers++;
    return true;
}

static int no_thread(nnport_status *st) {
    return nnport_fail(st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT, "cannot start a thread");
}

static int ensure_worker(nnport_status *st) {
    return scheduler.workers || add_worker() ? 0 : no_thread(st);
}

/* Sends one worker to the queue. If jobs are left after it has taken one, it sends the next. */
static void call_worker(void) {
    if (!scheduler.queued) return;
    if (scheduler.idle_workers)
        pthread_cond_signal(&scheduler.work_arrived);
    else
        add_worker();
}

static void *work(void *unused) {
    pthread_setname_np(pthread_self(), "nnport-async");
    lock();
    for (;; scheduler.idle_workers++) {
        while (!scheduler.queued) pthread_cond_wait(&scheduler.work_arrived, &scheduler.lock);
        rt_event *e = NULL;
        for (int i = 0; !e; i++) e = TAILQ_FIRST(&scheduler.queues[i]);
        dequeue(e);
        scheduler.idle_workers--;
        call_worker();
        run_dequeued(e);
    }
    return unused;
}

/* One thread sleeps on all the clients' fences that jobs depend on, and ends with the
 * last of them. */
static void *watch_fences(void *unused) {
    pthread_setname_np(pthread_self(), "nnport-fences");
    lock();
    const int epoll = scheduler.epoll;
    while (scheduler.watched) {
        struct epoll_event ready;
        unlock();
        const int count = epoll_wait(epoll, &ready, 1, -1);
        lock();
        if (count != 1) continue;
        rt_event *e = ready.data.ptr;
        epoll_ctl(epoll, EPOLL_CTL_DEL, e->fence, NULL);
        scheduler.watched--;
        finish_fence(e, nnport_fence_outcome(e->fence, ready.events & EPOLLERR));
        release(e);
        call_worker();
    }
    close(epoll);
    unlock();
    return unused;
}

static int watch(rt_event *e, nnport_status *st) {
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = e};
    const bool first = !scheduler.watched;
    int rc = 0;
    if (first) scheduler.epoll = epoll_create1(EPOLL_CLOEXEC);
    if (scheduler.epoll < 0 || epoll_ctl(scheduler.epoll, EPOLL_CTL_ADD, e->fence, &interest))
        rc = nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot wait for a fence: %m");
    else if (first && !start_detached(watch_fences))
        rc = no_thread(st);
    if (rc && first && scheduler.epoll >= 0) close(scheduler.epoll);
    if (rc) return rc;
    e->watched = true;
    e->references++;
    scheduler.watched++;
    return 0;
}

static void reset_scheduler(void) {
    pthread_cond_init(&scheduler.work_arrived, NULL);
    for (int i = 0; i < PRIORITIES; i++) TAILQ_INIT(&scheduler.queues[i]);
    scheduler.queued = scheduler.workers = scheduler.idle_workers = scheduler.watched = 0;
}

/* Jobs in flight stay with the parent, which alone may end their fences. Here their events fail. */
static void resume_in_child(void) {
    if (scheduler.watched) close(scheduler.epoll);
    reset_scheduler();
    for (rt_event *e = LIST_FIRST(&scheduler.unfinished), *next; e; e = next) {
        next = LIST_NEXT(e, in_unfinished);
        e->dependants = NULL;
        e->queued = e->watched = false;
        if (!e->work.run) continue;
        if (e->trigger >= 0) close(e->trigger);
        e->trigger = -1;
        nnport_status_set(&e->status, ANEURALNETWORKS_OP_FAILED,
                          "the execution was started before a fork");
        finish(e);
    }
    unlock();
}

/* ---- Without it. ---- */

__attribute__((constructor)) static void start_scheduler(void) {
    reset_scheduler();
    pthread_atfork(lock, unlock, resume_in_child);
}

/* Returns with the lock held, unless it fails. */
static rt_event *create_and_lock(const job *work, uint32_t edge_count) {
    rt_event *e = malloc(sizeof *e + edge_count * sizeof(edge));
    if (!e) return NULL;
    memset(e, 0, offsetof(rt_event, status.why));
    e->references = 1;
    e->fence = e->trigger = -1;
    e->work = *work;
    lock();
    LIST_INSERT_HEAD(&scheduler.unfinished, e, in_unfinished);
    return e;
}

int nnport_event_launch(const job *work, rt_event *const *dependencies, uint32_t count,
                        rt_event **out, nnport_status *st) {
    rt_event *e = create_and_lock(work, count);
    if (!e) return nnport_out_of_memory(st, "an event");
    int rc = ensure_worker(st);
    for (uint32_t i = 0; i < count && !rc; i++) {
        rt_event *dependency = dependencies[i];
        if (is_done(dependency))
            rc = dependency->status.code ? inherit_failure(st, dependency) : 0;
        else if (!dependency->work.run && !dependency->watched)
            rc = watch(dependency, st);
    }
    if (rc) {
        release(e);
        unlock();
        return rc;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (is_done(dependencies[i])) continue;
        e->edges[i] = (edge){e, dependencies[i]->dependants};
        dependencies[i]->dependants = &e->edges[i];
        e->blockers++;
    }
    if (!e->blockers) enqueue(e);
    const bool wake = e->queued && scheduler.idle_workers;
    if (!wake) call_worker();
    unlock();
    /* Outside the lock, or a worker that preempts this thread would go straight back to sleep. */
    if (wake) pthread_cond_signal(&scheduler.work_arrived);
    *out = e;
    return 0;
}

int nnport_event_run(const job *work, rt_event **out, nnport_status *st) {
    rt_event *e = create_and_lock(work, 0);
    int rc = e ? ensure_worker(st) : nnport_out_of_memory(st, "an event");
    if (rc) {
        work->run(work->argument, NULL, st);
    } else {
        run_dequeued(e);
        call_worker();
        if (is_done(e) && (rc = e->status.code)) *st = e->status;
    }
    if (!e) return rc;
    if (rc)
        release(e);
    else
        *out = e;
    unlock();
    return rc;
}

void nnport_event_resume(rt_event *e) {
    lock();
    if (!--e->blockers) enqueue(e);
    call_worker();
    unlock();
}

int nnport_event_from_fence(int fd, rt_event **out, nnport_status *st) {
    const int fence = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fence < 0) {
        const int code = errno == EBADF ? ANEURALNETWORKS_BAD_DATA : ANEURALNETWORKS_OP_FAILED;
        return nnport_fail(st, code, "cannot duplicate descriptor %d: %m", fd);
    }
    if (!(*out = create_and_lock(&(job){.fenced = true}, 0))) {
        close(fence);
        return nnport_out_of_memory(st, "an event");
    }
    (*out)->fence = fence;
    unlock();
    return 0;
}

/* Brings an event that stands for a client's fence up to date. */
static void poll_fence(rt_event *e, bool block) {
    if (e->work.run || is_done(e)) return;
    const fence_state state = nnport_fence_poll(e->fence, block);
    lock();
    if (!e->watched) finish_fence(e, state);
    unlock();
}

int nnport_events_check(rt_event *const *events, uint32_t count, bool *pending, nnport_status *st) {
    *pending = false;
    for (uint32_t i = 0; i < count; i++) {
        poll_fence(events[i], false);
        if (!is_done(events[i]))
            *pending = true;
        else if (events[i]->status.code)
            return inherit_failure(st, events[i]);
    }
    return 0;
}

static void await(rt_event *e) {
    if (is_done(e)) return;
    lock();
    if (e->queued) {
        dequeue(e);
        run_dequeued(e);
        call_worker();
    }
    const bool watched = e->watched;
    unlock();
    if (!watched) poll_fence(e, true);
    while (!is_done(e)) {
        atomic_compare_exchange_strong(&e->progress, &(uint32_t){PENDING}, PENDING_WITH_SLEEPERS);
        futex_wait(&e->progress, PENDING_WITH_SLEEPERS);
    }
}

int nnport_event_wait(rt_event *e, nnport_status *st) {
    await(e);
    if (e->status.code) *st = e->status;
    return e->status.code;
}

/* The descriptor is made only now, so that fenced executions whose clients want none cost no
 * system call. */
int nnport_event_get_fence(rt_event *e, int *fd, nnport_status *st) {
    if (!e->work.fenced)
        return nnport_fail(
            st, ANEURALNETWORKS_BAD_DATA,
            "an event of startCompute has no fence; use startComputeWithDependencies");
    int rc = 0;
    lock();
    if (e->fence < 0 && !(rc = nnport_fence_create(&e->fence, &e->trigger, st)) && is_done(e))
        nnport_fence_end(e->trigger, e->status.code);
    if (!rc && (*fd = fcntl(e->fence, F_DUPFD_CLOEXEC, 0)) < 0)
        rc = nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot duplicate the fence: %m");
    unlock();
    return rc;
}

void nnport_event_free(rt_event *e) {
    if (!e) return;
    if (e->work.run) await(e);
    lock();
    release(e);
    unlock();
}
