/* What each way to compute costs on a one-element ADD, beside a futex round trip between two
 * threads. The isolated rows run the example plug-in in a helper process, and count its whole
 * compute as overhead.
 *
 * Every figure is the median over batches of the time per compute. The batches of all rows are
 * interleaved, so that a noisy moment weighs on each alike. The exit status is 1 if a row misses
 * its target. */
#include <nnport/nnport.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/futex.h"
#include "cli/timing.h"

enum { BATCHES = 301, BATCH_SIZE = 200, RESTED_BATCH_SIZE = 10, REST_US = 200 };

typedef struct {
    ANeuralNetworksCompilation *compilation;
    ANeuralNetworksExecution *reusable;
    ANeuralNetworksBurst *burst;
} subject;

static subject built_in, isolated;
static float a, b = 2, sum;

static void check(int result) {
    if (!result) return;
    fprintf(stderr, "overhead: %s\n", nnport_last_error());
    exit(2);
}

static ANeuralNetworksExecution *bound_execution(ANeuralNetworksCompilation *compilation) {
    ANeuralNetworksExecution *execution;
    check(ANeuralNetworksExecution_create(compilation, &execution));
    check(ANeuralNetworksExecution_setInput(execution, 0, NULL, &a, sizeof a));
    check(ANeuralNetworksExecution_setInput(execution, 1, NULL, &b, sizeof b));
    check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, &sum, sizeof sum));
    return execution;
}

/* A NULL device means any. */
static void compile_add(const ANeuralNetworksDevice *device, subject *s) {
    const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1,
                                               (const uint32_t[]){1}};
    const ANeuralNetworksOperandType *types[] = {
        &tensor, &tensor, &(ANeuralNetworksOperandType){ANEURALNETWORKS_INT32}, &tensor};
    const uint32_t operands[] = {0, 1, 2, 3};
    ANeuralNetworksModel *model;
    check(ANeuralNetworksModel_create(&model));
    for (size_t i = 0; i < COUNT_OF(types); i++)
        check(ANeuralNetworksModel_addOperand(model, types[i]));
    check(ANeuralNetworksModel_setOperandValue(model, 2, &(int32_t){ANEURALNETWORKS_FUSED_NONE},
                                               sizeof(int32_t)));
    check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, operands, 1,
                                            operands + 3));
    check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, operands, 1, operands + 3));
    check(ANeuralNetworksModel_finish(model));
    check(device ? ANeuralNetworksCompilation_createForDevices(model, &device, 1, &s->compilation)
                 : ANeuralNetworksCompilation_create(model, &s->compilation));
    check(ANeuralNetworksCompilation_finish(s->compilation));
    ANeuralNetworksModel_free(model);
    s->reusable = bound_execution(s->compilation);
    check(ANeuralNetworksExecution_setReusable(s->reusable, true));
    check(ANeuralNetworksBurst_create(s->compilation, &s->burst));
}

/* ---- The rows. ---- */

enum { MAIN_TURN, ECHO_TURN };
static _Atomic uint32_t turn;

static void pass_turn(uint32_t to) {
    turn = to;
    futex_wake_all(&turn);
    while (turn == to) futex_wait(&turn, to);
}

static void *echo(void *unused) {
    while (turn == MAIN_TURN) futex_wait(&turn, MAIN_TURN);
    for (;;) {
        sum = a + b;
        pass_turn(MAIN_TURN);
    }
    return unused;
}

static void round_trip(void) { pass_turn(ECHO_TURN); }
static void compute_reusable(void) { check(ANeuralNetworksExecution_compute(built_in.reusable)); }
static void compute_in_burst(void) {
    check(ANeuralNetworksExecution_burstCompute(built_in.reusable, built_in.burst));
}
static void compute_isolated(void) {
    check(ANeuralNetworksExecution_burstCompute(isolated.reusable, isolated.burst));
}

static void compute_once(void) {
    ANeuralNetworksExecution *execution = bound_execution(built_in.compilation);
    check(ANeuralNetworksExecution_compute(execution));
    ANeuralNetworksExecution_free(execution);
}

