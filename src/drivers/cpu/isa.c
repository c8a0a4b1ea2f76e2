#include "drivers/cpu/isa.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "drivers/cpu/cpu.h"
#include "drivers/cpu/kernels/families.h"
#include "drivers/cpu/thread_state.h"

/* Each of these fills the table and returns true, if the machine has its set. */
ALL_FAMILIES(DECLARE_FAMILY, portable)
DECLARE_FAMILY(rules, portable)
SHORT_FAMILIES(DECLARE_FAMILY, portable)

static bool use_portable(kernels *k) {
    ALL_FAMILIES(CALL_FAMILY, portable)
    CALL_FAMILY(rules, portable)
    SHORT_FAMILIES(CALL_FAMILY, portable)
    return true;
}

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

ALL_FAMILIES(DECLARE_FAMILY, avx2)
DECLARE_FAMILY(rules, avx2)
SHORT_FAMILIES(DECLARE_FAMILY, avx2)
DOT_FAMILIES(DECLARE_FAMILY, avxvnni)
SHORT_FAMILIES(DECLARE_FAMILY, avxvnni)
ALL_FAMILIES(DECLARE_FAMILY, avx512bw)
DECLARE_FAMILY(rules, avx512bw)
SHORT_FAMILIES(DECLARE_FAMILY, avx512bw)
DECLARE_FAMILY(vbmi, avx512bw)
DOT_FAMILIES(DECLARE_FAMILY, avx512)
SHORT_FAMILIES(DECLARE_FAMILY, avx512)
AMX_FAMILIES(DECLARE_FAMILY, amx)

/* For the features that not every compiler has a name for. */
static unsigned cpuid_register(unsigned leaf, unsigned subleaf, int index) {
    unsigned r[4] = {0};
    __get_cpuid_count(leaf, subleaf, &r[0], &r[1], &r[2], &r[3]);
    return r[index];
}

static bool use_avx2(kernels *k) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !(cpuid_register(1, 0, 2) & bit_F16C))
        return false;
    ALL_FAMILIES(CALL_FAMILY, avx2)
    CALL_FAMILY(rules, avx2)
    SHORT_FAMILIES(CALL_FAMILY, avx2)
    return true;
}

#ifdef BEYOND_AVX2
static bool use_avxvnni(kernels *k) {
    if (!(cpuid_register(7, 1, 0) & bit_AVXVNNI) || !use_avx2(k)) return false;
    DOT_FAMILIES(CALL_FAMILY, avxvnni)
    SHORT_FAMILIES(CALL_FAMILY, avxvnni)
    return true;
}

static bool use_avx512bw(kernels *k) {
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return false;
    ALL_FAMILIES(CALL_FAMILY, avx512bw)
    CALL_FAMILY(rules, avx512bw)
    SHORT_FAMILIES(CALL_FAMILY, avx512bw)
    return true;
}

static bool use_avx512(kernels *k) {
    if (!__builtin_cpu_supports("avx512vnni") || !use_avx512bw(k)) return false;
    DOT_FAMILIES(CALL_FAMILY, avx512)
    SHORT_FAMILIES(CALL_FAMILY, avx512)
    if (__builtin_cpu_supports("avx512vbmi")) CALL_FAMILY(vbmi, avx512bw)
    return true;
}

static bool use_amx(kernels *k) {
    enum { TILE_AND_INT8 = 3 << 24 };
    if ((cpuid_register(7, 0, 3) & TILE_AND_INT8) != TILE_AND_INT8 || !use_avx512(k)) return false;
    AMX_FAMILIES(CALL_FAMILY, amx)
    return true;
}
#else
static bool use_none(kernels *k) { return !k; }
#define use_avxvnni use_none
#define use_avx512bw use_none
#define use_avx512 use_none
#define use_amx use_none
#endif

static bool amx_is_permitted;

/* Linux has a process ask first, as the registers make the frame of a signal 8 KiB larger. */
static void ask_for_amx(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    amx_is_permitted = !syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA);
}

static bool may_use_amx(void) {
    static pthread_once_t asked = PTHREAD_ONCE_INIT;
    pthread_once(&asked, ask_for_amx);
    return amx_is_permitted;
}
#elif defined(__aarch64__)
#include <asm/hwcap.h> /* an older glibc does not name every feature */
#include <sys/auxv.h>

