/* The products of prepared rows on AMX, where those lie one after another. The results have the
 * same bits as those of VNNI, whose kernel takes the other rows. */
#include "drivers/cpu/kernels/dynamic_results.h"
#include "drivers/cpu/kernels/x86/amx_registers.h"

static void (*bytes_by_vnni)(const gemm_job *job), (*nibbles_by_vnni)(const gemm_job *job);

/* The sums of one block, for one tile of rows. */
typedef struct {
    const vi *sums;
    size_t next, rows;
    const row_tile *tile;
    size_t top, block;
    int bits;
    vf (*floats)[MAX_VECS]; /* of the blocks before */
} backlog;

INLINE void add_block(const gemm_job *j, const backlog *b, size_t end, const int vecs) {
    const block_layout *blocks = &j->blocks;
    const char *start = j->panel + b->block * block_bytes(blocks, b->bits) * vecs * LANES;
    vf scales[MAX_VECS];
    EACH (v, vecs) scales[v] = scales_of(blocks, start, v);
    for (size_t r = b->next; r < end; r++) {
        vf y[1][4];
        EACH (v, vecs) {
            const vf before = b->block ? b->floats[r][v] : centre_term(j, b->tile, r, v);
            y[0][v] = vf_fma(vf_from_int(b->sums[r * vecs + v]), scales[v], before);
        }
        if (blocks->zero_point_size) {
            const vf sum = vf_splat(b->tile->block_sums[b->block * b->rows + r]);
            EACH (v, vecs)
                y[0][v] =
                    vf_fma(-(zero_points_of(blocks, start, v, vecs) * scales[v]), sum, y[0][v]);
        }
        if (b->block + 1 < blocks->count)
            EACH (v, vecs) b->floats[r][v] = y[0][v];
        else if (b->bits == 4)
            finish_scaled_row(j, b->tile, b->top, r, y, 4, vecs);
        else
            finish_scaled_row(j, b->tile, b->top, r, y, 8, vecs);
    }
}

INLINE bool work_off(const gemm_job *j, backlog *b, const int vecs) {
    if (b->next == b->rows) return false;
    if (b->block + 1 == j->blocks.count)
        EACH (r, rows_in_group(vecs)) prefetch_results(j, b->top + b->next + r, vecs * VEC_BYTES);
    const size_t end = MIN(b->next + rows_in_group(vecs), b->rows);
    if (b->bits == 8 && j->blocks.count == 1)
        for (size_t r = b->next; r < end; r++)
            finish_integer_row(j, b->tile, b->top, r, b->sums + r * vecs, vecs);
    else
        add_block(j, b, end, vecs);
    b->next = end;
    return true;
}

#include "drivers/cpu/kernels/x86/amx.h"

/* Writes the steps of all blocks as bytes, without the numbers between them. */
INLINE void widen_nibbles(const gemm_job *j, char *to, const int vecs) {
    const char *from = j->panel;
    for (size_t i = 0; i < j->blocks.count; i++) {
        from += numbers_bytes(&j->blocks) * vecs * LANES;
        for (size_t left = block_steps(&j->blocks, 4); left; left--) {
            EACH (high, 2)
                EACH (v, vecs) {
                    vb_store(to, nibbles_as_bytes((vu)vi_load(from + v * VEC_BYTES), high));
                    to += VEC_BYTES;
                }
            from += vecs * VEC_BYTES;
        }
    }
}

INLINE void multiply_rows(const gemm_job j, const int bits, const int vecs) {
    const row_tile *t = (const row_tile *)j.prepared;
    const size_t depth = block_steps(&j.blocks, 8), width = (size_t)vecs * LANES;
    const size_t panel_bytes = j.blocks.count * block_bytes(&j.blocks, bits) * width;
    const ptrdiff_t pitch = (ptrdiff_t)row_pitch(&j.blocks);
    const char *weights = j.panel + numbers_bytes(&j.blocks) * width;
    size_t block_pitch = block_bytes(&j.blocks, 8) * width;
    if (bits == 4) {
        widen_nibbles(&j, t->widened_panel, vecs);
        weights = t->widened_panel;
        block_pitch = depth * 4 * width;
    }
    ptrdiff_t tap;
    right_side b = {.taps = &tap, 1, depth, slice_run(depth), .ahead = j.panel + panel_bytes};
    vi sums[2][TILE_ROWS * MAX_VECS];
    vf floats[TILE_ROWS][MAX_VECS];
    backlog waiting = {0};
    const size_t most_rows = tile_height(j.rows), tiles = div_up(j.rows, most_rows);
    for (size_t top = 0, turn = 0, height = 0; top < j.rows; top += most_rows, t++) {
        const size_t rows = MIN(most_rows, j.rows - top);
        if (!height || rows < height) {
            shape_registers(height = strip_height(rows), b.slices.steps);
            spread_side_work(&b, height, tiles * j.blocks.count, j.prefetch ? panel_bytes : 0,
                             vecs);
        }
        for (size_t i = 0; i < j.blocks.count; i++) {
            strip s[2] = {{t->pieces, pitch, sums[turn ^= 1]}};
            const size_t second = rows - height;
            if (second)
                s[1] = (strip){s[0].rows + second * pitch, pitch, s[0].sums + second * vecs};
            b.weights = weights + i * block_pitch;
            tap = (ptrdiff_t)(i * depth * 4);
            multiply_strips(&j, &b, s, height, &waiting, vecs);
            waiting = (backlog){s[0].sums, 0, rows, t, top, i, bits, floats};
        }
    }
    while (work_off(&j, &waiting, vecs)) continue;
}

static __attribute__((noinline)) void multiply(const gemm_job *j, int bits) {
    FOR_WIDTH(div_up(j->columns, LANES), multiply_rows, *j, bits);
}

static void of_bytes(const gemm_job *j) {
    if (suits_amx(j))
        multiply(j, 8);
    else
        bytes_by_vnni(j);
}

static void of_nibbles(const gemm_job *j) {
    if (suits_amx(j))
        multiply(j, 4);
    else
        nibbles_by_vnni(j);
}

FAMILY(amx_dynamic) {
    bytes_by_vnni = k->product[FORMAT_DYNAMIC_BYTES].multiply;
    nibbles_by_vnni = k->product[FORMAT_DYNAMIC_NIBBLES].multiply;
    k->product[FORMAT_DYNAMIC_BYTES].multiply = of_bytes;
    k->product[FORMAT_DYNAMIC_NIBBLES].multiply = of_nibbles;
}
