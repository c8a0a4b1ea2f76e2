/* A 3x3 convolution by Winograd's F(m, 3): (m + 2)^2 matrix products for tiles of m^2 pixels. A
 * unit is one panel of one block of tiles. A thread transforms a block's input once for all the
 * panels that it takes. A float tile with an outlier, an infinity or a NaN is computed directly, a
 * tap at a time. */
#include "drivers/cpu/nodes/winograd.h"

#include <string.h>

#include "base/alloc.h"
#include "drivers/cpu/nodes/pack.h"

enum { FEWEST_TILES = 4 }; /* in a block that is made smaller for more threads */

static const float zeros[MAX_PANEL];

/* Scratch: pointers to a block's rows, a flag for each tile that is computed directly, the planes
 * of the input, the planes of one panel's products, and one tile's pixels. Planes are a cache line
 * longer than they need be, so that they do not all fall into the same sets. */
typedef struct {
    size_t planes, in_pitch, in_plane, out_plane, direct_at, in_at, out_at, patch_at;
} layout;

static layout layout_of(const node *n) {
    const product *m = &n->product;
    layout l = {.planes = plane_count(m), .in_pitch = round_up(m->steps, MAX_LANES) * 4};
    l.in_plane = n->tiling.block_rows * l.in_pitch + CACHE_LINE;
    l.out_plane = round_up(n->tiling.block_rows * m->panel * 4, CACHE_LINE) + CACHE_LINE;
    l.direct_at = n->tiling.block_rows * sizeof(char *);
    l.in_at = round_up(l.direct_at + n->tiling.block_rows * sizeof(bool), CACHE_LINE);
    l.out_at = l.in_at + l.planes * l.in_plane;
    l.patch_at = l.out_at + l.planes * l.out_plane;
    return l;
}

static void plan(program *p, node *n) {
    const window *w = &n->window;
    product *m = &n->product;
    nnport_plan_winograd_panels(n->k, m);
    nnport_add_packing(p, n, &nnport_pack_winograd_kind, gains_at(m) + gains_bytes(m));
    const size_t tiles = tile_count(w, m->tile), planes = plane_count(m);
    /* Weights that fit L2 leave little room beside them. Others stream past each block, large
     * to pay for it. */
    const bool weights_stay = plain_panels_at(m) < l2_bytes() * 3 / 4 && tiles > 24;
    const size_t tile_bytes = planes * (m->steps + m->panel) * 4;
    const size_t most = weights_stay ? 12 : MAX(l2_bytes() * 3 / 4 / tile_bytes, 24);
    const size_t wanted = MIN(div_up(wanted_units(p), panels_in_group(m)), tiles / FEWEST_TILES);
    n->tiling.block_rows = div_up(tiles, MAX(div_up(tiles, most), wanted));
    n->units = div_up(tiles, n->tiling.block_rows) * div_up(w->out_channels, m->panel);
    n->scratch =
        layout_of(n).patch_at + (is_quantised(n) ? 0 : planes * w->channels * sizeof(float));
    n->overreads = is_quantised(n) || w->channels % n->k->lanes;
    n->kernel = m->tile == 2 ? "winograd 2x2" : "winograd 4x4";
    n->multiplies = (uint64_t)out_pixels(w) * w->channels * w->out_channels * FILTER_TAPS;
    n->cycles = (uint64_t)tiles * planes * m->steps * m->padded_columns / n->k->lanes;
}

typedef struct {
    size_t batch, y, x;
} corner;

static corner corner_of(const node *n, size_t tile) {
    const window *w = &n->window;
    const product *m = &n->product;
    const size_t across = div_up(w->x.out, m->tile), down = div_up(w->y.out, m->tile);
    return (corner){tile / across / down, tile / across % down * m->tile, tile % across * m->tile};
}