ALL_FAMILIES(DECLARE_FAMILY, neon)
DECLARE_FAMILY(rules, neon)
DOT_FAMILIES(DECLARE_FAMILY, dotprod)
DECLARE_FAMILY(gemm_halves, dotprod)
DOT_FAMILIES(DECLARE_FAMILY, i8mm)

static bool use_neon(kernels *k) {
    ALL_FAMILIES(CALL_FAMILY, neon)
    CALL_FAMILY(rules, neon)
    k->looks_up_fast = true;
    return true;
}

static bool use_dotprod(kernels *k) {
    if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP) || !use_neon(k)) return false;
    DOT_FAMILIES(CALL_FAMILY, dotprod)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) CALL_FAMILY(gemm_halves, dotprod)
    return true;
}

static bool use_i8mm(kernels *k) {
    if (!(getauxval(AT_HWCAP2) & HWCAP2_I8MM) || !use_dotprod(k)) return false;
    DOT_FAMILIES(CALL_FAMILY, i8mm)
    return true;
}
#endif

/* Slowest first. */
static struct {
    const char *name;
    bool (*use)(kernels *k);
    bool (*is_permitted)(void); /* NULL, or called only once the set is wanted */
    kernels kernels;            /* without a name if the machine lacks the set */
} sets[] = {
    {"portable", use_portable},
#ifdef __x86_64__
    {"avx2", use_avx2},         {"avxvnni", use_avxvnni},      {"avx512bw", use_avx512bw},
    {"avx512", use_avx512},     {"amx", use_amx, may_use_amx},
#elif defined(__aarch64__)
    {"neon", use_neon},
    {"dotprod", use_dotprod},
    {"i8mm", use_i8mm},
#endif
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_size_t cap = COUNT_OF(sets) - 1;

static int set_cap(const char *name, nnport_status *st) {
    size_t i = name ? 0 : COUNT_OF(sets) - 1;
    while (name && i < COUNT_OF(sets) && strcmp(sets[i].name, name)) i++;
    if (i == COUNT_OF(sets))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "\"%s\" is not an instruction set of this build (%s to %s)", name,
                           sets[0].name, sets[i - 1].name);
    cap = i;
    return 0;
}

static void detect(void) {
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].use(&sets[i].kernels)) sets[i].kernels.name = sets[i].name;
    const char *name = getenv("NNPORT_ISA");
    nnport_status st;
    if (name && *name && set_cap(name, &st))
        nnport_log(NNPORT_LOG_ERROR, "NNPORT_ISA is ignored: %s", st.why);
}

static bool is_usable(size_t i) {
    return sets[i].kernels.name && (!sets[i].is_permitted || sets[i].is_permitted());
}

const kernels *nnport_best_kernels(void) {
    pthread_once(&once, detect);
    size_t i = cap;
    while (!is_usable(i)) i--;
    return &sets[i].kernels;
}

const kernels *nnport_usable_kernels(size_t index) {
    pthread_once(&once, detect);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (is_usable(i) && !index--) return &sets[i].kernels;
    return NULL;
}

int nnport_cpu_set_isa(const char *name, nnport_status *st) {
    pthread_once(&once, detect);
    return set_cap(name, st);
}

const char *nnport_cpu_isa(void) { return nnport_best_kernels()->name; }

/* The best of many short bursts, so that an interruption does not lower it. */
static double peak_of(uint64_t (*spin)(size_t rounds)) {
    double best = 0;
    for (const uint64_t end = now_ns() + 50000000; now_ns() < end;) {
        const uint64_t start = now_ns(), count = spin(20000);
        const double rate = (double)count * 1e9 / (double)(now_ns() - start + 1);
        best = MAX(best, rate);
    }
    return best;
}

void nnport_cpu_measure_peak(double *float32, double *int8) {
    const kernels *k = nnport_best_kernels();
    thread_state callers;
    enter_kernels(k, &callers);
    *float32 = peak_of(k->spin_f32);
    *int8 = peak_of(k->spin_q8);
    leave_kernels(k, &callers);
}
