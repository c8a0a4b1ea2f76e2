/* The quantised steps of by_lane.h, in three ways. Each has
 *     arrange(weights, steps, pitch)  reorders a run of one vector's four columns, as take_steps
 * reads them; spin_once(sum, x)               the bare multiply, which makes PRODUCTS products. */

typedef vi accumulator;
enum { ROW_FLIP = DOT_CENTRE };

#if defined(__ARM_FEATURE_MATMUL_INT8)
/* usmmla multiplies two rows by two columns, two steps deep. Of each two rows' accumulators, the
 * first keeps columns 0 and 1 of both rows and the second columns 2 and 3. An odd row is paired
 * with itself. */
#define ACCUMULATORS 18 /* so that the tallest tiles are even */
enum { PRODUCTS = 32 };

INLINE vi low_halves(vi a, vi b) { return (vi)vzip1q_s64((int64x2_t)a, (int64x2_t)b); }
INLINE vi high_halves(vi a, vi b) { return (vi)vzip2q_s64((int64x2_t)a, (int64x2_t)b); }
INLINE vi multiply_blocks(vi sum, vi x, vi w) { return (vi)vusmmlaq_s32(S32(sum), U8(x), S8(w)); }
INLINE vi spin_once(vi sum, vi x) { return multiply_blocks(sum, x, x); }

INLINE void arrange(char *weights, size_t steps, size_t pitch) {
    for (; steps >= 2; steps -= 2, weights += 2 * pitch) {
        vf zipped[2];
        vf_zip_whole(vf_load(weights), vf_load(weights + pitch), zipped);
        EACH (i, 2) vf_store(weights + i * pitch, zipped[i]);
    }
}

INLINE void swap_layout(vi acc[][4], const int rows, const int vecs) {
    EACH (p, (rows + 1) / 2)
        EACH (v, vecs) {
            const vi first = acc[2 * p][v], second = acc[MIN(2 * p + 1, rows - 1)][v];
            acc[2 * p][v] = low_halves(first, second);
            acc[2 * p + 1][v] = high_halves(first, second);
        }
}

INLINE void take_steps(vi acc[][4], const vi x[], const char *w, const int steps, const int rows,
                       const int vecs) {
    const int pairs = (rows + 1) / 2;
    EACH (half, (steps + 1) / 2) {
        vi both[MAX_ROWS / 2];
        EACH (p, pairs) {
            const vi first = x[2 * p], second = x[MIN(2 * p + 1, rows - 1)];
            both[p] = half ? high_halves(first, second) : low_halves(first, second);
        }
        EACH (v, vecs) {
            vf weights[2];
            if (steps == 1)
                vf_zip_whole(vf_load(w + v * VEC_BYTES), (vf){0}, weights);
            else
                EACH (i, 2) weights[i] = vf_load(w + ((2 * half + i) * vecs + v) * VEC_BYTES);
            EACH (i, 2)
                EACH (p, pairs)
                    acc[2 * p + i][v] = multiply_blocks(acc[2 * p + i][v], both[p], (vi)weights[i]);
        }
    }
}

#elif defined(__ARM_FEATURE_DOTPROD)
/* sdot takes a step of four columns from a lane of a row. */
enum { PRODUCTS = 16 };

INLINE vi spin_once(vi sum, vi x) { return (vi)vdotq_s32(S32(sum), S8(x), S8(x)); }
INLINE void arrange(char *weights, size_t steps, size_t pitch) {
    (void)weights;
    (void)steps;
    (void)pitch;
}

#define LANE_MULTIPLY "sdot %0.4s, %1.16b, %2.4b"
#include "drivers/cpu/kernels/arm/lane_steps.h"

#else
/* smull makes eight products of bytes, and sadalp adds them in pairs, in the other pipe: twice the
 * rate of smlal on widened bytes. So a row is taken in pairs of bytes, one for each column in each
 * half of a vector. Across four steps a half holds four different pairs, which only change places:
 * in step s, column c meets pair c ^ s. In the steps that are left over, a half repeats
 * one pair. */
#define ACCUMULATORS 16 /* the products need registers too */
enum { PRODUCTS = 8 };

