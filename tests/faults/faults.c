#include "faults/faults.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

static struct {
    void (*story)(void);
    long victim;
    bool lasting, blamed;
} run;

void starve(void) {
    nnport_set_last_error("");
    faults.armed = true;
}

static unsigned causes_of(int code) {
    switch (code) {
    case ANEURALNETWORKS_OUT_OF_MEMORY: return NO_MEMORY | NO_MAPPING;
    case ANEURALNETWORKS_UNMAPPABLE: return NO_MAPPING;
    case ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT:
        return NO_THREAD | NO_MEMORY | NO_MAPPING | NO_DESCRIPTOR;
    case ANEURALNETWORKS_OP_FAILED: return NO_THREAD | NO_DESCRIPTOR;
    default: return 0;
    }
}

bool was_starved(int result, const char *expression, const char *file, int line) {
    faults.armed = false;
    if (faults.countdown < 0) faults.lasting = false;
    if (!result) return false;
    if (run.blamed || !(causes_of(result) & faults.struck) || !*nnport_last_error()) {
        fprintf(stderr,
                "%s:%d: %s gave %d%s, with request %ld%s failing (kinds %#x); reason: \"%s\"\n",
                file, line, expression, result, run.blamed ? " after an earlier failure" : "",
                run.victim, run.lasting ? " and the rest" : "", faults.struck, nnport_last_error());
        _fail(file, line);
    }
    return run.blamed = true;
}

/* Returns the kinds that were failed: none if the story ended before the victim. */
static unsigned tell(void) {
    faults.countdown = run.victim;
    faults.lasting = run.lasting;
    faults.struck = 0;
    run.blamed = false;
    run.story();
    drop_all();
    return faults.struck;
}

static unsigned for_each_victim(unsigned (*teller)(void)) {
    unsigned kinds = 0, struck;
    for (int lasting = 0; lasting < 2; lasting++)
        for (run.lasting = lasting, run.victim = 0; (struck = teller()); run.victim++)
            kinds |= struck;
    assert_true(kinds);
    return kinds;
}

/* Does `work`, and checks that it leaves nothing. */
static unsigned tidily(unsigned (*work)(void)) {
    const size_t descriptors = descriptor_count(), mappings = mapping_count();
    const long pages = faults.mapped_pages;
    const unsigned kinds = work();
    check_counts_return_to(descriptors, mappings);
    assert_int_equal(faults.mapped_pages, pages);
    return kinds;
}

static unsigned tell_all(void) { return for_each_victim(tell); }

unsigned sweep(void (*story)(void)) {
    run.story = story;
    return tidily(tell_all);
}

long requests_of(void (*story)(void)) {
    run.story = story;
    run.victim = LONG_MAX;
    tell();
    return LONG_MAX - faults.countdown;
}

static unsigned *struck_in_child;

static void child(Job *unused __attribute__((unused))) { *struck_in_child = tidily(tell); }

static unsigned tell_in_child(void) {
    in_child(child, NULL);
    return *struck_in_child;
}

unsigned sweep_afresh(void (*story)(void)) {
    struck_in_child = mmap(NULL, sizeof *struck_in_child, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(struck_in_child != MAP_FAILED);
    run.story = story;
    const unsigned kinds = for_each_victim(tell_in_child);
    munmap(struck_in_child, sizeof *struck_in_child);
    return kinds;
}
