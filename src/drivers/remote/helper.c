#include "drivers/remote/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

enum { MAX_IDLE_CHANNELS = 16, MAX_OVERDUE_CALLS = 16 };
#define FREEING_NS \
    UINT64_C(2000000000) /* after which a helper that has not freed something counts as hung */
#define DYING_NS \
    UINT64_C(1000000000) /* a process that is stuck in the kernel is not waited for any longer */

/* What is not atomic is under the lock. */
struct helper {
    _Atomic uint32_t references;
    atomic_bool retired;
    pid_t pid;   /* 0 once it is not ours to signal or wait for */
    int control; /* -1 once it is dead */
    char fate[96];
    channel *idle, *overdue;
    uint32_t idle_count, overdue_count;
    LIST_ENTRY(helper) in_all;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, helper) all;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

/* ---- With the lock held. ---- */

static void mark_dead(helper *h, const char *fate) {
    if (h->control < 0) return;
    close(h->control);
    nnport_channels_close(h->idle);
    nnport_channels_close(h->overdue);
    h->control = -1;
    h->idle = h->overdue = NULL;
    snprintf(h->fate, sizeof h->fate, "%s", fate);
}

/* A client may reap children that it did not start, and the number could then be
 * another process's. */
static void kill_process(helper *h, const char *fate) {
    siginfo_t ignored;
    if (h->pid && waitid(P_PID, (id_t)h->pid, &ignored, WEXITED | WNOHANG | WNOWAIT)) h->pid = 0;
    if (h->pid) kill(h->pid, SIGKILL);
    mark_dead(h, fate);
}

/* Returns whether the process has gone. `explain` makes the manner of its end its fate. */
static bool reap(helper *h, bool explain) {
    int status;
    const pid_t found = h->pid ? waitpid(h->pid, &status, WNOHANG) : -1;
    if (found > 0 && explain && WIFSIGNALED(status))
        snprintf(h->fate, sizeof h->fate, "was ended by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else if (found > 0 && explain)
        snprintf(h->fate, sizeof h->fate, "exited with status %d", WEXITSTATUS(status));
    if (found) h->pid = 0;
    return found;
}

static void forget_answered_calls(helper *h) {
    for (channel **link = &h->overdue, *c; (c = *link);) {
        if (c->box->turn != LIBRARY) {
            link = &c->next;
            continue;
        }
        *link = c->next;
        c->next = NULL;
        nnport_channels_close(c);
        h->overdue_count--;
    }
}

static void disown_in_child(void) {
    for (helper *h = LIST_FIRST(&all); h; h = LIST_NEXT(h, in_all)) {
        h->pid = 0;
        mark_dead(h, "belongs to the process from which this one was forked");
    }
    unlock();
}

/* ---- The process. ---- */

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock, unlock, disown_in_child);
}

/* The helper gets a process group of its own, so that a Ctrl-C which the client handles
 * does not end it. */
static int spawn(const char *program, const char *plugin, int control, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, every;
    sigemptyset(&none);
    sigfillset(&every);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &every);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, control, CONTROL_FD);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawn(pid, program, &actions, &attributes,
                            (char *[]){(char *)program, (char *)plugin, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Under the lock, as a fork in between would keep the helper's end open, and so hide its death. */
static int start(helper *h, const char *program, const char *plugin) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) return errno;
    const int error = spawn(program, plugin, ends[1], &h->pid);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return error;
    }
    h->references = 1;
    h->control = ends[0];
    LIST_INSERT_HEAD(&all, h, in_all);
    nnport_log(NNPORT_LOG_INFO, "started the helper process %d for %s", (int)h->pid, plugin);
    return 0;
}

int nnport_helper_start(const char *program, const char *plugin, helper **out, nnport_status *st) {
    helper *h = calloc(1, sizeof *h);
    if (!h) return nnport_out_of_memory(st, "a helper process");
    lock();
    const int error = start(h, program, plugin);
    unlock();
    if (!error) {
        *out = h;
        return 0;
    }
    free(h);
    errno = error;
    const int code = shortage_or(ANEURALNETWORKS_OP_FAILED);
    return nnport_fail(st, code, "cannot start %s: %m", program);
}

