/* The quantised matrix product on AMX. Rows that are too few, too short or too scattered for that
 * go to the kernel of VNNI, which gives the same bytes. */
#include "drivers/cpu/kernels/block_weights.h"
#include "drivers/cpu/kernels/store_q8.h"
#include "drivers/cpu/kernels/x86/amx_registers.h"

static void (*multiply_by_vnni)(const gemm_job *job);

typedef struct {
    const vi *sums;
    size_t top, end;
} backlog;

INLINE void finish_rows(const gemm_job *j, backlog *b, const int rows, const int vecs) {
    vi acc[4][4];
    EACH (r, rows)
        EACH (v, vecs)
            acc[r][v] = vi_add(*b->sums++, vi_load((const int32_t *)j->bias + v * LANES));
    EACH (r, rows) prefetch_results(j, b->top + r, vecs * LANES);
    requantise_tile(j, b->top, acc, rows, vecs);
    b->top += rows;
}

INLINE bool work_off(const gemm_job *j, backlog *b, const int vecs) {
    if (b->top == b->end) return false;
    if (b->top + rows_in_group(vecs) <= b->end)
        finish_rows(j, b, rows_in_group(vecs), vecs);
    else
        while (b->top < b->end) finish_rows(j, b, 1, vecs);
    return true;
}

#include "drivers/cpu/kernels/x86/amx.h"

/* Rows that are evenly spaced: a row of the image, or several with nothing between them. */
typedef struct {
    size_t begin, end;
    ptrdiff_t pitch;
} even_rows;

static even_rows even_rows_from(const gemm_job *j, size_t top) {
    enum { AT_ONCE = VEC_BYTES / sizeof(char *) };
    if (j->rows - top < 2) return (even_rows){top, j->rows};
    const ptrdiff_t pitch = j->a[top + 1] - j->a[top];
    size_t end = top + 2;
    typedef int64_t longs __attribute__((vector_size(VEC_BYTES)));
    while (end + AT_ONCE <= j->rows &&
           !vi_any((vi)((longs)vi_load(j->a + end) - (longs)vi_load(j->a + end - 1) - pitch)))
        end += AT_ONCE;
    while (end < j->rows && j->a[end] - j->a[end - 1] == pitch) end++;
    return (even_rows){top, end, pitch};
}

static void leave_to_vnni(const gemm_job *j, size_t begin, size_t end) {
    gemm_job part = *j;
    part.a += begin;
    part.rows = end - begin;
    part.c += begin * j->c_pitch;
    if (j->residual) part.residual += begin * j->residual_pitch;
    if (j->row_terms) part.row_terms += begin;
    part.prefetch = 0;
    multiply_by_vnni(&part);
}

/* Takes the rows from *top, and as many before them as fill the strip, which so begins at *start.
 * Returns false if their run is too short. */
INLINE bool take_strip(const gemm_job *j, even_rows *run, size_t height, size_t *top, strip *s,
                       size_t *start) {
    if (*top == run->end) *run = even_rows_from(j, *top);
    if (run->end - run->begin < height) return false;
    *start = MIN(*top, run->end - height);
    *top = *start + height;
    *s = (strip){j->a[*start] + j->a_offset, run->pitch};
    return true;
}

INLINE void multiply_rows(const gemm_job *job, even_rows run, size_t height, const int vecs) {
    const gemm_job j = *job; /* which no store can change, so it stays in registers */
    right_side b = {j.panel,
                    j.taps,
                    j.tap_count,
                    j.depth,
                    slice_run(j.depth),
                    .ahead = j.panel + j.tap_count * j.depth * vecs * VEC_BYTES};
    spread_side_work(&b, height, div_up(j.rows, 2 * height), j.prefetch, vecs);
    shape_registers(height, b.slices.steps);
    vi sums[2][2 * STRIP_ROWS * MAX_VECS];
    backlog waiting = {0};
    for (size_t top = 0, turn = 0; top < j.rows;) {
        const size_t begin = top;
        size_t first, second;
        strip s[2] = {0};
        if (!take_strip(job, &run, height, &top, &s[0], &first)) {
            leave_to_vnni(job, top, run.end);
            top = run.end;
            continue;
        }
        s[0].sums = sums[turn ^= 1];
        if (take_strip(job, &run, height, &top, &s[1], &second))
            s[1].sums = s[0].sums + (second - first) * vecs;
        multiply_strips(&j, &b, s, height, &waiting, vecs);
        waiting = (backlog){s[0].sums + (begin - first) * vecs, begin, top};
    }
    while (work_off(&j, &waiting, vecs)) continue;
}

/* Costs are in cycles. */
static bool gains_by_amx(const gemm_job *j, size_t height, size_t vecs) {
    enum { SLICE = 20, STRIP = 80, JOB = 150 }; /* the first two for each vector */
    const slicing s = slice_run(j->depth);
    const size_t rest = j->depth - s.count * s.steps, strips = div_up(j->rows, height);
    const size_t by_strip = j->tap_count * (s.count * SLICE + rest * height) + STRIP;
    return JOB + strips * vecs * by_strip < j->rows * vecs * j->tap_count * j->depth / 2;
}

static void multiply(const gemm_job *j) {
    if (j->rows > 2) {
        const even_rows run = even_rows_from(j, 0);
        const size_t height = strip_height(run.end), vecs = div_up(j->columns, LANES);
        if (gains_by_amx(j, height, vecs)) {
            FOR_WIDTH(vecs, multiply_rows, j, run, height);
            return;
        }
    }
    multiply_by_vnni(j);
}

static uint64_t spin(size_t rounds) {
    shape_registers(STRIP_ROWS, SLICE_STEPS);
    for (size_t round = 0; round < rounds / 8; round++) {
        AMX_DOT(0, 4, 6);
        AMX_DOT(1, 4, 7);
        AMX_DOT(2, 5, 6);
        AMX_DOT(3, 5, 7);
    }
    return rounds / 8 * 4 * STRIP_ROWS * SLICE_STEPS * VEC_BYTES;
}

FAMILY(amx_q8) {
    multiply_by_vnni = k->product[FORMAT_Q8].multiply;
    k->product[FORMAT_Q8].multiply = multiply;
    k->has_amx = true;
    k->spin_q8 = spin;
    k->gemm_i16 = NULL;
}
