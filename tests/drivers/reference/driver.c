/* nnapi-reference through its driver table. Its kernels are tested from tests/ops. */
#include <pthread.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "drivers/reference/plan.h"
#include "drivers/reference/reference.h"
#include "support/check.h"

enum { WIDTH = 64, THREADS = 16 };

static const nnport_driver *const driver = &nnport_reference_driver;

/* Operand 0 is the activation and operand 1 the input. Operation i adds operand 1 + i / 2 to its
 * predecessor's result if `skips`, and operand 1 otherwise. */
typedef struct {
    nnport_graph graph;
    nnport_operand *operands;
    nnport_operation *operations;
    uint32_t *indices, input, output;
    void *prepared;
} chain;

static chain *chain_create(uint32_t length, bool skips) {
    static const int32_t no_activation = ANEURALNETWORKS_FUSED_NONE;
    static const nnport_pool pool = {
        .data = &no_activation, .length = sizeof no_activation, .fd = -1};
    chain *c = alloc_array(1, sizeof *c);
    c->operands = alloc_array(length + 2, sizeof *c->operands);
    c->operations = alloc_array(length, sizeof *c->operations);
    c->indices = alloc_array(length, 4 * sizeof *c->indices);
    c->operands[0] =
        (nnport_operand){SCALAR_I32, NNPORT_CONSTANT, .value.length = sizeof no_activation};
    for (uint32_t i = 1; i < length + 2; i++)
        c->operands[i] = (nnport_operand){I32, .shape = {1, {WIDTH}}};
    for (uint32_t i = 0; i < length; i++) {
        c->operations[i] = (nnport_operation){ANEURALNETWORKS_ADD, 4 * i, 3, 1, .source = 10 + i};
        memcpy(c->indices + 4 * (size_t)i, (uint32_t[]){1 + i, skips ? 1 + i / 2 : 1, 0, 2 + i},
               sizeof(uint32_t[4]));
    }
    c->operands[c->input = 1].lifetime = NNPORT_INPUT;
    c->operands[c->output = length + 1].lifetime = NNPORT_OUTPUT;
    c->graph = (nnport_graph){
        sizeof c->graph, 0,          length + 2, length,     4 * length, 1, 1, 1, c->operands,
        c->operations,   c->indices, &c->input,  &c->output, &pool};
    const nnport_prepare_options options = {.size = sizeof options};
    assert_int_equal(driver->prepare(NULL, &c->graph, &options, &c->prepared, &(nnport_status){0}),
                     0);
    return c;
}

static void chain_free(chain *c) {
    driver->release(c->prepared);
    free(c->operands);
    free(c->operations);
    free(c->indices);
    free(c);
}

static int run(const chain *c, nnport_request *request, uint32_t x, uint32_t *y) {
    uint32_t in[WIDTH] = {[WIDTH - 1] = x}, out[WIDTH] = {0};
    nnport_argument input = {in, sizeof in}, output = {out, sizeof out};
    nnport_request bound = *request;
    bound.inputs = &input;
    bound.outputs = &output;
    const int rc = driver->execute(c->prepared, &bound, &(nnport_status){0});
    request->hardware_ns = bound.hardware_ns;
    request->driver_ns = bound.driver_ns;
    *y = out[WIDTH - 1];
    return rc;
}

TEST(a_long_chain_needs_two_temporaries) {
    chain *c = chain_create(100000, false);
    const size_t tensors = round_up(4 * sizeof(tensor), CACHE_LINE);
    assert_int_equal(((reference_plan *)c->prepared)->workspace_length,
                     tensors + 2 * sizeof(int32_t[WIDTH]));
    uint32_t y;
    assert_int_equal(run(c, &(nnport_request){0}, 3, &y), 0);
    assert_int_equal(y, 300003);
    chain_free(c);
}

TEST(a_temporary_lasts_until_its_last_reader) {
    enum { LENGTH = 100 };
    uint32_t sums[LENGTH + 1] = {7}, y;
    for (uint32_t i = 0; i < LENGTH; i++) sums[i + 1] = sums[i] + sums[i / 2];
    chain *c = chain_create(LENGTH, true);
    assert_int_equal(run(c, &(nnport_request){0}, sums[0], &y), 0);
    assert_int_equal(y, sums[LENGTH]);
    chain_free(c);
}

