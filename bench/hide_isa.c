/* Hides instruction sets from the calling process, for engines that have no cap of their own. The
 * kernel makes CPUID fault, and the handler answers in its place. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* Takes a cap of NNPORT_ISA. Returns 0, or -1 and errno if this processor or kernel cannot make
 * CPUID fault. */
__attribute__((visibility("default"))) int hide_sets_above(const char *isa);

/* Bits of leaf 7, by subleaf and by register from EAX to EDX. */
typedef unsigned features[2][4];
static const features amx = {{0, 0, 0, 0x03400000}, {0x00200000, 0, 0, 0x00000100}};
static const features avx512 = {{0, 0xdc230000, 0x00005842, 0x0080010c},
                                {0x00000020, 0, 0, 0x00080000}};
static const features avxvnni = {{0}, {0x00000010, 0, 0, 0x00000410}};
static features hidden;

static void hide(const features set) {
    for (int i = 0; i < 8; i++) hidden[i / 4][i % 4] |= set[i / 4][i % 4];
}

static long allow_cpuid(long allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    static const int names[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX};
    static const unsigned char cpuid[] = {0x0f, 0xa2};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the register holds an address
    const void *instruction = (const void *)registers[REG_RIP];
    if (info->si_code != SI_KERNEL || memcmp(instruction, cpuid, sizeof cpuid) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    const unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX];
    unsigned r[4];
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, r[0], r[1], r[2], r[3]);
    allow_cpuid(0);
    for (int i = 0; i < 4; i++)
        registers[names[i]] = leaf == 7 && subleaf < 2 ? r[i] & ~hidden[subleaf][i] : r[i];
    registers[REG_RIP] += sizeof cpuid;
}

int hide_sets_above(const char *isa) {
    hide(amx);
    if (strcmp(isa, "avx512")) hide(avx512);
    if (!strcmp(isa, "avx2")) hide(avxvnni);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    return (int)allow_cpuid(0);
}
