/* Whatever a helper answers, the stand-in keeps the promises that its caller's memory rests on.
 * Every buffer here is allocated at its exact size, for AddressSanitizer to guard. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drivers/remote/remote.h"
#include "support/check.h"

enum { SEEDS = 80, RUNS = 8, LENGTH = 12 };

static const nnport_operand operands[] = {
    {ANEURALNETWORKS_TENSOR_FLOAT32, NNPORT_INPUT, {1, {3}}},
    {ANEURALNETWORKS_TENSOR_FLOAT32, NNPORT_OUTPUT, {1, {3}}}};
static const nnport_operation operation = {ANEURALNETWORKS_RELU, 0, 1, 1, 1};
static const uint32_t indices[] = {0, 1};
static const nnport_graph graph = {sizeof graph, 0,          2,       1,       2,          1, 1, 0,
                                   operands,     &operation, indices, indices, indices + 1};

static unsigned accepted, refused, steps;

static void check_text(const char *text, size_t size) {
    assert_in_range(strlen(text), 0, size - 1);
    for (; *text; text++) assert_true((unsigned char)*text >= ' ');
}

static bool succeeded(int rc, const nnport_status *st) {
    if (rc) check_text(st->why, sizeof st->why);
    ++*(rc ? &refused : &accepted);
    return !rc;
}

static void check_step(void *user, const nnport_step_profile *step) {
    (void)user;
    check_text(step->kernel, 128);
    for (uint32_t i = 0; i < step->source_count; i++)
        assert_in_range(step->sources[i], 0, operation.source);
    steps++;
}

static void check_description(const nnport_driver *d) {
    nnport_device_info info;
    assert_int_equal(d->describe(d->context, NULL, &info, NULL), 0);
    check_text(info.name, 128);
    check_text(info.description, 512);
    assert_in_range(info.extension_count, 0, NNPORT_MAX_EXTENSIONS);
    for (uint32_t i = 0; i < info.extension_count; i++) {
        check_text(info.extensions[i].name, 128);
        assert_in_range(info.extensions[i].type_count, 0, NNPORT_MAX_EXTENSION_TYPES);
    }
}

static void check_prepared(const nnport_driver *d, void *prepared) {
    nnport_status st;
    void *in = calloc(1, LENGTH), *out = malloc(LENGTH), *saved;
    size_t length;
    for (int i = 0; i < RUNS; i++) {
        nnport_argument arguments[] = {{in, LENGTH, operands[0].shape},
                                       {out, LENGTH, operands[1].shape}};
        nnport_request request = {sizeof request, 1, arguments, arguments + 1,
                                  .profiler = i % 2 ? check_step : NULL};
        if (succeeded(d->execute(prepared, &request, &st), &st))
            assert_in_range(arguments[1].shape.rank, 0, NNPORT_MAX_RANK);
        assert_true(arguments[1].data == out && arguments[1].length == LENGTH &&
                    arguments[0].shape.dim[0] == 3);
        assert_memory_equal(in, (char[LENGTH]){0}, LENGTH);
    }
    if (d->save && succeeded(d->save(prepared, &saved, &length, &st), &st)) free(saved);
    d->release(prepared);
    free(in);
    free(out);
}

static void check_driver(const nnport_driver *d) {
    nnport_status st;
    nnport_verdict *verdict = malloc(sizeof *verdict);
    void *prepared;
    check_description(d);
    if (succeeded(d->supports(d->context, &graph, verdict, &st), &st)) {
        assert_in_range(*(const unsigned char *)&verdict->taken, 0, 1);
        check_text(verdict->why_not, sizeof verdict->why_not);
    }
    free(verdict);
    const nnport_prepare_options options = {sizeof options};
    if (succeeded(d->prepare(d->context, &graph, &options, &prepared, &st), &st))
        check_prepared(d, prepared);
}

TEST(noise_from_a_helper_stays_within_bounds) {
    const int lowest_free = dup(STDIN_FILENO);
    close(lowest_free);
    for (int seed = 0; seed < SEEDS; seed++) {
        char argument[16];
        snprintf(argument, sizeof argument, "%d", seed);
        nnport_driver driver;
        nnport_status st;
        if (!succeeded(nnport_remote_open(LIAR_PATH, argument, &driver, &st), &st)) continue;
        check_driver(&driver);
        nnport_remote_close(&driver);
    }
    assert_true(accepted > SEEDS && refused > SEEDS && steps > 0);
    assert_int_equal(dup(STDIN_FILENO), lowest_free);
}

TEST(a_helper_that_cannot_start_has_a_reason) {
    nnport_driver driver;
    nnport_status st;
    assert_int_equal(nnport_remote_open("/nonexistent/nnport-host", "x.so", &driver, &st),
                     ANEURALNETWORKS_OP_FAILED);
    assert_non_null(strstr(st.why, "cannot start /nonexistent/nnport-host"));
    assert_int_equal(nnport_remote_open("/bin/false", "x.so", &driver, &st),
                     ANEURALNETWORKS_DEAD_OBJECT);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(noise_from_a_helper_stays_within_bounds),
                                       cmocka_unit_test(a_helper_that_cannot_start_has_a_reason)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
