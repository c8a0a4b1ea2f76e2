/* Large models compile and run: nothing recurses on their depth, or takes time that grows faster
 * than they do. */
#include "support/fixtures.h"

API_TEST(a_hundred_thousand_layers_run_on_each_device) {
    Model *model = deep_model(100000);
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        Job *job = new_job(compile(model, built_in_devices[i]));
        assert_int_equal(compute(job, SYNC), 0);
        ANSWERED(job, 0);
    }
}