static void wait_and_free(ANeuralNetworksEvent *event) {
    check(ANeuralNetworksEvent_wait(event));
    ANeuralNetworksEvent_free(event);
}

static ANeuralNetworksEvent *start_fenced(void) {
    ANeuralNetworksEvent *event;
    check(ANeuralNetworksExecution_startComputeWithDependencies(built_in.reusable, NULL, 0, 0,
                                                                &event));
    return event;
}

static void compute_asynchronously(void) {
    ANeuralNetworksEvent *event;
    check(ANeuralNetworksExecution_startCompute(built_in.reusable, &event));
    wait_and_free(event);
}

static void compute_fenced(void) { wait_and_free(start_fenced()); }

/* A thread in Event_wait may run the job itself. This one cannot, so it pays for the
 * hand-over both ways. */
static void compute_polled(void) {
    ANeuralNetworksEvent *event = start_fenced();
    struct pollfd fence = {.events = POLLIN};
    check(ANeuralNetworksEvent_getSyncFenceFd(event, &fence.fd));
    poll(&fence, 1, -1);
    close(fence.fd);
    wait_and_free(event);
}

static struct row {
    const char *name;
    void (*compute)(void);
    double target_us, target_round_trips;
    bool rested; /* each compute follows a pause, in which the other side falls asleep */
    double us[BATCHES];
} rows[] = {
    {"futex round trip", round_trip},
    {"reusable compute", compute_reusable, .target_us = 0.3},
    {"burst compute", compute_in_burst},
    {"create, bind, compute, free", compute_once, .target_us = 1},
    {"asynchronous compute", compute_asynchronously, .target_round_trips = 2},
    {"fenced compute", compute_fenced, .target_round_trips = 2},
    {"fenced, polling its descriptor", compute_polled},
    {"isolated burst", compute_isolated, .target_round_trips = 2},
    {"futex round trip, after a rest", round_trip, .rested = true},
    {"isolated burst, after a rest", compute_isolated, .target_round_trips = 2, .rested = true},
};

static double time_batch(const struct row *row) {
    const int size = row->rested ? RESTED_BATCH_SIZE : BATCH_SIZE;
    uint64_t start = now_ns();
    for (int i = 0; i < size; i++) {
        if (row->rested) {
            const uint64_t before = now_ns();
            usleep(REST_US);
            start += now_ns() - before;
        }
        a = (float)i;
        row->compute();
        if (sum == a + b) continue;
        fprintf(stderr, "overhead: %s: %g + %g gave %g\n", row->name, a, b, sum);
        exit(2);
    }
    return 1e-3 * (double)(now_ns() - start) / size;
}

int main(void) {
    ANeuralNetworksDevice *example;
    compile_add(NULL, &built_in);
    nnport_set_isolation(true);
    check(nnport_find_device("example", &example));
    compile_add(example, &isolated);
    pthread_t thread;
    if (pthread_create(&thread, NULL, echo, NULL)) {
        fputs("overhead: cannot start a thread\n", stderr);
        return 2;
    }
    for (int batch = 0; batch < BATCHES; batch++)
        for (struct row *row = rows; row < rows + COUNT_OF(rows); row++)
            row->us[batch] = time_batch(row);

    const char *device, *why;
    check(nnport_compilation_get_placement(built_in.compilation, 0, &device, &why));
    printf("One-element ADD on %s, in microseconds\n%-32s%9s%9s%9s\n", device, "", "median", "p90",
           "target");
    bool missed = false;
    double round_trip_us = 0;
    for (struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        const double median = quantile(row->us, BATCHES, 0.5);
        if (row->compute == round_trip) round_trip_us = median;
        const double target = row->target_us + row->target_round_trips * round_trip_us;
        printf("%-32s%9.3f%9.3f", row->name, median, quantile(row->us, BATCHES, 0.9));
        if (target > 0) printf("%9.3f%s", target, median > target ? "  missed" : "");
        putchar('\n');
        missed |= target > 0 && median > target;
    }
    return missed;
}
