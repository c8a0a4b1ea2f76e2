/* Arenas, on a kernel that moves only what lies within one mapping, as Linux did before 6.17. */
#include "base/pages.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/check.h"

enum { MIB = 1 << 20 };

static int moves_left;

static bool is_in_one_mapping(uintptr_t start, size_t bytes) {
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    bool found = false;
    for (char line[512], *rest; !found && fgets(line, sizeof line, maps);)
        found = strtoull(line, &rest, 16) <= start && start + bytes <= strtoull(rest + 1, NULL, 16);
    fclose(maps);
    return found;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *mremap(void *from, size_t bytes, size_t new_bytes, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *to = va_arg(rest, void *);
    va_end(rest);
    if (moves_left-- && is_in_one_mapping((uintptr_t)from, bytes))
        return syscall(SYS_mremap, from, bytes, new_bytes, flags, to) == -1 ? MAP_FAILED : to;
    errno = EFAULT;
    return MAP_FAILED;
}

static bool borrow_and_fill(arenas *all, size_t bytes) {
    arena *a = nnport_borrow_arena(all, bytes, bytes / 2);
    if (!a) return false;
    memset(a->data, 1, bytes);
    nnport_return_arena(all, a);
    return true;
}

static void an_arena_grows_again_and_again(void **unused) {
    (void)unused;
    static arenas all;
    moves_left = 1000;
    for (size_t bytes = MIB; bytes < 30 * MIB; bytes += 3 * MIB + 100)
        assert_true(borrow_and_fill(&all, bytes));
    assert_true(moves_left < 1000);
    nnport_free_arenas(&all);
}

static void a_move_that_fails_costs_one_run(void **unused) {
    (void)unused;
    static arenas all;
    assert_true(borrow_and_fill(&all, 7 * MIB));
    moves_left = 1;
    assert_false(borrow_and_fill(&all, 12 * MIB));
    assert_true(borrow_and_fill(&all, 12 * MIB));
    nnport_free_arenas(&all);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_arena_grows_again_and_again),
                                       cmocka_unit_test(a_move_that_fails_costs_one_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
