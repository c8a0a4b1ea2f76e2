/* Failures part of the way through, for the sanitizers to watch: no leak, and no read
 * outside the file. */
#include <nnport/tflite.h>
#include <stdio.h>

#include "support/check.h"

TEST(damage_is_refused_or_harmless) {
    static uint8_t bytes[1 << 18];
    FILE *file = fopen(MODEL, "rb");
    assert_non_null(file);
    const size_t length = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    int refused = 0, opened = 0;
    /* The low byte of a small number is part of a table, and not a weight. */
    for (size_t at = 0, seen = 0; at + 4 <= length; at += 4) {
        if (!bytes[at] || bytes[at + 2] || bytes[at + 3] || seen++ % 3) continue;
        const uint8_t flip = (uint8_t)(1 << seen % 8);
        bytes[at] ^= flip;
        nnport_runner *runner;
        ++*(nnport_runner_open_bytes(bytes, length, NULL, &runner) ? &refused : &opened);
        nnport_runner_close(runner);
        bytes[at] ^= flip;
    }
    assert_true(refused > 20 && opened > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
