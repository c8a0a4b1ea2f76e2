/* crowding MODEL...: throughput where there are more threads than cores, against that of single
 * threads.
 *
 * Each scene is played in turns, with one thread per process and with several. The figure is the
 * time of a run with several over that with one, so below 1 is a gain. Exits with 1 if any is
 * over 1.5. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "nnport/nnport.h"
#include "nnport/tflite.h"

enum { TURNS = 3, TURN_US = 400000, MOST_PROCESSES = 9 };

typedef struct {
    const char *name;
    int clients, spinners;
    uint32_t threads; /* 0 for one per core */
} scene;

static const scene scenes[] = {
    {"alone", 1, 0, 0},       {"1 spinner", 1, 1, 0}, {"8 spinners", 1, 8, 0},
    {"2 clients", 2, 0, 0},   {"8 clients", 8, 0, 0}, {"8 threads", 1, 0, 8},
    {"64 threads", 1, 0, 64},
};

static struct {
    atomic_int ready, failed;
    atomic_ulong runs;
} * shared;

static void be_client(const char *model, uint32_t threads) {
    nnport_runner *runner;
    int rc = nnport_runner_open(
        model, &(nnport_runner_options){sizeof(nnport_runner_options), threads}, &runner);
    if (!rc) rc = nnport_runner_run(runner);
    shared->ready++;
    while (!rc) {
        rc = nnport_runner_run(runner);
        shared->runs++;
    }
    fprintf(stderr, "%s\n", nnport_last_error());
    shared->failed = 1;
    _exit(1);
}

/* A client that ends has failed, whether or not it could still say so. */
static void await_clients(int count) {
    for (; shared->ready < count && !shared->failed; usleep(1000))
        if (waitpid(-1, NULL, WNOHANG) > 0) shared->failed = 1;
}

static double runs_per_second(const scene *s, const char *model, uint32_t threads) {
    pid_t children[MOST_PROCESSES];
    int count = 0;
    shared->ready = 0;
    for (; count < s->clients + s->spinners; count++) {
        if ((children[count] = fork()) < 0) break;
        if (!children[count]) prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (!children[count] && count < s->clients) be_client(model, threads);
        while (!children[count]) now_ns();
        if (count == s->clients - 1) await_clients(s->clients);
    }
    usleep(TURN_US / 4);
    const uint64_t start = now_ns(), before = shared->runs;
    usleep(TURN_US);
    const double rate = (double)(shared->runs - before) * 1e9 / (double)(now_ns() - start);
    for (int i = 0, status = 0; i < count; i++) {
        kill(children[i], SIGKILL);
        if (waitpid(children[i], &status, 0) < 0 || !WIFSIGNALED(status) ||
            WTERMSIG(status) != SIGKILL)
            shared->failed = 1;
    }
    if (count < s->clients + s->spinners) {
        fputs("crowding: cannot start a process\n", stderr);
        exit(1);
    }
    if (shared->failed) {
        fputs("crowding: a client failed\n", stderr);
        exit(1);
    }
    return rate;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: crowding MODEL...\n", stderr);
        return 2;
    }
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        perror("crowding");
        return 1;
    }
    bool missed = false;
    for (int m = 1; m < argc; m++) {
        printf("%s\n", argv[m]);
        for (const scene *s = scenes; s < scenes + COUNT_OF(scenes); s++) {
            double one = 0, several = 0;
            for (int turn = 0; turn < TURNS; turn++) {
                one += runs_per_second(s, argv[m], 1);
                several += runs_per_second(s, argv[m], s->threads);
            }
            printf("  %-12s %8.1f and %8.1f runs a second: %.2f\n", s->name, one / TURNS,
                   several / TURNS, one / several);
            fflush(stdout);
            missed |= one > 1.5 * several;
        }
    }
    return missed;
}
