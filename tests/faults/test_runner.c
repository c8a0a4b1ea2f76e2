/* The .tflite runner, with each request failing. NNPORT_FAULT_MODELS, a glob pattern, asks for
 * those files in place of the demo's: from a path and from bytes, and on both built-in devices. */
#include <glob.h>
#include <nnport/tflite.h>
#include <stdio.h>
#include <stdlib.h>

#include "faults/faults.h"

enum { MOST_REQUESTS = 2000 };

static struct {
    const char *path;
    nnport_runner_options options;
    uint8_t bytes[1 << 20];
    size_t length;   /* 0 to open the path */
    uint64_t answer; /* a hash of the outputs */
} model;

static uint64_t hash_outputs(const nnport_runner *runner) {
    uint64_t hash = 1;
    const nnport_runner_tensor *out;
    for (uint32_t i = 0; (out = nnport_runner_output(runner, i)); i++)
        for (size_t k = 0; k < out->length; k++) hash = hash * 31 + ((const uint8_t *)out->data)[k];
    return hash | 1;
}

static int open_model(nnport_runner **runner) {
    return model.length
               ? nnport_runner_open_bytes(model.bytes, model.length, &model.options, runner)
               : nnport_runner_open(model.path, &model.options, runner);
}

/* Only the demo's model is sure to take another batch size, and inputs that are not zero. */
static void open_and_run(void) {
    nnport_runner *runner;
    while (STARVED(open_model(&runner))) assert_null(runner);
    if (!strcmp(model.path, DEMO_MODEL)) {
        nnport_shape shape = nnport_runner_input(runner, 0)->shape;
        shape.dim[0] = 2;
        while (STARVED(nnport_runner_resize(runner, 0, &shape))) continue;
        memset(nnport_runner_input(runner, 0)->data, 0x3c, nnport_runner_input(runner, 0)->length);
    }
    while (STARVED(nnport_runner_run(runner))) continue;
    if (!model.answer) model.answer = hash_outputs(runner);
    assert_int_equal(hash_outputs(runner), model.answer);
    nnport_runner_close(runner);
}

/* Returns whether the model could be swept: it must run on zeros when nothing fails. */
static bool sweep_model(const char *path, const char *device, bool from_bytes) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    model.length = from_bytes ? fread(model.bytes, 1, sizeof model.bytes, file) : 0;
    fclose(file);
    model.path = path;
    model.options = (nnport_runner_options){sizeof model.options, .threads = 1, .device = device};
    model.answer = 0;
    nnport_runner *runner;
    const bool runs = !open_model(&runner) && !nnport_runner_run(runner);
    nnport_runner_close(runner);
    alarm(10 * HANG_SECONDS);
    const long requests = runs ? requests_of(open_and_run) : 0;
    print_message("%s: %ld requests%s\n", path, requests,
                  requests > MOST_REQUESTS ? ", too many to sweep" : "");
    if (!requests || requests > MOST_REQUESTS) return false;
    assert_int_equal(sweep(open_and_run), NO_MEMORY | NO_MAPPING | NO_DESCRIPTOR);
    return true;
}

API_TEST(opening_resizing_and_running) {
    const char *pattern = getenv("NNPORT_FAULT_MODELS");
    glob_t found;
    size_t swept = 0, on_reference = 0;
    puppet.absent = true;
    assert_int_equal(glob(pattern ? pattern : DEMO_MODEL, GLOB_NOCHECK, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        swept += sweep_model(found.gl_pathv[i], NULL, false);
        if (pattern) on_reference += sweep_model(found.gl_pathv[i], "nnapi-reference", true);
    }
    print_message("%zu of %zu models ran and were swept, and %zu on the reference\n", swept,
                  found.gl_pathc, on_reference);
    assert_true(swept > found.gl_pathc / 2);
    assert_true(!pattern || on_reference > found.gl_pathc / 2);
    globfree(&found);
}
