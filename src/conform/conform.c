/* The supervisor, which never loads the driver, and the worker that does. */
#include "conform/conform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "conform/examine.h"
#include "conform/shared.h"

_Static_assert(sizeof(case_result) <= PIPE_BUF, "a result goes through a pipe in one piece");

typedef struct {
    catalogue list;
    conform_listener listen;
    void *user;
    uint32_t next;        /* the first case that has no result */
    case_result *current; /* shared with the worker */
    pid_t worker;
    int results;
} supervisor;

/* Sends one result for opening the device, and then one for each case. */
static _Noreturn void work(supervisor *s, int results) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what a driver prints is no part of the report */
    examiner x;
    nnport_status st;
    case_result *r = s->current;
    *r = (case_result){nnport_examiner_open(&x, &s->list, &st) ? FAILED : PASSED};
    if (r->outcome == FAILED) snprintf(r->why, sizeof r->why, "%s", st.why);
    const uint32_t end = r->outcome == FAILED ? 0 : s->list.count;
    for (uint32_t i = s->next; write(results, r, sizeof *r) > 0 && i < end; i++) {
        const uint64_t start = now_ns();
        nnport_examine(&x, &s->list.entries[i], r);
        r->nanoseconds = now_ns() - start;
    }
    exit(EXIT_SUCCESS);
}

static int start_worker(supervisor *s, nnport_status *st) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot make a pipe: %m");
    fflush(NULL);
    s->worker = fork();
    if (!s->worker) {
        close(ends[0]);
        work(s, ends[1]);
    }
    const int rc = s->worker < 0
                       ? nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "cannot start a process: %m")
                       : 0;
    close(ends[1]);
    if (rc) close(ends[0]);
    s->results = ends[0];
    return rc;
}

/* Returns its wait status. */
static int reap(supervisor *s, bool by_force) {
    int status = 0;
    if (by_force) kill(s->worker, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(s->worker, &status, 0));
    close(s->results);
    s->worker = 0;
    return status;
}

/* Returns whether it has sent something or ended. Each trial has the whole time limit. */
static bool await_worker(const supervisor *s) {
    struct pollfd results = {s->results, POLLIN};
    const uint64_t limit = (uint64_t)(s->list.options->timeout_s * 1e9);
    for (uint64_t since = now_ns(), now = since; now < since + limit; now = now_ns()) {
        if (poll(&results, 1, (int)div_up(since + limit - now, 1000000)) > 0) return true;
        since = MAX(since, s->current->trial_started_ns);
    }
    return false;
}

/* If no result comes, the worker is gone afterwards, and `r` is a failure that says how it went.
 * The exception is a worker that has ended well after the last case, for which `r` has passed. */
static void receive(supervisor *s, case_result *r) {
    const bool ready = await_worker(s);
    if (ready && read(s->results, r, sizeof *r) == sizeof *r) return;
    const int status = reap(s, !ready);
    *r = *s->current;
    r->title[sizeof r->title - 1] = r->way[sizeof r->way - 1] = 0;
    r->outcome = !status && s->next == s->list.count ? PASSED : FAILED;
    r->accepted = true;
    if (!ready)
        snprintf(r->why, sizeof r->why, "it hangs: there was no answer in %g s",
                 s->list.options->timeout_s);
    else if (WIFSIGNALED(status))
        snprintf(r->why, sizeof r->why, "it crashed: %s", strsignal(WTERMSIG(status)));
    else
        snprintf(r->why, sizeof r->why, "it ended the process, with status %d",
                 WEXITSTATUS(status));
}

static int supervise(supervisor *s, nnport_status *st) {
    const char *device = s->list.options->device;
    case_result r;
    while (s->next < s->list.count) {
        if (!s->worker) {
            TRY(start_worker(s, st));
            receive(s, &r);
            if (r.outcome == FAILED)
                return nnport_fail(st, ANEURALNETWORKS_UNAVAILABLE_DEVICE, "cannot open %s: %s",
                                   device, r.why);
        }
        receive(s, &r);
        if (!s->listen(s->user, s->list.entries[s->next++].name, &r, s->list.count)) return 0;
    }
    if (!s->worker) return 0;
    receive(s, &r);
    return r.outcome == PASSED ? 0
                               : nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                                             "%s, after the last case: %s", device, r.why);
}

int nnport_conform(const conform_options *options, conform_listener listen, void *user,
                   nnport_status *st) {
    supervisor s = {.listen = listen, .user = user};
    shared_file page = {0};
    int rc = nnport_catalogue_make(options, &s.list, st);
    if (!rc) rc = shared_open(&page, sizeof *s.current, st);
    s.current = (case_result *)page.data;
    if (!rc) rc = supervise(&s, st);
    if (s.worker > 0) reap(&s, true);
    shared_close(&page);
    nnport_catalogue_free(&s.list);
    return rc;
}