static winograd_job input_tile(const node *n, const image *in, size_t tile) {
    const window *w = &n->window;
    const product *m = &n->product;
    const corner c = corner_of(n, tile);
    const ptrdiff_t y = (ptrdiff_t)c.y - w->y.before, x = (ptrdiff_t)c.x - w->x.before;
    return (winograd_job){
        .pixels = image_row(in, c.batch * w->y.size) + y * (ptrdiff_t)in->row_bytes +
                  x * (ptrdiff_t)in->pitch,
        .pitch = in->pitch,
        .row_bytes = in->row_bytes,
        .top = MAX(-y, 0),
        .bottom = MIN(w->y.size - y, m->tile + 2),
        .left = MAX(-x, 0),
        .right = MIN(w->x.size - x, m->tile + 2),
        .channels = w->channels,
        .in_zero = (uint8_t)m->in_zero,
    };
}

static void transform_input(const node *n, const image *in, const char *packed, range tiles,
                            char *scratch) {
    const product *m = &n->product;
    const layout l = layout_of(n);
    char **rows = (char **)scratch;
    bool *direct = (bool *)(scratch + l.direct_at);
    for (size_t i = 0; i < tiles.end - tiles.begin; i++) {
        winograd_job job = input_tile(n, in, tiles.begin + i);
        job.planes = rows[i] = scratch + l.in_at + i * l.in_pitch;
        job.plane = l.in_plane;
        job.gains = (const float *)(packed + gains_at(m));
        direct[i] = !winograd_of(n->k, m)->input(&job);
    }
}

/* A tile's input, with its padding in place. */
static void copy_patch(const winograd_job *in, size_t side, char *patch) {
    memset(patch, 0, side * side * in->pitch);
    for (size_t y = in->top; y < in->bottom; y++)
        memcpy(patch + (y * side + in->left) * in->pitch,
               in->pixels + y * in->row_bytes + in->left * in->pitch,
               (in->right - in->left) * in->pitch);
}

/* Fills `out` as the output transform would, by a plain product for each tap. `first` is the
 * panel's first column. */
static void convolve_directly(const node *n, const char *packed, size_t first, const char *patch,
                              const winograd_job *out) {
    const window *w = &n->window;
    const product *m = &n->product;
    const size_t side = m->tile + 2, pitch = w->channels * sizeof(float);
    const size_t plane_bytes = round_up(out->channels, n->k->lanes) * pitch;
    const char *planes = packed + header_bytes(m) + first * winograd_column_bytes(m);
    const char *plain = packed + plain_panels_at(m) + first * plain_column_bytes(m);
    gemm_job job = {
        .a = (const char *[]){patch, patch + pitch, patch + 2 * pitch, patch + 3 * pitch},
        .taps = &(ptrdiff_t){0},
        .rows = out->right,
        .columns = out->channels,
        .tap_count = 1,
        .depth = w->channels,
        .residual_pitch = out->pitch,
        .c_pitch = out->pitch};
    for (size_t tap = 0; tap < FILTER_TAPS; tap++) {
        const size_t down = tap / 3, across = tap % 3;
        const char *so_far = tap ? out->pixels : out->residual;
        job.panel = is_corner(tap)
                        ? planes + (across / 2 * side + down / 2) * (side - 1) * plane_bytes
                        : plain;
        job.bias = tap ? zeros : out->bias;
        job.limits = tap == FILTER_TAPS - 1 ? out->limits : NO_LIMITS;
        for (size_t y = 0; y < out->bottom; y++) {
            job.a_offset = (ptrdiff_t)(((y + down) * side + across) * pitch);
            job.residual = so_far ? so_far + y * out->row_bytes : NULL;
            job.c = out->pixels + y * out->row_bytes;
            n->k->product[FORMAT_F32].multiply(&job);
        }
        if (!is_corner(tap)) plain += plane_bytes;
    }
}