static void end_process(helper *h, const char *fate, uint64_t deadline_ns) {
    const uint64_t until = sooner(DYING_NS, deadline_ns);
    lock();
    const bool explain = !fate && h->control >= 0;
    kill_process(h, fate ? fate : "has died");
    while (!reap(h, explain) && now_ns() < until) {
        unlock();
        usleep(100);
        lock();
    }
    unlock();
}

void nnport_helper_drop(helper *h) {
    if (!h || --h->references) return;
    end_process(h, "was let go", 0);
    lock();
    LIST_REMOVE(h, in_all);
    unlock();
    free(h);
}

void nnport_helper_kill(helper *h, const char *why) {
    lock();
    kill_process(h, why);
    unlock();
}

void nnport_helper_keep(helper *h, helper **place) {
    h->references++;
    lock();
    helper *before = *place;
    *place = h;
    unlock();
    nnport_helper_drop(before);
}

helper *nnport_helper_if_sound(helper *const *place) {
    lock();
    helper *h = *place;
    if (h) forget_answered_calls(h);
    const bool sound = h && h->control >= 0 && !h->overdue && !h->retired;
    if (sound) h->references++;
    unlock();
    return sound ? h : NULL;
}

void nnport_helper_retire(helper *h) { h->retired = true; }

static int report_death(helper *h, uint64_t deadline_ns, nnport_status *st) {
    end_process(h, NULL, deadline_ns);
    lock();
    nnport_status_set(st, ANEURALNETWORKS_DEAD_OBJECT, "its helper process %s", h->fate);
    unlock();
    return ANEURALNETWORKS_DEAD_OBJECT;
}

/* ---- Calls. ---- */

/* A new one is opened under the lock, for the reason that `start` gives. The caller closes `*out`
 * after a failure. */
static int take_channel(helper *h, channel **out, nnport_status *st) {
    int rc = 0;
    lock();
    channel *c = h->idle;
    if (c) {
        h->idle = c->next;
        h->idle_count--;
        c->next = NULL;
    } else if (h->control < 0) {
        rc = ANEURALNETWORKS_DEAD_OBJECT;
    } else {
        rc = nnport_channel_open(h->control, &c, st);
    }
    unlock();
    *out = c;
    return rc;
}

static void put_channel(helper *h, channel *c, bool overdue) {
    lock();
    const bool kept = h->control >= 0 && (overdue || h->idle_count < MAX_IDLE_CHANNELS);
    if (kept) {
        c->next = overdue ? h->overdue : h->idle;
        *(overdue ? &h->overdue : &h->idle) = c;
        ++*(overdue ? &h->overdue_count : &h->idle_count);
    }
    if (overdue) forget_answered_calls(h);
    if (h->overdue_count > MAX_OVERDUE_CALLS)
        kill_process(h, "was ended for leaving too many calls unanswered");
    unlock();
    if (!kept) nnport_channels_close(c);
}

int nnport_helper_call(helper *h, exchange *x, nnport_status *st) {
    const uint64_t deadline_ns = x->call.deadline_ns;
    if (deadline_passed(deadline_ns))
        return nnport_fail(st, ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT,
                           "the deadline passed before the work began");
    channel *c;
    int rc = take_channel(h, &c, st);
    if (!rc) rc = nnport_channel_call(c, x, st);
    if (x->answered || x->abandoned) {
        put_channel(h, c, x->abandoned);
        return rc;
    }
    nnport_channels_close(c);
    return rc == ANEURALNETWORKS_DEAD_OBJECT ? report_death(h, deadline_ns, st) : rc;
}

void nnport_helper_free(helper *h, call_kind kind, uint64_t handle, uint64_t session) {
    nnport_status st;
    lock();
    forget_answered_calls(h);
    const bool safe = h->control >= 0 && !h->overdue;
    unlock();
    exchange x = {
        {kind, .handle = handle, .session = session, .deadline_ns = now_ns() + FREEING_NS}};
    if (!safe || nnport_helper_call(h, &x, &st)) nnport_helper_retire(h);
}
