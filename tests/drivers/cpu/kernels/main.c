/* The kernel checker: check_kernels [--time] [--seed N] [--trials N] [NAME].
 *
 * It runs every kernel of every instruction set against the portable one, on random shapes between
 * guard pages. Sets are also built on an emulation of their intrinsics, so that those which the
 * machine lacks are checked too. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "drivers/cpu/isa.h"
#include "drivers/cpu/kernels/families.h"
#include "drivers/cpu/kernels/trial.h"

enum { MAX_SETS = 16 };

#ifdef WITH_EMULATED_X86
ALL_FAMILIES(DECLARE_FAMILY, emulated_avx2)
SHORT_FAMILIES(DECLARE_FAMILY, emulated_avx2)
DOT_FAMILIES(DECLARE_FAMILY, emulated_avxvnni)
SHORT_FAMILIES(DECLARE_FAMILY, emulated_avxvnni)
ALL_FAMILIES(DECLARE_FAMILY, emulated_avx512bw)
SHORT_FAMILIES(DECLARE_FAMILY, emulated_avx512bw)
DECLARE_FAMILY(vbmi, emulated_avx512bw)
DOT_FAMILIES(DECLARE_FAMILY, emulated_avx512)
SHORT_FAMILIES(DECLARE_FAMILY, emulated_avx512)
AMX_FAMILIES(DECLARE_FAMILY, emulated_amx)

/* Names a set, and starts the next as a copy of it. */
static kernels *next_set(kernels *k, const char *name) {
    k->name = name;
    k[1] = k[0];
    return k + 1;
}

static size_t add_emulated_sets(kernels *first) {
    kernels *k = first;
    ALL_FAMILIES(CALL_FAMILY, emulated_avx2)
    SHORT_FAMILIES(CALL_FAMILY, emulated_avx2)
    k = next_set(k, "avx2 (emulated)");
    DOT_FAMILIES(CALL_FAMILY, emulated_avxvnni)
    SHORT_FAMILIES(CALL_FAMILY, emulated_avxvnni)
    k = next_set(k, "avxvnni (emulated)");
    ALL_FAMILIES(CALL_FAMILY, emulated_avx512bw)
    SHORT_FAMILIES(CALL_FAMILY, emulated_avx512bw)
    k = next_set(k, "avx512bw (emulated)");
    DOT_FAMILIES(CALL_FAMILY, emulated_avx512)
    SHORT_FAMILIES(CALL_FAMILY, emulated_avx512)
    CALL_FAMILY(vbmi, emulated_avx512bw)
    k = next_set(k, "avx512 (emulated)");
    AMX_FAMILIES(CALL_FAMILY, emulated_amx)
    return (size_t)(next_set(k, "amx (emulated)") - first);
}
#else
static size_t add_emulated_sets(kernels *k) { return (void)k, 0; }
#endif

static void release(trial *t) {
    for (size_t i = 0; i < t->buffer_count; i++)
        munmap(t->buffers[i].mapping, t->buffers[i].mapped);
}

static bool equal(const buffer *expected, const buffer *actual) {
    for (size_t i = 0; expected->tolerance < 0 && i < expected->bytes; i++)
        if (expected->data[i] != actual->data[i])
            return printf("byte %zu is %d, not %d\n", i, (uint8_t)actual->data[i],
                          (uint8_t)expected->data[i]),
                   false;
    for (size_t i = 0; expected->tolerance >= 0 && i < expected->bytes / sizeof(float); i++) {
        const float e = ((const float *)expected->data)[i], a = ((const float *)actual->data)[i];
        if (a != e && !(isnan(a) && isnan(e)) &&
            !(fabsf(a - e) <= expected->tolerance * (1 + fabsf(e))))
            return printf("element %zu is %.9g, not %.9g\n", i, a, e), false;
    }
    return true;
}

static bool agrees(const check *c, const kernels *k, uint64_t seed) {
    trial expected = {portable_kernels(), c->variant, seed}, actual = {k, c->variant, seed};
    c->run(&expected);
    c->run(&actual);
    bool same = true, compared = false;
    for (size_t i = 0; i < expected.buffer_count && same; i++)
        if (expected.buffers[i].compared)
            compared = true, same = equal(&expected.buffers[i], &actual.buffers[i]);
    release(&expected);
    release(&actual);
    return same && compared;
}

static void time_check(const check *c, const kernels *sets, size_t count) {
    printf("%-22s", c->name);
    for (size_t i = 0; i < count; i++) {
        trial t = {&sets[i], c->variant, 1, true};
        c->run(&t);
        release(&t);
        printf("  %s %8.0f ns", sets[i].name, t.nanoseconds);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"time", 0, NULL, 't'}, {"seed", 1, NULL, 's'}, {"trials", 1, NULL, 'n'}, {0}};
    unsigned long seed = 1, trials = 100, passed = 0, failed = 0;
    bool timing = false, matched = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?') return 2;
        if (option == 't')
            timing = true;
        else
            *(option == 's' ? &seed : &trials) = strtoul(optarg, NULL, 10);
    }
    static kernels sets[MAX_SETS];
    size_t count = 0;
    for (const kernels *k; (k = nnport_usable_kernels(count));) sets[count++] = *k;
    if (!timing) count += add_emulated_sets(sets + count);

    static const check *const families[] = {product_checks, element_checks, sequence_checks,
                                            transformer_checks};
    for (size_t f = 0; f < COUNT_OF(families); f++)
        for (const check *c = families[f]; c->run; c++) {
            if (optind < argc && !strstr(c->name, argv[optind])) continue;
            matched = true;
            if (timing) time_check(c, sets, count);
            for (size_t s = 1; s < count && !timing; s++) {
                unsigned long n = 0;
                while (n < trials && agrees(c, &sets[s], seed + n)) n++;
                if (n < trials)
                    printf("FAILED: %s on %s; repeat with --seed %lu --trials 1\n", c->name,
                           sets[s].name, seed + n);
                ++*(n < trials ? &failed : &passed);
            }
        }
    if (!matched) return fprintf(stderr, "no kernel's name contains \"%s\"\n", argv[optind]), 2;
    if (!timing) printf("%lu kernels agree with the portable ones, %lu do not\n", passed, failed);
    return failed != 0;
}
