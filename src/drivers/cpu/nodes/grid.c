/* What the window nodes share: their images, and their division into blocks of rows
 * and channels. */
#include "drivers/cpu/nodes/nodes.h"

static image whole_image(const worker *w, const value *v, size_t pitch, size_t width) {
    return (image){v ? address_of(w, v) : NULL, pitch, pitch * width, SIZE_MAX};
}

images nnport_images_of(const node *n, const worker *w) {
    const window *win = &n->window;
    const size_t pitch = win->out_channels * n->element_size;
    images im = {
        whole_image(w, n->in[IN_DATA], win->channels * n->element_size, win->x.size),
        whole_image(w, n->out, n->epilogue.out_pitch ? n->epilogue.out_pitch : pitch, win->x.out),
        whole_image(w, n->in[IN_RESIDUAL], pitch, win->x.out)};
    if (n->epilogue.out_offset) im.out.data += n->epilogue.out_offset;
    return im;
}

void nnport_plan_grid(node *n, size_t block_rows, size_t block_channels) {
    const window *w = &n->window;
    n->tiling.block_rows = block_rows;
    n->tiling.block_channels = block_channels;
    n->units =
        div_up((size_t)w->batches * w->y.out, block_rows) * div_up(w->out_channels, block_channels);
}

void nnport_plan_rows(const program *p, node *n, size_t least, size_t width) {
    const window *w = &n->window;
    const size_t strips = div_up((size_t)w->batches * w->y.out, least);
    const size_t channels =
        round_up(div_up(w->out_channels, div_up(wanted_units(p), strips)), width);
    const bool splits = channels < w->out_channels;
    nnport_plan_grid(n, splits ? least : 1, MIN(channels, w->out_channels));
    n->least_units = splits ? 1 : least;
}

void nnport_run_grid(const node *n, worker *w, size_t begin, size_t end) {
    const window *win = &n->window;
    const images im = nnport_images_of(n, w);
    const size_t rows = (size_t)win->batches * win->y.out;
    const size_t across = div_up(win->out_channels, n->tiling.block_channels);
    while (begin < end) {
        /* Whole blocks of rows go in one call; so do neighbouring channels of one block. */
        const size_t row = begin / across, column = begin % across;
        const size_t height = column || end - begin < across ? 1 : (end - begin) / across;
        const size_t width = MIN(across - column, end - begin);
        n->kind->run_rows(
            n, w, &im,
            (range){row * n->tiling.block_rows, MIN((row + height) * n->tiling.block_rows, rows)},
            (range){column * n->tiling.block_channels,
                    MIN((column + width) * n->tiling.block_channels, win->out_channels)});
        begin += height * width;
    }
}

void nnport_apply_after(const node *n, char *pixels, size_t pitch, size_t count, range channels) {
    const map *m = &n->epilogue.after;
    const size_t width = channels.end - channels.begin;
    if (m->kind == MAP_PRELU) {
        const ptrdiff_t size = sizeof(float);
        const block b = {{pixels, pixels, (char *)(m->slopes + channels.begin)},
                         {size, size, size},
                         {(ptrdiff_t)pitch, (ptrdiff_t)pitch, 0},
                         width,
                         count};
        nnport_run_pair(n->k, &(pair){PAIR_PRELU, m->limits}, b);
    } else if (m->kind) {
        n->k->map[m->kind](m, pixels, pixels, width, count, pitch / n->element_size);
    }
}