static void multiply(const node *n, const char *panel, size_t columns, size_t tiles,
                     char *scratch) {
    const product *m = &n->product;
    const layout l = layout_of(n);
    const size_t plane_bytes = round_up(columns, n->k->lanes) * m->steps * 4;
    gemm_job job = {.a = (const char *const *)scratch,
                    .taps = &(ptrdiff_t){0},
                    .rows = tiles,
                    .columns = round_up(columns, n->k->lanes),
                    .tap_count = 1,
                    .depth = m->steps,
                    .bias = zeros,
                    .c_pitch = m->panel * 4,
                    .prefetch = plane_bytes,
                    .limits = NO_LIMITS};
    for (size_t i = 0; i < l.planes; i++) {
        job.a_offset = (ptrdiff_t)(i * l.in_plane);
        job.panel = panel + i * plane_bytes;
        job.c = scratch + l.out_at + i * l.out_plane;
        (is_quantised(n) ? n->k->gemm_i16 : n->k->product[FORMAT_F32].multiply)(&job);
    }
}

static void transform_output(const node *n, const images *im, const char *header, range tiles,
                             range channels, char *scratch) {
    const window *w = &n->window;
    const product *m = &n->product;
    const layout l = layout_of(n);
    const bool *direct = (const bool *)(scratch + l.direct_at);
    for (size_t t = tiles.begin; t < tiles.end; t++) {
        const corner c = corner_of(n, t);
        const size_t row = c.batch * w->y.out + c.y,
                     at = c.x * im->out.pitch + channels.begin * n->element_size;
        const winograd_job job = {
            .pixels = image_row(&im->out, row) + at,
            .pitch = im->out.pitch,
            .row_bytes = im->out.row_bytes,
            .bottom = MIN(w->y.out - c.y, m->tile),
            .right = MIN(w->x.out - c.x, m->tile),
            .channels = channels.end - channels.begin,
            .planes = scratch + l.out_at + (t - tiles.begin) * m->panel * 4,
            .plane = l.out_plane,
            .bias = header + channels.begin * 4,
            .scales = (const float *)header + m->padded_columns + channels.begin,
            .residual = im->residual.data ? image_row(&im->residual, row) + at : NULL,
            .sum = &n->epilogue.sum,
            .limits = n->epilogue.limits,
        };
        if (direct[t - tiles.begin]) {
            const winograd_job in = input_tile(n, &im->in, t);
            copy_patch(&in, m->tile + 2, scratch + l.patch_at);
            convolve_directly(n, header, channels.begin, scratch + l.patch_at, &job);
        } else {
            winograd_of(n->k, m)->output(&job);
        }
        for (size_t y = 0; y < job.bottom && n->epilogue.after.kind; y++)
            nnport_apply_after(n, job.pixels + y * job.row_bytes, job.pitch, job.right,
                               (range){channels.begin, channels.begin + job.channels});
    }
}

static void run(const node *n, worker *wk, size_t begin, size_t end) {
    const window *w = &n->window;
    const product *m = &n->product;
    const images im = nnport_images_of(n, wk);
    const char *packed = address_of(wk, n->in[IN_WEIGHTS]), *panels = packed + header_bytes(m);
    const size_t across = div_up(w->out_channels, m->panel);
    for (size_t unit = begin; unit < end; unit++) {
        const size_t first = unit / across * n->tiling.block_rows, c = unit % across * m->panel;
        const range tiles = {first, MIN(first + n->tiling.block_rows, tile_count(w, m->tile))};
        const range channels = {c, MIN(c + m->panel, w->out_channels)};
        if (wk->staged != n || wk->staged_from != first)
            transform_input(n, &im.in, packed, tiles, wk->scratch);
        wk->staged = n;
        wk->staged_from = first;
        multiply(n, panels + c * winograd_column_bytes(m), channels.end - c, tiles.end - first,
                 wk->scratch);
        transform_output(n, &im, packed, tiles, channels, wk->scratch);
    }
}

const node_kind nnport_winograd_kind = {plan, run};