/* Through their intrinsics, GCC moves the accumulators from register to register. */
INLINE vi multiply_half(vi a, vi b, const int half) {
    vi products;
    if (half)
        __asm__ volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(products) : "w"(a), "w"(b));
    else
        __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(a), "w"(b));
    return products;
}

INLINE vi add_pairs(vi sum, vi products) {
    __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(products));
    return sum;
}

INLINE vi spin_once(vi sum, vi x) { return add_pairs(sum, multiply_half(x, x, 0)); }

/* Where each byte of step `step` comes from, in a group of four steps or of one. */
INLINE uint8x16_t sources(const int step, const int group) {
    vb from = {0};
    EACH (i, VEC_BYTES) {
        const int half = i / 8, column = i / 2 % 4,
                  two = group == 4 ? 4 * half + (column ^ step) : half;
        from[i] = (uint8_t)(two / 2 * VEC_BYTES + 4 * column + two % 2 * 2 + i % 2);
    }
    return U8(from);
}

INLINE void arrange(char *weights, size_t steps, size_t pitch) {
    for (; steps >= 4; steps -= 4, weights += 4 * pitch) {
        uint8x16x4_t group;
        EACH (i, 4) group.val[i] = U8(vb_load(weights + i * pitch));
        EACH (i, 4) vb_store(weights + i * pitch, (vb)vqtbl4q_u8(group, sources(i, 4)));
    }
    for (; steps; steps--, weights += pitch)
        vb_store(weights, (vb)vqtbl1q_u8(U8(vb_load(weights)), sources(0, 1)));
}

INLINE void take_steps(vi acc[][4], vi x[], const char *w, const int steps, const int rows,
                       const int vecs) {
    EACH (step, steps) {
        vi weights[4], products[4];
        EACH (v, vecs) weights[v] = vi_load(w + (step * vecs + v) * VEC_BYTES);
        EACH (r, rows) {
            EACH (half, 2) {
                const vi y = steps == 4 ? x[r] : (vi)vh_splat(((vh)x[r])[2 * step + half]);
                EACH (v, vecs) products[v] = multiply_half(weights[v], y, half);
                EACH (v, vecs) acc[r][v] = add_pairs(acc[r][v], products[v]);
            }
            if (steps == 4) x[r] = (vi)(step % 2 ? vrev64q_s16(S16(x[r])) : vrev32q_s16(S16(x[r])));
        }
    }
}
#endif

#include "drivers/cpu/kernels/arm/by_lane.h"

INLINE void multiply_rows(vi acc[][4], const char *const a[], const gemm_job *j, lookahead ahead,
                          const int rows, const int vecs) {
#ifdef __ARM_FEATURE_MATMUL_INT8
    swap_layout(acc, rows, vecs);
    multiply_by_lane(acc, a, j, ahead, rows, vecs);
    swap_layout(acc, rows + rows % 2, vecs);
#else
    multiply_by_lane(acc, a, j, ahead, rows, vecs);
#endif
}

static void finish_panel(char *panel, size_t steps, size_t vecs, uint8_t flip, int32_t *sums) {
    const size_t pitch = vecs * VEC_BYTES;
    for (size_t v = 0; v < vecs; v++, panel += VEC_BYTES, sums += LANES) {
        vi sum = vi_load(sums);
        for (char *at = panel; at < panel + steps * pitch; at += pitch) {
            const vb w = vb_load(at) ^ flip;
            vb_store(at, w);
            sum = (vi)vpadalq_s16(S32(sum), vpaddlq_s8(S8(w)));
        }
        vi_store(sums, sum);
        arrange(panel, steps, pitch);
    }
}

static uint64_t spin(size_t rounds) {
    volatile int32_t unknown = 0;
    const vi x = vi_splat(unknown);
    vi acc[ACCUMULATORS];
    EACH (i, ACCUMULATORS) acc[i] = vi_splat(unknown);
    for (size_t round = 0; round < rounds; round++)
        EACH (i, ACCUMULATORS) acc[i] = spin_once(acc[i], x);
    EACH (i, ACCUMULATORS) unknown = acc[i][0] ^ acc[i][LANES - 1];
    return (uint64_t)rounds * ACCUMULATORS * PRODUCTS;
}
