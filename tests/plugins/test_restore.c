/* The example driver refuses saved bytes that would lead it outside its memory, as a forged
 * cache file's may. */
#include <stdlib.h>
#include <string.h>

#include "base/plugin.h"
#include "support/check.h"

enum { X, MIDDLE, Y, TOTAL, PLACES };

static const nnport_operand operands[] = {
    [X] = {ANEURALNETWORKS_TENSOR_FLOAT32, NNPORT_INPUT, {1, {3}}},
    [MIDDLE] = {ANEURALNETWORKS_TENSOR_FLOAT32, NNPORT_TEMPORARY, {1, {3}}},
    [Y] = {ANEURALNETWORKS_TENSOR_FLOAT32, NNPORT_OUTPUT, {1, {3}}}};
static const nnport_operation operations[] = {{ANEURALNETWORKS_PRELU, 0, 2, 1},
                                              {ANEURALNETWORKS_PRELU, 3, 2, 1}};
static const uint32_t indices[] = {X, X, MIDDLE, MIDDLE, X, Y};
static const nnport_graph graph = {sizeof graph, 0,          3,       2,       6,          1, 1, 0,
                                   operands,     operations, indices, indices, indices + 5};

TEST(each_forged_place_is_refused) {
    const nnport_driver *d = nnport_plugin();
    const nnport_host host = nnport_host_table();
    const nnport_prepare_options options = {sizeof options};
    nnport_status st;
    void *prepared, *saved;
    size_t length, places[PLACES];
    assert_int_equal(d->describe(NULL, &host, &(nnport_device_info){0}, &st), 0);
    assert_int_equal(d->prepare(NULL, &graph, &options, &prepared, &st), 0);
    assert_true(!d->save(prepared, &saved, &length, &st) && length == sizeof places);
    d->release(prepared);
    for (int i = 0; i < 2 * PLACES; i++) {
        memcpy(places, saved, length);
        places[i / 2] += i % 2 ? 1 : SIZE_MAX;
        assert_int_equal(d->restore(NULL, &graph, &options, places, length, &prepared, &st),
                         ANEURALNETWORKS_BAD_DATA);
    }
    assert_int_equal(d->restore(NULL, &graph, &options, saved, length, &prepared, &st), 0);
    d->release(prepared);
    free(saved);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_forged_place_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
