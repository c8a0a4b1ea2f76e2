/* Loading a plug-in, caching, and computing on one, with each request failing. In this process the
 * device is the example driver, whose requests fail too. With NNPORT_ISOLATE=1 it is the mock, and
 * only the library's do. */
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "faults/faults.h"
#include "mock/rig.h"

static char folder[256];

static void new_folder(const char *name) {
    snprintf(folder, sizeof folder, "%s", temporary_path(name));
    assert_int_equal(mkdir(folder, 0700), 0);
}

static const char *plug_in(void) {
    if (is_isolated()) return "mock";
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_load_drivers(EXAMPLE_PATH));
    return "example";
}

/* ---- Loading. ---- */

static void load(void) {
    while (STARVED(nnport_load_drivers(folder))) continue;
    device_named("example");
}

/* A device would keep its helper. A second mock goes through all of loading, and is then refused
 * for its name. */
static int load_twin(void) {
    const int result = nnport_load_drivers(folder);
    return strstr(nnport_last_error(), "already a device named mock") ? 0 : result;
}

static void load_isolated(void) {
    while (STARVED(load_twin())) continue;
    BECAUSE("already a device");
}

MOCK_TEST(loading) {
    new_folder("drivers");
    copy_file(is_isolated() ? MOCK_PATH : EXAMPLE_PATH, temporary_path("drivers/mock.so"));
    if (is_isolated())
        assert_int_equal(sweep(load_isolated), NO_MEMORY | NO_MAPPING | NO_THREAD | NO_DESCRIPTOR);
    else
        sweep_afresh(load);
}

/* ---- Caching. ---- */

static Compilation *cached(float factor) {
    static const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN];
    Compilation *compilation = new_compilation(mock_model(factor), plug_in());
    PERSIST(Compilation_setCaching(compilation, folder, token));
    return compilation;
}

/* Returns whether the cache served. */
static bool compile_cached(float factor, bool starved) {
    Compilation *compilation = cached(factor);
    while (starved && STARVED(ANeuralNetworksCompilation_finish(compilation)))
        compilation = cached(factor);
    if (!starved) OK(Compilation_finish(compilation));
    Job *job = new_job(compilation);
    OK(Execution_compute(job->execution));
    ANSWERED(job, factor);
    return report_of(compilation).cache_hits;
}

static void check_one_file(void) {
    char pattern[sizeof folder + 2];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    assert_true(!glob(pattern, 0, NULL, &found) && found.gl_pathc == 1);
    globfree(&found);
}

static void restore(void) {
    compile_cached(2, true);
    check_one_file();
    assert_true(compile_cached(2, false));
}

/* Afterwards the old file serves, or the new one. */
static void replace(void) {
    compile_cached(3, true);
    check_one_file();
    const bool replaced = !compile_cached(2, false);
    assert_true(replaced || faults.struck);
}

MOCK_TEST(caching) {
    new_folder("cache");
    faults.countdown = LONG_MAX;
    assert_false(compile_cached(2, false));
    assert_true(sweep(restore) & sweep(replace) & NO_DESCRIPTOR);
}

/* ---- Computing. ---- */

/* A helper keeps its channels. One more, or a larger mailbox, would look like a leak. */
static void kill_helper(void) {
    drop_all();
    if (is_isolated()) signal_helper(board->pid, SIGKILL);
}

/* A worker may free its job while the next begins, which takes a second channel. */
static void each_way(void) {
    Compilation *compilation = compile(mock_model(2), plug_in());
    for (mode how = 0; how < MODE_COUNT; how++) {
        Job *job = reusable_job(compilation);
        Burst *burst = new_burst(compilation);
        if (how == BURST) PERSIST(Execution_burstCompute(job->execution, burst));
        while (how != BURST && STARVED(compute(job, how))) continue;
        ANSWERED(job, 2);
    }
    kill_helper();
    OK(Device_wait(device_named(plug_in())));
}

static void count_step(void *count, const nnport_step_profile *step) {
    *(uint32_t *)count += step->source_count;
}

static void profile(void) {
    Job *job = reusable_job(compile(mock_model(2), plug_in()));
    uint32_t operations = 0;
    EXPECT(ANEURALNETWORKS_NO_ERROR,
           nnport_execution_set_profiler(job->execution, count_step, &operations));
    PERSIST(Execution_compute(job->execution));
    ANSWERED(job, 2);
    assert_true(operations || !is_isolated());
}

/* Large enough to make a mailbox grow. Then a new helper starts. */
static void device_buffers(void) {
    enum { LENGTH = 1 << 15, BYTES = LENGTH * sizeof(float) };
    Memory *host = memory_with(scratch(BYTES), BYTES), *buffer = NULL;
    MemoryDesc *desc = new_desc();
    OK(MemoryDesc_addInputRole(
        desc, compile(binary_model(ANEURALNETWORKS_ADD, FLOATS(LENGTH)), plug_in()), 0, 1));
    OK(MemoryDesc_finish(desc));
    PERSIST(Memory_createFromDesc(desc, &buffer));
    KEEP(buffer);
    PERSIST(Memory_copy(host, buffer));
    PERSIST(Memory_copy(buffer, host));
    kill_helper();
    const Device *device = device_named(plug_in());
    PERSIST(Device_wait(device));
}

MOCK_TEST(computing) {
    faults.countdown = LONG_MAX;
    each_way(); /* which starts the threads that stay */
    sweep(each_way);
    sweep(profile);
    sweep(device_buffers);
}