typedef struct {
    pthread_t thread;
    const chain *chain;
    uint32_t x, right;
} runner;

static void *run_often(void *argument) {
    runner *r = argument;
    for (uint32_t i = 0, y; i < 50; i++)
        r->right += !run(r->chain, &(nnport_request){0}, r->x, &y) && y == 41 * r->x;
    return NULL;
}

TEST(concurrent_runs_share_no_temporaries) {
    chain *c = chain_create(40, false);
    runner runners[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        runners[i] = (runner){.chain = c, .x = i};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, run_often, &runners[i]), 0);
    }
    for (uint32_t i = 0; i < THREADS; i++) pthread_join(runners[i].thread, NULL);
    for (uint32_t i = 0; i < THREADS; i++) assert_int_equal(runners[i].right, 50);
    chain_free(c);
}

static void wait_for_deadline(void *deadline, const nnport_step_profile *step) {
    (void)step;
    while (!deadline_passed(*(uint64_t *)deadline)) continue;
}

TEST(a_deadline_stops_the_run_between_operations) {
    chain *c = chain_create(2, false);
    uint32_t y;
    assert_int_equal(run(c, &(nnport_request){.deadline_ns = 1}, 1, &y),
                     ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT);
    int rc;
    do { /* again if this thread was held up before the first operation */
        uint64_t deadline = now_ns() + 1000000;
        nnport_request request = {
            .deadline_ns = deadline, .profiler = wait_for_deadline, .profiler_user = &deadline};
        rc = run(c, &request, 1, &y);
    } while (rc == ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT);
    assert_int_equal(rc, ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT);
    assert_int_equal(y, 0);
    chain_free(c);
}

static void expect_source(void *next, const nnport_step_profile *step) {
    assert_int_equal(step->source_count, 1);
    assert_int_equal(step->sources[0], (*(uint32_t *)next)++);
    assert_string_equal(step->kernel, "ADD");
}

TEST(a_run_reports_its_steps_and_its_duration) {
    chain *c = chain_create(3, false);
    uint32_t next = 10, y;
    nnport_request request = {.profiler = expect_source,
                              .profiler_user = &next,
                              .measure = true,
                              .hardware_ns = UINT64_MAX,
                              .driver_ns = UINT64_MAX};
    const uint64_t start = now_ns();
    assert_int_equal(run(c, &request, 1, &y), 0);
    assert_in_range(request.driver_ns, request.hardware_ns, now_ns() - start);
    assert_int_equal(next, 13);
    chain_free(c);
}

TEST(evaluate_takes_constants_from_the_graph) {
    chain *c = chain_create(2, false);
    const int32_t a[WIDTH] = {5}, b[WIDTH] = {-7};
    int32_t y[WIDTH];
    nnport_status st;
    assert_int_equal(
        nnport_reference_evaluate(&c->graph, 1, (const void *[]){a, b, NULL}, (void *[]){y}, &st),
        0);
    assert_int_equal(y[0], -2);
    chain_free(c);
}

TEST(an_unknown_operation_is_declined) {
    chain *c = chain_create(2, false);
    c->operations[1].code = 10000;
    nnport_verdict verdicts[2];
    assert_int_equal(driver->supports(NULL, &c->graph, verdicts, &(nnport_status){0}), 0);
    assert_true(verdicts[0].taken);
    assert_false(verdicts[1].taken);
    chain_free(c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_chain_needs_two_temporaries),
        cmocka_unit_test(a_temporary_lasts_until_its_last_reader),
        cmocka_unit_test(concurrent_runs_share_no_temporaries),
        cmocka_unit_test(a_deadline_stops_the_run_between_operations),
        cmocka_unit_test(a_run_reports_its_steps_and_its_duration),
        cmocka_unit_test(evaluate_takes_constants_from_the_graph),
        cmocka_unit_test(an_unknown_operation_is_declined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
