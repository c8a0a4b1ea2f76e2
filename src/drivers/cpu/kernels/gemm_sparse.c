/* A float product that passes over the zeros in its rows. It takes one row at a time, so each
 * multiply loads its weights. Those are a stretch of a few panels, which stays in L1 while a block
 * of rows passes. Sums are taken in the order of the plain product. */
#include "drivers/cpu/kernels/vec/vec.h"

enum { STRETCH = 64, BLOCK_ROWS = 64, MOST_PANELS = MOST_SPARSE_VECS / PANEL_VECS };
enum { STEP_BYTES = PANEL_VECS * VEC_BYTES };

/* A bit for each of up to STRETCH elements that is not zero. */
INLINE uint64_t find_numbers(const char *x, size_t count) {
    uint64_t found = 0;
    if (count >= STRETCH) {
        EACH (i, STRETCH / LANES)
            found |= (uint64_t)vi_signs(vf_load(x + i * VEC_BYTES) != 0) << i * LANES;
        return found;
    }
    for (size_t i = 0; i < count; i += LANES)
        found |= (uint64_t)vi_signs(vf_load_n(x + i * 4, MIN(LANES, count - i)) != 0) << i;
    return found;
}

INLINE const char *row_of(const gemm_job *j, size_t row) {
    return j->a[row] + j->a_offset + j->taps[0];
}

/* Judged by a few rows. The plain product is as fast at about four fifths. */
static bool has_many_zeros(const gemm_job *j) {
    const size_t samples = MIN(j->rows, 4);
    size_t numbers = 0;
    for (size_t i = 0; i < samples; i++) {
        const char *x = row_of(j, (2 * i + 1) * j->rows / (2 * samples));
        for (size_t k = 0; k < j->depth; k += STRETCH)
            numbers += (size_t)__builtin_popcountll(find_numbers(x + k * 4, j->depth - k));
    }
    return numbers * 4 < samples * j->depth * 3;
}

static bool has_finite_weights(const gemm_job *j) {
    vi marked = {0};
    for (size_t c = 0; c < j->columns; c += LANES) marked |= vf_load(j->scales + c) != 0;
    return !vi_any(marked);
}

INLINE void store_row(const gemm_job *j, size_t row, vf sums[], const int vecs) {
    const size_t last = j->columns - (size_t)(vecs - 1) * LANES;
    const vf lo = vf_splat(j->limits.lo), hi = vf_splat(j->limits.hi);
    char *c = j->c + row * j->c_pitch;
    if (j->residual) {
        const char *residual = j->residual + row * j->residual_pitch;
        EACH (v, vecs) sums[v] += vf_load_n(residual + v * VEC_BYTES, v < vecs - 1 ? LANES : last);
    }
    EACH (v, vecs)
        vf_store_n(c + v * VEC_BYTES, vf_clamp(sums[v], lo, hi), v < vecs - 1 ? LANES : last);
}

/* All its panels are whole, but perhaps the last. */
INLINE void multiply_block(const gemm_job *j, size_t top, size_t rows, const int vecs) {
    const int panels = (vecs + PANEL_VECS - 1) / PANEL_VECS;
    const size_t last_step = (size_t)(vecs - (panels - 1) * PANEL_VECS) * VEC_BYTES;
    const size_t depth = j->depth, lines = div_up(STRETCH * STEP_BYTES / 64, rows);
    vf so_far[BLOCK_ROWS][MOST_SPARSE_VECS + PANEL_VECS - 1];
    for (size_t k = 0; k < depth; k += STRETCH) {
        const char *stretches[MOST_PANELS + 1];
        EACH (i, panels)
            stretches[i] =
                j->panel + i * depth * STEP_BYTES + k * (i < panels - 1 ? STEP_BYTES : last_step);
        /* The next stretch, or the first of the panels after these. */
        size_t ahead =
            k + STRETCH < depth ? (size_t)STRETCH * STEP_BYTES : (panels * depth - k) * STEP_BYTES;
        uint64_t next = find_numbers(row_of(j, top) + k * 4, depth - k);
        for (size_t r = 0; r < rows; r++) {
            const float *x = (const float *)row_of(j, top + r) + k;
            uint64_t numbers = next;
            if (r + 1 < rows) next = find_numbers(row_of(j, top + r + 1) + k * 4, depth - k);
            for (size_t line = 0; j->prefetch && line < lines; line++, ahead += 64)
                EACH (i, panels) __builtin_prefetch(stretches[i] + ahead, 0, 2);
            vf sums[MOST_SPARSE_VECS + PANEL_VECS - 1];
            const char *start = k ? (const char *)so_far[r] : j->bias;
            EACH (v, vecs) sums[v] = vf_load(start + v * VEC_BYTES);
            for (; numbers; numbers &= numbers - 1) {
                const size_t at = (size_t)__builtin_ctzll(numbers);
                const vf element = vf_splat(x[at]);
                EACH (v, vecs) {
                    const int i = v / PANEL_VECS;
                    const char *step =
                        stretches[i] + at * (i < panels - 1 ? STEP_BYTES : last_step);
                    sums[v] = vf_fma(element, vf_load(step + v % PANEL_VECS * VEC_BYTES), sums[v]);
                }
            }
            if (k + STRETCH < depth)
                EACH (v, vecs) so_far[r][v] = sums[v];
            else
                store_row(j, top + r, sums, vecs);
        }
    }
}

static __attribute__((noinline)) void multiply_panels(const gemm_job *j) {
    const size_t vecs = div_up(j->columns, LANES);
    const size_t height = div_up(j->rows, div_up(j->rows, BLOCK_ROWS));
    for (size_t top = 0; top < j->rows; top += height)
        EACH (extra, MOST_SPARSE_VECS + PANEL_VECS - FEWEST_SPARSE_VECS + 1)
            if (vecs == (size_t)FEWEST_SPARSE_VECS - 1 + extra)
                multiply_block(j, top, MIN(height, j->rows - top), FEWEST_SPARSE_VECS - 1 + extra);
}

_Static_assert(PANEL_VECS != 3 || (MOST_PANELS + 1) / 2 * PANEL_VECS >= FEWEST_SPARSE_VECS - 1,
               "multiply_panels has a kernel for the least of the lots");

/* Deals the whole panels evenly. A narrow one at the end joins the last lot. */
static bool skip_zeros(const gemm_job *job) {
    const size_t vecs = div_up(job->columns, LANES);
    if (vecs < FEWEST_SPARSE_VECS || !has_many_zeros(job) || !has_finite_weights(job)) return false;
    gemm_job j = *job;
    size_t panels = vecs / PANEL_VECS, left = job->columns;
    for (size_t lots = div_up(panels, MOST_PANELS); lots; lots--) {
        const size_t taken = div_up(panels, lots);
        j.columns = lots > 1 ? taken * PANEL_VECS * LANES : left;
        multiply_panels(&j);
        if (lots == 1) break;
        panels -= taken;
        left -= j.columns;
        j.panel += taken * j.depth * STEP_BYTES;
        j.bias = (const float *)j.bias + j.columns;
        j.c += j.columns * sizeof(float);
        if (j.residual) j.residual += j.columns * sizeof(float);
    }
    return true;
}

/* It needs a load for each multiply, and is known to pay only with AVX2, whose panels these are. */
FAMILY(gemm_sparse) {
    k->product[FORMAT_SPARSE_F32].skip_zeros = PANEL_VECS == 3 && LANES == 8 ? skip_zeros : NULL;
}
