/* Cuts a matrix product into register tiles. The including file defines MAX_ROWS, MAX_VECS and
 *     tile(job, top, ahead, rows, vecs)
 * which is compiled once for each size that fits the registers. While it steps through the panel it
 * prefetches from `ahead`, so that the tiles of a job between them fetch what comes next. */

typedef void (*tile_run)(const gemm_job *job, size_t top, size_t count, const lookahead *ahead);

#define FITS(rows, vecs) \
    ((rows) <= MAX_ROWS && (vecs) <= MAX_VECS && (rows) * (vecs) <= ACCUMULATORS)
#define LOW(X, vecs) \
    X(1, vecs) X(2, vecs) X(3, vecs) X(4, vecs) X(5, vecs) X(6, vecs) X(7, vecs) X(8, vecs)
#define TALL(X, vecs) LOW(X, vecs) X(9, vecs) X(10, vecs) X(11, vecs) X(12, vecs)
#define SIZES(X) TALL(X, 1) TALL(X, 2) LOW(X, 3) LOW(X, 4)

INLINE void tiles(const gemm_job *job, size_t top, size_t count, lookahead ahead, const int rows,
                  const int vecs) {
    for (; count; count--, top += rows, ahead.at += ahead.step * job->tap_count * job->depth)
        tile(job, top, ahead, rows, vecs);
}

#define X(rows, vecs)                                                                \
    static void tiles_##rows##x##vecs(const gemm_job *job, size_t top, size_t count, \
                                      const lookahead *ahead) {                      \
        if (FITS(rows, vecs)) tiles(job, top, count, *ahead, rows, vecs);            \
    }
SIZES(X)
#undef X

static void gemm(const gemm_job *job) {
#define X(rows, vecs) [(vecs)-1][(rows)-1] = tiles_##rows##x##vecs,
    static const tile_run by_size[4][12] = {SIZES(X)};
#undef X
    const uint32_t vecs = div_up(job->columns, LANES), rows = job->rows;
    if (rows == 1) {
        by_size[vecs - 1][0](job, 0, 1, &(lookahead){job->panel});
        return;
    }
    /* Tiles of two neighbouring heights, so that none is left with too few rows to hide a
     * multiply's latency. */
    const uint32_t tallest = MIN(MAX_ROWS, ACCUMULATORS / vecs);
    const uint32_t count = (rows + tallest - 1) / tallest, height = rows / count,
                   taller = rows % count;
    const size_t steps = job->tap_count * job->depth;
    const size_t step = MIN(div_up(job->prefetch, count * steps * STREAMS(vecs)), 64);
    lookahead ahead = {job->panel + steps * vecs * VEC_BYTES, step, count * steps * step};
    if (taller) by_size[vecs - 1][height](job, 0, taller, &ahead);
    ahead.at += taller * steps * ahead.step;
    by_size[vecs - 1][height - 1](job, taller * (height + 1), count - taller, &ahead);
}
